#include "format/jitdump.h"

#include "debuginfo/cfi.h"
#include "format/detail.h"
#include "os/parts.h"

void jscope_jitdump_put_header(struct jscope_buf *out, uint32_t machine, uint32_t pid,
                               uint64_t time)
{
    struct jscope_jitdump_header header = {
        JSCOPE_JITDUMP_MAGIC, JSCOPE_JITDUMP_VERSION, sizeof header, machine, 0, pid, time, 0};
    jscope_buf_put(out, &header, sizeof header);
}

/* Starts a record, and gives where it is for jitdump_end. */
static size_t jitdump_begin_extension(struct jscope_buf *out, enum jscope_extension_type type,
                                      uint64_t time, uint64_t address)
{
    size_t start = out->size;
    struct jscope_jitdump_extension extension = {{{JSCOPE_JITDUMP_DEBUG_INFO, 0, time}, address, 0},
                                                 JSCOPE_EXTENSION_TAG,
                                                 JSCOPE_EXTENSION_VERSION,
                                                 (uint16_t)type};
    jscope_buf_put(out, &extension, sizeof extension);
    return start;
}

static void jitdump_end(struct jscope_buf *out, size_t start)
{
    uint32_t size = (uint32_t)(out->size - start);
    jscope_buf_patch(out, start + offsetof(struct jscope_jitdump_prefix, size), &size, sizeof size);
}

void jscope_jitdump_put_unload(struct jscope_buf *out, uint64_t time, uint64_t start,
                               uint64_t length)
{
    size_t record = jitdump_begin_extension(out, JSCOPE_EXTENSION_UNLOAD, time, start);
    jscope_buf_put_u64(out, length);
    jitdump_end(out, record);
}

void *jscope_jitdump_put_patch(struct jscope_buf *out, uint64_t time, uint64_t start,
                               uint32_t length)
{
    size_t record = jitdump_begin_extension(out, JSCOPE_EXTENSION_PATCH, time, start);
    jscope_buf_put_u32(out, length);
    void *space = jscope_buf_extend(out, length);
    jitdump_end(out, record);
    return space;
}

static void jitdump_put_two(struct jscope_buf *out, const char *name, const char *text, size_t size)
{
    size_t name_size = strlen(name) + 1;
    jscope_buf_put_u32(out, (uint32_t)name_size);
    jscope_buf_put_u32(out, (uint32_t)size);
    jscope_buf_put(out, name, name_size);
    jscope_buf_put(out, text, size);
}

void jscope_jitdump_put_source(struct jscope_buf *out, uint64_t time,
                               const struct jitscope_source *source)
{
    size_t record = jitdump_begin_extension(out, JSCOPE_EXTENSION_SOURCE, time, 0);
    jitdump_put_two(out, source->name, source->text, source->length);
    jitdump_end(out, record);
}

void jscope_jitdump_put_image(struct jscope_buf *out, uint64_t time,
                              const struct jitscope_image *image)
{
    size_t record = jitdump_begin_extension(out, JSCOPE_EXTENSION_IMAGE, time, image->base);
    jscope_buf_put_u64(out, image->length);
    jitdump_put_two(out, image->path, image->signature, strlen(image->signature) + 1);
    jitdump_end(out, record);
}

void jscope_jitdump_put_event(struct jscope_buf *out, uint64_t time,
                              const struct jscope_stored_event *event)
{
    size_t record = jitdump_begin_extension(out, JSCOPE_EXTENSION_EVENT, time, 0);
    jscope_buf_put(out, event, event->size);
    jitdump_end(out, record);
}

/* A record's tables follow the header of the detail that they were viewed from. */
static void jitdump_put_detail(struct jscope_buf *out, const struct jscope_jitdump_code *code,
                               bool with_lines)
{
    const struct jitscope_record *record = code->record;
    bool has_tables = !code->names_only && (record->call_count || record->ir_count);
    if (!has_tables && !(with_lines && record->line_count) && !record->kind && !*record->tier &&
        !*record->file && !record->line)
        return; /* ordinary records say it all */
    struct jscope_detail detail = ((const struct jscope_detail *)(const void *)record->lines)[-1];
    detail.flags = code->listing ? JSCOPE_DETAIL_LISTING : 0;
    detail.unwind_size = 0;
    if (!with_lines)
        detail.line_count = 0;
    if (code->names_only)
        detail.call_count = detail.inlined_count = detail.ir_count = 0;
    detail.size = (uint32_t)jscope_detail_size(&detail);
    size_t start = jitdump_begin_extension(out, JSCOPE_EXTENSION_DETAIL, code->time, record->start);
    jscope_buf_put(out, &detail, sizeof detail);
    jscope_buf_put(out, record->lines, detail.line_count * sizeof *record->lines);
    jscope_buf_put(out, record->calls, detail.call_count * sizeof *record->calls);
    jscope_buf_put(out, record->inlined, detail.inlined_count * sizeof *record->inlined);
    jscope_buf_put(out, record->ir, detail.ir_count * sizeof *record->ir);
    jscope_buf_put(out, record->strings, detail.strings_size);
    jitdump_end(out, start);
}

/* memcpy with no call for the usual lengths of a file's name, by copies that may overlap. */
static inline void jitdump_copy_file(unsigned char *to, const char *file, size_t size)
{
    if (size >= 16 && size <= 64) {
        memcpy(to, file, 16);
        memcpy(to + size - 16, file + size - 16, 16);
        if (size > 32) {
            memcpy(to + 16, file + 16, 16);
            memcpy(to + size - 32, file + size - 32, 16);
        }
    } else if (size >= 8 && size < 16) {
        memcpy(to, file, 8);
        memcpy(to + size - 8, file + size - 8, 8);
    } else {
        memcpy(to, file, size);
    }
}

/* Appends an entry for each of a run of lines in one file, or sets the buffer's error. */
static void jitdump_put_entries(struct jscope_buf *out, uint64_t address,
                                const struct jitscope_line *lines, size_t count, const char *file)
{
    size_t file_size = strlen(file) + 1, size = sizeof(struct jscope_jitdump_entry) + file_size;
    unsigned char *space = jscope_buf_extend(out, count * size);
    for (size_t i = 0; space && i < count; i++, space += size) {
        struct jscope_jitdump_entry entry = {address + lines[i].offset, lines[i].line,
                                             lines[i].column};
        memcpy(space, &entry, sizeof entry);
        jitdump_copy_file(space + sizeof entry, file, file_size);
    }
}

/* perf ends the table at its last entry, so one more at the code's end repeats the last line. */
static void jitdump_put_lines(struct jscope_buf *out, const struct jscope_jitdump_code *code)
{
    const size_t table_most = (size_t)1 << 28, run_most = 256; /* each entry repeats its file */
    const struct jitscope_record *record = code->record;
    uint32_t count = code->listing ? record->ir_count : record->line_count;
    struct jscope_jitdump_debug debug = {
        {JSCOPE_JITDUMP_DEBUG_INFO, 0, code->time}, record->start, (uint64_t)count + 1};
    struct jitscope_line last = {0};
    const char *file = code->listing ? code->listing : "";
    size_t start = out->size;
    jscope_buf_put(out, &debug, sizeof debug);
    for (uint32_t i = 0, run = 1; i < count; i += run) {
        const struct jitscope_line *lines = &last;
        if (code->listing) {
            last = (struct jitscope_line){record->ir[i].offset, 0, code->listing_line + 1 + i, 0};
        } else {
            lines = &record->lines[i];
            for (run = 1; i + run < count && run < run_most && lines[run].file == lines->file;)
                run++;
            file = record->strings + lines->file;
            last = lines[run - 1];
        }
        jitdump_put_entries(out, record->start, lines, run, file);
        if (out->size - start > table_most) {
            out->size = start;
            return;
        }
    }
    last.offset = (uint32_t)record->length;
    jitdump_put_entries(out, record->start, &last, 1, file);
    jitdump_end(out, start);
}

static uint32_t jitdump_spare_for(const struct jitscope_record *record, size_t data_size)
{
    return (uint32_t)((0 - record->length) % 8 + data_size);
}

uint32_t jscope_jitdump_spare(const struct jscope_heap *heap, const struct jitscope_record *record)
{
    struct jscope_buf data = {.heap = heap};
    if (record->unwind_size)
        jscope_cfi_put_jitdump(&data, record);
    uint32_t spare = data.size && !data.error ? jitdump_spare_for(record, data.size) : 0;
    jscope_buf_free(&data);
    return spare;
}

/* perf maps the tables after the code. Without space there, they go in an extension. */
static void jitdump_put_unwinding(struct jscope_buf *out, const struct jscope_jitdump_code *code)
{
    const struct jitscope_record *record = code->record;
    struct jscope_jitdump_unwinding sizes = {0};
    size_t start =
        jitdump_begin_extension(out, JSCOPE_EXTENSION_UNWINDING, code->time, record->start);
    size_t body = out->size;
    jscope_buf_put(out, &sizes, sizeof sizes);
    sizes.header_size = jscope_cfi_put_jitdump(out, record);
    if (out->error || sizes.header_size == 0) {
        out->size = start;
        return;
    }
    size_t data_size = out->size - body - sizeof sizes;
    sizes.data_size = sizes.mapped_size = data_size;
    jscope_buf_patch(out, body, &sizes, sizeof sizes);
    if (jitdump_spare_for(record, data_size) <= code->spare) {
        struct jscope_jitdump_prefix prefix = {JSCOPE_JITDUMP_UNWINDING_INFO, 0, code->time};
        jscope_buf_patch(out, start, &prefix, sizeof prefix);
        memmove(out->data + start + sizeof prefix, out->data + body, out->size - body);
        out->size -= body - start - sizeof prefix;
    }
    jitdump_end(out, start);
}

void jscope_jitdump_put_code(struct jscope_buf *out, const struct jscope_jitdump_code *code)
{
    const struct jitscope_record *record = code->record;
    if (record->lines)
        jitdump_put_detail(out, code, code->listing != NULL);
    if (JITSCOPE_WITH_NOTES && record->lines &&
        (code->listing || (record->line_count && !code->names_only)))
        jitdump_put_lines(out, code);
    if (JITSCOPE_WITH_FRAMES && record->unwind_size)
        jitdump_put_unwinding(out, code);
    size_t size = sizeof(struct jscope_jitdump_load) + code->label_length + 1;
    const uint32_t id_and_size[] = {JSCOPE_JITDUMP_LOAD, (uint32_t)(size + record->length)};
    unsigned char *space = jscope_buf_extend(out, size);
    if (space) {
        memcpy(space, id_and_size, sizeof id_and_size);
        jscope_jitdump_store_load(space, code);
    }
}

void jscope_jitdump_put_listing(struct jscope_buf *out, const struct jitscope_record *record)
{
    jscope_buf_put_text(out, "; ");
    jscope_buf_put_escaped(out, record->label, strlen(record->label));
    jscope_buf_put_u8(out, '\n');
    for (uint32_t i = 0; i < record->ir_count; i++) {
        const char *text = record->strings + record->ir[i].text;
        jscope_buf_put_escaped(out, text, strlen(text));
        jscope_buf_put_u8(out, '\n');
    }
}
