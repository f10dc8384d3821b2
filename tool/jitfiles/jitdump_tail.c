#include "jitfiles/jitdump_tail.h"

#include <unistd.h>

enum {
    FIRST_READ = 64 << 10
};

bool dump_copy_header(struct dump *dump, int fd)
{
    struct findings ignored = {0};
    input_truncate(dump->input, 0);
    input_append(dump->input, fd, 0, FIRST_READ);
    bool is_dump = dump_read_header(dump, &ignored);
    if (is_dump)
        input_truncate(dump->input, dump->header.size);
    findings_free(&ignored);
    return is_dump;
}

bool dump_was_emptied(const struct dump_position *position)
{
    uint8_t now[DUMP_PREFIX_SIZE];
    return position->has_first &&
           (pread(position->fd, now, sizeof now, (off_t)position->first_offset) != sizeof now ||
            memcmp(now, position->first_prefix, sizeof now) != 0);
}

/* After a truncation a writer goes on at the start, with or without a header, or at its old offset,
 * after a hole. */
static uint64_t first_record_offset(const struct dump *dump, int fd)
{
    uint8_t magic[4];
    if (pread(fd, magic, sizeof magic, 0) == sizeof magic &&
        memcmp(magic, dump->input->data, sizeof magic) == 0)
        return dump->header.size;
    off_t data = lseek(fd, 0, SEEK_DATA);
    return data > 0 ? (uint64_t)data : 0;
}

void dump_rewind_if_emptied(const struct dump *dump, struct dump_position *position)
{
    if (!position->has_first || dump_was_emptied(position))
        *position = (struct dump_position){.fd = position->fd,
                                           .offset = first_record_offset(dump, position->fd)};
}

static bool describes_next_load(const struct dump *dump, const struct dump_record *record)
{
    int type = dump_extension_type(dump, record);
    if (record->id == JSCOPE_JITDUMP_DEBUG_INFO)
        return type == 0 || type == JSCOPE_EXTENSION_DETAIL || type == JSCOPE_EXTENSION_UNWINDING;
    return record->id == JSCOPE_JITDUMP_UNWINDING_INFO || record->id == DUMP_SAMPLY_INLINES;
}

size_t dump_advance(const struct dump *dump, struct dump_position *position, size_t start,
                    size_t *kept)
{
    uint64_t base = position->offset - start;
    struct dump_record record;
    size_t at = *kept = start;
    for (; dump_record_at(dump, at, &record); at += record.size) {
        if (describes_next_load(dump, &record))
            continue;
        *kept = at + record.size;
        position->offset = base + *kept;
        if (position->has_first)
            continue;
        position->has_first = true;
        position->first_offset = base + at;
        memcpy(position->first_prefix, dump->input->data + at, DUMP_PREFIX_SIZE);
    }
    return at;
}

/* Bytes that are no record are an unfinished one, unless a record follows them. */
void dump_copy_new(struct dump *dump, struct dump_position *position, size_t enough)
{
    dump_rewind_if_emptied(dump, position);
    for (size_t wanted = FIRST_READ; wanted <= DUMP_LARGEST_READ && dump->input->size < enough;) {
        size_t start = dump->input->size, kept = 0;
        size_t got = input_append(dump->input, position->fd, position->offset, wanted);
        size_t end = dump_advance(dump, position, start, &kept);
        size_t next = kept > start ? start + got : dump_resynchronise(dump, end + 1, 0);
        input_truncate(dump->input, kept);
        if (next < start + got) {
            dump->summary.damaged |= position->has_first;
            position->offset += next - start;
        } else if (kept == start && got < wanted) {
            break;
        } else if (kept == start) {
            wanted *= 2;
        }
    }
}
