/* Follows a dump as it grows. New records of the dump and of its staging file are appended to one
 * dump in memory, which is then read like any other. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/path.h"
#include "jitfiles/file_names.h"
#include "jitfiles/jitdump_file.h"

enum {
    FIRST_READ = 64 << 10,
    LARGEST_READ = 1 << 30
};

/* How far a file has been read. */
struct position {
    int fd;
    uint64_t offset;
    /* The first record that was read. If the file no longer has it, the file was emptied. */
    bool has_first;
    uint64_t first_offset;
    uint8_t first_prefix[DUMP_PREFIX_SIZE];
};

struct jitdump_follower {
    struct dump dump; /* the copy in memory */
    struct code_table *table;
    dev_t device;
    ino_t inode;
    char *staging_path;
    struct position main, staging;
    struct dump_overlap overlap;
    struct walker *walker; /* NULL until the header is written */
    VEC(void *) copies;    /* of the bytes that decoded code points to */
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

static bool take_header(struct jitdump_follower *follower, struct findings *findings)
{
    struct dump *dump = &follower->dump;
    input_truncate(dump->input, 0);
    input_append(dump->input, follower->main.fd, 0, FIRST_READ);
    if (!dump_read_header(dump, findings))
        return false;
    input_truncate(dump->input, dump->header.size);
    dump->summary.pid = dump->header.pid;
    dump->summary.machine = dump->origin.machine = dump->header.machine;
    dump->summary.counter_time = dump->header.flags & DUMP_COUNTER_TIME;
    follower->walker = dump_walker_new(follower->table, dump, &follower->overlap);
    return true;
}

/* ---- Copying records ---- */

static bool was_emptied(const struct position *position)
{
    uint8_t now[DUMP_PREFIX_SIZE];
    return position->has_first &&
           (pread(position->fd, now, sizeof now, (off_t)position->first_offset) != sizeof now ||
            memcmp(now, position->first_prefix, sizeof now) != 0);
}

/* After a truncation a writer goes on at the start, with or without a header, or at its old offset,
 * after a hole. */
static uint64_t first_record_offset(const struct dump *dump, int fd)
{
    uint8_t magic[4];
    if (pread(fd, magic, sizeof magic, 0) == sizeof magic &&
        memcmp(magic, dump->input->data, sizeof magic) == 0)
        return dump->header.size;
    off_t data = lseek(fd, 0, SEEK_DATA);
    return data > 0 ? (uint64_t)data : 0;
}

static void rewind_if_emptied(const struct dump *dump, struct position *position)
{
    if (!position->has_first || was_emptied(position))
        *position = (struct position){.fd = position->fd,
                                      .offset = first_record_offset(dump, position->fd)};
}

static bool describes_next_load(const struct dump *dump, const struct dump_record *record)
{
    int type = dump_extension_type(dump, record);
    if (record->id == JSCOPE_JITDUMP_DEBUG_INFO)
        return type == 0 || type == JSCOPE_EXTENSION_DETAIL || type == JSCOPE_EXTENSION_UNWINDING;
    return record->id == JSCOPE_JITDUMP_UNWINDING_INFO || record->id == DUMP_SAMPLY_INLINES;
}

/* Goes through the bytes that were appended at `start`. Sets `kept` to the end of the last function
 * whose records are all there, and moves the position to match. Gives the end of the whole records.
 */
static size_t advance(const struct dump *dump, struct position *position, size_t start,
                      size_t *kept)
{
    uint64_t base = position->offset - start;
    struct dump_record record;
    size_t at = *kept = start;
    for (; dump_record_at(dump, at, &record); at += record.size) {
        if (describes_next_load(dump, &record))
            continue;
        *kept = at + record.size;
        position->offset = base + *kept;
        if (position->has_first)
            continue;
        position->has_first = true;
        position->first_offset = base + at;
        memcpy(position->first_prefix, dump->input->data + at, DUMP_PREFIX_SIZE);
    }
    return at;
}

/* Bytes that are no record are an unfinished one, unless a record follows them. */
static void copy_main(struct jitdump_follower *follower)
{
    struct dump *dump = &follower->dump;
    struct position *position = &follower->main;
    rewind_if_emptied(dump, position);
    for (size_t wanted = FIRST_READ; wanted <= LARGEST_READ;) {
        size_t start = dump->input->size, kept = 0;
        size_t got = input_append(dump->input, position->fd, position->offset, wanted);
        size_t end = advance(dump, position, start, &kept);
        size_t next = kept > start ? start + got : dump_resynchronise(dump, end + 1, 0);
        input_truncate(dump->input, kept);
        if (next < start + got) {
            dump->summary.damaged |= position->has_first;
            position->offset += next - start;
        } else if (kept == start && got < wanted) {
            break;
        } else if (kept == start) {
            wanted *= 2;
        }
    }
}

/* The writer reuses the staging file while we read. So it is read twice, and only what is the same
 * both times is believed. Anything else reaches the main dump, or the next poll. */
static struct input *read_staging(const struct position *position)
{
    struct input *first = input_from_memory("", "", 0), *second = input_from_memory("", "", 0);
    struct stat status = {0};
    fstat(position->fd, &status);
    uint64_t size = (uint64_t)status.st_size, committed = 0;
    if (size > position->offset && size <= LARGEST_READ &&
        pread(position->fd, &committed, sizeof committed, (off_t)position->offset) > 0 &&
        committed) {
        input_append(first, position->fd, position->offset, size - position->offset);
        input_append(second, position->fd, position->offset, size - position->offset);
    }
    size_t same = 0;
    while (same < first->size && same < second->size && first->data[same] == second->data[same])
        same++;
    input_truncate(first, was_emptied(position) ? 0 : same);
    input_close(second);
    return first;
}

static void copy_both(struct jitdump_follower *follower)
{
    struct dump *dump = &follower->dump;
    follower->overlap.merged = dump->summary.ours = true;
    /* Staging is read first: what is drained meanwhile is then in both files, not in neither. */
    rewind_if_emptied(dump, &follower->staging);
    struct input *staged = read_staging(&follower->staging);
    copy_main(follower);
    size_t start = dump->input->size, kept = 0;
    input_append_bytes(dump->input, staged->data, staged->size);
    advance(dump, &follower->staging, start, &kept);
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
    if (follower->walker || take_header(follower, &ignored)) {
        size_t before = dump->input->size;
        if (follower->staging.fd < 0)
            follower->staging.fd = open_file(follower->staging_path);
        if (follower->staging.fd < 0)
            copy_main(follower);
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
