#include "record/push.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <malloc.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/message.h"
#include "record/push_request.h"

#define LAST_TRY_NS UINT64_C(10000000000)

enum {
    MOST_QUEUED = 8,
    MOST_TRIES = 8,
    FIRST_PAUSE_MS = 1000, /* it doubles, so the tries span over two minutes */
    REAP_MS = 250,
    LAST_REAP_MS = 10
};

/* A child's exit status. */
enum outcome {
    OUTCOME_PUSHED,
    OUTCOME_DROPPED,
    OUTCOME_EMPTY = 3
};

/* In memory that is shared with its child. */
struct job {
    pid_t pid; /* 0 if it is free */
    uint64_t number;
    char path[PATH_MAX];
    char reason[PUSH_REASON_SIZE]; /* for the last failure */
};

struct queue {
    const struct push_options *options;
    int channel;
    struct job *jobs;
    uint64_t received, pushed, dropped;
};

/* ---- A child ---- */

/* False, at once, if the recorder is ending. The pid spreads a fleet's tries over time. */
static bool pause_before_try(int channel, int tries)
{
    int pause = FIRST_PAUSE_MS << (tries - 1);
    return poll(&(struct pollfd){channel, POLLRDHUP, 0}, 1, pause + getpid() % (pause / 4)) <= 0;
}

static bool send_with_retries(const struct queue *queue, struct job *job,
                              const struct pushed_profile *profile)
{
    bool is_last = false;
    for (int tries = 1;; tries++) {
        enum push_result result = push_request_send(queue->options, profile, job->reason);
        if (result != PUSH_TRY_AGAIN || is_last || tries == MOST_TRIES)
            return result == PUSH_TAKEN;
        is_last = !pause_before_try(queue->channel, tries);
    }
}

static enum outcome run_job(const struct queue *queue, struct job *job)
{
    pushed_profiles profiles = {0};
    snprintf(job->reason, sizeof job->reason, "it could not be read");
    if (!pushed_profiles_make(&profiles, job->path, queue->options->is_wall))
        return OUTCOME_DROPPED;
    malloc_trim(0);
    enum outcome outcome = profiles.count ? OUTCOME_PUSHED : OUTCOME_EMPTY;
    for (size_t i = 0; i < profiles.count && outcome == OUTCOME_PUSHED; i++) {
        snprintf(job->reason, sizeof job->reason, "the server did not answer");
        if (!send_with_retries(queue, job, &profiles.items[i]))
            outcome = OUTCOME_DROPPED;
    }
    pushed_profiles_free(&profiles);
    return outcome;
}

/* ---- The queue ---- */

static void count_drop(struct queue *queue, const struct job *job, const char *when)
{
    queue->dropped++;
    message_warn("%s was not pushed%s: %.*s (%" PRIu64 " dropped so far)", job->path, when,
                 PUSH_REASON_SIZE - 1, job->reason, queue->dropped);
}

/* Ends a job that is not done, unless `when` is NULL. That says what ends it. */
static void reap(struct queue *queue, struct job *job, const char *when)
{
    int status = 0;
    if (job->pid && when)
        kill(job->pid, SIGKILL);
    if (!job->pid || waitpid(job->pid, &status, when ? 0 : WNOHANG) == 0)
        return;
    job->pid = 0;
    if (WIFEXITED(status) && WEXITSTATUS(status) == OUTCOME_PUSHED)
        queue->pushed++;
    else if (!WIFEXITED(status) || WEXITSTATUS(status) != OUTCOME_EMPTY)
        count_drop(queue, job, when && !WIFEXITED(status) ? when : "");
}

/* Gives whether any job is left. */
static bool reap_all(struct queue *queue, const char *when)
{
    bool any = false;
    for (size_t i = 0; i < MOST_QUEUED; i++) {
        reap(queue, &queue->jobs[i], when);
        any |= queue->jobs[i].pid != 0;
    }
    return any;
}

static struct job *free_job(struct queue *queue)
{
    struct job *oldest = queue->jobs;
    reap_all(queue, NULL);
    for (struct job *job = queue->jobs; job < queue->jobs + MOST_QUEUED; job++) {
        if (!job->pid)
            return job;
        oldest = job->number < oldest->number ? job : oldest;
    }
    reap(queue, oldest, " before the queue was full");
    return oldest;
}

static void start_job(struct queue *queue, const char *path)
{
    struct job *job = free_job(queue);
    *job = (struct job){.number = queue->received++, .reason = "it was still being read"};
    snprintf(job->path, sizeof job->path, "%s", path);
    pid_t pid = fork();
    if (pid == 0)
        _exit((int)run_job(queue, job));
    if (pid > 0) {
        job->pid = pid;
        return;
    }
    snprintf(job->reason, sizeof job->reason, "cannot start a process: %s", strerror(errno));
    count_drop(queue, job, "");
}

static void serve(struct queue *queue)
{
    for (ssize_t size = 1; size > 0;) {
        char path[PATH_MAX];
        int timeout = reap_all(queue, NULL) ? REAP_MS : -1;
        if (poll(&(struct pollfd){queue->channel, POLLIN, 0}, 1, timeout) <= 0)
            continue;
        size = recv(queue->channel, path, sizeof path - 1, 0);
        if (size > 0) {
            path[size] = '\0';
            start_job(queue, path);
        }
    }
    for (uint64_t end = clock_now() + LAST_TRY_NS; reap_all(queue, NULL) && clock_now() < end;)
        poll(NULL, 0, LAST_REAP_MS);
    reap_all(queue, " before the recording ended");
    if (queue->received)
        message_note("pushed %" PRIu64 " profile%s to %s, and dropped %" PRIu64, queue->pushed,
                     queue->pushed == 1 ? "" : "s", queue->options->url, queue->dropped);
}

/* It ends with the channel, so that a signal to the whole group still lets the last period go. */
static int run_helper(const struct push_options *options, int channel)
{
    static const int ignored[] = {SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGPIPE, SIGTTOU};
    for (size_t i = 0; i < COUNT_OF(ignored); i++)
        signal(ignored[i], SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    struct queue queue = {.options = options,
                          .channel = channel,
                          .jobs = mmap(NULL, MOST_QUEUED * sizeof *queue.jobs,
                                       PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0)};
    if (queue.jobs == MAP_FAILED)
        return message_fail("out of memory");
    if (!push_request_prepare(options))
        return STATUS_FAILED;
    send(channel, "", 1, MSG_NOSIGNAL);
    serve(&queue);
    return STATUS_OK;
}

/* ---- The recorder's side ---- */

bool pusher_start(struct pusher *pusher, const struct push_options *options)
{
    int ends[2];
    pid_t pid = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0 ? -1 : fork();
    if (pid < 0) {
        message_fail("cannot start a process for --push: %s", message_cause(errno));
        return false;
    }
    close(ends[pid ? 1 : 0]);
    if (pid == 0)
        _exit(run_helper(options, ends[1]));
    unsetenv(PUSH_AUTH);
    unsetenv(PUSH_AUTH_FILE);
    *pusher = (struct pusher){pid, ends[0]};
    char ready;
    if (recv(pusher->channel, &ready, 1, 0) == 1)
        return true;
    pusher_finish(pusher);
    return false;
}

void pusher_send(const struct pusher *pusher, const char *recording)
{
    if (pusher->pid &&
        send(pusher->channel, recording, strlen(recording), MSG_DONTWAIT | MSG_NOSIGNAL) < 0)
        message_warn("%s was not pushed, since process %d, which pushes, is stopped or gone",
                     recording, pusher->pid);
}

void pusher_finish(const struct pusher *pusher)
{
    if (!pusher->pid)
        return;
    shutdown(pusher->channel, SHUT_WR); /* other helpers may have inherited it */
    while (waitpid(pusher->pid, NULL, 0) < 0 && errno == EINTR)
        continue;
    close(pusher->channel);
}
