/*
 * MANA unit tests: a hostile guest, wire and migration stream
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef TESTS_UNIT_MANA_FUZZ_H
#define TESTS_UNIT_MANA_FUZZ_H

#include "fake.h"

/* Play @size bytes as a series of actions against a device that is in use. */
void fuzz_one(const uint8_t *data, size_t size);

#endif
