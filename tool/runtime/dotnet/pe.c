#include "runtime/dotnet/pe.h"

#include <stdio.h>
#include <string.h>

enum {
    SECTION_SIZE = 40,
    SECTION_EXECUTABLE = 0x20000000,
    MOST_SECTIONS = 96,
    PAGE_SIZE = 4096,
    PE32_PLUS = 0x20b,
    DEBUG_DIRECTORY = 6,
    DEBUG_ENTRY_SIZE = 28,
    DEBUG_TYPE_PERF_MAP = 21,
    SIGNATURE_BYTES = 16
};

struct headers {
    uint64_t optional, sections;
    uint64_t section_count;
};

struct section {
    uint64_t address, size, offset;
    bool executable;
};

/* A little-endian number, which is 0 outside the file. */
static uint64_t number_at(const struct input *image, uint64_t offset, unsigned size)
{
    uint64_t value = 0;
    for (unsigned i = size; offset + size <= image->size && i-- > 0;)
        value = value << 8 | image->data[offset + i];
    return value;
}

static bool has_text(const struct input *image, uint64_t offset, const char *text, size_t length)
{
    return offset + length <= image->size && memcmp(image->data + offset, text, length) == 0;
}

static bool find_headers(const struct input *image, struct headers *headers)
{
    uint64_t start = number_at(image, 0x3c, 4);
    headers->optional = start + 24;
    headers->sections = headers->optional + number_at(image, start + 20, 2);
    headers->section_count = number_at(image, start + 6, 2);
    return has_text(image, 0, "MZ", 2) && has_text(image, start, "PE\0", 4) &&
           headers->section_count <= MOST_SECTIONS;
}

static struct section section_at(const struct input *image, const struct headers *headers,
                                 uint64_t number)
{
    uint64_t at = headers->sections + number * SECTION_SIZE;
    return (struct section){number_at(image, at + 12, 4), number_at(image, at + 16, 4),
                            number_at(image, at + 20, 4),
                            number_at(image, at + 36, 4) & SECTION_EXECUTABLE};
}

/* Two sections may share a page of the file; a profile's mappings are of the executable one. */
bool pe_address_of(const struct input *image, uint64_t file_offset, uint64_t *rva)
{
    struct headers headers;
    bool found = false;
    if (!find_headers(image, &headers))
        return false;
    for (uint64_t i = 0; i < headers.section_count; i++) {
        struct section section = section_at(image, &headers, i);
        if (file_offset + PAGE_SIZE <= section.offset ||
            file_offset >= section.offset + section.size)
            continue;
        *rva = section.address - section.offset + file_offset;
        found = true;
        if (section.executable)
            break;
    }
    return found;
}

static struct bytes whole(const struct input *image)
{
    return (struct bytes){image->data, image->size, false};
}

struct bytes pe_bytes_at(const struct input *image, uint64_t rva)
{
    struct headers headers;
    bool is_sound = find_headers(image, &headers);
    for (uint64_t i = 0; is_sound && i < headers.section_count; i++) {
        struct section section = section_at(image, &headers, i);
        if (rva - section.address < section.size)
            return bytes_from(bytes_part(whole(image), section.offset, section.size),
                              rva - section.address);
    }
    return BYTES_FAILED;
}

struct bytes pe_directory(const struct input *image, unsigned number)
{
    struct headers headers;
    if (!find_headers(image, &headers))
        return BYTES_FAILED;
    bool wide = number_at(image, headers.optional, 2) == PE32_PLUS;
    uint64_t entry = headers.optional + (wide ? 112 : 96) + number * 8;
    return bytes_part(pe_bytes_at(image, number_at(image, entry, 4)), 0,
                      number_at(image, entry + 4, 4));
}

struct bytes pe_debug_data(const struct input *image, uint32_t type)
{
    for (struct bytes entries = pe_directory(image, DEBUG_DIRECTORY); entries.size;) {
        struct bytes entry = bytes_take(&entries, DEBUG_ENTRY_SIZE);
        if (bytes_u32_at(entry, 12) == type)
            return bytes_part(whole(image), bytes_u32_at(entry, 24), bytes_u32_at(entry, 16));
    }
    return BYTES_FAILED;
}

bool pe_map_signature(const struct input *image, char signature[PE_SIGNATURE_SIZE])
{
    struct bytes data = pe_debug_data(image, DEBUG_TYPE_PERF_MAP);
    if (!bytes_accept(&data, "R2RM", 4))
        return false;
    for (size_t i = 0; i < SIGNATURE_BYTES; i++)
        snprintf(signature + 2 * i, 3, "%02X", bytes_u8(&data));
    return true;
}
