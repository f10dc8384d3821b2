#include "record/command.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/message.h"

enum {
    STATUS_NOT_RUNNABLE = 126,
    STATUS_NOT_FOUND = 127
};

static ssize_t receive(int channel, int *value)
{
    ssize_t size;
    while ((size = read(channel, value, sizeof *value)) < 0 && errno == EINTR)
        continue;
    return size;
}

/* The channel brings the word to start. It closes on exec, or carries the errno back. */
static _Noreturn void run_child(int channel, char *const *words)
{
    int value = 0;
    if (receive(channel, &value) > 0) {
        execvp(words[0], words);
        value = errno;
        send(channel, &value, sizeof value, MSG_NOSIGNAL);
    }
    _exit(STATUS_NOT_FOUND);
}

bool command_prepare(struct command *command, char *const *words)
{
    int ends[2];
    pid_t pid = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0 ? -1 : fork();
    if (pid < 0) {
        message_fail("cannot start %s: %s", words[0], message_cause(errno));
        return false;
    }
    close(ends[pid ? 1 : 0]);
    if (pid == 0)
        run_child(ends[1], words);
    signal(SIGCHLD, SIG_DFL); /* if it were ignored, the exit status would be dropped */
    *command = (struct command){words[0], pid, ends[0]};
    return true;
}

int command_start(struct command *command)
{
    int error = 0;
    if (send(command->channel, &error, sizeof error, MSG_NOSIGNAL) < 0)
        error = errno;
    else
        receive(command->channel, &error);
    close(command->channel);
    if (!error)
        return 0;
    message_fail("cannot run %s: %s", command->name, strerror(error));
    return error == ENOENT ? STATUS_NOT_FOUND : STATUS_NOT_RUNNABLE;
}

void command_cancel(struct command *command)
{
    close(command->channel);
    command_reap(command);
}

int command_reap(const struct command *command)
{
    int status = 0;
    while (waitpid(command->pid, &status, 0) < 0)
        if (errno != EINTR)
            return message_fail("cannot learn how %s ended: %s", command->name, strerror(errno));
    if (!WIFSIGNALED(status))
        return WEXITSTATUS(status);
    int number = WTERMSIG(status);
    if (number != SIGINT && number != SIGPIPE && number != SIGTERM)
        message_note("%s was killed by signal %d (%s)", command->name, number, strsignal(number));
    return 128 + number;
}
