/* The source and disassembly in the HTML export. html/listing.js describes the data. */
#include "export/html.h"

#include <stdlib.h>
#include <string.h>

#include "annotate/annotation.h"
#include "base/number.h"
#include "base/terminal.h"

/* These keep the page small enough to send. docs/export.md states them. */
enum {
    MAX_LISTINGS = 1000,
    MAX_ROWS = 200000,     /* in all; the listing that passes it is the last */
    MAX_WHOLE_ROWS = 2000, /* a longer listing has only the rows near its samples */
    MAX_WHOLE_NATIVE_ROWS = 200,
    NEARBY_ROWS = 12,
    NEARBY_LINES = 3
};

/* A sorted set of pairs of numbers, each packed into one word. */
struct pairs {
    VEC(uint64_t) words;
};

static void pairs_add(struct pairs *pairs, uint32_t major, uint32_t minor)
{
    *vec_push(&pairs->words) = (uint64_t)major << 32 | minor;
}

static int compare_words(const void *left, const void *right)
{
    return number_compare(*(const uint64_t *)left, *(const uint64_t *)right);
}

/* Sorts what was added, and drops repeats. */
static void pairs_finish(struct pairs *pairs)
{
    uint64_t *words = pairs->words.items;
    if (!words)
        return;
    qsort(words, pairs->words.count, sizeof *words, compare_words);
    size_t kept = 1;
    for (size_t i = 1; i < pairs->words.count; i++)
        if (words[i] != words[kept - 1])
            words[kept++] = words[i];
    pairs->words.count = kept;
}

/* Marks the rows to write. */
static bool *choose_rows(const struct annotation *annotation, bool is_jit)
{
    size_t count = annotation->rows.count, source = 0;
    bool *chosen = xcalloc(count, sizeof *chosen);
    for (size_t i = 0; i < count; i++) {
        const struct annotation_row *row = &annotation->rows.items[i];
        chosen[i] |= count <= (is_jit ? MAX_WHOLE_ROWS : MAX_WHOLE_NATIVE_ROWS);
        source = row->type == ANNOTATION_SOURCE ? i : source;
        if (row->self + row->called == 0)
            continue;
        chosen[source] = true;
        size_t first = i < NEARBY_ROWS ? 0 : i - NEARBY_ROWS;
        for (size_t near = first; near <= i + NEARBY_ROWS && near < count; near++)
            chosen[near] = true;
    }
    return chosen;
}

/* The source lines that a listing's rows refer to, with a few around each. */
struct excerpt {
    struct interner files;
    struct pairs lines; /* file and line */
};

static int64_t excerpt_add(struct excerpt *excerpt, const struct annotation_row *row)
{
    if (!row->file)
        return -1;
    uint32_t file = intern_id(&excerpt->files, row->file, strlen(row->file));
    uint32_t first = row->line > NEARBY_LINES ? row->line - NEARBY_LINES : 1;
    if (row->type == ANNOTATION_SOURCE)
        for (uint32_t line = first; line <= row->line + NEARBY_LINES && line >= first; line++)
            pairs_add(&excerpt->lines, file, line);
    return file;
}

/* Tabs stay as they are, because source is indented with them. */
static void put_excerpt(struct json *json, struct excerpt *excerpt, struct annotator *annotator,
                        const struct annotation_target *target)
{
    json_begin_array(json, "files");
    for (size_t i = 0; i < excerpt->files.texts.count; i++)
        json_name(json, NULL, excerpt->files.texts.items[i]);
    json_end_array(json);

    pairs_finish(&excerpt->lines);
    json_begin_array(json, "source");
    for (size_t i = 0; i < excerpt->lines.words.count; i++) {
        uint32_t file = (uint32_t)(excerpt->lines.words.items[i] >> 32);
        uint32_t line = (uint32_t)excerpt->lines.words.items[i];
        const char *path = excerpt->files.texts.items[file];
        json_begin_array(json, NULL);
        json_integer(json, NULL, file);
        json_integer(json, NULL, line);
        json_string(json, NULL, annotator_source_line(annotator, target, path, line));
        json_end_array(json);
    }
    json_end_array(json);
}

static void put_row(struct json *json, const struct annotation_row *row, uint64_t start,
                    struct excerpt *excerpt)
{
    json_begin_array(json, NULL);
    json_integer(json, NULL, row->type);
    json_string(json, NULL, row->text);
    json_integer(json, NULL, excerpt_add(excerpt, row));
    json_integer(json, NULL, row->line);
    if (row->type == ANNOTATION_INSTRUCTION) {
        json_integer(json, NULL, (int64_t)(row->address - start));
        json_integer(json, NULL, (int64_t)row->self);
        json_integer(json, NULL, (int64_t)row->called);
        if (row->target)
            json_name(json, NULL, row->target);
    } else if (row->type == ANNOTATION_SOURCE && row->inlined) {
        json_name(json, NULL, row->inlined);
    }
    json_end_array(json);
}

/* Gives the number of rows written. */
static size_t put_rows(struct json *json, const struct annotation *annotation,
                       const struct annotation_target *target, struct excerpt *excerpt)
{
    bool *chosen = choose_rows(annotation, target->code != NULL);
    size_t written = 0;
    json_begin_array(json, "rows");
    for (size_t i = 0; i < annotation->rows.count; i++) {
        if (chosen[i])
            put_row(json, &annotation->rows.items[i], target->address, excerpt);
        else if (i == 0 || chosen[i - 1])
            json_raw(json, NULL, "[]");
        written += chosen[i];
    }
    json_end_array(json);
    free(chosen);
    return written;
}

static size_t put_listing(struct json *json, const struct export_profile *input,
                          const struct annotation_target *target)
{
    struct annotation *annotation = annotate(input->annotator, target, SYNTAX_INTEL);
    json_begin_object(json, NULL);
    json_integer(json, "frame", input->tree.frame_of_symbol[target->symbol]);
    json_address(json, "address", target->address);
    json_integer(json, "total", (int64_t)target->total);
    if (annotation->problem)
        json_name(json, "problem", annotation->problem);
    struct excerpt excerpt = {0};
    size_t rows = put_rows(json, annotation, target, &excerpt);
    put_excerpt(json, &excerpt, input->annotator, target);
    json_end_object(json);
    interner_free(&excerpt.files);
    free(excerpt.lines.words.items);
    annotation_free(annotation);
    return rows;
}

/* An inlined function has no code of its own, so its frames link to their callers' listings. */
static void put_links(struct json *json, const struct export_profile *input,
                      const struct annotation_target *targets, size_t listed)
{
    const struct profile *profile = input->tree.profile;
    struct pairs links = {0};
    for (uint32_t i = 0; i < profile->frames.count; i++) {
        const struct annotation_target *target = annotator_target_of(input->annotator, i);
        uint32_t frame = input->tree.frame_of_symbol[profile->frames.items[i].symbol];
        if (target && target < targets + listed && frame != PROFILE_NONE)
            pairs_add(&links, (uint32_t)(target - targets), frame);
    }
    pairs_finish(&links);
    json_begin_array(json, "links");
    for (size_t i = 0; i < links.words.count; i++) {
        json_begin_array(json, NULL);
        json_integer(json, NULL, (uint32_t)links.words.items[i]);
        json_integer(json, NULL, (int64_t)(links.words.items[i] >> 32));
        json_end_array(json);
    }
    json_end_array(json);
    free(links.words.items);
}

void export_html_listings(struct json *json, const struct export_profile *input)
{
    size_t count = 0, listed = 0, rows = 0;
    const struct annotation_target *targets = annotator_targets(input->annotator, &count);
    json_begin_array(json, "listings");
    while (listed < count && listed < MAX_LISTINGS && rows < MAX_ROWS) {
        terminal_progress("disassembling", listed, count < MAX_LISTINGS ? count : MAX_LISTINGS);
        rows += put_listing(json, input, &targets[listed++]);
    }
    terminal_progress_end();
    json_end_array(json);
    put_links(json, input, targets, listed);
}
