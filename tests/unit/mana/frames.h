/*
 * MANA unit tests: IP frames, made and judged without the model's code
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef TESTS_UNIT_MANA_FRAMES_H
#define TESTS_UNIT_MANA_FRAMES_H

#include "fake.h"

#define TCP 6
#define UDP 17

typedef struct IpFrame {
    bool is_ipv6;
    uint8_t protocol;
    size_t l4;
    size_t payload;
    size_t length;
    uint8_t *data;
} IpFrame;

/* To the device's first port, with random contents and right checksums */
IpFrame frame_new(Driver *d, bool is_ipv6, uint8_t protocol, size_t payload);
void frame_seal(IpFrame *frame);

/* Leave the checksums as a driver does that asks for an offload. */
void frame_unseal(IpFrame *frame, bool for_lso);
bool frame_is_sealed(const IpFrame *frame);

/* A kernel port with one SQ, and an RQ that takes everything */
typedef struct Nic {
    Driver *d;
    Port port;
    EthQueue sq;
    EthQueue rq;
    uint64_t buffers;
} Nic;

Nic nic_open(Driver *d);

/* The first SGE takes @split bytes, unless that is 0. Nothing waits. */
void nic_post(Nic *nic, uint64_t header, const uint64_t oob[3],
              const void *frame, size_t length, size_t split);
void nic_post_plain(Nic *nic, size_t length);

/* Buffer n of an RQ is at nic_buffer(n). */
void nic_fill(Nic *nic, EthQueue *rq, unsigned count, uint32_t size);
uint64_t nic_buffer(const Nic *nic, unsigned n);

/* The type of the next completion after a short wait, or 0 */
unsigned nic_poll(Nic *nic, EthQueue *queue, Entry *entry);

#endif
