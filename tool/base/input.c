#include "base/input.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pwd.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/message.h"
#include "base/text.h"

enum {
    COPY_LIMIT = 512 << 10, /* above a staging file's size, since a live one changes in place */
    RELEASE_STEP = 2 << 20,
    READ_STEP = 64 << 10
};

struct source {
    struct input input;
    uint8_t *memory;
    char *path;
    size_t capacity; /* of `memory`, once something was appended */
    size_t mapped;   /* bytes of address space, or 0 for a copy */
    size_t released; /* pages before this offset were given back */
    volatile sig_atomic_t shrank;
    struct source *next_mapped;
};

struct request {
    const char *path, *what;
    unsigned flags;
};

static struct source *volatile mapped_sources;
static struct sigaction earlier_action;
static size_t page_size;

/* ---- Failures ---- */

static struct input *refuse(const struct request *request, char *reason)
{
    bool quiet = request->flags & INPUT_QUIET;
    if (!quiet && request->flags & INPUT_OPTIONAL)
        message_warn("cannot read the %s %s: %s", request->what, request->path, reason);
    else if (!quiet)
        message_fail("cannot read the %s %s: %s", request->what, request->path, reason);
    free(reason);
    return NULL;
}

static char *explain_denial(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return xstrdup("a folder on the way to it is closed to you. Run jitscope as that folder's "
                       "owner, or have them copy the file out");
    const struct passwd *user = getpwuid(status.st_uid);
    char *owner = user ? xformat("%s (uid %u)", user->pw_name, status.st_uid)
                       : xformat("uid %u", status.st_uid);
    unsigned mode = status.st_mode & 07777;
    char *quoted = text_quote_path(path);
    char *reason = status.st_uid == geteuid()
                       ? xformat("its owner is you, %s, but its mode is %04o. Run: chmod u+r %s",
                                 owner, mode, quoted)
                       : xformat("its owner is %s and its mode is %04o. Run jitscope as that user, "
                                 "or run: sudo chown %u %s",
                                 owner, mode, geteuid(), quoted);
    free(quoted);
    free(owner);
    return reason;
}

static struct input *refuse_errno(const struct request *request, int error)
{
    if (error == EACCES)
        return refuse(request, explain_denial(request->path));
    if (error == ENOENT)
        return refuse(request, xstrdup("there is no such file"));
    return refuse(request, xstrdup(strerror(error)));
}

/* Why a file of this type is not read, or NULL if it is. */
static const char *wrong_type(const struct request *request, mode_t mode)
{
    if (S_ISREG(mode) || (S_ISFIFO(mode) && request->flags & INPUT_MAY_BE_PIPE))
        return NULL;
    if (S_ISDIR(mode))
        return "it is a folder, not a file";
    if (S_ISFIFO(mode))
        return "it is a FIFO, not a regular file. Copy its content to a file first";
    return S_ISSOCK(mode) ? "it is a socket, not a regular file"
                          : "it is a device, not a regular file";
}

/* ---- Mapping ---- */

/* Puts zeros in place of the rest of a file that was truncated. */
static void on_bus_error(int signal_number, siginfo_t *info, void *context)
{
    (void)context;
    for (struct source *source = mapped_sources; source; source = source->next_mapped) {
        size_t offset = (uintptr_t)info->si_addr - (uintptr_t)source->memory;
        if (offset >= source->mapped)
            continue;
        offset -= offset % page_size;
        source->shrank = 1;
        if (mmap(source->memory + offset, source->mapped - offset, PROT_READ,
                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED)
            return;
    }
    sigaction(signal_number, &earlier_action, NULL);
    raise(signal_number);
}

static void catch_bus_errors(void)
{
    struct sigaction action = {.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO}, current;
    sigaction(SIGBUS, &action, &current);
    if (current.sa_sigaction != on_bus_error)
        earlier_action = current;
}

/* The last, partial page is a copy, so that a NUL follows the data even if the file grows. */
static bool map_file(struct source *source, int fd, size_t size)
{
    page_size = (size_t)sysconf(_SC_PAGESIZE);
    size_t whole = size - size % page_size, mapped = whole + page_size;
    uint8_t *memory = mmap(NULL, mapped, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return false;
    if (mmap(memory, whole, PROT_READ, MAP_PRIVATE | MAP_FIXED, fd, 0) == MAP_FAILED ||
        mprotect(memory + whole, page_size, PROT_READ | PROT_WRITE) != 0) {
        munmap(memory, mapped);
        return false;
    }
    source->shrank =
        pread(fd, memory + whole, size - whole, (off_t)whole) != (ssize_t)(size - whole);
    source->memory = memory;
    source->mapped = mapped;
    source->input.size = size;
    source->next_mapped = mapped_sources;
    mapped_sources = source;
    catch_bus_errors();
    return true;
}

/* Reads to the end of the file. Gives 0 or an errno. */
static int copy_file(struct source *source, int fd, size_t expected)
{
    size_t capacity = 0, *size = &source->input.size;
    for (ssize_t got = -1; got != 0;) {
        if (*size == capacity) {
            capacity = capacity ? capacity + capacity / 2 + READ_STEP : expected + 1;
            uint8_t *larger = realloc(source->memory, capacity + 1);
            if (!larger)
                return ENOMEM;
            source->memory = larger;
        }
        got = read(fd, source->memory + *size, capacity - *size);
        if (got < 0 && errno != EINTR)
            return errno;
        *size += got > 0 ? (size_t)got : 0;
        if (*size > INPUT_MAX_STREAM)
            return EFBIG;
    }
    source->memory[*size] = 0;
    return 0;
}

/* ---- Opening ---- */

static struct source *source_new(const char *path)
{
    struct source *source = xcalloc(1, sizeof *source);
    source->input.path = source->path = xstrdup(path);
    return source;
}

static struct input *load(const struct request *request, int fd, const struct stat *status)
{
    uint64_t size = S_ISREG(status->st_mode) ? (uint64_t)status->st_size : 0;
    if (size > INPUT_MAX_SIZE || size > SIZE_MAX / 2)
        return refuse(request, xformat("its %" PRIu64 " bytes are above the limit of 1 TiB", size));
    struct source *source = source_new(request->path);
    int error = 0;
    if (size <= COPY_LIMIT)
        error = copy_file(source, fd, size);
    else if (!map_file(source, fd, size)) /* some file systems cannot */
        error = errno == ENOMEM || size > INPUT_MAX_STREAM ? errno : copy_file(source, fd, size);
    source->input.data = source->memory;
    if (!error && (source->input.size > 0 || request->flags & INPUT_MAY_BE_EMPTY))
        return &source->input;
    input_close(&source->input);
    if (error == EFBIG)
        return refuse(request, xstrdup("a pipe may hold at most 4 GiB. Copy it to a file first"));
    if (error == ENOMEM && size == 0)
        return refuse(request, xstrdup("a pipe is held in memory, and this one does not fit. Copy "
                                       "it to a file first"));
    if (error == ENOMEM)
        return refuse(request, xformat("its %" PRIu64 " bytes do not fit in the address space that "
                                       "is allowed. Raise `ulimit -v`",
                                       size));
    return error ? refuse_errno(request, error) : refuse(request, xstrdup("it is empty"));
}

static struct input *load_standard_input(struct request *request)
{
    struct stat status;
    request->path = "(standard input)";
    if (fstat(STDIN_FILENO, &status) != 0)
        return refuse_errno(request, errno);
    if (S_ISCHR(status.st_mode))
        return refuse(request, xstrdup("it is a terminal or a device. Pipe a file into it"));
    return load(request, STDIN_FILENO, &status);
}

struct input *input_open(const char *path, const char *what, unsigned flags)
{
    struct request request = {path, what, flags};
    if (flags & INPUT_MAY_BE_PIPE && strcmp(path, "-") == 0)
        return load_standard_input(&request);

    /* The type is checked before opening too, because opening a device can have effects. */
    struct stat status;
    if (stat(path, &status) != 0)
        return refuse_errno(&request, errno);
    if (wrong_type(&request, status.st_mode))
        return refuse(&request, xstrdup(wrong_type(&request, status.st_mode)));
    int fd = open(path, O_RDONLY | O_CLOEXEC | (S_ISFIFO(status.st_mode) ? 0 : O_NONBLOCK));
    if (fd < 0)
        return refuse_errno(&request, errno);
    const char *reason =
        fstat(fd, &status) == 0 ? wrong_type(&request, status.st_mode) : strerror(errno);
    struct input *input = reason ? refuse(&request, xstrdup(reason)) : load(&request, fd, &status);
    close(fd);
    return input;
}

struct input *input_from_memory(const char *path, const void *data, size_t size)
{
    struct source *source = source_new(path);
    source->memory = xmalloc(size + 1);
    memcpy(source->memory, data, size);
    source->memory[size] = 0;
    source->input.data = source->memory;
    source->input.size = size;
    return &source->input;
}

static uint8_t *reserve(struct input *input, size_t size)
{
    struct source *source = (struct source *)input;
    if (input->size + size >= source->capacity)
        source->memory = vec_grow(source->memory, &source->capacity, input->size + size + 1, 1);
    input->data = source->memory;
    return source->memory + input->size;
}

size_t input_append(struct input *input, int fd, uint64_t offset, size_t size)
{
    ssize_t got = pread(fd, reserve(input, size), size, (off_t)offset);
    size = got > 0 ? (size_t)got : 0;
    input_truncate(input, input->size + size);
    return size;
}

void input_append_bytes(struct input *input, const void *bytes, size_t size)
{
    memcpy(reserve(input, size), bytes, size);
    input_truncate(input, input->size + size);
}

void input_truncate(struct input *input, size_t size)
{
    input->size = size;
    ((struct source *)input)->memory[size] = 0;
}

void input_passed(struct input *input, size_t offset)
{
    struct source *source = (struct source *)input;
    size_t boundary = offset - offset % RELEASE_STEP;
    if (!source->mapped || boundary == source->released || offset > input->size)
        return;
    if (boundary > source->released)
        madvise(source->memory + source->released, boundary - source->released, MADV_DONTNEED);
    source->released = boundary;
}

bool input_shrank(const struct input *input)
{
    return ((const struct source *)input)->shrank;
}

void input_close(struct input *input)
{
    struct source *source = (struct source *)input;
    if (!source)
        return;
    if (input_shrank(input))
        message_warn("%s shrank while it was read, so its end was lost. Read a copy of it",
                     input->path);
    if (source->mapped) {
        struct source *volatile *link = &mapped_sources;
        while (*link != source)
            link = &(*link)->next_mapped;
        *link = source->next_mapped;
        munmap(source->memory, source->mapped);
    } else {
        free(source->memory);
    }
    free(source->path);
    free(source);
}
