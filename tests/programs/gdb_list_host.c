/* A JIT that describes its code only in GDB's list. For each argument it runs a function of that
 * name for a while, always at one address and with its entry and object at one address too. */
#include <elf.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

struct entry {
    struct entry *next, *previous;
    const void *object;
    uint64_t size;
};

/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
volatile struct {
    uint32_t version, action;
    struct entry *changed, *first;
} __jit_debug_descriptor = {1, 0, NULL, NULL};

static struct object {
    Elf64_Ehdr header;
    Elf64_Shdr sections[4];
    Elf64_Sym symbols[2];
    char names[64];
} object;

static void describe(const void *code, size_t length, const char *name)
{
    object = (struct object){
        .header = {.e_ident = {ELFMAG0, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                   .e_type = ET_REL,
                   .e_machine = EM_X86_64,
                   .e_version = EV_CURRENT,
                   .e_shoff = offsetof(struct object, sections),
                   .e_ehsize = sizeof(Elf64_Ehdr),
                   .e_shentsize = sizeof(Elf64_Shdr),
                   .e_shnum = 4},
        .sections = {[1] = {.sh_type = SHT_NOBITS, .sh_addr = (uintptr_t)code, .sh_size = length},
                     [2] = {.sh_type = SHT_SYMTAB,
                            .sh_offset = offsetof(struct object, symbols),
                            .sh_size = sizeof object.symbols,
                            .sh_link = 3,
                            .sh_entsize = sizeof(Elf64_Sym)},
                     [3] = {.sh_type = SHT_STRTAB,
                            .sh_offset = offsetof(struct object, names),
                            .sh_size = sizeof object.names}},
        .symbols = {[1] = {1, ELF64_ST_INFO(STB_GLOBAL, STT_FUNC), 0, 1, 0, length}},
    };
    snprintf(object.names + 1, sizeof object.names - 1, "%s", name);
}

/* An empty name leaves the code out of the list. */
int main(int argc, char **argv)
{
    /* dec rdi; jnz; ret */
    static const unsigned char spin[] = {0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3};
    static struct entry entry = {.object = &object, .size = sizeof object};
    void *code =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (code == MAP_FAILED)
        return 1;
    void (*run)(long) = NULL;
    memcpy(code, spin, sizeof spin);
    memcpy((void *)&run, (const void *)&code, sizeof run);
    for (int i = 1; i < argc; i++) {
        describe(code, sizeof spin, argv[i]);
        __jit_debug_descriptor.first = *argv[i] ? &entry : NULL;
        for (clock_t end = clock() + CLOCKS_PER_SEC / 4; clock() < end;)
            run(1000000);
    }
    return 0;
}
