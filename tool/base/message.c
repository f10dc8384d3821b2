#include "base/message.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

static const char warning[] = "warning: ";

static struct {
    message_listener *take;
    void *context;
} listening;

void message_listen(message_listener *listener, void *context)
{
    listening.take = listener;
    listening.context = context;
}

__attribute__((format(printf, 2, 0))) static void say(const char *label, const char *format,
                                                      va_list arguments)
{
    char *text = NULL;
    if (vasprintf(&text, format, arguments) < 0)
        text = NULL;
    char *escaped = text_escape(text ? text : format);
    fflush(stdout); /* keeps a warning below the results that it is about */
    fprintf(stderr, "jitscope: %s%s\n", label, escaped);
    if (listening.take && text)
        listening.take(listening.context, label == warning, text);
    free(escaped);
    free(text);
}

#define SAY(label, format)                                                                         \
    va_list arguments;                                                                             \
    va_start(arguments, format);                                                                   \
    say(label, format, arguments);                                                                 \
    va_end(arguments)

void message_note(const char *format, ...)
{
    SAY("", format);
}

void message_warn(const char *format, ...)
{
    SAY(warning, format);
}

int message_fail(const char *format, ...)
{
    SAY("error: ", format);
    return STATUS_FAILED;
}

const char *message_cause(int error)
{
    if (error == EMFILE)
        return "Too many open files (raise the limit with ulimit -n)";
    if (error == EFBIG)
        return "File too large (raise the limit with ulimit -f)";
    return strerror(error);
}

int message_usage(const char *command, const char *format, ...)
{
    SAY("", format);
    fprintf(stderr, "Try 'jitscope %s%s--help'.\n", command, *command ? " " : "");
    return STATUS_USAGE;
}
