/* The HotSpot JVM. */
#include "base/memory.h"
#include "runtime/jvm/attach.h"
#include "runtime/jvm/events.h"
#include "runtime/jvm/hotspot.h"
#include "runtime/jvm/name_style.h"
#include "runtime/launch.h"
#include "runtime/runtime.h"

/* A JVM that writes a class-data archive refuses to start with a native agent. */
static bool writes_archive(char *const *command)
{
    static const char *const switches[] = {"ArchiveClassesAtExit",  "AutoCreateSharedArchive",
                                           "RecordDynamicDumpInfo", "-Xshare:dump",
                                           "AOTCacheOutput",        "AOTMode="};
    for (size_t i = 0; i < COUNT_OF(switches); i++)
        if (launch_mentions(command, switches[i]) || launch_file_mentions(command, switches[i]))
            return true;
    return false;
}

static const struct runtime_insides insides = {
    .files = RUNTIME_LIST("libjli.", "libjava.", "libjimage.", "libverify.", "libnio.", "libnet.",
                          "libjitscope_jvmti."),
    .library_sources = RUNTIME_LIST("java/", "javax/", "jdk/", "sun/"),
    .gc_functions =
        RUNTIME_LIST("VM_G1", "VM_GenCollect", "VM_Serial", "VM_ParallelGC", "VM_ParallelCollect",
                     "VM_CollectFor", "GenCollectedHeap::do_collection", "G1RemSet::refine_card"),
    .gc_threads = RUNTIME_LIST("GC Thread", "GC task thread", "G1 ", "Gang worker", "ParGC Thread",
                               "ZWorker", "ZDriver", "ZDirector", "XWorker", "XDriver",
                               "Shenandoah", "CMS ", "Concurrent Mark"),
    .compiler_threads =
        RUNTIME_LIST("C1 CompilerThre", "C2 CompilerThre", "JVMCI", "Sweeper thread"),
};

const struct runtime jvm_runtime = {
    .name = "JVM",
    .names = &jvm_names,
    .files = {"java", "libjvm.so"},
    .adapter = JVM_ADAPTER,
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
             .proof = {"java", "../lib/server/libjvm.so", .text = "DumpPerfMapAtExit"}},
        },
    .reader = &hotspot_reader,
    .events = &jvm_event_options,
    .refuses_adapter = writes_archive,
    .agent = &jvm_agent,
    .insides = &insides,
    .unnamed_remedy = "start java with -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit, or "
                      "run `jcmd PID Compiler.perfmap` before the recording ends",
    .late_note = "A JVM is always a little late, which matters only while it warms up",
    .stack_remedy = "start java with -XX:+PreserveFramePointer, and record with "
                    "--call-graph fp",
};
