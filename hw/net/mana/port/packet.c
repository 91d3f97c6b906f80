/*
 * MANA: checksums, VLAN tags, segmentation and hashing of frames
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "crypto/clmul.h"
#include "qemu/bswap.h"
#include "qemu/host-utils.h"
#include "net/eth.h"
#include "hw/net/mana/port/packet.h"

#define IP4(field) offsetof(struct ip_header, field)
#define TCP(field) offsetof(struct tcp_hdr, field)

#define IP6_LENGTH      4
#define IP6_SOURCE      8
#define PORTS_SIZE      4

/* Word by word: net_checksum_add() takes a byte at a time. */
uint16_t mana_checksum(const uint8_t *data, size_t length, uint32_t seed)
{
    uint64_t sum = 0;

    for (; length >= 8; length -= 8, data += 8) {
        uint64_t word = ldq_le_p(data);

        sum += (word >> 32) + (uint32_t)word;
    }
    if (length & 4) {
        sum += (uint32_t)ldl_le_p(data);
    }
    if (length & 2) {
        sum += lduw_le_p(data + (length & 4));
    }
    if (length & 1) {
        sum += data[length - 1];
    }

    /* Modulo 0xffff, a shift by 8 swaps the bytes of each word. */
    sum = (sum << 8) + seed;
    return sum ? (sum - 1) % 0xffff + 1 : 0;
}

static size_t ip_end(const ManaPacket *packet)
{
    const uint8_t *ip = packet->data + packet->l3;
    size_t end = packet->l3 + (packet->ip_version == 4 ?
                               lduw_be_p(ip + IP4(ip_len)) :
                               lduw_be_p(ip + IP6_LENGTH) +
                               sizeof(struct ip6_header));

    return end >= packet->payload && end <= packet->length ? end : 0;
}

void mana_packet_parse(ManaPacket *packet, uint8_t *data, size_t length)
{
    const struct iovec iov = { data, length };
    QEMU_UNINITIALIZED eth_ip6_hdr_info ip6;
    QEMU_UNINITIALIZED eth_ip4_hdr_info ip4;
    QEMU_UNINITIALIZED eth_l4_hdr_info l4;
    bool is_ip4, is_ip6;

    *packet = (ManaPacket) { .data = data, .length = length };
    eth_get_protocols(&iov, 1, 0, &is_ip4, &is_ip6, &packet->l3, &packet->l4,
                      &packet->payload, &ip6, &ip4, &l4);
    /* Older versions of QEMU leave the lengths of the headers to the caller. */
    if ((!is_ip4 && !is_ip6) || packet->l4 > length ||
        packet->l4 < packet->l3 + sizeof(struct ip_header)) {
        return;
    }
    packet->ip_version = is_ip4 ? 4 : 6;
    if (l4.proto == ETH_L4_HDR_PROTO_UDP) {
        packet->protocol = IP_PROTO_UDP;
    } else if (l4.proto == ETH_L4_HDR_PROTO_TCP && packet->payload <= length &&
               packet->payload >= packet->l4 + sizeof(struct tcp_hdr)) {
        packet->protocol = IP_PROTO_TCP;
    } else {
        packet->payload = packet->l4;
    }
    packet->end = ip_end(packet);
}

void mana_packet_insert_vlan(ManaPacket *packet, uint16_t tci)
{
    uint8_t *data = packet->data - MANA_VLAN_TAG_SIZE;

    memmove(data, packet->data, 2 * ETH_ALEN);
    stl_be_p(data + 2 * ETH_ALEN, (uint32_t)ETH_P_VLAN << 16 | tci);
    packet->data = data;
    packet->length += MANA_VLAN_TAG_SIZE;
    packet->l3 += MANA_VLAN_TAG_SIZE;
    packet->l4 += MANA_VLAN_TAG_SIZE;
    packet->payload += MANA_VLAN_TAG_SIZE;
    packet->end += packet->end ? MANA_VLAN_TAG_SIZE : 0;
}

void mana_packet_set_ip_checksum(const ManaPacket *packet)
{
    uint8_t *ip = packet->data + packet->l3;

    stw_be_p(ip + IP4(ip_sum), 0);
    stw_be_p(ip + IP4(ip_sum), ~mana_checksum(ip, packet->l4 - packet->l3, 0));
}

static size_t checksum_offset(const ManaPacket *packet)
{
    return packet->protocol == IP_PROTO_TCP ? TCP(th_sum) :
                                              offsetof(struct udp_hdr, uh_sum);
}

void mana_packet_set_l4_checksum(const ManaPacket *packet)
{
    uint8_t *l4 = packet->data + packet->l4;
    uint16_t sum = ~mana_checksum(l4, packet->end - packet->l4, 0);

    /* To UDP, 0 means that there is no checksum. */
    stw_be_p(l4 + checksum_offset(packet),
             !sum && packet->protocol == IP_PROTO_UDP ? 0xffff : sum);
}

void mana_packet_defer_l4_checksum(const ManaPacket *packet,
                                   struct virtio_net_hdr *offload)
{
    offload->flags = VIRTIO_NET_HDR_F_NEEDS_CSUM;
    offload->csum_start = packet->l4;
    offload->csum_offset = checksum_offset(packet);
}

void mana_finish_checksum(uint8_t *frame, size_t length,
                          const struct virtio_net_hdr *offload)
{
    size_t start = offload->csum_start, field = start + offload->csum_offset;

    if (field + sizeof(uint16_t) <= length) {
        uint16_t sum = ~mana_checksum(frame + start, length - start, 0);

        /* Either zero is right for TCP, but only this one for UDP. */
        stw_be_p(frame + field, sum ?: 0xffff);
    }
}

void mana_packet_unsum_length(const ManaPacket *packet)
{
    uint8_t *field = packet->data + packet->l4 + checksum_offset(packet);

    stw_be_p(field, mana_checksum(field, sizeof(uint16_t),
                                  UINT16_MAX - (packet->end - packet->l4)));
}

/* The source address, which the destination follows */
static uint8_t *ip_addresses(const ManaPacket *packet, size_t *size)
{
    *size = packet->ip_version == 4 ? 2 * 4 : 2 * 16;
    return packet->data + packet->l3 +
           (packet->ip_version == 4 ? IP4(ip_src) : IP6_SOURCE);
}

static uint32_t verify_l4(const ManaPacket *packet)
{
    const uint8_t *l4 = packet->data + packet->l4;
    size_t length = packet->end - packet->l4, size;
    const uint8_t *pair = ip_addresses(packet, &size);
    uint32_t pseudo = mana_checksum(pair, size, packet->protocol + length);
    bool is_good = mana_checksum(l4, length, pseudo) == 0xffff;

    if (packet->protocol == IP_PROTO_TCP) {
        return is_good ? R_MANA_RX_TCP_GOOD_MASK : R_MANA_RX_TCP_BAD_MASK;
    }
    if (!lduw_be_p(l4 + checksum_offset(packet)) ||
        lduw_be_p(l4 + offsetof(struct udp_hdr, uh_ulen)) != length) {
        return 0;
    }
    return is_good ? R_MANA_RX_UDP_GOOD_MASK : R_MANA_RX_UDP_BAD_MASK;
}

uint32_t mana_packet_verify(const ManaPacket *packet)
{
    size_t ip_header = packet->l4 - packet->l3;
    uint32_t flags = 0;

    if (packet->ip_version == 4) {
        flags = mana_checksum(packet->data + packet->l3, ip_header, 0) ==
                0xffff ? R_MANA_RX_IP_GOOD_MASK : R_MANA_RX_IP_BAD_MASK;
    } else if (ip_header != sizeof(struct ip6_header)) {
        /* Extension headers can change the pseudo-header: give no verdict. */
        return 0;
    }
    return packet->protocol && packet->end ? flags | verify_l4(packet) : flags;
}

/* A word's share of a Toeplitz hash is a carry-less product with the key. */
static uint32_t toeplitz_hash(const uint8_t *key, const uint8_t *input,
                              size_t size)
{
    uint64_t product = 0;

    for (size_t i = 0; i < size; i += sizeof(uint32_t)) {
        product ^= int128_getlo(clmul_64(ldq_be_p(key + i),
                                         revbit32(ldl_be_p(input + i))));
    }
    return product >> 32;
}

uint32_t mana_packet_hash(const ManaPacket *packet, uint32_t types,
                          const uint8_t *key, uint32_t *hash)
{
    bool is_v4 = packet->ip_version == 4;
    uint32_t ip = is_v4 ? MANA_HASH_IPV4 : MANA_HASH_IPV6;
    uint32_t tcp = is_v4 ? MANA_HASH_TCP_IPV4 : MANA_HASH_TCP_IPV6;
    uint32_t udp = is_v4 ? MANA_HASH_UDP_IPV4 : MANA_HASH_UDP_IPV6;
    uint32_t l4 = packet->protocol == IP_PROTO_TCP ? tcp :
                  packet->protocol == IP_PROTO_UDP ? udp : 0;
    const uint8_t *pair;
    size_t size;

    *hash = 0;
    if (!packet->ip_version || !(types & (ip | l4))) {
        return 0;
    }
    pair = ip_addresses(packet, &size);
    *hash = toeplitz_hash(key, pair, size);
    if (!(types & l4)) {
        return ip;
    }
    *hash ^= toeplitz_hash(key + size, packet->data + packet->l4, PORTS_SIZE);
    return l4;
}

void mana_segmenter_init(ManaSegmenter *segmenter, const ManaPacket *packet,
                         size_t mss, size_t step)
{
    *segmenter = (ManaSegmenter) { .whole = *packet, .mss = mss, .step = step };
    memcpy(segmenter->headers, packet->data, packet->payload);
}

static void fix_ip_header(const ManaPacket *segment, size_t ordinal)
{
    uint8_t *ip = segment->data + segment->l3;
    size_t length = segment->length - segment->l3;

    if (segment->ip_version == 4) {
        stw_be_p(ip + IP4(ip_len), length);
        stw_be_p(ip + IP4(ip_id), lduw_be_p(ip + IP4(ip_id)) + ordinal);
        mana_packet_set_ip_checksum(segment);
    } else {
        stw_be_p(ip + IP6_LENGTH, length - sizeof(struct ip6_header));
    }
}

bool mana_segmenter_next(ManaSegmenter *segmenter, ManaPacket *segment)
{
    const ManaPacket *whole = &segmenter->whole;
    size_t done = segmenter->done;
    size_t left = whole->length - whole->payload - done;
    uint8_t *tcp;

    if (segmenter->finished) {
        return false;
    }
    segmenter->finished = left <= segmenter->step;
    segmenter->done += MIN(left, segmenter->step);

    *segment = *whole;
    segment->data += done;
    segment->length = whole->payload + segmenter->done - done;
    segment->end = segment->length;
    memcpy(segment->data, segmenter->headers, whole->payload);
    fix_ip_header(segment, done / segmenter->mss);

    tcp = segment->data + segment->l4;
    stl_be_p(tcp + TCP(th_seq), (uint32_t)ldl_be_p(tcp + TCP(th_seq)) + done);
    if (done) {
        tcp[MANA_TCP_FLAGS] &= ~TH_CWR;
    }
    if (!segmenter->finished) {
        tcp[MANA_TCP_FLAGS] &= ~(TH_FIN | TH_PUSH);
    }
    stw_be_p(tcp + TCP(th_sum),
             mana_checksum(tcp + TCP(th_sum), 2, segment->end - segment->l4));
    return true;
}
