/* Encodes the label and payload of one entry, with its share of the notes. */
#include <errno.h>

#include "base/hash.h"
#include "base/sort.h"
#include "base/utf8.h"
#include "core/encode.h"
#include "core/tier.h"

static uint32_t describe_put_text(struct describe_job *job, const char *text, size_t length)
{
    struct jscope_buf *strings = &job->space->strings;
    size_t offset = strings->size;
    if (length == 0)
        return 0;
    if (offset > 2 * (size_t)JITSCOPE_MAX_TEXT) /* opcodes' names can multiply the text */
        strings->error = -ENOBUFS;
    jscope_buf_put(strings, text, length);
    jscope_buf_put_u8(strings, 0);
    return (uint32_t)offset;
}

static uint32_t describe_put_string(struct describe_job *job, const char *text)
{
    size_t length = text ? strlen(text) : 0;
    if (length > JITSCOPE_MAX_NAME)
        length = jscope_utf8_cut(text, JITSCOPE_MAX_NAME);
    return describe_put_text(job, text, length);
}

/* A note with no file is in the function's own, which is `own`. */
static inline uint32_t describe_put_file(struct describe_job *job, uint32_t file, uint32_t own)
{
    size_t slot = (size_t)(jscope_hash_word(0, file) % ENCODE_FILE_CACHE);
    if (file == 0)
        return own;
    if (job->cache[slot].from != file) {
        job->cache[slot].from = file;
        job->cache[slot].to = describe_put_string(job, describe_text(job, file));
    }
    return job->cache[slot].to;
}

/* Copies the rows that hold in a range, the last of each offset alone, and gives their count. */
static inline uint32_t describe_slice(struct describe_job *job, enum jscope_note_table which,
                                      size_t size, const struct jscope_cfi_range *range,
                                      struct jscope_buf *out, void **slice)
{
    struct describe_table *table = &job->tables[which];
    if (table->count == 0)
        return 0;
    if (table->is_strict && range->offset == 0 &&
        describe_offset(table->rows, size, table->count - 1) < range->length) {
        table->next = table->count;
        *slice = jscope_buf_extend(out, table->count * size);
        if (*slice)
            memcpy(*slice, table->rows, table->count * size);
        return *slice ? table->count : 0;
    }
    uint32_t first = table->next ? table->next - 1 : 0, end = table->next;
    while (end < table->count &&
           describe_offset(table->rows, size, end) - range->offset < range->length)
        end++;
    table->next = end;
    unsigned char *rows = end > first ? jscope_buf_extend(out, (end - first) * size) : NULL;
    uint32_t count = 0, previous = 0;
    for (size_t i = first; rows && i < end; i++) {
        uint32_t offset = describe_offset(table->rows, size, i);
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

static void describe_put_lines(struct describe_job *job, const struct jscope_cfi_range *range,
                               struct jscope_detail *detail, uint32_t own_file)
{
    void *slice = NULL;
    detail->line_count = describe_slice(job, JSCOPE_NOTES_LINES, sizeof(struct jitscope_line),
                                        range, &job->space->payload, &slice);
    struct jitscope_line *lines = slice;
    for (uint32_t i = 0, count = detail->line_count, from = 0, to = own_file; i < count; i++) {
        if (lines[i].file != from)
            to = describe_put_file(job, from = lines[i].file, own_file);
        lines[i].file = to;
    }
}

static void describe_put_call(struct describe_job *job, struct jitscope_call call,
                              uint32_t own_file)
{
    call.name = describe_put_string(job, describe_text(job, call.name));
    call.file = describe_put_file(job, call.file, own_file);
    jscope_buf_put(&job->space->payload, &call, sizeof call);
}

/* Lists the calls that the rows need, callers first, and numbers them from 1. */
static bool describe_number_calls(struct describe_job *job, const struct jitscope_inlined *rows,
                                  uint32_t count)
{
    struct jscope_describer *space = job->space;
    const struct describe_table *table = &job->tables[JSCOPE_NOTES_CALLS];
    const struct jitscope_call *calls = (const void *)table->rows;
    while (!space->numbers.error && space->numbers.size / sizeof(uint32_t) <= table->count)
        jscope_buf_put_u32(&space->numbers, 0);
    uint32_t *numbers = (void *)space->numbers.data;
    jscope_buf_clear(&space->needed);
    for (uint32_t i = 0; i < count && !space->numbers.error; i++) {
        for (uint32_t call = rows[i].call; call && !numbers[call]; call = calls[call - 1].parent) {
            numbers[call] = 1;
            jscope_buf_put_u32(&space->needed, call);
        }
    }
    uint32_t *needed = (void *)space->needed.data;
    size_t needed_count = space->needed.size / sizeof *needed;
    if (space->numbers.error || space->needed.error ||
        jscope_sort(space->needed.heap, needed, needed_count, sizeof *needed, describe_is_before)) {
        jscope_buf_clear(&space->numbers);
        return false;
    }
    for (uint32_t i = 0; i < needed_count; i++)
        numbers[needed[i]] = i + 1;
    return true;
}

/* A range keeps only the calls that it needs, or many ranges would each copy them all. */
static void describe_put_range_calls(struct describe_job *job, const struct jscope_cfi_range *range,
                                     struct jscope_detail *detail, uint32_t own_file)
{
    struct jscope_describer *space = job->space;
    const struct jitscope_call *calls = (const void *)job->tables[JSCOPE_NOTES_CALLS].rows;
    void *slice = NULL;
    jscope_buf_clear(&space->inlined);
    detail->inlined_count = describe_slice(
        job, JSCOPE_NOTES_INLINED, sizeof(struct jitscope_inlined), range, &space->inlined, &slice);
    struct jitscope_inlined *rows = slice;
    if (space->inlined.error || !describe_number_calls(job, rows, detail->inlined_count)) {
        space->payload.error = -ENOMEM;
        return;
    }
    uint32_t *numbers = (void *)space->numbers.data, *needed = (void *)space->needed.data;
    detail->call_count = (uint32_t)(space->needed.size / sizeof *needed);
    for (uint32_t i = 0; i < detail->call_count; i++) {
        struct jitscope_call call = calls[needed[i] - 1];
        call.parent = numbers[call.parent];
        describe_put_call(job, call, own_file);
    }
    for (uint32_t i = 0; i < detail->inlined_count; i++)
        rows[i].call = numbers[rows[i].call];
    jscope_buf_put(&space->payload, rows, detail->inlined_count * sizeof *rows);
    for (uint32_t i = 0; i < detail->call_count; i++)
        numbers[needed[i]] = 0;
}

static void describe_put_calls(struct describe_job *job, const struct jscope_cfi_range *range,
                               struct jscope_detail *detail, uint32_t own_file)
{
    const struct describe_table *calls = &job->tables[JSCOPE_NOTES_CALLS];
    void *slice = NULL;
    if (job->tables[JSCOPE_NOTES_INLINED].count == 0)
        return;
    if (range->length < job->code->length) {
        describe_put_range_calls(job, range, detail, own_file);
        return;
    }
    detail->call_count = calls->count;
    for (uint32_t i = 0; i < calls->count; i++)
        describe_put_call(job, ((const struct jitscope_call *)(const void *)calls->rows)[i],
                          own_file);
    detail->inlined_count =
        describe_slice(job, JSCOPE_NOTES_INLINED, sizeof(struct jitscope_inlined), range,
                       &job->space->payload, &slice);
}

static void describe_put_ir(struct describe_job *job, const struct jscope_cfi_range *range,
                            struct jscope_detail *detail)
{
    struct jscope_buf *strings = &job->space->strings;
    void *slice = NULL;
    detail->ir_count = describe_slice(job, JSCOPE_NOTES_IR, sizeof(struct jitscope_ir), range,
                                      &job->space->payload, &slice);
    struct jitscope_ir *rows = slice;
    for (uint32_t i = 0; i < detail->ir_count; i++) {
        const char *text = describe_text(job, rows[i].text);
        if (rows[i].opcode == JSCOPE_NO_OPCODE) {
            rows[i].text = describe_put_string(job, text);
            continue;
        }
        const char *name = jscope_tier_opcode(job->scope, job->tier, rows[i].opcode);
        rows[i].text = (uint32_t)strings->size;
        jscope_buf_put_text(strings, name ? name : "op");
        if (!name)
            jscope_buf_put_decimal(strings, rows[i].opcode);
        jscope_buf_put_u8(strings, *text ? ' ' : 0);
        describe_put_string(job, text);
        if (strings->size > 2 * (size_t)JITSCOPE_MAX_TEXT)
            strings->error = -ENOBUFS;
    }
}

static void describe_put_unwind(struct describe_job *job, const struct jscope_cfi_range *range,
                                struct jscope_detail *detail)
{
    const struct jitscope_code *code = job->code;
    const struct describe_table *frames = &job->tables[JSCOPE_NOTES_FRAMES];
    struct jscope_buf *payload = &job->space->payload;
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
    int error = jscope_cfi_put(payload, &job->space->frames, &source, range, &reason);
    if (error && !payload->error) {
        describe_fail(job, error == -EBADMSG ? error : -ENOBUFS, reason.text);
        job->frames_refused = true;
    }
    detail->unwind_size = (uint32_t)(payload->size - before);
}

static void describe_put_label(struct describe_job *job, const struct jscope_detail *detail)
{
    struct jscope_buf *label = &job->space->label;
    const char *strings = (const char *)job->space->strings.data;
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

void jscope_describe_range(struct describe_job *job, const struct jscope_cfi_range *range,
                           bool is_range, struct jscope_entry *entry)
{
    const struct jitscope_code *code = job->code;
    struct jscope_describer *space = job->space;
    bool is_last = range->offset + range->length == code->length;
    struct jscope_record_extra extra = {.spare = is_last ? code->spare : 0};
    struct jscope_detail detail = {.kind = code->kind};
    if (code->bytes && (uintptr_t)code->bytes != code->start)
        extra.bytes = (uintptr_t)code->bytes + range->offset;
    jscope_buf_clear(&space->label);
    jscope_buf_clear(&space->payload);
    jscope_buf_clear(&space->strings);
    memset(job->cache, 0, sizeof job->cache);

    jscope_buf_extend(&space->payload, sizeof extra + sizeof detail);
    jscope_buf_put_u8(&space->strings, 0);
    detail.name = describe_put_text(job, entry->label, entry->label_length);
    if (entry->label_is_cut && !space->strings.error)
        jscope_entry_mark_cut((char *)space->strings.data + detail.name, entry->label_length);
    detail.tier = job->tier ? describe_put_string(job, code->tier) : 0;
    uint32_t own_file = describe_put_string(job, code->file);
    if (!is_range) {
        detail.file = own_file;
        detail.line = code->line;
        detail.column = code->column;
    }
    describe_put_lines(job, range, &detail, own_file);
    describe_put_calls(job, range, &detail, own_file);
    describe_put_ir(job, range, &detail);
    describe_put_unwind(job, range, &detail);
    bool has_label = detail.tier || detail.file;
    if (has_label && !space->strings.error)
        describe_put_label(job, &detail);
    bool has_tables = space->payload.size > sizeof extra + sizeof detail;
    detail.strings_size = (uint32_t)space->strings.size;
    detail.size = (uint32_t)jscope_detail_size(&detail);
    jscope_buf_put(&space->payload, space->strings.data, space->strings.size);
    if (space->label.error || space->payload.error || space->strings.error) {
        describe_fail(job, -ENOBUFS, "there was no memory for its detail");
        return;
    }
    memcpy(space->payload.data, &extra, sizeof extra);
    memcpy(space->payload.data + sizeof extra, &detail, sizeof detail);
    if (has_label)
        jscope_entry_label(entry, (const char *)space->label.data, space->label.size);
    if (has_label || has_tables || detail.kind || detail.line || extra.bytes)
        entry->payload = (struct jitscope_part){space->payload.data, space->payload.size};
}
