/* The format is in Linux's tools/perf/Documentation/jit-interface.txt. This reader also takes what
 * editors and other platforms make of it. */
#include "jitfiles/perfmap.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/lines.h"
#include "base/message.h"
#include "base/utf8.h"
#include "model/finding.h"

enum {
    SNIFF_BYTES = 64 << 10,
    SHORTEST_NAME = 3, /* that perf keeps */
    QUOTED_BYTES = 60
};

enum line_type {
    LINE_ENTRY,
    LINE_BLANK,
    LINE_COMMENT,
    LINE_BAD
};

struct parsed_line {
    struct perfmap_entry entry;
    const char *raw_name; /* with the spaces around it */
    bool plain_spacing;
};

/* One more than each hexadecimal digit's value. */
static const uint8_t digit_values[256] = {
    ['0'] = 1,  ['1'] = 2,  ['2'] = 3,  ['3'] = 4,  ['4'] = 5,  ['5'] = 6,  ['6'] = 7,  ['7'] = 8,
    ['8'] = 9,  ['9'] = 10, ['a'] = 11, ['b'] = 12, ['c'] = 13, ['d'] = 14, ['e'] = 15, ['f'] = 16,
    ['A'] = 11, ['B'] = 12, ['C'] = 13, ['D'] = 14, ['E'] = 15, ['F'] = 16,
};

static bool is_blank(char c)
{
    return c == ' ' || c == '\t';
}

static const char *skip_blanks(const char *at, const char *end)
{
    while (at < end && is_blank(*at))
        at++;
    return at;
}

/* Reads a number that fits in 64 bits and is followed by a blank. Gives that blank, or NULL. */
static const char *parse_number(const char *at, const char *end, uint64_t *number)
{
    if (end - at > 2 && at[0] == '0' && (at[1] == 'x' || at[1] == 'X'))
        at += 2;
    const char *first = at;
    uint64_t value = 0;
    for (unsigned digit = 0; at < end && (digit = digit_values[(uint8_t)*at]) != 0; at++) {
        if (value >> 60)
            return NULL;
        value = value << 4 | (digit - 1);
    }
    *number = value;
    return at > first && at < end && is_blank(*at) ? at : NULL;
}

static enum line_type parse_line(const struct lines *lines, struct parsed_line *parsed)
{
    const char *end = lines->text + lines->length, *start = skip_blanks(lines->text, end);
    if (start == end || (*start == '\x1a' && start + 1 == end)) /* DOS's end-of-file mark */
        return LINE_BLANK;
    if (*start == '#' || *start == ';' || (*start == '/' && start + 1 < end && start[1] == '/'))
        return LINE_COMMENT;

    struct perfmap_entry *entry = &parsed->entry;
    const char *first_gap = parse_number(start, end, &entry->start);
    const char *size = first_gap ? skip_blanks(first_gap, end) : NULL;
    const char *second_gap = size ? parse_number(size, end, &entry->length) : NULL;
    if (!second_gap)
        return LINE_BAD;
    entry->name = skip_blanks(second_gap, end);
    end = entry->name + strnlen(entry->name, (size_t)(end - entry->name));
    while (end > entry->name && is_blank(end[-1]))
        end--;
    entry->name_length = (size_t)(end - entry->name);
    entry->offset = lines->offset;
    entry->line = lines->number;
    parsed->raw_name = second_gap + 1;
    parsed->plain_spacing =
        start == lines->text && *first_gap == ' ' && size == first_gap + 1 && *second_gap == ' ';
    /* A name of blanks is a padded empty one; a line that ends at its gap was cut. */
    bool named = parsed->raw_name < lines->text + lines->length;
    return named ? LINE_ENTRY : LINE_BAD;
}

bool perfmap_recognise(const struct input *input)
{
    struct lines lines;
    struct parsed_line parsed;
    size_t counts[LINE_BAD + 1] = {0};
    lines_begin(&lines, input);
    while (lines_next(&lines)) {
        enum line_type type = parse_line(&lines, &parsed);
        bool cut_entry = !lines.ended && lines.length < 40 &&
                         strspn(lines.text, "0123456789abcdefABCDEFxX \t") >= lines.length;
        counts[type] += type != LINE_BAD || !cut_entry;
        if (lines.offset > SNIFF_BYTES)
            break;
    }
    bool only_zeros = input->size > 0 && lines.number == 0 && lines.skipped_zeros > 0;
    lines_end(&lines);
    return !only_zeros && counts[LINE_BAD] <= 8 * counts[LINE_ENTRY];
}

/* ---- Findings ---- */

static void report(struct findings *findings, enum finding_kind kind, const struct lines *lines,
                   const char *what)
{
    int quoted = lines->length < QUOTED_BYTES ? (int)lines->length : QUOTED_BYTES;
    findings_add(findings, kind, lines->input->path, lines->offset, "line %" PRIu64 " %s: \"%.*s\"",
                 lines->number, what, quoted, lines->text);
}

static void check_characters(struct findings *findings, const struct lines *lines, const char *at)
{
    bool invalid = false, control = false;
    for (const char *end = lines->text + lines->length; at < end;) {
        uint32_t point = 0;
        size_t step = jscope_utf8_decode(at, (size_t)(end - at), &point);
        invalid |= step == 0;
        control |= step > 0 && jscope_utf8_is_control(point);
        at += step ? step : 1;
    }
    if (invalid)
        report(findings, FINDING_INVALID_UTF8, lines, "is not valid UTF-8");
    if (control)
        report(findings, FINDING_CONTROL_CHARACTER, lines, "has a control character");
}

static void check_entry(struct findings *findings, const struct lines *lines,
                        const struct parsed_line *parsed)
{
    if (lines->text + lines->length - parsed->raw_name < SHORTEST_NAME)
        report(findings, FINDING_SHORT_NAME, lines, "has a name of under 3 bytes");
    if (!parsed->plain_spacing)
        report(findings, FINDING_SPACING, lines, "has tabs or extra spaces around its numbers");
    if (lines->carriage_return)
        report(findings, FINDING_CARRIAGE_RETURN, lines, "ends with a carriage return");
    if (parsed->entry.length == 0)
        report(findings, FINDING_EMPTY_RANGE, lines, "has a size of 0");
    check_characters(findings, lines, parsed->raw_name);
}

static void check_file(struct findings *findings, const struct lines *lines)
{
    const char *path = lines->input->path;
    if (lines->encoding != LINES_BYTES)
        findings_add(findings, FINDING_ENCODING, path, 0, "the file is in UTF-16");
    else if (lines->marked)
        findings_add(findings, FINDING_ENCODING, path, 0, "the file has a byte-order mark");
    if (lines->skipped_zeros)
        findings_add(findings, FINDING_NUL_BYTES, path, lines->first_zero,
                     "the file has %zu NUL bytes outside its lines", lines->skipped_zeros);
}

/* Gives whether the line is an entry that can be used. */
static bool accept_line(struct findings *findings, const struct lines *lines, enum line_type type,
                        const struct perfmap_entry *entry)
{
    if (type == LINE_BAD) {
        report(findings, lines->ended ? FINDING_BAD_LINE : FINDING_CUT_OFF, lines,
               lines->ended ? "was rejected" : "is cut off, and was rejected");
        return false;
    }
    if (entry->name_length > INPUT_MAX_NAME) {
        report(findings, FINDING_LONG_NAME, lines, "has a name of over 1 MiB, and was left out");
        return false;
    }
    if (entry->start + entry->length < entry->start) {
        report(findings, FINDING_WRAPPING_RANGE, lines, "was rejected, as its range wraps round");
        return false;
    }
    if (!lines->ended)
        report(findings, FINDING_NO_NEWLINE, lines, "has no line feed, so its name may be cut off");
    return true;
}

/* ---- Reading ---- */

struct perfmap_summary perfmap_scan(struct input *input, struct findings *findings,
                                    perfmap_visit_fn *visit, void *context)
{
    struct perfmap_summary summary = {0};
    struct findings warnings = {0};
    struct lines lines;
    lines_begin(&lines, input);
    while (lines_next(&lines)) {
        struct parsed_line parsed = {0};
        enum line_type type = parse_line(&lines, &parsed);
        input_passed(input, lines.offset);
        if (findings && type == LINE_COMMENT)
            report(findings, FINDING_COMMENT, &lines, "is a comment");
        if (type == LINE_BLANK || type == LINE_COMMENT)
            continue;
        if (!accept_line(findings ? findings : &warnings, &lines, type, &parsed.entry)) {
            summary.rejected++;
            continue;
        }
        if (findings && !perfmap_is_header(&parsed.entry))
            check_entry(findings, &lines, &parsed);
        summary.entries++;
        visit(context, &parsed.entry);
    }
    if (findings)
        check_file(findings, &lines);
    lines_end(&lines);
    findings_warn(&warnings);
    findings_free(&warnings);
    return summary;
}

static void add_line(void *table, const struct perfmap_entry *entry)
{
    code_table_map_line(table, entry->start, entry->length, entry->name, entry->name_length,
                        CODE_FROM_MAP);
}

bool perfmap_read(struct code_table *table, const char *path, struct perfmap_summary *summary)
{
    struct perfmap_summary counts = {0};
    struct input *input = input_open(path, "perf map", INPUT_OPTIONAL | INPUT_MAY_BE_EMPTY);
    bool usable = input && perfmap_recognise(input);
    if (usable)
        counts = perfmap_scan(input, NULL, add_line, table);
    else if (input)
        message_warn("%s is not a perf map, whose lines are START SIZE NAME, so it was ignored",
                     path);
    input_close(input);
    if (summary)
        *summary = counts;
    return usable;
}
