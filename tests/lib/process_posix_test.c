/* Fork, exit and signals, also while other threads report. */
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/time.h>

#include "support/check.h"
#include "support/child.h"
#include "support/world.h"

static struct world world;
static atomic_bool stop;
static atomic_uint reported;

static void assert_dump(pid_t pid, size_t f_count, size_t g_count)
{
    struct dump dump;
    dump_read(&dump, dump_path_of(pid));
    assert_false(dump.is_torn || dump.is_invalid);
    assert_int_equal(dump_count(&dump, "fff"), f_count);
    assert_int_equal(dump_count(&dump, "ggg"), g_count);
    assert_int_equal(dump.loads[0].pid, pid);
    dump_free(&dump);
}

static pid_t fork_and_report(void)
{
    pid_t child = fork();
    if (child == 0)
        _exit(jitscope_add(world.scope, world_code + 4, 4, "ggg") | jitscope_flush(world.scope));
    assert_int_equal(child_wait(child), 0);
    return child;
}

TEST(a_child_writes_its_own_files_and_never_its_parents)
{
    unlink(map_path_of(getpid()));
    assert_int_equal(jitscope_output_open(world.scope, "jitdump,perfmap:buffer=4096"), 0);
    jitscope_add(world.scope, world_code, 4, "fff");
    pid_t child = fork_and_report();
    assert_dump(child, 1, 1);
    assert_string_equal(map_take_names(child), "fff\nggg\n");

    for (int closes = 0; closes < 2; closes++) {
        fflush(NULL);
        if ((child = fork()) == 0)
            exit(closes ? jitscope_close(world.scope) : 0);
        assert_int_equal(child_wait(child), 0);
        assert_string_equal(dump_path_of(child), "");
    }
    assert_int_equal(jitscope_flush(world.scope), 0);
    assert_dump(getpid(), 1, 0);
    assert_string_equal(map_take_names(getpid()), "fff\n");
}

TEST(relative_paths_keep_their_meaning_in_a_daemon)
{
    const char *variables[][2] = {{"JITSCOPE_DIR", "."}, {"JITSCOPE_LOG", "daemon.log"}};
    assert_int_equal(mkdir("elsewhere", 0700), 0);
    pid_t child = fork();
    if (child == 0) {
        struct jitscope *scope = NULL;
        for (size_t i = 0; i < 2; i++)
            setenv(variables[i][0], variables[i][1], 1);
        _exit(jitscope_open(NULL, &scope) || chdir("elsewhere") ||
              jitscope_output_open(scope, "jitdump,mistyped") != -EINVAL ||
              jitscope_add(scope, world_code, 4, "fff") || jitscope_close(scope));
    }
    assert_int_equal(child_wait(child), 0);
    assert_dump(child, 1, 0);
    assert_int_equal(unlink("daemon.log"), 0);
    assert_int_equal(rmdir("elsewhere"), 0);
}

static void *churn(void *base)
{
    for (uint32_t i = 0; !stop; i++, reported++)
        jitscope_add(world.scope, (char *)base + i % 50 * 8, 8, "churned");
    return NULL;
}

static void start_churn(pthread_t *thread, size_t offset)
{
    stop = false;
    CHILD_REQUIRE(pthread_create(thread, NULL, churn, world_code + offset) == 0);
}

static void *report_each_once(void *unused)
{
    for (; !stop && reported < sizeof world_code; reported++)
        jitscope_add(world.scope, world_code + reported, 1, "once");
    return unused;
}

TEST(an_output_that_opens_while_a_thread_reports_has_no_gap)
{
    for (int round = 0; round < 5; round++) {
        pthread_t thread;
        struct dump dump;
        stop = false;
        reported = 0;
        jitscope_remove(world.scope, world_code, sizeof world_code);
        assert_int_equal(pthread_create(&thread, NULL, report_each_once, NULL), 0);
        while (reported < 100)
            sched_yield();
        int error = jitscope_output_open(world.scope, "jitdump");
        for (unsigned until = reported + 100; reported < until && reported < sizeof world_code;)
            sched_yield();
        stop = true;
        pthread_join(thread, NULL);
        assert_int_equal(error, 0);
        dump_read(&dump, world_status(&world, "jitdump")->path);
        assert_int_equal(dump.load_count, reported);
        for (size_t i = 0; i < dump.load_count; i++)
            assert_true(dump.loads[i].start == (uintptr_t)(world_code + i));
        dump_free(&dump);
        assert_int_equal(jitscope_output_close(world.scope, "jitdump"), 0);
    }
    reported = 0;
}

TEST(fork_is_safe_while_other_threads_report)
{
    pthread_t thread;
    assert_int_equal(jitscope_output_open(world.scope, "jitdump:max=8m"), 0);
    jitscope_add(world.scope, world_code, 4, "fff");
    start_churn(&thread, 1000);
    for (int i = 0; i < 20; i++)
        assert_dump(fork_and_report(), 1, 1);
    stop = true;
    pthread_join(thread, NULL);
}

static void report_at_exit(void)
{
    jitscope_add(world.scope, world_code + 4, 4, "ggg");
}

/* In a new process, so that the handler is registered before the library's own and runs after it.
 */
static int exit_while_reporting(void)
{
    pthread_t thread;
    world.env[0] = "JITSCOPE=jitdump,perfmap:buffer=1m";
    CHILD_REQUIRE(atexit(report_at_exit) == 0 && world_open(&world) == 0);
    jitscope_add(world.scope, world_code, 4, "fff");
    start_churn(&thread, 1000);
    pthread_detach(thread);
    while (reported < 1000)
        sched_yield();
    return 0;
}

static pid_t exited_child;
static int exited_status;

TEST(exit_loses_nothing_while_other_threads_report)
{
    struct dump dump;
    assert_int_equal(exited_status, 0);
    const char *names = map_take_names(exited_child);
    assert_true(strncmp(names, "fff\n", 4) == 0 && strstr(names, "\nggg\n"));
    dump_read(&dump, dump_path_of(exited_child));
    assert_true(dump_count(&dump, "fff") == 1 && dump_count(&dump, "ggg") == 1);
    assert_true(dump_count(&dump, "churned") >= 1000 && !dump.is_invalid);
    dump_free(&dump);
}

static atomic_uint handled, wrong;

static void look_up(int signal_number)
{
    struct jitscope_hit hit = {.size = sizeof hit};
    (void)signal_number;
    if (jitscope_lookup(world.scope, world_code + 20001, &hit) != 0 ||
        strcmp(hit.name, "stays") != 0)
        wrong++;
    handled++;
}

TEST(a_handler_that_interrupts_a_report_can_look_up)
{
    struct sigaction action = {.sa_handler = look_up, .sa_flags = SA_RESTART};
    struct itimerval timer = {{0, 200}, {0, 200}}, off = {0};
    uint64_t random = 1;
    jitscope_add(world.scope, world_code + 20000, 2, "stays");
    sigaction(SIGALRM, &action, NULL);
    setitimer(ITIMER_REAL, &timer, NULL);
    while (handled < 2000) {
        size_t offset = 19000 + 2 * world_random(&random, 1000);
        if (offset != 20000 && world_random(&random, 2))
            jitscope_add(world.scope, world_code + offset, 2, "passes");
        else if (offset != 20000)
            jitscope_remove(world.scope, world_code + offset, 2);
    }
    setitimer(ITIMER_REAL, &off, NULL);
    signal(SIGALRM, SIG_IGN);
    assert_int_equal(wrong, 0);
}

static const char *read_variable(void *log, const char *name)
{
    return strcmp(name, "JITSCOPE") == 0       ? "mistyped"
           : strcmp(name, "JITSCOPE_LOG") == 0 ? log
                                               : NULL;
}

static void open_and_close_with_log(const char *log)
{
    struct jitscope_opts opts = {
        .size = sizeof opts, .getenv = read_variable, .getenv_context = (void *)log};
    struct jitscope *scope = NULL;
    CHILD_REQUIRE(jitscope_open(&opts, &scope) == 0 && jitscope_close(scope) == 0);
}

TEST(the_log_goes_to_a_file_and_survives_a_broken_pipe)
{
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    close(ends[0]);
    pid_t child = fork();
    if (child == 0) {
        signal(SIGPIPE, SIG_DFL);
        dup2(ends[1], STDERR_FILENO);
        open_and_close_with_log(NULL);
        open_and_close_with_log("none");
        close(STDOUT_FILENO); /* so that the file would get this number */
        open_and_close_with_log("log.txt");
        _exit(0);
    }
    close(ends[1]);
    assert_int_equal(child_wait(child), 0);
    char *text = dump_slurp("log.txt", NULL);
    assert_ptr_equal(strstr(text, "jitscope: JITSCOPE: there is no output 'mistyped'"), text);
    free(text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORLD_TEST(a_child_writes_its_own_files_and_never_its_parents),
        WORLD_TEST(relative_paths_keep_their_meaning_in_a_daemon),
        WORLD_TEST(an_output_that_opens_while_a_thread_reports_has_no_gap),
        WORLD_TEST(fork_is_safe_while_other_threads_report),
        cmocka_unit_test(exit_loses_nothing_while_other_threads_report),
        WORLD_TEST(a_handler_that_interrupts_a_report_can_look_up),
        WORLD_TEST(the_log_goes_to_a_file_and_survives_a_broken_pipe),
    };
    if ((exited_child = fork()) == 0)
        return exit_while_reporting();
    exited_status = child_wait(exited_child);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
