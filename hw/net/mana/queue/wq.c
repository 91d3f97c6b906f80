/*
 * MANA: send and receive queues, which the device reads
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/bswap.h"
#include "hw/net/mana/base/core.h"
#include "hw/net/mana/queue/batch.h"
#include "hw/net/mana/queue/wq.h"

ManaWq *mana_wq_create(ManaCore *core, ManaKind kind, uint32_t id,
                       const ManaRingSpec *spec, uint64_t domain)
{
    ManaWq *wq = mana_ring_new(core, kind, id, sizeof(*wq), spec);

    wq->domain = domain;
    wq->wants_doorbell = kind == MANA_SQ;
    mana_ring_link(core, &wq->ring);
    return wq;
}

void mana_wq_destroy(ManaCore *core, ManaWq *wq)
{
    mana_event_cancel(core, &wq->work);
    mana_ring_delete(core, &wq->ring);
}

static bool is_position(const ManaWq *wq, uint32_t position)
{
    return position % MANA_WQE_UNIT == 0 &&
           position - mana_wq_head(wq) <= wq->ring.size;
}

bool mana_wq_restore(ManaCore *core, ManaObject *object)
{
    ManaWq *wq = container_of(object, ManaWq, ring.object);

    return mana_ring_link(core, &wq->ring) &&
           is_position(wq, mana_wq_head(wq)) && is_position(wq, wq->tail);
}

ManaWq *mana_wq_adopt(ManaCore *core, ManaKind kind, uint32_t id, void *owner,
                      ManaEventFn *work)
{
    ManaWq *wq = mana_object_use(core, kind, id);

    if (!wq || wq->owner) {
        return NULL;
    }
    wq->owner = owner;
    mana_event_attach(core, &wq->work, work);
    return wq;
}

void mana_wq_doorbell(ManaCore *core, ManaWq *wq, uint32_t position)
{
    if (wq->disabled) {
        return;
    }
    if (!is_position(wq, position) || position - wq->tail > wq->ring.size) {
        mana_report(core, MANA_RULE_DOORBELL_INDEX,
                    MANA_FIELDS({ "id", mana_wq_id(wq) },
                                { "position", position },
                                { "size", wq->ring.size }),
                    "%s %u was rung with position %u, where a multiple of 32 "
                    "bytes from %u to %u was due",
                    mana_object_name(&wq->ring.object), mana_wq_id(wq),
                    position, wq->tail, mana_wq_head(wq) + wq->ring.size);
        return;
    }
    wq->tail = position;
    if (wq->wants_doorbell) {
        wq->flow = mana_flow_new(core);
        mana_job_begin(core, wq->flow);
        mana_job_cross_link(core);
        mana_job_use(core, MANA_STAGE_DOORBELL);
        mana_event_at(core, &wq->work,
                      MAX(mana_job_due(core), mana_batch_start(wq)));
    }
}

void mana_wq_disable(ManaCore *core, ManaWq *wq, const ManaFault *fault)
{
    const char *cause = fault ? "fault" :
                                mana_rules[core->checker.last_rule].id;
    ManaField fields[MANA_MAX_FIELDS + 2] = { { "queue", mana_wq_id(wq) } };

    if (fault) {
        fields[1] = (ManaField) { "index", fault - core->plan.faults };
    } else {
        memcpy(fields + 1, core->checker.last_fields,
               sizeof(core->checker.last_fields));
    }
    wq->disabled = true;
    mana_remark(core, MANA_REMARK_QUEUE_DISABLED, "cause", cause, fields,
                "%s %u is disabled until it is created again",
                mana_object_name(&wq->ring.object), mana_wq_id(wq));
}

/* 0 for an unknown code */
static unsigned oob_size(uint64_t header)
{
    switch (FIELD_EX64(header, MANA_WQE, OOB_CODE)) {
    case MANA_OOB_CODE_8:
        return 8;
    case MANA_OOB_CODE_24:
        return 24;
    case MANA_OOB_CODE_32:
        return 32;
    default:
        return 0;
    }
}

static bool reject_wqe(ManaCore *core, const ManaWq *wq, const ManaWqe *wqe,
                       const char *due)
{
    unsigned code = FIELD_EX64(wqe->header, MANA_WQE, OOB_CODE);
    unsigned sges = FIELD_EX64(wqe->header, MANA_WQE, SGES);

    mana_report(core, MANA_RULE_WQE_SHAPE,
                MANA_FIELDS({ "id", mana_wq_id(wq) },
                            { "position", wqe->position },
                            { "oob-code", code }, { "sges", sges },
                            { "padding-sges",
                              FIELD_EX64(wqe->header, MANA_WQE,
                                         PADDING_SGES) }),
                "the WQE at position %u of %s %u has OOB size code %u and %u "
                "SGEs, where %s was due", wqe->position,
                mana_object_name(&wq->ring.object), mana_wq_id(wq), code, sges,
                due);
    return false;
}

bool mana_wq_fetch(ManaCore *core, const ManaWq *wq, uint32_t position,
                   ManaWqe *wqe)
{
    bool is_sq = mana_object_kind(&wq->ring.object) == MANA_SQ;
    QEMU_UNINITIALIZED uint8_t raw[MANA_SQ_WQE_MAX];
    const ManaWireSge *sges;
    unsigned sgl_offset, padding;

    if (!mana_dma(core, MANA_READ, mana_ring_address(&wq->ring, position), raw,
                  MANA_WQE_UNIT)) {
        return false;
    }
    mana_job_await_reads(core, MANA_PHASE_WQE);
    mana_job_use(core, MANA_STAGE_FETCH);
    wqe->position = position;
    wqe->header = ldq_le_p(raw);
    wqe->oob_size = oob_size(wqe->header);
    wqe->sge_count = FIELD_EX64(wqe->header, MANA_WQE, SGES);
    sgl_offset = ROUND_UP(MANA_WQE_HEADER + wqe->oob_size, sizeof(*sges));
    wqe->size = ROUND_UP(sgl_offset + wqe->sge_count * sizeof(*sges),
                         MANA_WQE_UNIT);

    if (!wqe->oob_size) {
        return reject_wqe(core, wq, wqe, "code 2, 6 or 7");
    }
    padding = is_sq ? FIELD_EX64(wqe->header, MANA_WQE, PADDING_SGES) : 0;
    if (wqe->sge_count <= padding) {
        return reject_wqe(core, wq, wqe, "at least one SGE that is no padding");
    }
    wqe->sge_count -= padding;
    if (wqe->size > (is_sq ? MANA_SQ_WQE_MAX : MANA_RQ_WQE_MAX)) {
        return reject_wqe(core, wq, wqe, is_sq ? "a size of at most 512 bytes" :
                                                 "a size of at most 256 bytes");
    }
    if (wqe->size > wq->tail - position) {
        return reject_wqe(core, wq, wqe,
                          "an end within the doorbell's position");
    }
    if (wqe->size > MANA_WQE_UNIT &&
        !mana_ring_read(core, &wq->ring, position + MANA_WQE_UNIT,
                        raw + MANA_WQE_UNIT, wqe->size - MANA_WQE_UNIT)) {
        return false;
    }

    for (unsigned i = 0; i < sizeof(wqe->oob); i += 8) {
        stq_he_p(wqe->oob + i,
                 i < wqe->oob_size ? ldq_he_p(raw + MANA_WQE_HEADER + i) : 0);
    }
    sges = (const ManaWireSge *)(raw + sgl_offset);
    wqe->length = 0;
    for (unsigned i = 0; i < wqe->sge_count; i++) {
        wqe->sges[i] = (ManaSge) {
            .address = le64_to_cpu(sges[i].address),
            .key = le32_to_cpu(sges[i].key),
            .length = le32_to_cpu(sges[i].length),
        };
        wqe->length += wqe->sges[i].length;
    }
    return true;
}

ManaAccessResult mana_wqe_dma(ManaCore *core, const ManaWq *wq,
                              const ManaWqe *wqe, ManaDirection direction,
                              uint64_t offset, void *data, size_t length)
{
    uint32_t right = direction == MANA_WRITE ? MANA_ACCESS_LOCAL_WRITE :
                                               MANA_ACCESS_LOCAL_READ;
    ManaAccessResult result = MANA_ACCESS_OK;
    size_t done = 0;

    for (unsigned i = 0; done < length && result == MANA_ACCESS_OK; i++) {
        ManaSge part = wqe->sges[i];

        if (offset >= part.length) {
            offset -= part.length;
            continue;
        }
        part.address += offset;
        part.length = MIN(part.length - offset, length - done);
        result = mana_key_dma(core, wq->domain, &part, right,
                              (uint8_t *)data + done);
        done += part.length;
        offset = 0;
    }
    return result;
}

const VMStateDescription vmstate_mana_wq = {
    .name = "mana/wq",
    .version_id = 1,
    .fields = (const VMStateField[]) {
        VMSTATE_MANA_RING(ManaWq),
        VMSTATE_UINT64(domain, ManaWq),
        VMSTATE_UINT32(tail, ManaWq),
        VMSTATE_BOOL(disabled, ManaWq),
        VMSTATE_BOOL(wants_doorbell, ManaWq),
        VMSTATE_UINT64(hold_until, ManaWq),
        VMSTATE_UINT64(flow, ManaWq),
        VMSTATE_MANA_EVENT(work, ManaWq),
        VMSTATE_END_OF_LIST()
    },
};
