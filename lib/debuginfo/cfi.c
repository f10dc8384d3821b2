#include "debuginfo/cfi.h"

#include "debuginfo/cfi_state.h"
#include "debuginfo/dwarf.h"
#include "debuginfo/eh_write.h"
#include "debuginfo/win64.h"
#include "os/os.h"

#define CFI_HEADER_SIZE 12u
#define CFI_HEADER_ROW_SIZE 8u

void jscope_cfi_cache_init(struct jscope_cfi_cache *cache, const struct jscope_heap *heap)
{
    cache->index = (struct jscope_eh_index){.fdes.heap = heap};
    cache->slicer.whole = (struct jscope_buf){.heap = heap};
    cache->slicer.has_frame = false;
}

void jscope_cfi_cache_free(struct jscope_cfi_cache *cache)
{
    cache->index.eh_frame = NULL;
    cache->slicer.has_frame = false;
    if (cache->index.fdes.data) /* most reports use neither */
        jscope_buf_free(&cache->index.fdes);
    if (cache->slicer.whole.data)
        jscope_buf_free(&cache->slicer.whole);
}

static int cfi_read_whole(struct jscope_buf *out, const struct jscope_cpu *cpu,
                          struct jscope_eh_index *index, const struct jscope_cfi_source *source,
                          const struct jscope_cfi_range *range, struct jscope_reason *reason)
{
    struct jscope_cfi_range whole = {range->code_start, range->code_length, 0,
                                     (uint32_t)range->code_length};
    struct jscope_cfi_writer writer;
    jscope_cfi_writer_open(&writer, out, cpu, &whole);
    int error = source->eh_frame
                    ? jscope_cfi_read_eh_frame(&writer, index, source, reason)
                    : jscope_cfi_read_notes(&writer, source->notes, source->note_count, reason);
    return jscope_cfi_writer_close(&writer, error, reason);
}

int jscope_cfi_convert(struct jscope_buf *out, const struct jscope_cpu *cpu,
                       struct jscope_cfi_cache *cache, const struct jscope_cfi_source *source,
                       const struct jscope_cfi_range *range, struct jscope_reason *reason)
{
    if (range->length == range->code_length)
        return cfi_read_whole(out, cpu, &cache->index, source, range, reason);
    if (range->offset == 0) {
        jscope_buf_clear(&cache->slicer.whole);
        int error = cfi_read_whole(&cache->slicer.whole, cpu, &cache->index, source, range, reason);
        jscope_cfi_slicer_start(&cache->slicer, range->code_length);
        if (error)
            return error;
    }
    struct jscope_cfi_writer writer;
    jscope_cfi_writer_open(&writer, out, cpu, range);
    return jscope_cfi_writer_close(&writer, jscope_cfi_slice(&cache->slicer, &writer, reason),
                                   reason);
}

int jscope_cfi_put(struct jscope_buf *out, struct jscope_cfi_cache *cache,
                   const struct jscope_cfi_source *source, const struct jscope_cfi_range *range,
                   struct jscope_reason *reason)
{
    const struct jscope_cpu *cpu = jscope_cpu_find(jscope_os_elf_machine());
    size_t first_at = out->size;
    int error = cpu ? jscope_cfi_convert(out, cpu, cache, source, range, reason) : 0;
    if (out->size == first_at || !JSCOPE_OS_IS_WINDOWS)
        return error;

    /* On Windows, frames that its tables cannot express are as bad as malformed ones. */
    struct jitscope_record record = {.length = range->length,
                                     .unwind = out->data + first_at,
                                     .unwind_size = (uint32_t)(out->size - first_at)};
    error = jscope_win64_check(&record, reason);
    if (error)
        out->size = first_at;
    return error;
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
