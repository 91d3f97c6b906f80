/*
 * MANA: the registers and the bootstrap aperture in BAR0
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/bswap.h"
#include "hw/net/mana/base/log.h"
#include "hw/net/mana/nic/nic.h"
#include "hw/net/mana/trace.h"

#define HARDWARE_VERSION    0x01000000
#define SMC_STATUS_REFUSED  1

typedef struct Register {
    uint32_t offset;
    bool is_pf;
    uint32_t value;
    ManaRegisterName name;      /* for faults */
} Register;

/* Each is the low half of 64 bits. */
static const Register registers[] = {
    { MANA_REG_VERSION, false, HARDWARE_VERSION, MANA_REGISTERS },
    { MANA_REG_DOORBELL_OFFSET, false, MANA_BAR_DOORBELLS,
      MANA_REGISTER_DOORBELL_OFFSET },
    { MANA_REG_DOORBELL_PAGE_SIZE, false, MANA_PAGE_SIZE,
      MANA_REGISTER_DOORBELL_PAGE_SIZE },
    { MANA_REG_SMC_OFFSET, false, MANA_BAR_SMC, MANA_REGISTER_SMC_OFFSET },
    { MANA_REG_SMC_SIZE, false, MANA_SMC_SIZE, MANA_REGISTERS },
    { MANA_PF_REG_DOORBELL_OFFSET, true, MANA_BAR_DOORBELLS,
      MANA_REGISTER_DOORBELL_OFFSET },
    { MANA_PF_REG_DOORBELL_PAGE_SIZE, true, MANA_PAGE_SIZE,
      MANA_REGISTER_DOORBELL_PAGE_SIZE },
    { MANA_PF_REG_SRIOV_OFFSET, true, MANA_BAR_SRIOV,
      MANA_REGISTER_SRIOV_OFFSET },
    { MANA_BAR_SRIOV + MANA_SRIOV_REG_SMC_OFFSET, true,
      MANA_BAR_SMC - MANA_BAR_SRIOV, MANA_REGISTER_SMC_OFFSET },
};

static uint64_t read_register(ManaCore *core, uint64_t offset)
{
    for (unsigned i = 0; i < ARRAY_SIZE(registers); i++) {
        const Register *reg = &registers[i];

        if (reg->offset == offset &&
            reg->is_pf == (core->config.mode == MANA_MODE_PF)) {
            const ManaFault *fault =
                mana_fault_hit(core, MANA_POINT_REGISTER, reg->name);

            return fault ? fault->value : reg->value;
        }
    }
    return 0;
}

static bool is_in_aperture(uint64_t offset, unsigned size)
{
    return offset >= MANA_BAR_SMC &&
           offset + size <= MANA_BAR_SMC + MANA_SMC_SIZE;
}

uint64_t mana_nic_read(ManaNic *nic, uint64_t offset, unsigned size)
{
    unsigned shift = offset % 8 * BITS_PER_BYTE;
    uint64_t value;

    mana_nic_enter(nic);
    if (is_in_aperture(offset, size)) {
        value = ldn_le_p(nic->aperture + (offset - MANA_BAR_SMC), (int)size);
    } else {
        value = read_register(&nic->core, QEMU_ALIGN_DOWN(offset, 8));
        value = (value >> shift) & MAKE_64BIT_MASK(0, size * BITS_PER_BYTE);
    }
    trace_mana_read(offset, size, value);
    mana_nic_leave(nic);
    return value;
}

static bool establish_channel(ManaNic *nic)
{
    ManaCore *core = &nic->core;
    uint32_t nibbles = lduw_le_p(nic->aperture + MANA_SMC_FRAME_NIBBLES);
    uint32_t vector = lduw_le_p(nic->aperture + MANA_SMC_VECTOR);
    uint64_t addresses[MANA_HWC_RINGS];
    const ManaFault *fault;

    if (vector >= mana_config_vectors(&core->config)) {
        mana_report(core, MANA_RULE_SMC_REQUEST,
                    MANA_FIELDS({ "vector", vector }),
                    "the channel was given vector %u, where one below %u was "
                    "due", vector, mana_config_vectors(&core->config));
        return false;
    }
    for (int i = 0; i < MANA_HWC_RINGS; i++) {
        uint64_t low = ldq_le_p(&nic->aperture[i * MANA_SMC_FRAME_BYTES]);

        addresses[i] = deposit64(low, 48, 16, extract32(nibbles, 4 * i, 4)) <<
                       MANA_PAGE_SHIFT;
    }
    /* A crash kernel finds the channel of the kernel before it. */
    mana_nic_teardown(nic);
    fault = mana_fault_hit(core, MANA_POINT_HWC_ESTABLISH, 0);
    if (fault) {
        return fault->action == MANA_ACTION_DROP;
    }
    return mana_channel_establish(core, addresses, vector);
}

static bool serve_smc(ManaNic *nic, unsigned type)
{
    ManaCore *core = &nic->core;

    switch (type) {
    case MANA_SMC_ESTABLISH_HWC:
        return establish_channel(nic);
    case MANA_SMC_DESTROY_HWC:
        if (core->channel_state == MANA_CHANNEL_UP) {
            mana_object_report_leaks(core, MANA_FUNCTION_NONE);
        }
        mana_nic_teardown(nic);
        return true;
    case MANA_SMC_REPORT_TIMEOUT:
        return true;
    default:
        mana_report(core, MANA_RULE_SMC_REQUEST, MANA_FIELDS({ "type", type }),
                    "bootstrap request %u was sent where 1, 2 or 4 was due",
                    type);
        return false;
    }
}

/* The answer is ready before the write returns, so the guest never waits. */
static void answer_smc(ManaNic *nic)
{
    uint32_t header = ldl_le_p(nic->aperture + MANA_SMC_HEADER);
    unsigned type = FIELD_EX32(header, MANA_SMC, TYPE);
    bool served;

    mana_log_bootstrap(&nic->core, nic->aperture);
    served = serve_smc(nic, type);
    trace_mana_smc(type, served);
    header = FIELD_DP32(type, MANA_SMC, RESPONSE, 1);
    header = FIELD_DP32(header, MANA_SMC, STATUS,
                        served ? 0 : SMC_STATUS_REFUSED);
    stl_le_p(nic->aperture + MANA_SMC_HEADER, header);
}

void mana_nic_write(ManaNic *nic, uint64_t offset, uint64_t value,
                    unsigned size)
{
    mana_nic_enter(nic);
    if (offset >= MANA_BAR_DOORBELLS) {
        mana_doorbell_write(&nic->core, offset - MANA_BAR_DOORBELLS, value,
                            size);
    } else if (is_in_aperture(offset, size)) {
        stn_le_p(nic->aperture + (offset - MANA_BAR_SMC), (int)size, value);
        if (offset + size == MANA_BAR_SMC + MANA_SMC_SIZE) {
            answer_smc(nic);
        }
    } else {
        trace_mana_write_ignored(offset, size, value);
    }
    mana_nic_leave(nic);
}
