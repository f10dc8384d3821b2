/* The file is ET_EXEC, so all addresses are absolute. Only code sections are allocated: GDB slows
 * down badly if others pile up at address 0. A hole of a page or more starts a new code section,
 * since GDB ignores sections that overlap, and another module may be mapped there. */
#include "debuginfo/elf_image.h"

#include <errno.h>
#include <stdbool.h>

#include "debuginfo/function.h"

#define ELF_IMAGE_WORD sizeof(uintptr_t)
#define ELF_IMAGE_HEADER_SIZE (40 + 3 * ELF_IMAGE_WORD)
#define ELF_IMAGE_SECTION_SIZE (16 + 6 * ELF_IMAGE_WORD)
#define ELF_IMAGE_SYMBOL_SIZE (8 + 2 * ELF_IMAGE_WORD)
#define ELF_IMAGE_PAGE 4096u
#define ELF_IMAGE_MAX_TEXTS 65000u /* section numbers have 16 bits */

enum elf_image_section {
    ELF_IMAGE_NONE,
    ELF_IMAGE_SYMBOLS,
    ELF_IMAGE_FRAMES,
    ELF_IMAGE_NAMES,
    ELF_IMAGE_LINES,
    ELF_IMAGE_RANGES,
    ELF_IMAGE_INFO,
    ELF_IMAGE_ABBREVIATIONS,
    ELF_IMAGE_SECTION_NAMES,
    ELF_IMAGE_TEXT
};

enum elf_image_type {
    ELF_IMAGE_PROGBITS = 1,
    ELF_IMAGE_SYMTAB = 2,
    ELF_IMAGE_STRTAB = 3,
    ELF_IMAGE_NOBITS = 8
};

/* In the order of the sections. */
static const char elf_image_names[] = "\0.symtab\0.eh_frame\0.strtab\0.debug_line\0.debug_ranges\0"
                                      ".debug_info\0.debug_abbrev\0.shstrtab\0.text";

struct elf_image_header {
    uint8_t identity[16];
    uint16_t type, machine;
    uint32_t version;
    uintptr_t entry, segments_at, sections_at;
    uint32_t flags;
    uint16_t size, segment_size, segment_count, section_size, section_count, section_names;
};

struct elf_image_section_header {
    uint32_t name, type;
    uintptr_t flags, address, offset, size;
    uint32_t link, info;
    uintptr_t alignment, entry_size;
};

_Static_assert(sizeof(struct elf_image_header) == ELF_IMAGE_HEADER_SIZE, "no padding");
_Static_assert(sizeof(struct elf_image_section_header) == ELF_IMAGE_SECTION_SIZE, "no padding");

static bool elf_image_starts_text(const struct jscope_elf_plan *plan, size_t fragment, size_t texts)
{
    if (fragment == 0)
        return true;
    uint64_t last =
        plan->fragments[fragment - 1]->start + plan->fragments[fragment - 1]->length - 1;
    return texts < ELF_IMAGE_MAX_TEXTS &&
           plan->fragments[fragment]->start / ELF_IMAGE_PAGE > last / ELF_IMAGE_PAGE + 1;
}

int jscope_elf_plan(struct jscope_elf_plan *plan, const struct jscope_heap *heap,
                    const struct jscope_fragment *const *fragments, size_t count)
{
    struct jscope_buf empty = {.heap = heap};
    *plan = (struct jscope_elf_plan){
        .dwarf = {empty, empty, empty}, .fragments = fragments, .fragment_count = count};
    jscope_compile_units_put(&plan->dwarf, fragments, count);
    if (plan->dwarf.lines.error || plan->dwarf.ranges.error || plan->dwarf.info.error)
        return -ENOMEM;

    uint64_t sizes[JSCOPE_ELF_SECTIONS] = {
        [ELF_IMAGE_SYMBOLS] = ((uint64_t)count + 1) * ELF_IMAGE_SYMBOL_SIZE,
        [ELF_IMAGE_FRAMES] = sizeof(uint32_t), /* the terminator */
        [ELF_IMAGE_NAMES] = 1,
        [ELF_IMAGE_LINES] = plan->dwarf.lines.size,
        [ELF_IMAGE_RANGES] = plan->dwarf.ranges.size,
        [ELF_IMAGE_INFO] = plan->dwarf.info.size,
        [ELF_IMAGE_ABBREVIATIONS] = jscope_function_abbreviations().size,
        [ELF_IMAGE_SECTION_NAMES] = sizeof elf_image_names,
    };
    for (size_t i = 0; i < count; i++) {
        plan->text_count += elf_image_starts_text(plan, i, plan->text_count);
        sizes[ELF_IMAGE_NAMES] += jscope_fragment_part(fragments[i], JSCOPE_FRAGMENT_NAME).size;
        sizes[ELF_IMAGE_FRAMES] += jscope_fragment_part(fragments[i], JSCOPE_FRAGMENT_FRAMES).size;
    }

    plan->headers_at = ELF_IMAGE_HEADER_SIZE;
    uint64_t at = plan->headers_at + (ELF_IMAGE_TEXT + plan->text_count) * ELF_IMAGE_SECTION_SIZE;
    for (size_t section = ELF_IMAGE_SYMBOLS; section < ELF_IMAGE_TEXT; section++) {
        plan->offsets[section] = (size_t)at;
        plan->sizes[section] = (size_t)sizes[section];
        at += sizes[section];
    }
    plan->size = (size_t)at;
    return at <= INT32_MAX ? 0 : -ENOMEM;
}

void jscope_elf_plan_free(struct jscope_elf_plan *plan)
{
    jscope_buf_free(&plan->dwarf.lines);
    jscope_buf_free(&plan->dwarf.ranges);
    jscope_buf_free(&plan->dwarf.info);
}

static void elf_image_put_header(unsigned char *image, const struct jscope_elf_plan *plan,
                                 uint32_t machine)
{
    const uint16_t one = 1;
    uint8_t byte_order = *(const uint8_t *)&one ? 1 : 2;
    struct elf_image_header header = {
        .identity = {0x7f, 'E', 'L', 'F', ELF_IMAGE_WORD / 4, byte_order, 1},
        .type = 2, /* ET_EXEC */
        .machine = (uint16_t)machine,
        .version = 1,
        .sections_at = plan->headers_at,
        .size = sizeof header,
        .section_size = ELF_IMAGE_SECTION_SIZE,
        .section_count = (uint16_t)(ELF_IMAGE_TEXT + plan->text_count),
        .section_names = ELF_IMAGE_SECTION_NAMES,
    };
    memcpy(image, &header, sizeof header);
}

static void elf_image_put_section(unsigned char *image, const struct jscope_elf_plan *plan,
                                  size_t section, const struct elf_image_section_header *header)
{
    memcpy(image + plan->headers_at + section * sizeof *header, header, sizeof *header);
}

static void elf_image_put_fixed_sections(unsigned char *image, const struct jscope_elf_plan *plan)
{
    const void *const contents[JSCOPE_ELF_SECTIONS] = {
        [ELF_IMAGE_LINES] = plan->dwarf.lines.data,
        [ELF_IMAGE_RANGES] = plan->dwarf.ranges.data,
        [ELF_IMAGE_INFO] = plan->dwarf.info.data,
        [ELF_IMAGE_ABBREVIATIONS] = jscope_function_abbreviations().data,
        [ELF_IMAGE_SECTION_NAMES] = elf_image_names,
    };
    elf_image_put_section(image, plan, ELF_IMAGE_NONE, &(struct elf_image_section_header){0});
    size_t name = 1;
    for (size_t section = ELF_IMAGE_SYMBOLS; section < ELF_IMAGE_TEXT; section++) {
        struct elf_image_section_header header = {.name = (uint32_t)name,
                                                  .type = ELF_IMAGE_PROGBITS,
                                                  .offset = plan->offsets[section],
                                                  .size = plan->sizes[section],
                                                  .alignment = 1};
        if (section == ELF_IMAGE_NAMES || section == ELF_IMAGE_SECTION_NAMES)
            header.type = ELF_IMAGE_STRTAB;
        if (section == ELF_IMAGE_SYMBOLS) {
            header.type = ELF_IMAGE_SYMTAB;
            header.link = ELF_IMAGE_NAMES;
            header.info = 1; /* the first global symbol */
            header.entry_size = ELF_IMAGE_SYMBOL_SIZE;
        }
        elf_image_put_section(image, plan, section, &header);
        if (contents[section])
            memcpy(image + plan->offsets[section], contents[section], plan->sizes[section]);
        name += strlen(elf_image_names + name) + 1;
    }
}

static void elf_image_put_symbol(unsigned char *to, const struct jscope_fragment *fragment,
                                 uint32_t name, uint16_t section)
{
    const struct {
        uint8_t info, other;
        uint16_t section;
    } kind = {0x12, 0, section}; /* a global function */
    const uintptr_t extent[] = {(uintptr_t)fragment->start, (uintptr_t)fragment->length};
    bool extent_is_last = ELF_IMAGE_WORD == 8;
    memcpy(to, &name, sizeof name);
    memcpy(to + sizeof name + (extent_is_last ? 0 : sizeof extent), &kind, sizeof kind);
    memcpy(to + sizeof name + (extent_is_last ? sizeof kind : 0), extent, sizeof extent);
}

/* Gives the place after it. */
static unsigned char *elf_image_put_part(unsigned char *to, const struct jscope_fragment *fragment,
                                         enum jscope_fragment_part which)
{
    struct jitscope_part part = jscope_fragment_part(fragment, which);
    memcpy(to, part.data, part.size);
    return to + part.size;
}

void jscope_elf_write(void *memory, const struct jscope_elf_plan *plan, uint32_t machine)
{
    unsigned char *image = memory, *symbols = image + plan->offsets[ELF_IMAGE_SYMBOLS];
    elf_image_put_header(image, plan, machine);
    elf_image_put_fixed_sections(image, plan);
    memset(symbols, 0, ELF_IMAGE_SYMBOL_SIZE);

    unsigned char *names = image + plan->offsets[ELF_IMAGE_NAMES], *name = names;
    unsigned char *frames = image + plan->offsets[ELF_IMAGE_FRAMES];
    *name++ = 0;
    size_t texts = 0;
    struct elf_image_section_header text = {.name = sizeof elf_image_names - sizeof ".text",
                                            .type = ELF_IMAGE_NOBITS,
                                            .flags = 0x6, /* allocated and executable */
                                            .alignment = 1};
    for (size_t i = 0; i < plan->fragment_count; i++) {
        const struct jscope_fragment *fragment = plan->fragments[i];
        if (elf_image_starts_text(plan, i, texts)) {
            text.address = (uintptr_t)fragment->start;
            texts++;
        }
        size_t section = ELF_IMAGE_TEXT + texts - 1;
        text.size = (uintptr_t)(fragment->start + fragment->length) - text.address;
        elf_image_put_section(image, plan, section, &text);
        elf_image_put_symbol(symbols + (i + 1) * ELF_IMAGE_SYMBOL_SIZE, fragment,
                             (uint32_t)(name - names), (uint16_t)section);
        name = elf_image_put_part(name, fragment, JSCOPE_FRAGMENT_NAME);
        frames = elf_image_put_part(frames, fragment, JSCOPE_FRAGMENT_FRAMES);
    }
    memset(frames, 0, sizeof(uint32_t));
}
