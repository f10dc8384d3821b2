/* Runs the recorded command as a shell would, but holds it until the sampler is ready. */
#ifndef TOOL_RECORD_COMMAND_H
#define TOOL_RECORD_COMMAND_H

#include <stdbool.h>
#include <sys/types.h>

struct command {
    const char *name;
    pid_t pid;
    int channel;
};

/* Forks. The child keeps the signal handling and limits that we have now. Says why on failure. */
bool command_prepare(struct command *command, char *const *words);

/* Lets it exec. Gives 0, or says why it could not and gives a shell's status for that. */
int command_start(struct command *command);

/* Ends a command that was never started. */
void command_cancel(struct command *command);

/* Waits for it. Gives its exit status, or 128 plus the signal that killed it. */
int command_reap(const struct command *command);

#endif
