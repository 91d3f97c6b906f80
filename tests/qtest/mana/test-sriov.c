/*
 * MANA qtests: virtual functions, and the switch between them
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/pci/pci_regs.h"
#include "qobject/qlist.h"
#include "bus.h"

#define PF_WITH_VFS     ",mode=pf,host-mode=on,vfs=3,netdev1=b,on-violation=log"
#define SRIOV           0x100
#define VF_BAR_SIZE     (32 * MiB)
#define FRAME_SIZE      8000
#define RING_ENTRIES    256

/* The PF's second port is on the same hub as its first, as a peer would be. */
enum { PF, VF0, VF1, OUTSIDE, STATIONS };

typedef struct Station {
    Driver *d;
    Port port;
    EthQueue sq;
    EthQueue rq;
    uint64_t from;
    uint64_t to;
} Station;

typedef struct Lan {
    Bus *bus;
    Bus vf_buses[2];
    Station stations[STATIONS];
} Lan;

static const uint8_t everyone[6] = { 0xff, 0xff, 0xff, 0xff, 0xff, 0xff };

static uint64_t vf_bars(void)
{
    return is_x86() ? 0xe8000000 : 0x18000000;
}

static void enable_vfs(Bus *bus, int devfn, unsigned count)
{
    uint64_t sriov = config_space(bus, devfn) + SRIOV;

    qtest_writel(bus->qts, sriov + PCI_SRIOV_BAR, vf_bars());
    qtest_writew(bus->qts, sriov + PCI_SRIOV_NUM_VF, count);
    qtest_writew(bus->qts, sriov + PCI_SRIOV_CTRL,
                 PCI_SRIOV_CTRL_VFE | PCI_SRIOV_CTRL_MSE);
}

/* Its driver gets RAM that no other has had. */
static Driver *start_vf(Bus *bus, int devfn, unsigned index, Bus *vf_bus)
{
    static unsigned started;
    Driver *d;

    *vf_bus = (Bus) { bus->qts, .bar.addr = vf_bars() + index * VF_BAR_SIZE };
    qtest_writew(bus->qts, config_space(bus, devfn + 1 + (int)index) +
                 PCI_COMMAND, PCI_COMMAND_MEMORY | PCI_COMMAND_MASTER);
    d = driver_new(vf_bus, FREE_MEMORY + (1 + started++ % 7) * 2 * MiB, false);
    driver_start(d);
    return d;
}

Driver *start_first_vf(Bus *bus, int devfn, Bus *vf_bus)
{
    enable_vfs(bus, devfn, 1);
    return start_vf(bus, devfn, 0, vf_bus);
}

static void post_buffers(Station *s, unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        queue_put(s->d, &s->rq.wq, 0, &(uint64_t) { 0 }, 8,
                  &(Sge) { s->to, s->d->bus_key, FRAME_SIZE }, 1);
    }
    queue_ring(s->d, &s->rq.wq, MANA_DOORBELL_RQ);
}

static void station_open(Station *s, Driver *d, unsigned port)
{
    *s = (Station) { d, port_open(d, port, NULL, 0) };
    port_queue(d, &s->port, MANA_QUEUE_TYPE_SQ, &s->sq);
    port_queue(d, &s->port, MANA_QUEUE_TYPE_RQ, &s->rq);
    port_receive_on(d, &s->port, &s->rq);
    s->from = driver_buffer(d, FRAME_SIZE);
    s->to = driver_buffer(d, FRAME_SIZE);
    post_buffers(s, RING_ENTRIES);
}

static void open_vfs(Lan *lan)
{
    enable_vfs(lan->bus, DEVFN, 2);
    for (unsigned i = 0; i < 2; i++) {
        station_open(&lan->stations[VF0 + i],
                     start_vf(lan->bus, DEVFN, i, &lan->vf_buses[i]), 0);
    }
}

static void open_pf(Lan *lan, Driver *d)
{
    driver_start(d);
    station_open(&lan->stations[PF], d, 0);
    station_open(&lan->stations[OUTSIDE], d, 1);
}

static void lan_open(Lan *lan, const char *device)
{
    lan->bus = launch("", device, "");
    open_pf(lan, attach(lan->bus, true));
    open_vfs(lan);
}

static void forget_vfs(Lan *lan)
{
    driver_free(lan->stations[VF0].d);
    driver_free(lan->stations[VF1].d);
}

static void lan_finish(Lan *lan, const char *rules)
{
    forget_vfs(lan);
    finish(lan->stations[PF].d, rules);
}

static void post_frames(Station *s, const uint8_t *mac, unsigned count)
{
    uint8_t frame[FRAME_SIZE];

    fill_frame(frame, sizeof(frame), mac);
    bus_store(s->d->bus, s->from, frame, sizeof(frame));
    for (unsigned i = 0; i < count; i++) {
        queue_put(s->d, &s->sq.wq, 0, &(uint64_t) { 0 }, 8,
                  &(Sge) { s->from, s->d->bus_key, sizeof(frame) }, 1);
    }
    queue_ring(s->d, &s->sq.wq, MANA_DOORBELL_SQ);
}

static unsigned count_arrivals(Station *s, const Station *sender)
{
    uint8_t sent[FRAME_SIZE], received[FRAME_SIZE];
    unsigned count = 0;
    Entry entry;

    while (queue_poll_cq(s->d, &s->rq.cq, &entry)) {
        count++;
    }
    if (count) {
        bus_load(s->d->bus, sender->from, sent, sizeof(sent));
        bus_load(s->d->bus, s->to, received, sizeof(received));
        g_assert_cmpmem(received, sizeof(received), sent, sizeof(sent));
    }
    return count;
}

/* A bit for each station that got the frame */
static unsigned receivers(Lan *lan, unsigned sender)
{
    unsigned mask = 0;

    bus_wait(lan->bus, MS);
    for (unsigned i = 0; i < STATIONS; i++) {
        unsigned count = count_arrivals(&lan->stations[i],
                                        &lan->stations[sender]);

        g_assert_cmpuint(count, <=, 1);
        mask |= count << i;
    }
    return mask;
}

static unsigned send_to(Lan *lan, unsigned from, unsigned to)
{
    post_frames(&lan->stations[from], lan->stations[to].port.mac, 1);
    return receivers(lan, from);
}

static void assert_all_connected(Lan *lan)
{
    for (unsigned from = 0; from < STATIONS; from++) {
        for (unsigned to = 0; to < STATIONS; to++) {
            g_assert_cmphex(send_to(lan, from, to), ==, BIT(to) & ~BIT(from));
        }
        post_frames(&lan->stations[from], everyone, 1);
        g_assert_cmphex(receivers(lan, from), ==,
                        BIT(STATIONS) - 1 - BIT(from));
    }
}

static QDict *state_of(Lan *lan, const char *path)
{
    return qtest_qmp_assert_success_ref(
        lan->bus->qts, "{'execute': 'qom-get', 'arguments': "
        "{'path': %s, 'property': 'state'}}", path);
}

static int64_t port_received(Lan *lan, const char *path, bool is_last)
{
    g_autoptr(QDict) state = state_of(lan, path);
    const QListEntry *port = qlist_first(qdict_get_qlist(state, "ports"));

    port = is_last ? qlist_next(port) : port;
    return qdict_get_int(qdict_get_qdict(qobject_to(QDict, port->value),
                                         "received"), "frames");
}

static void set_link(Lan *lan, bool up)
{
    qtest_qmp_assert_success(lan->bus->qts, "{'execute': 'set_link', "
                             "'arguments': {'name': 'nic', 'up': %i}}", up);
}

static void assert_channel(Lan *lan, const char *path, const char *expected)
{
    g_autoptr(QDict) state = state_of(lan, path);

    g_assert_cmpstr(qdict_get_str(state, "channel"), ==, expected);
}

static void test_traffic(void)
{
    uint64_t sriov;
    Lan lan;

    lan_open(&lan, PF_WITH_VFS);
    sriov = config_space(lan.bus, DEVFN) + SRIOV;
    g_assert_cmphex(qtest_readw(lan.bus->qts, sriov), ==, PCI_EXT_CAP_ID_SRIOV);
    g_assert_cmphex(qtest_readw(lan.bus->qts, sriov + PCI_SRIOV_VF_DID), ==,
                    0xba);
    g_assert_cmpuint(qtest_readw(lan.bus->qts, sriov + PCI_SRIOV_TOTAL_VF), ==,
                     3);

    /* What is for another function stays off the wire. */
    g_assert_cmphex(send_to(&lan, VF0, VF1), ==, BIT(VF1));
    g_assert_cmpint(port_received(&lan, "nic", true), ==, 0);
    assert_all_connected(&lan);
    g_assert_cmpint(port_received(&lan, "nic/vf2", false), ==, 0);

    for (int up = 0; up < 2; up++) {
        set_link(&lan, up);
        g_assert_cmphex(send_to(&lan, VF0, VF1), ==, up ? BIT(VF1) : 0);
    }
    lan_finish(&lan, "");
}

/* The burst is far more than a port buffers. */
static void test_burst(const void *device)
{
    Lan lan;

    lan_open(&lan, device);
    post_frames(&lan.stations[VF0], lan.stations[VF1].port.mac, RING_ENTRIES);
    bus_wait(lan.bus, 10 * MS);
    g_assert_cmpuint(count_arrivals(&lan.stations[VF1], &lan.stations[VF0]), ==,
                     RING_ENTRIES);

    /* Frames from the wire wait too, here for the VF's buffers. */
    post_frames(&lan.stations[OUTSIDE], lan.stations[VF1].port.mac, 200);
    bus_wait(lan.bus, 10 * MS);
    post_buffers(&lan.stations[VF1], RING_ENTRIES);
    bus_wait(lan.bus, 10 * MS);
    g_assert_cmpuint(count_arrivals(&lan.stations[VF1], &lan.stations[OUTSIDE]),
                     ==, 200);
    lan_finish(&lan, "");
}

static void reset_function(Lan *lan, int devfn)
{
    uint8_t express = qpci_find_capability(lan->bus->pci, PCI_CAP_ID_EXP, 0);

    qtest_writew(lan->bus->qts, config_space(lan->bus, devfn) + express +
                 PCI_EXP_DEVCTL, PCI_EXP_DEVCTL_BCR_FLR);
}

/* After a reset of the PF, which has cleared its BAR */
static void lan_reopen(Lan *lan)
{
    qpci_config_writel(lan->bus->pci, PCI_BASE_ADDRESS_0, lan->bus->bar.addr);
    qpci_device_enable(lan->bus->pci);
    forget_vfs(lan);
    open_pf(lan, lan->stations[PF].d);
    open_vfs(lan);
}

static void test_resets(void)
{
    Lan lan;

    lan_open(&lan, PF_WITH_VFS);

    /* The PF's driver starts anew, and then a VF is reset by itself. */
    open_pf(&lan, lan.stations[PF].d);
    assert_all_connected(&lan);
    reset_function(&lan, DEVFN + 1);
    assert_channel(&lan, "nic/vf0", "down");
    g_assert_cmphex(send_to(&lan, VF1, PF), ==, BIT(PF));

    reset_function(&lan, DEVFN);
    assert_channel(&lan, "nic/vf1", "down");
    g_assert_cmphex(qtest_readl(lan.bus->qts, config_space(lan.bus, DEVFN + 2) +
                                PCI_CLASS_REVISION), ==, UINT32_MAX);

    lan_reopen(&lan);
    assert_all_connected(&lan);
    lan_finish(&lan, "");
}

static void test_faults_and_report(void)
{
    g_autofree char *report = NULL;
    Lan lan;

    lan_open(&lan, PF_WITH_VFS);
    qtest_qmp_assert_success(lan.bus->qts, "{'execute': 'qom-set', 'arguments':"
                             "{'path': 'nic/vf1', 'property': 'faults', 'value':"
                             "[{'action': 'fail', 'command': 'CREATE_PD'}]}}");
    for (unsigned i = PF; i <= VF1; i++) {
        g_assert_cmphex(TELL(lan.stations[i].d, NONE, CREATE_PD, WORD(0)), ==,
                        i == VF1 ? MANA_STATUS_NO_RESOURCES : MANA_STATUS_OK);
    }
    driver_ring(lan.stations[VF0].d, 0, 0x100, 0);
    g_assert_true(g_file_get_contents(lan.bus->report, &report, NULL, NULL));
    g_assert_nonnull(strstr(report, "{\"vf\": 1, \"kind\": \"fault\""));
    g_assert_nonnull(strstr(report, "{\"vf\": 0, \"rule\": \"doorbell-tar"));
    lan_finish(&lan, "doorbell-target");
}

static void test_migration(void)
{
    Bus *source;
    Lan lan;

    lan_open(&lan, PF_WITH_VFS);
    post_frames(&lan.stations[VF0], lan.stations[VF1].port.mac, 1);
    source = lan.bus;
    lan.bus = lan.stations[PF].d->bus = migrate_to_twin(source, PF_WITH_VFS);
    lan.vf_buses[0].qts = lan.vf_buses[1].qts = lan.bus->qts;
    quit(source);

    bus_wait(lan.bus, 10 * MS);
    g_assert_cmphex(receivers(&lan, VF0), ==, BIT(VF1));
    assert_all_connected(&lan);
    lan_finish(&lan, "");
}

static void write_config_at_random(Lan *lan, int devfn, unsigned start,
                                   unsigned size)
{
    /* As a BAR, none of these hides the config space. */
    const uint32_t values[] = { random_below(16), vf_bars(), UINT32_MAX };
    uint64_t address = config_space(lan->bus, devfn) + start +
                       random_below(size / 2) * 2;
    uint32_t value = values[random_below(ARRAY_SIZE(values))];

    if (address % 4 || random_below(2)) {
        qtest_writew(lan->bus->qts, address, value);
    } else {
        qtest_writel(lan->bus->qts, address, value);
    }
}

static void act_at_random(Lan *lan)
{
    Station *s = &lan->stations[random_below(STATIONS)];
    const uint8_t *mac = lan->stations[random_below(STATIONS)].port.mac;
    int devfn = DEVFN + (int)random_below(4);
    unsigned choice = random_below(100);

    if (choice < 35) {
        post_frames(s, choice < 10 ? everyone : mac, 1 << random_below(7));
    } else if (choice < 65) {
        bus_wait(lan->bus, 1LL << random_below(27));
    } else if (choice < 75) {
        post_buffers(s, 1 << random_below(5));
    } else if (choice < 80) {
        set_link(lan, random_below(3));
    } else if (choice < 90) {
        write_config_at_random(lan, DEVFN, SRIOV, PCI_EXT_CAP_SRIOV_SIZEOF);
    } else if (choice < 93) {
        write_config_at_random(lan, devfn, PCI_COMMAND, 2);
    } else if (choice < 96) {
        write_config_at_random(lan, devfn, PCI_STD_HEADER_SIZEOF,
                               PCI_CFG_SPACE_SIZE - PCI_STD_HEADER_SIZEOF);
    } else if (choice < 98) {
        enable_vfs(lan->bus, DEVFN, random_below(5));
    } else {
        reset_function(lan, devfn);
    }
}

/* Whatever a guest has done to the functions, the PF's reset mends them all. */
static void test_disorder(const void *device)
{
    Entry stale;
    Lan lan;

    lan_open(&lan, device);
    for (unsigned left = 20 + random_below(200); left; left--) {
        act_at_random(&lan);
    }
    set_link(&lan, true);
    reset_function(&lan, DEVFN);
    lan_reopen(&lan);

    bus_wait(lan.bus, 10 * MS);
    for (Station *s = lan.stations; s < lan.stations + STATIONS; s++) {
        while (queue_poll_cq(s->d, &s->rq.cq, &stale)) {
            post_buffers(s, 1);
        }
    }
    assert_all_connected(&lan);
    forget_vfs(&lan);
    driver_free(lan.stations[PF].d);
    quit(lan.bus);
}

static void test_refusals(void)
{
    Bus *bus = launch("", "", ROOT_PORT "-device pcie-root-port,id=taken,"
                      "chassis=2 -device mana,bus=taken,addr=0.2");

#define ADD(properties) qtest_qmp(bus->qts, "{'execute': 'device_add', " \
    "'arguments': {'driver': 'mana', 'netdev': 'b', " properties "}}")
    assert_refused(ADD("'bus': 'rp', 'vfs': 1"), "add mode=pf");
    assert_refused(ADD("'bus': 'rp', 'mode': 'pf', 'vfs': 8"), "from 0 to 7");
    assert_refused(ADD("'bus': 'rp', 'mode': 'pf', 'vfs': 1, 'addr': '0.1'"),
                   "must be function 0");
    assert_refused(ADD("'bus': 'taken', 'mode': 'pf', 'vfs': 3, 'addr': '0.0',"
                       "'multifunction': true"), "not available");
#undef ADD
    qtest_qmp_device_add(bus->qts, "mana", "second",
                         "{'bus': 'rp', 'netdev': 'b', 'mode': 'pf', 'vfs': 7}");
    quit(bus);
}

void add_sriov_tests(void)
{
    qtest_add_func("mana/sriov/traffic", test_traffic);
    qtest_add_data_func("mana/sriov/burst", PF_WITH_VFS, test_burst);
    qtest_add_data_func("mana/sriov/timed-burst", PF_WITH_VFS ",timing=on",
                        test_burst);
    qtest_add_func("mana/sriov/resets", test_resets);
    qtest_add_func("mana/sriov/faults-and-report", test_faults_and_report);
    qtest_add_func("mana/sriov/migration", test_migration);
    qtest_add_data_func("mana/sriov/disorder/untimed", PF_WITH_VFS,
                        test_disorder);
    qtest_add_data_func("mana/sriov/disorder/timed", PF_WITH_VFS ",timing=on",
                        test_disorder);
    qtest_add_func("mana/sriov/refusals", test_refusals);
}
