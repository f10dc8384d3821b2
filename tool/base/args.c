#include "base/args.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/message.h"

/* getopt_long takes any prefix that is unique, and gives the same answer for three mistakes. */
static _Noreturn void refuse_long_option(const struct args *args, const char *word)
{
    const char *command = args->words[0], *name = word + strspn(word, "-");
    const struct option *match = NULL;
    size_t length = strcspn(name, "=");
    for (const struct option *option = args->long_options; option->name && length; option++) {
        if (strncmp(option->name, name, length) != 0)
            continue;
        if (match)
            exit(message_usage(command, "%s could be --%s or --%s", word, match->name,
                               option->name));
        match = option;
    }
    if (match && name[length] == '=')
        exit(message_usage(command, "--%s takes no value", match->name));
    exit(message_usage(command, "unknown option %s", word));
}

int args_next(const struct args *args)
{
    int in_order = args->short_options[0] == '+';
    char *letters = xformat("%s:%s", in_order ? "+" : "", args->short_options + in_order);
    opterr = 0;
    int option = getopt_long(args->count, args->words, letters, args->long_options, NULL);
    free(letters);
    if (option != '?' && option != ':')
        return option;
    const char *command = args->words[0], *word = args->words[optind - 1];
    if (option == ':')
        exit(message_usage(command, "%s needs a value", word));
    if (optopt == 'h' || strcmp(word, "--help") == 0) {
        fputs(args->help, stdout);
        exit(STATUS_OK);
    }
    if (optopt > ' ' && optopt < 0x7f && strncmp(word, "--", 2) != 0)
        exit(message_usage(command, "unknown option -%c", optopt));
    refuse_long_option(args, word);
}

size_t args_choice(const struct args *args, const char *option, const char *const *choices,
                   size_t count)
{
    char list[512] = "";
    for (size_t i = 0; i < count; i++) {
        if (strcasecmp(optarg, choices[i]) == 0)
            return i;
        size_t used = strlen(list);
        snprintf(list + used, sizeof list - used, "%s%s", i ? ", " : "", choices[i]);
    }
    exit(message_usage(args->words[0], "%s takes one of %s, not '%s'", option, list, optarg));
}

int64_t args_integer(const struct args *args, const char *option, int64_t least, int64_t most)
{
    char *end = NULL;
    errno = 0;
    int64_t value = strtoll(optarg, &end, 10);
    if (errno || end == optarg || *end || value < least || value > most)
        exit(message_usage(args->words[0],
                           "%s takes a whole number from %" PRId64 " to %" PRId64 ", not '%s'",
                           option, least, most, optarg));
    return value;
}

pid_t args_pid(const struct args *args)
{
    return (pid_t)args_integer(args, "-p", 1, INT32_MAX);
}

double args_seconds(const struct args *args, const char *option)
{
    static const struct {
        const char *suffix;
        double scale;
    } units[] = {{"", 1}, {"s", 1}, {"ms", 1e-3}, {"m", 60}, {"h", 3600}};
    char *end = NULL;
    double value = strtod(optarg, &end);
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (end != optarg && strcmp(end, units[i].suffix) == 0 && value > 0 && value < 1e6)
            return value * units[i].scale;
    exit(message_usage(args->words[0], "%s takes a time such as 5, 0.5s, 200ms or 2m, not '%s'",
                       option, optarg));
}

int args_operands(const struct args *args, int least, int most, const char *what)
{
    int count = args->count - optind;
    if (count < least)
        exit(message_usage(args->words[0], "%s is missing", what));
    if (count > most)
        exit(message_usage(args->words[0], "unexpected argument '%s'", args->words[optind + most]));
    return count;
}
