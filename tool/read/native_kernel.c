/* Names kernel code from /proc/kallsyms, if the recording is from the running kernel.
 *
 * The kernel takes tens of milliseconds to write that list. Its own symbols come first and in
 * order, so we read only as far as the highest address that is asked for. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "read/native_image.h"

struct kernel_symbol {
    uint64_t address;
    uint32_t name; /* an offset into the names */
    bool is_code;
    struct native_symbol *made;
};

struct native_kallsyms {
    FILE *list; /* NULL once it has ended */
    char *line;
    size_t line_capacity;
    VEC(struct kernel_symbol) symbols;
    VEC(char) names;
    size_t built_in; /* how many symbols are the kernel's own; the rest are of modules and BPF */
    uint64_t slide;  /* from recorded addresses to present ones */
    bool same_boot;
};

static bool running_build_id_is(const struct native_file *wanted)
{
    uint8_t notes[4096];
    FILE *file = fopen("/sys/kernel/notes", "re");
    if (!file)
        return false;
    size_t size = fread(notes, 1, sizeof notes, file);
    (void)fclose(file);

    Elf32_Nhdr note;
    for (size_t at = 0; at + sizeof note <= size;) {
        memcpy(&note, notes + at, sizeof note);
        size_t name = at + sizeof note, body = name + ((size_t)note.n_namesz + 3) / 4 * 4;
        at = body + ((size_t)note.n_descsz + 3) / 4 * 4;
        if (at <= size && note.n_type == NT_GNU_BUILD_ID && note.n_namesz == 4 &&
            memcmp(notes + name, "GNU", 4) == 0)
            return native_same_build_id(wanted, notes + body, note.n_descsz);
    }
    return false;
}

static bool booted_before(int64_t moment)
{
    struct timespec uptime;
    return clock_gettime(CLOCK_BOOTTIME, &uptime) == 0 && time(NULL) - uptime.tv_sec <= moment;
}

static int compare_addresses(const void *left_item, const void *right_item)
{
    const struct kernel_symbol *left = left_item, *right = right_item;
    return (left->address > right->address) - (left->address < right->address);
}

static void end_list(struct native_kallsyms *kallsyms)
{
    size_t loaded = kallsyms->symbols.count - kallsyms->built_in;
    (void)fclose(kallsyms->list);
    kallsyms->list = NULL;
    if (loaded > 0)
        qsort(kallsyms->symbols.items + kallsyms->built_in, loaded, sizeof(struct kernel_symbol),
              compare_addresses);
}

/* Lines are "ADDRESS TYPE NAME", with "\t[MODULE]" after those that were loaded later. */
static const struct kernel_symbol *read_symbol(struct native_kallsyms *kallsyms)
{
    if (!kallsyms->list)
        return NULL;
    char *rest = NULL;
    uint64_t address = 0;
    if (getline(&kallsyms->line, &kallsyms->line_capacity, kallsyms->list) > 0)
        address = strtoull(kallsyms->line, &rest, 16);
    if (!rest || strnlen(rest, 4) < 4) {
        end_list(kallsyms);
        return NULL;
    }
    const char *name = rest + 3;
    size_t length = strcspn(name, "\t\n");
    if (name[length] != '\t' && kallsyms->built_in == kallsyms->symbols.count)
        kallsyms->built_in++;

    struct kernel_symbol *symbol = vec_push(&kallsyms->symbols);
    *symbol = (struct kernel_symbol){.address = address,
                                     .name = (uint32_t)kallsyms->names.count,
                                     .is_code = strchr("tTwW", rest[1]) != NULL};
    vec_reserve(&kallsyms->names, length + 1);
    memcpy(kallsyms->names.items + symbol->name, name, length);
    kallsyms->names.items[symbol->name + length] = '\0';
    kallsyms->names.count += length + 1;
    return symbol;
}

/* Gives NULL, or why the list cannot be used. */
static const char *open_list(struct native_kallsyms *kallsyms, const struct native_image *image)
{
    static const char other[] = "it was recorded under another kernel or before a restart; "
                                "record again";
    static const char hidden[] = "/proc/kallsyms hides its addresses; run the report as root";
    bool has_id = image->wanted.build_id_size > 0;
    if (has_id ? !running_build_id_is(&image->wanted) : !native_same_release(image->set))
        return other;
    kallsyms->list = fopen("/proc/kallsyms", "re");
    if (!kallsyms->list)
        return hidden;

    const char *anchor = image->anchor ? image->anchor : "_stext";
    const struct kernel_symbol *symbol = read_symbol(kallsyms);
    while (symbol && strcmp(kallsyms->names.items + symbol->name, anchor) != 0)
        symbol = read_symbol(kallsyms);
    if (!symbol || symbol->address == 0)
        return hidden;
    if (image->anchor)
        kallsyms->slide = symbol->address - image->anchor_address;
    kallsyms->same_boot = kallsyms->slide == 0 && booted_before(image->set->finished);
    /* Each boot may put the kernel at another address, which only an anchor makes up for. */
    bool is_placed = image->anchor && (has_id || kallsyms->slide == 0);
    return is_placed || kallsyms->same_boot ? NULL : other;
}

/* The last of several names at one address is the function's; earlier ones mark sections. */
static struct kernel_symbol *find(struct kernel_symbol *symbols, size_t count, uint64_t address)
{
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (symbols[middle].address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low > 0 && low < count && symbols[low - 1].is_code ? &symbols[low - 1] : NULL;
}

static struct kernel_symbol *read_and_find(struct native_kallsyms *kallsyms, uint64_t address)
{
    while (kallsyms->list && (kallsyms->built_in < kallsyms->symbols.count ||
                              kallsyms->symbols.items[kallsyms->built_in - 1].address <= address))
        (void)read_symbol(kallsyms);
    struct kernel_symbol *symbol = find(kallsyms->symbols.items, kallsyms->built_in, address);
    if (symbol || !kallsyms->same_boot)
        return symbol;
    while (kallsyms->list)
        (void)read_symbol(kallsyms);
    return find(kallsyms->symbols.items + kallsyms->built_in,
                kallsyms->symbols.count - kallsyms->built_in, address);
}

struct native_symbol *native_kernel_symbol_at(struct native_image *image, uint64_t address)
{
    if (!image->kallsyms) {
        image->kallsyms = xcalloc(1, sizeof *image->kallsyms);
        const char *problem = open_list(image->kallsyms, image);
        image->problem = problem ? xstrdup(problem) : NULL;
    }
    struct native_kallsyms *kallsyms = image->kallsyms;
    if (image->problem || kallsyms->built_in == 0)
        return NULL;
    struct kernel_symbol *symbol = read_and_find(kallsyms, address + kallsyms->slide);
    if (symbol && !symbol->made) {
        symbol->made = xmalloc(sizeof *symbol->made);
        *symbol->made = (struct native_symbol){
            .name = xstrdup(kallsyms->names.items + symbol->name),
            .offset = symbol->address - kallsyms->slide,
            .size = symbol[1].address - symbol->address,
        };
    }
    return symbol ? symbol->made : NULL;
}

void native_kallsyms_free(struct native_kallsyms *kallsyms)
{
    if (!kallsyms)
        return;
    if (kallsyms->list)
        (void)fclose(kallsyms->list);
    for (size_t i = 0; i < kallsyms->symbols.count; i++) {
        struct native_symbol *made = kallsyms->symbols.items[i].made;
        if (made)
            free((char *)made->name);
        free(made);
    }
    free(kallsyms->symbols.items);
    free(kallsyms->names.items);
    free(kallsyms->line);
    free(kallsyms);
}
