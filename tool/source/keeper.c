#include "source/keeper.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/message.h"
#include "base/number_map.h"
#include "base/path.h"
#include "linux/proc.h"
#include "source/map.h"
#include "source/search.h"
#include "source/store.h"
#include "source/url.h"

#define RECHECK_NANOSECONDS 1000000000 /* how soon an edit of a file is noticed */

enum {
    MOST_SCRIPTS = 1 << 16,
    MOST_FILES = 1 << 16,
    MOST_MAP_BYTES = 96 << 20,
    MOST_WARNINGS = 3
};

struct script {
    uint64_t text; /* its number in the store, or 0 */
    struct source_map *map;
    bool lost_map; /* its positions are not those of the file that it is named after */
    struct number_map mapped_texts; /* a file of the map -> its number in the store */
};

struct source_keeper {
    struct keeper_options options;
    struct source_writer writer;
    VEC(struct script *) scripts;
    size_t map_bytes, warnings;

    /* By hashes. */
    struct number_map script_numbers; /* of name and text -> the script, plus one */
    struct number_map texts;          /* of a text, or of a file's identity -> its number */
    struct number_map current;        /* of a name -> the number of its newest text */
    struct number_map checked;        /* of a pid and a name -> when to look at the file again */
};

static uint64_t hash_text(uint64_t hash, const char *text)
{
    return hash_bytes(hash, text, strlen(text));
}

/* ---- The process's files ---- */

/* A name may be forged, so nothing is read that the process's own user could not read. */
static int open_in_process(void *context, const char *path)
{
    pid_t pid = *(const pid_t *)context;
    int root = proc_open(pid, *path == '/' ? "root" : "cwd", O_PATH | O_DIRECTORY);
    int handle = root < 0       ? -1
                 : *path == '/' ? proc_open_in_root(root, path, O_PATH)
                                : openat(root, path, O_PATH | O_CLOEXEC);
    struct stat status;
    int fd = -1;
    if (handle >= 0 && fstat(handle, &status) == 0 && S_ISREG(status.st_mode) &&
        (status.st_mode & S_IROTH || status.st_uid == proc_status(pid, "Uid", 10))) {
        char *again = xformat("/proc/self/fd/%d", handle);
        fd = open(again, O_RDONLY | O_CLOEXEC);
        free(again);
    }
    if (handle >= 0)
        close(handle);
    if (root >= 0)
        close(root);
    return fd;
}

/* ---- Storing ---- */

static void use_text(struct source_keeper *keeper, uint64_t time, const char *name, uint64_t text)
{
    if (text && number_map_set(&keeper->current, hash_text(0, name), text) != text)
        source_writer_repeat(&keeper->writer, time, name, text);
}

static uint64_t store_text(struct source_keeper *keeper, uint64_t time, const char *name,
                           const char *text, size_t length)
{
    if (keeper->options.folder < 0 || keeper->texts.items.count >= 2 * MOST_FILES)
        return 0;
    uint64_t key = hash_bytes(0, text, length), number = number_map_get(&keeper->texts, key);
    if (!number) {
        number = source_writer_add(&keeper->writer, time, name, text, length);
        number_map_set(&keeper->texts, key, number);
        number_map_set(&keeper->current, hash_text(0, name), number);
    }
    use_text(keeper, time, name, number);
    return number;
}

static void store_file(struct source_keeper *keeper, struct keeper_moment moment, const char *name)
{
    uint64_t key = hash_text((uint64_t)moment.pid, name),
             due = number_map_get(&keeper->checked, key);
    if (keeper->options.folder < 0 || due > moment.time || *name == '[' || *name == '<' ||
        url_has_scheme(name))
        return;
    if (keeper->checked.items.count == MOST_FILES)
        number_map_free(&keeper->checked);
    int fd = source_search(name, keeper->options.source_path, open_in_process, &moment.pid);
    number_map_set(&keeper->checked, key, fd < 0 ? UINT64_MAX : moment.time + RECHECK_NANOSECONDS);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return;
    uint64_t identity =
        hash_word(hash_word(status.st_dev, status.st_ino),
                  (uint64_t)status.st_ctim.tv_sec << 30 ^ (uint64_t)status.st_ctim.tv_nsec);
    uint64_t known = number_map_get(&keeper->texts, identity);
    if (known) {
        close(fd);
        use_text(keeper, moment.time, name, known);
        return;
    }
    size_t length;
    char *text = source_read(fd, &length);
    if (text && (known = store_text(keeper, moment.time, name, text, length)))
        number_map_set(&keeper->texts, identity, known);
    free(text);
}

/* ---- Maps ---- */

static void load_map(struct source_keeper *keeper, pid_t pid, struct script *script,
                     const char *name, const char *url)
{
    size_t size = 0;
    char *text = url_data(url, &size), *folder = path_folder(name), *path = NULL, *problem = NULL;
    script->lost_map = text != NULL;
    if (!text && (path = url_resolve(folder, url)) && !url_has_scheme(path)) {
        free(folder);
        folder = path_folder(path);
        int fd = open_in_process(&pid, path);
        if (fd >= 0 && !(text = source_read(fd, &size)))
            problem = xstrdup("it is empty, no UTF-8 text, or over the limit of 32 MiB");
    }
    if (text && keeper->map_bytes > MOST_MAP_BYTES)
        problem = xstrdup("other maps have taken the 96 MiB that all may have");
    else if (text)
        script->map = source_map_parse(text, size, folder, &problem);
    if (script->map) {
        keeper->map_bytes += source_map_size(script->map);
        script->lost_map = false;
    }
    /* Packages often name a map that they do not ship, which is worth no word. */
    if (problem && keeper->warnings++ < MOST_WARNINGS)
        message_warn("the source map %s%s is not used: %s; build it again. Until then, %s",
                     path ? "" : "in ", path ? path : name, problem,
                     script->lost_map ? "its functions have no lines"
                                      : "lines are those of the generated code");
    free(problem);
    free(path);
    free(folder);
    free(text);
}

struct script *source_keeper_script(struct source_keeper *keeper, struct keeper_moment moment,
                                    const char *name, const char *text, size_t length)
{
    uint64_t key = hash_bytes(hash_text(0, name), text, length);
    uint64_t known = number_map_get(&keeper->script_numbers, key);
    if (known || keeper->scripts.count == MOST_SCRIPTS)
        return known ? keeper->scripts.items[known - 1] : NULL;
    struct script *script = xcalloc(1, sizeof *script);
    *vec_push(&keeper->scripts) = script;
    number_map_set(&keeper->script_numbers, key, keeper->scripts.count);

    char *path = url_to_path(name),
         *url = keeper->options.no_maps ? NULL : source_map_url(text, length);
    if (url)
        load_map(keeper, moment.pid, script, path ? path : name, url);
    if (!script->map && !script->lost_map)
        script->text = store_text(keeper, moment.time, path ? path : name, text, length);
    free(url);
    free(path);
    return script;
}

bool script_has_map(const struct script *script)
{
    return script && script->map;
}

static struct source_place follow_map(struct source_keeper *keeper, struct keeper_moment moment,
                                      struct script *script, struct source_place place)
{
    struct mapped_place mapped;
    if (!script->map || !source_map_find(script->map, place.line, place.column, &mapped))
        return (struct source_place){.file = place.file};
    const char *content, *file = source_map_file(script->map, mapped.file, &content);
    uint64_t text = number_map_get(&script->mapped_texts, mapped.file);
    if (text)
        use_text(keeper, moment.time, file, text);
    else if (content && keeper->options.folder >= 0)
        number_map_set(&script->mapped_texts, mapped.file,
                       store_text(keeper, moment.time, file, content, strlen(content)));
    else
        store_file(keeper, moment, file);
    return (struct source_place){file, mapped.line, mapped.column};
}

struct source_place source_keeper_place(struct source_keeper *keeper, struct keeper_moment moment,
                                        struct script *script, struct source_place place)
{
    if (!place.file || !*place.file)
        return place;
    if (script && (script->map || script->lost_map))
        return follow_map(keeper, moment, script, place);
    char *path = url_to_path(place.file);
    if (script)
        use_text(keeper, moment.time, path ? path : place.file, script->text);
    else
        store_file(keeper, moment, path ? path : place.file);
    free(path);
    return place;
}

const char *script_function_name(const struct script *script, const char *name,
                                 struct source_place place)
{
    /* The name ends where the parameters start, as in `a(`, or just before, as in `a=(`. */
    size_t length = strlen(name);
    struct mapped_place mapped;
    for (size_t gap = 0; gap < 2 && script_has_map(script) && *name != '('; gap++)
        if (place.column > length + gap &&
            source_map_find(script->map, place.line, (uint32_t)(place.column - length - gap),
                            &mapped) &&
            mapped.name)
            return mapped.name;
    return name;
}

struct source_keeper *source_keeper_new(const struct keeper_options *options)
{
    struct source_keeper *keeper = xmalloc(sizeof *keeper);
    *keeper = (struct source_keeper){.options = *options, .writer.folder = options->folder};
    return keeper;
}

bool source_keeper_finish(struct source_keeper *keeper)
{
    int error = source_writer_close(&keeper->writer);
    if (error)
        message_warn("cannot write %s/" SOURCE_STORE_FILE ": %s; later sources are not kept",
                     keeper->options.folder_path, message_cause(error));
    for (size_t i = 0; i < keeper->scripts.count; i++) {
        source_map_free(keeper->scripts.items[i]->map);
        number_map_free(&keeper->scripts.items[i]->mapped_texts);
        free(keeper->scripts.items[i]);
    }
    free(keeper->scripts.items);
    number_map_free(&keeper->script_numbers);
    number_map_free(&keeper->texts);
    number_map_free(&keeper->current);
    number_map_free(&keeper->checked);
    free(keeper);
    return !error;
}
