#include "native/excerpt.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zstd.h>

#include "base/clock.h"
#include "base/number.h"

enum {
    MOST_FUNCTION_BYTES = 256 << 10,
    MOST_STRING_BYTES = KEPT_BODY_MAX / 2,
    MOST_ROWS = 1 << 18,        /* of each kind, so that a body stays within its limit */
    NANOSECONDS_A_LINE_BYTE = 1 /* of DWARF, to load it */
};

struct function {
    struct native_symbol *symbol;
    uint64_t samples;
    uint32_t code;
};

struct excerpt {
    const struct excerpt_request *request;
    VEC(struct function) functions;
    VEC(struct kept_range) ranges;
    VEC(struct kept_position) positions;
    excerpt_bytes code, strings;
    struct number_map string_numbers, position_numbers, sources; /* by hashes */
};

static void append(excerpt_bytes *out, const void *bytes, size_t size)
{
    vec_reserve(out, size);
    if (size > 0)
        memcpy(out->items + out->count, bytes, size);
    out->count += size;
}

static uint32_t add_string(struct excerpt *excerpt, const char *text)
{
    if (!text || excerpt->strings.count > MOST_STRING_BYTES)
        return 0;
    uint64_t key = hash_bytes(0, text, strlen(text));
    uint64_t offset = number_map_get(&excerpt->string_numbers, key);
    if (!offset) {
        offset = excerpt->strings.count;
        number_map_set(&excerpt->string_numbers, key, offset);
        append(&excerpt->strings, text, strlen(text) + 1);
    }
    return (uint32_t)offset;
}

/* ---- Names and code ---- */

static void add_function(struct excerpt *excerpt, struct native_symbol *symbol, uint64_t samples)
{
    if (!symbol->user && excerpt->functions.count < MOST_ROWS) {
        *vec_push(&excerpt->functions) = (struct function){.symbol = symbol};
        symbol->user = (uint32_t)excerpt->functions.count;
    }
    if (symbol->user)
        excerpt->functions.items[symbol->user - 1].samples += samples;
}

static int by_samples(const void *left, const void *right)
{
    const struct function *a = left, *b = right;
    int order = number_compare(b->samples, a->samples);
    return order ? order : number_compare(a->symbol->offset, b->symbol->offset);
}

/* Gives how far the bytes at `at` would lead if they were a direct call or jump, or 0. */
static int64_t branch_distance(uint16_t machine, const uint8_t *code, size_t at, size_t size)
{
    int32_t word;
    if (machine == EM_X86_64 && size - at >= 5 && (code[at] == 0xE8 || code[at] == 0xE9)) {
        memcpy(&word, code + at + 1, sizeof word);
        return (int64_t)word + 5;
    }
    if (machine != EM_AARCH64 || at % 4 != 0 || size - at < 4 || (code[at + 3] & 0x7C) != 0x14)
        return 0;
    memcpy(&word, code + at, sizeof word);
    return (((int64_t)(word & 0x3FFFFFF) ^ 0x2000000) - 0x2000000) * 4;
}

/* A listing names what the code calls. A byte that only looks like a call adds a true name too. */
static void add_callees(struct excerpt *excerpt, struct function function)
{
    struct native_image *image = excerpt->request->image;
    const uint8_t *code = excerpt->code.items + function.code - 1;
    uint16_t machine = native_machine(image);
    for (size_t at = 0; at < function.symbol->size; at++) {
        uint64_t target = at + (uint64_t)branch_distance(machine, code, at, function.symbol->size);
        struct native_symbol *callee =
            target < function.symbol->size
                ? NULL
                : native_symbol_at(image, function.symbol->offset + target);
        if (callee)
            add_function(excerpt, callee, 0);
    }
}

static void add_code(struct excerpt *excerpt, bool all)
{
    const struct excerpt_request *request = excerpt->request;
    size_t sampled = excerpt->functions.count;
    if (sampled > 0)
        qsort(excerpt->functions.items, sampled, sizeof(struct function), by_samples);
    for (size_t i = 0; i < sampled; i++)
        excerpt->functions.items[i].symbol->user = (uint32_t)i + 1;
    for (size_t i = 0; i < sampled; i++) {
        struct function *function = &excerpt->functions.items[i];
        size_t size = function->symbol->size;
        if ((!all && function->samples < request->hot) ||
            size > number_min(MOST_FUNCTION_BYTES, *request->code_bytes))
            continue;
        vec_reserve(&excerpt->code, size);
        if (!native_read(request->image, function->symbol->offset,
                         excerpt->code.items + excerpt->code.count, size))
            continue;
        function->code = (uint32_t)excerpt->code.count + 1;
        excerpt->code.count += size;
        *request->code_bytes -= size;
        add_callees(excerpt, *function);
    }
}

/* ---- Lines ---- */

static uint32_t add_position(struct excerpt *excerpt, const struct native_line *line,
                             uint32_t caller)
{
    struct kept_position position = {add_string(excerpt, line->function),
                                     add_string(excerpt, line->file), line->line, line->column,
                                     caller};
    uint64_t key = hash_bytes(0, &position, sizeof position);
    uint64_t number = number_map_get(&excerpt->position_numbers, key);
    if (number)
        return (uint32_t)number;
    *vec_push(&excerpt->positions) = position;
    number_map_set(&excerpt->position_numbers, key, excerpt->positions.count);
    if (position.file && !number_map_set(&excerpt->sources, position.file, 1))
        excerpt->request->use_source(excerpt->request->context, line->file);
    return (uint32_t)excerpt->positions.count;
}

/* False once no more lines can be afforded. */
static bool add_range(struct excerpt *excerpt, uint64_t offset, uint64_t end)
{
    struct native_line lines[NATIVE_INLINE_MAX];
    uint32_t position = 0;
    for (size_t i = native_lines_at(excerpt->request->image, offset, lines); i-- > 0;)
        position = add_position(excerpt, &lines[i], position);
    *vec_push(&excerpt->ranges) = (struct kept_range){offset, (uint32_t)(end - offset), position};
    return excerpt->ranges.count < MOST_ROWS && excerpt->positions.count < MOST_ROWS &&
           clock_thread_time() < excerpt->request->deadline;
}

static bool add_function_lines(struct excerpt *excerpt, const struct native_symbol *symbol)
{
    uint64_t end = symbol->offset + symbol->size;
    bool more = true;
    for (uint64_t at = symbol->offset, next; at < end && more; at = next) {
        next = number_min(native_line_end(excerpt->request->image, at), end);
        more = add_range(excerpt, at, next);
    }
    return more;
}

static int by_start(const void *left, const void *right)
{
    const struct kept_range *a = left, *b = right;
    int order = number_compare(a->offset, b->offset);
    return order ? order : number_compare(a->size, b->size);
}

/* A sampled byte inside a longer range takes over the rest of it. */
static void join_ranges(struct excerpt *excerpt)
{
    struct kept_range *ranges = excerpt->ranges.items;
    size_t count = 0;
    if (!ranges)
        return;
    qsort(ranges, excerpt->ranges.count, sizeof *ranges, by_start);
    for (size_t i = 0; i < excerpt->ranges.count; i++) {
        struct kept_range range = ranges[i], *last = count ? &ranges[count - 1] : NULL;
        uint64_t end = range.offset + range.size;
        if (last && range.offset <= last->offset + last->size) {
            end = number_max(end, last->offset + last->size);
            if (last->position == range.position && end - last->offset <= UINT32_MAX) {
                last->size = (uint32_t)(end - last->offset);
                continue;
            }
            last->size = (uint32_t)(range.offset - last->offset);
        }
        range.size = (uint32_t)(end - range.offset);
        ranges[count++] = range;
    }
    excerpt->ranges.count = count;
}

static void add_lines(struct excerpt *excerpt)
{
    const struct number_map *hits = excerpt->request->hits;
    bool more = true;
    for (size_t i = 0; i < hits->items.count && more; i++)
        more = add_range(excerpt, hits->items.items[i].key, hits->items.items[i].key + 1);
    for (size_t i = 0; i < excerpt->functions.count && more; i++)
        if (excerpt->functions.items[i].code)
            more = add_function_lines(excerpt, excerpt->functions.items[i].symbol);
    join_ranges(excerpt);
}

/* ---- The record ---- */

static int by_place(const void *left, const void *right)
{
    const struct kept_symbol *a = left, *b = right;
    int order = number_compare(a->offset, b->offset);
    return order ? order : number_compare(b->size, a->size);
}

static uint32_t put_symbols(struct excerpt *excerpt, excerpt_bytes *body)
{
    struct kept_symbol *rows = xcalloc(excerpt->functions.count, sizeof *rows);
    uint32_t count = 0;
    for (size_t i = 0; i < excerpt->functions.count; i++) {
        const struct function *function = &excerpt->functions.items[i];
        rows[count] =
            (struct kept_symbol){function->symbol->offset, function->symbol->size,
                                 add_string(excerpt, function->symbol->name), function->code};
        count += rows[count].name != 0;
    }
    qsort(rows, count, sizeof *rows, by_place);
    append(body, rows, count * sizeof *rows);
    free(rows);
    return count;
}

static excerpt_bytes make_body(struct excerpt *excerpt)
{
    excerpt_bytes body = {0};
    struct kept_counts counts = {.ranges = (uint32_t)excerpt->ranges.count,
                                 .positions = (uint32_t)excerpt->positions.count,
                                 .code_bytes = (uint32_t)excerpt->code.count};
    append(&body, &counts, sizeof counts);
    for (struct kept_segment segment;
         native_segment(excerpt->request->image, counts.segments, &segment); counts.segments++)
        append(&body, &segment, sizeof segment);
    counts.symbols = put_symbols(excerpt, &body);
    counts.string_bytes = (uint32_t)excerpt->strings.count;
    append(&body, excerpt->ranges.items, counts.ranges * sizeof(struct kept_range));
    append(&body, excerpt->positions.items, counts.positions * sizeof(struct kept_position));
    append(&body, excerpt->code.items, counts.code_bytes);
    append(&body, excerpt->strings.items, counts.string_bytes);
    memcpy(body.items, &counts, sizeof counts);
    return body;
}

static void put_record(struct excerpt *excerpt, struct kept_header header, excerpt_bytes *out)
{
    const int fastest = 1;
    const char *path = native_path(excerpt->request->image);
    excerpt_bytes body = make_body(excerpt);
    void *packed = xmalloc(ZSTD_compressBound(body.count));
    size_t size =
        ZSTD_compress(packed, ZSTD_compressBound(body.count), body.items, body.count, fastest);
    if (!ZSTD_isError(size)) {
        header.path_size = (uint32_t)strlen(path) + 1;
        header.packed_size = (uint32_t)size;
        append(out, &header, sizeof header);
        append(out, path, header.path_size);
        append(out, packed, size);
    }
    free(packed);
    free(body.items);
}

static void gather(struct excerpt *excerpt)
{
    const struct excerpt_request *request = excerpt->request;
    for (size_t i = 0; i < request->hits->items.count; i++) {
        struct number_pair hit = request->hits->items.items[i];
        struct native_symbol *symbol = native_symbol_at(request->image, hit.key);
        if (symbol)
            add_function(excerpt, symbol, hit.value - 1);
    }
    uint64_t line_bytes = request->wants_lines ? native_own_line_bytes(request->image) : 0;
    add_code(excerpt, line_bytes > 0);
    uint64_t now = clock_thread_time();
    if (line_bytes > 0 && now < request->deadline &&
        line_bytes < (request->deadline - now) / NANOSECONDS_A_LINE_BYTE)
        add_lines(excerpt);
}

void excerpt_write(const struct excerpt_request *request, excerpt_bytes *out)
{
    struct excerpt excerpt = {.request = request};
    struct kept_header header = request->header;
    append(&excerpt.strings, "", 1);
    if (!(header.flags & KEPT_OVERWRITTEN)) {
        gather(&excerpt);
        header.machine = native_machine(request->image);
        header.build_id_size = (uint8_t)native_build_id(request->image, header.build_id);
        header.flags |= native_is_stripped(request->image) ? KEPT_STRIPPED : 0;
    }
    put_record(&excerpt, header, out);
    free(excerpt.functions.items);
    free(excerpt.ranges.items);
    free(excerpt.positions.items);
    free(excerpt.code.items);
    free(excerpt.strings.items);
    number_map_free(&excerpt.string_numbers);
    number_map_free(&excerpt.position_numbers);
    number_map_free(&excerpt.sources);
}

int excerpts_save(int folder, const excerpt_bytes *records)
{
    if (records->count == 0)
        return 0;
    int fd = openat(folder, BINARY_STORE_FILE, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    FILE *out = fd < 0 ? NULL : fdopen(fd, "w");
    if (!out)
        return errno;
    bool written = fputs(BINARY_STORE_MAGIC, out) >= 0 &&
                   fwrite(records->items, 1, records->count, out) == records->count;
    int error = written ? 0 : errno;
    return fclose(out) != 0 && !error ? errno : error;
}
