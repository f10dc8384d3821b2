/* The outer forms of perf.data: a file with sections, a pipe, or a folder of files. */
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/message.h"
#include "base/terminal.h"
#include "jitfiles/jitdump.h"
#include "jitfiles/perfmap.h"
#include "perfdata/cursor.h"

#define MAGIC UINT64_C(0x32454c4946524550) /* "PERFILE2" as a little-endian word */

enum {
    PIPE_HEADER_SIZE = 16,
    FEATURES_OFFSET = 72,
    FEATURE_HOSTNAME = 3,
    FEATURE_FOLDER = 24,
    SECTION_SIZE = 16,
    FEED_SIZE = 256 << 10
};

struct perfdata *perfdata_new(const struct perfdata_visitor *visitor)
{
    struct perfdata *reader = xcalloc(1, sizeof *reader);
    reader->visitor = *visitor;
    reader->chain = xreallocarray(NULL, PERFDATA_MAX_CHAIN, 2 * sizeof *reader->chain);
    return reader;
}

void perfdata_free(struct perfdata *reader)
{
    reader->visitor = (struct perfdata_visitor){0};
    perfdata_release_deferred(reader);
    free(reader->deferred.items);
    free(reader->info.events.items);
    free(reader->info.file_ids.items);
    interner_free(&reader->strings);
    free(reader->damage);
    number_map_free(&reader->ids);
    free(reader->chain);
    free(reader->plain.partial.items);
    free(reader->unpacked.partial.items);
    ZSTD_freeDStream(reader->zstd);
    free(reader->zstd_output);
    free(reader);
}

const struct perfdata_info *perfdata_info(const struct perfdata *reader)
{
    return &reader->info;
}

const char *perfdata_damage(const struct perfdata *reader)
{
    return reader->damage;
}

void perfdata_stop(struct perfdata *reader, const char *format, ...)
{
    if (reader->damage)
        return;
    char reason[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    reader->damage = xstrdup(reason);
}

const char *perfdata_text(struct perfdata *reader, struct cursor cursor)
{
    return intern_n(&reader->strings, (const char *)cursor.at, cursor.left);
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
    reader->plain.offset = from;
    for (size_t at = from; at < until && !reader->damage; at += FEED_SIZE) {
        perfdata_feed(reader, input->data + at, until - at < FEED_SIZE ? until - at : FEED_SIZE);
        input_passed(input, at);
        terminal_progress("reading samples", at, until);
    }
    perfdata_end_stream(reader);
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
    while (entry_size > SECTION_SIZE && entries.left >= entry_size && !reader->damage) {
        struct cursor attr = cursor_part(entries, 0, entry_size - SECTION_SIZE);
        cursor_skip(&entries, attr.left, 1);
        perfdata_take_event(reader, attr, read_section(&entries, file));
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
            perfdata_take_feature(reader, feature, data);
    }
}

/* `perf record --threads` leaves data.0, data.1 and so on beside the file `data`. */
static void read_pieces(struct perfdata *reader, const char *path)
{
    for (unsigned number = 0; !reader->damage; number++) {
        char *name = xformat("%s.%u", path, number);
        struct input *piece = NULL;
        if (access(name, F_OK) == 0)
            piece = input_open(name, "perf.data", INPUT_OPTIONAL | INPUT_MAY_BE_EMPTY);
        free(name);
        if (!piece)
            return;
        read_records(reader, piece, 0, piece->size);
        input_close(piece);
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
    reader->in_pieces = bits >> FEATURE_FOLDER & 1;
    read_records(reader, input, start, whole ? start + size : input->size);
    if (reader->in_pieces)
        read_pieces(reader, input->path);
    if (size == 0 && start < input->size)
        perfdata_stop(reader, "it was never finished, as happens when the recorder is killed");
    else if (size > 0 && !whole)
        perfdata_stop(reader, "it is cut off at offset %zu", input->size);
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
    reader->swapped = file.swapped = header.swapped = swapped;
    uint64_t header_size = cursor_u64(&header);
    if (header_size == PIPE_HEADER_SIZE)
        read_records(reader, input, PIPE_HEADER_SIZE, input->size);
    else
        read_file(reader, input, file, header_size);
    terminal_progress_end();
    perfdata_release_deferred(reader);
    if (reader->info.events.count > 0 && !reader->refused)
        return true;
    message_fail("cannot use %s: %s; record it again", input->path,
                 reader->damage ? reader->damage : "it describes no event");
    return false;
}
