#include "cmd/sampling.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

enum {
    MAX_FREQUENCY = 100000
};

static void parse_pids(const struct args *args, proc_ids *pids)
{
    char *list = xstrdup(optarg), *rest = list;
    while ((optarg = strsep(&rest, ",")))
        *vec_push(pids) = args_pid(args);
    free(list);
}

bool sampling_option(const struct args *args, int option, struct sampler_options *options,
                     proc_ids *pids)
{
    static const char *const kinds[] = {"perf", "ptrace"};
    if (option == 'p')
        parse_pids(args, pids);
    else if (option == 'F')
        options->frequency = (uint32_t)args_integer(args, "-F", 1, MAX_FREQUENCY);
    else if (option == SAMPLING_SAMPLER)
        options->kind =
            args_choice(args, "--sampler", kinds, COUNT_OF(kinds)) ? SAMPLER_PTRACE : SAMPLER_PERF;
    else
        return false;
    return true;
}
