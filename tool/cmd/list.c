#include "cmd/commands.h"

#include <stdlib.h>
#include <string.h>

#include "base/args.h"
#include "base/memory.h"
#include "base/message.h"
#include "read/jitdump.h"
#include "read/perfmap.h"
#include "write/listing.h"

static const char help[] =
    "Usage: jitscope list FILE [--format table|tsv|json]\n"
    "\n"
    "Lists the code in a jitdump or a perf map: one row for each load, in the file's order.\n"
    "What is whole in a damaged file is listed, and what was lost goes to standard error.\n"
    "A FILE of - is standard input.\n"
    "\n"
    "Example:\n"
    "  jitscope list /tmp/perf-1234.map --format tsv\n";

static int list_dump(struct input *input, enum table_format format)
{
    struct code_table *codes = code_table_new();
    bool readable = jitdump_read_input(codes, input, NULL, NULL);
    if (readable) {
        struct table *table = listing_begin(stdout, format);
        for (size_t i = 0; i < code_table_count(codes); i++) {
            const struct code *code = code_table_at(codes, i);
            if (!(code->flags & CODE_MOVED))
                listing_row(table, code->start, code->length, code->name);
        }
        table_end(table);
    }
    code_table_free(codes);
    return readable ? STATUS_OK : STATUS_FAILED;
}

static void list_entry(void *table, const struct perfmap_entry *entry)
{
    if (perfmap_is_header(entry))
        return;
    char *name = xstrndup(entry->name, entry->name_length);
    listing_row(table, entry->start, entry->length, name);
    free(name);
}

static int list_map(struct input *input, enum table_format format)
{
    struct table *table = listing_begin(stdout, format);
    perfmap_scan(input, NULL, list_entry, table);
    table_end(table);
    input_close(input);
    return STATUS_OK;
}

static int list_file(const char *path, enum table_format format)
{
    struct input *input = input_open(path, "dump or map", INPUT_MAY_BE_PIPE);
    if (!input)
        return STATUS_FAILED;
    if (jitdump_recognise(input))
        return list_dump(input, format);
    if (perfmap_recognise(input))
        return list_map(input, format);
    bool samples = input->size >= 8 && memcmp(input->data, "PERFILE2", 8) == 0;
    message_fail("%s is neither a jitdump nor a perf map. %s", input->path,
                 samples ? "It is a perf.data: try jitscope report"
                         : "Give a jit-PID.dump, or a map with lines of START SIZE NAME");
    input_close(input);
    return STATUS_FAILED;
}

int cmd_list(int argc, char **argv)
{
    static const struct option options[] = {{"format", required_argument, NULL, 'f'}, {0}};
    const struct args args = {argc, argv, help, "", options};
    enum table_format format = TABLE_ALIGNED;
    while (args_next(&args) != -1)
        format =
            (enum table_format)args_choice(&args, "--format", table_format_names, TABLE_FORMATS);
    args_operands(&args, 1, 1, "the file");
    return list_file(argv[optind], format);
}
