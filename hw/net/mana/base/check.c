/*
 * MANA: reporting the rules that a driver breaks
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/log.h"
#include "qobject/json-writer.h"
#include "hw/net/mana/base/core.h"
#include "hw/net/mana/trace.h"

/* For each rule, and each kind of remark, in each second of guest time */
#define LINES_PER_SECOND 20

static void finish_report_line(ManaCore *core, JSONWriter *line,
                               const char *message, const ManaField *fields)
{
    json_writer_str(line, "message", message);
    for (; fields && fields->name; fields++) {
        json_writer_uint64(line, fields->name, fields->value);
    }
    if (core->checker.command) {
        json_writer_str(line, "command", core->checker.command);
    }
    json_writer_uint64(line, "time-ns",
                       mana_cycles_to_ns(core, core->now));
    json_writer_int64(line, "version", MANA_REPORT_VERSION);
    json_writer_end_object(line);
    mana_host_report(core, json_writer_get(line));
}

void mana_note(ManaCore *core, const char *kind, const ManaField *fields,
               const char *message)
{
    g_autoptr(JSONWriter) line = json_writer_new(false);

    json_writer_start_object(line, NULL);
    json_writer_str(line, "kind", kind);
    finish_report_line(core, line, message, fields);
}

static bool within_rate(ManaCore *core, ManaRate *rate)
{
    uint64_t second = core->clock / core->config.clock_mhz / 1000000;

    if (rate->second != second) {
        rate->second = second;
        rate->lines = 0;
    }
    if (rate->lines == LINES_PER_SECOND) {
        rate->withheld++;
        return false;
    }
    rate->lines++;
    return true;
}

static void tell_withheld(JSONWriter *line, ManaRate *rate)
{
    if (rate->withheld) {
        json_writer_uint64(line, "withheld", rate->withheld);
        rate->withheld = 0;
    }
}

void mana_remark(ManaCore *core, ManaRemark kind, const char *key,
                 const char *text, const ManaField *fields,
                 const char *format, ...)
{
    static const char *const names[MANA_REMARKS] = {
        "queue-disabled", "refused", "request",
    };
    ManaRate *rate = &core->checker.remark_rate[kind];
    g_autoptr(JSONWriter) line = NULL;
    g_autofree char *message = NULL;
    va_list args;

    if (!within_rate(core, rate)) {
        return;
    }
    va_start(args, format);
    message = g_strdup_vprintf(format, args);
    va_end(args);

    line = json_writer_new(false);
    json_writer_start_object(line, NULL);
    json_writer_str(line, "kind", names[kind]);
    if (key) {
        json_writer_str(line, key, text);
    }
    tell_withheld(line, rate);
    finish_report_line(core, line, message, fields);
}

static void remember_violation(ManaChecker *checker, ManaRule rule,
                               const ManaField *fields)
{
    unsigned count = 0;

    for (; fields && fields[count].name && count < MANA_MAX_FIELDS; count++) {
        checker->last_fields[count] = fields[count];
    }
    checker->last_fields[count].name = NULL;
    checker->last_rule = rule;
    checker->counts[rule]++;
}

void mana_report(ManaCore *core, ManaRule rule, const ManaField *fields,
                 const char *format, ...)
{
    const ManaRuleInfo *info = &mana_rules[rule];
    const char *severity = info->is_error ? "error" : "warning";
    g_autoptr(JSONWriter) line = NULL;
    g_autofree char *message = NULL;
    va_list args;

    remember_violation(&core->checker, rule, fields);
    if (!within_rate(core, &core->checker.rate[rule])) {
        if (info->is_error) {
            mana_host_violation(core, info->id, NULL);
        }
        return;
    }

    va_start(args, format);
    message = g_strdup_vprintf(format, args);
    va_end(args);
    trace_mana_violation(info->id, message);
    qemu_log_mask(LOG_GUEST_ERROR, "mana: %s: %s: %s\n", severity, info->id,
                  message);

    line = json_writer_new(false);
    json_writer_start_object(line, NULL);
    json_writer_str(line, "rule", info->id);
    json_writer_str(line, "severity", severity);
    tell_withheld(line, &core->checker.rate[rule]);
    finish_report_line(core, line, message, fields);

    if (info->is_error) {
        mana_host_violation(core, info->id, message);
    }
}
