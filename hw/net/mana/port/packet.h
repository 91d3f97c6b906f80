/*
 * MANA: checksums, VLAN tags, segmentation and hashing of frames
 *
 * Functions of bytes alone, with no knowledge of the device.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_NET_MANA_PORT_PACKET_H
#define HW_NET_MANA_PORT_PACKET_H

#include "standard-headers/linux/virtio_net.h"
#include "hw/net/mana/eth.h"

#define MANA_VLAN_TAG_SIZE 4
#define MANA_TCP_FLAGS     13 /* the offset of that byte in the header */

/* A parsed frame. Offsets are from @data. */
typedef struct ManaPacket {
    uint8_t *data;
    size_t length;
    uint8_t ip_version;     /* 0 if it is not IP */
    uint8_t protocol;       /* IP_PROTO_TCP, IP_PROTO_UDP, or else 0 */
    size_t l3;
    size_t l4;
    size_t payload;
    size_t end;             /* by the IP header; 0 if that cannot be right */
} ManaPacket;

typedef struct ManaSegmenter {
    ManaPacket whole;
    size_t mss;
    size_t step;
    size_t done;
    bool finished;
    uint8_t headers[MANA_LSO_HEADERS_MAX + MANA_VLAN_TAG_SIZE];
} ManaSegmenter;

/* The Internet checksum's sum of big-endian words, folded but not inverted */
uint16_t mana_checksum(const uint8_t *data, size_t length, uint32_t seed);

void mana_packet_parse(ManaPacket *packet, uint8_t *data, size_t length);

/* There must be room for the tag before the frame. */
void mana_packet_insert_vlan(ManaPacket *packet, uint16_t tci);

void mana_packet_set_ip_checksum(const ManaPacket *packet);

/* The checksum field holds the pseudo-header's sum, which these two finish. */
void mana_packet_set_l4_checksum(const ManaPacket *packet);
void mana_packet_defer_l4_checksum(const ManaPacket *packet,
                                   struct virtio_net_hdr *offload);

/* Do what the sender of a frame has deferred. */
void mana_finish_checksum(uint8_t *frame, size_t length,
                          const struct virtio_net_hdr *offload);

/* Take the length out of the pseudo-header's sum in the checksum field. */
void mana_packet_unsum_length(const ManaPacket *packet);

/* Returns the MANA_RX_*_GOOD and MANA_RX_*_BAD bits. */
uint32_t mana_packet_verify(const ManaPacket *packet);

/* Returns the one bit of @types that applied, or 0 for no hash. */
uint32_t mana_packet_hash(const ManaPacket *packet, uint32_t types,
                          const uint8_t *key, uint32_t *hash);

/*
 * Cut a TCP frame, whose sum leaves the length out, into pieces of @step bytes
 * of payload, a multiple of @mss. Each piece overwrites the end of the last,
 * and comes with the sum of its pseudo-header in the checksum field.
 */
void mana_segmenter_init(ManaSegmenter *segmenter, const ManaPacket *packet,
                         size_t mss, size_t step);
bool mana_segmenter_next(ManaSegmenter *segmenter, ManaPacket *segment);

#endif
