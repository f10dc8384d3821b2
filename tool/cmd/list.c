#include "cmd/commands.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "base/args.h"
#include "base/memory.h"
#include "base/message.h"
#include "base/path.h"
#include "base/text.h"
#include "jitfiles/file_names.h"
#include "jitfiles/jitdump.h"
#include "jitfiles/perfmap.h"
#include "live/live.h"
#include "model/code_sort.h"
#include "perfdata/reader.h"
#include "ui/listing.h"

static const char help[] =
    "Usage: jitscope list [OPTION...] (FILE | -p PID)\n"
    "\n"
    "Lists the code in a jitdump or a perf map: one row for each load, in the file's order.\n"
    "What is whole in a damaged file is listed, and what was lost goes to standard error.\n"
    "A FILE of - is standard input.\n"
    "\n"
    "  -p, --pid PID      the live code of a running process that embeds the library, by address\n"
    "  --format FORMAT    table (default), tsv or json\n"
    "\n"
    "Examples:\n"
    "  jitscope list -p 1234\n"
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

/* A dump that was emptied still has its newest records in its staging file. */
static struct input *open_file(const char *path)
{
    struct stat status;
    char *staging = path_of_staging(path);
    bool is_emptied = stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size == 0 &&
                      path_is_file(staging);
    struct input *input = input_open(is_emptied ? staging : path, "dump or map", INPUT_MAY_BE_PIPE);
    free(staging);
    return input;
}

static int list_file(const char *path, enum table_format format)
{
    if (path_is_folder(path)) {
        char *quoted = text_quote_path(path);
        message_fail("%s is a folder; give one of the dumps or maps in it, which this finds: "
                     "find %s -name 'jit-*.dump' -o -name 'perf-*.map'",
                     path, quoted);
        free(quoted);
        return STATUS_FAILED;
    }
    struct input *input = open_file(path);
    if (!input)
        return STATUS_FAILED;
    if (jitdump_recognise(input))
        return list_dump(input, format);
    bool samples = perfdata_recognise(input);
    if (!samples && perfmap_recognise(input))
        return list_map(input, format);
    message_fail("%s is neither a jitdump nor a perf map. %s", input->path,
                 samples ? "It is a perf.data: try jitscope report"
                         : "Give a jit-PID.dump, or a map with lines of START SIZE NAME");
    input_close(input);
    return STATUS_FAILED;
}

static void list_by_address(struct code_table *codes, enum table_format format)
{
    size_t count = code_table_count(codes);
    struct code_key *order = xcalloc(count + 1, sizeof *order);
    for (size_t i = 0; i < count; i++)
        order[i] = (struct code_key){code_table_at(codes, i)->start, i};
    code_sort(order, count);
    struct table *table = listing_begin(stdout, format);
    for (size_t i = 0; i < count; i++) {
        const struct code *code = code_table_at(codes, order[i].number);
        listing_row(table, code->start, code->length, code->name);
    }
    table_end(table);
    free(order);
}

static int list_process(pid_t pid, enum table_format format)
{
    struct live *live = live_attach(pid);
    if (!live)
        return STATUS_FAILED;
    struct code_table *codes = code_table_new();
    bool running = live_read_code(live, codes);
    if (running)
        list_by_address(codes, format);
    else
        message_fail("process %d ended while it was read", pid);
    bool whole = running && !live_had_trouble(live);
    code_table_free(codes);
    live_free(live);
    return whole ? STATUS_OK : STATUS_FAILED;
}

int cmd_list(int argc, char **argv)
{
    static const struct option options[] = {
        {"format", required_argument, NULL, 'f'}, {"pid", required_argument, NULL, 'p'}, {0}};
    const struct args args = {argc, argv, help, "p:", options};
    enum table_format format = TABLE_ALIGNED;
    pid_t pid = 0;
    for (int option; (option = args_next(&args)) != -1;) {
        if (option == 'p')
            pid = args_pid(&args);
        else
            format = (enum table_format)args_choice(&args, "--format", table_format_names,
                                                    TABLE_FORMATS);
    }
    if (pid && optind < argc)
        return message_usage(argv[0], "give either -p PID or a file, not both");
    if (pid)
        return list_process(pid, format);
    args_operands(&args, 1, 1, "FILE, or -p PID,");
    return list_file(argv[optind], format);
}
