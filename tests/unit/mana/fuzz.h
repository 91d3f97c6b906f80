/*
 * MANA unit tests: a hostile guest, wire and migration stream
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef TESTS_UNIT_MANA_FUZZ_H
#define TESTS_UNIT_MANA_FUZZ_H

#include "fake.h"

typedef struct Fuzz Fuzz;
typedef void FuzzAction(Fuzz *f);

typedef struct FuzzTarget {
    const char *name;
    FuzzAction *actions[4];
} FuzzTarget;

/* It ends with an empty row. */
extern const FuzzTarget fuzz_targets[];

/* Play @size bytes as a series of actions against a device that is in use. */
void fuzz_one(const FuzzTarget *target, const uint8_t *data, size_t size);

/* The entry points of libFuzzer. MANA_FUZZ_TARGET names the target. */
int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#endif
