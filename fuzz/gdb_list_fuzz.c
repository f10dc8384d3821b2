/* The reader of GDB's JIT list, on an image of a process's memory.
 *
 * The input is that memory, at IMAGE_START. It begins with a `struct header`, and the descriptor
 * follows. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "runtime/gdb_list.h"

enum {
    IMAGE_START = 0x1000
};

struct header {
    uint32_t addresses[4]; /* of samples */
    uint16_t changed[4];   /* a byte that changes after each round of them */
};

struct image {
    uint8_t *bytes;
    size_t size;
};

static bool read_image(const struct memory *memory, uint64_t address, void *bytes, size_t size)
{
    const struct image *image = memory->context;
    uint64_t offset = address - IMAGE_START;
    errno = EFAULT;
    if (offset > image->size || size > image->size - offset)
        return false;
    memcpy(bytes, image->bytes + offset, size);
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct header header;
    if (size < sizeof header)
        return 0;
    memcpy(&header, data, sizeof header);
    struct image image = {memcpy(xmalloc(size), data, size), size};
    const struct memory memory = {read_image, 1, &image};
    struct code_log *log = code_log_new(&memory, NULL, NULL);
    struct gdb_list *list = gdb_list_new(&memory, log, IMAGE_START + sizeof header);
    for (size_t round = 0; round < COUNT_OF(header.changed); round++) {
        for (size_t i = 0; i < COUNT_OF(header.addresses); i++)
            gdb_list_log(list, header.addresses[i]);
        image.bytes[header.changed[round] % size]++;
        gdb_list_expire(list);
    }
    gdb_list_free(list);
    code_log_free(log);
    free(image.bytes);
    return 0;
}
