/* Block counters and value sites. The optimiser reads them back, and LLVM's tools read the files.
 */
#include <stdlib.h>

#include "vm.h"

/* An old profile still fits a function whose constants or layout have changed. */
static uint64_t hash_shape(const struct program *program, const struct function *function)
{
    uint64_t hash = (uint64_t)function->length;
    for (int i = 0; i < function->length; i++)
        hash = hash_bytes(hash, &program->code[function->first + i].op, sizeof(enum opcode));
    return hash;
}

static void make_profile(struct vm *vm, const struct function *function,
                         struct function_state *state)
{
    uint32_t count = (uint32_t)function->block_count;
    struct jitscope_region *regions = allocate(count, sizeof *regions);
    for (uint32_t i = 0; i < count; i++) {
        const struct block *block = &function->blocks[i];
        regions[i] = (struct jitscope_region){i, block->start.line, block->start.column,
                                              block->end.line, block->end.column};
    }
    struct jitscope_profile_opts opts = {
        .size = sizeof opts,
        .name = function->name,
        .hash = hash_shape(&vm->program, function),
        .counter_count = count,
        .call_sites = (uint32_t)function->call_sites,
        .value_sites = (uint32_t)function->division_sites,
        .file = vm->program.file,
        .regions = regions,
        .region_count = count,
    };
    check(jitscope_profile_get(vm->scope, &opts, &state->profile), "profile", function->name);
    free(regions);
    /* With jitscope compiled away there is no profile, and the code counts into the second half. */
    state->counts = allocate(2 * (size_t)count, sizeof *state->counts);
    state->counters =
        state->profile ? jitscope_profile_counters(state->profile) : state->counts + count;
}

/* Every function gets a profile now, so that coverage shows those that never run. */
void profile_start(struct vm *vm)
{
    for (int i = 0; i < vm->program.function_count; i++)
        make_profile(vm, &vm->program.functions[i], &vm->states[i]);

    static const char *const outputs[] = {"profraw", "proftext", "coverage"};
    for (size_t i = 0; i < sizeof outputs / sizeof *outputs; i++) {
        struct jitscope_status status = {.size = sizeof status};
        vm->exact |= jitscope_output_status(vm->scope, outputs[i], &status) == 0;
    }
}

void profile_stop(struct vm *vm)
{
    for (int i = 0; i < vm->program.function_count; i++)
        free(vm->states[i].counts);
}

void profile_read_counts(struct vm *vm, int function)
{
    jitscope_profile_read(vm->states[function].profile, vm->states[function].counts,
                          (size_t)vm->program.functions[function].block_count);
}

struct jitscope_site *profile_site(const struct vm *vm, const struct instruction *ins)
{
    return jitscope_profile_site(vm->states[ins->function].profile,
                                 ins->op == OP_RECORD_DIVISOR ? JITSCOPE_SITE_VALUE
                                                              : JITSCOPE_SITE_CALL,
                                 (uint32_t)ins->value);
}

int profile_targets(const struct vm *vm, const struct instruction *call, int targets[MAX_TARGETS])
{
    struct jitscope_value values[MAX_TARGETS] = {0};
    uint64_t total = 0;
    jitscope_site_read(profile_site(vm, call), values, MAX_TARGETS, &total);

    int count = 0;
    for (int i = 0; i < MAX_TARGETS; i++)
        for (int function = 0; function < vm->program.function_count; function++)
            if (values[i].profile == vm->states[function].profile && values[i].count > total / 4)
                targets[count++] = function;
    return count;
}
