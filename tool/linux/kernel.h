/* The running kernel. */
#ifndef TOOL_LINUX_KERNEL_H
#define TOOL_LINUX_KERNEL_H

#include <stddef.h>
#include <stdint.h>

#include "base/memory.h"

/* Copies its build id, and gives the size; 0 if that is unknown, or above `room`. */
size_t kernel_build_id(uint8_t *id, size_t room);

typedef VEC(int) cpu_numbers;

/* The CPUs that are online. A virtual machine may have hundreds more that are merely possible. */
cpu_numbers kernel_online_cpus(void);

#endif
