#include "debuginfo/compile_unit.h"

#include <stdbool.h>

/* A debugger reads a whole compilation unit when it needs any of it. */
#define CU_WINDOW 128u
#define CU_VERSION 4u
#define CU_LANGUAGE_C99 0x0cu
#define CU_FILE_TAIL 4u /* after a file's name: its NUL, folder, time and size */

/* One compilation unit. */
struct fragment_join {
    struct jscope_dwarf_sections *out;
    size_t count;
    const struct jscope_fragment *members[CU_WINDOW];
    uint32_t first_files[CU_WINDOW]; /* the number of each member's first other file */
};

static bool cu_same(struct jitscope_part a, struct jitscope_part b)
{
    return a.size == b.size && memcmp(a.data, b.data, a.size) == 0;
}

static size_t cu_begin(struct jscope_buf *out)
{
    size_t at = out->size;
    jscope_buf_put_u32(out, 0);
    return at;
}

/* Fills in the length at `at`, which counts the bytes from there to the end. */
static void cu_end(struct jscope_buf *out, size_t at)
{
    uint32_t length = (uint32_t)(out->size - at - sizeof length);
    jscope_buf_patch(out, at, &length, sizeof length);
}

/* Copies a part, and puts in its links. `bases` is indexed by part. */
static void cu_copy(struct jscope_buf *out, const struct jscope_fragment *fragment,
                    enum jscope_fragment_part part, const uint32_t *bases)
{
    const unsigned char *bytes = (const unsigned char *)fragment;
    uint32_t done = fragment->ends[part - 1];
    struct jscope_fragment_link link;
    for (size_t at = fragment->ends[JSCOPE_FRAGMENT_LINKS - 1];
         at < fragment->ends[JSCOPE_FRAGMENT_LINKS]; at += sizeof link) {
        memcpy(&link, bytes + at, sizeof link);
        if (link.at < done || link.at >= fragment->ends[part])
            continue;
        jscope_buf_put(out, bytes + done, link.at - done);
        done = link.at;
        if (link.base == JSCOPE_FRAGMENT_OTHER_FILES)
            jscope_buf_put_uleb(out, bases[link.base] + link.value);
        else
            jscope_buf_put_u32(out, bases[link.base] + link.value);
    }
    jscope_buf_put(out, bytes + done, fragment->ends[part] - done);
}

static uint32_t cu_count_files(struct jitscope_part files)
{
    uint32_t count = 0;
    for (size_t at = 0; at < files.size; count++)
        at += strlen((const char *)files.data + at) + CU_FILE_TAIL;
    return count;
}

/* Debuggers bear a file that is listed twice, so only a repeat of the latest files is left out. */
static void cu_put_files(struct fragment_join *join)
{
    struct jscope_buf *out = &join->out->lines;
    struct jitscope_part latest = jscope_fragment_part(join->members[0], JSCOPE_FRAGMENT_OWN_FILE);
    uint32_t latest_number = 1;
    jscope_buf_put(out, latest.data, latest.size);
    for (size_t i = 0; i < join->count; i++) {
        struct jitscope_part files =
            jscope_fragment_part(join->members[i], JSCOPE_FRAGMENT_OTHER_FILES);
        if (files.size && !cu_same(files, latest)) {
            latest_number += cu_count_files(latest);
            latest = files;
            jscope_buf_put(out, files.data, files.size);
        }
        join->first_files[i] = latest_number;
    }
    jscope_buf_put_u8(out, 0);
}

static void cu_put_lines(struct fragment_join *join)
{
    /* Bytes in an instruction, operations in one, "rows are statements", and the usual numbering of
     * special opcodes, though none is used. */
    static const uint8_t fields[] = {1, 1, 1, (uint8_t)-5, 14, 13};
    static const uint8_t operand_counts[] = {0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1};
    struct jscope_buf *out = &join->out->lines;
    size_t table_at = cu_begin(out);
    jscope_buf_put_u16(out, CU_VERSION);
    size_t header_at = cu_begin(out);
    jscope_buf_put(out, fields, sizeof fields);
    jscope_buf_put(out, operand_counts, sizeof operand_counts);
    jscope_buf_put_u8(out, 0); /* no folders */
    cu_put_files(join);
    cu_end(out, header_at);
    for (size_t i = 0; i < join->count; i++) {
        const uint32_t bases[JSCOPE_FRAGMENT_PARTS] = {[JSCOPE_FRAGMENT_OTHER_FILES] =
                                                           join->first_files[i]};
        cu_copy(out, join->members[i], JSCOPE_FRAGMENT_LINES, bases);
    }
    cu_end(out, table_at);
}

/* Other code may lie between the members, so each has a range of its own. */
static void cu_put_extent(struct fragment_join *join)
{
    struct jscope_buf *ranges = &join->out->ranges;
    jscope_fragment_put_address(&join->out->info, 0); /* from which all ranges count */
    jscope_buf_put_u32(&join->out->info, (uint32_t)ranges->size);
    for (size_t i = 0; i < join->count; i++)
        jscope_fragment_put_range(ranges, join->members[i]->start,
                                  join->members[i]->start + join->members[i]->length);
    jscope_fragment_put_range(ranges, 0, 0);
}

static void cu_put_compilation(struct fragment_join *join)
{
    struct jscope_buf *info = &join->out->info, *ranges = &join->out->ranges;
    size_t info_at = cu_begin(info);
    jscope_buf_put_u16(info, CU_VERSION);
    jscope_buf_put_u32(info, 0); /* where the abbreviations are */
    jscope_buf_put_u8(info, sizeof(uintptr_t));

    const char *name = jscope_fragment_part(join->members[0], JSCOPE_FRAGMENT_OWN_FILE).data;
    jscope_buf_put_u8(info, JSCOPE_ABBREV_COMPILE_UNIT);
    jscope_buf_put_u32(info, (uint32_t)join->out->lines.size);
    jscope_buf_put_u8(info, CU_LANGUAGE_C99);
    jscope_buf_put(info, name, strlen(name) + 1);
    cu_put_extent(join);
    cu_put_lines(join);

    for (size_t i = 0; i < join->count; i++) {
        const uint32_t bases[JSCOPE_FRAGMENT_PARTS] = {
            [JSCOPE_FRAGMENT_OTHER_FILES] = join->first_files[i],
            [JSCOPE_FRAGMENT_RANGES] = (uint32_t)ranges->size,
            [JSCOPE_FRAGMENT_INFO] = (uint32_t)(info->size - info_at)};
        struct jitscope_part own_ranges =
            jscope_fragment_part(join->members[i], JSCOPE_FRAGMENT_RANGES);
        jscope_buf_put(ranges, own_ranges.data, own_ranges.size);
        cu_copy(info, join->members[i], JSCOPE_FRAGMENT_INFO, bases);
    }
    jscope_buf_put_u8(info, JSCOPE_ABBREV_END_OF_CHILDREN);
    cu_end(info, info_at);
}

static bool cu_share_file(const struct jscope_fragment *a, const struct jscope_fragment *b)
{
    return a->own_file_hash == b->own_file_hash &&
           cu_same(jscope_fragment_part(a, JSCOPE_FRAGMENT_OWN_FILE),
                   jscope_fragment_part(b, JSCOPE_FRAGMENT_OWN_FILE));
}

static void cu_window(struct jscope_dwarf_sections *out,
                      const struct jscope_fragment *const *fragments, size_t count)
{
    bool is_taken[CU_WINDOW] = {false};
    struct fragment_join join;
    join.out = out;
    for (size_t first = 0; first < count; first++) {
        if (is_taken[first] ||
            jscope_fragment_part(fragments[first], JSCOPE_FRAGMENT_INFO).size == 0)
            continue;
        join.members[0] = fragments[first];
        join.count = 1;
        for (size_t i = first + 1; i < count; i++) {
            if (cu_share_file(fragments[first], fragments[i])) {
                is_taken[i] = true;
                join.members[join.count++] = fragments[i];
            }
        }
        cu_put_compilation(&join);
    }
}

void jscope_compile_units_put(struct jscope_dwarf_sections *out,
                              const struct jscope_fragment *const *fragments, size_t count)
{
    for (size_t done = 0; done < count; done += CU_WINDOW)
        cu_window(out, fragments + done, count - done < CU_WINDOW ? count - done : CU_WINDOW);
}
