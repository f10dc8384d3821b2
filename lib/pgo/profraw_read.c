/* Reads any number of raw profiles that follow one another in a file. No byte is trusted. */
#include <errno.h>
#include <inttypes.h>

#include "pgo/md5.h"
#include "pgo/profraw.h"

#define RAWREAD_MAGIC_32_BIT 0xff6c70726f665281u
#define RAWREAD_MAGIC_SWAPPED 0x8172666f72706cffu
#define RAWREAD_MAGIC_INDEXED 0x8169666f72706cffu

struct rawread_input {
    const unsigned char *data;
    size_t at, end;
    struct jscope_count_table *table;
    struct jscope_reason *reason;

    /* Of the profile that is being read. */
    const struct jscope_profraw_layout *layout;
    uint64_t header[JSCOPE_PROFRAW_MAX_WORDS];
    size_t records, counters; /* where they start */
    uint64_t counters_left;
    struct jscope_map by_ref, by_address; /* of jscope_name */
};

static uint64_t rawread_u64(const unsigned char *bytes)
{
    uint64_t value;
    memcpy(&value, bytes, sizeof value);
    return value;
}

static uint32_t rawread_u32(const unsigned char *bytes)
{
    uint32_t value;
    memcpy(&value, bytes, sizeof value);
    return value;
}

static int rawread_damage(const struct rawread_input *in, size_t at, const char *what)
{
    jscope_reason_set(in->reason, -EBADMSG, "it is damaged at byte %" PRIu64 ": %s", (uint64_t)at,
                      what);
    return -EBADMSG;
}

/* Steps over `count` items and gives the first, or gives NULL if they are not all there. */
static const unsigned char *rawread_take(struct rawread_input *in, uint64_t count, size_t size)
{
    if (count > (in->end - in->at) / size)
        return NULL;
    const unsigned char *first = in->data + in->at;
    in->at += (size_t)count * size;
    return first;
}

static bool rawread_align(struct rawread_input *in)
{
    return rawread_take(in, (8 - in->at % 8) % 8, 1) != NULL;
}

static bool rawread_uleb(struct rawread_input *in, uint64_t *value)
{
    *value = 0;
    for (unsigned shift = 0; shift < 63 && in->at < in->end; shift += 7) {
        unsigned char byte = in->data[in->at++];
        *value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return true;
    }
    return false;
}

static int rawread_unsupported(const struct rawread_input *in, const char *what)
{
    jscope_reason_set(in->reason, -ENOTSUP, "it %s", what);
    return -ENOTSUP;
}

static int rawread_magic(const struct rawread_input *in, size_t at)
{
    switch (rawread_u64(in->data + at)) {
    case JSCOPE_PROFRAW_MAGIC:
        return 0;
    case RAWREAD_MAGIC_INDEXED:
        return rawread_unsupported(in, "is indexed; convert it with llvm-profdata merge --text");
    case RAWREAD_MAGIC_32_BIT:
    case RAWREAD_MAGIC_SWAPPED:
        return rawread_unsupported(
            in, "is for another kind of machine; convert it with llvm-profdata merge --text");
    default:
        return rawread_damage(in, at, "no profile starts here");
    }
}

static int rawread_header(struct rawread_input *in)
{
    size_t start = in->at;
    if (!rawread_take(in, 2, sizeof(uint64_t)))
        return rawread_damage(in, start, "the header is cut short");
    int error = rawread_magic(in, start);
    if (error)
        return error;
    uint64_t version = rawread_u64(in->data + start + sizeof(uint64_t));
    if (version >> 32)
        return rawread_unsupported(in, "has the flags of another kind of instrumentation");
    in->layout = jscope_profraw_layout(version);
    if (!in->layout) {
        jscope_reason_set(in->reason, -ENOTSUP,
                          "it has version %" PRIu64 ", and not %u to %u; convert it with "
                          "llvm-profdata merge --text",
                          version, JSCOPE_PROFRAW_OLDEST, JSCOPE_PROFRAW_NEWEST);
        return -ENOTSUP;
    }
    if (!rawread_take(in, in->layout->words - 2u, sizeof(uint64_t)))
        return rawread_damage(in, start, "the header is cut short");
    memcpy(in->header, in->data + start, in->at - start);
    for (unsigned i = 0; i < in->layout->words; i++)
        if (in->layout->unsupported >> i & 1 && in->header[i])
            return rawread_unsupported(in, "holds bitmaps, virtual tables or counters of a GPU");
    if (in->header[in->layout->words - 1] != in->layout->kinds - 1u)
        return rawread_damage(in, in->at - sizeof(uint64_t), "the last kind of site is wrong");
    return 0;
}

static int rawread_remember(struct jscope_map *map, uint64_t key, struct jscope_name *name)
{
    if (!name || jscope_map_reserve(map) != 0)
        return -ENOMEM;
    jscope_map_put(map, key, name);
    return 0;
}

static int rawread_name_chunk(struct rawread_input *in)
{
    size_t start = in->at;
    uint64_t size = 0, compressed_size = 0;
    bool has_head = rawread_uleb(in, &size) && rawread_uleb(in, &compressed_size);
    if (has_head && compressed_size)
        return rawread_unsupported(
            in, "has compressed names; convert it with llvm-profdata merge --text");
    const char *text = has_head ? (const char *)rawread_take(in, size, 1) : NULL;
    if (!text)
        return rawread_damage(in, start, "the names are cut short");
    int error = 0;
    for (size_t at = 0; error == 0 && at < size;) {
        const char *first = text + at;
        const char *end = memchr(first, JSCOPE_PROFRAW_NAME_SEPARATOR, (size_t)size - at);
        size_t length = end ? (size_t)(end - first) : (size_t)size - at;
        if (length == 0 || memchr(first, '\0', length))
            return rawread_damage(in, in->at - (size_t)size + at, "a name is empty or holds a NUL");
        error = rawread_remember(&in->by_ref, jscope_md5_ref(first, length),
                                 jscope_symtab_read_name(&in->table->symtab, first, length));
        at += length + 1;
    }
    return error;
}

/* Finds the records and counters, reads the names, and stops at the values. */
static int rawread_sections(struct rawread_input *in)
{
    const uint64_t *header = in->header;
    bool whole = rawread_take(in, header[JSCOPE_PROFRAW_WORD_BINARY_IDS_SIZE], 1) != NULL;
    in->records = in->at;
    whole = whole &&
            rawread_take(in, header[JSCOPE_PROFRAW_WORD_RECORDS], in->layout->record_size) &&
            rawread_take(in, header[JSCOPE_PROFRAW_WORD_PADDING_BEFORE], 1);
    in->counters = in->at;
    in->counters_left = header[JSCOPE_PROFRAW_WORD_COUNTERS];
    whole = whole && rawread_take(in, in->counters_left, sizeof(uint64_t)) &&
            rawread_take(in, header[JSCOPE_PROFRAW_WORD_PADDING_AFTER], 1);
    size_t names = in->at;
    whole = whole && rawread_take(in, header[in->layout->names_size], 1);
    size_t names_end = in->at;
    if (!whole || !rawread_align(in))
        return rawread_damage(in, in->at, "the file is shorter than its header says");

    size_t values = in->at, end = in->end;
    in->at = names;
    in->end = names_end;
    int error = 0;
    while (error == 0 && in->at < in->end)
        error = rawread_name_chunk(in);
    in->at = values;
    in->end = end;
    return error;
}

static int rawread_sites(struct rawread_input *in, struct jscope_counted_function *function,
                         uint32_t kind)
{
    size_t start = in->at;
    uint32_t count = function->shape.sites[kind];
    const unsigned char *head = rawread_take(in, 2, sizeof(uint32_t));
    const unsigned char *lengths = head ? rawread_take(in, count, 1) : NULL;
    if (!lengths || !rawread_align(in))
        return rawread_damage(in, start, "the sites are cut short");
    if (rawread_u32(head) != kind || rawread_u32(head + sizeof(uint32_t)) != count)
        return rawread_damage(in, start, "the sites are not those of their function");
    struct jscope_counted_site *sites = function->sites + (kind ? function->shape.sites[0] : 0);
    int error = 0;
    for (uint32_t i = 0; i < count; i++) {
        const unsigned char *pair = rawread_take(in, lengths[i], sizeof(struct jscope_value_count));
        if (!pair)
            return rawread_damage(in, in->at, "the values are cut short");
        for (unsigned j = 0; error == 0 && j < lengths[i]; j++) {
            struct jscope_value_count seen;
            memcpy(&seen, pair + j * sizeof seen, sizeof seen);
            if (kind == JITSCOPE_SITE_CALL) {
                const struct jscope_name *callee = jscope_map_get(&in->by_address, seen.value);
                seen.value = callee ? callee->ref : 0;
            }
            error = jscope_count_table_add_value(in->table, &sites[i], seen);
        }
    }
    return error;
}

static int rawread_values(struct rawread_input *in, struct jscope_counted_function *function)
{
    size_t start = in->at;
    const unsigned char *head = rawread_take(in, 2, sizeof(uint32_t));
    if (!head)
        return rawread_damage(in, start, "the sites are cut short");
    uint32_t kinds = 0;
    for (uint32_t kind = 0; kind < JSCOPE_SITE_KINDS; kind++) {
        int error = function->shape.sites[kind] ? rawread_sites(in, function, kind) : 0;
        if (error)
            return error;
        kinds += function->shape.sites[kind] != 0;
    }
    if (rawread_u32(head) != in->at - start || rawread_u32(head + sizeof(uint32_t)) != kinds)
        return rawread_damage(in, start, "the sites have the wrong size");
    return 0;
}

static int rawread_function(struct rawread_input *in, size_t index)
{
    const struct jscope_profraw_layout *layout = in->layout;
    size_t at = in->records + index * layout->record_size;
    const unsigned char *numbers = in->data + at + layout->counter_count;
    struct jscope_profraw_record record;
    uint16_t sites[JSCOPE_SITE_KINDS + 1] = {0};
    memcpy(&record, in->data + at, sizeof record);
    memcpy(sites, numbers + sizeof(uint32_t), layout->kinds * sizeof *sites);
    struct jscope_shape shape = {.name = jscope_map_get(&in->by_ref, record.name_ref),
                                 .hash = record.hash,
                                 .counter_count = rawread_u32(numbers),
                                 .sites = {sites[0], sites[1]}};
    if (sites[JSCOPE_SITE_KINDS])
        return rawread_unsupported(in, "holds virtual tables");

    /* Records that shared counters could make a small file take much memory. */
    uint64_t offset = record.counters - in->header[layout->names_size + 1] + (at - in->records);
    if (shape.counter_count == 0 || shape.counter_count > JITSCOPE_MAX_PROFILE_COUNTERS ||
        shape.counter_count > in->counters_left || offset % sizeof(uint64_t) ||
        offset / sizeof(uint64_t) > in->header[JSCOPE_PROFRAW_WORD_COUNTERS] - shape.counter_count)
        return rawread_damage(in, at, "a function's counters are out of range");
    in->counters_left -= shape.counter_count;

    struct jscope_counted_function *function;
    int error = jscope_count_table_get(in->table, &shape, &function, in->reason);
    if (error)
        return error;
    const unsigned char *counter = in->data + in->counters + (size_t)offset;
    for (uint32_t i = 0; i < shape.counter_count; i++, counter += sizeof(uint64_t))
        function->counters[i] = jscope_count_add(function->counters[i], rawread_u64(counter));
    return jscope_shape_sites(&shape) ? rawread_values(in, function) : 0;
}

static int rawread_profile(struct rawread_input *in)
{
    int error = rawread_header(in);
    if (error == 0)
        error = rawread_sections(in);
    size_t count = (size_t)in->header[JSCOPE_PROFRAW_WORD_RECORDS];
    for (size_t i = 0; error == 0 && i < count; i++) {
        size_t at = in->records + i * in->layout->record_size;
        struct jscope_name *name = jscope_map_get(&in->by_ref, rawread_u64(in->data + at));
        uint64_t address = rawread_u64(in->data + at + in->layout->address);
        if (!name)
            error = rawread_damage(in, at, "a function's name is missing");
        else if (address)
            error = rawread_remember(&in->by_address, address, name);
    }
    for (size_t i = 0; error == 0 && i < count; i++)
        error = rawread_function(in, i);
    jscope_map_free(&in->by_ref);
    jscope_map_free(&in->by_address);
    return error;
}

bool jscope_profraw_is(const void *data, size_t size)
{
    /* Every magic number has one of these first, and no text starts with either. */
    const unsigned char *bytes = data;
    return size > 0 && (bytes[0] == 0x81 || bytes[0] == 0xff);
}

int jscope_profraw_read(struct jscope_count_table *table, const void *data, size_t size,
                        struct jscope_reason *reason)
{
    struct rawread_input in = {.data = data, .end = size, .table = table, .reason = reason};
    in.by_ref.heap = in.by_address.heap = table->symtab.heap;
    int error;
    do {
        error = rawread_profile(&in);
        while (in.at < size && in.data[in.at] == 0)
            in.at++;
    } while (error == 0 && in.at < size);
    return error;
}
