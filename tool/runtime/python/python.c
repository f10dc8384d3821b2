/* CPython. */
#include "runtime/python/name_style.h"
#include "runtime/python/reader.h"
#include "runtime/runtime.h"

static const struct runtime_insides insides = {
    .library_sources = RUNTIME_LIST("<frozen "),
    .package_folder = "/lib/python3",
    .gc_functions = RUNTIME_LIST("gc_collect", "_PyGC_Collect", "PyGC_Collect", "_Py_RunGC",
                                 "collect_with_callback", "collect_generations"),
    .compiler_functions =
        RUNTIME_LIST("_PyAST_Compile", "PyAST_CompileObject", "_PyParser_AST", "PyParser_AST",
                     "_PyPegen_run_parser", "_PyOptimizer_Optimize", "_PyJIT_Compile"),
};

const struct runtime python_runtime = {
    .name = "CPython",
    .names = &python_names,
    .files = {"python", "python3*", "libpython3*.so*"},
    .dwarf_program = "python3.1[3-9]*",
    .settings =
        {
            {"PYTHONPERFSUPPORT", "1", .merge = RUNTIME_DEFAULT},
            {"PYTHON_PERF_JIT_SUPPORT", "1", .when = RUNTIME_WITH_DWARF,
             .unless = "PYTHONPERFSUPPORT="},
        },
    .reader = &python_reader,
    .insides = &insides,
    .unnamed_remedy = "start Python 3.12 or later with -X perf",
    .stack_remedy = "record Python 3.13 or later with --call-graph dwarf, or use a Python "
                    "built with -fno-omit-frame-pointer",
};
