#include "runtime/gdb_list.h"

#include <elf.h>
#include <errno.h>
#include <gelf.h>
#include <stdlib.h>
#include <string.h>

#include "base/number_map.h"
#include "base/range_map.h"
#include "native/symbols.h"

enum {
    MAX_OBJECTS = 1 << 16,
    MAX_FUNCTIONS = 1 << 20,
    MAX_OBJECT_BYTES = 64 << 20,
    MAX_BYTES_AT_ONCE = 128 << 20, /* of new objects; the rest wait for the next reading */
    MAX_CODE_BYTES = 16 << 20,
    MAX_NAME = 4096,
    OBJECTS_A_TICK = 256 /* a long list is read again only after this share of ticks */
};

/* The layouts of a 64-bit process. */
struct descriptor {
    uint32_t version, action;
    uint64_t changed_entry, first_entry;
};

struct entry {
    uint64_t next, previous, object, size;
};

struct function {
    struct range range;
    struct gdb_list *list;
    uint64_t entry, object_id;
    uint64_t symbol_address, name_address; /* in the process's copy of the object */
    Elf64_Sym symbol;
    uint64_t checked; /* the tick at which it was last seen to be there */
    bool logged;
    char name[];
};

struct gdb_list {
    const struct memory *memory;
    struct code_log *log;
    uint64_t address;
    struct descriptor descriptor; /* when the list was last read */
    struct number_map objects;    /* from an entry's address to object_id(), if it has been read */
    struct range_map functions;
    uint64_t tick, polled, next_reading;
    bool is_behind; /* the list has changed since it was read */
};

/* Never 0. */
static uint64_t object_id(const struct entry *entry)
{
    return (entry->object ^ entry->size << 40) | UINT64_C(1) << 63;
}

/* ---- Objects ---- */

static void add_function(struct gdb_list *list, struct function function, const char *name)
{
    size_t size = strnlen(name, MAX_NAME) + 1;
    uint64_t length = function.symbol.st_size;
    if (size == 1 || size > MAX_NAME || length == 0 || length > MAX_CODE_BYTES ||
        function.range.start > UINT64_MAX - length || list->functions.count >= MAX_FUNCTIONS)
        return;
    struct function *kept = xmalloc(sizeof *kept + size);
    *kept = function;
    kept->range.end = kept->range.start + length;
    kept->checked = list->tick;
    memcpy(kept->name, name, size);
    range_map_add(&list->functions, &kept->range);
}

/* In a relocatable object, the sections' headers hold their addresses in the process. */
static void add_symbols(struct gdb_list *list, Elf *elf, Elf_Scn *section, uint64_t entry_address,
                        const struct entry *entry)
{
    GElf_Ehdr header;
    GElf_Shdr table, strings, home;
    if (!gelf_getehdr(elf, &header) || !gelf_getshdr(section, &table) ||
        table.sh_type != SHT_SYMTAB || !gelf_getshdr(elf_getscn(elf, table.sh_link), &strings))
        return;
    Elf_Data *data = elf_getdata(section, NULL);
    GElf_Sym symbol;
    for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
        const char *name = elf_strptr(elf, table.sh_link, symbol.st_name);
        if (!name || GELF_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx == SHN_UNDEF ||
            !gelf_getshdr(elf_getscn(elf, symbol.st_shndx), &home))
            continue;
        struct function function = {
            .range.start = symbol.st_value + (header.e_type == ET_REL ? home.sh_addr : 0),
            .list = list,
            .entry = entry_address,
            .object_id = object_id(entry),
            .symbol_address = entry->object + table.sh_offset + (uint64_t)i * sizeof symbol,
            .name_address = entry->object + strings.sh_offset + symbol.st_name,
            .symbol = symbol};
        add_function(list, function, name);
    }
}

static void read_object(struct gdb_list *list, uint64_t entry_address, const struct entry *entry)
{
    unsigned char ident[EI_NIDENT];
    if (entry->size < sizeof(Elf64_Ehdr) || entry->size > MAX_OBJECT_BYTES ||
        !memory_read(list->memory, entry->object, ident, sizeof ident) ||
        memcmp(ident, ELFMAG, SELFMAG) != 0 || ident[EI_CLASS] != ELFCLASS64 ||
        ident[EI_DATA] != ELFDATA2LSB)
        return;
    char *bytes = memory_copy(list->memory, entry->object, entry->size);
    Elf *elf = bytes ? elf_memory(bytes, entry->size) : NULL;
    for (Elf_Scn *section = NULL; elf && (section = elf_nextscn(elf, section));)
        add_symbols(list, elf, section, entry_address, entry);
    elf_end(elf);
    free(bytes);
}

/* ---- The list ---- */

static void read_list(struct gdb_list *list)
{
    struct number_map objects = {0};
    VEC(uint64_t) fresh = {0};
    struct entry entry;
    size_t count = 0;
    for (uint64_t at = list->descriptor.first_entry;
         at && count < MAX_OBJECTS && memory_read(list->memory, at, &entry, sizeof entry) &&
         !number_map_set(&objects, at, object_id(&entry));
         at = entry.next, count++)
        if (number_map_get(&list->objects, at) != object_id(&entry))
            *vec_push(&fresh) = at;
    list->is_behind = false;
    /* New entries go to the front, and the newest must win. */
    uint64_t budget = MAX_BYTES_AT_ONCE;
    for (size_t i = fresh.count; i-- > 0;) {
        uint64_t at = fresh.items[i];
        if (!memory_read(list->memory, at, &entry, sizeof entry) || entry.size > MAX_OBJECT_BYTES)
            continue;
        if (entry.size > budget) {
            number_map_set(&objects, at, 0);
            list->is_behind = true;
            continue;
        }
        budget -= entry.size;
        read_object(list, at, &entry);
    }
    free(fresh.items);
    number_map_free(&list->objects);
    list->objects = objects;
    list->next_reading = list->tick + 1 + count / OBJECTS_A_TICK;
}

static void follow(struct gdb_list *list)
{
    struct descriptor now;
    if (list->polled != list->tick) {
        list->polled = list->tick;
        if (!memory_read(list->memory, list->address, &now, sizeof now) || now.version != 1)
            return;
        list->is_behind |= memcmp(&now, &list->descriptor, sizeof now) != 0;
        list->descriptor = now;
    }
    if (list->is_behind && list->tick >= list->next_reading)
        read_list(list);
}

/* An allocator may give a new entry and its object the very addresses of freed ones. */
static bool is_unchanged(const struct gdb_list *list, const struct function *function)
{
    Elf64_Sym symbol;
    char name[MAX_NAME];
    size_t size = strlen(function->name) + 1;
    if (!memory_read(list->memory, function->symbol_address, &symbol, sizeof symbol) ||
        !memory_read(list->memory, function->name_address, name, size))
        return errno == ESRCH; /* the last samples of a process come after its end */
    return memcmp(&symbol, &function->symbol, sizeof symbol) == 0 &&
           memcmp(name, function->name, size) == 0;
}

static struct function *find(struct gdb_list *list, uint64_t address)
{
    follow(list);
    struct function *function = range_map_find(&list->functions, address);
    if (!function || function->checked == list->tick)
        return function;
    bool is_listed = number_map_get(&list->objects, function->entry) == function->object_id;
    if (is_listed && is_unchanged(list, function)) {
        function->checked = list->tick;
        return function;
    }
    if (is_listed) {
        number_map_set(&list->objects, function->entry, 0);
        list->is_behind = true;
    }
    range_map_remove(&list->functions, function->range);
    follow(list);
    return range_map_find(&list->functions, address);
}

/* ---- Logging ---- */

/* numba keeps a version and its options in such tags, as in `hot[abi:v1][abi:c8tJTI...](long)`. */
static void remove_abi_tags(char *name)
{
    for (char *tag = name, *end; (tag = strstr(tag, "[abi:")) && (end = strchr(tag, ']'));)
        memmove(tag, end + 1, strlen(end + 1) + 1);
}

bool gdb_list_log(struct gdb_list *list, uint64_t address)
{
    struct function *function = find(list, address);
    if (!function || function->logged)
        return function != NULL;
    char *plain = native_demangle(function->name);
    if (plain)
        remove_abi_tags(plain);
    struct logged_code code = {
        .start = function->range.start,
        .length = function->symbol.st_size,
        .function = {.symbol = function->name, .name = plain, .tier = plain ? "jit" : NULL}};
    code_log_add(list->log, &code);
    free(plain);
    function->logged = true;
    return true;
}

static void release_function(void *item)
{
    struct function *function = item;
    if (function->logged && function->list->log)
        code_log_remove(function->list->log, function->range.start, function->symbol.st_size);
    free(function);
}

struct gdb_list *gdb_list_new(const struct memory *memory, struct code_log *log,
                              uint64_t descriptor)
{
    elf_version(EV_CURRENT);
    struct gdb_list *list = xmalloc(sizeof *list);
    *list = (struct gdb_list){.memory = memory,
                              .log = log,
                              .address = descriptor,
                              .functions.release = release_function,
                              .tick = 1};
    return list;
}

void gdb_list_free(struct gdb_list *list)
{
    list->log = NULL; /* the names stay good for the last samples */
    range_map_clear(&list->functions);
    number_map_free(&list->objects);
    free(list);
}

void gdb_list_expire(struct gdb_list *list)
{
    list->tick++;
}
