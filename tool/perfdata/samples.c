/* A sample's fields come in the order that perf parses them, which is not that of their bits. */
#include "perfdata/samples.h"

#include <linux/perf_event.h>
#include <stdlib.h>

/* Newer than the kernel headers that we may be built with. */
#define CONTEXT_USER_DEFERRED ((uint64_t)-640)
#define FORMAT_LOST (UINT64_C(1) << 4)
#define BRANCH_INDEX (UINT64_C(1) << 17)
#define BRANCH_COUNTERS (UINT64_C(1) << 19)

enum {
    WORD = sizeof(uint64_t),
    BRANCH_SIZE = 3 * WORD,
    MAX_DEFERRED = 1024
};

/* A sample whose user call chain the kernel will send later. */
struct deferred_sample {
    struct perfdata_sample sample; /* owns its chain */
    uint64_t cookie;
};

struct sample_parser {
    struct perfdata_header *header;
    const struct perfdata_visitor *visitor;
    uint64_t latest_time;
    VEC(struct deferred_sample) deferred;
    uint64_t chain[2 * PERFDATA_MAX_CHAIN]; /* a joined chain, then a byte-swapped one */
};

struct sample_parser *sample_parser_new(struct perfdata_header *header,
                                        const struct perfdata_visitor *visitor)
{
    struct sample_parser *parser = xcalloc(1, sizeof *parser);
    parser->header = header;
    parser->visitor = visitor;
    return parser;
}

void sample_parser_free(struct sample_parser *parser)
{
    for (size_t i = 0; i < parser->deferred.count; i++)
        free((void *)parser->deferred.items[i].sample.chain);
    free(parser->deferred.items);
    free(parser);
}

uint64_t sample_parser_time(const struct sample_parser *parser)
{
    return parser->latest_time;
}

static uint64_t count_bits(uint64_t bits)
{
    return (uint64_t)__builtin_popcountll(bits);
}

/* Layouts may differ between events, but the id is in the same place in all of them. */
static uint32_t find_event(const struct sample_parser *parser, struct cursor body)
{
    const uint64_t before_id =
        PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR;
    uint64_t type = parser->header->info.events.items[0].sample_type;
    if (parser->header->info.events.count == 1 ||
        !(type & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID)))
        return 0;
    if (!(type & PERF_SAMPLE_IDENTIFIER))
        cursor_skip(&body, count_bits(type & before_id), WORD);
    return header_event_of(parser->header, cursor_u64(&body));
}

static uint64_t context_of(uint16_t misc)
{
    switch (misc & PERF_RECORD_MISC_CPUMODE_MASK) {
    case PERF_RECORD_MISC_KERNEL:
        return PERF_CONTEXT_KERNEL;
    case PERF_RECORD_MISC_HYPERVISOR:
        return PERF_CONTEXT_HV;
    case PERF_RECORD_MISC_GUEST_KERNEL:
        return PERF_CONTEXT_GUEST_KERNEL;
    case PERF_RECORD_MISC_GUEST_USER:
        return PERF_CONTEXT_GUEST_USER;
    default:
        return PERF_CONTEXT_USER;
    }
}

static void skip_counter_values(struct cursor *body, uint64_t format)
{
    uint64_t times =
        count_bits(format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));
    uint64_t members = format & PERF_FORMAT_GROUP ? cursor_u64(body) : 1;
    cursor_skip(body, times, WORD);
    cursor_skip(body, members, WORD * (1 + count_bits(format & (PERF_FORMAT_ID | FORMAT_LOST))));
}

static void skip_branches(struct cursor *body, uint64_t branch_type)
{
    uint64_t count = cursor_u64(body);
    if (branch_type & BRANCH_INDEX)
        cursor_u64(body);
    cursor_skip(body, count, BRANCH_SIZE + (branch_type & BRANCH_COUNTERS ? WORD : 0));
}

/* A count and that many words. The result is in our byte order. */
static const void *read_chain(struct sample_parser *parser, struct cursor *body, size_t *length)
{
    uint64_t count = cursor_u64(body);
    struct cursor words = *body;
    const uint8_t *chain = cursor_skip(body, count, WORD);
    *length = chain ? count : 0;
    if (!body->swapped)
        return chain;
    uint64_t *swapped = parser->chain + PERFDATA_MAX_CHAIN;
    for (size_t i = 0; i < *length; i++)
        swapped[i] = cursor_u64(&words);
    return swapped;
}

static void read_user_state(struct cursor *body, const struct perfdata_event *event,
                            struct perfdata_sample *sample)
{
    uint64_t type = event->sample_type;
    if (type & PERF_SAMPLE_RAW)
        cursor_skip(body, cursor_u32(body), 1);
    if (type & PERF_SAMPLE_BRANCH_STACK)
        skip_branches(body, event->branch_type);
    uint64_t abi = cursor_u64(body);
    sample->register_count = abi ? count_bits(event->user_registers) : 0;
    sample->registers = cursor_skip(body, sample->register_count, WORD);
    uint64_t size = cursor_u64(body);
    sample->stack = cursor_skip(body, size, 1);
    uint64_t used = size ? cursor_u64(body) : 0;
    sample->stack_size = used < size ? used : size;
    sample->abi = body->swapped ? 0 : abi; /* the unwinder knows no such CPU */
}

static void visit(struct sample_parser *parser, const struct perfdata_sample *sample)
{
    if (parser->visitor->sample)
        parser->visitor->sample(parser->visitor->context, sample);
}

/* Holds a sample back if its chain ends with a promise of the user part. */
static bool defer(struct sample_parser *parser, const struct perfdata_sample *sample)
{
    uint64_t tail[2];
    if (sample->chain_length < COUNT_OF(tail))
        return false;
    size_t size = sample->chain_length * WORD - sizeof tail;
    memcpy(tail, (const char *)sample->chain + size, sizeof tail);
    if (tail[0] != CONTEXT_USER_DEFERRED)
        return false;
    if (parser->deferred.count == MAX_DEFERRED)
        sample_parser_flush(parser);
    struct deferred_sample *held = vec_push(&parser->deferred);
    *held = (struct deferred_sample){*sample, tail[1]};
    held->sample.chain = memcpy(xmalloc(size), sample->chain, size);
    held->sample.chain_length = size / WORD;
    held->sample.abi = 0;
    return true;
}

void sample_parser_take(struct sample_parser *parser, struct perfdata_record record)
{
    if (parser->header->info.events.count == 0) {
        parser->header->info.malformed++;
        return;
    }
    struct cursor body = record.body;
    struct perfdata_sample sample = {.event = find_event(parser, body),
                                     .context = context_of(record.misc)};
    const struct perfdata_event *event = &parser->header->info.events.items[sample.event];
    const uint64_t type = event->sample_type;
    const uint64_t user_state = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    if (type & PERF_SAMPLE_IDENTIFIER)
        cursor_u64(&body);
    if (type & PERF_SAMPLE_IP)
        sample.ip = cursor_u64(&body);
    if (type & PERF_SAMPLE_TID) {
        sample.pid = cursor_u32(&body);
        sample.tid = cursor_u32(&body);
    }
    if (type & PERF_SAMPLE_TIME)
        sample.time = parser->latest_time = cursor_u64(&body);
    uint64_t unused = PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU;
    for (unused &= type; unused; unused &= unused - 1)
        cursor_u64(&body);
    sample.period = type & PERF_SAMPLE_PERIOD ? cursor_u64(&body) : event->period;
    if (type & PERF_SAMPLE_READ)
        skip_counter_values(&body, event->read_format);
    if (type & PERF_SAMPLE_CALLCHAIN)
        sample.chain = read_chain(parser, &body, &sample.chain_length);
    if ((type & user_state) == user_state)
        read_user_state(&body, event, &sample);

    if (body.overrun)
        parser->header->info.malformed++;
    else if (!defer(parser, &sample))
        visit(parser, &sample);
}

static void complete(struct sample_parser *parser, struct perfdata_sample sample, const void *user,
                     size_t user_length)
{
    size_t capacity = PERFDATA_MAX_CHAIN - 1 - sample.chain_length;
    user_length = user_length < capacity ? user_length : capacity;
    memcpy(parser->chain, sample.chain, sample.chain_length * WORD);
    free((void *)sample.chain);
    parser->chain[sample.chain_length++] = PERF_CONTEXT_USER;
    memcpy(parser->chain + sample.chain_length, user, user_length * WORD);
    sample.chain = parser->chain;
    sample.chain_length += user_length;
    visit(parser, &sample);
}

void sample_parser_take_deferred(struct sample_parser *parser, struct perfdata_record record)
{
    uint64_t cookie = cursor_u64(&record.body);
    size_t length, kept = 0;
    const void *user = read_chain(parser, &record.body, &length);
    if (record.body.overrun) {
        parser->header->info.malformed++;
        return;
    }
    for (size_t i = 0; i < parser->deferred.count; i++) {
        struct deferred_sample held = parser->deferred.items[i];
        if (held.cookie == cookie)
            complete(parser, held.sample, user, length);
        else
            parser->deferred.items[kept++] = held;
    }
    parser->deferred.count = kept;
}

void sample_parser_flush(struct sample_parser *parser)
{
    for (size_t i = 0; i < parser->deferred.count; i++) {
        visit(parser, &parser->deferred.items[i].sample);
        free((void *)parser->deferred.items[i].sample.chain);
    }
    parser->deferred.count = 0;
}
