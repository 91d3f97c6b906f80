/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Where a process's pages are in RAM */

#ifndef GUEST_FRAMES_H
#define GUEST_FRAMES_H

#include <stdint.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "guest.h"

/* @pagemap is /proc/self/pagemap, which shows zeros to all but root. */
static inline uint64_t frame_number(int pagemap, const uint8_t *address)
{
    uint64_t entry;
    off_t offset = (uintptr_t)address / getauxval(AT_PAGESZ) * sizeof(entry);

    if (pread(pagemap, &entry, sizeof(entry), offset) != sizeof(entry)) {
        err(1, "/proc/self/pagemap");
    }
    return entry & ((1ULL << 55) - 1);
}

#endif
