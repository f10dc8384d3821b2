/* Opens a recording, and plays its records in batches. */
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/allocator.h"
#include "base/message.h"
#include "base/path.h"
#include "base/terminal.h"
#include "resolve/evidence.h"

enum {
    /* Records are played once they weigh this much. Before that it is better to wait, and to know
     * all of a process's markers and mappings before its side files are read. */
    BATCH_WEIGHT = 32 << 20,
    MAX_SAMPLES = 1 << 28,
    FOLDER_ENTRIES = 1000000, /* searched for side files in a recording's folder */
    NEARBY_ENTRIES = 20000    /* and around a bare perf.data, which may be anywhere */
};

static void describe(struct recording *recording)
{
    struct profile *profile = &recording->profile;
    const struct perfdata_info *info = recording->info;
    while (profile->events.count < info->events.count)
        *vec_push(&profile->events) = (struct profile_event){0};
    for (size_t i = 0; i < info->events.count; i++) {
        profile->events.items[i].name = intern(&profile->strings, info->events.items[i].name);
        profile->events.items[i].counts_time = info->events.items[i].counts_time;
    }
    profile->wall_clock_offset = info->wall_clock_offset;
    profile->machine = info->machine;
    profile->command = info->command ? intern(&profile->strings, info->command) : NULL;
    profile->lost_samples =
        info->lost_samples > info->lost_records ? info->lost_samples : info->lost_records;
}

static void play(struct recording *recording, uint64_t until)
{
    struct queue later = queue_sort_and_split(&recording->queue, until);
    describe(recording);
    recording_play_tasks(recording);
    recording_read_side_files(recording);
    recording_play_samples(recording);
    queue_free(&recording->queue);
    recording->queue = later;
}

static void on_sample(void *context, const struct perfdata_sample *sample)
{
    struct recording *recording = context;
    if (!recording->live && ++recording->sample_count > recording->options.max_samples)
        recording->too_large = true;
    if (recording->too_large) {
        perfdata_stop(recording->reader, "it is over the limit");
        return;
    }
    if (sample->time > recording->latest_time)
        recording->latest_time = sample->time;
    queue_sample(&recording->queue, sample);
}

static void on_change(void *context, const struct perfdata_change *change)
{
    struct recording *recording = context;
    queue_change(&recording->queue, change);
}

static void on_round(void *context)
{
    struct recording *recording = context;
    const struct queue *queue = &recording->queue;
    if (!recording->live && queue_weight(queue) > BATCH_WEIGHT + recording->carried_weight * 2) {
        play(recording, recording->settled_time);
        recording->carried_weight = queue_weight(queue);
    }
    recording->settled_time = recording->latest_time;
}

static struct recording *recording_new(const struct recording_options *options)
{
    struct recording *recording = xcalloc(1, sizeof *recording);
    if (options)
        recording->options = *options;
    if (!recording->options.max_samples)
        recording->options.max_samples = MAX_SAMPLES;
    if (!recording->options.max_threads)
        recording->options.max_threads = PROFILE_MAX_THREADS;
    struct perfdata_visitor visitor = {on_sample, on_change, on_round, recording};
    recording->reader = perfdata_new(&visitor);
    recording->info = perfdata_info(recording->reader);
    recording->search.entry_limit = NEARBY_ENTRIES;
    return recording;
}

/* Goes down into the folder at `path` if it holds `name`. */
static bool descend(char **path, const char *name)
{
    char *inner = xformat("%s/%s", *path, name);
    bool found = access(inner, F_OK) == 0;
    free(found ? *path : inner);
    if (found)
        *path = inner;
    return found;
}

/* The side files of a pipe are looked for in the working folder. */
static char *folder_of(const char *path)
{
    bool is_pipe = strncmp(path, "/dev/fd/", 8) == 0 || strcmp(path, "/dev/stdin") == 0;
    return is_pipe ? xstrdup(".") : path_folder(path);
}

static bool locate(struct recording *recording, const char *given)
{
    if (!given && access("jitscope.out", F_OK) != 0 && access("perf.data", F_OK) != 0) {
        message_fail("there is no jitscope.out or perf.data here; name a recording, or make one "
                     "with 'jitscope record -- COMMAND'");
        return false;
    }
    if (!given)
        given = access("jitscope.out", F_OK) == 0 ? "jitscope.out" : "perf.data";
    size_t length = strlen(given);
    while (length > 1 && given[length - 1] == '/')
        length--;
    recording->path = xstrndup(given, length);
    recording->own_folder =
        path_is_folder(recording->path) && descend(&recording->path, "perf.data");
    if (recording->own_folder)
        recording->search.entry_limit = FOLDER_ENTRIES;

    recording->search.folder = recording->folder = folder_of(recording->path);
    if (path_is_folder(recording->path) && !descend(&recording->path, "data")) {
        message_fail("%s is not a recording: %s", given,
                     access(given, X_OK) == 0
                         ? "it has no perf.data; make one with 'jitscope record -- COMMAND'"
                         : "you may not look inside it; ask its owner, or use sudo");
        return false;
    }
    return true;
}

static bool check_event(const struct recording *recording)
{
    const struct profile *profile = &recording->profile;
    char *names = xstrdup("");
    bool found = !recording->options.event;
    for (size_t i = 0; i < profile->events.count && !found; i++) {
        const char *name = profile->events.items[i].name;
        found = recording_event_matches(name, recording->options.event);
        char *longer = xformat("%s%s%s", names, i ? ", " : "", name);
        free(names);
        names = longer;
    }
    if (!found)
        message_fail("%s has no event '%s'; it has %s", recording->path, recording->options.event,
                     names);
    free(names);
    return found;
}

static bool read_samples(struct recording *recording)
{
    struct stat status;
    if (stat(recording->path, &status) == 0 && S_ISREG(status.st_mode))
        recording->finished = status.st_mtime;
    struct input *input = input_open(recording->path, "perf.data", INPUT_MAY_BE_PIPE);
    bool usable = input && perfdata_read(recording->reader, input);
    input_close(input);
    recording->last_batch = true;
    if (usable && !recording->too_large)
        play(recording, UINT64_MAX);
    terminal_progress_end();
    if (recording->too_large)
        message_fail("%s is over the limit of %u samples or %u threads; record for a shorter time",
                     recording->path, recording->options.max_samples,
                     recording->options.max_threads);
    return usable && !recording->too_large;
}

struct recording *recording_load(const char *path, const struct recording_options *options)
{
    allocator_prefer_speed();
    struct recording *recording = recording_new(options);
    if (locate(recording, path) && read_samples(recording) && check_event(recording))
        return recording;
    recording_free(recording);
    return NULL;
}

struct profile *recording_profile(struct recording *recording)
{
    return &recording->profile;
}

const char *recording_path(const struct recording *recording)
{
    return recording->path;
}

const char *recording_side_file(const struct recording *recording, size_t i)
{
    return i < recording->side_files.count ? recording->side_files.items[i] : NULL;
}

struct recording *recording_open_stream(const void *attr, size_t attr_size, const char *folder,
                                        const struct recording_options *options)
{
    struct recording *recording = recording_new(options);
    recording->live = true;
    recording->path = xstrdup("the stream of samples");
    recording->search.folder = recording->folder = folder ? xstrdup(folder) : NULL;
    perfdata_add_event(recording->reader, attr, attr_size);
    describe(recording);
    return recording;
}

bool recording_feed(struct recording *recording, const void *bytes, size_t size)
{
    return perfdata_feed(recording->reader, bytes, size);
}

void recording_update(struct recording *recording)
{
    /* The caller may have changed the code that it gave. */
    recording_forget_code(recording);
    play(recording, UINT64_MAX);
}

struct code_table *recording_code(struct recording *recording, uint32_t pid)
{
    uint32_t process = recording_process(recording, pid);
    struct process_state *state = &recording->states.items[process];
    if (!state->given_code)
        state->given_code = code_table_new();
    return state->given_code;
}

void recording_free(struct recording *recording)
{
    if (!recording)
        return;
    recording->profile.frames.count = recording->sites.count = 0;
    recording_forget_code(recording);
    for (size_t i = 0; i < recording->states.count; i++) {
        struct process_state *state = &recording->states.items[i];
        code_table_free(recording->profile.processes.items[i].code);
        code_table_free(state->given_code);
        free(state->markers.items);
        free(state->file_mappings.items);
        free(state->side_files.items);
    }
    free(recording->states.items);
    number_map_free(&recording->latest_processes);
    index_free(&recording->thread_index);
    queue_free(&recording->queue);
    search_free(&recording->search);
    free(recording->side_files.items);
    free(recording->mapping_pool.nodes.items);
    free(recording->files.items);
    index_free(&recording->file_index);
    index_free(&recording->file_id_index);
    if (recording->natives)
        native_set_free(recording->natives);
    free(recording->sites.items);
    index_free(&recording->site_index);
    free(recording->definitions.items);
    free(recording->causes.items);
    free(recording->callers.items);
    profile_free(&recording->profile);
    perfdata_free(recording->reader);
    free(recording->path);
    free(recording->folder);
    free(recording->unwound);
    free(recording);
}
