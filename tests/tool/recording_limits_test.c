/* The limits on samples and threads, lowered so that a test can reach them. */
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "resolve/recording.h"
#include "support/check.h"

enum {
    PID = 5000001, /* above any real pid */
    RECORD_ATTR = 64,
    SAMPLES = 12,
    THREADS = 3
};

/* In the format of a pipe, which is the shortest. */
static void write_recording(FILE *file)
{
    const uint64_t header[] = {0x32454c4946524550, 16};
    struct {
        struct perf_event_header header;
        struct perf_event_attr attr;
    } event = {{RECORD_ATTR, 0, sizeof event},
               {.size = sizeof event.attr,
                .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME}};
    fwrite(header, sizeof header, 1, file);
    fwrite(&event, sizeof event, 1, file);
    for (uint32_t i = 0; i < SAMPLES; i++) {
        struct {
            struct perf_event_header header;
            uint64_t ip;
            uint32_t pid, tid;
            uint64_t time;
        } sample = {{PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, sizeof sample},
                    0x1000,
                    PID,
                    PID + i % THREADS,
                    1 + i};
        fwrite(&sample, sizeof sample, 1, file);
    }
}

/* The number of samples read, or -1 for a refusal. */
static long read_with(uint32_t max_samples, uint32_t max_threads)
{
    char path[] = "limits-XXXXXX";
    FILE *file = fdopen(mkstemp(path), "w");
    assert_non_null(file);
    write_recording(file);
    fclose(file);
    struct recording_options options = {.max_samples = max_samples, .max_threads = max_threads};
    struct recording *recording = recording_load(path, &options);
    long count = recording ? (long)recording_profile(recording)->samples.count : -1;
    recording_free(recording);
    unlink(path);
    return count;
}

TEST(one_sample_too_many_is_refused)
{
    assert_int_equal(read_with(SAMPLES, 0), SAMPLES);
    assert_int_equal(read_with(SAMPLES - 1, 0), -1);
}

TEST(one_thread_too_many_is_refused)
{
    assert_int_equal(read_with(0, THREADS), SAMPLES);
    assert_int_equal(read_with(0, THREADS - 1), -1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(one_sample_too_many_is_refused),
                                       cmocka_unit_test(one_thread_too_many_is_refused)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
