/* Unpacks an archive. Nothing may appear beside its folder, or be a link. */
#include <assert.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/archive.h"
#include "base/memory.h"
#include "base/path.h"

enum {
    MOST_BYTES = 1 << 20
};

static off_t total;

static int check_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)path, (void)walk;
    assert(type != FTW_SL);
    total += type == FTW_F ? status->st_size : 0;
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char outer[] = "/tmp/archive-fuzz-XXXXXX";
    int file = memfd_create("archive", MFD_CLOEXEC);
    if (write(file, data, size) != (ssize_t)size || !mkdtemp(outer))
        abort();
    char *path = xformat("/proc/self/fd/%d", file), *inner = xformat("%s/inner", outer);
    path_make_folders(inner, 0700);
    int folder = open(inner, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    (void)archive_unpack(path, folder, MOST_BYTES);
    total = 0;
    (void)nftw(inner, check_entry, 16, FTW_PHYS);
    path_remove_tree(inner);
    if (total > MOST_BYTES || rmdir(outer) != 0)
        abort();
    close(folder);
    close(file);
    free(inner);
    free(path);
    return 0;
}
