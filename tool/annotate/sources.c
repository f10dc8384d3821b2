/* Source text by line. Paths come from dumps, so only regular text files of bounded size are read.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "annotate/parts.h"
#include "base/path.h"

#define SOURCE_SIZE_MAX (32 << 20)
#define SOURCE_LINE_MAX 400 /* minified scripts have lines of megabytes */
#define FILE_URL "file://"

/* Files in /proc have size 0, and so are not read. */
static bool is_plain(const struct stat *status)
{
    return S_ISREG(status->st_mode) && status->st_size > 0 && status->st_size <= SOURCE_SIZE_MAX;
}

static char *read_text(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0 || !is_plain(&status))
        return NULL;
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (descriptor < 0)
        return NULL;
    char *text = NULL;
    if (fstat(descriptor, &status) == 0 && is_plain(&status)) {
        text = xcalloc((size_t)status.st_size + 1, 1);
        ssize_t size = read(descriptor, text, (size_t)status.st_size);
        if (size <= 0 || strlen(text) != (size_t)size) {
            free(text);
            text = NULL;
        }
    }
    (void)close(descriptor);
    return text;
}

static char *find_text(const struct annotator *annotator, struct code_table *table,
                       const char *path)
{
    size_t length;
    const char *embedded = table ? code_table_source(table, path, &length) : NULL;
    if (embedded)
        return xstrndup(embedded, length);
    if (strncmp(path, FILE_URL, strlen(FILE_URL)) == 0)
        path += strlen(FILE_URL);
    char *text = read_text(path);
    if (!text && annotator->folder) {
        char *moved = xformat("%s/%s", annotator->folder, path_base_name(path));
        text = read_text(moved);
        free(moved);
    }
    return text;
}

static void split_lines(struct annotation_source *source)
{
    for (char *line = source->text; line && *line;) {
        char *end = strchrnul(line, '\n'), *next = *end ? end + 1 : end;
        if (end > line && end[-1] == '\r')
            end--;
        if (end - line > SOURCE_LINE_MAX) {
            end = line + SOURCE_LINE_MAX;
            memset(end - 3, '.', 3);
        }
        *end = '\0';
        *vec_push(&source->lines) = line;
        line = next;
    }
}

/* A forked process has the source texts of its ancestors too. */
static struct code_table *table_with_source(const struct annotator *annotator,
                                            const struct annotation_target *target,
                                            const char *path)
{
    struct code_table *table = target->table;
    for (uint32_t id = target->code ? target->process : PROFILE_NONE;;) {
        if (table && code_table_source(table, path, NULL))
            return table;
        if (id == PROFILE_NONE)
            return NULL;
        table = annotator->profile->processes.items[id].code;
        id = annotator->profile->processes.items[id].parent;
    }
}

static const struct annotation_source *source_at(struct annotator *annotator,
                                                 struct code_table *table, const char *path)
{
    path = intern(&annotator->paths, path);
    uint64_t hash = hash_word((uintptr_t)table, (uintptr_t)path);
    struct index_probe probe = index_probe(&annotator->source_index, hash);
    for (uint32_t id; index_next(&probe, &id);)
        if (annotator->sources.items[id].path == path &&
            annotator->sources.items[id].table == table)
            return &annotator->sources.items[id];
    index_add(&annotator->source_index, hash, (uint32_t)annotator->sources.count);
    struct annotation_source *source = vec_push(&annotator->sources);
    *source = (struct annotation_source){
        .path = path, .table = table, .text = find_text(annotator, table, path)};
    split_lines(source);
    return source;
}

const char *annotator_source_line(struct annotator *annotator,
                                  const struct annotation_target *target, const char *path,
                                  uint32_t line)
{
    const struct annotation_source *source =
        source_at(annotator, table_with_source(annotator, target, path), path);
    return line >= 1 && line <= source->lines.count ? source->lines.items[line - 1] : "";
}
