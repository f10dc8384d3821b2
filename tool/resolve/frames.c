/* Turns an address into frames, with their symbols, functions and tiers. */
#include <stdlib.h>
#include <string.h>

#include "base/path.h"
#include "resolve/evidence.h"
#include "runtime/names.h"

enum {
    MAX_INLINE_DEPTH = 256
};

static const char *keep(struct recording *recording, const char *text)
{
    return intern(&recording->profile.strings, text);
}

static const char *keep_span(struct recording *recording, struct name_span span)
{
    return span.length ? intern_n(&recording->profile.strings, span.text, span.length) : NULL;
}

/* With no `tier`, the kind is the tier. */
static uint32_t add_symbol(struct recording *recording, const char *name, const char *tier,
                           const struct profile_function *function, bool unnamed)
{
    struct profile *profile = &recording->profile;
    struct profile_symbol symbol = {
        .name = name,
        .function = profile_add_function(profile, function),
        .tier = profile_add_tier(profile,
                                 tier ? tier : keep(recording, frame_kind_name(function->kind))),
        .kind = function->kind,
        .unnamed = unnamed,
    };
    return profile_add_symbol(profile, &symbol);
}

static void add_frame(struct recording *recording, const struct profile_frame *frame,
                      enum cause cause)
{
    *vec_push(&recording->profile.frames) = *frame;
    *vec_push(&recording->causes) = (uint8_t)cause;
}

/* ---- JIT code ---- */

static enum symbol_role role_of_kind(uint32_t kind)
{
    if (kind == JITSCOPE_KIND_STUB || kind == JITSCOPE_KIND_INLINE_CACHE ||
        kind == JITSCOPE_KIND_TRAMPOLINE)
        return ROLE_HELPER;
    return kind == JITSCOPE_KIND_INTERPRETER ? ROLE_INTERPRETER : ROLE_FUNCTION;
}

static uint32_t code_symbol(struct recording *recording, const struct code *code)
{
    uint64_t known = number_map_get(&recording->code_symbols, (uintptr_t)code);
    if (known)
        return (uint32_t)(known - 1);

    struct name_parts parts;
    code_parts(code, &parts);
    const char *name = keep(recording, code->name), *own = keep_span(recording, parts.function);
    struct profile_function function = {.name = own ? own : name,
                                        .file = keep_span(recording, parts.file),
                                        .line = parts.line,
                                        .column = parts.column,
                                        .kind = FRAME_JIT};
    uint32_t symbol =
        add_symbol(recording, name, keep_span(recording, parts.tier), &function, false);
    recording->profile.symbols.items[symbol].role = role_of_kind(parts.kind);
    number_map_set(&recording->code_symbols, (uintptr_t)code, symbol + 1);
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

static const struct definitions *definitions_of(struct recording *recording,
                                                struct code_table *table)
{
    uint64_t place = number_map_get(&recording->definition_places, (uintptr_t)table);
    if (place)
        return &recording->definitions.items[place - 1];
    struct definitions *definitions = vec_push(&recording->definitions);
    number_map_set(&recording->definition_places, (uintptr_t)table, recording->definitions.count);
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
static uint32_t inlined_symbol(struct recording *recording, const struct profile_frame *holder,
                               const struct code_frame *callee)
{
    const struct profile *profile = &recording->profile;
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
                                       recording->states.items[process].given_code};
        for (size_t i = 0; i < COUNT_OF(tables) && !found; i++)
            found = tables[i] && find_definition(definitions_of(recording, tables[i]), &parts);
    }
    struct profile_function function = {.name = keep(recording, callee->name),
                                        .file = keep_span(recording, parts.file),
                                        .line = parts.line,
                                        .column = parts.column,
                                        .kind = FRAME_JIT};
    const char *tier = profile->tiers.items[profile->symbols.items[holder->symbol].tier];
    return add_symbol(recording, function.name, tier, &function, false);
}

static void add_code_frames(struct recording *recording, struct profile_frame frame,
                            const struct location *location)
{
    const struct code *code = location->code;
    frame.code = code;
    frame.offset = frame.address - code->start;
    frame.symbol = code_symbol(recording, code);
    bool lines = recording->options.jit_lines;
    if (!lines && !(code->flags & CODE_HAS_NOTES)) {
        add_frame(recording, &frame, location->cause);
        return;
    }
    struct code_frame levels[MAX_INLINE_DEPTH];
    for (size_t i = code_frames(code, frame.address, levels, COUNT_OF(levels)); i-- > 0;) {
        const struct code_frame *level = &levels[i];
        frame.inlined = level->name != NULL;
        if (frame.inlined)
            frame.symbol = inlined_symbol(recording, &frame, level);
        frame.line = lines && *level->file ? level->line : 0;
        frame.file = frame.line ? keep(recording, level->file) : NULL;
        add_frame(recording, &frame, location->cause);
    }
}

/* ---- Native code ---- */

static uint32_t plain_symbol(struct recording *recording, const char *name, const char *module,
                             enum frame_kind kind, bool unnamed)
{
    struct profile_function function = {.name = keep(recording, name),
                                        .module = module ? keep(recording, module) : NULL,
                                        .kind = kind};
    return add_symbol(recording, function.name, NULL, &function, unnamed);
}

static uint32_t module_symbol(struct recording *recording, const char *module, enum frame_kind kind)
{
    char *name = *module == '[' ? xstrdup(module) : xformat("[%s]", path_base_name(module));
    uint32_t symbol = plain_symbol(recording, name, module, kind, true);
    free(name);
    return symbol;
}

static void add_native_frames(struct recording *recording, struct profile_frame frame,
                              const char *module, enum frame_kind kind)
{
    struct native_symbol *symbol = native_symbol_at(frame.image, frame.offset);
    if (symbol && !symbol->user)
        symbol->user = 1 + plain_symbol(recording, symbol->name, module, kind, false);
    frame.symbol = symbol ? symbol->user - 1 : module_symbol(recording, module, kind);
    enum cause cause = symbol ? CAUSE_NONE : kind == FRAME_KERNEL ? CAUSE_KERNEL : CAUSE_NATIVE;

    struct native_line levels[NATIVE_INLINE_MAX];
    size_t count = 0;
    if (recording->options.native_lines && kind == FRAME_NATIVE)
        count = native_lines_at(frame.image, frame.offset, levels);
    if (count == 0)
        add_frame(recording, &frame, cause);
    for (size_t i = count; i-- > 0;) {
        const struct native_line *level = &levels[i];
        frame.inlined = i + 1 < count;
        if (frame.inlined)
            frame.symbol = plain_symbol(recording, level->function ? level->function : "[inlined]",
                                        module, kind, false);
        frame.line = level->file ? level->line : 0;
        frame.file = frame.line ? keep(recording, level->file) : NULL;
        add_frame(recording, &frame, frame.inlined ? CAUSE_NONE : cause);
    }
}

uint32_t recording_cut_stack(struct recording *recording, uint32_t process)
{
    struct process_state *state = &recording->states.items[process];
    if (!state->cut_stack) {
        uint32_t symbol = plain_symbol(recording, "[stack cut]", NULL, FRAME_UNKNOWN, true);
        add_frame(recording, &(struct profile_frame){.symbol = symbol, .process = process},
                  CAUSE_NONE);
        state->cut_stack = 1 + profile_add_stack(&recording->profile, PROFILE_NONE,
                                                 (uint32_t)recording->profile.frames.count - 1);
    }
    return state->cut_stack - 1;
}

/* ---- Sites ---- */

static void add_frames(struct recording *recording, const struct site *site,
                       const struct location *location)
{
    struct profile_frame frame = {.address = site->address, .process = site->process};
    if (site->space == SPACE_GUEST) {
        frame.symbol = plain_symbol(recording, "[guest]", NULL, FRAME_UNKNOWN, true);
        add_frame(recording, &frame, CAUSE_GUEST);
    } else if (site->space == SPACE_KERNEL) {
        frame.image = recording_kernel(recording);
        frame.offset = site->address;
        add_native_frames(recording, frame, "[kernel]", FRAME_KERNEL);
    } else if (location->code) {
        add_code_frames(recording, frame, location);
    } else if (location->file != MAPPING_ANONYMOUS) {
        frame.image = recording_image(recording, location->file);
        frame.offset = location->offset;
        add_native_frames(recording, frame, recording->files.items[location->file].file.path,
                          FRAME_NATIVE);
    } else {
        frame.symbol = plain_symbol(recording, "[unknown]", NULL, FRAME_UNKNOWN, true);
        add_frame(recording, &frame, location->cause);
    }
}

static bool same_frame(const struct profile_frame *old, const struct profile_frame *new)
{
    return old->symbol == new->symbol && (!old->code || old->code == new->code) &&
           old->image == new->image && old->offset == new->offset && old->file == new->file &&
           old->line == new->line;
}

/* Takes back the frames from `first` on if they only repeat the site's, which is the usual case. */
static bool keep_old_frames(struct recording *recording, const struct site *site, size_t first)
{
    struct profile_frame *frames = recording->profile.frames.items;
    if (recording->profile.frames.count - first != site->frame_count ||
        recording->causes.items[first] != recording->causes.items[site->first_frame])
        return false;
    for (size_t i = 0; i < site->frame_count; i++)
        if (!same_frame(&frames[site->first_frame + i], &frames[first + i]))
            return false;
    memcpy(&frames[site->first_frame], &frames[first], site->frame_count * sizeof *frames);
    recording->profile.frames.count = recording->causes.count = first;
    return true;
}

static void resolve(struct recording *recording, struct site *site, uint64_t time)
{
    struct location location = {
        .validity = {0, UINT64_MAX, recording->states.items[site->process].generation}};
    if (site->space == SPACE_USER)
        location = recording_locate(recording, site->process, site->address, time);
    site->validity = location.validity;
    site->cause = (uint8_t)location.cause;
    size_t first = recording->profile.frames.count;
    add_frames(recording, site, &location);
    if (!keep_old_frames(recording, site, first)) {
        site->first_frame = (uint32_t)first;
        site->frame_count = (uint16_t)(recording->profile.frames.count - first);
    }
}

const struct site *recording_site(struct recording *recording, uint32_t process, enum space space,
                                  uint64_t address, uint64_t time)
{
    uint64_t hash = hash_word(process, address);
    struct index_probe probe = index_probe(&recording->site_index, hash);
    struct site *site = NULL;
    for (uint32_t id; !site && index_next(&probe, &id);) {
        site = &recording->sites.items[id];
        if (site->address != address || site->process != process || site->space != space)
            site = NULL;
    }
    if (!site) {
        index_add(&recording->site_index, hash, (uint32_t)recording->sites.count);
        site = vec_push(&recording->sites);
        *site = (struct site){.address = address, .process = process, .space = (uint8_t)space};
    }
    if (!validity_holds(&site->validity, recording->states.items[process].generation, time))
        resolve(recording, site, time);
    return site;
}

void recording_forget_code(struct recording *recording)
{
    for (size_t i = 0; i < recording->profile.frames.count; i++)
        recording->profile.frames.items[i].code = NULL;
    for (size_t i = 0; i < recording->states.count; i++)
        recording->states.items[i].generation = ++recording->generations;
    number_map_free(&recording->code_symbols);
    number_map_free(&recording->definition_places);
    for (size_t i = 0; i < recording->definitions.count; i++)
        index_free(&recording->definitions.items[i].index);
    recording->definitions.count = 0;
    if (recording->unwinder)
        unwinder_free(recording->unwinder);
    recording->unwinder = NULL;
}
