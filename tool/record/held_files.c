#include "record/held_files.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/number.h"
#include "linux/descriptors.h"
#include "native/mapped.h"
#include "runtime/runtime.h"
#include "source/search.h"

#define MILLISECOND UINT64_C(1000000)
#define SECOND (1000 * MILLISECOND)

/* What a recording may spend: so much, more for each thousand samples, and at most. */
#define LINE_TIME(thousands) (number_min(50 + 10 * (thousands), 500) * MILLISECOND)
#define CODE_BYTES(thousands) (number_min(128 + 64 * (thousands), 8192) << 10)
#define SOURCE_BYTES(thousands) (number_min(1024 + 256 * (thousands), 32768) << 10)

enum {
    HOT_SHARE = 200,  /* a function is hot with one sample in so many */
    MOST_UNUSED = 64, /* files that wait for the end with no process left */
    MOST_HITS = 1 << 18,
    EXTENSION_SHARE = 10, /* beside a runtime, lines are kept with one sample in so many */
    /* The kernel takes most of 0.1 s to list its symbols, which a short recording cannot afford. */
    KERNEL_SECONDS = 30,
    KERNEL_SAMPLES = 10000
};

struct held_file {
    char *path;
    uint64_t device;
    struct kept_header header;
    int fd;        /* -1 until a sample needs it, if it would not open or none could be spared */
    bool searched; /* for that sample */
    bool is_runtime;
    uid_t owner;
    size_t users;
    struct number_map hits;
    uint64_t samples;
};

/* A file that a binary's lines name. */
struct wanted_source {
    char *name;
    uid_t owner; /* these are the binary's */
    uint64_t modified;
};

/* Of one recording. */
struct progress {
    uint64_t samples, first_time, last_time;
    uint64_t line_time, code_bytes; /* spent */
    bool has_runtime;
    struct number_map kernel_hits;
    excerpt_bytes records;
    VEC(struct wanted_source) sources;
};

struct held_files {
    const char *source_path;
    VEC(struct held_file *) all;
    struct progress progress;
};

/* ---- Excerpts ---- */

static uint64_t thousands_of(const struct progress *progress)
{
    return progress->samples / 1000;
}

/* A runtime's own lines are many, as are those of its modules, and its users seldom look at them.
 */
static bool wants_lines(const struct progress *progress, const struct held_file *file)
{
    return !file->is_runtime &&
           (!progress->has_runtime || file->samples >= progress->samples / EXTENSION_SHARE);
}

static struct native_set *new_set(void)
{
    struct utsname system = {0};
    uname(&system);
    return native_set_new(
        &(struct native_origin){.kernel_release = system.release, .finished = time(NULL)});
}

static bool is_unchanged(const struct held_file *file)
{
    struct stat status;
    return file->fd < 0 ||
           (fstat(file->fd, &status) == 0 && (uint64_t)status.st_size == file->header.size &&
            kept_time(status.st_mtim) == file->header.modified);
}

struct source_asker {
    struct progress *progress;
    const struct held_file *file;
};

static void want_source(void *context, const char *name)
{
    const struct source_asker *asker = context;
    *vec_push(&asker->progress->sources) =
        (struct wanted_source){xstrdup(name), asker->file->owner, asker->file->header.modified};
}

static void add_excerpt(struct progress *progress, struct held_file *file)
{
    if (file->hits.items.count == 0 || (file->fd < 0 && file->path[0] == '/'))
        return;
    struct native_set *set = new_set();
    uint64_t start = clock_thread_time(), thousands = thousands_of(progress);
    uint64_t time_left =
        LINE_TIME(thousands) - number_min(progress->line_time, LINE_TIME(thousands));
    uint64_t code_left = CODE_BYTES(thousands) - progress->code_bytes;
    struct excerpt_request request = {
        .image = native_image(set, &(struct native_file){.path = file->path}),
        .header = file->header,
        .hits = &file->hits,
        .hot = progress->samples / HOT_SHARE + 1,
        .wants_lines = wants_lines(progress, file),
        .code_bytes = &code_left,
        .deadline = start + time_left,
        .use_source = want_source,
        .context = &(struct source_asker){progress, file},
    };
    if (!is_unchanged(file)) {
        request.header.flags = KEPT_OVERWRITTEN;
        native_adopt(request.image, -1);
    } else if (file->fd >= 0) {
        native_adopt(request.image, file->fd);
    }
    excerpt_write(&request, &progress->records);
    native_set_free(set);
    progress->code_bytes = CODE_BYTES(thousands) - code_left;
    progress->line_time += clock_thread_time() - start;
}

static void add_kernel_excerpt(struct progress *progress)
{
    if (progress->kernel_hits.items.count == 0 ||
        (progress->last_time - progress->first_time < KERNEL_SECONDS * SECOND &&
         progress->samples < KERNEL_SAMPLES))
        return;
    struct native_set *set = new_set();
    struct excerpt_request request = {
        .image = native_kernel(set, &(struct native_file){.path = NATIVE_KERNEL}, NULL, 0),
        .header.until = UINT64_MAX,
        .hits = &progress->kernel_hits,
        .code_bytes = &(uint64_t){0},
    };
    excerpt_write(&request, &progress->records);
    native_set_free(set);
}

/* ---- Holding files ---- */

/* Takes over the descriptor. */
static void hold(struct held_file *file, int fd)
{
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return;
    file->fd = fd;
    file->owner = status.st_uid;
    file->header.size = (uint64_t)status.st_size;
    file->header.modified = kept_time(status.st_mtim);
}

static void free_file(struct held_file *file)
{
    if (file->fd >= 0)
        close(file->fd);
    number_map_free(&file->hits);
    free(file->path);
    free(file);
}

/* Lets go of the files that no process maps, unless samples need them and few such are waiting. */
static void drop_unused(struct held_files *files, size_t most_waiting)
{
    size_t kept = 0, waiting = 0;
    for (size_t i = 0; i < files->all.count; i++)
        waiting += files->all.items[i]->users == 0 && files->all.items[i]->hits.items.count > 0;
    for (size_t i = 0; i < files->all.count; i++) {
        struct held_file *file = files->all.items[i];
        if (file->users > 0 || (file->hits.items.count > 0 && waiting <= most_waiting)) {
            files->all.items[kept++] = file;
        } else {
            add_excerpt(&files->progress, file);
            free_file(file);
        }
    }
    files->all.count = kept;
}

static struct held_file *find_file(const struct held_files *files, const struct record_mmap *record,
                                   uint64_t device)
{
    for (size_t i = files->all.count; i-- > 0;) {
        struct held_file *file = files->all.items[i];
        if (file->header.inode != record->mapping.inode || file->device != device ||
            strcmp(file->path, record->path) != 0)
            continue;
        /* Unless we hold it open, another file may have got its inode. */
        bool is_same = file->fd >= 0 ? is_unchanged(file) : file->users > 0 || !file->header.inode;
        return is_same ? file : NULL;
    }
    return NULL;
}

struct held_file *held_files_take(struct held_files *files, const struct record_mmap *record)
{
    uint64_t device = (uint64_t)record->mapping.major << 32 | record->mapping.minor;
    uint64_t time = record_id_of(&record->header).time;
    struct held_file *file = find_file(files, record, device);
    if (!file) {
        drop_unused(files, MOST_UNUSED);
        file = *vec_push(&files->all) = xmalloc(sizeof *file);
        *file = (struct held_file){.path = xstrdup(record->path),
                                   .device = device,
                                   .header = {.inode = record->mapping.inode, .from = time},
                                   .fd = -1,
                                   .is_runtime = runtime_is_read(runtime_recognise(record->path)),
                                   .searched = record->path[0] != '/'};
        int fd =
            file->searched ? -1 : mapped_open((pid_t)record->pid, file->path, file->header.inode);
        if (descriptors_can_spare(fd))
            hold(file, fd);
        else if (fd >= 0)
            close(fd);
    }
    file->header.from = number_min(file->header.from, time);
    file->header.until = UINT64_MAX;
    file->users++;
    return file;
}

void held_file_share(struct held_file *file)
{
    file->users++;
}

void held_file_release(struct held_file *file, uint64_t time)
{
    if (--file->users == 0)
        file->header.until = time;
}

void held_files_count_sample(struct held_files *files, uint64_t time)
{
    struct progress *progress = &files->progress;
    if (progress->samples++ == 0)
        progress->first_time = time;
    progress->last_time = number_max(progress->last_time, time);
}

void held_file_hit(struct held_files *files, struct held_file *file, pid_t pid, uint64_t offset,
                   bool is_own)
{
    files->progress.has_runtime |= file->is_runtime;
    if (file->fd < 0 && !file->searched) {
        file->searched = true;
        int fd = mapped_open(pid, file->path, file->header.inode);
        file->header.flags = fd < 0 ? KEPT_FROM_MEMORY : 0;
        hold(file, fd >= 0 ? fd : mapped_copy(pid, file->path, file->header.inode));
    }
    uint64_t before = number_map_get(&file->hits, offset);
    if (before ? is_own : file->hits.items.count < MOST_HITS)
        number_map_set(&file->hits, offset, number_max(before, 1) + is_own);
    file->samples += is_own;
}

void held_files_hit_kernel(struct held_files *files, uint64_t address)
{
    if (files->progress.kernel_hits.items.count < MOST_HITS)
        number_map_set(&files->progress.kernel_hits, address, 1);
}

/* ---- Saving ---- */

/* Whoever built the binary chose the name, so nothing is read that they could not read. A text that
 * is newer than the binary may not have the lines that it was built from. */
static int open_source(void *context, const char *path)
{
    const struct wanted_source *wanted = context;
    int fd = source_open_own(NULL, path);
    struct stat status;
    if (fd < 0 || (fstat(fd, &status) == 0 && kept_time(status.st_mtim) <= wanted->modified &&
                   (status.st_mode & S_IROTH || status.st_uid == wanted->owner)))
        return fd;
    close(fd);
    return -1;
}

static void save_sources(const struct held_files *files, struct source_keeper *sources)
{
    const struct progress *progress = &files->progress;
    struct keeper_moment moment = {getpid(), progress->last_time};
    uint64_t total = 0;
    for (size_t i = 0; i < progress->sources.count && total < SOURCE_BYTES(thousands_of(progress));
         i++) {
        struct wanted_source *wanted = &progress->sources.items[i];
        size_t length;
        char *text = source_read(
            source_search(wanted->name, files->source_path, open_source, wanted), &length);
        if (!text)
            continue;
        total += length;
        struct script *script = source_keeper_script(sources, moment, wanted->name, text, length);
        if (script)
            source_keeper_place(sources, moment, script,
                                (struct source_place){.file = wanted->name});
        free(text);
    }
}

static void clear_progress(struct progress *progress)
{
    for (size_t i = 0; i < progress->sources.count; i++)
        free(progress->sources.items[i].name);
    free(progress->sources.items);
    free(progress->records.items);
    number_map_free(&progress->kernel_hits);
    *progress = (struct progress){0};
}

static int by_samples(const void *left, const void *right)
{
    const struct held_file *const *a = left, *const *b = right;
    return number_compare((*b)->samples, (*a)->samples);
}

excerpt_bytes held_files_cut(struct held_files *files, struct source_keeper *sources)
{
    struct held_file **order = xcalloc(files->all.count, sizeof *order);
    for (size_t i = 0; i < files->all.count; i++)
        order[i] = files->all.items[i];
    qsort(order, files->all.count, sizeof *order, by_samples);
    for (size_t i = 0; i < files->all.count; i++) {
        add_excerpt(&files->progress, order[i]);
        number_map_free(&order[i]->hits);
        order[i]->samples = 0;
    }
    free(order);
    drop_unused(files, 0);
    add_kernel_excerpt(&files->progress);
    if (sources)
        save_sources(files, sources);
    excerpt_bytes records = files->progress.records;
    files->progress.records = (excerpt_bytes){0};
    clear_progress(&files->progress);
    return records;
}

struct held_files *held_files_new(const char *source_path)
{
    struct held_files *files = xcalloc(1, sizeof *files);
    files->source_path = source_path;
    return files;
}

void held_files_free(struct held_files *files)
{
    for (size_t i = 0; i < files->all.count; i++)
        free_file(files->all.items[i]);
    free(files->all.items);
    clear_progress(&files->progress);
    free(files);
}
