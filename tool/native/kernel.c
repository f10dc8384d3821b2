#include "native/kernel.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/number.h"
#include "linux/kernel.h"
#include "native/binary.h"

#define NOT_CODE UINT32_MAX

static const char other_kernel[] =
    "it was recorded under another kernel or before a restart; report on the machine that "
    "recorded, or record for 30 s or more, so that its names are kept";

struct row {
    struct native_symbol symbol; /* filled in when it is found */
    uint64_t address;
    uint32_t name; /* an offset in `names`, or NOT_CODE */
    bool in_module;
};

struct kernel_symbols {
    const char *problem; /* why none of the running kernel's symbols apply, or NULL */
    uint64_t slide;      /* from recorded addresses to present ones */
    bool same_boot;      /* so modules are where they were */
    VEC(struct row) rows;
    VEC(char) names;
};

static int compare_rows(const void *left_item, const void *right_item)
{
    const struct row *left = left_item, *right = right_item;
    int order = number_compare(left->address, right->address);
    /* Names are stored in the order of the list, so this keeps that order. */
    return order ? order : number_compare(left->name + 1, right->name + 1);
}

/* Lines are "ADDRESS TYPE NAME", with "\t[MODULE]" after those that were loaded later. Gives the
 * address of `anchor`, which is 0 if addresses are hidden. */
static uint64_t read_rows(struct kernel_symbols *kernel, const char *anchor)
{
    FILE *list = fopen("/proc/kallsyms", "re");
    uint64_t anchor_address = 0;
    for (char line[1024], *rest; list && fgets(line, sizeof line, list);) {
        struct row row = {.address = strtoull(line, &rest, 16), .name = NOT_CODE};
        if (strnlen(rest, 4) < 4)
            break;
        char *name = rest + 3;
        size_t length = strcspn(name, "\t\n");
        row.in_module = name[length] == '\t';
        name[length] = '\0';
        if (!anchor_address && strcmp(name, anchor) == 0 && !(anchor_address = row.address))
            break;
        if (strchr("tTwW", rest[1])) {
            row.name = (uint32_t)kernel->names.count;
            vec_reserve(&kernel->names, length + 1);
            memcpy(kernel->names.items + row.name, name, length + 1);
            kernel->names.count += length + 1;
        }
        *vec_push(&kernel->rows) = row;
    }
    if (list)
        (void)fclose(list);
    if (anchor_address)
        qsort(kernel->rows.items, kernel->rows.count, sizeof(struct row), compare_rows);
    return anchor_address;
}

static bool booted_before(int64_t moment)
{
    struct timespec uptime;
    return clock_gettime(CLOCK_BOOTTIME, &uptime) == 0 && time(NULL) - uptime.tv_sec <= moment;
}

struct kernel_symbols *kernel_symbols_new(const struct native_origin *origin,
                                          const struct native_file *wanted, const char *anchor,
                                          uint64_t anchor_address)
{
    struct kernel_symbols *kernel = xcalloc(1, sizeof *kernel);
    uint8_t id[NATIVE_BUILD_ID_MAX];
    bool has_id = wanted->build_id_size > 0;
    if (has_id ? !native_same_build_id(wanted, id, kernel_build_id(id, sizeof id))
               : !native_same_release(origin)) {
        kernel->problem = other_kernel;
        return kernel;
    }
    uint64_t present = read_rows(kernel, anchor ? anchor : "_stext");
    kernel->slide = anchor ? present - anchor_address : 0;
    kernel->same_boot = kernel->slide == 0 && booted_before(origin->finished);
    /* Each boot may put the kernel at another address, which only an anchor makes up for. */
    bool is_placed = anchor && (has_id || kernel->slide == 0);
    if (present == 0)
        kernel->problem = "/proc/kallsyms hides its addresses; run the report as root";
    else if (!is_placed && !kernel->same_boot)
        kernel->problem = other_kernel;
    return kernel;
}

/* The last of several names at one address is the function's; earlier ones mark sections. */
struct native_symbol *kernel_symbols_find(struct kernel_symbols *kernel, uint64_t address)
{
    size_t low = 0, high = kernel->problem ? 0 : kernel->rows.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (kernel->rows.items[middle].address <= address + kernel->slide)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == 0 || low == kernel->rows.count)
        return NULL;
    struct row *row = &kernel->rows.items[low - 1];
    /* A symbol ends where the next begins, which says nothing if that is in another region. */
    if (row->name == NOT_CODE || row->in_module != row[1].in_module ||
        row[1].address - row->address > UINT32_MAX || (row->in_module && !kernel->same_boot))
        return NULL;
    row->symbol.name = kernel->names.items + row->name;
    row->symbol.offset = row->address - kernel->slide;
    row->symbol.size = row[1].address - row->address;
    return &row->symbol;
}

const char *kernel_symbols_problem(const struct kernel_symbols *kernel)
{
    return kernel->problem ? kernel->problem
                           : "the code is in a module or BPF program that is no longer at that "
                             "address; record for 30 s or more, so that its names are kept";
}

void kernel_symbols_free(struct kernel_symbols *kernel)
{
    if (!kernel)
        return;
    free(kernel->rows.items);
    free(kernel->names.items);
    free(kernel);
}
