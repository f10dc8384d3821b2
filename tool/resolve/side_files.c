#include "resolve/side_files.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/path.h"
#include "jitfiles/file_names.h"
#include "jitfiles/perfinfo.h"
#include "jitfiles/perfmap.h"
#include "resolve/search.h"

#define NANOSECONDS INT64_C(1000000000)

enum {
    NAME_SIZE = 48,
    FOLDER_ENTRIES = 1000000, /* searched for side files in a recording's folder */
    NEARBY_ENTRIES = 20000,   /* and around a bare perf.data, which may be anywhere */
    CLOCK_SLACK_SECONDS = 5,
    /* `jcmd PID Compiler.perfmap` writes its map after the recording, but not much later. */
    LATE_MAP_SECONDS = 3600
};

struct process_state {
    struct process_files found;
    size_t markers_read;
    bool searched;           /* for files that no marker announces */
    bool changed;            /* its code, since that was last reported */
    uint64_t maps_signature; /* of a live process */
};

struct side_files {
    const struct recording_source *source;
    struct profile *profile;
    const struct processes *processes;
    const struct queue *queue;

    VEC(struct process_state) states;
    VEC(const char *) all;
    struct search search;
    struct offline_folders offline_folders; /* during a reading */
};

static const struct process_facts *facts_of(const struct side_files *files, uint32_t process)
{
    return &files->processes->facts.items[process];
}

static bool was_used(const struct process_files *found, const char *path)
{
    for (size_t i = 0; i < found->used.count; i++)
        if (found->used.items[i] == path)
            return true;
    return false;
}

static struct code_table *use_file(struct side_files *files, uint32_t process, const char *path)
{
    struct profile_process *owner = &files->profile->processes.items[process];
    struct process_state *state = &files->states.items[process];
    if (!owner->code)
        owner->code = code_table_new();
    state->changed = true;
    if (!was_used(&state->found, path)) {
        *vec_push(&state->found.used) = path;
        *vec_push(&files->all) = path;
    }
    return owner->code;
}

static void read_dump(struct side_files *files, uint32_t process, const char *path,
                      uint64_t marker_time)
{
    struct process_files *found = &files->states.items[process].found;
    if (was_used(found, path) && !files->source->live)
        return;
    use_file(files, process, path);
    struct dump_request request = {files->source, files->profile, files->queue,
                                   process,       path,           marker_time};
    if (!dumps_read(&request, &found->dumps))
        found->unreadable_file = path;
}

/* A live process may have a file system of its own. */
static const char *search_root(struct side_files *files, uint32_t process, const char *path)
{
    char root[NAME_SIZE];
    snprintf(root, sizeof root, "/proc/%u/root", files->profile->processes.items[process].pid);
    return files->source->live ? search_in(&files->search, root, path + (*path == '/')) : NULL;
}

static void read_marked_dumps(struct side_files *files, uint32_t process)
{
    struct process_state *state = &files->states.items[process];
    const struct process_facts *facts = facts_of(files, process);
    for (; state->markers_read < facts->markers.count; state->markers_read++) {
        const struct marker *marker = &facts->markers.items[state->markers_read];
        const char *path = search_root(files, process, marker->path);
        if (!path)
            path = search_moved(&files->search, marker->path, marker->inode);
        if (path)
            read_dump(files, process, path, marker->time);
        else if (!path_is_staging(marker->path))
            state->found.missing_dump = marker->path;
    }
}

static void read_unmarked_dumps(struct side_files *files, uint32_t process, bool deep)
{
    char *name = jit_file_name(JIT_FILE_DUMP, files->profile->processes.items[process].pid);
    size_t position = 0;
    const char *path = deep ? search_next(&files->search, name, &position) : NULL;
    if (!path)
        path = search_in(&files->search, files->source->folder, name);
    if (path)
        files->states.items[process].found.unmarked_dump = path;
    for (; path; path = deep ? search_next(&files->search, name, &position) : NULL)
        read_dump(files, process, path, 0);
    free(name);
}

/* In seconds since 1970, or 0. Failing better, the file was written at the last sample. */
static int64_t wall_time(const struct side_files *files, uint64_t time)
{
    const struct profile *profile = files->profile;
    if (profile->wall_clock_offset)
        return (int64_t)(time + (uint64_t)profile->wall_clock_offset) / NANOSECONDS;
    if (!files->source->finished)
        return 0;
    return files->source->finished - (int64_t)(files->source->latest_time - time) / NANOSECONDS;
}

/* Pids are reused, and nothing removes the maps in /tmp. */
static bool is_stale(const struct side_files *files, uint32_t process, const char *path)
{
    uint64_t start = files->profile->processes.items[process].start_time;
    int64_t end = wall_time(files, files->source->latest_time);
    struct statx status;
    if (!end || statx(AT_FDCWD, path, 0, STATX_MTIME | STATX_BTIME, &status) != 0)
        return false;
    /* The file's own time is a poor guide if the recorder idled after the last sample. */
    int64_t slack = files->profile->wall_clock_offset ? CLOCK_SLACK_SECONDS : 60;
    if (start && status.stx_mtime.tv_sec < wall_time(files, start) - slack)
        return true;
    return status.stx_mask & STATX_BTIME && status.stx_btime.tv_sec > end + LATE_MAP_SECONDS;
}

/* Some runtimes can be told to put their maps where their dump goes. */
static const char *search_beside_dump(struct side_files *files, uint32_t process, const char *name)
{
    const struct process_state *state = &files->states.items[process];
    const struct process_facts *facts = facts_of(files, process);
    if (!facts->markers.count || !state->found.used.count)
        return NULL;
    const char *dump = state->found.used.items[0];
    char *folder = path_beside(dump, ".");
    const char *path = strcmp(folder, "/tmp/.") ? search_in(&files->search, folder, name) : NULL;
    free(folder);
    return path;
}

static const char *find_map_named(struct side_files *files, uint32_t process, const char *name,
                                  bool deep)
{
    struct search *search = &files->search;
    char usual[NAME_SIZE + sizeof "/tmp/"];
    snprintf(usual, sizeof usual, "/tmp/%s", name);
    const char *path = search_root(files, process, usual);
    if (!path)
        path = deep ? search_below(search, name) : search_in(search, files->source->folder, name);
    if (!path)
        path = search_beside_dump(files, process, name);
    if (path && strcmp(path, usual) != 0)
        return path;
    path = search_in(search, "/tmp", name);
    if (path && is_stale(files, process, path)) {
        files->states.items[process].found.stale_map = path;
        return NULL;
    }
    return path;
}

/* In a pid namespace the process names its files by the pid that its marker shows. */
static const char *find_map(struct side_files *files, uint32_t process, enum jit_file kind,
                            bool deep)
{
    const struct process_facts *facts = facts_of(files, process);
    uint32_t outer = files->profile->processes.items[process].pid;
    uint32_t inner = facts->markers.count ? path_dump_pid(facts->markers.items[0].path) : outer;
    char *name = jit_file_name(kind, outer), *inner_name = jit_file_name(kind, inner);
    const char *path = find_map_named(files, process, name, deep);
    if (!path && inner != outer)
        path = find_map_named(files, process, inner_name, deep);
    free(name);
    free(inner_name);
    return path;
}

/* An image's map is found by the image's mapping, so it may be the process's only side file. */
static void read_offline_maps(struct side_files *files, uint32_t process)
{
    struct profile_process *owner = &files->profile->processes.items[process];
    struct process_state *state = &files->states.items[process];
    const struct process_facts *facts = facts_of(files, process);
    struct offline_search search = {facts->file_mappings.items, facts->file_mappings.count,
                                    files->source->folder, &files->offline_folders,
                                    runtime_image_format};
    struct code_table *table = owner->code ? owner->code : code_table_new();
    if (offline_maps_read(table, &search) > 0) {
        owner->code = table;
        state->changed = true;
    }
    if (table != owner->code)
        code_table_free(table);
}

static void read_maps(struct side_files *files, uint32_t process, bool deep)
{
    struct process_state *state = &files->states.items[process];
    const char *map = find_map(files, process, JIT_FILE_MAP, deep);
    const char *info = find_map(files, process, JIT_FILE_IMAGE_MAP, deep);
    if (map && perfmap_read(use_file(files, process, map), map, NULL))
        state->found.map = map;
    else if (map)
        state->found.unreadable_file = map;
    if (info)
        perfinfo_read(use_file(files, process, info), info);

    read_offline_maps(files, process);
}

/* Files that are named only by a pid. If several programs had it, they are taken to be the last
 * one's; a map is also any other's that made code. */
static void read_unannounced(struct side_files *files, uint32_t process)
{
    struct process_state *state = &files->states.items[process];
    const struct process_facts *facts = facts_of(files, process);
    bool makes_code = facts->has_anonymous_code || facts->markers.count || !facts->has_mappings;
    state->searched = true;
    if (facts->replaced && !facts->has_anonymous_code && !facts->markers.count)
        return;
    bool deep = makes_code || files->source->own_folder;
    if (!facts->pid_had_marker && !facts->replaced)
        read_unmarked_dumps(files, process, deep);
    read_maps(files, process, deep && (files->source->own_folder || !state->found.dumps.has_code));
}

/* Changes when the maps of a live process must be read again. */
static uint64_t maps_signature(struct side_files *files, uint32_t process)
{
    struct code_table *table = files->profile->processes.items[process].code;
    const char *paths[] = {find_map(files, process, JIT_FILE_MAP, false),
                           find_map(files, process, JIT_FILE_IMAGE_MAP, false)};
    size_t images = 0;
    if (table)
        code_table_images(table, &images);
    uint64_t signature = images;
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        struct stat status = {0};
        if (paths[i] && stat(paths[i], &status) == 0)
            signature = hash_word(signature, (uint64_t)status.st_size + 1);
    }
    return signature;
}

/* Reads what the dumps of a live process have gained, and all of its maps if one has changed. */
static void catch_up(struct side_files *files, uint32_t process)
{
    struct process_state *state = &files->states.items[process];
    for (size_t i = 0; i < state->found.used.count; i++)
        if (path_dump_pid(state->found.used.items[i]))
            read_dump(files, process, state->found.used.items[i], 0);
    uint64_t signature = maps_signature(files, process);
    if (signature == state->maps_signature)
        return;
    state->maps_signature = signature;
    if (files->profile->processes.items[process].code)
        code_table_forget_maps(files->profile->processes.items[process].code);
    state->searched = false;
}

void side_files_read(struct side_files *files, void (*changed)(void *context, uint32_t process),
                     void *context)
{
    while (files->states.count < files->processes->facts.count)
        *vec_push(&files->states) = (struct process_state){0};
    for (uint32_t process = 0; process < files->states.count; process++) {
        struct process_state *state = &files->states.items[process];
        if (!facts_of(files, process)->wanted)
            continue;
        if (files->source->live && !facts_of(files, process)->replaced)
            catch_up(files, process);
        read_marked_dumps(files, process);
        if (!state->searched)
            read_unannounced(files, process);
        if (state->changed)
            changed(context, process);
        state->changed = false;
    }
    offline_folders_free(&files->offline_folders);
}

struct side_files *side_files_new(const struct recording_source *source, struct profile *profile,
                                  const struct processes *processes, const struct queue *queue)
{
    struct side_files *files = xmalloc(sizeof *files);
    *files = (struct side_files){
        .source = source,
        .profile = profile,
        .processes = processes,
        .queue = queue,
        .search.folder = source->folder,
        .search.entry_limit = source->own_folder ? FOLDER_ENTRIES : NEARBY_ENTRIES,
    };
    return files;
}

void side_files_free(struct side_files *files)
{
    for (size_t i = 0; i < files->states.count; i++) {
        code_table_free(files->profile->processes.items[i].code);
        free(files->states.items[i].found.used.items);
    }
    free(files->states.items);
    free(files->all.items);
    search_free(&files->search);
    free(files);
}

const struct process_files *side_files_of(const struct side_files *files, uint32_t process)
{
    return &files->states.items[process].found;
}

const char *side_files_at(const struct side_files *files, size_t i)
{
    return i < files->all.count ? files->all.items[i] : NULL;
}

const char *side_files_find_dump(struct side_files *files, const struct marker *marker)
{
    return search_moved(&files->search, marker->path, marker->inode);
}
