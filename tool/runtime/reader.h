/* Reads a runtime's frames and code from outside, while it is being recorded.
 *
 * The walker offers each machine frame of a sample to the process's readers, and unwinds the frames
 * that none of them owns. Samples come in order of time, some milliseconds late, and the process
 * has run on meanwhile: only the registers and the copy of the stack are of the sample's moment.
 * A reader bounds every read, and leaves a frame that fails a check unknown. Readers are for
 * x86-64.
 */
#ifndef TOOL_RUNTIME_READER_H
#define TOOL_RUNTIME_READER_H

#include <string.h>
#include <sys/ptrace.h>

#include "jitfiles/code_log.h"
#include "native/module.h"

enum {
    WALK_MAX_FRAMES = 1024,
    WALK_REGISTERS = 17
};

enum walk_register { /* DWARF's numbers */
    WALK_RAX,
    WALK_RDX,
    WALK_RCX,
    WALK_RBX,
    WALK_RSI,
    WALK_RDI,
    WALK_FP,
    WALK_SP,
    WALK_R8,
    WALK_R9,
    WALK_R10,
    WALK_R11,
    WALK_R12,
    WALK_R13,
    WALK_R14,
    WALK_R15,
    WALK_PC
};

/* What lies at an address, by the process's mappings. */
enum walk_owner {
    WALK_NOTHING, /* not executable */
    WALK_FILE,
    WALK_ANONYMOUS
};

struct walk_frame {
    uint64_t address; /* where it was interrupted, a return address less 1, or a made-up one */
    uint64_t sp;      /* its frame spans from here to the next one's sp */
};

/* One sample, part of the way through its walk. */
struct walk {
    pid_t tid;
    uint64_t time; /* when it was taken, by clock_now */

    /* The machine frame in hand. Registers that a callee need not save are stale unless it is
     * `interrupted`, which means that its pc is no return address. */
    uint64_t registers[WALK_REGISTERS];
    bool interrupted;

    const uint8_t *stack; /* the copy */
    uint64_t stack_start, stack_size;
    bool ran_off; /* a read went past the copy's end */

    /* The thread is blocked, so its frames on the heap stand still. Only sp and pc were known. */
    bool blocked;

    const uint64_t *captured; /* for `finish`: what its frame_capture read, or NULL if no stop */
    size_t captured_count;

    struct walk_frame frames[WALK_MAX_FRAMES]; /* so far, innermost first */
    size_t count;
    bool whole; /* set before `finish`: the outermost frame was reached */

    enum walk_owner (*owner)(const struct walk *walk, uint64_t address);
    void *context;
};

/* The address by which to look up the frame in hand. */
static inline uint64_t walk_address(const struct walk *walk)
{
    return walk->registers[WALK_PC] - !walk->interrupted;
}

/* Reads a word of the stack as it was at the sample. */
static inline bool walk_read(struct walk *walk, uint64_t address, uint64_t *word)
{
    uint64_t offset = address - walk->stack_start;
    if (offset >= walk->stack_size || walk->stack_size - offset < sizeof *word) {
        walk->ran_off |= address >= walk->stack_start;
        return false;
    }
    memcpy(word, walk->stack + offset, sizeof *word);
    return true;
}

static inline void walk_push(struct walk *walk, uint64_t address)
{
    if (walk->count < WALK_MAX_FRAMES)
        walk->frames[walk->count++] = (struct walk_frame){address, walk->registers[WALK_SP]};
}

enum walk_step {
    STEP_NOT_MINE, /* nothing was changed */
    STEP_CALLER, /* frames were pushed, and the registers are now the caller's, with a higher sp */
    STEP_UNWIND, /* frames were pushed; the walker is to find the caller, by CFI or frame pointer */
    STEP_STUCK   /* frames were pushed, and the caller cannot be found */
};

/* For a runtime whose frames are on the heap, and so must be read while their thread is stopped.
 * Both functions run on the sampler's own thread. It also serves the process's forks. */
struct frame_capture {
    /* Gives the number of words that it stored, whose meaning is the reader's own. */
    size_t (*read)(struct frame_capture *capture, pid_t pid, pid_t tid, uint64_t *words,
                   size_t capacity);
    void (*free)(struct frame_capture *capture);
};

/* The pthread_t of a stopped thread, which in glibc and musl is its thread pointer. Unlike the
 * kernel's id, it is the same inside a container and after a fork. */
static inline uint64_t frame_capture_thread(pid_t tid)
{
    const uintptr_t fs_base = 21 * sizeof(uint64_t); /* in x86-64's struct user */
    return (uint64_t)ptrace(PTRACE_PEEKUSER, tid, (void *)fs_base, NULL);
}

/* What the recorder gives a reader. It lasts until the reader is closed. */
struct reader_process {
    pid_t pid;
    bool launched; /* by us, and not attached to */
    /* NULL unless compiler events are to be logged. Else where runtimes write theirs, or "". */
    const char *events_folder;
    struct memory memory;
    struct code_log *log;

    /* The path by which we reach the file whose code is at an address, and the offset in it; or
     * NULL. One file always gives the same pointer. */
    const char *(*file_at)(struct reader_process *process, uint64_t address, uint64_t *offset);
    /* Whether a dump that the process writes itself describes the code at an address. */
    bool (*is_in_own_dump)(struct reader_process *process, uint64_t address);
    /* False if such a dump says that the code there is a stub. The name is NULL if none has it. */
    bool (*own_function)(struct reader_process *process, uint64_t address, const char **name);
    /* Gives a thread a name that the kernel's 15 bytes cannot hold. */
    void (*name_thread)(struct reader_process *process, pid_t tid, const char *name);
    /* From now on its threads are stopped at each sample. The sampler frees `capture`. Call it from
     * `open`. Only the first reader to ask gets what is captured. */
    void (*capture_frames)(struct reader_process *process, struct frame_capture *capture);
    /* Tells the user once why the runtime cannot be read; the advice to use --switches follows. */
    void (*give_up)(struct reader_process *process, const char *reason);
};

/* Only `open` and `close` must be set. */
struct runtime_reader {
    /* It only logs names. The runtime's switches are still set, and its frames are unwound as
     * if there were no reader. */
    bool names_only;

    /* Whether the runtime that a program file starts is of a version that can be read. If it is
     * not, `record` sets the runtime's switches instead. True if that cannot be told. */
    bool (*knows)(const char *program);

    /* Tried for the main program, and for each library that the runtime's `files` match, as soon
     * as it is mapped: the runtime may not have started yet. Gives the reader's state, or NULL if
     * the runtime is not in this file or cannot be read. The module outlives the state. */
    void *(*open)(struct reader_process *process, struct module *module);

    /* Called every few milliseconds, between samples. What was cached before may be stale now. */
    void (*tick)(void *state);

    /* Pushes the frames for the machine frame in hand, innermost first, if it is the runtime's. */
    enum walk_step (*step)(void *state, struct walk *walk);

    /* May edit the frames after the walk, and `whole`. */
    void (*finish)(void *state, struct walk *walk);

    /* The process has ended or has run another program, or else we are leaving it: it is then to
     * be as we found it. The log may still be added to. */
    void (*close)(void *state);
};

#endif
