/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * With lockdep, arm64 walks the stack whenever it masks or unmasks interrupts,
 * for a tracer that is off.  Told this, the compiler leaves the walks out.
 */
void *return_address(unsigned int level) __attribute__((pure));
