/* node, and its engine V8. */
#include "runtime/node/events.h"
#include "runtime/node/logs.h"
#include "runtime/node/name_style.h"
#include "runtime/node/reader.h"
#include "runtime/runtime.h"

#define V8 "v8::internal::"

static const struct runtime_insides insides = {
    .files = RUNTIME_LIST("libuv.", "libv8", "libicu"),
    .library_sources = RUNTIME_LIST("node:"),
    .package_folder = "/node_modules/",
    .gc_functions = RUNTIME_LIST(
        V8 "Heap::CollectGarbage", V8 "Heap::CollectAll", V8 "Heap::PerformGarbage",
        V8 "Heap::HandleGCRequest", V8 "Heap::StartIncremental", V8 "Scavenge",
        V8 "MarkCompactCollector", V8 "MinorMark", V8 "MinorGCJob", V8 "YoungGenerationMarking",
        V8 "ConcurrentMarking", V8 "IncrementalMarking", V8 "Sweeper", V8 "ArrayBufferSweeper",
        V8 "PageEvacuationJob", V8 "PointersUpdatingJob", V8 "ParallelClearingJob",
        V8 "MemoryAllocator::Unmapper"),
    .compiler_functions = RUNTIME_LIST(
        V8 "Compiler::", V8 "compiler::", V8 "maglev::", V8 "baseline::", V8 "OptimizingCompile",
        V8 "OptimizedCompilationJob", V8 "BackgroundCompileTask", V8 "Runtime_Compile",
        V8 "Runtime_WasmCompile", V8 "Parser::", V8 "parsing::", V8 "RegExpImpl::Compile",
        V8 "wasm::Compile", V8 "wasm::WasmCompilationUnit", V8 "wasm::WasmEngine::SyncCompile",
        "v8::ScriptCompiler::"),
};

const struct runtime node_runtime = {
    .name = "node",
    .names = &node_names,
    .files = {"node", "nodejs", "libnode.so*"},
    .settings =
        {
            {"NODE_OPTIONS", "--perf-prof", .merge = RUNTIME_OPTIONS},
            /* V8 buffers its dump and loses the end to a signal. The map is not buffered. */
            {"NODE_OPTIONS", "--perf-basic-prof", .merge = RUNTIME_OPTIONS},
            {"NODE_OPTIONS", "--interpreted-frames-native-stack", .merge = RUNTIME_OPTIONS,
             .unless = "--jitless",
             .proof = {"node", "../include/node/node_version.h", "define NODE_MAJOR_VERSION ",
                       .least = 14}},
            {"NODE_OPTIONS", "--perf-prof-unwinding-info", .merge = RUNTIME_OPTIONS,
             .when = RUNTIME_WITH_DWARF},
        },
    .reader = &node_reader,
    .events = &v8_event_options,
    .obstacle = v8_log_obstacle,
    .cleanup = &v8_cleanup,
    .insides = &insides,
    .unnamed_remedy = "start node with --perf-prof --perf-basic-prof",
    .stack_remedy = "start node with --interpreted-frames-native-stack, and for DWARF stacks "
                    "with --perf-prof-unwinding-info",
};
