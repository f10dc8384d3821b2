/* The format is in Linux's tools/perf/Documentation/jitdump-specification.txt, and our additions
 * are in docs/formats.md. docs/lint.md lists the dialects that this reader allows for. */
#include "jitfiles/jitdump.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/path.h"
#include "jitfiles/file_names.h"
#include "jitfiles/jitdump_file.h"

enum {
    HEADER_SIZE = sizeof(struct jscope_jitdump_header),
    LARGEST_HEADER = 4096
};

bool jitdump_recognise(const struct input *input)
{
    size_t length = input->size < 4 ? input->size : 4;
    return length > 0 &&
           (memcmp(input->data, "DTiJ", length) == 0 || memcmp(input->data, "JiTD", length) == 0);
}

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

/* ---- The header ---- */

static void read_header(struct dump *dump)
{
    struct jscope_jitdump_header *header = &dump->header;
    memcpy(header, dump->input->data, sizeof *header);
    dump->swapped = header->magic != JSCOPE_JITDUMP_MAGIC;
    if (!dump->swapped)
        return;
    *header = (struct jscope_jitdump_header){
        dump_u32(dump, 0),  dump_u32(dump, 4),  dump_u32(dump, 8),  dump_u32(dump, 12),
        dump_u32(dump, 16), dump_u32(dump, 20), dump_u64(dump, 24), dump_u64(dump, 32),
    };
}

/* A conversion to UTF-8 turns most high bytes into the replacement character. */
static const uint8_t *find_mangling(const struct input *input)
{
    static const char replacement[] = "\xef\xbf\xbd";
    const uint8_t *first = memmem(input->data, HEADER_SIZE, replacement, 3);
    size_t after = first ? (size_t)(first - input->data) + 3 : 0;
    size_t end = input->size < 4 * HEADER_SIZE ? input->size : 4 * HEADER_SIZE;
    return first && memmem(first + 3, end - after, replacement, 3) ? first : NULL;
}

static bool is_readable(const struct input *input, struct findings *findings)
{
    if (input->size > 0 && !jitdump_recognise(input))
        findings_add(findings, FINDING_BAD_HEADER, input->path, 0,
                     "this is not a jitdump, since it lacks the magic number");
    else if (input->size < HEADER_SIZE)
        findings_add(findings, FINDING_BAD_HEADER, input->path, input->size,
                     input->size ? "the dump is cut off inside its header" : "the dump is empty");
    else if (find_mangling(input))
        findings_add(findings, FINDING_TEXT_MANGLED, input->path,
                     (uint64_t)(find_mangling(input) - input->data),
                     "the dump was mangled by a text conversion, and cannot be read");
    else
        return true;
    return false;
}

static void accept_header(struct dump *dump, struct findings *findings)
{
    struct jscope_jitdump_header *header = &dump->header;
    const char *path = dump->input->path;
    if (header->version != JSCOPE_JITDUMP_VERSION)
        findings_add(findings, FINDING_VERSION, path, 4,
                     "the header has version %" PRIu32 ", which perf refuses; it was read as 1",
                     header->version);
    if (header->flags & ~(uint64_t)DUMP_COUNTER_TIME) {
        findings_add(findings, FINDING_FLAGS, path, 32,
                     "the header has flags 0x%" PRIx64 ", which perf refuses; they were ignored",
                     header->flags);
        header->flags = 0;
    }
    if (header->size < HEADER_SIZE || header->size > LARGEST_HEADER ||
        header->size > dump->input->size) {
        findings_add(findings, FINDING_BAD_HEADER, path, 8,
                     "the header gives its size as %" PRIu32 "; 40 was assumed", header->size);
        header->size = HEADER_SIZE;
    }
}

/* Takes over the input, which may be NULL. Gives NULL if it holds no dump. */
static struct dump *open_dump(struct code_table *table, struct input *input,
                              struct findings *findings)
{
    if (!input || !is_readable(input, findings)) {
        input_close(input);
        return NULL;
    }
    struct dump *dump = xcalloc(1, sizeof *dump);
    dump->input = input;
    dump->real_path = realpath(input->path, NULL);
    char *main_path = path_of_main_dump(dump->real_path ? dump->real_path : input->path);
    dump->staging = main_path;
    free(main_path);
    read_header(dump);
    accept_header(dump, findings);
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
    if (input && (input->size < HEADER_SIZE || input->data[0] == 0)) {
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
