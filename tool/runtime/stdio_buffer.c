#include "runtime/stdio_buffer.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/path.h"
#include "linux/proc.h"
#include "native/module.h"

/* The words of glibc's struct _IO_FILE, which is part of its ABI. */
enum {
    FILE_WRITE_BASE = 4,
    FILE_WRITE_POINTER = 5,
    FILE_BUFFER_END = 8,
    FILE_CHAIN = 13,
    FILE_DESCRIPTOR = 14,
    FILE_WORDS
};

enum {
    MOST_STREAMS = 1024
};

/* The address of the variable that heads the list of open streams, or 0. */
static uint64_t find_list(pid_t pid)
{
    proc_mappings mappings = proc_read_mappings(pid, false);
    uint64_t list = 0;
    for (size_t i = 0; i < mappings.count && !list; i++) {
        const struct proc_mapping *mapping = &mappings.items[i];
        const char *name = path_base_name(mapping->path);
        if (strcmp(name, "libc.so.6") != 0 && strncmp(name, "libc-2.", strlen("libc-2.")) != 0)
            continue;
        int fd = open(mapping->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        struct module *module =
            fd < 0 ? NULL
                   : module_open(fd, mapping->path, mapping->range.address, mapping->range.offset);
        list = module ? module_export(module, "_IO_list_all", NULL) : 0;
        module_close(module);
    }
    proc_free_mappings(&mappings);
    return list;
}

static bool is_same_file(pid_t pid, uint32_t their_fd, int fd)
{
    struct stat theirs, ours;
    char *path = xformat("/proc/%d/fd/%u", pid, their_fd);
    bool is_same = stat(path, &theirs) == 0 && fstat(fd, &ours) == 0 &&
                   theirs.st_dev == ours.st_dev && theirs.st_ino == ours.st_ino;
    free(path);
    return is_same;
}

uint64_t stdio_find_stream(const struct memory *memory, int fd)
{
    uint64_t list = find_list(memory->pid), words[FILE_WORDS];
    uint64_t stream = list ? memory_number(memory, list, sizeof stream) : 0;
    for (int i = 0; stream && i < MOST_STREAMS && memory_read(memory, stream, words, sizeof words);
         i++, stream = words[FILE_CHAIN])
        if (is_same_file(memory->pid, (uint32_t)words[FILE_DESCRIPTOR], fd))
            return stream;
    return 0;
}

/* Just after a flush's write, the buffer still seems to hold what the file now ends with. */
static bool was_just_flushed(int fd, off_t file_size, const char *bytes, size_t size)
{
    char *tail = xmalloc(size);
    bool is_same = file_size >= (off_t)size &&
                   pread(fd, tail, size, file_size - (off_t)size) == (ssize_t)size &&
                   memcmp(tail, bytes, size) == 0;
    free(tail);
    return is_same;
}

/* The buffer's bytes change only after a flush, and that makes the file grow. While the buffer is
 * full, a flush may be under way. */
size_t stdio_read_unflushed(const struct memory *memory, uint64_t stream, int fd, char *bytes,
                            size_t capacity, off_t *offset)
{
    uint64_t words[FILE_WORDS];
    *offset = lseek(fd, 0, SEEK_END);
    if (!memory_read(memory, stream, words, sizeof words))
        return 0;
    uint64_t size = words[FILE_WRITE_POINTER] - words[FILE_WRITE_BASE];
    bool is_sure = size > 0 && size <= capacity &&
                   words[FILE_WRITE_POINTER] < words[FILE_BUFFER_END] &&
                   memory_read(memory, words[FILE_WRITE_BASE], bytes, size) &&
                   !was_just_flushed(fd, *offset, bytes, size) && lseek(fd, 0, SEEK_END) == *offset;
    return is_sure ? size : 0;
}
