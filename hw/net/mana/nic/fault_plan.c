/*
 * MANA: the text form of a fault plan
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include <math.h>
#include "qobject/qstring.h"
#include "hw/net/mana/layout/layout.h"
#include "hw/net/mana/base/rows.h"
#include "hw/net/mana/nic/fault_field.h"
#include "hw/net/mana/nic/fault_plan.h"
#include "hw/net/mana/nic/input.h"
#include "hw/net/mana/nic/nic.h"

typedef enum Key {
    KEY_ACTION,
    KEY_COMMAND,
    KEY_REGISTER,
    KEY_POINT,
    KEY_EVENT,
    KEY_QUEUE,
    KEY_NTH,
    KEY_COUNT,
    KEY_PERCENT,
    KEY_SEED,
    KEY_AFTER_MS,
    KEY_MS,
    KEY_VALUE,
    KEY_VERSION,
    KEY_FIELDS,
    KEY_FIELD,
    KEYS,
} Key;
QEMU_BUILD_BUG_ON(KEYS > MANA_INPUT_KEYS_MAX);

static const char *const key_names[KEYS] = {
    "action", "command", "register", "point", "event", "queue", "nth", "count",
    "percent", "seed", "after-ms", "ms", "value", "version", "fields", "field",
};

static const char *const point_names[MANA_POINTS] = {
    [MANA_POINT_TX_WQE] = "tx-wqe",
    [MANA_POINT_TX_COMPLETION] = "tx-completion",
    [MANA_POINT_RX_COMPLETION] = "rx-completion",
    [MANA_POINT_ROCE_FRAME] = "roce-frame",
    [MANA_POINT_HWC_COMPLETION] = "hwc-completion",
    [MANA_POINT_RDMA_COMPLETION] = "rdma-completion",
    [MANA_POINT_HWC_ESTABLISH] = "hwc-establish",
};

static const char *const register_names[MANA_REGISTERS] = {
    "doorbell-offset", "doorbell-page-size", "smc-offset", "sriov-offset",
};

typedef struct ActionRules {
    uint32_t points;        /* where it applies; 0 for anywhere */
    uint32_t allowed;       /* of KEY_MS, KEY_VALUE and KEY_FIELD */
    uint32_t required;
    uint64_t max_value;
    uint64_t default_value;
} ActionRules;

#define AT(point)   BIT(MANA_POINT_##point)
#define MS          BIT(KEY_MS)
#define VALUE       BIT(KEY_VALUE)
#define NAMED_VALUE (VALUE | BIT(KEY_FIELD))
#define COMPLETIONS (AT(TX_COMPLETION) | AT(RX_COMPLETION))

static const ActionRules action_rules[MANA_ACTIONS] = {
    [MANA_ACTION_FAIL] = { AT(COMMAND) | AT(HWC_ESTABLISH), VALUE, 0,
                           UINT32_MAX, MANA_STATUS_NO_RESOURCES },
    [MANA_ACTION_DROP] = { AT(COMMAND) | AT(ROCE_FRAME) | AT(HWC_ESTABLISH) },
    [MANA_ACTION_DELAY] = { AT(COMMAND), MS, MS },
    [MANA_ACTION_SPOIL] = { AT(REGISTER), VALUE, 0, UINT64_MAX, UINT64_MAX },
    [MANA_ACTION_STALL] = { AT(TX_WQE), MS },
    [MANA_ACTION_SET_TYPE] = { COMPLETIONS, VALUE, VALUE,
                               R_MANA_ETH_CQE_TYPE_MASK },
    [MANA_ACTION_SET_LENGTH] = { AT(RX_COMPLETION), VALUE, VALUE, UINT16_MAX },
    [MANA_ACTION_WITHHOLD] = { COMPLETIONS, MS },
    [MANA_ACTION_REORDER] = { AT(ROCE_FRAME) },
    [MANA_ACTION_DUPLICATE] = { AT(COMMAND) | AT(ROCE_FRAME) },
    [MANA_ACTION_SET_FIELD] = { AT(COMMAND) | AT(EVENT) | COMPLETIONS |
                                AT(HWC_COMPLETION) | AT(RDMA_COMPLETION),
                                NAMED_VALUE, NAMED_VALUE, UINT64_MAX },
    [MANA_ACTION_LINK_UP] = { 0, VALUE, 0, MANA_MAX_PORTS - 1 },
    [MANA_ACTION_LINK_DOWN] = { 0, VALUE, 0, MANA_MAX_PORTS - 1 },
    [MANA_ACTION_HWC_TIMEOUT] = { 0, MS, MS },
    [MANA_ACTION_QP_FATAL] = { 0, VALUE, 0, R_MANA_DOORBELL_ID_MASK },
};

#define VERSION_OFFSET  (8 * offsetof(ManaRequestHeader, request.version))
#define BODY_OFFSET     (8 * sizeof(ManaRequestHeader))

static bool add_match(ManaFault *fault, const QObject *value, const char *name,
                      ManaFaultField match, Error **errp)
{
    if (fault->match_count == MANA_FAULT_MATCHES) {
        error_setg(errp, "'version' and 'fields' can have only %d values "
                   "together", MANA_FAULT_MATCHES);
        return false;
    }
    if (!mana_input_convert(value, name, 0, MAKE_64BIT_MASK(0, match.width),
                            &match.value, errp)) {
        return false;
    }
    fault->matches[fault->match_count++] = match;
    return true;
}

static const ManaLayoutField *find_field(const ManaLayout *layout,
                                         const char *name, Error **errp)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    bool has_number = false;
    int index;

    if (!layout) {
        error_setg(errp, "the model knows no field of that command");
        return NULL;
    }
    for (const ManaLayoutField *field = layout->fields; field->name; field++) {
        bool is_number = !field->is_bytes && !field->stride;

        g_ptr_array_add(names, is_number ? (void *)field->name : NULL);
        has_number |= is_number;
    }
    if (!has_number) {
        error_setg(errp, "the %s of %s has no field that is one number",
                   mana_layout_kind_names[layout->kind], layout->name);
        return NULL;
    }
    index = mana_input_match(name, "number field", (const char **)names->pdata,
                             (int)names->len, errp);
    return index < 0 ? NULL : &layout->fields[index];
}

static bool parse_matches(const ManaInput *input, ManaFault *fault,
                          Error **errp)
{
    const ManaLayout *layout = mana_layout_find(MANA_LAYOUT_REQUEST,
                                                fault->subject);
    const QDict *dict = qobject_to(QDict, input->values[KEY_FIELDS]);

    if (input->values[KEY_VERSION] &&
        !add_match(fault, input->values[KEY_VERSION], "version",
                   (ManaFaultField) { VERSION_OFFSET, 16 }, errp)) {
        return false;
    }
    if (input->values[KEY_FIELDS] && !dict) {
        error_setg(errp, "'fields' must be an object, such as {\"type\": 2}");
        return false;
    }
    for (const QDictEntry *e = dict ? qdict_first(dict) : NULL; e;
         e = qdict_next(dict, e)) {
        const ManaLayoutField *field = find_field(layout, qdict_entry_key(e),
                                                  errp);

        if (!field ||
            !add_match(fault, qdict_entry_value(e), field->name,
                       (ManaFaultField) { BODY_OFFSET + field->offset,
                                          field->width }, errp)) {
            return false;
        }
    }
    return true;
}

static bool parse_field(const ManaInput *input, ManaFault *fault, Error **errp)
{
    const QString *text = qobject_to(QString, input->values[KEY_FIELD]);

    return mana_fault_field_parse(fault, text ? qstring_get_str(text) : "",
                                  errp) &&
           mana_input_number(input, KEY_VALUE, 0,
                             MAKE_64BIT_MASK(0, fault->field.width),
                             &fault->field.value, errp);
}

static bool parse_command_name(const ManaInput *input, uint64_t *code,
                               Error **errp)
{
    const char *names[MANA_MAX_COMMANDS];
    int count = 0, index;

    for (; mana_command_at(mana_nic_commands, count); count++) {
        names[count] = mana_command_at(mana_nic_commands, count)->name;
    }
    index = mana_input_name(input, KEY_COMMAND, names, count, errp);
    if (index >= 0) {
        *code = mana_command_at(mana_nic_commands, index)->code;
    }
    return index >= 0;
}

/* One that only the "commands" property has is given by its code. */
static bool parse_command(const ManaInput *input, ManaFault *fault,
                          Error **errp)
{
    const QString *text = qobject_to(QString, input->values[KEY_COMMAND]);
    uint64_t code = 0;

    if (text && !g_ascii_isdigit(*qstring_get_str(text)) ?
        !parse_command_name(input, &code, errp) :
        !mana_input_number(input, KEY_COMMAND, 1, MANA_FAULT_ANY - 1, &code,
                           errp)) {
        return false;
    }
    fault->point = MANA_POINT_COMMAND;
    fault->subject = code;
    return parse_matches(input, fault, errp);
}

static bool parse_event(const ManaInput *input, ManaFault *fault, Error **errp)
{
    const char *names[R_MANA_TRAILER_EQE_TYPE_MASK + 1] = { NULL };
    const ManaLayout *layout;
    int type;

    /* An event that raised another could go on for ever. */
    if (fault->action != MANA_ACTION_SET_FIELD) {
        error_setg(errp, "an 'event' takes only the action 'set-field'");
        return false;
    }
    for (unsigned i = 0; (layout = mana_layout_at(i)); i++) {
        if (layout->kind == MANA_LAYOUT_EVENT) {
            names[layout->code] = layout->name;
        }
    }
    type = mana_input_name(input, KEY_EVENT, names, ARRAY_SIZE(names), errp);
    fault->point = MANA_POINT_EVENT;
    fault->subject = type;
    return type >= 0;
}

static bool parse_trigger(const ManaInput *input, ManaFault *fault,
                          Error **errp)
{
    uint64_t queue = MANA_FAULT_ANY;
    int index;

    if (!!input->values[KEY_COMMAND] + !!input->values[KEY_REGISTER] +
        !!input->values[KEY_POINT] + !!input->values[KEY_EVENT] > 1) {
        error_setg(errp, "give only one of 'command', 'register', 'point' and "
                   "'event'");
        return false;
    }
    if (input->values[KEY_COMMAND]) {
        return parse_command(input, fault, errp);
    }
    if (input->values[KEY_EVENT]) {
        return parse_event(input, fault, errp);
    }
    if (input->values[KEY_REGISTER]) {
        index = mana_input_name(input, KEY_REGISTER, register_names,
                                MANA_REGISTERS, errp);
        fault->point = MANA_POINT_REGISTER;
        fault->subject = index;
        return index >= 0;
    }
    index = !input->values[KEY_POINT] ? MANA_POINT_TIME :
            mana_input_name(input, KEY_POINT, point_names, MANA_POINTS, errp);
    if (index < 0 ||
        !mana_input_number(input, KEY_QUEUE, 0, R_MANA_DOORBELL_ID_MASK, &queue,
                           errp)) {
        return false;
    }
    fault->point = index;
    fault->subject = queue;
    return true;
}

static uint32_t allowed_keys(const ManaFault *fault)
{
    uint32_t keys = BIT(KEY_ACTION) | BIT(KEY_AFTER_MS) |
                    action_rules[fault->action].allowed;

    if (fault->point == MANA_POINT_TIME) {
        return keys;
    }
    keys |= BIT(KEY_NTH) | BIT(KEY_COUNT) | BIT(KEY_PERCENT) | BIT(KEY_SEED);
    switch (fault->point) {
    case MANA_POINT_COMMAND:
        return keys | BIT(KEY_COMMAND) | BIT(KEY_VERSION) | BIT(KEY_FIELDS);
    case MANA_POINT_REGISTER:
        return keys | BIT(KEY_REGISTER);
    case MANA_POINT_EVENT:
        return keys | BIT(KEY_EVENT);
    case MANA_POINT_HWC_ESTABLISH:
        /* The mailbox has no room for a command's status. */
        return (mana_fault_is_event(fault) ? keys : keys & ~VALUE) |
               BIT(KEY_POINT);
    default:
        return keys | BIT(KEY_POINT) | BIT(KEY_QUEUE);
    }
}

static bool check_fit(const ManaInput *input, const ManaFault *fault,
                      Error **errp)
{
    const ActionRules *rules = &action_rules[fault->action];
    const char *action = mana_fault_action_names[fault->action];

    if (rules->points && !(rules->points & BIT(fault->point))) {
        int point = ctz32(rules->points);

        if (point_names[point]) {
            error_setg(errp, "'%s' needs a 'point' that it applies to, such as "
                       "'%s'", action, point_names[point]);
        } else {
            error_setg(errp, "'%s' needs a '%s'", action,
                       point == MANA_POINT_COMMAND ? "command" : "register");
        }
        return false;
    }
    for (Key key = 0; key < KEYS; key++) {
        if (input->values[key] && !(allowed_keys(fault) & BIT(key))) {
            error_setg(errp, "'%s' has no meaning for '%s' with this trigger; "
                       "leave it out", key_names[key], action);
            return false;
        }
        if (!input->values[key] && (rules->required & BIT(key))) {
            error_setg(errp, "'%s' needs '%s'", action, key_names[key]);
            return false;
        }
    }
    return true;
}

static bool parse_amounts(const ManaInput *input, ManaFault *fault,
                          Error **errp)
{
    const ActionRules *rules = &action_rules[fault->action];
    QNum *number = qobject_to(QNum, input->values[KEY_PERCENT]);
    double percent = number ? qnum_get_double(number) : 100;
    uint64_t after_ms = 0, ms = 0;

    if ((input->values[KEY_PERCENT] && !number) || percent < 0 ||
        percent > 100) {
        error_setg(errp, "'percent' must be a number from 0 to 100");
        return false;
    }
    fault->chance = lround(percent * MANA_FAULT_CERTAIN / 100);
    fault->nth = 1;
    fault->count = !number;
    fault->value = rules->default_value;
    if (!mana_input_number(input, KEY_NTH, 1, UINT64_MAX, &fault->nth, errp) ||
        !mana_input_number(input, KEY_COUNT, 0, UINT64_MAX, &fault->count,
                           errp) ||
        !mana_input_number(input, KEY_SEED, 0, UINT64_MAX, &fault->seed,
                           errp) ||
        !mana_input_number(input, KEY_AFTER_MS, 0, UINT32_MAX, &after_ms,
                           errp) ||
        !mana_input_number(input, KEY_MS, 1, R_MANA_HWC_DATA_VALUE_MASK, &ms,
                           errp) ||
        !mana_input_number(input, KEY_VALUE, fault->action == MANA_ACTION_FAIL,
                           rules->max_value, &fault->value, errp)) {
        return false;
    }
    fault->after_ms = after_ms;
    fault->ms = ms;
    return true;
}

static bool parse_fault(const QDict *dict, ManaFault *fault, Error **errp)
{
    ManaInput input = { key_names, KEYS };
    int action;

    if (!dict) {
        error_setg(errp, "a fault must be an object with an 'action'");
        return false;
    }
    if (!mana_input_read(&input, dict, errp)) {
        return false;
    }
    action = mana_input_name(&input, KEY_ACTION, mana_fault_action_names,
                             MANA_ACTIONS, errp);
    fault->action = action;
    return action >= 0 && parse_trigger(&input, fault, errp) &&
           check_fit(&input, fault, errp) &&
           parse_amounts(&input, fault, errp) &&
           (!input.values[KEY_FIELD] || parse_field(&input, fault, errp));
}

static bool parse_list(const QList *list, ManaFaultPlan *plan, Error **errp)
{
    ERRP_GUARD();
    g_autofree ManaFaultPlan *parsed = g_new0(ManaFaultPlan, 1);
    const QListEntry *entry;

    if (!list) {
        error_setg(errp, "faults must be a list, such as [{\"command\": "
                   "\"CREATE_WQ_OBJ\", \"nth\": 3, \"action\": \"fail\"}]");
        return false;
    }
    QLIST_FOREACH_ENTRY(list, entry) {
        if (parsed->count == MANA_MAX_FAULTS) {
            error_setg(errp, "faults has more than %d entries; one entry with "
                       "'count' covers a run", MANA_MAX_FAULTS);
            return false;
        }
        if (!parse_fault(qobject_to(QDict, qlist_entry_obj(entry)),
                         &parsed->faults[parsed->count], errp)) {
            error_prepend(errp, "faults[%u]: ", parsed->count);
            return false;
        }
        parsed->count++;
    }
    *plan = *parsed;
    return true;
}

bool mana_fault_plan_parse(QObject *input, ManaFaultPlan *plan, Error **errp)
{
    ERRP_GUARD();
    QObject *decoded = mana_input_decode(input, errp);
    bool parsed;

    if (!decoded) {
        error_prepend(errp, "faults: ");
        return false;
    }
    parsed = parse_list(qobject_to(QList, decoded), plan, errp);
    qobject_unref(decoded);
    return parsed;
}

static void format_matches(QDict *dict, const ManaFault *fault)
{
    const ManaLayout *layout = mana_layout_find(MANA_LAYOUT_REQUEST,
                                                fault->subject);

    for (unsigned i = 0; i < fault->match_count; i++) {
        const ManaFaultField *match = &fault->matches[i];

        if (match->offset == VERSION_OFFSET) {
            mana_state_put(dict, "version", match->value);
        }
        for (const ManaLayoutField *f = layout ? layout->fields : NULL;
             f && f->name; f++) {
            if (BODY_OFFSET + f->offset == match->offset && !f->stride) {
                mana_state_put(qdict_get_qdict(dict, "fields") ?:
                               mana_state_dict(dict, "fields"), f->name,
                               match->value);
            }
        }
    }
}

static void format_field(QDict *dict, const ManaFault *fault)
{
    g_autofree char *name = mana_fault_field_name(fault);

    if (name) {
        qdict_put_str(dict, "field", name);
    }
}

static void format_trigger(QDict *dict, const ManaFault *fault)
{
    const ManaCommandInfo *command = mana_command_find(mana_nic_commands,
                                                       fault->subject);
    const ManaLayout *event = mana_layout_find(MANA_LAYOUT_EVENT,
                                               fault->subject);

    if (fault->point == MANA_POINT_COMMAND) {
        g_autofree char *code = g_strdup_printf("0x%x", fault->subject);

        qdict_put_str(dict, "command", command ? command->name : code);
        format_matches(dict, fault);
    } else if (fault->point == MANA_POINT_EVENT && event) {
        qdict_put_str(dict, "event", event->name);
    } else if (fault->point == MANA_POINT_REGISTER &&
               fault->subject < MANA_REGISTERS) {
        qdict_put_str(dict, "register", register_names[fault->subject]);
    } else if (point_names[fault->point]) {
        qdict_put_str(dict, "point", point_names[fault->point]);
        if (fault->subject != MANA_FAULT_ANY) {
            mana_state_put(dict, "queue", fault->subject);
        }
    }
    if (fault->action == MANA_ACTION_SET_FIELD) {
        format_field(dict, fault);
    }
    mana_state_put(dict, "nth", fault->nth);
    mana_state_put(dict, "count", fault->count);
    if (fault->chance != MANA_FAULT_CERTAIN) {
        qdict_put(dict, "percent", qnum_from_double(fault->chance * 100.0 /
                                                    MANA_FAULT_CERTAIN));
        mana_state_put(dict, "seed", fault->seed);
    }
}

QList *mana_fault_plan_format(const ManaFaultPlan *plan)
{
    QList *list = qlist_new();

    for (unsigned i = 0; i < plan->count; i++) {
        const ManaFault *fault = &plan->faults[i];
        QDict *dict = mana_state_element(list);

        qdict_put_str(dict, "action", mana_fault_action_names[fault->action]);
        if (fault->point != MANA_POINT_TIME) {
            format_trigger(dict, fault);
        }
        if (fault->after_ms) {
            mana_state_put(dict, "after-ms", fault->after_ms);
        }
        if (fault->ms) {
            mana_state_put(dict, "ms", fault->ms);
        }
        if (allowed_keys(fault) & VALUE) {
            mana_state_put(dict, "value", fault->value);
        }
    }
    return list;
}
