/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Shared by the guest programs that use libibverbs */

#ifndef GUEST_VERBS_H
#define GUEST_VERBS_H

#include <errno.h>
#include <infiniband/verbs.h>
#include <string.h>

#include "guest.h"

/* For the verbs that return an error number */
#define MUST(call)                                              \
    do {                                                        \
        int error_ = (call);                                    \
        if (error_) {                                           \
            errx(1, "%s: %s", #call, strerror(abs(error_)));    \
        }                                                       \
    } while (0)

/* Open the device whose name starts with @prefix; its number can vary. */
static inline struct ibv_context *open_device(const char *prefix)
{
    struct ibv_device **devices = ibv_get_device_list(NULL);

    for (int i = 0; devices && devices[i]; i++) {
        if (!strncmp(ibv_get_device_name(devices[i]), prefix, strlen(prefix))) {
            struct ibv_context *context = ibv_open_device(devices[i]);

            if (!context) {
                err(1, "ibv_open_device");
            }
            ibv_free_device_list(devices);
            return context;
        }
    }
    errx(1, "no verbs device is named %s*", prefix);
}

#endif
