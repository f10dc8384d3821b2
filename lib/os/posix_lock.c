/* flock, unlike fcntl, also keeps apart two scopes of one process. */
#include "os/platform.h"
#ifndef _WIN32

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "os/lock.h"

/* Polls, since a blocking call could be ended only by a signal. */
static int posix_lock_wait(int descriptor)
{
    uint64_t deadline = jscope_os_now() + JSCOPE_LOCK_PATIENCE * UINT64_C(1000000000);
    for (long pause = 100000; flock(descriptor, LOCK_EX | LOCK_NB) != 0;) {
        if (errno != EWOULDBLOCK && errno != EINTR)
            return -errno;
        if (jscope_os_now() > deadline)
            return -ETIMEDOUT;
        nanosleep(&(struct timespec){.tv_nsec = pause}, NULL);
        if (pause < 10000000)
            pause *= 2;
    }
    return 0;
}

/* Gives -EAGAIN if the last holder has removed this file, so that its lock is worth nothing. */
static int posix_lock_take(int descriptor, const char *path)
{
    struct stat held, named;
    if (fstat(descriptor, &held) != 0)
        return -errno;
    if (!S_ISREG(held.st_mode) || held.st_uid != geteuid())
        return -EPERM;
    int error = posix_lock_wait(descriptor);
    if (error)
        return error;
    if (lstat(path, &named) != 0)
        return errno == ENOENT || errno == EINTR ? -EAGAIN : -errno;
    return named.st_dev == held.st_dev && named.st_ino == held.st_ino ? 0 : -EAGAIN;
}

int jscope_file_lock(struct jscope_file_lock *lock, const char *path)
{
    for (;;) {
        int descriptor = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0600);
        if (descriptor < 0 && errno == EINTR)
            continue;
        if (descriptor < 0)
            return -errno;
        int error = posix_lock_take(descriptor, path);
        if (error == 0) {
            *lock = (struct jscope_file_lock){descriptor, path};
            return 0;
        }
        close(descriptor);
        if (error != -EAGAIN)
            return error;
    }
}

void jscope_file_unlock(struct jscope_file_lock *lock)
{
    unlink(lock->path);
    flock((int)lock->handle, LOCK_UN); /* a child may hold a copy of the descriptor */
    close((int)lock->handle);
}

#endif
