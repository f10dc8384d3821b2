/* The only way in which the library speaks. It allocates nothing, so it works without memory. */
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/utf8.h"
#include "core/scope.h"

enum {
    LOG_LINE_SIZE = 1200,
    LOG_COMPLAINTS_MAX = 20
};

int jscope_log_open(struct jitscope *scope)
{
    scope->log_to_stderr = jscope_getenv(scope, "JITSCOPE") != NULL;
    const char *value = scope->log ? NULL : jscope_getenv(scope, "JITSCOPE_LOG");
    if (!value)
        return 0;
    scope->log_to_stderr = jscope_span_is(jscope_span_of(value), "stderr");
    if (scope->log_to_stderr || jscope_span_is(jscope_span_of(value), "none"))
        return 0;
    scope->log_path = jscope_path_new(scope, value);
    return scope->log_path ? 0 : -ENOMEM;
}

/* Messages quote names and paths, which must not reach a terminal raw. Leaves space for a newline.
 */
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
static void log_say(struct jitscope *scope, int error, const char *format, va_list arguments)
{
    char text[LOG_LINE_SIZE], line[LOG_LINE_SIZE];
    int saved = errno;
    vsnprintf(text, sizeof text, format, arguments);
    size_t length = log_append(line, log_append(line, 0, scope->log ? "" : "jitscope: "), text);
    if (scope->log) {
        int cancel = jscope_os_no_cancel_begin();
        scope->log(scope->log_context, error, line);
        jscope_os_no_cancel_end(cancel);
    } else {
        line[length++] = '\n';
        /* Whoever named a log file wants the message, even if that file cannot be written. */
        if (scope->log_path ? !log_to_file(scope->log_path, line, length) : scope->log_to_stderr)
            jscope_os_write_stderr(line, length);
    }
    errno = saved;
}

int jscope_log(struct jitscope *scope, int error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    log_say(scope, error, format, arguments);
    va_end(arguments);
    return error;
}

int jscope_complain(struct jitscope *scope, int error, const char *format, ...)
{
    if (scope->complaints > LOG_COMPLAINTS_MAX)
        return error;
    if (scope->complaints++ == LOG_COMPLAINTS_MAX)
        return jscope_log(scope, error, "further mistakes are only returned, and not logged");
    va_list arguments;
    va_start(arguments, format);
    log_say(scope, error, format, arguments);
    va_end(arguments);
    return error;
}
