/* A runtime has a hundred thousand symbols and a profile hits a few hundred. So the table is never
 * sorted, only chained by page, and a name is read when it is needed. */
#include "native/symbols.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PAGE_BITS 12
#define NAME_LIMIT 65536

struct code_section {
    uint64_t start, end; /* equal if the section holds no code */
};

struct native_symbols {
    struct binary *binary;
    struct elf_file *file; /* NULL if there is no table */
    bool is_complete;      /* a .symtab; in a .dynsym most functions are absent */
    bool is_arm;           /* bit 0 of an address then marks Thumb code */
    bool has_marks;        /* local labels such as $x and $d tell code from data */
    bool is_64_bit;
    Elf_Data *table;
    size_t strings; /* the section that holds its names */
    VEC(struct code_section) sections;

    uint64_t base, widest;
    unsigned page_bits;
    size_t page_count;
    uint32_t *first, *next; /* each page's chain of indexes, which 0 ends */

    struct native_symbol **by_index;
    VEC(struct native_symbol *) made;

    struct native_symbols *locals; /* from .gnu_debugdata, which omits the exported ones */
};

static bool use_table(struct native_symbols *symbols, struct elf_file *file, GElf_Word type)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; file && (section = elf_nextscn(file->elf, section));) {
        if (!gelf_getshdr(section, &header) || header.sh_type != type)
            continue;
        symbols->table = elf_getdata(section, NULL);
        if (!symbols->table || !symbols->table->d_buf)
            return false;
        symbols->is_64_bit = gelf_getclass(file->elf) == ELFCLASS64;
        symbols->strings = header.sh_link;
        symbols->file = file;
        symbols->is_complete = type == SHT_SYMTAB;
        return true;
    }
    return false;
}

/* Lists the sections, and divides the span of those with code into at most `most` pages. */
static void plan_pages(struct native_symbols *symbols, size_t most)
{
    Elf *elf = symbols->file->elf;
    uint64_t low = UINT64_MAX, high = 0;
    GElf_Shdr header;
    for (size_t i = 0; gelf_getshdr(elf_getscn(elf, i), &header); i++) {
        struct code_section section = {header.sh_addr, header.sh_addr + header.sh_size};
        if (!(header.sh_flags & SHF_EXECINSTR) || section.end <= section.start) {
            section.end = section.start;
        } else {
            low = section.start < low ? section.start : low;
            high = section.end > high ? section.end : high;
        }
        *vec_push(&symbols->sections) = section;
    }
    if (low >= high)
        return;
    symbols->base = low;
    symbols->page_bits = PAGE_BITS;
    while ((high - low) >> symbols->page_bits > most)
        symbols->page_bits++;
    symbols->page_count = (size_t)((high - low) >> symbols->page_bits) + 1;
}

static inline bool get_code_symbol(const struct native_symbols *symbols, uint32_t index,
                                   GElf_Sym *symbol)
{
    if (symbols->is_64_bit)
        memcpy(symbol, (const char *)symbols->table->d_buf + index * sizeof *symbol,
               sizeof *symbol);
    else if (!gelf_getsym(symbols->table, (int)index, symbol))
        return false;
    if (symbol->st_name == 0 || symbol->st_shndx >= symbols->sections.count)
        return false;
    int type = GELF_ST_TYPE(symbol->st_info);
    if (type == STT_SECTION || type == STT_FILE || type == STT_TLS)
        return false;
    if (symbols->has_marks && type == STT_NOTYPE && symbol->st_size == 0 &&
        GELF_ST_BIND(symbol->st_info) == STB_LOCAL)
        return false;
    if (symbols->is_arm)
        symbol->st_value &= ~(uint64_t)1;
    const struct code_section *section = &symbols->sections.items[symbol->st_shndx];
    if (symbol->st_value < section->start || symbol->st_value >= section->end)
        return false;
    if (symbol->st_size > section->end - symbol->st_value)
        symbol->st_size = section->end - symbol->st_value;
    return symbol->st_size > 0 || symbols->is_complete;
}

static size_t page_of(const struct native_symbols *symbols, uint64_t address)
{
    return (size_t)((address - symbols->base) >> symbols->page_bits);
}

static void chain_symbols(struct native_symbols *symbols)
{
    size_t entry_size = gelf_fsize(symbols->file->elf, ELF_T_SYM, 1, EV_CURRENT);
    size_t count = entry_size ? symbols->table->d_size / entry_size : 0;
    if (count > INT_MAX)
        return;
    plan_pages(symbols, count + 1);
    symbols->first = xcalloc(symbols->page_count, sizeof *symbols->first);
    symbols->next = xcalloc(count, sizeof *symbols->next);
    symbols->by_index = xcalloc(count, sizeof *symbols->by_index);
    for (uint32_t index = 1; index < count; index++) {
        GElf_Sym symbol;
        if (!get_code_symbol(symbols, index, &symbol))
            continue;
        uint32_t *first = &symbols->first[page_of(symbols, symbol.st_value)];
        symbols->next[index] = *first;
        *first = index;
        if (symbol.st_size > symbols->widest)
            symbols->widest = symbol.st_size;
    }
}

static struct native_symbols *new_table(struct binary *binary)
{
    struct native_symbols *symbols = xcalloc(1, sizeof *symbols);
    symbols->binary = binary;
    symbols->is_arm = binary->machine == EM_ARM;
    symbols->has_marks =
        symbols->is_arm || binary->machine == EM_AARCH64 || binary->machine == EM_RISCV;
    return symbols;
}

static struct native_symbols *read_locals(struct binary *binary)
{
    struct native_symbols *locals = new_table(binary);
    if (!use_table(locals, binary_debugdata(binary), SHT_SYMTAB)) {
        free(locals);
        return NULL;
    }
    locals->is_complete = false;
    chain_symbols(locals);
    return locals;
}

struct native_symbols *symbols_new(struct binary *binary)
{
    struct native_symbols *symbols = new_table(binary);
    if (use_table(symbols, &binary->file, SHT_SYMTAB) ||
        use_table(symbols, binary_debug_file(binary), SHT_SYMTAB) ||
        use_table(symbols, &binary->file, SHT_DYNSYM))
        chain_symbols(symbols);
    if (!symbols->is_complete)
        symbols->locals = read_locals(binary);
    return symbols;
}

/* The innermost symbol that covers the address; failing that, one with no size just before it. */
static uint32_t find_index(const struct native_symbols *symbols, uint64_t address)
{
    if (address < symbols->base || page_of(symbols, address) >= symbols->page_count)
        return 0;
    GElf_Sym symbol, covering = {0}, nearest = {0};
    uint32_t covering_index = 0, nearest_index = 0;
    for (size_t page = page_of(symbols, address) + 1; page-- > 0 && !covering_index;) {
        for (uint32_t index = symbols->first[page]; index; index = symbols->next[index]) {
            if (!get_code_symbol(symbols, index, &symbol) || symbol.st_value > address)
                continue;
            if (address - symbol.st_value < symbol.st_size &&
                (!covering_index || symbol.st_value > covering.st_value ||
                 (symbol.st_value == covering.st_value && symbol.st_size < covering.st_size))) {
                covering = symbol;
                covering_index = index;
            }
            if (!nearest_index || symbol.st_value > nearest.st_value ||
                (symbol.st_value == nearest.st_value && symbol.st_size > nearest.st_size)) {
                nearest = symbol;
                nearest_index = index;
            }
        }
        uint64_t page_start = symbols->base + ((uint64_t)page << symbols->page_bits);
        if (nearest_index && address - page_start > symbols->widest)
            break;
    }
    if (covering_index)
        return covering_index;
    bool reaches = nearest_index && nearest.st_size == 0 &&
                   address < symbols->sections.items[nearest.st_shndx].end;
    return reaches ? nearest_index : 0;
}

/* A symbol with no size ends at the next one, or with its section. */
static uint64_t implied_size(const struct native_symbols *symbols, const GElf_Sym *sizeless)
{
    uint64_t start = sizeless->st_value, end = symbols->sections.items[sizeless->st_shndx].end;
    for (size_t page = page_of(symbols, start); page <= page_of(symbols, end - 1); page++) {
        for (uint32_t index = symbols->first[page]; index; index = symbols->next[index]) {
            GElf_Sym symbol;
            if (get_code_symbol(symbols, index, &symbol) && symbol.st_value > start &&
                symbol.st_value < end)
                end = symbol.st_value;
        }
    }
    return end - start;
}

char *native_symbol_name(const struct elf_file *file, size_t strings, const GElf_Sym *symbol)
{
    GElf_Shdr header;
    if (!gelf_getshdr(elf_getscn(file->elf, strings), &header) || symbol->st_name >= header.sh_size)
        return NULL;
    off_t offset = (off_t)(header.sh_offset + symbol->st_name);
    for (size_t size = 256; size <= NAME_LIMIT; size *= 16) {
        char *name = xmalloc(size);
        ssize_t got = pread(file->descriptor, name, size, offset);
        if (got > 0 && name[0] != '\0' && memchr(name, '\0', (size_t)got)) {
            *strchrnul(name + 1, '@') = '\0';
            return name;
        }
        free(name);
    }
    return NULL;
}

/* Of several names for one function, users know the exported, plain and short one. */
static size_t obscurity(const GElf_Sym *symbol, const char *name)
{
    size_t is_local = GELF_ST_BIND(symbol->st_info) == STB_LOCAL;
    size_t underscores = strncmp(name, "__", 2) == 0 ? 2 : name[0] == '_';
    return (is_local * 3 + underscores) * NAME_LIMIT + strlen(name);
}

static char *best_name(const struct native_symbols *symbols, const GElf_Sym *target)
{
    char *best = NULL;
    size_t least = SIZE_MAX;
    for (uint32_t index = symbols->first[page_of(symbols, target->st_value)]; index;
         index = symbols->next[index]) {
        GElf_Sym alias;
        if (!get_code_symbol(symbols, index, &alias) || alias.st_value != target->st_value ||
            alias.st_size != target->st_size)
            continue;
        char *name = native_symbol_name(symbols->file, symbols->strings, &alias);
        if (name && obscurity(&alias, name) < least) {
            least = obscurity(&alias, name);
            free(best);
            best = name;
        } else {
            free(name);
        }
    }
    return best;
}

static struct native_symbol *keep(struct native_symbols *symbols, struct native_symbol symbol)
{
    struct native_symbol *kept = xmalloc(sizeof *kept);
    *kept = symbol;
    *vec_push(&symbols->made) = kept;
    return kept;
}

static struct native_symbol *make_symbol(struct native_symbols *symbols, uint32_t index)
{
    struct native_symbol made = {0};
    GElf_Sym symbol;
    if (!get_code_symbol(symbols, index, &symbol) ||
        !binary_offset_of(symbols->binary, symbol.st_value, &made.offset))
        return NULL;
    char *name = best_name(symbols, &symbol);
    if (!name)
        return NULL;
    made.name = native_demangle(name);
    made.size = symbol.st_size ? symbol.st_size : implied_size(symbols, &symbol);
    free(name);
    return keep(symbols, made);
}

struct native_symbol *symbols_find(struct native_symbols *symbols, uint64_t address)
{
    uint32_t index = find_index(symbols, address);
    if (index == 0 && symbols->locals) {
        symbols = symbols->locals;
        index = find_index(symbols, address);
    }
    if (index == 0)
        return NULL;
    if (!symbols->by_index[index])
        symbols->by_index[index] = make_symbol(symbols, index);
    return symbols->by_index[index];
}

bool symbols_are_stripped(const struct native_symbols *symbols)
{
    return !symbols->is_complete && !symbols->locals;
}

static void free_table(struct native_symbols *symbols)
{
    if (!symbols)
        return;
    for (size_t i = 0; i < symbols->made.count; i++) {
        free((char *)symbols->made.items[i]->name);
        free(symbols->made.items[i]);
    }
    free(symbols->made.items);
    free(symbols->sections.items);
    free(symbols->by_index);
    free(symbols->next);
    free(symbols->first);
    free(symbols);
}

void symbols_free(struct native_symbols *symbols)
{
    if (symbols)
        free_table(symbols->locals);
    free_table(symbols);
}
