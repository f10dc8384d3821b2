/* Writes a perf.data, as in Linux's tools/perf/Documentation/perf.data-file-format.txt. */
#ifndef TOOL_PERFDATA_WRITER_H
#define TOOL_PERFDATA_WRITER_H

#include "base/number_map.h"
#include "perfdata/records.h"

#define PERF_FILE_NAME "perf.data"

struct perf_file;

struct perf_file_totals {
    uint64_t samples, lost;
};

/* Makes perf.data in the folder. Gives NULL with errno. */
struct perf_file *perf_file_create(int folder);

/* Must come before any record. `command` ends with NULL, and must outlive the file. */
void perf_file_describe(struct perf_file *file, const struct perf_event_attr *attr,
                        const char *event_name, char *const *command);

struct record_sink perf_file_sink(struct perf_file *file);

/* These give 0 or the errno of the first write that failed. The file is whole up to that write,
 * and up to the last flush if we are killed. */
int perf_file_flush(struct perf_file *file);
int perf_file_close(struct perf_file *file, struct perf_file_totals *totals);

/* False if the file was removed from the folder, or the folder from its path. */
bool perf_file_is_in(const struct perf_file *file, const char *folder);

/* Goes on in a copy of the file, made in another folder. Gives 0 or an errno. */
int perf_file_move_to(struct perf_file *file, int folder);

/* Gives 0 if perf_file_create made the file, EINVAL if not, or another errno. Unless `pids` is
 * NULL, it gets a key for each recorded process. */
int perf_file_read_ours(int folder, const char *path, struct number_map *pids);

#endif
