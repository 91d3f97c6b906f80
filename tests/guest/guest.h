/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Shared by the programs that run inside guests */

#ifndef GUEST_H
#define GUEST_H

#include <err.h>
#include <stdio.h>
#include <stdlib.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

/* The status of a program that the driver or the kernel lacks something for */
#define UNSUPPORTED 77

static inline long parse_number(const char *text, long min, long max)
{
    long value;
    char extra;

    if (sscanf(text, "%9ld%c", &value, &extra) != 1 ||
        value < min || value > max) {
        errx(2, "'%s' is not a number from %ld to %ld", text, min, max);
    }
    return value;
}

#endif
