/* Names kernel code, if the recording is from the running kernel. */
#include <search.h>
#include <stdlib.h>
#include <time.h>

#include "native/cfi.h"
#include "native/kallsyms.h"

struct native_kernel {
    struct kallsyms *kallsyms; /* NULL if the image has a problem */
    uint64_t slide;            /* from recorded addresses to present ones */
    bool same_boot;            /* so modules are where they were */
    void *symbols;             /* a tsearch tree of those that were handed out */
};

static bool booted_before(int64_t moment)
{
    struct timespec uptime;
    return clock_gettime(CLOCK_BOOTTIME, &uptime) == 0 && time(NULL) - uptime.tv_sec <= moment;
}

/* Gives NULL, or why the running kernel's symbols cannot be used. */
static const char *place_kernel(struct native_kernel *kernel, const struct native_image *image)
{
    static const char other[] = "it was recorded under another kernel or before a restart; "
                                "record again";
    struct native_file running = kallsyms_identity();
    bool has_id = image->wanted.build_id_size > 0;
    if (has_id ? !native_same_build_id(&image->wanted, running.build_id, running.build_id_size)
               : !native_same_release(image->set))
        return other;
    uint64_t anchor = kallsyms_address_of(image->anchor ? image->anchor : "_stext");
    if (anchor == 0)
        return "/proc/kallsyms hides its addresses; run the report as root";
    if (image->anchor)
        kernel->slide = anchor - image->anchor_address;
    kernel->same_boot = kernel->slide == 0 && booted_before(image->set->finished);
    /* Each boot may put the kernel at another address, which only an anchor makes up for. */
    bool is_placed = image->anchor && (has_id || kernel->slide == 0);
    return is_placed || kernel->same_boot ? NULL : other;
}

/* Ranges that overlap are equal. */
static int compare_ranges(const void *left_item, const void *right_item)
{
    const struct native_symbol *left = left_item, *right = right_item;
    if (left->offset < right->offset)
        return right->offset - left->offset < left->size ? 0 : -1;
    return left->offset - right->offset < right->size ? 0 : 1;
}

struct native_symbol *native_kernel_symbol_at(struct native_image *image, uint64_t address)
{
    if (!image->kernel) {
        image->kernel = xcalloc(1, sizeof *image->kernel);
        const char *problem = place_kernel(image->kernel, image);
        if (problem)
            image->problem = xstrdup(problem);
        else
            image->kernel->kallsyms = kallsyms_new();
    }
    struct native_kernel *kernel = image->kernel;
    struct native_symbol wanted = {.offset = address, .size = 1};
    struct native_symbol **known = tfind(&wanted, &kernel->symbols, compare_ranges);
    if (known || !kernel->kallsyms)
        return known ? *known : NULL;

    wanted.name = kallsyms_find(kernel->kallsyms, address + kernel->slide, kernel->same_boot,
                                &wanted.offset, &wanted.size);
    if (!wanted.name)
        return NULL;
    wanted.offset -= kernel->slide;
    struct native_symbol *symbol = xmalloc(sizeof *symbol);
    *symbol = wanted;
    (void)tsearch(symbol, &kernel->symbols, compare_ranges);
    return symbol;
}

static void free_symbol(void *item)
{
    struct native_symbol *symbol = item;
    free((char *)symbol->name);
    free(symbol);
}

void native_kernel_free(struct native_kernel *kernel)
{
    if (!kernel)
        return;
    tdestroy(kernel->symbols, free_symbol);
    kallsyms_free(kernel->kallsyms);
    free(kernel);
}
