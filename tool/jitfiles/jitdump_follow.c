/* Follows a dump as it grows. New records of the dump and of its staging file are appended to one
 * dump in memory, which is then read like any other. */
#include "jitfiles/jitdump_follow.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/path.h"
#include "jitfiles/file_names.h"
#include "jitfiles/jitdump_live.h"
#include "jitfiles/jitdump_tail.h"

struct jitdump_follower {
    struct dump dump; /* the copy in memory */
    struct code_table *table;
    dev_t device;
    ino_t inode;
    char *staging_path;
    struct dump_position main, staging;
    struct dump_overlap overlap;
    struct walker *walker; /* NULL until the header is written */
    size_t kept_size;      /* of the copy, when it last held only live code */
    VEC(void *) copies;    /* of the bytes that decoded code points to */
};

enum {
    SPARE_HISTORY = 2 << 20 /* bytes of dead code that are not worth dropping */
};

static int open_file(const char *path)
{
    return path_is_file(path) ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
}

static const uint8_t *keep(struct jitdump_follower *follower, const uint8_t *bytes, size_t size)
{
    if (!bytes)
        return NULL;
    void *copy = memcpy(xmalloc(size + 1), bytes, size);
    *vec_push(&follower->copies) = copy;
    return copy;
}

/* The dump moves in memory as it grows, so a detail may not point into it. */
static void decode(struct code_origin *origin, const struct code *code, struct code_detail *detail)
{
    struct jitdump_follower *follower = (struct jitdump_follower *)origin;
    struct code_unwinding *unwinding = &detail->unwinding;
    dump_decode(origin, code, detail);
    detail->bytes = keep(follower, detail->bytes, code->length);
    unwinding->eh_frame = keep(follower, unwinding->eh_frame, unwinding->size);
    unwinding->header = keep(follower, unwinding->header, unwinding->header_size);
}

static void close_follower(struct code_origin *origin)
{
    struct jitdump_follower *follower = (struct jitdump_follower *)origin;
    close(follower->main.fd);
    if (follower->staging.fd >= 0)
        close(follower->staging.fd);
    if (follower->walker)
        dump_walker_free(follower->walker);
    for (size_t i = 0; i < follower->copies.count; i++)
        free(follower->copies.items[i]);
    free(follower->copies.items);
    number_map_free(&follower->overlap.records);
    input_close(follower->dump.input);
    free(follower->dump.groups.items);
    free(follower->staging_path);
    free(follower);
}

static struct jitdump_follower *follower_of(struct code_table *table, int fd, const char *path)
{
    struct stat status = {0};
    fstat(fd, &status);
    for (struct code_origin *origin = code_table_origins(table); origin; origin = origin->next) {
        struct jitdump_follower *known = (struct jitdump_follower *)origin;
        if (origin->close == close_follower && known->device == status.st_dev &&
            known->inode == status.st_ino) {
            close(fd);
            return known;
        }
    }
    struct input *input = input_from_memory(path, "", 0);
    struct jitdump_follower *follower = xmalloc(sizeof *follower);
    *follower = (struct jitdump_follower){
        .dump = {.origin = {input->path, 0, decode, close_follower, NULL}, .input = input},
        .table = table,
        .device = status.st_dev,
        .inode = status.st_ino,
        .staging_path = path_of_staging(path),
        .main.fd = fd,
        .staging.fd = -1,
    };
    code_table_adopt(table, &follower->dump.origin);
    return follower;
}

struct jitdump_follower *jitdump_follow(struct code_table *table, const char *path)
{
    char *main_path = jitdump_main_path(path);
    int fd = open_file(main_path);
    struct jitdump_follower *follower = fd < 0 ? NULL : follower_of(table, fd, main_path);
    free(main_path);
    return follower;
}

static bool take_header(struct jitdump_follower *follower)
{
    struct dump *dump = &follower->dump;
    if (!dump_copy_header(dump, follower->main.fd))
        return false;
    dump->summary.pid = dump->header.pid;
    dump->summary.machine = dump->origin.machine = dump->header.machine;
    dump->summary.counter_time = dump->header.flags & DUMP_COUNTER_TIME;
    follower->walker = dump_walker_new(follower->table, dump, &follower->overlap);
    return true;
}

/* ---- Polling ---- */

/* The writer reuses the staging file while we read. So it is read twice, and only what is the same
 * both times is believed. Anything else reaches the main dump, or the next poll. */
static struct input *read_staging(const struct dump_position *position)
{
    struct input *first = input_from_memory("", "", 0), *second = input_from_memory("", "", 0);
    struct stat status = {0};
    fstat(position->fd, &status);
    uint64_t size = (uint64_t)status.st_size, committed = 0;
    if (size > position->offset && size <= DUMP_LARGEST_READ &&
        pread(position->fd, &committed, sizeof committed, (off_t)position->offset) > 0 &&
        committed) {
        input_append(first, position->fd, position->offset, size - position->offset);
        input_append(second, position->fd, position->offset, size - position->offset);
    }
    size_t same = 0;
    while (same < first->size && same < second->size && first->data[same] == second->data[same])
        same++;
    input_truncate(first, dump_was_emptied(position) ? 0 : same);
    input_close(second);
    return first;
}

static void copy_both(struct jitdump_follower *follower)
{
    struct dump *dump = &follower->dump;
    follower->overlap.merged = dump->summary.ours = true;
    /* Staging is read first: what is drained meanwhile is then in both files, not in neither. */
    dump_rewind_if_emptied(dump, &follower->staging);
    struct input *staged = read_staging(&follower->staging);
    dump_copy_new(dump, &follower->main, SIZE_MAX);
    size_t start = dump->input->size, kept = 0;
    input_append_bytes(dump->input, staged->data, staged->size);
    dump_advance(dump, &follower->staging, start, &kept);
    input_truncate(dump->input, kept);
    input_close(staged);
}

bool jitdump_poll(struct jitdump_follower *follower, const struct jitdump_options *options,
                  struct jitdump_summary *summary)
{
    const struct jitdump_options defaults = {0};
    struct dump *dump = &follower->dump;
    struct findings ignored = {0};
    bool grew = false;
    if (follower->walker || take_header(follower)) {
        size_t before = dump->input->size;
        if (follower->staging.fd < 0)
            follower->staging.fd = open_file(follower->staging_path);
        if (follower->staging.fd < 0)
            dump_copy_new(dump, &follower->main, SIZE_MAX);
        else
            copy_both(follower);
        grew = dump->input->size > before;
        dump->bias_known &= !grew; /* more line tables may tell it better */
        dump_walker_run(follower->walker,
                        &(struct dump_walk){follower->table, options ? options : &defaults,
                                            &ignored, &dump->summary});
    }
    findings_free(&ignored);
    if (summary)
        *summary = dump->summary;
    return grew;
}

/* ---- Forgetting dead code ---- */

static bool is_mostly_history(const struct code_table *table)
{
    size_t size = 0, kept_size = 0;
    for (struct code_origin *origin = code_table_origins(table); origin; origin = origin->next) {
        const struct jitdump_follower *follower = (struct jitdump_follower *)origin;
        size += follower->dump.input->size;
        kept_size += follower->kept_size;
    }
    return size > 2 * kept_size + SPARE_HISTORY;
}

/* A follower for another table, which takes over the files and starts with the live code. */
static struct jitdump_follower *hand_over(struct jitdump_follower *old, struct code_table *table,
                                          uint64_t time)
{
    dump_bytes live = {0};
    if (old->walker)
        dump_put_live(&old->dump, old->table, time, &live);
    struct jitdump_follower *follower =
        follower_of(table, fcntl(old->main.fd, F_DUPFD_CLOEXEC, 0), old->dump.input->path);
    if (old->walker && take_header(follower)) {
        input_truncate(follower->dump.input, 0);
        input_append_bytes(follower->dump.input, live.items, live.count);
        follower->kept_size = live.count;
        follower->overlap.merged = old->overlap.merged;
        int fd = follower->main.fd;
        follower->main = old->main;
        follower->main.fd = fd;
        follower->staging = old->staging;
        old->staging.fd = -1;
    }
    free(live.items);
    return follower;
}

bool jitdump_shed(struct code_table **table, struct jitdump_follower **followers, size_t count,
                  uint64_t time)
{
    if (!is_mostly_history(*table))
        return false;
    struct code_table *fresh = code_table_new();
    for (struct code_origin *origin = code_table_origins(*table); origin; origin = origin->next) {
        struct jitdump_follower *old = (struct jitdump_follower *)origin;
        struct jitdump_follower *follower = hand_over(old, fresh, time);
        for (size_t i = 0; i < count; i++)
            followers[i] = followers[i] == old ? follower : followers[i];
    }
    code_table_free(*table);
    *table = fresh;
    return true;
}
