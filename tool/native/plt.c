/* Each entry jumps through a slot, and the relocation of that slot names the function. */
#include "native/plt.h"

#include <stdlib.h>
#include <string.h>

#define ENTRY_MAX 16

static uint32_t little_u32(const uint8_t *bytes)
{
    return bytes[0] | (uint32_t)bytes[1] << 8 | (uint32_t)bytes[2] << 16 | (uint32_t)bytes[3] << 24;
}

/* [endbr64] [bnd] jmp *SLOT(%rip) */
static uint64_t x86_64_slot(const uint8_t code[ENTRY_MAX], uint64_t address)
{
    size_t at = little_u32(code) == 0xFA1E0FF3 ? 4 : 0;
    at += code[at] == 0xF2;
    if (code[at] != 0xFF || code[at + 1] != 0x25)
        return 0;
    return address + at + 6 + (uint64_t)(int32_t)little_u32(code + at + 2);
}

/* adrp x16, PAGE; ldr x17, [x16, #OFFSET] */
static uint64_t aarch64_slot(const uint8_t code[ENTRY_MAX], uint64_t address)
{
    uint32_t adrp = little_u32(code), load = little_u32(code + 4);
    if ((adrp & 0x9F00001F) != 0x90000010 || (load & 0xFFC003FF) != 0xF9400211)
        return 0;
    uint64_t pages = ((adrp >> 5) & 0x7FFFF) << 2 | ((adrp >> 29) & 3);
    pages = (pages ^ 0x100000) - 0x100000; /* extends the sign */
    return (address & ~(uint64_t)0xFFF) + (pages << 12) + ((load >> 10) & 0xFFF) * 8;
}

static char *relocation_name(struct binary *binary, struct native_symbols *symbols,
                             const GElf_Shdr *section, const GElf_Rela *relocation)
{
    Elf *elf = binary->file.elf;
    int index = (int)GELF_R_SYM(relocation->r_info);
    if (index == 0) {
        /* An indirect function of this file: the addend is its resolver, which has its name. */
        struct native_symbol *own = symbols_find(symbols, (uint64_t)relocation->r_addend);
        return own ? xstrdup(own->name) : NULL;
    }
    Elf_Scn *table = elf_getscn(elf, section->sh_link);
    GElf_Shdr header;
    GElf_Sym symbol;
    if (!gelf_getshdr(table, &header) || !gelf_getsym(elf_getdata(table, NULL), index, &symbol))
        return NULL;
    char *mangled = native_symbol_name(&binary->file, header.sh_link, &symbol);
    char *name = mangled ? native_demangle(mangled) : NULL;
    free(mangled);
    return name;
}

static char *slot_name(struct binary *binary, struct native_symbols *symbols, uint64_t slot)
{
    static const char *const tables[] = {".rela.plt", ".rela.dyn"};
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        GElf_Shdr header;
        GElf_Rela relocation;
        Elf_Data *data = elf_getdata(native_section(binary->file.elf, tables[i], &header), NULL);
        for (int row = 0; data && gelf_getrela(data, row, &relocation); row++) {
            if (relocation.r_offset == slot)
                return relocation_name(binary, symbols, &header, &relocation);
        }
    }
    return NULL;
}

static char *entry_name(struct binary *binary, struct native_symbols *symbols, uint64_t address,
                        const struct native_symbol *entry)
{
    uint8_t code[ENTRY_MAX] = {0};
    uint64_t slot = 0;
    if (!binary_read(binary, entry->offset, code, entry->size))
        return NULL;
    if (binary->machine == EM_X86_64)
        slot = x86_64_slot(code, address);
    else if (binary->machine == EM_AARCH64)
        slot = aarch64_slot(code, address);
    char *target = slot ? slot_name(binary, symbols, slot) : NULL;
    char *name = target ? xformat("%s@plt", target) : NULL;
    free(target);
    return name;
}

struct native_symbol *plt_find(struct plt *plt, struct binary *binary,
                               struct native_symbols *symbols, uint64_t address)
{
    static const char *const sections[] = {".plt", ".plt.sec", ".plt.got", ".iplt"};
    GElf_Shdr header;
    size_t at = 0;
    while (!native_section(binary->file.elf, sections[at], &header) ||
           address - header.sh_addr >= header.sh_size)
        if (++at == COUNT_OF(sections))
            return NULL;
    struct native_symbol entry = {.size = header.sh_entsize == 8 ? 8 : ENTRY_MAX};
    uint64_t start = address - (address - header.sh_addr) % entry.size;
    if (!binary_offset_of(binary, start, &entry.offset))
        return NULL;
    for (size_t i = 0; i < plt->entries.count; i++)
        if (plt->entries.items[i]->offset == entry.offset)
            return plt->entries.items[i];
    char *name = entry_name(binary, symbols, start, &entry);
    entry.name = name ? name : xstrdup(sections[at]);
    struct native_symbol *kept = memcpy(xmalloc(sizeof entry), &entry, sizeof entry);
    *vec_push(&plt->entries) = kept;
    return kept;
}

void plt_free(struct plt *plt)
{
    for (size_t i = 0; i < plt->entries.count; i++) {
        free((char *)plt->entries.items[i]->name);
        free(plt->entries.items[i]);
    }
    free(plt->entries.items);
}
