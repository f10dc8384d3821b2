/* .NET, whose runtime is CoreCLR. */
#include "runtime/dotnet/name_style.h"
#include "runtime/dotnet/reader.h"
#include "runtime/dotnet/ready_to_run.h"
#include "runtime/launch.h"
#include "runtime/runtime.h"

static bool lacks_tmp(char *const *command)
{
    (void)command;
    return !launch_can_write("/tmp");
}

static const struct runtime_insides insides = {
    .files = RUNTIME_LIST("libhostfxr.", "libhostpolicy.", "libSystem.Native."),
    .compiler_files = RUNTIME_LIST("libclrjit."),
    .gc_functions = RUNTIME_LIST("WKS::GCHeap::GarbageCollect", "WKS::gc_heap::garbage_collect",
                                 "SVR::GCHeap::GarbageCollect", "SVR::gc_heap::garbage_collect"),
    .gc_threads = RUNTIME_LIST(".NET BGC", ".NET Server GC"),
    .compiler_threads = RUNTIME_LIST(".NET Tiered"),
};

const struct runtime dotnet_runtime = {
    .name = ".NET",
    .names = &dotnet_names,
    .images = &dotnet_images,
    .files = {"dotnet", "libcoreclr.so", "libclrjit.so", "memfd:doublemapper*"},
    .settings =
        {
            {"DOTNET_PerfMapEnabled", "1", .unless = "COMPlus_PerfMapEnabled="},
            /* The only spelling before .NET 6. */
            {"COMPlus_PerfMapEnabled", "1", .unless = "DOTNET_PerfMapEnabled="},
            /* .NET 10 otherwise reports blocks of stubs, which hide the methods among them. */
            {"DOTNET_PerfMapStubGranularity", "2", .unless = "COMPlus_PerfMapStubGranularity="},
            {"DOTNET_PerfMapJitDumpPath", "{scratch}", .only_if = lacks_tmp},
        },
    .reader = &dotnet_reader,
    .insides = &insides,
    .unnamed_remedy = "set DOTNET_PerfMapEnabled=1 and DOTNET_PerfMapStubGranularity=2",
    .stack_remedy = "record with --call-graph fp: .NET keeps frame pointers and writes no "
                    "unwinding records",
};
