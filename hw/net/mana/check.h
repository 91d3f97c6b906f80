/*
 * MANA: reporting the rules that a driver breaks
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_NET_MANA_CHECK_H
#define HW_NET_MANA_CHECK_H

#include "migration/vmstate.h"
#include "host.h"

typedef enum ManaRule {
#define RULE(constant, id, severity, invariant) MANA_RULE_##constant,
#include "rules.c.inc"
#undef RULE
    MANA_RULES
} ManaRule;

typedef struct ManaRuleInfo {
    const char *id;
    const char *invariant;
    bool is_error;
} ManaRuleInfo;

/* Counters migrate, so there is room for rules yet to come. */
#define MANA_MAX_RULES 96
QEMU_BUILD_BUG_ON(MANA_RULES > MANA_MAX_RULES);

typedef struct ManaChecker {
    uint64_t counts[MANA_MAX_RULES];
    struct {
        uint64_t second;
        uint64_t withheld;
        unsigned lines;
    } rate[MANA_RULES];
    const char *command;    /* the one being served, if any */
} ManaChecker;

/* An offending value */
typedef struct ManaField {
    const char *name;
    uint64_t value;
} ManaField;

#define MANA_FIELDS(...) ((const ManaField[]) { __VA_ARGS__, { NULL, 0 } })

/* Of the report's lines, and of the "state" property */
#define MANA_REPORT_VERSION 1

extern const ManaRuleInfo mana_rules[MANA_RULES];

/* The message is one sentence: what was sent, and what was due. */
void mana_report(ManaCore *core, ManaRule rule, const ManaField *fields,
                 const char *format, ...) G_GNUC_PRINTF(4, 5);

/* A line that is no violation */
void mana_note(ManaCore *core, const char *kind, const ManaField *fields,
               const char *message);

#endif
