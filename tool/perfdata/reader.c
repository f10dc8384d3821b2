/* Finds the records in each form of perf.data (a file with sections, a pipe, a folder of files),
 * and hands each to its parser. */
#include "perfdata/reader.h"

#include <linux/perf_event.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/message.h"
#include "base/terminal.h"
#include "jitfiles/jitdump.h"
#include "jitfiles/perfmap.h"
#include "perfdata/changes.h"
#include "perfdata/header.h"
#include "perfdata/samples.h"
#include "perfdata/stream.h"

#define MAGIC UINT64_C(0x32454c4946524550) /* "PERFILE2" as a little-endian word */

enum {
    PIPE_HEADER_SIZE = 16,
    FEATURES_OFFSET = 72,
    FEATURE_HOSTNAME = 3,
    FEATURE_FOLDER = 24,
    RECORD_DEFERRED_CHAIN = 22,
    RECORD_ROUND = 68,
    SECTION_SIZE = 16,
    FEED_SIZE = 256 << 10
};

struct perfdata {
    struct perfdata_visitor visitor;
    struct perfdata_failure failure;
    struct perfdata_header header;
    struct record_stream stream;
    struct sample_parser *samples;
    bool many_files; /* the records are in several files, so rounds mean nothing */
};

static void take_record(void *context, struct perfdata_record record)
{
    struct perfdata *reader = context;
    const struct perfdata_visitor *visitor = &reader->visitor;
    struct perfdata_change change;
    if (record.type == PERF_RECORD_SAMPLE) {
        sample_parser_take(reader->samples, record);
    } else if (record.type == RECORD_DEFERRED_CHAIN) {
        sample_parser_take_deferred(reader->samples, record);
    } else if (record.type == RECORD_ROUND) {
        if (visitor->round && !reader->many_files)
            visitor->round(visitor->context);
    } else if (change_parse(&reader->header, record, sample_parser_time(reader->samples),
                            &change)) {
        if (visitor->change)
            visitor->change(visitor->context, &change);
    } else {
        header_take_record(&reader->header, record, &reader->failure);
    }
}

struct perfdata *perfdata_new(const struct perfdata_visitor *visitor)
{
    struct perfdata *reader = xcalloc(1, sizeof *reader);
    reader->visitor = *visitor;
    reader->stream =
        (struct record_stream){.take = take_record, .context = reader, .failure = &reader->failure};
    reader->samples = sample_parser_new(&reader->header, &reader->visitor);
    return reader;
}

void perfdata_free(struct perfdata *reader)
{
    sample_parser_free(reader->samples);
    record_stream_free(&reader->stream);
    header_free(&reader->header);
    free(reader);
}

const struct perfdata_info *perfdata_info(const struct perfdata *reader)
{
    return &reader->header.info;
}

const char *perfdata_damage(const struct perfdata *reader)
{
    return perfdata_has_failed(&reader->failure) ? reader->failure.reason : NULL;
}

void perfdata_stop(struct perfdata *reader, const char *reason)
{
    perfdata_fail(&reader->failure, "%s", reason);
}

bool perfdata_add_event(struct perfdata *reader, const void *attr, size_t size)
{
    return header_take_event(&reader->header, (struct cursor){.at = attr, .left = size},
                             (struct cursor){0}, &reader->failure);
}

bool perfdata_feed(struct perfdata *reader, const void *bytes, size_t size)
{
    record_stream_feed(&reader->stream, bytes, size);
    return !perfdata_damage(reader);
}

uint64_t perfdata_counter_time(const struct perfdata_counter *counter, uint64_t cycles)
{
    if (counter->mask)
        cycles = counter->cycles + ((cycles - counter->cycles) & counter->mask);
    uint64_t shift = counter->shift & 63, low = cycles & ((UINT64_C(1) << shift) - 1);
    return counter->zero + (cycles >> shift) * counter->multiplier +
           (low * counter->multiplier >> shift);
}

static void read_records(struct perfdata *reader, struct input *input, size_t from, size_t until)
{
    reader->stream.plain.offset = from;
    for (size_t at = from; at < until && !perfdata_damage(reader); at += FEED_SIZE) {
        perfdata_feed(reader, input->data + at, until - at < FEED_SIZE ? until - at : FEED_SIZE);
        input_passed(input, at);
        terminal_progress("reading samples", at, until);
    }
    record_stream_end(&reader->stream);
}

/* Reads an offset and a size, and gives that part of the file. */
static struct cursor read_section(struct cursor *from, struct cursor file)
{
    uint64_t offset = cursor_u64(from), size = cursor_u64(from);
    return cursor_part(file, offset, size);
}

static void read_events(struct perfdata *reader, struct cursor file, struct cursor entries,
                        uint64_t entry_size)
{
    while (entry_size > SECTION_SIZE && entries.left >= entry_size && !perfdata_damage(reader)) {
        struct cursor attr = cursor_part(entries, 0, entry_size - SECTION_SIZE);
        cursor_skip(&entries, attr.left, 1);
        header_take_event(&reader->header, attr, read_section(&entries, file), &reader->failure);
    }
}

/* The bits are in the writer's `long`s, whose size only the ever-present host name gives away. */
static uint64_t read_feature_bits(struct cursor bitmap)
{
    uint64_t bits = cursor_u64(&bitmap), halves_swapped = bits << 32 | bits >> 32;
    uint64_t hostname = UINT64_C(1) << FEATURE_HOSTNAME;
    return bitmap.swapped && !(bits & hostname) && halves_swapped & hostname ? halves_swapped
                                                                             : bits;
}

static void read_features(struct perfdata *reader, struct cursor file, struct cursor table,
                          uint64_t bits)
{
    for (unsigned feature = 0; feature < 64; feature++) {
        if (!(bits >> feature & 1))
            continue;
        struct cursor data = read_section(&table, file);
        if (!table.overrun && !data.overrun)
            header_take_feature(&reader->header, feature, data);
    }
}

/* `perf record --threads` leaves data.0, data.1 and so on beside the file `data`. */
static void read_thread_files(struct perfdata *reader, const char *path)
{
    for (unsigned number = 0; !perfdata_damage(reader); number++) {
        char *name = xformat("%s.%u", path, number);
        struct input *file = NULL;
        if (access(name, F_OK) == 0)
            file = input_open(name, "perf.data", INPUT_OPTIONAL | INPUT_MAY_BE_EMPTY);
        free(name);
        if (!file)
            return;
        read_records(reader, file, 0, file->size);
        input_close(file);
    }
}

static void read_file(struct perfdata *reader, struct input *input, struct cursor file,
                      uint64_t header_size)
{
    struct cursor header = cursor_from(file, PIPE_HEADER_SIZE);
    uint64_t entry_size = cursor_u64(&header);
    struct cursor entries = read_section(&header, file);
    uint64_t start = cursor_u64(&header), size = cursor_u64(&header);
    if (header.overrun || entries.overrun || header_size < FEATURES_OFFSET || start > input->size) {
        perfdata_stop(reader, "its header is cut off or damaged");
        return;
    }
    read_events(reader, file, entries, entry_size);

    /* The size is written last, so it is 0 if the recorder was killed. */
    uint64_t bits =
        header_size > FEATURES_OFFSET ? read_feature_bits(cursor_from(file, FEATURES_OFFSET)) : 0;
    bool whole = size > 0 && size <= input->size - start;
    if (whole)
        read_features(reader, file, cursor_from(file, start + size), bits);
    reader->many_files = bits >> FEATURE_FOLDER & 1;
    read_records(reader, input, start, whole ? start + size : input->size);
    if (reader->many_files)
        read_thread_files(reader, input->path);
    if (size == 0 && start < input->size)
        perfdata_stop(reader, "it was never finished, as happens when the recorder is killed");
    else if (size > 0 && !whole)
        perfdata_fail(&reader->failure, "it is cut off at offset %zu", input->size);
}

static bool refuse_type(const struct input *input)
{
    const char *hint = "give a folder made by 'jitscope record' or a file made by 'perf record'";
    const char *text = (const char *)input->data;
    if (jitdump_recognise(input))
        hint = "it is a jitdump, which has code but no samples; try 'jitscope list'";
    else if (perfmap_recognise(input))
        hint = "it is a perf map, which has code but no samples; try 'jitscope list'";
    else if (strncmp(text, "PERFFILE", 8) == 0)
        hint = "it is in the format of perf before Linux 3.2; record it again";
    else if (strncmp(text, "\x1f\x8b", 2) == 0 || strncmp(text, "\x28\xb5\x2f\xfd", 4) == 0)
        hint = "it is a compressed archive; unpack it first";
    message_fail("%s is not a perf.data file: %s", input->path, hint);
    return false;
}

bool perfdata_recognise(const struct input *input)
{
    uint64_t magic = cursor_u64(&(struct cursor){.at = input->data, .left = input->size});
    return magic == MAGIC || magic == __builtin_bswap64(MAGIC);
}

bool perfdata_read(struct perfdata *reader, struct input *input)
{
    if (!perfdata_recognise(input))
        return refuse_type(input);
    struct cursor file = {.at = input->data, .left = input->size}, header = file;
    bool swapped = cursor_u64(&header) != MAGIC;
    reader->stream.swapped = file.swapped = header.swapped = swapped;
    uint64_t header_size = cursor_u64(&header);
    if (header_size == PIPE_HEADER_SIZE)
        read_records(reader, input, PIPE_HEADER_SIZE, input->size);
    else
        read_file(reader, input, file, header_size);
    terminal_progress_end();
    sample_parser_flush(reader->samples);
    if (reader->header.info.events.count > 0 && !reader->failure.over_limit)
        return true;
    message_fail("cannot use %s: %s; record it again", input->path,
                 perfdata_damage(reader) ? perfdata_damage(reader) : "it describes no event");
    return false;
}
