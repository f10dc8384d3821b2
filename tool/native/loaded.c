/* Section headers are never loaded, so new ones are made from the segments and the dynamic table.
 */
#include "native/loaded.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/number.h"

enum {
    MOST_SEGMENTS = 64,
    MOST_BYTES = 256 << 20,
    MOST_DYNAMIC_ROWS = 512,
    MOST_SYMBOLS = 1 << 20,
    BLOCK_BYTES = 1 << 16
};

struct copy {
    const struct memory *memory;
    int fd;
    uint64_t bias; /* from the linker's addresses to the process's */
    uint64_t end;  /* of the file so far */
    Elf64_Ehdr header;
    Elf64_Phdr segments[MOST_SEGMENTS];
    Elf64_Shdr sections[MOST_SEGMENTS + 3];
    uint16_t section_count;
};

/* Addresses are the process's. */
struct exports {
    uint64_t symbols, strings, strings_size, hash, gnu_hash;
};

static bool put(struct copy *copy, uint64_t offset, const void *bytes, size_t size)
{
    copy->end = number_max(copy->end, (offset + size + 7) & ~(uint64_t)7);
    return pwrite(copy->fd, bytes, size, (off_t)offset) == (ssize_t)size;
}

static bool put_memory(struct copy *copy, uint64_t offset, uint64_t address, uint64_t size)
{
    uint8_t block[BLOCK_BYTES];
    bool whole = offset <= MOST_BYTES && size <= MOST_BYTES - offset;
    for (uint64_t at = 0; at < size && whole; at += sizeof block) {
        size_t part = number_min(size - at, sizeof block);
        whole = memory_read(copy->memory, address + at, block, part) &&
                put(copy, offset + at, block, part);
    }
    return whole;
}

static bool read_headers(struct copy *copy, uint64_t start)
{
    const Elf64_Ehdr *header = &copy->header;
    if (!memory_read(copy->memory, start, &copy->header, sizeof *header) ||
        memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 || header->e_ident[EI_CLASS] != ELFCLASS64 ||
        header->e_phnum > MOST_SEGMENTS ||
        !memory_read(copy->memory, start + header->e_phoff, copy->segments,
                     header->e_phnum * sizeof *copy->segments))
        return false;
    for (size_t i = 0; i < header->e_phnum; i++) {
        if (copy->segments[i].p_type == PT_LOAD) {
            copy->bias = start - (copy->segments[i].p_vaddr - copy->segments[i].p_offset);
            return true;
        }
    }
    return false;
}

static bool put_segments(struct copy *copy)
{
    for (size_t i = 0; i < copy->header.e_phnum; i++) {
        const Elf64_Phdr *segment = &copy->segments[i];
        bool is_fixed = segment->p_type == PT_LOAD && !(segment->p_flags & PF_W);
        if (is_fixed &&
            !put_memory(copy, segment->p_offset, copy->bias + segment->p_vaddr, segment->p_filesz))
            return false;
        if (segment->p_type == PT_NOTE || (is_fixed && segment->p_flags & PF_X))
            copy->sections[copy->section_count++] = (Elf64_Shdr){
                .sh_type = is_fixed ? SHT_PROGBITS : SHT_NOTE,
                .sh_flags = is_fixed ? SHF_ALLOC | SHF_EXECINSTR : SHF_ALLOC,
                .sh_addr = segment->p_vaddr,
                .sh_offset = segment->p_offset,
                .sh_size = segment->p_filesz,
                .sh_addralign = is_fixed ? 1 : segment->p_align,
            };
    }
    return true;
}

static struct exports find_exports(const struct copy *copy, const Elf64_Phdr *dynamic)
{
    struct exports exports = {0};
    Elf64_Dyn row;
    for (size_t i = 0; i < MOST_DYNAMIC_ROWS; i++) {
        uint64_t at = copy->bias + dynamic->p_vaddr + i * sizeof row;
        if (!memory_read(copy->memory, at, &row, sizeof row) || row.d_tag == DT_NULL)
            break;
        /* glibc relocates these, and musl does not. */
        uint64_t address = row.d_un.d_ptr + (row.d_un.d_ptr < copy->bias ? copy->bias : 0);
        if (row.d_tag == DT_SYMTAB)
            exports.symbols = address;
        else if (row.d_tag == DT_STRTAB)
            exports.strings = address;
        else if (row.d_tag == DT_STRSZ)
            exports.strings_size = row.d_un.d_val;
        else if (row.d_tag == DT_HASH)
            exports.hash = address;
        else if (row.d_tag == DT_GNU_HASH)
            exports.gnu_hash = address;
    }
    return exports;
}

/* Only a hash table tells. In GNU's, the last symbol ends the chain that starts latest. */
static size_t count_symbols(const struct memory *memory, const struct exports *exports)
{
    struct {
        uint32_t buckets, first_symbol, filter_words, shift;
    } table;
    if (exports->hash)
        return memory_number(memory, exports->hash + 4, 4);
    if (!memory_read(memory, exports->gnu_hash, &table, sizeof table) ||
        table.buckets > MOST_SYMBOLS)
        return 0;
    uint64_t at = exports->gnu_hash + sizeof table + (uint64_t)table.filter_words * 8, last = 0;
    uint32_t *buckets = memory_copy(memory, at, table.buckets * sizeof *buckets);
    for (size_t i = 0; buckets && i < table.buckets; i++)
        last = number_max(last, buckets[i]);
    free(buckets);
    uint64_t chains = at + ((uint64_t)table.buckets - table.first_symbol) * 4;
    uint32_t hash = 0;
    while (last && last < MOST_SYMBOLS && !(hash & 1) &&
           memory_read(memory, chains + last * 4, &hash, sizeof hash))
        last++;
    return hash & 1 ? last : 0;
}

static uint16_t section_of(const struct copy *copy, const Elf64_Sym *symbol)
{
    for (uint16_t i = 1; i < copy->section_count && symbol->st_shndx != SHN_UNDEF; i++)
        if (symbol->st_value - copy->sections[i].sh_addr < copy->sections[i].sh_size)
            return i;
    return SHN_UNDEF;
}

static void put_symbols(struct copy *copy, struct exports exports)
{
    size_t count = count_symbols(copy->memory, &exports), size = count * sizeof(Elf64_Sym);
    Elf64_Sym *symbols =
        count <= MOST_SYMBOLS ? memory_copy(copy->memory, exports.symbols, size) : NULL;
    for (size_t i = 0; symbols && i < count; i++)
        symbols[i].st_shndx = section_of(copy, &symbols[i]);
    Elf64_Shdr table = {.sh_type = SHT_DYNSYM,
                        .sh_offset = copy->end,
                        .sh_size = size,
                        .sh_link = copy->section_count + 1U,
                        .sh_entsize = sizeof *symbols};
    Elf64_Shdr strings = {
        .sh_type = SHT_STRTAB, .sh_offset = copy->end + size, .sh_size = exports.strings_size};
    if (symbols && put(copy, table.sh_offset, symbols, size) &&
        put_memory(copy, strings.sh_offset, exports.strings, strings.sh_size)) {
        copy->sections[copy->section_count++] = table;
        copy->sections[copy->section_count++] = strings;
    }
    free(symbols);
}

static bool put_file(struct copy *copy)
{
    if (!put_segments(copy))
        return false;
    for (size_t i = 0; i < copy->header.e_phnum; i++) {
        if (copy->segments[i].p_type == PT_DYNAMIC) {
            put_symbols(copy, find_exports(copy, &copy->segments[i]));
            break;
        }
    }
    copy->header.e_shoff = copy->end;
    copy->header.e_shentsize = sizeof(Elf64_Shdr);
    copy->header.e_shnum = copy->section_count;
    copy->header.e_shstrndx = SHN_UNDEF;
    return put(copy, copy->end, copy->sections, copy->section_count * sizeof(Elf64_Shdr)) &&
           put(copy, 0, &copy->header, sizeof copy->header);
}

int loaded_copy(const struct memory *memory, uint64_t start)
{
    struct copy copy = {.memory = memory, .section_count = 1};
    if (!read_headers(&copy, start) || (copy.fd = memfd_create("loaded", MFD_CLOEXEC)) < 0)
        return -1;
    if (put_file(&copy))
        return copy.fd;
    close(copy.fd);
    return -1;
}
