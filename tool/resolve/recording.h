/* Turns a perf.data and its side files into a profile.
 *
 *     struct recording *recording = recording_load(path, &options);
 *     if (!recording)
 *         return STATUS_FAILED;
 *     show(recording_profile(recording));
 *     recording_explain(recording);    (diagnose/explain.h)
 *     recording_free(recording);
 */
#ifndef TOOL_RESOLVE_RECORDING_H
#define TOOL_RESOLVE_RECORDING_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "model/profile.h"

enum {
    RECORDING_MAX_IDS = 64
};

struct recording_ids {
    uint32_t items[RECORDING_MAX_IDS];
    size_t count; /* 0 selects all */
};

static inline bool recording_ids_select(const struct recording_ids *ids, uint32_t id)
{
    for (size_t i = 0; i < ids->count; i++)
        if (ids->items[i] == id)
            return true;
    return ids->count == 0;
}

/* Gets each resolved sample, in order of time. Its stack, with names, is in the profile. */
struct sample_sink {
    void (*take)(void *context, const struct profile *profile, const struct profile_sample *sample);
    void *context;
};

/* Zero keeps every sample, and gives no lines. cmd/filters.h fills the filters. */
struct recording_options {
    struct recording_ids pids, tids;
    const char *thread_name;
    uint64_t from, until; /* nanoseconds after the first sample; an `until` of 0 is the end */
    const char *event;
    bool credit_jit; /* cut each stack below its innermost JIT frame, if it has one */

    bool jit_lines;    /* give JIT frames their file and line */
    bool native_lines; /* the same for native frames, with inlined callees; reads debug data */
    bool download;     /* missing binaries and debug files, from debuginfod's servers */
    /* Leaves kernel frames unnamed in processes that were read, whose program's view drops them:
     * listing the kernel's symbols takes longer than the rest of a report. Only for recording_load
     * with no sink. */
    bool skips_kernel_names;

    struct sample_sink sink;           /* if set, it gets the samples in place of profile.samples */
    uint32_t max_samples, max_threads; /* lower limits than those in docs/report.md */
};

struct recording;

/* `path` is a folder, a perf.data, "-" for standard input, or NULL for the default recording.
 * On failure it prints the error and gives NULL. */
struct recording *recording_load(const char *path, const struct recording_options *options);

/* It lives as long as the recording, as do the code and images that it points to. */
struct profile *recording_profile(struct recording *recording);

/* The perf.data that was read. */
const char *recording_path(const struct recording *recording);

/* The side files that were read, for i from 0 until the result is NULL. */
const char *recording_side_file(const struct recording *recording, size_t i);

/* Takes NULL too. */
void recording_free(struct recording *recording);

/* ---- A live stream of records ---- */

/* Starts an empty recording of one event, described by the `struct perf_event_attr` at `attr`. Side
 * files are found by their marker records, in /tmp, and below `folder` unless that is NULL. */
struct recording *recording_open_stream(const void *attr, size_t attr_size, const char *folder,
                                        const struct recording_options *options);

/* Takes the next bytes of the stream, as they would be in a perf.data's data section. They may end
 * inside a record. Gives false if the stream is damaged. */
bool recording_feed(struct recording *recording, const void *bytes, size_t size);

/* Reads what the side files have gained, and resolves all samples fed so far. A live view may then
 * set profile->samples.count to 0, to keep its memory flat. */
void recording_update(struct recording *recording);

/* The JIT code of a process that has been fed, made if need be, for a caller that learns of code
 * in another way. */
struct code_table *recording_code(struct recording *recording, uint32_t pid);

#endif
