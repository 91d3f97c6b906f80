/*
 * MANA: reset requests and faults that reach across the functions
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/bswap.h"
#include "hw/net/mana/base/core.h"
#include "hw/net/mana/hwc/announce.h"
#include "hw/net/mana/hwc/channel.h"
#include "hw/net/mana/eth/ethernet.h"
#include "hw/net/mana/rdma/rnic.h"
#include "hw/net/mana/nic/service.h"

/*
 * The driver now frees its rings without waiting for any answer, so nothing
 * may write to them unasked. Sends still complete: it waits for those.
 */
static bool request_reset(ManaCore *core, uint32_t payload)
{
    if (!mana_announce_reset(core, payload)) {
        return false;
    }
    mana_eth_stop_receiving(core);
    return true;
}

static uint32_t generate_reset_eqe(ManaCore *core, const ManaCommand *command)
{
    const ManaResetEqeReq *request = command->request;
    uint32_t eq_id = le32_to_cpu(request->eq_id);

    if (eq_id != mana_eq_id(core->channel->eq)) {
        return mana_command_bad_field(core, "eq", eq_id, "the channel's");
    }
    request_reset(core, le32_to_cpu(request->payload));
    return MANA_STATUS_OK;
}

const ManaCommandInfo mana_service_commands[] = {
    MANA_COMMAND(GENERATE_RESET_EQE, generate_reset_eqe,
                 offsetof(ManaResetEqeReq, payload), 1),
    { 0 }
};

static bool raise_fault(ManaCore *core, const ManaFault *fault)
{
    switch (fault->action) {
    case MANA_ACTION_RESET_REQUEST:
        return request_reset(core, 0);
    case MANA_ACTION_FPGA_RECONFIG:
        return mana_announce_fpga_reconfig(core);
    case MANA_ACTION_RDMA_SUSPEND:
        return mana_announce_service(core, MANA_HWC_SERVICE_RDMA_SUSPEND);
    case MANA_ACTION_RDMA_RESUME:
        return mana_announce_service(core, MANA_HWC_SERVICE_RDMA_RESUME);
    case MANA_ACTION_LINK_UP:
    case MANA_ACTION_LINK_DOWN:
        return mana_announce_link(core, fault->value,
                                  fault->action == MANA_ACTION_LINK_UP);
    case MANA_ACTION_HWC_TIMEOUT:
        return mana_announce_timeout(core, fault->ms);
    case MANA_ACTION_THROTTLE:
        return mana_announce_throttle(core);
    case MANA_ACTION_QP_FATAL:
        return mana_rdma_kill_qps(core, fault->value);
    default:
        return false;
    }
}

void mana_service_raise_faults(ManaCore *core, ManaEvent *event)
{
    ManaFault *fault;

    while ((fault = mana_fault_next_event(core))) {
        mana_fault_settle(core, fault, raise_fault(core, fault) ? NULL :
                          "no driver is there that has offered to handle it");
    }
}
