/* Files that cannot hurt the host, on POSIX systems: no link is followed, no descriptor is trusted
 * to still be ours, and no write raises a signal or leaves half a record. */
#include "os/platform.h"
#ifndef _WIN32

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/syscall.h>
#include <sys/vfs.h>
#endif

#include "os/compiler.h"
#include "os/path.h"

enum {
    POSIX_PARTS_AT_ONCE = 64
};

static int posix_close_fd(int fd)
{
    int cancel = jscope_os_no_cancel_begin();
    int error = close(fd) != 0 && errno != EINTR ? -errno : 0;
    jscope_os_no_cancel_end(cancel);
    return error;
}

/* O_NONBLOCK keeps a FIFO at the name from hanging the host. */
static JSCOPE_RARE int posix_open(const char *path, enum jscope_file_mode mode, int create,
                                  struct stat *status)
{
    bool reading = mode == JSCOPE_FILE_READ;
    int flags = reading ? O_RDONLY : O_RDWR | O_APPEND | O_NOFOLLOW | create;
    int fd, cancel = jscope_os_no_cancel_begin();
    do
        fd = open(path, flags | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, 0600);
    while (fd < 0 && errno == EINTR);
    jscope_os_no_cancel_end(cancel);
    if (fd < 0)
        return -errno;
    int error = 0;
    if (fd <= STDERR_FILENO) { /* the host closed a standard stream, and may still print to it */
        int high = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
        if (high >= 0)
            posix_close_fd(fd);
        error = high < 0 ? -errno : 0;
        fd = high < 0 ? fd : high;
    }
    if (fstat(fd, status) != 0)
        error = -errno;
    else if (!S_ISREG(status->st_mode) ||
             (create && mode == JSCOPE_FILE_SHARED && status->st_uid != geteuid()))
        error = -EPERM;
    else if (mode == JSCOPE_FILE_SHARED && status->st_nlink > 1)
        error = -ELOOP;
    if (error == 0)
        return fd;
    posix_close_fd(fd);
    if (create & O_EXCL)
        unlink(path);
    return error;
}

static int posix_absolute(const char *path, char *absolute)
{
    int error = jscope_os_path_prefix(path, absolute);
    if (error)
        return error;
    size_t used = strlen(absolute);
    size_t size = strlen(path) + 1;
    if (size > JSCOPE_PATH_MAX - used)
        return -ENAMETOOLONG;
    memcpy(absolute + used, path, size);
    return 0;
}

int jscope_file_open(struct jscope_file *file, const char *path, enum jscope_file_mode mode)
{
    struct stat status = {0};
    file->is_open = false;
    int fd = posix_absolute(path, file->path);
    if (fd == 0)
        fd = posix_open(path, mode, mode == JSCOPE_FILE_NEW ? O_CREAT | O_EXCL : O_CREAT, &status);
    if (fd < 0)
        return fd;
    file->is_open = true;
    file->mode = mode;
    file->handle = fd;
    file->device = (uint64_t)status.st_dev;
    file->inode = (uint64_t)status.st_ino;
    file->size = 0;
    return 0;
}

static bool posix_is_same(const struct jscope_file *file, const struct stat *status)
{
    return (uint64_t)status->st_dev == file->device && (uint64_t)status->st_ino == file->inode;
}

/* The host may have opened this very file under our old number, but hardly with our flags. */
static bool posix_is_ours(const struct jscope_file *file, struct stat *status)
{
    int fd = (int)file->handle;
    int ours = file->mode == JSCOPE_FILE_READ ? O_NONBLOCK : O_RDWR | O_APPEND | O_NONBLOCK;
    if (fstat(fd, status) != 0 || !posix_is_same(file, status))
        return false;
    int flags = fcntl(fd, F_GETFL);
    return flags >= 0 && (flags & (O_ACCMODE | O_APPEND | O_NONBLOCK)) == ours;
}

/* Gives a descriptor that is known to be the file's. */
static int posix_descriptor(struct jscope_file *file, struct stat *status)
{
    if (!file->is_open)
        return -EBADF;
    if (posix_is_ours(file, status))
        return (int)file->handle;
    int fd = posix_open(file->path, file->mode, 0, status);
    if (fd < 0)
        return fd;
    if (!posix_is_same(file, status)) {
        posix_close_fd(fd);
        return -ESTALE;
    }
    file->handle = fd;
    return fd;
}

int jscope_file_close(struct jscope_file *file)
{
    struct stat status;
    bool ours = file->is_open && posix_is_ours(file, &status);
    file->is_open = false;
    return ours ? posix_close_fd((int)file->handle) : 0;
}

static uint64_t posix_size_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY)
        return UINT64_MAX;
    return (uint64_t)limit.rlim_cur;
}

/* writev with SIGXFSZ and SIGPIPE blocked, taking back the one that it raises. */
static ssize_t posix_write_quietly(int fd, const struct iovec *vector, int count)
{
    sigset_t signals, before, pending;
    sigemptyset(&signals);
    sigaddset(&signals, SIGXFSZ);
    sigaddset(&signals, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &signals, &before);
    sigpending(&pending);
    ssize_t done = writev(fd, vector, count);
    int error = errno, raised = error == EPIPE ? SIGPIPE : SIGXFSZ;
    if (done < 0 && (error == EPIPE || error == EFBIG) && !sigismember(&pending, raised) &&
        sigpending(&pending) == 0 && sigismember(&pending, raised)) {
        sigemptyset(&signals);
        sigaddset(&signals, raised);
        sigwait(&signals, &raised);
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    errno = error;
    return done;
}

void jscope_os_write_stderr(const char *text, size_t size)
{
    int cancel = jscope_os_no_cancel_begin();
    posix_write_quietly(STDERR_FILENO, &(struct iovec){(void *)text, size}, 1);
    jscope_os_no_cancel_end(cancel);
}

/* Writes the parts from byte *written on, and advances that. */
static int posix_write_some(int fd, bool limited, const struct jitscope_part *parts, size_t count,
                            uint64_t *written)
{
    struct iovec vector[POSIX_PARTS_AT_ONCE];
    int used = 0;
    uint64_t skip = *written;
    for (size_t i = 0; i < count && used < POSIX_PARTS_AT_ONCE; i++) {
        if (skip >= parts[i].size) {
            skip -= parts[i].size;
            continue;
        }
        vector[used++] = (struct iovec){(char *)parts[i].data + skip, parts[i].size - (size_t)skip};
        skip = 0;
    }
    ssize_t done = limited ? posix_write_quietly(fd, vector, used) : writev(fd, vector, used);
    if (done < 0)
        return errno == EINTR ? 0 : -errno;
    *written += (uint64_t)done;
    return done ? 0 : -EIO;
}

/* Takes back half a record, unless another writer has appended since. */
static void posix_take_back(int fd, uint64_t old_size, uint64_t written)
{
    struct stat status;
    if (fstat(fd, &status) == 0 && (uint64_t)status.st_size == old_size + written)
        while (ftruncate(fd, (off_t)old_size) != 0 && errno == EINTR)
            continue;
}

int jscope_file_write(void *context, const struct jitscope_part *parts, size_t count)
{
    struct jscope_file *file = context;
    struct stat status = {0};
    int fd = posix_descriptor(file, &status);
    if (fd < 0)
        return fd;
    if (file->mode == JSCOPE_FILE_NEW && (uint64_t)status.st_size != file->size)
        return JSCOPE_FILE_RESIZED;
    uint64_t total = 0, written = 0, limit = posix_size_limit();
    for (size_t i = 0; i < count; i++)
        total += parts[i].size;
    int error = total && (uint64_t)status.st_size + total > limit ? -EFBIG : 0;
    int cancel = jscope_os_no_cancel_begin();
    while (error == 0 && written < total)
        error = posix_write_some(fd, limit != UINT64_MAX, parts, count, &written);
    jscope_os_no_cancel_end(cancel);
    if (error == 0)
        file->size += written;
    else if (written)
        posix_take_back(fd, (uint64_t)status.st_size, written);
    return error;
}

int jscope_file_read(struct jscope_file *file, uint64_t offset, void *data, size_t size)
{
    struct stat status;
    int fd = posix_descriptor(file, &status);
    for (size_t got = 0; fd >= 0 && got < size;) {
        ssize_t done = pread(fd, (char *)data + got, size - got, (off_t)(offset + got));
        if (done == 0 || (done < 0 && errno != EINTR))
            return done ? -errno : -ENODATA;
        got += done > 0 ? (size_t)done : 0;
    }
    return fd < 0 ? fd : 0;
}

int jscope_file_size(struct jscope_file *file, uint64_t *size)
{
    struct stat status = {0};
    int fd = posix_descriptor(file, &status);
    *size = fd < 0 ? 0 : (uint64_t)status.st_size;
    return fd < 0 ? fd : 0;
}

int jscope_file_shrink(struct jscope_file *file, uint64_t size)
{
    struct stat status = {0};
    int fd = posix_descriptor(file, &status);
    while (fd >= 0 && (uint64_t)status.st_size > size && ftruncate(fd, (off_t)size) != 0)
        if (errno != EINTR)
            return -errno;
    file->size = size;
    return fd < 0 ? fd : 0;
}

#ifdef __linux__
static double posix_seconds(struct timespec time)
{
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

/* Field 22 of /proc/self/stat: when the process began, in ticks since boot. */
static bool posix_start_ticks(double *ticks)
{
    char text[1024];
    int fd = open("/proc/self/stat", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    ssize_t size = read(fd, text, sizeof text - 1);
    close(fd);
    text[size > 0 ? size : 0] = '\0';
    const char *field = strrchr(text, ')'); /* ends field 2, which may hold spaces */
    for (int number = 2; field && number < 22; number++)
        field = strchr(field + 1, ' ');
    if (field)
        *ticks = (double)strtoull(field, NULL, 10);
    return field != NULL;
}

bool jscope_file_predates_process(struct jscope_file *file)
{
    const double stamp_lag = 0.02; /* file times come from a coarse clock */
    struct stat status = {0};
    struct timespec wall, uptime;
    double ticks = 0;
    int fd = posix_descriptor(file, &status);
    if (fd < 0 || status.st_size == 0 || !posix_start_ticks(&ticks))
        return false;
    /* In this order, a delay between the two makes the start seem earlier, which is safe. */
    clock_gettime(CLOCK_REALTIME, &wall);
    clock_gettime(CLOCK_BOOTTIME, &uptime);
    double age = posix_seconds(uptime) - ticks / (double)sysconf(_SC_CLK_TCK);
    return posix_seconds(status.st_mtim) < posix_seconds(wall) - age - stamp_lag;
}

static bool posix_rewrites_in_place(int fd)
{
    enum {
        POSIX_EXT4 = 0xef53,
        POSIX_TMPFS = 0x01021994,
        POSIX_XFS = 0x58465342
    };
    enum {
        POSIX_OVERLAY = 0x794c7630
    };
    const unsigned long get_flags = 0x80006601ul | sizeof(long) << 16; /* FS_IOC_GETFLAGS */
    const int uses_extents = 0x80000;                                  /* only ext4 sets it */
    struct statfs system;
    if (fstatfs(fd, &system) != 0)
        return false;
    int flags[2] = {0};
    if (system.f_type == POSIX_OVERLAY)
        return syscall(SYS_ioctl, (long)fd, get_flags, flags) == 0 && (flags[0] & uses_extents);
    return system.f_type == POSIX_EXT4 || system.f_type == POSIX_TMPFS ||
           system.f_type == POSIX_XFS;
}

static int posix_allocate(int fd, size_t size)
{
    if (!posix_rewrites_in_place(fd))
        return -ENOTSUP;
    if (size > posix_size_limit())
        return -EFBIG;
    while (fallocate(fd, 0, 0, (off_t)size) != 0)
        if (errno != EINTR)
            return -errno;
    return 0;
}

void jscope_file_expect(struct jscope_file *file, uint64_t size)
{
    struct stat status = {0};
    int fd = posix_descriptor(file, &status);
    if (fd < 0 || (uint64_t)status.st_size + size > posix_size_limit())
        return;
    int cancel = jscope_os_no_cancel_begin();
    int ignored = size ? fallocate(fd, FALLOC_FL_KEEP_SIZE, status.st_size, (off_t)size)
                       : ftruncate(fd, status.st_size);
    (void)ignored;
    jscope_os_no_cancel_end(cancel);
}
#else
void jscope_file_expect(struct jscope_file *file, uint64_t size)
{
    (void)file, (void)size;
}

bool jscope_file_predates_process(struct jscope_file *file)
{
    (void)file; /* samply, the reader here, lets the later of two lines win */
    return false;
}

static int posix_allocate(int fd, size_t size)
{
    (void)fd;
    (void)size;
    return -ENOTSUP;
}
#endif

static int posix_map(int fd, size_t size, int protection, int flags, struct jscope_mapping *mapping)
{
    void *memory = mmap(NULL, size, protection, flags, fd, 0);
    if (memory == MAP_FAILED)
        return -errno;
    *mapping = (struct jscope_mapping){memory, size};
    return 0;
}

int jscope_file_map_marker(struct jscope_file *file, struct jscope_mapping *mapping)
{
#ifdef __APPLE__ /* samply notices the open instead, and the system distrusts unsigned code */
    (void)file, (void)mapping;
    return 0;
#else
    struct stat status;
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    int fd = posix_descriptor(file, &status);
    int error = fd < 0 ? fd : posix_map(fd, page, PROT_READ | PROT_EXEC, MAP_PRIVATE, mapping);
#ifdef __ANDROID__ /* simpleperf does not need it executable */
    if (error && fd >= 0)
        error = posix_map(fd, page, PROT_READ, MAP_PRIVATE, mapping);
#endif
    return error;
#endif
}

int jscope_file_map_shared(struct jscope_file *file, size_t size, struct jscope_mapping *mapping)
{
    struct stat status;
    int fd = posix_descriptor(file, &status);
    int error = fd < 0 ? fd : posix_allocate(fd, size);
    return error ? error : posix_map(fd, size, PROT_READ | PROT_WRITE, MAP_SHARED, mapping);
}

void jscope_os_unmap(struct jscope_mapping *mapping)
{
    if (mapping->memory)
        munmap(mapping->memory, mapping->size);
    *mapping = (struct jscope_mapping){0};
}

int jscope_os_set_writable(const char *path, bool is_writable)
{
    return chmod(path, is_writable ? 0600 : 0400) == 0 ? 0 : -errno;
}

int jscope_os_make_folder(const char *path)
{
    return mkdir(path, 0700) == 0 ? 0 : -errno;
}

int jscope_os_rename(const char *from, const char *to)
{
    return rename(from, to) == 0 ? 0 : -errno;
}

void jscope_os_remove(const char *path)
{
    remove(path);
}

#endif
