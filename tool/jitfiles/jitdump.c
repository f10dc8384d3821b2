/* The format is in Linux's tools/perf/Documentation/jitdump-specification.txt, and our additions
 * are in docs/formats.md. docs/lint.md lists the dialects that this reader allows for. */
#include "jitfiles/jitdump.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "base/path.h"
#include "jitfiles/file_names.h"
#include "jitfiles/jitdump_file.h"

static void close_dump(struct code_origin *origin)
{
    struct dump *dump = (struct dump *)origin;
    input_close(dump->input);
    free(dump->groups.items);
    free(dump->real_path);
    free(dump);
}

/* ---- Paths ---- */

char *jitdump_main_path(const char *path)
{
    char *main_path = path_of_main_dump(path);
    if (main_path && path_is_file(main_path))
        return main_path;
    free(main_path);
    return xstrdup(path);
}

/* ---- Opening ---- */

/* Takes over the input, which may be NULL. Gives NULL if it holds no dump. */
static struct dump *open_dump(struct code_table *table, struct input *input,
                              struct findings *findings)
{
    struct dump *dump = xcalloc(1, sizeof *dump);
    dump->input = input;
    if (!input || !dump_read_header(dump, findings)) {
        close_dump(&dump->origin);
        return NULL;
    }
    dump->real_path = realpath(input->path, NULL);
    char *main_path = path_of_main_dump(dump->real_path ? dump->real_path : input->path);
    dump->staging = main_path;
    free(main_path);
    dump->origin =
        (struct code_origin){input->path, dump->header.machine, dump_decode, close_dump, NULL};
    code_table_adopt(table, &dump->origin);
    return dump;
}

static struct input *open_staging(const char *path)
{
    char *staging_path = path_of_staging(path);
    struct input *input = NULL;
    if (path_is_file(staging_path))
        input = input_open(staging_path, "jitdump", INPUT_OPTIONAL | INPUT_MAY_BE_EMPTY);
    free(staging_path);
    if (input && (input->size < sizeof(struct jscope_jitdump_header) || input->data[0] == 0)) {
        input_close(input); /* its writer was killed while making it */
        return NULL;
    }
    return input;
}

/* ---- Reading ---- */

static void walk_pair(const struct dump_walk *walk, struct dump *dump, struct dump *staging)
{
    struct dump_overlap overlap = {0};
    if (staging)
        dump_overlap_begin(&overlap, staging);
    dump_walk(walk, dump, &overlap);
    if (staging)
        dump_walk(walk, staging, &overlap);
    number_map_free(&overlap.records);
}

bool jitdump_read_pair(struct code_table *table, struct input *input, struct input *staging_input,
                       const struct jitdump_options *options, struct jitdump_summary *summary)
{
    const struct jitdump_options defaults = {0};
    struct findings warnings = {0};
    struct jitdump_summary counts = {0};
    options = options ? options : &defaults;
    struct dump_walk walk = {table, options, options->findings ? options->findings : &warnings,
                             &counts};
    struct dump *dump = open_dump(table, input, walk.findings);
    struct dump *staging = open_dump(table, staging_input, walk.findings);
    if (staging)
        staging->staging = true;
    if (!dump) {
        dump = staging;
        staging = NULL;
    }
    if (dump) {
        counts.pid = dump->header.pid;
        counts.machine = dump->header.machine;
        counts.counter_time = dump->header.flags & DUMP_COUNTER_TIME;
        counts.ours = staging || dump->staging;
        walk_pair(&walk, dump, staging);
    }
    struct dump *const files[] = {dump, staging};
    for (size_t i = 0; i < COUNT_OF(files) && files[i]; i++) {
        files[i]->summary = counts;
        if (options->findings)
            dump_check(files[i], table, options->findings);
    }
    findings_warn(&warnings);
    findings_free(&warnings);
    if (summary)
        *summary = counts;
    return dump;
}

bool jitdump_read_input(struct code_table *table, struct input *input,
                        const struct jitdump_options *options, struct jitdump_summary *summary)
{
    return jitdump_read_pair(table, input, open_staging(input->path), options, summary);
}

static const struct dump *already_read(const struct code_table *table, const char *path)
{
    char *real_path = realpath(path, NULL);
    const struct code_origin *origin = code_table_origins(table);
    for (; real_path && origin; origin = origin->next) {
        const struct dump *dump = (const struct dump *)origin;
        if (origin->close == close_dump && dump->real_path &&
            strcmp(dump->real_path, real_path) == 0)
            break;
    }
    const struct dump *found = real_path ? (const struct dump *)origin : NULL;
    free(real_path);
    return found;
}

bool jitdump_read(struct code_table *table, const char *path, const struct jitdump_options *options,
                  struct jitdump_summary *summary)
{
    char *main_path = jitdump_main_path(path);
    path = main_path;
    const struct dump *earlier = already_read(table, path);
    bool usable = true;
    if (!earlier) {
        /* Staging comes first: what a live writer drains meanwhile is then in both, not neither. */
        struct input *staging = open_staging(path);
        struct input *input = input_open(path, "jitdump", INPUT_OPTIONAL | INPUT_MAY_BE_EMPTY);
        usable = jitdump_read_pair(table, input, staging, options, summary);
    } else if (summary) {
        *summary = earlier->summary;
    }
    free(main_path);
    return usable;
}
