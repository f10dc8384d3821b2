/* The options that `record` and `top` share. */
#ifndef TOOL_CMD_SAMPLING_H
#define TOOL_CMD_SAMPLING_H

#include <stdbool.h>

#include "base/args.h"
#include "sample/sampler.h"

enum {
    SAMPLING_SAMPLER = 0x1000
};

/* clang-format off */
#define SAMPLING_OPTIONS                                                                           \
    {"pid", required_argument, NULL, 'p'},                                                         \
    {"frequency", required_argument, NULL, 'F'},                                                   \
    {"sampler", required_argument, NULL, SAMPLING_SAMPLER}
/* clang-format on */

#define SAMPLING_LETTERS "p:F:"

/* Takes what args_next gave. Gives false if it is not one of these options. */
bool sampling_option(const struct args *args, int option, struct sampler_options *options,
                     proc_ids *pids);

/* For -p, before sampler_open: loads our agent into each named process that needs one. An agent
 * cannot be taken back, so this first tries the sampler, and gives false after saying why that
 * failed. */
bool sampling_load_agents(struct target *target, const struct sampler_options *options);

#endif
