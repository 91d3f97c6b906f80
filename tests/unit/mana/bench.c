/*
 * MANA: the device alone, on the fake host, under a steady load
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include <malloc.h>
#include "qemu/cutils.h"
#include "qemu/module.h"
#include "frames.h"

#define SMALL_FRAME     64
#define RING_ENTRIES    256
#define BATCH           64
#define MESSAGE         (64 * KiB)

/* Larger than any host's caches, as a guest's buffers are */
#define COLD_MEMORY     (128 * MiB)

typedef struct Bench {
    Driver *d;
    unsigned count;
    Nic nic;
    IpFrame frame;
    Endpoint self;
    Pd pd;
    Mr from;
    Mr to;
    Qp qp;
} Bench;

typedef struct Load {
    const char *name;
    void (*prepare)(Bench *b);
    void (*run)(Bench *b);
} Load;

/* A WQE that the device has retired is still good for the next lap. */
static void prepare_frames(Bench *b)
{
    Driver *d = b->d;
    uint64_t buffers = driver_buffer(d, RING_ENTRIES * 2 * SMALL_FRAME);
    const uint64_t oob = LE64(R_MANA_TX_IPV4_MASK | R_MANA_TX_UDP_CSUM_MASK);
    uint64_t table[64];

    b->nic = nic_open(d);
    b->frame = frame_new(d, false, UDP, SMALL_FRAME - 42);
    for (unsigned i = 0; i < RING_ENTRIES; i++) {
        Sge sge = { buffers + i * 2ULL * SMALL_FRAME, d->bus_key, SMALL_FRAME };

        bus_store(d->bus, sge.address, b->frame.data, SMALL_FRAME);
        queue_put(d, &b->nic.sq.wq, 0, &oob, 8, &sge, 1);
        sge.address += SMALL_FRAME;
        queue_put(d, &b->nic.rq.wq, 0, &(uint64_t) { 0 }, 8, &sge, 1);
        table[i % ARRAY_SIZE(table)] = b->nic.rq.handle;
    }
    b->nic.sq.wq.position = b->nic.rq.wq.position = 0;
    OK(port_steer(d, &b->nic.port, 2, (ManaVportRxReq) {
        .rx_enable = LE32(1),
        .rss_enable = LE32(1),
        .update_table = 1,
        .table_entries = LE16(ARRAY_SIZE(table)),
    }, table));
    d->bus->discards = true;
}

static void post_batch(Driver *d, EthQueue *queue, uint32_t doorbell)
{
    queue->wq.position += BATCH * MANA_WQE_UNIT;
    queue_ring(d, &queue->wq, doorbell);
}

/* CQEs come in order, so the last one stands for the batch. */
static void complete_batch(Driver *d, EthQueue *queue, unsigned type)
{
    Entry entry;

    bus_wait(d->bus, MS);
    queue->cq.position += BATCH - 1;
    g_assert_true(queue_poll_cq(d, &queue->cq, &entry));
    g_assert_cmpuint(entry.bytes[0] & 0x3f, ==, type);
    g_assert_true(queue_poll_eq(d, &d->eq, &entry));
    queue_arm_cq(d, &queue->cq);
    queue_arm_eq(d, &d->eq);
}

static void send_frames(Bench *b)
{
    for (unsigned done = 0; done < b->count; done += BATCH) {
        post_batch(b->d, &b->nic.sq, MANA_DOORBELL_SQ);
        complete_batch(b->d, &b->nic.sq, MANA_CQE_TX_OK);
    }
    g_assert_cmpuint(b->d->bus->nic.ports[0].sent.frames, ==, b->count);
}

static void receive_frames(Bench *b)
{
    for (unsigned done = 0; done < b->count; done += BATCH) {
        post_batch(b->d, &b->nic.rq, MANA_DOORBELL_RQ);
        for (unsigned i = 0; i < BATCH; i++) {
            fake_receive(b->d, b->frame.data, SMALL_FRAME);
        }
        complete_batch(b->d, &b->nic.rq, MANA_CQE_RX_OK);
    }
    g_assert_cmpuint(b->d->bus->nic.ports[0].stats[MANA_STAT_RX_UCAST_FRAMES],
                     ==, b->count);
}

static void prepare_rdma(Bench *b)
{
    b->self = rdma_start(b->d, false, true);
    b->pd = driver_pd(b->d, 0);
}

static Mr filled_mr(Bench *b, uint64_t size)
{
    Mr mr = driver_mr(b->d, &b->pd, layout_scattered(b->d, size), ALL_RIGHTS);

    for (uint32_t i = 0; i < mr.memory->count; i++) {
        memset(fake_ram(b->d->bus, mr.memory->pages[i]), (int)(mr.key + i),
               MANA_PAGE_SIZE);
    }
    return mr;
}

static void prepare_copy(Bench *b, uint64_t memory)
{
    prepare_rdma(b);
    b->from = filled_mr(b, memory / 2);
    b->to = filled_mr(b, memory / 2);
    qp_create(b->d, &b->qp, QP_RC, &b->pd, driver_page(b->d, 1));
    b->qp.mtu = 4096;
    qp_connect(b->d, &b->qp, &b->self, &b->qp, &b->self, 0);
}

static void prepare_cold(Bench *b)
{
    prepare_copy(b, COLD_MEMORY);
}

static void prepare_warm(Bench *b)
{
    prepare_copy(b, 2 * MESSAGE);
}

static uint8_t *page_of(Bench *b, const Mr *mr, uint64_t index)
{
    return fake_ram(b->d->bus, mr->memory->pages[index % mr->memory->count]);
}

static void check_copy(Bench *b)
{
    uint64_t last = b->count * (MESSAGE / MANA_PAGE_SIZE) - 1;

    g_assert_cmpmem(page_of(b, &b->to, last), MANA_PAGE_SIZE,
                    page_of(b, &b->from, last), MANA_PAGE_SIZE);
}

static void write_messages(Bench *b)
{
    for (unsigned i = 0; i < b->count; i++) {
        uint64_t offset = i * MESSAGE % b->from.memory->length;

        qp_post(b->d, &b->qp, &(Work) {
            .type = MANA_WQE_WRITE,
            .remote = { b->to.address + offset, b->to.key },
            .count = 1,
            .sges = { { b->from.address + offset, b->from.key, MESSAGE } },
        });
        OK(qp_finish(b->d, &b->qp));
    }
    check_copy(b);
}

/* The same pages, with no device */
static void copy_messages(Bench *b)
{
    for (uint64_t i = 0; i < b->count * (MESSAGE / MANA_PAGE_SIZE); i++) {
        memmove(page_of(b, &b->to, i), page_of(b, &b->from, i), MANA_PAGE_SIZE);
    }
    check_copy(b);
}

static void create_regions(Bench *b)
{
    Layout *layout = layout_scattered(b->d, MANA_PAGE_SIZE);

    for (unsigned i = 0; i < b->count; i++) {
        driver_mr(b->d, &b->pd, layout, ALL_RIGHTS);
    }
}

static void list_pages(Bench *b)
{
    driver_mr(b->d, &b->pd, layout_scattered(b->d, b->count * 4 * KiB),
              ALL_RIGHTS);
}

static void create_qps(Bench *b)
{
    uint32_t page = driver_page(b->d, 1);

    for (unsigned i = 0; i < b->count; i++) {
        qp_create(b->d, &b->qp, QP_RC, &b->pd, page);
        qp_connect(b->d, &b->qp, &b->self, &b->qp, &b->self, 0);
        qp_post(b->d, &b->qp, &(Work) { .type = MANA_WQE_WRITE });
        OK(qp_finish(b->d, &b->qp));
    }
}

/* All the queues that one can ask for, and then nothing to do */
static void sit_idle(Bench *b)
{
    EthQueue queue;

    for (unsigned i = 0; i < MANA_MAX_PORTS; i++) {
        Port port = port_open(b->d, i, NULL, 0);

        for (unsigned n = 0; n < MANA_MAX_QUEUES; n++) {
            port_queue(b->d, &port, MANA_QUEUE_TYPE_SQ, &queue);
            port_queue(b->d, &port, MANA_QUEUE_TYPE_RQ, &queue);
        }
        port_receive_on(b->d, &port, &queue);
    }
    g_assert_cmpint(b->d->bus->wake_at, ==, INT64_MAX);
}

static const Load loads[] = {
    { "send", prepare_frames, send_frames },
    { "receive", prepare_frames, receive_frames },
    { "write-cold", prepare_cold, write_messages },
    { "write-warm", prepare_warm, write_messages },
    { "memcpy-cold", prepare_cold, copy_messages },
    { "memcpy-warm", prepare_warm, copy_messages },
    { "regions", prepare_rdma, create_regions },
    { "pages", prepare_rdma, list_pages },
    { "qps", prepare_rdma, create_qps },
    { "idle", prepare_rdma, sit_idle },
};

static int64_t cpu_ns(void)
{
    struct timespec time;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static size_t heap_bytes(void)
{
    struct mallinfo2 heap = mallinfo2();

    return heap.uordblks + heap.hblkhd;
}

/* Callgrind counts the instructions under this name. */
static int64_t __attribute__((noinline)) measured(const Load *load, Bench *b)
{
    int64_t start = cpu_ns();

    load->run(b);
    return cpu_ns() - start;
}

/* What the device holds is what a reset gives back. */
static size_t device_bytes(Bench *b)
{
    size_t before = heap_bytes();

    mana_nic_reset(&b->d->bus->nic);
    return before - heap_bytes();
}

static int usage(void)
{
    g_printerr("Usage: bench-mana LOAD COUNT on|off\n"
               "The last word sets 'timing'. Frames come in batches of %d. "
               "The loads are:\n", BATCH);
    for (unsigned i = 0; i < ARRAY_SIZE(loads); i++) {
        g_printerr("  %s\n", loads[i].name);
    }
    return 2;
}

int main(int argc, char **argv)
{
    ManaConfig config = fake_config();
    const Load *load = NULL;
    Bench b = { 0 };
    int64_t ns;

    for (unsigned i = 0; argc == 4 && i < ARRAY_SIZE(loads); i++) {
        load = strcmp(argv[1], loads[i].name) ? load : &loads[i];
    }
    if (!load || qemu_strtoui(argv[2], NULL, 10, &b.count) || !b.count ||
        (load->prepare == prepare_frames && b.count % BATCH)) {
        return usage();
    }
    module_call_init(MODULE_INIT_QOM);
    config.timing = !strcmp(argv[3], "on");
    config.tx_batch_us = 500;
    config.ports = MANA_MAX_PORTS;
    config.queues = MANA_MAX_QUEUES;
    b.d = fake_start_with(config);
    load->prepare(&b);
    ns = measured(load, &b);
    printf("{\"ns\": %" PRId64 ", \"device-bytes\": %zu}\n", ns,
           device_bytes(&b));
    fake_finish();
    return 0;
}
