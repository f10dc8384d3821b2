#include "sample/moved_text.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "linux/memory.h"
#include "linux/proc.h"
#include "model/mappings.h"
#include "native/mapped.h"

enum {
    RECENT_FILES = 128, /* programs move their code as they start */
    PROOF_BYTES = 4096,
    HUGE_PAGE = 2 << 20
};

struct moved_text {
    struct record_sink next;
    struct {
        uint32_t pid;
        struct proc_mapping mapping;
    } recent[RECENT_FILES];
    size_t count;
};

static bool is_file(const char *path, const struct record_mapping *range)
{
    return path[0] == '/' && range->inode && !mapping_name_is_anonymous(path);
}

static bool has_same_bytes(pid_t pid, const char *path, const struct record_mapping *range)
{
    static const uint8_t zeros[PROOF_BYTES];
    uint8_t loaded[PROOF_BYTES], stored[PROOF_BYTES];
    struct memory memory = memory_of_process(pid);
    if (range->offset > INT64_MAX || !memory_read(&memory, range->address, loaded, sizeof loaded) ||
        memcmp(loaded, zeros, sizeof loaded) == 0)
        return false;
    int fd = mapped_open(pid, path, range->inode);
    if (fd < 0)
        return false;
    bool same = pread(fd, stored, sizeof stored, (off_t)range->offset) == sizeof stored &&
                memcmp(loaded, stored, sizeof stored) == 0;
    close(fd);
    return same;
}

/* Sends the record on as more of that file's mapping, if it is. */
static bool try_file(const struct moved_text *filter, const struct record_mmap *record,
                     const struct proc_mapping *file)
{
    struct record_mapping range = file->range;
    range.offset += record->mapping.address - range.address;
    range.address = record->mapping.address;
    range.length = record->mapping.length;
    range.protection = record->mapping.protection;
    if (!has_same_bytes((pid_t)record->pid, file->path, &range))
        return false;
    emit_mmap(&filter->next, record_id_of(&record->header), &range, file->path);
    return true;
}

/* For code that moved before we looked: the rest of its file lies just below or above. */
static bool try_neighbours(const struct moved_text *filter, const struct record_mmap *record)
{
    proc_mappings mappings = proc_read_mappings((pid_t)record->pid, true);
    const struct proc_mapping *below = NULL, *above = NULL;
    for (size_t i = 0; i < mappings.count && !above; i++)
        if (is_file(mappings.items[i].path, &mappings.items[i].range))
            *(mappings.items[i].range.address < record->mapping.address ? &below : &above) =
                &mappings.items[i];
    bool found =
        (below && try_file(filter, record, below)) || (above && try_file(filter, record, above));
    proc_free_mappings(&mappings);
    return found;
}

static bool send_as_file(const struct moved_text *filter, const struct record_mmap *record)
{
    const struct record_mapping *range = &record->mapping;
    for (size_t i = 0; i < RECENT_FILES && i < filter->count; i++) {
        const struct proc_mapping *file = &filter->recent[i].mapping;
        if (filter->recent[i].pid == record->pid &&
            range->address - file->range.address <= file->range.length &&
            try_file(filter, record, file))
            return true;
    }
    return (range->address | range->length) % HUGE_PAGE == 0 && try_neighbours(filter, record);
}

static void take_record(void *context, const struct perf_event_header *header)
{
    struct moved_text *filter = context;
    const struct record_mmap *record = (const struct record_mmap *)header;
    bool is_code =
        header->type == PERF_RECORD_MMAP2 && !(header->misc & PERF_RECORD_MISC_MMAP_DATA);
    if (is_code && is_file(record->path, &record->mapping)) {
        size_t slot = filter->count++ % RECENT_FILES;
        free(filter->recent[slot].mapping.path);
        filter->recent[slot].pid = record->pid;
        filter->recent[slot].mapping =
            (struct proc_mapping){record->mapping, xstrdup(record->path)};
    } else if (is_code && mapping_name_is_anonymous(record->path) && send_as_file(filter, record)) {
        return;
    }
    filter->next.take(filter->next.context, header);
}

struct moved_text *moved_text_new(struct record_sink next)
{
    struct moved_text *filter = xcalloc(1, sizeof *filter);
    filter->next = next;
    return filter;
}

void moved_text_free(struct moved_text *filter)
{
    for (size_t i = 0; i < RECENT_FILES; i++)
        free(filter->recent[i].mapping.path);
    free(filter);
}

struct record_sink moved_text_sink(struct moved_text *filter)
{
    return (struct record_sink){take_record, filter};
}
