/* Reads a process's log of the images that it loaded. */
#ifndef TOOL_JITFILES_PERFINFO_H
#define TOOL_JITFILES_PERFINFO_H

#include "base/input.h"
#include "model/code.h"

/* Adds the images in a perfinfo-PID.map to the table. Gives false after a warning. */
bool perfinfo_read(struct code_table *table, const char *path);
void perfinfo_read_input(struct code_table *table, struct input *input);

#endif
