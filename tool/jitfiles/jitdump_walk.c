/* Goes through a dump's records once, and adds what they say to the code table. */
#include <inttypes.h>
#include <stdlib.h>

#include "jitfiles/jitdump_file.h"

enum {
    EXTENSION_SIZE = sizeof(struct jscope_jitdump_extension),
    DEBUG_SIZE = sizeof(struct jscope_jitdump_debug),
    TYPICAL_LOADS = 1024, /* after so many, the number that the dump holds is estimated */
    MOST_EXPECTED_LOADS = 4 << 20
};

struct walker {
    struct dump_walk to;
    struct dump *dump;
    struct dump_overlap *overlap;

    size_t offset;               /* of the next record */
    struct dump_group pending;   /* what awaits the next load */
    struct number_map waiting;   /* address -> a line table that its load did not follow */
    struct number_map by_index;  /* code_index -> the number of its newest code, plus one */
    size_t indexed;              /* the table's code up to here is in that map */
    struct dump_record previous; /* the last sound record */
    uint64_t newest_load_time;
    size_t searched;     /* no search for a record starts before this offset */
    size_t empty_record; /* the offset of one that had no body, or 0 */
};

#define FOUND(walker, kind, offset, ...)                                                           \
    findings_add((walker)->to.findings, kind, (walker)->dump->input->path, offset, __VA_ARGS__)

static uint64_t converted_time(const struct walker *walker, const struct dump_record *record)
{
    const struct jitdump_options *options = walker->to.options;
    if (!options->convert_time)
        return record->time;
    return options->convert_time(options->context, record->time, walker->to.summary->counter_time);
}

/* ---- Loads and moves ---- */

/* Most dumps never need this map, so it catches up on demand. */
static const struct code *code_with_index(struct walker *walker, uint64_t index)
{
    struct code_table *table = walker->to.table;
    for (; walker->indexed < code_table_load_count(table); walker->indexed++) {
        const struct code *code = code_table_at(table, walker->indexed);
        if (code->origin != &walker->dump->origin)
            continue;
        struct dump_group group = dump_group_of(walker->dump, code);
        struct dump_load load;
        if (dump_load_of(walker->dump, &group, &load))
            number_map_set(&walker->by_index, load.index, walker->indexed + 1);
    }
    uint64_t number = number_map_get(&walker->by_index, index);
    return number ? code_table_at(table, number - 1) : NULL;
}

static bool is_repeat(struct walker *walker, const struct dump_record *record,
                      const struct dump_load *load, bool is_ours)
{
    if (record->time > walker->newest_load_time)
        return false;
    const struct code *earlier = code_with_index(walker, load->index);
    if (earlier && earlier->start == load->address && earlier->length == load->length &&
        earlier->loaded == converted_time(walker, record) &&
        strcmp(earlier->name, load->name) == 0) {
        FOUND(walker, FINDING_REPEATED_RECORD, record->offset, "the load of %s is a repeat",
              earlier->name);
        return true;
    }
    /* `record` may learn a name late, which is nothing that a user could mend. */
    if (record->time < walker->newest_load_time && !is_ours)
        FOUND(walker, FINDING_TIME_ORDER, record->offset, "a load is older than the one before it");
    return false;
}

static uint64_t address_in(const struct walker *walker, size_t debug_record)
{
    return dump_u64(walker->dump, debug_record + offsetof(struct jscope_jitdump_debug, address));
}

static void put_lines_aside(struct walker *walker)
{
    size_t lines = walker->pending.lines;
    if (lines) {
        FOUND(walker, FINDING_LINES_BATCHED, lines,
              "the line table for 0x%" PRIx64 " is batched or astray: the next load is not its own",
              address_in(walker, lines));
        number_map_set(&walker->waiting, address_in(walker, lines), lines);
    }
    walker->pending.lines = 0;
}

/* A table belongs to the load with its address, however far ahead of it the table came. */
static size_t take_lines(struct walker *walker, const struct dump_load *load)
{
    size_t lines = walker->pending.lines;
    if (lines && (address_in(walker, lines) == 0 ||
                  address_in(walker, lines) - load->address < load->length))
        return lines;
    put_lines_aside(walker);
    lines = number_map_get(&walker->waiting, load->address);
    if (lines)
        number_map_set(&walker->waiting, load->address, 0);
    return lines;
}

static void attach_group(struct dump *dump, struct code *code, const struct dump_group *group)
{
    code->origin = &dump->origin;
    code->flags = (group->lines ? CODE_HAS_LINES : 0) | (group->notes ? CODE_HAS_NOTES : 0) |
                  (group->unwinding ? CODE_HAS_UNWINDING : 0);
    code->place = code->flags ? dump->groups.count : group->load;
    if (code->flags)
        *vec_push(&dump->groups) = *group;
}

static void count_load(struct walker *walker, uint64_t time, const struct dump_group *group)
{
    struct jitdump_summary *summary = walker->to.summary;
    if (summary->loads++ == 0 || time < summary->first_time)
        summary->first_time = time;
    if (time > summary->last_time)
        summary->last_time = time;
    if (time > walker->newest_load_time)
        walker->newest_load_time = time;
    summary->line_tables += group->lines != 0;
    summary->unwindings += group->unwinding != 0;
}

static void expect_more_loads(struct walker *walker, size_t offset)
{
    size_t expected = walker->dump->input->size / offset * (TYPICAL_LOADS + TYPICAL_LOADS / 8);
    code_table_expect(walker->to.table,
                      expected < MOST_EXPECTED_LOADS ? expected : MOST_EXPECTED_LOADS);
}

/* Passes over a load whose only fault is a name above the limit. */
static bool skip_long_name(struct walker *walker, const struct dump_record *record)
{
    size_t fields = sizeof(struct jscope_jitdump_load);
    const uint8_t *start = walker->dump->input->data + record->offset;
    if (record->size <= fields + INPUT_MAX_NAME || memchr(start + fields, 0, INPUT_MAX_NAME + 1) ||
        !dump_leads_on(walker->dump, record))
        return false;
    FOUND(walker, FINDING_LONG_NAME, record->offset,
          "a load has a name of over 1 MiB, and was left out");
    walker->pending = (struct dump_group){0};
    return true;
}

static bool take_load(struct walker *walker, const struct dump_record *record)
{
    struct dump_load load;
    if (!dump_parse_load(walker->dump, record, &load))
        return skip_long_name(walker, record);
    struct dump_group group = walker->pending;
    group.load = record->offset;
    group.lines = take_lines(walker, &load);
    if (group.notes && address_in(walker, group.notes) != load.address)
        group.notes = 0;
    walker->pending = (struct dump_group){0};
    if (dump_is_drained(walker->overlap, walker->dump, record) ||
        is_repeat(walker, record, &load, group.notes != 0))
        return true;

    struct code *code = code_table_load(walker->to.table, converted_time(walker, record),
                                        load.address, load.length, load.name, load.name_length);
    attach_group(walker->dump, code, &group);
    count_load(walker, record->time, &group);
    if (walker->to.summary->loads == TYPICAL_LOADS)
        expect_more_loads(walker, record->offset);
    if (load.shift)
        FOUND(walker, FINDING_WIDE_TID, record->offset, "the load of %s has an 8-byte tid",
              code->name);
    if (load.address + load.length < load.address)
        FOUND(walker, FINDING_WRAPPING_RANGE, record->offset, "the range of %s wraps round",
              code->name);
    return true;
}

static bool take_move(struct walker *walker, const struct dump_record *record)
{
    if (record->size < DUMP_MOVE_SIZE)
        return false;
    size_t at = record->offset + (record->size == DUMP_MOVE_SIZE + 8 ? 8 : 0); /* a wide tid */
    uint64_t to = dump_u64(walker->dump, at + 40), index = dump_u64(walker->dump, at + 56);
    const struct code *code = code_with_index(walker, index);
    if (code) {
        code_table_move(walker->to.table, converted_time(walker, record), code, to);
        walker->to.summary->moves++;
    } else {
        FOUND(walker, FINDING_UNKNOWN_MOVE, record->offset,
              "a move to 0x%" PRIx64 " was ignored, as no load has its code_index %" PRIu64, to,
              index);
    }
    return true;
}

/* ---- Our extensions ---- */

/* Finds two texts that follow their two sizes at `at`. The first must end with a NUL. */
static bool split_texts(const struct dump *dump, const struct dump_record *record, size_t at,
                        struct name_span texts[2])
{
    size_t end = record->offset + record->size;
    if (at + 8 > end)
        return false;
    texts[0] = (struct name_span){(const char *)dump->input->data + at + 8, dump_u32(dump, at)};
    texts[1].length = dump_u32(dump, at + 4);
    if (texts[0].length == 0 || (uint64_t)texts[0].length + texts[1].length > end - at - 8)
        return false;
    texts[1].text = texts[0].text + texts[0].length;
    return texts[1].text[-1] == '\0';
}

static bool take_image(struct walker *walker, const struct dump_record *record)
{
    size_t body = record->offset + EXTENSION_SIZE;
    struct name_span texts[2];
    if (!split_texts(walker->dump, record, body + 8, texts) || texts[1].length == 0 ||
        texts[1].text[texts[1].length - 1] != '\0')
        return false;
    struct code_image image = {texts[0].text, texts[1].text, address_in(walker, record->offset),
                               dump_u64(walker->dump, body), converted_time(walker, record)};
    code_table_add_image(walker->to.table, &image);
    return true;
}

static bool take_patch(struct walker *walker, const struct dump_record *record)
{
    const size_t fields = EXTENSION_SIZE + sizeof(uint32_t);
    uint32_t length =
        record->size >= fields ? dump_u32(walker->dump, record->offset + EXTENSION_SIZE) : 0;
    if (length == 0 || length > record->size - fields)
        return false;
    code_table_patch(walker->to.table, converted_time(walker, record),
                     address_in(walker, record->offset),
                     walker->dump->input->data + record->offset + fields, length);
    return true;
}

static bool take_event(struct walker *walker, const struct dump_record *record)
{
    const struct jitdump_options *options = walker->to.options;
    struct compiler_event event;
    if (!dump_parse_event(walker->dump, record, &event))
        return false;
    event.time = converted_time(walker, &(struct dump_record){.time = event.time});
    if (options->take_event)
        options->take_event(options->context, &event);
    return true;
}

static bool take_extension(struct walker *walker, const struct dump_record *record, int type)
{
    size_t body = record->offset + EXTENSION_SIZE;
    struct name_span texts[2];
    if (type == JSCOPE_EXTENSION_DETAIL) {
        walker->pending.notes = record->offset;
    } else if (type == JSCOPE_EXTENSION_UNWINDING) {
        walker->pending.unwinding = record->offset;
    } else if (dump_is_drained(walker->overlap, walker->dump, record)) {
        return true;
    } else if (type == JSCOPE_EXTENSION_UNLOAD) {
        if (record->size < EXTENSION_SIZE + 8)
            return false;
        code_table_unload(walker->to.table, converted_time(walker, record),
                          address_in(walker, record->offset), dump_u64(walker->dump, body));
        walker->to.summary->unloads++;
    } else if (type == JSCOPE_EXTENSION_SOURCE) {
        if (!split_texts(walker->dump, record, body, texts))
            return false;
        code_table_add_source(walker->to.table, converted_time(walker, record), texts[0].text,
                              texts[1].text, texts[1].length);
    } else if (type == JSCOPE_EXTENSION_IMAGE) {
        return take_image(walker, record);
    } else if (type == JSCOPE_EXTENSION_PATCH) {
        return take_patch(walker, record);
    } else if (type == JSCOPE_EXTENSION_EVENT) {
        return take_event(walker, record);
    }
    return type > 0;
}

/* ---- The walk ---- */

static bool take_debug(struct walker *walker, const struct dump_record *record)
{
    if (record->size < DEBUG_SIZE)
        return false;
    int type = dump_extension_type(walker->dump, record);
    if (type != 0) {
        walker->to.summary->ours = true;
        if (!take_extension(walker, record, type))
            FOUND(walker, FINDING_BAD_EXTENSION, record->offset,
                  "an extension record is malformed or of a newer version, and was ignored");
    } else if (dump_u64(walker->dump,
                        record->offset + offsetof(struct jscope_jitdump_debug, count))) {
        put_lines_aside(walker);
        walker->pending.lines = record->offset;
    }
    return true;
}

static bool take_unknown(struct walker *walker, const struct dump_record *record)
{
    if (!dump_leads_on(walker->dump, record))
        return false;
    if (record->id == DUMP_SAMPLY_INLINES && record->size >= DEBUG_SIZE)
        walker->pending.notes = record->offset;
    FOUND(walker, FINDING_UNKNOWN_RECORD, record->offset, "a record has the unknown id %" PRIu32,
          record->id);
    return true;
}

/* Gives false if these bytes are no record after all. */
static bool take_record(struct walker *walker, const struct dump_record *record)
{
    switch (record->id) {
    case JSCOPE_JITDUMP_LOAD:
        return take_load(walker, record);
    case JSCOPE_JITDUMP_MOVE:
        return take_move(walker, record);
    case JSCOPE_JITDUMP_DEBUG_INFO:
        return take_debug(walker, record);
    case JSCOPE_JITDUMP_CLOSE:
        walker->to.summary->closed = true;
        return true;
    case JSCOPE_JITDUMP_UNWINDING_INFO:
        walker->pending.unwinding = record->offset;
        return true;
    default:
        return take_unknown(walker, record);
    }
}

static bool is_all_zero(struct input *input, size_t from)
{
    for (size_t at = from; at < input->size; at++) {
        if (input->data[at])
            return false;
        if (at % 65536 == 0)
            input_passed(input, at);
    }
    return true;
}

static void end_early(struct walker *walker, size_t offset)
{
    size_t left = walker->dump->input->size - offset;
    bool cut = left < DUMP_PREFIX_SIZE ||
               (dump_u32(walker->dump, offset) <= JSCOPE_JITDUMP_UNWINDING_INFO &&
                dump_u32(walker->dump, offset + 4) > left);
    walker->to.summary->cut_off = true;
    walker->to.summary->damaged |= !cut;
    if (cut)
        FOUND(walker, FINDING_CUT_OFF, offset,
              "the dump is cut off %zu bytes into a record (loads kept: %" PRIu64 ")", left,
              walker->to.summary->loads);
    else
        FOUND(walker, FINDING_DAMAGED, offset,
              "the dump is damaged, and its last %zu bytes were lost (loads kept: %" PRIu64 ")",
              left, walker->to.summary->loads);
}

/* Gives the offset at which to go on after bytes that are no record. */
static size_t recover(struct walker *walker, size_t offset)
{
    struct input *input = walker->dump->input;
    if (walker->dump->staging && input->size - offset >= 8 && !dump_u32(walker->dump, offset + 4))
        return input->size;
    if (dump_is_tail_staged(walker->overlap, walker->dump, offset))
        return input->size;
    if (input->size - offset >= DUMP_PREFIX_SIZE && is_all_zero(input, offset)) {
        FOUND(walker, FINDING_ZERO_TAIL, offset, "the last %zu bytes are zeros",
              input->size - offset);
        return input->size;
    }
    /* If the last record was torn, its size has swallowed whole ones that came after it. */
    size_t from = walker->previous.offset + DUMP_PREFIX_SIZE;
    if (!walker->previous.offset || from < walker->searched)
        from = offset + 1;
    walker->searched = offset > walker->searched ? offset : walker->searched;
    size_t next = dump_resynchronise(walker->dump, from, walker->previous.time);
    if (next == offset)
        next = dump_resynchronise(walker->dump, offset + 1, walker->previous.time);
    if (next == input->size) {
        end_early(walker, offset);
        return next;
    }
    size_t lost = next < offset ? walker->previous.offset : offset;
    walker->to.summary->damaged = true;
    FOUND(walker, FINDING_DAMAGED, lost,
          "the dump is damaged; %zu bytes were skipped, up to the record at offset %zu",
          next - lost, next);
    walker->pending = (struct dump_group){0};
    walker->previous.offset = 0;
    return next;
}

struct walker *dump_walker_new(struct code_table *table, struct dump *dump,
                               struct dump_overlap *overlap)
{
    struct walker *walker = xmalloc(sizeof *walker);
    *walker = (struct walker){.dump = dump,
                              .overlap = overlap,
                              .offset = dump->header.size,
                              .indexed = code_table_load_count(table)};
    return walker;
}

void dump_walker_run(struct walker *walker, const struct dump_walk *walk)
{
    const struct dump *dump = walker->dump;
    size_t prefetched = 0, offset = walker->offset;
    walker->to = *walk;
    walker->dump->split_name = walk->options->split_name;
    while (offset < dump->input->size) {
        struct dump_record record;
        input_passed(dump->input, offset);
        input_prefetch(dump->input, offset, &prefetched);
        if (!dump_record_at(dump, offset, &record) || !take_record(walker, &record)) {
            offset = recover(walker, offset);
            continue;
        }
        if (walker->empty_record)
            FOUND(walker, FINDING_AFTER_CLOSE, walker->empty_record,
                  "more records follow a close record, or one with no body");
        bool empty = record.size == DUMP_PREFIX_SIZE || record.id == JSCOPE_JITDUMP_CLOSE;
        walker->empty_record = empty ? offset : 0;
        walker->previous = record;
        offset += record.size;
    }
    walker->offset = offset;
}

void dump_walker_free(struct walker *walker)
{
    number_map_free(&walker->waiting);
    number_map_free(&walker->by_index);
    free(walker);
}

void dump_walk(const struct dump_walk *walk, struct dump *dump, struct dump_overlap *overlap)
{
    struct walker *walker = dump_walker_new(walk->table, dump, overlap);
    dump_walker_run(walker, walk);
    if (!walk->summary->cut_off && !overlap->staging) /* else its load may merely be elsewhere */
        put_lines_aside(walker);
    dump_walker_free(walker);
}
