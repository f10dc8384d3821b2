/* The command line of `record`. */
#ifndef TOOL_CMD_RECORD_OPTIONS_H
#define TOOL_CMD_RECORD_OPTIONS_H

#include "cmd/sampling.h"
#include "record/push_options.h"
#include "source/keeper.h"

#define DEFAULT_FOLDER "jitscope.out"

struct record_options {
    const char *folder;
    char **words;   /* our own command line */
    char **command; /* NULL with -p */
    proc_ids pids;
    struct sampler_options sampler;
    double seconds;
    double period; /* in seconds; 0 for one recording */
    size_t keep;   /* periods; 0 for all */
    struct push_options push;
    struct keeper_options sources;
    bool no_sources, switches, wall, events, no_environment, verbose;
};

/* Ends the tool if the usage is wrong. */
struct record_options record_options_parse(int argc, char **argv);

#endif
