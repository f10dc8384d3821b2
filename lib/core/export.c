/* Snapshots in any format, to a callback, to memory or to a file. */
#include <errno.h>

#include "base/whole_file.h"
#include "core/output_list.h"

struct export_job {
    struct jitscope *scope;
    const struct jscope_sink *sink;
    struct jscope_span options;
    struct jscope_reason reason;
};

static int export_snapshot(void *context, struct jscope_writer *writer)
{
    struct export_job *job = context;
    return job->sink->snapshot(job->scope, job->options, writer, &job->reason);
}

static int export_end(struct export_job *job, int error)
{
    if (error && !job->reason.text[0])
        jscope_os_error_text(error, job->reason.text, sizeof job->reason.text);
    if (error)
        jscope_complain(&job->scope->log, error, "no export: %s", job->reason.text);
    jscope_unlock(&job->scope->lock, 0);
    return error;
}

/* Takes the lock if the format is one that can be exported. */
static int export_begin(struct export_job *job, struct jitscope *scope, const char *format)
{
    struct jscope_span name = {"", 0};
    *job = (struct export_job){.scope = scope};
    int error = !JITSCOPE_WITH_SNAPSHOTS || !scope ? -ENOENT
                : !format                          ? -EINVAL
                                                   : jscope_lock(&scope->lock);
    if (error)
        return error;
    jscope_options_next(&format, &name, &job->options);
    job->sink = jscope_sink_find(name, &job->reason);
    if (job->sink && job->sink->snapshot && !*format)
        return 0;
    jscope_reason_set(&job->reason, -EINVAL,
                      "give one format: perfmap, jitdump, profraw, proftext or coverage");
    return export_end(job, -EINVAL);
}

int jitscope_export(struct jitscope *scope, const char *format, jitscope_write_fn *write,
                    void *context, size_t buffer_size)
{
    struct export_job job;
    int error = write ? export_begin(&job, scope, format) : -EINVAL;
    if (error)
        return error;
    return export_end(&job, jscope_write_buffered(&scope->heap, write, context, buffer_size,
                                                  export_snapshot, &job));
}

int jitscope_export_memory(struct jitscope *scope, const char *format, void *memory,
                           size_t capacity, size_t *needed)
{
    struct jscope_memory target = {memory, memory ? capacity : 0, 0};
    int error = jitscope_export(scope, format, jscope_memory_write, &target, 0);
    if (needed)
        *needed = error ? 0 : target.needed;
    return error == 0 && target.needed > target.capacity ? -ENOSPC : error;
}

int jitscope_export_file(struct jitscope *scope, const char *format, const char *path)
{
    struct export_job job;
    char expanded[JSCOPE_PATH_MAX];
    int error = path && *path ? export_begin(&job, scope, format) : -EINVAL;
    if (error)
        return error;
    error = jscope_path_expand((struct jscope_span){path, strlen(path)}, expanded, &job.reason);
    if (error == 0)
        error = jscope_write_atomically(&scope->heap, expanded, export_snapshot, &job, &job.reason);
    return export_end(&job, error);
}
