/*
 * MANA: event and completion queues, which the device writes
 *
 * A doorbell's index is no flow control. It only says what the driver has
 * seen, so that arming can close the race with a new entry.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/atomic.h"
#include "qemu/bswap.h"
#include "hw/net/mana/base/core.h"
#include "hw/net/mana/base/log.h"
#include "hw/net/mana/queue/batch.h"
#include "hw/net/mana/queue/notify.h"
#include "hw/net/mana/queue/page.h"
#include "hw/net/mana/trace.h"

/* Events that can wait leave this much of an EQ to the other kinds. */
#define EQ_RESERVE      32
#define EQ_RETRY_NS     1000000

/* Past this, an interrupt goes out at once: a guest can ask for any number. */
#define DELAYED_INTERRUPT_BYTES (64 * KiB)

typedef struct QEMU_PACKED DelayedCqe {
    uint8_t payload[MANA_CQE_PAYLOAD];
    uint32_t trailer;       /* little-endian, as the item migrates in bytes */
    uint64_t flow;
} DelayedCqe;

static unsigned entry_size(const ManaNotifier *notifier)
{
    return mana_object_kind(&notifier->ring.object) == MANA_EQ ?
           MANA_EQE_SIZE : MANA_CQE_SIZE;
}

static uint32_t ring_capacity(const ManaNotifier *notifier)
{
    return notifier->ring.size >> ctz32(entry_size(notifier));
}

static uint64_t entries_written(const ManaNotifier *notifier)
{
    return notifier->ring.head >> ctz32(entry_size(notifier));
}

/* Counting starts one lap in, so that a zeroed ring reads as empty. */
uint32_t mana_notifier_index(const ManaNotifier *notifier, uint64_t entries)
{
    return (entries + ring_capacity(notifier)) &
           (MANA_OWNER_LAPS * ring_capacity(notifier) - 1);
}

static void write_entry(ManaCore *core, ManaNotifier *notifier, void *payload,
                        uint32_t trailer)
{
    ManaRing *ring = &notifier->ring;
    uint64_t address = mana_ring_address(ring, ring->head);
    size_t length = entry_size(notifier) - sizeof(trailer);
    uint32_t owner = ((ring->head >> ctz32(ring->size)) + 1) % MANA_OWNER_LAPS;

    trailer = cpu_to_le32(FIELD_DP32(trailer, MANA_TRAILER, OWNER, owner));
    if (mana_dma(core, MANA_WRITE, address, payload, length)) {
        /* A guest CPU may be polling for the owner bits. */
        smp_wmb();
        mana_dma(core, MANA_WRITE, address + length, &trailer, sizeof(trailer));
    }
    ring->head += entry_size(notifier);
}

static void report_index(ManaCore *core, ManaRule rule,
                         const ManaNotifier *notifier, uint32_t index,
                         const char *problem)
{
    const ManaObject *object = &notifier->ring.object;
    uint32_t due = mana_notifier_index(notifier, entries_written(notifier));

    mana_report(core, rule,
                MANA_FIELDS({ "id", object->id }, { "index", index },
                            { "device-index", due },
                            { "entries", ring_capacity(notifier) }),
                "%s %u was rung with index %u, %s; its %u entries put the "
                "device at %u", mana_object_name(object), object->id, index,
                problem, ring_capacity(notifier), due);
}

/* rdma-core never repeats an index, so to arm again it counts on by one. */
static void accept_lead(ManaCore *core, ManaNotifier *notifier, uint32_t index,
                        bool arm)
{
    uint64_t last = notifier->acknowledged + notifier->lead;

    if (mana_page_is_kernel(notifier->ring.page)) {
        report_index(core, MANA_RULE_DOORBELL_INDEX, notifier, index,
                     "ahead of what was written");
    } else if (index == mana_notifier_index(notifier, last + 1) &&
               notifier->ring.doorbells > 1) {
        notifier->lead++;
    } else if (arm) {
        report_index(core, MANA_RULE_CQ_ARM_AHEAD, notifier, index,
                     "ahead of what was written");
    }
}

/* Hardware cannot tell this doorbell from the last one. */
static bool has_come_round(const ManaNotifier *notifier, uint32_t index,
                           uint64_t entries)
{
    uint64_t last = notifier->acknowledged + notifier->lead;

    return !mana_page_is_kernel(notifier->ring.page) &&
           notifier->ring.doorbells > 1 && entries > last &&
           index == mana_notifier_index(notifier, last);
}

/* Returns how many entries an arming driver has yet to see. */
static uint32_t acknowledge_index(ManaCore *core, ManaNotifier *notifier,
                                  uint32_t index, bool arm)
{
    bool is_kernel = mana_page_is_kernel(notifier->ring.page);
    uint32_t period = MANA_OWNER_LAPS * ring_capacity(notifier);
    uint64_t count = entries_written(notifier);
    uint32_t lag = (mana_notifier_index(notifier, count) - index) % period;

    notifier->armed = arm;
    notifier->arms += arm;
    notifier->rung_at = count;

    if (index >= period) {
        report_index(core, MANA_RULE_DOORBELL_INDEX, notifier, index,
                     "beyond eight laps, as if the ring were larger");
        return 0;
    }
    if (lag > period / 2 || lag > count) {
        accept_lead(core, notifier, index, arm);
        return 0;
    }
    if (is_kernel && count - lag < notifier->acknowledged) {
        report_index(core, MANA_RULE_DOORBELL_ORDER, notifier, index,
                     "behind its previous doorbell");
    }
    if (arm && has_come_round(notifier, index, count - lag)) {
        report_index(core, MANA_RULE_CQ_ARM_REPEATED, notifier, index,
                     "as it was eight laps ago, so it stays unarmed");
        notifier->armed = arm = false;
    }
    notifier->acknowledged = count - lag;
    notifier->lead = 0;
    if (arm && lag > ring_capacity(notifier)) {
        report_index(core, MANA_RULE_CQ_OVERRUN, notifier, index,
                     "which a later lap has overwritten");
        return 0;
    }
    return arm ? lag : 0;
}

static bool link_notifier(ManaCore *core, ManaNotifier *notifier)
{
    return mana_ring_link(core, &notifier->ring) &&
           notifier->ring.head % entry_size(notifier) == 0;
}

static void eq_interrupt(ManaCore *core, ManaEq *eq)
{
    ManaDelayLine *line = &core->timing.interrupts;

    eq->notifier.armed = false;
    trace_mana_interrupt(mana_eq_id(eq), eq->vector);
    mana_job_use(core, MANA_STAGE_INTERRUPT);
    if (core->config.timing && line->fifo.bytes < DELAYED_INTERRUPT_BYTES) {
        uint8_t *vector = mana_delay_append(core, line, mana_job_due(core),
                                            MANA_NO_FLOW, 1);

        *vector = eq->vector;
    } else {
        mana_host_interrupt(core, eq->vector);
    }
}

void mana_eq_interrupt_delayed(ManaCore *core, ManaEvent *event)
{
    ManaDelayLine *line = &core->timing.interrupts;
    const ManaItem *item;

    while ((item = mana_delay_peek(core, line))) {
        if (item->data[0] < mana_config_vectors(&core->config)) {
            mana_host_interrupt(core, item->data[0]);
        }
        mana_fifo_pop(&line->fifo);
    }
}

ManaEq *mana_eq_create(ManaCore *core, uint32_t id, const ManaRingSpec *spec,
                       uint32_t vector)
{
    ManaEq *eq = mana_ring_new(core, MANA_EQ, id, sizeof(*eq), spec);

    eq->vector = vector;
    eq->notifier.armed = true;
    link_notifier(core, &eq->notifier);
    return eq;
}

void mana_eq_destroy(ManaCore *core, ManaEq *eq)
{
    mana_ring_delete(core, &eq->notifier.ring);
}

bool mana_eq_restore(ManaCore *core, ManaObject *object)
{
    ManaEq *eq = container_of(object, ManaEq, notifier.ring.object);

    return link_notifier(core, &eq->notifier) &&
           eq->vector < mana_config_vectors(&core->config);
}

void mana_eq_post(ManaCore *core, ManaEq *eq, uint8_t type, uint32_t value)
{
    struct {
        uint32_t payload[3];
        uint32_t trailer;
    } eqe = { { cpu_to_le32(value) }, cpu_to_le32(type) };

    mana_fault_set_field(mana_fault_hit(core, MANA_POINT_EVENT, type), &eqe,
                         sizeof(eqe));
    type = FIELD_EX32(le32_to_cpu(eqe.trailer), MANA_TRAILER, EQE_TYPE);
    trace_mana_eq_post(mana_eq_id(eq), type, le32_to_cpu(eqe.payload[0]));
    /* The log leaves out what comes at the rate of the traffic. */
    if (type != MANA_EQE_COMPLETION) {
        mana_log_event(core, mana_eq_id(eq), type, eqe.payload,
                       sizeof(eqe.payload));
    }
    write_entry(core, &eq->notifier, eqe.payload, type);
    if (eq->notifier.armed) {
        eq_interrupt(core, eq);
    }
}

bool mana_eq_has_room(ManaCore *core, const ManaEq *eq, ManaEvent *retry)
{
    const ManaNotifier *notifier = &eq->notifier;

    if (entries_written(notifier) - notifier->acknowledged <
        ring_capacity(notifier) - EQ_RESERVE) {
        return true;
    }
    mana_event_after(core, retry, EQ_RETRY_NS);
    return false;
}

void mana_eq_doorbell(ManaCore *core, ManaEq *eq, uint32_t index, bool arm)
{
    if (acknowledge_index(core, &eq->notifier, index, arm)) {
        eq_interrupt(core, eq);
    }
}

static void cq_announce(ManaCore *core, ManaEvent *event)
{
    ManaCq *cq = container_of(event, ManaCq, announce);

    if (cq->withheld_until > core->clock) {
        mana_event_at(core, event, cq->withheld_until);
        return;
    }
    if (!mana_eq_has_room(core, cq->eq, event)) {
        return;
    }
    mana_event_cancel(core, event);
    cq->notifier.armed = false;
    cq->unannounced = 0;
    mana_eq_post(core, cq->eq, MANA_EQE_COMPLETION, mana_cq_id(cq));
}

/* The event goes out at the count or the time, whichever comes first. */
static void cq_moderate(ManaCore *core, ManaCq *cq, uint32_t completions)
{
    uint32_t usec, count;

    if (!cq->eq || !completions) {
        return;
    }
    mana_batch_limits(cq, &usec, &count);
    cq->unannounced += completions;
    if (!usec || (count && cq->unannounced >= count)) {
        cq_announce(core, &cq->announce);
    } else {
        mana_event_at(core, &cq->announce, core->clock +
                      (uint64_t)usec * core->config.clock_mhz);
    }
}

static bool link_cq(ManaCore *core, ManaCq *cq)
{
    if (cq->eq_id != MANA_NO_EQ) {
        cq->eq = mana_object_use(core, MANA_EQ, cq->eq_id);
    }
    mana_event_attach(core, &cq->announce, cq_announce);
    return link_notifier(core, &cq->notifier) &&
           (cq->eq ||
            (cq->eq_id == MANA_NO_EQ && !mana_event_pending(&cq->announce)));
}

ManaCq *mana_cq_create(ManaCore *core, uint32_t id, const ManaRingSpec *spec,
                       uint32_t eq_id)
{
    ManaCq *cq = mana_ring_new(core, MANA_CQ, id, sizeof(*cq), spec);

    cq->eq_id = eq_id;
    /* Every user of an RDMA CQ arms it, and some never want an event. */
    cq->notifier.armed = spec->function != MANA_FUNCTION_RDMA;
    link_cq(core, cq);
    return cq;
}

void mana_cq_destroy(ManaCore *core, ManaCq *cq)
{
    mana_event_cancel(core, &cq->announce);
    if (cq->eq) {
        cq->eq->notifier.ring.object.users--;
    }
    mana_ring_delete(core, &cq->notifier.ring);
}

bool mana_cq_restore(ManaCore *core, ManaObject *object)
{
    return link_cq(core, container_of(object, ManaCq, notifier.ring.object));
}

void mana_cq_doorbell(ManaCore *core, ManaCq *cq, uint32_t index, bool arm)
{
    mana_event_cancel(core, &cq->announce);
    cq->unannounced = 0;
    cq_moderate(core, cq, acknowledge_index(core, &cq->notifier, index, arm));
}

void mana_cq_set_moderation(ManaCore *core, ManaCq *cq, uint32_t usec,
                            uint32_t count)
{
    cq->moderation_usec = usec;
    cq->moderation_count = count;
    /* Drivers also send zeroes to firmware that has no use for them. */
    if (!usec && !count && (mana_firmware_caps(&core->config, MANA_CAPS_GDMA) &
                            MANA_DEVICE_FLAG_MODERATION)) {
        mana_report(core, MANA_RULE_MODERATION_ZERO,
                    MANA_FIELDS({ "id", mana_cq_id(cq) }),
                    "cq %u is moderated with 0 us and 0 completions, where at "
                    "least 1 was due", mana_cq_id(cq));
    }
}

void mana_cq_withhold(ManaCore *core, ManaCq *cq, uint32_t ms)
{
    cq->withheld_until = core->clock +
        mana_ns_to_cycles(core, (ms ?: UINT32_MAX) * 1000000ULL);
}

void mana_cq_release(ManaCore *core, ManaCq *cq)
{
    if (cq->withheld_until && mana_event_pending(&cq->announce)) {
        mana_event_soon(core, &cq->announce);
    }
    cq->withheld_until = 0;
}

/* Processes may poll for ever without ringing; kernel drivers may not. */
static bool is_overdue(const ManaNotifier *notifier)
{
    return entries_written(notifier) - notifier->rung_at >=
           (uint64_t)MANA_OWNER_LAPS * ring_capacity(notifier) &&
           notifier->arms && mana_page_is_kernel(notifier->ring.page);
}

static void write_cqe(ManaCore *core, ManaCq *cq, DelayedCqe *cqe)
{
    ManaNotifier *notifier = &cq->notifier;

    if (is_overdue(notifier)) {
        trace_mana_cq_lose(mana_cq_id(cq));
        return;
    }
    write_entry(core, notifier, cqe->payload, le32_to_cpu(cqe->trailer));
    if (is_overdue(notifier)) {
        mana_report(core, MANA_RULE_CQ_DOORBELL_OVERDUE,
                    MANA_FIELDS({ "id", mana_cq_id(cq) },
                                { "entries", ring_capacity(notifier) }),
                    "cq %u has gone eight laps of %u entries without the "
                    "doorbell that was due, and loses completions until it "
                    "gets one", mana_cq_id(cq), ring_capacity(notifier));
    }
    if (notifier->armed) {
        cq_moderate(core, cq, 1);
    }
}

void mana_cq_post(ManaCore *core, ManaCq *cq, const ManaRing *wq,
                  const void *payload, size_t length, const ManaFault *fault)
{
    bool is_sq = mana_object_kind(&wq->object) == MANA_SQ;
    DelayedCqe cqe = {
        .trailer = cpu_to_le32(FIELD_DP32(wq->object.id, MANA_TRAILER, IS_SQ,
                                          is_sq)),
        .flow = cpu_to_le64(core->timing.job.flow),
    };
    uint64_t due;

    memcpy(cqe.payload, payload, length);
    mana_fault_set_field(fault, &cqe, offsetof(DelayedCqe, flow));
    trace_mana_cq_post(mana_cq_id(cq), mana_object_name(&wq->object),
                       wq->object.id, ldl_le_p(cqe.payload));
    if (!core->config.timing) {
        write_cqe(core, cq, &cqe);
        return;
    }
    mana_job_use(core, MANA_STAGE_COMPLETION);
    due = mana_job_due(core) +
          mana_ns_to_cycles(core, core->config.costs.pcie_latency_ns);
    memcpy(mana_delay_append(core, &core->timing.completions, due,
                             cq->notifier.ring.object.handle, sizeof(cqe)),
           &cqe, sizeof(cqe));
}

void mana_cq_write_delayed(ManaCore *core, ManaEvent *event)
{
    ManaDelayLine *line = &core->timing.completions;
    ManaItem *item;

    while ((item = mana_delay_peek(core, line))) {
        ManaCq *cq = mana_object_find_handle(core, MANA_CQ, item->tag);
        DelayedCqe *cqe = (DelayedCqe *)item->data;

        if (cq && item->length == sizeof(*cqe)) {
            mana_job_begin(core, le64_to_cpu(cqe->flow));
            write_cqe(core, cq, cqe);
        }
        mana_fifo_pop(&line->fifo);
    }
}

static bool lead_needed(void *opaque)
{
    const ManaNotifier *notifier = opaque;

    return notifier->lead;
}

static const VMStateDescription vmstate_mana_notifier_lead = {
    .name = "mana/notifier/lead",
    .version_id = 1,
    .needed = lead_needed,
    .fields = (const VMStateField[]) {
        VMSTATE_UINT32(lead, ManaNotifier),
        VMSTATE_END_OF_LIST()
    },
};

static const VMStateDescription vmstate_mana_notifier = {
    .name = "mana/notifier",
    .version_id = 1,
    .fields = (const VMStateField[]) {
        VMSTATE_MANA_RING(ManaNotifier),
        VMSTATE_BOOL(armed, ManaNotifier),
        VMSTATE_UINT64(arms, ManaNotifier),
        VMSTATE_UINT64(acknowledged, ManaNotifier),
        VMSTATE_UINT64(rung_at, ManaNotifier),
        VMSTATE_END_OF_LIST()
    },
    .subsections = (const VMStateDescription * const []) {
        &vmstate_mana_notifier_lead,
        NULL
    },
};

const VMStateDescription vmstate_mana_eq = {
    .name = "mana/eq",
    .version_id = 1,
    .fields = (const VMStateField[]) {
        VMSTATE_STRUCT(notifier, ManaEq, 1, vmstate_mana_notifier,
                       ManaNotifier),
        VMSTATE_UINT32(vector, ManaEq),
        VMSTATE_END_OF_LIST()
    },
};

const VMStateDescription vmstate_mana_cq = {
    .name = "mana/cq",
    .version_id = 1,
    .fields = (const VMStateField[]) {
        VMSTATE_STRUCT(notifier, ManaCq, 1, vmstate_mana_notifier,
                       ManaNotifier),
        VMSTATE_UINT32(eq_id, ManaCq),
        VMSTATE_UINT32(moderation_usec, ManaCq),
        VMSTATE_UINT32(moderation_count, ManaCq),
        VMSTATE_UINT32(batch_usec, ManaCq),
        VMSTATE_UINT32(unannounced, ManaCq),
        VMSTATE_UINT64(withheld_until, ManaCq),
        VMSTATE_MANA_EVENT(announce, ManaCq),
        VMSTATE_END_OF_LIST()
    },
};
