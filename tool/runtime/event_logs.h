/* Follows the logs in which one process's runtime tells of its compiler's events. */
#ifndef TOOL_RUNTIME_EVENT_LOGS_H
#define TOOL_RUNTIME_EVENT_LOGS_H

#include "runtime/reader.h"

/* The parser of one log. */
struct event_log_format {
    const char *runtime;         /* for messages */
    const char *prefix, *suffix; /* of a glob for its file's name, around the pid */
    const char *remedy;          /* for a process that has no log */
    bool is_buffered;            /* the runtime does not flush each line */
    /* `created` is when the file was made, by clock_now. */
    void *(*open)(void *context, uint64_t created);
    /* The line has no newline, and may be changed. */
    void (*take_line)(void *parser, char *line);
    void (*close)(void *parser);
};

struct event_logs;

/* NULL if no events were asked for. The other calls take that too. */
struct event_logs *event_logs_new(const struct reader_process *process,
                                  const struct event_log_format *format, void *context);

/* Parses the lines that are new. */
void event_logs_poll(struct event_logs *logs);

/* Parses what is left. Warns if the process never had a log. */
void event_logs_close(struct event_logs *logs);

#endif
