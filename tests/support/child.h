/* For tests on POSIX systems: children, and the perf maps that processes leave behind. */
#ifndef TESTS_SUPPORT_CHILD_H
#define TESTS_SUPPORT_CHILD_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/dump.h"

/* A child must not use cmocka's assertions, which would jump back into the test runner. */
#define CHILD_REQUIRE(condition) child_require(condition, #condition)

static inline void child_require(bool holds, const char *text)
{
    if (!holds) {
        fprintf(stderr, "in a child, this does not hold: %s\n", text);
        _exit(1);
    }
}

/* The child's exit status, or minus the signal that ended it. */
static inline int child_wait(pid_t child)
{
    int status = 0;
    if (waitpid(child, &status, 0) != child)
        return 255;
    return WIFSIGNALED(status) ? -WTERMSIG(status) : WEXITSTATUS(status);
}

static inline const char *map_path_of(pid_t pid)
{
    static char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", (int)pid);
    return path;
}

/* Deletes a process's perf map, and its log of images. */
static inline void map_remove(pid_t pid)
{
    char images[64];
    snprintf(images, sizeof images, "/tmp/perfinfo-%d.map", (int)pid);
    unlink(images);
    unlink(map_path_of(pid));
}

/* Deletes a process's perf map, and gives its names, each with its newline. Valid until the next
 * call. A line that is not whole shows as "TORN". */
static inline const char *map_take_names(pid_t pid)
{
    static char *names;
    size_t size = 0, used = 0;
    char *text = dump_slurp(map_path_of(pid), &size);
    map_remove(pid);
    free(names);
    names = calloc(size + sizeof "TORN", 1);
    for (char *line = text, *end; line && *line; line = end + 1) {
        char *name = line;
        strtoull(name, &name, 16);
        bool has_size = strtoull(name, &name, 16) > 0;
        if (!(end = strchr(line, '\n')) || !has_size || name >= end) {
            memcpy(names + used, "TORN", sizeof "TORN");
            break;
        }
        memcpy(names + used, name + 1, (size_t)(end - name));
        used += (size_t)(end - name);
    }
    free(text);
    return names;
}

#endif
