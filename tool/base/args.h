/* Command-line parsing on top of getopt_long, with the same messages for every command. */
#ifndef TOOL_BASE_ARGS_H
#define TOOL_BASE_ARGS_H

#include <getopt.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* Wrong usage ends the tool with a message and STATUS_USAGE, so no function here fails. */
struct args {
    int count;
    char **words;                      /* words[0] is the command's name */
    const char *help;                  /* printed for -h and --help, which need not be listed */
    const char *short_options;         /* as for getopt, with an optional leading '+' */
    const struct option *long_options; /* ends with a zeroed entry */
};

/* The next option, with its value in optarg, or -1. Operands then start at words[optind]. */
int args_next(const struct args *args);

/* These read optarg; `option` names it in messages. */
size_t args_choice(const struct args *args, const char *option, const char *const *choices,
                   size_t count);
int64_t args_integer(const struct args *args, const char *option, int64_t least, int64_t most);
pid_t args_pid(const struct args *args);
double args_seconds(const struct args *args, const char *option); /* 1.5, 1.5s, 200ms, 2m */

/* Checks the number of operands, and gives it. `what` names the first missing one. */
int args_operands(const struct args *args, int least, int most, const char *what);

#endif
