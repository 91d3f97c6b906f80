/*
 * MANA: the hardware channel (HWC), which carries commands
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/bswap.h"
#include "hw/net/mana/base/core.h"
#include "hw/net/mana/base/log.h"
#include "hw/net/mana/queue/page.h"
#include "hw/net/mana/hwc/channel.h"
#include "hw/net/mana/hwc/command.h"

/* Above the GSI QP's ids, and below those of the other functions */
#define FIRST_RING_ID 4

/* By when a driver has posted a buffer again, and often its next request */
#define SECOND_ANSWER_NS 10000000

/* The firmware's own RQ and CQ, to which requests are sent */
enum {
    TARGET_RQ = MANA_HWC_RINGS,
    TARGET_CQ,
};

static uint32_t ring_id(const ManaCore *core, unsigned ring)
{
    return FIRST_RING_ID + (core->channel->has_distinct_ids ? ring : 0);
}

/* @index is below the depth. */
static ManaResponse *response_at(const ManaCore *core, unsigned index)
{
    ManaChannel *channel = core->channel;

    return index ? &channel->more_responses[index - 1] :
                   &channel->first_response;
}

static ManaResponse *unused_response(const ManaCore *core)
{
    for (unsigned i = 0; i < core->config.hwc_depth; i++) {
        ManaResponse *response = response_at(core, i);

        if (!mana_event_pending(&response->send)) {
            return response;
        }
    }
    return NULL;
}

static bool is_awaited(const ManaResponse *response)
{
    return mana_event_pending(&response->send) && !response->is_repeat;
}

static const ManaMessageHeader *response_header(const ManaResponse *response)
{
    return (const ManaMessageHeader *)response->message;
}

static void hwc_complete(ManaCore *core, ManaWq *wq, const ManaWqe *wqe,
                         uint32_t length)
{
    ManaHwcCompletion completion = {
        .wqe_offset = cpu_to_le32(wqe->position & (wq->ring.size - 1)),
        .length = cpu_to_le32(length),
    };
    const ManaFault *fault =
        mana_object_kind(&wq->ring.object) != MANA_RQ ? NULL :
        mana_fault_hit(core, MANA_POINT_HWC_COMPLETION, wq->ring.object.id);

    wq->ring.head += wqe->size;
    mana_cq_post(core, core->channel->cq, &wq->ring, &completion,
                 sizeof(completion), fault);
}

static void write_response(ManaCore *core, ManaResponse *response)
{
    uint32_t size = response->size;
    ManaWq *rq = core->channel->rq;
    ManaWqe wqe;

    /* Hardware loses the response too; waiting would hide the driver's race. */
    if (mana_wq_is_empty(rq)) {
        mana_report(core, MANA_RULE_HWC_NO_BUFFER, NULL,
                    "a response was lost because no buffer was posted, where "
                    "one was due before the request");
        return;
    }
    if (!mana_wq_fetch(core, rq, mana_wq_head(rq), &wqe)) {
        return;
    }
    if (wqe.length < size) {
        mana_report(core, MANA_RULE_COMMAND_SIZE,
                    MANA_FIELDS({ "size", size }, { "length", wqe.length }),
                    "a buffer of %" PRIu64 " bytes was posted, where the %u "
                    "asked for were due", wqe.length, size);
        size = wqe.length;
    }
    if (mana_wqe_dma(core, rq, &wqe, MANA_WRITE, 0, response->message, size) !=
        MANA_ACCESS_OK) {
        size = 0;
    } else {
        mana_log_reply(core, response->message, size);
    }
    hwc_complete(core, rq, &wqe, size);
}

static void hwc_respond(ManaCore *core, ManaEvent *event)
{
    ManaChannel *channel = core->channel;
    ManaResponse *response = container_of(event, ManaResponse, send);
    uint32_t code = le32_to_cpu(response_header(response)->code);

    /* A driver that has asked for a reset request still gets its answer. */
    if (core->channel_state != MANA_CHANNEL_UP &&
        code != MANA_CMD_GENERATE_RESET_EQE) {
        return;
    }
    mana_job_begin(core, channel->sq->flow);
    write_response(core, response);
    if (response->is_doubled) {
        response->is_doubled = false;
        response->is_repeat = true;
        mana_event_after(core, event, SECOND_ANSWER_NS);
        return;
    }
    response->is_repeat = false;
    if (mana_wq_is_empty(channel->sq)) {
        return;
    }
    /* A driver that timed out meant the buffer for the request that waits. */
    channel->rq->wants_doorbell = mana_wq_is_empty(channel->rq);
    if (!channel->rq->wants_doorbell) {
        mana_event_soon(core, &channel->sq->work);
    }
}

static void check_oob_id(ManaCore *core, const char *field, uint32_t word,
                         uint32_t due)
{
    uint32_t id = FIELD_EX32(le32_to_cpu(word), MANA_HWC_OOB, ID);

    if (id != due) {
        mana_report(core, MANA_RULE_HWC_OOB, MANA_FIELDS({ field, id }),
                    "the OOB of a request has %s %u, where %u was due", field,
                    id, due);
    }
}

static bool tells_of_targets(const ManaCore *core)
{
    return core->config.mode != MANA_MODE_VF ||
           mana_firmware(&core->config)->tells_vfs_of_targets;
}

static void check_request_oob(ManaCore *core, const ManaWqe *wqe)
{
    const ManaHwcOob *oob = (const ManaHwcOob *)wqe->oob;
    /* A VF that is told of them is still free to name neither. */
    bool has_targets = tells_of_targets(core) &&
        (core->config.mode != MANA_MODE_VF || oob->target_rq || oob->target_cq);

    check_oob_id(core, "sq", oob->sq, ring_id(core, MANA_HWC_SQ));
    check_oob_id(core, "cq", oob->cq, ring_id(core, MANA_HWC_CQ));
    check_oob_id(core, "target-rq", oob->target_rq,
                 has_targets ? ring_id(core, TARGET_RQ) : 0);
    check_oob_id(core, "target-cq", oob->target_cq,
                 has_targets ? ring_id(core, TARGET_CQ) : 0);
}

static bool read_request(ManaCore *core, const ManaWqe *wqe, void *request)
{
    if (wqe->length < sizeof(ManaRequestHeader) ||
        wqe->length > MANA_HWC_MESSAGE_SIZE) {
        mana_report(core, MANA_RULE_COMMAND_SIZE,
                    MANA_FIELDS({ "size", wqe->length }),
                    "a request has %" PRIu64 " bytes, where %zu to %d were due",
                    wqe->length, sizeof(ManaRequestHeader),
                    MANA_HWC_MESSAGE_SIZE);
        return false;
    }
    return mana_wqe_dma(core, core->channel->sq, wqe, MANA_READ, 0, request,
                        wqe->length) == MANA_ACCESS_OK;
}

static void check_request_id(ManaCore *core, const ManaRequestHeader *request)
{
    uint16_t id = le16_to_cpu(request->request.id);

    for (unsigned i = 0; i < core->config.hwc_depth; i++) {
        const ManaResponse *other = response_at(core, i);

        if (is_awaited(other) &&
            le16_to_cpu(response_header(other)->id) == id) {
            mana_report(core, MANA_RULE_HWC_ID_REUSED,
                        MANA_FIELDS({ "id", id }),
                        "a request has id %u, as has one that is still to be "
                        "answered, where a free id was due", id);
            return;
        }
    }
}

static void hwc_execute(ManaCore *core, const ManaRequestHeader *request,
                        size_t size, ManaResponse *response)
{
    const ManaFault *fault = mana_fault_hit_command(core, request);

    check_request_id(core, request);
    response->size = mana_command_serve(
        core, request, size, response->message,
        mana_fault_does(fault, MANA_ACTION_FAIL) ? fault->value : 0);
    mana_fault_set_field(fault, response->message, MANA_HWC_MESSAGE_SIZE);
    response->is_doubled = mana_fault_does(fault, MANA_ACTION_DUPLICATE);

    mana_job_use(core, MANA_STAGE_COMMAND);
    if (mana_fault_does(fault, MANA_ACTION_DELAY)) {
        mana_event_after(core, &response->send, fault->ms * 1000000ULL);
    } else if (!mana_fault_does(fault, MANA_ACTION_DROP)) {
        mana_event_at(core, &response->send, mana_job_due(core));
    }
}

/* At a depth of 1, this is how every driver goes on after a timeout. */
static void report_full_channel(ManaCore *core)
{
    uint32_t depth = core->config.hwc_depth;

    for (unsigned i = 0; i < depth; i++) {
        if (!is_awaited(response_at(core, i))) {
            return;
        }
    }
    if (depth > 1) {
        mana_report(core, MANA_RULE_HWC_DEPTH, MANA_FIELDS({ "depth", depth }),
                    "a request was sent with %u still to be answered, where "
                    "fewer than that depth were due", depth);
    }
}

/* Requests take effect in order, but each is answered when it is due. */
static void hwc_serve(ManaCore *core, ManaEvent *event)
{
    ManaChannel *channel = core->channel;
    ManaResponse *response = unused_response(core);
    uint8_t request[MANA_HWC_MESSAGE_SIZE] = { 0 };
    ManaWq *sq = channel->sq;
    ManaWqe wqe;
    bool is_readable;

    if (core->channel_state != MANA_CHANNEL_UP || sq->disabled ||
        mana_wq_is_empty(sq)) {
        return;
    }
    if (!response) {
        report_full_channel(core);
        return;
    }
    if (!mana_delay_has_room(core, &core->timing.completions, event)) {
        return;
    }
    channel->rq->wants_doorbell = false;
    mana_job_begin(core, sq->flow);
    if (!mana_wq_fetch(core, sq, mana_wq_head(sq), &wqe)) {
        mana_wq_disable(core, sq, NULL);
        return;
    }
    check_request_oob(core, &wqe);
    is_readable = read_request(core, &wqe, request);
    hwc_complete(core, sq, &wqe, 0);
    if (is_readable) {
        mana_log_request(core, request, wqe.length);
        hwc_execute(core, (const ManaRequestHeader *)request, wqe.length,
                    response);
    }
    mana_scheduler_spend(core, sizeof(request));
    if (!mana_wq_is_empty(sq)) {
        mana_event_soon(core, event);
    }
}

void mana_channel_init(ManaCore *core)
{
    ManaChannel *channel = core->channel;

    channel->more_count = core->config.hwc_depth - 1;
    channel->more_responses = g_new0(ManaResponse, channel->more_count);
}

void mana_channel_finalize(ManaCore *core)
{
    g_free(core->channel->more_responses);
}

void mana_channel_clear(ManaCore *core)
{
    mana_channel_finalize(core);
    *core->channel = (ManaChannel) { 0 };
    mana_channel_init(core);
}

bool mana_channel_restore(ManaCore *core)
{
    ManaChannel *channel = core->channel;
    bool is_idle = true;

    for (unsigned i = 0; i < core->config.hwc_depth; i++) {
        ManaResponse *response = response_at(core, i);

        is_idle &= !mana_event_pending(&response->send);
        mana_event_attach(core, &response->send, hwc_respond);
    }
    if (core->channel_state == MANA_CHANNEL_DOWN) {
        return is_idle;
    }
    channel->eq = mana_object_use(core, MANA_EQ, ring_id(core, MANA_HWC_EQ));
    channel->cq = mana_object_use(core, MANA_CQ, ring_id(core, MANA_HWC_CQ));
    channel->sq = mana_wq_adopt(core, MANA_SQ, ring_id(core, MANA_HWC_SQ),
                                channel, hwc_serve);
    channel->rq = mana_wq_adopt(core, MANA_RQ, ring_id(core, MANA_HWC_RQ),
                                channel, hwc_serve);
    return core->channel_state <= MANA_CHANNEL_SILENCED &&
           channel->eq && channel->cq && channel->sq && channel->rq &&
           channel->sq->ring.object.function == MANA_FUNCTION_HWC &&
           channel->rq->ring.object.function == MANA_FUNCTION_HWC &&
           channel->cq->notifier.ring.object.function == MANA_FUNCTION_HWC;
}

static bool check_ring_address(ManaCore *core, unsigned ring, uint64_t address)
{
    static const char *const names[] = { "EQ", "CQ", "RQ", "SQ" };
    uint8_t probe[MANA_HWC_RING_SIZE];

    if (mana_host_dma_read(core, address, probe, sizeof(probe))) {
        return true;
    }
    mana_report(core, MANA_RULE_HWC_RING_ADDRESS,
                MANA_FIELDS({ "address", address }),
                "the channel's %s is at 0x%" PRIx64 ", where RAM was due; "
                "frame numbers count 4 KiB pages, whatever the CPU's are",
                names[ring], address);
    return false;
}

static ManaRingSpec single_page_ring(ManaCore *core, uint64_t address)
{
    const ManaRegionShape shape = { MANA_HWC_RING_SIZE, 0, 0, 1 };
    const uint64_t page = cpu_to_le64(address);
    const ManaPageList list = { &page, 1, 1 };
    ManaRingSpec spec = {
        .size = MANA_HWC_RING_SIZE,
        .page = mana_function_page(MANA_FUNCTION_HWC),
        .function = MANA_FUNCTION_HWC,
    };

    mana_region_create(core, &shape, &list, &spec.region);
    return spec;
}

static void post_init_events(ManaCore *core)
{
    const uint32_t values[] = {
        [MANA_HWC_INIT_CQ_ID] = ring_id(core, MANA_HWC_CQ),
        [MANA_HWC_INIT_RQ_ID] = ring_id(core, MANA_HWC_RQ),
        [MANA_HWC_INIT_SQ_ID] = ring_id(core, MANA_HWC_SQ),
        [MANA_HWC_INIT_DEPTH] = core->config.hwc_depth,
        [MANA_HWC_INIT_MAX_REQUEST] = MANA_HWC_MESSAGE_SIZE,
        [MANA_HWC_INIT_MAX_RESPONSE] = MANA_HWC_MESSAGE_SIZE,
        [MANA_HWC_INIT_CQ_TABLE_SIZE] = MANA_CQ_TABLE_SIZE,
        [MANA_HWC_INIT_PD_ID] = mana_function_pd_id(MANA_FUNCTION_HWC),
        [MANA_HWC_INIT_BUS_KEY] = MANA_BUS_KEY,
        [MANA_HWC_INIT_PF_RQ_ID] = ring_id(core, TARGET_RQ),
        [MANA_HWC_INIT_PF_CQ_ID] = ring_id(core, TARGET_CQ),
    };
    uint32_t last = tells_of_targets(core) ? MANA_HWC_INIT_PF_CQ_ID :
                                             MANA_HWC_INIT_BUS_KEY;
    ManaEq *eq = core->channel->eq;

    /* First, because the driver rings the EQ after every few events */
    mana_eq_post(core, eq, MANA_EQE_HWC_EQ_ID,
                 FIELD_DP32(mana_eq_id(eq), MANA_HWC_EQ_ID, PAGE,
                            mana_function_page(MANA_FUNCTION_HWC)));
    for (uint32_t key = MANA_HWC_INIT_CQ_ID; key <= last; key++) {
        mana_eq_post(core, eq, MANA_EQE_HWC_INIT_DATA,
                     FIELD_DP32(values[key], MANA_HWC_DATA, KEY, key));
    }
    mana_eq_post(core, eq, MANA_EQE_HWC_INIT_DONE, 0);
}

bool mana_channel_establish(ManaCore *core, const uint64_t *addresses,
                            uint32_t vector)
{
    uint64_t domain = mana_function_pd_id(MANA_FUNCTION_HWC);
    ManaRingSpec rings[MANA_HWC_RINGS];

    for (unsigned i = 0; i < MANA_HWC_RINGS; i++) {
        if (!check_ring_address(core, i, addresses[i])) {
            return false;
        }
    }
    for (unsigned i = 0; i < MANA_HWC_RINGS; i++) {
        rings[i] = single_page_ring(core, addresses[i]);
    }
    core->channel->has_distinct_ids = true;
    mana_eq_create(core, ring_id(core, MANA_HWC_EQ), &rings[MANA_HWC_EQ],
                   vector);
    mana_cq_create(core, ring_id(core, MANA_HWC_CQ), &rings[MANA_HWC_CQ],
                   ring_id(core, MANA_HWC_EQ));
    mana_wq_create(core, MANA_RQ, ring_id(core, MANA_HWC_RQ),
                   &rings[MANA_HWC_RQ], domain);
    mana_wq_create(core, MANA_SQ, ring_id(core, MANA_HWC_SQ),
                   &rings[MANA_HWC_SQ], domain);
    core->channel_state = MANA_CHANNEL_UP;
    mana_channel_restore(core);
    post_init_events(core);
    return true;
}

static bool response_is_valid(void *opaque, int version)
{
    const ManaResponse *response = opaque;

    return response->size <= sizeof(response->message);
}

static bool doubled_needed(void *opaque)
{
    const ManaResponse *response = opaque;

    return response->is_doubled;
}

static const VMStateDescription vmstate_mana_response_doubled = {
    .name = "mana/response/doubled",
    .version_id = 1,
    .needed = doubled_needed,
    .fields = (const VMStateField[]) {
        VMSTATE_BOOL(is_doubled, ManaResponse),
        VMSTATE_END_OF_LIST()
    },
};

static bool repeat_needed(void *opaque)
{
    const ManaResponse *response = opaque;

    return response->is_repeat;
}

static const VMStateDescription vmstate_mana_response_repeat = {
    .name = "mana/response/repeat",
    .version_id = 1,
    .needed = repeat_needed,
    .fields = (const VMStateField[]) {
        VMSTATE_BOOL(is_repeat, ManaResponse),
        VMSTATE_END_OF_LIST()
    },
};

static const VMStateDescription vmstate_mana_response = {
    .name = "mana/response",
    .version_id = 1,
    .fields = (const VMStateField[]) {
        VMSTATE_UINT32(size, ManaResponse),
        VMSTATE_VALIDATE("size", response_is_valid),
        VMSTATE_BUFFER(message, ManaResponse),
        VMSTATE_MANA_EVENT(send, ManaResponse),
        VMSTATE_END_OF_LIST()
    },
    .subsections = (const VMStateDescription * const []) {
        &vmstate_mana_response_doubled,
        &vmstate_mana_response_repeat,
        NULL
    },
};

static bool more_responses_needed(void *opaque)
{
    const ManaChannel *channel = opaque;

    return channel->more_count;
}

static const VMStateDescription vmstate_mana_channel_responses = {
    .name = "mana/channel/responses",
    .version_id = 1,
    .needed = more_responses_needed,
    .fields = (const VMStateField[]) {
        VMSTATE_STRUCT_VARRAY_POINTER_UINT32(more_responses, ManaChannel,
                                             more_count, vmstate_mana_response,
                                             ManaResponse),
        VMSTATE_END_OF_LIST()
    },
};

static bool channel_is_valid(void *opaque, int version)
{
    const ManaChannel *channel = opaque;

    return !channel->registered[MANA_FUNCTION_NONE] &&
           !channel->registered[MANA_FUNCTION_HWC];
}

static bool distinct_ids_needed(void *opaque)
{
    const ManaChannel *channel = opaque;

    return channel->has_distinct_ids;
}

static const VMStateDescription vmstate_mana_channel_ids = {
    .name = "mana/channel/ids",
    .version_id = 1,
    .needed = distinct_ids_needed,
    .fields = (const VMStateField[]) {
        VMSTATE_BOOL(has_distinct_ids, ManaChannel),
        VMSTATE_END_OF_LIST()
    },
};

const VMStateDescription vmstate_mana_channel = {
    .name = "mana/channel",
    .version_id = 1,
    .fields = (const VMStateField[]) {
        VMSTATE_BOOL(driver_known, ManaChannel),
        VMSTATE_UINT64(driver_flags, ManaChannel),
        VMSTATE_BOOL_ARRAY(registered, ManaChannel, MANA_FUNCTIONS),
        VMSTATE_VALIDATE("channel", channel_is_valid),
        VMSTATE_STRUCT(first_response, ManaChannel, 1, vmstate_mana_response,
                       ManaResponse),
        VMSTATE_END_OF_LIST()
    },
    .subsections = (const VMStateDescription * const []) {
        &vmstate_mana_channel_ids,
        &vmstate_mana_channel_responses,
        NULL
    },
};
