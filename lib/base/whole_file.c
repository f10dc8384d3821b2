#include "base/whole_file.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "os/os.h"

enum {
    WHOLE_FILE_BUFFER = 256 * 1024
};

int jscope_path_expand(struct jscope_span pattern, char *path, struct jscope_reason *reason)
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

struct whole_file {
    struct jscope_file file;
    int error;
};

static int whole_file_write(void *context, const struct jitscope_part *parts, size_t count)
{
    struct whole_file *target = context;
    return target->error = jscope_file_write(&target->file, parts, count);
}

int jscope_write_buffered(const struct jscope_heap *heap, jitscope_write_fn *write, void *target,
                          size_t buffer_size, jscope_fill_fn *fill, void *context)
{
    struct jscope_writer writer;
    int error = jscope_writer_open(&writer, heap, write, target, buffer_size);
    if (error == 0)
        error = fill(context, &writer);
    if (error == 0)
        error = jscope_writer_flush(&writer);
    jscope_writer_drop_buffer(&writer);
    return error;
}

int jscope_write_atomically(const struct jscope_heap *heap, const char *path, jscope_fill_fn *fill,
                            void *context, struct jscope_reason *reason)
{
    struct whole_file target = {0};
    char temporary[JSCOPE_PATH_MAX];
    int length = snprintf(temporary, sizeof temporary, "%s.%08" PRIx32 ".tmp", path,
                          (uint32_t)jscope_os_random());
    int error = length < JSCOPE_PATH_MAX
                    ? jscope_file_open(&target.file, temporary, JSCOPE_FILE_NEW)
                    : -ENAMETOOLONG;
    if (error)
        return jscope_reason_file(reason, error, "create", path);
    error =
        jscope_write_buffered(heap, whole_file_write, &target, WHOLE_FILE_BUFFER, fill, context);
    int close_error = jscope_file_close(&target.file);
    if (error == 0)
        error = target.error = close_error ? close_error : jscope_os_rename(temporary, path);
    if (error)
        jscope_os_remove(temporary);
    jscope_reason_file(reason, target.error, "write", path);
    return error;
}
