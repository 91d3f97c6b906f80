/*
 * MANA unit tests: levels of firmware, host mode, and a user's commands
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qobject/qstring.h"
#include "hw/net/mana/nic/canned_list.h"
#include "hw/net/mana/nic/fault_plan.h"
#include "frames.h"

static ManaConfig level_config(ManaFirmwareLevel level)
{
    ManaConfig config = fake_config();

    config.firmware = level;
    return config;
}

static void assert_caps(ManaConfig config, uint64_t gdma, uint64_t ethernet,
                        uint64_t rdma)
{
    const ManaVerifyVersionReq request = { LE64(1), LE64(1) };
    Driver *d = fake_start_with(config);
    ManaVerifyVersionResp version;
    ManaDevConfigResp device;
    ManaAdapterCapResp caps;

    OK(ASK(d, NONE, VERIFY_VF_DRIVER_VERSION, 1, &request, &version));
    OK(ASK(d, ETHERNET, QUERY_DEV_CONFIG, 1, WORD(0), &device));
    OK(ASK(d, RDMA, GET_ADAPTER_CAP, 1, WORD(0), &caps));
    g_assert_cmphex(le64_to_cpu(version.flags[0]), ==, gdma);
    g_assert_cmphex(le64_to_cpu(device.flags[0]), ==, ethernet);
    g_assert_cmphex(le64_to_cpu(caps.features), ==, rdma);
    fake_finish();
}

static void test_capability_bits(void)
{
    ManaConfig config = fake_config();
    Driver *d;
    uint64_t region;

    assert_caps(level_config(MANA_FIRMWARE_OLDEST), 0x5, 0, 0);
    assert_caps(level_config(MANA_FIRMWARE_OLDER), 0xd, 0, 0x10);
    assert_caps(config, 0x1d, 0x20, 0x70);
    assert_caps(level_config(MANA_FIRMWARE_NEWEST), 0x801d, 0x20, 0x8c2f0);

    config.caps_clear[MANA_CAPS_GDMA] = 0x10;
    config.caps_set[MANA_CAPS_ETHERNET] = 1ULL << 63;
    config.caps_clear[MANA_CAPS_RDMA] = 0x40;
    assert_caps(config, 0xd, 1ULL << 63 | 0x20, 0x30);
    d = fake_start_with(config);
    REFUSED(d, driver_try_region(d, layout_random(d, 10), &region),
            "region-page-type", "");
}

static void test_oldest(void)
{
    Driver *d = fake_start_with(level_config(MANA_FIRMWARE_OLDEST));
    Nic nic = nic_open(d);
    ManaDevConfigResp device;

    OK(ASK(d, ETHERNET, QUERY_DEV_CONFIG, 1, WORD(0), &device));
    g_assert_cmpuint(device.max_frame, ==, 0);
    g_assert_cmpuint(device.link_mbps, ==, 0);
    g_assert_cmphex(ASK(d, ETHERNET, QUERY_DEV_CONFIG, 3, WORD(0), &device), ==,
                    0xc00000bb);
    g_assert_cmpuint(le16_to_cpu(d->reply.response.version), ==, 2);
    expect_note(d, "refused", "command", "QUERY_DEV_CONFIG");
    g_assert_cmphex(TELL(d, ETHERNET, QUERY_PHY_STAT, WORD(0)), ==,
                    MANA_STATUS_UNSUPPORTED);

    nic_post_plain(&nic, 1518);
    g_assert_cmpuint(nic_poll(&nic, &nic.sq, NULL), ==, MANA_CQE_TX_OK);
    nic_post_plain(&nic, 1519);
    g_assert_cmpuint(nic_poll(&nic, &nic.sq, NULL), ==, MANA_CQE_TX_TOO_LONG);
    expect(d, "tx-length", "1519");
}

static void test_cleared_rdma_bits(void)
{
    ManaConfig config = fake_config();
    Endpoint self;
    Entry entry;
    Driver *d;
    Pd pd;
    Qp qp;

    config.caps_clear[MANA_CAPS_RDMA] = MANA_RDMA_FEATURE_ERROR_CQES |
                                        MANA_RDMA_FEATURE_DEVICE_COUNTERS;
    d = fake_start_with(config);
    self = rdma_start(d, false, true);
    g_assert_cmphex(TELL(d, RDMA, QUERY_DEVICE_COUNTERS,
                         &(ManaHandleBody) { LE64(d->adapter) }), ==,
                    MANA_STATUS_UNSUPPORTED);

    pd = driver_pd(d, 0);
    qp_create(d, &qp, QP_RC, &pd, driver_page(d, 1));
    qp_connect(d, &qp, &self, &qp, &self, 0);
    queue_post_receive(d, &qp.rq, &(Sge) { 0 }, 1);
    OK(qp_modify(d, &qp, MANA_QP_ERROR, 0, (ManaSetQpStateReq) { 0 }));
    bus_wait(d->bus, MS);
    g_assert_false(queue_poll_cq(d, &qp.receive_cq.queue, &entry));
}

static void test_refusals_hide_no_other_line(void)
{
    Driver *d = fake_start_with(level_config(MANA_FIRMWARE_OLDEST));
    Nic nic = nic_open(d);

    for (int i = 0; i < 30; i++) {
        TELL(d, ETHERNET, QUERY_PHY_STAT, WORD(0));
    }
    fake_faults(d, "[{'point': 'tx-completion', 'action': 'set-type', "
                "'value': 42}]");
    nic_post_plain(&nic, 60);
    nic_poll(&nic, &nic.sq, NULL);
    expect_note(d, "queue-disabled", "cause", "fault");
}

static void test_targets_of_a_vf(void)
{
    Driver *d = fake_start_with(level_config(MANA_FIRMWARE_NEWEST));

    g_assert_cmpuint(d->oob.target_rq, !=, 0);
    d->oob.target_rq = 0;
    OK(TELL(d, NONE, LIST_DEVICES, WORD(0)));
    expect(d, "hwc-oob", "target-rq 0");
    d->oob.target_cq = 0;
    OK(TELL(d, NONE, LIST_DEVICES, WORD(0)));
    g_assert_cmpuint(fake_start()->oob.target_rq, ==, 0);
}

static void test_short_table(void)
{
    ManaConfig config = fake_config();
    ManaMaxResourcesResp resources;
    Driver *d;
    Queue eq;

    config.msix_table = 2;
    d = fake_start_with(config);
    OK(ASK(d, NONE, QUERY_MAX_RESOURCES, 1, WORD(0), &resources));
    g_assert_cmpuint(le32_to_cpu(resources.vectors), ==, config.queues + 1);
    queue_init(d, &eq, 8192, 0, d->eq.page);
    REFUSED(d, queue_try_create_eq(d, &eq, 2), "command-field", "vector 2");
}

static void test_host_mode(void)
{
    ManaConfig config = fake_config();
    ManaDevConfigResp device;
    Driver *d;

    config.mode = MANA_MODE_PF;
    config.host_mode = true;
    config.ports = 3;
    d = fake_start_with(config);
    OK(ASK(d, ETHERNET, QUERY_DEV_CONFIG, 3, WORD(0), &device));
    g_assert_cmpuint(device.host_mode, ==, 1);
    g_assert_cmpuint(le16_to_cpu(device.ports), ==, 3);
    g_assert_cmpuint(port_open(d, 2, NULL, 0).offset, !=,
                     port_open(d, 1, NULL, 0).offset);
    g_assert_cmphex(TELL(d, ETHERNET, REGISTER_HW_PORT, WORD(0)), ==,
                    MANA_STATUS_UNSUPPORTED);
}

static void assert_error_says(Error *error, const char *words)
{
    g_assert_nonnull(error);
    if (!strstr(error_get_pretty(error), words)) {
        g_error("'%s' lacks '%s'", error_get_pretty(error), words);
    }
    error_free(error);
}

static void assert_contradicts(ManaConfig config, const char *words)
{
    Error *error = NULL;

    g_assert_false(mana_config_check(&config, &error));
    assert_error_says(error, words);
}

static void test_contradictions(void)
{
    ManaConfig config = level_config(MANA_FIRMWARE_OLDEST);

    config.host_mode = true;
    assert_contradicts(config, "add mode=pf");
    config.mode = MANA_MODE_PF;
    assert_contradicts(config, "choose a newer level");
    config.caps_set[MANA_CAPS_RDMA] = 1;
    assert_contradicts(config, "cannot tell a driver of 'rdma-caps-set'");
    config.max_frame = 2000;
    assert_contradicts(config, "leave out 'max-frame'");
    config.caps_set[MANA_CAPS_RDMA] = 3;
    config.caps_clear[MANA_CAPS_RDMA] = 6;
    assert_contradicts(config, "'rdma-caps-clear' both have 0x2");
}

static ManaCannedList *parse_text(const char *text, Error **errp)
{
    g_autoptr(QString) string = qstring_from_str(text);

    return mana_canned_parse(QOBJECT(string), errp);
}

static void test_canned(void)
{
    static ManaCannedList list;
    g_autofree ManaCannedList *parsed = parse_text(
        "\xef\xbb\xbf[{'Code': '0x20020', 'name': 'QUERY_HEAT',\r\n"
        "'versions': [1, 3], 'Reply_Version': 2, 'reply': '2A 00 0001'},\r\n"
        "{'code': 29, 'versions': [2], 'status': '0xc0000001'}]", &error_abort);
    g_autoptr(GByteArray) stream = NULL;
    g_autoptr(QList) plan = NULL;
    ManaConfig config = fake_config();
    Error *error = NULL;
    uint64_t reply;
    Driver *d;

    list = *parsed;
    config.canned = &list;
    d = fake_start_with(config);
    OK(driver_command(d, MANA_FUNCTION_ETHERNET, 0x20020, 3, "abc", 3, &reply,
                      sizeof(reply)));
    g_assert_cmphex(le64_to_cpu(reply), ==, 0x0100002a);
    g_assert_cmpuint(le16_to_cpu(d->reply.response.version), ==, 2);
    expect_note(d, "request", "body", "YWJj");
    expect_note(d, "request", "command", "QUERY_HEAT");
    g_assert_cmphex(driver_command(d, MANA_FUNCTION_ETHERNET, 0x20020, 2, "", 0,
                                   NULL, 0), ==, 0xc00000bb);
    g_assert_cmphex(ASK(d, NONE, CREATE_PD, 2, WORD(0), &reply), ==,
                    0xc0000001);
    OK(TELL(d, NONE, CREATE_PD, WORD(0)));

    fake_faults(d, "[{'command': '0x20020', 'version': 1, 'action': 'fail'}]");
    g_assert_cmphex(driver_command(d, MANA_FUNCTION_ETHERNET, 0x20020, 1, "", 0,
                                   NULL, 0), ==, MANA_STATUS_NO_RESOURCES);
    plan = mana_fault_plan_format(&d->bus->nic.core.plan);
    g_assert_cmpstr(qdict_get_str(qobject_to(QDict, qlist_peek(plan)),
                                  "command"), ==, "0x20020");

    stream = fake_save(d->bus);
    g_assert_false(fake_load(fake_start()->bus, stream, &error));
    assert_error_says(error, "but now has commands=;");
}

static void test_canned_refusals(void)
{
    static const char *const cases[][2] = {
        { "[{'code': 1}", "commands: " },
        { "{'code': 1}", "must be a list" },
        { "[{'code': 1}, 2]", "commands[1]: a command must be an object" },
        { "[{'code': 0}]", "'code' must be a whole number" },
        { "[{'code': 1, 'replay': ''}]", "the nearest is 'reply'" },
        { "[{'code': 1, 'reply': '1 2'}]", "two hexadecimal digits" },
        { "[{'code': 1, 'reply': 12}]", "two hexadecimal digits" },
        { "[{'code': 1, 'versions': 1}]", "must be a list, such as [1, 2]" },
        { "[{'code': 1, 'versions': [32]}]", "from 1 to 31" },
        { "[{'code': 1, 'name': 'a\\n'}]", "'name' must be" },
        { "[{'code': 1}, {'code': 1, 'versions': [2]}]", "an earlier entry" },
    };

    for (unsigned i = 0; i < ARRAY_SIZE(cases); i++) {
        Error *error = NULL;

        g_assert_null(parse_text(cases[i][0], &error));
        assert_error_says(error, cases[i][1]);
    }
}

static void test_canned_round_trip(void)
{
    g_autofree ManaCannedList *list = g_new0(ManaCannedList, 1);
    g_autofree ManaCannedList *again = NULL;
    g_autoptr(QList) formatted = NULL;

    for (; list->count < MANA_MAX_CANNED; list->count++) {
        ManaCanned *command = &list->commands[list->count];

        command->name[0] = (char)('a' + list->count);
        command->code = (1 + random_below(1 << 20)) << 4 | list->count;
        command->versions = (1 + random_below(INT32_MAX)) << 1;
        command->status = random_below(UINT32_MAX);
        command->reply_version = 1 + random_below(UINT16_MAX);
        command->reply_size = list->count ? random_below(100) :
                                            MANA_CANNED_REPLY_MAX;
        fill_random(command->reply, command->reply_size);
    }
    formatted = mana_canned_format(list);
    again = mana_canned_parse(QOBJECT(formatted), &error_abort);
    g_assert_cmpmem(again->commands, sizeof(again->commands), list->commands,
                    sizeof(list->commands));
}

void add_firmware_tests(void)
{
    add_scenario("firmware/capability-bits", test_capability_bits);
    add_scenario("firmware/oldest", test_oldest);
    add_scenario("firmware/cleared-rdma-bits", test_cleared_rdma_bits);
    add_test("firmware/many-refusals", test_refusals_hide_no_other_line);
    add_scenario("firmware/targets-of-a-vf", test_targets_of_a_vf);
    add_scenario("firmware/short-table", test_short_table);
    add_scenario("firmware/host-mode", test_host_mode);
    add_scenario("firmware/canned", test_canned);
    add_test("firmware/contradictions", test_contradictions);
    add_test("firmware/canned-refusals", test_canned_refusals);
    add_test("firmware/canned-round-trip", test_canned_round_trip);
}
