#include "runtime/node/wasm.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/number.h"

enum {
    DEEPEST_TREE = 64,
    NEW_CODE = 32, /* from the root of a module's tree to a vector of what is not in it yet */
    MOST_NEW_CODE = 1 << 20,
    MOST_SEARCHED = 2048,
    MOST_SECTIONS = 64,
    LONGEST_NAMES = 32 << 20,
    LONGEST_NAME = 1024
};

/* ---- Code ---- */

/* A node of libstdc++'s std::map, from an address to one or two words. */
struct tree_node {
    uint64_t color, parent, left, right;
    uint64_t key, values[2];
};

/* The node with the greatest key that is not above an address. */
static bool find_node(const struct memory *memory, uint64_t root, uint64_t address,
                      struct tree_node *found)
{
    struct tree_node node;
    found->key = 0;
    uint64_t at = memory_number(memory, root, 8);
    for (int depth = 0; at && depth < DEEPEST_TREE && memory_read(memory, at, &node, sizeof node);
         depth++) {
        if (node.key <= address)
            *found = node;
        at = node.key <= address ? node.right : node.left;
    }
    return found->key != 0;
}

static bool read_code(const struct v8_heap *heap, uint64_t module, uint64_t object,
                      struct v8_wasm_code *code)
{
    const struct v8_version *version = &heap->layout.version;
    uint8_t bytes[128];
    uint64_t words[2];
    uint32_t size;
    if (!memory_read(heap->memory, object, bytes, number_max(version->wasm.flags + 1, 64)))
        return false;
    memcpy(words, bytes, sizeof words);
    memcpy(&size, bytes + version->wasm.size, sizeof size);
    *code = (struct v8_wasm_code){object, module, words[1], size, 0, V8_WASM_STUB};
    memcpy(&code->index, bytes + version->wasm.index, sizeof code->index);
    unsigned flags = bytes[version->wasm.flags], kinds = 1U << version->wasm.kind_bits;
    if (flags % kinds == 0)
        code->kind = flags / kinds % 4 == 1 ? V8_WASM_LIFTOFF : V8_WASM_TURBOFAN;
    else if (flags % kinds >= 3 && code->index == UINT32_MAX)
        code->kind = V8_WASM_JUMP_TABLE;
    return words[0] == module;
}

static bool holds(const struct v8_wasm_code *code, uint64_t address)
{
    return address - code->start < code->size;
}

/* New code is nearly in order of address: threads compile batches, and add them as they finish. So
 * the search spreads out from where the address would be. */
static bool find_new_code(const struct v8_heap *heap, uint64_t module, uint64_t address,
                          struct v8_wasm_code *code)
{
    uint64_t vector[2];
    if (!memory_read(heap->memory, module + heap->layout.version.wasm.code + NEW_CODE, vector,
                     sizeof vector))
        return false;
    size_t count = (vector[1] - vector[0]) / 8, low = 0, high = count;
    uint64_t *objects =
        count && count <= MOST_NEW_CODE ? memory_copy(heap->memory, vector[0], count * 8) : NULL;
    while (objects && high - low > 1) {
        size_t middle = low + (high - low) / 2;
        *(memory_number(heap->memory, objects[middle] + 8, 8) <= address ? &low : &high) = middle;
    }
    bool found = false;
    for (size_t i = 0; objects && !found && i < number_min(2 * count, MOST_SEARCHED); i++) {
        size_t at = i % 2 ? low + (i + 1) / 2 : low - i / 2;
        found = at < count && read_code(heap, module, objects[at], code) && holds(code, address);
    }
    free(objects);
    return found;
}

bool v8_wasm_find(const struct v8_heap *heap, uint64_t address, struct v8_wasm_code *code)
{
    const struct memory *memory = heap->memory;
    const struct v8_layout *layout = &heap->layout;
    uint64_t manager = layout->wasm_state ? memory_number(memory, layout->wasm_state, 8) : 0;
    struct tree_node space, node;
    if (!manager || !find_node(memory, manager + layout->version.wasm.modules, address, &space) ||
        address >= space.values[0])
        return false;
    uint64_t module = space.values[1];
    return (find_node(memory, module + layout->version.wasm.code, address, &node) &&
            read_code(heap, module, node.values[0], code) && holds(code, address)) ||
           find_new_code(heap, module, address, code);
}

bool v8_wasm_is_alive(const struct v8_heap *heap, const struct v8_wasm_code *code)
{
    struct v8_wasm_code now;
    return read_code(heap, code->module, code->object, &now) && now.start == code->start &&
           now.size == code->size && now.index == code->index && now.kind == code->kind;
}

/* ---- Names ---- */

/* Steps through the sections of a module, or those within one, for a content that starts so. */
static bool find_section(const struct memory *memory, struct range *within, uint8_t id,
                         const char *start)
{
    uint8_t bytes[16];
    size_t length = strlen(start);
    for (int i = 0; i < MOST_SECTIONS && within->start < within->end; i++) {
        size_t size = number_min(sizeof bytes, within->end - within->start);
        if (!memory_read(memory, within->start, bytes, size))
            return false;
        struct v8_cursor cursor = {bytes + 1, bytes + size, false};
        uint64_t content_size = (uint32_t)v8_next_number(&cursor);
        within->start += (uint64_t)(cursor.at - bytes);
        if (bytes[0] == id && (size_t)(cursor.end - cursor.at) >= length &&
            content_size >= length && memcmp(cursor.at, start, length) == 0) {
            *within = (struct range){within->start + length, within->start + content_size};
            return true;
        }
        within->start += content_size;
    }
    return false;
}

static struct v8_bytes read_names(const struct v8_heap *heap, uint64_t module)
{
    const uint8_t custom_section = 0, function_names = 1, header_size = 8;
    const struct memory *memory = heap->memory;
    uint64_t vector = memory_number(memory, module + heap->layout.version.wasm.wire_bytes, 8);
    uint64_t start = memory_number(memory, vector, 8);
    struct range part = {start + header_size, start + memory_number(memory, vector + 8, 8)};
    if (!find_section(memory, &part, custom_section, "\4name") ||
        !find_section(memory, &part, function_names, "") || part.end - part.start > LONGEST_NAMES)
        return (struct v8_bytes){0};
    uint8_t *bytes = memory_copy(memory, part.start, part.end - part.start);
    return (struct v8_bytes){bytes, bytes ? part.end - part.start : 0};
}

char *v8_wasm_symbol(const struct v8_heap *heap, struct v8_wasm_names *names,
                     const struct v8_wasm_code *code)
{
    if (code->kind == V8_WASM_JUMP_TABLE)
        return xstrdup("Stub:wasm-jump-table");
    if (code->kind == V8_WASM_STUB)
        return xstrdup("Stub:wasm-to-js");
    if (names->module != code->module || names->generation != heap->generation) {
        free(names->functions.items);
        *names =
            (struct v8_wasm_names){code->module, heap->generation, read_names(heap, code->module)};
    }
    const char *prefix = heap->layout.version.logs_columns ? "JS" : "Function";
    const char *tier = code->kind == V8_WASM_LIFTOFF ? "liftoff" : "turbofan";
    struct v8_cursor cursor = v8_cursor_of(names->functions);
    for (uint64_t count = v8_next_number(&cursor); count > 0; count--) {
        uint64_t index = v8_next_number(&cursor), length = v8_next_number(&cursor);
        if (cursor.failed || length > (uint64_t)(cursor.end - cursor.at))
            break;
        if (index == code->index && length > 0)
            return xformat("%s:%.*s-%u-%s", prefix, (int)number_min(length, LONGEST_NAME),
                           (const char *)cursor.at, code->index, tier);
        cursor.at += length;
    }
    return xformat("%s:wasm-function[%u]-%u-%s", prefix, code->index, code->index, tier);
}
