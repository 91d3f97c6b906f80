/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Exchange messages of every kind with a peer, and check each byte.
 *
 * verbs-traffic [-u] [-r ROUNDS] [-l LONGEST] [-s SGES] [-t TIMEOUT]
 *               DEVICE GID-INDEX TCP-PORT [SERVER]
 *
 * The two ends take turns as the requester, a round of messages at a time.
 * Both derive the same round from its number, so they need the same -u (UC),
 * -r and -l.  TCP carries the addresses and keeps them in step.
 */

#include <arpa/inet.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <sys/param.h>

#include "verbs-qp.h"

#define MESSAGES    16
#define MAX_SGES    32
#define GAP         13          /* guard bytes before each piece */
#define SHORT       (32 << 10)  /* the limit for all but a round's long one */
#define MAX_SHIFT   4096        /* of a message's start in the pattern */

typedef struct Message {
    enum ibv_wr_opcode opcode;
    unsigned flags;
    uint32_t length;
    uint32_t number;    /* its wr_id and its immediate */
    size_t slot;        /* where it lies in the buffer of either end */
    const uint8_t *data;
} Message;

typedef struct Introduction {
    QpAddress address;
    uint64_t buffer;
    uint64_t rkey;
} Introduction;

static QpOptions options = DEFAULT_QP_OPTIONS;
static long longest = 100000;
static int control;
static struct ibv_qp *qp;
static struct ibv_mr *mr;
static Introduction peer;
static uint8_t *pattern;
static uint8_t *buffer;
static uint8_t *expected;   /* what the buffer must hold after the round */

static void open_control(const char *server, const char *port)
{
    const struct addrinfo hints = {
        .ai_flags = AI_NUMERICHOST | AI_PASSIVE,
        .ai_family = server ? AF_UNSPEC : AF_INET,
        .ai_socktype = SOCK_STREAM,
    };
    struct addrinfo *address;
    int error = getaddrinfo(server, port, &hints, &address);
    int on = 1;

    if (error) {
        errx(2, "bad server or port: %s", gai_strerror(error));
    }
    control = socket(address->ai_family, SOCK_STREAM, 0);
    if (control < 0 ||
        (server ? connect(control, address->ai_addr, address->ai_addrlen) :
                  bind(control, address->ai_addr, address->ai_addrlen) ||
                  listen(control, 1))) {
        err(1, "TCP port %s", port);
    }
    if (!server) {
        control = accept(control, NULL, NULL);
    }
    if (control < 0 ||
        setsockopt(control, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on))) {
        err(1, "TCP port %s", port);
    }
    freeaddrinfo(address);
}

static void exchange(const void *ours, void *theirs, ssize_t size)
{
    if (send(control, ours, size, MSG_NOSIGNAL) != size ||
        recv(control, theirs, size, MSG_WAITALL) != size) {
        errx(1, "the peer has gone");
    }
}

static void meet_peer(void)
{
    char token = 0;

    exchange(&token, &token, 1);
}

static size_t slot_size(size_t length)
{
    return length + (MAX_SGES + 1) * GAP;
}

/* Returns how much of the buffer the round uses. */
static size_t plan_round(unsigned round, Message *messages)
{
    static const enum ibv_wr_opcode opcodes[] = {
        IBV_WR_SEND, IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ, IBV_WR_SEND_WITH_IMM,
        IBV_WR_RDMA_WRITE_WITH_IMM,
    };
    static const uint32_t edges[] = { 0, 1, 3, 1023, 1024, 1025, 2048 };
    bool is_reliable = options.type == IBV_QPT_RC;
    Message *last = &messages[MESSAGES - 1];
    unsigned short seed[3] = { round };
    size_t used = 0;

    for (int i = 0; i < MESSAGES; i++) {
        Message *message = &messages[i];
        uint32_t length = i % 2 ? edges[nrand48(seed) % ARRAY_SIZE(edges)] :
                                  nrand48(seed) % SHORT;

        /* Over six rounds, each end's long one is a SEND, WRITE and READ. */
        *message = (Message) {
            .opcode = opcodes[(round / 2 + i) % ARRAY_SIZE(opcodes)],
            .flags = nrand48(seed) % 3 ? IBV_SEND_SIGNALED : 0,
            .length = i ? length : longest,
            .number = round * MESSAGES + i,
            .slot = used,
            .data = pattern + nrand48(seed) % MAX_SHIFT,
        };
        if (message->opcode == IBV_WR_RDMA_READ && !is_reliable) {
            message->opcode = IBV_WR_RDMA_WRITE;
        }
        used += slot_size(message->length);
    }

    /* The round ends with a SEND, so both ends can tell when it is over. */
    last->opcode = IBV_WR_SEND_WITH_IMM;
    last->flags = IBV_SEND_SIGNALED;
    if (is_reliable) {
        /* It returns what a READ has just fetched, which takes a fence. */
        last[-1].opcode = IBV_WR_RDMA_READ;
        last->flags |= IBV_SEND_FENCE;
        last->length = last[-1].length;
        last->data = last[-1].data;
    }
    return last->slot + slot_size(last->length);
}

static bool is_send(const Message *message)
{
    return message->opcode == IBV_WR_SEND ||
           message->opcode == IBV_WR_SEND_WITH_IMM;
}

static bool has_immediate(const Message *message)
{
    return message->opcode == IBV_WR_SEND_WITH_IMM ||
           message->opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
}

/* Cut this end's copy of a message into pieces; returns how many. */
static int cut(const Message *message, bool is_requester, struct ibv_sge *sges)
{
    unsigned short seed[3] = { message->number, is_requester };
    int count = 1;
    size_t at = message->slot;
    uint32_t left = message->length;

    if (is_requester || is_send(message)) {
        count = MIN(left, 1 + (message->number * 7 + is_requester) %
                              options.sges);
    }
    for (int i = 0; i < count; i++) {
        uint32_t share = left / (count - i);
        uint32_t length = i == count - 1 ? left : 1 + nrand48(seed) % share;

        at += GAP;
        sges[i] = (struct ibv_sge) { (uintptr_t)buffer + at, length, mr->lkey };
        at += length;
        left -= length;
    }
    return count;
}

static void scatter(uint8_t *image, const uint8_t *data,
                    const struct ibv_sge *sges, int count)
{
    for (int i = 0; i < count; i++) {
        memcpy(image + (sges[i].addr - (uintptr_t)buffer), data,
               sges[i].length);
        data += sges[i].length;
    }
}

static void prepare(const Message *message, bool is_requester)
{
    struct ibv_sge sges[MAX_SGES];
    int count = cut(message, is_requester, sges);

    if (is_requester && (message->flags & IBV_SEND_FENCE)) {
        return;
    }
    scatter(expected, message->data, sges, count);
    if (is_requester != (message->opcode == IBV_WR_RDMA_READ)) {
        scatter(buffer, message->data, sges, count);
    }
    if (!is_requester && (is_send(message) || has_immediate(message))) {
        post_receive(qp, message->number, sges, is_send(message) ? count : 0);
    }
}

static void request(const Message *message)
{
    const Message *source = message - !!(message->flags & IBV_SEND_FENCE);
    struct ibv_sge sges[MAX_SGES];
    struct ibv_send_wr *bad, wr = {
        .wr_id = message->number,
        .sg_list = sges,
        .num_sge = cut(source, true, sges),
        .opcode = message->opcode,
        .send_flags = message->flags,
        .imm_data = htonl(message->number),
        .wr.rdma = { peer.buffer + message->slot + GAP, peer.rkey },
    };

    MUST(ibv_post_send(qp, &wr, &bad));
}

static void expect_field(const Message *message, const char *name,
                         uint64_t found, uint64_t due)
{
    if (found != due) {
        errx(1, "message %u completed with %s %ju, not %ju", message->number,
             name, (uintmax_t)found, (uintmax_t)due);
    }
}

static void await_sent(const Message *message)
{
    if (message->flags & IBV_SEND_SIGNALED) {
        struct ibv_wc wc = expect_completion(qp->send_cq, IBV_WC_SUCCESS);

        expect_field(message, "wr_id", wc.wr_id, message->number);
    }
}

/* A message that came twice would take the next one's receive. */
static void await_received(const Message *message)
{
    struct ibv_wc wc;

    if (!is_send(message) && !has_immediate(message)) {
        return;
    }
    wc = expect_completion(qp->recv_cq, IBV_WC_SUCCESS);
    expect_field(message, "wr_id", wc.wr_id, message->number);
    expect_field(message, "byte_len", wc.byte_len, message->length);
    expect_field(message, "opcode", wc.opcode,
                 is_send(message) ? IBV_WC_RECV : IBV_WC_RECV_RDMA_WITH_IMM);
    expect_field(message, "WITH_IMM", !!(wc.wc_flags & IBV_WC_WITH_IMM),
                 has_immediate(message));
    if (has_immediate(message)) {
        expect_field(message, "immediate", ntohl(wc.imm_data), message->number);
    }
}

static void run_round(unsigned round, bool is_requester)
{
    Message messages[MESSAGES];
    size_t used = plan_round(round, messages);
    struct ibv_wc wc;
    char what[32];

    memset(buffer, GUARD, used);
    memset(expected, GUARD, used);
    for (int i = 0; i < MESSAGES; i++) {
        prepare(&messages[i], is_requester);
    }
    meet_peer();
    for (int i = 0; is_requester && i < MESSAGES; i++) {
        request(&messages[i]);
    }
    for (int i = 0; i < MESSAGES; i++) {
        (is_requester ? await_sent : await_received)(&messages[i]);
    }
    meet_peer();
    snprintf(what, sizeof(what), "round %u", round);
    expect_bytes(what, buffer, expected, used);
    if (ibv_poll_cq(qp->send_cq, 1, &wc) || ibv_poll_cq(qp->recv_cq, 1, &wc)) {
        errx(1, "%s had a completion too many", what);
    }
}

static void set_up(const char *device)
{
    size_t size = slot_size(longest) + MESSAGES * slot_size(SHORT);
    struct ibv_pd *pd = MADE(ibv_alloc_pd(open_device(device)));
    struct ibv_device_attr attr;

    MUST(ibv_query_device(pd->context, &attr));
    options.sges = MIN(options.sges, attr.max_sge);
    options.depth = MESSAGES;
    pattern = make_pattern(MAX(longest, SHORT) + MAX_SHIFT);
    buffer = MADE(malloc(size));
    expected = MADE(malloc(size));
    mr = MADE(ibv_reg_mr(pd, buffer, size, FULL_ACCESS));
    qp = create_qp(pd, &options);
}

static _Noreturn void usage(void)
{
    errx(2, "usage: verbs-traffic [-u] [-r ROUNDS] [-l LONGEST] [-s SGES] "
            "[-t TIMEOUT] DEVICE GID-INDEX TCP-PORT [SERVER]");
}

int main(int argc, char **argv)
{
    Introduction ours;
    long rounds = 10;
    int option;

    options.sges = MAX_SGES;
    while ((option = getopt(argc, argv, "ur:l:s:t:")) != -1) {
        switch (option) {
        case 'u':
            options.type = IBV_QPT_UC;
            break;
        case 'r':
            rounds = parse_number(optarg, 1, 4096);
            break;
        case 'l':
            longest = parse_number(optarg, 0, 16 << 20);
            break;
        case 's':
            options.sges = parse_number(optarg, 1, MAX_SGES);
            break;
        case 't':
            options.timeout = parse_number(optarg, 1, 31);
            break;
        default:
            usage();
        }
    }
    argc -= optind;
    argv += optind;
    if (argc != 3 && argc != 4) {
        usage();
    }
    options.gid_index = parse_number(argv[1], 0, 255);
    set_up(argv[0]);
    open_control(argv[3], argv[2]);
    ours = (Introduction) {
        qp_address(qp, &options), (uintptr_t)buffer, mr->rkey
    };
    exchange(&ours, &peer, sizeof(peer));
    connect_qp(qp, &options, peer.address);

    for (long round = 0; round < rounds; round++) {
        run_round(round, round % 2 == (argc == 3));
    }
    printf("%ld messages arrived intact\n", rounds * MESSAGES);
    return 0;
}
