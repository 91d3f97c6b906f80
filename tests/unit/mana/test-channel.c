/*
 * MANA unit tests: bootstrap, commands, the ledger and streams
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "frames.h"

static void test_bootstrap(void)
{
    Driver *d = fake_attach(fake_config());

    g_assert_cmphex(bus_read(d->bus, MANA_REG_DOORBELL_PAGE_SIZE, 4), ==, 4096);
    g_assert_cmphex(bus_read(d->bus, MANA_REG_SMC_OFFSET + 4, 4), ==, 0);
    OK(driver_establish(d, 12));
    g_assert_cmpuint(d->bus->interrupts[0], ==, 1);
    g_assert_cmpuint(d->depth, ==, 1);

    /* A crash kernel finds a live channel. */
    driver_pd(d, 0);
    OK(driver_establish(d, 12));
    g_assert_cmpint(fake_live(d, MANA_PD), ==, 0);
    OK(driver_smc(d, MANA_SMC_REPORT_TIMEOUT));
    OK(driver_smc(d, MANA_SMC_DESTROY_HWC));
    for (ManaKind kind = 0; kind < MANA_KINDS; kind++) {
        g_assert_cmpint(fake_live(d, kind), ==, 0);
    }
    REFUSED(d, driver_smc(d, 3), "smc-request", "request 3");
    REFUSED(d, driver_establish(d, 16), "hwc-ring-address", "4 KiB pages");
}

static void test_response_size(void)
{
    Driver *d = fake_start();
    uint8_t response[200];

    for (size_t size = 0; size < sizeof(response); size += 40) {
        bus_store(d->bus, d->response + 32 + size, "guard", 5);
        OK(driver_command(d, MANA_FUNCTION_ETHERNET, MANA_CMD_QUERY_DEV_CONFIG,
                          size / 40 + 1, NULL, 0, response, size));
        g_assert_cmpuint(le32_to_cpu(d->reply.response.size), ==, 32 + size);
        g_assert_cmpuint(le16_to_cpu(d->reply.response.version), ==,
                         MIN(size / 40 + 1, 4));
        g_assert_cmpuint(le16_to_cpu(d->reply.function), ==, 2);
        bus_load(d->bus, d->response + 32 + size, response + size, 5);
        g_assert_cmpmem(response + size, 5, "guard", 5);
    }
    g_assert_cmpuint(lduw_le_p(response + 40), ==, 9216);
    g_assert_cmpuint(ldq_le_p(response + 48), ==, 0);
}

static void test_capabilities(void)
{
    const ManaVerifyVersionReq request = { LE64(1), LE64(1) };
    ManaConfig config = fake_config();
    ManaVerifyVersionResp version;
    ManaMaxResourcesResp limits;
    ManaListDevicesResp list;
    Driver *d = fake_start();

    OK(ASK(d, NONE, VERIFY_VF_DRIVER_VERSION, 1, &request, &version));
    g_assert_cmphex(le64_to_cpu(version.flags[0]), ==, 0x1d);
    OK(ASK(d, NONE, QUERY_MAX_RESOURCES, 1, WORD(0), &limits));
    g_assert_cmpuint(le32_to_cpu(limits.vectors), ==, 33);

    config.large_pages = config.rdma = false;
    config.moderation = config.device_list_holes = true;
    d = fake_start_with(config);
    OK(ASK(d, NONE, VERIFY_VF_DRIVER_VERSION, 1, &request, &version));
    g_assert_cmphex(le64_to_cpu(version.flags[0]), ==, 0x800d);
    OK(ASK(d, NONE, LIST_DEVICES, 1, WORD(0), &list));
    g_assert_cmpuint(le32_to_cpu(list.count), ==, 3);
    g_assert_cmpuint(list.slots[1].function, ==, 0);
    g_assert_cmpuint(le16_to_cpu(list.slots[16].function), ==, 3);
    g_assert_cmphex(TELL(d, RDMA, GET_ADAPTER_CAP, WORD(0)), ==,
                    MANA_STATUS_UNSUPPORTED);
}

static void test_bad_commands(void)
{
    Driver *d = fake_start();
    Queue eq;

    g_assert_cmphex(driver_command(d, 0, 0x777, 1, NULL, 0, NULL, 0), ==,
                    MANA_STATUS_UNSUPPORTED);
    expect(d, "command-unknown", "0x777");
    REFUSED(d, TELL(d, NONE, CREATE_MR, WORD(0)), "command-size", "44 bytes");
    REFUSED(d, TELL(d, ETHERNET, REGISTER_DEVICE, WORD(0)), "command-order",
            "DEREGISTER_DEVICE");
    REFUSED(d, TELL(d, ETHERNET, QUERY_VPORT_CONFIG, WORD(1)), "command-field",
            "port 1");
    queue_init(d, &eq, 4096, 0, d->eq.page);
    REFUSED(d, queue_try_create_eq(d, &eq, 33), "command-field", "vector 33");
    OK(queue_try_create_eq(d, &eq, 32));
}

static void test_no_response_buffer(void)
{
    Driver *d = fake_start();

    driver_submit(d, 0, MANA_CMD_LIST_DEVICES, 1, NULL, 0, 0);
    bus_wait(d->bus, MS);
    driver_submit(d, 0, MANA_CMD_LIST_DEVICES, 1, NULL, 0, 0);
    bus_wait(d->bus, MS);
    expect(d, "hwc-no-buffer", "lost");
    OK(driver_await(d, NULL, 0));
    g_assert_cmphex(driver_await(d, NULL, 0), ==, NO_RESPONSE);
}

static Driver *start_deep(uint32_t depth)
{
    ManaConfig config = fake_config();
    Driver *d;

    config.hwc_depth = depth;
    d = fake_start_with(config);
    g_assert_cmpuint(d->depth, ==, depth);
    return d;
}

static void submit_pd(Driver *d, uint16_t id)
{
    d->id = id;
    d->request = driver_buffer(d, MANA_HWC_MESSAGE_SIZE);
    driver_submit(d, MANA_FUNCTION_NONE, MANA_CMD_CREATE_PD, 1, WORD(0), 4,
                  sizeof(ManaCreatePdResp));
}

/* The next response has to be for @id. Returns its PD, or 0 if none came. */
static uint32_t await_pd(Driver *d, uint16_t id)
{
    ManaCreatePdResp response;

    d->id = id;
    driver_await(d, &response, sizeof(response));
    return le32_to_cpu(response.id);
}

static void test_answers_overtake(void)
{
    Driver *d = start_deep(3);
    uint32_t last;

    fake_faults(d, "[{'command': 'CREATE_PD', 'action': 'delay', 'ms': 4},"
                "{'command': 'CREATE_PD', 'action': 'delay', 'ms': 2, "
                "'nth': 2}]");
    for (uint16_t id = 0; id < 3; id++) {
        submit_pd(d, id);
    }
    last = await_pd(d, 2);
    g_assert_cmpint(fake_live(d, MANA_PD), ==, 3);
    for (uint16_t id = 2; id--;) {
        g_assert_cmpuint(await_pd(d, id), ==, 0);
        bus_wait(d->bus, 2 * MS);
        g_assert_cmpuint(await_pd(d, id), ==, last - 2 + id);
    }
}

static void test_beyond_depth(void)
{
    Driver *d = start_deep(2);

    fake_faults(d, "[{'command': 'CREATE_PD', 'action': 'delay', 'ms': 2, "
                "'count': 2}]");
    submit_pd(d, 0);
    bus_wait(d->bus, MS);
    submit_pd(d, 0);
    submit_pd(d, 1);
    bus_wait(d->bus, MS / 2);
    expect(d, "hwc-id-reused", "id 0");
    expect(d, "hwc-depth", "with 2 still");
    g_assert_cmpint(fake_live(d, MANA_PD), ==, 2);

    bus_wait(d->bus, MS);
    g_assert_true(await_pd(d, 0));
    g_assert_true(await_pd(d, 1));
    bus_wait(d->bus, MS);
    g_assert_true(await_pd(d, 0));
}

/* To the driver, the first answer has freed the id and its place. */
static void test_second_answer_is_not_owed(void)
{
    Driver *d = start_deep(2);

    fake_faults(d, "[{'command': 'CREATE_PD', 'action': 'duplicate', "
                "'count': 2}]");
    for (int i = 0; i < 3; i++) {
        d->id = 0;
        g_assert_cmphex(TELL(d, NONE, CREATE_PD, WORD(0)), ==,
                        i < 2 ? MANA_STATUS_OK : NO_RESPONSE);
    }
}

/* A driver that learns of the depth builds its channel a second time. */
static void test_rebuild_forgets_answers(void)
{
    Driver *d = start_deep(MANA_MAX_HWC_DEPTH);

    fake_faults(d, "[{'command': 'CREATE_PD', 'action': 'delay', 'ms': 9, "
                "'count': 3}]");
    for (uint16_t id = 0; id < 3; id++) {
        submit_pd(d, id);
    }
    g_assert_false(await_pd(d, 0));
    OK(driver_establish(d, MANA_PAGE_SHIFT));
    g_assert_cmpuint(d->depth, ==, MANA_MAX_HWC_DEPTH);
    submit_pd(d, 1);
    g_assert_true(await_pd(d, 1));
    bus_wait(d->bus, 10 * MS);
    g_assert_false(await_pd(d, 0));
}

static void test_ledger(void)
{
    Driver *d = fake_start();
    Nic nic = nic_open(d);
    const ManaDisableQueueReq eq = { LE32(MANA_QUEUE_TYPE_EQ), LE32(d->eq.id) };
    Pd pd = driver_pd(d, 0);
    Mr mr = driver_mr(d, &pd, layout_scattered(d, 1), ALL_RIGHTS);

    REFUSED(d, TELL(d, NONE, DESTROY_PD, HANDLE(pd.handle)), "object-in-use",
            "1 other object needs it");
    REFUSED(d, TELL(d, NONE, DESTROY_PD, HANDLE(mr.handle)), "object-unknown",
            "never issued");
    OK(TELL(d, NONE, DESTROY_MR, HANDLE(mr.handle)));
    REFUSED(d, TELL(d, NONE, DESTROY_MR, HANDLE(mr.handle)), "object-unknown",
            "has been destroyed");
    REFUSED(d, TELL(d, ETHERNET, DISABLE_QUEUE, &eq), "object-in-use", "2 ");

    OK(port_destroy_queue(d, MANA_QUEUE_TYPE_SQ, &nic.sq));
    OK(port_destroy_queue(d, MANA_QUEUE_TYPE_RQ, &nic.rq));
    expect(d, "steering-dead-queue", "port 0");
    nic.rq.handle = UINT64_MAX;
    g_assert_cmphex(port_destroy_queue(d, MANA_QUEUE_TYPE_RQ, &nic.rq), ==,
                    0x1d);
    expect(d, "object-unknown", "0xffffffffffffffff");
    g_assert_cmpint(fake_live(d, MANA_REGION), ==, MANA_HWC_RINGS + 1);

    OK(TELL(d, RDMA, DEREGISTER_DEVICE, WORD(0)));
    OK(TELL(d, ETHERNET, DEREGISTER_DEVICE, WORD(0)));
    expect(d, "object-leaked", "function was closed with 1 of kind eq");
    OK(driver_smc(d, MANA_SMC_DESTROY_HWC));
    expect(d, "object-leaked", "1 of kind pd");
}

static void test_pf(void)
{
    ManaRegisterFilterReq filter = { .mac = { 2, 3, 4, 5, 6, 7 } };
    ManaHandleBody hw_port, registered;
    ManaConfig config = fake_config();
    Driver *d = fake_start();
    uint8_t frame[60];
    Nic nic;

    g_assert_cmphex(TELL(d, ETHERNET, REGISTER_HW_PORT, WORD(0)), ==,
                    MANA_STATUS_UNSUPPORTED);
    config.mode = MANA_MODE_PF;
    d = fake_start_with(config);
    OK(ASK(d, ETHERNET, REGISTER_HW_PORT, 1, WORD(0), &hw_port));
    nic = nic_open(d);
    nic_fill(&nic, &nic.rq, 2, 100);
    filter.vport = hw_port.handle;
    OK(ASK(d, ETHERNET, REGISTER_FILTER, 1, &filter, &registered));
    fill_frame(frame, sizeof(frame), filter.mac);
    fake_receive(d, frame, sizeof(frame));
    g_assert_cmpuint(nic_poll(&nic, &nic.rq, NULL), ==, MANA_CQE_RX_OK);
    OK(TELL(d, ETHERNET, DEREGISTER_FILTER, &registered));
    fake_receive(d, frame, sizeof(frame));
    g_assert_cmpuint(nic_poll(&nic, &nic.rq, NULL), ==, 0);
    OK(TELL(d, ETHERNET, DEREGISTER_HW_PORT, &hw_port));
    REFUSED(d, TELL(d, ETHERNET, DEREGISTER_HW_PORT, &hw_port),
            "object-unknown", "hardware port");
}

static void test_request_fields(void)
{
    ManaConfig config = fake_config();
    Driver *d;
    Queue eq;

    config.mode = MANA_MODE_PF;
    d = fake_start_with(config);
    for (size_t i = 0; i < 4; i++) {
        static const char *const names[] = {
            "has target-rq", "has target-cq", "has cq", "has sq",
        };
        const ManaHwcOob right = d->oob;
        uint8_t *ids = (uint8_t *)&d->oob + offsetof(ManaHwcOob, target_rq);

        /* Each has its neighbour's id, so all have to differ. */
        memcpy(ids + 4 * i, ids + 4 * ((i + 1) % 4), 4);
        OK(TELL(d, NONE, LIST_DEVICES, WORD(0)));
        expect(d, "hwc-oob", names[i]);
        d->oob = right;
    }

    driver_submit(d, MANA_FUNCTION_NONE, MANA_CMD_CREATE_PD, 1, WORD(0), 4, 0);
    bus_store(d->bus, d->request + offsetof(ManaMessageHeader, size), WORD(48),
              4);
    REFUSED(d, driver_await(d, NULL, 0), "command-size", "has size 48");

    REFUSED(d, TELL(d, NONE, QUERY_DEV_CONFIG, WORD(0)), "command-field",
            "function 0 was sent where 2");
    REFUSED(d, TELL(d, ETHERNET, GET_ADAPTER_CAP, WORD(0)), "command-field",
            "function 2 was sent where 3");

    queue_init(d, &eq, 8192, 0, d->eq.page);
    d->functions[MANA_FUNCTION_ETHERNET].pd_id = 0;
    REFUSED(d, queue_try_create_eq(d, &eq, 1), "command-field", "pd 0");
}

static void test_paravisor(void)
{
    Driver *d = fake_start();
    Nic nic = nic_open(d);
    const ManaSerialNumberReq serial = { LE64(nic.port.handle), LE32(7) };
    const ManaResetEqeReq reset = { LE32(d->hwc[MANA_HWC_EQ].id), LE32(1) };
    g_autoptr(QDict) port = NULL;
    uint8_t frame[60], to_guest;
    Entry entry;

    OK(TELL(d, ETHERNET, ASSIGN_SERIAL_NUMBER, &serial));
    port = fake_row(d, "ports", 0);
    g_assert_cmpint(qdict_get_int(port, "serial-number"), ==, 7);

    nic_fill(&nic, &nic.rq, 1, 100);
    fill_frame(frame, sizeof(frame), nic.port.mac);
    for (uint8_t wanted = 2; wanted--;) {
        OK(TELL(d, ETHERNET, MOVE_FILTER,
                (&(ManaMoveFilterReq) { serial.vport, wanted })));
        OK(ASK(d, ETHERNET, QUERY_FILTER_STATE, 1, HANDLE(nic.port.handle),
               &to_guest));
        g_assert_cmpuint(to_guest, ==, wanted);
        fake_receive(d, frame, sizeof(frame));
        g_assert_cmpuint(nic_poll(&nic, &nic.rq, NULL), ==,
                         wanted ? 0 : MANA_CQE_RX_OK);
    }

    OK(TELL(d, HWC, GENERATE_RESET_EQE, &reset));
    do {
        g_assert_true(queue_poll_eq(d, &d->hwc[MANA_HWC_EQ], &entry));
    } while ((entry.trailer & 0xff) != MANA_EQE_RESET_REQUEST);
    g_assert_cmpuint(le32_to_cpu(entry.word), ==, 1);
    g_assert_cmphex(TELL(d, NONE, LIST_DEVICES, WORD(0)), ==, NO_RESPONSE);
}

static void test_report_rate(void)
{
    Driver *d = fake_start();

    for (int i = 0; i < 1000; i++) {
        driver_ring(d, 0, 0x100, 0);
    }
    g_assert_cmpuint(d->bus->violations.length, ==, 20);
    g_assert_cmpuint(d->bus->errors, ==, 1000);
    forgive(d);
    bus_wait(d->bus, 1000 * MS);
    driver_ring(d, 0, 0x100, 0);
    g_assert_cmpint(qdict_get_int(d->bus->violations.head->data, "withheld"),
                    ==, 980);
    expect(d, "doorbell-target", "0x100");
}

static void test_idle(void)
{
    Driver *d = fake_start();
    Nic nic = nic_open(d);

    nic_fill(&nic, &nic.rq, 8, 100);
    nic_post_plain(&nic, 60);
    bus_wait(d->bus, MS);
    g_assert_cmpint(d->bus->wake_at, ==, INT64_MAX);
}

void add_channel_tests(void)
{
    add_scenario("channel/bootstrap", test_bootstrap);
    add_scenario("channel/response-size", test_response_size);
    add_scenario("channel/capabilities", test_capabilities);
    add_scenario("channel/bad-commands", test_bad_commands);
    add_scenario("channel/no-response-buffer", test_no_response_buffer);
    add_scenario("channel/depth/overtaking", test_answers_overtake);
    add_scenario("channel/depth/exceeded", test_beyond_depth);
    add_scenario("channel/depth/repeats", test_second_answer_is_not_owed);
    add_scenario("channel/depth/rebuild", test_rebuild_forgets_answers);
    add_scenario("channel/ledger", test_ledger);
    add_scenario("channel/pf", test_pf);
    add_scenario("channel/request-fields", test_request_fields);
    add_scenario("channel/paravisor", test_paravisor);
    add_scenario("channel/idle", test_idle);
    add_test("channel/report-rate", test_report_rate);
}
