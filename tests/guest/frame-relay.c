/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * frame-relay FROM TO: send frames out of one interface, and show those that
 * arrive at another.  An interface may be NAMESPACE/NAME.
 *
 * Each line of input is "DUE HEX": how many frames to wait for after this one,
 * and a virtio_net_hdr with the frame.  Each line of output is "CHECKED TAG
 * HASH HEX": whether the driver vouches for the checksum, the VLAN tag or -1,
 * and the flow's hash.  Only frames with an address that starts with MARK are
 * shown.
 */

#include <arpa/inet.h>
#include <limits.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/if_packet.h>
#include <net/ethernet.h>
#include <net/if.h>
#include <sched.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "guest.h"

#define MARK        0x026c6162
#define BLOCK_BYTES (64 << 10)
#define BLOCKS      64
#define PAUSE_USEC  2000
#define PAUSES      1500    /* with no new frame, before one counts as lost */
#define LAST_PAUSES 10      /* for frames that are not due */
#define BURST       32      /* that are not awaited, before a pause */

static uint8_t *ring;
static long shown;

static void set(int fd, int level, int name, const void *value, socklen_t size)
{
    if (setsockopt(fd, level, name, value, size)) {
        err(1, "socket option %d", name);
    }
}

static void prepare_ring(int fd)
{
    static struct sock_filter marked[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, MARK, 2, 0),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, ETH_ALEN),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, MARK, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, BLOCK_BYTES),
        BPF_STMT(BPF_RET | BPF_K, 0),
    };
    const struct sock_fprog filter = { ARRAY_SIZE(marked), marked };
    const struct tpacket_req3 shape = {
        BLOCK_BYTES, BLOCKS, BLOCK_BYTES, BLOCKS,
        .tp_retire_blk_tov = 1,
        .tp_feature_req_word = TP_FT_REQ_FILL_RXHASH,
    };
    const int on = 1, version = TPACKET_V3;

    set(fd, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof(filter));
    set(fd, SOL_PACKET, PACKET_IGNORE_OUTGOING, &on, sizeof(on));
    set(fd, SOL_PACKET, PACKET_VERSION, &version, sizeof(version));
    set(fd, SOL_PACKET, PACKET_RX_RING, &shape, sizeof(shape));
    ring = mmap(NULL, (size_t)BLOCK_BYTES * BLOCKS, PROT_READ | PROT_WRITE,
                MAP_SHARED, fd, 0);
    if (ring == MAP_FAILED) {
        err(1, "mmap");
    }
}

static void prepare_sender(int fd)
{
    const int on = 1, room = 16 << 20;

    set(fd, SOL_PACKET, PACKET_VNET_HDR, &on, sizeof(on));
    set(fd, SOL_SOCKET, SO_SNDBUFFORCE, &room, sizeof(room));
}

static int open_interface(char *name, int protocol, void (*prepare)(int fd))
{
    int home = open("/proc/self/ns/net", O_RDONLY), fd;
    struct sockaddr_ll address = { AF_PACKET, htons(protocol) };
    char *slash = strchr(name, '/'), path[64];

    if (slash) {
        snprintf(path, sizeof(path), "/run/netns/%.*s", (int)(slash - name),
                 name);
        if (setns(open(path, O_RDONLY), CLONE_NEWNET)) {
            err(1, "%s", path);
        }
    }
    address.sll_ifindex = (int)if_nametoindex(slash ? slash + 1 : name);
    fd = socket(AF_PACKET, SOCK_RAW, 0);
    prepare(fd);
    if (!address.sll_ifindex ||
        bind(fd, (struct sockaddr *)&address, sizeof(address)) ||
        (slash && setns(home, CLONE_NEWNET))) {
        err(1, "cannot open %s", name);
    }
    return fd;
}

static void show(const struct tpacket3_hdr *frame)
{
    const uint8_t *bytes = (const uint8_t *)frame + frame->tp_mac;

    printf("%d %d %u ", !!(frame->tp_status & TP_STATUS_CSUM_VALID),
           frame->tp_status & TP_STATUS_VLAN_VALID ?
           (int)frame->hv1.tp_vlan_tci : -1, frame->hv1.tp_rxhash);
    for (uint32_t i = 0; i < frame->tp_snaplen; i++) {
        putchar_unlocked("0123456789abcdef"[bytes[i] >> 4]);
        putchar_unlocked("0123456789abcdef"[bytes[i] & 15]);
    }
    putchar_unlocked('\n');
    shown++;
}

/* Returns whether a block was ready. */
static int show_block(void)
{
    static size_t next;
    struct tpacket_block_desc *block = (void *)(ring + next * BLOCK_BYTES);
    struct tpacket_hdr_v1 *header = &block->hdr.bh1;
    const uint8_t *at = (uint8_t *)block;

    if (!(__atomic_load_n(&header->block_status, __ATOMIC_ACQUIRE) &
          TP_STATUS_USER)) {
        return 0;
    }
    at += header->offset_to_first_pkt;
    for (uint32_t i = 0; i < header->num_pkts; i++) {
        show((const struct tpacket3_hdr *)at);
        at += ((const struct tpacket3_hdr *)at)->tp_next_offset;
    }
    __atomic_store_n(&header->block_status, TP_STATUS_KERNEL, __ATOMIC_RELEASE);
    next = (next + 1) % BLOCKS;
    return 1;
}

static void await_frames(long due, int pauses)
{
    for (int left = pauses; left && shown < due;) {
        if (show_block()) {
            left = pauses;
        } else {
            usleep(PAUSE_USEC);
            left--;
        }
    }
}

static size_t decode(char *hex)
{
    size_t count = strcspn(hex, "\n") / 2;

    for (size_t i = 0; i < count; i++) {
        int high = (uint8_t)hex[2 * i], low = (uint8_t)hex[2 * i + 1];

        hex[i] = (char)((high % 16 + high / 64 * 9) << 4 |
                        (low % 16 + low / 64 * 9));
    }
    return count;
}

int main(int argc, char **argv)
{
    char *line = NULL;
    size_t room = 0;
    int sender;

    if (argc != 3) {
        errx(2, "usage: frame-relay FROM TO");
    }
    setvbuf(stdout, NULL, _IOFBF, BLOCK_BYTES);
    open_interface(argv[2], ETH_P_ALL, prepare_ring);
    sender = open_interface(argv[1], 0, prepare_sender);
    for (long due = 0, sent = 1; getline(&line, &room, stdin) > 0; sent++) {
        char *hex = line;
        long more = parse_number(strsep(&hex, " "), 0, INT_MAX);

        if (!hex || send(sender, hex, decode(hex), 0) < 0) {
            err(1, "cannot send through %s", argv[1]);
        }
        if (more) {
            await_frames(due += more, PAUSES);
        } else if (sent % BURST == 0) {
            usleep(PAUSE_USEC);
        }
    }
    await_frames(INT32_MAX, LAST_PAUSES);
    free(line);
    return 0;
}
