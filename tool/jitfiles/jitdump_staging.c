/* A kill, or a writer that is still running, can leave records in both a dump and its staging file.
 * See "Staging" in docs/formats.md. */
#include "jitfiles/jitdump_file.h"

enum {
    STAGED = 1,
    DRAINED
};

static uint64_t identity_of(const struct dump *dump, const struct dump_record *record)
{
    size_t index = offsetof(struct jscope_jitdump_load, index);
    if (record->id == JSCOPE_JITDUMP_LOAD && record->size >= sizeof(struct jscope_jitdump_load))
        return dump_u64(dump, record->offset + index);
    return hash_bytes(0, dump->input->data + record->offset, record->size);
}

void dump_overlap_begin(struct dump_overlap *overlap, const struct dump *staging)
{
    struct dump_record record;
    overlap->staging = staging;
    for (size_t at = staging->header.size; dump_record_at(staging, at, &record); at += record.size)
        number_map_set(&overlap->records, identity_of(staging, &record), STAGED);
}

bool dump_is_drained(struct dump_overlap *overlap, const struct dump *dump,
                     const struct dump_record *record)
{
    if (overlap->merged)
        return number_map_set(&overlap->records, identity_of(dump, record), DRAINED) != 0;
    if (overlap->records.items.count == 0)
        return false;
    uint64_t identity = identity_of(dump, record);
    uint64_t state = number_map_get(&overlap->records, identity);
    if (dump == overlap->staging)
        return state == DRAINED;
    if (state == STAGED)
        number_map_set(&overlap->records, identity, DRAINED);
    return false;
}

bool dump_is_tail_staged(const struct dump_overlap *overlap, const struct dump *dump, size_t offset)
{
    const struct dump *staging = overlap->staging;
    size_t length = dump->input->size - offset;
    if (!staging || staging == dump || length > staging->input->size)
        return false;
    struct dump_record record;
    for (size_t at = staging->header.size; dump_record_at(staging, at, &record); at += record.size)
        if (record.size > length &&
            memcmp(staging->input->data + at, dump->input->data + offset, length) == 0)
            return true;
    return false;
}
