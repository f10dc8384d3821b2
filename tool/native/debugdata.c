/* The section is described under "MiniDebugInfo" in GDB's manual. */
#include "native/debugdata.h"

#include <lzma.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    MOST_BYTES = 256 << 20
};

int debugdata_unpack(const void *section, size_t size)
{
    lzma_stream stream = {.next_in = section, .avail_in = size};
    int fd = memfd_create("debugdata", MFD_CLOEXEC);
    if (fd < 0)
        return -1;
    lzma_ret result = lzma_stream_decoder(&stream, MOST_BYTES, 0);
    while (result == LZMA_OK && stream.total_out < MOST_BYTES) {
        uint8_t block[1 << 16];
        stream.next_out = block;
        stream.avail_out = sizeof block;
        result = lzma_code(&stream, LZMA_FINISH);
        size_t got = sizeof block - stream.avail_out;
        if (write(fd, block, got) != (ssize_t)got)
            result = LZMA_MEM_ERROR;
    }
    lzma_end(&stream);
    if (result == LZMA_STREAM_END)
        return fd;
    close(fd);
    return -1;
}
