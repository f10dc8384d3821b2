#include "core/describe.h"

#include <errno.h>
#include <inttypes.h>

#include "base/sort.h"
#include "base/utf8.h"
#include "core/encode.h"
#include "core/tier.h"

#define DESCRIBE_CUT_MARK "[cut]"
enum {
    DESCRIBE_KEPT_BYTES = 256 * 1024
};

static const size_t describe_row_sizes[JSCOPE_NOTES_TABLES] = {
    sizeof(struct jitscope_line), sizeof(struct jitscope_inlined),  sizeof(struct jitscope_ir),
    sizeof(struct jitscope_ir),   sizeof(struct jscope_frame_note), sizeof(struct jitscope_call)};

void jscope_entry_label(struct jscope_entry *entry, const char *label, size_t length)
{
    const size_t mark = sizeof DESCRIBE_CUT_MARK - 1;
    entry->label = label;
    entry->label_is_cut = length > JITSCOPE_MAX_NAME;
    entry->label_length =
        entry->label_is_cut ? jscope_utf8_cut(label, JITSCOPE_MAX_NAME - mark) + mark : length;
}

void jscope_entry_name(struct jscope_entry *entry, const char *name)
{
    if (!name || !*name)
        name = "(anonymous)";
    jscope_entry_label(entry, name, strlen(name));
}

void jscope_entry_mark_cut(char *label, size_t length)
{
    const size_t mark = sizeof DESCRIBE_CUT_MARK - 1;
    memcpy(label + length - mark, DESCRIBE_CUT_MARK, mark);
}

/* Takes a table of the notes, and `extra` rows before it, in order and within the code. */
static void describe_take_table(struct describe_job *job, enum jscope_note_table which,
                                const struct jscope_buf *extra)
{
    const struct jscope_buf *rows = &job->code->notes->tables[which];
    size_t size = describe_row_sizes[which];
    bool is_strict = !extra && !(job->code->notes->unordered >> which & 1);
    if (!is_strict) {
        struct jscope_buf *copy = &job->space->sorted[which];
        jscope_buf_clear(copy);
        if (extra)
            jscope_buf_put(copy, extra->data, extra->size);
        jscope_buf_put(copy, rows->data, rows->size);
        rows = copy;
        if (copy->error ||
            jscope_sort(copy->heap, copy->data, copy->size / size, size, describe_is_before)) {
            describe_fail(job, -ENOBUFS, "there was no memory to sort its notes");
            return;
        }
    }
    size_t count = rows->size ? rows->size / size : 0;
    for (; count > 0 && describe_offset(rows->data, size, count - 1) > job->code->length; count--) {
        if (job->error == 0)
            job->error =
                jscope_reason_set(job->reason, -EBADMSG,
                                  "a note at offset %" PRIu32 " lies past its %" PRIu64 " bytes",
                                  describe_offset(rows->data, size, count - 1), job->code->length);
        if (which == JSCOPE_NOTES_FRAMES) /* half of a frame's story would be a wrong one */
            return;
    }
    job->tables[which] = (struct describe_table){rows->data, (uint32_t)count, 0, is_strict};
}

static void describe_take_notes(struct describe_job *job)
{
    const struct jitscope_notes *notes = job->code->notes;
    if (notes->error) {
        describe_fail(job, notes->error, notes->problem);
        return;
    }
    job->texts = (const char *)notes->strings.data;
    bool as_ir = job->code->flags & JITSCOPE_CODE_RANGES_AS_IR;
    for (enum jscope_note_table which = 0; which < JSCOPE_NOTES_CALLS; which++) {
        if (as_ir && which == JSCOPE_NOTES_IR && (notes->wants & JITSCOPE_IR))
            describe_take_table(job, which, &notes->tables[JSCOPE_NOTES_RANGES]);
        else if (notes->tables[which].size > 0 && !(as_ir && which == JSCOPE_NOTES_RANGES))
            describe_take_table(job, which, NULL);
    }
    const struct jscope_buf *calls = &notes->tables[JSCOPE_NOTES_CALLS];
    job->tables[JSCOPE_NOTES_CALLS].rows = calls->data;
    job->tables[JSCOPE_NOTES_CALLS].count = (uint32_t)(calls->size / sizeof(struct jitscope_call));
}

static int describe_give(struct describe_job *job, uint32_t offset, uint32_t end, const char *name,
                         jscope_entry_fn *take, void *context)
{
    const struct jitscope_code *code = job->code;
    struct jscope_cfi_range range = {.code_start = code->start,
                                     .code_length = code->length,
                                     .offset = offset,
                                     .length = end - offset};
    struct jscope_entry entry = {
        .start = code->start + offset, .length = range.length, .tier = job->tier};
    uint64_t bytes = (code->bytes ? (uintptr_t)code->bytes : code->start) + offset;
    if (!(code->flags & JITSCOPE_CODE_UNTRUSTED) && bytes == (uintptr_t)bytes)
        entry.bytes = (const void *)(uintptr_t)bytes;
    jscope_entry_name(&entry, *name ? name : code->name);
    if (job->space)
        jscope_describe_range(job, &range, *name != '\0', &entry);
    return take(job->scope, &entry, context);
}

static struct jscope_describer *describe_new_space(const struct jscope_heap *heap)
{
    struct jscope_describer *space = jscope_alloc_zeroed(heap, sizeof *space);
    if (!space)
        return NULL;
    for (size_t i = 0; i < JSCOPE_NOTES_CALLS; i++)
        space->sorted[i].heap = heap;
    space->label.heap = space->payload.heap = space->strings.heap = heap;
    space->inlined.heap = space->needed.heap = space->numbers.heap = heap;
    jscope_cfi_cache_init(&space->frames, heap);
    return space;
}

void jscope_describer_free(struct jitscope *scope)
{
    struct jscope_describer *space = scope->describer;
    if (!space)
        return;
    for (size_t i = 0; i < JSCOPE_NOTES_CALLS; i++)
        jscope_buf_free(&space->sorted[i]);
    jscope_buf_free(&space->label);
    jscope_buf_free(&space->payload);
    jscope_buf_free(&space->strings);
    jscope_buf_free(&space->inlined);
    jscope_buf_free(&space->needed);
    jscope_buf_free(&space->numbers);
    jscope_cfi_cache_free(&space->frames);
    jscope_free(&scope->heap, space, sizeof *space);
    scope->describer = NULL;
}

void jscope_describe_end(struct jitscope *scope)
{
    if (scope->describer)
        jscope_cfi_cache_free(&scope->describer->frames);
}

int jscope_describe(struct jitscope *scope, const struct jitscope_code *code, jscope_entry_fn *take,
                    void *context, struct jscope_reason *reason)
{
    if (!scope->describer)
        scope->describer = describe_new_space(&scope->heap);
    struct describe_job job; /* field by field, since clearing it whole shows in a profile */
    job.scope = scope;
    job.space = scope->describer;
    job.code = code;
    job.reason = reason;
    job.texts = NULL;
    job.frames_refused = false;
    for (size_t i = 0; i < JSCOPE_NOTES_TABLES; i++) {
        job.tables[i].rows = NULL;
        job.tables[i].count = 0;
    }
    int tier = jscope_tier_find(scope, code->tier, reason);
    job.error = tier < 0 ? tier : 0;
    job.tier = tier < 0 ? 0 : (uint32_t)tier;
    if (!job.space)
        describe_fail(&job, -ENOBUFS, "there was no memory for its detail");
    else if (code->notes)
        describe_take_notes(&job);

    const struct describe_table *table = &job.tables[JSCOPE_NOTES_RANGES];
    const struct jitscope_ir *ranges = (const void *)table->rows;
    const char *name = "";
    int first_error = 0;
    for (uint32_t i = 0, offset = 0; i <= table->count; i++) {
        uint32_t end = i < table->count ? ranges[i].offset : (uint32_t)code->length;
        int error = end > offset ? describe_give(&job, offset, end, name, take, context) : 0;
        if (error == -ENOBUFS)
            describe_fail(&job, error, "there was no memory for its detail");
        else if (first_error == 0)
            first_error = error;
        offset = end;
        name = i < table->count ? describe_text(&job, ranges[i].text) : "";
    }
    /* Scratch space follows the size of the notes, or else that of the payload. */
    if (job.space && (job.space->payload.capacity > DESCRIBE_KEPT_BYTES ||
                      (code->notes && code->notes->count > DESCRIBE_KEPT_BYTES / 16)))
        jscope_describer_free(scope);
    return first_error ? first_error : job.error;
}
