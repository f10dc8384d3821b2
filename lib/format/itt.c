#include "format/itt.h"

#include <errno.h>
#include <stdbool.h>

enum {
    ITT_LOAD = 13,
    ITT_UNLOAD = 14,
    ITT_INLINE_LOAD = 16
};

struct itt_line {
    unsigned end; /* unlike in other formats, a row gives where its code ends */
    unsigned line;
};

struct itt_method {
    unsigned id;
    const char *name;
    uintptr_t start;
    unsigned length, line_count;
    const void *lines;
    unsigned class_id;
    const char *class_file, *file;
};

struct itt_inlined {
    unsigned id, parent_id;
    const char *name;
    uintptr_t start;
    unsigned length, line_count;
    const void *lines;
    const char *class_file, *file;
};

/* The rows of a record's `inlined` cut its code into segments. Segment 0 comes before the first.
 * A run is consecutive segments that belong to one call, or to calls inside it. */
struct itt_run {
    const struct jitscope_record *record;
    uint32_t call; /* 0 for the function itself */
    uint32_t first, end;
    unsigned id, parent_id;
    const char *file; /* an event has only one, which is that of its first line */
};

static uint32_t itt_segment_start(const struct jitscope_record *record, uint32_t segment)
{
    if (segment > record->inlined_count)
        return (uint32_t)record->length;
    return segment ? record->inlined[segment - 1].offset : 0;
}

/* Of the calls that the run's own code makes directly, the one that holds a segment; or 0. */
static uint32_t itt_callee(const struct jscope_itt *itt, const struct itt_run *run,
                           uint32_t segment)
{
    const struct jscope_call_node *calls = (const void *)itt->tree.calls.data;
    uint32_t callee = 0;
    uint32_t call = segment ? calls[run->record->inlined[segment - 1].call].shown : 0;
    for (; call != run->call; call = run->record->calls[call - 1].parent)
        callee = call;
    return callee;
}

/* Says that the code from the last row's end up to `end` is at that position. */
static void itt_put_line(struct jscope_itt *itt, struct itt_run *run, uint32_t end, uint32_t file,
                         uint32_t line)
{
    const char *name = run->record->strings + file;
    if (line && *name && !run->file)
        run->file = name;
    bool is_elsewhere = *name && run->file && strcmp(name, run->file) != 0;
    struct itt_line row = {end - itt_segment_start(run->record, run->first),
                           is_elsewhere ? 0 : line};
    struct itt_line *rows = (void *)itt->lines.data;
    size_t count = itt->lines.size / sizeof row;
    if (count && rows[count - 1].line == row.line)
        rows[count - 1].end = row.end;
    else
        jscope_buf_put(&itt->lines, &row, sizeof row);
}

static uint32_t itt_lines_up_to(const struct jitscope_record *record, uint32_t offset)
{
    uint32_t low = 0, high = record->line_count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (record->lines[middle].offset <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void itt_put_own_lines(struct jscope_itt *itt, struct itt_run *run, uint32_t from,
                              uint32_t to)
{
    const struct jitscope_record *record = run->record;
    for (uint32_t next = itt_lines_up_to(record, from); from < to; next++) {
        struct jitscope_line row = next ? record->lines[next - 1] : (struct jitscope_line){0};
        bool has_more = next < record->line_count && record->lines[next].offset < to;
        from = has_more ? record->lines[next].offset : to;
        itt_put_line(itt, run, from, row.file, row.line);
    }
}

/* Inlined code has the line of its call. Gives the number of rows. */
static unsigned itt_put_lines(struct jscope_itt *itt, struct itt_run *run)
{
    const struct jitscope_record *record = run->record;
    jscope_buf_clear(&itt->lines);
    for (uint32_t segment = run->first; segment < run->end; segment++) {
        uint32_t from = itt_segment_start(record, segment);
        uint32_t to = itt_segment_start(record, segment + 1);
        uint32_t callee = itt_callee(itt, run, segment);
        if (callee)
            itt_put_line(itt, run, to, record->calls[callee - 1].file,
                         record->calls[callee - 1].line);
        else
            itt_put_own_lines(itt, run, from, to);
    }
    const struct itt_line *rows = (const void *)itt->lines.data;
    unsigned count = (unsigned)(itt->lines.size / sizeof *rows);
    return count == 1 && rows[0].line == 0 ? 0 : count;
}

static struct itt_method itt_method_of(const struct jitscope_record *record, unsigned id)
{
    return (struct itt_method){.id = id,
                               .name = record->label,
                               .start = (uintptr_t)record->start,
                               .length = (unsigned)record->length,
                               .file = *record->file ? record->file : NULL};
}

static int itt_send(struct jscope_itt *itt, struct itt_run *run)
{
    const struct jitscope_record *record = run->record;
    unsigned line_count = itt_put_lines(itt, run);
    const void *lines = line_count ? itt->lines.data : NULL;
    if (itt->lines.error)
        return itt->lines.error;
    if (run->call == 0) {
        struct itt_method method = itt_method_of(record, run->id);
        method.line_count = line_count;
        method.lines = lines;
        method.file = run->file ? run->file : method.file;
        return itt->notify(ITT_LOAD, &method) ? 0 : -EIO;
    }
    uint32_t offset = itt_segment_start(record, run->first);
    struct itt_inlined inlined = {.id = run->id,
                                  .parent_id = run->parent_id,
                                  .name = record->strings + record->calls[run->call - 1].name,
                                  .start = (uintptr_t)(record->start + offset),
                                  .length = itt_segment_start(record, run->end) - offset,
                                  .line_count = line_count,
                                  .lines = lines,
                                  .file = run->file};
    itt->notify(ITT_INLINE_LOAD, &inlined);
    return 0;
}

/* The recursion is at most JSCOPE_CALL_TREE_MAX_DEPTH deep. */
static int itt_send_tree(struct jscope_itt *itt, struct itt_run *run)
{
    int error = itt_send(itt, run);
    for (uint32_t segment = run->first; error == 0 && segment < run->end;) {
        struct itt_run inner = {.record = run->record,
                                .call = itt_callee(itt, run, segment),
                                .first = segment,
                                .parent_id = run->id};
        do
            inner.end = ++segment;
        while (segment < run->end && itt_callee(itt, run, segment) == inner.call);
        if (inner.call) {
            inner.id = itt->new_id();
            error = itt_send_tree(itt, &inner);
        }
    }
    return error;
}

int jscope_itt_load(struct jscope_itt *itt, const struct jitscope_record *record, unsigned id)
{
    struct itt_run whole = {.record = record, .end = record->inlined_count + 1, .id = id};
    jscope_buf_clear(&itt->tree.calls);
    jscope_buf_clear(&itt->tree.runs);
    int error = jscope_call_tree_build(&itt->tree, record);
    return error ? error : itt_send_tree(itt, &whole);
}

void jscope_itt_unload(struct jscope_itt *itt, const struct jitscope_record *record, unsigned id)
{
    struct itt_method method = itt_method_of(record, id);
    itt->notify(ITT_UNLOAD, &method);
}

void jscope_itt_free(struct jscope_itt *itt)
{
    jscope_buf_free(&itt->lines);
    jscope_buf_free(&itt->tree.calls);
    jscope_buf_free(&itt->tree.runs);
}
