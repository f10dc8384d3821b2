/* Reads records into a queue, and resolves them in batches. A batch is sorted by time, and then:
 *
 *   processes.c    follows its processes and threads, and collects their markers
 *   side_files.c   reads the dumps and maps of the processes that have samples
 *   stacks.c       gives each sample a stack, from frames.c, which asks locator.c
 */
#include "resolve/recording.h"

#include <stdlib.h>

#include "base/message.h"
#include "base/terminal.h"
#include "resolve/compiler_events.h"
#include "resolve/evidence.h"
#include "resolve/filter.h"

enum {
    /* A batch is resolved once its call chains take this many bytes. Until then it is better to
     * wait, and to know all of a process's markers and mappings before its side files are read. */
    BATCH_BYTES = 32 << 20,
    MAX_SAMPLES = 1 << 28,
    PROGRESS_STEP = 1024
};

struct recording {
    struct recording_options options;
    struct recording_source source;
    struct profile profile;
    struct perfdata *reader;

    struct queue queue;
    uint64_t settled_time; /* no record that is older than this is still to come */
    size_t carried_bytes;  /* that the last batch left in the queue */
    uint64_t sample_count;

    struct processes processes;
    struct side_files *files;
    struct locator *locator;
    struct frame_resolver *frames;
    struct stacks *stacks;
};

/* The copies of an event for each kind of core count as one, unless the user has named a kind. */
static bool joins_copies(const struct recording *recording)
{
    const struct perfdata_info *info = recording->source.info;
    const char *wanted = recording->options.event;
    for (size_t i = 0; wanted && i < info->events.count; i++)
        if (info->events.items[i].plain_name != info->events.items[i].name &&
            filter_event_matches(info->events.items[i].name, wanted))
            return false;
    return true;
}

static void describe(struct recording *recording)
{
    struct profile *profile = &recording->profile;
    const struct perfdata_info *info = recording->source.info;
    while (profile->events.count < info->events.count)
        *vec_push(&profile->events) = (struct profile_event){0};
    bool joins = joins_copies(recording);
    for (size_t i = 0; i < info->events.count; i++) {
        const struct perfdata_event *event = &info->events.items[i];
        profile->events.items[i].name =
            intern(&profile->strings, joins ? event->plain_name : event->name);
        profile->events.items[i].counts_time = event->counts_time;
    }
    profile->wall_clock_offset = info->wall_clock_offset;
    profile->machine = info->machine;
    profile->command = info->command ? intern(&profile->strings, info->command) : NULL;
    profile->lost_samples =
        info->lost_samples > info->lost_records ? info->lost_samples : info->lost_records;
}

static void keep_sample(void *context, const struct profile *profile,
                        const struct profile_sample *sample)
{
    struct recording *recording = context;
    (void)profile;
    *vec_push(&recording->profile.samples) = *sample;
}

static void resolve_sample(struct recording *recording, const struct queued_sample *queued)
{
    const struct recording_options *options = &recording->options;
    const struct profile *profile = &recording->profile;
    struct profile_sample sample = {
        .time = queued->time,
        .weight = queued->weight ? queued->weight : 1,
        .thread = queued->thread & (PROFILE_MAX_THREADS - 1),
        .event = recording->queue.chains.items[queued->chain].event & (PROFILE_MAX_EVENTS - 1),
    };
    if (!filter_keeps(options, profile, &sample))
        return;
    uint32_t stack = stacks_resolve(recording->stacks, &recording->queue, queued);
    sample.stack = filter_stack(options, profile, stack);
    options->sink.take(options->sink.context, profile, &sample);
}

/* Each sample is resolved with the mappings of its own time. */
static void resolve_samples(struct recording *recording, bool show_progress)
{
    const struct queue *queue = &recording->queue;
    size_t next = 0;
    for (size_t i = 0; i < queue->samples.count; i++) {
        const struct queued_sample *sample = &queue->samples.items[i];
        while (next < queue->changes.count &&
               queue->changes.items[next].change.time <= sample->time)
            locator_apply(recording->locator, &queue->changes.items[next++]);
        resolve_sample(recording, sample);
        if (i % PROGRESS_STEP == 0 && show_progress)
            terminal_progress("naming samples", i, queue->samples.count);
    }
    while (next < queue->changes.count)
        locator_apply(recording->locator, &queue->changes.items[next++]);
}

static void on_code_changed(void *locator, uint32_t process)
{
    locator_invalidate(locator, process);
}

static void resolve_batch(struct recording *recording, uint64_t until)
{
    struct queue later = queue_sort_and_split(&recording->queue, until);
    describe(recording);
    processes_follow(&recording->processes, &recording->queue);
    side_files_read(recording->files, on_code_changed, recording->locator);
    resolve_samples(recording, until == UINT64_MAX && !recording->source.live);
    queue_free(&recording->queue);
    recording->queue = later;
}

static bool is_too_large(const struct recording *recording)
{
    return recording->sample_count > recording->options.max_samples ||
           recording->processes.too_many_threads;
}

static void on_sample(void *context, const struct perfdata_sample *sample)
{
    struct recording *recording = context;
    recording->sample_count += !recording->source.live;
    if (is_too_large(recording)) {
        perfdata_stop(recording->reader, "it is over the limit");
        return;
    }
    if (sample->time > recording->source.latest_time)
        recording->source.latest_time = sample->time;
    uint32_t first_copy = recording->source.info->events.items[sample->event].first_copy;
    if (first_copy != sample->event && joins_copies(recording)) {
        struct perfdata_sample joined = *sample;
        joined.event = first_copy;
        queue_sample(&recording->queue, &joined);
    } else {
        queue_sample(&recording->queue, sample);
    }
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
    if (!recording->source.live &&
        queue_bytes(queue) > BATCH_BYTES + recording->carried_bytes * 2) {
        resolve_batch(recording, recording->settled_time);
        recording->carried_bytes = queue_bytes(queue);
    }
    recording->settled_time = recording->source.latest_time;
}

/* Takes over the source's texts. */
static struct recording *recording_new(const struct recording_source *source,
                                       const struct recording_options *options)
{
    struct recording *recording = xcalloc(1, sizeof *recording);
    if (options)
        recording->options = *options;
    if (!recording->options.max_samples)
        recording->options.max_samples = MAX_SAMPLES;
    if (!recording->options.max_threads)
        recording->options.max_threads = PROFILE_MAX_THREADS;
    if (!recording->options.sink.take)
        recording->options.sink = (struct sample_sink){keep_sample, recording};
    recording->reader =
        perfdata_new(&(struct perfdata_visitor){on_sample, on_change, on_round, recording});
    recording->source = *source;
    recording->source.info = perfdata_info(recording->reader);

    struct profile *profile = &recording->profile;
    source = &recording->source;
    recording->processes = (struct processes){.profile = profile, .options = &recording->options};
    recording->files = side_files_new(source, profile, &recording->processes, &recording->queue);
    recording->locator = locator_new(source, &recording->processes);
    recording->frames = frame_resolver_new(profile, recording->locator, &recording->options);
    recording->stacks = stacks_new(profile, source->info, recording->locator, recording->frames);
    return recording;
}

static bool read_samples(struct recording *recording)
{
    struct input *input = input_open(recording->source.path, "perf.data", INPUT_MAY_BE_PIPE);
    bool usable = input && perfdata_read(recording->reader, input);
    input_close(input);
    if (usable && !is_too_large(recording))
        resolve_batch(recording, UINT64_MAX);
    frame_resolver_finish(recording->frames);
    compiler_events_resolve(&recording->profile, &recording->options);
    terminal_progress_end();
    if (is_too_large(recording))
        message_fail("%s is over the limit of %u samples or %u threads; record for a shorter time",
                     recording->source.path, recording->options.max_samples,
                     recording->options.max_threads);
    return usable && !is_too_large(recording);
}

struct recording *recording_load(const char *path, const struct recording_options *options)
{
    struct recording_source source = {0};
    bool found = source_find(&source, path);
    struct recording *recording = recording_new(&source, options);
    if (found && read_samples(recording) &&
        filter_check_event(&recording->options, &recording->profile, source.path))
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
    return recording->source.path;
}

const char *recording_side_file(const struct recording *recording, size_t i)
{
    return side_files_at(recording->files, i);
}

struct evidence recording_evidence(const struct recording *recording)
{
    return (struct evidence){
        .profile = &recording->profile,
        .options = &recording->options,
        .source = &recording->source,
        .damage = perfdata_damage(recording->reader),
        .facts = recording->processes.facts.items,
        .files = recording->files,
        .unwinding = stacks_unwind_counts(recording->stacks),
    };
}

struct recording *recording_open_stream(const void *attr, size_t attr_size, const char *folder,
                                        const struct recording_options *options)
{
    struct recording_source source = {.path = xstrdup("the stream of samples"),
                                      .folder = folder ? xstrdup(folder) : NULL,
                                      .live = true};
    struct recording *recording = recording_new(&source, options);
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
    /* The caller may have changed the code that it gave, and maps may be read again. */
    frame_resolver_forget_code(recording->frames);
    stacks_forget_code(recording->stacks);
    resolve_batch(recording, UINT64_MAX);
}

struct code_table *recording_code(struct recording *recording, uint32_t pid)
{
    return locator_given_code(recording->locator, processes_find(&recording->processes, pid), true);
}

void recording_free(struct recording *recording)
{
    if (!recording)
        return;
    stacks_free(recording->stacks);
    frame_resolver_free(recording->frames);
    locator_free(recording->locator);
    side_files_free(recording->files);
    processes_free(&recording->processes);
    queue_free(&recording->queue);
    profile_free(&recording->profile);
    perfdata_free(recording->reader);
    free(recording->source.path);
    free(recording->source.folder);
    free(recording);
}
