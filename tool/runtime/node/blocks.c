#include "runtime/node/blocks.h"

#include <string.h>

#include "base/index.h"
#include "base/number.h"

static const uint8_t *block_at(struct v8_blocks *blocks, uint64_t start)
{
    size_t slot = hash_word(0, start) % V8_BLOCKS;
    if (blocks->starts[slot] != start)
        blocks->starts[slot] =
            memory_read(blocks->source, start, blocks->bytes[slot], V8_BLOCK_BYTES) ? start : 0;
    return blocks->starts[slot] ? blocks->bytes[slot] : NULL;
}

static bool read_through(const struct memory *memory, uint64_t address, void *bytes, size_t size)
{
    struct v8_blocks *blocks = memory->context;
    if (size > V8_BLOCK_BYTES)
        return memory_read(blocks->source, address, bytes, size);
    for (size_t done = 0, count; done < size; done += count) {
        size_t offset = (address + done) % V8_BLOCK_BYTES;
        const uint8_t *block = block_at(blocks, address + done - offset);
        if (!block)
            return false;
        count = number_min(size - done, V8_BLOCK_BYTES - offset);
        memcpy((uint8_t *)bytes + done, block + offset, count);
    }
    return true;
}

void v8_blocks_init(struct v8_blocks *blocks, const struct memory *source)
{
    blocks->memory = (struct memory){read_through, source->pid, blocks};
    blocks->source = source;
    v8_blocks_forget(blocks);
}

void v8_blocks_forget(struct v8_blocks *blocks)
{
    memset(blocks->starts, 0, sizeof blocks->starts);
}
