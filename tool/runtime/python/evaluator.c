#include "runtime/python/evaluator.h"

#include <stdlib.h>

enum {
    MAX_CALL_SITES = 256,
    MAX_JIT_FRAME_WORDS = 64,
    MAX_FRAME_BYTES = 4096 /* of the evaluator */
};

static void add_part(void *context, const char *name, uint64_t address, uint64_t size)
{
    (void)name;
    struct python_evaluator *evaluator = context;
    *vec_push(&evaluator->parts) = (struct python_span){address, size};
}

void python_evaluator_init(struct python_evaluator *evaluator, struct module *module, int minor)
{
    *evaluator = (struct python_evaluator){.minor = minor};
    evaluator->text.start = module_section(module, ".text", &evaluator->text.size);
    module_visit(module, true, "_PyEval_EvalFrameDefault", add_part, evaluator);
    module_visit(module, false, "_PyEval_EvalFrameDefault.", add_part, evaluator);
}

void python_evaluator_free(struct python_evaluator *evaluator)
{
    free(evaluator->parts.items);
    number_map_free(&evaluator->call_sites);
}

static bool holds(const struct python_evaluator *evaluator, uint64_t address)
{
    for (size_t i = 0; i < evaluator->parts.count; i++)
        if (python_span_holds(evaluator->parts.items[i], address))
            return true;
    return false;
}

bool python_evaluator_at(struct python_evaluator *evaluator, const struct walk *walk, size_t index)
{
    uint64_t address = walk->frames[index].address;
    if (evaluator->minor >= 11 || index + 1 == walk->count)
        return holds(evaluator, address);
    /* Before 3.11 no frame of it may be missed, since they are counted. A stripped file has no
     * symbol for its cold part, but that is called from the same places as the rest. */
    uint64_t site = walk->frames[index + 1].address;
    if (!holds(evaluator, address))
        return number_map_get(&evaluator->call_sites, site) != 0;
    if (evaluator->call_sites.items.count < MAX_CALL_SITES)
        number_map_set(&evaluator->call_sites, site, 1);
    return true;
}

size_t python_evaluator_next(struct python_evaluator *evaluator, const struct walk *walk,
                             size_t index)
{
    while (index < walk->count && !python_evaluator_at(evaluator, walk, index))
        index++;
    return index;
}

/* Returns through the address at `slot`. Code that keeps a frame pointer saved it just below. */
static enum walk_step return_through(struct walk *walk, uint64_t slot, bool saved_fp)
{
    uint64_t *registers = walk->registers;
    if (!walk_read(walk, slot, &registers[WALK_PC]))
        return STEP_STUCK;
    if (saved_fp)
        walk_read(walk, slot - 8, &registers[WALK_FP]);
    registers[WALK_SP] = slot + 8;
    walk->interrupted = false;
    return STEP_CALLER;
}

/* A trampoline only calls the evaluator. Its name in CPython's map would repeat the function. */
static enum walk_step step_trampoline(const struct memory *memory, struct walk *walk)
{
    static const uint8_t frameless[] = {0xff, 0xd1, 0x48, 0x83, 0xc4, 0x08, 0xc3};
    static const uint8_t framed[] = {0xff, 0xd1, 0x5d, 0xc3};
    uint8_t code[sizeof frameless];
    if (!memory_read(memory, walk->registers[WALK_PC] - 2, code, sizeof code))
        return STEP_NOT_MINE;
    bool saved_fp = memcmp(code, framed, sizeof framed) == 0;
    if (!saved_fp && memcmp(code, frameless, sizeof frameless) != 0)
        return STEP_NOT_MINE;
    return return_through(walk, walk->registers[WALK_SP] + 8, saved_fp);
}

/* The JIT's code has neither unwinding tables nor a frame pointer, but only the evaluator calls it,
 * and its frames are small. The code of another JIT is called from a file of its own. */
static enum walk_step step_jit(const struct python_evaluator *evaluator, struct walk *walk)
{
    uint64_t slot = walk->registers[WALK_SP], word;
    for (int i = 0; i < MAX_JIT_FRAME_WORDS && walk_read(walk, slot, &word); i++, slot += 8) {
        if (holds(evaluator, word)) {
            walk_push(walk, PYTHON_JIT_FRAME);
            /* Some builds leave the evaluator's frame pointer in its register. */
            return return_through(walk, slot, walk->registers[WALK_FP] - slot > MAX_FRAME_BYTES);
        }
        if (!python_span_holds(evaluator->text, word) && walk->owner(walk, word) == WALK_FILE)
            break;
    }
    return STEP_NOT_MINE;
}

enum walk_step python_evaluator_step(struct python_evaluator *evaluator,
                                     const struct memory *memory, struct walk *walk)
{
    uint64_t address = walk_address(walk);
    evaluator->has_registers &= walk->count > 0;
    if (!evaluator->has_registers && holds(evaluator, address)) {
        memcpy(evaluator->registers, walk->registers, sizeof walk->registers);
        evaluator->has_registers = true;
    }
    if (evaluator->minor < 12 || python_span_holds(evaluator->text, address) ||
        walk->owner(walk, address) != WALK_ANONYMOUS)
        return STEP_NOT_MINE;
    enum walk_step step = walk->interrupted ? STEP_NOT_MINE : step_trampoline(memory, walk);
    return step == STEP_NOT_MINE && evaluator->minor >= 13 ? step_jit(evaluator, walk) : step;
}
