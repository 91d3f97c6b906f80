/*
 * MANA fuzzing: what libFuzzer calls
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/module.h"
#include "fuzz.h"

static const FuzzTarget *target;

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    for (target = fuzz_targets; target->name; target++) {
        if (!g_strcmp0(target->name, getenv("MANA_FUZZ_TARGET"))) {
            module_call_init(MODULE_INIT_QOM);
            return 0;
        }
    }
    g_printerr("Set MANA_FUZZ_TARGET to one of:\n");
    for (target = fuzz_targets; target->name; target++) {
        g_printerr("  %s\n", target->name);
    }
    exit(2);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_one(target, data, size);
    return 0;
}
