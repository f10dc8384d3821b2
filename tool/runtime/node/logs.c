#include "runtime/node/logs.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "runtime/launch.h"

/* --prof and --log-code write such lines near the top. A log that cannot be read stays too. */
static bool is_wanted(int folder, const char *name)
{
    int fd = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return true;
    char text[65536];
    ssize_t size = pread(fd, text, sizeof text - 1, 0);
    close(fd);
    if (size < 0)
        return true;
    text[size] = '\0';
    return strstr(text, "\ncode-creation,") || strstr(text, "\nprofiler,");
}

static bool remove_logs(int folder, pid_t inner_pid)
{
    struct dirent **entries = NULL;
    int count = scandirat(folder, ".", &entries, NULL, NULL);
    char *pattern = xformat("isolate-*-%d-v8.log", inner_pid);
    bool found = false;
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        if (fnmatch(pattern, name, 0) == 0) {
            found = true;
            if (!is_wanted(folder, name))
                unlinkat(folder, name, 0);
        }
        free(entries[i]);
    }
    free(entries);
    free(pattern);
    return found;
}

const struct runtime_cleanup v8_cleanup = {remove_logs, "--perf-basic-prof"};

const char *v8_log_obstacle(void)
{
    if (launch_can_write("."))
        return NULL;
    return "node gets no switches, because V8 would print its log on standard output when it "
           "cannot "
           "write to the working folder; run it elsewhere, or give it --perf-basic-prof "
           "--no-logfile-per-isolate --logfile=+";
}
