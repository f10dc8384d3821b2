#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "format/jitdump_layout.h"
#include "model/code.h"
#include "resolve/recording.h"
#include "support/check.h"

enum {
    PID = 5000001 /* above any real pid */
};

static struct recording *open_stream(const char *folder, const struct recording_options *options)
{
    struct perf_event_attr attr = {
        .size = sizeof attr, .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME};
    return recording_open_stream(&attr, sizeof attr, folder, options);
}

/* Feeds one sample, a byte at a time. */
static void feed(struct recording *recording, uint64_t address, uint64_t time)
{
    struct {
        struct perf_event_header header;
        uint64_t ip;
        uint32_t pid, tid;
        uint64_t time;
    } sample = {
        {PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, sizeof sample}, address, PID, PID, time};
    for (size_t i = 0; i < sizeof sample; i++)
        assert_true(recording_feed(recording, (const char *)&sample + i, 1));
    recording_update(recording);
}

static const char *name_at(struct recording *recording, uint64_t address, uint64_t time)
{
    feed(recording, address, time);
    struct profile *profile = recording_profile(recording);
    assert_int_equal(profile->samples.count, 1);
    profile->samples.count = 0;
    return profile_stack_symbol(profile, profile->samples.items[0].stack)->name;
}

static void append(const char *path, const char *line)
{
    FILE *file = fopen(path, "a");
    assert_non_null(file);
    fputs(line, file);
    fclose(file);
}

TEST(a_map_that_appears_and_grows_is_followed)
{
    char folder[] = "stream-XXXXXX";
    assert_non_null(mkdtemp(folder));
    char *map = xformat("%s/perf-%d.map", folder, PID);
    struct recording *recording = open_stream(folder, NULL);
    assert_string_equal(name_at(recording, 0x1010, 1), "[unknown]");
    append(map, "1000 100 early\n");
    assert_string_equal(name_at(recording, 0x1010, 2), "early");
    assert_string_equal(name_at(recording, 0x1010, 3), "early");
    append(map, "1000 100 late\n");
    assert_string_equal(name_at(recording, 0x1010, 4), "late");
    recording_free(recording);
    unlink(map);
    rmdir(folder);
    free(map);
}

static void append_load(FILE *dump, uint64_t time, const char name[static 8])
{
    struct jscope_jitdump_load load = {.prefix = {JSCOPE_JITDUMP_LOAD, sizeof load + 16, time},
                                       .address = 0x1000,
                                       .length = 8,
                                       .index = time};
    fwrite(&load, sizeof load, 1, dump);
    fwrite(name, 8, 1, dump);
    fwrite("its code", 8, 1, dump);
    fflush(dump);
}

TEST(a_growing_dump_is_read_from_where_it_stopped)
{
    char folder[] = "stream-XXXXXX";
    assert_non_null(mkdtemp(folder));
    char *path = xformat("%s/jit-%d.dump", folder, PID);
    FILE *dump = fopen(path, "w");
    struct jscope_jitdump_header header = {
        .magic = JSCOPE_JITDUMP_MAGIC, .version = 1, .size = sizeof header, .pid = PID};
    fwrite(&header, sizeof header, 1, dump);
    append_load(dump, 1, "earlier");
    struct recording *recording = open_stream(folder, NULL);
    assert_string_equal(name_at(recording, 0x1004, 2), "earlier");

    fseek(dump, -16, SEEK_CUR); /* a second reading would see this name */
    fwrite("changed\0its code", 16, 1, dump);
    append_load(dump, 4, "the new");
    assert_string_equal(name_at(recording, 0x1004, 3), "earlier");
    assert_string_equal(name_at(recording, 0x1004, 5), "the new");
    recording_free(recording);
    fclose(dump);
    unlink(path);
    rmdir(folder);
    free(path);
}

TEST(code_from_the_caller_is_used)
{
    struct recording *recording = open_stream(NULL, NULL);
    assert_string_equal(name_at(recording, 0x1010, 1), "[unknown]");
    code_table_load(recording_code(recording, PID), 2, 0x1000, 0x100, "given", 5);
    assert_string_equal(name_at(recording, 0x1010, 3), "given");
    code_table_unload(recording_code(recording, PID), 4, 0x1000, 0x100);
    assert_string_equal(name_at(recording, 0x1010, 5), "[unknown]");
    recording_free(recording);
}

static void note_name(void *name, const struct profile *profile,
                      const struct profile_sample *sample)
{
    *(const char **)name = profile_stack_symbol(profile, sample->stack)->name;
}

TEST(a_sink_gets_the_samples_in_place_of_the_profile)
{
    const char *name = "";
    struct recording *recording =
        open_stream(NULL, &(struct recording_options){.sink = {note_name, &name}});
    code_table_load(recording_code(recording, PID), 1, 0x1000, 0x100, "given", 5);
    feed(recording, 0x1010, 2);
    assert_string_equal(name, "given");
    assert_int_equal(recording_profile(recording)->samples.count, 0);
    recording_free(recording);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_map_that_appears_and_grows_is_followed),
        cmocka_unit_test(a_growing_dump_is_read_from_where_it_stopped),
        cmocka_unit_test(a_sink_gets_the_samples_in_place_of_the_profile),
        cmocka_unit_test(code_from_the_caller_is_used)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
