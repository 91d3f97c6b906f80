/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * frame-send INTERFACE COUNT BYTES [MSS]: send from 192.0.2.2 to 192.0.2.1:9.
 *
 * The frames are broadcast past the IP stack, so another port of the same guest
 * can receive them.  They are UDP, or with MSS, TCP for the adapter to segment;
 * unlike the stack's own, those have payload in the buffer of their headers.
 */

#include <arpa/inet.h>
#include <linux/if_packet.h>
#include <linux/virtio_net.h>
#include <net/ethernet.h>
#include <net/if.h>
#include <netinet/ip.h>
#include <netinet/tcp.h>
#include <netinet/udp.h>
#include <stddef.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "guest.h"

#define DISCARD_PORT    9
#define MAX_PAYLOAD     60000
#define LINEAR_BYTES    200
#define GAP_USEC        100

static struct __attribute__((packed)) {
    struct virtio_net_hdr offload;
    struct ether_header ethernet;
    struct iphdr ip;
    union {
        struct udphdr udp;
        struct tcphdr tcp;
    };
    char room[MAX_PAYLOAD];
} frame;

static struct iphdr ip_header(uint8_t protocol, size_t bytes)
{
    union {
        struct iphdr ip;
        uint16_t words[sizeof(struct iphdr) / 2];
    } header = {
        .ip = {
            .version = IPVERSION,
            .ihl = sizeof(header) / 4,
            .tot_len = htons(sizeof(header) + bytes),
            .ttl = 1,
            .protocol = protocol,
            .saddr = inet_addr("192.0.2.2"),
            .daddr = inet_addr("192.0.2.1"),
        },
    };
    uint32_t sum = 0;

    for (size_t i = 0; i < ARRAY_SIZE(header.words); i++) {
        sum += header.words[i];
    }
    header.ip.check = ~(sum % UINT16_MAX);
    return header.ip;
}

static int open_interface(const char *name)
{
    const struct sockaddr_ll address = {
        .sll_family = AF_PACKET,
        .sll_ifindex = (int)if_nametoindex(name),
    };
    struct ifreq request = { 0 };
    int fd = socket(AF_PACKET, SOCK_RAW, 0), on = 1;

    snprintf(request.ifr_name, sizeof(request.ifr_name), "%s", name);
    if (fd < 0 || ioctl(fd, SIOCGIFHWADDR, &request) ||
        setsockopt(fd, SOL_PACKET, PACKET_VNET_HDR, &on, sizeof(on)) ||
        bind(fd, (const struct sockaddr *)&address, sizeof(address))) {
        err(1, "cannot open %s", name);
    }
    memset(frame.ethernet.ether_dhost, 0xff, ETH_ALEN);
    memcpy(frame.ethernet.ether_shost, request.ifr_hwaddr.sa_data, ETH_ALEN);
    frame.ethernet.ether_type = htons(ETHERTYPE_IP);
    return fd;
}

int main(int argc, char **argv)
{
    size_t bytes;
    long count;
    int fd;

    if (argc != 4 && argc != 5) {
        errx(2, "usage: frame-send INTERFACE COUNT BYTES [MSS]");
    }
    count = parse_number(argv[2], 1, 1000000);
    bytes = parse_number(argv[3], argc == 5 ? LINEAR_BYTES : 0, MAX_PAYLOAD);
    if (argc == 5) {
        bytes += sizeof(frame.tcp);
        frame.ip = ip_header(IPPROTO_TCP, bytes);
        frame.tcp.dest = htons(DISCARD_PORT);
        frame.tcp.doff = sizeof(frame.tcp) / 4;
        frame.offload = (struct virtio_net_hdr) {
            .flags = VIRTIO_NET_HDR_F_NEEDS_CSUM,
            .gso_type = VIRTIO_NET_HDR_GSO_TCPV4,
            .hdr_len = LINEAR_BYTES,
            .gso_size = parse_number(argv[4], 1, ETHERMTU),
            .csum_start = sizeof(frame.ethernet) + sizeof(frame.ip),
            .csum_offset = offsetof(struct tcphdr, check),
        };
    } else {
        bytes += sizeof(frame.udp);
        frame.ip = ip_header(IPPROTO_UDP, bytes);
        frame.udp.dest = htons(DISCARD_PORT);
        frame.udp.len = htons(bytes);
    }
    bytes += offsetof(typeof(frame), udp);
    fd = open_interface(argv[1]);
    while (count--) {
        if (send(fd, &frame, bytes, 0) < 0) {
            err(1, "send");
        }
        usleep(GAP_USEC);
    }
    return 0;
}
