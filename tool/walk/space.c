#include "walk/space.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "jitfiles/file_names.h"
#include "jitfiles/jitdump_follow.h"
#include "model/mappings.h"

enum {
    SPARE_NODES = 4096
};

/* They are not read until a sample needs them. */
struct dumps {
    VEC(char *) paths;
    VEC(struct jitdump_follower *) followers; /* for the first paths; NULL if one did not open */
    struct code_table *table;
    bool is_fresh;
};

struct space {
    pid_t pid;
    struct native_set *natives;
    struct mapping_pool pool;
    struct mappings mappings;
    size_t most_nodes;
    VEC(struct native_image *) images; /* by a mapping's `file` */
    struct dumps own, inherited;
    uint64_t fork_time;
};

/* ---- Dumps ---- */

static void add_dump(struct dumps *dumps, const char *path)
{
    for (size_t i = 0; i < dumps->paths.count; i++)
        if (strcmp(dumps->paths.items[i], path) == 0)
            return;
    *vec_push(&dumps->paths) = xstrdup(path);
    dumps->is_fresh = false;
}

static const struct code *find_code(struct dumps *dumps, uint64_t address, uint64_t time)
{
    if (dumps->paths.count == 0)
        return NULL;
    if (!dumps->table)
        dumps->table = code_table_new();
    for (size_t i = dumps->followers.count; i < dumps->paths.count; i++)
        *vec_push(&dumps->followers) = jitdump_follow(dumps->table, dumps->paths.items[i]);
    for (size_t i = 0; i < dumps->followers.count && !dumps->is_fresh; i++)
        if (dumps->followers.items[i])
            jitdump_poll(dumps->followers.items[i], NULL, NULL);
    dumps->is_fresh = true;
    return code_table_find(dumps->table, address, time).code;
}

static void free_dumps(struct dumps *dumps)
{
    for (size_t i = 0; i < dumps->paths.count; i++)
        free(dumps->paths.items[i]);
    free(dumps->paths.items);
    free(dumps->followers.items);
    code_table_free(dumps->table);
}

/* ---- Mappings ---- */

/* A pool keeps the nodes of mappings that were replaced, and its copy does not. */
static void copy_mappings(struct space *to, const struct mapping_pool *pool, struct mappings from)
{
    to->pool = (struct mapping_pool){0};
    to->mappings = (struct mappings){0};
    for (const struct mapping *next = mappings_next(pool, from, 0); next;
         next = mappings_next(pool, from, next->end))
        mappings_add(&to->pool, &to->mappings, *next);
    to->most_nodes = 2 * to->pool.nodes.count + SPARE_NODES;
}

struct space *space_new(pid_t pid, const struct space *parent, uint64_t time,
                        struct native_set *natives)
{
    struct space *space = xmalloc(sizeof *space);
    *space = (struct space){.pid = pid, .natives = natives, .most_nodes = SPARE_NODES};
    if (parent) {
        copy_mappings(space, &parent->pool, parent->mappings);
        for (size_t i = 0; i < parent->images.count; i++)
            *vec_push(&space->images) = parent->images.items[i];
        const struct dumps *dumps = parent->own.paths.count ? &parent->own : &parent->inherited;
        for (size_t i = 0; i < dumps->paths.count; i++)
            add_dump(&space->inherited, dumps->paths.items[i]);
        space->fork_time = dumps == &parent->own ? time : parent->fork_time;
    }
    return space;
}

void space_free(struct space *space)
{
    free_dumps(&space->own);
    free_dumps(&space->inherited);
    free(space->pool.nodes.items);
    free(space->images.items);
    free(space);
}

char *space_reach(pid_t pid, const struct record_mmap *record)
{
    /* Our own view outlives the process, and is shared with the others that map the file. An
     * overlay file system may put a layer's number in an inode's high bits. */
    struct stat status;
    if (record->path[0] != '/' || (stat(record->path, &status) == 0 &&
                                   (uint32_t)status.st_ino == (uint32_t)record->mapping.inode))
        return xstrdup(record->path);
    char *program = xformat("/proc/%d/exe", pid); /* which opens even if it was deleted */
    if (stat(program, &status) == 0 && (uint32_t)status.st_ino == (uint32_t)record->mapping.inode)
        return program;
    free(program);
    return xformat("/proc/%d/root%s", pid, record->path);
}

static uint32_t number_file(struct space *space, const struct record_mmap *record)
{
    char *path = space_reach(space->pid, record);
    struct native_image *image = native_image(
        space->natives,
        &(struct native_file){.path = path, .inode = record->mapping.inode, .pid = space->pid});
    free(path);
    size_t number = 0;
    while (number < space->images.count && space->images.items[number] != image)
        number++;
    if (number == space->images.count)
        *vec_push(&space->images) = image;
    return (uint32_t)number;
}

bool space_map(struct space *space, const struct record_mmap *record)
{
    const struct record_mapping *range = &record->mapping;
    struct mapping mapping = {range->address, range->address + range->length, range->offset,
                              MAPPING_ANONYMOUS};
    if (path_dump_pid(record->path)) {
        char *path = range->inode ? space_reach(space->pid, record) : xstrdup(record->path);
        add_dump(&space->own, path);
        free(path);
        return true;
    }
    if (mapping_name_is_anonymous(record->path)) {
        /* A JIT that flips the protection of its pages repeats its mappings without end. */
        const struct mapping *old = mappings_find(&space->pool, space->mappings, mapping.start);
        if (old && old->file == MAPPING_ANONYMOUS && mapping.end <= old->end)
            return false;
    } else {
        mapping.file = number_file(space, record);
    }
    mappings_add(&space->pool, &space->mappings, mapping);
    if (space->pool.nodes.count > space->most_nodes) {
        struct mapping_pool old = space->pool;
        copy_mappings(space, &old, space->mappings);
        free(old.nodes.items);
    }
    return true;
}

void space_expire(struct space *space)
{
    space->own.is_fresh = false;
}

bool space_shed(struct space *space, uint64_t time)
{
    struct dumps *own = &space->own;
    bool was_shed =
        own->table && jitdump_shed(&own->table, own->followers.items, own->followers.count, time);
    own->is_fresh &= !was_shed;
    return was_shed;
}

enum walk_owner space_owner(const struct space *space, uint64_t address)
{
    const struct mapping *mapping = mappings_find(&space->pool, space->mappings, address);
    return !mapping                             ? WALK_NOTHING
           : mapping->file == MAPPING_ANONYMOUS ? WALK_ANONYMOUS
                                                : WALK_FILE;
}

const char *space_file(const struct space *space, uint64_t address, uint64_t *offset)
{
    const struct mapping *mapping = mappings_find(&space->pool, space->mappings, address);
    if (!mapping || mapping->file == MAPPING_ANONYMOUS)
        return NULL;
    *offset = address - mapping->start + mapping->offset;
    return native_path(space->images.items[mapping->file]);
}

const struct code *space_code(struct space *space, uint64_t address, uint64_t time)
{
    const struct code *code = find_code(&space->own, address, time);
    return code ? code : find_code(&space->inherited, address, space->fork_time);
}

bool space_has_tables(const struct space *space)
{
    return space->own.table || space->inherited.table;
}

const struct code *space_locate(struct space *space, uint64_t address, uint64_t time,
                                struct unwind_place *place)
{
    const struct mapping *mapping = mappings_find(&space->pool, space->mappings, address);
    if (mapping && mapping->file != MAPPING_ANONYMOUS) {
        place->kind = UNWIND_NATIVE;
        place->image = space->images.items[mapping->file];
        place->offset = address - mapping->start + mapping->offset;
    } else if (mapping) {
        place->kind = UNWIND_ANONYMOUS;
        const struct code *code = space_code(space, address, time);
        bool is_new = code && !code->detail; /* which is decoded at its first use */
        if (code)
            unwind_place_code(code, place);
        return is_new ? code : NULL;
    }
    return NULL;
}
