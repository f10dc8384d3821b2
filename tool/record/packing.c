#include "record/packing.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/archive.h"
#include "base/memory.h"
#include "base/message.h"
#include "base/path.h"

char *packing_begin(const char *path)
{
    struct stat status;
    char *target = archive_is_supported() ? path_resolve_output(path) : NULL;
    if (!target)
        return NULL;
    bool is_free = stat(target, &status) != 0 || archive_recognise(target) ||
                   (S_ISREG(status.st_mode) && status.st_size == 0);
    char *folder = xformat("%s.XXXXXX", target);
    free(target);
    if (is_free && mkdtemp(folder)) {
        (void)chmod(folder, 0755); /* the command may change its user */
        return folder;
    }
    if (is_free)
        message_fail("cannot write %s: %s; choose another place with -o", path,
                     message_cause(errno));
    else
        message_fail("%s is no archive, so it is left alone; choose another name with -o", path);
    free(folder);
    return NULL;
}

/* The new file is made inside the folder, where packing passes over it. */
static bool pack(const char *folder, const char *path)
{
    char *target = path_resolve_output(path), *temporary = xformat("%s/.packed", folder);
    int fd = target ? open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600) : -1;
    FILE *out = fd < 0 ? NULL : fdopen(fd, "w");
    int error = target && !out ? errno : 0;
    bool packed = out && archive_pack(folder, out, path);
    if (out && (fclose(out) != 0 || (packed && rename(temporary, target) != 0)) && packed)
        error = errno;
    if (error)
        message_fail("cannot write %s: %s", path, message_cause(error));
    (void)unlink(temporary);
    free(temporary);
    free(target);
    return packed && !error;
}

bool packing_finish(const char *folder, const char *path, bool is_whole)
{
    bool packed = is_whole && pack(folder, path);
    if (packed)
        path_remove_tree(folder);
    else
        message_note("the recording is in the folder %s", folder);
    return packed;
}
