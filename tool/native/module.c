#include "native/module.h"

#include <gelf.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/number.h"

struct module {
    int fd;
    Elf *elf;
    char *path;
    uint16_t machine;
    uint64_t bias; /* from the linker's addresses to the process's */
    VEC(GElf_Phdr) segments;
};

struct search {
    const char *name;
    uint64_t address, size;
};

struct module *module_open(int fd, const char *path, uint64_t address, uint64_t offset)
{
    (void)elf_version(EV_CURRENT);
    struct module *module = xcalloc(1, sizeof *module);
    module->fd = fd;
    module->path = xstrdup(path);
    module->elf = elf_begin(fd, ELF_C_READ, NULL);
    const Elf64_Ehdr *header = elf64_getehdr(module->elf);
    if (!header) {
        module_close(module);
        return NULL;
    }
    module->machine = header->e_machine;
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(module->elf, i, &segment); i++) {
        if (segment.p_type != PT_LOAD)
            continue;
        *vec_push(&module->segments) = segment;
        uint64_t first_page = segment.p_offset & -(uint64_t)getpagesize();
        if (address && segment.p_flags & PF_X && offset >= first_page &&
            offset < segment.p_offset + segment.p_filesz)
            module->bias = address - offset - (segment.p_vaddr - segment.p_offset);
    }
    return module;
}

void module_close(struct module *module)
{
    if (!module)
        return;
    (void)elf_end(module->elf);
    close(module->fd);
    free(module->segments.items);
    free(module->path);
    free(module);
}

const char *module_path(const struct module *module)
{
    return module->path;
}

uint16_t module_machine(const struct module *module)
{
    return module->machine;
}

static void visit_table(struct module *module, Elf_Scn *table, size_t names_section,
                        const char *prefix, module_symbol_fn *visit, void *context)
{
    const Elf_Data *data = elf_getdata(table, NULL);
    const Elf_Data *strings = elf_getdata(elf_getscn(module->elf, names_section), NULL);
    const char *names = strings ? strings->d_buf : NULL;
    if (!data || !data->d_buf || !names || !strings->d_size || names[strings->d_size - 1] != '\0')
        return;
    const Elf64_Sym *symbols = data->d_buf;
    size_t length = strlen(prefix);
    for (size_t i = 0; i < data->d_size / sizeof *symbols; i++) {
        const Elf64_Sym *symbol = &symbols[i];
        if (symbol->st_shndx != SHN_UNDEF && symbol->st_name < strings->d_size &&
            strncmp(names + symbol->st_name, prefix, length) == 0)
            visit(context, names + symbol->st_name, symbol->st_value + module->bias,
                  symbol->st_size);
    }
}

void module_visit(struct module *module, bool exported, const char *prefix, module_symbol_fn *visit,
                  void *context)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(module->elf, section));)
        if (gelf_getshdr(section, &header) &&
            header.sh_type == (exported ? SHT_DYNSYM : SHT_SYMTAB))
            visit_table(module, section, header.sh_link, prefix, visit, context);
}

static void keep_match(void *context, const char *name, uint64_t address, uint64_t size)
{
    struct search *search = context;
    if (strcmp(name, search->name) == 0)
        *search = (struct search){search->name, address, size};
}

static uint64_t find(struct module *module, bool exported, const char *name, uint64_t *size)
{
    struct search search = {.name = name};
    module_visit(module, exported, name, keep_match, &search);
    if (size)
        *size = search.size;
    return search.address;
}

uint64_t module_export(struct module *module, const char *name, uint64_t *size)
{
    return find(module, true, name, size);
}

uint64_t module_symbol(struct module *module, const char *name, uint64_t *size)
{
    uint64_t address = find(module, true, name, size);
    return address ? address : find(module, false, name, size);
}

bool module_read(const struct module *module, uint64_t address, void *bytes, size_t size)
{
    for (size_t i = 0; i < module->segments.count; i++) {
        const GElf_Phdr *segment = &module->segments.items[i];
        uint64_t at = address - module->bias - segment->p_vaddr;
        if (at >= segment->p_memsz || size > segment->p_memsz - at)
            continue;
        size_t stored = at < segment->p_filesz ? number_min(size, segment->p_filesz - at) : 0;
        memset((char *)bytes + stored, 0, size - stored);
        return pread(module->fd, bytes, stored, (off_t)(segment->p_offset + at)) == (ssize_t)stored;
    }
    return false;
}

uint64_t module_section(struct module *module, const char *name, uint64_t *size)
{
    size_t names;
    GElf_Shdr header;
    if (elf_getshdrstrndx(module->elf, &names) != 0)
        return 0;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(module->elf, section));) {
        const char *own =
            gelf_getshdr(section, &header) ? elf_strptr(module->elf, names, header.sh_name) : NULL;
        if (own && strcmp(own, name) == 0) {
            *size = header.sh_size;
            return header.sh_addr + module->bias;
        }
    }
    return 0;
}
