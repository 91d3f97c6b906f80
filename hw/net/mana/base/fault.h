/*
 * MANA: failing on demand
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_NET_MANA_BASE_FAULT_H
#define HW_NET_MANA_BASE_FAULT_H

#include "hw/net/mana/hwc.h"
#include "hw/net/mana/base/event.h"

#define MANA_MAX_FAULTS 64

/* What a fault counts. The values migrate. */
typedef enum ManaFaultPoint {
    MANA_POINT_TIME,
    MANA_POINT_COMMAND,
    MANA_POINT_REGISTER,
    MANA_POINT_TX_WQE,
    MANA_POINT_TX_COMPLETION,
    MANA_POINT_RX_COMPLETION,
    MANA_POINT_ROCE_FRAME,
    MANA_POINT_HWC_COMPLETION,
    MANA_POINT_EVENT,
    MANA_POINT_RDMA_COMPLETION,
    MANA_POINT_HWC_ESTABLISH,
    MANA_POINTS,
} ManaFaultPoint;

typedef enum ManaFaultAction {
    MANA_ACTION_FAIL,
    MANA_ACTION_DROP,
    MANA_ACTION_DELAY,
    MANA_ACTION_SPOIL,
    MANA_ACTION_STALL,
    MANA_ACTION_SET_TYPE,
    MANA_ACTION_SET_LENGTH,
    MANA_ACTION_WITHHOLD,
    MANA_ACTION_REORDER,
    MANA_ACTION_DUPLICATE,
    MANA_ACTION_SET_FIELD,
    /* The rest raise an event, and leave the thing counted alone. */
    MANA_ACTION_RESET_REQUEST = 32,
    MANA_ACTION_FPGA_RECONFIG,
    MANA_ACTION_RDMA_SUSPEND,
    MANA_ACTION_RDMA_RESUME,
    MANA_ACTION_LINK_UP,
    MANA_ACTION_LINK_DOWN,
    MANA_ACTION_HWC_TIMEOUT,
    MANA_ACTION_THROTTLE,
    MANA_ACTION_QP_FATAL,
    MANA_ACTIONS,
} ManaFaultAction;

typedef enum ManaRegisterName {
    MANA_REGISTER_DOORBELL_OFFSET,
    MANA_REGISTER_DOORBELL_PAGE_SIZE,
    MANA_REGISTER_SMC_OFFSET,
    MANA_REGISTER_SRIOV_OFFSET,
    MANA_REGISTERS,
} ManaRegisterName;

#define MANA_FAULT_ANY      UINT32_MAX
#define MANA_FAULT_CERTAIN  1000000

#define MANA_FAULT_MATCHES  4

/* A value in a message. Its place is in bits, from the start of the header. */
typedef struct ManaFaultField {
    uint16_t offset;
    uint16_t width;
    uint64_t value;
} ManaFaultField;

typedef struct ManaFault {
    uint32_t point;
    uint32_t subject;       /* a command, register, queue or event, or any */
    uint32_t action;
    uint32_t chance;        /* out of MANA_FAULT_CERTAIN */
    uint32_t after_ms;
    uint32_t ms;
    uint64_t nth;
    uint64_t count;         /* 0 for no end */
    uint64_t value;
    uint64_t seed;
    uint32_t match_count;
    ManaFaultField matches[MANA_FAULT_MATCHES]; /* that a request must have */
    ManaFaultField field;                       /* that "set-field" writes */

    uint64_t seen;
    uint64_t triggered;     /* what "count" limits */
    uint64_t skipped;       /* of those, how many had no effect */
    bool event_due;
} ManaFault;

typedef struct ManaFaultPlan {
    uint32_t count;
    ManaFault faults[MANA_MAX_FAULTS];
    uint64_t loaded_at;
    ManaEvent raise;
} ManaFaultPlan;

extern const char *const mana_fault_action_names[MANA_ACTIONS];
extern const VMStateDescription vmstate_mana_fault_plan;

static inline bool mana_fault_is_event(const ManaFault *fault)
{
    return fault->action >= MANA_ACTION_RESET_REQUEST;
}

static inline bool mana_fault_does(const ManaFault *fault,
                                   ManaFaultAction action)
{
    return fault && fault->action == action;
}

/* How many times it has taken effect */
static inline uint64_t mana_fault_fired(const ManaFault *fault)
{
    return fault->triggered - fault->skipped - fault->event_due;
}

/* Count one occurrence. Returns the first fault that changes it, if any. */
const ManaFault *mana_fault_hit(ManaCore *core, ManaFaultPoint point,
                                uint32_t subject);

/* The same, for a command. Its buffer holds MANA_HWC_MESSAGE_SIZE bytes. */
const ManaFault *mana_fault_hit_command(ManaCore *core,
                                        const ManaRequestHeader *request);

/* The same, for a caller that may be unable to obey. It has to settle. */
ManaFault *mana_fault_trigger(ManaCore *core, ManaFaultPoint point,
                              uint32_t subject);

/* Does nothing unless @fault is a "set-field" */
void mana_fault_set_field(const ManaFault *fault, void *data, size_t size);

/*
 * The next event to raise now, which the caller has to settle. With none left,
 * schedules "raise" again.
 */
ManaFault *mana_fault_next_event(ManaCore *core);

/* @obstacle says why the fault had no effect, and is NULL if it had one. */
void mana_fault_settle(ManaCore *core, ManaFault *fault, const char *obstacle);

#endif
