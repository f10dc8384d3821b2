#include "perfdata/records.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

struct record_id record_id_of(const struct perf_event_header *record)
{
    if (record->type == PERF_RECORD_SAMPLE)
        return ((const struct record_sample *)record)->id;
    if (record->type == RECORD_CAPTURE)
        return ((const struct record_capture *)record)->id;
    struct record_id id;
    memcpy(&id, (const char *)record + record->size - sizeof id, sizeof id);
    return id;
}

/* Sends a record's fixed part, then its text if it has one, then the id. */
static void emit(const struct record_sink *sink, const void *fixed, size_t size, const char *text,
                 struct record_id id)
{
    union {
        struct perf_event_header header;
        uint64_t alignment;
        char bytes[sizeof(struct record_mmap) + PATH_MAX + sizeof id];
    } record;
    memcpy(record.bytes, fixed, size);
    if (text) {
        size_t length = strnlen(text, PATH_MAX - 1), padded = (length + 8) & ~(size_t)7;
        memset(record.bytes + size, 0, padded);
        memcpy(record.bytes + size, text, length);
        size += padded;
    }
    memcpy(record.bytes + size, &id, sizeof id);
    record.header.size = (uint16_t)(size + sizeof id);
    sink->take(sink->context, &record.header);
}

void emit_mmap(const struct record_sink *sink, struct record_id id,
               const struct record_mapping *mapping, const char *path)
{
    struct record_mmap record = {
        {PERF_RECORD_MMAP2, PERF_RECORD_MISC_USER, 0}, id.pid, id.tid, *mapping};
    if (!(mapping->protection & PROT_EXEC))
        record.header.misc |= PERF_RECORD_MISC_MMAP_DATA;
    emit(sink, &record, sizeof record, path, id);
}

void emit_comm(const struct record_sink *sink, struct record_id id, const char *name, bool exec)
{
    struct record_comm record = {
        {PERF_RECORD_COMM, exec ? PERF_RECORD_MISC_COMM_EXEC : 0, 0}, id.pid, id.tid};
    emit(sink, &record, sizeof record, name, id);
}

void emit_task(const struct record_sink *sink, uint32_t type, struct record_id id, uint32_t parent)
{
    struct record_task record = {{type, 0, 0}, id.pid, parent, id.tid, parent, id.time};
    emit(sink, &record, sizeof record, NULL, id);
}

void emit_lost(const struct record_sink *sink, struct record_id id, uint64_t count)
{
    struct record_lost record = {{PERF_RECORD_LOST, 0, 0}, 0, count};
    emit(sink, &record, sizeof record, NULL, id);
}

void emit_round(const struct record_sink *sink)
{
    _Alignas(8) struct perf_event_header record = {RECORD_FINISHED_ROUND, 0, sizeof record};
    sink->take(sink->context, &record);
}

void emit_marker(const struct record_sink *sink, uint32_t pid, const char *path)
{
    /* No code is ever in the first page. */
    struct record_mapping mapping = {
        .length = 4096, .protection = PROT_READ | PROT_EXEC, .flags = MAP_PRIVATE};
    emit_mmap(sink, (struct record_id){pid, pid, 0}, &mapping, path);
}

/* The whole list takes the kernel tens of milliseconds to make; this symbol is near its top. */
static uint64_t kernel_text_address(void)
{
    FILE *symbols = fopen("/proc/kallsyms", "re");
    if (!symbols)
        return 0;
    uint64_t address = 0;
    char line[512];
    for (int i = 0; i < 2000 && fgets(line, sizeof line, symbols); i++) {
        if (strstr(line, " _text\n")) {
            address = strtoull(line, NULL, 16);
            break;
        }
    }
    fclose(symbols);
    return address;
}

void emit_kernel(const struct record_sink *sink)
{
    uint64_t text = kernel_text_address();
    if (!text)
        return;
    struct {
        struct perf_event_header header;
        uint32_t pid, tid;
        uint64_t address, length, offset;
    } record = {{PERF_RECORD_MMAP, PERF_RECORD_MISC_KERNEL, 0}, UINT32_MAX, 0, text, ~text, text};
    emit(sink, &record, sizeof record, "[kernel.kallsyms]_text", (struct record_id){0});
}
