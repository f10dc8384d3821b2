/* This uses libdw but not libdwfl, which maps files and may ask a debuginfod server. */
#include "native/dwarf.h"

#include <dwarf.h>
#include <stdlib.h>
#include <string.h>

#include "base/interner.h"
#include "native/symbols.h"

#define NESTING_MAX 256
#define PACKED_WEIGHT 20 /* how much longer a compressed byte takes to load */

/* A range of addresses that belongs to a compilation unit or to a function. */
struct span {
    uint64_t start, end;
    Dwarf_Die die;
    size_t unit;
};

typedef VEC(struct span) span_list;

struct unit {
    Dwarf_Die die;      /* has the line table */
    Dwarf_Die contents; /* has the functions; it differs with split DWARF */
    bool indexed;
    span_list functions;
};

struct native_dwarf {
    struct binary *binary;
    bool tried_debug, tried_units, tried_eh_frame;
    Dwarf *debug;
    Dwarf_CFI *eh_frame;
    VEC(struct unit) units;
    span_list unit_spans;
    struct interner texts; /* the names and paths that were handed out */
};

struct native_dwarf *native_dwarf_new(struct binary *binary)
{
    struct native_dwarf *dwarf = xcalloc(1, sizeof *dwarf);
    dwarf->binary = binary;
    return dwarf;
}

/* The binary if it has the section, else the debug file if that has, else NULL. */
static Elf *file_with(struct binary *binary, const char *section)
{
    GElf_Shdr header;
    if (native_section(binary->file.elf, section, &header))
        return binary->file.elf;
    struct elf_file *debug = binary_debug_file(binary);
    return debug && native_section(debug->elf, section, &header) ? debug->elf : NULL;
}

static Dwarf *open_debug(struct native_dwarf *dwarf, const char *section)
{
    Elf *elf = dwarf->tried_debug ? NULL : file_with(dwarf->binary, section);
    if (elf) {
        dwarf->tried_debug = true;
        dwarf->debug = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
    }
    return dwarf->debug;
}

static void add_spans(span_list *spans, Dwarf_Die *die, size_t unit)
{
    Dwarf_Addr base, start, end;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;) {
        /* The linker leaves code that it discarded at address 0. */
        if (start != 0 && start < end)
            *vec_push(spans) = (struct span){start, end, *die, unit};
    }
}

static int compare_spans(const void *left_item, const void *right_item)
{
    const struct span *left = left_item, *right = right_item;
    return (left->start > right->start) - (left->start < right->start);
}

static void sort_spans(span_list *spans)
{
    if (spans->count > 0)
        qsort(spans->items, spans->count, sizeof *spans->items, compare_spans);
}

static struct span *find_span(const span_list *spans, uint64_t address)
{
    size_t low = 0, high = spans->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (spans->items[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low > 0 && address < spans->items[low - 1].end ? &spans->items[low - 1] : NULL;
}

/* Clang writes no .debug_aranges, so the units' own ranges are used. */
static struct unit *unit_at(struct native_dwarf *dwarf, uint64_t address)
{
    if (!dwarf->tried_units) {
        dwarf->tried_units = true;
        Dwarf *debug = open_debug(dwarf, ".debug_info");
        Dwarf_Die die;
        for (Dwarf_CU *unit = NULL;
             debug && dwarf_get_units(debug, unit, &unit, NULL, NULL, &die, NULL) == 0;) {
            if (!die.addr)
                continue;
            add_spans(&dwarf->unit_spans, &die, dwarf->units.count);
            *vec_push(&dwarf->units) = (struct unit){.die = die};
        }
        sort_spans(&dwarf->unit_spans);
    }
    struct span *span = find_span(&dwarf->unit_spans, address);
    return span ? &dwarf->units.items[span->unit] : NULL;
}

static int add_function(Dwarf_Die *function, void *spans)
{
    add_spans(spans, function, 0);
    return DWARF_CB_OK;
}

static void index_functions(struct unit *unit)
{
    uint8_t type;
    unit->indexed = true;
    if (dwarf_cu_info(unit->die.cu, NULL, &type, NULL, &unit->contents, NULL, NULL, NULL) != 0 ||
        type != DW_UT_skeleton || !unit->contents.addr)
        unit->contents = unit->die;
    (void)dwarf_getfuncs(&unit->contents, add_function, &unit->functions, 0);
    sort_spans(&unit->functions);
}

static bool enter_child_at(Dwarf_Die *die, uint64_t address)
{
    Dwarf_Die child;
    for (int end = dwarf_child(die, &child); end == 0; end = dwarf_siblingof(&child, &child)) {
        if (dwarf_haspc(&child, address) > 0) {
            *die = child;
            return true;
        }
    }
    return false;
}

/* The function at an address and the calls inlined there, outermost first. */
static size_t find_scopes(struct unit *unit, uint64_t address, Dwarf_Die scopes[NATIVE_INLINE_MAX])
{
    if (!unit->indexed)
        index_functions(unit);
    struct span *function = find_span(&unit->functions, address);
    if (!function)
        return 0;
    size_t count = 1;
    Dwarf_Die die = scopes[0] = function->die;
    for (int depth = 0; depth < NESTING_MAX && enter_child_at(&die, address); depth++) {
        if (dwarf_tag(&die) != DW_TAG_inlined_subroutine)
            continue;
        /* The innermost call owns the line, so it replaces the last when the array is full. */
        count += count < NATIVE_INLINE_MAX;
        scopes[count - 1] = die;
    }
    return count;
}

static const char *text_attribute(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static uint32_t number_attribute(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word value;
    return dwarf_formudata(dwarf_attr(die, name, &attribute), &value) == 0 ? (uint32_t)value : 0;
}

static const char *function_name(struct native_dwarf *dwarf, Dwarf_Die *die)
{
    const char *linkage = text_attribute(die, DW_AT_linkage_name);
    if (linkage && native_is_mangled(linkage))
        return intern_take(&dwarf->texts, native_demangle(linkage));
    return text_attribute(die, DW_AT_name);
}

static const char *full_path(struct native_dwarf *dwarf, struct unit *unit, const char *file)
{
    const char *folder = text_attribute(&unit->die, DW_AT_comp_dir);
    if (!file || file[0] == '/' || !folder || folder[0] != '/')
        return file;
    return intern_take(&dwarf->texts, xformat("%s/%s", folder, file));
}

static struct native_line call_site(struct native_dwarf *dwarf, struct unit *unit, Dwarf_Die *call)
{
    struct native_line site = {.line = number_attribute(call, DW_AT_call_line),
                               .column = number_attribute(call, DW_AT_call_column)};
    Dwarf_Files *files;
    if (dwarf_getsrcfiles(&unit->contents, &files, NULL) == 0) {
        const char *file =
            dwarf_filesrc(files, number_attribute(call, DW_AT_call_file), NULL, NULL);
        site.file = full_path(dwarf, unit, file);
    }
    return site;
}

size_t native_dwarf_lines(struct native_dwarf *dwarf, uint64_t address,
                          struct native_line lines[NATIVE_INLINE_MAX])
{
    struct unit *unit = unit_at(dwarf, address);
    Dwarf_Line *row = unit ? dwarf_getsrc_die(&unit->die, address) : NULL;
    int line = 0, column = 0;
    if (!row || dwarf_lineno(row, &line) != 0 || dwarf_linecol(row, &column) != 0)
        return 0;
    lines[0] = (struct native_line){.file = full_path(dwarf, unit, dwarf_linesrc(row, NULL, NULL)),
                                    .line = (uint32_t)line,
                                    .column = (uint32_t)column};

    Dwarf_Die scopes[NATIVE_INLINE_MAX];
    size_t count = find_scopes(unit, address, scopes), level = 0;
    for (; level + 1 < count; level++) {
        Dwarf_Die *call = &scopes[count - 1 - level];
        lines[level].function = function_name(dwarf, call);
        lines[level + 1] = call_site(dwarf, unit, call);
    }
    if (count > 0)
        lines[level].function = function_name(dwarf, &scopes[0]);
    return level + 1;
}

uint64_t native_dwarf_line_size(struct native_dwarf *dwarf, uint64_t address)
{
    struct unit *unit = unit_at(dwarf, address);
    Dwarf_Lines *rows;
    size_t low = 0, high = 0;
    if (!unit || dwarf_getsrclines(&unit->die, &rows, &high) != 0)
        return 0;
    uint64_t size = 0;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        Dwarf_Addr start = 0;
        if (dwarf_lineaddr(dwarf_onesrcline(rows, middle), &start) != 0 || start <= address) {
            low = middle + 1;
        } else {
            high = middle;
            size = start - address;
        }
    }
    return size;
}

uint64_t native_dwarf_own_bytes(struct native_dwarf *dwarf)
{
    struct binary *binary = dwarf->binary;
    Elf *elf = file_with(binary, ".debug_info");
    size_t names;
    if (!elf || (elf == binary->debug.elf && binary->debug_is_public) ||
        elf_getshdrstrndx(elf, &names) != 0)
        return 0;
    uint64_t bytes = 0;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const char *name =
            gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;
        if (name && strncmp(name, ".debug_", strlen(".debug_")) == 0)
            bytes += header.sh_size * (header.sh_flags & SHF_COMPRESSED ? PACKED_WEIGHT : 1);
    }
    return bytes;
}

Dwarf_Frame *native_dwarf_frame(struct native_dwarf *dwarf, uint64_t address)
{
    Dwarf_Frame *frame;
    if (!dwarf->tried_eh_frame) {
        dwarf->tried_eh_frame = true;
        dwarf->eh_frame = dwarf_getcfi_elf(dwarf->binary->file.elf);
    }
    if (dwarf->eh_frame && dwarf_cfi_addrframe(dwarf->eh_frame, address, &frame) == 0)
        return frame;
    Dwarf_CFI *debug_frame = dwarf_getcfi(open_debug(dwarf, ".debug_frame"));
    return debug_frame && dwarf_cfi_addrframe(debug_frame, address, &frame) == 0 ? frame : NULL;
}

void native_dwarf_free(struct native_dwarf *dwarf)
{
    if (!dwarf)
        return;
    for (size_t i = 0; i < dwarf->units.count; i++)
        free(dwarf->units.items[i].functions.items);
    free(dwarf->units.items);
    free(dwarf->unit_spans.items);
    interner_free(&dwarf->texts);
    (void)dwarf_cfi_end(dwarf->eh_frame);
    (void)dwarf_end(dwarf->debug);
    free(dwarf);
}
