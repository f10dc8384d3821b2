#include "cmd/sampling.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "runtime/runtime.h"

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

static void drop_record(void *context, const struct perf_event_header *record)
{
    (void)context, (void)record;
}

static bool try_sampler(struct target *target, struct sampler_options options)
{
    options.quiet = true;
    struct sampler *sampler =
        sampler_open(target, &options, (struct record_sink){drop_record, NULL});
    if (sampler)
        sampler_close(sampler);
    return sampler != NULL;
}

bool sampling_load_agents(struct target *target, const struct sampler_options *options)
{
    bool tried = false;
    for (size_t i = 0; i < target->named; i++) {
        pid_t pid = target->processes.items[i].pid;
        for (size_t row = 0; row < runtime_count; row++) {
            const struct runtime_agent *agent = runtimes[row]->agent;
            if (!agent || !agent->is_needed(pid))
                continue;
            if (!tried && !try_sampler(target, *options))
                return false;
            tried = true;
            agent->load(pid);
        }
    }
    return true;
}
