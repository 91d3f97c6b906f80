/*
 * MANA: failing on demand
 *
 * Triggers are counts, guest time and a seeded generator, so a run repeats.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/xxhash.h"
#include "qemu/bswap.h"
#include "hw/net/mana/layout/layout.h"
#include "hw/net/mana/base/core.h"

const char *const mana_fault_action_names[MANA_ACTIONS] = {
    [MANA_ACTION_FAIL] = "fail",
    [MANA_ACTION_DROP] = "drop",
    [MANA_ACTION_DELAY] = "delay",
    [MANA_ACTION_SPOIL] = "spoil",
    [MANA_ACTION_STALL] = "stall",
    [MANA_ACTION_SET_TYPE] = "set-type",
    [MANA_ACTION_SET_LENGTH] = "set-length",
    [MANA_ACTION_WITHHOLD] = "withhold",
    [MANA_ACTION_REORDER] = "reorder",
    [MANA_ACTION_DUPLICATE] = "duplicate",
    [MANA_ACTION_SET_FIELD] = "set-field",
    [MANA_ACTION_RESET_REQUEST] = "reset-request",
    [MANA_ACTION_FPGA_RECONFIG] = "fpga-reconfig",
    [MANA_ACTION_RDMA_SUSPEND] = "rdma-suspend",
    [MANA_ACTION_RDMA_RESUME] = "rdma-resume",
    [MANA_ACTION_LINK_UP] = "link-up",
    [MANA_ACTION_LINK_DOWN] = "link-down",
    [MANA_ACTION_HWC_TIMEOUT] = "hwc-timeout",
    [MANA_ACTION_THROTTLE] = "throttle",
    [MANA_ACTION_QP_FATAL] = "qp-fatal",
};

static uint64_t start_cycle(const ManaCore *core, const ManaFault *fault)
{
    return core->plan.loaded_at +
           mana_ns_to_cycles(core, fault->after_ms * 1000000ULL);
}

static bool fault_triggers(ManaCore *core, ManaFault *fault)
{
    unsigned index = fault - core->plan.faults;

    if (++fault->seen < fault->nth ||
        (fault->count && fault->triggered >= fault->count) ||
        qemu_xxhash5(fault->seed, fault->seen, index) % MANA_FAULT_CERTAIN >=
        fault->chance) {
        return false;
    }
    fault->triggered++;
    return true;
}

/* One line for each fault and outcome; "state" has the totals. */
void mana_fault_settle(ManaCore *core, ManaFault *fault, const char *obstacle)
{
    unsigned index = fault - core->plan.faults;

    if (obstacle && !fault->skipped++) {
        mana_note(core, "fault-skipped", MANA_FIELDS({ "index", index }),
                  obstacle);
    } else if (!obstacle && mana_fault_fired(fault) == 1) {
        mana_note(core, "fault",
                  MANA_FIELDS({ "index", index }, { "nth", fault->seen }),
                  mana_fault_action_names[fault->action]);
    }
}

static bool request_matches(const ManaFault *fault, const void *request)
{
    for (unsigned i = 0; request && i < fault->match_count; i++) {
        const ManaFaultField *match = &fault->matches[i];

        if (mana_layout_read(request, match->offset, match->width) !=
            match->value) {
            return false;
        }
    }
    return true;
}

static ManaFault *count_occurrence(ManaCore *core, ManaFaultPoint point,
                                   uint32_t subject, const void *request)
{
    ManaFault *first = NULL;

    for (unsigned i = 0; i < core->plan.count; i++) {
        ManaFault *fault = &core->plan.faults[i];

        if (fault->point != point ||
            (fault->subject != MANA_FAULT_ANY && fault->subject != subject) ||
            core->clock < start_cycle(core, fault) ||
            !request_matches(fault, request) || !fault_triggers(core, fault)) {
            continue;
        }
        if (fault->event_due) {
            mana_fault_settle(core, fault, "its last event is still to come");
        } else if (mana_fault_is_event(fault)) {
            fault->event_due = true;
            mana_event_soon(core, &core->plan.raise);
        } else if (first) {
            mana_fault_settle(core, fault,
                              "an earlier entry took the same occurrence");
        } else {
            first = fault;
        }
    }
    return first;
}

ManaFault *mana_fault_trigger(ManaCore *core, ManaFaultPoint point,
                              uint32_t subject)
{
    return count_occurrence(core, point, subject, NULL);
}

static const ManaFault *settled_fault(ManaCore *core, ManaFault *fault)
{
    if (fault) {
        mana_fault_settle(core, fault, NULL);
    }
    return fault;
}

const ManaFault *mana_fault_hit(ManaCore *core, ManaFaultPoint point,
                                uint32_t subject)
{
    return !core->plan.count ? NULL :
           settled_fault(core, mana_fault_trigger(core, point, subject));
}

const ManaFault *mana_fault_hit_command(ManaCore *core,
                                        const ManaRequestHeader *request)
{
    ManaFault *fault = count_occurrence(core, MANA_POINT_COMMAND,
                                        le32_to_cpu(request->request.code),
                                        request);

    if (mana_fault_does(fault, MANA_ACTION_SET_FIELD) &&
        fault->field.offset / 8 >= le32_to_cpu(request->expected.size)) {
        mana_fault_settle(core, fault, "the reply is too short for that field");
        return NULL;
    }
    return settled_fault(core, fault);
}

void mana_fault_set_field(const ManaFault *fault, void *data, size_t size)
{
    /* A migration stream may have put the field anywhere. */
    if (mana_fault_does(fault, MANA_ACTION_SET_FIELD) &&
        fault->field.offset + fault->field.width <= 8 * size) {
        mana_layout_write(data, fault->field.offset, fault->field.width,
                          fault->field.value);
    }
}

ManaFault *mana_fault_next_event(ManaCore *core)
{
    for (unsigned i = 0; i < core->plan.count; i++) {
        ManaFault *fault = &core->plan.faults[i];

        if (fault->event_due) {
            fault->event_due = false;
            return fault;
        }
        if (fault->point != MANA_POINT_TIME || fault->seen) {
            continue;
        }
        if (core->clock < start_cycle(core, fault)) {
            mana_event_at(core, &core->plan.raise, start_cycle(core, fault));
        } else if (fault_triggers(core, fault)) {
            return fault;
        }
    }
    return NULL;
}

static bool fault_is_valid(void *opaque, int version)
{
    const ManaFault *fault = opaque;

    return fault->point < MANA_POINTS && fault->action < MANA_ACTIONS &&
           mana_fault_action_names[fault->action] &&
           (fault->point != MANA_POINT_EVENT || !mana_fault_is_event(fault));
}

static bool skipped_needed(void *opaque)
{
    const ManaFault *fault = opaque;

    return fault->skipped;
}

static const VMStateDescription vmstate_mana_fault_skipped = {
    .name = "mana/fault/skipped",
    .version_id = 1,
    .needed = skipped_needed,
    .fields = (const VMStateField[]) {
        VMSTATE_UINT64(skipped, ManaFault),
        VMSTATE_END_OF_LIST()
    },
};

static bool field_is_valid(void *opaque, int version)
{
    const ManaFaultField *field = opaque;

    return field->width && field->offset % 8 + field->width <= 64 &&
           field->offset + field->width <= 8 * MANA_HWC_MESSAGE_SIZE;
}

static const VMStateDescription vmstate_mana_fault_field = {
    .name = "mana/message-field",
    .version_id = 1,
    .fields = (const VMStateField[]) {
        VMSTATE_UINT16(offset, ManaFaultField),
        VMSTATE_UINT16(width, ManaFaultField),
        VMSTATE_VALIDATE("place", field_is_valid),
        VMSTATE_UINT64(value, ManaFaultField),
        VMSTATE_END_OF_LIST()
    },
};

static bool matches_needed(void *opaque)
{
    const ManaFault *fault = opaque;

    return fault->match_count;
}

static bool match_count_is_valid(void *opaque, int version)
{
    const ManaFault *fault = opaque;

    return fault->match_count <= MANA_FAULT_MATCHES;
}

static const VMStateDescription vmstate_mana_fault_matches = {
    .name = "mana/fault/matches",
    .version_id = 1,
    .needed = matches_needed,
    .fields = (const VMStateField[]) {
        VMSTATE_UINT32(match_count, ManaFault),
        VMSTATE_VALIDATE("count", match_count_is_valid),
        VMSTATE_STRUCT_VARRAY_UINT32(matches, ManaFault, match_count, 1,
                                     vmstate_mana_fault_field, ManaFaultField),
        VMSTATE_END_OF_LIST()
    },
};

static bool set_field_needed(void *opaque)
{
    return mana_fault_does(opaque, MANA_ACTION_SET_FIELD);
}

static const VMStateDescription vmstate_mana_fault_set_field = {
    .name = "mana/fault/reply-field",
    .version_id = 1,
    .needed = set_field_needed,
    .fields = (const VMStateField[]) {
        VMSTATE_STRUCT(field, ManaFault, 1, vmstate_mana_fault_field,
                       ManaFaultField),
        VMSTATE_END_OF_LIST()
    },
};

static int fault_post_load(void *opaque, int version)
{
    const ManaFault *fault = opaque;

    return set_field_needed(opaque) && !fault->field.width ? -EINVAL : 0;
}

static const VMStateDescription vmstate_mana_fault = {
    .name = "mana/fault",
    .version_id = 1,
    .post_load = fault_post_load,
    .fields = (const VMStateField[]) {
        VMSTATE_UINT32(point, ManaFault),
        VMSTATE_UINT32(subject, ManaFault),
        VMSTATE_UINT32(action, ManaFault),
        VMSTATE_VALIDATE("point and action", fault_is_valid),
        VMSTATE_UINT32(chance, ManaFault),
        VMSTATE_UINT32(after_ms, ManaFault),
        VMSTATE_UINT32(ms, ManaFault),
        VMSTATE_UINT64(nth, ManaFault),
        VMSTATE_UINT64(count, ManaFault),
        VMSTATE_UINT64(value, ManaFault),
        VMSTATE_UINT64(seed, ManaFault),
        VMSTATE_UINT64(seen, ManaFault),
        VMSTATE_UINT64(triggered, ManaFault),
        VMSTATE_BOOL(event_due, ManaFault),
        VMSTATE_END_OF_LIST()
    },
    .subsections = (const VMStateDescription * const []) {
        &vmstate_mana_fault_skipped,
        &vmstate_mana_fault_matches,
        &vmstate_mana_fault_set_field,
        NULL
    },
};

static bool fault_count_is_valid(void *opaque, int version)
{
    const ManaFaultPlan *plan = opaque;

    return plan->count <= MANA_MAX_FAULTS;
}

const VMStateDescription vmstate_mana_fault_plan = {
    .name = "mana/fault-plan",
    .version_id = 1,
    .fields = (const VMStateField[]) {
        VMSTATE_UINT32(count, ManaFaultPlan),
        VMSTATE_VALIDATE("count", fault_count_is_valid),
        VMSTATE_STRUCT_VARRAY_UINT32(faults, ManaFaultPlan, count, 1,
                                     vmstate_mana_fault, ManaFault),
        VMSTATE_UINT64(loaded_at, ManaFaultPlan),
        VMSTATE_MANA_EVENT(raise, ManaFaultPlan),
        VMSTATE_END_OF_LIST()
    },
};
