#include "native/kallsyms.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "linux/kernel.h"

#define CACHE_FORMAT "jitscope-ksym-1"
#define SYMBOL_NAME_MAX 1024
#define NOT_CODE UINT32_MAX

struct row {
    uint32_t offset; /* from the table's base */
    uint32_t name;   /* an offset into the names, or NOT_CODE */
};

struct symbol_table {
    uint64_t base;
    VEC(struct row) rows;
};

struct kallsyms {
    struct symbol_table own, modules;
    bool listed; /* the whole list has been read, so `names` is in use */
    VEC(char) names;
    int cache;      /* otherwise names are read from this file, */
    off_t names_at; /* starting here */
};

/* Then come the rows and the names. */
struct cache_header {
    char format[16];
    uint8_t build_id[NATIVE_BUILD_ID_MAX];
    uint32_t row_count, names_size;
};

struct entry {
    uint64_t address;
    char type;
    const char *name;
    bool in_module;
    char line[SYMBOL_NAME_MAX];
};

struct native_file kallsyms_identity(void)
{
    struct native_file kernel = {0};
    kernel.build_id_size = kernel_build_id(kernel.build_id, sizeof kernel.build_id);
    return kernel;
}

/* Lines are "ADDRESS TYPE NAME", with "\t[MODULE]" after those that were loaded later. */
static bool read_entry(FILE *list, struct entry *entry)
{
    char *rest;
    if (!list || !fgets(entry->line, sizeof entry->line, list))
        return false;
    entry->address = strtoull(entry->line, &rest, 16);
    if (strnlen(rest, 4) < 4)
        return false;
    char *end = rest + 3 + strcspn(rest + 3, "\t\n");
    entry->type = rest[1];
    entry->name = rest + 3;
    entry->in_module = *end == '\t';
    *end = '\0';
    return true;
}

uint64_t kallsyms_address_of(const char *name)
{
    FILE *list = fopen("/proc/kallsyms", "re");
    struct entry entry;
    bool found = false;
    while (!found && read_entry(list, &entry))
        found = strcmp(entry.name, name) == 0;
    if (list)
        (void)fclose(list);
    return found ? entry.address : 0;
}

static int compare_rows(const void *left_item, const void *right_item)
{
    const struct row *left = left_item, *right = right_item;
    return (left->offset > right->offset) - (left->offset < right->offset);
}

/* The kernel's own symbols are listed in order. */
static void read_list(struct kallsyms *kallsyms)
{
    FILE *list = fopen("/proc/kallsyms", "re");
    struct entry entry;
    kallsyms->listed = true;
    kallsyms->own.rows.count = 0;
    while (read_entry(list, &entry)) {
        struct symbol_table *table = entry.in_module ? &kallsyms->modules : &kallsyms->own;
        if (entry.address - table->base > UINT32_MAX)
            continue;
        struct row row = {(uint32_t)(entry.address - table->base), NOT_CODE};
        if (strchr("tTwW", entry.type)) {
            size_t size = strlen(entry.name) + 1;
            row.name = (uint32_t)kallsyms->names.count;
            vec_reserve(&kallsyms->names, size);
            memcpy(kallsyms->names.items + row.name, entry.name, size);
            kallsyms->names.count += size;
        }
        *vec_push(&table->rows) = row;
    }
    if (list)
        (void)fclose(list);
    if (kallsyms->modules.rows.count > 0)
        qsort(kallsyms->modules.rows.items, kallsyms->modules.rows.count, sizeof(struct row),
              compare_rows);
}

/* NULL unless the user has a cache folder of their own, which under sudo they may not. */
static char *cache_folder(void)
{
    const char *chosen = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    char *root = chosen && *chosen ? xstrdup(chosen) : xformat("%s/.cache", home ? home : "");
    struct stat status;
    bool usable = root[0] == '/' && stat(root, &status) == 0 && status.st_uid == geteuid();
    char *folder = usable ? xformat("%s/jitscope", root) : NULL;
    free(root);
    return folder;
}

static bool load_cache(struct kallsyms *kallsyms, const char *path,
                       const struct cache_header *wanted)
{
    struct cache_header header;
    struct stat status;
    int cache = kallsyms->cache = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW);
    if (cache < 0 || fstat(cache, &status) != 0 || status.st_uid != geteuid() ||
        read(cache, &header, sizeof header) != sizeof header ||
        memcmp(&header, wanted, offsetof(struct cache_header, row_count)) != 0)
        return false;
    size_t size = header.row_count * sizeof(struct row);
    kallsyms->names_at = (off_t)(sizeof header + size);
    if (status.st_size != kallsyms->names_at + header.names_size)
        return false;
    vec_reserve(&kallsyms->own.rows, header.row_count);
    kallsyms->own.rows.count = header.row_count;
    return read(cache, kallsyms->own.rows.items, size) == (ssize_t)size;
}

/* A failure only costs time. */
static void save_cache(const struct kallsyms *kallsyms, const char *path,
                       struct cache_header header)
{
    char *temporary = xformat("%s.XXXXXX", path);
    size_t size = kallsyms->own.rows.count * sizeof(struct row);
    header.row_count = (uint32_t)kallsyms->own.rows.count;
    header.names_size = (uint32_t)kallsyms->names.count;
    int file = size > 0 ? mkostemp(temporary, O_CLOEXEC) : -1;
    if (file >= 0) {
        bool written = write(file, &header, sizeof header) == sizeof header &&
                       write(file, kallsyms->own.rows.items, size) == (ssize_t)size &&
                       write(file, kallsyms->names.items, header.names_size) == header.names_size;
        if (close(file) != 0 || !written || rename(temporary, path) != 0)
            (void)unlink(temporary);
    }
    free(temporary);
}

struct kallsyms *kallsyms_new(void)
{
    struct kallsyms *kallsyms = xcalloc(1, sizeof *kallsyms);
    kallsyms->cache = -1;
    kallsyms->own.base = kallsyms_address_of("_stext");
    /* Modules lie within reach of a relative call. */
    kallsyms->modules.base = kallsyms->own.base - (UINT64_C(1) << 31);

    struct native_file kernel = kallsyms_identity();
    struct cache_header header = {.format = CACHE_FORMAT};
    memcpy(header.build_id, kernel.build_id, sizeof header.build_id);
    char *folder = kernel.build_id_size > 0 && kallsyms->own.base != 0 ? cache_folder() : NULL;
    char *path = folder ? xformat("%s/kernel-symbols", folder) : NULL;
    if (!path || !load_cache(kallsyms, path, &header)) {
        read_list(kallsyms);
        if (path) {
            (void)mkdir(folder, 0700);
            save_cache(kallsyms, path, header);
        }
    }
    free(path);
    free(folder);
    return kallsyms;
}

void kallsyms_free(struct kallsyms *kallsyms)
{
    if (!kallsyms)
        return;
    if (kallsyms->cache >= 0)
        (void)close(kallsyms->cache);
    free(kallsyms->names.items);
    free(kallsyms->modules.rows.items);
    free(kallsyms->own.rows.items);
    free(kallsyms);
}

/* The last of several names at one address is the function's; earlier ones mark sections. */
static const struct row *find_row(const struct symbol_table *table, uint64_t address)
{
    size_t low = 0, high = table->rows.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (table->rows.items[middle].offset <= address - table->base)
            low = middle + 1;
        else
            high = middle;
    }
    return low > 0 && low < table->rows.count ? &table->rows.items[low - 1] : NULL;
}

char *kallsyms_find(struct kallsyms *kallsyms, uint64_t address, bool with_modules, uint64_t *start,
                    uint64_t *size)
{
    const struct symbol_table *table = &kallsyms->own;
    const struct row *row = find_row(table, address);
    if (!row && with_modules && address - kallsyms->modules.base <= UINT32_MAX) {
        if (!kallsyms->listed)
            read_list(kallsyms);
        table = &kallsyms->modules;
        row = find_row(table, address);
    }
    if (!row || row->name == NOT_CODE)
        return NULL;
    *start = table->base + row->offset;
    *size = row[1].offset - row->offset;
    if (kallsyms->listed)
        return xstrdup(kallsyms->names.items + row->name);
    char name[SYMBOL_NAME_MAX];
    ssize_t got = pread(kallsyms->cache, name, sizeof name, kallsyms->names_at + row->name);
    return got > 0 ? xstrndup(name, (size_t)got) : NULL;
}
