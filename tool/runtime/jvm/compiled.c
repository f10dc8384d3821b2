/* A compiled method has a sorted table of positions (PcDescs). Each is the offset at which some
 * instructions END, and their scope. A scope is three packed numbers: the scope that it was inlined
 * into, an index from 1 into the table of metadata, which gives the method, and the bytecode's
 * index plus 1.
 *
 * Most compiled methods of a large program are met only a few times, and their code and tables
 * would be the bulk of the recording. So frames get made-up addresses until the method has had a
 * few samples of its own, and only then is it logged whole, for `annotate`. */
#include "runtime/jvm/compiled.h"

#include <stdlib.h>

#include "base/number.h"
#include "base/number_map.h"
#include "runtime/jvm/spelling.h"
#include "runtime/jvm/stream.h"

enum {
    MOST_TABLE_BYTES = 4 << 20,
    MOST_DEPTH = 128,
    HOT_SAMPLES = 2,            /* after these it is logged, */
    BYTES_FOR_A_SAMPLE = 1 << 9 /* and one more for each stretch of code of this size */
};

static const char sparse_reason[] =
    "the JVM kept positions only for the calls and safepoints of their code, so an inlined "
    "function there is approximate too; start java under `jitscope record`, or with "
    "-XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints";

struct position {
    uint32_t end, scope;
};

/* A PcDesc. */
struct stored_position {
    int32_t end;
    uint32_t scope, objects, flags;
};

struct compiled {
    struct position *positions;
    uint8_t *scopes;
    uint64_t *metadata;
    size_t position_count, scope_bytes, metadata_count;
    bool is_sparse; /* it has positions only for calls and safepoints */
    bool is_logged;
    uint64_t own_samples;
    struct number_map stacks; /* a place -> 1 + where its made-up addresses are, ended by a 0 */
    VEC(uint64_t) addresses;
};

/* A method at a line. */
struct scope {
    const struct jvm_method *method;
    uint32_t line;
};

struct stack {
    struct scope scopes[MOST_DEPTH]; /* innermost first */
    size_t count;
};

/* ---- Tables ---- */

static void *read_table(const struct jvm *jvm, struct range range, size_t item_size, size_t *count)
{
    uint64_t size = range.end - range.start;
    void *table =
        size && size <= MOST_TABLE_BYTES ? memory_copy(jvm->memory, range.start, size) : NULL;
    *count = table ? size / item_size : 0;
    return table;
}

/* Leaves out the markers at both ends, and positions that have no scope. */
static void read_positions(const struct jvm *jvm, const struct jvm_blob *blob,
                           struct compiled *compiled)
{
    size_t count = 0;
    struct stored_position *stored = read_table(jvm, blob->debug.positions, sizeof *stored, &count);
    compiled->positions = xcalloc(count + 1, sizeof *compiled->positions);
    int64_t last = -1;
    for (size_t i = 0; i < count; i++) {
        if (stored[i].scope == 0 || stored[i].end <= last ||
            (uint64_t)stored[i].end > blob->code.end - blob->code.start)
            continue;
        last = stored[i].end;
        compiled->positions[compiled->position_count++] =
            (struct position){(uint32_t)last, stored[i].scope};
    }
    free(stored);
}

static void free_compiled(void *note)
{
    struct compiled *compiled = note;
    free(compiled->positions);
    free(compiled->scopes);
    free(compiled->metadata);
    free(compiled->addresses.items);
    number_map_free(&compiled->stacks);
    free(compiled);
}

static struct compiled *tables_of(const struct jvm *jvm, struct jvm_blob *blob)
{
    if (blob->note)
        return blob->note;
    struct compiled *compiled = xcalloc(1, sizeof *compiled);
    read_positions(jvm, blob, compiled);
    compiled->scopes = read_table(jvm, blob->debug.scopes, 1, &compiled->scope_bytes);
    compiled->metadata =
        read_table(jvm, blob->debug.metadata, sizeof(uint64_t), &compiled->metadata_count);
    /* Each call and safepoint has an oop map, so any further position is for other instructions.
     * That tells for each method how it was compiled, whatever the flag says now. */
    uint64_t maps = blob->debug.oop_maps;
    compiled->is_sparse =
        compiled->position_count <= (maps ? jvm_read(jvm, maps, jvm->layout.oop_map_count) : 0);
    blob->note = compiled;
    blob->free_note = free_compiled;
    blob->note_bytes = sizeof *compiled + compiled->position_count * sizeof *compiled->positions +
                       compiled->scope_bytes + compiled->metadata_count * sizeof(uint64_t);
    return compiled;
}

/* The index of the position that covers an offset, or the count if the offset is past them all. */
static size_t find_position(const struct compiled *compiled, uint64_t offset)
{
    size_t low = 0, high = compiled->position_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (compiled->positions[middle].end > offset)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

bool jvm_compiled_has_site(const struct jvm *jvm, struct jvm_blob *blob, uint64_t pc)
{
    const struct compiled *compiled = tables_of(jvm, blob);
    uint64_t offset = pc - blob->code.start;
    size_t index = find_position(compiled, offset - 1);
    return index < compiled->position_count && compiled->positions[index].end == offset;
}

/* ---- Scopes ---- */

static bool read_stack(const struct jvm_namer *namer, const struct jvm_blob *blob, size_t index,
                       struct stack *stack)
{
    const struct compiled *compiled = blob->note;
    stack->count = 0;
    for (uint32_t at = compiled->positions[index].scope; at;) {
        if (at >= compiled->scope_bytes || stack->count == MOST_DEPTH)
            return false;
        struct jvm_stream stream =
            jvm_stream(namer->jvm, compiled->scopes + at, compiled->scope_bytes - at);
        at = jvm_stream_number(&stream);
        uint32_t slot = jvm_stream_number(&stream) - 1, bytecode = jvm_stream_number(&stream);
        if (stream.ran_off || slot >= compiled->metadata_count)
            return false;
        const struct jvm_method *method =
            jvm_methods_find(namer->methods, compiled->metadata[slot]);
        if (!method)
            return false;
        /* 0 stands for the method's entry. */
        stack->scopes[stack->count++] =
            (struct scope){method, jvm_method_line(method, bytecode ? bytecode - 1 : 0)};
    }
    return true;
}

static const char *tier_of(const struct jvm_blob *blob)
{
    /* Levels 2 and 3 count calls and types for C2, which makes them slower than level 1. */
    static const char *const tiers[] = {"Wrapper", "C1", "C1 profiling", "C1 profiling", "C2"};
    return tiers[number_min(blob->level, COUNT_OF(tiers) - 1)];
}

/* A native method has no lines to miss. */
static const char *reason_of(const struct jvm_blob *blob)
{
    const struct compiled *compiled = blob->note;
    return compiled->is_sparse && blob->level ? sparse_reason : NULL;
}

/* The size of the code that builds the frame. The first position covers it too, though it may be
 * that of an inlined method. */
static uint32_t prologue_size(const struct jvm_blob *blob)
{
    const struct compiled *compiled = blob->note;
    if (!blob->frame_complete)
        return 0;
    /* A position is never hidden: the code of a loop that was entered from the interpreter has
     * its prologue in the middle. */
    uint32_t first_end = compiled->position_count ? compiled->positions[0].end : UINT32_MAX;
    return (uint32_t)number_min(blob->frame_complete - blob->code.start,
                                first_end ? first_end - 1 : 0);
}

/* ---- Made-up addresses ---- */

/* Past the last position lie the epilogue and the handlers, which have no line. */
static bool stack_at(const struct jvm_namer *namer, const struct jvm_blob *blob, uint64_t offset,
                     struct stack *stack)
{
    const struct compiled *compiled = blob->note;
    size_t index = find_position(compiled, offset);
    bool in_prologue = offset < prologue_size(blob);
    if (in_prologue || index == compiled->position_count) {
        const struct jvm_method *method = jvm_methods_find(namer->methods, blob->method);
        stack->scopes[0] = (struct scope){method, method && in_prologue ? method->first_line : 0};
        stack->count = 1;
        return method;
    }
    if (!read_stack(namer, blob, index, stack))
        return false;
    if (compiled->is_sparse && offset + 1 != compiled->positions[index].end)
        stack->scopes[0].line = 0;
    return true;
}

static const uint64_t *made_up_addresses(const struct jvm_namer *namer, struct jvm_blob *blob,
                                         uint64_t offset)
{
    struct compiled *compiled = blob->note;
    uint64_t start = number_map_get(&compiled->stacks, offset);
    if (start)
        return &compiled->addresses.items[start - 1];
    struct stack stack;
    if (!stack_at(namer, blob, offset, &stack))
        return NULL;
    start = compiled->addresses.count;
    for (size_t i = 0; i < stack.count; i++) {
        struct scope scope = stack.scopes[i];
        const char *reason = scope.line ? NULL : reason_of(blob);
        struct logged_function inlined = jvm_method_function(scope.method, tier_of(blob));
        *vec_push(&compiled->addresses) =
            i + 1 < stack.count
                ? code_log_position(namer->log, &inlined, scope.line, reason)
                : jvm_method_position(namer->log, scope.method, inlined.tier, scope.line, reason);
    }
    *vec_push(&compiled->addresses) = 0;
    number_map_set(&compiled->stacks, offset, start + 1);
    blob->note_bytes += (stack.count + 5) * sizeof(uint64_t);
    return &compiled->addresses.items[start];
}

/* ---- Logging a method whole ---- */

struct listing {
    VEC(struct logged_call) calls;
    VEC(struct logged_row) rows;
    struct number_map numbers; /* of calls, by a hash of caller, line and callee */
};

static bool add_row(const struct jvm_namer *namer, const struct jvm_blob *blob, uint32_t offset,
                    struct listing *listing)
{
    struct stack stack;
    if (!stack_at(namer, blob, offset, &stack))
        return false;
    uint32_t call = 0;
    for (size_t i = stack.count - 1; i > 0; i--) {
        const struct jvm_method *callee = stack.scopes[i - 1].method;
        uint32_t line = stack.scopes[i].line, parent = call;
        uint64_t key = hash_word((uint64_t)parent << 32 | line, (uintptr_t)callee);
        call = (uint32_t)number_map_get(&listing->numbers, key);
        if (call)
            continue;
        *vec_push(&listing->calls) =
            (struct logged_call){parent, jvm_method_function(callee, NULL), line, 0};
        call = (uint32_t)listing->calls.count;
        number_map_set(&listing->numbers, key, call);
    }
    *vec_push(&listing->rows) = (struct logged_row){offset, call, stack.scopes[0].line, 0};
    return true;
}

/* A row starts wherever stack_at may give another result. */
static bool add_rows(const struct jvm_namer *namer, const struct jvm_blob *blob,
                     struct listing *listing)
{
    const struct compiled *compiled = blob->note;
    bool sound =
        add_row(namer, blob, 0, listing) && add_row(namer, blob, prologue_size(blob), listing);
    for (size_t i = 0; sound && i < compiled->position_count; i++) {
        uint32_t end = compiled->positions[i].end;
        sound = (!compiled->is_sparse || !end || add_row(namer, blob, end - 1, listing)) &&
                add_row(namer, blob, end, listing);
    }
    return sound;
}

static bool log_whole(const struct jvm_namer *namer, const struct jvm_blob *blob)
{
    struct listing listing = {0};
    const struct jvm_method *method = jvm_methods_find(namer->methods, blob->method);
    bool sound = method && add_rows(namer, blob, &listing);
    if (sound) {
        struct logged_code code = {.start = blob->code.start,
                                   .length = blob->code.end - blob->code.start,
                                   .function = jvm_method_function(method, tier_of(blob)),
                                   .calls = listing.calls.items,
                                   .rows = listing.rows.items,
                                   .call_count = listing.calls.count,
                                   .row_count = listing.rows.count,
                                   .no_line_reason = reason_of(blob)};
        char *symbol =
            jvm_spell_symbol(tier_of(blob), method->name, method->file, method->first_line);
        code.function.symbol = symbol;
        code_log_add(namer->log, &code);
        free(symbol);
    }
    free(listing.calls.items);
    free(listing.rows.items);
    number_map_free(&listing.numbers);
    return sound;
}

bool jvm_compiled_push(const struct jvm_namer *namer, struct jvm_blob *blob, struct walk *walk)
{
    struct compiled *compiled = tables_of(namer->jvm, blob);
    uint64_t hot = HOT_SAMPLES + (blob->code.end - blob->code.start) / BYTES_FOR_A_SAMPLE;
    if (!compiled->is_logged && walk->interrupted && ++compiled->own_samples > hot) {
        compiled->is_logged = log_whole(namer, blob);
        compiled->own_samples = 0;
    }
    if (compiled->is_logged) {
        walk_push(walk, walk_address(walk));
        return true;
    }
    const uint64_t *address = made_up_addresses(namer, blob, walk_address(walk) - blob->code.start);
    for (; address && *address; address++)
        walk_push(walk, *address);
    return address;
}
