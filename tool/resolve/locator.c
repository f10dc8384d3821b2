/* Says what an address of a process held at some time: JIT code, part of a file, or neither. */
#include <string.h>

#include "resolve/evidence.h"

uint64_t recording_code_time(const struct recording *recording, uint32_t process, uint64_t time)
{
    int64_t offset = recording->profile.processes.items[process].clock_offset;
    uint64_t shifted = time + (uint64_t)offset;
    return offset < 0 && shifted > time ? 0 : shifted;
}

/* ---- Mappings ---- */

static void set_build_id(struct native_file *file, const struct perfdata_build_id *id)
{
    memcpy(file->build_id, id->bytes, id->size);
    file->build_id_size = id->size;
}

static uint32_t file_of(struct recording *recording, const struct perfdata_change *change)
{
    if (mapping_name_is_anonymous(change->name))
        return MAPPING_ANONYMOUS;
    struct native_file file = {.path = change->name, .inode = change->inode};
    if (change->start <= UINT32_MAX && strcmp(file.path, "[vdso]") == 0)
        file.path = NATIVE_VDSO_32;
    set_build_id(&file, &change->build_id);
    uint64_t hash = hash_word((uintptr_t)file.path, file.inode);
    hash = hash_bytes(hash, file.build_id, sizeof file.build_id);
    struct index_probe probe = index_probe(&recording->file_index, hash);
    uint32_t id = 0;
    while (index_next(&probe, &id)) {
        const struct native_file *known = &recording->files.items[id].file;
        if (known->path == file.path && known->inode == file.inode &&
            memcmp(known->build_id, file.build_id, sizeof file.build_id) == 0)
            return id;
    }
    id = (uint32_t)recording->files.count;
    *vec_push(&recording->files) = (struct mapped_file){.file = file};
    index_add(&recording->file_index, hash, id);
    return id;
}

void recording_add_mapping(struct recording *recording, const struct queued_change *queued)
{
    const struct perfdata_change *change = &queued->change;
    struct process_state *state = &recording->states.items[queued->process];
    struct mapping_pool *pool = &recording->mapping_pool;
    struct mapping mapping = {change->start, change->start + change->length, change->offset,
                              file_of(recording, change)};

    /* A JIT that flips the protection of its pages repeats its mappings without end. */
    const struct mapping *old = mappings_find(pool, state->mappings, mapping.start);
    if (old && old->file == MAPPING_ANONYMOUS && mapping.file == MAPPING_ANONYMOUS &&
        mapping.end <= old->end)
        return;
    /* Memory that is only new changes no name, so what was resolved can stay. */
    const struct mapping *next = mappings_next(pool, state->mappings, mapping.start);
    if (mapping.file != MAPPING_ANONYMOUS || (next && next->start < mapping.end) ||
        state->saw_unmapped) {
        state->generation = ++recording->generations;
        state->saw_unmapped = false;
    }
    mappings_add(pool, &state->mappings, mapping);
}

/* ---- Images ---- */

/* Build ids that are not in the mappings themselves are listed once, by path. */
static void look_up_build_id(struct recording *recording, struct native_file *file)
{
    const struct perfdata_info *info = recording->info;
    struct index *index = &recording->file_id_index;
    while (index->count < info->file_ids.count) {
        const char *path = info->file_ids.items[index->count].path;
        index_add(index, hash_bytes(0, path, strlen(path)), (uint32_t)index->count);
    }
    struct index_probe probe = index_probe(index, hash_bytes(0, file->path, strlen(file->path)));
    for (uint32_t id; !file->build_id_size && index_next(&probe, &id);)
        if (strcmp(info->file_ids.items[id].path, file->path) == 0)
            set_build_id(file, &info->file_ids.items[id].build_id);
}

static struct native_set *natives(struct recording *recording)
{
    struct native_origin origin = {recording->folder, recording->info->kernel_release,
                                   recording->finished};
    if (!recording->natives)
        recording->natives = native_set_new(&origin);
    return recording->natives;
}

struct native_image *recording_image(struct recording *recording, uint32_t file)
{
    struct mapped_file *mapped = &recording->files.items[file];
    if (!mapped->image) {
        struct native_file described = mapped->file;
        look_up_build_id(recording, &described);
        mapped->image = native_image(natives(recording), &described);
    }
    return mapped->image;
}

struct native_image *recording_kernel(struct recording *recording)
{
    if (recording->kernel)
        return recording->kernel;
    const struct perfdata_change *mapping = &recording->kernel_mapping;
    struct native_file file = {.path = "[kernel.kallsyms]"};
    set_build_id(&file, &mapping->build_id);
    look_up_build_id(recording, &file);
    const char *bracket = mapping->name ? strchr(mapping->name, ']') : NULL;
    const char *anchor = bracket && bracket[1] ? bracket + 1 : NULL;
    recording->kernel = native_kernel(natives(recording), &file, anchor, mapping->offset);
    return recording->kernel;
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

static struct code_hit find_code(struct recording *recording, uint32_t process, uint64_t address,
                                 uint64_t time, struct validity *validity)
{
    const struct profile_process *processes = recording->profile.processes.items;
    struct code_hit best = {0};
    consult(&best, recording->states.items[process].given_code, address, time, validity);
    consult(&best, processes[process].code, address, time, validity);
    for (unsigned level = 0; level < MAX_ANCESTORS && !is_timed(&best); level++) {
        uint32_t parent = processes[process].parent;
        if (parent == PROFILE_NONE)
            break;
        uint64_t forked = recording_code_time(recording, parent, processes[process].start_time);
        consult(&best, processes[parent].code, address, forked, NULL);
        process = parent;
    }
    return best;
}

struct location recording_locate(struct recording *recording, uint32_t process, uint64_t address,
                                 uint64_t time)
{
    struct process_state *state = &recording->states.items[process];
    struct location location = {.file = MAPPING_ANONYMOUS,
                                .validity = {0, UINT64_MAX, state->generation}};
    struct code_hit hit = find_code(recording, process, address, time, &location.validity);
    const struct mapping *mapping =
        mappings_find(&recording->mapping_pool, state->mappings, address);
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
        location.cause = mapping || !state->has_mappings ? CAUSE_UNREPORTED : CAUSE_UNMAPPED;
    state->saw_unmapped |= location.cause == CAUSE_UNMAPPED;
    return location;
}
