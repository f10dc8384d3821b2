#include "model/profile.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>

const char *const activity_names[ACTIVITIES] = {"program", "runtime", "gc",      "compiler",
                                                "native",  "kernel",  "waiting", "unknown"};

const char *frame_kind_name(enum frame_kind kind)
{
    static const char *const names[FRAME_KINDS] = {"jit", "native", "kernel", "unknown"};
    return names[kind];
}

uint32_t profile_add_function(struct profile *profile, const struct profile_function *function)
{
    uint64_t hash = hash_word((uintptr_t)function->name, (uintptr_t)function->file);
    hash = hash_word(hash, (uint64_t)function->line << 32 | function->column);
    struct index_probe probe = index_probe(&profile->function_index, hash);
    uint32_t id = 0;
    while (index_next(&probe, &id)) {
        const struct profile_function *known = &profile->functions.items[id];
        if (known->name == function->name && known->file == function->file &&
            known->line == function->line && known->column == function->column &&
            known->module == function->module && known->kind == function->kind)
            return id;
    }
    id = (uint32_t)profile->functions.count;
    *vec_push(&profile->functions) = *function;
    index_add(&profile->function_index, hash, id);
    return id;
}

struct name_parts profile_function_parts(const struct profile_function *function)
{
    const char *file = function->file ? function->file : "";
    return (struct name_parts){.function = {function->name, strlen(function->name)},
                               .tier = {"", 0},
                               .file = {file, strlen(file)},
                               .line = function->line,
                               .column = function->column};
}

uint32_t profile_add_symbol(struct profile *profile, const struct profile_symbol *symbol)
{
    uint64_t hash = hash_word((uintptr_t)symbol->name, symbol->function);
    struct index_probe probe = index_probe(&profile->symbol_index, hash);
    uint32_t id = 0;
    while (index_next(&probe, &id)) {
        const struct profile_symbol *known = &profile->symbols.items[id];
        if (known->name == symbol->name && known->function == symbol->function &&
            known->tier == symbol->tier)
            return id;
    }
    id = (uint32_t)profile->symbols.count;
    *vec_push(&profile->symbols) = *symbol;
    index_add(&profile->symbol_index, hash, id);
    return id;
}

uint32_t profile_add_tier(struct profile *profile, const char *name)
{
    uint64_t hash = hash_word(0, (uintptr_t)name);
    struct index_probe probe = index_probe(&profile->tier_index, hash);
    uint32_t id = 0;
    while (index_next(&probe, &id))
        if (profile->tiers.items[id] == name)
            return id;
    id = (uint32_t)profile->tiers.count;
    *vec_push(&profile->tiers) = name;
    index_add(&profile->tier_index, hash, id);
    return id;
}

static bool is_stack(const struct profile *profile, uint32_t id, uint32_t caller, uint32_t frame)
{
    return profile->stacks.items[id].caller == caller && profile->stacks.items[id].frame == frame;
}

/* Most nodes are added straight after their caller, as the rest of a new stack. Those are found by
 * that position, which keeps the index small. */
uint32_t profile_add_stack(struct profile *profile, uint32_t caller, uint32_t frame)
{
    uint32_t count = (uint32_t)profile->stacks.count, after_caller = caller + 1;
    if (after_caller < count && is_stack(profile, after_caller, caller, frame))
        return after_caller;
    if (after_caller != count) {
        uint64_t hash = hash_word(0, (uint64_t)caller << 32 | frame);
        struct index_probe probe = index_probe(&profile->stack_index, hash);
        for (uint32_t id; index_next(&probe, &id);)
            if (is_stack(profile, id, caller, frame))
                return id;
        index_add(&profile->stack_index, hash, count);
    }
    *vec_push(&profile->stacks) = (struct profile_stack){frame, caller};
    return count;
}

bool *profile_used_stacks(const struct profile *profile)
{
    bool *used = xcalloc(profile->stacks.count, sizeof *used);
    for (size_t i = 0; i < profile->samples.count; i++)
        for (uint32_t at = profile->samples.items[i].stack; at != PROFILE_NONE && !used[at];
             at = profile->stacks.items[at].caller)
            used[at] = true;
    return used;
}

enum match {
    MATCH_NAME,
    MATCH_PLACE,
    MATCH_PART,
    MATCH_NONE
};

static enum match match_symbol(const struct profile *profile, size_t id, const char *text)
{
    const struct profile_symbol *symbol = &profile->symbols.items[id];
    const struct profile_function *function = &profile->functions.items[symbol->function];
    if (strcmp(symbol->name, text) == 0 || strcmp(function->name, text) == 0)
        return MATCH_NAME;
    struct name_parts parts = profile_function_parts(function);
    if (name_matches_place(&parts, text))
        return MATCH_PLACE;
    return strstr(function->name, text) ? MATCH_PART : MATCH_NONE;
}

bool *profile_match_symbols(const struct profile *profile, const char *text)
{
    enum match best = MATCH_NONE;
    for (size_t id = 0; id < profile->symbols.count; id++) {
        enum match match = match_symbol(profile, id, text);
        best = match < best ? match : best;
    }
    if (best == MATCH_NONE)
        return NULL;
    bool *marks = xcalloc(profile->symbols.count, sizeof *marks);
    for (size_t id = 0; id < profile->symbols.count; id++)
        marks[id] = match_symbol(profile, id, text) == best;
    return marks;
}

void profile_free(struct profile *profile)
{
    free(profile->events.items);
    free(profile->processes.items);
    free(profile->threads.items);
    free(profile->functions.items);
    free(profile->symbols.items);
    free(profile->frames.items);
    free(profile->stacks.items);
    free(profile->samples.items);
    free(profile->compiler_events.items);
    free(profile->tiers.items);
    interner_free(&profile->strings);
    index_free(&profile->function_index);
    index_free(&profile->symbol_index);
    index_free(&profile->stack_index);
    index_free(&profile->tier_index);
    *profile = (struct profile){0};
}

uint16_t profile_machine(const struct profile *profile)
{
#if defined(__aarch64__)
    return profile->machine ? profile->machine : EM_AARCH64;
#else
    return profile->machine ? profile->machine : EM_X86_64;
#endif
}
