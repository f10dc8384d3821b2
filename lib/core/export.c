/* Snapshots in any format, to a callback, to memory or to a file. */
#include "core/export.h"
#include "core/lock.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

enum {
    EXPORT_FILE_BUFFER = 256 * 1024
};

int jscope_export_path(struct jscope_span pattern, char *path, struct jscope_reason *reason)
{
    size_t used = 0;
    for (size_t i = 0; i < pattern.length; i++) {
        char part[256] = {pattern.text[i]};
        if (pattern.text[i] == '%') {
            int letter = ++i < pattern.length ? pattern.text[i] : 0;
            if (letter == 'p')
                snprintf(part, sizeof part, "%" PRIu32, jscope_os_pid());
            else if (letter == 'h')
                jscope_os_host_name(part, sizeof part);
            else if (letter != '%')
                return jscope_reason_set(reason, -EINVAL,
                                         "'%.*s' may hold only %%p (pid), %%h (host) and %%%%",
                                         jscope_span_width(pattern), pattern.text);
        }
        size_t length = strlen(part);
        if (length >= JSCOPE_PATH_MAX - used)
            return jscope_reason_set(reason, -ENAMETOOLONG, "the path '%.*s...' is too long",
                                     jscope_span_width(pattern), pattern.text);
        memcpy(path + used, part, length);
        used += length;
    }
    path[used] = '\0';
    return 0;
}

struct export_file {
    struct jscope_file file;
    int error;
};

static int export_write_file(void *context, const struct jitscope_part *parts, size_t count)
{
    struct export_file *target = context;
    return target->error = jscope_file_write(&target->file, parts, count);
}

static int export_through(struct jitscope *scope, jitscope_write_fn *write, void *target,
                          size_t buffer_size, jscope_export_fn *fill, void *context)
{
    struct jscope_writer writer;
    int error = jscope_writer_open(&writer, &scope->heap, write, target, buffer_size);
    if (error == 0)
        error = fill(context, &writer);
    if (error == 0)
        error = jscope_writer_flush(&writer);
    jscope_writer_drop_buffer(&writer);
    return error;
}

int jscope_export_atomically(struct jitscope *scope, const char *path, jscope_export_fn *fill,
                             void *context, struct jscope_reason *reason)
{
    struct export_file target = {0};
    char temporary[JSCOPE_PATH_MAX];
    int length = snprintf(temporary, sizeof temporary, "%s.%08" PRIx32 ".tmp", path,
                          (uint32_t)jscope_os_random());
    int error = length < JSCOPE_PATH_MAX
                    ? jscope_file_open(&target.file, temporary, JSCOPE_FILE_NEW)
                    : -ENAMETOOLONG;
    if (error)
        return jscope_reason_file(reason, error, "create", path);
    error = export_through(scope, export_write_file, &target, EXPORT_FILE_BUFFER, fill, context);
    int close_error = jscope_file_close(&target.file);
    if (error == 0)
        error = target.error = close_error ? close_error : jscope_os_rename(temporary, path);
    if (error)
        jscope_os_remove(temporary);
    jscope_reason_file(reason, target.error, "write", path);
    return error;
}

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
        jscope_complain(job->scope, error, "no export: %s", job->reason.text);
    jscope_unlock(job->scope, 0);
    return error;
}

/* Takes the lock if the format is one that can be exported. */
static int export_begin(struct export_job *job, struct jitscope *scope, const char *format)
{
    struct jscope_span name = {"", 0};
    *job = (struct export_job){.scope = scope};
    int error = !scope ? -ENOENT : !format ? -EINVAL : jscope_lock(scope);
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
    return export_end(&job,
                      export_through(scope, write, context, buffer_size, export_snapshot, &job));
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
    error = jscope_export_path((struct jscope_span){path, strlen(path)}, expanded, &job.reason);
    if (error == 0)
        error = jscope_export_atomically(scope, expanded, export_snapshot, &job, &job.reason);
    return export_end(&job, error);
}
