/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The kernel's verbs interface, with no library to check what is passed */

#ifndef GUEST_UVERBS_H
#define GUEST_UVERBS_H

#include <errno.h>
#include <fcntl.h>
#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/ib_user_ioctl_verbs.h>
#include <rdma/ib_user_verbs.h>
#include <rdma/rdma_user_ioctl_cmds.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "guest.h"

#define EXTENDED(name)  (IB_USER_VERBS_EX_CMD_##name | \
                         IB_USER_VERBS_CMD_FLAG_EXTENDED)
#define PART_BYTES      1024
#define MOST_DEVICES    32
#define UNTOUCHED       0xa5

/* Each direction has a part for the RDMA core, and then one for the driver. */
typedef struct Call {
    uint32_t command;
    size_t core_in, driver_in, core_out, driver_out;
    uint64_t core[PART_BYTES / 8], driver[PART_BYTES / 8];
    bool is_answer_unwritable;
} Call;

static int uverbs;
static uint8_t *core_answer, *driver_answer;

static inline uint8_t *map_pages(size_t bytes)
{
    size_t page = getauxval(AT_PAGESZ);
    size_t size = (bytes + page - 1) / page * page;
    uint8_t *start = mmap(NULL, size + page, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    /* A length that is too great must not reach other memory. */
    if (start == MAP_FAILED || mprotect(start + size, page, PROT_NONE)) {
        err(1, "mmap");
    }
    return start;
}

static inline Call make_call(uint32_t command, const void *core, size_t core_in,
                             size_t core_out)
{
    Call call = { command, core_in, .core_out = core_out };

    memcpy(call.core, core, core_in);
    return call;
}

static inline Call with_driver_part(Call call, const void *driver,
                                    size_t driver_in, size_t driver_out)
{
    memcpy(call.driver, driver, driver_in);
    call.driver_in = driver_in;
    call.driver_out = driver_out;
    return call;
}

/* Returns an error number. */
static inline int write_call(const Call *call)
{
    struct {
        struct ib_uverbs_cmd_hdr header;
        union {
            struct ib_uverbs_ex_cmd_hdr extension;
            uint8_t rest[3 * PART_BYTES];
        };
    } request = { .header.command = call->command };
    bool is_extended = call->command & IB_USER_VERBS_CMD_FLAG_EXTENDED;
    uint8_t *core = request.rest +
                    (is_extended ? sizeof(request.extension) : 0);
    size_t size = core - (uint8_t *)&request + call->core_in + call->driver_in;
    size_t page = getauxval(AT_PAGESZ);
    int error;

    driver_answer = driver_answer ?: map_pages(2 * page) + page;
    core_answer = driver_answer - call->core_out;
    memset(core_answer, UNTOUCHED, call->core_out + PART_BYTES);
    memcpy(core, call->core, call->core_in);
    memcpy(core + call->core_in, call->driver, call->driver_in);
    if (is_extended) {
        request.header.in_words = call->core_in / 8;
        request.header.out_words = call->core_out / 8;
        request.extension.provider_in_words = call->driver_in / 8;
        request.extension.provider_out_words = call->driver_out / 8;
    } else {
        request.header.in_words = size / 4;
        request.header.out_words = (call->core_out + call->driver_out) / 4;
    }
    if (call->core_out) {
        /* Both kinds of request go on with this address. */
        request.extension.response = (uintptr_t)core_answer;
    }
    if (call->is_answer_unwritable) {
        mprotect(driver_answer, page, PROT_READ);
    }
    error = write(uverbs, &request, size) < 0 ? errno : 0;
    if (call->is_answer_unwritable) {
        mprotect(driver_answer, page, PROT_READ | PROT_WRITE);
    }
    return error;
}

#define HANDLE(name, handle) { UVERBS_ATTR_##name, .data = (handle) }
#define VALUE(name, value) \
    { UVERBS_ATTR_##name, sizeof(value), .data = (value) }
#define ANSWER(name, place) \
    { UVERBS_ATTR_##name, sizeof(place), .data = (uintptr_t)&(place) }

/* Returns an error number.  The first attribute gets the new handle. */
static inline int call_method(uint16_t object, uint16_t method,
                              struct ib_uverbs_attr *attributes, size_t count)
{
    size_t size = count * sizeof(*attributes);
    union {
        struct ib_uverbs_ioctl_hdr header;
        uint8_t room[PART_BYTES];
    } request = {
        .header = {
            sizeof(request.header) + size, object, method, count,
            .driver_id = RDMA_DRIVER_MANA,
        },
    };

    memcpy(request.header.attrs, attributes, size);
    if (ioctl(uverbs, RDMA_VERBS_IOCTL, &request)) {
        return errno;
    }
    attributes[0] = request.header.attrs[0];
    return 0;
}

static inline bool is_named(const char *path, const char *prefix)
{
    char name[64] = "";
    int fd = open(path, O_RDONLY);
    bool is_read = fd >= 0 && read(fd, name, sizeof(name) - 1) > 0;

    close(fd);
    return is_read && !strncmp(name, prefix, strlen(prefix));
}

/* The path of the device whose name starts with @prefix */
static inline const char *find_uverbs(const char *prefix)
{
    static char path[64];

    for (int i = 0; i < MOST_DEVICES; i++) {
        snprintf(path, sizeof(path),
                 "/sys/class/infiniband_verbs/uverbs%d/ibdev", i);
        if (is_named(path, prefix)) {
            snprintf(path, sizeof(path), "/dev/infiniband/uverbs%d", i);
            return path;
        }
    }
    errx(1, "no verbs device is named %s*", prefix);
}

#endif
