/* Builds the sample that the kernel would have, for a thread in a ptrace stop. */
#ifndef TOOL_SAMPLE_PTRACE_SAMPLE_H
#define TOOL_SAMPLE_PTRACE_SAMPLE_H

#include "linux/cpu.h"
#include "perfdata/records.h"
#include "sample/options.h"

/* The most that any record takes. */
#define SAMPLE_BUFFER_BYTES 65536

/* Fills all but the id and the period. */
void ptrace_take_sample(struct record_sample *sample, pid_t tid,
                        const struct cpu_registers *registers,
                        const struct sampler_options *options);

#endif
