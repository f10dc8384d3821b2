/* Makes an ELF file again from a process's memory, which is the input, and names its code. */
#include <assert.h>
#include <string.h>
#include <unistd.h>

#include "native/loaded.h"
#include "native/native.h"

#define START UINT64_C(0x7f0000000000)

struct bytes {
    const uint8_t *data;
    size_t size;
};

static bool read_input(const struct memory *memory, uint64_t address, void *bytes, size_t size)
{
    const struct bytes *input = memory->context;
    if (address - START > input->size || size > input->size - (address - START))
        return false;
    memcpy(bytes, input->data + (address - START), size);
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct memory memory = {.read = read_input, .context = &(struct bytes){data, size}};
    int fd = loaded_copy(&memory, START);
    if (fd < 0)
        return 0;
    struct native_set *set = native_set_new(NULL);
    struct native_image *image = native_image(set, &(struct native_file){.path = "/lib/gone.so"});
    native_adopt(image, fd);
    for (uint64_t offset = 0; offset < size; offset += 16) {
        const struct native_symbol *symbol = native_symbol_at(image, offset);
        assert(!symbol || symbol->name);
    }
    native_set_free(set);
    close(fd);
    return 0;
}
