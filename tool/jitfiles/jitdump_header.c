/* Reads the header of a dump, and says why a file is none. */
#include <inttypes.h>

#include "jitfiles/jitdump_file.h"

enum {
    HEADER_SIZE = sizeof(struct jscope_jitdump_header),
    LARGEST_HEADER = 4096
};

bool jitdump_recognise(const struct input *input)
{
    size_t length = input->size < 4 ? input->size : 4;
    return length > 0 &&
           (memcmp(input->data, "DTiJ", length) == 0 || memcmp(input->data, "JiTD", length) == 0);
}

static void read_header(struct dump *dump)
{
    struct jscope_jitdump_header *header = &dump->header;
    memcpy(header, dump->input->data, sizeof *header);
    dump->swapped = header->magic != JSCOPE_JITDUMP_MAGIC;
    if (!dump->swapped)
        return;
    *header = (struct jscope_jitdump_header){
        dump_u32(dump, 0),  dump_u32(dump, 4),  dump_u32(dump, 8),  dump_u32(dump, 12),
        dump_u32(dump, 16), dump_u32(dump, 20), dump_u64(dump, 24), dump_u64(dump, 32),
    };
}

/* A conversion to UTF-8 turns most high bytes into the replacement character. */
static const uint8_t *find_mangling(const struct input *input)
{
    static const char replacement[] = "\xef\xbf\xbd";
    const uint8_t *first = memmem(input->data, HEADER_SIZE, replacement, 3);
    size_t after = first ? (size_t)(first - input->data) + 3 : 0;
    size_t end = input->size < 4 * HEADER_SIZE ? input->size : 4 * HEADER_SIZE;
    return first && memmem(first + 3, end - after, replacement, 3) ? first : NULL;
}

static bool is_readable(const struct input *input, struct findings *findings)
{
    if (input->size > 0 && !jitdump_recognise(input))
        findings_add(findings, FINDING_BAD_HEADER, input->path, 0,
                     "this is not a jitdump, since it lacks the magic number");
    else if (input->size < HEADER_SIZE)
        findings_add(findings, FINDING_BAD_HEADER, input->path, input->size,
                     input->size ? "the dump is cut off inside its header" : "the dump is empty");
    else if (find_mangling(input))
        findings_add(findings, FINDING_TEXT_MANGLED, input->path,
                     (uint64_t)(find_mangling(input) - input->data),
                     "the dump was mangled by a text conversion, and cannot be read");
    else
        return true;
    return false;
}

static void accept_header(struct dump *dump, struct findings *findings)
{
    struct jscope_jitdump_header *header = &dump->header;
    const char *path = dump->input->path;
    if (header->version != JSCOPE_JITDUMP_VERSION)
        findings_add(findings, FINDING_VERSION, path, 4,
                     "the header has version %" PRIu32 ", which perf refuses; it was read as 1",
                     header->version);
    if (header->flags & ~(uint64_t)DUMP_COUNTER_TIME) {
        findings_add(findings, FINDING_FLAGS, path, 32,
                     "the header has flags 0x%" PRIx64 ", which perf refuses; they were ignored",
                     header->flags);
        header->flags = 0;
    }
    if (header->size < HEADER_SIZE || header->size > LARGEST_HEADER ||
        header->size > dump->input->size) {
        findings_add(findings, FINDING_BAD_HEADER, path, 8,
                     "the header gives its size as %" PRIu32 "; 40 was assumed", header->size);
        header->size = HEADER_SIZE;
    }
}

bool dump_read_header(struct dump *dump, struct findings *findings)
{
    if (!is_readable(dump->input, findings))
        return false;
    read_header(dump);
    accept_header(dump, findings);
    return true;
}
