#include "native/module.h"

#include <gelf.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/input.h"
#include "base/memory.h"
#include "base/number.h"

struct module {
    struct input *file;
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
    char *link = xformat("/proc/self/fd/%d", fd);
    module->file = input_open(link, "program", INPUT_QUIET);
    free(link);
    close(fd);
    module->path = xstrdup(path);
    if (module->file)
        module->elf = elf_memory((char *)module->file->data, module->file->size);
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
    input_close(module->file);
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

/* ---- Symbol tables ---- */

struct table {
    const Elf64_Sym *symbols;
    size_t count;
    const char *names;
    size_t names_size;
};

static Elf_Scn *section_of_type(struct module *module, uint32_t type, GElf_Shdr *header)
{
    Elf_Scn *section = NULL;
    while ((section = elf_nextscn(module->elf, section)))
        if (gelf_getshdr(section, header) && header->sh_type == type)
            break;
    return section;
}

static struct table table_of(struct module *module, bool exported)
{
    GElf_Shdr header = {0};
    Elf_Scn *section = section_of_type(module, exported ? SHT_DYNSYM : SHT_SYMTAB, &header);
    const Elf_Data *data = elf_getdata(section, NULL);
    const Elf_Data *strings =
        data ? elf_getdata(elf_getscn(module->elf, header.sh_link), NULL) : NULL;
    const char *names = strings ? strings->d_buf : NULL;
    if (!names || !data->d_buf || !strings->d_size || names[strings->d_size - 1] != '\0')
        return (struct table){0};
    return (struct table){data->d_buf, data->d_size / sizeof(Elf64_Sym), names, strings->d_size};
}

/* The name of a symbol that the file defines, or "". */
static const char *name_at(const struct table *table, size_t index)
{
    const Elf64_Sym *symbol = &table->symbols[index];
    size_t offset = symbol->st_name;
    return symbol->st_shndx != SHN_UNDEF && offset < table->names_size ? table->names + offset : "";
}

void module_visit(struct module *module, bool exported, const char *prefix, module_symbol_fn *visit,
                  void *context)
{
    struct table table = table_of(module, exported);
    size_t length = strlen(prefix);
    for (size_t i = 0; i < table.count; i++) {
        const char *name = name_at(&table, i);
        if (name[0] == prefix[0] && strncmp(name, prefix, length) == 0)
            visit(context, name, table.symbols[i].st_value + module->bias,
                  table.symbols[i].st_size);
    }
}

/* Looks a name up as the dynamic linker does. False if the file has no GNU hash table. */
static bool search_hashed(struct module *module, struct search *search)
{
    enum {
        BUCKET_COUNT,
        FIRST_SYMBOL,
        FILTER_COUNT,
        HEADER_WORDS = 4
    };
    GElf_Shdr header;
    const Elf_Data *data = elf_getdata(section_of_type(module, SHT_GNU_HASH, &header), NULL);
    size_t word_count = data && data->d_buf ? data->d_size / sizeof(uint32_t) : 0;
    if (word_count < HEADER_WORDS)
        return false;
    const uint32_t *words = data->d_buf;
    uint64_t bucket_count = words[BUCKET_COUNT], first = words[FIRST_SYMBOL];
    uint64_t buckets = HEADER_WORDS + 2 * (uint64_t)words[FILTER_COUNT];
    uint64_t chains = buckets + bucket_count;
    if (bucket_count == 0 || chains > word_count)
        return false;
    struct table table = table_of(module, true);
    for (size_t i = words[buckets + elf_gnu_hash(search->name) % bucket_count];
         i >= first && i < table.count && chains + i - first < word_count; i++) {
        if (strcmp(name_at(&table, i), search->name) == 0) {
            search->address = table.symbols[i].st_value + module->bias;
            search->size = table.symbols[i].st_size;
        }
        if (words[chains + i - first] & 1) /* the last of its bucket */
            break;
    }
    return true;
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
    if (!exported || !search_hashed(module, &search))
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

/* ---- Contents ---- */

bool module_read(const struct module *module, uint64_t address, void *bytes, size_t size)
{
    for (size_t i = 0; i < module->segments.count; i++) {
        const GElf_Phdr *segment = &module->segments.items[i];
        uint64_t at = address - module->bias - segment->p_vaddr;
        if (at >= segment->p_memsz || size > segment->p_memsz - at)
            continue;
        size_t stored = at < segment->p_filesz ? number_min(size, segment->p_filesz - at) : 0;
        uint64_t offset = stored ? segment->p_offset + at : 0;
        if (offset > module->file->size || stored > module->file->size - offset)
            return false;
        memcpy(bytes, module->file->data + offset, stored);
        memset((char *)bytes + stored, 0, size - stored);
        return true;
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
