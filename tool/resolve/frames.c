#include "resolve/frames.h"

#include <stdlib.h>
#include <string.h>

#include "base/path.h"
#include "runtime/names.h"
#include "source/url.h"

enum {
    MAX_INLINE_DEPTH = 256
};

static const char kernel_module[] = "[kernel]";

/* Lets an inlined callee find its own compiled version, which knows where it is defined. */
struct definitions {
    struct code_table *table;
    struct index index;
};

struct frame_resolver {
    struct profile *profile;
    struct locator *locator;
    const struct recording_options *options;

    VEC(struct resolved_address) addresses;
    struct index address_index;
    struct number_map cut_stacks;   /* a process -> its stack, plus one */
    struct number_map code_symbols; /* a struct code -> its symbol, plus one */
    VEC(struct definitions) definitions;
    struct number_map definition_places; /* a code table -> its place in those, plus one */
};

static const char *keep(struct frame_resolver *frames, const char *text)
{
    return intern(&frames->profile->strings, text);
}

static const char *keep_span(struct frame_resolver *frames, struct name_span span)
{
    return span.length ? intern_n(&frames->profile->strings, span.text, span.length) : NULL;
}

/* A module's file is named by a URL. */
static const char *keep_file(struct frame_resolver *frames, struct name_span span)
{
    const char *file = keep_span(frames, span);
    char *path = file ? url_to_path(file) : NULL;
    return path ? intern_take(&frames->profile->strings, path) : file;
}

/* With no `tier`, the kind is the tier. */
static uint32_t add_symbol(struct frame_resolver *frames, const char *name, const char *tier,
                           const struct profile_function *function, bool unnamed)
{
    struct profile *profile = frames->profile;
    struct profile_symbol symbol = {
        .name = name,
        .function = profile_add_function(profile, function),
        .tier =
            profile_add_tier(profile, tier ? tier : keep(frames, frame_kind_name(function->kind))),
        .kind = function->kind,
        .unnamed = unnamed,
    };
    return profile_add_symbol(profile, &symbol);
}

static void add_frame(struct frame_resolver *frames, const struct profile_frame *frame,
                      enum cause cause)
{
    struct profile_frame *added = vec_push(&frames->profile->frames);
    *added = *frame;
    added->cause = (uint8_t)cause;
}

/* ---- JIT code ---- */

static enum symbol_role role_of_kind(uint32_t kind)
{
    if (kind == JITSCOPE_KIND_STUB || kind == JITSCOPE_KIND_INLINE_CACHE ||
        kind == JITSCOPE_KIND_TRAMPOLINE)
        return ROLE_HELPER;
    return kind == JITSCOPE_KIND_INTERPRETER ? ROLE_INTERPRETER : ROLE_FUNCTION;
}

static uint32_t code_symbol(struct frame_resolver *frames, const struct code *code)
{
    uint64_t known = number_map_get(&frames->code_symbols, (uintptr_t)code);
    if (known)
        return (uint32_t)(known - 1);

    struct name_parts parts;
    code_parts(code, &parts);
    const char *name = keep(frames, code->name), *own = keep_span(frames, parts.function);
    struct profile_function function = {.name = own ? own : name,
                                        .file = keep_file(frames, parts.file),
                                        .line = parts.line,
                                        .column = parts.column,
                                        .kind = FRAME_JIT};
    uint32_t symbol = add_symbol(frames, name, keep_span(frames, parts.tier), &function, false);
    frames->profile->symbols.items[symbol].role = role_of_kind(parts.kind);
    number_map_set(&frames->code_symbols, (uintptr_t)code, symbol + 1);
    return symbol;
}

static bool same_span(struct name_span a, struct name_span b)
{
    return a.length == b.length && memcmp(a.text, b.text, a.length) == 0;
}

static uint64_t hash_definition(const struct name_parts *parts)
{
    uint64_t hash = hash_bytes(0, parts->function.text, parts->function.length);
    return hash_bytes(hash, parts->file.text, parts->file.length);
}

/* Replaces `wanted` by the parts of code with the same function and file, if there is any. */
static bool find_definition(const struct definitions *definitions, struct name_parts *wanted)
{
    struct index_probe probe = index_probe(&definitions->index, hash_definition(wanted));
    for (uint32_t id; index_next(&probe, &id);) {
        struct name_parts parts;
        code_parts(code_table_at(definitions->table, id), &parts);
        if (same_span(parts.function, wanted->function) && same_span(parts.file, wanted->file)) {
            *wanted = parts;
            return true;
        }
    }
    return false;
}

static const struct definitions *definitions_of(struct frame_resolver *frames,
                                                struct code_table *table)
{
    uint64_t place = number_map_get(&frames->definition_places, (uintptr_t)table);
    if (place)
        return &frames->definitions.items[place - 1];
    struct definitions *definitions = vec_push(&frames->definitions);
    number_map_set(&frames->definition_places, (uintptr_t)table, frames->definitions.count);
    *definitions = (struct definitions){.table = table};
    for (size_t i = 0, count = code_table_count(table); i < count; i++) {
        struct name_parts parts;
        name_split(code_table_at(table, i)->name, &parts);
        uint64_t hash = hash_definition(&parts);
        struct index_probe probe = index_probe(&definitions->index, hash);
        uint32_t earlier;
        if (!index_next(&probe, &earlier))
            index_add(&definitions->index, hash, (uint32_t)i);
    }
    return definitions;
}

/* A callee has the tier of the code that holds it, and is one function with its own compiled
 * versions, in this process or in one that it was forked from. */
static uint32_t inlined_symbol(struct frame_resolver *frames, const struct profile_frame *holder,
                               const struct code_frame *callee)
{
    const struct profile *profile = frames->profile;
    struct name_parts parts = {.function = {callee->name, strlen(callee->name)},
                               .file = {callee->file, strlen(callee->file)}};
    bool found = callee->definition != NULL;
    if (found) {
        const char *file = code_detail(holder->code)->record.strings + callee->definition->file;
        parts.file = (struct name_span){file, strlen(file)};
        parts.line = callee->definition->line;
        parts.column = callee->definition->column;
    }
    for (uint32_t process = holder->process, level = 0;
         process != PROFILE_NONE && level <= MAX_ANCESTORS && !found;
         process = profile->processes.items[process].parent, level++) {
        struct code_table *tables[] = {profile->processes.items[process].code,
                                       locator_given_code(frames->locator, process, false)};
        for (size_t i = 0; i < COUNT_OF(tables) && !found; i++)
            found = tables[i] && find_definition(definitions_of(frames, tables[i]), &parts);
    }
    struct profile_function function = {.name = keep(frames, callee->name),
                                        .file = keep_file(frames, parts.file),
                                        .line = parts.line,
                                        .column = parts.column,
                                        .kind = FRAME_JIT};
    const char *tier = profile->tiers.items[profile->symbols.items[holder->symbol].tier];
    return add_symbol(frames, function.name, tier, &function, false);
}

static void add_code_frames(struct frame_resolver *frames, struct profile_frame frame,
                            const struct location *location)
{
    const struct code *code = location->code;
    frame.code = code;
    frame.offset = frame.address - code->start;
    frame.symbol = code_symbol(frames, code);
    bool lines = frames->options->jit_lines;
    if (!lines && !(code->flags & CODE_HAS_NOTES)) {
        add_frame(frames, &frame, location->cause);
        return;
    }
    frames->profile->processes.items[frame.process].is_read |= code_detail(code)->defines_callees;
    struct code_frame levels[MAX_INLINE_DEPTH];
    for (size_t i = code_frames(code, frame.address, levels, COUNT_OF(levels)); i-- > 0;) {
        const struct code_frame *level = &levels[i];
        frame.inlined = level->name != NULL;
        if (frame.inlined)
            frame.symbol = inlined_symbol(frames, &frame, level);
        frame.line = lines && *level->file ? level->line : 0;
        frame.file = frame.line
                         ? keep_file(frames, (struct name_span){level->file, strlen(level->file)})
                         : NULL;
        add_frame(frames, &frame, location->cause);
    }
}

/* ---- Native code ---- */

static uint32_t plain_symbol(struct frame_resolver *frames, const char *name, const char *module,
                             enum frame_kind kind, bool unnamed)
{
    struct profile_function function = {
        .name = keep(frames, name), .module = module ? keep(frames, module) : NULL, .kind = kind};
    return add_symbol(frames, function.name, NULL, &function, unnamed);
}

static uint32_t module_symbol(struct frame_resolver *frames, const char *module,
                              enum frame_kind kind)
{
    char *name = *module == '[' ? xstrdup(module) : xformat("[%s]", path_base_name(module));
    uint32_t symbol = plain_symbol(frames, name, module, kind, true);
    free(name);
    return symbol;
}

/* Sets the frame's symbol, and gives false if that is only its module. */
static bool name_native(struct frame_resolver *frames, struct profile_frame *frame,
                        const char *module, enum frame_kind kind)
{
    struct native_symbol *symbol = native_symbol_at(frame->image, frame->offset);
    if (symbol && !symbol->user)
        symbol->user = 1 + plain_symbol(frames, symbol->name, module, kind, false);
    frame->symbol = symbol ? symbol->user - 1 : module_symbol(frames, module, kind);
    return symbol != NULL;
}

static enum cause name_kernel(struct frame_resolver *frames, struct profile_frame *frame)
{
    return name_native(frames, frame, kernel_module, FRAME_KERNEL) ? CAUSE_NONE : CAUSE_KERNEL;
}

static void add_kernel_frame(struct frame_resolver *frames, struct profile_frame frame)
{
    enum cause cause = CAUSE_NONE;
    frame.image = locator_kernel(frames->locator);
    frame.offset = frame.address;
    if (frames->options->skips_kernel_names)
        frame.symbol = module_symbol(frames, kernel_module, FRAME_KERNEL);
    else
        cause = name_kernel(frames, &frame);
    add_frame(frames, &frame, cause);
}

void frame_resolver_finish(struct frame_resolver *frames)
{
    struct profile *profile = frames->profile;
    for (size_t i = 0; frames->options->skips_kernel_names && i < profile->frames.count; i++) {
        struct profile_frame *frame = &profile->frames.items[i];
        if (frame->image && profile->symbols.items[frame->symbol].kind == FRAME_KERNEL &&
            !profile->processes.items[frame->process].is_read)
            frame->cause = (uint8_t)name_kernel(frames, frame);
    }
}

static void add_native_frames(struct frame_resolver *frames, struct profile_frame frame,
                              const char *module)
{
    enum cause cause =
        name_native(frames, &frame, module, FRAME_NATIVE) ? CAUSE_NONE : CAUSE_NATIVE;
    struct native_line levels[NATIVE_INLINE_MAX];
    size_t count = 0;
    if (frames->options->native_lines)
        count = native_lines_at(frame.image, frame.offset, levels);
    if (count == 0)
        add_frame(frames, &frame, cause);
    for (size_t i = count; i-- > 0;) {
        const struct native_line *level = &levels[i];
        frame.inlined = i + 1 < count;
        if (frame.inlined)
            frame.symbol = plain_symbol(frames, level->function ? level->function : "[inlined]",
                                        module, FRAME_NATIVE, false);
        frame.line = level->file ? level->line : 0;
        frame.file = frame.line ? keep(frames, level->file) : NULL;
        add_frame(frames, &frame, frame.inlined ? CAUSE_NONE : cause);
    }
}

/* ---- Addresses ---- */

static void add_frames(struct frame_resolver *frames, const struct resolved_address *resolved,
                       const struct location *location)
{
    struct profile_frame frame = {.address = resolved->address, .process = resolved->process};
    if (resolved->mode == MODE_GUEST) {
        frame.symbol = plain_symbol(frames, "[guest]", NULL, FRAME_UNKNOWN, true);
        add_frame(frames, &frame, CAUSE_GUEST);
    } else if (resolved->mode == MODE_KERNEL) {
        add_kernel_frame(frames, frame);
    } else if (resolved->address == CODE_WAITING) {
        frame.symbol = plain_symbol(frames, "[waiting]", NULL, FRAME_KERNEL, false);
        frames->profile->symbols.items[frame.symbol].role = ROLE_WAITING;
        add_frame(frames, &frame, CAUSE_NONE);
    } else if (location->code) {
        add_code_frames(frames, frame, location);
    } else if (location->file != MAPPING_ANONYMOUS) {
        frame.image = locator_image(frames->locator, location->file);
        frame.offset = location->offset;
        add_native_frames(frames, frame, locator_path(frames->locator, location->file));
    } else {
        frame.symbol = plain_symbol(frames, "[unknown]", NULL, FRAME_UNKNOWN, true);
        add_frame(frames, &frame, location->cause);
    }
}

static bool same_frame(const struct profile_frame *old, const struct profile_frame *new)
{
    return old->symbol == new->symbol && (!old->code || old->code == new->code) &&
           old->image == new->image && old->offset == new->offset && old->file == new->file &&
           old->line == new->line && old->cause == new->cause;
}

/* Takes back the frames from `first` on if they only repeat the old ones, which is the usual case.
 */
static bool keep_old_frames(struct frame_resolver *frames, const struct resolved_address *resolved,
                            size_t first)
{
    struct profile_frame *all = frames->profile->frames.items;
    if (frames->profile->frames.count - first != resolved->frame_count)
        return false;
    for (size_t i = 0; i < resolved->frame_count; i++)
        if (!same_frame(&all[resolved->first_frame + i], &all[first + i]))
            return false;
    memcpy(&all[resolved->first_frame], &all[first], resolved->frame_count * sizeof *all);
    frames->profile->frames.count = first;
    return true;
}

static void resolve(struct frame_resolver *frames, struct resolved_address *resolved, uint64_t time)
{
    struct location location = {
        .validity = {0, UINT64_MAX, locator_generation(frames->locator, resolved->process)}};
    if (resolved->mode == MODE_USER && resolved->address != CODE_WAITING)
        location = locator_find(frames->locator, resolved->process, resolved->address, time);
    resolved->validity = location.validity;
    resolved->cause = (uint8_t)location.cause;
    size_t first = frames->profile->frames.count;
    add_frames(frames, resolved, &location);
    if (!keep_old_frames(frames, resolved, first)) {
        resolved->first_frame = (uint32_t)first;
        resolved->frame_count = (uint16_t)(frames->profile->frames.count - first);
    }
}

const struct resolved_address *frame_resolver_find(struct frame_resolver *frames, uint32_t process,
                                                   enum cpu_mode mode, uint64_t address,
                                                   uint64_t time)
{
    uint64_t hash = hash_word(process, address);
    struct index_probe probe = index_probe(&frames->address_index, hash);
    struct resolved_address *resolved = NULL;
    for (uint32_t id; !resolved && index_next(&probe, &id);) {
        resolved = &frames->addresses.items[id];
        if (resolved->address != address || resolved->process != process || resolved->mode != mode)
            resolved = NULL;
    }
    if (!resolved) {
        index_add(&frames->address_index, hash, (uint32_t)frames->addresses.count);
        resolved = vec_push(&frames->addresses);
        *resolved = (struct resolved_address){
            .address = address, .process = process, .mode = (uint8_t)mode};
    }
    if (!validity_holds(&resolved->validity, locator_generation(frames->locator, process), time))
        resolve(frames, resolved, time);
    return resolved;
}

uint32_t frame_resolver_cut_stack(struct frame_resolver *frames, uint32_t process)
{
    uint64_t known = number_map_get(&frames->cut_stacks, process);
    if (known)
        return (uint32_t)(known - 1);
    uint32_t symbol = plain_symbol(frames, "[stack cut]", NULL, FRAME_UNKNOWN, true);
    frames->profile->symbols.items[symbol].role = ROLE_CUT;
    add_frame(frames, &(struct profile_frame){.symbol = symbol, .process = process}, CAUSE_NONE);
    uint32_t stack = profile_add_stack(frames->profile, PROFILE_NONE,
                                       (uint32_t)frames->profile->frames.count - 1);
    number_map_set(&frames->cut_stacks, process, stack + 1);
    return stack;
}

static void drop_code_caches(struct frame_resolver *frames)
{
    number_map_free(&frames->code_symbols);
    number_map_free(&frames->definition_places);
    for (size_t i = 0; i < frames->definitions.count; i++)
        index_free(&frames->definitions.items[i].index);
    frames->definitions.count = 0;
}

void frame_resolver_forget_code(struct frame_resolver *frames)
{
    for (size_t i = 0; i < frames->profile->frames.count; i++)
        frames->profile->frames.items[i].code = NULL;
    for (uint32_t process = 0; process < frames->profile->processes.count; process++)
        locator_invalidate(frames->locator, process);
    drop_code_caches(frames);
}

struct frame_resolver *frame_resolver_new(struct profile *profile, struct locator *locator,
                                          const struct recording_options *options)
{
    struct frame_resolver *frames = xmalloc(sizeof *frames);
    *frames = (struct frame_resolver){.profile = profile, .locator = locator, .options = options};
    return frames;
}

void frame_resolver_free(struct frame_resolver *frames)
{
    drop_code_caches(frames);
    free(frames->definitions.items);
    free(frames->addresses.items);
    index_free(&frames->address_index);
    number_map_free(&frames->cut_stacks);
    free(frames);
}
