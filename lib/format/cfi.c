#include "format/cfi.h"

#include "format/cfi_state.h"
#include "format/dwarf.h"
#include "format/eh_write.h"
#include "format/win64.h"
#include "os/os.h"

#define CFI_HEADER_SIZE 12u
#define CFI_HEADER_ROW_SIZE 8u

/* On Windows, frames that its tables cannot express are as bad as malformed ones. */
static int cfi_finish(struct jscope_cfi_writer *writer, int error, struct jscope_reason *reason)
{
    struct jscope_buf *out = writer->out;
    error = jscope_cfi_writer_close(writer, error, reason);
    if (out->size == writer->first_at || !JSCOPE_OS_IS_WINDOWS)
        return error;
    struct jitscope_record record = {.length = writer->piece->length,
                                     .unwind = out->data + writer->first_at,
                                     .unwind_size = (uint32_t)(out->size - writer->first_at)};
    error = jscope_win64_check(&record, reason);
    if (error)
        out->size = writer->first_at;
    return error;
}

int jscope_cfi_from_notes(struct jscope_buf *out, const struct jscope_frame_note *notes,
                          size_t count, const struct jscope_cfi_piece *piece,
                          struct jscope_reason *reason)
{
    const struct jscope_cpu *cpu = jscope_cpu_find(jscope_os_elf_machine());
    if (!cpu || count == 0)
        return 0;
    struct jscope_cfi_writer writer;
    jscope_cfi_writer_open(&writer, out, cpu, piece);
    int error = jscope_cfi_read_notes(&writer, notes, count, reason);
    return cfi_finish(&writer, error, reason);
}

int jscope_cfi_from_eh_frame(struct jscope_buf *out, const void *eh_frame, size_t size,
                             const struct jscope_cfi_piece *piece, struct jscope_reason *reason)
{
    const struct jscope_cpu *cpu = jscope_cpu_find(jscope_os_elf_machine());
    if (!cpu || !eh_frame)
        return 0;
    struct jscope_cfi_writer writer;
    jscope_cfi_writer_open(&writer, out, cpu, piece);
    int error = jscope_cfi_read_eh_frame(&writer, eh_frame, size, reason);
    return cfi_finish(&writer, error, reason);
}

/* Fills the header's search table, whose addresses count from the header. */
static void cfi_fill_header(unsigned char *rows, const unsigned char *table, uint32_t table_size,
                            uint32_t count)
{
    const unsigned char *fde = NULL;
    for (uint32_t i = 0; i < count; i++, rows += CFI_HEADER_ROW_SIZE) {
        fde = jscope_eh_next_fde(table, fde);
        uint32_t fde_at = (uint32_t)(fde - table) - table_size, code_from_field;
        memcpy(&code_from_field, fde + 8, sizeof code_from_field);
        const uint32_t row[] = {fde_at + 8 + code_from_field, fde_at};
        memcpy(rows, row, sizeof row);
    }
}

uint32_t jscope_cfi_put_jitdump(struct jscope_buf *out, const struct jitscope_record *record)
{
    size_t table_at = out->size;
    uint32_t count = jscope_eh_write(out, record, JSCOPE_EH_PERF);
    if (jscope_eh_perf_offset(record) + (out->size - table_at) > INT32_MAX - CFI_HEADER_SIZE) {
        out->size = table_at; /* out of reach of 32-bit pointers */
        count = 0;
    }
    jscope_buf_put_u32(out, 0);
    uint32_t table_size = (uint32_t)(out->size - table_at);

    const uint8_t signed_4 = JSCOPE_POINTER_SIGNED | JSCOPE_POINTER_4;
    const uint8_t encodings[] = {1, JSCOPE_POINTER_FROM_HERE | signed_4, JSCOPE_POINTER_4,
                                 JSCOPE_POINTER_FROM_HEADER | signed_4};
    jscope_buf_put(out, encodings, sizeof encodings);
    jscope_buf_put_u32(out, 0u - (table_size + 4));
    jscope_buf_put_u32(out, count);
    unsigned char *rows = jscope_buf_extend(out, (size_t)count * CFI_HEADER_ROW_SIZE);
    if (rows)
        cfi_fill_header(rows, out->data + table_at, table_size, count);
    return CFI_HEADER_SIZE + count * CFI_HEADER_ROW_SIZE;
}
