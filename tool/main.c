#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "base/message.h"
#include "cmd/commands.h"
#include "jitscope.h"

static const struct command {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *summary;
} commands[] = {
    {"record", cmd_record, "sample a command or a running process"},
    {"report", cmd_report, "show where the time went"},
    {"annotate", cmd_annotate, "disassemble a function, with its source, IR and samples"},
    {"events", cmd_events, "show deoptimisations, and other reasons why code is slow"},
    {"export", cmd_export, "write a flame graph, or a profile for another viewer"},
    {"diff", cmd_diff, "show what got slower or faster between two recordings"},
    {"list", cmd_list, "list the code in a dump, a map or a running process"},
    {"lint", cmd_lint, "find the faults in a dump, a map or a recording"},
    {"top", cmd_top, "watch a running process's counters and hottest functions"},
    {"counters", cmd_counters, "print or serve a running process's counters"},
};

static void print_help(FILE *out)
{
    fputs("Usage: jitscope COMMAND [OPTION...]\n\nProfiles any JIT runtime.\n\nCommands:\n", out);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        fprintf(out, "  %-10s%s\n", commands[i].name, commands[i].summary);
    fputs("\nEach command has its own --help, and --version prints the release.\n\n"
          "Example:\n  jitscope record -- node app.js\n  jitscope report\n",
          out);
}

static int dispatch(int argc, char **argv)
{
    const char *word = argv[0];
    if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0 || strcmp(word, "help") == 0) {
        if (argc > 1 && argv[1][0] != '-') {
            argv[0] = argv[1];
            argv[1] = "--help";
            word = argv[0];
        } else {
            print_help(stdout);
            return STATUS_OK;
        }
    }
    if (strcmp(word, "--version") == 0) {
        printf("jitscope %d.%d.%d\n", JITSCOPE_VERSION_MAJOR, JITSCOPE_VERSION_MINOR,
               JITSCOPE_VERSION_PATCH);
        return STATUS_OK;
    }
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (strcmp(word, commands[i].name) == 0)
            return commands[i].run(argc, argv);
    return message_usage("", "unknown command '%s'", word);
}

static void do_nothing(int number)
{
    (void)number;
}

/* A write past the limit on file size then fails, and is reported. A handler, unlike SIG_IGN, does
 * not pass to a command that we run. */
static void survive_file_limit(void)
{
    if (signal(SIGXFSZ, do_nothing) == SIG_IGN)
        signal(SIGXFSZ, SIG_IGN);
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        print_help(stderr);
        return STATUS_USAGE;
    }
    survive_file_limit();
    int status = dispatch(argc - 1, argv + 1);
    if (fflush(stdout) != 0 || ferror(stdout))
        return message_fail("cannot write to standard output: %s", message_cause(errno));
    return status;
}
