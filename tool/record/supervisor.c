#include "record/supervisor.h"

#include <poll.h>
#include <signal.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/message.h"
#include "linux/proc.h"

#define SECOND UINT64_C(1000000000)

enum {
    PATIENCE_SECONDS = 5,

    STOPPED_TICKS = 3, /* the ptrace sampler's own stops are too short to last this long */
    WAIT_MS = 2
};

void supervisor_attach(struct supervisor *supervisor)
{
    *supervisor = (struct supervisor){.witness = {-1, -1}};
    signals_catch();
}

bool supervisor_prepare(struct supervisor *supervisor, char *const *words, struct gather *gather)
{
    *supervisor = (struct supervisor){.gather = gather, .group = getpgrp()};
    witness_start(&supervisor->witness);
    if (!command_prepare(&supervisor->command, words))
        return false;
    signals_catch();
    return true;
}

/* As a terminal would, to a wrapper script's children too. */
static void signal_command(struct supervisor *supervisor, int number)
{
    pid_t group = getpgid(supervisor->command.pid);
    if (group > 0)
        supervisor->group = group;
    kill(supervisor->command.pid, number);
    gather_signal(supervisor->gather, supervisor->group, supervisor->command.pid, number);
}

static void handle_signal(struct supervisor *supervisor, int number)
{
    bool shared = witness_saw(&supervisor->witness, number);
    if (!shared)
        signal_command(supervisor, number);
    if (signals_is_suspension(number)) {
        supervisor->suspension = number;
        supervisor->suspension_end = clock_now() + SECOND;
        supervisor->stopped_ticks = 0;
        return;
    }
    supervisor->signalled = true;
    /* An interactive program may well live on after Ctrl-C. */
    if (!supervisor->patience && (number == SIGTERM || number == SIGHUP))
        supervisor->patience = clock_now() + PATIENCE_SECONDS * SECOND;
}

static void suspend(int number, struct sampler *sampler)
{
    if (sampler)
        sampler_detach(sampler);
    signals_suspend(number);
    if (sampler)
        sampler_attach_again(sampler);
}

/* A traced command needs us in order to act on Ctrl-Z, so we stop after it, and only if it does. */
static void follow_suspension(struct supervisor *supervisor, struct sampler *sampler)
{
    struct proc_stat stat;
    bool stopped =
        proc_stat(supervisor->command.pid, &stat) && (stat.state == 'T' || stat.state == 't');
    supervisor->stopped_ticks = stopped ? supervisor->stopped_ticks + 1 : 0;
    if (supervisor->stopped_ticks >= STOPPED_TICKS) {
        suspend(supervisor->suspension, sampler);
        supervisor->suspension = 0;
        if (!witness_saw(&supervisor->witness, SIGCONT))
            signal_command(supervisor, SIGCONT);
    } else if (!stopped && clock_now() > supervisor->suspension_end) {
        supervisor->suspension = 0;
    }
}

bool supervisor_tick(struct supervisor *supervisor, struct sampler *sampler)
{
    for (int number; (number = signals_take());) {
        if (supervisor->command.pid)
            handle_signal(supervisor, number);
        else if (signals_is_suspension(number))
            suspend(number, sampler);
        else
            return false;
    }
    if (supervisor->suspension)
        follow_suspension(supervisor, sampler);
    return !supervisor->patience || clock_now() < supervisor->patience;
}

/* Workers often end just after their parent. And a wrapper may die of a signal at once, while its
 * runtime is still writing a map. */
static void wait_for_stragglers(const struct supervisor *supervisor)
{
    uint64_t end = clock_now() + (supervisor->signalled ? 2 * SECOND : SECOND / 5);
    while (gather_any_running(supervisor->gather, supervisor->group) && clock_now() < end)
        poll(NULL, 0, WAIT_MS);
}

int supervisor_finish(struct supervisor *supervisor, bool terminate)
{
    const struct command *command = &supervisor->command;
    if (!command->pid)
        return STATUS_OK;
    terminate = terminate && !proc_has_ended(command->pid);
    if (terminate) {
        signal_command(supervisor, SIGTERM);
        supervisor->signalled = true;
        supervisor->patience = clock_now() + PATIENCE_SECONDS * SECOND;
    }
    while (!proc_has_ended(command->pid)) {
        if (!supervisor_tick(supervisor, NULL)) {
            message_warn("%s (process %d) did not end when asked to, and is left running",
                         command->name, command->pid);
            return STATUS_FAILED;
        }
        poll(NULL, 0, WAIT_MS);
    }
    int status = command_reap(command);
    wait_for_stragglers(supervisor);
    return terminate && status == 128 + SIGTERM ? STATUS_OK : status;
}

void supervisor_free(struct supervisor *supervisor)
{
    witness_stop(&supervisor->witness);
}
