/* The unwinders behind C++ exceptions and backtrace(). A process may hold several, and each
 * registers tables in its own way. None copies a table. We use those that are there, and link in
 * none. */
#ifndef JSCOPE_OS_UNWINDER_H
#define JSCOPE_OS_UNWINDER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct jscope_libgcc {
    void (*add_section)(const void *eh_frame, void *storage);
    void (*add_list)(void *eh_frames, void *storage);
    void *(*remove)(const void *section_or_list);
    const void *(*find)(const void *pc, void *bases); /* may be NULL */
    bool wants_lists; /* up to version 12, which searches its tables one by one */
};

struct jscope_unwinders {
    /* The storage that libgcc needs with each section and each list, in bytes; 0 if no unwinder
     * takes that form. */
    size_t section_storage, list_storage;

    struct jscope_libgcc libgccs[2]; /* one linked into the host, and the shared one */
    size_t libgcc_count;
    void (*add_fde)(const void *fde); /* LLVM's libunwind, or NULL */
    void (*remove_fde)(const void *fde);
    void *library;
};

/* Gives -ENOTSUP if there is none. */
int jscope_unwinders_open(struct jscope_unwinders *unwinders);
void jscope_unwinders_close(struct jscope_unwinders *unwinders);

/* Whether libgcc has an FDE for `address` other than ours, which lies in the `size` bytes at
 * `known`. */
enum jscope_other_fde {
    JSCOPE_FDE_NONE,
    JSCOPE_FDE_OF_FILE,   /* the address is in the code of the program or of a shared library */
    JSCOPE_FDE_REGISTERED /* by someone else in the process */
};

enum jscope_other_fde jscope_unwinders_find_other(const struct jscope_unwinders *unwinders,
                                                  uint64_t address, const void *known, size_t size);

/* A section is one function's .eh_frame, with its terminator. */
void jscope_unwinders_add_section(const struct jscope_unwinders *unwinders, const void *section,
                                  void *storage);
void jscope_unwinders_remove_section(const struct jscope_unwinders *unwinders, const void *section);

/* A list holds sections and then NULL. The low 32 bits of its first pointer must not all be 0.
 * Removal gives true if the list was ever searched, since the thread that did so may still read the
 * storage. */
void jscope_unwinders_add_list(const struct jscope_unwinders *unwinders, const void **list,
                               void *storage);
bool jscope_unwinders_remove_list(const struct jscope_unwinders *unwinders, const void **list);

#endif
