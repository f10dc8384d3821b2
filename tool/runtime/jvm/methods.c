/* A Method points to its ConstMethod (the "body" here), which the bytecodes and then the line table
 * follow. Names are Symbols in the class's constant pool. None of these ever moves, but their
 * memory is reused once the class is unloaded or redefined. So what is cached is read again in each
 * epoch. */
#include "runtime/jvm/methods.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/number.h"
#include "base/number_map.h"
#include "runtime/jvm/spelling.h"
#include "runtime/jvm/stream.h"

enum {
    HAS_LINES = 1, /* in a body's flags */
    LONG_LINE_ROW = 255,
    MOST_LINE_BYTES = 256 << 10,
    MOST_CACHED_BYTES = 16 << 20
};

struct class
{
    char *name, *file;
    uint64_t pool_length;
};

struct entry {
    struct jvm_method method;
    uint64_t epoch;     /* in which it was read */
    uint64_t safe_time; /* an earlier sample may be of another method */
};

struct jvm_methods {
    const struct jvm *jvm;
    struct jvm_epoch *epoch;
    struct number_map entries; /* by Method */
    struct number_map classes; /* by constant pool, for this epoch */
    size_t bytes;
    uint64_t tick, classes_epoch;
};

/* ---- Reading ---- */

static char *read_symbol(const struct jvm *jvm, uint64_t address)
{
    uint64_t start = jvm->layout.symbol_text.offset;
    struct jvm_object symbol;
    if (!jvm_read_object(jvm, address, start, &symbol))
        return NULL;
    size_t length = jvm_get(&symbol, jvm->layout.symbol_length);
    char *text = length <= symbol.size - start
                     ? xstrndup((const char *)symbol.bytes + start, length)
                     : memory_copy(jvm->memory, address + start, length);
    if (text && length && strlen(text) == length)
        return text;
    free(text);
    return NULL;
}

static char *read_constant(const struct jvm *jvm, uint64_t pool, uint64_t length, uint64_t index)
{
    uint64_t slot = pool + jvm->layout.pool_bytes.offset + index * sizeof slot;
    if (index == 0 || index >= length)
        return NULL;
    /* JDK 8 may set the lowest bit. */
    return read_symbol(jvm, memory_number(jvm->memory, slot, sizeof slot) & ~UINT64_C(1));
}

static const struct class *find_class(struct jvm_methods *methods, uint64_t pool)
{
    const struct jvm *jvm = methods->jvm;
    const struct jvm_layout *layout = &jvm->layout;
    struct class *class = (struct class *)number_map_get(&methods->classes, pool);
    struct jvm_object header;
    if (class || !jvm_read_object(jvm, pool, layout->pool_bytes.offset, &header))
        return class;
    uint64_t holder = jvm_get(&header, layout->pool_class);
    char *name = read_symbol(jvm, jvm_read(jvm, holder, layout->class_name));
    if (!name)
        return NULL;
    class = xmalloc(sizeof *class);
    *class = (struct class){name, NULL, jvm_get(&header, layout->pool_length)};
    uint64_t file_index = layout->pool_file.size ? jvm_get(&header, layout->pool_file)
                                                 : jvm_read(jvm, holder, layout->class_file);
    char *file = read_constant(jvm, pool, class->pool_length, file_index);
    class->file = file ? jvm_spell_file(name, file) : NULL;
    free(file);
    number_map_set(&methods->classes, pool, (uintptr_t) class);
    return class;
}

/* Each row adds to the bytecode index and the line. A table that has no end gives no lines. */
static void decode_lines(struct jvm_stream stream, struct jvm_method *method)
{
    VEC(struct jvm_line) lines = {0};
    struct jvm_line row = {0};
    for (uint8_t byte; (byte = jvm_stream_byte(&stream));) {
        row.bytecode += byte == LONG_LINE_ROW ? jvm_stream_signed(&stream) : byte >> 3U;
        row.line += byte == LONG_LINE_ROW ? jvm_stream_signed(&stream) : byte & 7U;
        *vec_push(&lines) = row;
    }
    method->lines = lines.items;
    method->line_count = stream.ran_off ? 0 : lines.count;
    method->first_line = jvm_method_line(method, 0);
}

static void read_lines(const struct jvm *jvm, uint64_t address, const struct jvm_object *body,
                       struct jvm_method *method)
{
    uint64_t start = jvm->layout.body_bytes.offset + method->bytecode_count;
    uint64_t end = jvm_get(body, jvm->layout.body_words) * sizeof(uint64_t);
    if (!(jvm_get(body, jvm->layout.body_flags) & HAS_LINES) || end <= start)
        return;
    size_t size = number_min(end - start, MOST_LINE_BYTES);
    uint8_t *copy = end > body->size ? memory_copy(jvm->memory, address + start, size) : NULL;
    if (copy || end <= body->size)
        decode_lines(jvm_stream(jvm, copy ? copy : body->bytes + start, size), method);
    free(copy);
}

static bool read_method(struct jvm_methods *methods, uint64_t address, struct jvm_method *method)
{
    const struct jvm *jvm = methods->jvm;
    const struct jvm_layout *layout = &jvm->layout;
    address = jvm_read(jvm, address, layout->method_body);
    struct jvm_object body;
    if (!jvm_read_object(jvm, address, layout->body_bytes.offset, &body))
        return false;
    uint64_t pool = jvm_get(&body, layout->body_pool);
    const struct class *class = find_class(methods, pool);
    if (!class)
        return false;
    char *name = read_constant(jvm, pool, class->pool_length, jvm_get(&body, layout->body_name));
    char *descriptor =
        read_constant(jvm, pool, class->pool_length, jvm_get(&body, layout->body_signature));
    bool is_sound = name && descriptor && descriptor[0] == '(' && strchr(descriptor, ')');
    if (is_sound) {
        *method =
            (struct jvm_method){.name = jvm_spell_method(class->name, name, descriptor),
                                .file = class->file ? xstrdup(class->file) : NULL,
                                .bytecodes = address + layout->body_bytes.offset,
                                .bytecode_count = (uint32_t)jvm_get(&body, layout->body_code_size)};
        read_lines(jvm, address, &body, method);
    }
    free(name);
    free(descriptor);
    return is_sound;
}

/* ---- The cache ---- */

static void release_method(struct jvm_method *method)
{
    free(method->name);
    free(method->file);
    free(method->lines);
    *method = (struct jvm_method){0};
}

static void forget_classes(struct jvm_methods *methods)
{
    for (size_t i = 0; i < methods->classes.items.count; i++) {
        struct class *class = (struct class *)methods->classes.items.items[i].value;
        free(class->name);
        free(class->file);
        free(class);
    }
    number_map_free(&methods->classes);
}

static void forget_methods(struct jvm_methods *methods)
{
    for (size_t i = 0; i < methods->entries.items.count; i++) {
        struct entry *entry = (struct entry *)methods->entries.items.items[i].value;
        release_method(&entry->method);
        free(entry);
    }
    number_map_free(&methods->entries);
    methods->bytes = 0;
}

static void begin_tick(struct jvm_methods *methods)
{
    methods->tick = methods->jvm->tick;
    if (methods->bytes > MOST_CACHED_BYTES)
        forget_methods(methods);
    if (methods->classes_epoch != methods->epoch->number || !methods->entries.items.count)
        forget_classes(methods);
    methods->classes_epoch = methods->epoch->number;
}

static void refresh(struct jvm_methods *methods, uint64_t address, struct entry *entry)
{
    struct jvm_method fresh = {0};
    entry->epoch = methods->epoch->number;
    errno = 0;
    if (!read_method(methods, address, &fresh) && errno == ESRCH)
        return;
    const char *old = entry->method.name;
    if (fresh.name && !old)
        entry->safe_time = jvm_epoch_safe_time(methods->epoch, methods->jvm);
    else if (fresh.name && strcmp(old, fresh.name) != 0)
        entry->safe_time = clock_now();
    if (!old && fresh.name)
        methods->bytes += 2 * strlen(fresh.name) + fresh.line_count * sizeof *fresh.lines;
    release_method(&entry->method);
    entry->method = fresh;
}

struct jvm_method *jvm_methods_find(struct jvm_methods *methods, uint64_t address)
{
    if (methods->tick != methods->jvm->tick)
        begin_tick(methods);
    if (address == 0 || address % sizeof address)
        return NULL;
    struct entry *entry = (struct entry *)number_map_get(&methods->entries, address);
    if (!entry) {
        entry = xcalloc(1, sizeof *entry);
        number_map_set(&methods->entries, address, (uintptr_t)entry);
        methods->bytes += 2 * sizeof *entry;
    }
    if (entry->epoch != methods->epoch->number || !entry->method.name)
        refresh(methods, address, entry);
    bool is_safe = methods->epoch->sample_time >= entry->safe_time;
    return entry->method.name && is_safe ? &entry->method : NULL;
}

struct jvm_methods *jvm_methods_new(const struct jvm *jvm, struct jvm_epoch *epoch)
{
    struct jvm_methods *methods = xmalloc(sizeof *methods);
    *methods = (struct jvm_methods){.jvm = jvm, .epoch = epoch};
    return methods;
}

void jvm_methods_free(struct jvm_methods *methods)
{
    if (!methods)
        return;
    forget_methods(methods);
    forget_classes(methods);
    free(methods);
}

/* ---- One method ---- */

/* NULL if no row covers the bytecode. A class file's table need not be sorted. */
static struct jvm_line *find_line(const struct jvm_method *method, uint64_t bytecode)
{
    struct jvm_line *best = NULL;
    for (size_t i = 0; i < method->line_count; i++) {
        struct jvm_line *row = &method->lines[i];
        if (row->bytecode <= bytecode && (!best || row->bytecode > best->bytecode))
            best = row;
    }
    return bytecode < method->bytecode_count ? best : NULL;
}

uint32_t jvm_method_line(const struct jvm_method *method, uint32_t bytecode)
{
    const struct jvm_line *row = find_line(method, bytecode);
    return row ? row->line : 0;
}

struct logged_function jvm_method_function(const struct jvm_method *method, const char *tier)
{
    return (struct logged_function){.symbol = method->name,
                                    .name = method->name,
                                    .tier = tier,
                                    .file = method->file,
                                    .line = method->first_line};
}

uint64_t jvm_method_position(struct code_log *log, const struct jvm_method *method,
                             const char *tier, uint32_t line, const char *no_line_reason)
{
    struct logged_function function = jvm_method_function(method, tier);
    char *symbol = jvm_spell_symbol(tier, method->name, method->file, method->first_line);
    function.symbol = symbol;
    uint64_t position = code_log_position(log, &function, line, no_line_reason);
    free(symbol);
    return position;
}

uint64_t jvm_method_interpreted(struct code_log *log, struct jvm_method *method, uint64_t bytecode)
{
    if (method->latest.position && method->latest.bytecode == bytecode)
        return method->latest.position;
    struct jvm_line none = {0}, *found = find_line(method, bytecode), *row = found ? found : &none;
    if (!row->position)
        row->position = jvm_method_position(log, method, "Interpreter", row->line, NULL);
    method->latest =
        (struct jvm_line){(uint32_t)number_min(bytecode, UINT32_MAX), row->line, row->position};
    return row->position;
}
