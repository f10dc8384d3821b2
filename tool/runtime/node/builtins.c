#include "runtime/node/builtins.h"

#include <stdlib.h>
#include <string.h>

#include "base/number.h"

enum {
    PAGE_BYTES = 4096,
    COMPARED_BYTES = 64,
    LARGEST_CODE = 32 << 20,
    MOST_COPIES = 256
};

static const char symbol_prefix[] = "Builtins_";

/* ---- The list ---- */

struct symbol {
    uint64_t address, size;
    const char *name;
};

typedef VEC(struct symbol) symbols;

static void take_symbol(void *context, const char *name, uint64_t address, uint64_t size)
{
    if (size > 0 && size < LARGEST_CODE)
        *vec_push((symbols *)context) =
            (struct symbol){address, size, name + strlen(symbol_prefix)};
}

static int compare_symbols(const void *left, const void *right)
{
    return number_compare(((const struct symbol *)left)->address,
                          ((const struct symbol *)right)->address);
}

static enum v8_role role_of(const char *name)
{
    static const struct {
        const char *name;
        enum v8_role role;
    } roles[] = {
        {"InterpreterEntryTrampoline", V8_INTERPRETER},
        {"InterpreterEntryTrampolineForProfiling", V8_INTERPRETER},
        {"InterpreterEnterAtBytecode", V8_INTERPRETER},
        {"InterpreterEnterAtNextBytecode", V8_INTERPRETER},
        {"BaselineOrInterpreterEnterAtBytecode", V8_INTERPRETER},
        {"BaselineOrInterpreterEnterAtNextBytecode", V8_INTERPRETER},
        {"DeoptimizationEntry_Eager", V8_DEOPTIMIZES},
        {"DeoptimizationEntry_Lazy", V8_DEOPTIMIZES},
        {"BaselineOutOfLinePrologue", V8_ENTERS_SPARKPLUG},
        {"BaselineLeaveFrame", V8_LEAVES_SPARKPLUG},
    };
    for (size_t i = 0; i < COUNT_OF(roles); i++)
        if (strcmp(name, roles[i].name) == 0)
            return roles[i].role;
    return V8_PLAIN_BUILTIN;
}

/* The handlers come last, from that of the first opcode on. */
static void list_builtins(struct v8_builtins *builtins, const symbols *sorted)
{
    bool in_handlers = false;
    for (size_t i = 0; i < sorted->count; i++) {
        const struct symbol *symbol = &sorted->items[i];
        in_handlers |= strcmp(symbol->name, "WideHandler") == 0;
        *vec_push(&builtins->list) = (struct v8_builtin){
            (uint32_t)(symbol->address - sorted->items[0].address), (uint32_t)symbol->size,
            symbol->name, in_handlers ? V8_HANDLER : role_of(symbol->name)};
        builtins->size =
            number_max(builtins->size, symbol->address - sorted->items[0].address + symbol->size);
    }
}

bool v8_builtins_read(struct v8_builtins *builtins, struct module *module)
{
    symbols found = {0};
    *builtins = (struct v8_builtins){0};
    module_visit(module, false, symbol_prefix, take_symbol, &found);
    if (found.count == 0)
        return false;
    qsort(found.items, found.count, sizeof *found.items, compare_symbols);
    list_builtins(builtins, &found);
    uint64_t start = found.items[0].address;
    free(found.items);
    if (builtins->size < PAGE_BYTES || builtins->size > LARGEST_CODE)
        return false;
    builtins->code = xmalloc(builtins->size);
    v8_builtins_add_copy(builtins, start);
    return module_read(module, start, builtins->code, builtins->size);
}

void v8_builtins_free(struct v8_builtins *builtins)
{
    for (size_t i = 0; i < builtins->copies.count; i++)
        free(builtins->copies.items[i].logged);
    free(builtins->copies.items);
    free(builtins->list.items);
    free(builtins->code);
}

/* ---- Copies ---- */

void v8_builtins_add_copy(struct v8_builtins *builtins, uint64_t start)
{
    *vec_push(&builtins->copies) =
        (struct v8_builtins_copy){start, 0, xcalloc(builtins->list.count, sizeof(bool))};
}

static bool is_copy(const struct v8_builtins *builtins, const struct v8_heap *heap, uint64_t start)
{
    uint8_t bytes[COMPARED_BYTES];
    return memory_read(heap->memory, start, bytes, sizeof bytes) &&
           memcmp(bytes, builtins->code, sizeof bytes) == 0;
}

static void drop_copy(struct v8_builtins *builtins, size_t index)
{
    free(builtins->copies.items[index].logged);
    builtins->copies.items[index] = builtins->copies.items[--builtins->copies.count];
}

bool v8_builtins_discover(struct v8_builtins *builtins, const struct v8_heap *heap,
                          uint64_t address)
{
    uint8_t bytes[COMPARED_BYTES];
    uint64_t page = address - address % PAGE_BYTES;
    if (!memory_read(heap->memory, page, bytes, sizeof bytes))
        return false;
    for (size_t offset = 0; offset + sizeof bytes <= builtins->size; offset += PAGE_BYTES) {
        if (memcmp(bytes, builtins->code + offset, sizeof bytes) != 0 ||
            !is_copy(builtins, heap, page - offset))
            continue;
        for (size_t i = 0; i < builtins->copies.count; i++)
            if (builtins->copies.items[i].start == page - offset)
                return false;
        if (builtins->copies.count == MOST_COPIES)
            drop_copy(builtins, 1);
        v8_builtins_add_copy(builtins, page - offset);
        return true;
    }
    return false;
}

/* A worker's copy goes when it ends. One that cannot be read was still there at the sample. */
static struct v8_builtins_copy *find_copy(struct v8_builtins *builtins, const struct v8_heap *heap,
                                          struct code_log *log, uint64_t address)
{
    for (size_t i = 0; i < builtins->copies.count; i++) {
        struct v8_builtins_copy *copy = &builtins->copies.items[i];
        if (address - copy->start >= builtins->size)
            continue;
        uint8_t byte;
        if (i > 0 && copy->generation != heap->generation &&
            !is_copy(builtins, heap, copy->start) && memory_read(heap->memory, address, &byte, 1)) {
            code_log_remove(log, copy->start, builtins->size);
            drop_copy(builtins, i);
            return NULL;
        }
        copy->generation = heap->generation;
        return copy;
    }
    return NULL;
}

static int compare_offset(const void *key, const void *item)
{
    uint64_t offset = *(const uint64_t *)key;
    const struct v8_builtin *builtin = item;
    return offset < builtin->offset ? -1 : offset - builtin->offset >= builtin->size;
}

struct v8_builtin_place v8_builtin_at(struct v8_builtins *builtins, const struct v8_heap *heap,
                                      struct code_log *log, uint64_t address)
{
    const struct v8_builtins_copy *copy = find_copy(builtins, heap, log, address);
    uint64_t offset = copy ? address - copy->start : 0;
    const struct v8_builtin *builtin =
        copy ? bsearch(&offset, builtins->list.items, builtins->list.count, sizeof *builtin,
                       compare_offset)
             : NULL;
    if (!builtin)
        return (struct v8_builtin_place){0};
    return (struct v8_builtin_place){builtin, copy->start + builtin->offset,
                                     &copy->logged[builtin - builtins->list.items]};
}

/* ---- Spelling ---- */

static bool take_suffix(const char *name, size_t *length, const char *suffix)
{
    size_t size = strlen(suffix);
    if (*length <= size || memcmp(name + *length - size, suffix, size) != 0)
        return false;
    *length -= size;
    return true;
}

/* V8's log has `LdaSmi.Wide` for the symbol `LdaSmiWideHandler`. */
static char *handler_symbol(const char *name)
{
    size_t length = strlen(name);
    const char *width = "";
    if (strcmp(name, "ShortStarHandler") == 0)
        return xstrdup("BytecodeHandler:Star0");
    take_suffix(name, &length, "Handler");
    if (strcmp(name, "ExtraWideHandler") != 0 && strcmp(name, "DebugBreakWideHandler") != 0 &&
        strcmp(name, "DebugBreakExtraWideHandler") != 0)
        width = take_suffix(name, &length, "ExtraWide") ? ".ExtraWide"
                : take_suffix(name, &length, "Wide")    ? ".Wide"
                                                        : "";
    return xformat("BytecodeHandler:%.*s%s", (int)length, name, width);
}

void v8_builtin_log(struct v8_builtin_place place, struct code_log *log)
{
    if (*place.logged)
        return;
    *place.logged = true;
    bool is_handler = place.builtin->role == V8_HANDLER;
    char *symbol = is_handler ? handler_symbol(place.builtin->name)
                              : xformat("Builtin:%s", place.builtin->name);
    struct logged_function function = {
        .symbol = symbol, .kind = is_handler ? JITSCOPE_KIND_INTERPRETER : JITSCOPE_KIND_STUB};
    code_log_add(log, &(struct logged_code){place.start, place.builtin->size, function,
                                            .no_line_reason = NULL});
    free(symbol);
}
