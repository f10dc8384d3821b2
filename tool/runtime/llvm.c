/* Programs that use LLVM's JITs, numba among them. */
#include <stdlib.h>

#include "base/memory.h"
#include "runtime/gdb_list.h"
#include "runtime/reader.h"
#include "runtime/runtime.h"

#define DESCRIPTOR "__jit_debug_descriptor"

struct llvm_process {
    struct reader_process *process;
    struct gdb_list *list;
};

/* Any program may keep such a list, but a host of our library has better names. */
static void *open_list(struct reader_process *process, struct module *module)
{
    uint64_t size = 0;
    if (module_section(module, ".note.jitscope", &size))
        return NULL;
    uint64_t descriptor = module_export(module, DESCRIPTOR, NULL);
    if (!descriptor)
        descriptor = module_symbol(module, DESCRIPTOR, NULL);
    if (!descriptor)
        return NULL;
    struct llvm_process *state = xmalloc(sizeof *state);
    *state =
        (struct llvm_process){process, gdb_list_new(&process->memory, process->log, descriptor)};
    return state;
}

static void tick(void *state)
{
    gdb_list_expire(((struct llvm_process *)state)->list);
}

/* A process's own dump may have lines, which ours would replace. */
static void name_frames(void *context, struct walk *walk)
{
    struct llvm_process *state = context;
    for (size_t i = 0; i < walk->count; i++) {
        uint64_t address = walk->frames[i].address;
        if (walk->owner(walk, address) == WALK_ANONYMOUS &&
            !state->process->is_in_own_dump(state->process, address))
            gdb_list_log(state->list, address);
    }
}

static void close_list(void *state)
{
    gdb_list_free(((struct llvm_process *)state)->list);
    free(state);
}

static const struct runtime_reader reader = {.names_only = true,
                                             .open = open_list,
                                             .tick = tick,
                                             .finish = name_frames,
                                             .close = close_list};

const struct runtime llvm_runtime = {
    .name = "LLVM",
    .files = {"lli", "lli-[0-9]*", "libLLVM*.so*", "libllvmlite.so"},
    /* The listener would otherwise leave folders in ~/.debug/jit. */
    .settings = {{"JITDUMPDIR", "{scratch}", .merge = RUNTIME_DEFAULT}},
    .reader = &reader,
    .unnamed_remedy = "have the program register LLVM's PerfJITEventListener (lli does with "
                      "-jit-kind=mcjit; PostgreSQL with jit_profiling_support=on)",
    .stack_remedy = "give the generated functions the attribute \"frame-pointer\"=\"all\"",
};
