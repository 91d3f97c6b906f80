/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * verbs-neighbours DEVICE page|huge: register two pages that can be one block.
 *
 * They are neighbours in RAM, and both they and the iova are aligned to their
 * joint size, but their address in this process is not.  "huge" looks for them
 * among the free 2 MiB pages, of which a few dozen are enough.
 */

#include <fcntl.h>
#include <linux/memfd.h>
#include <stdbool.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "frames.h"
#include "verbs.h"

#define HUGE_PAGE   (2L << 20)
#define POOL        4096
#define IOVA        (1ULL << 40)

static long unit;
static int pool;

static uint8_t *map_unit(void *address, long index)
{
    int flags = MAP_SHARED | MAP_POPULATE | (address ? MAP_FIXED : 0);
    void *memory = mmap(address, unit, PROT_READ | PROT_WRITE, flags, pool,
                        index * unit);

    if (memory == MAP_FAILED) {
        err(1, "found no neighbours among %ld pages of %ld bytes", index, unit);
    }
    return memory;
}

static void find_neighbours(long indexes[2])
{
    static uint64_t places[POOL];
    int pagemap = open("/proc/self/pagemap", O_RDONLY);

    for (long new = 0; new < POOL; new++) {
        places[new] = frame_number(pagemap, map_unit(NULL, new)) /
                      (unit / getauxval(AT_PAGESZ));
        for (long old = 0; old < new; old++) {
            if ((places[old] ^ places[new]) == 1) {
                indexes[places[old] % 2] = old;
                indexes[places[new] % 2] = new;
                return;
            }
        }
    }
    errx(1, "found no neighbours; it takes root to see them");
}

int main(int argc, char **argv)
{
    bool huge = argc == 3 && !strcmp(argv[2], "huge");
    struct ibv_pd *pd;
    struct ibv_mr *mr;
    long indexes[2];
    uint8_t *start;

    if (argc != 3 || !(huge || !strcmp(argv[2], "page"))) {
        errx(2, "usage: verbs-neighbours DEVICE page|huge");
    }
    unit = huge ? HUGE_PAGE : getauxval(AT_PAGESZ);
    pool = memfd_create("pool", huge ? MFD_HUGETLB | MFD_HUGE_2MB : 0);
    start = mmap(NULL, 5 * unit, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pool < 0 || ftruncate(pool, POOL * unit) || start == MAP_FAILED) {
        err(1, "cannot make a pool of pages");
    }
    find_neighbours(indexes);
    start += -(uintptr_t)start % (2 * unit) + unit;
    map_unit(start, indexes[0]);
    map_unit(start + unit, indexes[1]);

    pd = ibv_alloc_pd(open_device(argv[1]));
    if (!pd) {
        err(1, "ibv_alloc_pd");
    }
    mr = ibv_reg_mr_iova2(pd, start, 2 * unit, IOVA, IBV_ACCESS_LOCAL_WRITE);
    if (!mr) {
        err(1, "ibv_reg_mr of %ld bytes", 2 * unit);
    }
    MUST(ibv_dereg_mr(mr));
    MUST(ibv_dealloc_pd(pd));
    return 0;
}
