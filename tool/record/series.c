#include "record/series.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "jitfiles/period_names.h"
#include "perfdata/writer.h"
#include "record/folder.h"

static bool is_ours(const char *period)
{
    char *path = xformat("%s/" PERF_FILE_NAME, period);
    int error = perf_file_read_ours(AT_FDCWD, path, NULL);
    free(path);
    return !error;
}

void series_prune(const char *folder, size_t keep, const char *current)
{
    period_paths paths = period_paths_list(folder);
    size_t count = 0;
    for (size_t i = paths.count; i-- > 0;) {
        const char *path = paths.items[i];
        if (!(current && strcmp(path, current) == 0) && is_ours(path) && ++count > keep)
            output_folder_remove(path);
    }
    period_paths_free(&paths);
}
