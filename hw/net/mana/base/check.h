/*
 * MANA: reporting the rules that a driver breaks
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_NET_MANA_BASE_CHECK_H
#define HW_NET_MANA_BASE_CHECK_H

#include "migration/vmstate.h"
#include "hw/net/mana/base/host.h"

/* Counters migrate in this order, so a new rule goes at the end. */
typedef enum ManaRule {
    MANA_RULE_REGION_PAGE_TYPE,
    MANA_RULE_REGION_EXTENT,
    MANA_RULE_REGION_PAGE_COUNT,
    MANA_RULE_REGION_PAGE_ALIGNMENT,
    MANA_RULE_REGION_PAGE_LIST,
    MANA_RULE_MR_ADDRESS_OFFSET,
    MANA_RULE_QUEUE_REGION_OFFSET,
    MANA_RULE_QUEUE_RING_SIZE,
    MANA_RULE_REGION_INCOMPLETE,
    MANA_RULE_REGION_REUSED,
    MANA_RULE_DOORBELL_PAGE_OWNER,
    MANA_RULE_DOORBELL_TARGET,
    MANA_RULE_DOORBELL_INDEX,
    MANA_RULE_DOORBELL_ORDER,
    MANA_RULE_CQ_DOORBELL_OVERDUE,
    MANA_RULE_CQ_ARM_AHEAD,
    MANA_RULE_CQ_OVERRUN,
    MANA_RULE_OBJECT_UNKNOWN,
    MANA_RULE_OBJECT_IN_USE,
    MANA_RULE_OBJECT_LEAKED,
    MANA_RULE_OBJECT_LIMIT,
    MANA_RULE_DMA_FAULT,
    MANA_RULE_KEY_UNKNOWN,
    MANA_RULE_KEY_DOMAIN,
    MANA_RULE_KEY_RIGHTS,
    MANA_RULE_KEY_RANGE,
    MANA_RULE_REMOTE_ACCESS,
    MANA_RULE_SMC_REQUEST,
    MANA_RULE_HWC_RING_ADDRESS,
    MANA_RULE_HWC_NO_BUFFER,
    MANA_RULE_COMMAND_UNKNOWN,
    MANA_RULE_COMMAND_SIZE,
    MANA_RULE_COMMAND_FIELD,
    MANA_RULE_COMMAND_ORDER,
    MANA_RULE_WQE_SHAPE,
    MANA_RULE_TX_OOB,
    MANA_RULE_TX_LENGTH,
    MANA_RULE_LSO_HEADER_LAYOUT,
    MANA_RULE_STEERING_DEAD_QUEUE,
    MANA_RULE_FENCE_CQ_FULL,
    MANA_RULE_QP_TRANSITION,
    MANA_RULE_RDMA_WQE,
    MANA_RULE_DOORBELL_STALE,
    MANA_RULE_KEY_STALE,
    MANA_RULE_TX_QUEUE,
    MANA_RULE_HWC_OOB,
    MANA_RULE_CQ_ARM_REPEATED,
    MANA_RULE_MODERATION_ZERO,
    MANA_RULE_READ_LIMIT,
    MANA_RULE_HWC_DEPTH,
    MANA_RULE_HWC_ID_REUSED,
    MANA_RULE_FAST_MR,
    MANA_RULES
} ManaRule;

typedef struct ManaRuleInfo {
    const char *id;
    bool is_error;
    const char *invariant;
} ManaRuleInfo;

/* Counters migrate, so there is room for rules yet to come. */
#define MANA_MAX_RULES 96
QEMU_BUILD_BUG_ON(MANA_RULES > MANA_MAX_RULES);

/* An offending value */
typedef struct ManaField {
    const char *name;
    uint64_t value;
} ManaField;

#define MANA_MAX_FIELDS 8

typedef enum ManaRemark {
    MANA_REMARK_QUEUE_DISABLED,
    MANA_REMARK_REFUSED,
    MANA_REMARK_REQUEST,
    MANA_REMARKS
} ManaRemark;

typedef struct ManaRate {
    uint64_t second;
    uint64_t withheld;
    unsigned lines;
} ManaRate;

typedef struct ManaChecker {
    uint64_t counts[MANA_MAX_RULES];
    ManaRate rate[MANA_RULES];
    ManaRate remark_rate[MANA_REMARKS];
    ManaRule last_rule;
    ManaField last_fields[MANA_MAX_FIELDS + 1];
    const char *command;    /* the one being served, if any */
} ManaChecker;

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

/* One that a guest can bring about at will. @key has a @text, if not NULL. */
void mana_remark(ManaCore *core, ManaRemark kind, const char *key,
                 const char *text, const ManaField *fields,
                 const char *format, ...) G_GNUC_PRINTF(6, 7);

#endif
