#include "resolve/source.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/archive.h"
#include "base/message.h"
#include "base/path.h"
#include "resolve/unpacked.h"

/* Goes down into the folder at `path` if it holds `name`. */
static bool descend(char **path, const char *name)
{
    char *inner = xformat("%s/%s", *path, name);
    bool found = access(inner, F_OK) == 0;
    free(found ? *path : inner);
    if (found)
        *path = inner;
    return found;
}

/* The side files of a pipe are looked for in the working folder. */
static char *folder_of(const char *path)
{
    bool is_pipe = strncmp(path, "/dev/fd/", 8) == 0 || strcmp(path, "/dev/stdin") == 0;
    return is_pipe ? xstrdup(".") : path_folder(path);
}

bool source_find(struct recording_source *source, const char *given)
{
    if (!given && access("jitscope.out", F_OK) != 0 && access("perf.data", F_OK) != 0) {
        message_fail("there is no jitscope.out or perf.data here; name a recording, or make one "
                     "with 'jitscope record -- COMMAND'");
        return false;
    }
    if (!given)
        given = access("jitscope.out", F_OK) == 0 ? "jitscope.out" : "perf.data";
    size_t length = strlen(given);
    while (length > 1 && given[length - 1] == '/')
        length--;
    source->path = xstrndup(given, length);
    if (archive_recognise(source->path)) {
        char *unpacked = unpacked_recording(source->path);
        if (!unpacked)
            return false;
        free(source->path);
        source->path = unpacked;
    }
    source->own_folder = path_is_folder(source->path) && descend(&source->path, "perf.data");
    source->folder = folder_of(source->path);
    if (path_is_folder(source->path) && !descend(&source->path, "data")) {
        message_fail("%s is not a recording: %s", given,
                     access(given, X_OK) == 0
                         ? "it has no perf.data. If it holds periods, name one of them; else "
                           "make one with 'jitscope record -- COMMAND'"
                         : "you may not look inside it; ask its owner, or use sudo");
        return false;
    }
    struct stat status;
    if (stat(source->path, &status) == 0 && S_ISREG(status.st_mode))
        source->finished = status.st_mtime;
    return true;
}
