/* The jitdump and the perf map, in surroundings that have harmed other hosts. */
#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "support/check.h"
#include "support/child.h"
#include "support/world.h"

static struct world world;
static struct dump dump;

static void open_outputs(const char *outputs)
{
    unlink(map_path_of(getpid()));
    assert_int_equal(jitscope_output_open(world.scope, outputs), 0);
}

static void read_dump(const char *path)
{
    dump_free(&dump);
    dump_read(&dump, path);
    assert_false(dump.is_torn || dump.is_invalid);
}

static const char *dump_path(void)
{
    return world_status(&world, "jitdump")->path;
}

TEST(a_report_is_in_the_files_when_it_returns)
{
    static const char *const modes[] = {"jitdump,perfmap", "jitdump:mode=direct,perfmap"};
    struct stat status;
    for (size_t i = 0; i < 2; i++) {
        open_outputs(modes[i]);
        jitscope_add(world.scope, memcpy(world_code, "code", 5), 4, "first");
        jitscope_add(world.scope, world_code + 8, 600000, "larger than staging");
        jitscope_move(world.scope, world_code, world_code + 2, 4);
        read_dump(dump_path());
        assert_true(dump.load_count == 3 && dump.unload_count == 1);
        assert_memory_equal(dump.loads[0].code, "code", 4);
        assert_true(dump.loads[2].start == (uintptr_t)(world_code + 2));
        assert_true(stat(dump_path(), &status) == 0 && (status.st_mode & 0777) == 0600);
        assert_string_equal(map_take_names(getpid()), "first\nlarger than staging\nfirst\n");
        jitscope_remove(world.scope, world_code, sizeof world_code);
        assert_int_equal(jitscope_output_close(world.scope, "jitdump"), 0);
        assert_int_equal(jitscope_output_close(world.scope, "perfmap"), 0);
    }
    assert_int_equal(jitscope_output_close(world.scope, "jitdump"), -ENOENT);
}

TEST(a_large_dump_is_written_in_aligned_chunks_and_gives_back_its_spare_disk)
{
    const size_t count = 12000, chunk = 256 << 10;
    char path[4096];
    struct stat status;
    open_outputs("jitdump:mode=staged");
    memcpy(path, dump_path(), sizeof path);
    for (size_t i = 0; i < count; i++)
        jitscope_add(world.scope, world_code, i == 6000 ? 100000 : 300 + i % 100, "f");
    assert_int_equal(stat(path, &status), 0);
    bool is_staged = world.messages == 0; /* not on every file system */
    assert_true(!is_staged || (size_t)status.st_size % chunk == 0);
    read_dump(path);
    assert_int_equal(dump.load_count, count);
    assert_int_equal(jitscope_output_close(world.scope, "jitdump"), 0);
    assert_int_equal(stat(path, &status), 0);
    assert_true(!is_staged || status.st_blocks * 512 < status.st_size + (off_t)chunk);
    read_dump(path);
    assert_int_equal(dump.load_count, count);
}

TEST(a_buffered_map_is_written_at_a_flush)
{
    struct stat status;
    open_outputs(" PerfMap : buffer = 64K ,");
    assert_int_equal(jitscope_output_open(world.scope, "perfmap"), -EEXIST);
    jitscope_add(world.scope, world_code, 4, "waiting");
    assert_true(stat(map_path_of(getpid()), &status) == 0 && status.st_size == 0);
    assert_int_equal(jitscope_flush(world.scope), 0);
    assert_string_equal(map_take_names(getpid()), "waiting\n");
}

TEST(a_mistyped_variable_is_explained_and_the_rest_starts)
{
    struct world typed = {.env = {"JITSCOPE=jitdmup,perfmap:bufer=1,profraw:version=99,jitdump"}};
    assert_int_equal(world_open(&typed), 0);
    assert_non_null(strstr(typed.log, "JITSCOPE: there is no output 'jitdmup'"));
    assert_non_null(strstr(typed.log, "perfmap is off: 'bufer' is not an option"));
    assert_non_null(strstr(typed.log, "version cannot be '99'"));
    assert_int_equal(world_status(&typed, "perfmap")->error, -EINVAL);
    assert_int_equal(world_status(&typed, "jitdump")->error, 0);
    assert_int_equal(jitscope_output_open(typed.scope, "perfmap:max=12x"), -EINVAL);
    assert_int_equal(jitscope_output_open(typed.scope, "gdb:\x1b[2J"), -EINVAL);
    assert_non_null(strstr(typed.log, "'\\x1b[2J' is not an option"));
    assert_int_equal(world_close(&typed), 0);
}

TEST(the_folder_is_honoured_and_a_missing_one_is_explained)
{
    struct world placed = {.env = {"JITSCOPE=jitdump", "JITSCOPE_DIR=chosen"}};
    assert_int_equal(world_open(&placed), 0);
    assert_non_null(strstr(placed.log, "cannot create a folder in /"));
    assert_non_null(strstr(placed.log, "/chosen: No such file"));
    assert_int_equal(jitscope_add(placed.scope, world_code, 4, "early"), 0);
    assert_int_equal(jitscope_flush(placed.scope), -ENOENT);
    assert_int_equal(mkdir("chosen", 0700), 0);
    assert_int_equal(jitscope_output_open(placed.scope, "jitdump"), 0);
    assert_non_null(strstr(world_status(&placed, "jitdump")->path, "/chosen/jitscope-"));
    read_dump(world_status(&placed, "jitdump")->path);
    assert_int_equal(dump_count(&dump, "early"), 1);
    assert_int_equal(world_close(&placed), 0);
}

static void write_file(const char *path, const char *text)
{
    FILE *file = fopen(path, "w");
    assert_true(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static void assert_file(const char *path, const char *expected)
{
    char *text = dump_slurp(path, NULL);
    assert_string_equal(text, expected);
    free(text);
}

TEST(a_link_or_a_pipe_at_the_maps_name_is_left_alone)
{
    const char *map = map_path_of(getpid());
    char scratch[] = "/tmp/jitscope-test-XXXXXX";
    close(mkstemp(scratch));
    write_file(scratch, "precious");
    unlink(map);
    assert_int_equal(symlink(scratch, map), 0);
    assert_int_equal(jitscope_output_open(world.scope, "perfmap,jitdump"), -ELOOP);
    assert_non_null(strstr(world.log, "it is a link"));
    assert_true(unlink(map) == 0 && link(scratch, map) == 0);
    assert_int_equal(jitscope_output_open(world.scope, "perfmap"), -ELOOP);
    assert_true(unlink(map) == 0 && mkfifo(map, 0600) == 0);
    assert_int_equal(jitscope_output_open(world.scope, "perfmap"), -EPERM);
    assert_int_equal(symlink(scratch, "linked.map"), 0);
    assert_int_equal(jitscope_export_file(world.scope, "perfmap", "linked.map"), 0);
    jitscope_add(world.scope, world_code, 4, "goes on");
    assert_file(scratch, "precious");
    read_dump(dump_path());
    assert_int_equal(dump.load_count, 1);
    unlink(map);
    unlink(scratch);
}

TEST(only_a_map_older_than_the_process_is_emptied)
{
    const struct timespec long_ago[] = {{.tv_sec = 1000}, {.tv_sec = 1000}};
    struct world second = {.env = {"JITSCOPE=perfmap,jitdump"}};
    write_file(map_path_of(getpid()), "1 1 stale\n");
    assert_int_equal(utimensat(AT_FDCWD, map_path_of(getpid()), long_ago, 0), 0);
    assert_int_equal(jitscope_output_open(world.scope, "perfmap,jitdump"), 0);
    jitscope_add(world.scope, world_code, 4, "one");
    assert_int_equal(world_open(&second), 0);
    jitscope_add(second.scope, world_code + 4, 4, "two");
    assert_int_equal(world_close(&second), 0);
    jitscope_add(world.scope, world_code + 8, 4, "three");
    assert_string_equal(map_take_names(getpid()), "one\ntwo\nthree\n");
    read_dump(dump_path());
    assert_int_equal(dump.load_count, 2);
}

TEST(images_are_logged_beside_the_map)
{
    struct jitscope_image image = {sizeof image, 0, 0x7000, 16, "/a\n.bin", "{A}"};
    char path[64];
    snprintf(path, sizeof path, "/tmp/perfinfo-%d.map", (int)getpid());
    unlink(path);
    jitscope_add_image(world.scope, &image);
    open_outputs("perfmap");
    assert_file(path, "ImageLoad;/a\\x0a.bin;{A};7000;\n");
    unlink(path);
    assert_string_equal(map_take_names(getpid()), "");
}

static void add_described(size_t offset, uint32_t spare)
{
    struct jitscope_notes *notes = jitscope_notes_new(world.scope);
    struct jitscope_code code = world_function(offset, 16, "f", notes);
    jitscope_notes_line(notes, 0, "a.js", 10, 1);
    jitscope_notes_line(notes, 8, "a.js", 20, 1);
    jitscope_notes_ir(notes, 0, "two\nlines");
#if defined(__x86_64__) || defined(__aarch64__)
    jitscope_notes_prologue(notes, 0);
    assert_in_range(jitscope_spare(world.scope, &code), 20, 200);
#endif
    code.spare = spare;
    assert_int_equal(jitscope_add_code(world.scope, &code), 0);
    jitscope_notes_free(notes);
}

TEST(an_output_that_starts_late_gets_exactly_the_live_code)
{
    jitscope_set_detail(world.scope, JITSCOPE_DETAIL_SRC);
    for (size_t i = 0; i < 100; i++)
        add_described(i * 256, 240);
    jitscope_remove(world.scope, world_code, 40 * 256);
    for (int round = 0; round < 2; round++) {
        open_outputs("jitdump");
        read_dump(dump_path());
        assert_int_equal(dump.load_count, 60);
        for (size_t i = 0; i < 60; i++) {
            assert_true(dump.loads[i].start == (uintptr_t)(world_code + (40 + i) * 256));
            assert_int_equal(dump.loads[i].line_entries, 3); /* one more closes the table */
            assert_int_equal(dump.loads[i].has_unwinding, sizeof(void *) == 8);
        }
        assert_int_equal(jitscope_output_close(world.scope, "jitdump"), 0);
    }
}

TEST(unwinding_never_claims_another_functions_bytes)
{
    open_outputs("jitdump");
    add_described(1000, 0);
    add_described(984, 200); /* the claim is wrong: the first function is there */
    read_dump(dump_path());
    assert_false(dump.loads[0].has_unwinding || dump.loads[1].has_unwinding);
}

TEST(ir_goes_to_one_listing)
{
    char listing[4200];
    jitscope_set_detail(world.scope, JITSCOPE_DETAIL_IR);
    open_outputs("jitdump");
    add_described(0, 0);
    add_described(16, 0);
    const char *path = dump_path();
    snprintf(listing, sizeof listing, "%.*s/ir-%d.txt", (int)(strrchr(path, '/') - path), path,
             (int)getpid());
    assert_file(listing, "; f\ntwo\\x0alines\n; f\ntwo\\x0alines\n");
    read_dump(path);
    assert_int_equal(dump.loads[1].line_entries, 2);
}

static const char *path_beside_dump(const char *stem, const char *extension)
{
    static char path[4200];
    const char *main_dump = dump_path();
    snprintf(path, sizeof path, "%.*s/%s-%d.%s", (int)(strrchr(main_dump, '/') - main_dump),
             main_dump, stem, (int)getpid(), extension);
    return path;
}

TEST(a_dump_that_is_truncated_starts_again_with_the_live_code)
{
    static const char *const modes[] = {"jitdump", "jitdump:mode=direct"};
    for (size_t i = 0; i < 4; i++) {
        open_outputs(modes[i % 2]);
        jitscope_add(world.scope, world_code, 4, "live");
        assert_int_equal(jitscope_flush(world.scope), 0);
        assert_int_equal(truncate(dump_path(), i < 2 ? 0 : 50), 0);
        for (size_t j = 0; j < 5000; j++)
            jitscope_add(world.scope, world_code + 64, 64, "later");
        read_dump(dump_path());
        assert_int_equal(dump_count(&dump, "live"), 1);
        assert_in_range(dump_count(&dump, "later"), 5000, 5001);

        const char *path = dump_path();
        assert_int_equal(jitscope_flush(world.scope), 0);
        assert_int_equal(truncate(path, 0), 0);
        assert_int_equal(jitscope_output_close(world.scope, "jitdump"), 0);
        read_dump(path);
        assert_int_equal(dump.load_count, 2);
        jitscope_remove(world.scope, world_code, sizeof world_code);
    }
}

TEST(the_staging_file_is_read_only_while_it_is_mapped)
{
    struct stat status;
    open_outputs("jitdump");
    const char *staging = path_beside_dump("staging/jit", "dump");
    if (stat(staging, &status) != 0) /* this file system cannot stage */
        skip();
    assert_int_equal(status.st_mode & 0777, 0400);
    assert_int_equal(jitscope_output_close(world.scope, "jitdump"), 0);
    assert_true(stat(staging, &status) == 0 && (status.st_mode & 0777) == 0600);
    assert_int_equal(status.st_size, 40);
}

TEST(a_listing_that_is_truncated_keeps_its_line_numbers)
{
    jitscope_set_detail(world.scope, JITSCOPE_DETAIL_IR);
    open_outputs("jitdump");
    add_described(0, 0);
    assert_int_equal(truncate(path_beside_dump("ir", "txt"), 0), 0);
    add_described(16, 0);
    assert_file(path_beside_dump("ir", "txt"), "\n\n; f\ntwo\\x0alines\n");
}

TEST(a_host_may_close_every_descriptor_and_reuse_the_numbers)
{
    int files[8];
    open_outputs("jitdump,perfmap");
    jitscope_add(world.scope, world_code, 4, "before");
    for (int fd = 3; fd < 64; fd++)
        close(fd);
    for (size_t i = 0; i < 8; i++)
        files[i] = open(i % 2 ? "hosts" : map_path_of(getpid()), O_WRONLY | O_CREAT, 0600);
    jitscope_add(world.scope, world_code + 4, 4, "after");
    const char *path = dump_path();
    assert_int_equal(jitscope_close(world.scope), 0);
    world.scope = NULL;
    read_dump(path);
    assert_int_equal(dump.load_count, 2);
    assert_string_equal(map_take_names(getpid()), "before\nafter\n");
    assert_file("hosts", "");
    for (size_t i = 0; i < 8; i++)
        assert_int_equal(close(files[i]), 0);
}

enum {
    CAP = 1 << 20,
    CHURN = 1000000
};

static void churn_and_check(int expected_error)
{
    size_t early = 0;
    for (size_t i = 0; i < CHURN; i++) {
        jitscope_add(world.scope, world_code + i % 100 * 64, 64, "churned");
        early = i == CHURN / 10 ? world.heap.live_bytes : early;
    }
    assert_in_range(world.heap.live_bytes, 0, early + 65536);
    assert_int_equal(world.messages, 2);
    assert_int_equal(jitscope_flush(world.scope), expected_error);
    read_dump(dump_path());
    assert_in_range(dump.load_count, 1000, CHURN);
    assert_in_range(world_status(&world, "jitdump")->dropped, CHURN - dump.load_count, 2 * CHURN);
    assert_int_equal(world_status(&world, "jitdump")->error, expected_error);
    const char *names = map_take_names(getpid());
    assert_null(strstr(names, "TORN"));
    assert_int_equal(world_status(&world, "perfmap")->dropped, CHURN - strlen(names) / 8);
    assert_in_range(strlen(names), 8, CAP);
}

TEST(at_the_size_cap_drops_are_counted_and_files_stay_valid)
{
    open_outputs("jitdump:max=1m,perfmap:max=1048576:buffer=4096");
    churn_and_check(0);
    assert_in_range(dump.bytes, CAP / 2, CAP);
}

TEST(the_file_size_limit_does_not_kill_the_host)
{
    struct rlimit before, limit;
    getrlimit(RLIMIT_FSIZE, &before);
    limit = (struct rlimit){CAP, before.rlim_max};
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &limit), 0);
    open_outputs("jitdump,perfmap");
    churn_and_check(-EFBIG);
    assert_non_null(strstr(world.log, "ulimit -f"));

    limit.rlim_cur = 4096; /* too little for staging */
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &limit), 0);
    jitscope_remove(world.scope, world_code + 64, sizeof world_code);
    open_outputs("jitdump:mode=staged");
    setrlimit(RLIMIT_FSIZE, &before);
    assert_non_null(strstr(world.log, "is written directly"));
    read_dump(dump_path());
    assert_int_equal(dump.load_count, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORLD_TEST(a_report_is_in_the_files_when_it_returns),
        WORLD_TEST(a_large_dump_is_written_in_aligned_chunks_and_gives_back_its_spare_disk),
        WORLD_TEST(a_buffered_map_is_written_at_a_flush),
        WORLD_TEST(a_mistyped_variable_is_explained_and_the_rest_starts),
        WORLD_TEST(the_folder_is_honoured_and_a_missing_one_is_explained),
        WORLD_TEST(a_link_or_a_pipe_at_the_maps_name_is_left_alone),
        WORLD_TEST(only_a_map_older_than_the_process_is_emptied),
        WORLD_TEST(images_are_logged_beside_the_map),
        WORLD_TEST(an_output_that_starts_late_gets_exactly_the_live_code),
        WORLD_TEST(unwinding_never_claims_another_functions_bytes),
        WORLD_TEST(ir_goes_to_one_listing),
        WORLD_TEST(a_dump_that_is_truncated_starts_again_with_the_live_code),
        WORLD_TEST(the_staging_file_is_read_only_while_it_is_mapped),
        WORLD_TEST(a_listing_that_is_truncated_keeps_its_line_numbers),
        WORLD_TEST(a_host_may_close_every_descriptor_and_reuse_the_numbers),
        WORLD_TEST(at_the_size_cap_drops_are_counted_and_files_stay_valid),
        WORLD_TEST(the_file_size_limit_does_not_kill_the_host),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    dump_free(&dump);
    return failures;
}
