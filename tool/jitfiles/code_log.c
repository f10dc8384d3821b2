#include "jitfiles/code_log.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include "base/number.h"
#include "base/number_map.h"
#include "format/compiler_event.h"
#include "format/detail.h"
#include "format/jitdump_layout.h"
#include "model/code.h"

enum {
    PAGE_BYTES = 4096,
    FLUSH_BYTES = 256 << 10,
    LONGEST_CODE = 64 << 20,
    LONGEST_TEXT = 4096,
    PLAIN_LINES_BYTES = 256 << 10,
    MOST_POSITIONS = 1 << 16 /* that are remembered; more would only save writing them again */
};

typedef VEC(uint8_t) byte_vec;

struct code_log {
    const struct memory *memory;
    code_log_write_fn *write;
    void *context;
    struct source_keeper *keeper; /* or NULL */
    byte_vec pending;
    bool has_header;
    size_t plain_lines_size;
    uint64_t time, index, next_position;
    struct number_map positions; /* a hash of a function and a line -> its address */
};

/* One piece of code, as the tables of its detail record. */
struct tables {
    VEC(struct jitscope_line) lines;
    VEC(struct jitscope_call) calls;
    VEC(struct jitscope_inlined) inlined;
    byte_vec strings;
    struct number_map string_offsets; /* by hash */
};

static void append(byte_vec *bytes, const void *data, size_t size)
{
    if (size == 0)
        return;
    vec_reserve(bytes, size);
    memcpy(bytes->items + bytes->count, data, size);
    bytes->count += size;
}

static uint64_t hash_text(uint64_t hash, const char *text)
{
    return text ? hash_bytes(hash, text, strlen(text)) : hash_word(hash, 0);
}

/* ---- Tables ---- */

static uint32_t add_text(struct tables *tables, const char *text)
{
    if (!text || !*text)
        return 0;
    uint64_t hash = hash_text(0, text), offset = number_map_get(&tables->string_offsets, hash);
    if (!offset) {
        offset = tables->strings.count;
        number_map_set(&tables->string_offsets, hash, offset);
        append(&tables->strings, text, strnlen(text, LONGEST_TEXT));
        append(&tables->strings, "", 1);
    }
    return (uint32_t)offset;
}

static const struct logged_function *function_of(const struct logged_code *code, uint32_t call)
{
    return call ? &code->calls[call - 1].callee : &code->function;
}

/* A place in a function, as its author knows it. */
static struct source_place author_place(const struct code_log *log,
                                        const struct logged_function *function,
                                        struct source_place place)
{
    struct keeper_moment now = {log->memory->pid, log->time};
    return log->keeper ? source_keeper_place(log->keeper, now, function->script, place) : place;
}

static struct logged_function author_function(const struct code_log *log,
                                              struct logged_function function)
{
    struct source_place own = {function.file, function.line, function.column};
    struct source_place place = author_place(log, &function, own);
    function.name =
        function.name ? script_function_name(function.script, function.name, own) : function.symbol;
    function.file = place.file;
    function.line = place.line;
    function.column = place.column;
    return function;
}

/* Each call takes two rows: the call itself, and where its callee is defined. */
static uint32_t row_of_call(uint32_t call)
{
    return call ? 2 * call - 1 : 0;
}

/* Gives the number of calls that are sound. */
static uint32_t add_calls(const struct code_log *log, struct tables *tables,
                          const struct logged_code *code)
{
    uint32_t count = 0;
    for (; count < number_min(code->call_count, JITSCOPE_MAX_NOTES); count++) {
        const struct logged_call *call = &code->calls[count];
        if (call->parent > count)
            break;
        const struct logged_function *caller = function_of(code, call->parent);
        struct logged_function callee = author_function(log, call->callee);
        struct source_place place = author_place(
            log, caller, (struct source_place){caller->file, call->line, call->column});
        struct jitscope_call rows[] = {
            {row_of_call(call->parent), add_text(tables, callee.name), add_text(tables, place.file),
             place.line, place.column},
            {0, 0, add_text(tables, callee.file), callee.line, callee.column}};
        *vec_push(&tables->calls) = rows[0];
        *vec_push(&tables->calls) = rows[1];
    }
    return count;
}

static void add_row(struct tables *tables, struct jitscope_line line, uint32_t call)
{
    const struct jitscope_line none = {0};
    const struct jitscope_line *last =
        tables->lines.count ? &tables->lines.items[tables->lines.count - 1] : &none;
    if (line.file != last->file || line.line != last->line || line.column != last->column)
        *vec_push(&tables->lines) = line;
    if (call != (tables->inlined.count ? tables->inlined.items[tables->inlined.count - 1].call : 0))
        *vec_push(&tables->inlined) = (struct jitscope_inlined){line.offset, call};
}

static void add_rows(const struct code_log *log, struct tables *tables,
                     const struct logged_code *code, uint32_t call_count)
{
    uint32_t offset = 0, file = 0;
    const char *file_name = NULL;
    for (size_t i = 0; i < number_min(code->row_count, JITSCOPE_MAX_NOTES); i++) {
        struct logged_row row = code->rows[i];
        bool is_hidden = i + 1 < code->row_count && code->rows[i + 1].offset == row.offset;
        if (row.offset < offset || row.offset >= code->length || is_hidden)
            continue;
        if (row.call > call_count)
            row = (struct logged_row){.offset = row.offset};
        const struct logged_function *function = function_of(code, row.call);
        struct source_place place = {code->row_files ? code->row_files[i] : function->file,
                                     row.line, row.column};
        if (function->script || place.file != file_name) {
            place = author_place(log, function, place);
            place.column = script_has_map(function->script) ? 0 : place.column;
        }
        if (place.file != file_name)
            file = add_text(tables, place.file);
        file_name = place.file;
        offset = row.offset;
        struct jitscope_line line = {offset, file, place.line, place.column};
        add_row(tables, place.line ? line : (struct jitscope_line){.offset = offset},
                row_of_call(row.call));
    }
}

static void free_tables(struct tables *tables)
{
    free(tables->lines.items);
    free(tables->calls.items);
    free(tables->inlined.items);
    free(tables->strings.items);
    number_map_free(&tables->string_offsets);
}

/* ---- Records ---- */

/* Gives where the record starts, for end_record. */
static size_t begin_record(struct code_log *log, const void *fields, size_t size)
{
    if (!log->has_header) {
        struct jscope_jitdump_header header = {.magic = JSCOPE_JITDUMP_MAGIC,
                                               .version = JSCOPE_JITDUMP_VERSION,
                                               .size = sizeof header,
                                               .machine = EM_X86_64,
                                               .pid = (uint32_t)log->memory->pid,
                                               .time = log->time};
        append(&log->pending, &header, sizeof header);
        log->has_header = true;
    }
    append(&log->pending, fields, size);
    return log->pending.count - size;
}

static void end_record(struct code_log *log, size_t start)
{
    uint32_t size = (uint32_t)(log->pending.count - start);
    memcpy(log->pending.items + start + offsetof(struct jscope_jitdump_prefix, size), &size,
           sizeof size);
}

static size_t begin_extension(struct code_log *log, uint16_t type, uint64_t address)
{
    struct jscope_jitdump_extension extension = {
        {{JSCOPE_JITDUMP_DEBUG_INFO, 0, log->time}, address, 0},
        JSCOPE_EXTENSION_TAG,
        JSCOPE_EXTENSION_VERSION,
        type};
    return begin_record(log, &extension, sizeof extension);
}

static void put_detail(struct code_log *log, const struct logged_code *code, struct tables *tables,
                       uint32_t flags)
{
    const struct logged_function own = author_function(log, code->function), *function = &own;
    struct jscope_detail detail = {.flags = flags,
                                   .kind = function->kind,
                                   .line = function->line,
                                   .column = function->column,
                                   .line_count = (uint32_t)tables->lines.count,
                                   .call_count = (uint32_t)tables->calls.count,
                                   .inlined_count = (uint32_t)tables->inlined.count};
    detail.tier = add_text(tables, function->tier);
    detail.file = add_text(tables, function->file);
    if (detail.tier || detail.file)
        detail.name = add_text(tables, function->name);
    detail.strings_size = (uint32_t)tables->strings.count;
    detail.size = (uint32_t)jscope_detail_size(&detail);

    size_t start = begin_extension(log, JSCOPE_EXTENSION_DETAIL, code->start);
    append(&log->pending, &detail, sizeof detail);
    append(&log->pending, tables->lines.items, detail.line_count * sizeof *tables->lines.items);
    append(&log->pending, tables->calls.items, detail.call_count * sizeof *tables->calls.items);
    append(&log->pending, tables->inlined.items,
           detail.inlined_count * sizeof *tables->inlined.items);
    append(&log->pending, tables->strings.items, detail.strings_size);
    end_record(log, start);
}

static void put_entry(struct code_log *log, uint64_t address, const struct jitscope_line *line,
                      const struct tables *tables)
{
    struct jscope_jitdump_entry entry = {address, line->line, 0};
    const char *file = (const char *)tables->strings.items + line->file;
    append(&log->pending, &entry, sizeof entry);
    append(&log->pending, file, strlen(file) + 1);
}

/* For stock perf, which has no use for columns. It ends a table at its last entry, so one more at
 * the code's end repeats the last line. */
static void put_plain_lines(struct code_log *log, const struct logged_code *code,
                            const struct tables *tables)
{
    struct jscope_jitdump_debug debug = {{JSCOPE_JITDUMP_DEBUG_INFO, 0, log->time}, code->start, 1};
    size_t start = begin_record(log, &debug, sizeof debug);
    const struct jitscope_line *last = NULL;
    for (size_t i = 0; i < tables->lines.count; i++) {
        const struct jitscope_line *line = &tables->lines.items[i];
        if (last && last->file == line->file && last->line == line->line)
            continue;
        put_entry(log, code->start + line->offset, line, tables);
        debug.count++;
        last = line;
    }
    if (last)
        put_entry(log, code->start + code->length, last, tables);
    memcpy(log->pending.items + start, &debug, sizeof debug);
    log->plain_lines_size += log->pending.count - start;
    end_record(log, start);
}

/* What cannot be read becomes zeros. */
static void read_code(const struct memory *memory, uint64_t address, uint8_t *bytes, size_t length)
{
    if (!code_address_is_made_up(address) && memory_read(memory, address, bytes, length))
        return;
    memset(bytes, 0, length);
    for (size_t done = 0, size; done < length && !code_address_is_made_up(address); done += size) {
        size = number_min(PAGE_BYTES - (address + done) % PAGE_BYTES, length - done);
        if (!memory_read(memory, address + done, bytes + done, size))
            memset(bytes + done, 0, size);
    }
}

static void put_load(struct code_log *log, const struct logged_code *code)
{
    const struct logged_function *function = &code->function;
    const char *symbol = function->symbol ? function->symbol : function->name ? function->name : "";
    struct jscope_jitdump_load load = {.prefix = {JSCOPE_JITDUMP_LOAD, 0, log->time},
                                       .pid = (uint32_t)log->memory->pid,
                                       .tid = (uint32_t)log->memory->pid,
                                       .vma = code->start,
                                       .address = code->start,
                                       .length = code->length,
                                       .index = log->index++};
    size_t start = begin_record(log, &load, sizeof load);
    append(&log->pending, symbol, strnlen(symbol, LONGEST_TEXT));
    append(&log->pending, "", 1);
    vec_reserve(&log->pending, code->length);
    read_code(log->memory, code->start, log->pending.items + log->pending.count, code->length);
    log->pending.count += code->length;
    end_record(log, start);
}

/* ---- The log ---- */

struct code_log *code_log_new(const struct memory *memory, code_log_write_fn *write, void *context)
{
    struct code_log *log = xmalloc(sizeof *log);
    *log = (struct code_log){
        .memory = memory, .write = write, .context = context, .next_position = CODE_MADE_UP_START};
    /* perf needs indexes that no other dump of the process has. */
    if (getrandom(&log->index, sizeof log->index, GRND_NONBLOCK) > 0)
        log->index >>= 2;
    return log;
}

void code_log_free(struct code_log *log)
{
    if (!log)
        return;
    code_log_flush(log);
    number_map_free(&log->positions);
    free(log->pending.items);
    free(log);
}

void code_log_keep_sources(struct code_log *log, struct source_keeper *keeper)
{
    log->keeper = keeper;
}

struct script *code_log_script(struct code_log *log, const char *name, const char *text,
                               size_t length)
{
    struct keeper_moment now = {log->memory->pid, log->time};
    return log->keeper ? source_keeper_script(log->keeper, now, name, text, length) : NULL;
}

void code_log_set_time(struct code_log *log, uint64_t time)
{
    log->time = number_max(log->time, time);
}

uint64_t code_log_time(const struct code_log *log)
{
    return log->time;
}

void code_log_flush(struct code_log *log)
{
    if (log->write && log->pending.count)
        log->write(log->context, log->pending.items, log->pending.count);
    log->pending.count = 0;
}

bool code_log_is_empty(const struct code_log *log)
{
    return !log->has_header;
}

void code_log_add(struct code_log *log, const struct logged_code *code)
{
    if (code->length == 0 || code->length > LONGEST_CODE)
        return;
    struct tables tables = {0};
    append(&tables.strings, "", 1);
    uint32_t flags = JSCOPE_DETAIL_LISTING | JSCOPE_DETAIL_CALLEES;
    if (add_text(&tables, code->no_line_reason))
        flags |= JSCOPE_DETAIL_NO_LINE_REASON;
    add_rows(log, &tables, code, add_calls(log, &tables, code));
    uint64_t now = log->time;
    log->time = code->since ? code->since : now;
    put_detail(log, code, &tables, flags);
    /* Each entry repeats its path, so a large program's tables would be a third of the recording.
     */
    if (tables.lines.count && log->plain_lines_size < PLAIN_LINES_BYTES &&
        !code_address_is_made_up(code->start))
        put_plain_lines(log, code, &tables);
    put_load(log, code);
    log->time = now;
    free_tables(&tables);
    if (log->pending.count > FLUSH_BYTES)
        code_log_flush(log);
}

void code_log_remove(struct code_log *log, uint64_t start, uint64_t length)
{
    size_t record = begin_extension(log, JSCOPE_EXTENSION_UNLOAD, start);
    append(&log->pending, &length, sizeof length);
    end_record(log, record);
}

void code_log_remove_since(struct code_log *log, uint64_t start, uint64_t length, uint64_t time)
{
    uint64_t now = log->time;
    log->time = time;
    code_log_remove(log, start, length);
    log->time = now;
}

uint64_t code_log_position(struct code_log *log, const struct logged_function *function,
                           uint32_t line, const char *no_line_reason)
{
    return code_log_place(log, function, line, 0, no_line_reason);
}

uint64_t code_log_place(struct code_log *log, const struct logged_function *function, uint32_t line,
                        uint32_t column, const char *no_line_reason)
{
    /* All columns that come from one line of a source share an address. */
    struct source_place place =
        author_place(log, function, (struct source_place){function->file, line, column});
    uint64_t hash = hash_word((uint64_t)function->line << 32 | function->column, place.line);
    hash = hash_text(hash_word(hash, (uintptr_t)function->script), place.file);
    const char *texts[] = {function->symbol, function->name, function->tier, function->file,
                           no_line_reason};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        hash = hash_text(hash, texts[i]);
    uint64_t address = number_map_get(&log->positions, hash);
    if (address)
        return address;

    if (log->positions.items.count == MOST_POSITIONS)
        number_map_free(&log->positions);
    address = log->next_position;
    /* A return address is one past its call, and stock perf looks it up as it is. */
    log->next_position += CODE_MADE_UP_LENGTH;
    number_map_set(&log->positions, hash, address);
    code_log_add(log,
                 &(struct logged_code){.start = address,
                                       .length = CODE_MADE_UP_LENGTH,
                                       .function = *function,
                                       .rows = &(struct logged_row){.line = line, .column = column},
                                       .row_count = 1,
                                       .no_line_reason = no_line_reason});
    return address;
}

void code_log_event(struct code_log *log, const struct logged_event *event)
{
    static const struct jscope_heap heap = {0};
    struct logged_function function = author_function(log, event->function);
    struct source_place place =
        author_place(log, &(struct logged_function){.script = event->script}, event->place);
    const char *const texts[JSCOPE_EVENT_TEXTS] = {function.name, function.tier, function.file,
                                                   place.file, event->reason};
    struct jscope_buf stored = {.heap = &heap};
    jscope_event_put(&stored,
                     &(struct jscope_stored_event){.tid = event->tid,
                                                   .time = event->time,
                                                   .count = 1,
                                                   .kind = event->kind,
                                                   .line = place.line,
                                                   .column = place.column,
                                                   .function_line = function.line,
                                                   .function_column = function.column},
                     texts);
    size_t start = begin_extension(log, JSCOPE_EXTENSION_EVENT, 0);
    append(&log->pending, stored.data, stored.size);
    end_record(log, start);
    jscope_buf_free(&stored);
}

void code_log_source(struct code_log *log, const char *name, const char *text, size_t length)
{
    if (length > JITSCOPE_MAX_TEXT)
        return;
    uint32_t sizes[] = {(uint32_t)strnlen(name, LONGEST_TEXT) + 1, (uint32_t)length};
    size_t start = begin_extension(log, JSCOPE_EXTENSION_SOURCE, 0);
    append(&log->pending, sizes, sizeof sizes);
    append(&log->pending, name, sizes[0] - 1);
    append(&log->pending, "", 1);
    append(&log->pending, text, length);
    end_record(log, start);
}
