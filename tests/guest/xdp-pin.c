/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * xdp-pin DIRECTORY INTERFACE: pin XDP programs in a BPF file system.  That
 * named redirect sends each frame out of INTERFACE.  So does redirect-refused,
 * but through a second program that drops it, so that the kernel frees it.
 *
 * They are assembled here, so that the lab needs no BPF compiler.
 */

#include <linux/bpf.h>
#include <net/if.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "guest.h"

enum { RESULT, FIRST, SECOND, THIRD, CONTEXT = 6 };

#define NO_ACTION       99
#define NO_INTERFACE    999999
#define HEADROOM        192
#define OUTER_HEADER    14
#define TRAILER         8

static struct bpf_insn code[64];    /* of the program being written */
static size_t length;

static void emit(uint8_t opcode, uint8_t to, uint8_t from, int16_t jump,
                 int32_t value)
{
    code[length++] = (struct bpf_insn) { opcode, to, from, jump, value };
}

static void set(uint8_t to, int32_t value)
{
    emit(BPF_ALU64 | BPF_K | BPF_MOV, to, 0, 0, value);
}

static void copy(uint8_t to, uint8_t from)
{
    emit(BPF_ALU64 | BPF_X | BPF_MOV, to, from, 0, 0);
}

static void call(enum bpf_func_id helper)
{
    emit(BPF_JMP | BPF_CALL, 0, 0, 0, helper);
}

static void leave(void)
{
    emit(BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
}

static void try_to_adjust(enum bpf_func_id part, int32_t bytes)
{
    copy(FIRST, CONTEXT);
    set(SECOND, bytes);
    call(part);
}

static void adjust(enum bpf_func_id part, int32_t bytes)
{
    try_to_adjust(part, bytes);
    emit(BPF_JMP | BPF_JEQ | BPF_K, RESULT, 0, 2, 0);
    set(RESULT, XDP_ABORTED);
    leave();
}

static int bpf(enum bpf_cmd command, const union bpf_attr *attributes)
{
    int result = (int)syscall(SYS_bpf, command, attributes,
                              sizeof(*attributes));

    if (result < 0) {
        err(1, "BPF command %d failed", command);
    }
    return result;
}

/* End the program, which returns RESULT. */
static int load(enum bpf_attach_type place)
{
    static union bpf_attr program;      /* the kernel wants the rest zero */

    leave();
    program.prog_type = BPF_PROG_TYPE_XDP;
    program.expected_attach_type = place;
    program.insn_cnt = length;
    program.insns = (uintptr_t)code;
    program.license = (uintptr_t)"GPL";
    length = 0;
    return bpf(BPF_PROG_LOAD, &program);
}

static void pin(const char *name)
{
    static union bpf_attr object;

    object.pathname = (uintptr_t)name;
    object.bpf_fd = load(BPF_XDP);
    bpf(BPF_OBJ_PIN, &object);
}

static void pin_verdict(const char *name, int32_t action)
{
    set(RESULT, action);
    pin(name);
}

static void pin_redirect(const char *name, int32_t index)
{
    set(FIRST, index);
    set(SECOND, 0);
    call(BPF_FUNC_redirect);
    pin(name);
}

static int refusing_map(uint32_t index)
{
    static union bpf_attr map, update;
    static const uint32_t key;
    static struct bpf_devmap_val entry;

    set(RESULT, XDP_DROP);
    entry.bpf_prog.fd = load(BPF_XDP_DEVMAP);
    entry.ifindex = index;
    map.map_type = BPF_MAP_TYPE_DEVMAP;
    map.key_size = sizeof(key);
    map.value_size = sizeof(entry);
    map.max_entries = 1;
    update.map_fd = bpf(BPF_MAP_CREATE, &map);
    update.key = (uintptr_t)&key;
    update.value = (uintptr_t)&entry;
    bpf(BPF_MAP_UPDATE_ELEM, &update);
    return (int)update.map_fd;
}

static void pin_refused(uint32_t index)
{
    int map = refusing_map(index);

    emit(BPF_LD | BPF_DW, FIRST, BPF_PSEUDO_MAP_FD, 0, map);
    emit(0, 0, 0, 0, 0);        /* the upper half of that */
    set(SECOND, 0);
    set(THIRD, 0);
    call(BPF_FUNC_redirect_map);
    pin("redirect-refused");
}

/* Use the room at both ends, and then cut off a header and a trailer. */
static void pin_unwrap(void)
{
    copy(CONTEXT, FIRST);
    adjust(BPF_FUNC_xdp_adjust_head, -HEADROOM);
    adjust(BPF_FUNC_xdp_adjust_head, HEADROOM + OUTER_HEADER);
    adjust(BPF_FUNC_xdp_adjust_tail, HEADROOM);
    adjust(BPF_FUNC_xdp_adjust_tail, -HEADROOM - TRAILER);
    try_to_adjust(BPF_FUNC_xdp_adjust_meta, -4);
    pin_verdict("unwrap", XDP_PASS);
}

int main(int argc, char **argv)
{
    int index = argc == 3 ? (int)if_nametoindex(argv[2]) : 0;

    if (!index) {
        errx(2, "usage: xdp-pin DIRECTORY INTERFACE");
    }
    if (chdir(argv[1])) {
        err(1, "%s", argv[1]);
    }
    pin_verdict("pass", XDP_PASS);
    pin_verdict("drop", XDP_DROP);
    pin_verdict("aborted", XDP_ABORTED);
    pin_verdict("invalid", NO_ACTION);
    pin_verdict("tx", XDP_TX);
    pin_redirect("redirect", index);
    pin_redirect("redirect-nowhere", NO_INTERFACE);
    pin_refused(index);
    pin_unwrap();
    return 0;
}
