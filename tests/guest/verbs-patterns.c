/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Move patterns into and out of awkward regions, and check each byte.
 *
 * verbs-patterns [-k] DEVICE GID-INDEX KIND...
 *
 * It prints "KIND KEY" for each region.  With -k it then leaves a process that
 * keeps them registered, and prints its id.  It needs three free 2 MiB pages,
 * and for the kind "gigantic" one of 1 GiB.
 */

#include <fcntl.h>
#include <linux/udmabuf.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "frames.h"
#include "verbs-qp.h"

#define KIB             1024L
#define HUGE_SHIFT      21
#define GIGANTIC_SHIFT  30
#define HUGE_PAGE       (1L << HUGE_SHIFT)
#define MARGIN          64L         /* guard bytes on each side of a transfer */
#define WINDOW          (320 * KIB) /* the longest transfer */
#define FAR_IOVA        (0xfedcULL << 44)

/* The process can write MARGIN bytes beyond each end. */
typedef struct Region {
    uint8_t *bytes;
    size_t length;
    uint64_t iova;
    struct ibv_mr *mr;
} Region;

static long page;
static const char *kind;
static struct ibv_pd *pd;
static QpPair pair;
static uint8_t *pattern;
/* The other end of each transfer: contiguous, so its page list is trivial */
static Region plain;

static uint8_t *map(void *address, size_t size, int flags, int fd, off_t offset)
{
    void *memory = mmap(address, size, PROT_READ | PROT_WRITE, flags, fd,
                        offset);

    if (memory == MAP_FAILED) {
        err(1, "cannot map %zu bytes%s", size,
            flags & MAP_HUGETLB ? " of huge pages" : "");
    }
    return memory;
}

/* Shared, so that the process that -k leaves needs no copy */
static uint8_t *map_huge(size_t size, int shift)
{
    return map(NULL, size, MAP_SHARED | MAP_ANONYMOUS | MAP_HUGETLB |
                           shift << MAP_HUGE_SHIFT, -1, 0);
}

/* Faulting the even pages in first keeps neighbours apart in RAM. */
static uint8_t *scatter(uint8_t *memory, long pages)
{
    madvise(memory, pages * page, MADV_NOHUGEPAGE);
    for (long first = 0; first < 2; first++) {
        for (long i = first; i < pages; i += 2) {
            memory[i * page] = 1;
        }
    }
    return memory;
}

static uint8_t *map_scattered(long pages)
{
    return scatter(map(NULL, pages * page, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
                   pages);
}

static struct ibv_sge part(const Region *region, size_t offset, size_t length,
                           bool is_remote)
{
    return (struct ibv_sge) {
        region->iova + offset, length,
        is_remote ? region->mr->rkey : region->mr->lkey
    };
}

static void transfer(enum ibv_wr_opcode opcode, const Region *to,
                     size_t to_offset, const Region *from, size_t from_offset,
                     size_t length)
{
    bool is_read = opcode == IBV_WR_RDMA_READ;
    struct ibv_sge source = part(from, from_offset, length, is_read);
    struct ibv_sge target = part(to, to_offset, length,
                                 opcode == IBV_WR_RDMA_WRITE);

    post_transfer(pair, opcode, is_read ? target : source,
                  is_read ? source : target);
    expect_completion(pair.requester->send_cq, IBV_WC_SUCCESS);
    if (opcode == IBV_WR_SEND) {
        expect_completion(pair.responder->recv_cq, IBV_WC_SUCCESS);
    }
}

/* The CPU writes and reads the bytes, so two equal mistakes cannot cancel. */
static void check_transfer(enum ibv_wr_opcode opcode, const Region *to,
                           size_t to_offset, const Region *from,
                           size_t from_offset, size_t length)
{
    static uint8_t guards[MARGIN];
    static unsigned serial;
    const uint8_t *data = pattern + serial++ % KIB;
    uint8_t *target = to->bytes + to_offset;
    char what[80];

    memset(guards, GUARD, MARGIN);
    memset(target - MARGIN, GUARD, length + 2 * MARGIN);
    memcpy(from->bytes + from_offset, data, length);
    transfer(opcode, to, to_offset, from, from_offset, length);

    snprintf(what, sizeof(what), "a %s %s a %s region",
             opcode == IBV_WR_SEND ? "SEND" :
             opcode == IBV_WR_RDMA_READ ? "READ" : "WRITE",
             to == &plain ? "from" : "into", kind);
    expect_bytes(what, target, data, length);
    expect_bytes("the guard before a transfer", target - MARGIN, guards,
                 MARGIN);
    expect_bytes("the guard after a transfer", target + length, guards, MARGIN);
}

/* Both ways with each operation, at the region's start, middle and end */
static void check_region(const Region *region)
{
    static const enum ibv_wr_opcode opcodes[] = {
        IBV_WR_SEND, IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ,
    };
    size_t length = MIN(region->length, WINDOW);
    size_t spare = region->length - length;

    for (int half = 0; half <= (spare ? 2 : 0); half++) {
        size_t offset = spare * half / 2;

        for (size_t i = 0; i < ARRAY_SIZE(opcodes); i++) {
            check_transfer(opcodes[i], &plain, 1, region, offset, length);
            check_transfer(opcodes[i], region, offset, &plain, 1, length);
        }
    }
    printf("%s %u\n", kind, region->mr->lkey);
}

static Region register_at(uint8_t *bytes, size_t length, uint64_t iova,
                          int access)
{
    return (Region) {
        bytes, length, access & IBV_ACCESS_ZERO_BASED ? 0 : iova,
        MADE(ibv_reg_mr_iova2(pd, bytes, length, iova, access)),
    };
}

/* The region's iova is its address plus @shift. */
static void try_region(uint8_t *bytes, size_t length, uint64_t shift)
{
    Region region = register_at(bytes, length, (uintptr_t)bytes + shift,
                                FULL_ACCESS);

    check_region(&region);
}

static void try_scattered(void)
{
    /* Enough for a page list of three messages */
    long pages = 1100;
    uint8_t *start = map_scattered(pages + 2) + page;

    try_region(start + page - 1, 1, 0);
    try_region(start + page - 1, 2, 0);
    try_region(start, page, 0);
    try_region(start + 123, 3 * page + 45, 0);
    try_region(start + 123, 3 * page + 45, FAR_IOVA);
    try_region(start, 2 * page, -(uintptr_t)start);
    try_region(start + 1, pages * page - 2, 0);
}

/*
 * Linux picks the smallest page size that gives the fewest pages.  A range
 * across the middle of a block gets the block's size, and an iova that is one
 * block off allows no larger size, however long the range.
 */
static void try_block_sizes(uint8_t *memory, long size, long first, long last)
{
    for (long block = first; block <= last; block *= 2) {
        long reach = MIN(block / 2, 16 * KIB) - MARGIN - 1;
        long start = block < size ? block : 0;

        try_region(memory + start + block / 2 - reach, 2 * reach - 1, 0);
        if (block >= page && 4 * block <= size) {
            try_region(memory + block / 2 + 1, 3 * block, block);
        }
    }
}

static void try_huge(void)
{
    long size = 2 * HUGE_PAGE;
    uint8_t *memory = map_huge(size, HUGE_SHIFT);

    /* Backwards, so that the second is unlikely to follow the first in RAM */
    memory[HUGE_PAGE] = 1;
    memory[0] = 1;
    try_block_sizes(memory, size, 4 * KIB, HUGE_PAGE);
    try_region(memory + 4097, size - 8 * KIB, 0);
}

static void try_gigantic(void)
{
    long size = 1L << GIGANTIC_SHIFT;
    uint8_t *memory = map_huge(size, GIGANTIC_SHIFT);

    try_block_sizes(memory, size, 2 * HUGE_PAGE, 2 * HUGE_PAGE);
    try_block_sizes(memory, size, size, size);
}

static void move_page(uint8_t *from, uint8_t *to)
{
    if (mremap(from, page, page, MREMAP_MAYMOVE | MREMAP_FIXED, to) != to) {
        err(1, "mremap");
    }
}

/*
 * An even frame and then an odd one from elsewhere: only the gap between them
 * forbids one block of twice the size.  The even frame's true neighbour is
 * ours too, so that a kernel that overlooks the gap harms nobody else.
 */
static void try_spliced(void)
{
    enum { POOL = 256 };
    int pagemap = open("/proc/self/pagemap", O_RDONLY);
    uint8_t *pool = map_scattered(POOL);
    uint8_t *start = map_scattered(6) + page;
    uint64_t frames[POOL];
    int even = -1, odd = -1;

    for (int i = 0; i < POOL; i++) {
        frames[i] = frame_number(pagemap, pool + i * page);
    }
    for (int i = 0; i < POOL * POOL && even < 0; i++) {
        if (frames[i / POOL] % 2 == 0 &&
            frames[i / POOL] + 1 == frames[i % POOL]) {
            even = i / POOL;
        }
    }
    for (int i = 0; i < POOL && even >= 0; i++) {
        if (frames[i] % 2 && frames[i] != frames[even] + 1) {
            odd = i;
        }
    }
    if (odd < 0) {
        errx(1, "found no frames to splice; it takes root to see them");
    }
    start += (uintptr_t)start % (2 * page);
    move_page(pool + even * page, start);
    move_page(pool + odd * page, start + page);
    try_region(start, 2 * page, 0);
}

static void try_zero_based(void)
{
    uint8_t *start = map_scattered(6) + page;

    for (long offset = 0; offset <= 123; offset += 123) {
        Region region = register_at(start + offset, 3 * page + 45,
                                    (uintptr_t)start + offset,
                                    FULL_ACCESS | IBV_ACCESS_ZERO_BASED);

        check_region(&region);
    }
}

static void try_dma_buf(void)
{
    long pages = 8, offset = page + 123;
    int memory = memfd_create("dma-buf", MFD_ALLOW_SEALING);
    struct udmabuf_create create = { .memfd = memory, .size = pages * page };
    Region region = { .length = 5 * page + 45, .iova = FAR_IOVA + offset };
    int fd;

    if (memory < 0 || ftruncate(memory, pages * page) ||
        fcntl(memory, F_ADD_SEALS, F_SEAL_SHRINK)) {
        err(1, "cannot make a memfd");
    }
    region.bytes = scatter(map(NULL, pages * page, MAP_SHARED, memory, 0),
                           pages) + offset;
    fd = ioctl(open("/dev/udmabuf", O_RDWR), UDMABUF_CREATE, &create);
    if (fd < 0) {
        err(1, "/dev/udmabuf");
    }
    region.mr = MADE(ibv_reg_dmabuf_mr(pd, offset, region.length, region.iova,
                                       fd, FULL_ACCESS));
    check_region(&region);
}

/* The CPU cannot reach it, so one MR shows what came in through another. */
static void try_device_memory(void)
{
    enum { SIZE = 8192, OFFSET = 1024, LENGTH = 3001 };
    struct ibv_alloc_dm_attr attr = { .length = SIZE };
    struct ibv_dm *dm = MADE(ibv_alloc_dm(pd->context, &attr));
    int access = FULL_ACCESS | IBV_ACCESS_ZERO_BASED;
    Region whole = { .mr = MADE(ibv_reg_dm_mr(pd, dm, 0, SIZE, access)) };
    Region inner = {
        .mr = MADE(ibv_reg_dm_mr(pd, dm, OFFSET, SIZE / 2, access)),
    };
    uint8_t due[SIZE];

    memset(plain.bytes, GUARD, SIZE);
    transfer(IBV_WR_RDMA_WRITE, &whole, 0, &plain, 0, SIZE);
    memcpy(plain.bytes, pattern, LENGTH);
    transfer(IBV_WR_SEND, &inner, 5, &plain, 0, LENGTH);
    transfer(IBV_WR_RDMA_READ, &plain, 0, &whole, 0, SIZE);

    memset(due, GUARD, SIZE);
    memcpy(due + OFFSET + 5, pattern, LENGTH);
    expect_bytes("device memory", plain.bytes, due, SIZE);
    printf("%s %u\n", kind, inner.mr->lkey);
}

static void try_kind(void)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } kinds[] = {
        { "scattered", try_scattered },
        { "spliced", try_spliced },
        { "huge", try_huge },
        { "gigantic", try_gigantic },
        { "zero-based", try_zero_based },
        { "dma-buf", try_dma_buf },
        { "device-memory", try_device_memory },
    };

    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
        if (!strcmp(kinds[i].name, kind)) {
            kinds[i].run();
            return;
        }
    }
    errx(2, "no kind of region is named '%s'", kind);
}

static void keep_registered(void)
{
    pid_t keeper;

    fflush(stdout);
    keeper = fork();
    if (keeper < 0) {
        err(1, "fork");
    }
    if (keeper) {
        printf("%d\n", keeper);
    } else {
        pause();
    }
}

int main(int argc, char **argv)
{
    bool keep = argc > 1 && !strcmp(argv[1], "-k");
    QpOptions options = DEFAULT_QP_OPTIONS;
    uint8_t *memory;

    argc -= keep;
    argv += keep;
    if (argc < 4) {
        errx(2, "usage: verbs-patterns [-k] DEVICE GID-INDEX KIND...");
    }
    page = getauxval(AT_PAGESZ);
    pattern = make_pattern(WINDOW + KIB);
    options.gid_index = parse_number(argv[2], 0, 255);
    pd = MADE(ibv_alloc_pd(open_device(argv[1])));
    pair = create_pair(pd, &options);
    memory = map_huge(HUGE_PAGE, HUGE_SHIFT) + MARGIN;
    plain = register_at(memory, WINDOW + 1, (uintptr_t)memory, FULL_ACCESS);

    for (int i = 3; i < argc; i++) {
        kind = argv[i];
        try_kind();
    }
    if (keep) {
        keep_registered();
    }
    return 0;
}
