/* jitscope: report JIT code once, and see it in every profiler and debugger.
 * SPDX-License-Identifier: MIT
 *
 * This header is the reference manual. These rules hold unless a comment says otherwise:
 *
 * Words     The host is the program that embeds the library. A scope is one JIT's registry of code,
 *           and an entry is one function or stub in it. To report code is to add, patch, move or
 *           remove it. An output is a file or tool that is told of each report.
 * Names     Calls on a scope and its code are jitscope_VERB, and all others jitscope_NOUN_VERB.
 *           A `length` counts bytes of code or text, and a `count` the items of an array.
 * Results   A call returns 0 or a negative errno, and leaves errno alone. The library never
 *           exits, aborts, starts a thread or installs a signal handler.
 * NULL      A NULL scope ignores every call: reports return 0, and queries and exports -ENOENT.
 * Memory    Arguments are copied before the call returns. Code bytes are read, never kept.
 * Structs   A struct that starts with `size` may grow. Zero it, and set `size` to its sizeof.
 *           Fields that this library does not know must be zero, or the call gives -E2BIG;
 *           an unknown flag, or a `reserved` that is not zero, gives -EINVAL.
 *           Later releases may add enum values and flags to results: ignore unknown ones.
 * Threads   Any thread may make any call. Only calls marked signal-safe work in a handler.
 *           No call is a cancellation point, even if a hook or callback has one: pthread_cancel
 *           takes effect afterwards. Asynchronous cancellation must be off during a call.
 * Stack     A call uses up to JITSCOPE_MAX_STACK bytes of the caller's stack, and a signal-safe
 *           one under 1 KiB. Hooks, callbacks and the dynamic loader add their own.
 * Locks     Each scope has one lock. Hooks and callbacks may run under it, so it comes before
 *           every lock that they take: do not report code while you hold one of those. From a
 *           hook or callback, a call that needs the same scope's lock gives -EDEADLK.
 *           Signal-safe calls take no lock.
 * Fork      A child keeps the registry. Its next report or flush opens files under its own pid,
 *           and writes the inherited code to them. The host's fork handlers may make calls, and may
 *           take a lock under which code is reported. In the rare case that fork still catches
 *           another thread inside a call, the child's calls give -ENOTRECOVERABLE, apart from
 *           the signal-safe ones.
 *
 * Define JITSCOPE_DISABLE to compile every call away, so that there is nothing to link. Calls then
 * act as they do on a NULL scope, and their arguments may not be evaluated. They are macros then,
 * so their addresses cannot be taken.
 */
#ifndef JITSCOPE_H
#define JITSCOPE_H

#include <errno.h>
#include <stddef.h>
#include <stdint.h>
#ifdef JITSCOPE_DISABLE
#include <string.h>
#endif

#define JITSCOPE_VERSION_MAJOR 1
#define JITSCOPE_VERSION_MINOR 1
#define JITSCOPE_VERSION_PATCH 0

#ifndef JITSCOPE_API
#if defined(__GNUC__) && !defined(_WIN32)
#define JITSCOPE_API __attribute__((visibility("default")))
#else
#define JITSCOPE_API
#endif
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Limits ---- */

#define JITSCOPE_MAX_NAME 65536u        /* bytes; a longer name is cut, and ends in "[cut]" */
#define JITSCOPE_MAX_LENGTH 0xffffffffu /* bytes of code in one entry */
#define JITSCOPE_MAX_NOTES 4194304u     /* notes for one piece of code */
#define JITSCOPE_MAX_TEXT 67108864u     /* bytes of text in those notes, or in one source */
#define JITSCOPE_MAX_TIERS 63u          /* tiers in one scope */
#define JITSCOPE_MAX_TIER_NAME 31u      /* bytes */
#define JITSCOPE_MAX_STACK 32768u       /* bytes of the caller's stack that one call uses */
#define JITSCOPE_MAX_COUNTERS 4096u     /* distinct names in one scope, released ones included */

#define JITSCOPE_MAX_PROFILE_COUNTERS 16777216u /* counters, and regions, of one function */
#define JITSCOPE_MAX_SITES 65535u               /* sites of each kind in one function */
#define JITSCOPE_MAX_SITE_VALUES 255u           /* values that one site keeps */

/* ---- Scopes ---- */

/* One JIT's registry of live code, with its outputs. A process may hold any number. */
struct jitscope;

/* How much is recorded about each piece of code. Each level includes those before it. */
enum jitscope_detail {
    JITSCOPE_DETAIL_DEFAULT, /* `src` for outputs; only names while there is no output */
    JITSCOPE_DETAIL_FUNC,    /* name, tier, kind and position */
    JITSCOPE_DETAIL_SRC,     /* source lines, inlined calls and frames */
    JITSCOPE_DETAIL_IR,      /* IR instructions; stock perf shows these in place of lines */
    JITSCOPE_DETAIL_IR_OPS   /* their operands */
};

/* The bits of jitscope_wants(). */
#define JITSCOPE_LINES 0x1u    /* source lines, inlined calls and source text */
#define JITSCOPE_IR 0x2u       /* IR text and opcodes */
#define JITSCOPE_OPERANDS 0x4u /* the operand text of opcodes */
#define JITSCOPE_FRAMES 0x8u   /* frame notes or an .eh_frame */

struct jitscope_opts {
    uint32_t size;
    uint32_t detail;     /* an enum jitscope_detail to keep; JITSCOPE_DETAIL overrides it */
    const char *name;    /* of the JIT, for messages and outside readers */
    const char *outputs; /* in the syntax of JITSCOPE, whose own outputs are opened first */
    const char *dir;     /* where files go, unless JITSCOPE_DIR is set */

    /* Set both or neither. Memory must be aligned as malloc's is; `free` is told the size.
     * They may run on several threads at once. */
    void *(*alloc)(void *context, size_t size);
    void (*free)(void *context, void *memory, size_t size);
    void *alloc_context;

    /* Replaces getenv. The result need last only until the next call. */
    const char *(*getenv)(void *context, const char *name);
    void *getenv_context;

    /* Replaces JITSCOPE_LOG. Gets a negative errno and one line of text with no newline. */
    void (*log)(void *context, int error, const char *message);
    void *log_context;
};

/* The library's version, as major * 10000 + minor * 100 + patch. Signal-safe. */
JITSCOPE_API uint32_t jitscope_version(void);

/* Makes a scope, and opens the outputs that the environment and `opts` (NULL: defaults) name.
 * An output that is mistyped or cannot start goes to the log, and does not fail this call.
 * On failure *out is NULL, which is safe to use. */
JITSCOPE_API int jitscope_open(const struct jitscope_opts *opts, struct jitscope **out);

/* Writes what outputs have buffered. Gives the error of an output that has failed, if any. */
JITSCOPE_API int jitscope_flush(struct jitscope *scope);

/* Waits for calls under way, flushes, and frees the scope. No call may start afterwards, not even a
 * lookup or a call on its notes, counters or profiles. A host that cannot stop its threads simply
 * never closes: exit is safe while they report, and loses nothing. */
JITSCOPE_API int jitscope_close(struct jitscope *scope);

/* The detail that any output or subscriber needs now, as a mask of JITSCOPE_LINES and the like. It
 * costs one load. Signal-safe. */
JITSCOPE_API uint32_t jitscope_wants(const struct jitscope *scope);

/* Changes the level for code reported from now on, as JITSCOPE_DETAIL would have set it. */
JITSCOPE_API int jitscope_set_detail(struct jitscope *scope, enum jitscope_detail detail);

/* ---- Outputs ---- */

/* Opens outputs given in the syntax of JITSCOPE, such as "jitdump:mode=direct,perfmap". Each
 * starts with all live code. Gives the first error, after trying them all: -EINVAL if mistyped,
 * -EEXIST if already open, -ENOTSUP if this platform lacks it. A host may depend on "unwind", so
 * opening that succeeds even if JITSCOPE has opened it already. */
JITSCOPE_API int jitscope_output_open(struct jitscope *scope, const char *outputs);

/* Flushes and closes the output of that name, or gives -ENOENT. Its files stay. */
JITSCOPE_API int jitscope_output_close(struct jitscope *scope, const char *name);

struct jitscope_status {
    uint32_t size;
    int32_t error;    /* 0 while it works, else the negative errno that switched it off */
    uint64_t dropped; /* records that it could not take, such as those past its size cap */
    char path[4096];  /* its main file, if it has one */
};

/* Describes the output of that name, or gives -ENOENT if it is closed or was never opened. */
JITSCOPE_API int jitscope_output_status(struct jitscope *scope, const char *name,
                                        struct jitscope_status *status);

/* ---- Reporting code ----
 *
 * Code is identified by its address, and new code evicts every entry that it overlaps. An output
 * that fails does not fail a report: it is switched off alone, and the log is told once. */

/* Call before the code can run. A name may hold any bytes. Empty code gives -EINVAL. */
JITSCOPE_API int jitscope_add(struct jitscope *scope, const void *code, size_t length,
                              const char *name);

/* Call after the copy. Moves every entry that lies wholly inside the old range, and removes the
 * others that the new range touches. The ranges may overlap. A length of 0 means the entry that
 * starts at `from`. An entry keeps as much of its spare space as the range covers. On -ENOMEM, the
 * entries that could not be moved have been removed. */
JITSCOPE_API int jitscope_move(struct jitscope *scope, const void *from, const void *to,
                               size_t length);

/* Removes every entry that the range touches, which may be none. A length of 0 means the entry
 * at that address. Never fails for lack of memory. */
JITSCOPE_API int jitscope_remove(struct jitscope *scope, const void *start, size_t length);

/* Call after changing bytes of reported code, as for an inline cache. Every entry stays as it is,
 * with its notes, and profilers learn the new bytes. Bytes that lie in no entry are ignored. */
JITSCOPE_API int jitscope_patch(struct jitscope *scope, const void *start, size_t length);

enum jitscope_kind {
    JITSCOPE_KIND_FUNCTION,
    JITSCOPE_KIND_STUB,
    JITSCOPE_KIND_INLINE_CACHE,
    JITSCOPE_KIND_TRAMPOLINE,
    JITSCOPE_KIND_INTERPRETER,
    JITSCOPE_KIND_REGEXP,
    JITSCOPE_KIND_WASM
};

/* The bytes may be unreadable: fetch them with a system call, and use zeros if that fails. */
#define JITSCOPE_CODE_UNTRUSTED 0x1u
/* Keep one symbol, and show the named ranges as its IR. */
#define JITSCOPE_CODE_RANGES_AS_IR 0x2u

struct jitscope_notes;

struct jitscope_code {
    uint32_t size;
    uint32_t flags; /* JITSCOPE_CODE_* */
    uint64_t start; /* the address at which it runs */
    uint64_t length;
    const void *bytes; /* where to read it now, if not at `start` (W^X, or a scratch buffer) */
    const char *name;
    const char *tier; /* such as "Baseline"; outputs with one name field get
                         "tier: name (file:line:column)", less the parts that are not given */
    const char *file; /* with `line` and `column`, where the function begins */
    const struct jitscope_notes *notes;
    const void *eh_frame; /* in place of frame notes */
    uint32_t eh_frame_size;
    uint32_t spare; /* bytes after the code that will hold no other code; see jitscope_spare */
    uint32_t line;  /* from 1; 0 if unknown */
    uint32_t column;
    uint32_t kind; /* an enum jitscope_kind */
    uint32_t reserved;
    uint64_t eh_frame_address; /* where the table was relocated for, if `eh_frame` is a copy */
    /* For a cold part or a block that is compiled later: any address in its function. The piece
     * gets that function's name, tier, kind and position, and is removed when the function's first
     * entry is. It can also move or be removed alone. */
    uint64_t part_of;
    /* If the notes describe a whole buffer of functions: the address of their offset 0. The code
     * then takes only the notes that lie inside it. */
    uint64_t notes_address;
};

/* jitscope_add with full detail. After three errors the code has still been reported, with its name
 * and the notes that were valid: -EBADMSG means malformed notes or a malformed .eh_frame, -ENOBUFS
 * notes that ran out of memory or passed a limit, and -ENOENT a `part_of` that lies in no entry.
 * The log says what was wrong. */
JITSCOPE_API int jitscope_add_code(struct jitscope *scope, const struct jitscope_code *code);

/* Reports an array of code in one call, so that a debugger stops only once. Every item must have
 * the same `size`. After an error it goes on with the next item, unless that size is junk, and it
 * gives the first error. */
JITSCOPE_API int jitscope_add_batch(struct jitscope *scope, const struct jitscope_code *codes,
                                    size_t count);

/* How many bytes to leave free after the code, so that stock perf can unwind it; put the result in
 * `spare`. perf assumes that a function's unwinding tables lie right after it, and would misname
 * any code there, so it gets the tables only if `spare` is large enough. The result is 0 while
 * nobody wants frames. Nothing is ever written to the spare space. With named ranges, only the last
 * one has spare space. */
JITSCOPE_API uint32_t jitscope_spare(struct jitscope *scope, const struct jitscope_code *code);

/* Names a tier's opcodes for jitscope_notes_op, replacing any earlier dictionary of that tier. */
JITSCOPE_API int jitscope_add_opcodes(struct jitscope *scope, const char *tier,
                                      const char *const *names, size_t count);

/* Gives the text of a source that has no file, such as that of an `eval`; notes use `name` as
 * their file. It replaces any source of that name, and NULL text forgets it. The text is kept
 * only if lines are wanted. Gives -E2BIG past a limit, as does jitscope_add_opcodes. */
JITSCOPE_API int jitscope_add_source(struct jitscope *scope, const char *name, const char *text,
                                     size_t length);

/* A loaded file of code that was compiled ahead of time. */
struct jitscope_image {
    uint32_t size;
    uint32_t reserved;
    uint64_t base;
    uint64_t length;
    const char *path;
    const char *signature; /* names one build: 1 to 128 letters, digits and any of "{}-_" */
};

/* Logs an image, so that profilers can find its offline map. It replaces images it overlaps. */
JITSCOPE_API int jitscope_add_image(struct jitscope *scope, const struct jitscope_image *image);

/* Writes an offline map: the live code inside the image's range, relative to its base. For the
 * path "out/app.bin" the map is "out/app.ni.SIGNATURE.map", where profilers look for it. */
JITSCOPE_API int jitscope_export_image(struct jitscope *scope, const struct jitscope_image *image);

/* ---- Notes ----
 *
 * Notes describe code while it is assembled. They belong to one thread at a time and take no
 * lock. A note applies from its offset up to the next note of its kind. They may come in any order;
 * at one offset the last wins. A note at the very end of the code is dropped, and one beyond it is
 * malformed. Notes that nobody wants, and NULL notes, cost only a test. After an error further
 * notes are ignored, and jitscope_add_code returns that error. */

/* NULL if the scope is NULL or memory is short. Free them before closing the scope. */
JITSCOPE_API struct jitscope_notes *jitscope_notes_new(struct jitscope *scope);
JITSCOPE_API void jitscope_notes_free(struct jitscope_notes *notes);

/* Empties them for the next function, which gets the detail that is wanted now. */
JITSCOPE_API void jitscope_notes_reset(struct jitscope_notes *notes);

/* Lines and columns count from 1, and 0 is unknown. In inlined code, give the callee's line. */
JITSCOPE_API void jitscope_notes_line(struct jitscope_notes *notes, size_t offset, const char *file,
                                      uint32_t line, uint32_t column);

/* Declares an inlined call of `name`, made at that position in `parent`: an earlier result of
 * this function, or 0 for the function being compiled. Gives 0 if lines are not wanted. */
JITSCOPE_API uint32_t jitscope_notes_call(struct jitscope_notes *notes, uint32_t parent,
                                          const char *name, const char *file, uint32_t line,
                                          uint32_t column);

/* From here on the code belongs to that inlined call; 0 returns to the function itself. */
JITSCOPE_API void jitscope_notes_inlined(struct jitscope_notes *notes, size_t offset,
                                         uint32_t call);

/* An IR instruction as text, or as an index into its tier's dictionary (operands may be NULL). */
JITSCOPE_API void jitscope_notes_ir(struct jitscope_notes *notes, size_t offset, const char *text);
JITSCOPE_API void jitscope_notes_op(struct jitscope_notes *notes, size_t offset, uint32_t opcode,
                                    const char *operands);

/* From here on the code is an entry of its own, with its share of the other notes. Bytes before
 * the first range, and ranges named NULL, keep the name of the whole. */
JITSCOPE_API void jitscope_notes_range(struct jitscope_notes *notes, size_t offset,
                                       const char *name);

/* Frame notes tell unwinders how to find the caller. The frame address is the value that the
 * stack pointer had just before the call. Give each note the offset just after the instruction
 * that makes it true. At offset 0 the state is that of any function's entry. A `reg` is one of
 * these, which are DWARF's numbers. */
enum jitscope_register {
    JITSCOPE_X64_RAX = 0,
    JITSCOPE_X64_RDX = 1,
    JITSCOPE_X64_RCX = 2,
    JITSCOPE_X64_RBX = 3,
    JITSCOPE_X64_RSI = 4,
    JITSCOPE_X64_RDI = 5,
    JITSCOPE_X64_RBP = 6,
    JITSCOPE_X64_RSP = 7,
    JITSCOPE_X64_R8 = 8,    /* add n for r9 to r15 */
    JITSCOPE_X64_XMM0 = 17, /* add n for xmm1 to xmm15 */
    JITSCOPE_A64_X0 = 0,    /* add n for x1 to x28 */
    JITSCOPE_A64_FP = 29,
    JITSCOPE_A64_LR = 30,
    JITSCOPE_A64_SP = 31,
    JITSCOPE_A64_D0 = 64 /* add n for d1 to d31 */
};

/* From here on the frame address is `reg` plus `distance`. */
JITSCOPE_API void jitscope_notes_frame(struct jitscope_notes *notes, size_t offset, uint32_t reg,
                                       int32_t distance);

/* From here on the caller's `reg` is stored at the frame address plus `distance`, a negative
 * multiple of 8. A distance of 0 says that the register holds that value again. */
JITSCOPE_API void jitscope_notes_saved(struct jitscope_notes *notes, size_t offset, uint32_t reg,
                                       int32_t distance);

/* The usual prologue starts here: `push rbp; mov rbp, rsp`, or
 * `stp x29, x30, [sp, #-16]!; mov x29, sp`. */
JITSCOPE_API void jitscope_notes_prologue(struct jitscope_notes *notes, size_t offset);

/* The frame is gone for these `length` bytes: a return, or a tail call. The code after them has
 * the state that held before them. */
JITSCOPE_API void jitscope_notes_return(struct jitscope_notes *notes, size_t offset, size_t length);

/* ---- Lookup ---- */

/* A function that is active at an address, and the position in it. */
struct jitscope_frame {
    uint32_t line;
    uint32_t column;
    char name[128];
    char file[128];
};

#define JITSCOPE_HIT_NAME_CUT 0x1u /* `name` was cut to fit */
#define JITSCOPE_HIT_TEXT_CUT 0x2u /* `file` keeps only its end, or a text in `frames` was cut */

struct jitscope_hit {
    uint32_t size;
    uint32_t flags; /* JITSCOPE_HIT_* */
    uint64_t start;
    uint64_t length;
    uint32_t kind;
    uint32_t line; /* with `column` and `file`, the innermost position of the address */
    uint32_t column;
    uint32_t depth; /* functions active there: 1, and 1 more for each inlined call */
    /* To get those functions, innermost first, point `frames` at an array of `frame_capacity`. */
    struct jitscope_frame *frames;
    size_t frame_capacity;
    char name[256]; /* of the entry, as it was reported */
    char file[256];
    char tier[JITSCOPE_MAX_TIER_NAME + 1];
};

/* Fills `hit` with a copy of what is known about `pc`, or gives -ENOENT. Takes no lock and
 * allocates nothing. Signal-safe, even in a handler that interrupts a report. */
JITSCOPE_API int jitscope_lookup(struct jitscope *scope, const void *pc, struct jitscope_hit *hit);

/* ---- Guest stacks ----
 *
 * A VM that keeps a call stack of its own describes it once, as data. `jitscope record` and `top`
 * then show the functions that it runs, the guest's, and a guest call costs nothing more. A stack
 * is whatever holds one chain of frames, such as a coroutine. */

#define JITSCOPE_MAX_LOADS 5u /* in one path */

/* A way from an address to a value: `count` times, add the next offset and load a pointer from
 * there; then add one more offset. So {.count = 1, .offsets = {8, -1}} gives *(address + 8) - 1.
 * A path that is all zeros is not given. */
struct jitscope_path {
    uint32_t count;
    uint32_t width; /* 1, 2, 4 or 8 if the last load is of an unsigned integer of that size */
    uint64_t mask;  /* if not 0, the bits of the last load that are kept */
    int32_t offsets[JITSCOPE_MAX_LOADS + 1];
};

/* The running frame's position is stored only before calls. Its line is then taken from the
 * interpreter's registers, or else is unknown. */
#define JITSCOPE_GUEST_LAZY 0x1u

/* Only `top`, `next` and `function` must be given, and `end` for an array. */
struct jitscope_guest {
    uint32_t size;
    uint32_t flags; /* JITSCOPE_GUEST_* */
    /* The code of the interpreter's loop, whose machine frames the guest's frames replace. A length
     * of 0 means the native function at that address. */
    uint64_t interpreter;
    uint64_t interpreter_length;

    /* From a thread's root: the stack that runs now, or 0. By default it is the root itself. */
    struct jitscope_path stack;

    /* From a stack. */
    struct jitscope_path top;     /* the innermost frame; with a `width`, the number of frames */
    struct jitscope_path end;     /* the frame past the outermost one; a list may end in 0 */
    struct jitscope_path resumer; /* the stack that waits for this one to yield, or 0 */

    /* From a frame. The last three are tests, which hold if their value is not 0. */
    struct jitscope_path next;     /* its caller's; in an array, no load and one offset */
    struct jitscope_path function; /* its function's `id` */
    struct jitscope_path position; /* a place in the instruction that it is running */
    struct jitscope_path native;   /* it is left out, since its function has a machine frame */
    struct jitscope_path entry;    /* the interpreter was called anew for it */
    struct jitscope_path compiled; /* it runs compiled code that shares one machine frame */
};

/* Gives -EEXIST if the scope has a guest already, and -EINVAL for a missing or malformed path. */
JITSCOPE_API int jitscope_guest_declare(struct jitscope *scope, const struct jitscope_guest *guest);

/* Says where the calling thread's stack is found. To switch coroutines for free, let `root` be a
 * variable that holds the running one. Pass NULL before the root is freed or the thread ends. */
JITSCOPE_API int jitscope_guest_thread(struct jitscope *scope, const volatile void *root);

/* Holds from the position `start` + `offset` up to the next row's. */
struct jitscope_guest_line {
    uint32_t offset, line;
};

struct jitscope_guest_function {
    uint32_t size;
    uint32_t line_count;
    uint64_t id;    /* not 0; usually the address of the VM's own record of it */
    uint64_t start; /* its first position: the address of its bytecode, or 0 for an index */
    const char *name;
    const char *file; /* with the name, line and column, it matches the function's compiled code */
    const struct jitscope_guest_line *lines; /* sorted by offset */
    uint32_t length;                         /* a position outside it has no line */
    uint32_t line;
    uint32_t column;
    uint32_t reserved;
};

/* Call before the function can run. It replaces any function of that id, which is removed even if
 * the call fails. Gives -E2BIG past JITSCOPE_MAX_NAME, or JITSCOPE_MAX_NOTES rows. */
JITSCOPE_API int jitscope_guest_add(struct jitscope *scope,
                                    const struct jitscope_guest_function *function);

/* Call before the id is used again. An unknown id is no error. */
JITSCOPE_API int jitscope_guest_remove(struct jitscope *scope, uint64_t id);

/* Copies the calling thread's guest frames, innermost first, and gives how many, or -ENOENT if the
 * thread has no root. A function that was not added has an empty name. A broken chain ends the
 * walk: the VM's memory is read with system calls, several for each frame. Signal-safe. */
JITSCOPE_API int jitscope_guest_stack(struct jitscope *scope, struct jitscope_frame *frames,
                                      size_t capacity);

/* ---- Compiler events ----
 *
 * Why code is slow, for `jitscope events`. A jitdump listens, and so does a subscriber that asks.
 * So does a scope that keeps `src` detail or more, for a tool that attaches. */

enum jitscope_compiler_event_kind {
    JITSCOPE_COMPILED,       /* a compilation has finished */
    JITSCOPE_COMPILE_FAILED, /* one, or a step such as inlining, was refused or abandoned */
    JITSCOPE_DEOPTIMIZED,    /* running code met a wrong assumption, and is thrown away */
    JITSCOPE_BAILED_OUT,     /* running code fell back to a slower tier, and stays */
    JITSCOPE_INVALIDATED     /* code is thrown away because something else changed */
};

/* Give an address, or a name, or both. Any text may be NULL, and is stored up to 1023 bytes. */
struct jitscope_compiler_event {
    uint32_t size;
    uint32_t kind; /* an enum jitscope_compiler_event_kind */
    /* In reported code, or 0. That code gives the name, tier and position that are not set here, so
     * report an event after adding its code and before removing it. */
    uint64_t address;
    uint64_t duration; /* nanoseconds, up to now; 0 if unknown */
    const char *name;  /* of the function */
    const char *tier;
    const char *reason;
    const char *file; /* with `line` and `column`, where it happened */
    uint32_t line;
    uint32_t column;
};

/* While nobody listens it costs one load, and checks nothing. Subscribers get every event. What is
 * stored is thinned: in a storm, equal events become one with a count, which is up to date after
 * jitscope_flush, jitscope_close or exit. */
JITSCOPE_API int jitscope_add_event(struct jitscope *scope,
                                    const struct jitscope_compiler_event *event);

/* ---- Following code ---- */

/* Rows of a record's tables. Each is sorted by `offset`, and a row holds until the next one.
 * Texts are offsets into the record's `strings`, where 0 is the empty string. */
struct jitscope_line {
    uint32_t offset, file, line, column;
};
struct jitscope_call { /* call number n is calls[n - 1]; the position is that of the call */
    uint32_t parent, name, file, line, column;
};
struct jitscope_inlined {
    uint32_t offset, call;
};
struct jitscope_ir { /* `text` includes the opcode's name; text-only IR has opcode UINT32_MAX */
    uint32_t offset, opcode, text;
};

/* An entry of the registry. No text is NULL. Times are nanoseconds of the jitdump's clock:
 * CLOCK_MONOTONIC on Linux. */
struct jitscope_record {
    uint32_t size;
    uint32_t kind;
    uint64_t start;
    uint64_t length;
    uint64_t id;      /* unique in the scope; a move gives a new one */
    uint64_t added;   /* when it came to this address */
    uint64_t removed; /* when it left, or 0 while it is live */
    const char *name;
    const char *label; /* "tier: name (file:line:column)" */
    const char *tier;
    const char *file;
    const char *strings;
    const struct jitscope_line *lines;
    const struct jitscope_call *calls;
    const struct jitscope_inlined *inlined;
    const struct jitscope_ir *ir;
    const void *unwind; /* opaque, and may change its form; `unwind_size` is 0 without frames */
    uint32_t line;
    uint32_t column;
    uint32_t line_count;
    uint32_t call_count;
    uint32_t inlined_count;
    uint32_t ir_count;
    uint32_t unwind_size;
    uint32_t spare;
};

struct jitscope_source {
    const char *name;
    const char *text;
    size_t length;
};

enum jitscope_event_type {
    JITSCOPE_EVENT_RESET,  /* forget everything; a replay follows */
    JITSCOPE_EVENT_ADD,    /* `record`; whatever it evicts has had its REMOVE */
    JITSCOPE_EVENT_MOVE,   /* `old` became `record` */
    JITSCOPE_EVENT_REMOVE, /* `record` */
    JITSCOPE_EVENT_SOURCE, /* `source` */
    JITSCOPE_EVENT_IMAGE,  /* `image` */
    /* `compiler`, with no NULL text, and `record` if its address is in one. Only for subscribers
     * that want JITSCOPE_EVENTS, and never replayed. */
    JITSCOPE_EVENT_COMPILER = 16
};

/* Valid only during the callback. Ignore types that you do not know. */
struct jitscope_event {
    uint32_t size;
    uint32_t type; /* an enum jitscope_event_type */
    uint64_t time;
    const struct jitscope_record *record;
    const struct jitscope_record *old;
    const struct jitscope_source *source;
    const struct jitscope_image *image;
    const struct jitscope_compiler_event *compiler;
};

/* Runs under the scope's lock, on the thread that reports. It may look up addresses. */
typedef void jitscope_event_fn(void *context, const struct jitscope_event *event);

/* Start with a reset and then all sources, images and live code, with no gap and no duplicate. */
#define JITSCOPE_REPLAY_LIVE 0x1u
/* Likewise for the dead code that the history holds: an ADD and a REMOVE each, before live code. */
#define JITSCOPE_REPLAY_DEAD 0x2u

/* In a subscriber's `wants`: compiler events too. jitscope_wants does not show it. */
#define JITSCOPE_EVENTS 0x100u

struct jitscope_subscriber {
    uint32_t size;
    uint32_t replay; /* JITSCOPE_REPLAY_* */
    uint32_t wants;  /* the detail that it needs, as for jitscope_wants */
    uint32_t reserved;
    jitscope_event_fn *callback;
    void *context;
};

/* A subscriber is known by its callback and context together; a second of the same gives -EEXIST.
 * Once jitscope_unsubscribe has returned, the callback is not running and will not run again. */
JITSCOPE_API int jitscope_subscribe(struct jitscope *scope,
                                    const struct jitscope_subscriber *subscriber);
JITSCOPE_API int jitscope_unsubscribe(struct jitscope *scope, jitscope_event_fn *callback,
                                      void *context);

/* Walks the records once, live ones in address order. `replay` is a mask of JITSCOPE_REPLAY_*. */
JITSCOPE_API int jitscope_replay(struct jitscope *scope, uint32_t replay,
                                 jitscope_event_fn *callback, void *context);

/* Keeps up to `budget` bytes of dead records, dropping the oldest first, for profilers that name
 * their samples later. Every call forgets the dead code so far; 0 switches the history off. */
JITSCOPE_API int jitscope_set_history(struct jitscope *scope, size_t budget);

/* ---- Snapshots ----
 *
 * `format` is "perfmap", "jitdump", "profraw", "proftext" or "coverage", with the options that it
 * takes in JITSCOPE, such as "profraw:version=8". */

struct jitscope_part {
    const void *data;
    size_t size;
};

/* Writes all the parts in order, and returns 0 or a negative errno. Runs under the scope's lock. */
typedef int jitscope_write_fn(void *context, const struct jitscope_part *parts, size_t count);

/* Writes through `write`, gathering up to `buffer_size` bytes for each call; 0 is unbuffered. */
JITSCOPE_API int jitscope_export(struct jitscope *scope, const char *format,
                                 jitscope_write_fn *write, void *context, size_t buffer_size);

/* Sets *needed to the snapshot's size, and gives -ENOSPC if that is above `capacity`. Nothing is
 * written past `capacity`, so NULL and 0 ask for the size alone. */
JITSCOPE_API int jitscope_export_memory(struct jitscope *scope, const char *format, void *memory,
                                        size_t capacity, size_t *needed);

/* Writes a file by an atomic rename, so that a failure leaves any earlier one whole. In `path`,
 * %p is the pid, %h the host name, and %% a percent sign. */
JITSCOPE_API int jitscope_export_file(struct jitscope *scope, const char *format, const char *path);

/* ---- Counters ----
 *
 * Live figures for `jitscope top`, `jitscope counters` and Prometheus, which read them from outside
 * whenever they like. A NULL counter ignores every call. */

struct jitscope_counter;

enum jitscope_counter_kind {
    JITSCOPE_COUNTER_GAUGE,       /* a level */
    JITSCOPE_COUNTER_TOTAL,       /* a running total, shown as a rate */
    JITSCOPE_COUNTER_DISTRIBUTION /* many observations, such as compile times */
};

struct jitscope_counter_opts {
    uint32_t size;
    uint32_t kind; /* an enum jitscope_counter_kind */
    double scale;  /* a value times this is in `unit`, as with 1e-9 and "seconds"; 0 means 1 */
    /* Stable, for scripts: up to 63 letters, digits and any of "_-.", starting with a letter.
     * Names that start with "jitscope" are taken. */
    const char *name;
    const char *display_name; /* for people; cut to 63 bytes */
    const char *unit;         /* such as "bytes" or "seconds"; cut to 15 bytes */

    /* A gauge or total may be polled in one of two ways, and then costs nothing until it is read.
     * `watch` is an aligned signed integer of the host's, of `watch_size` 4 or 8, which must last
     * until the release. `poll` runs under the scope's lock at each read inside the process, and
     * outside readers see its last result and the age of that. */
    const volatile void *watch;
    size_t watch_size;
    int64_t (*poll)(void *context);
    void *context;
};

/* Gives -EEXIST if a counter of that name is in use, and -ENOSPC past the limit. `out` may be NULL
 * for a polled counter that is never released. */
JITSCOPE_API int jitscope_counter_new(struct jitscope *scope,
                                      const struct jitscope_counter_opts *opts,
                                      struct jitscope_counter **out);

/* Hides the counter from readers; its variable and callback are not used again. Updates and
 * further releases stay harmless until the scope closes. A new counter of the same name and kind
 * gets the same handle, and starts at 0. */
JITSCOPE_API int jitscope_counter_release(struct jitscope_counter *counter);

/* Atomic, lock-free and signal-safe. `observe` is for distributions, and takes a negative value
 * as 0; the others are for gauges and totals. */
JITSCOPE_API void jitscope_counter_add(struct jitscope_counter *counter, int64_t amount);
JITSCOPE_API void jitscope_counter_set(struct jitscope_counter *counter, int64_t value);
JITSCOPE_API void jitscope_counter_observe(struct jitscope_counter *counter, int64_t value);

/* Values are not scaled. Texts last until the counter is released, and none is NULL. */
struct jitscope_reading {
    uint32_t size;
    uint32_t kind;
    const char *name;
    const char *display_name;
    const char *unit;
    const char *tier; /* for the built-in counters of live code, which have one reading a tier */
    double scale;
    uint64_t polled; /* when `poll` last ran, on the clock of records; else 0 */
    int64_t value;   /* for a distribution, the number of observations */
    int64_t sum;
    int64_t min;
    int64_t max;
    int64_t p50; /* quantiles are within 7% */
    int64_t p90;
    int64_t p99;
};

/* Gives -ENOENT after the release. */
JITSCOPE_API int jitscope_counter_read(struct jitscope_counter *counter,
                                       struct jitscope_reading *reading);

typedef void jitscope_reading_fn(void *context, const struct jitscope_reading *reading);

/* Polls every counter, built-in ones too, and passes each reading to `callback`, if any. */
JITSCOPE_API int jitscope_counters_poll(struct jitscope *scope, jitscope_reading_fn *callback,
                                        void *context);

/* ---- Profiles ----
 *
 * Here a profile is not samples, but one function's data for profile-guided optimisation (PGO):
 * exact counts, the values seen at its sites, and coverage. The JIT reads it back, and so do LLVM's
 * tools. Profiles, sites and names last until the scope closes. A NULL scope gives NULL profiles,
 * counters and sites; these ignore every call, and read as zeros. A forked child can read its
 * parent's counts, and writes only its own. */

struct jitscope_profile;
struct jitscope_site;

/* Source text that runs as often as a counter says. Lines and columns count from 1, and the end
 * column is just past the text. Columns that are both 0 mean whole lines. Regions may nest. */
struct jitscope_region {
    uint32_t counter, line, column, end_line, end_column;
};

/* Sites count with atomic adds. Without this, threads that race at one site may lose counts. */
#define JITSCOPE_PROFILE_ATOMIC 0x1u

struct jitscope_profile_opts {
    uint32_t size;
    uint32_t flags;   /* JITSCOPE_PROFILE_* */
    uint64_t hash;    /* of the function's shape: change it when counters or sites change meaning */
    const char *name; /* not empty; with `hash`, it identifies the function from run to run */
    /* The JIT's own array, if any, which is counted too. It must last until it is retired. */
    uint64_t *counters;
    /* For coverage, in any order. They replace the function's earlier ones. */
    const char *file;
    const struct jitscope_region *regions;
    uint32_t region_count;
    uint32_t counter_count; /* at least 1; by custom the first counts entries to the function */
    uint32_t call_sites;
    uint32_t value_sites;
    uint32_t site_values; /* how many values each site keeps; 0 means 8 */
    uint32_t reserved;
};

/* Gives the profile of that name and hash, making it if it is new, so that counts add up over
 * recompilations. Gives -EEXIST if it has other numbers of counters or sites, and on failure *out
 * is NULL. `flags` and `site_values` stay as they were first given. */
JITSCOPE_API int jitscope_profile_get(struct jitscope *scope,
                                      const struct jitscope_profile_opts *opts,
                                      struct jitscope_profile **out);

/* The profile's own counters, which never move. Generated code adds to them directly. */
JITSCOPE_API uint64_t *jitscope_profile_counters(struct jitscope_profile *profile);

/* Takes over the counts in one of the JIT's own arrays, which may then be freed. Gives -ENOENT if
 * the profile does not have that array. */
JITSCOPE_API int jitscope_profile_retire(struct jitscope_profile *profile,
                                         const uint64_t *counters);

/* From now on a call to `entry` is a call to this function. `entry` lies in code that has been
 * reported, or the call gives -ENOENT; it follows that code's moves, and ends with its removal.
 * A function may have any number of entries. */
JITSCOPE_API int jitscope_profile_bind(struct jitscope_profile *profile, const void *entry);

enum jitscope_site_kind {
    JITSCOPE_SITE_CALL, /* the addresses that an indirect call goes to */
    JITSCOPE_SITE_VALUE /* sizes, or any other integers */
};

/* Each kind is numbered from 0. NULL if there is no such site. Signal-safe. */
JITSCOPE_API struct jitscope_site *jitscope_profile_site(struct jitscope_profile *profile,
                                                         enum jitscope_site_kind kind,
                                                         uint32_t index);

/* Counts one value. When the site is full, a new value replaces the rarest, so counts may be too
 * low; but a value whose share is above 1 / site_values is always kept. Generated code calls this
 * as a plain C function. It takes no lock and allocates nothing. Signal-safe. */
JITSCOPE_API void jitscope_site_record(struct jitscope_site *site, uint64_t value);

/* Copies the first `count` totals: those of every array, and those loaded. Zeros fill the rest. */
JITSCOPE_API int jitscope_profile_read(struct jitscope_profile *profile, uint64_t *counts,
                                       size_t count);

struct jitscope_value {
    uint64_t count; /* 0 in a row that holds no value */
    uint64_t value; /* at a call site, the callee's latest entry that is live, or 0 */
    /* At a call site, the callee's name; NULL for all the addresses that were bound to nothing. */
    const char *name;
    struct jitscope_profile *profile; /* the callee's, or NULL if this run has none yet */
};

/* Fills `count` rows with the site's values, loaded ones included, the most frequent first.
 * *total, if given, gets the number of all that were recorded, kept or not. */
JITSCOPE_API int jitscope_site_read(struct jitscope_site *site, struct jitscope_value *values,
                                    size_t count, uint64_t *total);

/* Loads an earlier run's .profraw or .proftext. Its counts are added to what functions of the same
 * name and hash read, even if those are made later. Several loads add up. Files that are written
 * leave loaded counts out, so that nothing counts twice, unless their format has "loaded=yes".
 *
 * A file is taken whole or not at all. The call gives -EBADMSG if it is damaged, -ENOTSUP if it is
 * of another kind, and -EEXIST if a function has other numbers of counters or sites here. The log
 * says why, except for -ENOENT. */
JITSCOPE_API int jitscope_profiles_load(struct jitscope *scope, const char *path);

/* Zeroes every count and site: the JIT's own arrays, and what was loaded, too. */
JITSCOPE_API int jitscope_profiles_reset(struct jitscope *scope);

/* ---- Inline forms ---- */

#ifdef JITSCOPE_DISABLE

/* For the calls that give results through their arguments. */
static inline int jitscope_off_open(const struct jitscope_opts *opts, struct jitscope **out)
{
    (void)opts;
    *out = NULL;
    return 0;
}

static inline int jitscope_off_new(struct jitscope *scope, const void *opts, void *out)
{
    (void)scope, (void)opts;
    if (out)
        memset(out, 0, sizeof(void *));
    return 0;
}

static inline int jitscope_off_read(const void *from, void *rows, size_t count, uint64_t *total,
                                    size_t row_size)
{
    (void)from;
    if (count)
        memset(rows, 0, count * row_size);
    if (total)
        *total = 0;
    return 0;
}

static inline int jitscope_off_export(struct jitscope *scope, const char *format, void *memory,
                                      size_t capacity, size_t *needed)
{
    (void)scope, (void)format, (void)memory, (void)capacity;
    if (needed)
        *needed = 0;
    return -ENOENT;
}

static inline int jitscope_off_result(int result)
{
    return result;
}

/* The others stay in a branch that is never taken, so that their arguments still count as used. */
/* clang-format off */
#define JITSCOPE_OFF(call, result) jitscope_off_result(0 ? (call) : (result))
#define jitscope_version() 0u
#define jitscope_open(...) jitscope_off_open(__VA_ARGS__)
#define jitscope_counter_new(...) jitscope_off_new(__VA_ARGS__)
#define jitscope_profile_get(...) jitscope_off_new(__VA_ARGS__)
#define jitscope_profile_read(...) jitscope_off_read(__VA_ARGS__, NULL, sizeof(uint64_t))
#define jitscope_site_read(...) jitscope_off_read(__VA_ARGS__, sizeof(struct jitscope_value))
#define jitscope_export_memory(...) jitscope_off_export(__VA_ARGS__)
#define jitscope_flush(...) JITSCOPE_OFF(jitscope_flush(__VA_ARGS__), 0)
#define jitscope_close(...) JITSCOPE_OFF(jitscope_close(__VA_ARGS__), 0)
#define jitscope_set_detail(...) JITSCOPE_OFF(jitscope_set_detail(__VA_ARGS__), 0)
#define jitscope_output_open(...) JITSCOPE_OFF(jitscope_output_open(__VA_ARGS__), 0)
#define jitscope_output_close(...) JITSCOPE_OFF(jitscope_output_close(__VA_ARGS__), 0)
#define jitscope_add(...) JITSCOPE_OFF(jitscope_add(__VA_ARGS__), 0)
#define jitscope_move(...) JITSCOPE_OFF(jitscope_move(__VA_ARGS__), 0)
#define jitscope_remove(...) JITSCOPE_OFF(jitscope_remove(__VA_ARGS__), 0)
#define jitscope_patch(...) JITSCOPE_OFF(jitscope_patch(__VA_ARGS__), 0)
#define jitscope_add_code(...) JITSCOPE_OFF(jitscope_add_code(__VA_ARGS__), 0)
#define jitscope_add_batch(...) JITSCOPE_OFF(jitscope_add_batch(__VA_ARGS__), 0)
#define jitscope_add_opcodes(...) JITSCOPE_OFF(jitscope_add_opcodes(__VA_ARGS__), 0)
#define jitscope_add_source(...) JITSCOPE_OFF(jitscope_add_source(__VA_ARGS__), 0)
#define jitscope_add_image(...) JITSCOPE_OFF(jitscope_add_image(__VA_ARGS__), 0)
#define jitscope_add_event(...) JITSCOPE_OFF(jitscope_add_event(__VA_ARGS__), 0)
#define jitscope_subscribe(...) JITSCOPE_OFF(jitscope_subscribe(__VA_ARGS__), 0)
#define jitscope_unsubscribe(...) JITSCOPE_OFF(jitscope_unsubscribe(__VA_ARGS__), 0)
#define jitscope_replay(...) JITSCOPE_OFF(jitscope_replay(__VA_ARGS__), 0)
#define jitscope_set_history(...) JITSCOPE_OFF(jitscope_set_history(__VA_ARGS__), 0)
#define jitscope_counter_release(...) JITSCOPE_OFF(jitscope_counter_release(__VA_ARGS__), 0)
#define jitscope_counters_poll(...) JITSCOPE_OFF(jitscope_counters_poll(__VA_ARGS__), 0)
#define jitscope_profile_retire(...) JITSCOPE_OFF(jitscope_profile_retire(__VA_ARGS__), 0)
#define jitscope_profile_bind(...) JITSCOPE_OFF(jitscope_profile_bind(__VA_ARGS__), 0)
#define jitscope_profiles_load(...) JITSCOPE_OFF(jitscope_profiles_load(__VA_ARGS__), 0)
#define jitscope_profiles_reset(...) JITSCOPE_OFF(jitscope_profiles_reset(__VA_ARGS__), 0)
#define jitscope_guest_declare(...) JITSCOPE_OFF(jitscope_guest_declare(__VA_ARGS__), 0)
#define jitscope_guest_thread(...) JITSCOPE_OFF(jitscope_guest_thread(__VA_ARGS__), 0)
#define jitscope_guest_add(...) JITSCOPE_OFF(jitscope_guest_add(__VA_ARGS__), 0)
#define jitscope_guest_remove(...) JITSCOPE_OFF(jitscope_guest_remove(__VA_ARGS__), 0)
#define jitscope_guest_stack(...) JITSCOPE_OFF(jitscope_guest_stack(__VA_ARGS__), -ENOENT)
#define jitscope_output_status(...) JITSCOPE_OFF(jitscope_output_status(__VA_ARGS__), -ENOENT)
#define jitscope_lookup(...) JITSCOPE_OFF(jitscope_lookup(__VA_ARGS__), -ENOENT)
#define jitscope_export(...) JITSCOPE_OFF(jitscope_export(__VA_ARGS__), -ENOENT)
#define jitscope_export_image(...) JITSCOPE_OFF(jitscope_export_image(__VA_ARGS__), -ENOENT)
#define jitscope_export_file(...) JITSCOPE_OFF(jitscope_export_file(__VA_ARGS__), -ENOENT)
#define jitscope_counter_read(...) JITSCOPE_OFF(jitscope_counter_read(__VA_ARGS__), -ENOENT)
#define jitscope_wants(...) (0 ? jitscope_wants(__VA_ARGS__) : 0u)
#define jitscope_spare(...) (0 ? jitscope_spare(__VA_ARGS__) : 0u)
#define jitscope_notes_call(...) (0 ? jitscope_notes_call(__VA_ARGS__) : 0u)
#define jitscope_notes_new(...) (0 ? jitscope_notes_new(__VA_ARGS__) : NULL)
#define jitscope_profile_counters(...) (0 ? jitscope_profile_counters(__VA_ARGS__) : NULL)
#define jitscope_profile_site(...) (0 ? jitscope_profile_site(__VA_ARGS__) : NULL)
#define jitscope_notes_free(...) (0 ? jitscope_notes_free(__VA_ARGS__) : (void)0)
#define jitscope_notes_reset(...) (0 ? jitscope_notes_reset(__VA_ARGS__) : (void)0)
#define jitscope_notes_line(...) (0 ? jitscope_notes_line(__VA_ARGS__) : (void)0)
#define jitscope_notes_inlined(...) (0 ? jitscope_notes_inlined(__VA_ARGS__) : (void)0)
#define jitscope_notes_ir(...) (0 ? jitscope_notes_ir(__VA_ARGS__) : (void)0)
#define jitscope_notes_op(...) (0 ? jitscope_notes_op(__VA_ARGS__) : (void)0)
#define jitscope_notes_range(...) (0 ? jitscope_notes_range(__VA_ARGS__) : (void)0)
#define jitscope_notes_frame(...) (0 ? jitscope_notes_frame(__VA_ARGS__) : (void)0)
#define jitscope_notes_saved(...) (0 ? jitscope_notes_saved(__VA_ARGS__) : (void)0)
#define jitscope_notes_prologue(...) (0 ? jitscope_notes_prologue(__VA_ARGS__) : (void)0)
#define jitscope_notes_return(...) (0 ? jitscope_notes_return(__VA_ARGS__) : (void)0)
#define jitscope_counter_add(...) (0 ? jitscope_counter_add(__VA_ARGS__) : (void)0)
#define jitscope_counter_set(...) (0 ? jitscope_counter_set(__VA_ARGS__) : (void)0)
#define jitscope_counter_observe(...) (0 ? jitscope_counter_observe(__VA_ARGS__) : (void)0)
#define jitscope_site_record(...) (0 ? jitscope_site_record(__VA_ARGS__) : (void)0)
/* clang-format on */

#else

/* These calls also exist as real symbols. Scopes and notes both begin with their mask of wants. */
static inline uint32_t jitscope_inline_wants(const void *object)
{
#ifdef __GNUC__
    return object ? __atomic_load_n((const uint32_t *)object, __ATOMIC_RELAXED) : 0;
#else
    return object ? *(const volatile uint32_t *)object : 0;
#endif
}

static inline void jitscope_inline_line(struct jitscope_notes *notes, size_t offset,
                                        const char *file, uint32_t line, uint32_t column)
{
    if (jitscope_inline_wants(notes) & JITSCOPE_LINES)
        jitscope_notes_line(notes, offset, file, line, column);
}

static inline void jitscope_inline_ir(struct jitscope_notes *notes, size_t offset, const char *text)
{
    if (jitscope_inline_wants(notes) & JITSCOPE_IR)
        jitscope_notes_ir(notes, offset, text);
}

static inline void jitscope_inline_op(struct jitscope_notes *notes, size_t offset, uint32_t opcode,
                                      const char *operands)
{
    if (jitscope_inline_wants(notes) & JITSCOPE_IR)
        jitscope_notes_op(notes, offset, opcode, operands);
}

#define jitscope_wants(...) jitscope_inline_wants(__VA_ARGS__)
#define jitscope_notes_line(...) jitscope_inline_line(__VA_ARGS__)
#define jitscope_notes_ir(...) jitscope_inline_ir(__VA_ARGS__)
#define jitscope_notes_op(...) jitscope_inline_op(__VA_ARGS__)

#endif

#ifdef __cplusplus
}
#endif

#endif
