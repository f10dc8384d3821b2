/* Every record but samples. Unknown types are skipped. */
#include <linux/perf_event.h>

#include "perfdata/cursor.h"

enum {
    RECORD_DEFERRED_CHAIN = 22,
    RECORD_ATTR = 64,
    RECORD_BUILD_ID = 67,
    RECORD_ROUND = 68,
    RECORD_EVENT_UPDATE = 78,
    RECORD_TIME_CONV = 79,
    RECORD_FEATURE = 80,

    MISC_FORK_EXEC = 0x2000,
    MISC_HAS_BUILD_ID = 0x4000,
    UPDATE_NAME = 2
};

static uint64_t word_from_end(struct cursor body, size_t words)
{
    struct cursor word = cursor_from(body, body.left - words * sizeof(uint64_t));
    return cursor_u64(&word);
}

static size_t count_fields(uint64_t sample_type, uint64_t fields)
{
    return (size_t)__builtin_popcountll(sample_type & fields);
}

/* Takes the identifying fields off the end of a kernel record, and gives its time or 0. */
static uint64_t take_trailer(const struct perfdata *reader, struct cursor *body)
{
    const uint64_t after_id = PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER;
    const struct perfdata_event *event = reader->info.events.items;
    if (!event || !event->timed_records)
        return reader->latest_time;
    if (event->sample_type & PERF_SAMPLE_IDENTIFIER)
        event += perfdata_event_of(reader, word_from_end(*body, 1));
    else if (event->sample_type & PERF_SAMPLE_ID)
        event += perfdata_event_of(
            reader, word_from_end(*body, 1 + count_fields(event->sample_type, after_id)));

    uint64_t type = event->sample_type;
    size_t from_time = count_fields(type, PERF_SAMPLE_TIME | PERF_SAMPLE_ID | after_id);
    size_t size = (from_time + count_fields(type, PERF_SAMPLE_TID)) * sizeof(uint64_t);
    uint64_t time = type & PERF_SAMPLE_TIME ? word_from_end(*body, from_time) : 0;
    *body = cursor_part(*body, 0, body->left - size);
    return time == UINT64_MAX ? 0 : time;
}

static void visit(struct perfdata *reader, struct cursor body, const struct perfdata_change *change)
{
    if (body.overrun)
        reader->info.malformed++;
    else if (reader->visitor.change)
        reader->visitor.change(reader->visitor.context, change);
}

static void read_file_identity(struct cursor *body, uint16_t misc, struct perfdata_change *change)
{
    if (misc & MISC_HAS_BUILD_ID) {
        cursor_copy(body, &change->build_id.size, 1);
        cursor_skip(body, 3, 1);
        cursor_copy(body, change->build_id.bytes, sizeof change->build_id.bytes);
        if (change->build_id.size > PERFDATA_BUILD_ID_MAX)
            change->build_id.size = 0;
    } else {
        cursor_u64(body); /* device */
        change->inode = cursor_u64(body);
        cursor_u64(body); /* generation */
    }
}

static void take_map(struct perfdata *reader, struct perfdata_record record)
{
    struct cursor body = record.body;
    struct perfdata_change change = {.type = PERFDATA_MAP, .time = take_trailer(reader, &body)};
    unsigned mode = record.misc & PERF_RECORD_MISC_CPUMODE_MASK;
    if (record.misc & PERF_RECORD_MISC_MMAP_DATA || mode >= PERF_RECORD_MISC_HYPERVISOR)
        return;
    change.kernel = mode == PERF_RECORD_MISC_KERNEL;
    change.pid = cursor_u32(&body);
    change.tid = cursor_u32(&body);
    change.start = cursor_u64(&body);
    change.length = cursor_u64(&body);
    change.offset = cursor_u64(&body);
    if (record.type == PERF_RECORD_MMAP2) {
        read_file_identity(&body, record.misc, &change);
        cursor_skip(&body, 2, sizeof(uint32_t)); /* protection and flags */
    }
    change.name = perfdata_text(reader, body);
    visit(reader, body, &change);
}

static void take_name(struct perfdata *reader, struct perfdata_record record)
{
    struct cursor body = record.body;
    struct perfdata_change change = {
        .type = record.misc & PERF_RECORD_MISC_COMM_EXEC ? PERFDATA_EXEC : PERFDATA_NAME,
        .time = take_trailer(reader, &body),
    };
    change.pid = cursor_u32(&body);
    change.tid = cursor_u32(&body);
    change.name = perfdata_text(reader, body);
    visit(reader, body, &change);
}

static void take_fork(struct perfdata *reader, struct perfdata_record record)
{
    struct cursor body = record.body;
    struct perfdata_change change = {.type = PERFDATA_FORK, .time = take_trailer(reader, &body)};
    change.pid = cursor_u32(&body);
    change.parent_pid = cursor_u32(&body);
    change.tid = cursor_u32(&body);
    change.parent_tid = cursor_u32(&body);
    /* perf makes these up for running processes, which have long had their own mappings. */
    if (record.misc & MISC_FORK_EXEC)
        return;
    visit(reader, body, &change);
}

static void take_attr(struct perfdata *reader, struct cursor body)
{
    struct cursor size_field = cursor_from(body, sizeof(uint32_t));
    uint32_t size = cursor_u32(&size_field);
    size = size ? size : PERF_ATTR_SIZE_VER0;
    perfdata_take_event(reader, cursor_part(body, 0, size), cursor_from(body, size));
}

static void take_event_update(struct perfdata *reader, struct cursor body)
{
    uint64_t what = cursor_u64(&body), id = cursor_u64(&body);
    if (what == UPDATE_NAME && body.left && reader->info.events.count)
        reader->info.events.items[perfdata_event_of(reader, id)].name = perfdata_text(reader, body);
}

static void take_counter(struct perfdata *reader, struct cursor body)
{
    struct perfdata_counter *counter = &reader->info.counter;
    counter->shift = cursor_u64(&body);
    counter->multiplier = cursor_u64(&body);
    counter->zero = cursor_u64(&body);
    counter->cycles = cursor_u64(&body);
    counter->mask = cursor_u64(&body);
    uint8_t flags[2] = {0}; /* the zero is valid; the counter is short */
    cursor_copy(&body, flags, sizeof flags);
    if (!flags[1])
        counter->mask = 0;
}

void perfdata_take_record(struct perfdata *reader, struct perfdata_record record)
{
    switch (record.type) {
    case PERF_RECORD_SAMPLE:
        perfdata_take_sample(reader, record);
        break;
    case RECORD_DEFERRED_CHAIN:
        perfdata_take_deferred(reader, record);
        break;
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        take_map(reader, record);
        break;
    case PERF_RECORD_COMM:
        take_name(reader, record);
        break;
    case PERF_RECORD_FORK:
        take_fork(reader, record);
        break;
    case PERF_RECORD_LOST:
        cursor_u64(&record.body); /* id */
        reader->info.lost_records += cursor_u64(&record.body);
        break;
    case PERF_RECORD_LOST_SAMPLES:
        reader->info.lost_samples += cursor_u64(&record.body);
        break;
    case RECORD_ATTR:
        take_attr(reader, record.body);
        break;
    case RECORD_BUILD_ID:
        perfdata_take_file_id(reader, record);
        break;
    case RECORD_ROUND:
        if (reader->visitor.round && !reader->in_pieces)
            reader->visitor.round(reader->visitor.context);
        break;
    case RECORD_EVENT_UPDATE:
        take_event_update(reader, record.body);
        break;
    case RECORD_TIME_CONV:
        take_counter(reader, record.body);
        break;
    case RECORD_FEATURE: {
        uint64_t feature = cursor_u64(&record.body);
        perfdata_take_feature(reader, feature, record.body);
        break;
    }
    default:
        break;
    }
}
