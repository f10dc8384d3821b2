/* Another JIT, with strong definitions of the debugger's symbols. Before main, it maps the file
 * "other.elf", whose code is linked for ADDRESS, and registers it. */
#include <fcntl.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

struct entry {
    struct entry *next, *previous;
    const void *image;
    uint64_t size;
};

struct {
    uint32_t version, action;
    struct entry *changed, *first;
} __jit_debug_descriptor = {1, 0, NULL, NULL};

__attribute__((noinline)) void __jit_debug_register_code(void)
{
    __asm__ volatile("" ::: "memory");
}

__attribute__((constructor)) static void compile(void)
{
    static struct entry entry;
    int file = open("other.elf", O_RDONLY);
    entry.size = (uint64_t)lseek(file, 0, SEEK_END);
    entry.image = mmap((void *)ADDRESS, entry.size, PROT_READ, MAP_PRIVATE, file, 0);
    __jit_debug_descriptor.first = __jit_debug_descriptor.changed = &entry;
    __jit_debug_descriptor.action = 1;
    __jit_debug_register_code();
}
