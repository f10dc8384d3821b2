#include "view/activity.h"

#include <stdlib.h>
#include <string.h>

#include "base/number_map.h"
#include "base/path.h"
#include "model/code.h"
#include "runtime/runtime.h"

static const char *const system_files[] = {
    "libc.",    "libc-",   "libm.",    "libm-",     "libpthread", "libdl.", "librt.",
    "ld-linux", "ld-musl", "libgcc_s", "libstdc++", "libc++",     "[vdso",  NULL};

struct classifier {
    const struct profile *profile;
    const char **programs;     /* each process's executable, or NULL */
    const char **interpreters; /* the library that runs its guest, or NULL */
    struct number_map modules; /* by module and process -> its owner, plus one */
};

static bool has_prefix(const char *text, const char *const *prefixes)
{
    for (; prefixes && *prefixes; prefixes++)
        if (strncmp(text, *prefixes, strlen(*prefixes)) == 0)
            return true;
    return false;
}

static const struct runtime_insides *insides_of(const struct profile *profile, uint32_t process)
{
    static const struct runtime_insides unknown = {0};
    const struct runtime *runtime = profile->processes.items[process].runtime;
    return runtime && runtime->insides ? runtime->insides : &unknown;
}

static enum frame_owner module_owner(const struct classifier *classifier, uint32_t process,
                                     const char *module)
{
    const struct profile_process *owner = &classifier->profile->processes.items[process];
    const struct runtime_insides *insides = insides_of(classifier->profile, process);
    const char *name = path_base_name(module);
    if (has_prefix(name, system_files))
        return OWNER_SYSTEM;
    if (has_prefix(name, insides->compiler_files))
        return OWNER_COMPILER;
    /* A launcher, or a copy of the runtime, may have any name. */
    bool is_own = has_prefix(name, insides->files) ||
                  (owner->runtime && runtime_recognise(module) == owner->runtime) ||
                  (owner->is_read && module == classifier->programs[process]) ||
                  module == classifier->interpreters[process];
    return is_own ? OWNER_RUNTIME : OWNER_LIBRARY;
}

static enum frame_owner native_owner(struct classifier *classifier, uint32_t process,
                                     const struct profile_function *function)
{
    uint64_t key = hash_word(process, (uintptr_t)function->module);
    uint64_t known = number_map_get(&classifier->modules, key);
    enum frame_owner owner =
        known ? (enum frame_owner)(known - 1) : module_owner(classifier, process, function->module);
    number_map_set(&classifier->modules, key, owner + 1);
    const struct runtime_insides *insides = insides_of(classifier->profile, process);
    if (owner != OWNER_RUNTIME)
        return owner;
    if (has_prefix(function->name, insides->gc_functions))
        return OWNER_GC;
    return has_prefix(function->name, insides->compiler_functions) ? OWNER_COMPILER : OWNER_RUNTIME;
}

static enum frame_owner owner_of(struct classifier *classifier, const struct profile_frame *frame)
{
    static const enum frame_owner by_role[] = {
        [ROLE_FUNCTION] = OWNER_PROGRAM,        [ROLE_HELPER] = OWNER_RUNTIME,
        [ROLE_INTERPRETER] = OWNER_INTERPRETER, [ROLE_CUT] = OWNER_CUT,
        [ROLE_WAITING] = OWNER_WAITING,
    };
    const struct profile_symbol *symbol = &classifier->profile->symbols.items[frame->symbol];
    const struct profile_function *function =
        &classifier->profile->functions.items[symbol->function];
    if (symbol->kind == FRAME_JIT || symbol->role != ROLE_FUNCTION)
        return by_role[symbol->role];
    if (symbol->kind == FRAME_NATIVE && function->module)
        return native_owner(classifier, frame->process, function);
    return symbol->kind == FRAME_KERNEL ? OWNER_KERNEL : OWNER_UNKNOWN;
}

static const char **find_programs(const struct profile *profile)
{
    const char **programs = xcalloc(profile->processes.count, sizeof *programs);
    for (uint32_t i = 0; i < profile->stacks.count; i++) {
        if (profile->stacks.items[i].caller != PROFILE_NONE)
            continue;
        const struct profile_function *root =
            &profile->functions.items[profile_stack_symbol(profile, i)->function];
        if (root->module && !has_prefix(path_base_name(root->module), system_files))
            programs[profile_stack_frame(profile, i)->process] = root->module;
    }
    return programs;
}

/* A VM that declares its guest may be any file. It is the one that calls the guest's functions. */
static const char **find_interpreters(const struct profile *profile)
{
    const char **interpreters = xcalloc(profile->processes.count, sizeof *interpreters);
    for (uint32_t i = 0; i < profile->stacks.count; i++) {
        const struct profile_frame *frame = profile_stack_frame(profile, i);
        uint32_t caller = profile->stacks.items[i].caller;
        if (caller == PROFILE_NONE || interpreters[frame->process] ||
            !code_address_is_made_up(frame->address) ||
            profile_stack_symbol(profile, i)->kind != FRAME_JIT ||
            runtime_is_read(profile->processes.items[frame->process].runtime))
            continue;
        const struct profile_symbol *symbol = profile_stack_symbol(profile, caller);
        if (symbol->kind == FRAME_NATIVE)
            interpreters[frame->process] = profile->functions.items[symbol->function].module;
    }
    return interpreters;
}

uint8_t *activity_frame_owners(const struct profile *profile)
{
    struct classifier classifier = {profile, .programs = find_programs(profile),
                                    .interpreters = find_interpreters(profile)};
    uint8_t *owners = xcalloc(profile->frames.count, sizeof *owners);
    uint32_t *last_frames = xcalloc(profile->symbols.count, sizeof *last_frames); /* plus one */
    for (uint32_t i = 0; i < profile->frames.count; i++) {
        const struct profile_frame *frame = &profile->frames.items[i];
        uint32_t last = last_frames[frame->symbol];
        bool is_known = last && profile->frames.items[last - 1].process == frame->process;
        owners[i] = is_known ? owners[last - 1] : (uint8_t)owner_of(&classifier, frame);
        last_frames[frame->symbol] = i + 1;
    }
    free(last_frames);
    free(classifier.programs);
    free(classifier.interpreters);
    number_map_free(&classifier.modules);
    return owners;
}

bool activity_is_users_own(const struct profile *profile, uint32_t frame)
{
    const struct profile_frame *own = &profile->frames.items[frame];
    const struct runtime_insides *insides = insides_of(profile, own->process);
    const char *file = profile->functions.items[profile->symbols.items[own->symbol].function].file;
    if (!file || has_prefix(file, insides->library_sources))
        return false;
    return !insides->package_folder || !strstr(file, insides->package_folder);
}

enum activity activity_of_thread(const struct profile *profile, const struct profile_thread *thread)
{
    const struct runtime_insides *insides = insides_of(profile, thread->process);
    if (has_prefix(thread->name, insides->gc_threads))
        return ACTIVITY_GC;
    return has_prefix(thread->name, insides->compiler_threads) ? ACTIVITY_COMPILER
                                                               : ACTIVITY_PROGRAM;
}
