#include "runtime/dotnet/diagnostics.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "linux/proc.h"
#include "runtime/dotnet/nettrace.h"

enum {
    HEADER_SIZE = 20,
    HEADER_LENGTH = 14, /* where the message's size is; its set and command follow */
    SET_EVENT_PIPE = 2,
    COMMAND_STOP = 1,
    COMMAND_START = 3,
    COMMAND_START_WITHOUT_STACKS = 4,
    FIRST_VERSION_WITHOUT_STACKS = 9,
    REPLY_OK = 0x00ff,
    BUFFER_MEGABYTES = 64, /* a limit; the runtime allocates what it needs */
    FORMAT_NETTRACE = 1,
    LEVEL_VERBOSE = 5
};

/* ---- The socket ---- */

/* The process's $TMPDIR, as it sees it. */
static int open_temporary_folder(pid_t pid)
{
    FILE *environment = fdopen(proc_open(pid, "environ", O_RDONLY), "r");
    if (!environment)
        return -1;
    char *entry = NULL;
    size_t capacity = 0;
    bool is_set = false;
    while (!is_set && getdelim(&entry, &capacity, '\0', environment) > 0)
        is_set = strncmp(entry, "TMPDIR=", 7) == 0;
    fclose(environment);
    const char *path = is_set && entry[7] ? entry + 7 : "/tmp";
    char *relative = xformat("cwd/%s", path);
    int folder = path[0] == '/' ? proc_open_folder(pid, path)
                                : proc_open(pid, relative, O_PATH | O_DIRECTORY);
    free(relative);
    free(entry);
    return folder;
}

static int connect_to(const char *path, pid_t pid)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    struct ucred peer;
    socklen_t size = sizeof peer;
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), error = ENOENT;
    if (fd < 0)
        return -1;
    if (connect(fd, (struct sockaddr *)&address, sizeof address) < 0)
        error = errno;
    else if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.pid == pid)
        return fd;
    close(fd);
    errno = error;
    return -1;
}

int diagnostics_connect(pid_t pid)
{
    int folder = open_temporary_folder(pid), fd = -1, error = folder < 0 ? errno : ENOENT;
    /* A key and "-socket" follow, cut to fit a socket's address. Killed processes leave theirs. */
    char *pattern = xformat("/proc/self/fd/%d/dotnet-diagnostic-%d-*", folder, proc_inner_pid(pid));
    glob_t found = {0};
    glob(pattern, 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc && fd < 0; i++) {
        fd = connect_to(found.gl_pathv[i], pid);
        error = errno;
    }
    globfree(&found);
    free(pattern);
    if (folder >= 0)
        close(folder);
    errno = fd < 0 && proc_has_ended(pid) ? ESRCH : error;
    return fd;
}

/* ---- Messages ---- */

struct message {
    uint8_t bytes[256];
    size_t size;
};

static void put(struct message *message, uint64_t value, size_t size)
{
    for (; size > 0; size--, value >>= 8)
        message->bytes[message->size++] = (uint8_t)value;
}

static struct message begin(uint8_t command)
{
    struct message message = {"DOTNET_IPC_V1", HEADER_LENGTH + 2};
    put(&message, SET_EVENT_PIPE, 1);
    put(&message, command, 3);
    return message;
}

static bool send_message(int connection, struct message *message)
{
    message->bytes[HEADER_LENGTH] = (uint8_t)message->size;
    return send(connection, message->bytes, message->size, MSG_NOSIGNAL) == (ssize_t)message->size;
}

bool diagnostics_start(int connection, unsigned version, uint64_t keywords)
{
    /* The runtime walks the stack for each event unless it is told not to. */
    bool can_omit_stacks = version >= FIRST_VERSION_WITHOUT_STACKS;
    struct message message = begin(can_omit_stacks ? COMMAND_START_WITHOUT_STACKS : COMMAND_START);
    put(&message, BUFFER_MEGABYTES, 4);
    put(&message, FORMAT_NETTRACE, 4);
    put(&message, keywords == 0, 1);
    if (can_omit_stacks)
        put(&message, false, 1);

    put(&message, 1, 4); /* one provider; a session must have some */
    put(&message, keywords, 8);
    put(&message, LEVEL_VERBOSE, 4);
    const char *provider = keywords ? RUNTIME_PROVIDER : "jitscope";
    put(&message, strlen(provider) + 1, 4);
    for (size_t i = 0; i <= strlen(provider); i++)
        put(&message, (uint8_t)provider[i], 2);
    put(&message, 0, 4); /* no arguments */
    return send_message(connection, &message);
}

bool diagnostics_reply(int connection, uint64_t *session)
{
    uint8_t reply[HEADER_SIZE + 8];
    if (recv(connection, reply, sizeof reply, MSG_WAITALL) != sizeof reply)
        return false;
    struct bytes in = {reply + HEADER_LENGTH + 2, sizeof reply - HEADER_LENGTH - 2, false};
    bool is_ok = bytes_u16(&in) == REPLY_OK;
    bytes_u16(&in);
    *session = bytes_u64(&in);
    return is_ok;
}

bool diagnostics_stop(int connection, uint64_t session)
{
    struct message message = begin(COMMAND_STOP);
    put(&message, session, 8);
    return send_message(connection, &message);
}
