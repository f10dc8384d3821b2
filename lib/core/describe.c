#include "core/describe.h"

#include <errno.h>
#include <inttypes.h>

#include "base/sort.h"
#include "base/utf8.h"
#include "core/notes.h"
#include "core/tier.h"
#include "format/cfi.h"

#define DESCRIBE_CUT_MARK "[cut]"
enum {
    DESCRIBE_MEMO = 8,
    DESCRIBE_KEPT_BYTES = 256 * 1024
};

/* Kept between reports, so that they need not allocate. */
struct jscope_describer {
    struct jscope_buf sorted[JSCOPE_NOTES_CALLS], label, payload, strings;
};

struct describe_table {
    const unsigned char *rows;
    uint32_t count;
    uint32_t next;  /* the first row that no entry has reached yet */
    bool is_strict; /* no two rows have one offset */
};

struct describe_job {
    struct jitscope *scope;
    struct jscope_describer *space;
    const struct jitscope_code *code;
    struct describe_table tables[JSCOPE_NOTES_TABLES];
    const char *texts; /* of the notes */
    uint32_t tier;
    bool frames_refused;
    int error;
    struct jscope_reason *reason;
    struct {
        uint32_t from, to;
    } memo[DESCRIBE_MEMO]; /* files that the entry's strings hold already */
};

static const size_t describe_row_sizes[JSCOPE_NOTES_TABLES] = {
    sizeof(struct jitscope_line), sizeof(struct jitscope_inlined),  sizeof(struct jitscope_ir),
    sizeof(struct jitscope_ir),   sizeof(struct jscope_frame_note), sizeof(struct jitscope_call)};

static void describe_set_label(struct jscope_entry *entry, const char *label, size_t length)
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
    describe_set_label(entry, name, strlen(name));
}

void jscope_entry_mark_cut(char *label, size_t length)
{
    const size_t mark = sizeof DESCRIBE_CUT_MARK - 1;
    memcpy(label + length - mark, DESCRIBE_CUT_MARK, mark);
}

static void describe_fail(struct describe_job *job, int error, const char *problem)
{
    if (job->error == 0)
        job->error = jscope_reason_set(job->reason, error, "%s", problem);
}

static uint32_t describe_offset(const void *rows, size_t size, size_t index)
{
    return *(const uint32_t *)(const void *)((const char *)rows + index * size);
}

static bool describe_is_before(const void *a, const void *b)
{
    return *(const uint32_t *)a < *(const uint32_t *)b;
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

static const char *describe_text(const struct describe_job *job, uint32_t offset)
{
    return offset ? job->texts + offset : "";
}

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
    size_t slot = file % DESCRIBE_MEMO;
    if (file == 0)
        return own;
    if (job->memo[slot].from != file) {
        job->memo[slot].from = file;
        job->memo[slot].to = describe_put_string(job, describe_text(job, file));
    }
    return job->memo[slot].to;
}

/* Copies the rows that hold in a piece, the last of each offset alone, and gives their count. */
static inline uint32_t describe_slice(struct describe_job *job, enum jscope_note_table which,
                                      size_t size, const struct jscope_cfi_piece *piece,
                                      void **slice)
{
    struct describe_table *table = &job->tables[which];
    struct jscope_buf *payload = &job->space->payload;
    if (table->count == 0)
        return 0;
    if (table->is_strict && piece->offset == 0 &&
        describe_offset(table->rows, size, table->count - 1) < piece->length) {
        table->next = table->count;
        *slice = jscope_buf_extend(payload, table->count * size);
        if (*slice)
            memcpy(*slice, table->rows, table->count * size);
        return *slice ? table->count : 0;
    }
    uint32_t first = table->next ? table->next - 1 : 0, end = table->next;
    while (end < table->count &&
           describe_offset(table->rows, size, end) - piece->offset < piece->length)
        end++;
    table->next = end;
    unsigned char *rows = end > first ? jscope_buf_extend(payload, (end - first) * size) : NULL;
    uint32_t count = 0, previous = 0;
    for (size_t i = first; rows && i < end; i++) {
        uint32_t offset = describe_offset(table->rows, size, i);
        offset = offset > piece->offset ? offset - piece->offset : 0;
        if (count > 0 && offset == previous) {
            count--;
            payload->size -= size;
        }
        memcpy(rows + count * size, table->rows + i * size, size);
        memcpy(rows + count++ * size, &offset, sizeof offset);
        previous = offset;
    }
    *slice = rows;
    return count;
}

static void describe_put_lines(struct describe_job *job, const struct jscope_cfi_piece *piece,
                               struct jscope_detail *detail, uint32_t own_file)
{
    void *slice = NULL;
    detail->line_count =
        describe_slice(job, JSCOPE_NOTES_LINES, sizeof(struct jitscope_line), piece, &slice);
    struct jitscope_line *lines = slice;
    for (uint32_t i = 0, count = detail->line_count, from = 0, to = own_file; i < count; i++) {
        if (lines[i].file != from)
            to = describe_put_file(job, from = lines[i].file, own_file);
        lines[i].file = to;
    }

    const struct describe_table *calls = &job->tables[JSCOPE_NOTES_CALLS];
    if (job->tables[JSCOPE_NOTES_INLINED].count == 0)
        return;
    for (; detail->call_count < calls->count; detail->call_count++) {
        struct jitscope_call call;
        memcpy(&call, calls->rows + detail->call_count * sizeof call, sizeof call);
        call.name = describe_put_string(job, describe_text(job, call.name));
        call.file = describe_put_file(job, call.file, own_file);
        jscope_buf_put(&job->space->payload, &call, sizeof call);
    }
    detail->inlined_count =
        describe_slice(job, JSCOPE_NOTES_INLINED, sizeof(struct jitscope_inlined), piece, &slice);
}

static void describe_put_ir(struct describe_job *job, const struct jscope_cfi_piece *piece,
                            struct jscope_detail *detail)
{
    struct jscope_buf *strings = &job->space->strings;
    void *slice = NULL;
    detail->ir_count =
        describe_slice(job, JSCOPE_NOTES_IR, sizeof(struct jitscope_ir), piece, &slice);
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

static void describe_put_unwind(struct describe_job *job, const struct jscope_cfi_piece *piece,
                                struct jscope_detail *detail)
{
    const struct jitscope_code *code = job->code;
    const struct describe_table *frames = &job->tables[JSCOPE_NOTES_FRAMES];
    struct jscope_buf *payload = &job->space->payload;
    struct jscope_reason reason;
    size_t before = payload->size;
    int error = 0;
    if (job->frames_refused)
        return;
    if (code->eh_frame && (jitscope_wants(job->scope) & JITSCOPE_FRAMES))
        error =
            jscope_cfi_from_eh_frame(payload, code->eh_frame, code->eh_frame_size, piece, &reason);
    else if (frames->count > 0)
        error = jscope_cfi_from_notes(payload, (const void *)frames->rows, frames->count, piece,
                                      &reason);
    if (error && !payload->error) {
        describe_fail(job, error == -EBADMSG ? error : -ENOBUFS,
                      error == -ENOMEM ? "there was no memory for its frames" : reason.text);
        job->frames_refused = true;
        payload->size = before;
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

/* Gives an entry that has only its name a label and a payload, if there is anything to put there.
 */
static void describe_entry(struct describe_job *job, const struct jscope_cfi_piece *piece,
                           bool is_range, struct jscope_entry *entry)
{
    const struct jitscope_code *code = job->code;
    struct jscope_describer *space = job->space;
    bool is_last = piece->offset + piece->length == code->length;
    struct jscope_cell_extra extra = {.spare = is_last ? code->spare : 0};
    struct jscope_detail detail = {.kind = code->kind};
    if (code->bytes && (uintptr_t)code->bytes != code->start)
        extra.bytes = (uintptr_t)code->bytes + piece->offset;
    jscope_buf_clear(&space->label);
    jscope_buf_clear(&space->payload);
    jscope_buf_clear(&space->strings);
    memset(job->memo, 0, sizeof job->memo);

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
    describe_put_lines(job, piece, &detail, own_file);
    describe_put_ir(job, piece, &detail);
    describe_put_unwind(job, piece, &detail);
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
        describe_set_label(entry, (const char *)space->label.data, space->label.size);
    if (has_label || has_tables || detail.kind || detail.line || extra.bytes)
        entry->payload = (struct jitscope_part){space->payload.data, space->payload.size};
}

static int describe_piece(struct describe_job *job, uint32_t offset, uint32_t end, const char *name,
                          jscope_entry_fn *take, void *context)
{
    const struct jitscope_code *code = job->code;
    struct jscope_cfi_piece piece = {.code_start = code->start,
                                     .code_length = code->length,
                                     .offset = offset,
                                     .length = end - offset};
    if (code->eh_frame_address)
        piece.eh_frame_shift = code->eh_frame_address - (uintptr_t)code->eh_frame;
    struct jscope_entry entry = {
        .start = code->start + offset, .length = piece.length, .tier = job->tier};
    uint64_t bytes = (code->bytes ? (uintptr_t)code->bytes : code->start) + offset;
    if (!(code->flags & JITSCOPE_CODE_UNTRUSTED) && bytes == (uintptr_t)bytes)
        entry.bytes = (const void *)(uintptr_t)bytes;
    jscope_entry_name(&entry, *name ? name : code->name);
    if (job->space)
        describe_entry(job, &piece, *name != '\0', &entry);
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
    jscope_free(&scope->heap, space, sizeof *space);
    scope->describer = NULL;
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
        int error = end > offset ? describe_piece(&job, offset, end, name, take, context) : 0;
        if (error == -ENOBUFS)
            describe_fail(&job, error, "there was no memory for its detail");
        else if (first_error == 0)
            first_error = error;
        offset = end;
        name = i < table->count ? describe_text(&job, ranges[i].text) : "";
    }
    if (job.space && job.space->payload.capacity > DESCRIBE_KEPT_BYTES)
        jscope_describer_free(scope);
    return first_error ? first_error : job.error;
}
