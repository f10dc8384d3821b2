#include "runtime/python/reader.h"

#include <fcntl.h>
#include <stdlib.h>

#include "base/path.h"
#include "runtime/python/late.h"
#include "runtime/python/merge.h"

enum {
    TRIAL_SAMPLES = 200
};

struct python {
    struct reader_process *process;
    struct python_evaluator evaluator;
    struct python_late *late;
    bool proven;       /* a frame has been named */
    unsigned failures; /* before that */
};

struct capture {
    struct frame_capture calls; /* first, so that it leads back here */
    struct python_stack_reader *reader;
};

/* ---- At the stop ---- */

static size_t capture_read(struct frame_capture *calls, pid_t pid, pid_t tid, uint64_t *words,
                           size_t capacity)
{
    uint64_t id = frame_capture_thread(tid);
    struct memory memory = memory_of_process(pid);
    size_t size = python_stack_read(((struct capture *)calls)->reader, &memory, id,
                                    (struct python_stack *)words, capacity * sizeof *words);
    return (size + sizeof *words - 1) / sizeof *words;
}

static void capture_free(struct frame_capture *calls)
{
    python_stack_reader_free(((struct capture *)calls)->reader);
    free(calls);
}

/* ---- The reader ---- */

static bool is_known(int minor)
{
    return minor >= PYTHON_OLDEST && minor <= PYTHON_NEWEST;
}

static bool python_knows(const char *program)
{
    int fd = open(program, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    struct module *module = fd < 0 ? NULL : module_open(fd, program, 0, 0);
    int minor = module ? python_version(module) : 0;
    module_close(module);
    /* The interpreter may be in a library. The program's own name then has the version. */
    char *path = minor ? NULL : realpath(program, NULL);
    static const char prefix[] = "python3.";
    if (path && strncmp(path_base_name(path), prefix, strlen(prefix)) == 0)
        minor = (int)strtol(path_base_name(path) + strlen(prefix), NULL, 10);
    free(path);
    return !minor || is_known(minor);
}

static void refuse(struct reader_process *process, int minor)
{
    char *reason =
        minor < PYTHON_OLDEST
            ? xformat("CPython before 3.%d cannot be read", PYTHON_OLDEST)
            : xformat("%sCPython 3.%d cannot be read; the releases of 3.%d to 3.%d can",
                      is_known(minor) ? "this build of " : "", minor, PYTHON_OLDEST, PYTHON_NEWEST);
    process->give_up(process, reason);
    free(reason);
}

static void *python_open(struct reader_process *process, struct module *module)
{
    int minor = python_version(module);
    if (!minor)
        return NULL;
    struct python_layout layout = {.runtime = module_export(module, "_PyRuntime", NULL),
                                   .code_type = module_export(module, "PyCode_Type", NULL)};
    uint64_t table[PYTHON_TABLE_WORDS] = {0};
    module_read(module, layout.runtime, table, sizeof table);
    if (!layout.runtime || !layout.code_type || !python_layout_init(&layout, minor, table)) {
        refuse(process, minor);
        return NULL;
    }
    struct python *python = xmalloc(sizeof *python);
    *python = (struct python){.process = process, .late = python_late_new(&layout)};
    python_evaluator_init(&python->evaluator, module, minor);

    struct capture *capture = xmalloc(sizeof *capture);
    *capture = (struct capture){{capture_read, capture_free}, python_stack_reader_new(&layout)};
    process->capture_frames(process, &capture->calls);
    return python;
}

static enum walk_step python_step(void *state, struct walk *walk)
{
    struct python *python = state;
    return python_evaluator_step(&python->evaluator, &python->process->memory, walk);
}

/* A build with another layout, such as one with Py_TRACE_REFS, never yields a code object. */
static void check_first_results(struct python *python, const struct python_stack *stack,
                                const struct walk *walk)
{
    python->proven |= stack->count && stack->frames[0].texts;
    if (!python->proven && python_evaluator_next(&python->evaluator, walk, 0) < walk->count &&
        ++python->failures == TRIAL_SAMPLES)
        refuse(python->process, python->evaluator.minor);
}

static void python_finish(void *state, struct walk *walk)
{
    struct python *python = state;
    struct code_log *log = python->process->log;
    const struct python_stack *stack;
    bool exact = walk->captured && walk->captured_count;
    if (exact) {
        stack = (const struct python_stack *)walk->captured;
        check_first_results(python, stack, walk);
        python_late_remember(python->late, walk->tid, stack,
                             walk->captured_count * sizeof *walk->captured);
    } else {
        stack = python_late_find(python->late, &python->evaluator, &python->process->memory, walk);
    }
    if (stack && stack->count)
        python_merge(&python->evaluator, log, stack, exact, walk);
    else
        python_merge_unknown(&python->evaluator, log, walk);
}

static void python_close(void *state)
{
    struct python *python = state;
    python_evaluator_free(&python->evaluator);
    python_late_free(python->late);
    free(python);
}

const struct runtime_reader python_reader = {.knows = python_knows,
                                             .open = python_open,
                                             .step = python_step,
                                             .finish = python_finish,
                                             .close = python_close};
