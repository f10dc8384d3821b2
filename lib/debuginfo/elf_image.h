/* An ELF file for a debugger (System V ABI, "Object Files"), with this machine's word size and byte
 * order. It holds no code, which debuggers read from the process. */
#ifndef JSCOPE_DEBUGINFO_ELF_IMAGE_H
#define JSCOPE_DEBUGINFO_ELF_IMAGE_H

#include "debuginfo/compile_unit.h"

#define JSCOPE_ELF_SECTIONS 9 /* before those of the code */

struct jscope_elf_plan {
    struct jscope_dwarf_sections dwarf;
    const struct jscope_fragment *const *fragments;
    size_t fragment_count;
    size_t text_count;
    size_t offsets[JSCOPE_ELF_SECTIONS], sizes[JSCOPE_ELF_SECTIONS];
    size_t headers_at;
    size_t size;
};

/* Lays out a file for any number of fragments in address order. Gives -ENOMEM also if it would pass
 * 2 GiB. The plan must be freed either way. */
int jscope_elf_plan(struct jscope_elf_plan *plan, const struct jscope_heap *heap,
                    const struct jscope_fragment *const *fragments, size_t count);
void jscope_elf_plan_free(struct jscope_elf_plan *plan);

/* Writes the plan's `size` bytes. */
void jscope_elf_write(void *image, const struct jscope_elf_plan *plan, uint32_t machine);

#endif
