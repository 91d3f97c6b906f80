/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * verbs-regions DEVICE [REGION...]: register awkward memory regions.
 *
 * With no REGION, all are tried.  Huge ones need two free 2 MiB pages.
 */

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "verbs.h"

#define HUGE_PAGE_SHIFT 21
#define HUGE_PAGE (1L << HUGE_PAGE_SHIFT)
#define ACCESS (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ | \
                IBV_ACCESS_REMOTE_WRITE)

typedef struct Region {
    const char *name;
    long offset;
    long length;
    bool huge;
    uint64_t iova;  /* 0 for the address in this process */
} Region;

static char *map_memory(size_t size, bool huge)
{
    long page = getauxval(AT_PAGESZ);
    int flags = huge ? MAP_HUGETLB | HUGE_PAGE_SHIFT << MAP_HUGE_SHIFT : 0;
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);

    if (memory == MAP_FAILED) {
        err(1, "cannot map %zu bytes%s", size, huge ? " of huge pages" : "");
    }
    /*
     * Fault the even pages in before the odd ones, so that neighbours are
     * apart in physical memory and the kernel cannot merge them.
     */
    madvise(memory, size, MADV_NOHUGEPAGE);
    for (long first = 0; first <= page; first += page) {
        for (size_t at = first; at < size; at += 2 * page) {
            memory[at] = 1;
        }
    }
    return memory;
}

static void try_region(struct ibv_pd *pd, const Region *region)
{
    size_t unit = region->huge ? HUGE_PAGE : getauxval(AT_PAGESZ);
    size_t size = (region->offset + region->length + unit - 1) / unit * unit;
    char *memory = map_memory(size, region->huge);
    char *start = memory + region->offset;
    uint64_t iova = region->iova ? region->iova : (uintptr_t)start;
    struct ibv_mr *mr = ibv_reg_mr_iova2(pd, start, region->length, iova,
                                         ACCESS);

    if (!mr) {
        err(1, "ibv_reg_mr of %ld byte%s", region->length,
            region->length == 1 ? "" : "s");
    }
    printf("%s: %ld bytes\n", region->name, region->length);
    MUST(ibv_dereg_mr(mr));
    munmap(memory, size);
}

static const Region *find(const Region *regions, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++) {
        if (!strcmp(regions[i].name, name)) {
            return &regions[i];
        }
    }
    errx(2, "no region is named '%s'", name);
}

int main(int argc, char **argv)
{
    const long page = getauxval(AT_PAGESZ);
    const Region regions[] = {
        { "one-byte", 1, 1 },
        { "last-byte", page - 1, 1 },
        { "one-page", 0, page },
        { "across-pages", page - 1, 2 },
        { "unaligned", 123, 3 * page + 45 },
        { "other-iova", 123, 2 * page, .iova = (1ULL << 40) + 123 },
        /* The first message has room for 504 pages, and the others for 505. */
        { "one-full-message", 0, 504 * page },
        { "two-messages", 1, 504 * page },
        { "three-messages", 0, 1100 * page },
        { "huge", 0, HUGE_PAGE, .huge = true },
        { "huge-unaligned", 4097, HUGE_PAGE, .huge = true },
        { "huge-middle", HUGE_PAGE / 2 - 1, 2, .huge = true },
    };
    struct ibv_context *context;
    struct ibv_pd *pd;

    if (argc < 2) {
        errx(2, "usage: verbs-regions DEVICE [REGION...]");
    }
    context = open_device(argv[1]);
    pd = ibv_alloc_pd(context);
    if (!pd) {
        err(1, "ibv_alloc_pd");
    }
    for (size_t i = 0; argc == 2 && i < ARRAY_SIZE(regions); i++) {
        try_region(pd, &regions[i]);
    }
    for (int i = 2; i < argc; i++) {
        try_region(pd, find(regions, ARRAY_SIZE(regions), argv[i]));
    }
    MUST(ibv_dealloc_pd(pd));
    MUST(ibv_close_device(context));
    return 0;
}
