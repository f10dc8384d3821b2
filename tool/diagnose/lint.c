#include "diagnose/lint.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/number.h"
#include "base/path.h"
#include "jitfiles/file_names.h"
#include "jitfiles/perfmap.h"
#include "perfdata/reader.h"
#include "resolve/evidence.h"

#define SECOND UINT64_C(1000000000)
#define CLOCK_SLACK (600 * SECOND) /* a process may idle between its samples and its loads */

/* A mapping for which perf does not consult the map. */
struct backed_range {
    uint32_t pid;
    uint64_t start, length;
    const char *name;
};

struct linter {
    struct evidence evidence;
    struct findings *findings;
    struct interner checked; /* real paths */
    struct interner dump_names;
    VEC(uint32_t) announcers; /* for each of those, the first process with a marker of that name */
    VEC(struct backed_range) backed;
};

/* ---- One file ---- */

static char *describe_dump(const char *path, const struct jitdump_summary *summary)
{
    const struct {
        uint64_t count;
        const char *noun;
    } counts[] = {
        {summary->loads, "load"},
        {summary->moves, "move"},
        {summary->unloads, "unload"},
        {summary->line_tables, "line table"},
        {summary->unwindings, "unwinding record"},
    };
    char text[256] = "";
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        size_t used = strlen(text);
        if (i == 0 || counts[i].count > 0)
            snprintf(text + used, sizeof text - used, "%s%" PRIu64 " %s%s", i ? ", " : "",
                     counts[i].count, counts[i].noun, counts[i].count == 1 ? "" : "s");
    }
    return xformat("%s: %s%s", path, text, summary->closed ? ", a close record" : "");
}

static void lint_dump(struct input *input, struct findings *findings,
                      struct jitdump_summary *summary)
{
    const struct jitdump_options options = {.findings = findings};
    struct code_table *table = code_table_new();
    if (jitdump_read_input(table, input, &options, summary))
        *vec_push(&findings->files) = describe_dump(input->path, summary);
    code_table_free(table);
}

bool lint_file(struct input *input, struct findings *findings, struct jitdump_summary *summary)
{
    *summary = (struct jitdump_summary){0};
    if (jitdump_recognise(input)) {
        lint_dump(input, findings, summary);
        return true;
    }
    bool is_map = perfmap_recognise(input);
    if (is_map) {
        uint64_t count = perfmap_check(input, findings).entries;
        *vec_push(&findings->files) =
            xformat("%s: %" PRIu64 " %s", input->path, count, count == 1 ? "entry" : "entries");
    }
    input_close(input);
    return is_map;
}

/* ---- A dump against the samples ---- */

static void check_counter(struct linter *linter, const char *path, uint64_t time)
{
    const struct perfdata_info *info = linter->evidence.source->info;
    uint64_t near = linter->evidence.profile->start_time;
    uint64_t converted = info->counter.multiplier ? perfdata_counter_time(&info->counter, time) : 0;
    if (number_distance(time, near) < number_distance(converted, near))
        findings_add(linter->findings, FINDING_CLOCK_MISMATCH, path, 32,
                     "clock mismatch: the header claims CPU counter time, but the records hold "
                     "nanoseconds like the samples'");
    else if (!converted || info->events.items[0].clock != PERFDATA_DEFAULT_CLOCK)
        findings_add(linter->findings, FINDING_CLOCK_MISMATCH, path, 32,
                     "clock mismatch: the dump has CPU counter time, and the recording %s",
                     converted ? "is not on perf's default clock" : "has no conversion for it");
}

static void report_gap(struct linter *linter, const char *path, uint64_t gap, const char *where)
{
    double minutes = (double)gap / (60.0 * SECOND), days = minutes / (24 * 60);
    findings_add(linter->findings, FINDING_WRONG_CLOCK, path, FINDING_NO_OFFSET,
                 "the dump is on another clock: its loads are %.1f %s %s",
                 days < 1 ? minutes : days, days < 1 ? "minutes" : "days", where);
}

static void check_clock(struct linter *linter, const char *path, uint64_t process_start,
                        const struct jitdump_summary *summary)
{
    uint64_t end = linter->evidence.profile->end_time;
    if (summary->counter_time)
        check_counter(linter, path, summary->first_time);
    else if (linter->evidence.source->info->events.items[0].clock != CLOCK_MONOTONIC)
        findings_add(linter->findings, FINDING_SAMPLE_CLOCK, linter->evidence.source->path,
                     FINDING_NO_OFFSET, "the samples are not on CLOCK_MONOTONIC, the clock of %s",
                     path);
    else if (summary->first_time > end + CLOCK_SLACK)
        report_gap(linter, path, summary->first_time - end, "after the last sample");
    else if (process_start > CLOCK_SLACK && summary->last_time < process_start - CLOCK_SLACK)
        report_gap(linter, path, process_start - summary->last_time, "before its process began");
}

static uint32_t dump_name_id(struct linter *linter, const char *path)
{
    return intern_id(&linter->dump_names, path_base_name(path), strlen(path_base_name(path)));
}

static void list_announcers(struct linter *linter)
{
    for (uint32_t process = 0; process < linter->evidence.profile->processes.count; process++) {
        const struct process_facts *facts = &linter->evidence.facts[process];
        for (size_t i = 0; i < facts->markers.count; i++)
            if (dump_name_id(linter, facts->markers.items[i].path) == linter->announcers.count)
                *vec_push(&linter->announcers) = process;
    }
}

static void check_dump(struct linter *linter, const char *path,
                       const struct jitdump_summary *summary)
{
    const struct profile *profile = linter->evidence.profile;
    uint32_t id = dump_name_id(linter, path);
    const struct profile_process *process =
        id < linter->announcers.count ? &profile->processes.items[linter->announcers.items[id]]
                                      : NULL;
    if (!process)
        findings_add(linter->findings, FINDING_NO_MARKER, path, FINDING_NO_OFFSET,
                     "%s has no marker mapping of this dump", linter->evidence.source->path);
    else if (process->pid != path_dump_pid(path))
        findings_add(linter->findings, FINDING_MARKER_PID, path, FINDING_NO_OFFSET,
                     "the marker mapping is in process %" PRIu32
                     ", which is not the pid in the name",
                     process->pid);
    if (profile->machine && summary->machine != profile->machine)
        findings_add(linter->findings, FINDING_MACHINE, path, 12,
                     "the header's machine is %" PRIu32 ", and the recording's %u",
                     summary->machine, profile->machine);
    if (profile->end_time && summary->loads)
        check_clock(linter, path, process ? process->start_time : 0, summary);
}

/* ---- Side files ---- */

static bool is_new(struct linter *linter, const char *path)
{
    char *real_path = realpath(path, NULL);
    size_t known = linter->checked.texts.count;
    intern(&linter->checked, real_path ? real_path : path);
    free(real_path);
    return linter->checked.texts.count > known;
}

static void check_side_file(struct linter *linter, const char *given)
{
    char *path = jitdump_main_path(given);
    if (!jit_file_pid(JIT_FILE_IMAGE_MAP, path) && is_new(linter, path)) {
        struct input *input = input_open(path, "side file", INPUT_OPTIONAL | INPUT_MAY_BE_EMPTY);
        struct jitdump_summary summary = {0};
        if (!input || !lint_file(input, linter->findings, &summary))
            findings_add(linter->findings, FINDING_UNREADABLE, path, FINDING_NO_OFFSET,
                         "it cannot be read as a dump or a map");
        else if (summary.loads)
            check_dump(linter, path, &summary);
    }
    free(path);
}

/* A report reads only the files of processes that have samples. */
static void check_side_files(struct linter *linter)
{
    for (size_t i = 0; side_files_at(linter->evidence.files, i); i++)
        check_side_file(linter, side_files_at(linter->evidence.files, i));
    for (uint32_t process = 0; process < linter->evidence.profile->processes.count; process++) {
        const struct process_facts *facts = &linter->evidence.facts[process];
        for (size_t i = 0; i < facts->markers.count; i++) {
            const struct marker *marker = &facts->markers.items[i];
            const char *path = side_files_find_dump(linter->evidence.files, marker);
            if (path)
                check_side_file(linter, path);
            else
                findings_add(linter->findings, FINDING_MISSING_DUMP, marker->path,
                             FINDING_NO_OFFSET, "the dump has a marker mapping, but was not found");
        }
        const struct process_files *files = side_files_of(linter->evidence.files, process);
        if (files->stale_map)
            findings_add(linter->findings, FINDING_MAP_STALE, files->stale_map, FINDING_NO_OFFSET,
                         "the map was not written while its process ran");
    }
}

/* ---- Maps against the mappings ---- */

static void note_mapping(void *context, const struct perfdata_change *change)
{
    static const char *const anonymous[] = {"//anon", "/dev/zero", "/anon_hugepage",
                                            "[stack", "[heap]",    "/SYSV"};
    struct linter *linter = context;
    if (change->type != PERFDATA_MAP || change->kernel || !mapping_name_is_anonymous(change->name))
        return;
    for (size_t i = 0; i < COUNT_OF(anonymous); i++)
        if (strncmp(change->name, anonymous[i], strlen(anonymous[i])) == 0)
            return;
    *vec_push(&linter->backed) =
        (struct backed_range){change->pid, change->start, change->length, change->name};
}

static const char *backing_of(const struct linter *linter, uint32_t pid, uint64_t address)
{
    for (size_t i = 0; i < linter->backed.count; i++) {
        const struct backed_range *range = &linter->backed.items[i];
        if (range->pid == pid && address - range->start < range->length)
            return range->name;
    }
    return NULL;
}

/* Judges each process by the first sampled address that only its map names. */
static void check_map_use(struct linter *linter)
{
    bool *judged = xcalloc(linter->evidence.profile->processes.count, sizeof *judged);
    for (size_t i = 0; i < linter->evidence.profile->frames.count; i++) {
        const struct profile_frame *frame = &linter->evidence.profile->frames.items[i];
        if (!frame->code || !(frame->code->flags & CODE_FROM_MAP) || judged[frame->process])
            continue;
        judged[frame->process] = true;
        const struct process_facts *facts = &linter->evidence.facts[frame->process];
        const struct process_files *files = side_files_of(linter->evidence.files, frame->process);
        uint32_t pid = linter->evidence.profile->processes.items[frame->process].pid;
        const char *backing = backing_of(linter, pid, frame->address);
        if (files->map && backing)
            findings_add(linter->findings, FINDING_MAP_UNUSED, files->map, FINDING_NO_OFFSET,
                         "only this map names %s, which lies in %s", frame->code->name, backing);
        else if (files->map && facts->markers.count)
            findings_add(linter->findings, FINDING_MAP_HIDDEN, files->map, FINDING_NO_OFFSET,
                         "only this map names %s, but its process also has a dump",
                         frame->code->name);
    }
    free(judged);
}

/* The profile does not keep the names of mappings, so this reads the records again. */
static void check_maps(struct linter *linter)
{
    const struct perfdata_visitor visitor = {.change = note_mapping, .context = linter};
    struct perfdata *reader = perfdata_new(&visitor);
    struct input *input = input_open(linter->evidence.source->path, "perf.data", INPUT_QUIET);
    if (input && perfdata_read(reader, input))
        check_map_use(linter);
    input_close(input);
    perfdata_free(reader);
}

/* The checks need the frames, but not the samples. */
static void drop_sample(void *context, const struct profile *profile,
                        const struct profile_sample *sample)
{
    (void)context;
    (void)profile;
    (void)sample;
}

bool lint_recording(const char *path, struct findings *findings)
{
    findings_mute(true); /* they are about to be found again */
    struct recording *loaded =
        recording_load(path, &(struct recording_options){.sink.take = drop_sample});
    findings_mute(false);
    if (!loaded)
        return false;
    struct linter linter = {.evidence = recording_evidence(loaded), .findings = findings};
    if (linter.evidence.damage)
        findings_add(findings, FINDING_SAMPLES_DAMAGED, linter.evidence.source->path,
                     FINDING_NO_OFFSET, "%s", linter.evidence.damage);
    list_announcers(&linter);
    check_side_files(&linter);
    check_maps(&linter);
    free(linter.backed.items);
    free(linter.announcers.items);
    interner_free(&linter.dump_names);
    interner_free(&linter.checked);
    recording_free(loaded);
    return true;
}
