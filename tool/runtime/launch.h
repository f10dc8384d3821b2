/* What can be learnt about a command before it runs, without running anything. */
#ifndef TOOL_RUNTIME_LAUNCH_H
#define TOOL_RUNTIME_LAUNCH_H

#include "runtime/runtime.h"

/* The file that exec would run, with links resolved, or NULL. The caller frees it. */
char *launch_find_program(const char *name);

/* An adapter's absolute path, or NULL if it was not built. The caller frees it. */
char *launch_find_adapter(const char *name);

/* Whether the command line or the environment holds the text. */
bool launch_mentions(char *const *command, const char *text);

/* Whether a small file that the command line names holds the text: a script, or an @file. */
bool launch_file_mentions(char *const *command, const char *text);

/* Whether the runtime that the command would start fails the check. */
bool launch_disproves(char *const *command, const struct runtime_proof *proof);

/* Whether files can be made in a folder. */
bool launch_can_write(const char *folder);

/* Whether a dump can also be mapped there, as its marker must be. */
bool launch_can_dump(const char *folder);

/* $TMPDIR, or else /tmp. */
const char *launch_tmpdir(void);

#endif
