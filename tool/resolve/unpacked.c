#include "resolve/unpacked.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/archive.h"
#include "base/memory.h"
#include "base/message.h"
#include "base/path.h"

/* A child removes the folder once our end of a pipe closes, which it does however we end. */
static struct {
    char *folder;
    pid_t pid;
    int pipe;
    unsigned archives;
} cleaner;

static void finish_cleaning(void)
{
    if (write(cleaner.pipe, "", 1) == 1) /* another child may have a copy of this end */
        (void)waitpid(cleaner.pid, NULL, 0);
}

static _Noreturn void clean_at_end(int ends[2])
{
    sigset_t all;
    char byte;
    sigfillset(&all);
    (void)sigprocmask(SIG_BLOCK, &all, NULL);
    (void)setsid();
    close(ends[1]);
    while (read(ends[0], &byte, 1) < 0 && errno == EINTR)
        ;
    path_remove_tree(cleaner.folder);
    _exit(0);
}

/* False with errno. */
static bool start_cleaner(const char *parent)
{
    int ends[2];
    cleaner.folder = xformat("%s/jitscope-XXXXXX", parent);
    if (pipe2(ends, O_CLOEXEC) < 0 || !mkdtemp(cleaner.folder))
        return false;
    cleaner.pid = fork();
    if (cleaner.pid == 0)
        clean_at_end(ends);
    cleaner.pipe = ends[1];
    if (cleaner.pid > 0 && atexit(finish_cleaning) == 0)
        return true;
    (void)rmdir(cleaner.folder);
    return false;
}

static int is_visible(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

/* Goes down through folders that hold nothing but another. Takes over the path. */
static char *find_top(char *path)
{
    for (bool deeper = true; deeper;) {
        struct dirent **entries = NULL;
        int count = scandir(path, &entries, is_visible, NULL);
        deeper = count == 1 && strcmp(entries[0]->d_name, "perf.data") != 0;
        char *inner = deeper ? xformat("%s/%s", path, entries[0]->d_name) : NULL;
        deeper = deeper && path_is_folder(inner);
        free(deeper ? path : inner);
        path = deeper ? inner : path;
        for (int i = 0; i < count; i++)
            free(entries[i]);
        free(entries);
    }
    return path;
}

char *unpacked_recording(const char *archive)
{
    const char *parent = getenv("TMPDIR");
    parent = parent && *parent ? parent : "/tmp";
    char *path = NULL;
    if (cleaner.pid > 0 || start_cleaner(parent)) /* messages will show the archive's name */
        path = xformat("%s/%u-%.200s", cleaner.folder, ++cleaner.archives, path_base_name(archive));
    int fd = path && mkdir(path, 0700) == 0 ? open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    if (fd < 0)
        message_fail("cannot unpack %s in %s: %s; choose another place with TMPDIR", archive,
                     parent, message_cause(errno));
    bool whole = fd >= 0 && archive_unpack(archive, fd, ARCHIVE_MAX_BYTES);
    if (fd >= 0)
        close(fd);
    if (whole)
        return find_top(path);
    free(path);
    return NULL;
}
