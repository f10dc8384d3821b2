/* `export -p PID`: the code of a running process, as a perf map. */
#ifndef TOOL_CMD_EXPORT_LIVE_H
#define TOOL_CMD_EXPORT_LIVE_H

#include <stdbool.h>
#include <sys/types.h>

struct live_export {
    pid_t pid;
    const char *output;
    bool follow;    /* keep the file up to date until the process ends, or a signal comes */
    bool live_only; /* and drop code from it once that is removed */
};

/* Gives the exit status. */
int export_live(const struct live_export *request);

#endif
