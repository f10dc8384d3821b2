#include "cmd/commands.h"

#include <fts.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/archive.h"
#include "base/args.h"
#include "base/memory.h"
#include "base/message.h"
#include "base/path.h"
#include "jitfiles/file_names.h"
#include "jitfiles/jitdump.h"
#include "jitfiles/perfmap.h"
#include "live/live.h"
#include "model/code_sort.h"
#include "perfdata/reader.h"
#include "resolve/unpacked.h"
#include "ui/listing.h"

static const char help[] =
    "Usage: jitscope list [OPTION...] (FILE | RECORDING | -p PID)\n"
    "\n"
    "Lists the code in a jitdump or a perf map: one row for each load, in the file's order.\n"
    "What is whole in a damaged file is listed, and what was lost goes to standard error.\n"
    "A recording gives all its dumps and maps. A FILE of - is standard input.\n"
    "\n"
    "  -p, --pid PID      the live code of a running process that embeds the library, by address\n"
    "  --format FORMAT    table (default), tsv or json\n"
    "\n"
    "Examples:\n"
    "  jitscope list -p 1234\n"
    "  jitscope list /tmp/perf-1234.map --format tsv\n";

struct listing {
    enum table_format format;
    bool is_recording;
    struct table *table; /* NULL until something can be read */
};

static struct table *begin(struct listing *listing)
{
    if (!listing->table)
        listing->table = listing_begin(stdout, listing->format);
    return listing->table;
}

/* Takes over the input. Interpreted frames have made-up addresses, and are no code. */
static bool put_dump(struct listing *listing, struct input *input)
{
    struct code_table *codes = code_table_new();
    bool readable = jitdump_read_input(codes, input, NULL, NULL);
    for (size_t i = 0; readable && i < code_table_count(codes); i++) {
        const struct code *code = code_table_at(codes, i);
        if (!(code->flags & CODE_MOVED) &&
            !(listing->is_recording && code_address_is_made_up(code->start)))
            listing_row(begin(listing), code->start, code->length, code->name);
    }
    code_table_free(codes);
    return readable;
}

static void list_entry(void *table, const struct perfmap_entry *entry)
{
    if (perfmap_is_header(entry))
        return;
    char *name = xstrndup(entry->name, entry->name_length);
    listing_row(table, entry->start, entry->length, name);
    free(name);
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

static bool put_file(struct listing *listing, const char *path)
{
    struct input *input = open_file(path);
    if (!input)
        return false;
    if (jitdump_recognise(input))
        return put_dump(listing, input);
    bool samples = perfdata_recognise(input), is_map = !samples && perfmap_recognise(input);
    if (is_map)
        perfmap_scan(input, NULL, list_entry, begin(listing));
    else
        message_fail("%s is neither a jitdump nor a perf map. %s", input->path,
                     samples ? "It is a perf.data: try jitscope report"
                             : "Give a jit-PID.dump, or a map with lines of START SIZE NAME");
    input_close(input);
    return is_map;
}

static int by_name(const FTSENT **left, const FTSENT **right)
{
    return strverscmp((*left)->fts_name, (*right)->fts_name);
}

/* A staging file is read with its dump, and hidden folders hold an earlier recording. */
static bool put_folder(struct listing *listing, const char *path)
{
    FTS *walk = fts_open((char *[]){(char *)path, NULL}, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR,
                         by_name);
    size_t count = 0;
    bool whole = true;
    listing->is_recording = true;
    for (FTSENT *entry; walk && (entry = fts_read(walk));) {
        const char *found = entry->fts_path;
        struct stat status;
        if (entry->fts_info == FTS_D && entry->fts_level > 0 && entry->fts_name[0] == '.')
            fts_set(walk, entry, FTS_SKIP);
        bool has_code =
            (path_dump_pid(found) && !path_is_staging(found)) ||
            (jit_file_pid(JIT_FILE_MAP, found) && stat(found, &status) == 0 && status.st_size > 0);
        if (!has_code || !path_is_file(found))
            continue;
        whole &= put_file(listing, found);
        count++;
    }
    if (walk)
        fts_close(walk);
    if (count == 0)
        message_fail("there is no jit-PID.dump or perf-PID.map below %s", path);
    else if (count > 1)
        message_note("these are the rows of %zu files, one after another; name one to see it alone",
                     count);
    return count > 0 && whole;
}

static int list_path(const char *path, enum table_format format)
{
    struct listing listing = {.format = format};
    bool listed = false;
    if (archive_recognise(path)) {
        char *folder = unpacked_recording(path);
        listed = folder && put_folder(&listing, folder);
        free(folder);
    } else {
        listed = path_is_folder(path) ? put_folder(&listing, path) : put_file(&listing, path);
    }
    if (listed || listing.table)
        table_end(begin(&listing));
    return listed ? STATUS_OK : STATUS_FAILED;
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
    return list_path(argv[optind], format);
}
