#include "ui/findings.h"

#include <inttypes.h>

#include "base/terminal.h"
#include "base/text.h"

static const struct {
    const char *name, *colour;
} severities[] = {
    [FINDING_ERROR] = {"error", "\033[1;31m"},
    [FINDING_WARNING] = {"warning", "\033[1;33m"},
    [FINDING_NOTE] = {"note", "\033[1;36m"},
};

static void write_paragraph(FILE *out, const struct finding *finding)
{
    const struct finding_rule *rule = finding->rule;
    bool colour = terminal_has_colour(out);
    text_put(out, finding->path);
    if (finding->offset != FINDING_NO_OFFSET)
        fprintf(out, ", offset %" PRIu64, finding->offset);
    fprintf(out, ": %s%s%s: ", colour ? severities[rule->severity].colour : "",
            severities[rule->severity].name, colour ? "\033[0m" : "");
    text_put(out, finding->message);
    fprintf(out, " [%s, %" PRIu64 " %s]\n", rule->id, finding->count,
            finding->count > 1 ? "cases" : "case");
    fprintf(out, "  effect: %s\n  remedy: %s\n", rule->effect, rule->remedy);
}

static void write_totals(FILE *out, const struct findings *findings)
{
    const char *separator = "";
    for (size_t severity = 0; severity < COUNT_OF(severities); severity++) {
        size_t count = findings_count(findings, (enum finding_severity)severity);
        if (count == 0)
            continue;
        fprintf(out, "%s%zu %s%s", separator, count, severities[severity].name,
                count > 1 ? "s" : "");
        separator = ", ";
    }
    fputs(*separator ? "\n" : "clean\n", out);
}

static void write_row(struct table *table, const struct finding *finding)
{
    table_text(table, finding->path);
    if (finding->offset == FINDING_NO_OFFSET)
        table_text(table, NULL);
    else
        table_number(table, finding->offset);
    table_text(table, severities[finding->rule->severity].name);
    table_text(table, finding->rule->id);
    table_number(table, finding->count);
    table_text(table, finding->message);
    table_text(table, finding->rule->effect);
    table_text(table, finding->rule->remedy);
}

void findings_write(FILE *out, const struct findings *findings, enum table_format format)
{
    static const struct table_column columns[] = {
        {"file", 0},  {"offset", 0},  {"severity", 0}, {"id", 0},
        {"count", 0}, {"message", 0}, {"effect", 0},   {"remedy", 0},
    };
    if (format == TABLE_ALIGNED) {
        for (size_t i = 0; i < findings->files.count; i++) {
            text_put(out, findings->files.items[i]);
            putc('\n', out);
        }
        for (size_t i = 0; i < findings->list.count; i++)
            write_paragraph(out, &findings->list.items[i]);
        write_totals(out, findings);
        return;
    }
    struct table *table = table_begin(out, format, columns, COUNT_OF(columns));
    for (size_t i = 0; i < findings->list.count; i++)
        write_row(table, &findings->list.items[i]);
    table_end(table);
}
