/* The .eh_frame checker. An input is a table for 256 bytes of code that lie 4096 bytes below it.
 * Whatever is accepted must come out as a table that is accepted again, and then does not change.
 * The same bytes also stand in for the damaged `unwind` bytes of another process. */
#include <stdlib.h>

#include "debuginfo/cfi_state.h"
#include "debuginfo/eh_write.h"

#define CODE_DISTANCE 4096u
#define CODE_LENGTH 256u

static const struct jscope_heap heap;

static void require(bool condition)
{
    if (!condition)
        abort();
}

/* Checks a table, and writes what an unwinder would get. */
static bool rewrite(const struct jscope_cpu *cpu, const struct jscope_cfi_range *range,
                    const void *table, size_t size, struct jscope_buf *out)
{
    struct jscope_buf unwind = {.heap = &heap}, dump = {.heap = &heap};
    struct jscope_cfi_source source = {.eh_frame = table, .eh_frame_size = size};
    struct jscope_cfi_range before = {range->code_start, range->code_length, 0, range->offset};
    struct jscope_cfi_cache cache;
    struct jscope_reason reason = {{0}};
    jscope_cfi_cache_init(&cache, &heap);
    int error =
        before.length ? jscope_cfi_convert(&unwind, cpu, &cache, &source, &before, &reason) : 0;
    jscope_buf_clear(&unwind);
    if (error == 0)
        error = jscope_cfi_convert(&unwind, cpu, &cache, &source, range, &reason);
    jscope_cfi_cache_free(&cache);
    require(error == 0 || (unwind.size == 0 && reason.text[0]));

    struct jitscope_record record = {.start = range->code_start + range->offset,
                                     .length = range->length,
                                     .unwind = unwind.data,
                                     .unwind_size = (uint32_t)unwind.size};
    uint32_t count = jscope_eh_write(out, &record, JSCOPE_EH_UNWINDER);
    require((count > 0) == (unwind.size > 0));
    require(jscope_cfi_put_jitdump(&dump, &record) == 12 + 8 * count);
    jscope_buf_free(&unwind);
    jscope_buf_free(&dump);
    return count > 0;
}

static void round_trip(uint32_t machine, const uint8_t *data, size_t size, uint32_t offset)
{
    const struct jscope_cpu *cpu = jscope_cpu_find(machine);
    struct jscope_cfi_range range = {(uintptr_t)data - CODE_DISTANCE, CODE_LENGTH, offset,
                                     CODE_LENGTH - 2 * offset};
    struct jscope_buf first = {.heap = &heap}, second = {.heap = &heap};
    if (rewrite(cpu, &range, data, size, &first)) {
        require(rewrite(cpu, &range, first.data, first.size, &second));
        require(first.size == second.size && memcmp(first.data, second.data, first.size) == 0);
    }
    jscope_buf_free(&first);
    jscope_buf_free(&second);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    for (uint32_t offset = 0; offset <= 8; offset += 8) {
        round_trip(JSCOPE_MACHINE_X64, data, size, offset);
        round_trip(JSCOPE_MACHINE_A64, data, size, offset);
    }
    struct jscope_buf dump = {.heap = &heap};
    struct jitscope_record damaged = {
        .length = CODE_LENGTH, .unwind = data, .unwind_size = (uint32_t)size};
    require(jscope_cfi_put_jitdump(&dump, &damaged) <= dump.size);
    jscope_buf_free(&dump);
    return 0;
}
