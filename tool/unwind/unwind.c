/* Walks a stack. Each frame is tried by its tables, then as code with no frame, then by its frame
 * pointer; the first way that leads up the stack to executable code is taken. */
#include "unwind/unwind.h"

#include <string.h>

#include "model/code.h"
#include "unwind/cursor.h"

#define ABI_64 2

static bool load_sample(const struct unwind_cpu *cpu, const struct unwind_sample *sample,
                        struct unwind_state *state)
{
    *state = (struct unwind_state){.stack = sample->stack, .stack_size = sample->stack_size};
    for (size_t number = 0; number < cpu->register_count; number++) {
        uint64_t bit = UINT64_C(1) << cpu->perf_number[number];
        if (!(sample->register_mask & bit))
            continue;
        size_t place = (size_t)__builtin_popcountll(sample->register_mask & (bit - 1));
        memcpy(&state->registers[number], (const uint8_t *)sample->registers + 8 * place, 8);
        state->known |= UINT64_C(1) << number;
    }
    state->stack_start = state->registers[cpu->sp];
    return (state->known >> cpu->pc & 1) && (state->known >> cpu->sp & 1);
}

static void place_frame(const struct unwind_cursor *cursor, struct unwind_frame *frame,
                        bool interrupted)
{
    frame->interrupted = interrupted;
    frame->address = frame->state.registers[cursor->cpu->pc] - !interrupted;
    frame->place = (struct unwind_place){0};
    cursor->locate(cursor->context, frame->address, &frame->place);
}

static bool try_rule(const struct unwind_cursor *cursor, const struct unwind_rule *rule,
                     struct unwind_frame *callee, struct unwind_frame *caller)
{
    const struct unwind_cpu *cpu = cursor->cpu;
    if (!unwind_apply(cpu, rule, &callee->state, &caller->state))
        return false;
    const uint64_t *before = callee->state.registers, *after = caller->state.registers;
    /* Only a leaf with its return address in a register takes no room on the stack. */
    bool rises = after[cpu->sp] > before[cpu->sp] ||
                 (after[cpu->sp] == before[cpu->sp] && callee->interrupted &&
                  after[cpu->pc] != before[cpu->pc]);
    if (!rises && !rule->is_signal)
        return false;
    place_frame(cursor, caller, rule->is_signal);
    return caller->place.kind != UNWIND_NOWHERE;
}

static bool try_without_tables(const struct unwind_cursor *cursor, struct unwind_frame *callee,
                               struct unwind_frame *caller)
{
    const struct unwind_cpu *cpu = cursor->cpu;
    const uint64_t *registers = callee->state.registers;
    struct unwind_draft draft;
    if (callee->interrupted &&
        unwind_frameless_rule(cpu, &callee->place, registers[cpu->pc], &draft) &&
        try_rule(cursor, &draft.rule, callee, caller))
        return true;
    if (registers[cpu->fp] < registers[cpu->sp] || registers[cpu->fp] % 8 != 0)
        return false;
    unwind_frame_pointer_rule(cpu, &callee->place, &draft);
    return try_rule(cursor, &draft.rule, callee, caller);
}

/* Gives false, with the reason, if there is no caller. */
static bool find_caller(const struct unwind_cursor *cursor, struct unwind_frame *callee,
                        struct unwind_frame *caller, enum unwind_end *end)
{
    const struct unwind_rule *rule =
        unwind_table_rule(cursor->unwinder, cursor->cpu, &callee->place, callee->address);
    callee->state.ran_off = false;
    if (rule && rule->is_outermost) {
        *end = UNWIND_WHOLE;
        return false;
    }
    if (rule) {
        callee->address += rule->is_signal && !callee->interrupted; /* nothing called it */
        caller->state.registers[cursor->cpu->pc] = 1;
        if (try_rule(cursor, rule, callee, caller))
            return true;
        /* Coroutines and some thread libraries end a stack with a return address of 0. */
        if (callee->state.ran_off || caller->state.registers[cursor->cpu->pc] == 0) {
            *end = callee->state.ran_off ? UNWIND_STACK_CUT : UNWIND_WHOLE;
            return false;
        }
    }
    /* A compiler's tables are right, so after them a frame pointer could only mislead. */
    bool is_native = callee->place.kind == UNWIND_NATIVE;
    if (!(rule && is_native) && try_without_tables(cursor, callee, caller))
        return true;
    if (callee->state.ran_off)
        *end = UNWIND_STACK_CUT;
    else if (rule)
        *end = UNWIND_BAD_RULES;
    else
        *end = is_native ? UNWIND_NO_RULES : UNWIND_JIT_NO_RULES;
    return false;
}

bool unwind_begin(struct unwind_cursor *cursor, const struct unwind_sample *sample)
{
    cursor->cpu = unwind_cpu(sample->machine);
    cursor->frame = &cursor->frames[0];
    if (!cursor->cpu || sample->abi != ABI_64 ||
        !load_sample(cursor->cpu, sample, &cursor->frame->state))
        return false;
    place_frame(cursor, cursor->frame, true);
    return true;
}

bool unwind_next(struct unwind_cursor *cursor, uint64_t *address, enum unwind_end *end)
{
    struct unwind_frame *callee = cursor->frame;
    cursor->frame = &cursor->frames[callee == &cursor->frames[0]];
    bool found = find_caller(cursor, callee, cursor->frame, end);
    *address = callee->address;
    return found;
}

void unwind_resume(struct unwind_cursor *cursor)
{
    place_frame(cursor, cursor->frame, false);
}

void unwind(struct unwinder *unwinder, const struct unwind_sample *sample, unwind_locate_fn *locate,
            void *context, struct unwind_stack *stack)
{
    struct unwind_cursor cursor = {.unwinder = unwinder, .locate = locate, .context = context};
    bool more = unwind_begin(&cursor, sample);
    stack->count = 0;
    stack->end = more ? UNWIND_TOO_DEEP : UNWIND_NO_REGISTERS;
    while (more && stack->count < UNWIND_DEPTH_MAX)
        more = unwind_next(&cursor, &stack->addresses[stack->count++], &stack->end);
}

void unwind_place_code(const struct code *code, struct unwind_place *place)
{
    const struct code_detail *detail = code_detail(code);
    place->kind = UNWIND_JIT;
    place->start = code->start;
    place->size = code->length;
    place->bytes = detail->bytes;
    place->tables = detail->unwinding.eh_frame;
    place->tables_size = detail->unwinding.size + detail->unwinding.header_size;
    place->header_size = detail->unwinding.header_size;
}

bool unwind_lacks_frame(struct unwinder *unwinder, uint16_t machine,
                        const struct unwind_place *place, uint64_t address)
{
    const struct unwind_cpu *cpu = unwind_cpu(machine);
    const struct unwind_rule *rule = cpu ? unwind_table_rule(unwinder, cpu, place, address) : NULL;
    if (!rule || rule->cfa.how != UNWIND_REGISTER_PLUS || rule->cfa.base != cpu->sp)
        return false;
    /* On AArch64, tables often go on counting from sp after the frame has been set up. */
    for (size_t i = 0; machine == EM_AARCH64 && i < rule->step_count; i++)
        if (rule->steps[i].target == cpu->fp)
            return false;
    return true;
}

const char *unwind_explain(enum unwind_end end, bool walked)
{
    if (walked && end == UNWIND_NO_REGISTERS)
        return "they are of 32-bit code, where only frame pointers are followed";
    if (walked && end == UNWIND_STACK_CUT)
        return "they are deeper than the 60 KiB that a sample can copy, or go on in another stack";
    if (walked && end == UNWIND_JIT_NO_RULES)
        return "they stop in JIT code with no unwinding record and no frame pointer; have the JIT "
               "keep frame pointers, or give jitscope frame notes";
    switch (end) {
    case UNWIND_NO_REGISTERS:
        return "they have no user registers, or are not from 64-bit x86 or Arm code; "
               "record with --call-graph fp";
    case UNWIND_STACK_CUT:
        return "the copy of the stack was too short; record with --call-graph dwarf,61440, or "
               "with --call-graph fp if all the code keeps frame pointers";
    case UNWIND_JIT_NO_RULES:
        return "they stop in JIT code with no unwinding record and no frame pointer; use python "
               "-X perf_jit, node --perf-prof-unwinding-info or java -XX:+PreserveFramePointer, "
               "or give jitscope frame notes";
    case UNWIND_NO_RULES:
        return "they stop in native code whose file is missing, or has no unwinding tables and no "
               "frame pointer; restore the file, or build it with -fasynchronous-unwind-tables";
    case UNWIND_BAD_RULES:
        return "the last function's unwinding tables lead to no caller; correct its frame notes "
               "or its CFI directives";
    case UNWIND_RUNTIME_STUCK:
        return "the runtime's frames could not be read, as happens while one is half built or just "
               "before the process ends";
    case UNWIND_TOO_DEEP:
        return "they have more than 1024 frames, of which the innermost are kept";
    default:
        return "they are whole";
    }
}
