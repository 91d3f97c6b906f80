/*
 * netvsc: frames and answers for the guest
 *
 * Each is written to a section of the receive buffer, which is lent to the
 * guest until that completes the packet.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/iov.h"
#include "hw/net/netvsc/core.h"

/* Frames leave these to answers, for which a driver waits with a lock held. */
#define SPARE_SECTIONS 4

typedef struct FrameHeader {
    RndisPacket packet;
    RndisInfo checksums;
    RndisInfo hash;
} FrameHeader;

QEMU_BUILD_BUG_ON(sizeof(FrameHeader) + MANA_VLAN_TAG_SIZE >
                  NETVSC_SECTION_EXTRA);

/* What cannot be written to the guest's buffer is lost, and does not wait. */
static bool lend_section(NetvscCore *core, unsigned channel, bool is_control,
                         const struct iovec *pieces, unsigned count)
{
    NetvscSession *session = &core->session;
    uint32_t spare = is_control ? 0 :
                                  MIN(SPARE_SECTIONS, session->sections / 2);
    uint32_t section = find_first_zero_bit(session->lent, session->sections);
    const NetvscPacket packet = {
        .type = VMBUS_PACKET_DATA_USING_XFER_PAGES,
        .wants_completion = true,
        .transaction = section,
        .length = sizeof(NvspMessage),
        .message = {
            .type = NVSP_RNDIS,
            .rndis = { .is_control = is_control, .section = NVSP_NO_SECTION },
        },
        .range = { .byte_count = iov_size(pieces, count),
                   .byte_offset = section * session->section_size },
    };

    if (session->sections && session->lent_count + spare >= session->sections) {
        return false;
    }
    if (!session->sections ||
        !netvsc_host_gpadl_write(core, session->receive_gpadl,
                                 packet.range.byte_offset, pieces, count)) {
        core->counters.rx_dropped += !is_control;
        return true;
    }
    if (!netvsc_host_send(core, channel, &packet)) {
        return false;
    }
    set_bit(section, session->lent);
    session->lent_count++;
    core->counters.rx_frames += !is_control;
    return true;
}

bool netvsc_lend_control(NetvscCore *core, const void *message, size_t length)
{
    const struct iovec piece = { (void *)message, length };

    return lend_section(core, NETVSC_PRIMARY, true, &piece, 1);
}

void netvsc_take_back(NetvscCore *core, uint64_t section)
{
    NetvscSession *session = &core->session;

    if (section < session->sections &&
        test_and_clear_bit(section, session->lent)) {
        session->lent_count--;
    }
}

static bool passes_filter(const NetvscCore *core, const uint8_t *destination)
{
    uint32_t kind = 0;

    if (is_broadcast_ether_addr(destination)) {
        kind = NDIS_FILTER_BROADCAST;
    } else if (is_multicast_ether_addr(destination)) {
        kind = NDIS_FILTER_ALL_MULTICAST;
    } else if (!memcmp(destination, core->mac, ETH_ALEN)) {
        kind = NDIS_FILTER_DIRECTED;
    }
    return core->session.filter & (kind | NDIS_FILTER_PROMISCUOUS);
}

static uint32_t checksum_verdicts(const ManaPacket *frame)
{
    uint32_t found = mana_packet_verify(frame);

    return (found & R_MANA_RX_IP_GOOD_MASK ? RNDIS_RX_IP_GOOD : 0) |
           (found & R_MANA_RX_IP_BAD_MASK ? RNDIS_RX_IP_BAD : 0) |
           (found & R_MANA_RX_TCP_GOOD_MASK ? RNDIS_RX_TCP_GOOD : 0) |
           (found & R_MANA_RX_TCP_BAD_MASK ? RNDIS_RX_TCP_BAD : 0) |
           (found & R_MANA_RX_UDP_GOOD_MASK ? RNDIS_RX_UDP_GOOD : 0) |
           (found & R_MANA_RX_UDP_BAD_MASK ? RNDIS_RX_UDP_BAD : 0);
}

static RndisInfo info_of(uint32_t type, uint32_t value)
{
    return (RndisInfo) {
        sizeof(RndisInfo), type, offsetof(RndisInfo, value), value
    };
}

static bool lend_frame(NetvscCore *core, const ManaPacket *frame)
{
    const NetvscSession *session = &core->session;
    uint32_t hash;
    bool has_hash = mana_packet_hash(frame, session->hash_types, session->key,
                                     &hash);
    unsigned channel = session->table[hash % NETVSC_TABLE_ENTRIES];
    size_t size = has_hash ? sizeof(FrameHeader) : offsetof(FrameHeader, hash);
    FrameHeader header = {
        .packet = {
            .header = { RNDIS_PACKET, size + frame->length },
            .frame_offset = size - sizeof(RndisHeader),
            .frame_length = frame->length,
            .infos_offset = sizeof(RndisPacket) - sizeof(RndisHeader),
            .infos_length = size - sizeof(RndisPacket),
        },
        .checksums = info_of(RNDIS_INFO_CHECKSUM, checksum_verdicts(frame)),
        .hash = info_of(RNDIS_INFO_HASH, hash),
    };
    const struct iovec pieces[] = {
        { &header, netvsc_store(&header, &header, size) },
        { frame->data, frame->length },
    };

    if (!has_hash || !netvsc_host_is_open(core, channel)) {
        channel = NETVSC_PRIMARY;
    }
    return lend_section(core, channel, false, pieces, ARRAY_SIZE(pieces));
}

bool netvsc_receive(NetvscCore *core, const uint8_t *data, size_t length)
{
    ManaPacket frame;

    if (length < ETH_HLEN || !passes_filter(core, data) ||
        length > core->session.longest_frame + MANA_VLAN_TAG_SIZE ||
        !netvsc_host_is_open(core, NETVSC_PRIMARY)) {
        core->counters.rx_dropped++;
        return true;
    }
    mana_packet_parse(&frame, (uint8_t *)data, length);
    return lend_frame(core, &frame);
}

/* As in Azure, the start of a connection and what is for many stay here. */
bool netvsc_is_for_vf(const NetvscCore *core, const uint8_t *data,
                      size_t length)
{
    ManaPacket frame;

    if (!core->is_vf_path || length < ETH_HLEN ||
        is_multicast_ether_addr(data)) {
        return false;
    }
    mana_packet_parse(&frame, (uint8_t *)data, length);
    return frame.protocol != IP_PROTO_TCP ||
           !(data[frame.l4 + MANA_TCP_FLAGS] & TH_SYN);
}
