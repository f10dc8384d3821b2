#include "source/search.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/path.h"
#include "source/store.h"

static int open_below(const char *folder, const char *path, source_open_fn *open_path,
                      void *context)
{
    char *whole = xformat("%s/%s", folder, path);
    int fd = open_path(context, whole);
    free(whole);
    return fd;
}

static int search_project(const char *folder, const char *name, source_open_fn *open_path,
                          void *context)
{
    static const char *const usual[] = {".",
                                        "src",
                                        "src/main/java",
                                        "src/test/java",
                                        "src/main/kotlin",
                                        "src/main/scala",
                                        "app/src/main/java"};
    int fd = -1;
    for (size_t i = 0; i < COUNT_OF(usual) && fd < 0; i++) {
        char *root = xformat("%s/%s", folder, usual[i]);
        fd = open_below(root, name, open_path, context);
        free(root);
    }
    return fd;
}

static int search_folder(const char *folder, const char *name, source_open_fn *open_path,
                         void *context)
{
    /* A relative name is whole: another package's class of that name is another class. */
    if (*name != '/')
        return search_project(folder, name, open_path, context);
    int fd = -1;
    for (const char *end = name; end && fd < 0; end = strchr(end + 1, '/'))
        fd = open_below(folder, end + 1, open_path, context);
    return fd;
}

int source_search(const char *name, const char *folders, source_open_fn *open_path, void *context)
{
    int fd =
        *name == '/' ? open_path(context, name) : search_project(".", name, open_path, context);
    char *list = xstrdup(folders ? folders : ""), *rest = list;
    for (const char *folder; fd < 0 && (folder = strsep(&rest, ":"));)
        if (*folder)
            fd = search_folder(folder, name, open_path, context);
    free(list);
    return fd;
}

int source_open_own(void *context, const char *path)
{
    (void)context; /* merely opening a device or a pipe can have effects */
    return path_is_file(path) ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY) : -1;
}

char *source_read(int fd, size_t *length)
{
    struct stat status;
    char *text = NULL;
    if (fd < 0)
        return NULL;
    /* Files in /proc have size 0, and so are not read. */
    if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0 &&
        status.st_size <= SOURCE_MAX_BYTES) {
        text = xcalloc((size_t)status.st_size + 1, 1);
        ssize_t size = read(fd, text, (size_t)status.st_size);
        *length = strlen(text);
        if (size <= 0 || *length != (size_t)size) {
            free(text);
            text = NULL;
        }
    }
    (void)close(fd);
    return text;
}
