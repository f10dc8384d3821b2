#include "live/notes.h"

#include <elf.h>
#include <string.h>

enum {
    MOST_SEGMENTS = 128,
    MOST_NOTE_BYTES = 65536,
    MOST_ANCHORS = 1024
};

struct module {
    bool narrow; /* a 32-bit file */
    size_t segment_count;
    Elf64_Phdr segments[MOST_SEGMENTS];
};

static bool read_narrow_segments(struct live_host *host, uint64_t address, struct module *module)
{
    Elf32_Phdr segments[MOST_SEGMENTS];
    if (!host->read(host, address, segments, module->segment_count * sizeof *segments))
        return false;
    for (size_t i = 0; i < module->segment_count; i++)
        module->segments[i] = (Elf64_Phdr){.p_type = segments[i].p_type,
                                           .p_offset = segments[i].p_offset,
                                           .p_vaddr = segments[i].p_vaddr,
                                           .p_filesz = segments[i].p_filesz,
                                           .p_align = segments[i].p_align};
    return true;
}

static bool read_module(struct live_host *host, uint64_t base, struct module *module)
{
    union {
        Elf64_Ehdr wide;
        Elf32_Ehdr narrow;
    } header;
    if (!host->read(host, base, &header, sizeof header) ||
        memcmp(header.wide.e_ident, ELFMAG, SELFMAG) != 0)
        return false;
    module->narrow = header.wide.e_ident[EI_CLASS] == ELFCLASS32;
    module->segment_count = module->narrow ? header.narrow.e_phnum : header.wide.e_phnum;
    if (module->segment_count > MOST_SEGMENTS)
        return false;
    if (module->narrow)
        return read_narrow_segments(host, base + header.narrow.e_phoff, module);
    return host->read(host, base + header.wide.e_phoff, module->segments,
                      module->segment_count * sizeof *module->segments);
}

static uint64_t round_up(uint64_t size, uint64_t alignment)
{
    return (size + alignment - 1) / alignment * alignment;
}

static void add_anchor(live_addresses *anchors, uint64_t anchor)
{
    for (size_t i = 0; i < anchors->count; i++)
        if (anchors->items[i] == anchor)
            return;
    if (anchors->count < MOST_ANCHORS)
        *vec_push(anchors) = anchor;
}

static void search_segment(struct live_host *host, const struct module *module,
                           const Elf64_Phdr *segment, uint64_t bias, live_addresses *anchors)
{
    static const char name[] = JSCOPE_LIVE_NOTE_NAME;
    unsigned char bytes[MOST_NOTE_BYTES];
    uint64_t address = bias + segment->p_vaddr, alignment = segment->p_align == 8 ? 8 : 4;
    size_t size = segment->p_filesz < sizeof bytes ? segment->p_filesz : sizeof bytes;
    if (!host->read(host, address, bytes, size))
        return;
    Elf64_Nhdr note;
    for (uint64_t at = 0, body; at + sizeof note <= size;
         at = round_up(body + note.n_descsz, alignment)) {
        int32_t distance;
        memcpy(&note, bytes + at, sizeof note);
        body = round_up(at + sizeof note + note.n_namesz, alignment);
        if (note.n_type != JSCOPE_LIVE_NOTE_TYPE || note.n_namesz != sizeof name ||
            note.n_descsz < sizeof distance || body + sizeof distance > size ||
            memcmp(bytes + at + sizeof note, name, sizeof name) != 0)
            continue;
        memcpy(&distance, bytes + body, sizeof distance);
        uint64_t anchor = address + body + (uint64_t)(int64_t)distance;
        add_anchor(anchors, module->narrow ? (uint32_t)anchor : anchor);
    }
}

void live_find_notes(struct live_host *host, uint64_t base, live_addresses *anchors)
{
    struct module module;
    if (!read_module(host, base, &module))
        return;
    const Elf64_Phdr *first = NULL;
    for (size_t i = 0; i < module.segment_count && !first; i++)
        if (module.segments[i].p_type == PT_LOAD)
            first = &module.segments[i];
    for (size_t i = 0; i < module.segment_count && first; i++)
        if (module.segments[i].p_type == PT_NOTE)
            search_segment(host, &module, &module.segments[i],
                           base - (first->p_vaddr - first->p_offset), anchors);
}
