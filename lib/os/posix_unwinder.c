#include "os/platform.h"

#ifndef _WIN32

#include "os/unwinder.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdint.h>
#include <string.h>
#ifndef __APPLE__
#include <link.h>
#endif

/* libgcc's `struct object` has six or seven words. The first is all ones until the table is
 * searched, and up to version 12 one of the last links it to the next table. */
#define UNWINDER_STORAGE_WORDS 8u
#define UNWINDER_STORAGE (UNWINDER_STORAGE_WORDS * sizeof(uintptr_t))
#define UNWINDER_FIRST_LINK_WORD 5u

#if defined(__APPLE__)

void __register_frame(const void *fde);
void __deregister_frame(const void *fde);

static void unwinder_find(struct jscope_unwinders *unwinders)
{
    unwinders->add_fde = __register_frame;
    unwinders->remove_fde = __deregister_frame;
}

static bool unwinder_is_in_file(uintptr_t address)
{
    (void)address;
    return false;
}

#else

#define UNWINDER_OPTIONAL __attribute__((weak, visibility("default")))

UNWINDER_OPTIONAL void __register_frame_info(const void *eh_frame, void *storage);
UNWINDER_OPTIONAL void __register_frame_info_table(void *eh_frames, void *storage);
UNWINDER_OPTIONAL void *__deregister_frame_info(const void *section_or_list);
UNWINDER_OPTIONAL const void *_Unwind_Find_FDE(const void *pc, void *bases);
UNWINDER_OPTIONAL void __unw_add_dynamic_fde(const void *fde);
UNWINDER_OPTIONAL void __unw_remove_dynamic_fde(const void *fde);

/* libgcc has no call that gives its version, so see whether it links a table into a chain. */
static bool unwinder_wants_lists(const struct jscope_libgcc *libgcc)
{
    /* A CIE, an FDE for the first byte of the table itself, and the terminator. */
    uint32_t table[] = {12, 0, 0x01000001, 0x1078, 20, 20, 0, 0, 0, 0, 0};
    const uintptr_t range[] = {(uintptr_t)table, 1};
    memcpy(&table[6], range, sizeof range);

    uintptr_t storage[UNWINDER_STORAGE_WORDS];
    memset(storage, 0xff, sizeof storage);
    libgcc->add_section(table, storage);
    libgcc->remove(table);
    for (size_t i = UNWINDER_FIRST_LINK_WORD; i < UNWINDER_STORAGE_WORDS; i++)
        if (storage[i] != UINTPTR_MAX)
            return true;
    return false;
}

static void unwinder_take(struct jscope_unwinders *unwinders, struct jscope_libgcc libgcc)
{
    if (!libgcc.add_section || !libgcc.add_list || !libgcc.remove ||
        libgcc.remove == unwinders->libgccs[0].remove)
        return;
    libgcc.wants_lists = unwinder_wants_lists(&libgcc);
    *(libgcc.wants_lists ? &unwinders->list_storage : &unwinders->section_storage) +=
        UNWINDER_STORAGE;
    unwinders->libgccs[unwinders->libgcc_count++] = libgcc;
}

/* ISO C has no cast from dlsym's result to a pointer to a function. */
static void unwinder_look_up(void *library, const char *name, void *function)
{
    void *symbol = dlsym(library, name);
    memcpy(function, &symbol, sizeof symbol);
}

/* glibc's backtrace() and thread cancellation load this library, even if the host is plain C. */
static void unwinder_take_shared(struct jscope_unwinders *unwinders)
{
    /* A static program finds no dlopen this way, and so draws no warning from the linker. */
    void *(*load)(const char *name, int flags);
    unwinder_look_up(RTLD_DEFAULT, "dlopen", &load);
    unwinders->library = load ? load("libgcc_s.so.1", RTLD_NOW) : NULL;
    if (!unwinders->library)
        return;
    struct jscope_libgcc shared = {0};
    unwinder_look_up(unwinders->library, "__register_frame_info", &shared.add_section);
    unwinder_look_up(unwinders->library, "__register_frame_info_table", &shared.add_list);
    unwinder_look_up(unwinders->library, "__deregister_frame_info", &shared.remove);
    unwinder_look_up(unwinders->library, "_Unwind_Find_FDE", &shared.find);
    unwinder_take(unwinders, shared);
}

static void unwinder_find(struct jscope_unwinders *unwinders)
{
    /* LLVM's unwinder has a function of that name too, which may read the code at the address. */
    bool has_llvm = __unw_add_dynamic_fde;
    unwinder_take(unwinders, (struct jscope_libgcc){.add_section = __register_frame_info,
                                                    .add_list = __register_frame_info_table,
                                                    .remove = __deregister_frame_info,
                                                    .find = has_llvm ? NULL : _Unwind_Find_FDE});
    unwinder_take_shared(unwinders);
    if (__unw_add_dynamic_fde && __unw_remove_dynamic_fde) {
        unwinders->add_fde = __unw_add_dynamic_fde;
        unwinders->remove_fde = __unw_remove_dynamic_fde;
    }
}

static int unwinder_file_holds(struct dl_phdr_info *file, size_t size, void *address)
{
    (void)size;
    for (size_t i = 0; i < file->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &file->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X) &&
            (uintptr_t)address - file->dlpi_addr - segment->p_vaddr < segment->p_memsz)
            return 1;
    }
    return 0;
}

static bool unwinder_is_in_file(uintptr_t address)
{
    return dl_iterate_phdr(unwinder_file_holds, (void *)address) != 0;
}

#endif

int jscope_unwinders_open(struct jscope_unwinders *unwinders)
{
    *unwinders = (struct jscope_unwinders){0};
    unwinder_find(unwinders);
    return unwinders->libgcc_count || unwinders->add_fde ? 0 : -ENOTSUP;
}

void jscope_unwinders_close(struct jscope_unwinders *unwinders)
{
    if (unwinders->library)
        dlclose(unwinders->library);
    unwinders->library = NULL;
}

enum jscope_other_fde jscope_unwinders_find_other(const struct jscope_unwinders *unwinders,
                                                  uint64_t address, const void *known, size_t size)
{
    for (size_t i = 0; i < unwinders->libgcc_count; i++) {
        const struct jscope_libgcc *libgcc = &unwinders->libgccs[i];
        void *bases[3]; /* a struct dwarf_eh_bases */
        const void *fde = libgcc->find ? libgcc->find((void *)(uintptr_t)address, bases) : NULL;
        if (fde && (uintptr_t)fde - (uintptr_t)known >= size)
            return unwinder_is_in_file((uintptr_t)address) ? JSCOPE_FDE_OF_FILE
                                                           : JSCOPE_FDE_REGISTERED;
    }
    return JSCOPE_FDE_NONE;
}

void jscope_unwinders_add_section(const struct jscope_unwinders *unwinders, const void *section,
                                  void *storage)
{
    unsigned char *next = storage;
    for (size_t i = 0; i < unwinders->libgcc_count; i++) {
        if (!unwinders->libgccs[i].wants_lists) {
            unwinders->libgccs[i].add_section(section, next);
            next += UNWINDER_STORAGE;
        }
    }
}

void jscope_unwinders_remove_section(const struct jscope_unwinders *unwinders, const void *section)
{
    for (size_t i = 0; i < unwinders->libgcc_count; i++)
        if (!unwinders->libgccs[i].wants_lists)
            unwinders->libgccs[i].remove(section);
}

void jscope_unwinders_add_list(const struct jscope_unwinders *unwinders, const void **list,
                               void *storage)
{
    unsigned char *next = storage;
    for (size_t i = 0; i < unwinders->libgcc_count; i++) {
        if (unwinders->libgccs[i].wants_lists) {
            unwinders->libgccs[i].add_list(list, next);
            next += UNWINDER_STORAGE;
        }
    }
}

bool jscope_unwinders_remove_list(const struct jscope_unwinders *unwinders, const void **list)
{
    bool was_searched = false;
    for (size_t i = 0; i < unwinders->libgcc_count; i++) {
        if (unwinders->libgccs[i].wants_lists) {
            const uintptr_t *storage = unwinders->libgccs[i].remove(list);
            was_searched |= storage && storage[0] != UINTPTR_MAX;
        }
    }
    return was_searched;
}

#endif
