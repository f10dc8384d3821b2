#include "resolve/search.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/path.h"
#include "jitfiles/file_names.h"

static const char *join(struct search *search, const char *folder, const char *name)
{
    char *path = strcmp(folder, ".") == 0 ? xstrdup(name) : xformat("%s/%s", folder, name);
    return intern_take(&search->paths, path);
}

const char *search_in(struct search *search, const char *folder, const char *name)
{
    if (!folder)
        return NULL;
    const char *path = join(search, folder, name);
    return path_is_file(path) ? path : NULL;
}

static bool is_folder(const char *path, const struct dirent *entry)
{
    struct stat status;
    return entry->d_type == DT_DIR || (lstat(path, &status) == 0 && S_ISDIR(status.st_mode));
}

/* Breadth first, without following links. A folder with its own perf.data is another recording. */
static void scan(struct search *search)
{
    VEC(const char *) folders = {0};
    size_t entries = 0;
    search->scanned = true;
    if (search->folder)
        *vec_push(&folders) = search->folder;
    for (size_t i = 0; i < folders.count && entries < search->entry_limit; i++) {
        const char *folder = folders.items[i];
        DIR *listing = i && search_in(search, folder, "perf.data") ? NULL : opendir(folder);
        if (!listing)
            continue;
        for (struct dirent *entry; entries++ < search->entry_limit && (entry = readdir(listing));) {
            const char *name = entry->d_name;
            if (path_dump_pid(name) || jit_file_pid(JIT_FILE_MAP, name) ||
                jit_file_pid(JIT_FILE_IMAGE_MAP, name)) {
                const char *path = search_in(search, folder, name);
                text_list *namesakes = text_lists_at(&search->found, name);
                if (path)
                    *vec_push(namesakes) = path;
            } else if ((entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN) &&
                       strcmp(name, ".") != 0 && strcmp(name, "..") != 0) {
                const char *path = join(search, folder, name);
                if (is_folder(path, entry))
                    *vec_push(&folders) = path;
            }
        }
        closedir(listing);
    }
    free(folders.items);
}

const char *search_next(struct search *search, const char *name, size_t *position)
{
    if (!search->scanned)
        scan(search);
    const text_list *namesakes = text_lists_at(&search->found, name);
    return *position < namesakes->count ? namesakes->items[(*position)++] : NULL;
}

const char *search_below(struct search *search, const char *name)
{
    size_t position = 0;
    const char *beside = search_in(search, search->folder, name);
    return beside ? beside : search_next(search, name, &position);
}

static size_t common_end(const char *a, const char *b)
{
    size_t a_length = strlen(a), b_length = strlen(b), count = 0;
    while (count < a_length && count < b_length &&
           a[a_length - count - 1] == b[b_length - count - 1])
        count++;
    return count;
}

static const char *most_alike(struct search *search, const char *path)
{
    const char *best = NULL;
    size_t position = 0;
    for (const char *next; (next = search_next(search, path_base_name(path), &position));)
        if (!best || common_end(next, path) > common_end(best, path))
            best = next;
    return best;
}

/* The recording's own copy wins over the original place, which a later process with the same pid
 * may have used since. */
const char *search_moved(struct search *search, const char *path, uint64_t inode)
{
    const char *name = path_base_name(path), *found = NULL;
    for (const char *slash = strchr(path, '/'); slash && slash + 1 < name && !found;
         slash = strchr(slash + 1, '/'))
        found = search_in(search, search->folder, slash + 1);
    if (found)
        return found;
    struct stat status;
    int error = stat(path, &status) == 0 ? 0 : errno;
    bool in_place = !error && S_ISREG(status.st_mode);
    if (in_place && status.st_ino == inode)
        return intern(&search->paths, path);
    found = search_in(search, search->folder, name);
    if (!found && in_place)
        return intern(&search->paths, path);
    if (!found)
        found = most_alike(search, path);
    /* Trying to read a forbidden file gives the message with its remedy. */
    return !found && error == EACCES ? intern(&search->paths, path) : found;
}

void search_free(struct search *search)
{
    text_lists_free(&search->found);
    interner_free(&search->paths);
}
