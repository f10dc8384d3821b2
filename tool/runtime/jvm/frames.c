/* How HotSpot lays out its frames on x86-64. Java's frames are on the thread's own stack, between
 * those of the JVM and of JNI libraries, which the walker unwinds by their CFI.
 *
 * An interpreted frame has a frame pointer. Below it are the caller's sp (fp-8), the Method (fp-24)
 * and the address of the current bytecode (fp-64; fp-56 in JDK 8), which is up to date only during
 * a call, and is otherwise in r13. The caller's sp is needed because the interpreter puts its
 * locals between the caller's frame and the return address.
 *
 * A compiled frame has a fixed size, and rbp is an ordinary register in it. Its last two words are
 * the caller's rbp and the return address. When its code is deoptimised, the return address into it
 * is replaced by that of a handler, and kept in a slot of the frame.
 *
 * Native code enters Java through the call stub, which has a frame pointer. Other stubs do as they
 * like. For them, and wherever a sample may have met a frame half built, rules.c works out the
 * caller from the instructions, and its answer is checked. */
#include "runtime/jvm/frames.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/number.h"
#include "runtime/jvm/compiled.h"
#include "runtime/jvm/rules.h"
#include "runtime/jvm/stubs.h"

/* Bytes below an interpreted frame's fp. */
enum {
    SENDER_SP_SLOT = 8,
    METHOD_SLOT = 24,
    BYTECODE_SLOT = 64,
    BYTECODE_SLOT_JDK8 = 56
};

enum {
    HANDLER_BYTES = 24,
    MOST_FRAME_BYTES = 1 << 20
};

struct jvm_frames {
    const struct jvm *jvm;
    struct jvm_epoch epoch;
    struct jvm_namer namer;
    struct jvm_blobs *blobs;
    uint64_t call_stub_return;
    struct jvm_rules rules;
};

struct caller {
    uint64_t pc, sp, fp;
};

/* ---- Callers ---- */

static bool evaluate(struct jvm_rule rule, struct walk *walk, struct caller *caller)
{
    return rule.kind != JVM_RULE_NONE && term_evaluate(rule.pc, walk, &caller->pc) &&
           term_evaluate(rule.sp, walk, &caller->sp) && term_evaluate(rule.fp, walk, &caller->fp) &&
           caller->sp - walk->registers[WALK_SP] <= MOST_FRAME_BYTES;
}

static bool is_deopt_handler(const struct jvm_blob *blob, uint64_t pc)
{
    return pc == blob->deopt_handlers[0] || pc == blob->deopt_handlers[1];
}

/* HotSpot calls by a displacement or through a register. */
static bool follows_call(const struct memory *memory, uint64_t pc)
{
    uint8_t bytes[5];
    return memory_read(memory, pc - sizeof bytes, bytes, sizeof bytes) &&
           (bytes[0] == 0xe8 || (bytes[3] == 0xff && (bytes[4] & 0xf8) == 0xd0));
}

/* A stack has too many callers to check each one's code at each sample. That a method which was
 * in use a moment ago has a call at this very address is proof enough. */
static struct jvm_blob *find_caller_blob(struct jvm_frames *frames, uint64_t pc)
{
    struct jvm_blob *blob = jvm_blobs_find_recent(frames->blobs, pc - 1);
    if (blob && (pc == frames->call_stub_return ||
                 (blob->kind == JVM_COMPILED && jvm_compiled_has_site(frames->jvm, blob, pc))))
        return blob;
    return jvm_blobs_find(frames->blobs, pc - 1);
}

/* The interpreter pushes return addresses itself, so any address in it will do. */
static bool is_return_address(struct jvm_frames *frames, uint64_t pc)
{
    struct jvm_blob *blob = find_caller_blob(frames, pc);
    if (!blob)
        return false;
    if (blob->kind == JVM_INTERPRETER || pc == frames->call_stub_return ||
        (blob->kind == JVM_COMPILED &&
         (jvm_compiled_has_site(frames->jvm, blob, pc) || is_deopt_handler(blob, pc))))
        return true;
    return follows_call(frames->jvm->memory, pc);
}

static enum walk_step go_to(struct walk *walk, const struct caller *caller)
{
    walk->registers[WALK_PC] = caller->pc;
    walk->registers[WALK_SP] = caller->sp;
    walk->registers[WALK_FP] = caller->fp;
    walk->registers[WALK_R13] = 0; /* Java's frames do not save it */
    return STEP_CALLER;
}

/* For a frame that is known to be complete. */
static enum walk_step follow(const struct jvm_frames *frames, struct walk *walk,
                             struct jvm_rule rule)
{
    struct caller caller;
    bool found = evaluate(rule, walk, &caller) && jvm_blobs_cover(frames->blobs, caller.pc);
    return found ? go_to(walk, &caller) : STEP_STUCK;
}

/* An older method may have been logged at the address. */
static void push_unknown(const struct jvm_frames *frames, struct walk *walk)
{
    code_log_remove(frames->namer.log, walk_address(walk), 1);
    walk_push(walk, walk_address(walk));
}

/* ---- The interpreter ---- */

static void push_interpreter(const struct jvm_frames *frames, struct walk *walk)
{
    static const struct logged_function interpreter = {"Interpreter: Interpreter", "Interpreter",
                                                       "Interpreter",
                                                       .kind = JITSCOPE_KIND_INTERPRETER};
    walk_push(walk, code_log_position(frames->namer.log, &interpreter, 0, NULL));
}

/* `bytecode` is an address, or 0 at the method's entry. */
static void push_interpreted(const struct jvm_frames *frames, struct walk *walk, uint64_t address,
                             uint64_t bytecode)
{
    struct jvm_method *method = jvm_methods_find(frames->namer.methods, address);
    if (!method) {
        push_interpreter(frames, walk);
        return;
    }
    uint64_t live = walk->registers[WALK_R13] - method->bytecodes;
    uint64_t index = !bytecode                       ? 0
                     : live < method->bytecode_count ? live
                                                     : bytecode - method->bytecodes;
    walk_push(walk, jvm_method_interpreted(frames->namer.log, method, index));
}

/* Until the slots have been pushed, the Method is in rbx and the caller's sp in r13. */
static enum walk_step step_interpreted_frame(const struct jvm_frames *frames, struct walk *walk)
{
    uint64_t fp = walk->registers[WALK_FP], sp = walk->registers[WALK_SP];
    uint64_t bytecode_slot = fp - (frames->jvm->version == 8 ? BYTECODE_SLOT_JDK8 : BYTECODE_SLOT);
    uint64_t method = 0, bytecode = 0;
    if (walk->interrupted && sp <= fp && sp > fp - METHOD_SLOT)
        method = walk->registers[WALK_RBX];
    else if (walk_read(walk, fp - METHOD_SLOT, &method) && sp <= bytecode_slot)
        walk_read(walk, bytecode_slot, &bytecode);
    push_interpreted(frames, walk, method, bytecode);
    struct jvm_rule rule = jvm_rule_for_frame(WALK_FP, 16);
    rule.sp = sp == fp ? term_register(WALK_R13)
                       : term_load(term_add(term_register(WALK_FP), -(uint64_t)SENDER_SP_SLOT));
    return follow(frames, walk, rule);
}

static enum walk_step step_interpreter(struct jvm_frames *frames, const struct jvm_blob *blob,
                                       struct walk *walk)
{
    if (!walk->interrupted)
        return step_interpreted_frame(frames, walk);
    struct range interpreter = blob->code;
    struct jvm_rule rule = jvm_rules_find(&frames->rules, frames->jvm->memory, blob, walk);
    struct caller caller;
    if (!evaluate(rule, walk, &caller) || !is_return_address(frames, caller.pc))
        return step_interpreted_frame(frames, walk);
    if (rule.kind == JVM_RULE_ENTERING) {
        push_interpreted(frames, walk, walk->registers[WALK_RBX], 0);
        return go_to(walk, &caller);
    }
    /* The method's frame is gone. An interpreted caller's is already the one in hand. */
    if (caller.pc >= interpreter.start && caller.pc < interpreter.end)
        return step_interpreted_frame(frames, walk);
    push_interpreter(frames, walk);
    return go_to(walk, &caller);
}

/* ---- Compiled methods and stubs ---- */

static enum walk_step step_compiled(struct jvm_frames *frames, struct jvm_blob *blob,
                                    struct walk *walk)
{
    uint64_t *pc = &walk->registers[WALK_PC], original = 0;
    if (!walk->interrupted && is_deopt_handler(blob, *pc) &&
        walk_read(walk, walk->registers[WALK_SP] + blob->original_pc_offset, &original) &&
        original > blob->code.start && original <= blob->code.end)
        *pc = original;
    size_t count = walk->count;
    if (!jvm_compiled_push(&frames->namer, blob, walk))
        push_unknown(frames, walk);
    if (!walk->interrupted && walk->registers[WALK_SP] % 16 == 0 &&
        jvm_compiled_has_site(frames->jvm, blob, *pc))
        return follow(frames, walk, jvm_rule_for_frame(WALK_SP, blob->frame_bytes));
    struct jvm_rule rule = jvm_rules_find(&frames->rules, frames->jvm->memory, blob, walk);
    struct caller caller;
    if (!evaluate(rule, walk, &caller))
        return STEP_STUCK;
    /* The handler pushes its own address as if it made a call. Its frame comes up again next. */
    if (is_deopt_handler(blob, caller.pc) && number_distance(*pc, caller.pc) < HANDLER_BYTES) {
        walk->count = count;
        return go_to(walk, &caller);
    }
    return is_return_address(frames, caller.pc) ? go_to(walk, &caller) : STEP_STUCK;
}

static enum walk_step step_stub(struct jvm_frames *frames, struct jvm_blob *blob, struct walk *walk)
{
    uint64_t pc = walk->registers[WALK_PC];
    bool is_entry = !walk->interrupted && pc == frames->call_stub_return;
    /* A virtual thread that has been resumed returns into a stub that never called it, which
     * fetches its outer frames from the heap. */
    if (!walk->interrupted && !is_entry && !follows_call(frames->jvm->memory, pc))
        return STEP_STUCK;
    jvm_stub_log(frames->jvm, frames->namer.log, blob, walk_address(walk));
    walk_push(walk, walk_address(walk));
    struct caller caller;
    if (is_entry)
        return evaluate(jvm_rule_for_frame(WALK_FP, 16), walk, &caller) ? go_to(walk, &caller)
                                                                        : STEP_STUCK;
    /* A stub that calls into the JVM declares its frame's size. */
    if (!walk->interrupted && blob->frame_bytes &&
        follow(frames, walk, jvm_rule_for_frame(WALK_SP, blob->frame_bytes)) == STEP_CALLER)
        return STEP_CALLER;
    struct jvm_rule rule = jvm_rules_find(&frames->rules, frames->jvm->memory, blob, walk);
    bool found = evaluate(rule, walk, &caller) && (is_return_address(frames, caller.pc) ||
                                                   walk->owner(walk, caller.pc) == WALK_FILE);
    return found ? go_to(walk, &caller) : STEP_STUCK;
}

enum walk_step jvm_frames_step(struct jvm_frames *frames, struct walk *walk)
{
    if (!jvm_blobs_cover(frames->blobs, walk_address(walk)))
        return STEP_NOT_MINE;
    uint64_t pc = walk->registers[WALK_PC];
    struct jvm_blob *blob = NULL;
    if (jvm_epoch_update(&frames->epoch, frames->jvm, walk->time))
        blob = walk->interrupted ? jvm_blobs_find(frames->blobs, pc) : find_caller_blob(frames, pc);
    if (!blob) {
        push_unknown(frames, walk);
        return STEP_STUCK;
    }
    return blob->kind == JVM_INTERPRETER ? step_interpreter(frames, blob, walk)
           : blob->kind == JVM_COMPILED  ? step_compiled(frames, blob, walk)
                                         : step_stub(frames, blob, walk);
}

struct jvm_frames *jvm_frames_new(const struct jvm *jvm, struct code_log *log)
{
    struct jvm_frames *frames = xcalloc(1, sizeof *frames);
    frames->jvm = jvm;
    frames->blobs = jvm_blobs_new(jvm, &frames->epoch);
    if (!frames->blobs) {
        free(frames);
        return NULL;
    }
    frames->namer = (struct jvm_namer){jvm, jvm_methods_new(jvm, &frames->epoch), log};
    frames->call_stub_return = jvm_read(jvm, 0, jvm->layout.call_stub_return);
    return frames;
}

void jvm_frames_free(struct jvm_frames *frames)
{
    if (!frames)
        return;
    jvm_blobs_free(frames->blobs);
    jvm_methods_free(frames->namer.methods);
    free(frames);
}
