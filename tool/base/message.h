/* Messages on standard error. Each is one line, escaped as a whole, so it may quote any name. */
#ifndef TOOL_BASE_MESSAGE_H
#define TOOL_BASE_MESSAGE_H

#include <stdbool.h>

enum {
    STATUS_OK,
    STATUS_FAILED,
    STATUS_USAGE
};

void message_note(const char *format, ...) __attribute__((format(printf, 1, 2)));
void message_warn(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Returns STATUS_FAILED. */
int message_fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Also points to the command's --help, and returns STATUS_USAGE. */
int message_usage(const char *command, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* From now on the listener also gets each message, not escaped. NULL ends that. */
typedef void message_listener(void *context, bool is_warning, const char *text);
void message_listen(message_listener *listener, void *context);

/* The text of an errno, with the remedy if it comes from a limit that the user can raise. */
const char *message_cause(int error);

#endif
