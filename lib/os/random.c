#include <stdatomic.h>

#include "os/os.h"

uint64_t jscope_os_random(void)
{
    /* The counter's address tells two copies of the library apart. */
    static atomic_uint calls;
    const uint64_t parts[] = {jscope_os_now(), jscope_os_pid(), (uintptr_t)&calls, calls++};
    uint64_t value = 0;
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++) {
        value = (value ^ parts[i]) * 0x9e3779b97f4a7c15u;
        value ^= value >> 32;
    }
    return value;
}
