/*
 * MANA: the memory-management queue (MMQ), which registers and invalidates
 * fast MRs
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/bswap.h"
#include "hw/net/mana/base/core.h"
#include "hw/net/mana/rdma/qp.h"

#define REGISTRATION_MAX (MANA_FAST_MR_PAGES * sizeof(uint64_t) + \
                          sizeof(ManaRegistration))

typedef struct Refusal {
    ManaRdmaError error;
    const char *reason;     /* NULL if it has been reported already */
} Refusal;

static const Refusal accepted = { MANA_ERROR_NONE };

static Refusal check_fast_mr(const ManaQp *qp, const ManaMr *mr)
{
    if (!mr) {
        return (Refusal) { MANA_ERROR_MR_MISSING, "no fast MR has that key" };
    }
    if (mr->pd != qp->pd) {
        return (Refusal) { MANA_ERROR_MR_DOMAIN, "the MR is in another PD" };
    }
    return accepted;
}

static Refusal invalidate_key(ManaCore *core, const ManaQp *qp, uint32_t key)
{
    ManaMr *mr = mana_mr_find_fast(core, key);
    Refusal refusal = check_fast_mr(qp, mr);

    mana_job_use(core, MANA_STAGE_KEY);
    if (refusal.error) {
        return refusal;
    }
    if (mana_mr_key(mr) != key) {
        return (Refusal) { MANA_ERROR_MR_TAG, "the MR has another tag" };
    }
    if (mr->region && !(mr->spec.rights & MANA_ACCESS_INVALIDATE)) {
        return (Refusal) { MANA_ERROR_MR_RIGHTS,
                           "the MR was registered without that right" };
    }
    mana_mr_invalidate(core, mr);
    return accepted;
}

bool mana_mmq_invalidate_remotely(ManaCore *core, const ManaQp *qp,
                                  uint32_t key)
{
    Refusal refusal = invalidate_key(core, qp, key);

    if (refusal.error) {
        mana_report(core, MANA_RULE_REMOTE_ACCESS,
                    MANA_FIELDS({ "qpn", mana_qpn(qp) }, { "key", key }),
                    "a SEND to qp %u was to invalidate key 0x%x, but %s",
                    mana_qpn(qp), key, refusal.reason);
    }
    return !refusal.error;
}

/* The pages are not counted; the address and the length imply them. */
static Refusal decode_shape(const ManaMr *mr, const ManaRegistration *header,
                            size_t list_size, ManaRegionShape *shape)
{
    uint32_t flags = le32_to_cpu(header->flags);
    uint32_t type = FIELD_EX32(flags, MANA_REGISTRATION, PAGE_TYPE);
    uint64_t size = mana_page_size(type), length = le64_to_cpu(header->length);
    uint64_t offset = le64_to_cpu(header->address) % size;

    if (FIELD_EX32(flags, MANA_REGISTRATION, TYPE) != MANA_MR_VIRTUAL) {
        return (Refusal) { MANA_ERROR_MR_ILLEGAL, "its type is not 2" };
    }
    if (length > mr->spec.max_pages * size ||
        DIV_ROUND_UP(offset + length, size) > mr->spec.max_pages) {
        return (Refusal) { MANA_ERROR_MR_TOO_MANY_PAGES,
                           "the MR was created for fewer pages" };
    }
    *shape = (ManaRegionShape) {
        length, offset, type, DIV_ROUND_UP(offset + length, size)
    };
    if (list_size != ROUND_UP(shape->page_count * sizeof(uint64_t),
                              MANA_PAGE_ENTRY_ALIGN)) {
        return (Refusal) { MANA_ERROR_MR_PAGE_LIST, "its list does not have "
                           "the pages that its address and length touch" };
    }
    return accepted;
}

/* The pages become a region, so that a region's rules and costs apply. */
static Refusal make_region(ManaCore *core, const ManaRegionShape *shape,
                           uint64_t *entries, ManaRegion **region)
{
    const ManaPageList list = { entries, shape->page_count, shape->page_count };

    for (uint32_t i = 0; i < list.count; i++) {
        if (!(le64_to_cpu(entries[i]) & MANA_PAGE_ENTRY_VALID)) {
            return (Refusal) { MANA_ERROR_MR_PAGE_LIST,
                               "a page in its list lacks the valid bit" };
        }
        entries[i] ^= cpu_to_le64(MANA_PAGE_ENTRY_VALID);
    }
    return mana_region_create(core, shape, &list, region) ?
           (Refusal) { MANA_ERROR_MR_PAGE_LIST } : accepted;
}

static Refusal register_key(ManaCore *core, const ManaQp *qp,
                            const ManaWqe *wqe, uint32_t key)
{
    QEMU_UNINITIALIZED uint64_t data[REGISTRATION_MAX / sizeof(uint64_t)];
    ManaMr *mr = mana_mr_find_fast(core, key);
    Refusal refusal = check_fast_mr(qp, mr);
    const ManaRegistration *header;
    ManaAccessResult result;
    ManaRegionShape shape;
    ManaRegion *region;
    size_t list_size;

    mana_job_use(core, MANA_STAGE_KEY);
    if (refusal.error) {
        return refusal;
    }
    if (mr->region) {
        return (Refusal) { MANA_ERROR_MR_ILLEGAL,
                           "the MR has not been invalidated" };
    }
    if (wqe->length < sizeof(*header) || wqe->length > sizeof(data)) {
        return (Refusal) { MANA_ERROR_MR_PAGE_LIST,
                           "its data is not from 64 to 4096 bytes long" };
    }
    result = mana_wqe_dma(core, qp->mmq, wqe, MANA_READ, 0, data, wqe->length);
    if (result != MANA_ACCESS_OK) {
        return (Refusal) { mana_qp_local_error(result, MANA_READ) };
    }
    list_size = wqe->length - sizeof(*header);
    header = (const ManaRegistration *)((uint8_t *)data + list_size);
    refusal = decode_shape(mr, header, list_size, &shape);
    if (refusal.error) {
        return refusal;
    }
    refusal = make_region(core, &shape, data, &region);
    if (!refusal.error) {
        mana_mr_register(core, mr, key, region, le64_to_cpu(header->address),
                         FIELD_EX32(le32_to_cpu(header->flags),
                                    MANA_REGISTRATION, RIGHTS));
    }
    return refusal;
}

static ManaRdmaError check_mmq_wqe(ManaCore *core, const ManaQp *qp,
                                   const ManaWqe *wqe)
{
    uint32_t control = ldl_le_p(wqe->oob);
    uint32_t type = FIELD_EX32(control, MANA_SEND, TYPE);
    uint32_t fsn = FIELD_EX32(control, MANA_SEND, PSN);
    bool is_known = type == MANA_WQE_REGISTER || type == MANA_WQE_INVALIDATE;

    if (is_known && fsn == mana_qp_next_fsn(qp)) {
        return MANA_ERROR_NONE;
    }
    mana_report(core, MANA_RULE_RDMA_WQE,
                MANA_FIELDS({ "qpn", mana_qpn(qp) },
                            { "position", wqe->position }, { "type", type },
                            { "fsn", fsn }),
                "a WQE in the MMQ of qp %u has type %u and fsn %u, where type "
                "10 or 12 and fsn %u were due", mana_qpn(qp), type, fsn,
                mana_qp_next_fsn(qp));
    return is_known ? MANA_ERROR_SEND_FIELD : MANA_ERROR_SEND_UNSUPPORTED;
}

static ManaRdmaError execute_mmq_wqe(ManaCore *core, const ManaQp *qp,
                                     const ManaWqe *wqe)
{
    const ManaSendOob *oob = (const ManaSendOob *)wqe->oob;
    uint32_t type = FIELD_EX32(le32_to_cpu(oob->control), MANA_SEND, TYPE);
    uint32_t key = le32_to_cpu(oob->key);
    Refusal refusal = type == MANA_WQE_REGISTER ?
                      register_key(core, qp, wqe, key) :
                      invalidate_key(core, qp, key);

    if (refusal.reason) {
        mana_report(core, MANA_RULE_FAST_MR,
                    MANA_FIELDS({ "qpn", mana_qpn(qp) },
                                { "position", wqe->position }, { "key", key }),
                    "a WQE of qp %u was to %s key 0x%x, but %s", mana_qpn(qp),
                    type == MANA_WQE_REGISTER ? "register" : "invalidate", key,
                    refusal.reason);
    }
    return refusal.error;
}

static bool waits_for_sends(const ManaQp *qp, const ManaWqe *wqe)
{
    const ManaSendOob *oob = (const ManaSendOob *)wqe->oob;

    return FIELD_EX64(wqe->header, MANA_WQE, FENCE) &&
           mana_psn_diff(qp->requester.head_psn,
                         le32_to_cpu(oob->other_queue)) < 0;
}

static void retire_mmq_wqe(ManaCore *core, ManaQp *qp, const ManaWqe *wqe)
{
    const ManaRdmaCompletion completion = {
        .header = cpu_to_le32(MANA_CQE_MEMORY),
        .fsn = cpu_to_le32(mana_qp_next_fsn(qp)),
    };

    qp->mmq->ring.head += wqe->size;
    qp->requester.last_fsn = mana_qp_next_fsn(qp);
    if (FIELD_EX32(ldl_le_p(wqe->oob), MANA_SEND, SIGNALED)) {
        mana_qp_post_cqe(core, qp, qp->send_cq, qp->mmq, &completion);
    }
}

void mana_mmq_serve(ManaCore *core, ManaQp *qp)
{
    ManaWq *mmq = qp->mmq;
    QEMU_UNINITIALIZED ManaWqe wqe;

    while (mmq && !mana_wq_is_empty(mmq) && qp->state == MANA_QP_RTS &&
           core->channel_state == MANA_CHANNEL_UP &&
           mana_delay_has_room(core, &core->timing.completions, &mmq->work)) {
        ManaRdmaError error;

        if (!mana_scheduler_spend(core, REGISTRATION_MAX)) {
            mana_event_soon(core, &mmq->work);
            return;
        }
        mana_job_begin(core, mmq->flow);
        error = mana_wq_fetch(core, mmq, mana_wq_head(mmq), &wqe) ?
                check_mmq_wqe(core, qp, &wqe) : MANA_ERROR_SEND_WQE;
        if (!error && waits_for_sends(qp, &wqe)) {
            return;
        }
        error = error ?: execute_mmq_wqe(core, qp, &wqe);
        if (error) {
            /* This is also how the flush knows which queue to blame. */
            mmq->disabled = true;
            mana_qp_fail(core, qp, error, MANA_ERROR_NONE);
            return;
        }
        retire_mmq_wqe(core, qp, &wqe);
    }
}
