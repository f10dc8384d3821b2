#include "runtime/node/frames.h"

#include <stdlib.h>

#include "base/index.h"
#include "base/number.h"
#include "runtime/node/blocks.h"
#include "runtime/node/bytecode.h"
#include "runtime/node/code.h"
#include "runtime/node/collections.h"
#include "runtime/node/instructions.h"
#include "runtime/node/safepoints.h"

enum {                  /* from rbp */
    FRAME_CONTEXT = -8, /* other frames have an even number here */
    FRAME_CLOSURE = -16,
    FRAME_BYTECODE = -32,
    FRAME_OFFSET = -40,
    FRAME_REGEXP = 32
};

enum {
    PAGE_BYTES = 4096,
    BUILTIN_STEPS = 400,
    PROLOGUE_BYTES = 160,
    PROLOGUE_STEPS = 32,
    EPILOGUE_STEPS = 8,
    MOST_SEARCHED_WORDS = 32
};

/* One slot of a cache that keeps the last answer for each hash. */
struct memo {
    uint64_t key, stamp;
    struct x64_return place;
};

struct abandoned {
    uint64_t exit, identity;
    uint32_t call_end;
};

struct v8_frames {
    struct code_log *log;
    struct range text;
    struct v8_blocks blocks;
    struct v8_heap heap;
    struct v8_collections collections;
    struct v8_builtins builtins;
    struct v8_functions functions;
    struct v8_bytecodes bytecodes;
    struct v8_codes codes;

    struct memo returns[8192];       /* by the offset among the builtins */
    struct memo calls[8192];         /* return addresses in logged code, by the heap's generation */
    struct memo strangers[512];      /* pages that are not V8's */
    struct abandoned abandoned[256]; /* for samples that are read after the code is gone */
    size_t handler_frames;     /* the frames of a walk so far, if the last is a running handler */
    size_t deoptimizer_frames; /* the same, if the last was called by an exit */
};

static struct memo *memo_for(struct memo *memos, size_t count, uint64_t key)
{
    return &memos[hash_word(0, key) % count];
}

#define MEMO_FOR(memos, key) memo_for(memos, COUNT_OF(memos), key)

/* 0 if the copy of the stack does not have it. */
static uint64_t frame_word(struct walk *walk, int offset)
{
    uint64_t word, address = walk->registers[WALK_FP] + (uint64_t)offset;
    return address >= walk->registers[WALK_SP] && walk_read(walk, address, &word) ? word : 0;
}

/* ---- Callers ---- */

static enum walk_step return_to(struct walk *walk, uint64_t pc, uint64_t sp)
{
    walk->registers[WALK_PC] = pc;
    walk->registers[WALK_SP] = sp;
    return STEP_CALLER;
}

static enum walk_step leave_frame(struct walk *walk)
{
    uint64_t fp = walk->registers[WALK_FP], pc;
    if (fp + 8 <= walk->registers[WALK_SP] || !walk_read(walk, fp + 8, &pc) ||
        !walk_read(walk, fp, &walk->registers[WALK_FP]))
        return STEP_STUCK;
    return return_to(walk, pc, fp + 16);
}

static bool is_return_address(const struct v8_frames *frames, struct walk *walk, uint64_t address)
{
    uint8_t before[8];
    return walk->owner(walk, address) != WALK_NOTHING &&
           memory_read(frames->heap.memory, address - sizeof before, before, sizeof before) &&
           x64_ends_with_call(before);
}

/* For code that has no frame, and has pushed an unknown number of arguments. */
static enum walk_step search_return(const struct v8_frames *frames, struct walk *walk)
{
    uint64_t at = walk->registers[WALK_SP], word;
    for (int i = 0; i < MOST_SEARCHED_WORDS && at < walk->registers[WALK_FP]; i++, at += 8)
        if (walk_read(walk, at, &word) && is_return_address(frames, walk, word))
            return return_to(walk, word, at + 8);
    return leave_frame(walk);
}

static enum walk_step leave(const struct v8_frames *frames, struct walk *walk,
                            struct x64_return place)
{
    uint64_t sp = walk->registers[WALK_SP], pc = 0;
    if (place.place == X64_IN_FRAME || (place.place != X64_ON_STACK && !walk->interrupted))
        return leave_frame(walk);
    if (place.place == X64_ON_STACK && walk_read(walk, sp + place.where, &pc))
        sp += place.where + 8;
    if (place.place == X64_IN_REGISTER) { /* the walker wants a higher sp; V8 goes by rbp alone */
        pc = walk->registers[place.where];
        sp++;
    }
    if (walk->owner(walk, pc) != WALK_NOTHING)
        return return_to(walk, pc, sp);
    return walk->interrupted ? search_return(frames, walk) : leave_frame(walk);
}

/* ---- Interpreted frames ---- */

static void push_unknown(struct v8_frames *frames, struct walk *walk, const char *name,
                         enum jitscope_kind kind)
{
    struct logged_function function = {.symbol = name, .kind = kind};
    walk_push(walk, code_log_position(frames->log, &function, 0,
                                      "V8 moved the function before it could be read"));
}

/* False if the frame is not yet complete, or is one that the builtin made for a call of its own. */
static bool push_bytecode(struct v8_frames *frames, struct walk *walk, enum v8_tier tier)
{
    struct v8_interpreted frame = {.closure = frame_word(walk, FRAME_CLOSURE),
                                   .bytecode = frame_word(walk, FRAME_BYTECODE),
                                   .tier = tier};
    if (!frame.bytecode || !v8_is_object(frame_word(walk, FRAME_CONTEXT)))
        return false;
    if (tier == V8_IGNITION) {
        frame.saved_offset = frame_word(walk, FRAME_OFFSET) >> 32;
        if (walk->count > 0 && walk->count == frames->handler_frames)
            frame.live_offset = walk->registers[WALK_R9];
    }
    uint64_t address = v8_bytecode_address(&frames->bytecodes, &frame);
    if (address)
        walk_push(walk, address);
    else
        push_unknown(frames, walk, "[unknown JavaScript]", JITSCOPE_KIND_FUNCTION);
    return true;
}

/* ---- Compiled code ---- */

static const struct v8_code *find_code(struct v8_frames *frames, struct walk *walk,
                                       uint64_t address)
{
    const struct v8_code *code = v8_code_known(&frames->codes, address);
    if (code)
        return code;
    bool ran_off = walk->ran_off;
    struct v8_clues clues = {{frame_word(walk, FRAME_CLOSURE), walk->registers[WALK_RDI]},
                             frame_word(walk, FRAME_REGEXP)};
    walk->ran_off = ran_off;
    return v8_code_find(&frames->codes, address, &clues);
}

static void push_code(struct v8_frames *frames, struct walk *walk, const struct v8_code *code,
                      uint64_t address)
{
    if (code->identity)
        walk_push(walk, address);
    else if (code->is_regexp)
        push_unknown(frames, walk, "RegExp:[unknown]", JITSCOPE_KIND_REGEXP);
    else
        push_unknown(frames, walk, "[unknown JavaScript]", JITSCOPE_KIND_FUNCTION);
}

/* Compiled code has a frame everywhere but in its prologue and epilogues. */
static struct x64_return find_return_in_code(const struct v8_frames *frames,
                                             const struct v8_code *code, uint64_t pc)
{
    uint8_t bytes[PROLOGUE_BYTES];
    uint64_t offset = pc - code->place.start;
    if (offset < code->frame_from || (code->wasm.object && code->wasm.kind == V8_WASM_JUMP_TABLE))
        return (struct x64_return){X64_ON_STACK, 0};
    size_t size = number_min(sizeof bytes, code->place.end - pc);
    struct x64_return place = {X64_UNKNOWN, 0};
    if (memory_read(frames->heap.memory, pc, bytes, size))
        place = x64_find_return(bytes, size, 0,
                                offset < PROLOGUE_BYTES ? PROLOGUE_STEPS : EPILOGUE_STEPS, false);
    return place.place == X64_UNKNOWN ? (struct x64_return){X64_IN_FRAME, 0} : place;
}

/* A frame that V8 has given up returns to its call's exit. Gives where that call ends, or 0. */
static uint32_t find_abandoned_call(struct v8_frames *frames, const struct v8_code *code,
                                    uint64_t pc)
{
    struct abandoned *known = &frames->abandoned[hash_word(0, pc) % COUNT_OF(frames->abandoned)];
    if (known->exit == pc && known->identity == code->identity && known->call_end)
        return known->call_end;
    *known = (struct abandoned){pc, code->identity, 0};
    v8_safepoints calls = v8_safepoints_read(&frames->heap, code->place, code->is_maglev);
    for (size_t i = 0; i < calls.count; i++)
        if (code->place.start + calls.items[i].exit_start == pc)
            known->call_end = calls.items[i].call_end;
    free(calls.items);
    return known->call_end;
}

static enum walk_step step_abandoned(struct v8_frames *frames, struct walk *walk,
                                     const struct v8_code *code)
{
    uint32_t call_end = find_abandoned_call(frames, code, walk->registers[WALK_PC]);
    if (call_end)
        push_code(frames, walk, code, code->place.start + call_end - 1);
    else
        push_unknown(frames, walk, "[unknown JavaScript]", JITSCOPE_KIND_FUNCTION);
    return leave_frame(walk);
}

static enum walk_step step_code(struct v8_frames *frames, struct walk *walk,
                                const struct v8_code *code)
{
    uint64_t address = walk_address(walk);
    bool at_exit = code->first_exit && address + 1 - code->place.start >= code->first_exit;
    if (at_exit && !walk->interrupted && walk->count != frames->deoptimizer_frames)
        return step_abandoned(frames, walk, code);
    struct x64_return place = {X64_IN_FRAME, 0};
    if (walk->interrupted)
        place = find_return_in_code(frames, code, address);
    else if (code->identity && !code->is_interpreter && !code->wasm.object && !at_exit &&
             code->generation == frames->heap.generation)
        *MEMO_FOR(frames->calls, address) = (struct memo){address, code->generation, place};
    if (walk->interrupted || !code->is_interpreter)
        push_code(frames, walk, code, address);
    if (code->is_interpreter && place.place == X64_IN_FRAME)
        push_bytecode(frames, walk, V8_IGNITION);
    return leave(frames, walk, place);
}

/* ---- Builtins ---- */

static struct x64_return find_return_in_builtin(struct v8_frames *frames,
                                                struct v8_builtin_place place, uint64_t pc)
{
    const struct v8_builtin *builtin = place.builtin;
    uint64_t offset = pc - place.start, key = builtin->offset + offset;
    struct memo *memo = MEMO_FOR(frames->returns, key);
    if (memo->key != key || memo->stamp != builtin->size)
        *memo = (struct memo){key, builtin->size,
                              x64_find_return(frames->builtins.code + builtin->offset,
                                              builtin->size, offset, BUILTIN_STEPS, true)};
    return memo->place;
}

/* The builtin that builds Sparkplug's frame returns to that code, but until the frame is there it
 * looks as if called by the code's own caller. The missing address is on the stack or, for a few
 * instructions, in a register. */
static void push_entered_code(struct v8_frames *frames, struct walk *walk, struct x64_return place)
{
    uint64_t candidates[] = {0, walk->registers[WALK_R11], walk->registers[WALK_R15]};
    walk_read(walk, walk->registers[WALK_SP], &candidates[0]);
    for (size_t i = 0; i < COUNT_OF(candidates); i++) {
        uint64_t pc = candidates[i];
        const struct v8_code *code =
            walk->owner(walk, pc) == WALK_ANONYMOUS ? find_code(frames, walk, pc - 1) : NULL;
        if (code && code->frame_from == pc - code->place.start) {
            if (i > 0 || place.where > 0) /* or else it is about to return there */
                push_code(frames, walk, code, pc - 1);
            return;
        }
    }
}

/* A frame that the deoptimiser built returns to the start of a builtin, not to the end of a call.
 * The byte before that is padding, so the walk moves on to the builtin's first. */
static struct v8_builtin_place find_builtin(struct v8_frames *frames, struct walk *walk)
{
    uint64_t pc = walk->registers[WALK_PC];
    struct v8_builtin_place found =
        v8_builtin_at(&frames->builtins, &frames->heap, frames->log, pc);
    if (walk->interrupted)
        return found;
    if (!found.builtin) /* a call may be a builtin's last instruction */
        return v8_builtin_at(&frames->builtins, &frames->heap, frames->log, pc - 1);
    walk->registers[WALK_PC] += pc == found.start;
    return found;
}

static enum walk_step step_builtin(struct v8_frames *frames, struct walk *walk,
                                   struct v8_builtin_place found)
{
    enum v8_role role = found.builtin->role;
    if (role == V8_INTERPRETER && !walk->interrupted && push_bytecode(frames, walk, V8_IGNITION))
        return leave_frame(walk);
    struct x64_return place = find_return_in_builtin(frames, found, walk->registers[WALK_PC]);
    v8_builtin_log(found, frames->log);
    walk_push(walk, walk_address(walk));
    if (role == V8_HANDLER && walk->interrupted)
        frames->handler_frames = walk->count;
    if (role == V8_DEOPTIMIZES)
        frames->deoptimizer_frames = walk->count;
    if (role == V8_INTERPRETER && place.place == X64_IN_FRAME)
        push_bytecode(frames, walk, V8_IGNITION);
    if (role == V8_LEAVES_SPARKPLUG && place.place == X64_IN_FRAME)
        push_bytecode(frames, walk, V8_SPARKPLUG);
    if (role == V8_ENTERS_SPARKPLUG && place.place == X64_ON_STACK && walk->interrupted)
        push_entered_code(frames, walk, place);
    return leave(frames, walk, place);
}

/* ---- The reader ---- */

/* The address is in no builtin or code that is known. */
static enum walk_step step_elsewhere(struct v8_frames *frames, struct walk *walk, bool is_file)
{
    uint64_t address = walk_address(walk), page = address / PAGE_BYTES;
    /* Files stay as they are. Other memory may become V8's at any time. */
    uint64_t stamp = is_file ? frames->heap.generation : ~frames->codes.tick;
    struct memo *stranger = MEMO_FOR(frames->strangers, is_file ? page : address);
    if (stranger->key == (is_file ? page : address) && stranger->stamp == stamp)
        return STEP_NOT_MINE;
    const struct v8_code *code = is_file ? NULL : find_code(frames, walk, address);
    if (code)
        return step_code(frames, walk, code);
    if (v8_builtins_discover(&frames->builtins, &frames->heap, address)) {
        struct v8_builtin_place found =
            v8_builtin_at(&frames->builtins, &frames->heap, frames->log, address);
        if (found.builtin)
            return step_builtin(frames, walk, found);
    }
    *stranger = (struct memo){.key = is_file ? page : address, .stamp = stamp};
    return STEP_NOT_MINE;
}

static bool is_in(struct range range, uint64_t address)
{
    return address >= range.start && address < range.end;
}

enum walk_step v8_frames_step(void *state, struct walk *walk)
{
    struct v8_frames *frames = state;
    uint64_t address = walk_address(walk), root = walk->registers[WALK_R13];
    uint64_t time = code_log_time(frames->log);
    if (walk->interrupted) {
        frames->handler_frames = frames->deoptimizer_frames = 0;
        v8_collections_check(&frames->collections, walk->tid, time, 0);
    }
    if (is_in(frames->heap.layout.collector, address))
        v8_collections_running(&frames->collections, time);

    const struct memo *call = MEMO_FOR(frames->calls, address);
    if (!walk->interrupted && call->key == address && call->stamp == frames->heap.generation) {
        walk_push(walk, address);
        return leave_frame(walk);
    }
    struct v8_builtin_place found = find_builtin(frames, walk);
    if (!found.builtin && is_in(frames->text, address))
        return STEP_NOT_MINE;
    bool is_file = !found.builtin && walk->owner(walk, address) == WALK_FILE;
    if (!is_file)
        v8_collections_check(&frames->collections, walk->tid, time, root);
    return found.builtin ? step_builtin(frames, walk, found)
                         : step_elsewhere(frames, walk, is_file);
}

void v8_frames_tick(void *state)
{
    struct v8_frames *frames = state;
    v8_blocks_forget(&frames->blocks);
    v8_collections_tick(&frames->collections);
    v8_codes_tick(&frames->codes);
    v8_bytecodes_trim(&frames->bytecodes);
    v8_functions_trim(&frames->functions);
}

struct v8_frames *v8_frames_new(struct reader_process *process, const struct v8_layout *layout,
                                const struct v8_builtins *builtins, struct range text)
{
    struct v8_frames *frames = xcalloc(1, sizeof *frames);
    frames->log = process->log;
    frames->text = text;
    v8_blocks_init(&frames->blocks, &process->memory);
    frames->heap.memory = &frames->blocks.memory;
    frames->heap.uncached = &process->memory;
    frames->heap.layout = *layout;
    frames->heap.generation = 1;
    frames->collections.heap = &frames->heap;
    frames->builtins = *builtins;
    frames->functions = v8_functions_new(&frames->heap, process->log);
    frames->bytecodes = v8_bytecodes_new(&frames->functions);
    frames->codes = v8_codes_new(&frames->functions, process->log);
    return frames;
}

void v8_frames_close(void *state)
{
    struct v8_frames *frames = state;
    v8_codes_free(&frames->codes);
    v8_bytecodes_clear(&frames->bytecodes);
    v8_functions_clear(&frames->functions);
    v8_builtins_free(&frames->builtins);
    v8_collections_free(&frames->collections);
    free(frames);
}
