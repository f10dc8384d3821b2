/* Decides which dumps and maps belong to each process, and reads them. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/path.h"
#include "jitfiles/file_names.h"
#include "jitfiles/perfinfo.h"
#include "jitfiles/perfmap.h"
#include "resolve/evidence.h"

#define NANOSECONDS INT64_C(1000000000)

enum {
    NAME_SIZE = 48,
    CLOCK_SLACK_SECONDS = 5,
    /* `jcmd PID Compiler.perfmap` writes its map after the recording, but not much later. */
    LATE_MAP_SECONDS = 3600
};

static bool was_read(const struct process_state *state, const char *path)
{
    for (size_t i = 0; i < state->side_files.count; i++)
        if (state->side_files.items[i] == path)
            return true;
    return false;
}

static struct code_table *use_file(struct recording *recording, uint32_t process, const char *path)
{
    struct profile_process *owner = &recording->profile.processes.items[process];
    struct process_state *state = &recording->states.items[process];
    if (!owner->code)
        owner->code = code_table_new();
    state->generation = ++recording->generations;
    if (!was_read(state, path))
        *vec_push(&state->side_files) = path;
    if (!recording->live)
        *vec_push(&recording->side_files) = path;
    return owner->code;
}

static void read_dump(struct recording *recording, uint32_t process, const char *path,
                      uint64_t marker_time)
{
    if (was_read(&recording->states.items[process], path))
        return;
    use_file(recording, process, path);
    recording_read_dump(recording, process, path, marker_time);
}

/* A live process may have a file system of its own. */
static const char *search_root(struct recording *recording, uint32_t process, const char *path)
{
    char root[NAME_SIZE];
    snprintf(root, sizeof root, "/proc/%u/root", recording->profile.processes.items[process].pid);
    return recording->live ? search_in(&recording->search, root, path + (*path == '/')) : NULL;
}

static void read_marked_dumps(struct recording *recording, uint32_t process)
{
    struct process_state *state = &recording->states.items[process];
    for (; state->markers_read < state->markers.count; state->markers_read++) {
        const struct marker *marker = &state->markers.items[state->markers_read];
        const char *path = search_root(recording, process, marker->path);
        if (!path)
            path = search_moved(&recording->search, marker->path, marker->inode);
        if (path)
            read_dump(recording, process, path, marker->time);
        else if (!path_is_staging(marker->path))
            state->missing_dump = marker->path;
    }
}

static void read_unmarked_dumps(struct recording *recording, uint32_t process, bool deep)
{
    char *name = jit_file_name(JIT_FILE_DUMP, recording->profile.processes.items[process].pid);
    size_t position = 0;
    const char *path = deep ? search_next(&recording->search, name, &position) : NULL;
    if (!path)
        path = search_in(&recording->search, recording->folder, name);
    if (path)
        recording->states.items[process].unmarked_dump = path;
    for (; path; path = deep ? search_next(&recording->search, name, &position) : NULL)
        read_dump(recording, process, path, 0);
    free(name);
}

/* In seconds since 1970, or 0. Failing better, the file was written at the last sample. */
static int64_t wall_time(const struct recording *recording, uint64_t time)
{
    const struct profile *profile = &recording->profile;
    if (profile->wall_clock_offset)
        return (int64_t)(time + (uint64_t)profile->wall_clock_offset) / NANOSECONDS;
    if (!recording->finished)
        return 0;
    return recording->finished - (int64_t)(recording->latest_time - time) / NANOSECONDS;
}

/* Pids are reused, and nothing removes the maps in /tmp. */
static bool is_stale(const struct recording *recording, uint32_t process, const char *path)
{
    uint64_t start = recording->profile.processes.items[process].start_time;
    int64_t end = wall_time(recording, recording->latest_time);
    struct statx status;
    if (!end || statx(AT_FDCWD, path, 0, STATX_MTIME | STATX_BTIME, &status) != 0)
        return false;
    /* The file's own time is a poor guide if the recorder idled after the last sample. */
    int64_t slack = recording->profile.wall_clock_offset ? CLOCK_SLACK_SECONDS : 60;
    if (start && status.stx_mtime.tv_sec < wall_time(recording, start) - slack)
        return true;
    return status.stx_mask & STATX_BTIME && status.stx_btime.tv_sec > end + LATE_MAP_SECONDS;
}

/* .NET can be told to put its maps where its dump goes. */
static const char *search_beside_dump(struct recording *recording, uint32_t process,
                                      const char *name)
{
    const struct process_state *state = &recording->states.items[process];
    if (!state->markers.count || !state->side_files.count)
        return NULL;
    const char *dump = state->side_files.items[0];
    char *folder = path_beside(dump, ".");
    const char *path =
        strcmp(folder, "/tmp/.") ? search_in(&recording->search, folder, name) : NULL;
    free(folder);
    return path;
}

static const char *find_map_named(struct recording *recording, uint32_t process, const char *name,
                                  bool deep)
{
    struct search *search = &recording->search;
    char usual[NAME_SIZE + sizeof "/tmp/"];
    snprintf(usual, sizeof usual, "/tmp/%s", name);
    const char *path = search_root(recording, process, usual);
    if (!path)
        path = deep ? search_below(search, name) : search_in(search, recording->folder, name);
    if (!path)
        path = search_beside_dump(recording, process, name);
    if (path && strcmp(path, usual) != 0)
        return path;
    path = search_in(search, "/tmp", name);
    if (path && is_stale(recording, process, path)) {
        recording->states.items[process].stale_map = path;
        return NULL;
    }
    return path;
}

/* In a pid namespace the process names its files by the pid that its marker shows. */
static const char *find_map(struct recording *recording, uint32_t process, enum jit_file kind,
                            bool deep)
{
    const struct process_state *state = &recording->states.items[process];
    uint32_t outer = recording->profile.processes.items[process].pid;
    uint32_t inner = state->markers.count ? path_dump_pid(state->markers.items[0].path) : outer;
    char *name = jit_file_name(kind, outer), *inner_name = jit_file_name(kind, inner);
    const char *path = find_map_named(recording, process, name, deep);
    if (!path && inner != outer)
        path = find_map_named(recording, process, inner_name, deep);
    free(name);
    free(inner_name);
    return path;
}

/* A .NET image's map is found by the image's mapping, so it may be the process's only side file. */
static void read_offline_maps(struct recording *recording, uint32_t process)
{
    struct profile_process *owner = &recording->profile.processes.items[process];
    struct process_state *state = &recording->states.items[process];
    struct offline_search search = {state->file_mappings.items, state->file_mappings.count,
                                    recording->folder, &recording->offline_folders,
                                    runtime_image_format};
    struct code_table *table = owner->code ? owner->code : code_table_new();
    if (offline_maps_read(table, &search) > 0) {
        owner->code = table;
        state->generation = ++recording->generations;
    }
    if (table != owner->code)
        code_table_free(table);
}

static void read_maps(struct recording *recording, uint32_t process, bool deep)
{
    struct process_state *state = &recording->states.items[process];
    const char *map = find_map(recording, process, JIT_FILE_MAP, deep);
    const char *info = find_map(recording, process, JIT_FILE_IMAGE_MAP, deep);
    if (map && perfmap_read(use_file(recording, process, map), map, NULL))
        state->map = map;
    else if (map)
        state->unreadable_file = map;
    if (info)
        perfinfo_read(use_file(recording, process, info), info);

    read_offline_maps(recording, process);
}

/* Files that are named only by a pid. If several programs had it, they are taken to be the last
 * one's; a map is also any other's that made code. */
static void read_unannounced(struct recording *recording, uint32_t process)
{
    struct process_state *state = &recording->states.items[process];
    bool makes_code = state->has_anonymous_code || state->markers.count || !state->has_mappings;
    state->searched = true;
    if (state->replaced && !state->has_anonymous_code && !state->markers.count)
        return;
    bool deep = makes_code || recording->own_folder;
    if (!state->pid_had_marker && !state->replaced)
        read_unmarked_dumps(recording, process, deep);
    read_maps(recording, process, deep && (recording->own_folder || !state->has_dump));
}

/* Changes when the maps of a live process must be read again. */
static uint64_t maps_signature(struct recording *recording, uint32_t process)
{
    struct code_table *table = recording->profile.processes.items[process].code;
    const char *paths[] = {find_map(recording, process, JIT_FILE_MAP, false),
                           find_map(recording, process, JIT_FILE_IMAGE_MAP, false)};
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
static void catch_up(struct recording *recording, uint32_t process)
{
    struct process_state *state = &recording->states.items[process];
    for (size_t i = 0; i < state->side_files.count; i++)
        if (path_dump_pid(state->side_files.items[i]))
            recording_read_dump(recording, process, state->side_files.items[i], 0);
    uint64_t signature = maps_signature(recording, process);
    if (signature == state->files_signature)
        return;
    state->files_signature = signature;
    if (recording->profile.processes.items[process].code)
        code_table_forget_maps(recording->profile.processes.items[process].code);
    state->searched = false;
}

void recording_read_side_files(struct recording *recording)
{
    for (uint32_t process = 0; process < recording->states.count; process++) {
        if (!recording->states.items[process].wanted)
            continue;
        if (recording->live && !recording->states.items[process].replaced)
            catch_up(recording, process);
        read_marked_dumps(recording, process);
        if (!recording->states.items[process].searched)
            read_unannounced(recording, process);
    }
    offline_folders_free(&recording->offline_folders);
}
