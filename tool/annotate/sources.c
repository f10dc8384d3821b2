#include "annotate/sources.h"

#include <stdlib.h>
#include <string.h>

#include "base/number_map.h"
#include "source/search.h"
#include "source/store.h"
#include "source/url.h"

#define SOURCE_LINE_MAX 400 /* minified scripts have lines of megabytes */

struct source_text {
    char *text; /* NULL if it was not found */
    VEC(const char *) lines;
};

struct source_texts {
    const struct profile *profile;
    struct source_store *store; /* or NULL */
    char *folders, *missing;
    VEC(struct source_text) texts;
    struct number_map numbers; /* a hash of a name and where its text is -> the text, plus one */
};

struct source_texts *source_texts_new(const struct profile *profile, const char *folder,
                                      const char *source_path)
{
    struct source_texts *texts = xcalloc(1, sizeof *texts);
    texts->profile = profile;
    texts->store = folder && profile ? source_store_open(folder) : NULL;
    texts->folders = xformat("%s:%s", source_path ? source_path : "", folder ? folder : "");
    return texts;
}

void source_texts_free(struct source_texts *texts)
{
    for (size_t i = 0; i < texts->texts.count; i++) {
        free(texts->texts.items[i].lines.items);
        free(texts->texts.items[i].text);
    }
    free(texts->texts.items);
    number_map_free(&texts->numbers);
    source_store_close(texts->store);
    free(texts->folders);
    free(texts->missing);
    free(texts);
}

static void split_lines(struct source_text *source)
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

/* A forked process has the texts of its ancestors too. */
static const char *reported_text(const struct source_texts *texts,
                                 const struct annotation_target *target, const char *name,
                                 uint64_t time)
{
    struct code_table *table = target->table;
    for (uint32_t id = target->code ? target->process : PROFILE_NONE;;) {
        const char *text = table ? code_table_source(table, name, time, NULL) : NULL;
        if (text || id == PROFILE_NONE)
            return text;
        table = texts->profile->processes.items[id].code;
        id = texts->profile->processes.items[id].parent;
    }
}

static const struct source_text *find_text(struct source_texts *texts,
                                           const struct annotation_target *target, const char *name,
                                           const char *path)
{
    uint64_t time = target->code && target->code->loaded ? target->code->loaded : UINT64_MAX;
    const char *reported = reported_text(texts, target, name, time);
    uint64_t stored = texts->store && !reported ? source_store_find(texts->store, path, time) : 0;
    uint64_t key = hash_bytes(hash_word((uintptr_t)reported, stored), name, strlen(name));
    uint64_t number = number_map_get(&texts->numbers, key);
    if (number)
        return &texts->texts.items[number - 1];

    size_t length;
    struct source_text *source = vec_push(&texts->texts);
    number_map_set(&texts->numbers, key, texts->texts.count);
    *source = (struct source_text){0};
    if (reported)
        source->text = xstrdup(reported);
    else if (stored)
        source->text = source_store_text(texts->store, stored);
    else
        source->text =
            source_read(source_search(path, texts->folders, source_open_own, NULL), &length);
    if (!source->text && !texts->missing && !url_has_scheme(path) && !strchr("[<?", *path))
        texts->missing = xstrdup(path);
    split_lines(source);
    return source;
}

const char *source_texts_line(struct source_texts *texts, const struct annotation_target *target,
                              const char *name, uint32_t line)
{
    char *path = url_to_path(name);
    const struct source_text *source = find_text(texts, target, name, path ? path : name);
    free(path);
    return line >= 1 && line <= source->lines.count ? source->lines.items[line - 1] : "";
}

const char *source_texts_missing(const struct source_texts *texts)
{
    return texts->missing;
}
