#include "resolve/locator.h"

#include <stdlib.h>
#include <string.h>

#include "native/store.h"

struct address_space {
    struct mappings mappings;
    struct code_table *given_code;
    uint64_t generation;
    bool saw_unmapped; /* an address was resolved to no mapping in this generation */
};

struct mapped_file {
    struct native_file file;
    struct native_image *image; /* made at first use */
};

struct locator {
    const struct recording_source *source;
    const struct processes *processes;

    VEC(struct address_space) spaces; /* by process */
    uint64_t generations;
    struct mapping_pool mapping_pool;
    VEC(struct mapped_file) files;
    struct index file_index, file_id_index;
    struct binary_store *store; /* or NULL */
    struct native_set *natives;
    struct native_image *kernel;
};

struct locator *locator_new(const struct recording_source *source,
                            const struct processes *processes)
{
    struct locator *locator = xmalloc(sizeof *locator);
    *locator = (struct locator){.source = source, .processes = processes};
    if (source->folder && !source->live)
        locator->store = binary_store_open(source->folder);
    return locator;
}

void locator_free(struct locator *locator)
{
    for (size_t i = 0; i < locator->spaces.count; i++)
        code_table_free(locator->spaces.items[i].given_code);
    free(locator->spaces.items);
    free(locator->mapping_pool.nodes.items);
    free(locator->files.items);
    index_free(&locator->file_index);
    index_free(&locator->file_id_index);
    native_set_free(locator->natives);
    binary_store_close(locator->store);
    free(locator);
}

/* The result lasts until a later process is asked for. */
static struct address_space *space_of(struct locator *locator, uint32_t process)
{
    while (locator->spaces.count <= process)
        *vec_push(&locator->spaces) = (struct address_space){.generation = ++locator->generations};
    return &locator->spaces.items[process];
}

uint64_t locator_generation(struct locator *locator, uint32_t process)
{
    return space_of(locator, process)->generation;
}

void locator_invalidate(struct locator *locator, uint32_t process)
{
    struct address_space *space = space_of(locator, process);
    space->generation = ++locator->generations;
}

struct code_table *locator_given_code(struct locator *locator, uint32_t process, bool make)
{
    struct address_space *space = space_of(locator, process);
    if (make && !space->given_code)
        space->given_code = code_table_new();
    return space->given_code;
}

uint64_t locator_code_time(const struct locator *locator, uint32_t process, uint64_t time)
{
    int64_t offset = locator->processes->profile->processes.items[process].clock_offset;
    uint64_t shifted = time + (uint64_t)offset;
    return offset < 0 && shifted > time ? 0 : shifted;
}

/* ---- Mappings ---- */

static void set_build_id(struct native_file *file, const struct perfdata_build_id *id)
{
    memcpy(file->build_id, id->bytes, id->size);
    file->build_id_size = id->size;
}

static uint32_t file_of(struct locator *locator, const struct perfdata_change *change)
{
    if (mapping_name_is_anonymous(change->name))
        return MAPPING_ANONYMOUS;
    struct native_file file = {.path = change->name, .inode = change->inode};
    if (change->start <= UINT32_MAX && strcmp(file.path, "[vdso]") == 0)
        file.path = NATIVE_VDSO_32;
    set_build_id(&file, &change->build_id);
    file.kept = binary_store_find(locator->store, file.path, file.inode, change->time);
    file.pid = locator->source->live ? (pid_t)change->pid : 0;
    uint64_t hash = hash_word((uintptr_t)file.path, file.inode);
    hash = hash_bytes(hash, file.build_id, sizeof file.build_id);
    struct index_probe probe = index_probe(&locator->file_index, hash);
    uint32_t id = 0;
    while (index_next(&probe, &id)) {
        const struct native_file *known = &locator->files.items[id].file;
        if (known->path == file.path && known->inode == file.inode && known->kept == file.kept &&
            memcmp(known->build_id, file.build_id, sizeof file.build_id) == 0)
            return id;
    }
    id = (uint32_t)locator->files.count;
    *vec_push(&locator->files) = (struct mapped_file){.file = file};
    index_add(&locator->file_index, hash, id);
    return id;
}

static void add_mapping(struct locator *locator, const struct queued_change *queued)
{
    const struct perfdata_change *change = &queued->change;
    struct address_space *space = space_of(locator, queued->process);
    struct mapping_pool *pool = &locator->mapping_pool;
    struct mapping mapping = {change->start, change->start + change->length, change->offset,
                              file_of(locator, change)};

    /* A JIT that flips the protection of its pages repeats its mappings without end. */
    const struct mapping *old = mappings_find(pool, space->mappings, mapping.start);
    if (old && old->file == MAPPING_ANONYMOUS && mapping.file == MAPPING_ANONYMOUS &&
        mapping.end <= old->end)
        return;
    /* Memory that is only new changes no name, so what was resolved can stay. */
    const struct mapping *next = mappings_next(pool, space->mappings, mapping.start);
    if (mapping.file != MAPPING_ANONYMOUS || (next && next->start < mapping.end) ||
        space->saw_unmapped) {
        space->generation = ++locator->generations;
        space->saw_unmapped = false;
    }
    mappings_add(pool, &space->mappings, mapping);
}

void locator_apply(struct locator *locator, const struct queued_change *queued)
{
    const struct perfdata_change *change = &queued->change;
    if (change->type == PERFDATA_MAP && !change->kernel) {
        add_mapping(locator, queued);
    } else if (change->type == PERFDATA_FORK && change->pid != change->parent_pid) {
        uint32_t parent = locator->processes->profile->processes.items[queued->process].parent;
        struct address_space *child = space_of(locator, queued->process);
        child->mappings = mappings_fork(&space_of(locator, parent)->mappings);
    }
}

/* ---- Images ---- */

const char *locator_path(const struct locator *locator, uint32_t file)
{
    return locator->files.items[file].file.path;
}

/* Build ids that are not in the mappings themselves are listed once, by path. */
static void look_up_build_id(struct locator *locator, struct native_file *file)
{
    const struct perfdata_info *info = locator->source->info;
    struct index *index = &locator->file_id_index;
    while (index->count < info->file_ids.count) {
        const char *path = info->file_ids.items[index->count].path;
        index_add(index, hash_bytes(0, path, strlen(path)), (uint32_t)index->count);
    }
    struct index_probe probe = index_probe(index, hash_bytes(0, file->path, strlen(file->path)));
    for (uint32_t id; !file->build_id_size && index_next(&probe, &id);)
        if (strcmp(info->file_ids.items[id].path, file->path) == 0)
            set_build_id(file, &info->file_ids.items[id].build_id);
}

static struct native_set *natives(struct locator *locator)
{
    struct native_origin origin = {locator->source->folder, locator->source->info->kernel_release,
                                   locator->source->finished,
                                   locator->processes->options->download};
    if (!locator->natives)
        locator->natives = native_set_new(&origin);
    return locator->natives;
}

struct native_image *locator_image(struct locator *locator, uint32_t file)
{
    struct mapped_file *mapped = &locator->files.items[file];
    if (!mapped->image) {
        struct native_file described = mapped->file;
        look_up_build_id(locator, &described);
        mapped->image = native_image(natives(locator), &described);
    }
    return mapped->image;
}

struct native_image *locator_kernel(struct locator *locator)
{
    if (locator->kernel)
        return locator->kernel;
    const struct perfdata_change *mapping = &locator->processes->kernel_mapping;
    struct native_file file = {.path = NATIVE_KERNEL,
                               .kept = binary_store_find(locator->store, NATIVE_KERNEL, 0, 0)};
    set_build_id(&file, &mapping->build_id);
    look_up_build_id(locator, &file);
    const char *bracket = mapping->name ? strchr(mapping->name, ']') : NULL;
    const char *anchor = bracket && bracket[1] ? bracket + 1 : NULL;
    locator->kernel = native_kernel(natives(locator), &file, anchor, mapping->offset);
    return locator->kernel;
}

/* ---- JIT code ---- */

static bool is_timed(const struct code_hit *hit)
{
    return hit->unloaded || (hit->code && !(hit->code->flags & (CODE_FROM_MAP | CODE_FROM_IMAGE)));
}

/* Asks one more table, of less authority than those before it. A record of a dump settles the
 * matter; a map line is kept in case none does. */
static void consult(struct code_hit *best, struct code_table *table, uint64_t address,
                    uint64_t time, struct validity *validity)
{
    if (!table || is_timed(best))
        return;
    struct code_hit hit = code_table_find(table, address, time);
    if (validity)
        validity_narrow(validity, hit.from, hit.until);
    if (is_timed(&hit) || (hit.code && !best->code))
        *best = hit;
    else if (validity && hit.later)
        best->later = hit.later;
}

static struct code_hit find_code(struct locator *locator, uint32_t process, uint64_t address,
                                 uint64_t time, struct validity *validity)
{
    const struct profile_process *processes = locator->processes->profile->processes.items;
    struct code_hit best = {0};
    consult(&best, space_of(locator, process)->given_code, address, time, validity);
    consult(&best, processes[process].code, address, time, validity);
    for (unsigned level = 0; level < MAX_ANCESTORS && !is_timed(&best); level++) {
        uint32_t parent = processes[process].parent;
        if (parent == PROFILE_NONE)
            break;
        uint64_t forked = locator_code_time(locator, parent, processes[process].start_time);
        consult(&best, processes[parent].code, address, forked, NULL);
        process = parent;
    }
    return best;
}

struct location locator_find(struct locator *locator, uint32_t process, uint64_t address,
                             uint64_t time)
{
    struct address_space *space = space_of(locator, process);
    struct location location = {.file = MAPPING_ANONYMOUS,
                                .validity = {0, UINT64_MAX, space->generation}};
    struct code_hit hit = find_code(locator, process, address, time, &location.validity);
    const struct mapping *mapping = mappings_find(&locator->mapping_pool, space->mappings, address);
    if (mapping) {
        location.file = mapping->file;
        location.offset = address - mapping->start + mapping->offset;
    }
    location.code = hit.code;
    if (hit.code)
        location.cause = hit.ambiguous ? CAUSE_AMBIGUOUS : CAUSE_NONE;
    else if (location.file != MAPPING_ANONYMOUS)
        location.cause = CAUSE_NONE;
    else if (hit.unloaded)
        location.cause = CAUSE_UNLOADED;
    else if (hit.later)
        location.cause = CAUSE_TOO_EARLY;
    else
        location.cause = mapping || !locator->processes->facts.items[process].has_mappings
                             ? CAUSE_UNREPORTED
                             : CAUSE_UNMAPPED;
    space->saw_unmapped |= location.cause == CAUSE_UNMAPPED;
    return location;
}
