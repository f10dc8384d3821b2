#include "cmd/filters.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/message.h"

static void parse_ids(const struct args *args, const char *option, struct recording_ids *ids)
{
    char *list = xstrdup(optarg), *rest = list;
    while (rest) {
        optarg = strsep(&rest, ",");
        if (ids->count == RECORDING_MAX_IDS)
            exit(message_usage(args->words[0], "%s takes at most %d ids", option,
                               RECORDING_MAX_IDS));
        ids->items[ids->count++] = (uint32_t)args_integer(args, option, 0, INT32_MAX);
    }
    free(list);
}

/* One end of a span; an open one is 0. */
static uint64_t parse_instant(const struct args *args, char *text)
{
    const char *unit = text + strspn(text, "0.");
    if (!*unit || (unit > text && (strcmp(unit, "s") == 0 || strcmp(unit, "ms") == 0)))
        return 0;
    optarg = text;
    return (uint64_t)(args_seconds(args, "--time") * 1e9);
}

static void parse_span(const struct args *args, struct recording_options *options)
{
    const char *given = optarg;
    char *span = xstrdup(given), *until = span;
    char *from = strsep(&until, "-");
    if (until) {
        options->from = parse_instant(args, from);
        options->until = parse_instant(args, until);
    }
    bool valid = until && (!*until || options->from < options->until);
    free(span);
    if (!valid)
        exit(message_usage(args->words[0],
                           "--time takes a span such as 1-2.5, 200ms- or -3s, not '%s'", given));
}

bool filter_option(const struct args *args, int option, struct recording_options *options)
{
    switch (option) {
    case FILTER_PID:
        parse_ids(args, "--pid", &options->pids);
        return true;
    case FILTER_THREAD:
        if (optarg[strspn(optarg, "0123456789,")])
            options->thread_name = optarg;
        else
            parse_ids(args, "--thread", &options->tids);
        return true;
    case FILTER_TIME:
        parse_span(args, options);
        return true;
    case FILTER_EVENT:
        options->event = optarg;
        return true;
    case FILTER_CREDIT_JIT:
        options->credit_jit = true;
        return true;
    case FILTER_INLINE:
        options->native_lines = true;
        return true;
    case FILTER_DEBUGINFOD:
        options->download = true;
        return true;
    default:
        return false;
    }
}

static const regex_t *parse_pattern(const struct args *args, const char *option, regex_t *pattern,
                                    const regex_t *earlier)
{
    char reason[128];
    if (earlier)
        exit(message_usage(args->words[0], "give %s once, and join its patterns with |", option));
    int error = regcomp(pattern, optarg, REG_EXTENDED | REG_NOSUB);
    if (!error)
        return pattern;
    regerror(error, pattern, reason, sizeof reason);
    exit(message_usage(args->words[0],
                       "%s '%s' is no regular expression: %s; put \\ before a character that is to "
                       "stand for itself",
                       option, optarg, reason));
}

bool frame_option(const struct args *args, int option, struct view_options *options)
{
    static const char *const frames[] = {"program", "all"};
    static regex_t focus, hide;
    if (option == FILTER_FRAMES)
        options->frames =
            args_choice(args, "--frames", frames, COUNT_OF(frames)) ? FRAMES_ALL : FRAMES_PROGRAM;
    else if (option == FILTER_FOCUS)
        options->focus = parse_pattern(args, "--focus", &focus, options->focus);
    else if (option == FILTER_HIDE)
        options->hide = parse_pattern(args, "--hide", &hide, options->hide);
    else
        return false;
    return true;
}

void filters_warn_unused(const char *path)
{
    message_warn("%s has no samples to choose from, so the filters are ignored", path);
}
