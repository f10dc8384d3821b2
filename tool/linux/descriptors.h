/* The limit on open files. Samplers want descriptors for every thread, but must leave some for
 * reading /proc and writing the recording. */
#ifndef TOOL_LINUX_DESCRIPTORS_H
#define TOOL_LINUX_DESCRIPTORS_H

#include <stdbool.h>
#include <stdint.h>

/* Raises the soft limit to the hard one. */
void descriptors_raise_limit(void);
uint64_t descriptors_limit(void);

/* Whether enough descriptors are left that a new one may be kept open. */
bool descriptors_can_spare(int fd);

#endif
