#include "runtime/node/code.h"

#include <stdlib.h>
#include <string.h>

#include "base/index.h"
#include "base/number.h"
#include "runtime/node/instructions.h"
#include "runtime/node/maglev.h"
#include "runtime/node/regexp.h"

enum {
    CODE_WORDS = 8,
    KIND_MASK = 15,
    HEADER_ALIGNMENT = 16,
    PAGE_BYTES = 4096,
    LONGEST_CODE = 4 << 20,
    PROLOGUE_BYTES = 96,
    MOST_CODES = 100000
};

/* A Code object. */
struct header {
    uint64_t object, start, size, data, table;
    uint32_t flags;
};

struct v8_codes v8_codes_new(struct v8_functions *functions, struct code_log *log)
{
    return (struct v8_codes){.functions = functions, .log = log, .known = {.release = free}};
}

void v8_codes_free(struct v8_codes *codes)
{
    range_map_clear(&codes->known);
    free(codes->wasm_names.functions.items);
}

void v8_codes_tick(struct v8_codes *codes)
{
    codes->tick++;
    if (codes->known.count > MOST_CODES)
        range_map_clear(&codes->known);
}

/* ---- From an address to its Code ---- */

static uint32_t half_word(const uint64_t *words, size_t offset)
{
    return (uint32_t)(words[offset / 8] >> offset % 8 * 8);
}

/* `holder` is the object that has the instructions. A live one and its Code point at each other. */
static bool read_header(struct v8_heap *heap, uint64_t holder, struct header *header)
{
    const struct v8_version *version = &heap->layout.version;
    uint64_t words[CODE_WORDS], start = holder - 1 + version->code_header;
    uint64_t object = version->code_start ? v8_field(heap, holder, 8) : holder;
    if (!v8_read_as(heap, object, heap->layout.type_code, words, CODE_WORDS) ||
        (version->code_start &&
         (words[version->code_stream / 8] != holder || words[version->code_start / 8] != start)))
        return false;
    *header = (struct header){object,
                              start,
                              half_word(words, version->code_size),
                              words[version->code_data / 8],
                              words[version->code_table / 8],
                              half_word(words, version->code_flags)};
    return header->size > 0 && header->size <= LONGEST_CODE;
}

/* Searches backwards, a page at a time, for the start of the object that holds the address. */
static bool find_header(struct v8_heap *heap, uint64_t address, struct header *header)
{
    const struct v8_layout *layout = &heap->layout;
    uint32_t type = layout->version.code_start ? layout->type_stream : layout->type_code;
    uint64_t words[PAGE_BYTES / 8], end = address - address % HEADER_ALIGNMENT;
    for (uint64_t start; end > 0 && address - end < LONGEST_CODE; end = start) {
        start = (end - 1) - (end - 1) % PAGE_BYTES;
        if (!memory_read(heap->memory, start, words, end - start))
            return false;
        for (uint64_t at = end; at > start;) {
            at -= HEADER_ALIGNMENT;
            uint64_t map = words[(at - start) / 8];
            if (v8_is_object(map) && v8_map_type(heap, map) == type)
                return read_header(heap, at + 1, header) && address - header->start < header->size;
        }
    }
    return false;
}

/* ---- Logging ---- */

/* Whether the code has yet to be logged under this identity. */
static bool is_new(struct v8_code *code, uint64_t identity)
{
    bool differs = code->identity != (identity | 1);
    code->identity = identity | 1;
    return differs;
}

static void log_symbol(struct v8_codes *codes, struct v8_code *code, const char *symbol,
                       enum jitscope_kind kind, const char *no_line_reason)
{
    if (is_new(code, hash_bytes(0, symbol, strlen(symbol))))
        code_log_add(codes->log, &(struct logged_code){code->place.start,
                                                       code->place.end - code->place.start,
                                                       {.symbol = symbol, .kind = kind},
                                                       .no_line_reason = no_line_reason});
}

static void log_function(struct v8_codes *codes, const struct header *header, enum v8_tier tier,
                         bool is_osr, struct v8_lines *lines)
{
    bool is_specialized = header->flags & codes->functions->heap->layout.version.specialized_flag;
    char *symbol =
        v8_function_symbol(codes->functions, lines->function, tier, is_osr, is_specialized);
    struct logged_code logged = {.start = header->start,
                                 .length = header->size,
                                 .function = v8_function_describe(lines->function, tier),
                                 .calls = lines->calls.items,
                                 .rows = lines->rows.items,
                                 .call_count = lines->calls.count,
                                 .row_count = lines->rows.count,
                                 .no_line_reason = lines->no_line_reason};
    logged.function.symbol = symbol;
    if (!logged.no_line_reason && logged.row_count == 0)
        logged.no_line_reason = "V8 kept no positions for the function";
    code_log_add(codes->log, &logged);
    free(symbol);
    v8_lines_free(lines);
}

static uint32_t find_frame_call(const struct v8_heap *heap, struct range place)
{
    uint8_t bytes[PROLOGUE_BYTES];
    size_t size = number_min(sizeof bytes, place.end - place.start);
    return memory_read(heap->memory, place.start, bytes, size) ? x64_first_call_end(bytes, size)
                                                               : 0;
}

/* ---- Kinds of code. Each is false if it cannot tell the name. ---- */

static bool name_sparkplug(struct v8_codes *codes, struct v8_code *code,
                           const struct header *header, const struct v8_clues *clues)
{
    struct v8_heap *heap = codes->functions->heap;
    uint64_t bytecode = header->data;
    if (v8_type(heap, bytecode) != heap->layout.type_bytecode) /* it is in a wrapper */
        bytecode = v8_field(heap, bytecode, 8);
    const struct v8_function *function = NULL;
    for (size_t i = 0; i < COUNT_OF(clues->closures) && !function; i++)
        function = v8_function_of_frame(codes->functions, clues->closures[i], bytecode);
    if (!function)
        function = v8_function_with(codes->functions, code->shared, bytecode);
    if (!code->frame_from)
        code->frame_from = find_frame_call(heap, code->place);
    if (!function)
        return false;
    code->shared = function->shared;
    if (!is_new(code, function->hash))
        return true;
    struct v8_lines lines = {.function = function};
    v8_positions positions = v8_positions_of_sparkplug(heap, bytecode, header->table);
    for (size_t i = 0; i < positions.count; i++)
        v8_lines_row(&lines, (struct v8_position){positions.items[i].offset,
                                                  positions.items[i].in_script, 0});
    free(positions.items);
    log_function(codes, header, V8_SPARKPLUG, false, &lines);
    return true;
}

static bool name_optimized(struct v8_codes *codes, struct v8_code *code,
                           const struct header *header, enum v8_tier tier)
{
    struct v8_functions *functions = codes->functions;
    struct v8_optimized optimized = {header->data, header->start, header->size, .is_osr = false};
    const struct v8_function *function = v8_optimized_read(functions->heap, &optimized)
                                             ? v8_function_at(functions, optimized.shared)
                                             : NULL;
    if (!function)
        return false;
    code->first_exit = optimized.first_exit;
    code->is_maglev = tier == V8_MAGLEV;
    if (!is_new(code, hash_word(function->hash, optimized.id)))
        return true;
    struct v8_lines lines = {.function = function};
    v8_positions positions = v8_positions_read(functions->heap, header->table);
    /* Maglev compiles a small loop twice: for its first round, and for the others. All of the
     * second copy has the position of the jump that closes the loop. */
    if (positions.count > 0 && tier == V8_MAGLEV) {
        lines.loop_heap = functions->heap;
        lines.no_line_reason = "this node's Maglev loses the positions in small loops; start node "
                               "with --no-maglev-loop-peeling";
    }
    if (positions.count > 0)
        v8_optimized_lines(functions, &optimized, &positions, &lines);
    else if (tier == V8_MAGLEV)
        v8_maglev_lines(functions, &optimized, &lines);
    free(positions.items);
    log_function(codes, header, tier, optimized.is_osr, &lines);
    return true;
}

static bool name_regexp(struct v8_codes *codes, struct v8_code *code, const struct header *header,
                        const struct v8_clues *clues)
{
    char *symbol = v8_regexp_symbol(codes->functions->heap, clues->regexp, header->object);
    code->is_regexp = true;
    if (!symbol)
        return false;
    log_symbol(codes, code, symbol, JITSCOPE_KIND_REGEXP, NULL);
    free(symbol);
    return true;
}

static bool name_code(struct v8_codes *codes, struct v8_code *code, const struct header *header,
                      const struct v8_clues *clues)
{
    const struct v8_layout *layout = &codes->functions->heap->layout;
    uint32_t kind = header->flags & KIND_MASK;
    code->is_interpreter = kind == layout->version.kind_regexp - 1;
    code->is_regexp = false;
    if (kind == layout->kind_sparkplug)
        return name_sparkplug(codes, code, header, clues);
    code->frame_from = 0;
    if (kind > layout->kind_sparkplug)
        return name_optimized(codes, code, header,
                              kind == layout->kind_sparkplug + 1 ? V8_MAGLEV : V8_TURBOFAN);
    if (kind == layout->version.kind_regexp)
        return name_regexp(codes, code, header, clues);
    log_symbol(codes, code,
               code->is_interpreter                      ? "Builtin:InterpreterEntryTrampoline"
               : kind == layout->version.kind_js_to_wasm ? "Stub:js-to-wasm"
                                                         : "Stub:wasm-wrapper",
               JITSCOPE_KIND_STUB, NULL);
    return true;
}

static void name_wasm(struct v8_codes *codes, struct v8_code *code)
{
    struct v8_heap *heap = codes->functions->heap;
    char *symbol = v8_wasm_symbol(heap, &codes->wasm_names, &code->wasm);
    bool is_optimized = code->wasm.kind == V8_WASM_TURBOFAN;
    bool is_liftoff = code->wasm.kind == V8_WASM_LIFTOFF;
    /* Before V8 11 Liftoff builds its own frame. */
    code->frame_from =
        is_liftoff && heap->layout.version.major > 10 ? find_frame_call(heap, code->place) : 0;
    if (is_optimized && heap->layout.version.major > 11)
        log_symbol(codes, code, symbol, JITSCOPE_KIND_WASM,
                   "WebAssembly has none, and its functions are approximate: what V8 inlined "
                   "counts for the caller");
    else if (is_optimized || is_liftoff)
        log_symbol(codes, code, symbol, JITSCOPE_KIND_WASM, "WebAssembly has none");
    else
        log_symbol(codes, code, symbol, JITSCOPE_KIND_STUB, NULL);
    free(symbol);
}

/* ---- The table ---- */

const struct v8_code *v8_code_known(struct v8_codes *codes, uint64_t address)
{
    const struct v8_heap *heap = codes->functions->heap;
    struct v8_code *code = range_map_find(&codes->known, address);
    if (!code || !code->identity || code->generation != heap->generation)
        return NULL;
    if (code->wasm.object && code->tick != codes->tick && !v8_wasm_is_alive(heap, &code->wasm))
        return NULL;
    code->tick = codes->tick;
    return code;
}

/* The entry for code that is there now: `known` if that has the same place. */
static struct v8_code *entry_for(struct v8_codes *codes, struct v8_code *known, uint64_t start,
                                 uint64_t size)
{
    struct v8_code *code = known;
    if (!known || known->place.start != start || known->place.end != start + size) {
        code = xcalloc(1, sizeof *code);
        code->place = (struct range){start, start + size};
        range_map_add(&codes->known, &code->place);
    }
    code->generation = codes->functions->heap->generation;
    code->tick = codes->tick;
    code->wasm.object = 0;
    code->first_exit = 0;
    return code;
}

const struct v8_code *v8_code_find(struct v8_codes *codes, uint64_t address,
                                   const struct v8_clues *clues)
{
    struct v8_heap *heap = codes->functions->heap;
    struct v8_code *known = range_map_find(&codes->known, address), *code;
    struct header header;
    struct v8_wasm_code wasm;
    bool is_same_place =
        known && !known->wasm.object &&
        read_header(heap, known->place.start - heap->layout.version.code_header + 1, &header) &&
        address - header.start < header.size;
    if (!is_same_place && v8_wasm_find(heap, address, &wasm) && wasm.start + wasm.size > address) {
        code = entry_for(codes, known, wasm.start, wasm.size);
        code->wasm = wasm;
        code->is_interpreter = code->is_regexp = false;
        name_wasm(codes, code);
        return code;
    }
    if (is_same_place || find_header(heap, address, &header)) {
        code = entry_for(codes, known, header.start, header.size);
        if (!name_code(codes, code, &header, clues))
            code->identity = 0;
        return code;
    }
    /* Nothing has taken its place, so the sample is from before it went. But a collection may
     * have freed a successor too, so then only its frame is trusted. */
    if (known && !known->wasm.object && heap->just_collected)
        known->identity = 0;
    if (known && (heap->just_collected || known->wasm.object))
        return known;
    if (known) {
        code_log_remove(codes->log, known->place.start, known->place.end - known->place.start);
        range_map_remove(&codes->known, known->place);
    }
    return NULL;
}
