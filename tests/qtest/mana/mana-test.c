/*
 * QTests for the MANA device: what the unit tests' fake host cannot show
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "libqtest.h"
#include "libqos/generic-pcihost.h"
#include "libqos/pci-pc.h"
#include "hw/pci/pci_regs.h"
#include "qobject/qdict.h"
#include "qobject/qjson.h"
#include "qobject/qlist.h"
#include "driver.h"

#define DEVFN       QPCI_DEVFN(4, 0)
#define MSI_DATA    0x1234
/* RAM on both machines */
#define FREE_MEMORY (1 * GiB + 16 * MiB)
#define MSI_ADDRESS (FREE_MEMORY - 4096)

struct Bus {
    QTestState *qts;
    QPCIBus *pc;
    QGenericPCIBus generic;
    QPCIDevice *pci;
    QPCIBar bar;
    char *report;
};

static bool is_x86(void)
{
    return !strcmp(qtest_get_arch(), "x86_64");
}

uint64_t bus_read(Bus *bus, uint64_t offset, unsigned size)
{
    return size == 8 ? qtest_readq(bus->qts, bus->bar.addr + offset) :
                       qtest_readl(bus->qts, bus->bar.addr + offset);
}

void bus_write(Bus *bus, uint64_t offset, uint64_t value, unsigned size)
{
    if (size == 8) {
        qtest_writeq(bus->qts, bus->bar.addr + offset, value);
    } else {
        qtest_writel(bus->qts, bus->bar.addr + offset, value);
    }
}

void bus_load(Bus *bus, uint64_t address, void *data, size_t length)
{
    qtest_memread(bus->qts, address, data, length);
}

void bus_store(Bus *bus, uint64_t address, const void *data, size_t length)
{
    qtest_memwrite(bus->qts, address, data, length);
}

void bus_wait(Bus *bus, int64_t ns)
{
    qtest_clock_step(bus->qts, ns);
}

/* Pages of RAM that are never touched cost nothing. */
static Bus *launch_with(const char *ram, const char *machine,
                        const char *device, const char *more)
{
    Bus *bus = g_new0(Bus, 1);

    random_seed(g_test_rand_int());
    close(g_file_open_tmp("mana-report-XXXXXX", &bus->report, NULL));
    bus->qts = qtest_initf(
        "-nodefaults -M %s -M memory-backend=ram -m %s %s "
        "-object memory-backend-ram,id=ram,size=%s,reserve=off "
        "-chardev file,id=report,path=%s "
        "-netdev hubport,id=a,hubid=0 -netdev hubport,id=b,hubid=0 "
        "-device mana,id=nic,addr=4,report=report,netdev=a%s %s",
        is_x86() ? "q35" : "virt,gic-version=3 -cpu max", ram, machine,
        ram, bus->report, device, more);
    return bus;
}

static Bus *launch(const char *machine, const char *device, const char *more)
{
    return launch_with("1056M", machine, device, more);
}

static void find_device(Bus *bus)
{
    if (is_x86()) {
        bus->pc = qpci_new_pc(bus->qts, NULL);
    } else {
        qpci_init_generic(&bus->generic, bus->qts, NULL, false);
    }
    bus->pci = qpci_device_find(bus->pc ?: &bus->generic.bus, DEVFN);
    g_assert_nonnull(bus->pci);
}

static Driver *attach(Bus *bus, bool is_pf)
{
    find_device(bus);
    qpci_device_enable(bus->pci);
    bus->bar = qpci_iomap(bus->pci, 0, NULL);
    return driver_new(bus, FREE_MEMORY, is_pf);
}

static Driver *start(const char *device)
{
    Driver *d = attach(launch("", device, ""), false);

    driver_start(d);
    return d;
}

static void quit(Bus *bus)
{
    g_free(bus->pci);
    if (bus->pc) {
        qpci_free_pc(bus->pc);
    }
    qtest_quit(bus->qts);
    unlink(bus->report);
    g_free(bus->report);
    g_free(bus);
}

/* @expected names the rules in the report, in order and with spaces. */
static void finish(Driver *d, const char *expected)
{
    g_autoptr(GString) rules = g_string_new("");
    g_autofree char *text = NULL;
    g_auto(GStrv) lines = NULL;

    g_assert_true(g_file_get_contents(d->bus->report, &text, NULL, NULL));
    lines = g_strsplit(text, "\n", -1);
    for (char **line = lines; *line && **line; line++) {
        g_autoptr(QDict) dict = qobject_to(QDict,
                                           qobject_from_json(*line, NULL));

        if (qdict_haskey(dict, "rule")) {
            g_string_append_printf(rules, "%s ", qdict_get_str(dict, "rule"));
        }
    }
    g_assert_cmpstr(g_strchomp(rules->str), ==, expected);
    quit(d->bus);
    driver_free(d);
}

static QDict *get(Bus *bus, const char *property)
{
    return qtest_qmp(bus->qts, "{'execute': 'qom-get', 'arguments': "
                     "{'path': 'nic', 'property': %s}}", property);
}

static int64_t live(Bus *bus, const char *kind)
{
    g_autoptr(QDict) answer = get(bus, "state");
    QDict *ledger = qdict_get_qdict(qdict_get_qdict(answer, "return"),
                                    "ledger");

    return qdict_get_int(qdict_get_qdict(ledger, kind), "live");
}

static void test_modes(void)
{
    static const struct {
        const char *option;
        uint16_t id;
    } modes[] = { { "", 0xba }, { ",mode=pf", 0xb9 }, { ",mode=pf2", 0xc1 } };

    for (unsigned i = 0; i < ARRAY_SIZE(modes); i++) {
        Driver *d = attach(launch("", modes[i].option, ""),
                           modes[i].id == 0xb9);

        g_assert_cmphex(qpci_config_readl(d->bus->pci, PCI_VENDOR_ID), ==,
                        modes[i].id << 16 | 0x1414);
        g_assert_cmphex(qpci_config_readl(d->bus->pci, PCI_CLASS_REVISION), ==,
                        0x02000000);
        g_assert_cmphex(d->doorbells % (64 * KiB), ==, 0);
        driver_start(d);
        finish(d, "");
    }
}

static void test_msix(void)
{
    Driver *d = start("");
    QPCIDevice *pci = d->bus->pci;
    uint64_t entry;

    qpci_msix_enable(pci);
    g_assert_cmpuint(qpci_msix_table_size(pci), ==, 33);
    entry = pci->msix_table_off + PCI_MSIX_ENTRY_SIZE;
    qpci_io_writel(pci, pci->msix_table_bar, entry, MSI_ADDRESS);
    qpci_io_writel(pci, pci->msix_table_bar, entry + PCI_MSIX_ENTRY_DATA,
                   MSI_DATA);

    OK(TELL(d, NONE, GENERATE_TEST_EQE, WORD(d->eq.id)));
    g_assert_true(qpci_msix_pending(pci, 1));
    g_assert_cmphex(qtest_readl(d->bus->qts, MSI_ADDRESS), ==, 0);
    qpci_io_writel(pci, pci->msix_table_bar,
                   entry + PCI_MSIX_ENTRY_VECTOR_CTRL, 0);
    g_assert_cmphex(qtest_readl(d->bus->qts, MSI_ADDRESS), ==, MSI_DATA);
    finish(d, "");
}

static void test_flr(void)
{
    Driver *d = start("");
    QPCIDevice *pci = d->bus->pci;
    uint8_t express = qpci_find_capability(pci, PCI_CAP_ID_EXP, 0);
    uint32_t bar = qpci_config_readl(pci, PCI_BASE_ADDRESS_0);

    g_assert_true(qpci_config_readl(pci, express + PCI_EXP_DEVCAP) &
                  PCI_EXP_DEVCAP_FLR);
    g_assert_cmpint(live(d->bus, "eq"), ==, 2);
    qpci_config_writew(pci, express + PCI_EXP_DEVCTL, PCI_EXP_DEVCTL_BCR_FLR);
    g_assert_cmpint(live(d->bus, "eq"), ==, 0);
    g_assert_cmpint(live(d->bus, "region"), ==, 0);

    qpci_config_writel(pci, PCI_BASE_ADDRESS_0, bar);
    qpci_device_enable(pci);
    g_assert_cmphex(TELL(d, NONE, LIST_DEVICES, WORD(0)), ==, NO_RESPONSE);
    driver_start(d);
    finish(d, "");
}

typedef struct Loop {
    Port ports[2];
    EthQueue sq;
    EthQueue rq;
    uint64_t from;
    uint64_t to;
} Loop;

/* Two ports on one hub */
static void loop_open(Driver *d, Loop *loop)
{
    loop->ports[0] = port_open(d, 0, NULL, 0);
    loop->ports[1] = port_open(d, 1, NULL, 0);
    port_queue(d, &loop->ports[0], MANA_QUEUE_TYPE_SQ, &loop->sq);
    port_queue(d, &loop->ports[1], MANA_QUEUE_TYPE_RQ, &loop->rq);
    port_receive_on(d, &loop->ports[1], &loop->rq);
    loop->from = driver_buffer(d, 4096);
    loop->to = driver_buffer(d, 4096);
}

static void loop_post(Driver *d, Loop *loop, uint64_t source)
{
    uint8_t frame[1000];

    fill_frame(frame, sizeof(frame), loop->ports[1].mac);
    bus_store(d->bus, loop->from, frame, sizeof(frame));
    queue_post_receive(d, &loop->rq.wq, &(Sge) { loop->to, d->bus_key, 4096 },
                       1);
    queue_put(d, &loop->sq.wq, 0, &(uint64_t) { 0 }, 8,
              &(Sge) { source, d->bus_key, sizeof(frame) }, 1);
    queue_ring(d, &loop->sq.wq, MANA_DOORBELL_SQ);
}

static bool loop_has_arrived(Driver *d, Loop *loop)
{
    uint8_t sent[1000], received[sizeof(sent)];
    Entry entry;

    bus_wait(d->bus, MS);
    if (!queue_poll_cq(d, &loop->rq.cq, &entry)) {
        return false;
    }
    bus_load(d->bus, loop->from, sent, sizeof(sent));
    bus_load(d->bus, loop->to, received, sizeof(received));
    g_assert_cmpmem(received, le16_to_cpu(entry.rx.single[0].length), sent,
                    sizeof(sent));
    return true;
}

static void test_link(void)
{
    Driver *d = start(",netdev1=b,mac=52:54:00:00:00:ff");
    Loop loop;

    loop_open(d, &loop);
    g_assert_cmpmem(loop.ports[1].mac, 6, "\x52\x54\x00\x00\x01\x00", 6);
    for (int round = 0; round < 3; round++) {
        qtest_qmp_assert_success(d->bus->qts, "{'execute': 'set_link', "
                                 "'arguments': {'name': 'nic.1', 'up': %i}}",
                                 round != 1);
        loop_post(d, &loop, loop.from);
        g_assert_cmpint(loop_has_arrived(d, &loop), ==, round != 1);
    }
    finish(d, "");
}

static void test_dma_to_mmio(void)
{
    Driver *d = start(",netdev1=b");
    Loop loop;

    loop_open(d, &loop);
    loop.to = d->bus->bar.addr + d->doorbells;
    loop_post(d, &loop, loop.from);
    loop_post(d, &loop, d->bus->bar.addr);
    bus_wait(d->bus, MS);
    OK(TELL(d, NONE, LIST_DEVICES, WORD(0)));
    finish(d, "dma-fault dma-fault");
}

/* One table of 2 MiB entries maps the driver's memory to itself. */
#define TABLES          (FREE_MEMORY - 8 * MiB)
#define LEAF_TABLE      (TABLES + 0x3000)
#define LEAF(address)   (LEAF_TABLE + (address) % GiB / (2 * MiB) * 8)
#define VTD             0xfed90000
#define SMMU            0x09050000
#define SMMU_COMMANDS   (TABLES + 0x4000)

static void enable_vtd(QTestState *qts)
{
    qtest_writeq(qts, TABLES, (TABLES + 0x1000) | 1);
    qtest_writeq(qts, TABLES + 0x1000 + DEVFN * 16L, (TABLES + 0x2000) | 1);
    qtest_writeq(qts, TABLES + 0x1008 + DEVFN * 16L, 0x101);   /* 39 bits */
    qtest_writeq(qts, VTD + 0x20, TABLES);
    qtest_writel(qts, VTD + 0x18, 1U << 30);
    qtest_writel(qts, VTD + 0x18, 1U << 31);
}

static void enable_smmu(QTestState *qts)
{
    uint64_t context = TABLES + 0x1000;

    /* A stream with stage 1, and a context with 39 bits in 4 KiB granules */
    qtest_writeq(qts, TABLES + DEVFN * 64L, context | 5 << 1 | 1);
    qtest_writeq(qts, context, 25 | 1ULL << 30 | 1ULL << 31 | 4ULL << 32 |
                               1ULL << 41 | 1ULL << 45 | 1ULL << 46);
    qtest_writeq(qts, context + 8, TABLES + 0x2000);
    qtest_writeq(qts, SMMU + 0x80, TABLES);
    qtest_writel(qts, SMMU + 0x88, 6);
    qtest_writeq(qts, SMMU + 0x90, SMMU_COMMANDS | 4);
    qtest_writel(qts, SMMU + 0x20, 9);
}

static void invalidate_iotlb(QTestState *qts)
{
    if (is_x86()) {
        qtest_writeq(qts, VTD + 0xf8, 1ULL << 63 | 1ULL << 60);
    } else {
        qtest_writeq(qts, SMMU_COMMANDS, 0x30);
        qtest_writel(qts, SMMU + 0x98, 1);
    }
}

static void test_stale_mapping(void)
{
    Bus *bus = launch(is_x86() ? "-device intel-iommu" : "-M iommu=smmuv3",
                      ",netdev1=b", "");
    uint64_t rights = is_x86() ? 0x83 : 0x441;
    Driver *d = attach(bus, false);
    uint64_t alias = FREE_MEMORY + 64 * MiB;
    Loop loop;

    qtest_writeq(bus->qts, TABLES + 0x2000 + 8, LEAF_TABLE | 3);
    qtest_writeq(bus->qts, LEAF(FREE_MEMORY), FREE_MEMORY | rights);
    qtest_writeq(bus->qts, LEAF(alias), FREE_MEMORY | rights);
    (is_x86() ? enable_vtd : enable_smmu)(bus->qts);
    driver_start(d);
    loop_open(d, &loop);

    loop_post(d, &loop, alias + (loop.from - FREE_MEMORY));
    g_assert_true(loop_has_arrived(d, &loop));
    qtest_writeq(bus->qts, LEAF(alias), 0);
    invalidate_iotlb(bus->qts);
    loop_post(d, &loop, alias + (loop.from - FREE_MEMORY));
    g_assert_false(loop_has_arrived(d, &loop));
    finish(d, "dma-fault");
}

static void test_page_types(void)
{
    Driver *d = attach(launch_with("8G", "", "", ""), false);
    Endpoint self;

    driver_start(d);
    self = rdma_start(d, false, true);
    for (uint32_t type = 0; type <= 19; type = type == 10 ? 18 : type + 1) {
        check_translation(d, &self, type);
    }
    finish(d, "");
}

static void break_a_rule(Driver *d)
{
    driver_submit(d, MANA_FUNCTION_NONE, MANA_CMD_DESTROY_PD, 1, HANDLE(1), 8,
                  0);
}

static void test_pause(void)
{
    Driver *d = start(",on-violation=pause");

    break_a_rule(d);
    bus_wait(d->bus, MS);
    qtest_qmp_eventwait(d->bus->qts, "STOP");
    finish(d, "object-unknown");
}

static void test_exit(void)
{
    Driver *d = attach(launch("", ",on-violation=exit", "-no-shutdown"), false);

    driver_start(d);
    break_a_rule(d);
    qtest_set_expected_status(d->bus->qts, 3);
    bus_wait(d->bus, MS);
    qtest_wait_qemu(d->bus->qts);
    finish(d, "object-unknown");
}

static void assert_refused(QDict *answer, const char *reason)
{
    const char *message = qdict_get_str(qdict_get_qdict(answer, "error"),
                                        "desc");

    if (!strstr(message, reason)) {
        g_assert_cmpstr(message, ==, reason);
    }
    qobject_unref(answer);
}

static void test_faults(void)
{
    Driver *d = start(",faults='[{\"command\":\"CREATE_PD\",,"
                      "\"action\":\"fail\",,\"nth\":2}]'");
    QTestState *qts = d->bus->qts;

    OK(TELL(d, NONE, CREATE_PD, WORD(0)));
    assert_refused(qtest_qmp(qts, "{'execute': 'qom-set', 'arguments': {'path':"
                             "'nic', 'property': 'faults', 'value': "
                             "[{'action': 'fial'}]}}"),
                   "faults[0]: there is no action 'fial'; the nearest is "
                   "'fail'");
    g_assert_cmphex(TELL(d, NONE, CREATE_PD, WORD(0)), ==,
                    MANA_STATUS_NO_RESOURCES);
    qtest_qmp_assert_success(qts, "{'execute': 'qom-set', 'arguments': {'path':"
                             "'nic', 'property': 'faults', 'value': [{'action':"
                             "'drop', 'command': 'CREATE_PD'}]}}");
    g_assert_cmphex(TELL(d, NONE, CREATE_PD, WORD(0)), ==, NO_RESPONSE);
    finish(d, "");
}

static void test_bad_properties(void)
{
    Bus *bus = launch("", "", "-device pcie-root-port,id=rp,chassis=1");

#define ADD(properties) qtest_qmp(bus->qts, "{'execute': 'device_add', " \
    "'arguments': {'driver': 'mana', 'bus': 'rp', " properties "}}")
    assert_refused(ADD("'queues': 65"), "must be from 1 to 64");
    assert_refused(ADD("'queues': 0"), "must be from 1 to 64");
    assert_refused(ADD("'netdev2': 'b'"), "'netdev1' is not");
    assert_refused(ADD("'netdev1': 'b', 'mode': 'pf'"), "a PF has one port");
    assert_refused(ADD("'faults': [{'action': 'fail'}]"), "needs a 'command'");
#undef ADD
    qtest_qmp_device_add(bus->qts, "mana", "second",
                         "{'bus': 'rp', 'netdev': 'b'}");
    quit(bus);
}

static void await_migration(QTestState *qts)
{
    for (int i = 0; i < 60000; i++) {
        g_autoptr(QDict) answer = qtest_qmp_assert_success_ref(
            qts, "{'execute': 'query-migrate'}");
        const char *status = qdict_get_try_str(answer, "status");

        g_assert_cmpstr(status, !=, "failed");
        if (!g_strcmp0(status, "completed")) {
            return;
        }
        g_usleep(10000);
    }
    g_assert_not_reached();
}

static void test_migration(void)
{
    g_autofree char *directory = g_dir_make_tmp("mana-XXXXXX", NULL);
    g_autofree char *uri = g_strdup_printf("unix:%s/socket", directory);
    /* An announcement would take the receive buffer. */
    g_autofree char *incoming = g_strdup_printf(
        "-global migration.announce-rounds=0 -incoming %s", uri);
    Bus *source = launch("", ",netdev1=b", "");
    Bus *target = launch("", ",netdev1=b", incoming);
    Driver *d = attach(source, false);
    Loop loop;

    driver_start(d);
    loop_open(d, &loop);
    loop_post(d, &loop, loop.from);
    qtest_qmp_assert_success(source->qts, "{'execute': 'migrate', "
                             "'arguments': {'uri': %s}}", uri);
    await_migration(source->qts);
    qtest_qmp_eventwait(target->qts, "RESUME");

    target->bar = source->bar;
    d->bus = target;
    bus_wait(target, 10 * MS);
    g_assert_true(loop_has_arrived(d, &loop));
    OK(TELL(d, NONE, LIST_DEVICES, WORD(0)));
    quit(source);
    finish(d, "");
    rmdir(directory);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    qtest_add_func("mana/modes", test_modes);
    qtest_add_func("mana/msix", test_msix);
    qtest_add_func("mana/flr", test_flr);
    qtest_add_func("mana/link", test_link);
    qtest_add_func("mana/dma-to-mmio", test_dma_to_mmio);
    qtest_add_func("mana/stale-mapping", test_stale_mapping);
    qtest_add_func("mana/page-types", test_page_types);
    qtest_add_func("mana/on-violation/pause", test_pause);
    qtest_add_func("mana/on-violation/exit", test_exit);
    qtest_add_func("mana/faults", test_faults);
    qtest_add_func("mana/bad-properties", test_bad_properties);
    qtest_add_func("mana/migration", test_migration);
    return g_test_run();
}
