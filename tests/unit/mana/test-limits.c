/*
 * MANA unit tests: floods, and the bounds on the work and memory that they cost
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/net/mana/nic/state.h"
#include "frames.h"

#define FLOOD_RING  (4 * MiB)

static void run_once(Driver *d)
{
    fake_clock += MS;
    mana_nic_run(&d->bus->nic);
}

/* All pages of the ring are the same one, so a few WQEs stand for many. */
static void make_endless(Driver *d, Queue *q, uint32_t page)
{
    *q = (Queue) {
        layout_new(d, 0, 0, FLOOD_RING, FLOOD_RING / 4096),
        .size = FLOOD_RING, .page = page
    };
    q->memory->pages[0] = driver_buffer(d, 4096);
    for (uint32_t i = 1; i < q->memory->count; i++) {
        q->memory->pages[i] = q->memory->pages[0];
    }
    q->region = driver_region(d, q->memory);
}

static void flood(Driver *d, Queue *q, uint64_t header, const void *oob,
                  size_t oob_size, const Sge *sges, unsigned count)
{
    while (q->position < 4096) {
        queue_put(d, q, header, oob, oob_size, sges, count);
    }
    q->position = FLOOD_RING;
    queue_ring(d, q, MANA_DOORBELL_SQ);
}

static void test_send_flood_yields(void)
{
    Driver *d = fake_start();
    Port port = port_open(d, 0, NULL, 0);
    const ManaWireStats *sent = &d->bus->nic.ports[0].sent;
    EthQueue sq;

    make_endless(d, &sq.wq, port.page);
    queue_init(d, &sq.cq, 4096, 0, port.page);
    OK(port_try_queue(d, &port, MANA_QUEUE_TYPE_SQ, &sq));
    d->bus->discards = true;
    flood(d, &sq.wq, 0, &(uint64_t) { 0 }, 8,
          &(Sge) { driver_buffer(d, 60), d->bus_key, 60 }, 1);
    run_once(d);
    g_assert_cmpuint(sent->frames, >, 0);
    g_assert_cmpuint(sent->frames, <=, 1024);
    OK(TELL(d, NONE, LIST_DEVICES, WORD(0)));
    g_assert_cmpuint(sent->frames, ==, FLOOD_RING / 32);
}

static void test_long_write_yields(void)
{
    Driver *d = fake_start();
    Endpoint self = rdma_start(d, false, true);
    Pd pd = driver_pd(d, 0);
    Mr mr = driver_mr(d, &pd, layout_scattered(d, 16 * MiB), ALL_RIGHTS);
    const Sge all = { mr.address, mr.key, 16 * MiB };
    const uint64_t *bytes = &d->bus->nic.rnic.stats[MANA_RDMA_TX_BYTES];
    Qp qp;

    qp_create(d, &qp, QP_RC, &pd, driver_page(d, 1));
    qp_connect(d, &qp, &self, &qp, &self, 0);
    qp_post(d, &qp, &(Work) {
        .type = MANA_WQE_WRITE, .remote = all, .count = 1, .sges = { all }
    });
    run_once(d);
    g_assert_cmpuint(*bytes, >, 0);
    g_assert_cmpuint(*bytes, <=, 1 * MiB);
    OK(qp_finish(d, &qp));
}

/* Datagrams wait for no wire, so they could pile up behind a slow pipeline. */
static void test_datagram_flood(void)
{
    ManaConfig config = fake_config();
    const ManaTiming *timing;
    ManaCreateQpResp response;
    ManaAddressVector vector = { 0 };
    Queue sq, rq;
    Endpoint self;
    Driver *d;
    Cq cq;
    Pd pd;
    Mr mr;

    config.timing = true;
    config.link_mbps = 1;
    config.costs.cycles[MANA_STAGE_SEGMENT] = 100000;
    d = fake_start_with(config);
    timing = &d->bus->nic.core.timing;
    self = rdma_start(d, true, true);
    pd = driver_pd(d, 0);
    mr = driver_mr(d, &pd, layout_scattered(d, 4096), ALL_RIGHTS);
    /* With another's MAC address, the adapter's own IP is no loopback. */
    mana_copy_reversed(vector.destination, self.ip, sizeof(self.ip));
    vector.flags = LE32(R_MANA_VECTOR_IPV6_MASK);
    layout_store(d, mr.memory, 0, &vector, sizeof(vector));
    rdma_cq(d, &cq, 0);
    make_endless(d, &sq, 0);
    queue_init(d, &rq, 4096, 0, 0);
    OK(ASK(d, RDMA, CREATE_UD_QP, 1, (&(ManaCreateUdQpReq) {
        { LE64(d->adapter), LE64(pd.handle), LE64(cq.handle), LE64(cq.handle) },
        { LE64(sq.region), LE64(rq.region) },
    }), &response));
    sq.id = le32_to_cpu(response.ids[0]);
    for (uint32_t state = MANA_QP_INIT; state <= MANA_QP_RTS; state++) {
        OK(qp_modify(d, &(Qp) { .handle = le64_to_cpu(response.handle) },
                     state, MANA_QP_ATTR_SQ_PSN, (ManaSetQpStateReq) { 0 }));
    }
    flood(d, &sq, R_MANA_WQE_OOB_IN_SGL_MASK, &(ManaSendOob) { 0 }, 24,
          (Sge[]) { { mr.address, mr.key, sizeof(ManaAddressVector) },
                    { mr.address, mr.key, 256 } }, 2);
    bus_wait(d->bus, MS);
    g_assert_cmpuint(timing->completions.fifo.bytes / MiB, ==, 4);
    g_assert_cmpuint(timing->wires[0].frames.fifo.bytes / MiB, ==, 4);
}

static void test_state_is_bounded(void)
{
    Driver *d = fake_start();
    Layout *layout = layout_scattered(d, 64 * 4096);
    g_autoptr(QDict) state = NULL;
    const QListEntry *entry;
    size_t pages = 0;

    while (d->bus->nic.core.tables[MANA_REGION].live < 4100) {
        driver_region(d, layout);
    }
    state = mana_state(&d->bus->nic);
    g_assert_cmpuint(qlist_size(qdict_get_qlist(state, "regions")), ==, 4096);
    g_assert_cmpint(qdict_get_int(qdict_get_qdict(state, "omitted"), "regions"),
                    ==, 4);
    QLIST_FOREACH_ENTRY(qdict_get_qlist(state, "regions"), entry) {
        pages += qlist_size(qdict_get_qlist(qobject_to(QDict, entry->value),
                                            "pages"));
    }
    g_assert_cmpuint(pages, ==, 128 * 1024);
}

/* One process rings by halves while another has half a doorbell written. */
static void test_latch_is_kept(void)
{
    Driver *d = fake_start();
    Nic nic = nic_open(d);
    uint64_t own = d->doorbells + nic.port.page * 4096ULL;
    uint32_t page = driver_page(d, 1);
    uint64_t other = d->doorbells + page * 4096ULL + MANA_DOORBELL_CQ;
    Cq cq;

    rdma_start(d, false, true);
    rdma_cq(d, &cq, page);
    queue_put(d, &nic.sq.wq, 0, &(uint64_t) { 0 }, 8,
              &(Sge) { nic.buffers, d->bus_key, 60 }, 1);
    bus_write(d->bus, own, nic.sq.wq.id, 4);
    for (int i = 0; i < 2 * MANA_DOORBELL_LATCHES; i++) {
        bus_write(d->bus, other, cq.queue.id, 4);
        bus_write(d->bus, other + 4, 0, 4);
    }
    bus_write(d->bus, own + 4, 32, 4);
    g_assert_cmpuint(nic_poll(&nic, &nic.sq, NULL), ==, MANA_CQE_TX_OK);
}

static void test_cq_ids_go_round(void)
{
    Driver *d = fake_start();
    Cq first, second;

    rdma_start(d, false, true);
    rdma_cq(d, &first, 0);
    OK(TELL(d, RDMA, DESTROY_CQ, (&(ManaAdapterObjectReq) {
        LE64(d->adapter), LE64(first.handle)
    })));
    nic_open(d);
    rdma_cq(d, &second, 0);
    g_assert_cmpuint(second.queue.id, !=, first.queue.id);
}

/* Against an array, with runs of ids that fill and empty whole chunks */
static void test_table(void)
{
    ManaObject *model[4 * MANA_CHUNK_SLOTS + 1] = { 0 };
    const uint32_t ids = ARRAY_SIZE(model) - 1;
    ManaTable table = { .free_object = g_free };

    for (int round = 0; round < 300; round++) {
        uint32_t id = random_below(ids), end = id + random_below(ids - id + 1);
        uint32_t next = random_below(ids), free = next;

        for (; id < end; id++) {
            if (round % 2 && model[id]) {
                mana_table_remove(&table, g_steal_pointer(&model[id]));
            } else if (round % 2 == 0 && !model[id]) {
                model[id] = g_memdup2(&(ManaObject) { .id = id },
                                      sizeof(ManaObject));
                mana_table_insert(&table, model[id]);
            }
        }
        id = next;
        while (next < ids && !model[next]) {
            next++;
        }
        while (model[free]) {
            free++;
        }
        g_assert_true(mana_table_find(&table, id) == model[id]);
        g_assert_true(mana_table_from(&table, id) == model[next]);
        g_assert_cmpuint(mana_table_free_id(&table, id), ==, free);
    }
    mana_table_clear(&table);
    g_assert_cmpuint(table.live, ==, 0);
}

static GBytes *fill_item(ManaItem *item)
{
    fill_random(item->data, item->length);
    return g_bytes_new(item->data, item->length);
}

/* Against a GQueue. A draft must outlast whatever is appended meanwhile. */
static void test_fifo(void)
{
    GQueue model = G_QUEUE_INIT;
    ManaFifo fifo = { 0 };
    GBytes *draft = NULL;

    for (int i = 0; i < 3000; i++) {
        size_t length = 1 + random_below(random_below(2) ? 40 : 5000);
        unsigned step = random_below(5);

        if (step == 0) {
            g_bytes_unref(draft);
            draft = fill_item(mana_fifo_draft(&fifo, length));
        } else if (step == 1 && draft) {
            mana_fifo_commit(&fifo);
            g_queue_push_tail(&model, g_steal_pointer(&draft));
        } else if (step == 2) {
            g_queue_push_tail(&model,
                              fill_item(mana_fifo_append(&fifo, length)));
        } else if (model.length) {
            g_autoptr(GBytes) oldest = g_queue_pop_head(&model);
            const ManaItem *item = mana_fifo_peek(&fifo);

            g_assert_cmpmem(item->data, item->length,
                            g_bytes_get_data(oldest, NULL),
                            g_bytes_get_size(oldest));
            mana_fifo_pop(&fifo);
        }
        g_assert_cmpint(!fifo.bytes, ==, !model.length);
    }
    mana_fifo_clear(&fifo);
    g_bytes_unref(draft);
    g_queue_clear_full(&model, (GDestroyNotify)g_bytes_unref);
}

void add_limit_tests(void)
{
    add_test("limits/fifo", test_fifo);
    add_test("limits/send-flood", test_send_flood_yields);
    add_test("limits/long-write", test_long_write_yields);
    add_test("limits/datagram-flood", test_datagram_flood);
    add_test("limits/state", test_state_is_bounded);
    add_test("limits/latch", test_latch_is_kept);
    add_test("limits/cq-ids", test_cq_ids_go_round);
    add_test("limits/table", test_table);
}
