/* Deno, whose V8 takes any of its switches from DENO_V8_FLAGS. */
#include "base/memory.h"
#include "runtime/launch.h"

/* Ours go first, so that the user's override them. */
static char *join_flags(const char *ours, const char *theirs, const char *scratch)
{
    (void)scratch;
    return theirs && *theirs ? xformat("%s,%s", ours, theirs) : xstrdup(ours);
}

/* V8 aborts if it cannot make its dump, and prints its log if it cannot make that. The scratch
 * folder would not do: it may be gone before a child starts. */
static bool has_tmp(char *const *command)
{
    (void)command;
    return launch_can_dump("/tmp");
}

static bool has_no_log_of_its_own(char *const *command)
{
    return has_tmp(command) && !launch_mentions(command, "--prof") &&
           !launch_mentions(command, "--log-code");
}

const struct runtime deno_runtime = {
    .name = "Deno",
    .files = {"deno"},
    .settings =
        {
            /* The map is for the end of the dump, which a signal loses. */
            {"DENO_V8_FLAGS", "--perf-prof,--perf-prof-path=/tmp,--perf-basic-prof",
             .join = join_flags, .only_if = has_tmp,
             .proof = {"deno", "deno", "jit-<pid>.dump", .required = true}},
            {"DENO_V8_FLAGS", "--interpreted-frames-native-stack", .join = join_flags,
             .only_if = has_tmp, .unless = "--jitless",
             .proof = {"deno", "deno", "jit-<pid>.dump", .required = true}},
            /* The log that those imply goes to a file with no name. */
            {"DENO_V8_FLAGS", "--no-logfile-per-isolate,--logfile=+", .join = join_flags,
             .only_if = has_no_log_of_its_own,
             .proof = {"deno", "deno", "jit-<pid>.dump", .required = true}},
        },
    .unnamed_remedy = "set DENO_V8_FLAGS=--perf-prof,--interpreted-frames-native-stack",
    .stack_remedy = "add --interpreted-frames-native-stack to DENO_V8_FLAGS",
};
