/* Sends finished recordings to a server. A helper process keeps the queue, and starts a child for
 * each recording, so neither a slow server nor the reading of a recording can hold up sampling. */
#ifndef TOOL_RECORD_PUSH_H
#define TOOL_RECORD_PUSH_H

#include <sys/types.h>

#include "record/push_options.h"

/* Zero ignores every call. */
struct pusher {
    pid_t pid;
    int channel;
};

/* Forks, so call it before there are threads or locks. It takes the credentials out of our
 * environment, which a command would inherit. False after an error. */
bool pusher_start(struct pusher *pusher, const struct push_options *options);

/* Never waits. */
void pusher_send(const struct pusher *pusher, const char *recording);

/* Gives what is queued a last try of some seconds, and says how many were pushed and dropped. */
void pusher_finish(const struct pusher *pusher);

#endif
