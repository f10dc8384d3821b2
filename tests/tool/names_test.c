#include "support/check.h"

#include <stdlib.h>

#include "base/memory.h"
#include "jitscope.h"
#include "runtime/names.h"

/* A symbol, its tier, and its function's merged name, which NULL says is the symbol itself. */
static const char *const cases[][3] = {
    {"JS:~fib /a.js:1:13", "Ignition", "fib (/a.js:1:13)"},
    {"JS:^fib /a.js:1:13", "Sparkplug", "fib (/a.js:1:13)"},
    {"JS:+'fib /a.js:1:13", "Maglev", "fib (/a.js:1:13)"},
    {"JS:o*fib /a.js:1:13", "Turbofan", "fib (/a.js:1:13)"},
    {"JS:*fib /b.js:1:13", "Turbofan", "fib (/b.js:1:13)"},
    {"JS:outer /a.js:2:1", "", "outer (/a.js:2:1)"},
    {"JS:*get size /my files/a.js:3:4", "Turbofan", "get size (/my files/a.js:3:4)"},
    {"JS:^ node:internal/util:161:40", "Sparkplug", "(anonymous) (node:internal/util:161:40)"},
    {"JS: /a.js:1:1", "", "(anonymous) (/a.js:1:1)"},
    {"JS:*made :3:23", "Turbofan", "made (:3:23)"},
    {"LazyCompile:~remove internal/list.js:15", "Ignition", "remove (internal/list.js:15)"},
    {"JS:add-3-liftoff", "Liftoff", "add-3"},
    {"JS:add-3-turbofan", "Turbofan", "add-3"},
    {"Builtin:MathImul", "Builtin", NULL},
    {"RegExp:a (b.c)", "RegExp", NULL},
    {"int32 [A] A::Hot(int32)[OptimizedTier1]", "OptimizedTier1", "int32 [A] A::Hot(int32)"},
    {"void [A] A::Main(string[])[QuickJitted]", "QuickJitted", "void [A] A::Main(string[])"},
    {"void [A] A::Main(string[])", "", NULL},
    {"stub<1> Allocate<PRECODE>", "Stub", NULL},
    {"int a.B.c(long, java.lang.String)", "", NULL},
    {"StubRoutines (1)", "Stub", NULL},
    {"py::A.run:/x/a.py", "Python", "A.run (/x/a.py)"},
    {"py::<module>:<frozen site>", "Python", "<module> (<frozen site>)"},
    {"a:hot/2", "BeamAsm", NULL},
    {"$a:hot/2-CodeInfoPrologue", "BeamAsm", "a:hot/2"},
    {"julia_hot_loop_15", "Julia", "hot_loop_15"},
    {"julia_main", "", NULL},
    {"JIT$Fibonacci", "Function JIT", "Fibonacci"},
    {"JIT$$interrupt_handler", "Stub", NULL},
    {"TRACE-3-1-2$fib$12", "Trace", "fib (:12)"},
    {"TRACE_7::a.lua:3", "Trace", "trace (a.lua:3)"},
    {"TRACE_7", "", NULL},
    {"Ion: f (https://x.test:80/a.js:3:4)", "Ion", "f (https://x.test:80/a.js:3:4)"},
    {"Baseline: fib (demo.mini:2:1)", "Baseline", "fib (demo.mini:2:1)"},
    {"Tier 2: A::f(int) (a (1).c:2)", "Tier 2", "A::f(int) (a (1).c:2)"},
    {"Stub: enter", "Stub", "enter"},
    {"fib (demo.mini:2)", "", NULL},
    {"std::rt::start::{{closure}}", "", NULL},
    {"call (int, int)", "", NULL},
    {"", "", NULL},
};

TEST(each_style_is_split)
{
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct name_parts parts;
        name_split(cases[i][0], &parts);
        char *tier = xstrndup(parts.tier.text, parts.tier.length), *merged = name_merged(&parts);
        assert_string_equal(merged, cases[i][2] ? cases[i][2] : cases[i][0]);
        assert_string_equal(tier, cases[i][1]);
        free(tier);
        free(merged);
    }
}

TEST(position_and_kind_are_separate_parts)
{
    struct name_parts parts;
    name_split("IC: get (a.js:12:34)", &parts);
    assert_int_equal(parts.function.length, 3);
    assert_int_equal(parts.file.length, 4);
    assert_memory_equal(parts.file.text, "a.js", 4);
    assert_int_equal(parts.line, 12);
    assert_int_equal(parts.column, 34);
    assert_int_equal(parts.kind, JITSCOPE_KIND_INLINE_CACHE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_style_is_split),
        cmocka_unit_test(position_and_kind_are_separate_parts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
