/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A valid call of each of mana_ib's verbs, with all that it builds on */

#ifndef GUEST_UVERBS_CALLS_H
#define GUEST_UVERBS_CALLS_H

#include <linux/udmabuf.h>
#include <rdma/mana-abi.h>

#include "uverbs.h"

#define RING_BYTES      4096
#define ROLLBACK_BYTES  16      /* follow an RC QP's first ring */
#define CQES            (RING_BYTES / 64)
#define LONGEST_RING    (4 << 20)
#define REGION_BYTES    100000
#define MOST_WQS        128

/* The guests' headers are older than these. */
typedef struct UcRequest {
    uint64_t queue_buf[3];
    uint32_t queue_size[3];
    uint32_t comp_mask;
} UcRequest;

typedef struct PdRequest {
    uint32_t comp_mask;
    uint32_t reserved;
} PdRequest;

/* The arguments of what is no write() */
typedef struct Span {
    uint64_t offset;
    uint64_t length;
    uint32_t alignment;
    uint32_t access;
    uint32_t pd;
    uint32_t backing;
} Span;

static struct ib_uverbs_query_device_resp limits;

#define CALL(command, name, ...) make_call(command,                         \
    &(struct ib_uverbs_##name) { __VA_ARGS__ },                             \
    sizeof(struct ib_uverbs_##name), sizeof(struct ib_uverbs_##name##_resp))
#define UNANSWERED(command, name, ...) make_call(command,                   \
    &(struct ib_uverbs_##name) { __VA_ARGS__ },                             \
    sizeof(struct ib_uverbs_##name), 0)
#define SPAN(...) make_call(0, &(Span) { __VA_ARGS__ }, sizeof(Span), 0)

/* How the RDMA core and the driver refuse what they have no code for */
static inline bool is_unknown(int error)
{
    return error == EOPNOTSUPP || error == EPROTONOSUPPORT || error == EINVAL;
}

static inline uint32_t handle_of(const Call *call)
{
    /* Only these answers start with something else. */
    bool is_later = call->command == EXTENDED(CREATE_WQ) ||
                    call->command == EXTENDED(CREATE_RWQ_IND_TBL);

    return ((uint32_t *)core_answer)[is_later ? 2 : 0];
}

/* Returns the new object's handle. */
static inline uint32_t make(Call call)
{
    errno = write_call(&call);
    if (errno) {
        err(is_unknown(errno) ? UNSUPPORTED : 1, "command 0x%x, which another "
            "builds on", call.command);
    }
    return handle_of(&call);
}

static inline uint64_t ring(void)
{
    return (uintptr_t)map_pages(4 * RING_BYTES);
}

static inline Call context_call(void)
{
    return with_driver_part(CALL(IB_USER_VERBS_CMD_GET_CONTEXT, get_context),
                            "", 0, sizeof(uint64_t));
}

static inline Call query_device_call(void)
{
    return CALL(IB_USER_VERBS_CMD_QUERY_DEVICE, query_device);
}

static inline Call query_port_call(void)
{
    return CALL(IB_USER_VERBS_CMD_QUERY_PORT, query_port, .port_num = 1);
}

static inline Call pd_call(void)
{
    return with_driver_part(CALL(IB_USER_VERBS_CMD_ALLOC_PD, alloc_pd),
                            &(PdRequest) { 0 }, sizeof(PdRequest), 8);
}

static inline Call mr_call(void)
{
    uint64_t start = (uintptr_t)map_pages(2 * REGION_BYTES);

    return CALL(IB_USER_VERBS_CMD_REG_MR, reg_mr, .start = start,
                .length = REGION_BYTES, .hca_va = start,
                .pd_handle = make(pd_call()),
                .access_flags = IB_UVERBS_ACCESS_LOCAL_WRITE);
}

static inline Call mw_call(void)
{
    return CALL(IB_USER_VERBS_CMD_ALLOC_MW, alloc_mw,
                .pd_handle = make(pd_call()), .mw_type = 1);
}

static inline Call cq_call_with(uint16_t flags)
{
    struct mana_ib_create_cq own = {
        (uintptr_t)map_pages(LONGEST_RING), flags
    };

    return with_driver_part(CALL(IB_USER_VERBS_CMD_CREATE_CQ, create_cq,
                                 .cqe = CQES, .comp_channel = -1),
                            &own, sizeof(own),
                            sizeof(struct mana_ib_create_cq_resp));
}

static inline Call cq_call(void)
{
    return cq_call_with(MANA_IB_CREATE_RNIC_CQ);
}

static inline Call raw_cq_call(void)
{
    return cq_call_with(0);
}

static inline Call qp_call(uint8_t type, uint32_t pd, uint32_t cq)
{
    return CALL(EXTENDED(CREATE_QP), ex_create_qp, .pd_handle = pd,
                .send_cq_handle = cq, .recv_cq_handle = cq, .qp_type = type,
                .max_send_wr = 4, .max_recv_wr = 4, .max_send_sge = 1,
                .max_recv_sge = 1);
}

static inline Call rc_call_on(uint32_t cq)
{
    struct mana_ib_create_rc_qp own = {
        { ring(), ring(), ring(), ring() },
        { RING_BYTES + ROLLBACK_BYTES, RING_BYTES, RING_BYTES, RING_BYTES },
    };

    return with_driver_part(qp_call(IB_UVERBS_QPT_RC, make(pd_call()), cq),
                            &own, sizeof(own),
                            sizeof(struct mana_ib_create_rc_qp_resp));
}

static inline Call rc_call(void)
{
    return rc_call_on(make(cq_call()));
}

static inline Call uc_call(void)
{
    UcRequest own = {
        { ring(), ring(), ring() }, { RING_BYTES, RING_BYTES, RING_BYTES },
    };
    uint32_t pd = make(pd_call());

    return with_driver_part(qp_call(IB_UVERBS_QPT_UC, pd, make(cq_call())),
                            &own, sizeof(own), 4 * sizeof(uint32_t));
}

static inline Call modify_call_on(uint32_t qp)
{
    return UNANSWERED(IB_USER_VERBS_CMD_MODIFY_QP, modify_qp, .qp_handle = qp,
                      .attr_mask = 0x39, /* state, access, P_Key and port */
                      .qp_state = 1, .port_num = 1);
}

static inline Call modify_call(void)
{
    return modify_call_on(make(rc_call()));
}

/* Only one PD can hold a port, so a context's raw QPs all share this one. */
static int64_t port_pd = -1;

static inline uint32_t pd_of_port(void)
{
    if (port_pd < 0) {
        port_pd = make(pd_call());
    }
    return (uint32_t)port_pd;
}

/* The last port has to be down. */
static inline Call raw_call_in(uint32_t pd, uint32_t cq)
{
    struct mana_ib_create_qp own = { ring(), RING_BYTES, limits.phys_port_cnt };

    return with_driver_part(qp_call(IB_UVERBS_QPT_RAW_PACKET, pd, cq), &own,
                            sizeof(own), sizeof(struct mana_ib_create_qp_resp));
}

static inline Call raw_call(void)
{
    uint32_t pd = pd_of_port();

    return raw_call_in(pd, make(raw_cq_call()));
}

static inline Call wq_call_in(uint32_t pd, uint32_t cq)
{
    struct mana_ib_create_wq own = { ring(), RING_BYTES };

    return with_driver_part(CALL(EXTENDED(CREATE_WQ), ex_create_wq,
                                 .pd_handle = pd, .cq_handle = cq, .max_wr = 4,
                                 .max_sge = 1), &own, sizeof(own), 0);
}

static inline Call wq_call(void)
{
    uint32_t pd = make(pd_call());

    return wq_call_in(pd, make(raw_cq_call()));
}

static inline Call modify_wq_call(void)
{
    return UNANSWERED(EXTENDED(MODIFY_WQ), ex_modify_wq, .attr_mask = 1,
                      .wq_handle = make(wq_call()), .wq_state = 1);
}

typedef enum RssShape {
    RSS_PLAIN, RSS_NO_SENDER, RSS_ONE_CQ, RSS_ONE_WQ,
} RssShape;

/* The key's bytes count up from 1. */
static inline Call rss_call_of(unsigned log_size, RssShape shape)
{
    struct mana_ib_create_qp_rss own = {
        .rx_hash_function = MANA_IB_RX_HASH_FUNC_TOEPLITZ,
        .rx_hash_key_len = sizeof(own.rx_hash_key),
        .port = limits.phys_port_cnt,
    };
    uint32_t table[2 + MOST_WQS] = { 0, log_size };
    uint32_t pd = pd_of_port(), cq = 0, wq = 0, handle;

    if (shape != RSS_NO_SENDER) {
        make(raw_call_in(pd, make(raw_cq_call())));
    }
    for (unsigned i = 0; i < 1U << log_size; i++) {
        cq = i && shape == RSS_ONE_CQ ? cq : make(raw_cq_call());
        wq = i && shape == RSS_ONE_WQ ? wq : make(wq_call_in(pd, cq));
        table[2 + i] = wq;
    }
    for (size_t i = 0; i < sizeof(own.rx_hash_key); i++) {
        own.rx_hash_key[i] = i + 1;
    }
    handle = make(make_call(
        EXTENDED(CREATE_RWQ_IND_TBL), table, sizeof(table),
        sizeof(struct ib_uverbs_ex_create_rwq_ind_table_resp)));
    return with_driver_part(
        CALL(EXTENDED(CREATE_QP), ex_create_qp, .pd_handle = pd,
             .qp_type = IB_UVERBS_QPT_RAW_PACKET, .rwq_ind_tbl_handle = handle,
             .comp_mask = IB_UVERBS_CREATE_QP_MASK_IND_TABLE),
        &own, sizeof(own), sizeof(struct mana_ib_create_qp_rss_resp));
}

static inline Call ah_call(void)
{
    return CALL(IB_USER_VERBS_CMD_CREATE_AH, create_ah,
                .pd_handle = make(pd_call()),
                .attr = { .is_global = 1, .port_num = 1,
                          .grh = { .dgid = { 0xfe, 0x80, [15] = 1 } } });
}

static inline Call doorbell_call(void)
{
    return SPAN(.length = getauxval(AT_PAGESZ));
}

static inline int map_doorbell(const Call *call)
{
    const Span *span = (const Span *)call->core;
    void *page = mmap(NULL, span->length, PROT_WRITE, MAP_SHARED, uverbs,
                      (off_t)span->offset);

    return page == MAP_FAILED ? errno : munmap(page, span->length);
}

static uint32_t last_dm;

static inline Call dm_call(void)
{
    return SPAN(.length = RING_BYTES);
}

static inline int allocate_dm(const Call *call)
{
    const Span *span = (const Span *)call->core;
    struct ib_uverbs_attr attributes[] = {
        HANDLE(ALLOC_DM_HANDLE, 0),
        VALUE(ALLOC_DM_LENGTH, span->length),
        VALUE(ALLOC_DM_ALIGNMENT, span->alignment),
    };
    int error = call_method(UVERBS_OBJECT_DM, UVERBS_METHOD_DM_ALLOC,
                            attributes, ARRAY_SIZE(attributes));

    last_dm = attributes[0].data;
    return error;
}

static inline Call dm_mr_call(void)
{
    Call dm = dm_call();

    errno = allocate_dm(&dm);
    if (errno) {
        err(is_unknown(errno) ? UNSUPPORTED : 1, "cannot get device memory");
    }
    return SPAN(.length = RING_BYTES, .access = IB_UVERBS_ACCESS_ZERO_BASED,
                .pd = make(pd_call()), .backing = last_dm);
}

static inline int register_dm(const Call *call)
{
    const Span *span = (const Span *)call->core;
    uint32_t key;
    struct ib_uverbs_attr attributes[] = {
        HANDLE(REG_DM_MR_HANDLE, 0),
        HANDLE(REG_DM_MR_PD_HANDLE, span->pd),
        HANDLE(REG_DM_MR_DM_HANDLE, span->backing),
        VALUE(REG_DM_MR_OFFSET, span->offset),
        VALUE(REG_DM_MR_LENGTH, span->length),
        VALUE(REG_DM_MR_ACCESS_FLAGS, span->access),
        ANSWER(REG_DM_MR_RESP_LKEY, key),
        ANSWER(REG_DM_MR_RESP_RKEY, key),
    };

    return call_method(UVERBS_OBJECT_MR, UVERBS_METHOD_DM_MR_REG, attributes,
                       ARRAY_SIZE(attributes));
}

static inline Call dma_buf_call(void)
{
    int memory = memfd_create("dma-buf", MFD_ALLOW_SEALING), fd;
    struct udmabuf_create create = { .memfd = memory, .size = 256 << 10 };

    if (ftruncate(memory, (off_t)create.size) ||
        fcntl(memory, F_ADD_SEALS, F_SEAL_SHRINK)) {
        err(UNSUPPORTED, "cannot make a memfd");
    }
    fd = ioctl(open("/dev/udmabuf", O_RDWR), UDMABUF_CREATE, &create);
    if (fd < 0) {
        err(UNSUPPORTED, "/dev/udmabuf");
    }
    return SPAN(.length = REGION_BYTES, .pd = make(pd_call()), .backing = fd);
}

static inline int register_dma_buf(const Call *call)
{
    const Span *span = (const Span *)call->core;
    uint32_t key;
    struct ib_uverbs_attr attributes[] = {
        HANDLE(REG_DMABUF_MR_HANDLE, 0),
        HANDLE(REG_DMABUF_MR_PD_HANDLE, span->pd),
        VALUE(REG_DMABUF_MR_FD, span->backing),
        VALUE(REG_DMABUF_MR_OFFSET, span->offset),
        VALUE(REG_DMABUF_MR_IOVA, span->offset),
        VALUE(REG_DMABUF_MR_LENGTH, span->length),
        VALUE(REG_DMABUF_MR_ACCESS_FLAGS, span->access),
        ANSWER(REG_DMABUF_MR_RESP_LKEY, key),
        ANSWER(REG_DMABUF_MR_RESP_RKEY, key),
    };

    return call_method(UVERBS_OBJECT_MR, UVERBS_METHOD_REG_DMABUF_MR,
                       attributes, ARRAY_SIZE(attributes));
}

#endif
