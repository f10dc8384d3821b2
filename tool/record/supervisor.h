/* Decides what signals and deadlines mean for a recording, and for its command if it has one. */
#ifndef TOOL_RECORD_SUPERVISOR_H
#define TOOL_RECORD_SUPERVISOR_H

#include "linux/signals.h"
#include "record/command.h"
#include "record/gather.h"
#include "sample/sampler.h"

struct supervisor {
    struct command command; /* its pid is 0 for a process that we did not start */
    struct witness witness;
    struct gather *gather;
    pid_t group;       /* the command's process group */
    bool signalled;    /* the command was asked to end */
    uint64_t patience; /* until when we wait for that, or 0 for ever */
    int suspension;    /* the signal that suspends us once the command has stopped, or 0 */
    uint64_t suspension_end;
    int stopped_ticks;
};

/* Either one starts the catching of signals. The second is command_prepare for its command. */
void supervisor_attach(struct supervisor *supervisor);
bool supervisor_prepare(struct supervisor *supervisor, char *const *words, struct gather *gather);

/* Deals with signals, and detaches `sampler` for as long as we are suspended. False when the
 * sampling should end. */
bool supervisor_tick(struct supervisor *supervisor, struct sampler *sampler);

/* After the sampling: waits for the command, ending it first if `terminate`. Gives the status. */
int supervisor_finish(struct supervisor *supervisor, bool terminate);
void supervisor_free(struct supervisor *supervisor);

#endif
