/* The reader of a recording's binaries.bin. The input is read as the whole file, and again as the
 * body of one record, which random bytes would seldom get past zstd. */
#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <zstd.h>

#include "base/memory.h"
#include "native/store.h"

#define PATH "/bin/app"

static void ask(struct kept_binary *kept, uint64_t offset)
{
    const struct native_symbol *symbol = kept_symbol_at(kept, offset);
    uint8_t code[64];
    if (symbol) {
        assert(offset - symbol->offset < symbol->size && strlen(symbol->name) < KEPT_BODY_MAX);
        (void)kept_read(kept, symbol->offset + symbol->size - sizeof code, code, sizeof code);
    }
    (void)kept_read(kept, offset, code, sizeof code);
    struct native_line lines[NATIVE_INLINE_MAX];
    for (size_t i = kept_lines_at(kept, offset, lines); i-- > 0;)
        assert(strlen(lines[i].file ? lines[i].file : "") < KEPT_BODY_MAX &&
               strlen(lines[i].function ? lines[i].function : "") < KEPT_BODY_MAX);
}

/* Any word of the input may be an offset that the body knows. */
static void read_store(struct input *input, const uint8_t *data, size_t size)
{
    struct binary_store *store = binary_store_read(input);
    struct kept_binary *kept = binary_store_find(store, PATH, 0, 0);
    for (size_t at = 0; kept && at + sizeof(uint64_t) <= size; at += sizeof(uint64_t)) {
        uint64_t offset;
        memcpy(&offset, data + at, sizeof offset);
        ask(kept, offset);
    }
    binary_store_close(store);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    read_store(input_from_memory(BINARY_STORE_FILE, data, size), data, size);

    void *packed = xmalloc(ZSTD_compressBound(size));
    struct kept_header header = {
        .path_size = sizeof PATH,
        .packed_size = (uint32_t)ZSTD_compress(packed, ZSTD_compressBound(size), data, size, -5)};
    struct input *input =
        input_from_memory(BINARY_STORE_FILE, BINARY_STORE_MAGIC, strlen(BINARY_STORE_MAGIC));
    input_append_bytes(input, &header, sizeof header);
    input_append_bytes(input, PATH, sizeof PATH);
    input_append_bytes(input, packed, header.packed_size);
    free(packed);
    read_store(input, data, size);
    return 0;
}
