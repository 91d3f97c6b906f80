/*
 * MANA: the log of every command, reply and event
 *
 * Unlike the report, it has no limit on its rate. It keeps nothing itself, so
 * only the bounded backlog of its chardev takes memory.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/bswap.h"
#include "hw/net/mana/hwc.h"
#include "hw/net/mana/layout/layout.h"
#include "hw/net/mana/base/core.h"
#include "hw/net/mana/base/log.h"

static JSONWriter *start_log_line(const ManaCore *core, const char *kind,
                                  const char *name)
{
    JSONWriter *line = json_writer_new(false);

    json_writer_start_object(line, NULL);
    json_writer_str(line, "kind", kind);
    json_writer_str(line, "name", name ?: "unknown");
    json_writer_uint64(line, "time-ns", mana_cycles_to_ns(core, core->now));
    return line;
}

/* The bytes go too, for the fields that no table knows yet. */
static void finish_log_line(ManaCore *core, JSONWriter *line,
                            const ManaLayout *layout, unsigned version,
                            const void *body, size_t size)
{
    g_autofree char *base64 = g_base64_encode(body, size);

    mana_layout_decode(layout, version, body, size, line, "fields");
    json_writer_str(line, "body", base64);
    json_writer_int64(line, "version", MANA_LOG_VERSION);
    json_writer_end_object(line);
    mana_host_log(core, json_writer_get(line));
    json_writer_free(line);
}

void mana_log_bootstrap(ManaCore *core, const void *aperture)
{
    if (core->config.command_log) {
        const ManaLayout *layout =
            mana_layout_find(MANA_LAYOUT_COMMON, MANA_COMMON_BOOTSTRAP);

        finish_log_line(core, start_log_line(core, "bootstrap", layout->name),
                        layout, 1, aperture, MANA_SMC_SIZE);
    }
}

static void write_message(ManaCore *core, ManaLayoutKind kind,
                          const uint8_t *message, size_t size)
{
    bool is_reply = kind == MANA_LAYOUT_REPLY;
    size_t start = is_reply ? sizeof(ManaResponseHeader) :
                              sizeof(ManaRequestHeader);
    ManaResponseHeader header = { 0 };
    const ManaLayout *layout;
    const ManaCanned *canned;
    JSONWriter *line;

    /* Both headers begin alike. A short buffer may have cut a reply's. */
    memcpy(&header, message, MIN(size, sizeof(header)));
    start = MIN(start, size);
    layout = mana_layout_find(kind, le32_to_cpu(header.response.code));
    canned = mana_canned_find(core->config.canned,
                              le32_to_cpu(header.response.code), UINT32_MAX);

    line = start_log_line(core, mana_layout_kind_names[kind],
                          layout ? layout->name : canned ? canned->name : NULL);
    mana_layout_decode(mana_layout_find(MANA_LAYOUT_COMMON, is_reply ?
                                        MANA_COMMON_REPLY_HEADER :
                                        MANA_COMMON_REQUEST_HEADER),
                       1, message, start, line, "header");
    if (is_reply && mana_status_is_failure(le32_to_cpu(header.status))) {
        layout = NULL;
    }
    finish_log_line(core, line, layout, le16_to_cpu(header.response.version),
                    message + start, size - start);
}

void mana_log_request(ManaCore *core, const void *message, size_t size)
{
    if (core->config.command_log) {
        write_message(core, MANA_LAYOUT_REQUEST, message, size);
    }
}

void mana_log_reply(ManaCore *core, const void *message, size_t size)
{
    if (core->config.command_log) {
        write_message(core, MANA_LAYOUT_REPLY, message, size);
    }
}

void mana_log_event(ManaCore *core, uint32_t eq_id, uint8_t type,
                    const void *payload, size_t size)
{
    if (core->config.command_log) {
        const ManaLayout *layout = mana_layout_find(MANA_LAYOUT_EVENT, type);
        JSONWriter *line = start_log_line(core, "event",
                                          layout ? layout->name : NULL);

        json_writer_uint64(line, "eq", eq_id);
        finish_log_line(core, line, layout, 1, payload, size);
    }
}
