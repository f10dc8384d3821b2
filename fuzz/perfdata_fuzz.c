/* The reader of perf.data, and all that `report` and `diff` do with its records. */
#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "diagnose/explain.h"
#include "jitfiles/file_names.h"
#include "perfdata/reader.h"
#include "resolve/recording.h"
#include "resolve/search.h"
#include "ui/report.h"
#include "view/view.h"

enum {
    PID = 5000000 /* above any real pid */
};

static char folder[] = "/tmp/jitscope-fuzz-XXXXXX";
static const char *const file_names[] = {"perf.data", "perf-5000000.map", "jit-5000000.dump"};

static void write_file(const char *name, const void *data, size_t size)
{
    char *path = xformat("%s/%s", folder, name);
    unlink(path); /* ext4 waits for the disk when a file is truncated and written again */
    FILE *file = fopen(path, "wb");
    assert(file);
    fwrite(data, 1, size, file);
    fclose(file);
    free(path);
}

static void remove_folder(void)
{
    for (size_t i = 0; i < COUNT_OF(file_names); i++) {
        char *path = xformat("%s/%s", folder, file_names[i]);
        unlink(path);
        free(path);
    }
    rmdir(folder);
}

/* A map, and a dump in which two functions take turns at one address. */
static void make_folder(void)
{
    static const char map[] = "1000 100 JS:~f a.js:1:1\n1080 100 JS:*f a.js:1:1\n";
    /* clang-format off */
    static const uint32_t dump[] = {
        0x4a695444, 1, 40, 62, 0, PID, 0, 0, 0, 0,
        0, 68, 10, 0, PID, PID, 0x2000, 0, 0x2000, 0, 8, 0, 1, 0, 0x646c6f, 0, 0,
        0, 68, 50, 0, PID, PID, 0x2000, 0, 0x2000, 0, 8, 0, 2, 0, 0x77656e, 0, 0};
    /* clang-format on */
    if (!mkdtemp(folder))
        abort();
    atexit(remove_folder);
    write_file(file_names[1], map, strlen(map));
    write_file(file_names[2], dump, sizeof dump);
}

/* Inputs that name a real file or pid are only parsed, so that no file but ours is opened. */
static void check_sample(void *harmless, const struct perfdata_sample *sample)
{
    assert(sample->chain_length <= PERFDATA_MAX_CHAIN);
    *(bool *)harmless &= sample->pid >= PID;
}

static void check_change(void *harmless, const struct perfdata_change *change)
{
    *(bool *)harmless &= change->type != PERFDATA_FORK || change->parent_pid >= PID;
    if (change->type != PERFDATA_MAP)
        return;
    const char *name = change->name;
    bool nowhere = !strchr(name, '/') || strcmp(name, "//anon") == 0 ||
                   (strncmp(name, "/nonexistent/", 13) == 0 && !strstr(name, ".."));
    *(bool *)harmless &= nowhere && (!strstr(name, "jit-") || path_dump_pid(name) >= PID);
}

static bool parse(const uint8_t *data, size_t size)
{
    bool harmless = true;
    struct perfdata_visitor visitor = {check_sample, check_change, NULL, &harmless};
    struct perfdata *reader = perfdata_new(&visitor);
    struct input *input = input_from_memory("/nonexistent/perf.data", data, size);
    bool usable = perfdata_read(reader, input);
    input_close(input);
    perfdata_free(reader);
    return usable && harmless;
}

static void show(struct profile *profile, enum summary_by by, enum table_format format)
{
    struct summary summary = summary_make(profile, &(struct summary_options){.by = by});
    uint64_t samples = 0;
    for (size_t i = 0; i < summary.rows.count; i++) {
        const struct summary_row *row = &summary.rows.items[i];
        assert(row->self.samples <= row->total.samples);
        assert(row->total.samples <= profile->samples.count);
        samples += row->self.samples;
    }
    assert(samples == profile->samples.count);

    struct report_style style = {.format = format};
    const struct summary both[] = {summary, summary};
    struct comparison comparison = comparison_make(both, 2, 1, ORDER_BY_CAUSE);
    assert(comparison.rows.count <= summary.rows.count);
    for (size_t i = 0; i < comparison.rows.count; i++)
        assert(comparison_row_verdict(&comparison.rows.items[i]) == VERDICT_SAME);
    report_write(stdout, &summary, &style);
    report_write_comparison(stdout, &comparison, &style);
    free(comparison.rows.items);
    summary_free(&summary);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static bool ready;
    if (!ready)
        make_folder();
    ready = true;
    if (!parse(data, size))
        return 0;
    write_file(file_names[0], data, size);
    struct recording_options options = {.credit_jit = size % 2, .jit_lines = true};
    struct recording *recording = recording_load(folder, &options);
    assert(recording);
    view_apply(recording_profile(recording),
               &(struct view_options){.frames = size % 3, .needs_activity = true});
    show(recording_profile(recording), size / 2 % BY_COUNT, size / 12 % TABLE_FORMATS);
    recording_explain(recording);
    recording_free(recording);
    return 0;
}
