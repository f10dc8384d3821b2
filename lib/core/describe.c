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

/* Appends the code's share of a table, with offsets that count from the code's start. */
static void describe_copy_rows(const struct jitscope_code *code, enum jscope_note_table which,
                               struct jscope_buf *copy)
{
    const struct jscope_buf *all = &code->notes->tables[which];
    struct jitscope_part rows = {all->data, all->size};
    uint64_t base = code->notes_address ? code->start - code->notes_address : 0;
    if (code->notes_address &&
        jscope_notes_between(code->notes, which, base, base + code->length, &rows) != 0)
        copy->error = -ENOMEM;
    size_t at = copy->size;
    jscope_buf_put(copy, rows.data, rows.size);
    for (; base && at < copy->size; at += jscope_note_sizes[which])
        *(uint32_t *)(void *)(copy->data + at) -= (uint32_t)base;
}

/* Takes a table of the notes, after the ranges if `with_ranges`, in order and within the code. */
static void describe_take_table(struct jscope_encoding *job, enum jscope_note_table which,
                                bool with_ranges)
{
    const struct jitscope_code *code = job->code;
    const struct jscope_buf *rows = &code->notes->tables[which];
    size_t size = jscope_note_sizes[which];
    bool is_strict = !with_ranges && !(code->notes->unordered >> which & 1);
    if (!is_strict || code->notes_address) {
        struct jscope_buf *copy = &job->scope->describer->sorted[which];
        jscope_buf_clear(copy);
        if (with_ranges)
            describe_copy_rows(code, JSCOPE_NOTES_RANGES, copy);
        describe_copy_rows(code, which, copy);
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
    if (job->code->notes_address && job->code->start - job->code->notes_address > UINT32_MAX) {
        jscope_encoding_fail(job, -EBADMSG, "it does not start in the 4 GiB after notes_address");
        return;
    }
    job->texts = (const char *)notes->strings.data;
    bool as_ir = job->code->flags & JITSCOPE_CODE_RANGES_AS_IR;
    for (enum jscope_note_table which = 0; which < JSCOPE_NOTES_CALLS; which++) {
        if (as_ir && which == JSCOPE_NOTES_IR && (notes->wants & JITSCOPE_IR))
            describe_take_table(job, which, true);
        else if (notes->tables[which].size > 0 && !(as_ir && which == JSCOPE_NOTES_RANGES))
            describe_take_table(job, which, false);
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

static JSCOPE_RARE struct jscope_describer *describe_new_describer(const struct jscope_heap *heap)
{
    struct jscope_describer *describer = jscope_alloc_zeroed(heap, sizeof *describer);
    if (!describer)
        return NULL;
    for (size_t i = 0; i < JSCOPE_NOTES_CALLS; i++)
        describer->sorted[i].heap = heap;
    jscope_encoder_init(&describer->encoder, heap);
    return describer;
}

JSCOPE_RARE void jscope_describer_free(struct jitscope *scope)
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
    bool has_many =
        code->notes && !code->notes_address && code->notes->count > DESCRIBE_KEPT_BYTES / 16;
    if (job.encoder && (has_many || job.encoder->payload.capacity > DESCRIBE_KEPT_BYTES))
        jscope_describer_free(scope);
    return first_error ? first_error : job.error;
}
