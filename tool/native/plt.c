/* PLT entries have no symbols. Each jumps through a slot, whose relocation names the function. */
#include <stdlib.h>
#include <string.h>

#include "native/cfi.h"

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

static char *relocation_name(struct native_image *image, const GElf_Shdr *section,
                             const GElf_Rela *relocation)
{
    Elf *elf = image->binary.elf;
    int index = (int)GELF_R_SYM(relocation->r_info);
    if (index == 0) {
        /* An indirect function of this file: the addend is its resolver, which has its name. */
        struct native_symbol *own = native_table_symbol_at(image, (uint64_t)relocation->r_addend);
        return own ? xstrdup(own->name) : NULL;
    }
    Elf_Scn *table = elf_getscn(elf, section->sh_link);
    GElf_Shdr header;
    GElf_Sym symbol;
    if (!gelf_getshdr(table, &header) || !gelf_getsym(elf_getdata(table, NULL), index, &symbol))
        return NULL;
    char *mangled = native_symbol_name(&image->binary, header.sh_link, &symbol);
    char *name = mangled ? native_demangle(mangled) : NULL;
    free(mangled);
    return name;
}

static char *slot_name(struct native_image *image, uint64_t slot)
{
    static const char *const tables[] = {".rela.plt", ".rela.dyn"};
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        GElf_Shdr header;
        GElf_Rela relocation;
        Elf_Data *data = elf_getdata(native_section(image->binary.elf, tables[i], &header), NULL);
        for (int row = 0; data && gelf_getrela(data, row, &relocation); row++) {
            if (relocation.r_offset == slot)
                return relocation_name(image, &header, &relocation);
        }
    }
    return NULL;
}

static char *entry_name(struct native_image *image, uint64_t address,
                        const struct native_symbol *entry)
{
    uint8_t code[ENTRY_MAX] = {0};
    uint64_t slot = 0;
    if (!native_read(image, entry->offset, code, entry->size))
        return NULL;
    if (image->machine == EM_X86_64)
        slot = x86_64_slot(code, address);
    else if (image->machine == EM_AARCH64)
        slot = aarch64_slot(code, address);
    char *target = slot ? slot_name(image, slot) : NULL;
    char *name = target ? xformat("%s@plt", target) : NULL;
    free(target);
    return name;
}

bool native_plt_entry(struct native_image *image, uint64_t address, struct native_symbol *entry)
{
    static const char *const sections[] = {".plt", ".plt.sec", ".plt.got", ".iplt"};
    for (size_t i = 0; i < COUNT_OF(sections); i++) {
        GElf_Shdr header;
        if (!native_section(image->binary.elf, sections[i], &header) ||
            address - header.sh_addr >= header.sh_size)
            continue;
        *entry = (struct native_symbol){.size = header.sh_entsize == 8 ? 8 : ENTRY_MAX};
        uint64_t start = address - (address - header.sh_addr) % entry->size;
        if (!native_offset_of(image, start, &entry->offset))
            return false;
        char *name = entry_name(image, start, entry);
        entry->name = name ? name : xstrdup(sections[i]);
        return true;
    }
    return false;
}
