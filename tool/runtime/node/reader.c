#include "runtime/node/reader.h"

#include <fcntl.h>
#include <glob.h>
#include <libgen.h>
#include <stdlib.h>

#include "runtime/node/events.h"
#include "runtime/node/frames.h"

struct v8_reader {
    void *frames;
    struct event_logs *events;
};

/* False if the file has no V8. */
static bool examine(const char *path, bool *is_readable)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct module *module = fd < 0 ? NULL : module_open(fd, path, 0, 0);
    bool has_v8 = module && v8_is_in(module);
    if (has_v8) {
        char *obstacle = v8_obstacle(module);
        *is_readable = !obstacle;
        free(obstacle);
    }
    module_close(module);
    return has_v8;
}

/* V8 is in the program, or in a library that is installed with it. */
static bool knows(const char *program)
{
    bool is_readable = true;
    char *real = realpath(program, NULL);
    if (real && !examine(real, &is_readable)) {
        char *pattern =
            xformat("%s/../{lib,lib64,lib/x86_64-linux-gnu}/libnode.so.*", dirname(real));
        glob_t found;
        if (glob(pattern, GLOB_BRACE, NULL, &found) == 0) {
            examine(found.gl_pathv[0], &is_readable);
            globfree(&found);
        }
        free(pattern);
    }
    free(real);
    return is_readable;
}

/* V8 maps a part of its own file a second time, which is no second V8. */
static bool is_loaded(const struct reader_process *process, struct module *module)
{
    uint8_t expected[64], found[64];
    uint64_t size, text = module_section(module, ".text", &size);
    return module_read(module, text, expected, sizeof expected) &&
           memory_read(&process->memory, text, found, sizeof found) &&
           memcmp(expected, found, sizeof found) == 0;
}

static void *open_v8(struct reader_process *process, struct module *module)
{
    if (!is_loaded(process, module) || !v8_is_in(module))
        return NULL;
    struct v8_layout layout;
    struct v8_builtins builtins = {0};
    char *obstacle = v8_obstacle(module);
    if (!obstacle && v8_layout_read(&layout, module) && v8_builtins_read(&builtins, module)) {
        uint64_t size = 0, text = module_section(module, ".text", &size);
        struct v8_reader *reader = xmalloc(sizeof *reader);
        reader->frames =
            v8_frames_new(process, &layout, &builtins, (struct range){text, text + size});
        reader->events = event_logs_new(process, &v8_event_log, process->log);
        return reader;
    }
    process->give_up(process, obstacle ? obstacle : "its V8 lacks symbols that are needed");
    v8_builtins_free(&builtins);
    free(obstacle);
    return NULL;
}

static void tick(void *state)
{
    const struct v8_reader *reader = state;
    v8_frames_tick(reader->frames);
    event_logs_poll(reader->events);
}

static enum walk_step step(void *state, struct walk *walk)
{
    return v8_frames_step(((const struct v8_reader *)state)->frames, walk);
}

static void close_v8(void *state)
{
    struct v8_reader *reader = state;
    event_logs_close(reader->events);
    v8_frames_close(reader->frames);
    free(reader);
}

const struct runtime_reader node_reader = {
    .knows = knows,
    .open = open_v8,
    .tick = tick,
    .step = step,
    .close = close_v8,
};
