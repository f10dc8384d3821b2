/* sampler_capture_frames, with both samplers, on children that keep a "frame" in a variable. */
#include "support/check.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "runtime/reader.h"
#include "sample/sampler.h"

#define MILLISECOND UINT64_C(1000000)

enum phase {
    PLAIN,
    IN_THREAD,
    IN_FORK,
    PHASES
};

static volatile uint64_t phase; /* at the same address in our children */

static struct seen {
    size_t captured[PHASES], uncaptured, in_kernel, disorder, freed;
    struct record_id capture; /* whose sample is due */
} seen;

static size_t read_phase(struct frame_capture *capture, pid_t pid, pid_t tid, uint64_t *words,
                         size_t capacity)
{
    (void)capture, (void)pid, (void)capacity;
    errno = 0; /* this call works only during a stop, and only on the tracer's thread */
    words[0] = (uint64_t)ptrace(PTRACE_PEEKDATA, tid, &phase, NULL);
    return !errno;
}

static void count_free(struct frame_capture *capture)
{
    (void)capture;
    seen.freed++;
}

static void take(void *context, const struct perf_event_header *record)
{
    (void)context;
    struct record_id due = seen.capture;
    seen.capture.tid = 0;
    if (record->type == RECORD_CAPTURE) {
        const struct record_capture *capture = (const void *)record;
        if (capture->count == 1 && capture->words[0] < PHASES)
            seen.captured[capture->words[0]]++;
        seen.capture = capture->id;
    }
    if (record->type != PERF_RECORD_SAMPLE) {
        seen.disorder += due.tid != 0;
        return;
    }
    struct record_id id = record_id_of(record);
    bool kernel = (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
    seen.disorder += due.tid && (due.tid != id.tid || due.time != id.time);
    seen.in_kernel += kernel;
    seen.uncaptured += !due.tid && !kernel;
}

static void spin(uint64_t milliseconds)
{
    for (uint64_t end = clock_thread_time() + milliseconds * MILLISECOND;
         clock_thread_time() < end;)
        for (volatile int i = 0; i < 100000; i++)
            continue;
}

static void *spin_in_thread(void *unused)
{
    spin(100);
    return unused;
}

static int start_thread_and_fork(void)
{
    spin(100);
    phase = IN_THREAD;
    pthread_t thread;
    pthread_create(&thread, NULL, spin_in_thread, NULL);
    pthread_join(thread, NULL);
    phase = IN_FORK;
    if (fork() == 0) {
        spin(100);
        phase = PLAIN;
        execl("/bin/sh", "sh", "-c", "i=0; while [ $i -lt 60000 ]; do i=$((i+1)); done", NULL);
        _exit(1);
    }
    int status = 1;
    wait(&status);
    return status;
}

static volatile sig_atomic_t urgent;

static void count_urgent(int number)
{
    (void)number;
    urgent++;
}

static int wait_and_signal(void)
{
    signal(SIGURG, count_urgent);
    int queue = epoll_create1(0), failed = 0;
    struct epoll_event event;
    for (int i = 0; i < 100; i++) {
        spin(1);
        failed += epoll_wait(queue, &event, 1, 1) != 0;
        raise(SIGURG);
    }
    return failed || urgent != 100;
}

static int block_signals(void)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    spin(300);
    return 0;
}

static int work_in_kernel(void)
{
    static char buffer[1 << 20];
    int zero = open("/dev/zero", O_RDONLY);
    for (uint64_t end = clock_thread_time() + 200 * MILLISECOND; clock_thread_time() < end;)
        if (read(zero, buffer, sizeof buffer) != sizeof buffer)
            return 1;
    return 0;
}

/* Samples `work` in a child, which must succeed. Gives whether the kernel could be sampled. */
static bool sample(enum sampler_kind kind, int (*work)(void), bool with_pause)
{
    int go[2], result[2];
    assert_int_equal(pipe(go) | pipe(result), 0);
    pid_t child = fork();
    char byte = 1;
    if (child == 0) {
        close(go[1]);
        byte = (char)(read(go[0], &byte, 1) != 1 || work());
        _exit(write(result[1], &byte, 1) != 1);
    }
    close(result[1]);
    seen = (struct seen){0};
    struct target target;
    assert_true(target_attach(&target, &(proc_ids){&child, 1, 1}));
    struct sampler_options options = {.kind = kind, .stack_bytes = 8192};
    struct sampler *sampler = sampler_open(&target, &options, (struct record_sink){take, NULL});
    if (!sampler) {
        close(go[1]);
        target_free(&target);
        skip();
    }
    sampler_capture_frames(sampler, child, &(struct frame_capture){read_phase, count_free});
    while (!proc_status(child, "TracerPid", 10))
        sampler_poll(sampler, 1);
    if (with_pause) {
        sampler_detach(sampler);
        assert_int_equal(proc_status(child, "TracerPid", 10), 0);
        sampler_attach_again(sampler);
    }
    assert_int_equal(write(go[1], &byte, 1), 1);
    while (sampler_poll(sampler, 5))
        continue;
    bool kernel = !sampler_attr(sampler)->exclude_kernel;
    sampler_close(sampler);
    target_free(&target);
    waitpid(child, NULL, 0);
    assert_int_equal(read(result[0], &byte, 1), 1);
    assert_int_equal(byte, 0);
    assert_int_equal(seen.disorder, 0);
    assert_int_equal(seen.freed, 1);
    close(go[0]), close(go[1]), close(result[0]);
    return kernel;
}

TEST(threads_and_forks_are_captured_until_they_exec_and_counted_once)
{
    for (enum sampler_kind kind = SAMPLER_PTRACE; kind >= SAMPLER_PERF; kind--) {
        sample(kind, start_thread_and_fork, false);
        for (enum phase i = PLAIN; i < PHASES; i++)
            assert_in_range(seen.captured[i], kind == SAMPLER_PERF ? 70 : 10, 130);
        assert_true(seen.uncaptured > 10); /* the shell */
    }
}

TEST(the_capture_outlasts_a_suspension)
{
    for (enum sampler_kind kind = SAMPLER_PTRACE; kind >= SAMPLER_PERF; kind--) {
        sample(kind, start_thread_and_fork, true);
        assert_in_range(seen.captured[IN_FORK], 10, 130);
    }
}

TEST(waits_are_not_broken_and_only_the_programs_own_signals_arrive)
{
    sample(SAMPLER_PERF, wait_and_signal, false);
    assert_true(seen.captured[PLAIN] > 50);
    assert_in_range(seen.uncaptured, 0, 5);
}

TEST(a_thread_that_blocks_signals_gets_plain_samples)
{
    sample(SAMPLER_PERF, block_signals, false);
    assert_in_range(seen.uncaptured, 150, 400);
}

TEST(time_in_the_kernel_is_kept)
{
    if (!sample(SAMPLER_PERF, work_in_kernel, false))
        skip();
    assert_in_range(seen.in_kernel + seen.captured[PLAIN], 150, 260);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_and_forks_are_captured_until_they_exec_and_counted_once),
        cmocka_unit_test(the_capture_outlasts_a_suspension),
        cmocka_unit_test(waits_are_not_broken_and_only_the_programs_own_signals_arrive),
        cmocka_unit_test(a_thread_that_blocks_signals_gets_plain_samples),
        cmocka_unit_test(time_in_the_kernel_is_kept),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
