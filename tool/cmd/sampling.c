#include "cmd/sampling.h"

#include "base/memory.h"

enum {
    MAX_FREQUENCY = 100000
};

bool sampling_option(const struct args *args, int option, struct sampler_options *options)
{
    static const char *const kinds[] = {"perf", "ptrace"};
    if (option == 'p')
        options->pid = args_pid(args);
    else if (option == 'F')
        options->frequency = (uint32_t)args_integer(args, "-F", 1, MAX_FREQUENCY);
    else if (option == SAMPLING_SAMPLER)
        options->kind =
            args_choice(args, "--sampler", kinds, COUNT_OF(kinds)) ? SAMPLER_PTRACE : SAMPLER_PERF;
    else
        return false;
    return true;
}
