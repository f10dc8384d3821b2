/* HotSpot's attach mechanism. The JVM listens on /tmp/.java_pidPID once it has had a SIGQUIT while
 * /tmp/.attach_pidPID exists; both are as the JVM sees them. A SIGQUIT at any other time kills it
 * or makes it print its threads, so every doubt is settled before that signal is sent. */
#include "runtime/jvm/attach.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/message.h"
#include "base/path.h"
#include "linux/proc.h"
#include "runtime/launch.h"

enum {
    PATIENCE_SECONDS = 20,
    POLLS_A_SECOND = 100,
    MAX_SEARCHED_BYTES = 2 << 20
};

struct jvm {
    pid_t pid, inner_pid;
    uid_t user;
    gid_t group;
    int tmp;           /* its /tmp */
    char problem[512]; /* why the agent could not be loaded */
};

static bool fail(struct jvm *jvm, const char *problem, int error)
{
    snprintf(jvm->problem, sizeof jvm->problem, "%s%s%s", problem, error ? ": " : "",
             error ? strerror(error) : "");
    return false;
}

static bool has_mapped(const proc_mappings *mappings, const char *name)
{
    for (size_t i = 0; i < mappings->count; i++)
        if (strstr(mappings->items[i].path, name))
            return true;
    return false;
}

/* ---- Whether it is safe to signal ---- */

/* Closes the file. */
static bool file_holds(int fd, const char *bytes, size_t length)
{
    if (fd < 0)
        return false;
    char *text = xmalloc(MAX_SEARCHED_BYTES);
    size_t size = 0;
    for (ssize_t got; (got = read(fd, text + size, MAX_SEARCHED_BYTES - size)) > 0;)
        size += (size_t)got;
    bool found = memmem(text, size, bytes, length) != NULL;
    free(text);
    close(fd);
    return found;
}

/* The JVM's shared counters also know of a switch that came from a file, but may be off. */
static bool forbids_attaching(const struct jvm *jvm)
{
    static const char option[] = "-XX:+DisableAttachMechanism";
    static const char counter[] = "sun.rt.jvmCapabilities\0"
                                  "0";
    bool forbids = file_holds(proc_open(jvm->pid, "cmdline", O_RDONLY), option, strlen(option)) ||
                   file_holds(proc_open(jvm->pid, "environ", O_RDONLY), option, strlen(option));
    char *pattern = xformat("/proc/self/fd/%d/hsperfdata_*/%d", jvm->tmp, jvm->inner_pid);
    glob_t found = {0};
    glob(pattern, 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc && !forbids; i++) {
        int fd = open(found.gl_pathv[i], O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
        forbids = file_holds(fd, counter, sizeof counter - 1);
    }
    globfree(&found);
    free(pattern);
    return forbids;
}

/* A handler alone could be that of a program which embeds the JVM. */
static bool handles_sigquit(pid_t pid)
{
    if (!(proc_status(pid, "SigCgt", 16) & (UINT64_C(1) << (SIGQUIT - 1))))
        return false;
    proc_ids threads = proc_threads(pid);
    bool found = false;
    struct proc_stat thread;
    for (size_t i = 0; i < threads.count && !found; i++)
        found = proc_stat(threads.items[i], &thread) && strcmp(thread.name, "Signal Dispatch") == 0;
    free(threads.items);
    return found;
}

/* ---- Connecting ---- */

/* The JVM serves only its own user and group, which root can take on for the moment. */
static bool connect_as_owner(const struct jvm *jvm, int fd)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/.java_pid%d", jvm->tmp,
             jvm->inner_pid);
    gid_t group = getegid();
    bool is_root = geteuid() == 0;
    bool connected = (!is_root || (setegid(jvm->group) == 0 && seteuid(jvm->user) == 0)) &&
                     connect(fd, (struct sockaddr *)&address, sizeof address) == 0;
    if (is_root && (seteuid(0) != 0 || setegid(group) != 0))
        exit(message_fail("cannot become root again: %s", strerror(errno)));
    return connected;
}

/* Gives a connection to the JVM itself, whoever else may have made a socket of that name, or -1. */
static int try_to_connect(const struct jvm *jvm)
{
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -1;
    struct timeval patience = {.tv_sec = PATIENCE_SECONDS};
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    struct ucred peer;
    socklen_t size = sizeof peer;
    if (connect_as_owner(jvm, fd) && getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
        peer.pid == jvm->pid)
        return fd;
    close(fd);
    return -1;
}

static int wait_for_listener(struct jvm *jvm)
{
    for (int i = 0; i < PATIENCE_SECONDS * POLLS_A_SECOND && !proc_has_ended(jvm->pid); i++) {
        usleep(1000000 / POLLS_A_SECOND);
        int fd = try_to_connect(jvm);
        if (fd >= 0)
            return fd;
    }
    fail(jvm, "it did not answer", 0);
    return -1;
}

static bool may_signal(struct jvm *jvm)
{
    if (forbids_attaching(jvm))
        return fail(jvm, "it runs with -XX:+DisableAttachMechanism", 0);
    if (!handles_sigquit(jvm->pid))
        return fail(jvm, "it does not handle SIGQUIT, or is still starting", 0);
    return true;
}

static int start_listener(struct jvm *jvm)
{
    if (!may_signal(jvm))
        return -1;
    char trigger[32];
    snprintf(trigger, sizeof trigger, ".attach_pid%d", jvm->inner_pid);
    unlinkat(jvm->tmp, trigger, 0);
    int file = openat(jvm->tmp, trigger, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file < 0) {
        fail(jvm, "cannot make a file in its /tmp", errno);
        return -1;
    }
    int fd = -1;
    if (fchown(file, jvm->user, (gid_t)-1) == 0 && kill(jvm->pid, SIGQUIT) == 0)
        fd = wait_for_listener(jvm);
    else
        fail(jvm, "cannot signal it", errno);
    close(file);
    unlinkat(jvm->tmp, trigger, 0);
    return fd;
}

/* ---- Loading ---- */

static bool request_load(struct jvm *jvm, int fd, const char *path)
{
    /* The protocol's version, the command, and its arguments: path, "is absolute", options. */
    const char *const words[] = {"1", "load", path, "true", ""};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (send(fd, words[i], strlen(words[i]) + 1, MSG_NOSIGNAL) < 0)
            return fail(jvm, "it hung up", errno);

    char reply[400];
    size_t size = 0;
    for (ssize_t got; (got = read(fd, reply + size, sizeof reply - 1 - size)) > 0;)
        size += (size_t)got;
    while (size > 0 && reply[size - 1] == '\n')
        size--;
    reply[size] = '\0';
    /* The command's status, then the agent's, which Java 8 gives bare. */
    if (strcmp(reply, "0\nreturn code: 0") == 0 || strcmp(reply, "0\n0") == 0)
        return true;
    for (char *newline = reply; (newline = strchr(newline, '\n'));)
        *newline = ' ';
    const char *text = strchr(reply, ' ');
    snprintf(jvm->problem, sizeof jvm->problem, "it answered \"%s\"", text ? text + 1 : reply);
    return size ? false : fail(jvm, "it did not answer", 0);
}

static bool can_reach(const struct jvm *jvm, const char *agent)
{
    char *inside = xformat("/proc/%d/root%s", jvm->pid, agent);
    struct stat ours, theirs;
    bool same = stat(agent, &ours) == 0 && stat(inside, &theirs) == 0 &&
                ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino;
    free(inside);
    return same && jvm->user == geteuid();
}

static bool copy_file(const char *path, int to)
{
    int from = open(path, O_RDONLY | O_CLOEXEC);
    if (from < 0)
        return false;
    ssize_t sent = 1;
    while (sent > 0)
        sent = sendfile(to, from, NULL, 1 << 24);
    close(from);
    return sent == 0 && fchmod(to, 0444) == 0;
}

/* For a JVM in a container, or one whose user may not be able to read our files. */
static bool load_copy(struct jvm *jvm, int fd, const char *agent)
{
    const char *name = path_base_name(agent);
    char *copy = xformat("/proc/self/fd/%d/XXXXXX-%s", jvm->tmp, name);
    int file = mkostemps(copy, (int)strlen(name) + 1, O_CLOEXEC);
    char *inside = xformat("/tmp%s", strrchr(copy, '/'));
    bool loaded = file >= 0 && copy_file(agent, file)
                      ? request_load(jvm, fd, inside)
                      : fail(jvm, "cannot copy the agent to its /tmp", errno);
    if (file >= 0) {
        close(file);
        unlink(copy);
    }
    free(inside);
    free(copy);
    return loaded;
}

/* The effective id, which is the second of the line's four. */
static unsigned effective_id(pid_t pid, const char *key)
{
    int fd = proc_open(pid, "status", O_RDONLY);
    char text[4096] = "";
    if (fd >= 0) {
        if (read(fd, text, sizeof text - 1) < 0)
            text[0] = '\0';
        close(fd);
    }
    const char *line = strstr(text, key);
    const char *second = line ? strchr(line + strlen(key), '\t') : NULL;
    return second ? (unsigned)strtoul(second, NULL, 10) : (unsigned)-1;
}

static bool load(struct jvm *jvm, const char *agent)
{
    struct proc_stat stat;
    if (!proc_stat(jvm->pid, &stat) || stat.state == 'T' || stat.state == 't')
        return fail(jvm, "it is stopped", 0);
    jvm->user = effective_id(jvm->pid, "\nUid:\t");
    jvm->group = effective_id(jvm->pid, "\nGid:\t");
    if (geteuid() != 0 && (jvm->user != geteuid() || jvm->group != getegid()))
        return fail(jvm, "it belongs to another user or group", 0);
    jvm->inner_pid = proc_inner_pid(jvm->pid);
    jvm->tmp = proc_open_folder(jvm->pid, "/tmp");
    if (jvm->tmp < 0)
        return fail(jvm, "cannot open its /tmp", errno);

    int fd = try_to_connect(jvm);
    if (fd < 0)
        fd = start_listener(jvm);
    bool loaded = false;
    if (fd >= 0) {
        loaded = can_reach(jvm, agent) ? request_load(jvm, fd, agent) : load_copy(jvm, fd, agent);
        close(fd);
    }
    close(jvm->tmp);
    return loaded;
}

static bool needs_agent(pid_t pid)
{
    proc_mappings mappings = proc_read_mappings(pid, false);
    bool needed = has_mapped(&mappings, "/libjvm.so") && !has_mapped(&mappings, JVM_ADAPTER);
    proc_free_mappings(&mappings);
    return needed;
}

static void load_agent(pid_t pid)
{
    const char *name = JVM_ADAPTER;
    proc_mappings mappings = proc_read_mappings(pid, false);
    bool is_openj9 = has_mapped(&mappings, "/libj9vm");
    proc_free_mappings(&mappings);

    struct jvm jvm = {.pid = pid};
    char *agent = launch_find_adapter(name);
    bool loaded = false;
    if (!agent)
        fail(&jvm, "jitscope was built without a JDK's headers", 0);
    else if (is_openj9)
        fail(&jvm, "it is OpenJ9, not HotSpot", 0);
    else
        loaded = load(&jvm, agent);

    if (loaded)
        message_note("loaded %s into the JVM %d, where it stays until that ends", name, pid);
    else
        message_warn("cannot load our agent into the JVM %d: %s. To name its code, start it with "
                     "-agentpath:%s",
                     pid, jvm.problem, agent ? agent : name);
    free(agent);
}

const struct runtime_agent jvm_agent = {needs_agent, load_agent};
