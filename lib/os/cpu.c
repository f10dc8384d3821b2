/* What depends on the CPU rather than on the system. */
#include "os/platform.h"

#include "os/os.h"

uint32_t jscope_os_elf_machine(void)
{
#if defined(__x86_64__) || defined(_M_X64)
    return 62;
#elif defined(__aarch64__) || defined(_M_ARM64)
    return 183;
#elif defined(__i386__) || defined(_M_IX86)
    return 3;
#elif defined(__arm__)
    return 40;
#elif defined(__riscv)
    return 243;
#else
    return 0;
#endif
}
