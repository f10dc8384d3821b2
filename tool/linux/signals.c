#include "linux/signals.h"

#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile sig_atomic_t caught[NSIG];

static sigset_t set_of(int number)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    return set;
}

static bool take_pending(int number)
{
    sigset_t set = set_of(number);
    return sigtimedwait(&set, NULL, &(struct timespec){0}) == number;
}

static _Noreturn void stand_by(int channel)
{
    int number;
    while (read(channel, &number, sizeof number) == sizeof number) {
        bool seen = take_pending(number);
        send(channel, &seen, sizeof seen, MSG_NOSIGNAL);
    }
    _exit(0);
}

void witness_start(struct witness *witness)
{
    *witness = (struct witness){-1, -1};
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return;
    sigset_t all, usual;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &usual);
    pid_t pid = fork();
    close(ends[pid ? 1 : 0]);
    if (pid == 0)
        stand_by(ends[1]);
    sigprocmask(SIG_SETMASK, &usual, NULL);
    *witness = (struct witness){pid, ends[0]};
}

bool witness_saw(const struct witness *witness, int number)
{
    bool seen = false;
    return send(witness->channel, &number, sizeof number, MSG_NOSIGNAL) > 0 &&
           read(witness->channel, &seen, sizeof seen) > 0 && seen;
}

void witness_stop(const struct witness *witness)
{
    if (witness->channel >= 0) {
        shutdown(witness->channel, SHUT_RDWR);
        close(witness->channel);
    }
    if (witness->pid > 0)
        waitpid(witness->pid, NULL, 0);
}

static void note_signal(int number)
{
    caught[number] = 1;
}

static bool is_ignored(int number)
{
    struct sigaction current;
    return sigaction(number, NULL, &current) == 0 && current.sa_handler == SIG_IGN;
}

static void catch_signal(int number)
{
    struct sigaction action = {.sa_handler = note_signal, .sa_flags = SA_RESTART};
    sigaction(number, &action, NULL);
}

static void mask_signal(int how, int number)
{
    sigset_t set = set_of(number);
    pthread_sigmask(how, &set, NULL);
}

bool signals_is_suspension(int number)
{
    return number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
}

void signals_catch(void)
{
    catch_signal(SIGINT);
    catch_signal(SIGQUIT);
    catch_signal(SIGTERM);
    if (!is_ignored(SIGHUP)) /* as under nohup */
        catch_signal(SIGHUP);
    catch_signal(SIGTSTP);
    catch_signal(SIGTTIN);
    /* With a handler, our own message to the terminal would raise this one again and again. */
    mask_signal(SIG_BLOCK, SIGTTOU);
    /* A closed terminal or a limit on file size must not cost the recording. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
}

int signals_take(void)
{
    for (int number = 1; number < NSIG; number++) {
        if (caught[number]) {
            caught[number] = 0;
            return number;
        }
    }
    return take_pending(SIGTTOU) ? SIGTTOU : 0;
}

void signals_suspend(int number)
{
    signal(number, SIG_DFL);
    mask_signal(SIG_UNBLOCK, number);
    raise(number);
    if (number == SIGTTOU)
        mask_signal(SIG_BLOCK, number);
    else
        catch_signal(number);
}
