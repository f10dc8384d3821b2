#include "jitfiles/period_names.h"

#include <ctype.h>
#include <dirent.h>
#include <stdlib.h>
#include <time.h>

#include "base/path.h"

char *period_path_now(const char *parent)
{
    struct timespec now;
    struct tm parts;
    char seconds[32];
    clock_gettime(CLOCK_REALTIME, &now);
    strftime(seconds, sizeof seconds, "%Y%m%dT%H%M%S", gmtime_r(&now.tv_sec, &parts));
    return xformat("%s/%s.%03ldZ", parent, seconds, now.tv_nsec / 1000000);
}

static int has_period_name(const struct dirent *entry)
{
    static const char shape[] = "00000000T000000.000Z";
    for (size_t i = 0; i < sizeof shape; i++)
        if (shape[i] == '0' ? !isdigit((unsigned char)entry->d_name[i])
                            : entry->d_name[i] != shape[i])
            return 0;
    return 1;
}

period_paths period_paths_list(const char *parent)
{
    period_paths paths = {0};
    struct dirent **entries = NULL;
    int count = scandir(parent, &entries, has_period_name, alphasort);
    for (int i = 0; i < count; i++) {
        char *samples = xformat("%s/%s/perf.data", parent, entries[i]->d_name);
        if (path_is_file(samples))
            *vec_push(&paths) = path_folder(samples);
        free(samples);
        free(entries[i]);
    }
    free(entries);
    return paths;
}

void period_paths_free(period_paths *paths)
{
    while (paths->count)
        free(paths->items[--paths->count]);
    free(paths->items);
    *paths = (period_paths){0};
}
