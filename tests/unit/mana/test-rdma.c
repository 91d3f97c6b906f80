/*
 * MANA unit tests: RDMA
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "fake.h"

#define MEMORY_SIZE (256 * KiB)

typedef struct Side {
    Driver *d;
    Endpoint self;
    uint64_t size;
    Pd pd;
    Mr mr;
    Qp qp;
    uint32_t receives;      /* ring position of the next one to complete */
} Side;

static void side_open(Side *side, uint32_t kind, bool is_ipv6, bool error_cqes,
                      uint64_t size)
{
    Driver *d = fake_start();

    *side = (Side) { d, rdma_start(d, is_ipv6, error_cqes), size };
    side->pd = driver_pd(d, 0);
    side->mr = driver_mr(d, &side->pd, layout_scattered(d, size), ALL_RIGHTS);
    qp_create(d, &side->qp, kind, &side->pd, driver_page(d, 1));
}

static void join(Side *a, Side *b, uint32_t rnr_retries)
{
    a->d->bus->peer = b->d->bus;
    b->d->bus->peer = a->d->bus;
    qp_connect(a->d, &a->qp, &a->self, &b->qp, &b->self, rnr_retries);
    qp_connect(b->d, &b->qp, &b->self, &a->qp, &a->self, rnr_retries);
}

static void open_pair(Side *a, Side *b, uint32_t kind, uint32_t rnr_retries)
{
    bool is_ipv6 = g_test_rand_bit();

    side_open(a, kind, is_ipv6, true, MEMORY_SIZE);
    side_open(b, kind, is_ipv6, true, MEMORY_SIZE);
    join(a, b, rnr_retries);
}

static Sge at(const Side *side, uint64_t offset, uint32_t length)
{
    return (Sge) { side->mr.address + offset, side->mr.key, length };
}

static void post(Side *a, unsigned type, Sge local, Sge remote)
{
    qp_post(a->d, &a->qp, &(Work) {
        .type = type, .remote = remote, .count = 1, .sges = { local }
    });
}

static void post_receive(Side *side, Sge sge)
{
    queue_post_receive(side->d, &side->qp.rq, &sge, 1);
}

static Entry next_entry(Side *side, Cq *cq)
{
    Entry entry;

    bus_wait(side->d->bus, MS);
    g_assert_true(queue_poll_cq(side->d, &cq->queue, &entry));
    return entry;
}

static void assert_quiet(Side *side, Cq *cq)
{
    Entry entry;

    bus_wait(side->d->bus, MS);
    g_assert_false(queue_poll_cq(side->d, &cq->queue, &entry));
}

static void assert_received(Side *side, uint8_t type, uint32_t length,
                            uint32_t immediate)
{
    Entry entry = next_entry(side, &side->qp.receive_cq);

    g_assert_cmphex(le32_to_cpu(entry.word), ==, type);
    g_assert_cmphex(entry.trailer & 0x1ffffff, ==, side->qp.rq.id);
    g_assert_cmpuint(le32_to_cpu(entry.rdma.length), ==, length);
    g_assert_cmphex(le32_to_cpu(entry.rdma.immediate), ==, immediate);
    g_assert_cmpuint(le32_to_cpu(entry.rdma.receive_offset), ==,
                     side->receives);
    side->receives += 32;
}

static void assert_error(Side *side, Cq *cq, uint32_t error)
{
    g_assert_cmphex(le32_to_cpu(next_entry(side, cq).word), ==,
                    error << 8 | MANA_CQE_ERROR);
}

static void assert_fatal_event(Side *side)
{
    Entry entry;

    g_assert_true(queue_poll_eq(side->d, &side->d->eq, &entry));
    g_assert_cmpuint(entry.trailer & 0xff, ==, MANA_EQE_QP_FATAL);
    g_assert_cmpuint(le32_to_cpu(entry.word), ==, side->qp.rq.id);
}

static uint64_t counter(Side *side, ManaRdmaStat stat)
{
    ManaVfCountersResp response;

    OK(ASK(side->d, RDMA, QUERY_VF_COUNTERS, 2, HANDLE(side->d->adapter),
           &response));
    return le64_to_cpu(response.counters[stat]);
}

static void assert_memory(Side *side, const uint8_t *expected, size_t size)
{
    g_autofree uint8_t *found = g_malloc(size);

    layout_load(side->d, side->mr.memory, 0, found, size);
    g_assert_cmpmem(found, size, expected, size);
}

static uint8_t *randomise(Side *side)
{
    uint8_t *model = driver_alloc(side->d, side->size);

    fill_random(model, side->size);
    layout_store(side->d, side->mr.memory, 0, model, side->size);
    return model;
}

#define BATCH   8
#define SLOT    (MEMORY_SIZE / BATCH)

/* A random operation in its own slot, applied to the models of both sides */
static Work random_work(Side *a, Side *b, uint8_t *near, uint8_t *far,
                        uint64_t slot, uint32_t *length)
{
    static const unsigned types[] = {
        MANA_WQE_SEND, MANA_WQE_SEND_IMM, MANA_WQE_WRITE, MANA_WQE_WRITE_IMM,
        MANA_WQE_READ, MANA_WQE_READ,
    };
    uint64_t target = slot + g_test_rand_int_range(0, 100);
    Work work = {
        .type = types[g_test_rand_int_range(0, ARRAY_SIZE(types))],
        .control = g_test_rand_int_range(0, 8) ? 0 : R_MANA_SEND_FENCE_MASK,
        .immediate = g_test_rand_int(),
        .remote = at(b, target, 0),
        .count = g_test_rand_int_range(1, 6),
    };

    *length = 0;
    for (unsigned i = 0; i < work.count; i++) {
        uint64_t start = slot + (4 - i) * 6000ULL + g_test_rand_int_range(0, 9);
        uint32_t size = g_test_rand_bit() ? g_test_rand_int_range(0, 5000) :
                                            g_test_rand_int_range(0, 3) * 1024;

        work.sges[i] = at(a, start, size);
        if (work.type == MANA_WQE_READ) {
            memcpy(near + start, far + target + *length, size);
        } else {
            memcpy(far + target + *length, near + start, size);
        }
        *length += size;
    }
    if (work.type != MANA_WQE_READ && work.type != MANA_WQE_WRITE) {
        post_receive(b, at(b, target, SLOT - 100));
    }
    return work;
}

static void run_batches(Side *a, Side *b, int rounds)
{
    uint8_t *near = randomise(a), *far = randomise(b);

    while (rounds--) {
        uint32_t lengths[BATCH];
        Work works[BATCH];

        for (int i = 0; i < BATCH; i++) {
            works[i] = random_work(a, b, near, far, i * SLOT, &lengths[i]);
            qp_post(a->d, &a->qp, &works[i]);
        }
        OK(qp_finish(a->d, &a->qp));
        for (int i = 0; i < BATCH; i++) {
            unsigned type = works[i].type;

            if (type != MANA_WQE_READ && type != MANA_WQE_WRITE) {
                assert_received(b, type == MANA_WQE_WRITE_IMM ? type : type + 1,
                                lengths[i],
                                type == MANA_WQE_SEND ? 0 : works[i].immediate);
            }
        }
        assert_quiet(b, &b->qp.receive_cq);
        assert_memory(a, near, MEMORY_SIZE);
        assert_memory(b, far, MEMORY_SIZE);
    }
}

static void test_rc(void)
{
    Side a, b;

    open_pair(&a, &b, QP_RC, 0);
    run_batches(&a, &b, fake_migrates ? 4 : 80);
    g_assert_cmpuint(counter(&a, MANA_RDMA_TIMEOUTS), ==, 0);
    g_assert_cmpuint(counter(&a, MANA_RDMA_TX_PACKETS), ==,
                     counter(&b, MANA_RDMA_RX_PACKETS));
}

static void test_bad_wire(void)
{
    g_autofree char *plan = g_strdup_printf(
        "[{'point': 'roce-frame', 'action': 'drop', 'percent': 5, 'seed': %d},"
        "{'point': 'roce-frame', 'action': 'reorder', 'percent': 5},"
        "{'point': 'roce-frame', 'action': 'duplicate', 'percent': 5}]",
        g_test_rand_int_range(0, INT32_MAX));
    Side a, b;

    open_pair(&a, &b, QP_RC, 0);
    fake_faults(a.d, plan);
    fake_faults(b.d, plan);
    run_batches(&a, &b, fake_migrates ? 2 : 100);
    if (!fake_migrates) {
        g_assert_cmpuint(counter(&a, MANA_RDMA_TIMEOUTS), >, 0);
        g_assert_cmpuint(counter(&a, MANA_RDMA_SEQUENCE_NAKS_RECEIVED), >, 0);
        g_assert_cmpuint(counter(&a, MANA_RDMA_READ_PSN_MISMATCHES), >, 0);
        g_assert_cmpuint(counter(&b, MANA_RDMA_DUPLICATE_REQUESTS), >, 0);
    }
}

static void test_largest_message(void)
{
    uint32_t size = 16 * MiB;
    uint8_t *model;
    Side a, b;

    side_open(&a, QP_RC, false, true, size + 1);
    side_open(&b, QP_RC, false, true, size + 1);
    a.qp.mtu = b.qp.mtu = 4096;
    join(&a, &b, 0);
    model = randomise(&a);
    post(&a, MANA_WQE_WRITE, at(&a, 0, size), at(&b, 0, 0));
    OK(qp_finish(a.d, &a.qp));
    randomise(&a);
    post(&a, MANA_WQE_READ, at(&a, 0, size), at(&b, 0, 0));
    OK(qp_finish(a.d, &a.qp));
    assert_memory(&a, model, size);

    post(&a, MANA_WQE_WRITE, at(&a, 0, size + 1), at(&b, 0, 0));
    g_assert_cmphex(qp_finish(a.d, &a.qp), ==, MANA_ERROR_SEND_LENGTH);
    expect(a.d, "rdma-wqe", "length 16777217");
}

static void test_psn_arm(void)
{
    uint32_t first;
    Side a, b;

    open_pair(&a, &b, QP_RC, 0);
    first = a.qp.psn;
    post(&a, MANA_WQE_WRITE, at(&a, 0, 2048), at(&b, 0, 0));
    assert_quiet(&a, &a.qp.send_cq);

    /* Already acknowledged, and reported up to the end of its WR */
    qp_arm(a.d, &a.qp, first);
    g_assert_cmphex(le32_to_cpu(next_entry(&a, &a.qp.send_cq).rdma.psn), ==,
                    (first + 1) & 0xffffff);
    /* An old arm stays pending, and the earlier of two counts. */
    qp_arm(a.d, &a.qp, first);
    qp_arm(a.d, &a.qp, first + 100);
    assert_quiet(&a, &a.qp.send_cq);
    post(&a, MANA_WQE_WRITE, at(&a, 0, 0), (Sge) { 0 });
    g_assert_cmphex(le32_to_cpu(next_entry(&a, &a.qp.send_cq).rdma.psn), ==,
                    (first + 2) & 0xffffff);
    assert_quiet(&a, &a.qp.send_cq);
}

static void test_rnr(void)
{
    Side a, b;

    open_pair(&a, &b, QP_RC, 3);
    post(&a, MANA_WQE_WRITE_IMM, at(&a, 0, 3000), at(&b, 0, 0));
    bus_wait(a.d->bus, MS);
    post_receive(&b, at(&b, 0, 0));
    OK(qp_finish(a.d, &a.qp));
    assert_received(&b, MANA_CQE_WRITE_IMM, 3000, 0);
    /* Timer code 12 is 0.64 ms. */
    g_assert_cmpuint(counter(&a, MANA_RDMA_RNR_NAKS_RECEIVED), ==, 2);

    post(&a, MANA_WQE_SEND, at(&a, 0, 1), (Sge) { 0 });
    g_assert_cmphex(qp_finish(a.d, &a.qp), ==, MANA_ERROR_RNR_RETRIES);
    g_assert_cmpuint(counter(&b, MANA_RDMA_RNR_NAKS_SENT), ==, 2 + 4);
}

static void test_dead_link(void)
{
    Side a, b;

    open_pair(&a, &b, QP_RC, 0);
    mana_nic_set_link(&b.d->bus->nic, 0, false);
    post(&a, MANA_WQE_WRITE, at(&a, 0, 1), at(&b, 0, 0));
    g_assert_cmphex(qp_finish(a.d, &a.qp), ==, MANA_ERROR_RETRIES);
    g_assert_cmpuint(counter(&a, MANA_RDMA_TX_PACKETS), ==, 8);
}

static void test_damaged_frame(void)
{
    const Frame *frame;
    uint8_t copy[200];
    Side a, b;

    open_pair(&a, &b, QP_UC, 0);
    a.d->bus->peer = NULL;
    post_receive(&b, at(&b, 0, 100));
    post(&a, MANA_WQE_SEND, at(&a, 0, 33), (Sge) { 0 });
    bus_wait(a.d->bus, MS);
    frame = fake_sent(a.d);
    memcpy(copy, frame->data, frame->length);
    copy[frame->length - 10] ^= 1;
    fake_receive(b.d, copy, frame->length);
    assert_quiet(&b, &b.qp.receive_cq);

    /* A router's change of the hop limit does no harm. */
    copy[frame->length - 10] ^= 1;
    copy[a.self.is_ipv6 ? 21 : 22]--;
    fake_receive(b.d, copy, frame->length);
    assert_received(&b, MANA_CQE_SEND, 33, 0);
}

static void reconnect(Side *a, Side *b)
{
    for (int i = 0; i < 2; i++) {
        Side *side = i ? b : a;

        OK(qp_modify(side->d, &side->qp, MANA_QP_RESET, 0,
                     (ManaSetQpStateReq) { 0 }));
        side->qp.sq.position = side->qp.rq.position = side->receives = 0;
        side->qp.read_rq.position = 0;
    }
    join(a, b, 0);
}

static void test_remote_access(void)
{
    Side a, b;
    Pd other;
    Mr foreign, closed;

    open_pair(&a, &b, QP_RC, 0);
    other = driver_pd(b.d, 0);
    foreign = driver_mr(b.d, &other, layout_scattered(b.d, 4096), ALL_RIGHTS);
    closed = driver_mr(b.d, &b.pd, layout_scattered(b.d, 4096),
                       MANA_ACCESS_LOCAL_READ | MANA_ACCESS_LOCAL_WRITE);
    for (int i = 0; i < 8; i++) {
        static const char *const words[] = {
            "no live MR", "is in PD", "grants only", "has 262144 bytes",
        };
        const Sge targets[] = {
            { b.mr.address, b.mr.key + 1 }, { foreign.address, foreign.key },
            { closed.address, closed.key }, at(&b, MEMORY_SIZE - 2047, 0),
        };
        uint8_t *before = randomise(&b);

        post(&a, i < 4 ? MANA_WQE_WRITE : MANA_WQE_READ, at(&a, 0, 2048),
             targets[i % 4]);
        g_assert_cmphex(qp_finish(a.d, &a.qp), ==, MANA_ERROR_NAK_ACCESS);
        expect(b.d, "remote-access", words[i % 4]);
        assert_fatal_event(&b);
        assert_memory(&b, before, MEMORY_SIZE);
        reconnect(&a, &b);
    }
    run_batches(&a, &b, 1);
}

static void test_closed_qp(void)
{
    for (int i = 0; i < 4; i++) {
        bool is_limited = i == 3;
        Side a, b;

        side_open(&a, QP_RC, false, true, MEMORY_SIZE);
        side_open(&b, QP_RC, false, true, MEMORY_SIZE);
        b.qp.access = is_limited ? b.qp.access : 0;
        b.qp.reads = !is_limited;
        join(&a, &b, 0);
        post(&a, i < 2 ? MANA_WQE_WRITE : MANA_WQE_READ, at(&a, 0, i % 2),
             at(&b, 0, 0));
        g_assert_cmphex(qp_finish(a.d, &a.qp), ==, MANA_ERROR_NAK_INVALID);
        expect(b.d, is_limited ? "read-limit" : "remote-access", "came for");
        fake_finish();
    }
}

/* It is taken for the repeat of one that was allowed. */
static void test_read_with_an_old_psn(void)
{
    Side a, b;

    side_open(&a, QP_RC, false, true, MEMORY_SIZE);
    side_open(&b, QP_RC, false, true, MEMORY_SIZE);
    b.qp.reads = 0;
    join(&a, &b, 0);
    post(&a, MANA_WQE_WRITE, at(&a, 0, 8), at(&b, 0, 0));
    OK(qp_finish(a.d, &a.qp));

    OK(qp_modify(a.d, &a.qp, MANA_QP_RESET, 0, (ManaSetQpStateReq) { 0 }));
    a.qp.sq.position = 0;
    a.qp.psn = (a.qp.psn - 1) & 0xffffff;
    qp_connect(a.d, &a.qp, &a.self, &b.qp, &b.self, 0);
    post(&a, MANA_WQE_READ, at(&a, 0, 8), at(&b, 0, 0));
    g_assert_cmphex(qp_finish(a.d, &a.qp), ==, MANA_ERROR_NAK_ACCESS);
}

static void test_no_outbound_reads(void)
{
    Side a, b;

    side_open(&a, QP_RC, false, true, MEMORY_SIZE);
    side_open(&b, QP_RC, false, true, MEMORY_SIZE);
    a.qp.reads = 0;
    join(&a, &b, 0);
    post(&a, MANA_WQE_READ, at(&a, 0, 8), at(&b, 0, 0));
    bus_wait(a.d->bus, MS);
    expect(a.d, "read-limit", "max_rd_atomic is 0");
    g_assert_cmpuint(counter(&a, MANA_RDMA_TX_PACKETS), ==, 0);
}

/* A byte of a WQE is changed between its doorbell and its fetch. */
static void check_spoilt(unsigned type, bool is_buffer, unsigned offset,
                         ManaRdmaError error, const char *words)
{
    uint8_t byte = 0x11;
    Side a, b;

    open_pair(&a, &b, QP_RC, 0);
    post(&a, type, at(&a, 0, 8), at(&b, 0, 0));
    layout_store(a.d, is_buffer ? a.qp.read_rq.memory : a.qp.sq.memory, offset,
                 &byte, 1);
    g_assert_cmphex(qp_finish(a.d, &a.qp), ==, error);
    expect(a.d, "rdma-wqe", words);
    fake_finish();
}

static void test_wqe_fields(void)
{
    check_spoilt(MANA_WQE_WRITE, false, 6, 0x217, "mtu 1041, where 1024");
    check_spoilt(MANA_WQE_WRITE, false, 12, MANA_ERROR_SEND_FIELD,
                 "ssn 17, where 1");
    check_spoilt(MANA_WQE_WRITE, false, 28, MANA_ERROR_SEND_FIELD,
                 "length 17, where 8");
    check_spoilt(MANA_WQE_READ, true, 9, MANA_ERROR_RECEIVE_WQE,
                 "buffer for a READ");
    check_spoilt(MANA_WQE_READ, false, 28, MANA_ERROR_READ_LENGTH,
                 "8 bytes are posted for a READ");
}

static void test_local_errors(void)
{
    uint32_t psn;
    Entry entry;
    Side a, b;

    open_pair(&a, &b, QP_RC, 0);
    post_receive(&a, at(&a, 0, 1));
    post(&a, MANA_WQE_WRITE, at(&a, 0, 5000), at(&b, 0, 0));
    psn = a.qp.psn;
    post(&a, MANA_WQE_WRITE, at(&a, MEMORY_SIZE, 1), at(&b, 0, 0));
    entry = next_entry(&a, &a.qp.send_cq);
    g_assert_cmphex(le32_to_cpu(entry.word), ==,
                    MANA_ERROR_SEND_RANGE << 8 | MANA_CQE_ERROR);
    g_assert_cmphex(le32_to_cpu(entry.rdma.psn), ==, psn);
    assert_error(&a, &a.qp.receive_cq, MANA_ERROR_FLUSHED);
    expect(a.d, "key-range", "local read");
    forgive(a.d);

    reconnect(&a, &b);
    post_receive(&b, at(&b, 0, 1500));
    post(&a, MANA_WQE_SEND, at(&a, 0, 1501), (Sge) { 0 });
    g_assert_cmphex(qp_finish(a.d, &a.qp), ==, MANA_ERROR_NAK_INVALID);
    assert_error(&b, &b.qp.receive_cq, MANA_ERROR_MESSAGE_TOO_LONG);

    reconnect(&a, &b);
    post_receive(&b, (Sge) { b.mr.address, 0x7777, 100 });
    post(&a, MANA_WQE_SEND, at(&a, 0, 1), (Sge) { 0 });
    g_assert_cmphex(qp_finish(a.d, &a.qp), ==, MANA_ERROR_NAK_OPERATION);
    assert_error(&b, &b.qp.receive_cq, MANA_ERROR_RECEIVE_KEY);
    expect(b.d, "key-unknown", "0x7777");

    reconnect(&a, &b);
    a.qp.psn = (a.qp.psn + 1) & 0xffffff;
    post(&a, MANA_WQE_SEND, at(&a, 0, 1), (Sge) { 0 });
    g_assert_cmphex(qp_finish(a.d, &a.qp), ==, MANA_ERROR_SEND_FIELD);
    expect(a.d, "rdma-wqe", "has psn");
}

static void test_flush(void)
{
    const ManaSetQpStateReq none = { 0 };
    Side a, b;

    side_open(&a, QP_RC, false, true, 4096);
    side_open(&b, QP_RC, false, false, 4096);
    REFUSED(a.d, qp_modify(a.d, &a.qp, MANA_QP_RTS, 0, none), "qp-transition",
            "do not allow");
    join(&a, &b, 0);

    /* One CQE for each side with work, however often the state is set */
    post_receive(&a, at(&a, 0, 1));
    OK(qp_modify(a.d, &a.qp, MANA_QP_ERROR, 0, none));
    assert_error(&a, &a.qp.receive_cq, MANA_ERROR_FLUSHED);
    assert_quiet(&a, &a.qp.send_cq);
    post(&a, MANA_WQE_SEND, at(&a, 0, 1), (Sge) { 0 });
    post_receive(&a, at(&a, 0, 1));
    OK(qp_modify(a.d, &a.qp, MANA_QP_ERROR, 0, none));
    assert_error(&a, &a.qp.send_cq, MANA_ERROR_FLUSHED);
    assert_quiet(&a, &a.qp.send_cq);
    assert_quiet(&a, &a.qp.receive_cq);

    /* A driver that asked for no error CQEs gets only the event. */
    post_receive(&b, at(&b, 0, 1));
    fake_faults(b.d, "[{'action': 'qp-fatal'}]");
    assert_quiet(&b, &b.qp.receive_cq);
    assert_fatal_event(&b);
}

static void test_uc(void)
{
    Side a, b;

    open_pair(&a, &b, QP_UC, 0);
    fake_faults(a.d, "[{'point': 'roce-frame', 'nth': 2, 'action': 'drop'}]");
    post_receive(&b, at(&b, 0, 5000));
    post(&a, MANA_WQE_SEND, at(&a, 0, 3000), (Sge) { 0 });
    qp_post(a.d, &a.qp, &(Work) {
        .type = MANA_WQE_SEND_IMM,
        .control = R_MANA_SEND_SIGNALED_MASK,
        .immediate = 5,
        .count = 1,
        .sges = { at(&a, 0, 2500) },
    });
    g_assert_cmphex(next_entry(&a, &a.qp.send_cq).trailer & 0x1ffffff, ==,
                    1 << 24 | a.qp.sq.id);
    assert_quiet(&a, &a.qp.send_cq);
    assert_received(&b, MANA_CQE_SEND_IMM, 2500, 5);
    g_assert_cmpuint(counter(&b, MANA_RDMA_TX_PACKETS), ==, 0);
}

static void test_gsi(void)
{
    ManaAddressVector vector = { .flags = LE32(64) };
    const ManaSendOob oob = { .peer_qpn = LE32(1), .qkey = LE32(0x80010000) };
    uint8_t *model, found[40 + 256];
    Entry entry;
    Side a, b;

    side_open(&a, QP_GSI, false, true, 4096);
    side_open(&b, QP_GSI, false, true, 4096);
    join(&a, &b, 0);
    g_assert_cmpuint(b.qp.rq.id, ==, 1);
    model = randomise(&a);
    mana_copy_reversed(vector.source + 12, a.self.ip + 12, 4);
    mana_copy_reversed(vector.destination + 12, b.self.ip + 12, 4);
    mana_copy_reversed(vector.destination_mac, b.self.mac, 6);
    layout_store(a.d, a.mr.memory, 1000, &vector, sizeof(vector));
    post_receive(&b, at(&b, 0, sizeof(found)));
    for (int i = 0; i < 2; i++) {
        queue_put(a.d, &a.qp.sq, R_MANA_WQE_OOB_IN_SGL_MASK, &oob, 24,
                  (Sge[]) { at(&a, 1000, sizeof(vector)), at(&a, 0, 256) }, 2);
        queue_ring(a.d, &a.qp.sq, MANA_DOORBELL_SQ);
        g_assert_cmphex(le32_to_cpu(next_entry(&a, &a.qp.send_cq).word), ==, 1);
    }

    entry = next_entry(&b, &b.qp.receive_cq);
    assert_quiet(&b, &b.qp.receive_cq);
    g_assert_cmpuint(le32_to_cpu(entry.rdma.length), ==, sizeof(found));
    g_assert_cmpuint(le32_to_cpu(entry.rdma.peer_qpn), ==, 1);
    layout_load(b.d, b.mr.memory, 0, found, sizeof(found));
    g_assert_cmpmem(found + 32, 4, a.self.ip + 12, 4);
    g_assert_cmpmem(found + 40, 256, model, 256);

    queue_put(a.d, &a.qp.sq, 0, &oob, 24,
              (Sge[]) { at(&a, 1000, sizeof(vector)), at(&a, 0, 256) }, 2);
    queue_ring(a.d, &a.qp.sq, MANA_DOORBELL_SQ);
    g_assert_cmphex(le32_to_cpu(next_entry(&a, &a.qp.send_cq).word), !=, 1);
    expect(a.d, "rdma-wqe", "0 bytes of OOB");
}

static void test_teardown(void)
{
    ManaAdapterObjectReq request;
    Side a, b;

    open_pair(&a, &b, QP_RC, 7);
    post(&a, MANA_WQE_SEND, at(&a, 0, 1), (Sge) { 0 });
    request = (ManaAdapterObjectReq) {
        LE64(a.d->adapter), LE64(a.qp.send_cq.handle)
    };
    REFUSED(a.d, TELL(a.d, RDMA, DESTROY_CQ, &request), "object-in-use", "cq");
    REFUSED(a.d, TELL(a.d, RDMA, DESTROY_ADAPTER, &request), "object-in-use",
            "adapter");
    request.handle = LE64(a.qp.handle);
    OK(TELL(a.d, RDMA, DESTROY_RC_QP, &request));
    request.handle = LE64(a.qp.send_cq.handle);
    OK(TELL(a.d, RDMA, DESTROY_CQ, &request));
    request.handle = LE64(a.qp.receive_cq.handle);
    OK(TELL(a.d, RDMA, DESTROY_CQ, &request));
    OK(TELL(a.d, RDMA, DESTROY_ADAPTER, &request));
    OK(TELL(a.d, RDMA, DEREGISTER_DEVICE, WORD(0)));
    bus_wait(a.d->bus, 100 * MS);
    g_assert_cmpint(fake_live(a.d, MANA_REGION), ==, MANA_HWC_RINGS + 2);
}

void add_rdma_tests(void)
{
    add_scenario("rdma/rc", test_rc);
    add_scenario("rdma/bad-wire", test_bad_wire);
    add_scenario("rdma/psn-arm", test_psn_arm);
    add_scenario("rdma/rnr", test_rnr);
    add_scenario("rdma/dead-link", test_dead_link);
    add_scenario("rdma/damaged-frame", test_damaged_frame);
    add_scenario("rdma/remote-access", test_remote_access);
    add_scenario("rdma/closed-qp", test_closed_qp);
    add_scenario("rdma/read-with-an-old-psn", test_read_with_an_old_psn);
    add_scenario("rdma/no-outbound-reads", test_no_outbound_reads);
    add_scenario("rdma/wqe-fields", test_wqe_fields);
    add_scenario("rdma/local-errors", test_local_errors);
    add_scenario("rdma/flush", test_flush);
    add_scenario("rdma/uc", test_uc);
    add_scenario("rdma/gsi", test_gsi);
    add_scenario("rdma/teardown", test_teardown);
    add_test("rdma/largest-message", test_largest_message);
}
