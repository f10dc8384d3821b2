/* The checks of a perf map that concern more than one line. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/number_map.h"
#include "base/path.h"
#include "jitfiles/file_names.h"
#include "jitfiles/perfmap.h"
#include "model/code_sort.h"
#include "model/finding.h"

struct range {
    uint64_t start, end;
    uint64_t name_hash;
    uint64_t offset, line;
};

/* Equal ranges are kept once, so that memory follows the addresses and not the lines. */
struct overlaps {
    VEC(struct range) ranges;
    struct number_map numbers; /* a range's hash -> its place in `ranges`, plus one */
    uint64_t count;
    struct range first; /* the later line of the first pair */
    uint64_t first_partner;
};

static void count_overlap(struct overlaps *overlaps, const struct range *a, const struct range *b)
{
    const struct range *later = a->line > b->line ? a : b, *earlier = later == a ? b : a;
    if (a->name_hash == b->name_hash)
        return;
    if (overlaps->count++ == 0 || later->line < overlaps->first.line) {
        overlaps->first = *later;
        overlaps->first_partner = earlier->line;
    }
}

static void note_entry(void *context, const struct perfmap_entry *entry)
{
    struct overlaps *overlaps = context;
    if (entry->length == 0)
        return;
    struct range range = {entry->start, entry->start + entry->length,
                          hash_bytes(0, entry->name, entry->name_length), entry->offset,
                          entry->line};
    uint64_t key = hash_word(range.start, range.end);
    uint64_t number = number_map_get(&overlaps->numbers, key);
    if (number) {
        count_overlap(overlaps, &overlaps->ranges.items[number - 1], &range);
    } else {
        *vec_push(&overlaps->ranges) = range;
        number_map_set(&overlaps->numbers, key, overlaps->ranges.count);
    }
}

static void sweep(struct overlaps *overlaps)
{
    size_t count = overlaps->ranges.count;
    struct code_key *order = xreallocarray(NULL, count, sizeof *order);
    for (size_t i = 0; i < count; i++)
        order[i] = (struct code_key){overlaps->ranges.items[i].start, i};
    code_sort(order, count);
    const struct range *farthest = NULL;
    for (size_t i = 0; i < count; i++) {
        const struct range *range = &overlaps->ranges.items[order[i].number];
        if (farthest && range->start < farthest->end)
            count_overlap(overlaps, farthest, range);
        if (!farthest || range->end > farthest->end)
            farthest = range;
    }
    free(order);
}

static void check_file_name(const char *path, struct findings *findings)
{
    const char *name = path_base_name(path);
    bool of_process = jit_file_pid(JIT_FILE_MAP, name) != 0;
    if (!of_process && !strstr(name, ".ni.") && name[0] != '(' && strncmp(path, "/dev/", 5) != 0)
        findings_add(findings, FINDING_FILE_NAME, path, FINDING_NO_OFFSET,
                     "the file is not called perf-PID.map");
}

struct perfmap_summary perfmap_check(struct input *input, struct findings *findings)
{
    struct overlaps overlaps = {0};
    check_file_name(input->path, findings);
    struct perfmap_summary summary = perfmap_scan(input, findings, note_entry, &overlaps);
    sweep(&overlaps);
    if (overlaps.count) {
        findings_add(findings, FINDING_OVERLAP, input->path, overlaps.first.offset,
                     "line %" PRIu64 " overlaps line %" PRIu64, overlaps.first.line,
                     overlaps.first_partner);
        findings_newest(findings, FINDING_OVERLAP)->count = overlaps.count;
    }
    number_map_free(&overlaps.numbers);
    free(overlaps.ranges.items);
    return summary;
}
