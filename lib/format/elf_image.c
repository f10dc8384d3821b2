/* The file is ET_EXEC, so all addresses are absolute. Only code sections are allocated: GDB slows
 * down badly if others pile up at address 0. A hole of a page or more starts a new code section,
 * since GDB ignores sections that overlap, and another module may be mapped there. */
#include "format/elf_image.h"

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

static const uint8_t elf_image_section_of[JSCOPE_UNIT_LINKS] = {
    [JSCOPE_UNIT_NAME] = ELF_IMAGE_NAMES,  [JSCOPE_UNIT_FRAMES] = ELF_IMAGE_FRAMES,
    [JSCOPE_UNIT_LINES] = ELF_IMAGE_LINES, [JSCOPE_UNIT_RANGES] = ELF_IMAGE_RANGES,
    [JSCOPE_UNIT_INFO] = ELF_IMAGE_INFO,
};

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

static bool elf_image_starts_text(const struct jscope_elf_plan *plan, size_t unit, size_t texts)
{
    if (unit == 0)
        return true;
    uint64_t last = plan->units[unit - 1]->start + plan->units[unit - 1]->length - 1;
    return texts < ELF_IMAGE_MAX_TEXTS &&
           plan->units[unit]->start / ELF_IMAGE_PAGE > last / ELF_IMAGE_PAGE + 1;
}

bool jscope_elf_plan(struct jscope_elf_plan *plan, const struct jscope_unit *const *units,
                     size_t count)
{
    *plan = (struct jscope_elf_plan){.units = units, .unit_count = count};
    uint64_t sizes[JSCOPE_ELF_SECTIONS] = {
        [ELF_IMAGE_SYMBOLS] = ((uint64_t)count + 1) * ELF_IMAGE_SYMBOL_SIZE,
        [ELF_IMAGE_FRAMES] = sizeof(uint32_t), /* the terminator */
        [ELF_IMAGE_NAMES] = 1,
        [ELF_IMAGE_ABBREVIATIONS] = jscope_unit_abbreviations().size,
        [ELF_IMAGE_SECTION_NAMES] = sizeof elf_image_names,
    };
    for (size_t i = 0; i < count; i++) {
        plan->text_count += elf_image_starts_text(plan, i, plan->text_count);
        for (size_t part = 0; part < JSCOPE_UNIT_LINKS; part++)
            sizes[elf_image_section_of[part]] += units[i]->sizes[part];
    }

    plan->headers_at = ELF_IMAGE_HEADER_SIZE;
    uint64_t at = plan->headers_at + (ELF_IMAGE_TEXT + plan->text_count) * ELF_IMAGE_SECTION_SIZE;
    for (size_t section = ELF_IMAGE_SYMBOLS; section < ELF_IMAGE_TEXT; section++) {
        plan->offsets[section] = (size_t)at;
        plan->sizes[section] = (size_t)sizes[section];
        at += sizes[section];
    }
    plan->size = (size_t)at;
    return at <= INT32_MAX;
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
        name += strlen(elf_image_names + name) + 1;
    }
    struct jitscope_part abbreviations = jscope_unit_abbreviations();
    memcpy(image + plan->offsets[ELF_IMAGE_ABBREVIATIONS], abbreviations.data, abbreviations.size);
    memcpy(image + plan->offsets[ELF_IMAGE_SECTION_NAMES], elf_image_names, sizeof elf_image_names);
}

static void elf_image_put_symbol(unsigned char *to, const struct jscope_unit *unit, uint32_t name,
                                 uint16_t section)
{
    const struct {
        uint8_t info, other;
        uint16_t section;
    } kind = {0x12, 0, section}; /* a global function */
    const uintptr_t extent[] = {(uintptr_t)unit->start, (uintptr_t)unit->length};
    bool extent_is_last = ELF_IMAGE_WORD == 8;
    memcpy(to, &name, sizeof name);
    memcpy(to + sizeof name + (extent_is_last ? 0 : sizeof extent), &kind, sizeof kind);
    memcpy(to + sizeof name + (extent_is_last ? sizeof kind : 0), extent, sizeof extent);
}

static void elf_image_shift(unsigned char *link, size_t distance)
{
    uint32_t offset;
    memcpy(&offset, link, sizeof offset);
    offset += (uint32_t)distance;
    memcpy(link, &offset, sizeof offset);
}

/* Appends a unit's parts to their sections, of which `used` bytes are written so far. */
static void elf_image_put_unit(unsigned char *image, const struct jscope_elf_plan *plan,
                               const struct jscope_unit *unit, size_t *used)
{
    unsigned char *info = image + plan->offsets[ELF_IMAGE_INFO] + used[ELF_IMAGE_INFO];
    size_t lines_at = used[ELF_IMAGE_LINES], ranges_at = used[ELF_IMAGE_RANGES];
    const unsigned char *from = (const unsigned char *)(unit + 1);
    for (size_t part = 0; part < JSCOPE_UNIT_LINKS; from += unit->sizes[part++]) {
        size_t section = elf_image_section_of[part];
        memcpy(image + plan->offsets[section] + used[section], from, unit->sizes[part]);
        used[section] += unit->sizes[part];
    }
    if (unit->sizes[JSCOPE_UNIT_INFO])
        elf_image_shift(info + JSCOPE_UNIT_LINES_LINK, lines_at);
    uint32_t link;
    for (size_t at = 0; at < unit->sizes[JSCOPE_UNIT_LINKS]; at += sizeof link) {
        memcpy(&link, from + at, sizeof link);
        elf_image_shift(info + link, ranges_at);
    }
}

void jscope_elf_write(void *memory, const struct jscope_elf_plan *plan, uint32_t machine)
{
    unsigned char *image = memory, *symbols = image + plan->offsets[ELF_IMAGE_SYMBOLS];
    elf_image_put_header(image, plan, machine);
    elf_image_put_fixed_sections(image, plan);
    memset(symbols, 0, ELF_IMAGE_SYMBOL_SIZE);
    image[plan->offsets[ELF_IMAGE_NAMES]] = 0;

    size_t used[JSCOPE_ELF_SECTIONS] = {[ELF_IMAGE_NAMES] = 1}, texts = 0;
    struct elf_image_section_header text = {.name = sizeof elf_image_names - sizeof ".text",
                                            .type = ELF_IMAGE_NOBITS,
                                            .flags = 0x6, /* allocated and executable */
                                            .alignment = 1};
    for (size_t i = 0; i < plan->unit_count; i++) {
        const struct jscope_unit *unit = plan->units[i];
        if (elf_image_starts_text(plan, i, texts)) {
            text.address = (uintptr_t)unit->start;
            texts++;
        }
        size_t section = ELF_IMAGE_TEXT + texts - 1;
        text.size = (uintptr_t)(unit->start + unit->length) - text.address;
        elf_image_put_section(image, plan, section, &text);
        elf_image_put_symbol(symbols + (i + 1) * ELF_IMAGE_SYMBOL_SIZE, unit,
                             (uint32_t)used[ELF_IMAGE_NAMES], (uint16_t)section);
        elf_image_put_unit(image, plan, unit, used);
    }
    memset(image + plan->offsets[ELF_IMAGE_FRAMES] + used[ELF_IMAGE_FRAMES], 0, sizeof(uint32_t));
}
