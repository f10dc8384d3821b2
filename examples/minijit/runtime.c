/* What generated code calls on: compiling, moving up a tier, printing and errors. */
#include <inttypes.h>
#include <stdio.h>
#include <time.h>

#include "vm.h"

enum {
    STACK_BYTES = 1 << 20
};

/* ---- Tiers ---- */

static int64_t nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

static void compile(struct vm *vm, int function, enum tier tier)
{
    int64_t began = nanoseconds();
    struct compiled compiled = compile_function(vm, function, tier);
    cache_add(vm, &compiled);
    free_assembler(&compiled.as);
    int64_t duration = nanoseconds() - began;
    jitscope_counter_observe(vm->compile_time, duration);
    /* The address gives the event its name, tier and position. */
    struct jitscope_compiler_event event = {
        .size = sizeof event,
        .kind = JITSCOPE_COMPILED,
        .address = (uintptr_t)table_get(&vm->table, function),
        .duration = (uint64_t)duration,
        .reason = tier == TIER_OPTIMISED                 ? "it is hot"
                  : vm->states[function].compiled_before ? "called after its eviction"
                                                         : "its first call",
    };
    jitscope_add_event(vm->scope, &event);

    vm->states[function].compiled_before = true;
    vm->states[function].optimised = tier == TIER_OPTIMISED;
    vm->stats.compiled++;
    vm->stats.optimised += tier == TIER_OPTIMISED;
}

/* Before a function has run, only a loaded profile can have made it hot. */
static enum tier first_tier(struct vm *vm, int function)
{
    if (vm->always_optimise)
        return TIER_OPTIMISED;
    if (vm->never_optimise || vm->states[function].compiled_before)
        return TIER_BASELINE;
    profile_read_counts(vm, function);
    for (int block = 0; block < vm->program.functions[function].block_count; block++)
        if (vm->states[function].counts[block] >= HOT_COUNT)
            return TIER_OPTIMISED;
    return TIER_BASELINE;
}

static uint8_t *find_entry(struct vm *vm, int function)
{
    if (!table_get(&vm->table, function))
        compile(vm, function, first_tier(vm, function));
    return table_get(&vm->table, function);
}

/* ---- Helpers: each gets the index of the instruction that calls it, and one value ---- */

typedef intptr_t helper_fn(struct vm *vm, int origin, int64_t value);

static intptr_t resolve(struct vm *vm, int origin, int64_t value)
{
    const struct instruction *call = &vm->program.code[origin];
    int64_t callee = call->op == OP_CALL ? call->value : value;
    check_call(&vm->program, call, callee);
    return (intptr_t)find_entry(vm, (int)callee);
}

/* A hot function joins the queue, while its profile ripens. When it is found hot again, all that
 * wait are optimised. Calls that are under way finish in the old code. */
static intptr_t hot(struct vm *vm, int origin, int64_t unused)
{
    (void)unused;
    int function = vm->program.code[origin].function;
    struct function_state *state = &vm->states[function];
    if (state->optimised || vm->never_optimise)
        return 0;
    if (!state->queued) {
        state->queued = true;
        vm->queue[vm->queue_length++] = function;
        return 0;
    }
    while (vm->queue_length > 0) {
        int next = vm->queue[--vm->queue_length];
        vm->states[next].queued = false;
        compile(vm, next, TIER_OPTIMISED);
    }
    return 0;
}

static intptr_t print(struct vm *vm, int origin, int64_t value)
{
    (void)vm, (void)origin;
    printf("%" PRId64 "\n", value);
    return fflush(stdout);
}

static intptr_t record(struct vm *vm, int origin, int64_t value)
{
    const struct instruction *ins = &vm->program.code[origin];
    if (ins->op == OP_RECORD_TARGET) /* the site takes an address; the call comes next */
        value = resolve(vm, origin + 1, value);
    jitscope_site_record(profile_site(vm, ins), (uint64_t)value);
    return 0;
}

static intptr_t division_by_zero(struct vm *vm, int origin, int64_t unused)
{
    (void)unused;
    fail_at(vm->program.file, vm->program.code[origin].at, "division by zero");
}

static intptr_t stack_overflow(struct vm *vm, int origin, int64_t unused)
{
    (void)unused;
    const struct function *function = &vm->program.functions[vm->program.code[origin].function];
    fail_at(vm->program.file, function->at, "stack overflow in '%s'", function->name);
}

/* ---- Stubs ---- */

static const struct {
    const char *name;
    helper_fn *helper;
} stubs[STUB_COUNT] = {
    [STUB_RESOLVE] = {"resolve_stub", resolve},
    [STUB_HOT] = {"hot_stub", hot},
    [STUB_PRINT] = {"print_stub", print},
    [STUB_RECORD] = {"record_stub", record},
    [STUB_DIVISION_BY_ZERO] = {"division_by_zero_stub", division_by_zero},
    [STUB_STACK_OVERFLOW] = {"stack_overflow_stub", stack_overflow},
};

/* Gives the code a page of its own, and frees the assembler. */
static uint8_t *install(struct vm *vm, struct assembler *as, const char *name,
                        enum jitscope_kind kind)
{
    enum {
        PAGE = 4096
    };
    uint8_t *page = map_code_memory(PAGE);
    copy_code(page, as->bytes, as->size);
    struct jitscope_code code = {
        .size = sizeof code,
        .start = (uintptr_t)page,
        .length = as->size,
        .name = name,
        .kind = kind,
        .notes = as->notes,
        .spare = (uint32_t)(PAGE - as->size),
    };
    jitscope_add_code(vm->scope, &code);
    free_assembler(as);
    return page;
}

static void make_enter_stub(struct vm *vm)
{
    struct assembler as = {.notes = jitscope_notes_new(vm->scope)};
    struct frame frame = begin_frame(&as, true, LOCAL_COUNT + 1, 0);
    cpu_move(&as, VM, ARG0);
    cpu_move(&as, ACC, ARG1);
    cpu_call(&as);
    end_frame(&as, &frame);
    vm->enter = (enter_fn *)(uintptr_t)install(vm, &as, "enter_stub", JITSCOPE_KIND_TRAMPOLINE);
}

/* One blob, which named ranges split into symbols. Each stub picks its helper and jumps to the
 * part that calls it. That part comes last, since only the last range has spare space after it. */
static void make_helper_stubs(struct vm *vm)
{
    struct assembler as = {.notes = jitscope_notes_new(vm->scope)};
    size_t offsets[STUB_COUNT], jumps[STUB_COUNT];
    for (int stub = 0; stub < STUB_COUNT; stub++) {
        offsets[stub] = as.size;
        jitscope_notes_range(as.notes, as.size, stubs[stub].name);
        cpu_constant(&as, ARG3, (intptr_t)stubs[stub].helper);
        jumps[stub] = cpu_jump(&as, ALWAYS);
    }
    for (int stub = 0; stub < STUB_COUNT; stub++)
        cpu_link(&as, jumps[stub], as.size);

    jitscope_notes_range(as.notes, as.size, "call_helper_stub");
    struct frame frame = begin_frame(&as, true, 0, 0);
    cpu_move(&as, ACC, SP);
    cpu_store(&as, VM, offsetof(struct vm, stub_frame), ACC);
    cpu_move(&as, ARG0, VM);
    cpu_move(&as, ACC, ARG3);
    cpu_call(&as);
    end_frame(&as, &frame);

    uint8_t *start = install(vm, &as, "stubs", JITSCOPE_KIND_STUB);
    for (int stub = 0; stub < STUB_COUNT; stub++)
        vm->stubs[stub] = start + offsets[stub];
}

void runtime_start(struct vm *vm)
{
    make_enter_stub(vm);
    make_helper_stubs(vm);
}

void run_main(struct vm *vm)
{
    vm->stack_limit = (uintptr_t)__builtin_frame_address(0) - STACK_BYTES;
    vm->enter(vm, find_entry(vm, vm->program.main));
    vm->stub_frame = NULL;
    jitscope_counter_add(vm->runs, 1);
}
