/* The resolved profile that every view reads. Items refer to one another by their index in the
 * profile's arrays. Strings are interned, so equal ones are the same pointer, and none is NULL
 * unless it says so. They are untrusted: print them through base/text.h. */
#ifndef TOOL_MODEL_PROFILE_H
#define TOOL_MODEL_PROFILE_H

#include <stdbool.h>
#include <stdint.h>

#include "base/index.h"
#include "base/interner.h"
#include "base/memory.h"
#include "model/compiler_event.h"
#include "model/names.h"

struct code;         /* model/code.h */
struct code_table;   /* model/code.h */
struct runtime;      /* runtime/runtime.h */
struct native_image; /* native/native.h */

#define PROFILE_NONE UINT32_MAX

enum frame_kind {
    FRAME_JIT,
    FRAME_NATIVE,
    FRAME_KERNEL,
    FRAME_UNKNOWN,
    FRAME_KINDS
};

/* "jit", "native", "kernel" or "unknown". */
const char *frame_kind_name(enum frame_kind kind);

/* What a sample's time was spent on. */
enum activity {
    ACTIVITY_PROGRAM,
    ACTIVITY_RUNTIME,
    ACTIVITY_GC,
    ACTIVITY_COMPILER,
    ACTIVITY_NATIVE,
    ACTIVITY_KERNEL,
    ACTIVITY_WAITING,
    ACTIVITY_UNKNOWN,
    ACTIVITIES
};

extern const char *const activity_names[ACTIVITIES];

struct profile_event {
    const char *name;
    bool counts_time; /* weights are nanoseconds; otherwise they count the event */
    uint64_t samples; /* in the recording, before any filter */
};

/* One address space: an exec starts a new process under the same pid. */
struct profile_process {
    uint32_t pid;
    uint32_t parent; /* the process that it was forked from, or PROFILE_NONE */
    const char *name;
    uint64_t start_time; /* of its fork or exec; 0 if that was before the recording */
    struct code_table
        *code;            /* its own JIT code over time, without what it inherited; may be NULL */
    int64_t clock_offset; /* add it to a sample's time to get the time in `code` */
    const struct runtime *runtime; /* or NULL */
    bool is_read; /* from outside while it was recorded, so that every function has its frame */
};

/* A thread that is renamed starts a new one under the same tid. */
struct profile_thread {
    uint32_t tid;
    uint32_t process;
    const char *name;
};

/* All tiers of one function. */
struct profile_function {
    const char *name;
    const char *file; /* where it is defined, or NULL */
    uint32_t line, column;
    const char *module; /* the path of a native function's file, or NULL */
    enum frame_kind kind;
};

/* What JIT code, or a frame that is only a mark, is for. */
enum symbol_role {
    ROLE_FUNCTION, /* of the user's program */
    ROLE_HELPER,   /* a builtin, stub or inline cache */
    ROLE_INTERPRETER,
    ROLE_CUT,    /* the root of a stack that is not whole */
    ROLE_WAITING /* the leaf of a thread that was blocked */
};

/* A name as the runtime wrote it, or a demangled native one. Code with no name has a symbol such as
 * "[libc.so.6]", "[kernel]" or "[unknown]". */
struct profile_symbol {
    const char *name;
    uint32_t function;
    uint32_t tier; /* index into profile.tiers */
    enum frame_kind kind;
    enum symbol_role role;
    bool unnamed;
};

/* One function at one address. An address in inlined code has several frames: the function that
 * owns the code, and under it each inlined callee. */
struct profile_frame {
    uint64_t address; /* the sampled one, or a return address minus one */
    uint32_t symbol;
    uint32_t process;
    const struct code *code;    /* the JIT code that it lies in, or NULL */
    struct native_image *image; /* else the file that it lies in, or NULL */
    uint64_t offset;            /* of the address, in that code or that file */
    const char *file;           /* NULL unless lines were asked for and this frame has one */
    uint32_t line;              /* of the address, or of the inlined call that holds it */
    bool inlined;
    uint8_t cause; /* why it has no name, or a doubtful one: an enum cause of resolve/locator.h */
};

/* A node of the call tree. Its caller always has a lower index. */
struct profile_stack {
    uint32_t frame;
    uint32_t caller; /* a stack, or PROFILE_NONE at the outermost frame */
};

struct profile_sample {
    uint64_t time; /* nanoseconds */
    uint64_t weight;
    uint32_t stack; /* its innermost frame; never PROFILE_NONE */
    uint32_t thread : 24;
    uint32_t event : 8;
    uint8_t activity; /* an enum activity, once view/ has set it */
};

#define PROFILE_MAX_THREADS (1U << 24)
#define PROFILE_MAX_EVENTS (1U << 8)

/* Zero is empty. Filters drop samples, so there may be items that no sample uses. */
struct profile {
    VEC(struct profile_event) events;
    VEC(struct profile_process) processes;
    VEC(struct profile_thread) threads;
    VEC(struct profile_function) functions;
    VEC(struct profile_symbol) symbols;
    VEC(struct profile_frame) frames;
    VEC(struct profile_stack) stacks;
    VEC(struct profile_sample) samples;         /* in order of time */
    VEC(struct compiler_event) compiler_events; /* in order of time; none in a live stream */
    VEC(const char *) tiers; /* code with no tier has the name of its kind, such as "native" */

    uint64_t start_time, end_time; /* of the first and last samples, before any filter */
    uint64_t run_length;           /* from the first record of any kind to the last */
    int64_t wall_clock_offset;     /* add it to a time to get nanoseconds since 1970; 0: unknown */
    uint64_t lost_samples;
    uint16_t machine;    /* EM_X86_64 and so on; 0 if unknown */
    const char *command; /* that made the recording, or NULL */

    struct interner strings;
    struct index function_index, symbol_index, stack_index, tier_index;
};

static inline const struct profile_frame *profile_stack_frame(const struct profile *profile,
                                                              uint32_t stack)
{
    return &profile->frames.items[profile->stacks.items[stack].frame];
}

static inline const struct profile_symbol *profile_stack_symbol(const struct profile *profile,
                                                                uint32_t stack)
{
    return &profile->symbols.items[profile_stack_frame(profile, stack)->symbol];
}

/* These give the index of an equal item, and add one if there is none. They take interned strings.
 */
uint32_t profile_add_function(struct profile *profile, const struct profile_function *function);
uint32_t profile_add_symbol(struct profile *profile, const struct profile_symbol *symbol);
uint32_t profile_add_tier(struct profile *profile, const char *name);
uint32_t profile_add_stack(struct profile *profile, uint32_t caller, uint32_t frame);

/* A flag for each stack that a sample has, or that leads to such a one. The caller frees them. */
bool *profile_used_stacks(const struct profile *profile);

/* Marks, in an array of one flag for each symbol that the caller frees, the symbols that a user
 * means by `text`. In order of preference: those with exactly that symbol or function name; those
 * whose "FUNCTION FILE:LINE" or "FUNCTION (FILE:LINE:COLUMN)" it is; those whose name contains it.
 * Gives NULL if there is none. */
bool *profile_match_symbols(const struct profile *profile, const char *text);

struct name_parts profile_function_parts(const struct profile_function *function);

/* A stream, or a file whose recorder was killed, is taken to come from our own kind of CPU. */
uint16_t profile_machine(const struct profile *profile);

void profile_free(struct profile *profile);

#endif
