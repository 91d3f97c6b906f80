/*
 * MANA: finding, checking and counting commands
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/bswap.h"
#include "hw/net/mana/rdma.h"
#include "hw/net/mana/layout/layout.h"
#include "hw/net/mana/base/core.h"
#include "hw/net/mana/hwc/command.h"
#include "hw/net/mana/trace.h"

const ManaCommandInfo *mana_command_at(ManaCommandSets sets, unsigned index)
{
    for (; *sets; sets++) {
        for (const ManaCommandInfo *info = *sets; info->name; info++) {
            if (!index--) {
                return info;
            }
        }
    }
    return NULL;
}

const ManaCommandInfo *mana_command_find(ManaCommandSets sets, uint32_t code)
{
    for (; *sets; sets++) {
        for (const ManaCommandInfo *info = *sets; info->name; info++) {
            if (info->code == code) {
                return info;
            }
        }
    }
    return NULL;
}

uint32_t mana_command_bad_field(ManaCore *core, const char *field,
                                uint64_t value, const char *due)
{
    mana_report(core, MANA_RULE_COMMAND_FIELD, MANA_FIELDS({ field, value }),
                "%s %" PRIu64 " was sent where %s was due", field, value, due);
    return MANA_STATUS_INVALID;
}

uint32_t mana_command_too_early(ManaCore *core, const char *needed)
{
    mana_report(core, MANA_RULE_COMMAND_ORDER, NULL,
                "%s was sent where %s was due first", core->checker.command,
                needed);
    return MANA_STATUS_INVALID;
}

static void record_command(ManaCore *core, const ManaCommandInfo *info,
                           uint32_t code, const ManaCommand *command,
                           uint32_t status)
{
    ManaCommands *log = core->commands;
    ManaCommandRecord *entry = &log->history[log->served++ % MANA_HISTORY];

    *entry = (ManaCommandRecord) {
        .code = code,
        .version = command->version,
        .status = status,
        .cycle = core->now,
    };
    memcpy(entry->body, command->request, sizeof(entry->body));

    for (unsigned i = 0; info && i < MANA_MAX_COMMANDS; i++) {
        ManaCommandStats *stats = &log->stats[i];

        if (!stats->code || stats->code == code) {
            stats->code = code;
            stats->versions |= 1U << MIN(command->version, 31);
            stats->count++;
            stats->failed += mana_status_is_failure(status);
            return;
        }
    }
}

static bool check_sizes(ManaCore *core, const ManaRequestHeader *header,
                        size_t size, size_t min_size)
{
    uint32_t stated = le32_to_cpu(header->request.size);
    uint32_t expected = le32_to_cpu(header->expected.size);
    const char *name = core->checker.command;

    if (size < min_size) {
        mana_report(core, MANA_RULE_COMMAND_SIZE, MANA_FIELDS({ "size", size }),
                    "%s has %zu bytes, where at least %zu were due", name, size,
                    min_size);
    } else if (stated != size) {
        mana_report(core, MANA_RULE_COMMAND_SIZE,
                    MANA_FIELDS({ "size", stated }),
                    "the header of %s has size %u, where the %zu bytes that "
                    "were sent were due", name, stated, size);
    } else if (expected < sizeof(ManaResponseHeader) ||
               expected > MANA_HWC_MESSAGE_SIZE) {
        mana_report(core, MANA_RULE_COMMAND_SIZE,
                    MANA_FIELDS({ "size", expected }),
                    "%s asks for a response of %u bytes, where %zu to %d were "
                    "due", name, expected, sizeof(ManaResponseHeader),
                    MANA_HWC_MESSAGE_SIZE);
    } else {
        return true;
    }
    return false;
}

/* No driver can know what a host lacks without asking, so it breaks no rule. */
static uint32_t refuse_command(ManaCore *core, const ManaCommand *command,
                               uint32_t code, uint32_t status)
{
    mana_remark(core, MANA_REMARK_REFUSED, NULL, NULL,
                MANA_FIELDS({ "code", code },
                            { "request-version", command->version },
                            { "status", status }),
                "this firmware does not have %s 0x%x",
                status == MANA_STATUS_BAD_VERSION ? "that version of command" :
                                                    "command", code);
    return status;
}

/* A code's upper half names the function that serves it, unless all do. */
static uint32_t check_function(ManaCore *core, const ManaCommandInfo *info,
                               ManaFunction function)
{
    ManaFunction due = info->code >> 16;

    if (due == MANA_FUNCTION_NONE || due == function) {
        return MANA_STATUS_OK;
    }
    if (function == MANA_FUNCTION_ETHERNET && info->may_reach_ethernet) {
        return MANA_STATUS_UNSUPPORTED;
    }
    return mana_command_bad_field(core, "function", function,
                                  due == MANA_FUNCTION_RDMA ? "3" : "2");
}

static uint32_t run_canned(ManaCore *core, const ManaCanned *canned,
                           const ManaRequestHeader *header,
                           const ManaCommand *command)
{
    g_autofree char *body = g_base64_encode(command->request, command->size);

    mana_remark(core, MANA_REMARK_REQUEST, "body", body,
                MANA_FIELDS({ "code", canned->code },
                            { "request-version", command->version },
                            { "function", le16_to_cpu(header->function) },
                            { "reply-size",
                              le32_to_cpu(header->expected.size) }),
                "%s was sent, with %zu bytes after its header", canned->name,
                command->size);
    if (!check_sizes(core, header, sizeof(*header) + command->size, 0)) {
        return MANA_STATUS_INVALID;
    }
    memcpy(command->response, canned->reply, canned->reply_size);
    return canned->status;
}

static uint32_t run_command(ManaCore *core, const ManaCommandInfo *info,
                            const ManaRequestHeader *header,
                            const ManaCommand *command)
{
    uint32_t code = le32_to_cpu(header->request.code), status;
    const ManaVersions *newest = mana_firmware_versions(&core->config, code);

    if (!info && mana_canned_find(core->config.canned, code, UINT32_MAX)) {
        return refuse_command(core, command, code, MANA_STATUS_BAD_VERSION);
    }
    if (!info) {
        mana_report(core, MANA_RULE_COMMAND_UNKNOWN,
                    MANA_FIELDS({ "code", code }),
                    "command 0x%x was sent, which the model does not serve",
                    code);
        return MANA_STATUS_UNSUPPORTED;
    }
    if (!newest->request || command->version > newest->request) {
        return refuse_command(core, command, code, newest->request ?
                              MANA_STATUS_BAD_VERSION :
                              MANA_STATUS_UNSUPPORTED);
    }
    if (!check_sizes(core, header, sizeof(*header) + command->size,
                     sizeof(*header) + info->min_size)) {
        return MANA_STATUS_INVALID;
    }
    status = check_function(core, info, command->function) ?:
             info->run(core, command);
    mana_layout_clear_newer(mana_layout_find(MANA_LAYOUT_REPLY, code),
                            newest->response, command->response);
    return status;
}

static uint16_t newest_response(const ManaCore *core, const ManaCanned *canned,
                                const ManaCommandInfo *info)
{
    const ManaVersions *newest;

    if (canned || !info) {
        return canned ? canned->reply_version : 1;
    }
    newest = mana_firmware_versions(&core->config, info->code);
    return MAX(MIN(info->response_version, newest->response), 1);
}

/*
 * Handlers fill in the newest response. Drivers refuse one that is shorter or
 * longer than theirs, so it is then cut or padded to the size they asked for.
 */
size_t mana_command_serve(ManaCore *core, const void *request, size_t size,
                          void *response, uint32_t forced_status)
{
    const ManaRequestHeader *header = request;
    ManaResponseHeader *reply = memset(response, 0, MANA_HWC_MESSAGE_SIZE);
    uint32_t code = le32_to_cpu(header->request.code);
    uint16_t function = le16_to_cpu(header->function);
    const ManaCommandInfo *info = mana_command_find(core->commands->sets, code);
    const ManaCommand command = {
        .request = header + 1,
        .size = size - sizeof(*header),
        .version = le16_to_cpu(header->request.version),
        .function = function < MANA_FUNCTIONS ? function : MANA_FUNCTION_NONE,
        .response = reply + 1,
    };
    const ManaCanned *canned = mana_canned_find(
        core->config.canned, code,
        command.version <= MANA_CANNED_VERSION_MAX ? 1U << command.version : 0);
    uint16_t version = MIN(le16_to_cpu(header->expected.version),
                           newest_response(core, canned, info));
    uint32_t status;

    core->checker.command = canned ? canned->name : info ? info->name : NULL;
    status = forced_status ? forced_status :
             canned ? run_canned(core, canned, header, &command) :
                      run_command(core, info, header, &command);
    trace_mana_command(core->checker.command ?: "unknown", code,
                       command.version, status);
    core->checker.command = NULL;
    record_command(core, info, code, &command, status);

    size = MAX(sizeof(*reply), MIN(le32_to_cpu(header->expected.size),
                                   MANA_HWC_MESSAGE_SIZE));
    *reply = (ManaResponseHeader) {
        .response = {
            .code = header->expected.code,
            .version = cpu_to_le16(version),
            .id = header->request.id,
            .size = cpu_to_le32(size),
        },
        .function = header->function,
        .instance = header->instance,
        .activity = header->activity,
        .status = cpu_to_le32(status),
    };
    return size;
}

static const VMStateDescription vmstate_mana_command_stats = {
    .name = "mana/command-stats",
    .version_id = 1,
    .fields = (const VMStateField[]) {
        VMSTATE_UINT32(code, ManaCommandStats),
        VMSTATE_UINT32(versions, ManaCommandStats),
        VMSTATE_UINT64(count, ManaCommandStats),
        VMSTATE_UINT64(failed, ManaCommandStats),
        VMSTATE_END_OF_LIST()
    },
};

static const VMStateDescription vmstate_mana_command_record = {
    .name = "mana/command-record",
    .version_id = 1,
    .fields = (const VMStateField[]) {
        VMSTATE_UINT32(code, ManaCommandRecord),
        VMSTATE_UINT32(version, ManaCommandRecord),
        VMSTATE_UINT32(status, ManaCommandRecord),
        VMSTATE_UINT64(cycle, ManaCommandRecord),
        VMSTATE_BUFFER(body, ManaCommandRecord),
        VMSTATE_END_OF_LIST()
    },
};

const VMStateDescription vmstate_mana_command_log = {
    .name = "mana/command-log",
    .version_id = 1,
    .fields = (const VMStateField[]) {
        VMSTATE_STRUCT_ARRAY(stats, ManaCommands, MANA_MAX_COMMANDS, 1,
                             vmstate_mana_command_stats, ManaCommandStats),
        VMSTATE_STRUCT_ARRAY(history, ManaCommands, MANA_HISTORY, 1,
                             vmstate_mana_command_record, ManaCommandRecord),
        VMSTATE_UINT64(served, ManaCommands),
        VMSTATE_END_OF_LIST()
    },
};
