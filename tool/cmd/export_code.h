/* Where `export --format perfmap` gets its code. The caller frees each table; NULL comes after a
 * message. */
#ifndef TOOL_CMD_EXPORT_CODE_H
#define TOOL_CMD_EXPORT_CODE_H

#include "model/code.h"
#include "resolve/recording.h"

/* Whether the path is a jitdump or a perf map. It prints nothing. */
bool export_code_is_file(const char *path);
struct code_table *export_code_of_file(const char *path);

/* The code of one process, with what it inherited at a fork. Of those that `pids` allows, it takes
 * the one with most samples in JIT code. */
struct code_table *export_code_of_recording(struct recording *recording,
                                            const struct recording_ids *pids);

#endif
