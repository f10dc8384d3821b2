#include "native/mapped.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/path.h"
#include "linux/proc.h"
#include "native/loaded.h"

/* Frees the path. Merely opening a device or a pipe can have effects, so it looks first. An overlay
 * file system may put a layer's number in an inode's high bits. */
static int open_if_inode(char *path, uint64_t inode)
{
    int handle = open(path, O_PATH | O_CLOEXEC), fd = -1;
    struct stat status;
    free(path);
    if (handle < 0)
        return -1;
    if (fstat(handle, &status) == 0 && S_ISREG(status.st_mode) &&
        (uint32_t)status.st_ino == (uint32_t)inode) {
        char *again = xformat("/proc/self/fd/%d", handle);
        fd = open(again, O_RDONLY | O_CLOEXEC);
        free(again);
    }
    close(handle);
    return fd;
}

/* The mapping of the file's first page. Its name may have gained " (deleted)" since. */
static bool find_start(pid_t pid, const char *path, uint64_t inode, struct record_mapping *start)
{
    proc_mappings mappings = proc_read_mappings(pid, true);
    const char *name = path_base_name(path);
    bool found = false;
    for (size_t i = 0; i < mappings.count && !found; i++) {
        *start = mappings.items[i].range;
        found = (uint32_t)start->inode == (uint32_t)inode && start->offset == 0 &&
                strncmp(path_base_name(mappings.items[i].path), name, strlen(name)) == 0;
    }
    proc_free_mappings(&mappings);
    return found;
}

int mapped_open(pid_t pid, const char *path, uint64_t inode)
{
    struct record_mapping start;
    int fd = open_if_inode(xformat("/proc/%d/root%s", pid, path), inode);
    if (fd < 0)
        fd = open_if_inode(xstrdup(path), inode);
    if (fd < 0)
        fd = open_if_inode(xformat("/proc/%d/exe", pid), inode);
    if (fd < 0 && find_start(pid, path, inode, &start))
        fd = open_if_inode(xformat("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid, start.address,
                                   start.address + start.length),
                           inode);
    return fd;
}

int mapped_copy(pid_t pid, const char *path, uint64_t inode)
{
    struct record_mapping start;
    struct memory memory = memory_of_process(pid);
    return find_start(pid, path, inode, &start) ? loaded_copy(&memory, start.address) : -1;
}
