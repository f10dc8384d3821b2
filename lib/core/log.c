#include "core/log.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/options.h"
#include "base/utf8.h"
#include "os/os.h"

enum {
    LOG_LINE_SIZE = 1200,
    LOG_COMPLAINTS_MAX = 20
};

int jscope_log_open(struct jscope_log *log, const struct jscope_heap *heap,
                    const struct jscope_env *env)
{
    log->to_stderr = jscope_getenv(env, "JITSCOPE") != NULL;
    const char *value = log->hook ? NULL : jscope_getenv(env, "JITSCOPE_LOG");
    if (!value)
        return 0;
    log->to_stderr = jscope_span_is(jscope_span_of(value), "stderr");
    if (log->to_stderr || jscope_span_is(jscope_span_of(value), "none"))
        return 0;
    log->path = jscope_path_new(heap, value);
    return log->path ? 0 : -ENOMEM;
}

void jscope_log_close(struct jscope_log *log, const struct jscope_heap *heap)
{
    jscope_string_free(heap, log->path);
}

/* Escapes what must not reach a terminal, since messages quote names and paths. It leaves space for
 * a newline. */
static size_t log_append(char *line, size_t used, const char *text)
{
    for (size_t left = strlen(text); left > 0 && used + 6 < LOG_LINE_SIZE;) {
        size_t step = jscope_utf8_printable(text, left);
        memcpy(line + used, text, step);
        used += step ? step : (size_t)snprintf(line + used, 5, "\\x%02x", (unsigned char)*text);
        step += step == 0;
        text += step;
        left -= step;
    }
    line[used] = '\0';
    return used;
}

/* The file is opened for each message, so that the log holds no descriptor. */
static bool log_to_file(const char *path, const char *line, size_t length)
{
    struct jscope_file file;
    if (jscope_file_open(&file, path, JSCOPE_FILE_SHARED) != 0)
        return false;
    int error = jscope_file_write(&file, &(struct jitscope_part){line, length}, 1);
    jscope_file_close(&file);
    return error == 0;
}

JSCOPE_PRINTF(3, 0)
static JSCOPE_RARE void log_say(struct jscope_log *log, int error, const char *format,
                                va_list arguments)
{
    char text[LOG_LINE_SIZE], line[LOG_LINE_SIZE];
    int saved = errno;
    vsnprintf(text, sizeof text, format, arguments);
    size_t length = log_append(line, log_append(line, 0, log->hook ? "" : "jitscope: "), text);
    if (log->hook) {
        int cancel = jscope_os_no_cancel_begin();
        log->hook(log->context, error, line);
        jscope_os_no_cancel_end(cancel);
    } else {
        line[length++] = '\n';
        /* Whoever named a log file wants the message, even if that file cannot be written. */
        if (log->path ? !log_to_file(log->path, line, length) : log->to_stderr)
            jscope_os_write_stderr(line, length);
    }
    errno = saved;
}

int jscope_log(struct jscope_log *log, int error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    log_say(log, error, format, arguments);
    va_end(arguments);
    return error;
}

int jscope_complain(struct jscope_log *log, int error, const char *format, ...)
{
    if (log->complaints > LOG_COMPLAINTS_MAX)
        return error;
    if (log->complaints++ == LOG_COMPLAINTS_MAX)
        return jscope_log(log, error, "further mistakes are only returned, and not logged");
    va_list arguments;
    va_start(arguments, format);
    log_say(log, error, format, arguments);
    va_end(arguments);
    return error;
}
