/* The signals that would end or suspend a recording are caught, and dealt with between polls. */
#ifndef TOOL_LINUX_SIGNALS_H
#define TOOL_LINUX_SIGNALS_H

#include <stdbool.h>
#include <sys/types.h>

/* A signal does not say whether it was sent to the whole process group, and the command must get
 * it once. So an idle child of ours stands by, and tells whether it got the signal too. */
struct witness {
    pid_t pid;
    int channel;
};

void witness_start(struct witness *witness);
bool witness_saw(const struct witness *witness, int number);
void witness_stop(const struct witness *witness);

/* Catches SIGINT, SIGQUIT, SIGTERM and SIGHUP, and the signals that suspend a process. */
void signals_catch(void);
bool signals_is_suspension(int number);

/* A signal that was caught and not yet taken, or 0. */
int signals_take(void);

/* Suspends us as the signal would have, until SIGCONT. */
void signals_suspend(int number);

#endif
