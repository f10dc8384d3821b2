/* The HotSpot JVM. */
#include "runtime/jvm/hotspot.h"
#include "runtime/jvm/name_style.h"
#include "runtime/runtime.h"

const struct runtime jvm_runtime = {
    .name = "JVM",
    .names = &jvm_names,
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
    .reader = &hotspot_reader,
    .unnamed_remedy = "start java under `jitscope record`, or with "
                      "-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit; for a running "
                      "JVM, run `jcmd PID Compiler.perfmap` before the recording ends",
    .late_note = "A JVM is always a little late, which matters only while it warms up",
    .stack_remedy = "start java with -XX:+PreserveFramePointer, and record with "
                    "--call-graph fp",
};
