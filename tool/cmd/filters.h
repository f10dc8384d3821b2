/* The options that choose samples, shared by the commands that read a recording. Put FILTER_OPTIONS
 * among the long options, FILTER_LETTERS among the short and FILTER_HELP in the help, and pass
 * other options to filter_option. */
#ifndef TOOL_CMD_FILTERS_H
#define TOOL_CMD_FILTERS_H

#include <stdbool.h>

#include "base/args.h"
#include "resolve/recording.h"
#include "view/view.h"

enum {
    FILTER_EVENT = 'e',
    FILTER_PID = 0x1000,
    FILTER_THREAD,
    FILTER_TIME,
    FILTER_CREDIT_JIT,
    FILTER_INLINE,
    FILTER_DEBUGINFOD,
    FILTER_FRAMES,
    FILTER_FOCUS,
    FILTER_HIDE
};

/* clang-format off */
#define FILTER_OPTIONS                                                                             \
    {"pid", required_argument, NULL, FILTER_PID},                                                  \
    {"thread", required_argument, NULL, FILTER_THREAD},                                            \
    {"time", required_argument, NULL, FILTER_TIME},                                                \
    {"event", required_argument, NULL, FILTER_EVENT},                                              \
    {"credit-jit", no_argument, NULL, FILTER_CREDIT_JIT},                                          \
    {"inline", no_argument, NULL, FILTER_INLINE},                                                  \
    {"debuginfod", no_argument, NULL, FILTER_DEBUGINFOD}

#define FRAME_OPTIONS                                                                              \
    {"frames", required_argument, NULL, FILTER_FRAMES},                                            \
    {"focus", required_argument, NULL, FILTER_FOCUS},                                              \
    {"hide", required_argument, NULL, FILTER_HIDE}
/* clang-format on */

#define FILTER_LETTERS "e:"

#define FILTER_HELP                                                                                \
    "  --pid PID,...      only these processes\n"                                                  \
    "  --thread TID,...   only these threads; a name selects the threads that have it\n"           \
    "  --time FROM-TO     only this span, from the first sample: 1-2.5, 200ms- or -3s\n"           \
    "  -e, --event EVENT  only this event, of several that were recorded\n"                        \
    "  --credit-jit       count native and kernel time as the nearest JIT caller's own\n"          \
    "  --inline           show inlined callees in native code too (reads debug data)\n"            \
    "  --debuginfod       download missing symbols from the servers in DEBUGINFOD_URLS\n"

#define FRAME_HELP                                                                                 \
    "  --frames WHICH     program, for the functions of its own language, or all\n"                \
    "  --focus REGEX      only samples with a frame whose name or path matches\n"                  \
    "  --hide REGEX       leave such frames out; their callers get their time\n"

/* Takes what args_next gave. Gives false if it is not one of these options. */
bool filter_option(const struct args *args, int option, struct recording_options *options);

/* The same for FRAME_OPTIONS. A pattern lasts for good. */
bool frame_option(const struct args *args, int option, struct view_options *options);

/* For a dump or a map that was given together with filters. */
void filters_warn_unused(const char *path);

#endif
