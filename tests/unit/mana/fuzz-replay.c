/*
 * MANA fuzzing: play saved inputs again, without libFuzzer
 *
 * It prints a digest of all that reached the guest and the wire. Under
 * Valgrind, that fails if any bit of it was uninitialised.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "fuzz.h"

int main(int argc, char **argv)
{
    static uint64_t digest;

    fake_digest = &digest;
    LLVMFuzzerInitialize(&argc, &argv);
    for (int i = 1; i < argc; i++) {
        g_autoptr(GError) error = NULL;
        g_autofree char *input = NULL;
        size_t size;

        if (!g_file_get_contents(argv[i], &input, &size, &error)) {
            g_printerr("%s\n", error->message);
            return 2;
        }
        LLVMFuzzerTestOneInput((uint8_t *)input, size);
    }
    printf("%016" PRIx64 "\n", digest);
    return 0;
}
