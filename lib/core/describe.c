#include "core/describe.h"

#include <errno.h>
#include <inttypes.h>

#include "base/sort.h"
#include "core/tier.h"

enum {
    DESCRIBE_KEPT_BYTES = 256 * 1024
};

/* Scratch space that is kept between reports, so that they need not allocate. */
struct jscope_describer {
    struct jscope_buf sorted[JSCOPE_NOTES_CALLS];
    struct jscope_encoder encoder;
};

static const size_t describe_row_sizes[JSCOPE_NOTES_TABLES] = {
    sizeof(struct jitscope_line), sizeof(struct jitscope_inlined),  sizeof(struct jitscope_ir),
    sizeof(struct jitscope_ir),   sizeof(struct jscope_frame_note), sizeof(struct jitscope_call)};

/* Takes a table of the notes, and `extra` rows before it, in order and within the code. */
static void describe_take_table(struct jscope_encoding *job, enum jscope_note_table which,
                                const struct jscope_buf *extra)
{
    const struct jscope_buf *rows = &job->code->notes->tables[which];
    size_t size = describe_row_sizes[which];
    bool is_strict = !extra && !(job->code->notes->unordered >> which & 1);
    if (!is_strict) {
        struct jscope_buf *copy = &job->scope->describer->sorted[which];
        jscope_buf_clear(copy);
        if (extra)
            jscope_buf_put(copy, extra->data, extra->size);
        jscope_buf_put(copy, rows->data, rows->size);
        rows = copy;
        if (copy->error ||
            jscope_sort(copy->heap, copy->data, copy->size / size, size, jscope_row_is_before)) {
            jscope_encoding_fail(job, -ENOBUFS, "there was no memory to sort its notes");
            return;
        }
    }
    size_t count = rows->size ? rows->size / size : 0;
    for (; count > 0 && jscope_row_offset(rows->data, size, count - 1) > job->code->length;
         count--) {
        if (job->error == 0)
            job->error = jscope_reason_set(
                job->reason, -EBADMSG,
                "a note at offset %" PRIu32 " lies past its %" PRIu64 " bytes",
                jscope_row_offset(rows->data, size, count - 1), job->code->length);
        if (which == JSCOPE_NOTES_FRAMES) /* the other frame notes alone would be wrong */
            return;
    }
    job->tables[which] = (struct jscope_note_rows){rows->data, (uint32_t)count, 0, is_strict};
}

static void describe_take_notes(struct jscope_encoding *job)
{
    const struct jitscope_notes *notes = job->code->notes;
    if (notes->error) {
        jscope_encoding_fail(job, notes->error, notes->problem);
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

static int describe_give(struct jscope_encoding *job, uint32_t offset, uint32_t end,
                         const char *name, jscope_entry_fn *take, void *context)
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
    if (job->encoder)
        jscope_encode_entry(job, &range, *name != '\0', &entry);
    return take(job->scope, &entry, context);
}

static struct jscope_describer *describe_new_describer(const struct jscope_heap *heap)
{
    struct jscope_describer *describer = jscope_alloc_zeroed(heap, sizeof *describer);
    if (!describer)
        return NULL;
    for (size_t i = 0; i < JSCOPE_NOTES_CALLS; i++)
        describer->sorted[i].heap = heap;
    jscope_encoder_init(&describer->encoder, heap);
    return describer;
}

void jscope_describer_free(struct jitscope *scope)
{
    struct jscope_describer *describer = scope->describer;
    if (!describer)
        return;
    for (size_t i = 0; i < JSCOPE_NOTES_CALLS; i++)
        jscope_buf_free(&describer->sorted[i]);
    jscope_encoder_free(&describer->encoder);
    jscope_free(&scope->heap, describer, sizeof *describer);
    scope->describer = NULL;
}

void jscope_describe_end(struct jitscope *scope)
{
    if (JITSCOPE_WITH_FRAMES && scope->describer)
        jscope_cfi_cache_free(&scope->describer->encoder.frames);
}

int jscope_describe(struct jitscope *scope, const struct jitscope_code *code, jscope_entry_fn *take,
                    void *context, struct jscope_reason *reason)
{
    if (!scope->describer)
        scope->describer = describe_new_describer(&scope->heap);
    struct jscope_encoding job; /* field by field, since clearing it whole shows in a profile */
    job.scope = scope;
    job.encoder = scope->describer ? &scope->describer->encoder : NULL;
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
    if (!job.encoder)
        jscope_encoding_fail(&job, -ENOBUFS, "there was no memory for its detail");
    else if (JITSCOPE_WITH_NOTES && code->notes)
        describe_take_notes(&job);

    const struct jscope_note_rows *table = &job.tables[JSCOPE_NOTES_RANGES];
    const struct jitscope_ir *ranges = (const void *)table->rows;
    const char *name = "";
    int first_error = 0;
    for (uint32_t i = 0, offset = 0; i <= table->count; i++) {
        uint32_t end = i < table->count ? ranges[i].offset : (uint32_t)code->length;
        int error = end > offset ? describe_give(&job, offset, end, name, take, context) : 0;
        if (error == -ENOBUFS)
            jscope_encoding_fail(&job, error, "there was no memory for its detail");
        else if (first_error == 0)
            first_error = error;
        offset = end;
        name = i < table->count ? jscope_encoding_text(&job, ranges[i].text) : "";
    }
    /* Scratch space follows the size of the notes, or else that of the payload. */
    if (job.encoder && (job.encoder->payload.capacity > DESCRIBE_KEPT_BYTES ||
                        (code->notes && code->notes->count > DESCRIBE_KEPT_BYTES / 16)))
        jscope_describer_free(scope);
    return first_error ? first_error : job.error;
}
