#include "core/encode.h"

#include <errno.h>

#include "base/hash.h"
#include "base/sort.h"
#include "base/utf8.h"
#include "core/tier.h"

#define ENCODE_CUT_MARK "[cut]"

static void encode_set_label(struct jscope_entry *entry, const char *label, size_t length)
{
    const size_t mark = sizeof ENCODE_CUT_MARK - 1;
    entry->label = label;
    entry->label_is_cut = length > JITSCOPE_MAX_NAME;
    entry->label_length =
        entry->label_is_cut ? jscope_utf8_cut(label, JITSCOPE_MAX_NAME - mark) + mark : length;
}

void jscope_entry_name(struct jscope_entry *entry, const char *name)
{
    if (!name || !*name)
        name = "(anonymous)";
    encode_set_label(entry, name, strlen(name));
}

void jscope_entry_mark_cut(char *label, size_t length)
{
    const size_t mark = sizeof ENCODE_CUT_MARK - 1;
    memcpy(label + length - mark, ENCODE_CUT_MARK, mark);
}

void jscope_encoder_init(struct jscope_encoder *encoder, const struct jscope_heap *heap)
{
    encoder->label.heap = encoder->payload.heap = encoder->strings.heap = heap;
    encoder->inlined.heap = encoder->needed.heap = encoder->numbers.heap = heap;
    if (JITSCOPE_WITH_FRAMES)
        jscope_cfi_cache_init(&encoder->frames, heap);
}

void jscope_encoder_free(struct jscope_encoder *encoder)
{
    jscope_buf_free(&encoder->label);
    jscope_buf_free(&encoder->payload);
    jscope_buf_free(&encoder->strings);
    jscope_buf_free(&encoder->inlined);
    jscope_buf_free(&encoder->needed);
    jscope_buf_free(&encoder->numbers);
    if (JITSCOPE_WITH_FRAMES)
        jscope_cfi_cache_free(&encoder->frames);
}

static uint32_t encode_put_text(struct jscope_encoding *job, const char *text, size_t length)
{
    struct jscope_buf *strings = &job->encoder->strings;
    size_t offset = strings->size;
    if (length == 0)
        return 0;
    if (offset > 2 * (size_t)JITSCOPE_MAX_TEXT) /* opcodes' names can multiply the text */
        strings->error = -ENOBUFS;
    jscope_buf_put(strings, text, length);
    jscope_buf_put_u8(strings, 0);
    return (uint32_t)offset;
}

static uint32_t encode_put_string(struct jscope_encoding *job, const char *text)
{
    size_t length = text ? strlen(text) : 0;
    if (length > JITSCOPE_MAX_NAME)
        length = jscope_utf8_cut(text, JITSCOPE_MAX_NAME);
    return encode_put_text(job, text, length);
}

/* A note with no file is in the function's own, which is `own`. */
static inline uint32_t encode_put_file(struct jscope_encoding *job, uint32_t file, uint32_t own)
{
    size_t slot = (size_t)(jscope_hash_word(0, file) % JSCOPE_ENCODE_FILES);
    if (file == 0)
        return own;
    if (job->files[slot].from != file) {
        job->files[slot].from = file;
        job->files[slot].to = encode_put_string(job, jscope_encoding_text(job, file));
    }
    return job->files[slot].to;
}

/* Copies the rows that hold in a range, the last of each offset alone, and gives their count. */
static inline uint32_t encode_slice(struct jscope_encoding *job, enum jscope_note_table which,
                                    size_t size, const struct jscope_cfi_range *range,
                                    struct jscope_buf *out, void **slice)
{
    struct jscope_note_rows *table = &job->tables[which];
    if (table->count == 0)
        return 0;
    if (table->is_strict && range->offset == 0 &&
        jscope_row_offset(table->rows, size, table->count - 1) < range->length) {
        table->next = table->count;
        *slice = jscope_buf_extend(out, table->count * size);
        if (*slice)
            memcpy(*slice, table->rows, table->count * size);
        return *slice ? table->count : 0;
    }
    uint32_t first = table->next ? table->next - 1 : 0, end = table->next;
    while (end < table->count &&
           jscope_row_offset(table->rows, size, end) - range->offset < range->length)
        end++;
    table->next = end;
    unsigned char *rows = end > first ? jscope_buf_extend(out, (end - first) * size) : NULL;
    uint32_t count = 0, previous = 0;
    for (size_t i = first; rows && i < end; i++) {
        uint32_t offset = jscope_row_offset(table->rows, size, i);
        offset = offset > range->offset ? offset - range->offset : 0;
        if (count > 0 && offset == previous) {
            count--;
            out->size -= size;
        }
        memcpy(rows + count * size, table->rows + i * size, size);
        memcpy(rows + count++ * size, &offset, sizeof offset);
        previous = offset;
    }
    *slice = rows;
    return count;
}

static void encode_put_lines(struct jscope_encoding *job, const struct jscope_cfi_range *range,
                             struct jscope_detail *detail, uint32_t own_file)
{
    void *slice = NULL;
    detail->line_count = encode_slice(job, JSCOPE_NOTES_LINES, sizeof(struct jitscope_line), range,
                                      &job->encoder->payload, &slice);
    struct jitscope_line *lines = slice;
    for (uint32_t i = 0, count = detail->line_count, from = 0, to = own_file; i < count; i++) {
        if (lines[i].file != from)
            to = encode_put_file(job, from = lines[i].file, own_file);
        lines[i].file = to;
    }
}

static void encode_put_call(struct jscope_encoding *job, struct jitscope_call call,
                            uint32_t own_file)
{
    call.name = encode_put_string(job, jscope_encoding_text(job, call.name));
    call.file = encode_put_file(job, call.file, own_file);
    jscope_buf_put(&job->encoder->payload, &call, sizeof call);
}

/* Lists the calls that the rows need, callers first, and numbers them from 1. */
static bool encode_number_calls(struct jscope_encoding *job, const struct jitscope_inlined *rows,
                                uint32_t count)
{
    struct jscope_encoder *encoder = job->encoder;
    const struct jscope_note_rows *table = &job->tables[JSCOPE_NOTES_CALLS];
    const struct jitscope_call *calls = (const void *)table->rows;
    while (!encoder->numbers.error && encoder->numbers.size / sizeof(uint32_t) <= table->count)
        jscope_buf_put_u32(&encoder->numbers, 0);
    uint32_t *numbers = (void *)encoder->numbers.data;
    jscope_buf_clear(&encoder->needed);
    for (uint32_t i = 0; i < count && !encoder->numbers.error; i++) {
        for (uint32_t call = rows[i].call; call && !numbers[call]; call = calls[call - 1].parent) {
            numbers[call] = 1;
            jscope_buf_put_u32(&encoder->needed, call);
        }
    }
    uint32_t *needed = (void *)encoder->needed.data;
    size_t needed_count = encoder->needed.size / sizeof *needed;
    if (encoder->numbers.error || encoder->needed.error ||
        jscope_sort(encoder->needed.heap, needed, needed_count, sizeof *needed,
                    jscope_row_is_before)) {
        jscope_buf_clear(&encoder->numbers);
        return false;
    }
    for (uint32_t i = 0; i < needed_count; i++)
        numbers[needed[i]] = i + 1;
    return true;
}

/* A range keeps only the calls that it needs, or many ranges would each copy them all. */
static void encode_put_range_calls(struct jscope_encoding *job,
                                   const struct jscope_cfi_range *range,
                                   struct jscope_detail *detail, uint32_t own_file)
{
    struct jscope_encoder *encoder = job->encoder;
    const struct jitscope_call *calls = (const void *)job->tables[JSCOPE_NOTES_CALLS].rows;
    void *slice = NULL;
    jscope_buf_clear(&encoder->inlined);
    detail->inlined_count = encode_slice(job, JSCOPE_NOTES_INLINED, sizeof(struct jitscope_inlined),
                                         range, &encoder->inlined, &slice);
    struct jitscope_inlined *rows = slice;
    if (encoder->inlined.error || !encode_number_calls(job, rows, detail->inlined_count)) {
        encoder->payload.error = -ENOMEM;
        return;
    }
    uint32_t *numbers = (void *)encoder->numbers.data, *needed = (void *)encoder->needed.data;
    detail->call_count = (uint32_t)(encoder->needed.size / sizeof *needed);
    for (uint32_t i = 0; i < detail->call_count; i++) {
        struct jitscope_call call = calls[needed[i] - 1];
        call.parent = numbers[call.parent];
        encode_put_call(job, call, own_file);
    }
    for (uint32_t i = 0; i < detail->inlined_count; i++)
        rows[i].call = numbers[rows[i].call];
    jscope_buf_put(&encoder->payload, rows, detail->inlined_count * sizeof *rows);
    for (uint32_t i = 0; i < detail->call_count; i++)
        numbers[needed[i]] = 0;
}

static void encode_put_calls(struct jscope_encoding *job, const struct jscope_cfi_range *range,
                             struct jscope_detail *detail, uint32_t own_file)
{
    const struct jscope_note_rows *calls = &job->tables[JSCOPE_NOTES_CALLS];
    void *slice = NULL;
    if (job->tables[JSCOPE_NOTES_INLINED].count == 0)
        return;
    if (range->length < job->code->length || job->code->notes_address) {
        encode_put_range_calls(job, range, detail, own_file);
        return;
    }
    detail->call_count = calls->count;
    for (uint32_t i = 0; i < calls->count; i++)
        encode_put_call(job, ((const struct jitscope_call *)(const void *)calls->rows)[i],
                        own_file);
    detail->inlined_count = encode_slice(job, JSCOPE_NOTES_INLINED, sizeof(struct jitscope_inlined),
                                         range, &job->encoder->payload, &slice);
}

static void encode_put_ir(struct jscope_encoding *job, const struct jscope_cfi_range *range,
                          struct jscope_detail *detail)
{
    struct jscope_buf *strings = &job->encoder->strings;
    void *slice = NULL;
    detail->ir_count = encode_slice(job, JSCOPE_NOTES_IR, sizeof(struct jitscope_ir), range,
                                    &job->encoder->payload, &slice);
    struct jitscope_ir *rows = slice;
    for (uint32_t i = 0; i < detail->ir_count; i++) {
        const char *text = jscope_encoding_text(job, rows[i].text);
        if (rows[i].opcode == JSCOPE_NO_OPCODE) {
            rows[i].text = encode_put_string(job, text);
            continue;
        }
        const char *name = jscope_tier_opcode(job->scope, job->tier, rows[i].opcode);
        rows[i].text = (uint32_t)strings->size;
        jscope_buf_put_text(strings, name ? name : "op");
        if (!name)
            jscope_buf_put_decimal(strings, rows[i].opcode);
        jscope_buf_put_u8(strings, *text ? ' ' : 0);
        encode_put_string(job, text);
        if (strings->size > 2 * (size_t)JITSCOPE_MAX_TEXT)
            strings->error = -ENOBUFS;
    }
}

static void encode_put_unwind(struct jscope_encoding *job, const struct jscope_cfi_range *range,
                              struct jscope_detail *detail)
{
    const struct jitscope_code *code = job->code;
    const struct jscope_note_rows *frames = &job->tables[JSCOPE_NOTES_FRAMES];
    struct jscope_buf *payload = &job->encoder->payload;
    struct jscope_reason reason;
    size_t before = payload->size;
    bool has_table = code->eh_frame && (jitscope_wants(job->scope) & JITSCOPE_FRAMES);
    if (job->frames_refused || (!has_table && frames->count == 0))
        return;
    struct jscope_cfi_source source = {.eh_frame = has_table ? code->eh_frame : NULL,
                                       .eh_frame_size = code->eh_frame_size,
                                       .notes = (const void *)frames->rows,
                                       .note_count = frames->count};
    if (code->eh_frame_address)
        source.eh_frame_shift = code->eh_frame_address - (uintptr_t)code->eh_frame;
    int error = jscope_cfi_put(payload, &job->encoder->frames, &source, range, &reason);
    if (error && !payload->error) {
        jscope_encoding_fail(job, error == -EBADMSG ? error : -ENOBUFS, reason.text);
        job->frames_refused = true;
    }
    detail->unwind_size = (uint32_t)(payload->size - before);
}

static void encode_put_label(struct jscope_encoding *job, const struct jscope_detail *detail)
{
    struct jscope_buf *label = &job->encoder->label;
    const char *strings = (const char *)job->encoder->strings.data;
    if (detail->tier) {
        jscope_buf_put_text(label, strings + detail->tier);
        jscope_buf_put_text(label, ": ");
    }
    jscope_buf_put_text(label, strings + detail->name);
    if (!detail->file)
        return;
    jscope_buf_put_text(label, " (");
    jscope_buf_put_text(label, strings + detail->file);
    const uint32_t numbers[] = {detail->line, detail->column};
    for (size_t i = 0; i < 2 && numbers[i]; i++) {
        jscope_buf_put_u8(label, ':');
        jscope_buf_put_decimal(label, numbers[i]);
    }
    jscope_buf_put_u8(label, ')');
}

void jscope_encode_entry(struct jscope_encoding *job, const struct jscope_cfi_range *range,
                         bool is_range, struct jscope_entry *entry)
{
    const struct jitscope_code *code = job->code;
    struct jscope_encoder *encoder = job->encoder;
    bool is_last = range->offset + range->length == code->length;
    struct jscope_record_extra extra = {.spare = is_last ? code->spare : 0};
    struct jscope_detail detail = {.kind = code->kind};
    if (code->bytes && (uintptr_t)code->bytes != code->start)
        extra.bytes = (uintptr_t)code->bytes + range->offset;
    jscope_buf_clear(&encoder->label);
    jscope_buf_clear(&encoder->payload);
    jscope_buf_clear(&encoder->strings);
    memset(job->files, 0, sizeof job->files);

    jscope_buf_extend(&encoder->payload, sizeof extra + sizeof detail);
    jscope_buf_put_u8(&encoder->strings, 0);
    detail.name = encode_put_text(job, entry->label, entry->label_length);
    if (entry->label_is_cut && !encoder->strings.error)
        jscope_entry_mark_cut((char *)encoder->strings.data + detail.name, entry->label_length);
    detail.tier = job->tier ? encode_put_string(job, code->tier) : 0;
    uint32_t own_file = encode_put_string(job, code->file);
    if (!is_range) {
        detail.file = own_file;
        detail.line = code->line;
        detail.column = code->column;
    }
    if (JITSCOPE_WITH_NOTES) {
        encode_put_lines(job, range, &detail, own_file);
        encode_put_calls(job, range, &detail, own_file);
        encode_put_ir(job, range, &detail);
    }
    if (JITSCOPE_WITH_FRAMES)
        encode_put_unwind(job, range, &detail);
    bool has_label = detail.tier || detail.file;
    if (has_label && !encoder->strings.error)
        encode_put_label(job, &detail);
    bool has_tables = encoder->payload.size > sizeof extra + sizeof detail;
    detail.strings_size = (uint32_t)encoder->strings.size;
    detail.size = (uint32_t)jscope_detail_size(&detail);
    jscope_buf_put(&encoder->payload, encoder->strings.data, encoder->strings.size);
    if (encoder->label.error || encoder->payload.error || encoder->strings.error) {
        jscope_encoding_fail(job, -ENOBUFS, "there was no memory for its detail");
        return;
    }
    memcpy(encoder->payload.data, &extra, sizeof extra);
    memcpy(encoder->payload.data + sizeof extra, &detail, sizeof detail);
    if (has_label)
        encode_set_label(entry, (const char *)encoder->label.data, encoder->label.size);
    if (has_label || has_tables || detail.kind || detail.line || extra.bytes)
        entry->payload = (struct jitscope_part){encoder->payload.data, encoder->payload.size};
}
