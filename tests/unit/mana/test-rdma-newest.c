/*
 * MANA unit tests: the RDMA features that only the newest firmware has
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/net/mana/rdma/rnic.h"
#include "fake.h"

#define MEMORY_SIZE (32 * KiB)
#define FIXED_WQES  (MANA_RC_FLAG_FIXED_WQES | MANA_RC_FLAG_MSN_IN_WQE)

/* One device, whose QPs reach each other by loopback */
typedef struct Host {
    Driver *d;
    Endpoint self;
    Pd pd;
    Mr mr;
    uint32_t page;
} Host;

static Host host_open_with(ManaConfig config, ManaFirmwareLevel level)
{
    Host h;

    config.firmware = level;
    config.ports = 2;
    h.d = fake_start_with(config);
    h.self = rdma_start(h.d, false, true);
    h.pd = driver_pd(h.d, MANA_PD_FLAG_FAST_MRS);
    h.mr = driver_mr(h.d, &h.pd, layout_scattered(h.d, MEMORY_SIZE),
                     ALL_RIGHTS);
    h.page = driver_page(h.d, 1);
    return h;
}

static Host host_open(ManaFirmwareLevel level)
{
    return host_open_with(fake_config(), level);
}

static Sge at(const Host *h, uint64_t offset, uint32_t length)
{
    return (Sge) { h->mr.address + offset, h->mr.key, length };
}

static uint32_t try_qp(Host *h, Qp *qp, uint32_t kind, QpOptions options)
{
    return qp_try_create(h->d, qp, kind, &h->pd, h->page, options);
}

/* It is its own peer. */
static void open_rc(Host *h, Qp *qp, QpOptions options)
{
    OK(try_qp(h, qp, QP_RC, options));
    qp_connect(h->d, qp, &h->self, qp, &h->self, 7);
}

static void post(Host *h, Qp *qp, unsigned type, Sge local, Sge remote)
{
    qp_post(h->d, qp, &(Work) {
        .type = type, .remote = remote, .count = 1, .sges = { local }
    });
}

static bool poll_cq(Host *h, Cq *cq, Entry *entry)
{
    bus_wait(h->d->bus, MS);
    return queue_poll_cq(h->d, &cq->queue, entry);
}

/* Enough of them to wrap the ring */
static void test_fixed_wqes(void)
{
    Host h = host_open(MANA_FIRMWARE_NEWEST);
    uint8_t sent[1500], found[sizeof(sent)];
    Qp qp;

    for (int has_plain_sq = 0; has_plain_sq < 2; has_plain_sq++) {
        open_rc(&h, &qp, (QpOptions) { FIXED_WQES, 16, has_plain_sq });
        for (int i = 0; i < 9; i++) {
            fill_random(sent, sizeof(sent));
            layout_store(h.d, h.mr.memory, 0, sent, sizeof(sent));
            post(&h, &qp, MANA_WQE_WRITE, at(&h, 0, 1500), at(&h, 2000, 0));
            post(&h, &qp, MANA_WQE_READ, at(&h, 4000, 1500), at(&h, 2000, 0));
            OK(qp_finish(h.d, &qp));
            layout_load(h.d, h.mr.memory, 4000, found, sizeof(found));
            g_assert_cmpmem(found, sizeof(found), sent, sizeof(sent));
        }
    }

    qp.options.wqe_units = 8;
    post(&h, &qp, MANA_WQE_WRITE, at(&h, 0, 1), at(&h, 0, 0));
    g_assert_cmphex(qp_finish(h.d, &qp), ==, MANA_ERROR_SEND_FIELD);
    expect(h.d, "rdma-wqe", "size 256, where 512");

    open_rc(&h, &qp, (QpOptions) { FIXED_WQES, 2 });
    qp.options.flags = MANA_RC_FLAG_FIXED_WQES;
    post(&h, &qp, MANA_WQE_READ, at(&h, 0, 1), at(&h, 0, 0));
    g_assert_cmphex(qp_finish(h.d, &qp), ==, MANA_ERROR_RECEIVE_WQE);
    expect(h.d, "rdma-wqe", "msn 0, where 1");
}

static void test_rc_flags(void)
{
    static const uint8_t bad_units[] = { 0, 1, 3, 32 };
    Host h = host_open(MANA_FIRMWARE_NEWEST);
    Host usual = host_open(MANA_FIRMWARE_DEFAULT);
    Qp qp;

    for (unsigned i = 0; i < ARRAY_SIZE(bad_units); i++) {
        const QpOptions options = { FIXED_WQES, bad_units[i] };

        REFUSED(h.d, try_qp(&h, &qp, QP_RC, options), "command-field",
                "wqe-units");
        OK(try_qp(&usual, &qp, QP_RC, options));
    }
    REFUSED(h.d, try_qp(&h, &qp, QP_RC, (QpOptions) { MANA_RC_FLAG_NO_MMQ }),
            "command-field", "a region for the MMQ");
    REFUSED(h.d, try_qp(&h, &qp, QP_RC, (QpOptions) { .has_plain_sq = true }),
            "queue-ring-size", "8176");
    REFUSED(usual.d, try_qp(&usual, &qp, QP_RC,
                            (QpOptions) { FIXED_WQES, 2, true }),
            "queue-ring-size", "8176");
}

static void send_datagram(Host *h, Qp *qp, const uint8_t *mac, uint32_t qpn)
{
    const ManaSendOob oob = { .peer_qpn = LE32(qpn), .qkey = LE32(0x80010000) };
    ManaAddressVector vector = { .flags = LE32(64) };
    Entry entry;

    mana_copy_reversed(vector.source + 12, h->self.ip + 12, 4);
    mana_copy_reversed(vector.destination + 12, h->self.ip + 12, 4);
    mana_copy_reversed(vector.destination_mac, mac, 6);
    layout_store(h->d, h->mr.memory, 0, &vector, sizeof(vector));
    queue_put(h->d, &qp->sq, R_MANA_WQE_OOB_IN_SGL_MASK, &oob, 24,
              (Sge[]) { at(h, 0, sizeof(vector)), at(h, 100, 256) }, 2);
    queue_ring(h->d, &qp->sq, MANA_DOORBELL_SQ);
    g_assert_true(poll_cq(h, &qp->send_cq, &entry));
    g_assert_cmphex(le32_to_cpu(entry.word), ==, MANA_CQE_DATAGRAM);
}

static void test_failed_datagram(void)
{
    Host h = host_open(MANA_FIRMWARE_NEWEST);
    Sge sges[] = { at(&h, 0, sizeof(ManaAddressVector)), at(&h, 0, 5000) };
    Entry entry;
    Qp qp;

    OK(try_qp(&h, &qp, QP_GSI, (QpOptions) { 0 }));
    qp_connect(h.d, &qp, &h.self, &qp, &h.self, 0);
    for (int i = 0; i < 2; i++) {
        queue_put(h.d, &qp.sq, R_MANA_WQE_OOB_IN_SGL_MASK, &(ManaSendOob) { 0 },
                  24, sges, ARRAY_SIZE(sges));
        queue_ring(h.d, &qp.sq, MANA_DOORBELL_SQ);
    }
    g_assert_true(poll_cq(&h, &qp.send_cq, &entry));
    g_assert_cmphex(le32_to_cpu(entry.word), ==,
                    MANA_ERROR_SEND_LENGTH << 8 | MANA_CQE_ERROR);
    g_assert_false(poll_cq(&h, &qp.send_cq, &entry));
    g_assert_cmpuint(h.d->bus->nic.core.rnic->stats[MANA_RDMA_FATAL_ERRORS], ==,
                     1);
}

static void test_odd_completion(void)
{
    Host h = host_open(MANA_FIRMWARE_NEWEST);
    Sge sges[] = { at(&h, 0, sizeof(ManaAddressVector)), at(&h, 0, 64) };
    Entry entry;
    Qp qp;

    OK(try_qp(&h, &qp, QP_GSI, (QpOptions) { 0 }));
    qp_connect(h.d, &qp, &h.self, &qp, &h.self, 0);
    fake_faults(h.d, "[{'point': 'rdma-completion', 'action': 'set-field', "
                "'field': 'error', 'value': 9}]");
    queue_put(h.d, &qp.sq, R_MANA_WQE_OOB_IN_SGL_MASK, &(ManaSendOob) { 0 }, 24,
              sges, ARRAY_SIZE(sges));
    queue_ring(h.d, &qp.sq, MANA_DOORBELL_SQ);
    g_assert_true(poll_cq(&h, &qp.send_cq, &entry));
    g_assert_cmphex(le32_to_cpu(entry.word), ==, 9 << 8 | MANA_CQE_DATAGRAM);
}

static void test_gsi_per_port(void)
{
    static const uint8_t stranger[6] = { 2 };
    Host h = host_open(MANA_FIRMWARE_NEWEST);
    ManaConfigMacReq second = { LE64(h.d->adapter), LE32(MANA_ADDRESS_ADD) };
    const Port ports[] = {
        port_open(h.d, 0, NULL, 0), port_open(h.d, 1, NULL, 0),
    };
    const Sge buffer = at(&h, 1000, 1000);
    Qp qps[2], spare;
    Entry entry;

    mana_copy_reversed(second.mac, ports[1].mac, 6);
    OK(TELL(h.d, RDMA, CONFIG_MAC_ADDR, &second));
    for (int i = 0; i < 2; i++) {
        OK(try_qp(&h, &qps[i], QP_GSI,
                  (QpOptions) { MANA_UD_FLAG_IN_INIT, .mac = ports[i].mac }));
        OK(qp_modify(h.d, &qps[i], MANA_QP_RTR, 0, (ManaSetQpStateReq) { 0 }));
        OK(qp_modify(h.d, &qps[i], MANA_QP_RTS, MANA_QP_ATTR_SQ_PSN,
                     (ManaSetQpStateReq) { 0 }));
        queue_post_receive(h.d, &qps[i].rq, &buffer, 1);
    }
    for (int i = 0; i < 2; i++) {
        /* On the wire it is QP 1, and nothing else. */
        send_datagram(&h, &qps[i], ports[!i].mac, qps[!i].rq.id);
        g_assert_false(poll_cq(&h, &qps[!i].receive_cq, &entry));
        send_datagram(&h, &qps[i], ports[!i].mac, 1);
        g_assert_true(poll_cq(&h, &qps[!i].receive_cq, &entry));
        g_assert_cmpuint(le32_to_cpu(entry.rdma.peer_qpn), ==, 1);

        send_datagram(&h, &qps[i], stranger, 1);
        g_assert_cmpmem(fake_sent(h.d)->data + 6, 6, ports[i].mac, 6);
    }

    REFUSED(h.d, try_qp(&h, &spare, QP_GSI, (QpOptions) { .mac = stranger }),
            "command-field", "a port's address");
    REFUSED(h.d, try_qp(&h, &spare, QP_GSI, qps[1].options), "command-order",
            "DESTROY_UD_QP");
    OK(TELL(h.d, RDMA, DESTROY_UD_QP, (&(ManaAdapterObjectReq) {
        LE64(h.d->adapter), LE64(qps[1].handle) })));
    send_datagram(&h, &qps[0], ports[1].mac, 1);
    OK(try_qp(&h, &spare, QP_GSI, qps[1].options));

    h = host_open(MANA_FIRMWARE_DEFAULT);
    OK(try_qp(&h, &spare, QP_GSI, (QpOptions) { .mac = stranger }));
    g_assert_cmpuint(spare.rq.id, ==, 1);
}

#define EXTENDED        R_MANA_WQE_EXTENDED_MASK
#define FENCED          (EXTENDED | R_MANA_WQE_FENCE_MASK)
#define FAST_RIGHTS     (ALL_RIGHTS | MANA_ACCESS_INVALIDATE)
#define REGISTRATION_AT (16 * KiB)

static void open_kernel_rc(Host *h, Qp *qp)
{
    open_rc(h, qp, (QpOptions) { FIXED_WQES, 4, true, true });
}

/* Three pages of 8 KiB that are not registered yet, with a new tag */
static Mr fast_mr(Host *h)
{
    Mr mr;

    OK(driver_try_fast_mr(h->d, &h->pd, 3, &mr));
    mr.memory = layout_new(h->d, 1, 8000, 9000, 3);
    for (int i = 3; i--;) {
        mr.memory->pages[i] = ROUND_UP(driver_buffer(h->d, 24 * KiB), 8 * KiB);
    }
    mr.address = 0x5500000000 + 8000;
    mr.key ^= 0x5a;
    return mr;
}

static Work registration_of(Host *h, const Mr *mr, uint32_t rights)
{
    uint8_t data[MANA_PAGE_SIZE];
    uint32_t length = fill_registration(data, mr, rights);

    layout_store(h->d, h->mr.memory, REGISTRATION_AT, data, length);
    return (Work) {
        .type = MANA_WQE_REGISTER, .header = EXTENDED, .immediate = mr->key,
        .sges = { at(h, REGISTRATION_AT, length) },
    };
}

static Work invalidation_of(uint32_t key)
{
    return (Work) {
        .type = MANA_WQE_INVALIDATE, .header = EXTENDED, .immediate = key,
    };
}

/* The MMQ's last WQE has finished. Returns its error, or 0. */
static uint32_t await_mmq(Host *h, Qp *qp)
{
    uint32_t error;
    Entry entry;

    g_assert_true(poll_cq(h, &qp->send_cq, &entry));
    error = FIELD_EX32(le32_to_cpu(entry.word), MANA_RDMA_CQE, ERROR);
    g_assert_cmpuint(entry.bytes[0], ==, error ? 34 : 8);
    g_assert_cmphex(entry.trailer & 0x1ffffff, ==, 1 << 24 | (qp->sq.id + 2));
    g_assert_cmpuint(ldl_le_p(entry.bytes + 8), ==, qp->fsn - 1);
    return error;
}

static uint32_t run_on_mmq(Host *h, Qp *qp, Work work)
{
    work.control = R_MANA_SEND_SIGNALED_MASK;
    qp_post(h->d, qp, &work);
    return await_mmq(h, qp);
}

static Work write_to(Host *h, const Mr *mr)
{
    return (Work) {
        .type = MANA_WQE_WRITE, .header = EXTENDED, .count = 1,
        .remote = { mr->address, mr->key }, .sges = { at(h, 0, 9000) },
    };
}

static void assert_key_is_dead(Host *h, const Mr *mr, const char *words)
{
    const Work work = write_to(h, mr);
    Qp qp;

    open_kernel_rc(h, &qp);
    qp_post(h->d, &qp, &work);
    g_assert_cmphex(qp_finish(h->d, &qp), !=, 0);
    expect(h->d, "remote-access", words);
}

static void test_fast_registration(void)
{
    Host h = host_open(MANA_FIRMWARE_NEWEST);
    uint8_t sent[9000], found[sizeof(sent)];
    Mr mr = fast_mr(&h), old = mr;
    int64_t regions;
    Work work;
    Qp qp;

    open_kernel_rc(&h, &qp);
    regions = fake_live(h.d, MANA_REGION);
    for (int round = 0; round < 2; round++) {
        old = mr;
        mr.key ^= 1;
        fill_random(sent, sizeof(sent));
        layout_store(h.d, h.mr.memory, 0, sent, sizeof(sent));
        OK(run_on_mmq(&h, &qp, invalidation_of(round ? old.key :
                                                       old.key ^ 0x5a)));
        work = registration_of(&h, &mr, FAST_RIGHTS);
        qp_post(h.d, &qp, &work);
        work = write_to(&h, &mr);
        qp_post(h.d, &qp, &work);
        OK(qp_finish(h.d, &qp));
        layout_load(h.d, mr.memory, 0, found, sizeof(found));
        g_assert_cmpmem(found, sizeof(found), sent, sizeof(sent));
        g_assert_cmpint(fake_live(h.d, MANA_REGION), ==, regions + 1);
    }
    assert_key_is_dead(&h, &old, "no live MR");
    OK(run_on_mmq(&h, &qp, invalidation_of(mr.key)));
    assert_key_is_dead(&h, &mr, "is not registered");

    OK(run_on_mmq(&h, &qp, registration_of(&h, &mr, FAST_RIGHTS)));
    regions = fake_live(h.d, MANA_REGION);
    OK(TELL(h.d, NONE, DESTROY_MR, HANDLE(mr.handle)));
    g_assert_cmpint(fake_live(h.d, MANA_REGION), ==, regions - 1);
}

static void assert_mmq_fails(Host *h, Work work, uint32_t error,
                             const char *rule, const char *words)
{
    Qp qp;

    open_kernel_rc(h, &qp);
    g_assert_cmphex(run_on_mmq(h, &qp, work), ==, error);
    expect(h->d, rule, words);
}

static void test_bad_registrations(void)
{
    static const struct {
        unsigned byte;
        uint8_t flip;
        uint32_t error;
        const char *rule;
        const char *words;
    } cases[] = {
        { 8, 0x01, 0x226, "fast-mr", "valid bit" },
        { 9, 0x10, 0x226, "region-page-alignment", "page 1" },
        { 64 + 5, 0x0d, 0x226, "region-page-type", "page type 12" },
        { 64 + 7, 0x03, 0x227, "fast-mr", "type is not 2" },
        { 64 + 25, 0x40, 0x225, "fast-mr", "fewer pages" },
        { 64 + 31, 0xff, 0x225, "fast-mr", "fewer pages" },
    };
    Host h = host_open(MANA_FIRMWARE_NEWEST);
    Mr mr = fast_mr(&h);
    Work work;

    for (unsigned i = 0; i < ARRAY_SIZE(cases); i++) {
        uint64_t position = REGISTRATION_AT + cases[i].byte;
        uint8_t byte;

        work = registration_of(&h, &mr, FAST_RIGHTS);
        layout_load(h.d, h.mr.memory, position, &byte, 1);
        byte ^= cases[i].flip;
        layout_store(h.d, h.mr.memory, position, &byte, 1);
        assert_mmq_fails(&h, work, cases[i].error, cases[i].rule,
                         cases[i].words);
    }
    work = registration_of(&h, &mr, FAST_RIGHTS);
    work.sges[0] = at(&h, REGISTRATION_AT - 64, 192);
    assert_mmq_fails(&h, work, 0x226, "fast-mr", "does not have the pages");
    work.sges[0].length = 4097;
    assert_mmq_fails(&h, work, 0x226, "fast-mr", "4096 bytes");
    work.sges[0] = at(&h, MEMORY_SIZE, 128);
    assert_mmq_fails(&h, work, MANA_ERROR_SEND_RANGE, "key-range", "local");
    work.type = 11;
    assert_mmq_fails(&h, work, MANA_ERROR_SEND_UNSUPPORTED, "rdma-wqe",
                     "type 11");
}

static void test_bad_keys(void)
{
    Host h = host_open(MANA_FIRMWARE_NEWEST);
    Host usual = host_open(MANA_FIRMWARE_DEFAULT);
    Pd plain = driver_pd(h.d, 0), other = driver_pd(h.d, MANA_PD_FLAG_FAST_MRS);
    Mr mr = fast_mr(&h), foreign;
    Qp qp;

    REFUSED(usual.d, driver_try_fast_mr(usual.d, &usual.pd, 1, &foreign),
            "command-field", "mr-type 3");
    REFUSED(h.d, driver_try_fast_mr(h.d, &plain, 1, &foreign), "command-field",
            "a fast MR");
    REFUSED(h.d, driver_try_fast_mr(h.d, &other, 505, &foreign),
            "command-field", "504");
    OK(driver_try_fast_mr(h.d, &other, 504, &foreign));
    assert_mmq_fails(&h, invalidation_of(foreign.key), 0x223, "fast-mr",
                     "another PD");
    assert_mmq_fails(&h, invalidation_of(h.mr.key), 0x220, "fast-mr",
                     "no fast MR");

    open_kernel_rc(&h, &qp);
    OK(run_on_mmq(&h, &qp, registration_of(&h, &mr, ALL_RIGHTS)));
    assert_mmq_fails(&h, registration_of(&h, &mr, ALL_RIGHTS), 0x227, "fast-mr",
                     "not been invalidated");
    assert_mmq_fails(&h, invalidation_of(mr.key ^ 1), 0x222, "fast-mr", "tag");
    assert_mmq_fails(&h, invalidation_of(mr.key), 0x224, "fast-mr", "right");

    qp.fsn++;
    qp_post(h.d, &qp, &(Work) { .type = MANA_WQE_INVALIDATE });
    qp.fsn--;
    g_assert_cmphex(await_mmq(&h, &qp), ==, MANA_ERROR_SEND_FIELD);
    expect(h.d, "rdma-wqe", "fsn 3, where");
}

static void test_send_with_invalidate(void)
{
    Host h = host_open(MANA_FIRMWARE_NEWEST);
    const Sge buffer = at(&h, 4000, 4000);
    Mr mr = fast_mr(&h);
    Work work = { .type = MANA_WQE_SEND_INVALIDATE, .count = 1 };
    Entry entry;
    Qp qp;

    open_kernel_rc(&h, &qp);
    work.immediate = mr.key;
    /* In one packet, and in three */
    for (uint32_t length = 100; length < 4000; length += 2400) {
        OK(run_on_mmq(&h, &qp, registration_of(&h, &mr, FAST_RIGHTS)));
        queue_post_receive(h.d, &qp.rq, &buffer, 1);
        work.sges[0] = at(&h, 0, length);
        qp_post(h.d, &qp, &work);
        OK(qp_finish(h.d, &qp));
        g_assert_true(poll_cq(&h, &qp.receive_cq, &entry));
        g_assert_cmphex(le32_to_cpu(entry.word), ==, 5);
        g_assert_cmpuint(le32_to_cpu(entry.rdma.length), ==, length);
        g_assert_cmphex(le32_to_cpu(entry.rdma.immediate), ==, mr.key);
        assert_key_is_dead(&h, &mr, "is not registered");
    }
    queue_post_receive(h.d, &qp.rq, &buffer, 1);
    work.immediate = h.mr.key;
    qp_post(h.d, &qp, &work);
    g_assert_true(poll_cq(&h, &qp.receive_cq, &entry));
    g_assert_cmphex(le32_to_cpu(entry.word), ==, MANA_ERROR_RKEY << 8 | 34);
    expect(h.d, "remote-access", "no fast MR");

    h = host_open(MANA_FIRMWARE_DEFAULT);
    open_rc(&h, &qp, (QpOptions) { 0 });
    qp_post(h.d, &qp, &(Work) { .type = MANA_WQE_SEND_INVALIDATE });
    g_assert_cmphex(qp_finish(h.d, &qp), ==, MANA_ERROR_SEND_UNSUPPORTED);
    expect(h.d, "rdma-wqe", "type 4");
}

/* A SEND that lacks a buffer holds up the MMQ, which holds up a WRITE. */
static void test_fences(void)
{
    Host h = host_open(MANA_FIRMWARE_NEWEST);
    const Sge buffer = at(&h, 0, 1);
    Mr mr = fast_mr(&h);
    Work work = registration_of(&h, &mr, FAST_RIGHTS);
    Entry entry;
    Qp qp;

    open_kernel_rc(&h, &qp);
    post(&h, &qp, MANA_WQE_SEND, buffer, buffer);
    work.header = FENCED | R_MANA_WQE_BOTH_FENCES_MASK;
    work.control = R_MANA_SEND_SIGNALED_MASK;
    qp_post(h.d, &qp, &work);
    work = write_to(&h, &mr);
    work.header = FENCED;
    work.control = R_MANA_SEND_FENCE_MASK;
    qp_post(h.d, &qp, &work);
    g_assert_false(poll_cq(&h, &qp.send_cq, &entry));

    queue_post_receive(h.d, &qp.rq, &buffer, 1);
    OK(await_mmq(&h, &qp));
    OK(qp_finish(h.d, &qp));

    /* In a flush, the MMQ speaks for a send that it has held up. */
    post(&h, &qp, MANA_WQE_SEND, buffer, buffer);
    work = invalidation_of(mr.key);
    work.header = FENCED;
    qp_post(h.d, &qp, &work);
    OK(qp_modify(h.d, &qp, MANA_QP_ERROR, 0, (ManaSetQpStateReq) { 0 }));
    g_assert_cmphex(await_mmq(&h, &qp), ==, MANA_ERROR_FLUSHED);
    g_assert_false(poll_cq(&h, &qp.send_cq, &entry));
}

/* With no backlog, one fetch of the MMQ's fills the whole pipeline. */
static void test_fence_in_a_full_pipeline(void)
{
    ManaConfig config = fake_config();
    Work work;
    Sge buffer;
    Host h;
    Mr mr;
    Qp qp;

    config.timing = true;
    config.costs.backlog_cycles = 0;
    h = host_open_with(config, MANA_FIRMWARE_NEWEST);
    mr = fast_mr(&h);
    work = registration_of(&h, &mr, FAST_RIGHTS);
    work.header = FENCED | R_MANA_WQE_BOTH_FENCES_MASK;
    work.control = R_MANA_SEND_SIGNALED_MASK;
    buffer = at(&h, 0, 8 * KiB);

    open_kernel_rc(&h, &qp);
    post(&h, &qp, MANA_WQE_WRITE, buffer, buffer);
    qp_post(h.d, &qp, &work);
    OK(await_mmq(&h, &qp));
}

/* The WRITE sends on what the READ fetches, so it must not start before. */
static void test_extended_reads(void)
{
    static const struct {
        uint64_t header;
        uint32_t control;
    } fences[] = {
        { FENCED, 0 },
        { FENCED | R_MANA_WQE_BOTH_FENCES_MASK, R_MANA_SEND_FENCE_MASK },
    };
    Host h = host_open(MANA_FIRMWARE_NEWEST);
    const Work read = {
        .type = MANA_WQE_READ, .header = EXTENDED | R_MANA_WQE_CHECK_RSN_MASK,
        .remote = at(&h, 0, 0), .count = 1, .sges = { at(&h, 100, 8) },
    };
    uint64_t sent, found;
    Qp qp;

    open_kernel_rc(&h, &qp);
    for (unsigned i = 0; i < ARRAY_SIZE(fences); i++) {
        fill_random(&sent, sizeof(sent));
        layout_store(h.d, h.mr.memory, 0, &sent, sizeof(sent));
        qp_post(h.d, &qp, &read);
        qp_post(h.d, &qp, &(Work) {
            MANA_WQE_WRITE, fences[i].control, fences[i].header,
            .remote = at(&h, 200, 0), .count = 1, .sges = { read.sges[0] },
        });
        OK(qp_finish(h.d, &qp));
        layout_load(h.d, h.mr.memory, 200, &found, sizeof(found));
        g_assert_cmphex(found, ==, sent);
    }
    qp.rsn++;
    qp_post(h.d, &qp, &read);
    g_assert_cmphex(qp_finish(h.d, &qp), ==, MANA_ERROR_SEND_FIELD);
    expect(h.d, "rdma-wqe", "rsn 4, where 3");
}

static uint32_t exchange_ece(Host *h, const Qp *qp, unsigned version,
                             uint32_t state, uint32_t wish)
{
    uint8_t request[152] = { 0 };
    uint64_t reply;

    stq_le_p(request, h->d->adapter);
    stq_le_p(request + 8, qp->handle);
    stq_le_p(request + 16, MANA_QP_ATTR_STATE);
    stl_le_p(request + 24, state);
    stl_le_p(request + 144, wish);
    OK(ASK(h->d, RDMA, SET_QP_STATE, version, &request, &reply));
    return ldl_le_p(&reply);
}

static void test_ece(void)
{
    static const uint32_t kinds[] = { QP_RC, QP_UC };
    Host h = host_open(MANA_FIRMWARE_NEWEST);
    Host usual = host_open(MANA_FIRMWARE_DEFAULT);
    Qp qp;

    for (unsigned i = 0; i < ARRAY_SIZE(kinds); i++) {
        qp_create(h.d, &qp, kinds[i], &h.pd, h.page);
        g_assert_cmphex(qp.ece, ==, 3);
        g_assert_cmphex(exchange_ece(&h, &qp, 3, MANA_QP_INIT, 1), ==, 3);
        g_assert_cmphex(exchange_ece(&h, &qp, 4, MANA_QP_INIT, 0xf2), ==, 2);
        g_assert_cmphex(exchange_ece(&h, &qp, 4, MANA_QP_INIT, 0), ==, 2);
        g_assert_cmphex(exchange_ece(&h, &qp, 4, MANA_QP_RESET, 0), ==, 3);

        qp_create(usual.d, &qp, kinds[i], &usual.pd, usual.page);
        g_assert_cmphex(qp.ece, ==, 0);
        g_assert_cmphex(exchange_ece(&usual, &qp, 4, MANA_QP_INIT, 3), ==, 0);
    }
}

void add_newest_rdma_tests(void)
{
    add_scenario("rdma/newest/fixed-wqes", test_fixed_wqes);
    add_scenario("rdma/newest/rc-flags", test_rc_flags);
    add_scenario("rdma/newest/failed-datagram", test_failed_datagram);
    add_scenario("rdma/newest/odd-completion", test_odd_completion);
    add_scenario("rdma/newest/gsi-per-port", test_gsi_per_port);
    add_scenario("rdma/newest/fast-registration", test_fast_registration);
    add_scenario("rdma/newest/bad-registrations", test_bad_registrations);
    add_scenario("rdma/newest/bad-keys", test_bad_keys);
    add_scenario("rdma/newest/send-with-invalidate", test_send_with_invalidate);
    add_scenario("rdma/newest/fences", test_fences);
    add_test("rdma/newest/fence-in-a-full-pipeline",
             test_fence_in_a_full_pipeline);
    add_scenario("rdma/newest/extended-reads", test_extended_reads);
    add_scenario("rdma/newest/ece", test_ece);
}
