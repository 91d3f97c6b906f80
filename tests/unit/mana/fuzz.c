/*
 * MANA unit tests: a hostile guest, wire and migration stream
 *
 * Random bytes would seldom get past the bootstrap, so each action starts
 * from something valid, and spoils it with values that mean something to the
 * device. The checks are the sanitizers, and that the device still migrates
 * and restarts.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qobject/qjson.h"
#include "qobject/qstring.h"
#include "hw/net/mana/nic/canned_list.h"
#include "hw/net/mana/nic/fault_plan.h"
#include "hw/net/mana/rdma/roce.h"
#include "hw/net/mana/nic/state.h"
#include "frames.h"
#include "fuzz.h"

#ifdef QEMU_SANITIZE_ADDRESS
#include <sanitizer/lsan_interface.h>
#else
#define __lsan_disable() ((void)0)
#define __lsan_enable() ((void)0)
#endif

#define MR_SIZE (64 * KiB)

struct Fuzz {
    const uint8_t *data;
    size_t size;
    GArray *values;

    Driver *d;
    Nic nic;
    Endpoint self;
    Mr mr;
    Mr fast;                /* with a key of 0 if there is none */
    Qp qps[4];
    uint64_t dm;
};

static uint64_t take(Fuzz *f, size_t bytes)
{
    uint64_t value = 0;

    for (; bytes && f->size; bytes--, f->size--) {
        value = value << 8 | *f->data++;
    }
    return value;
}

static uint32_t below(Fuzz *f, uint32_t limit)
{
    return take(f, limit > 256 ? 3 : 1) % limit;
}

static uint64_t value(Fuzz *f)
{
    switch (below(f, 8)) {
    case 0:
        return take(f, 8);
    case 1:
        return (1ULL << below(f, 64)) - below(f, 2);
    case 2:
        return -(uint64_t)below(f, 3);
    case 3:
    case 4:
        return below(f, 16);
    default:
        return g_array_index(f->values, uint64_t, below(f, f->values->len));
    }
}

static void spoil(Fuzz *f, void *data, size_t length)
{
    for (unsigned n = below(f, 4); n && length >= 8; n--) {
        unsigned size = 1 << below(f, 4);
        uint8_t *field = (uint8_t *)data + below(f, length / size) * size;

        stn_le_p(field, size, value(f));
    }
}

static void learn(Fuzz *f, uint64_t value)
{
    g_array_append_val(f->values, value);
}

static void learn_objects(Fuzz *f)
{
    g_array_set_size(f->values, 0);
    learn(f, f->mr.key);
    learn(f, f->mr.address);
    learn(f, f->d->bus_key);
    learn(f, f->nic.buffers);
    learn(f, f->nic.port.handle);
    for (ManaKind kind = 0; kind < MANA_KINDS; kind++) {
        MANA_FOREACH(ManaObject, object, &f->d->bus->nic.core, kind) {
            if (kind != MANA_REGION || !object->users) {
                learn(f, object->handle);
                learn(f, object->id);
            }
            if (kind == MANA_MR) {
                learn(f, mana_mr_key((ManaMr *)object));
            }
        }
    }
}

/* A command that the fuzzer may repeat, though setting up does not send it */
static void suggest(Fuzz *f, ManaFunction function, uint32_t code,
                    const void *body, size_t size)
{
    Request *request = g_new0(Request, 1);

    *request = (Request) { function, code, 1, size };
    memcpy(request->body, body, size);
    g_ptr_array_add(f->d->transcript, request);
}

#define SUGGEST(f, function, name, type, ...)                   \
    suggest(f, MANA_FUNCTION_##function, MANA_CMD_##name,       \
            &(type) { __VA_ARGS__ }, sizeof(type))

static void suggest_commands(Fuzz *f, const Pd *pd, uint32_t page)
{
    uint64_t adapter = LE64(f->d->adapter), rq = LE64(f->nic.rq.handle);

    for (unsigned i = 0; i < ARRAY_SIZE(f->qps); i++) {
        SUGGEST(f, RDMA, DESTROY_RC_QP, ManaAdapterObjectReq, adapter,
                LE64(f->qps[i].handle));
    }
    SUGGEST(f, RDMA, SET_QP_STATE, ManaSetQpStateReq, adapter,
            LE64(f->qps[0].handle), .ece = LE32(1));
    SUGGEST(f, RDMA, DESTROY_CQ, ManaAdapterObjectReq, adapter,
            LE64(f->qps[0].send_cq.handle));
    SUGGEST(f, RDMA, DESTROY_ADAPTER, ManaHandleBody, adapter);
    SUGGEST(f, NONE, DESTROY_MR, ManaHandleBody, LE64(f->mr.handle));
    SUGGEST(f, NONE, DESTROY_MR, ManaHandleBody, LE64(f->fast.handle));
    SUGGEST(f, NONE, DESTROY_PD, ManaHandleBody, LE64(pd->handle));
    SUGGEST(f, NONE, DESTROY_RESOURCE_RANGE, ManaDestroyRangeReq,
            LE32(MANA_RESOURCE_DOORBELL_PAGE), LE32(1), LE32(page));
    SUGGEST(f, NONE, CREATE_MR, ManaCreateMrReq, .pd = LE64(pd->handle),
            .type = LE32(MANA_MR_DEVICE), .backing = f->dm,
            .rights = LE32(ALL_RIGHTS), .device_length = LE64(9000));
    SUGGEST(f, ETHERNET, DISABLE_QUEUE, ManaDisableQueueReq,
            LE32(MANA_QUEUE_TYPE_EQ), LE32(f->d->eq.id));
    SUGGEST(f, ETHERNET, FENCE_RQ, ManaHandleBody, rq);
    SUGGEST(f, ETHERNET, DESTROY_WQ_OBJ, ManaDestroyWqObjReq,
            LE32(MANA_QUEUE_TYPE_RQ), 0, rq);
    SUGGEST(f, ETHERNET, DESTROY_WQ_OBJ, ManaDestroyWqObjReq,
            LE32(MANA_QUEUE_TYPE_SQ), 0, LE64(f->nic.sq.handle));
    SUGGEST(f, ETHERNET, ASSIGN_SERIAL_NUMBER, ManaSerialNumberReq,
            LE64(f->nic.port.handle), LE32(1));
    SUGGEST(f, ETHERNET, MOVE_FILTER, ManaMoveFilterReq,
            LE64(f->nic.port.handle), 1);
    SUGGEST(f, ETHERNET, QUERY_FILTER_STATE, ManaHandleBody,
            LE64(f->nic.port.handle));
}

static ManaConfig choose_config(Fuzz *f)
{
    static const ManaCannedList canned = {
        1, { { "CANNED", 6, 0xa, 0, 1, MANA_CANNED_REPLY_MAX } }, "digest"
    };
    ManaConfig config = fake_config();
    unsigned bits = take(f, 1);

    config.mode = below(f, MANA_MODES);
    config.firmware = below(f, MANA_FIRMWARE_LEVELS);
    config.host_mode = config.mode != MANA_MODE_VF && (bits & 1) &&
                       config.firmware >= MANA_FIRMWARE_DEFAULT;
    config.ports = config.host_mode ||
                   (config.mode == MANA_MODE_VF && (bits & 1)) ? 2 : 1;
    config.hwc_depth = below(f, 2) ? 1 : 2 + below(f, 3);
    config.canned = &canned;
    config.timing = (bits & 6) == 6;
    config.timeline = config.timing && (bits & 8);
    config.costs.jitter_cycles = bits & 16 ? 900 : 0;
    config.tx_batch_us = bits & 16 ? 500 : 0;
    config.moderation = bits & 32;
    config.strict_lso = bits & 64;
    config.large_pages = bits & 128;
    config.msix_table = below(f, 4) ? 0 : 2;
    config.caps_set[MANA_CAPS_GDMA] = below(f, 4) ? 0 : take(f, 2);
    config.caps_clear[MANA_CAPS_ETHERNET] = take(f, 1);
    config.caps_clear[MANA_CAPS_RDMA] = below(f, 8) << 4;
    return config;
}

static void steer(Fuzz *f)
{
    const uint64_t table[] = { f->nic.rq.handle, f->nic.rq.handle };

    OK(port_steer(f->d, &f->nic.port, 2, (ManaVportRxReq) {
        .rx_enable = LE32(1),
        .rss_enable = LE32(1),
        .update_table = 1,
        .update_key = 1,
        .table_entries = LE16(ARRAY_SIZE(table)),
        .coalesce_4 = below(f, 2),
    }, table));
}

static QpOptions choose_options(Fuzz *f, uint32_t kind)
{
    if (f->d->bus->nic.core.config.firmware != MANA_FIRMWARE_NEWEST ||
        kind == QP_UC || !below(f, 4)) {
        return (QpOptions) { 0 };
    }
    if (kind == QP_GSI) {
        return (QpOptions) { MANA_UD_FLAG_IN_INIT, .mac = f->self.mac };
    }
    return (QpOptions) {
        MANA_RC_FLAG_FIXED_WQES | MANA_RC_FLAG_MSN_IN_WQE, 4, true, true
    };
}

static void set_up(Fuzz *f)
{
    static const uint32_t kinds[] = { QP_RC, QP_RC, QP_UC, QP_GSI };
    ManaConfig config = choose_config(f);
    ManaHandleBody dm;
    uint32_t page;
    Queue spare;
    Driver *d;
    Pd pd;

    random_seed(0);
    d = f->d = fake_attach(config);
    d->bus->nic.ports[0].backend_offloads = !config.timing && below(f, 2);
    d->transcript = g_ptr_array_new_with_free_func(g_free);
    driver_start(d);
    f->nic = nic_open(d);
    nic_fill(&f->nic, &f->nic.rq, 8, 1514);
    steer(f);
    f->self = rdma_start(d, below(f, 2), below(f, 2));
    pd = driver_pd(d, MANA_PD_FLAG_BUS_MRS | MANA_PD_FLAG_FAST_MRS);
    page = driver_page(d, 1);
    f->mr = driver_mr(d, &pd, layout_scattered(d, MR_SIZE), ALL_RIGHTS);
    if (config.firmware == MANA_FIRMWARE_NEWEST) {
        OK(driver_try_fast_mr(d, &pd, f->mr.memory->count, &f->fast));
        f->fast.memory = f->mr.memory;
        f->fast.address = f->mr.address;
    }
    for (unsigned i = 0; i < ARRAY_SIZE(kinds); i++) {
        OK(qp_try_create(d, &f->qps[i], kinds[i], &pd, page,
                         choose_options(f, kinds[i])));
        f->qps[i].psn = MANA_PSN_MASK - 3;
    }
    for (unsigned i = 0; i < ARRAY_SIZE(kinds); i++) {
        qp_connect(d, &f->qps[i], &f->self, &f->qps[i < 2 ? !i : i], &f->self,
                   1);
    }
    for (int i = 0; i < 4; i++) {
        queue_init(d, &spare, 8 * KiB, 0, page);
    }
    OK(ASK(d, NONE, ALLOC_DM, 1, &(ManaAllocDmReq) { LE64(9000) }, &dm));
    f->dm = dm.handle;
    suggest_commands(f, &pd, page);
    learn_objects(f);
}

static void submit(Fuzz *f, const Request *request)
{
    Driver *d = f->d;

    driver_submit(d, request->function, request->code, request->version,
                  request->body, request->size, below(f, 8) ? 400 : value(f));
    bus_wait(d->bus, 10000);
    queue_post_receive(d, &d->hwc[MANA_HWC_RQ],
                       &(Sge) { d->response, d->bus_key, 4096 }, 1);
    learn_objects(f);
}

static void repeat_command(Fuzz *f)
{
    GPtrArray *transcript = f->d->transcript;
    Request request = *(Request *)transcript->pdata[below(f, transcript->len)];

    spoil(f, request.body, request.size);
    request.version = below(f, 4) ? request.version : below(f, 6);
    request.size = below(f, 16) ? request.size : below(f, 200);
    submit(f, &request);
}

/* Late answers, with ids that may clash and may be too many */
static void crowd_channel(Fuzz *f)
{
    Driver *d = f->d;
    g_autofree char *plan = g_strdup_printf(
        "[{'command': 'CREATE_DMA_REGION', 'action': 'delay', 'ms': %u,"
        " 'percent': 70, 'count': 4}]", 1 + below(f, 3));

    fake_faults(d, plan);
    for (unsigned n = below(f, 6); n; n--) {
        d->id = below(f, 4);
        submit(f, &(Request) { .code = MANA_CMD_CREATE_DMA_REGION });
    }
}

static void invent_command(Fuzz *f)
{
    const ManaCommandInfo *info = mana_command_at(mana_nic_commands,
                                                  below(f, 56));
    Request request = {
        .function = info && below(f, 4) ? info->code >> 16 : below(f, 5),
        .code = info ? info->code : value(f),
        .version = below(f, 6),
        .size = 200,
    };

    for (size_t at = 0; at < 40;) {
        size_t size = at % 8 || below(f, 4) == 0 ? 4 : 8;

        stn_le_p(request.body + at, size, value(f));
        at += size;
    }
    /* The first field of most commands, which has to be right to get far */
    if (below(f, 4) && request.code > MANA_CMD_QUERY_DEV_CONFIG) {
        stq_le_p(request.body, request.code >= MANA_CMD_GET_ADAPTER_CAP ?
                               f->d->adapter : f->nic.port.handle);
    }
    submit(f, &request);
}

static Queue *any_queue(Fuzz *f, uint32_t *doorbell)
{
    Qp *qp = &f->qps[below(f, ARRAY_SIZE(f->qps))];
    Queue *queues[] = {
        &f->nic.sq.wq, qp->mmq.memory && below(f, 2) ? &qp->mmq : &qp->sq,
        &f->d->hwc[MANA_HWC_SQ],
        &f->nic.rq.wq, &qp->rq, &f->qps[0].read_rq, &f->d->hwc[MANA_HWC_RQ],
    };
    unsigned index = below(f, ARRAY_SIZE(queues));

    *doorbell = index < 3 ? MANA_DOORBELL_SQ : MANA_DOORBELL_RQ;
    return queues[index];
}

static Sge any_sge(Fuzz *f)
{
    Sge sge = { f->mr.address + below(f, 30000), f->mr.key,
                below(f, 2) ? below(f, 9000) : sizeof(ManaAddressVector) };

    if (f->fast.key && !below(f, 4)) {
        sge.key = f->fast.key;
    }
    if (!below(f, 8)) {
        spoil(f, &sge, sizeof(sge));
    }
    return sge;
}

static void post_anything(Fuzz *f)
{
    uint64_t oob[4] = { value(f), value(f), value(f) };
    unsigned count = below(f, 4) ? 1 + below(f, 2) : below(f, 33);
    uint32_t doorbell;
    Queue *q = any_queue(f, &doorbell);
    Sge sges[33];

    for (unsigned i = 0; i < count; i++) {
        sges[i] = any_sge(f);
    }
    queue_put(f->d, q, below(f, 4) ? 0 : value(f), oob, 8 * (1 + below(f, 4)),
              sges, count);
    queue_ring(f->d, q, doorbell);
}

static void manage_memory(Fuzz *f, Qp *qp, Work *work)
{
    uint8_t data[MANA_PAGE_SIZE];
    uint32_t length = fill_registration(data, &f->fast, ALL_RIGHTS |
                                        MANA_ACCESS_INVALIDATE);

    work->type = below(f, 2) ? MANA_WQE_REGISTER : MANA_WQE_INVALIDATE;
    work->sges[0] = (Sge) { f->mr.address + 48 * KiB, f->mr.key, length };
    if (!below(f, 4)) {
        spoil(f, data, length);
    }
    if (!below(f, 8)) {
        spoil(f, work->sges, sizeof(Sge));
    }
    layout_store(f->d, f->mr.memory, 48 * KiB, data, length);
    qp_post(f->d, qp, work);
}

static void post_work(Fuzz *f)
{
    Qp *qp = &f->qps[below(f, ARRAY_SIZE(f->qps))];
    Work work = {
        .type = below(f, 8),
        .control = below(f, 8) << 5,
        .header = below(f, 2) << R_MANA_WQE_EXTENDED_SHIFT |
                  (qp == &f->qps[3] ? R_MANA_WQE_OOB_IN_SGL_MASK : 0) |
                  (uint64_t)below(f, 8) << R_MANA_WQE_CHECK_RSN_SHIFT,
        .immediate = below(f, 8) ? f->fast.key : value(f),
        .remote = any_sge(f),
        .count = 1 + below(f, 2),
        .sges = { any_sge(f), any_sge(f) },
    };

    if (qp->mmq.memory && !below(f, 3)) {
        manage_memory(f, qp, &work);
    } else if (below(f, 2)) {
        queue_post_receive(f->d, &qp->rq, work.sges, work.count);
    } else if (work.type != MANA_WQE_READ || qp->read_rq.memory) {
        qp_post(f->d, qp, &work);
        qp_arm(f->d, qp, qp->psn - below(f, 3));
    }
}

static void overwrite_ring(Fuzz *f)
{
    uint32_t doorbell;
    const Queue *q = any_queue(f, &doorbell);
    uint32_t position = (q->position - 32 * (1 + below(f, 4))) % q->size;
    uint8_t unit[32];

    layout_load(f->d, q->memory, position, unit, sizeof(unit));
    spoil(f, unit, sizeof(unit));
    layout_store(f->d, q->memory, position, unit, sizeof(unit));
}

static void access_bar(Fuzz *f)
{
    static const uint32_t doorbells[] = {
        0, 4, 0x10, 0x400, 0x408, 0x410, 0x800, 0x810, 0x820, 0xff0, 0xff8,
    };
    static const uint32_t pages[] = { 0, 16, 18, 8175 };
    unsigned size = below(f, 2) ? 8 : 1 << below(f, 3);
    uint64_t offset = f->d->doorbells + pages[below(f, 4)] * 4096 +
                      doorbells[below(f, ARRAY_SIZE(doorbells))];
    uint64_t low = value(f);

    if (!below(f, 8)) {
        offset = below(f, 2) ? f->d->aperture + below(f, 40) : below(f, 4096);
    }
    offset = QEMU_ALIGN_DOWN(offset, size);
    bus_read(f->d->bus, offset, size);
    bus_write(f->d->bus, offset,
              size == 8 ? low | value(f) << 32 : low << 16 * below(f, 2), size);
}

static IpFrame any_frame(Fuzz *f, size_t *length)
{
    IpFrame frame = frame_new(f->d, below(f, 2), below(f, 2) ? TCP : UDP,
                              below(f, 16) ? below(f, 1500) : below(f, 70000));

    *length = below(f, 4) ? frame.length : 1 + below(f, frame.payload);
    spoil(f, frame.data + 12, frame.payload - 12);
    return frame;
}

static void send_frame(Fuzz *f)
{
    size_t length;
    IpFrame frame = any_frame(f, &length);
    uint64_t oob[3] = { below(f, 256) | (uint64_t)frame.l4 << 32, value(f) };
    uint64_t header = (uint64_t)below(f, 2) << 43;

    nic_post(&f->nic, header | (uint64_t)below(f, 2000) << 48, oob, frame.data,
             length, MIN(frame.payload, length - 1));
}

static void receive_frame(Fuzz *f)
{
    size_t length;
    IpFrame frame = any_frame(f, &length);
    struct virtio_net_hdr offload = {
        .flags = below(f, 2),
        .gso_type = below(f, 2),
        .gso_size = below(f, 2000),
        .csum_start = frame.l4,
    };

    spoil(f, &offload, sizeof(offload));
    if (!below(f, 8)) {
        mana_nic_receive_switched(&f->d->bus->nic, frame.data, length);
    }
    fake_receive_offloaded(f->d, f->d->bus->nic.ports[0].backend_offloads ?
                                 &offload : NULL, frame.data, length);
}

static void post_buffers(Fuzz *f)
{
    nic_fill(&f->nic, &f->nic.rq, 1 + below(f, 8), below(f, 2000));
}

static void receive_roce(Fuzz *f)
{
    static uint8_t buffer[4096];
    unsigned index = below(f, ARRAY_SIZE(f->qps));
    Sge target = any_sge(f);
    ManaPath path = { .is_ipv6 = f->self.is_ipv6 };
    const ManaRocePacket packet = {
        .service = index < 2 ? MANA_ROCE_RC : index == 2 ? MANA_ROCE_UC :
                                                           MANA_ROCE_UD,
        .flags = MANA_ROCE_WRITE | MANA_ROCE_ONLY,
        .qpn = index == 3 ? MANA_GSI_QPN : f->qps[index].rq.id,
        .psn = MANA_PSN_MASK - 5 + below(f, 12),
        .address = below(f, 2) ? target.address : take(f, 1) << 56,
        .rkey = target.key,
        .total_length = target.length,
        .qkey = 0x80010000,
        .payload = buffer + 1024,
        .length = below(f, 2) ? 1024 - 4 * below(f, 5) : below(f, 2048),
    };
    uint8_t *frame, *bth;
    size_t length;

    memcpy(&path.source, f->self.ip, sizeof(path.source));
    path.destination = path.source;
    memcpy(path.destination_mac, f->self.mac, sizeof(path.destination_mac));
    frame = mana_roce_build(&path, &packet, &length);
    bth = frame + (path.is_ipv6 ? 62 : 42);
    bth[0] = packet.service | below(f, 24);
    if (below(f, 2)) {
        bth[12] = below(f, 128);    /* the syndrome, if it is an answer */
    }
    if (!below(f, 4)) {
        spoil(f, frame, bth + 12 - frame);
    }
    if (length >= 78) {
        mana_roce_seal(frame, length);
    }
    fake_receive(f->d, frame, length);
}

/* QEMU's parser leaks a duplicate key, so only valid JSON counts. */
static QObject *read_json(const char *text)
{
    QObject *json;

    __lsan_disable();
    json = qobject_from_json(text, NULL);
    __lsan_enable();
    return json;
}

static void offer_plan(Fuzz *f, const char *text)
{
    g_autoptr(QString) string = qstring_from_str(text);
    QObject *json = read_json(text);
    ManaFaultPlan plan;
    Error *error = NULL;

    if (!json) {
        __lsan_disable();
        mana_fault_plan_parse(QOBJECT(string), &plan, &error);
        __lsan_enable();
    } else if (mana_fault_plan_parse(QOBJECT(string), &plan, &error)) {
        g_autoptr(QList) formatted = mana_fault_plan_format(&plan);

        mana_nic_set_faults(&f->d->bus->nic, &plan);
        mana_fault_plan_parse(QOBJECT(formatted), &plan, &error_abort);
    }
    qobject_unref(json);
    error_free(error);
}

static void append_fault(Fuzz *f, GString *text)
{
    static const char *const subjects[] = {
        "'point': 'roce-frame'", "'point': 'tx-wqe'",
        "'point': 'tx-completion'", "'point': 'rx-completion'",
        "'register': 'smc-offset'", "'command': 'CREATE_CQ'",
        "'command': 'SET_QP_STATE'", "'after-ms': 1",
        "'point': 'hwc-establish'",
        "'command': 'SET_QP_STATE', 'fields': {'state': 3, 'timeout': 10}",
        "'event': 'HWC_INIT_DATA', 'field': 'value'",
        "'point': 'rx-completion', 'field': 'hashes'",
        "'point': 'tx-completion', 'field': 'type'",
        "'point': 'hwc-completion', 'field': 'length'",
        "'point': 'rdma-completion', 'field': 'trailer.wq'",
        "'event': 'COMPLETION', 'field': 'trailer.type'",
        "'command': 'CREATE_CQ', 'field': 'header.size'", "'command': 6",
    };
    static const char *const keys[] = {
        "nth", "count", "percent", "seed", "after-ms", "queue", "ms", "value",
        "version",
    };
    const char *action = mana_fault_action_names[below(f, MANA_ACTIONS)];

    g_string_append_printf(text, "{'action': '%s', %s", action ?: "drop",
                           subjects[below(f, ARRAY_SIZE(subjects))]);
    for (unsigned n = below(f, 3); n; n--) {
        const char *key = keys[below(f, ARRAY_SIZE(keys))];

        g_string_append_printf(text, ", '%s': %" PRIu64, key, value(f));
    }
    g_string_append_c(text, '}');
}

static void set_faults(Fuzz *f)
{
    g_autoptr(GString) text = g_string_new("[");

    for (unsigned n = 1 + below(f, 2); n; n--) {
        append_fault(f, text);
        g_string_append_c(text, n > 1 ? ',' : ']');
    }
    if (!below(f, 4)) {
        spoil(f, text->str, text->len);
    }
    offer_plan(f, text->str);
}

static void set_raw_faults(Fuzz *f)
{
    char text[128] = "";

    for (unsigned i = 0, n = below(f, sizeof(text)); i < n; i++) {
        text[i] = (char)take(f, 1);
    }
    offer_plan(f, text);
}

static void describe_commands(Fuzz *f)
{
    char text[] = "[{'code': '0x20020', 'name': 'A', 'versions': [1, 31], "
                  "'reply': '2a 0001', 'reply-version': 2}, "
                  "{'code': 29, 'status': 3221225473}]";
    g_autofree ManaCannedList *list = NULL;
    QObject *json;

    for (unsigned n = below(f, 4); n; n--) {
        text[below(f, sizeof(text) - 1)] = (char)take(f, 1);
    }
    json = read_json(text);
    list = json ? mana_canned_parse(json, NULL) : NULL;
    if (list) {
        g_autoptr(QList) formatted = mana_canned_format(list);

        g_free(mana_canned_parse(QOBJECT(formatted), &error_abort));
    }
    qobject_unref(json);
}

static void let_time_pass(Fuzz *f)
{
    bus_wait(f->d->bus, 1LL << below(f, 26));
}

static void congest(Fuzz *f)
{
    f->d->bus->is_congested = below(f, 2);
    mana_nic_resume_tx(&f->d->bus->nic, 0);
    mana_nic_set_link(&f->d->bus->nic, 0, below(f, 8));
}

/* Whatever a guest has done, what is saved must load. */
static void migrate(Fuzz *f)
{
    g_autoptr(GByteArray) stream = fake_save(f->d->bus);

    fake_load(f->d->bus, stream, &error_abort);
}

static void load_spoiled_stream(Fuzz *f)
{
    g_autoptr(GByteArray) stream = fake_save(f->d->bus);
    g_autoptr(GByteArray) intact = g_byte_array_new();
    Error *error = NULL;

    g_byte_array_append(intact, stream->data, stream->len);

    /* Most of a stream is zeroes that mean little; spoil near the rest. */
    for (unsigned n = 1 + below(f, 3); n; n--) {
        guint at = below(f, stream->len - 16);

        while (!stream->data[at + 4] && at < stream->len - 17) {
            at++;
        }
        stn_be_p(stream->data + at + below(f, 8), 1 << below(f, 3), value(f));
    }
    if (!below(f, 16)) {
        g_byte_array_set_size(stream, below(f, stream->len));
    }
    if (!fake_load(f->d->bus, stream, &error) && below(f, 4)) {
        fake_load(f->d->bus, intact, &error_abort);
    }
    error_free(error);
}

static void look_inside(Fuzz *f)
{
    Sge sge = any_sge(f);

    qobject_unref(mana_state(&f->d->bus->nic));
    qobject_unref(mana_state_walk(&f->d->bus->nic, sge.key, sge.address));
}

const FuzzTarget fuzz_targets[] = {
    { "registers", { access_bar, access_bar, access_bar, post_buffers } },
    { "commands", { repeat_command, repeat_command, crowd_channel,
                    invent_command } },
    { "wqes", { post_anything, post_work, overwrite_ring, send_frame } },
    { "frames", { receive_frame, receive_roce, receive_roce, post_buffers } },
    { "stream", { load_spoiled_stream, load_spoiled_stream, let_time_pass,
                  look_inside } },
    { "faults", { set_faults, set_raw_faults, describe_commands,
                  let_time_pass } },
    { NULL }
};

/* Half of the actions are the target's own; the rest keep the device busy. */
static void act(Fuzz *f, const FuzzTarget *target)
{
    static FuzzAction *const background[] = {
        repeat_command, post_work, post_work, post_work, post_work, send_frame,
        receive_frame, receive_roce, set_faults, congest, let_time_pass,
        let_time_pass, let_time_pass, let_time_pass, let_time_pass, access_bar,
    };
    unsigned choice = take(f, 1);

    if (choice % 2) {
        target->actions[choice / 2 % ARRAY_SIZE(target->actions)](f);
    } else {
        background[choice / 2 % ARRAY_SIZE(background)](f);
    }
}

void fuzz_one(const FuzzTarget *target, const uint8_t *data, size_t size)
{
    g_autoptr(GArray) values = g_array_new(false, false, sizeof(uint64_t));
    Fuzz f = { data, size, values };
    unsigned extras = take(&f, 1);

    set_up(&f);
    f.d->bus->nic.core.config.command_log = extras % 8 == 3;
    while (f.size) {
        act(&f, target);
    }

    /* These cost as much as all the rest, so most inputs go without. */
    if (extras % 8 == 1) {
        migrate(&f);
    } else if (extras % 8 == 2) {
        look_inside(&f);
    }
    bus_wait(f.d->bus, MS);

    mana_nic_set_faults(&f.d->bus->nic, &(ManaFaultPlan) { 0 });
    mana_nic_reset(&f.d->bus->nic);
    f.d->free_memory += 512 * GiB;
    driver_start(f.d);
    forgive(f.d);
    g_ptr_array_unref(f.d->transcript);
    fake_finish();
}
