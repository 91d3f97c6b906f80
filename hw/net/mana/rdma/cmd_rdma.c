/*
 * MANA: commands of the RDMA function
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/bswap.h"
#include "qemu/host-utils.h"
#include "net/eth.h"
#include "hw/net/mana/base/core.h"
#include "hw/net/mana/queue/page.h"
#include "hw/net/mana/hwc/channel.h"
#include "hw/net/mana/rdma/qp.h"
#include "hw/net/mana/rdma/rnic.h"

/* Drivers divide these by the largest WQE to get their queue depths. */
#define OFFERED_SQ_SIZE     (8 * MiB)
#define OFFERED_RQ_SIZE     (4 * MiB)
#define OFFERED_SEND_SGES   29      /* one slot may go to an immediate */
#define OFFERED_RECEIVE_SGES 15

/* What options mean is not public, so these two only get negotiated. */
#define OFFERED_ECE 0x3

/* Firmware with none of these does not look at the flags of an RC QP. */
#define RC_FLAG_FEATURES (MANA_RDMA_FEATURE_MSN_IN_WQE |    \
                          MANA_RDMA_FEATURE_EXTENDED_WQES | \
                          MANA_RDMA_FEATURE_PLAIN_SQ)

static ManaAdapter *get_adapter(ManaCore *core, const ManaCommand *command)
{
    return mana_object_get(core, MANA_ADAPTER, ldq_le_p(command->request));
}

static uint32_t get_capabilities(ManaCore *core, const ManaCommand *command)
{
    ManaAdapterCapResp *response = command->response;
    uint32_t max_id = MANA_FIRST_RDMA_QUEUE + 4 * (MANA_MAX_QPS + 1);

    if (!core->config.rdma) {
        return MANA_STATUS_UNSUPPORTED;
    }
    *response = (ManaAdapterCapResp) {
        .max_sq_id = cpu_to_le32(max_id),
        .max_rq_id = cpu_to_le32(max_id),
        .max_cq_id = cpu_to_le32(MANA_CQ_TABLE_SIZE),
        .qps = cpu_to_le32(MANA_MAX_QPS),
        .cqs = cpu_to_le32(MANA_MAX_RDMA_CQS),
        .mrs = cpu_to_le32(MANA_MAX_MRS),
        .pds = cpu_to_le32(MANA_MAX_PDS),
        .inbound_reads = cpu_to_le32(MANA_MAX_READS),
        .outbound_reads = cpu_to_le32(MANA_MAX_READS),
        .windows = cpu_to_le32(MANA_MAX_MRS),
        .requester_sq_size = cpu_to_le32(OFFERED_SQ_SIZE),
        .responder_sq_size = cpu_to_le32(OFFERED_SQ_SIZE),
        .requester_rq_size = cpu_to_le32(OFFERED_RQ_SIZE),
        .responder_rq_size = cpu_to_le32(OFFERED_RQ_SIZE),
        .send_sges = cpu_to_le32(OFFERED_SEND_SGES),
        .receive_sges = cpu_to_le32(OFFERED_RECEIVE_SGES),
        .features = cpu_to_le64(mana_firmware_caps(&core->config,
                                                   MANA_CAPS_RDMA)),
    };
    return MANA_STATUS_OK;
}

static uint32_t create_adapter(ManaCore *core, const ManaCommand *command)
{
    const ManaCreateAdapterReq *request = command->request;
    ManaHandleBody *response = command->response;
    uint32_t eq_id = le32_to_cpu(request->eq_id);
    ManaAdapter *adapter;

    if (!core->config.rdma) {
        return MANA_STATUS_UNSUPPORTED;
    }
    if (!core->channel->registered[MANA_FUNCTION_RDMA]) {
        return mana_command_too_early(core, "REGISTER_DEVICE");
    }
    if (!mana_object_get_id(core, MANA_EQ, eq_id)) {
        return MANA_STATUS_INVALID;
    }
    if (mana_adapter(core)) {
        return mana_command_too_early(core, "DESTROY_ADAPTER");
    }
    adapter = mana_adapter_create(
        core, eq_id,
        (le64_to_cpu(request->flags) & MANA_ADAPTER_FLAG_ERROR_CQES) &&
        mana_firmware_has_rdma(&core->config, MANA_RDMA_FEATURE_ERROR_CQES));
    mana_rnic_start_adapter(core, adapter);
    response->handle = cpu_to_le64(adapter->object.handle);
    return MANA_STATUS_OK;
}

static uint32_t destroy_adapter(ManaCore *core, const ManaCommand *command)
{
    ManaAdapter *adapter = get_adapter(core, command);

    if (!adapter) {
        return MANA_STATUS_BAD_HANDLE;
    }
    if (!mana_object_check_unused(core, &adapter->object)) {
        return MANA_STATUS_INVALID;
    }
    mana_adapter_destroy(core, adapter);
    return MANA_STATUS_OK;
}

static ManaIp decode_ip(const uint8_t *field, uint32_t family)
{
    ManaIp ip;

    mana_copy_reversed(ip.bytes, field, sizeof(ip.bytes));
    return family == MANA_ADDRESS_IPV4 ? mana_ip_from_v4(ip.bytes + 12) : ip;
}

static uint32_t change_address(ManaCore *core, const ManaCommand *command,
                               const ManaIp *ip, const uint8_t *mac)
{
    const ManaConfigMacReq *request = command->request;
    ManaAdapter *adapter = get_adapter(core, command);
    uint32_t operation = le32_to_cpu(request->operation);
    bool add = operation == MANA_ADDRESS_ADD;

    if (!adapter) {
        return MANA_STATUS_BAD_HANDLE;
    }
    if (!add && operation != MANA_ADDRESS_REMOVE) {
        return mana_command_bad_field(core, "operation", operation, "1 or 2");
    }
    if (ip ? mana_adapter_change_ip(adapter, ip, add) :
             mana_adapter_change_mac(adapter, mac, add)) {
        return MANA_STATUS_OK;
    }
    mana_report(core, add ? MANA_RULE_OBJECT_LIMIT : MANA_RULE_OBJECT_UNKNOWN,
                NULL, add ? "an address was added to a full table" :
                "an address was removed where one that had been added was due");
    return add ? MANA_STATUS_NO_RESOURCES : MANA_STATUS_INVALID;
}

static uint32_t config_ip(ManaCore *core, const ManaCommand *command)
{
    const ManaConfigIpReq *request = command->request;
    uint32_t family = le32_to_cpu(request->family);
    const ManaIp ip = decode_ip(request->address, family);

    if (family != MANA_ADDRESS_IPV4 && family != MANA_ADDRESS_IPV6) {
        return mana_command_bad_field(core, "family", family, "1 or 2");
    }
    return change_address(core, command, &ip, NULL);
}

static uint32_t config_mac(ManaCore *core, const ManaCommand *command)
{
    const ManaConfigMacReq *request = command->request;
    uint8_t mac[ETH_ALEN];

    mana_copy_reversed(mac, request->mac, sizeof(mac));
    return change_address(core, command, NULL, mac);
}

static uint32_t create_cq(ManaCore *core, const ManaCommand *command)
{
    const ManaCreateCqReq *request = command->request;
    ManaCreateCqResp *response = command->response;
    uint32_t eq_id = le32_to_cpu(request->eq_id), id;
    ManaRingSpec spec = {
        .page = le32_to_cpu(request->doorbell_page),
        .function = MANA_FUNCTION_RDMA,
    };
    const ManaCq *cq;

    if (!get_adapter(core, command) || !mana_page_check(core, spec.page) ||
        (eq_id != MANA_NO_EQ && !mana_object_get_id(core, MANA_EQ, eq_id))) {
        return MANA_STATUS_BAD_HANDLE;
    }
    if (!mana_ring_prepare(core, &spec, le64_to_cpu(request->region),
                           MANA_RING_SIZE_OF_REGION, 0)) {
        return MANA_STATUS_INVALID;
    }
    if (!mana_object_pick_id(core, MANA_CQ, MANA_FIRST_RDMA_QUEUE,
                             MANA_MAX_RDMA_CQS, &id)) {
        return MANA_STATUS_NO_RESOURCES;
    }
    cq = mana_cq_create(core, id, &spec, eq_id);
    response->handle = cpu_to_le64(cq->notifier.ring.object.handle);
    response->id = cpu_to_le32(id);
    return MANA_STATUS_OK;
}

static ManaCq *get_cq(ManaCore *core, uint64_t handle)
{
    ManaCq *cq = mana_object_get(core, MANA_CQ, le64_to_cpu(handle));

    return cq && mana_object_check_function(core, &cq->notifier.ring.object,
                                            MANA_FUNCTION_RDMA) ? cq : NULL;
}

static uint32_t destroy_cq(ManaCore *core, const ManaCommand *command)
{
    const ManaAdapterObjectReq *request = command->request;
    ManaCq *cq = get_adapter(core, command) ? get_cq(core, request->handle) :
                                              NULL;

    if (!cq) {
        return MANA_STATUS_BAD_HANDLE;
    }
    if (!mana_object_check_unused(core, &cq->notifier.ring.object)) {
        return MANA_STATUS_INVALID;
    }
    mana_cq_destroy(core, cq);
    return MANA_STATUS_OK;
}

/* With WQEs of one size, newer firmware can do without software's notes. */
static uint32_t sq_trailer(const ManaCore *core, const ManaQpSpec *spec,
                           uint64_t handle)
{
    const ManaRegion *region = mana_object_find_handle(core, MANA_REGION,
                                                       handle);

    return spec->options.wqe_size &&
           mana_firmware_has_rdma(&core->config, MANA_RDMA_FEATURE_PLAIN_SQ) &&
           region && is_power_of_2(region->shape.length) ? 0 :
                                                           MANA_ROLLBACK_SIZE;
}

/* The regions follow the part that all three requests share. */
static bool prepare_rings(ManaCore *core, const ManaCreateQpReq *request,
                          unsigned count, uint32_t page, ManaQpSpec *spec)
{
    bool is_rc = spec->type == MANA_QP_RC;

    for (unsigned i = 0; i < count; i++) {
        uint64_t region = ldq_le_p((const uint8_t *)(request + 1) +
                                   i * sizeof(region));

        spec->rings[i].page = page;
        spec->rings[i].function = MANA_FUNCTION_RDMA;
        if (is_rc && i == MANA_MMQ_SLOT && !region) {
            continue;
        }
        if (!mana_ring_prepare(core, &spec->rings[i], region,
                               MANA_RING_SIZE_OF_REGION,
                               is_rc && !i ? sq_trailer(core, spec, region) :
                                             0)) {
            return false;
        }
    }
    return mana_ring_check_distinct(core, spec->rings, count);
}

/* The options of enhanced connection establishment (ECE) */
static uint32_t offered_ece(const ManaCore *core, ManaQpType type)
{
    return (type == MANA_QP_RC || type == MANA_QP_UC) &&
           mana_firmware_has_rdma(&core->config, MANA_RDMA_FEATURE_ECE) ?
           OFFERED_ECE : 0;
}

static bool has_gsi_qp(const ManaCore *core, const ManaQpOptions *options)
{
    return options->has_port ? mana_adapter(core)->gsi_qps[options->port] :
                               mana_qp_find(core, MANA_GSI_QPN);
}

static uint32_t create_qp(ManaCore *core, const ManaCommand *command,
                          ManaQpSpec *spec, unsigned rings, uint32_t page)
{
    const ManaCreateQpReq *request = command->request;
    ManaCreateQpResp *response = command->response;
    ManaQp *qp;

    if (!get_adapter(core, command) || !mana_page_check(core, page)) {
        return MANA_STATUS_BAD_HANDLE;
    }
    spec->pd = mana_object_get(core, MANA_PD, le64_to_cpu(request->pd));
    spec->send_cq = get_cq(core, request->send_cq);
    spec->receive_cq = get_cq(core, request->receive_cq);
    if (!spec->pd || !spec->send_cq || !spec->receive_cq) {
        return MANA_STATUS_BAD_HANDLE;
    }
    if (!prepare_rings(core, request, rings, page, spec)) {
        return MANA_STATUS_INVALID;
    }
    if (spec->type == MANA_QP_GSI && has_gsi_qp(core, &spec->options)) {
        return mana_command_too_early(core, "DESTROY_UD_QP of the GSI QP");
    }
    qp = mana_qp_create(core, spec);
    if (!qp) {
        return MANA_STATUS_NO_RESOURCES;
    }
    mana_rnic_start_qp(core, qp);
    qp->state = spec->state;
    response->handle = cpu_to_le64(qp->object.handle);
    for (unsigned i = 0; i < rings; i++) {
        response->ids[i] = qp->queues[i] ?
                           cpu_to_le32(mana_wq_id(qp->queues[i])) : 0;
    }
    /* Each kind of reply has it after the last id. */
    stl_le_p((uint8_t *)response + offsetof(ManaCreateQpResp, ids) +
             rings * sizeof(uint32_t), offered_ece(core, spec->type));
    return MANA_STATUS_OK;
}

static uint32_t decode_rc_flags(ManaCore *core,
                                const ManaCreateRcQpReq *request,
                                ManaQpOptions *options)
{
    uint64_t flags = le64_to_cpu(request->flags);
    uint32_t size = request->wqe_units * MANA_WQE_UNIT;

    if (!(flags & MANA_RC_FLAG_NO_MMQ) == !request->regions[MANA_MMQ_SLOT]) {
        return mana_command_bad_field(core, "flags", flags,
                                      "either bit 1 or a region for the MMQ");
    }
    options->has_read_msns = flags & MANA_RC_FLAG_MSN_IN_WQE;
    if (options->has_read_msns &&
        !mana_firmware_has_rdma(&core->config, MANA_RDMA_FEATURE_MSN_IN_WQE)) {
        return mana_command_bad_field(core, "flags", flags,
                                      "bit 4 only with feature bit 7");
    }
    if (!(flags & MANA_RC_FLAG_FIXED_WQES)) {
        return MANA_STATUS_OK;
    }
    if (!is_power_of_2(size) || size < 2 * MANA_WQE_UNIT ||
        size > MANA_SQ_WQE_MAX) {
        return mana_command_bad_field(core, "wqe-units", request->wqe_units,
                                      "2, 4, 8 or 16");
    }
    options->wqe_size = size;
    return MANA_STATUS_OK;
}

static uint32_t create_rc_qp(ManaCore *core, const ManaCommand *command)
{
    const ManaCreateRcQpReq *request = command->request;
    ManaQpSpec spec = { .type = MANA_QP_RC };
    uint32_t status = MANA_STATUS_OK;

    if (mana_firmware_has_rdma(&core->config, RC_FLAG_FEATURES)) {
        status = decode_rc_flags(core, request, &spec.options);
    }
    return status ?: create_qp(core, command, &spec,
                               ARRAY_SIZE(request->regions),
                               le32_to_cpu(request->doorbell_page));
}

static uint32_t create_uc_qp(ManaCore *core, const ManaCommand *command)
{
    const ManaCreateUcQpReq *request = command->request;
    ManaQpSpec spec = { .type = MANA_QP_UC };

    return create_qp(core, command, &spec, ARRAY_SIZE(request->regions),
                     le32_to_cpu(request->doorbell_page));
}

static uint32_t decode_gsi_port(ManaCore *core,
                                const ManaCreateUdQpReq *request,
                                ManaQpSpec *spec)
{
    uint8_t mac[ETH_ALEN];

    mana_copy_reversed(mac, request->mac, sizeof(mac));
    for (unsigned i = 0; i < core->config.ports; i++) {
        if (!memcmp(core->ports[i].mac, mac, sizeof(mac))) {
            spec->options = (ManaQpOptions) { .has_port = true, .port = i };
            spec->state = le16_to_cpu(request->flags) & MANA_UD_FLAG_IN_INIT ?
                          MANA_QP_INIT : MANA_QP_RESET;
            return MANA_STATUS_OK;
        }
    }
    return mana_command_bad_field(core, "mac",
                                  extract64(ldq_le_p(request->mac), 0, 48),
                                  "a port's address, last byte first,");
}

static uint32_t create_ud_qp(ManaCore *core, const ManaCommand *command)
{
    const ManaCreateUdQpReq *request = command->request;
    bool is_gsi = le32_to_cpu(request->type) == MANA_UD_TYPE_GSI;
    ManaQpSpec spec = { .type = is_gsi ? MANA_QP_GSI : MANA_QP_UD };
    uint32_t status = MANA_STATUS_OK;

    if (is_gsi && command->version >= 2 &&
        mana_firmware_has_rdma(&core->config, MANA_RDMA_FEATURE_GSI_PER_PORT)) {
        status = decode_gsi_port(core, request, &spec);
    }
    return status ?: create_qp(core, command, &spec,
                               ARRAY_SIZE(request->regions),
                               le32_to_cpu(request->doorbell_page));
}

static ManaQp *get_qp(ManaCore *core, const ManaCommand *command)
{
    const ManaAdapterObjectReq *request = command->request;

    return !get_adapter(core, command) ? NULL :
           mana_object_get(core, MANA_QP, le64_to_cpu(request->handle));
}

static uint32_t destroy_qp(ManaCore *core, const ManaCommand *command)
{
    ManaQp *qp = get_qp(core, command);

    if (!qp) {
        return MANA_STATUS_BAD_HANDLE;
    }
    mana_qp_destroy(core, qp);
    return MANA_STATUS_OK;
}

/* Returns the attributes that a change needs, or -1 if it is not allowed. */
static int64_t required_attributes(const ManaQp *qp, uint32_t to)
{
    switch (to) {
    case MANA_QP_RESET:
    case MANA_QP_ERROR:
        return 0;
    case MANA_QP_INIT:
        return qp->state <= MANA_QP_INIT ? 0 : -1;
    case MANA_QP_RTR:
        return qp->state != MANA_QP_INIT ? -1 : mana_qp_is_datagram(qp) ? 0 :
               (int64_t)(MANA_QP_ATTR_PATH | MANA_QP_ATTR_MTU |
                         MANA_QP_ATTR_PEER_QPN | MANA_QP_ATTR_RQ_PSN);
    case MANA_QP_RTS:
        return qp->state == MANA_QP_RTR ? (int64_t)MANA_QP_ATTR_SQ_PSN :
               qp->state == MANA_QP_RTS ? 0 : -1;
    default:
        return -1;
    }
}

/* Nothing above the device checks these, so a refusal is the user's fault. */
static bool check_change(ManaCore *core, const ManaQp *qp, uint32_t to,
                         uint64_t mask, const ManaSetQpStateReq *request)
{
    uint64_t fixed = MANA_QP_ATTR_MTU | MANA_QP_ATTR_RQ_PSN |
                     (qp->state == MANA_QP_RTS ? MANA_QP_ATTR_SQ_PSN : 0);
    int64_t required = required_attributes(qp, to);
    const char *problem = NULL;

    if (required < 0) {
        problem = "the verbs do not allow that change";
    } else if (required & ~mask) {
        problem = "an attribute that it requires is missing";
    } else if (to == MANA_QP_RTS && (mask & fixed)) {
        problem = "the MTU and the PSNs can no longer change";
    } else if ((mask & MANA_QP_ATTR_MTU) && le32_to_cpu(request->mtu) - 1 > 4) {
        problem = "the MTU is not one of the five";
    } else if (((mask & MANA_QP_ATTR_OUTBOUND_READS) &&
                request->outbound_reads > MANA_MAX_READS) ||
               ((mask & MANA_QP_ATTR_INBOUND_READS) &&
                le32_to_cpu(request->inbound_reads) > MANA_MAX_READS)) {
        problem = "it asks for more READs at once than were offered";
    }
    if (problem) {
        mana_report(core, MANA_RULE_QP_TRANSITION,
                    MANA_FIELDS({ "qpn", mana_qpn(qp) }, { "from", qp->state },
                                { "to", to }, { "mask", (uint32_t)mask }),
                    "qp %u was to go from state %u to %u with mask 0x%x, but "
                    "%s", mana_qpn(qp), qp->state, to, (uint32_t)mask, problem);
    }
    return !problem;
}

static ManaPath decode_path(const ManaWirePath *wire)
{
    ManaPath path = {
        .source = decode_ip(wire->source, wire->source_family),
        .destination = decode_ip(wire->destination, wire->destination_family),
        .is_ipv6 = wire->source_family != MANA_ADDRESS_IPV4,
        .hop_limit = wire->hop_limit,
        .dscp = wire->dscp & 0x3f,
        .source_port = le16_to_cpu(wire->source_port),
    };

    mana_copy_reversed(path.source_mac, wire->source_mac, ETH_ALEN);
    mana_copy_reversed(path.destination_mac, wire->destination_mac, ETH_ALEN);
    return path;
}

/* Fields outside @mask hold rubbish. */
static void apply_attributes(ManaQp *qp, uint64_t mask,
                             const ManaSetQpStateReq *request)
{
    ManaQpAttributes *attributes = &qp->attributes;

    if (mask & MANA_QP_ATTR_PATH) {
        attributes->path = decode_path(&request->path);
    }
    if (mask & MANA_QP_ATTR_MTU) {
        attributes->mtu = 128 << le32_to_cpu(request->mtu);
    }
    if (mask & MANA_QP_ATTR_PEER_QPN) {
        attributes->peer_qpn = le32_to_cpu(request->peer_qpn) & MANA_PSN_MASK;
    }
    if (mask & MANA_QP_ATTR_QKEY) {
        attributes->qkey = le32_to_cpu(request->qkey);
    }
    if (mask & MANA_QP_ATTR_ACCESS) {
        attributes->access = le32_to_cpu(request->access);
    }
    if (mask & MANA_QP_ATTR_TIMEOUT) {
        attributes->timeout = request->timeout % 32;
    }
    if (mask & MANA_QP_ATTR_RETRIES) {
        attributes->retries = MIN(le32_to_cpu(request->retries), 7);
    }
    if (mask & MANA_QP_ATTR_RNR_RETRIES) {
        attributes->rnr_retries = MIN(le32_to_cpu(request->rnr_retries), 7);
    }
    if (mask & MANA_QP_ATTR_RNR_TIMER) {
        attributes->rnr_timer = le32_to_cpu(request->rnr_timer) % 32;
    }
    if (mask & MANA_QP_ATTR_OUTBOUND_READS) {
        attributes->outbound_reads = request->outbound_reads;
    }
    if (mask & MANA_QP_ATTR_INBOUND_READS) {
        attributes->refuses_reads = !request->inbound_reads;
    }
    if (mask & MANA_QP_ATTR_RQ_PSN) {
        qp->responder.expected = le32_to_cpu(request->rq_psn) & MANA_PSN_MASK;
    }
    if (mask & MANA_QP_ATTR_SQ_PSN) {
        mana_requester_start(qp, le32_to_cpu(request->sq_psn) & MANA_PSN_MASK);
    }
}

/* @wish is the peer's offer, and may have any bit. */
static void negotiate_ece(const ManaCore *core, ManaQp *qp, uint32_t wish)
{
    if (wish) {
        qp->attributes.ece_declined = offered_ece(core, qp->type) & ~wish;
    }
}

static uint32_t set_qp_state(ManaCore *core, const ManaCommand *command)
{
    const ManaSetQpStateReq *request = command->request;
    ManaWordBody *response = command->response;
    uint64_t mask = le64_to_cpu(request->mask);
    ManaQp *qp = get_qp(core, command);
    uint16_t port = le16_to_cpu(request->path.destination_port);
    uint32_t to;

    if (!qp) {
        return MANA_STATUS_BAD_HANDLE;
    }
    /* Before version 3, the mask names fields that the request lacks. */
    if (command->version < 3) {
        mask &= ~(MANA_QP_ATTR_QKEY | MANA_QP_ATTR_ACCESS |
                  MANA_QP_ATTR_TIMEOUT | MANA_QP_ATTR_OUTBOUND_READS);
    }
    to = mask & MANA_QP_ATTR_STATE ? le32_to_cpu(request->state) : qp->state;
    if ((mask & MANA_QP_ATTR_PATH) && port != MANA_ROCE_PORT) {
        return mana_command_bad_field(core, "destination-port", port, "4791");
    }
    if (!check_change(core, qp, to, mask, request)) {
        return MANA_STATUS_INVALID;
    }
    if (to != MANA_QP_ERROR) {
        apply_attributes(qp, mask, request);
        negotiate_ece(core, qp,
                      command->version >= 4 ? le32_to_cpu(request->ece) : 0);
    }
    mana_qp_set_state(core, qp, to);
    response->value = cpu_to_le32(offered_ece(core, qp->type) &
                                  ~qp->attributes.ece_declined);
    return MANA_STATUS_OK;
}

static uint32_t query_counters(ManaCore *core, const ManaCommand *command)
{
    ManaVfCountersResp *response = command->response;

    if (!get_adapter(core, command)) {
        return MANA_STATUS_BAD_HANDLE;
    }
    for (ManaRdmaStat stat = 0; stat < MANA_RDMA_STATS; stat++) {
        response->counters[stat] = cpu_to_le64(core->rnic->stats[stat]);
    }
    return MANA_STATUS_OK;
}

/* They all count congestion, of which the model has none. */
static uint32_t query_device_counters(ManaCore *core,
                                      const ManaCommand *command)
{
    if (!mana_firmware_has_rdma(&core->config,
                                MANA_RDMA_FEATURE_DEVICE_COUNTERS)) {
        return MANA_STATUS_UNSUPPORTED;
    }
    return get_adapter(core, command) ? MANA_STATUS_OK : MANA_STATUS_BAD_HANDLE;
}

const ManaCommandInfo mana_rdma_commands[] = {
    MANA_COMMAND(GET_ADAPTER_CAP, get_capabilities, 0, 4),
    MANA_COMMAND(CREATE_ADAPTER, create_adapter, sizeof(ManaWordBody), 1),
    MANA_COMMAND(DESTROY_ADAPTER, destroy_adapter, sizeof(ManaHandleBody), 1),
    MANA_COMMAND(CONFIG_IP_ADDR, config_ip, sizeof(ManaConfigIpReq), 1),
    MANA_COMMAND(CONFIG_MAC_ADDR, config_mac, sizeof(ManaConfigMacReq), 1),
    MANA_COMMAND(CREATE_UD_QP, create_ud_qp,
                 offsetof(ManaCreateUdQpReq, limits), 1,
                 .may_reach_ethernet = true),
    MANA_COMMAND(DESTROY_UD_QP, destroy_qp, sizeof(ManaAdapterObjectReq), 1),
    MANA_COMMAND(CREATE_CQ, create_cq, sizeof(ManaCreateCqReq), 1),
    MANA_COMMAND(DESTROY_CQ, destroy_cq, sizeof(ManaAdapterObjectReq), 1),
    MANA_COMMAND(CREATE_RC_QP, create_rc_qp,
                 offsetof(ManaCreateRcQpReq, limits), 1,
                 .may_reach_ethernet = true),
    MANA_COMMAND(DESTROY_RC_QP, destroy_qp, sizeof(ManaAdapterObjectReq), 1),
    MANA_COMMAND(SET_QP_STATE, set_qp_state,
                 offsetof(ManaSetQpStateReq, reserved), 2),
    MANA_COMMAND(CREATE_UC_QP, create_uc_qp, sizeof(ManaCreateUcQpReq), 1,
                 .may_reach_ethernet = true),
    MANA_COMMAND(QUERY_VF_COUNTERS, query_counters, sizeof(ManaHandleBody), 2),
    MANA_COMMAND(QUERY_DEVICE_COUNTERS, query_device_counters,
                 sizeof(ManaHandleBody), 1),
    { 0 }
};
