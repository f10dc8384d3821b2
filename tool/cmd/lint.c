#include "cmd/commands.h"

#include "base/archive.h"
#include "base/args.h"
#include "base/message.h"
#include "base/path.h"
#include "diagnose/lint.h"
#include "perfdata/reader.h"
#include "ui/findings.h"

static const char help[] =
    "Usage: jitscope lint [OPTION...] (FILE | RECORDING)\n"
    "\n"
    "Checks a jitdump, a perf map, or a recording with all its side files. Each finding has its\n"
    "offset, its effect on perf or samply, and the remedy. The exit status is 1 if there is an\n"
    "error; warnings and notes leave it 0.\n"
    "\n"
    "  --format FORMAT    table (default), tsv or json\n"
    "\n"
    "Example:\n"
    "  jitscope lint jit-1234.dump\n";

/* Gives false, after an error message, if there is nothing to check at the path. */
static bool lint(const char *path, struct findings *findings)
{
    if (path_is_folder(path) || archive_recognise(path))
        return lint_recording(path, findings);
    struct input *input = input_open(path, "file", INPUT_MAY_BE_PIPE);
    if (!input)
        return false;
    if (perfdata_recognise(input)) {
        input_close(input);
        if (path_is_file(path))
            return lint_recording(path, findings);
        message_fail("lint cannot take a perf.data from a pipe. Save it beside its side files");
        return false;
    }
    struct jitdump_summary summary;
    if (lint_file(input, findings, &summary))
        return true;
    message_fail("%s is neither a jitdump nor a perf map, nor a recording", path);
    return false;
}

int cmd_lint(int argc, char **argv)
{
    static const struct option options[] = {{"format", required_argument, NULL, 'f'}, {0}};
    const struct args args = {argc, argv, help, "", options};
    enum table_format format = TABLE_ALIGNED;
    while (args_next(&args) != -1)
        format =
            (enum table_format)args_choice(&args, "--format", table_format_names, TABLE_FORMATS);
    args_operands(&args, 1, 1, "FILE or RECORDING");

    struct findings findings = {0};
    bool checked = lint(argv[optind], &findings);
    if (checked)
        findings_write(stdout, &findings, format);
    bool passed = checked && findings_count(&findings, FINDING_ERROR) == 0;
    findings_free(&findings);
    return passed ? STATUS_OK : STATUS_FAILED;
}
