/* The word before a method's first instruction points to its header, which ends in a count and that
 * many runtime functions: the main body, then the funclets. Their unwind data follows the code.
 *
 * The runtime finds a method's start by a table that it does not export. Events would give it, but
 * too late for a program that is about to exit. So we search backward for a word that leads to a
 * header whose unwind data is where it says. */
#include "runtime/dotnet/compiled.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/number.h"

enum {
    PAGE_BYTES = 4096,
    METHOD_ALIGNMENT = 16,
    HEADER_COUNT = 32,
    HEADER_FUNCTIONS = 36,
    HEADER_SIZE = HEADER_FUNCTIONS + RUNTIME_FUNCTION_SIZE,
    MOST_FUNCTIONS = 4096,
    LONGEST_GAP = 64 << 10, /* constants may lie between the code and the unwind data */
    MOST_METHODS = 1 << 15,
    EPOCHS_TRUSTED = 64 /* for a method that only the unloading of its assembly frees */
};

struct method {
    struct range code;
    uint64_t header_address, trusted_until;
    uint8_t header[HEADER_SIZE];
    struct bytes functions, infos; /* both in `data` */
    uint8_t data[];
};

struct compiled_code {
    const struct memory *memory;
    struct range_map methods;
    uint64_t epoch;
};

struct compiled_code *compiled_new(const struct memory *memory)
{
    struct compiled_code *code = xmalloc(sizeof *code);
    *code = (struct compiled_code){.memory = memory, .methods.release = free};
    return code;
}

void compiled_free(struct compiled_code *code)
{
    range_map_clear(&code->methods);
    free(code);
}

void compiled_expire(struct compiled_code *code)
{
    code->epoch++;
    if (code->methods.count > MOST_METHODS)
        range_map_clear(&code->methods);
}

/* A dynamic method's header lies right after it, so that both are freed together. */
static void trust(const struct compiled_code *code, struct method *method)
{
    bool is_dynamic = method->header_address - method->code.end < LONGEST_GAP;
    method->trusted_until = code->epoch + (is_dynamic ? 0 : EPOCHS_TRUSTED);
}

/* NULL unless a method starts here. */
static struct method *read_method(const struct memory *memory, uint64_t start, uint64_t address)
{
    uint8_t header[HEADER_SIZE];
    if (address % 8 || address < PAGE_BYTES || address >> 47 ||
        !memory_read(memory, address, header, sizeof header))
        return NULL;
    struct bytes in = {header + HEADER_COUNT, sizeof header - HEADER_COUNT, false};
    uint32_t count = bytes_u32(&in), first = bytes_u32(&in), first_end = bytes_u32(&in),
             first_info = bytes_u32(&in);
    if (count == 0 || count > MOST_FUNCTIONS || first >= first_end || first_end > first_info)
        return NULL;
    uint32_t last[3] = {first, first_end, first_info};
    size_t table_size = (size_t)count * RUNTIME_FUNCTION_SIZE;
    uint64_t table = address + HEADER_FUNCTIONS, base = start - first;
    uint8_t last_info[4];
    if ((count > 1 && !memory_read(memory, table + table_size - sizeof last, last, sizeof last)) ||
        last[1] < first_end || last[1] - first > LONGEST_METHOD ||
        first_info - last[1] > LONGEST_GAP || last[2] - first_info > count * UNWIND_INFO_MAX_SIZE ||
        !memory_read(memory, base + last[2], last_info, sizeof last_info))
        return NULL;

    size_t infos_size = last[2] - first_info + sizeof last_info + 2 * (size_t)last_info[2];
    struct method *method = xmalloc(sizeof *method + table_size + infos_size);
    *method = (struct method){.code = {start, base + last[1]},
                              .header_address = address,
                              .functions = {method->data, table_size, false},
                              .infos = {method->data + table_size, infos_size, false}};
    memcpy(method->header, header, sizeof header);
    if (start < method->code.end && memory_read(memory, table, method->data, table_size) &&
        memory_read(memory, base + first_info, method->data + table_size, infos_size) &&
        unwind_info_is_sound(method->infos))
        return method;
    free(method);
    return NULL;
}

/* The nearest method that starts at or before the address. */
static struct method *search(const struct memory *memory, const struct walk *walk, uint64_t address)
{
    uint64_t words[PAGE_BYTES / 8], page = 1;
    for (uint64_t start = address - address % METHOD_ALIGNMENT; address - start < LONGEST_METHOD;
         start -= METHOD_ALIGNMENT) {
        uint64_t before = start - 8, offset = before % PAGE_BYTES;
        if (before - offset != page) {
            page = before - offset;
            if (walk->owner(walk, before) != WALK_ANONYMOUS ||
                !memory_read(memory, page, words, offset + 8))
                return NULL;
        }
        struct method *method = read_method(memory, start, words[offset / 8]);
        if (method)
            return method;
    }
    return NULL;
}

/* A process that has ended frees nothing more. */
static bool has_changed(const struct memory *memory, const struct method *method)
{
    uint64_t address;
    uint8_t header[HEADER_SIZE];
    return memory_read(memory, method->code.start - 8, &address, sizeof address) &&
           (address != method->header_address ||
            !memory_read(memory, address, header, sizeof header) ||
            memcmp(header, method->header, sizeof header) != 0);
}

static const struct method *find_method(struct compiled_code *code, const struct walk *walk,
                                        uint64_t address)
{
    struct method *method = range_map_find(&code->methods, address);
    if (method && code->epoch <= method->trusted_until)
        return method;
    if (!method || has_changed(code->memory, method)) {
        range_map_remove(&code->methods, (struct range){address, address + 1});
        method = search(code->memory, walk, address);
        if (!method)
            return NULL;
        range_map_add(&code->methods, &method->code);
    }
    trust(code, method);
    return method;
}

bool compiled_function(struct compiled_code *code, const struct walk *walk,
                       struct runtime_function *function)
{
    uint64_t address = walk_address(walk);
    const struct method *method = find_method(code, walk, address);
    if (!method)
        return false;
    uint64_t base = method->code.start - bytes_u32_at(method->functions, 0);
    uint32_t first_info = bytes_u32_at(method->functions, 8);
    for (struct bytes in = method->functions; in.size;) {
        uint32_t start = bytes_u32(&in), end = bytes_u32(&in), info = bytes_u32(&in);
        if (address - base >= start && address - base < end) {
            *function = (struct runtime_function){base + start, method->code,
                                                  bytes_from(method->infos, info - first_info)};
            return true;
        }
    }
    return false;
}
