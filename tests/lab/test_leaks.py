# SPDX-License-Identifier: GPL-2.0-or-later
"""Reading what the kernel says that a driver has left behind."""

from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from mana_lab.guest import holdings, leaks

FRAMES = st.sampled_from(["kmalloc+0x4/0x8", "0xffff80007a7b0010", "mana_probe+0x1/0x2 [mana]"])
OBJECTS = st.tuples(st.integers(1, 3), st.lists(FRAMES, min_size=1, max_size=3).map(tuple))


@given(st.lists(OBJECTS, max_size=6), st.sampled_from(["", "[<00000000deadbeef>] "]))
def test_objects_are_counted_by_size_and_stack(objects, address):
    report = "".join(
        f"unreferenced object 0xffff0000 (size {size}):\n"
        '  comm "backtrace", pid 1, jiffies 5\n  hex dump (first 2 bytes):\n    00 01  ..\n'
        "  backtrace (crc 1):\n" + "".join(f"    {address}{frame}\n" for frame in frames)
        for size, frames in objects
    )
    assert leaks.parse(report.rstrip()) == Counter(objects)


@given(st.lists(OBJECTS, max_size=6))
def test_pages_are_counted_by_the_stack_that_asked_for_them(owners):
    allocator = ("post_alloc_hook+0x8/0x9", "__alloc_frozen_pages_noprof+0x4/0x8")
    report = "".join(
        "".join(f" {frame}\n" for frame in (*allocator, *frames)) + f"nr_base_pages: {pages}\n\n"
        for pages, frames in owners
    )
    assert leaks.PAGES.parse(report) == Counter(x for pages, x in owners for _ in range(pages))


@given(st.lists(OBJECTS, max_size=6))
def test_work_queues_are_counted_by_the_stack_that_made_them(owners):
    allocator = ("kmem_cache_alloc_node_noprof+0x8/0x9", "alloc_workqueue+0x4/0x8")
    report = "".join(
        f"{count:7} alloc_unbound_pwq+0x1/0x2 age=5 pid=1 cpus=0\n"
        + "".join(f"        {frame}\n" for frame in (*allocator, *frames))
        for count, frames in owners
    )
    assert leaks.WORK_QUEUES.parse(report) == Counter(x for n, x in owners for _ in range(n))


def test_what_a_modules_init_has_made_is_no_drivers():
    assert leaks.is_of_init_code(["0x7be901f4", "0x7be900e8", "do_one_initcall+0x1/0x2"])
    assert not leaks.is_of_init_code(["0x7be901f4", "pci_probe+0x1/0x2", "do_one_initcall+0x1/0x2"])


@given(st.integers(1, 1 << 44), st.integers(-2, 18), st.sampled_from(["{:#018x}", "{:x}"]))
def test_only_a_mapping_inside_the_first_bar_counts(frame, page, form):
    start = frame << 16
    bar = f"{start:#018x} {start + 0xFFFF:#018x} 0x000000000014220c"
    mapping = f"0x1-0x2 8192 pci_iomap+0x4/0x8 phys={form.format(start + 4096 * page)} ioremap"
    assert holdings.has_mapped_registers(f"{bar}\n{mapping}\n") == (0 <= page < 16)
    assert not holdings.has_mapped_registers(mapping)
