#include "runtime/dotnet/relay.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "linux/proc.h"
#include "runtime/dotnet/diagnostics.h"
#include "runtime/dotnet/events.h"

enum {
    PACKET_SIZE = 32 << 10, /* its first byte is the channel */
    MOST_QUEUED_BYTES = 128 << 20,
    MOST_PACKETS_A_POLL = 16,
    PATIENCE_MS = 5000,
    LONGEST_PAUSE_MS = 100
};

/* ---- In the relay ---- */

struct packet {
    struct packet *next;
    size_t size;
    uint8_t bytes[];
};

struct session {
    int connection; /* -1 before and after */
    uint64_t id;
    enum {
        SESSION_NONE,
        SESSION_ASKED,
        SESSION_STARTED,
        SESSION_STREAMING,
        SESSION_STOPPING,
        SESSION_OVER
    } state;
};

struct worker {
    pid_t target;
    unsigned version;
    int recorder;
    bool is_leaving;
    struct session sessions[2]; /* by channel */
    struct packet *first, **last;
    size_t queued_bytes;
};

static void queue(struct worker *worker, enum relay_channel channel, const void *bytes, size_t size)
{
    struct packet *packet = xmalloc(sizeof *packet + 1 + size);
    *packet = (struct packet){.size = 1 + size};
    packet->bytes[0] = (uint8_t)channel;
    memcpy(packet->bytes + 1, bytes, size);
    *worker->last = packet;
    worker->last = &packet->next;
    worker->queued_bytes += packet->size;
}

static void tell(struct worker *worker, const char *problem)
{
    queue(worker, RELAY_PROBLEM, problem, strlen(problem) + 1);
}

/* What a recorder that is gone cannot take is dropped. */
static void send_queued(struct worker *worker, int flags)
{
    for (struct packet *packet; (packet = worker->first); free(packet)) {
        if (send(worker->recorder, packet->bytes, packet->size, MSG_NOSIGNAL | flags) < 0 &&
            errno == EAGAIN)
            return;
        worker->first = packet->next;
        worker->queued_bytes -= packet->size;
    }
    worker->last = &worker->first;
}

static void end_session(struct worker *worker, enum relay_channel channel)
{
    struct session *session = &worker->sessions[channel];
    if (session->connection >= 0)
        close(session->connection);
    *session = (struct session){.connection = -1, .state = SESSION_OVER};
    queue(worker, channel, "", 0);
}

static void ask(struct worker *worker, enum relay_channel channel, int connection)
{
    worker->sessions[channel] = (struct session){connection, 0, SESSION_ASKED};
    if (!diagnostics_start(connection, worker->version, channel == RELAY_LIVE ? EVENT_KEYWORDS : 0))
        end_session(worker, channel);
}

/* The connection is left open until the relay ends, since the runtime will answer on it. */
static void stop(struct worker *worker, enum relay_channel channel)
{
    worker->sessions[channel].state = SESSION_STOPPING;
    if (!diagnostics_stop(diagnostics_connect(worker->target), worker->sessions[channel].id))
        shutdown(worker->sessions[channel].connection, SHUT_RD);
}

static void receive(struct worker *worker, enum relay_channel channel)
{
    struct session *session = &worker->sessions[channel];
    if (session->state == SESSION_ASKED) {
        session->state = SESSION_STARTED;
        if (!diagnostics_reply(session->connection, &session->id))
            end_session(worker, channel);
        return;
    }
    uint8_t bytes[PACKET_SIZE - 1];
    ssize_t size = read(session->connection, bytes, sizeof bytes);
    if (size <= 0) {
        end_session(worker, channel);
    } else if (worker->queued_bytes > MOST_QUEUED_BYTES) {
        tell(worker, "jitscope was suspended for too long to keep up with .NET's events");
        end_session(worker, channel);
    } else {
        queue(worker, channel, bytes, (size_t)size);
        session->state = session->state == SESSION_STARTED ? SESSION_STREAMING : session->state;
    }
}

/* The rundown comes second, so that nothing falls between the two. It waits for the live stream,
 * which starts only when the runtime is ready for a rundown. */
static void advance(struct worker *worker)
{
    const struct session *live = &worker->sessions[RELAY_LIVE];
    const struct session *rundown = &worker->sessions[RELAY_RUNDOWN];
    if (rundown->state == SESSION_NONE && live->state == SESSION_STREAMING)
        ask(worker, RELAY_RUNDOWN, diagnostics_connect(worker->target));
    else if (rundown->state == SESSION_STARTED)
        stop(worker, RELAY_RUNDOWN);
    if (rundown->state == SESSION_OVER && live->state == SESSION_STREAMING && worker->is_leaving)
        stop(worker, RELAY_LIVE);
}

static void tell_of_silence(struct worker *worker)
{
    tell(worker, ".NET does not answer on its diagnostics socket, as when the process is stopped");
}

/* How long the runtime may stay silent, in milliseconds, or -1 if for ever. */
static int patience(const struct worker *worker)
{
    struct proc_stat stat;
    if (worker->is_leaving)
        return proc_stat(worker->target, &stat) && stat.state == 'T' ? LONGEST_PAUSE_MS
                                                                     : PATIENCE_MS;
    return worker->sessions[RELAY_RUNDOWN].state == SESSION_OVER ? -1 : PATIENCE_MS;
}

static void serve(struct worker *worker)
{
    struct session *sessions = worker->sessions;
    while (sessions[RELAY_LIVE].connection >= 0 || sessions[RELAY_RUNDOWN].connection >= 0) {
        struct pollfd polled[] = {{sessions[RELAY_LIVE].connection, POLLIN, 0},
                                  {sessions[RELAY_RUNDOWN].connection, POLLIN, 0},
                                  {worker->is_leaving ? -1 : worker->recorder,
                                   worker->first ? POLLIN | POLLOUT : POLLIN, 0}};
        if (poll(polled, COUNT_OF(polled), patience(worker)) == 0) {
            if (sessions[RELAY_RUNDOWN].state != SESSION_OVER)
                tell_of_silence(worker);
            if (worker->is_leaving)
                return;
        }
        worker->is_leaving |= polled[2].revents & (POLLIN | POLLHUP | POLLERR);
        for (enum relay_channel channel = RELAY_LIVE; channel <= RELAY_RUNDOWN; channel++)
            if (polled[channel].revents)
                receive(worker, channel);
        advance(worker);
        send_queued(worker, MSG_DONTWAIT);
    }
}

/* A runtime that has just been mapped takes some milliseconds to make its socket. */
static int await_socket(struct worker *worker)
{
    struct pollfd recorder = {worker->recorder, POLLIN, 0};
    for (int waited = 0, pause = 1;; waited += pause, pause = waited / 8 + 1) {
        int connection = diagnostics_connect(worker->target), error = errno;
        if (connection >= 0 || (error == ESRCH && waited < LONGEST_PAUSE_MS))
            return connection;
        if (error == EACCES || error == EPERM) {
            tell(worker, "only its own user or root may use .NET's diagnostics socket");
            return -1;
        }
        if (error == ESRCH || waited > PATIENCE_MS || poll(&recorder, 1, pause) != 0) {
            tell(worker,
                 ".NET has no diagnostics socket in the process's $TMPDIR: it was switched "
                 "off as by DOTNET_EnableDiagnostics=0, or deleted, or that path is too long");
            return -1;
        }
    }
}

static _Noreturn void run_relay(int recorder, pid_t target, unsigned version)
{
    struct worker worker = {target, version, 0,
                            .sessions = {{.connection = -1}, {.connection = -1}},
                            .last = &worker.first};
    setsid();
    prctl(PR_SET_NAME, "jitscope-relay");
    dup2(recorder, worker.recorder);
    closefrom(worker.recorder + 1);
    int connection = await_socket(&worker);
    if (connection >= 0)
        ask(&worker, RELAY_LIVE, connection);
    serve(&worker);
    closefrom(worker.recorder + 1); /* before anything that may wait for the recorder */
    send_queued(&worker, 0);
    _exit(0);
}

/* ---- In the recorder ---- */

bool relay_start(struct relay *relay, pid_t target, unsigned version)
{
    *relay = (struct relay){-1, -1};
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return false;
    sigset_t all, usual;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &usual);
    relay->pid = fork();
    if (relay->pid == 0)
        run_relay(ends[1], target, version);
    pthread_sigmask(SIG_SETMASK, &usual, NULL);
    close(ends[1]);
    if (relay->pid < 0)
        close(ends[0]);
    else
        relay->socket = ends[0];
    return relay->pid > 0;
}

static void end_relay(struct relay *relay)
{
    close(relay->socket);
    relay->socket = -1;
    while (waitpid(relay->pid, NULL, 0) < 0 && errno == EINTR)
        continue;
}

bool relay_poll(struct relay *relay, relay_fn *take, void *context)
{
    uint8_t packet[PACKET_SIZE];
    size_t count = 0;
    for (; count < MOST_PACKETS_A_POLL && relay->socket >= 0; count++) {
        ssize_t size = recv(relay->socket, packet, sizeof packet, MSG_DONTWAIT);
        if (size < 0 && errno == EAGAIN)
            break;
        if (size > 0)
            take(context, packet[0], packet + 1, (size_t)size - 1);
        else
            end_relay(relay);
    }
    return count > 0;
}

void relay_finish(struct relay *relay, relay_fn *take, void *context)
{
    if (relay->socket >= 0)
        shutdown(relay->socket, SHUT_WR);
    while (relay->socket >= 0) {
        if (poll(&(struct pollfd){relay->socket, POLLIN, 0}, 1, 2 * PATIENCE_MS) == 0) {
            kill(relay->pid, SIGKILL);
            end_relay(relay);
        }
        relay_poll(relay, take, context);
    }
}
