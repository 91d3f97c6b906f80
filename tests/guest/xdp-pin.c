/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Pin XDP programs named pass, drop, aborted and echo in a BPF file system.
 *
 * They are assembled here, so that the lab needs no BPF compiler.
 */

#include <linux/bpf.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "guest.h"

enum { RESULT, CONTEXT, FRAME, END, A, B };

/* Offsets in an ICMP packet over IPv4 without options */
enum {
    DESTINATION_MAC = 0,
    SOURCE_MAC = 6,
    IP_PROTOCOL = 23,
    SOURCE_IP = 26,
    DESTINATION_IP = 30,
    ICMP_TYPE = 34,
    ICMP_CHECKSUM = 36,
    HEADERS = 42,
};

#define ICMP         1
#define ECHO_REQUEST 8

#define LOAD(size, to, from, at) { BPF_LDX | BPF_MEM | (size), to, from, at }
#define STORE(size, at, from)    { BPF_STX | BPF_MEM | (size), FRAME, from, at }
#define WITH_VALUE(op, to, n)    { BPF_ALU64 | BPF_K | (op), to, 0, 0, n }
#define WITH_REGISTER(op, to, r) { BPF_ALU64 | BPF_X | (op), to, r }
#define EXIT                     { BPF_JMP | BPF_EXIT }
#define VERDICT(verdict)         WITH_VALUE(BPF_MOV, RESULT, verdict)
#define SKIP_TWO_IF(test, r, n)  { BPF_JMP | (test), A, r, 2, n }

static const struct bpf_insn pass[] = { VERDICT(XDP_PASS), EXIT };
static const struct bpf_insn drop[] = { VERDICT(XDP_DROP), EXIT };
static const struct bpf_insn aborted[] = { VERDICT(XDP_ABORTED), EXIT };
static const struct bpf_insn echo[] = {
    LOAD(BPF_W, FRAME, CONTEXT, offsetof(struct xdp_md, data)),
    LOAD(BPF_W, END, CONTEXT, offsetof(struct xdp_md, data_end)),
    WITH_REGISTER(BPF_MOV, A, FRAME),
    WITH_VALUE(BPF_ADD, A, HEADERS),
    SKIP_TWO_IF(BPF_JLE | BPF_X, END, 0),
    VERDICT(XDP_PASS), EXIT,
    LOAD(BPF_B, A, FRAME, IP_PROTOCOL),
    SKIP_TWO_IF(BPF_JEQ | BPF_K, 0, ICMP),
    VERDICT(XDP_PASS), EXIT,
    LOAD(BPF_B, A, FRAME, ICMP_TYPE),
    SKIP_TWO_IF(BPF_JEQ | BPF_K, 0, ECHO_REQUEST),
    VERDICT(XDP_PASS), EXIT,

    /* Swap the addresses, and turn the request into a reply. */
    LOAD(BPF_W, A, FRAME, DESTINATION_MAC),
    LOAD(BPF_W, B, FRAME, SOURCE_MAC),
    STORE(BPF_W, DESTINATION_MAC, B),
    STORE(BPF_W, SOURCE_MAC, A),
    LOAD(BPF_H, A, FRAME, DESTINATION_MAC + 4),
    LOAD(BPF_H, B, FRAME, SOURCE_MAC + 4),
    STORE(BPF_H, DESTINATION_MAC + 4, B),
    STORE(BPF_H, SOURCE_MAC + 4, A),
    LOAD(BPF_W, A, FRAME, SOURCE_IP),
    LOAD(BPF_W, B, FRAME, DESTINATION_IP),
    STORE(BPF_W, SOURCE_IP, B),
    STORE(BPF_W, DESTINATION_IP, A),
    WITH_VALUE(BPF_MOV, A, 0),
    STORE(BPF_B, ICMP_TYPE, A),

    /* The checksum gains what the type has lost; guests are little-endian. */
    LOAD(BPF_H, A, FRAME, ICMP_CHECKSUM),
    WITH_VALUE(BPF_ADD, A, ECHO_REQUEST),
    WITH_REGISTER(BPF_MOV, B, A),
    WITH_VALUE(BPF_RSH, B, 16),
    WITH_REGISTER(BPF_ADD, A, B),
    STORE(BPF_H, ICMP_CHECKSUM, A),
    VERDICT(XDP_TX), EXIT,
};

static void pin(const char *name, const struct bpf_insn *code, size_t length)
{
    union bpf_attr load = {
        .prog_type = BPF_PROG_TYPE_XDP,
        .insn_cnt = length,
        .insns = (uintptr_t)code,
        .license = (uintptr_t)"GPL",
    };
    long fd = syscall(SYS_bpf, BPF_PROG_LOAD, &load,
                      offsetof(union bpf_attr, log_level));
    union bpf_attr object = { .pathname = (uintptr_t)name, .bpf_fd = fd };

    if (fd < 0 || syscall(SYS_bpf, BPF_OBJ_PIN, &object,
                          offsetof(union bpf_attr, file_flags))) {
        err(1, "cannot load and pin the program '%s'", name);
    }
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        errx(2, "usage: xdp-pin DIRECTORY");
    }
    if (chdir(argv[1])) {
        err(1, "%s", argv[1]);
    }
    pin("pass", pass, ARRAY_SIZE(pass));
    pin("drop", drop, ARRAY_SIZE(drop));
    pin("aborted", aborted, ARRAY_SIZE(aborted));
    pin("echo", echo, ARRAY_SIZE(echo));
    return 0;
}
