#include "support/check.h"

#include <string.h>

#include "base/memory.h"
#include "runtime/runtime.h"

TEST(runtimes_are_recognised_by_path_or_name)
{
    static const char *const cases[][2] = {
        {"/usr/bin/node", "node"},
        {"/usr/lib/libnode.so.108", "node"},
        {"/opt/jdk/lib/server/libjvm.so", "JVM"},
        {"/memfd:doublemapper (deleted)", ".NET"},
        {"beam.smp", "Erlang"},
        {"/x/libjulia-internal.so.1.12", "Julia"},
        {"/usr/bin/luajit-2.1.0-beta3", "LuaJIT"},
        {"/usr/bin/php8.2", "PHP"},
        {"/usr/lib/libpython3.14.so.1.0", "CPython"},
        {"/usr/lib/libdnnl.so.2.6", "oneDNN"},
        {"/usr/lib/libLLVM-14.so.1", "LLVM"},
        {"/usr/lib/libjitscope.so.1", "jitscope"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(runtime_recognise(cases[i][0])->name, cases[i][1]);
}

TEST(other_files_are_not)
{
    static const char *const paths[] = {"", "/", "//anon", "/node/libc.so.6", "nodemon", "lua5.1"};
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        assert_null(runtime_recognise(paths[i]));
}

TEST(every_row_is_whole)
{
    assert_string_equal(runtime_library()->name, "jitscope");
    for (size_t row = 0; row < runtime_count; row++) {
        const struct runtime *runtime = runtimes[row];
        assert_non_null(runtime->unnamed_remedy);
        assert_non_null(runtime->stack_remedy);
        for (size_t i = 0; i < RUNTIME_MAX_SETTINGS && runtime->settings[i].variable; i++)
            if (strstr(runtime->settings[i].value, "{adapter}"))
                assert_true(runtime->adapter && runtime->settings[i].when == RUNTIME_WITH_ADAPTER);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(runtimes_are_recognised_by_path_or_name),
        cmocka_unit_test(other_files_are_not),
        cmocka_unit_test(every_row_is_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
