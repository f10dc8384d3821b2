/* Files and missing outputs on Windows. The caller makes "link", a second name of a file. */
#include <errno.h>

#include "support/check.h"
#include "support/world.h"

#include "os/os.h"

static struct world world;

TEST(outputs_that_windows_lacks_say_so)
{
    assert_int_equal(jitscope_output_open(world.scope, "jitdump"), -ENOTSUP);
    assert_int_equal(jitscope_output_open(world.scope, "perfmap"), -ENOTSUP);
    assert_string_equal(world.log, "jitdump is off: no profiler on Windows reads it; use etw\n"
                                   "perfmap is off: no profiler on Windows reads it; use etw\n");
    assert_int_equal(jitscope_output_open(world.scope, "gdb"), -ENOTSUP);
}

TEST(the_real_etw_calls_link_and_run)
{
    assert_int_equal(jitscope_output_open(world.scope, "etw"), 0);
    assert_int_equal(jitscope_add(world.scope, world_code, 16, "f"), 0);
    assert_int_equal(jitscope_output_close(world.scope, "etw"), 0);
}

TEST(paths_are_utf8_or_in_the_code_page)
{
    const char *path = "caf\xc3\xa9-\xf0\x9f\x98\x80.map";
    assert_int_equal(jitscope_export_file(world.scope, "perfmap", path), 0);
    jitscope_add(world.scope, (void *)0x1000, 16, "name");
    assert_int_equal(jitscope_export_file(world.scope, "perfmap", path), 0);
    assert_int_equal(jitscope_export_file(world.scope, "perfmap", "na\xefve.map"),
                     0); /* Windows-1252 */
}

TEST(links_and_devices_are_not_written)
{
    struct jscope_file file;
    assert_int_equal(jscope_file_open(&file, "link", JSCOPE_FILE_SHARED), -ELOOP);
    assert_int_equal(jscope_file_open(&file, "link", JSCOPE_FILE_NEW), -EEXIST);
    assert_int_equal(jscope_file_open(&file, "NUL", JSCOPE_FILE_SHARED), -EPERM);
}

TEST(two_writers_append_to_a_shared_file)
{
    struct jscope_file first, second;
    char text[8] = "";
    assert_int_equal(jscope_file_open(&first, "log", JSCOPE_FILE_SHARED), 0);
    assert_int_equal(jscope_file_open(&second, "log", JSCOPE_FILE_SHARED), 0);
    jscope_file_write(&first, (struct jitscope_part[]){{"a", 1}, {"", 0}, {"b", 1}}, 3);
    jscope_file_write(&second, &(struct jitscope_part){"cd", 2}, 1);
    assert_int_equal(jscope_file_shrink(&second, 3), 0);
    jscope_file_write(&first, &(struct jitscope_part){"e", 1}, 1);
    assert_int_equal(jscope_file_read(&second, 0, text, 4), 0);
    assert_string_equal(text, "abce");
    assert_int_equal(jscope_file_read(&second, 2, text, 3), -ENODATA);
    assert_int_equal(jscope_file_close(&first) | jscope_file_close(&second), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORLD_TEST(outputs_that_windows_lacks_say_so),
        WORLD_TEST(the_real_etw_calls_link_and_run),
        WORLD_TEST(paths_are_utf8_or_in_the_code_page),
        WORLD_TEST(links_and_devices_are_not_written),
        WORLD_TEST(two_writers_append_to_a_shared_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
