#include "perfdata/changes.h"

#include <linux/perf_event.h>

enum {
    MISC_FORK_EXEC = 0x2000,
    MISC_HAS_BUILD_ID = 0x4000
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
static uint64_t take_trailer(const struct perfdata_header *header, struct cursor *body,
                             uint64_t sample_time)
{
    const uint64_t after_id = PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER;
    const struct perfdata_event *event = header->info.events.items;
    if (!event || !event->timed_records)
        return sample_time;
    if (event->sample_type & PERF_SAMPLE_IDENTIFIER)
        event += header_event_of(header, word_from_end(*body, 1));
    else if (event->sample_type & PERF_SAMPLE_ID)
        event += header_event_of(
            header, word_from_end(*body, 1 + count_fields(event->sample_type, after_id)));

    uint64_t type = event->sample_type;
    size_t from_time = count_fields(type, PERF_SAMPLE_TIME | PERF_SAMPLE_ID | after_id);
    size_t size = (from_time + count_fields(type, PERF_SAMPLE_TID)) * sizeof(uint64_t);
    uint64_t time = type & PERF_SAMPLE_TIME ? word_from_end(*body, from_time) : 0;
    *body = cursor_part(*body, 0, body->left - size);
    return time == UINT64_MAX ? 0 : time;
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

static bool read_map(struct perfdata_header *header, struct perfdata_record *record,
                     struct perfdata_change *change)
{
    struct cursor *body = &record->body;
    unsigned mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
    if (record->misc & PERF_RECORD_MISC_MMAP_DATA || mode >= PERF_RECORD_MISC_HYPERVISOR)
        return false;
    change->type = PERFDATA_MAP;
    change->kernel = mode == PERF_RECORD_MISC_KERNEL;
    change->pid = cursor_u32(body);
    change->tid = cursor_u32(body);
    change->start = cursor_u64(body);
    change->length = cursor_u64(body);
    change->offset = cursor_u64(body);
    if (record->type == PERF_RECORD_MMAP2) {
        read_file_identity(body, record->misc, change);
        cursor_skip(body, 2, sizeof(uint32_t)); /* protection and flags */
    }
    change->name = header_text(header, *body);
    return true;
}

static bool read_name(struct perfdata_header *header, struct perfdata_record *record,
                      struct perfdata_change *change)
{
    change->type = record->misc & PERF_RECORD_MISC_COMM_EXEC ? PERFDATA_EXEC : PERFDATA_NAME;
    change->pid = cursor_u32(&record->body);
    change->tid = cursor_u32(&record->body);
    change->name = header_text(header, record->body);
    return true;
}

static bool read_fork(struct perfdata_record *record, struct perfdata_change *change)
{
    change->type = PERFDATA_FORK;
    change->pid = cursor_u32(&record->body);
    change->parent_pid = cursor_u32(&record->body);
    change->tid = cursor_u32(&record->body);
    change->parent_tid = cursor_u32(&record->body);
    /* perf makes these up for running processes, which have long had their own mappings. */
    return !(record->misc & MISC_FORK_EXEC);
}

bool change_parse(struct perfdata_header *header, struct perfdata_record record,
                  uint64_t sample_time, struct perfdata_change *change)
{
    bool is_map = record.type == PERF_RECORD_MMAP || record.type == PERF_RECORD_MMAP2;
    if (!is_map && record.type != PERF_RECORD_COMM && record.type != PERF_RECORD_FORK)
        return false;
    *change = (struct perfdata_change){.time = take_trailer(header, &record.body, sample_time)};
    bool wanted = is_map                            ? read_map(header, &record, change)
                  : record.type == PERF_RECORD_COMM ? read_name(header, &record, change)
                                                    : read_fork(&record, change);
    header->info.malformed += wanted && record.body.overrun;
    return wanted && !record.body.overrun;
}
