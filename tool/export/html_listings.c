#include "export/html_listings.h"

#include <stdlib.h>

#include "base/path.h"
#include "base/terminal.h"
#include "export/call_tree.h"

/* These keep the page small enough to send. docs/export.md states them. */
enum {
    MAX_LISTINGS = 1000,
    MAX_ROWS = 60000,     /* in all; the listing that passes it is the last */
    MAX_WHOLE_ROWS = 500, /* a longer listing has only the rows near its samples */
    MAX_WHOLE_NATIVE_ROWS = 100,
    NEARBY_ROWS = 8
};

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

/* An address is written as the step from the last one, which packs better. */
static void put_row(struct json *json, const struct annotation_row *row, uint64_t *last)
{
    json_begin_array(json, NULL);
    json_integer(json, NULL, row->type);
    json_string(json, NULL, row->text);
    if (row->type == ANNOTATION_INSTRUCTION) {
        json_integer(json, NULL, (int64_t)(row->address - *last));
        *last = row->address;
        if (row->target)
            json_name(json, NULL, row->target);
    } else if (row->type == ANNOTATION_SOURCE) {
        json_name(json, NULL, row->file ? path_base_name(row->file) : "");
        json_integer(json, NULL, row->line);
        if (row->inlined)
            json_name(json, NULL, row->inlined);
    }
    json_end_array(json);
}

/* Gives the number of rows written. */
static size_t put_rows(struct json *json, const struct annotation *annotation,
                       const struct annotation_target *target)
{
    bool *chosen = choose_rows(annotation, target->code != NULL);
    size_t written = 0;
    uint64_t last = target->address;
    json_begin_array(json, "rows");
    for (size_t i = 0; i < annotation->rows.count; i++) {
        if (chosen[i])
            put_row(json, &annotation->rows.items[i], &last);
        else if (i == 0 || chosen[i - 1])
            json_raw(json, NULL, "[]");
        written += chosen[i];
    }
    json_end_array(json);
    free(chosen);
    return written;
}

static size_t put_listing(struct json *json, struct annotator *annotator,
                          const struct profile *profile, const struct annotation_target *target)
{
    struct annotation *annotation = annotate(annotator, target, SYNTAX_INTEL);
    uint32_t function = profile->symbols.items[target->symbol].function;
    json_begin_object(json, NULL);
    json_name(json, "owner", profile->functions.items[function].name);
    json_address(json, "address", target->address);
    if (annotation->problem)
        json_name(json, "problem", annotation->problem);
    size_t rows = put_rows(json, annotation, target);
    json_end_object(json);
    annotation_free(annotation);
    return rows;
}

uint32_t *html_listings_write(struct json *json, struct annotator *annotator,
                              const struct profile *profile)
{
    size_t count = 0, rows = 0;
    const struct annotation_target *targets = annotator_targets(annotator, &count);
    uint32_t *numbers = call_tree_new_map(count), listed = 0;
    json_begin_array(json, "listings");
    for (size_t i = 0; i < count && listed < MAX_LISTINGS && rows < MAX_ROWS; i++) {
        if (targets[i].is_interpreted)
            continue;
        terminal_progress("disassembling", rows, MAX_ROWS);
        rows += put_listing(json, annotator, profile, &targets[i]);
        numbers[i] = listed++;
    }
    terminal_progress_end();
    json_end_array(json);
    return numbers;
}
