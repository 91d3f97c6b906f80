/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Call a verb with one argument at zero, at its limit and past it, as any user
 * of the device could.
 *
 * verbs-abi list             prints "VERB raw|roce ARGUMENT..." for each verb
 * verbs-abi DEVICE VERB ARGUMENT
 *
 * Beside its own arguments, a verb has "plain", for a valid call, "twice", and
 * "buffers", for the sizes of the driver's request and answer.  Each line that
 * it prints is a wrong outcome.
 */

#include "uverbs-calls.h"

#define MOST_ARGUMENTS  8
#define MOST_SEND_SGES  30
#define WRAPS_64_BYTES  (1U << 26)  /* as a count of entries, in 32 bits */
#define UNMAPPED        (1ULL << 40)

typedef enum Due { EITHER, TAKEN, REFUSED } Due;
typedef enum Sort { NUMBER, ADDRESS, SIZE } Sort;

typedef struct Argument {
    const char *name;
    size_t offset, size;
    Sort sort;
    uint32_t limit;
    const uint32_t *reported_limit;
} Argument;

typedef struct Verb {
    const char *name;
    Call (*prepare)(void);
    bool is_raw;
    Due due;    /* for a plain call */
    Argument arguments[MOST_ARGUMENTS];
    int (*invoke)(const Call *call);
} Verb;

#define IN(part, type, member, ...) {                                       \
    #member, offsetof(Call, part) + offsetof(type, member),                 \
    sizeof(((type *)0)->member), __VA_ARGS__                                \
}
#define CORE(name, member, ...) \
    IN(core, struct ib_uverbs_##name, member, __VA_ARGS__)
#define OWN(name, member, ...) \
    IN(driver, struct mana_ib_##name, member, __VA_ARGS__)

static uint32_t ports;

#define SHAPE(name, ...)            \
    static Call name(void)          \
    {                               \
        return __VA_ARGS__;         \
    }

SHAPE(rss_call, rss_call_of(2, RSS_PLAIN))
SHAPE(rss_of_1, rss_call_of(0, RSS_PLAIN))
SHAPE(rss_of_64, rss_call_of(6, RSS_PLAIN))
SHAPE(rss_of_128, rss_call_of(7, RSS_ONE_WQ))
SHAPE(rss_with_no_sender, rss_call_of(1, RSS_NO_SENDER))
SHAPE(rss_on_one_cq, rss_call_of(1, RSS_ONE_CQ))
SHAPE(rss_of_one_wq, rss_call_of(1, RSS_ONE_WQ))
SHAPE(rc_on_raw_cq, rc_call_on(make(raw_cq_call())))
SHAPE(raw_on_roce_cq, raw_call_in(make(pd_call()), make(cq_call())))
SHAPE(modify_raw, modify_call_on(make(raw_call())))

static const Verb verbs[] = {
    { "context", context_call, false, TAKEN },
    { "query-device", query_device_call, false, TAKEN },
    { "query-port", query_port_call, false, TAKEN, {
        CORE(query_port, port_num, .reported_limit = &ports) } },
    { "doorbell", doorbell_call, false, TAKEN, {
        IN(core, Span, offset, SIZE), IN(core, Span, length, SIZE) },
      map_doorbell },
    { "pd", pd_call, false, TAKEN, { IN(driver, PdRequest, comp_mask) } },
    { "mr", mr_call, false, TAKEN, {
        CORE(reg_mr, start, ADDRESS), CORE(reg_mr, length, SIZE),
        CORE(reg_mr, hca_va), CORE(reg_mr, access_flags) } },
    { "mw", mw_call, false, TAKEN, { CORE(alloc_mw, mw_type, .limit = 2) } },
    { "dm", dm_call, false, TAKEN, {
        IN(core, Span, length, SIZE), IN(core, Span, alignment) },
      allocate_dm },
    { "dm-mr", dm_mr_call, false, TAKEN, {
        IN(core, Span, offset), IN(core, Span, access),
        IN(core, Span, length, .limit = RING_BYTES) }, register_dm },
    { "dma-buf-mr", dma_buf_call, false, TAKEN, {
        IN(core, Span, offset), IN(core, Span, access),
        IN(core, Span, length, SIZE) }, register_dma_buf },
    { "ah", ah_call },
    { "cq", cq_call, false, TAKEN, {
        CORE(create_cq, cqe, .reported_limit = &limits.max_cqe),
        CORE(create_cq, comp_vector), OWN(create_cq, buf_addr, ADDRESS),
        OWN(create_cq, flags) } },
    { "rc-qp", rc_call, false, TAKEN, {
        CORE(ex_create_qp, qp_type), CORE(ex_create_qp, max_send_wr),
        OWN(create_rc_qp, queue_buf[0], ADDRESS),
        OWN(create_rc_qp, queue_buf[3], ADDRESS),
        OWN(create_rc_qp, queue_size[0], SIZE),
        OWN(create_rc_qp, queue_size[2], SIZE) } },
    { "rc-qp-on-raw-cq", rc_on_raw_cq },
    { "uc-qp", uc_call, false, TAKEN, {
        IN(driver, UcRequest, queue_buf[2], ADDRESS),
        IN(driver, UcRequest, queue_size[1], SIZE),
        IN(driver, UcRequest, comp_mask) } },
    { "modify-qp", modify_call, false, TAKEN, {
        CORE(modify_qp, attr_mask), CORE(modify_qp, qp_state),
        CORE(modify_qp, port_num), CORE(modify_qp, pkey_index) } },
    { "raw-cq", raw_cq_call, true, TAKEN, {
        CORE(create_cq, cqe, .reported_limit = &limits.max_cqe) } },
    { "raw-qp", raw_call, true, TAKEN, {
        CORE(ex_create_qp, max_send_wr, .reported_limit = &limits.max_qp_wr),
        CORE(ex_create_qp, max_send_sge, .limit = MOST_SEND_SGES),
        OWN(create_qp, sq_buf_addr, ADDRESS), OWN(create_qp, sq_buf_size, SIZE),
        OWN(create_qp, port, .reported_limit = &ports) } },
    { "raw-qp-on-roce-cq", raw_on_roce_cq },
    { "modify-raw-qp", modify_raw, true },
    { "wq", wq_call, true, TAKEN, {
        CORE(ex_create_wq, max_wr), OWN(create_wq, wq_buf_addr, ADDRESS),
        OWN(create_wq, wq_buf_size, SIZE) } },
    { "modify-wq", modify_wq_call, true },
    { "rss-qp", rss_call, true, TAKEN, {
        OWN(create_qp_rss, rx_hash_function, .limit = 1),
        OWN(create_qp_rss, rx_hash_key_len, .limit = 40),
        OWN(create_qp_rss, port, .reported_limit = &ports) } },
    { "rss-qp-of-1", rss_of_1, true, TAKEN },
    { "rss-qp-of-64", rss_of_64, true, TAKEN },
    { "rss-qp-of-128", rss_of_128, true, REFUSED },
    { "rss-qp-with-no-sender", rss_with_no_sender, true },
    { "rss-qp-on-one-cq", rss_on_one_cq, true },
    { "rss-qp-of-one-wq", rss_of_one_wq, true },
};

static const char *device;
static const Verb *verb;
static int async_events = -1;

/* Each trial has a context of its own, whose end destroys what it made. */
static void end_context(void)
{
    close(async_events);
    close(uverbs);
    port_pd = -1;
}

static Call begin_trial(void)
{
    if (uverbs) {
        end_context();
    }
    uverbs = open(device, O_RDWR);
    if (uverbs < 0) {
        err(1, "%s", device);
    }
    if (verb->prepare != context_call) {
        async_events = (int)make(context_call());
        make(query_device_call());
        memcpy(&limits, core_answer, sizeof(limits));
        ports = limits.phys_port_cnt;
    }
    return verb->prepare();
}

static int invoke(const Call *call)
{
    int error = (verb->invoke ?: write_call)(call);

    if (!error && call->command == IB_USER_VERBS_CMD_GET_CONTEXT &&
        !verb->invoke) {
        async_events = (int)handle_of(call);
    }
    return error;
}

static void judge(const Call *call, Due due, const char *what, uint64_t value)
{
    int error = invoke(call);

    if (error && due == TAKEN) {
        printf("%s 0x%jx was refused: %s\n", what, (uintmax_t)value,
               strerror(error));
    } else if (!error && due == REFUSED) {
        printf("%s 0x%jx was accepted\n", what, (uintmax_t)value);
    }
}

/* An old driver takes any CQ for one of a raw QP's, which has no id yet. */
static bool is_without_id(void)
{
    uint32_t id = *(uint32_t *)driver_answer;

    return verb->prepare == cq_call &&
           (id == UINT32_MAX || id == UNTOUCHED * 0x01010101U);
}

static void try_plain(void)
{
    Call call = begin_trial();

    if (verb->due != TAKEN) {
        judge(&call, verb->due, "a call of command", call.command);
        return;
    }
    errno = invoke(&call);
    if (errno || is_without_id()) {
        err(!errno || is_unknown(errno) ? UNSUPPORTED : 1, "%s", verb->name);
    }
}

static void try_twice(void)
{
    Call call = begin_trial();

    invoke(&call);
    invoke(&call);
}

static void try_buffers(void)
{
    enum { SHORT_IN, NO_IN, LONG_IN, SHORT_OUT, NO_OUT, UNWRITABLE, WAYS };
    bool has_answer = false;

    for (int way = 0; way < WAYS; way++) {
        Call call = begin_trial();

        call.driver[call.driver_in / 8] = UINT64_MAX;
        call.driver_in = way == NO_IN ? 0 :
                         way == LONG_IN ? call.driver_in + 8 :
                         way == SHORT_IN && call.driver_in ?
                         call.driver_in - 8 : call.driver_in;
        call.driver_out = way == NO_OUT ? 0 :
                          way == SHORT_OUT && call.driver_out ? 8 :
                          call.driver_out;
        call.is_answer_unwritable = way == UNWRITABLE;
        judge(&call, way == UNWRITABLE && has_answer ? REFUSED : EITHER,
              "an unwritable answer of command", call.command);
        has_answer |= driver_answer[0] != UNTOUCHED;
        for (size_t at = call.driver_out; at < PART_BYTES; at++) {
            if (driver_answer[at] != UNTOUCHED) {
                printf("the answer overran a buffer of %zu bytes\n",
                       call.driver_out);
                break;
            }
        }
    }
    /* The last has failed at its very end, and must have undone all. */
    if (has_answer && verb->prepare != context_call) {
        Call call = verb->prepare();

        judge(&call, verb->due, "after a failure, command", call.command);
    }
}

typedef struct Trial {
    uint64_t value;
    Due due;
} Trial;

/* Returns false after the last. */
static bool pick(const Argument *argument, uint64_t valid, size_t index,
                 Trial *trial)
{
    uint64_t most = UINT64_MAX >> (64 - 8 * argument->size);
    uint64_t limit = argument->reported_limit ? *argument->reported_limit :
                     argument->limit;
    const Trial limited[] = {
        { 0 }, { 1 }, { limit, TAKEN }, { limit + 1, REFUSED },
        { 2 * limit, REFUSED }, { most, REFUSED },
        { most > WRAPS_64_BYTES ? valid + WRAPS_64_BYTES : most, REFUSED },
    }, others[][ARRAY_SIZE(limited)] = {
        [NUMBER] = {
            { 0 }, { 1 }, { 2 }, { 4 }, { 6 }, { most / 2 + 1 }, { most },
        },
        [ADDRESS] = {
            { 0, REFUSED }, { valid + 1 }, { valid + 64 }, { valid + 4096 },
            { UNMAPPED, REFUSED }, { most - 4095, REFUSED }, { most, REFUSED },
        },
        [SIZE] = {
            { 0 }, { 1 }, { valid + 1 }, { valid + 8192 }, { 2 * valid },
            { most / 2 + 1, REFUSED }, { most, REFUSED },
        },
    };

    if (index == ARRAY_SIZE(limited)) {
        return false;
    }
    *trial = (limit ? limited : others[argument->sort])[index];
    return true;
}

static void try_argument(const Argument *argument)
{
    for (size_t index = 0;; index++) {
        Call call = begin_trial();
        uint8_t *place = (uint8_t *)&call + argument->offset;
        uint64_t valid = 0;
        Trial trial;

        /* Guests are little-endian. */
        memcpy(&valid, place, argument->size);
        if (!pick(argument, valid, index, &trial)) {
            return;
        }
        memcpy(place, &trial.value, argument->size);
        judge(&call, trial.due, argument->name, trial.value);
    }
}

static void list(void)
{
    for (verb = verbs; verb < verbs + ARRAY_SIZE(verbs); verb++) {
        printf("%s %s plain", verb->name, verb->is_raw ? "raw" : "roce");
        if (verb->arguments[0].name || verb->prepare == context_call) {
            printf(verb->invoke ? " twice" : " twice buffers");
        }
        for (const Argument *each = verb->arguments; each->name; each++) {
            printf(" %s", each->name);
        }
        printf("\n");
    }
}

static bool try_named(const char *name)
{
    static const struct {
        const char *name;
        void (*try)(void);
    } common[] = {
        { "plain", try_plain }, { "twice", try_twice },
        { "buffers", try_buffers },
    };

    for (size_t i = 0; i < ARRAY_SIZE(common); i++) {
        if (!strcmp(name, common[i].name)) {
            common[i].try();
            return true;
        }
    }
    for (const Argument *each = verb->arguments; each->name; each++) {
        if (!strcmp(name, each->name)) {
            try_argument(each);
            return true;
        }
    }
    return false;
}

int main(int argc, char **argv)
{
    if (argc == 2 && !strcmp(argv[1], "list")) {
        list();
        return 0;
    }
    for (verb = verbs; argc == 4 && verb < verbs + ARRAY_SIZE(verbs); verb++) {
        if (!strcmp(argv[2], verb->name)) {
            device = find_uverbs(argv[1]);
            if (try_named(argv[3])) {
                end_context();
                return 0;
            }
        }
    }
    errx(2, "usage: verbs-abi list, or verbs-abi DEVICE VERB ARGUMENT");
}
