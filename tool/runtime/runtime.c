#include "runtime/runtime.h"

#include <fnmatch.h>

#include "base/memory.h"
#include "base/path.h"

/* Every process of the command gets every row, since a wrapper may start any runtime. So no
 * setting may stop a runtime that is too old to know it, or make it print to standard output. */
const struct runtime runtimes[] = {
    {
        .name = "node",
        .files = {"node", "nodejs", "libnode.so*"},
        .settings =
            {
                {"NODE_OPTIONS", "--perf-prof", .merge = RUNTIME_OPTIONS},
                /* V8 buffers its dump and loses the end to a signal. The map is not buffered. */
                {"NODE_OPTIONS", "--perf-basic-prof", .merge = RUNTIME_OPTIONS},
                {"NODE_OPTIONS", "--interpreted-frames-native-stack", .merge = RUNTIME_OPTIONS,
                 .unless = "--jitless",
                 .proof = {"node", "../include/node/node_version.h", "define NODE_MAJOR_VERSION ",
                           14}},
                {"NODE_OPTIONS", "--perf-prof-unwinding-info", .merge = RUNTIME_OPTIONS,
                 .when = RUNTIME_WITH_DWARF},
            },
        .unnamed_remedy = "start node with --perf-prof --perf-basic-prof, or under `jitscope "
                          "record`, which sets both",
        .stack_remedy = "start node with --interpreted-frames-native-stack, and for DWARF stacks "
                        "with --perf-prof-unwinding-info",
    },
    {
        .name = "JVM",
        .files = {"java", "libjvm.so"},
        .adapter = "libjitscope_jvmti.so",
        .settings =
            {
                {"JAVA_TOOL_OPTIONS", "-XX:+PreserveFramePointer", .merge = RUNTIME_OPTIONS},
                {"JAVA_TOOL_OPTIONS", "\"-agentpath:{adapter}\"", .merge = RUNTIME_OPTIONS,
                 .when = RUNTIME_WITH_ADAPTER},
                /* JVMs older than 17 would refuse this, and those before 9 do not read the
                 * variable. Locking again keeps the user's own options as valid as they were. */
                {"JDK_JAVA_OPTIONS",
                 "-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit "
                 "-XX:-UnlockDiagnosticVMOptions",
                 .merge = RUNTIME_OPTIONS, .when = RUNTIME_WITHOUT_ADAPTER,
                 .unless = "UnlockDiagnosticVMOptions",
                 .proof = {"java", "../lib/server/libjvm.so", "DumpPerfMapAtExit", 0}},
            },
        .unnamed_remedy = "start java under `jitscope record`, or with "
                          "-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit; for a running "
                          "JVM, run `jcmd PID Compiler.perfmap` before the recording ends",
        .stack_remedy = "start java with -XX:+PreserveFramePointer, and record with "
                        "--call-graph fp",
    },
    {
        .name = ".NET",
        .files = {"dotnet", "libcoreclr.so", "libclrjit.so", "memfd:doublemapper*"},
        .settings =
            {
                {"DOTNET_PerfMapEnabled", "1", .unless = "COMPlus_PerfMapEnabled="},
                /* The only spelling before .NET 6. */
                {"COMPlus_PerfMapEnabled", "1", .unless = "DOTNET_PerfMapEnabled="},
                /* .NET 10 otherwise reports blocks of stubs, which hide the methods among them. */
                {"DOTNET_PerfMapStubGranularity", "2", .unless = "COMPlus_PerfMapStubGranularity="},
            },
        .unnamed_remedy = "set DOTNET_PerfMapEnabled=1 and DOTNET_PerfMapStubGranularity=2, or "
                          "start it under `jitscope record`, which sets both",
        .stack_remedy = "record with --call-graph fp: .NET keeps frame pointers and writes no "
                        "unwinding records",
    },
    {
        .name = "Erlang",
        .files = {"beam.smp", "beam.*.smp"},
        .settings =
            {
                /* An emulator without the JIT refuses to start with this flag. */
                {"ERL_AFLAGS", "+JPperf true", .merge = RUNTIME_OPTIONS, .unless = "-emu_flavor",
                 .proof = {"erl", "../erts-*/bin/beam.smp", "jit-%d.dump", 0}},
            },
        .unnamed_remedy = "start erl with +JPperf true, or under `jitscope record`, which sets it",
        .stack_remedy = "start erl, of OTP 25 or later, with +JPperf true, and record with "
                        "--call-graph fp",
    },
    {
        .name = "Julia",
        .files = {"julia", "libjulia*.so*"},
        .settings = {{"ENABLE_JITPROFILING", "1", .merge = RUNTIME_DEFAULT}},
        .unnamed_remedy = "set ENABLE_JITPROFILING=1, or start julia under `jitscope record`, "
                          "which sets it",
        .stack_remedy = "record with --call-graph fp if the stacks stop in Julia code, and with "
                        "--call-graph dwarf if they stop in a C library",
    },
    {
        .name = "LuaJIT",
        .files = {"luajit*", "libluajit*.so*"},
        .adapter = "luajit/jitscope.so",
        .settings =
            {
                /* Plain Lua runs this too, and has no `jit`. */
                {"LUA_INIT",
                 "if jit then package.preload.jitscope = package.loadlib([==[{adapter}]==], "
                 "'luaopen_jitscope') pcall(require, 'jitscope') end",
                 .merge = RUNTIME_LUA, .when = RUNTIME_WITH_ADAPTER},
            },
        .unnamed_remedy = "start luajit under `jitscope record`; a program that embeds LuaJIT "
                          "must load jitscope's Lua module itself, with require \"jitscope\"",
        .stack_remedy = "LuaJIT's traces keep no frames, so a trace shows without its callers",
    },
    {
        .name = "PHP",
        .files = {"php", "php[0-9]*", "php-*", "libphp*.so*", "opcache.so"},
        .adapter = "libjitscope_itt.so",
        .settings =
            {
                /* 128 reports through Intel's JIT API; 48 writes a perf map and a jitdump. */
                {"PHP_INI_SCAN_DIR", "opcache.jit_debug=128", .merge = RUNTIME_INI,
                 .when = RUNTIME_WITH_ADAPTER},
                {"PHP_INI_SCAN_DIR", "opcache.jit_debug=48", .merge = RUNTIME_INI,
                 .when = RUNTIME_WITHOUT_ADAPTER},
                {"INTEL_JIT_PROFILER64", "{adapter}", .when = RUNTIME_WITH_ADAPTER},
            },
        .unnamed_remedy = "start php with -d opcache.jit_debug=48, or under `jitscope record` and "
                          "without -n",
        .stack_remedy = "PHP keeps its calls off the machine's stack, so a function shows without "
                        "its callers",
    },
    {
        .name = "CPython",
        .files = {"python", "python3*", "libpython3*.so*"},
        .dwarf_program = "python3.1[3-9]*",
        .settings =
            {
                {"PYTHONPERFSUPPORT", "1", .merge = RUNTIME_DEFAULT},
                {"PYTHON_PERF_JIT_SUPPORT", "1", .when = RUNTIME_WITH_DWARF,
                 .unless = "PYTHONPERFSUPPORT="},
            },
        .unnamed_remedy = "start Python 3.12 or later with -X perf, or under `jitscope record` "
                          "and without -E or -I",
        .stack_remedy = "record Python 3.13 or later with --call-graph dwarf, or use a Python "
                        "built with -fno-omit-frame-pointer",
    },
    {
        .name = "oneDNN",
        .files = {"libdnnl.so*"},
        .adapter = "libjitscope_itt.so",
        .settings = {{"INTEL_JIT_PROFILER64", "{adapter}", .when = RUNTIME_WITH_ADAPTER}},
        .unnamed_remedy = "start the program under `jitscope record`, or set ONEDNN_JIT_PROFILE=2",
        .stack_remedy = "oneDNN's kernels keep no frames, so a kernel shows without its callers",
    },
    {
        .name = "LLVM",
        .files = {"lli", "lli-[0-9]*", "libLLVM*.so*"},
        /* The listener would otherwise leave folders in ~/.debug/jit. */
        .settings = {{"JITDUMPDIR", "{scratch}", .merge = RUNTIME_DEFAULT}},
        .unnamed_remedy = "have the program register LLVM's PerfJITEventListener (lli does with "
                          "-jit-kind=mcjit; PostgreSQL with jit_profiling_support=on)",
        .stack_remedy = "give the generated functions the attribute \"frame-pointer\"=\"all\"",
    },
    {
        .name = "jitscope",
        .files = {"libjitscope.so*", "libjitscope_*.so", "jitscope.so", "jitscope-*.node"},
        .settings =
            {
                {"JITSCOPE", "jitdump", .merge = RUNTIME_OUTPUT},
                /* A dump names its IR listing by absolute path, so that must not move later.
                 * Other dumps start in the default place, which a process can still write to
                 * after it has changed its user or its mounts. */
                {"JITSCOPE_DIR", "{recording}", .when = RUNTIME_WITH_IR},
            },
        .unnamed_remedy = "have the JIT write a jitdump or a perf map; if it embeds jitscope, set "
                          "JITSCOPE=jitdump or start it under `jitscope record`",
        .stack_remedy = "have the JIT keep frame pointers, or have it describe its frames and "
                        "record with --call-graph dwarf",
    },
};

const size_t runtime_count = COUNT_OF(runtimes);

const struct runtime *runtime_recognise(const char *path)
{
    const char *name = path_base_name(path);
    for (const struct runtime *runtime = runtimes; runtime < runtimes + runtime_count; runtime++)
        for (size_t i = 0; i < RUNTIME_MAX_FILES && runtime->files[i]; i++)
            if (fnmatch(runtime->files[i], name, 0) == 0)
                return runtime;
    return NULL;
}

const struct runtime *runtime_library(void)
{
    return &runtimes[runtime_count - 1];
}
