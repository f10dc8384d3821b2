/* libarchive is loaded on first use, because it brings libxml2, ICU and Nettle, which would slow
 * the start of every command. It only codes the stream: we make each file ourselves. */
#include "base/archive.h"

#include <archive.h>
#include <archive_entry.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/message.h"
#include "base/path.h"

#define LIBRARY "libarchive.so.13"
#define ZSTD_SUFFIX ".tar.zst"
#define GZIP_SUFFIX ".tar.gz"

enum {
    BLOCK_BYTES = 1 << 16
};

/* clang-format off */
#define CALLS(X)                                                                                   \
    X(error_string) X(read_new) X(read_free) X(read_open_fd) X(read_next_header) X(read_data)      \
    X(read_support_format_tar) X(read_support_filter_gzip) X(read_support_filter_zstd)             \
    X(write_new) X(write_free) X(write_close) X(write_open_FILE) X(write_header) X(write_data)     \
    X(write_set_format_gnutar) X(write_add_filter_gzip) X(write_add_filter_zstd)                   \
    X(write_set_bytes_in_last_block)                                                               \
    X(entry_new) X(entry_free) X(entry_pathname) X(entry_filetype) X(entry_hardlink) X(entry_size) \
    X(entry_mtime) X(entry_set_pathname) X(entry_set_mode) X(entry_set_size) X(entry_set_mtime)
/* clang-format on */

#define DECLARE(name) __typeof__(archive_##name) *(name);
#define FIND(name)                                                                                 \
    found &= (tar.name = (__typeof__(tar.name))dlsym(library, "archive_" #name)) != NULL;

static struct {
    CALLS(DECLARE)
} tar;

bool archive_is_supported(void)
{
    void *library = dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL);
    bool found = library != NULL;
    if (library) {
        CALLS(FIND)
    }
    if (!found)
        message_fail("a recording in one file needs libarchive (libarchive13 in Debian); install "
                     "it, or use a folder and tar");
    return found;
}

static size_t suffix_length(const char *path, const char *suffix)
{
    size_t length = strlen(path), size = strlen(suffix);
    return length >= size && strcmp(path + length - size, suffix) == 0 ? size : 0;
}

bool archive_is_named(const char *path)
{
    return suffix_length(path, ZSTD_SUFFIX) || suffix_length(path, GZIP_SUFFIX);
}

bool archive_recognise(const char *path)
{
    char start[4] = "";
    int fd = path_is_file(path) ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    if (fd < 0)
        return false;
    bool found = read(fd, start, sizeof start) == sizeof start &&
                 (memcmp(start, "\x28\xb5\x2f\xfd", 4) == 0 || memcmp(start, "\x1f\x8b", 2) == 0);
    close(fd);
    return found;
}

static const char *problem_of(struct archive *archive)
{
    const char *text = tar.error_string(archive);
    return text ? text : "it is damaged";
}

/* ---- Packing ---- */

/* These give NULL, or what went wrong. */
static const char *pack_contents(struct archive *archive, const char *path, int64_t size)
{
    char block[BLOCK_BYTES];
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    const char *problem = fd < 0 ? message_cause(errno) : NULL;
    while (size > 0 && !problem) {
        ssize_t got = read(fd, block, size < BLOCK_BYTES ? (size_t)size : BLOCK_BYTES);
        if (got <= 0)
            problem = got < 0 ? message_cause(errno) : "a file shrank meanwhile";
        else if (tar.write_data(archive, block, (size_t)got) != got)
            problem = problem_of(archive);
        size -= got;
    }
    if (fd >= 0)
        close(fd);
    return problem;
}

/* An entry has no owner, and keeps the mode that makes a recording private. */
static const char *pack_entry(struct archive *archive, const FTSENT *found, const char *name)
{
    const struct stat *status = found->fts_statp;
    int64_t size = found->fts_info == FTS_F ? status->st_size : 0;
    struct archive_entry *entry = tar.entry_new();
    if (!entry)
        return message_cause(ENOMEM);
    tar.entry_set_pathname(entry, name);
    tar.entry_set_mode(entry, status->st_mode & (S_IFMT | 0777));
    tar.entry_set_size(entry, size);
    tar.entry_set_mtime(entry, status->st_mtime, 0);
    bool begun = tar.write_header(archive, entry) >= ARCHIVE_WARN;
    tar.entry_free(entry);
    return !begun ? problem_of(archive)
           : size ? pack_contents(archive, found->fts_path, size)
                  : NULL;
}

static const char *pack_tree(struct archive *archive, const char *folder, const char *top)
{
    FTS *tree = fts_open((char *[]){(char *)folder, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    const char *problem = tree ? NULL : message_cause(errno);
    for (FTSENT *found; !problem && (found = fts_read(tree));) {
        if (found->fts_level > 0 && found->fts_name[0] == '.') {
            (void)fts_set(tree, found, FTS_SKIP);
        } else if (found->fts_info == FTS_D || found->fts_info == FTS_F) {
            char *name = xformat("%s%s", top, found->fts_path + strlen(folder));
            problem = pack_entry(archive, found, name);
            free(name);
        } else if (found->fts_info != FTS_DP) {
            problem = found->fts_errno ? message_cause(found->fts_errno)
                                       : "it would hold a link or a special file";
        }
    }
    if (tree)
        (void)fts_close(tree);
    return problem;
}

bool archive_pack(const char *folder, FILE *out, const char *path)
{
    struct archive *archive = archive_is_supported() ? tar.write_new() : NULL;
    if (!archive)
        return false;
    const char *name = path_base_name(path) + strspn(path_base_name(path), "."), *problem = NULL;
    size_t is_gzip = suffix_length(name, GZIP_SUFFIX), is_zstd = suffix_length(name, ZSTD_SUFFIX);
    char *top = xstrndup(name, strlen(name) - is_gzip - is_zstd);
    if (tar.write_set_format_gnutar(archive) != ARCHIVE_OK ||
        (suffix_length(path, GZIP_SUFFIX) ? tar.write_add_filter_gzip
                                          : tar.write_add_filter_zstd)(archive) != ARCHIVE_OK ||
        tar.write_set_bytes_in_last_block(archive, 1) != ARCHIVE_OK ||
        tar.write_open_FILE(archive, out) != ARCHIVE_OK)
        problem = problem_of(archive);
    if (!problem)
        problem = pack_tree(archive, folder, top);
    if (!problem && tar.write_close(archive) != ARCHIVE_OK)
        problem = problem_of(archive);
    if (problem)
        message_fail("cannot write %s: %s", path, ferror(out) ? message_cause(errno) : problem);
    (void)tar.write_free(archive);
    free(top);
    return !problem;
}

/* ---- Unpacking ---- */

struct unpacking {
    struct archive *archive;
    const char *path;
    int folder;
    uint64_t most_bytes, bytes, entries;
};

/* No link is ever made, so a relative name without ".." stays inside. */
static bool stays_inside(const char *name)
{
    size_t depth = 0;
    for (const char *part = name; *part; part += strspn(part, "/"), depth++) {
        size_t length = strcspn(part, "/");
        if (length == 0 || (length == 2 && part[0] == '.' && part[1] == '.'))
            return false;
        part += length;
    }
    return depth > 0 && depth <= ARCHIVE_MAX_DEPTH;
}

/* Archives need not list folders. */
static void make_parents(struct unpacking *job, const char *name)
{
    for (const char *slash = name; (slash = strchr(slash + 1, '/'));) {
        char *parent = xstrndup(name, (size_t)(slash - name));
        job->entries += mkdirat(job->folder, parent, 0700) == 0;
        free(parent);
    }
}

static bool tell_damage(const struct unpacking *job)
{
    message_fail("%s is cut off, damaged or no tar archive (%s); copy it again", job->path,
                 problem_of(job->archive));
    return false;
}

static bool unpack_file(struct unpacking *job, struct archive_entry *entry, const char *name)
{
    char block[BLOCK_BYTES];
    int fd = openat(job->folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    int error = fd < 0 ? errno : 0;
    ssize_t got = 0;
    for (int64_t left = tar.entry_size(entry); !error && left > 0; left -= got) {
        got = tar.read_data(job->archive, block, left < BLOCK_BYTES ? (size_t)left : BLOCK_BYTES);
        if (got <= 0)
            break;
        errno = ENOSPC; /* for a short write */
        error = write(fd, block, (size_t)got) == got ? 0 : errno;
    }
    struct timespec modified = {.tv_sec = tar.entry_mtime(entry)};
    if (fd >= 0) {
        (void)futimens(fd, (struct timespec[]){modified, modified});
        close(fd);
    }
    if (error)
        message_fail("%s: cannot unpack %s: %s; %s", job->path, name, message_cause(error),
                     error == EEXIST || error == ENOTDIR ? "pack it again, with each name once"
                                                         : "choose another place with TMPDIR");
    return !error && (got >= 0 || tell_damage(job));
}

static bool unpack_entry(struct unpacking *job, struct archive_entry *entry)
{
    const char *name = tar.entry_pathname(entry), *refusal = NULL;
    unsigned type = tar.entry_filetype(entry);
    uint64_t size = type == AE_IFREG ? (uint64_t)tar.entry_size(entry) : 0;
    if (!name || !stays_inside(name))
        refusal = "has a path that leaves the folder or is too deep";
    else if ((type != AE_IFREG && type != AE_IFDIR) || tar.entry_hardlink(entry))
        refusal = "is a link or a special file";
    if (refusal) {
        message_fail("%s: its entry %s %s; pack only the recording's files, by relative paths",
                     job->path, name ? name : "with no name", refusal);
        return false;
    }
    if (size > job->most_bytes - job->bytes || ++job->entries > ARCHIVE_MAX_ENTRIES) {
        message_fail("%s is over the limit of %" PRIu64 " GiB or %d files at its entry %s; if you "
                     "trust it, unpack it with tar and name the folder",
                     job->path, job->most_bytes >> 30, ARCHIVE_MAX_ENTRIES, name);
        return false;
    }
    job->bytes += size;
    make_parents(job, name);
    return type == AE_IFDIR || unpack_file(job, entry, name);
}

bool archive_unpack(const char *path, int folder, uint64_t most_bytes)
{
    struct unpacking job = {.path = path, .folder = folder, .most_bytes = most_bytes};
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        message_fail("cannot read %s: %s", path, message_cause(errno));
        return false;
    }
    job.archive = archive_is_supported() ? tar.read_new() : NULL;
    bool whole = job.archive != NULL;
    if (whole && (tar.read_support_format_tar(job.archive) != ARCHIVE_OK ||
                  tar.read_support_filter_gzip(job.archive) != ARCHIVE_OK ||
                  tar.read_support_filter_zstd(job.archive) != ARCHIVE_OK ||
                  tar.read_open_fd(job.archive, fd, BLOCK_BYTES) != ARCHIVE_OK))
        whole = tell_damage(&job);
    struct archive_entry *entry;
    for (int result; whole && (result = tar.read_next_header(job.archive, &entry)) != ARCHIVE_EOF;)
        whole = result == ARCHIVE_OK || result == ARCHIVE_WARN ? unpack_entry(&job, entry)
                                                               : tell_damage(&job);
    if (job.archive)
        (void)tar.read_free(job.archive);
    close(fd);
    return whole;
}
