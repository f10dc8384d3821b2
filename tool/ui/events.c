#include "ui/events.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/number.h"
#include "base/path.h"
#include "base/text.h"

enum {
    ALL_KINDS = (1 << COMPILER_EVENT_KINDS) - 1,
    MOST_FINDINGS = 5,
    SOURCE_WIDTH = 96
};

/* The caller frees it. */
static char *place_text(const char *file, uint32_t line)
{
    return line ? xformat("%s:%" PRIu32, file, line) : xstrdup(file);
}

static char *function_text(const struct event_function *function)
{
    char *place = place_text(path_base_name(function->file), function->line);
    const char *name = *function->name ? function->name : "[unknown]";
    char *text = *place ? xformat("%s (%s)", name, place) : xstrdup(name);
    free(place);
    return text;
}

static double percent(const struct event_summary *summary, const struct event_function *function)
{
    return 100.0 * (double)function->samples / (double)number_max(summary->samples, 1);
}

static const char *source_line(const struct events_style *style, const struct compiler_event *event)
{
    if (!*event->file || !event->line)
        return "";
    const struct profile_process *process = &style->profile->processes.items[event->process];
    struct code then = {.loaded = event->time + (uint64_t)process->clock_offset};
    struct annotation_target target = {
        .process = event->process, .code = &then, .table = process->code};
    const char *line = source_texts_line(style->sources, &target, event->file, event->line);
    return line + strspn(line, " \t");
}

/* ---- Findings ---- */

static char *cause_text(const struct event_function *function)
{
    const struct event_group *cause = function->cause;
    if (!cause || !*cause->reason)
        return xstrdup("");
    char *place = place_text(path_base_name(cause->first->file), cause->first->line);
    char *text = xformat("%s: %s%s%s", function->fault == FAULT_THROWN_AWAY ? ", most often" : "",
                         cause->reason, *place ? " at " : "", place);
    free(place);
    return text;
}

static char *finding_text(const struct event_summary *summary,
                          const struct event_function *function)
{
    char *name = function_text(function), *cause = cause_text(function);
    uint64_t times =
        function->counts[JITSCOPE_DEOPTIMIZED] + function->counts[JITSCOPE_INVALIDATED];
    char *text =
        function->fault == FAULT_THROWN_AWAY
            ? xformat("%s was compiled and thrown away %" PRIu64 " times%s", name, times, cause)
            : xformat("%s has %.0f%% of the samples, and never left the interpreter%s", name,
                      percent(summary, function), cause);
    free(name);
    free(cause);
    return text;
}

char *events_headline(const struct event_summary *summary)
{
    for (size_t i = 0; i < summary->functions.count; i++)
        if (summary->functions.items[i].fault != FAULT_NONE)
            return finding_text(summary, &summary->functions.items[i]);
    return NULL;
}

static void write_findings(FILE *out, const struct event_summary *summary)
{
    size_t count = 0;
    for (size_t i = 0; i < summary->functions.count; i++) {
        if (summary->functions.items[i].fault == FAULT_NONE || ++count > MOST_FINDINGS)
            continue;
        char *text = finding_text(summary, &summary->functions.items[i]);
        fputs(count == 1 ? "\n! " : "! ", out);
        text_put(out, text);
        putc('\n', out);
        free(text);
    }
    if (count > MOST_FINDINGS)
        fprintf(out, "! and %zu more such functions\n", count - MOST_FINDINGS);
}

/* ---- For people ---- */

static void write_totals(FILE *out, const struct event_summary *summary)
{
    fprintf(out, "%" PRIu64 " event%s", summary->count, summary->count == 1 ? "" : "s");
    const char *separator = ": ";
    for (enum jitscope_compiler_event_kind kind = 0; kind <= JITSCOPE_INVALIDATED; kind++) {
        uint64_t count = 0;
        for (size_t i = 0; i < summary->functions.count; i++)
            count += summary->functions.items[i].counts[kind];
        if (count == 0)
            continue;
        fprintf(out, "%s%" PRIu64 " %s", separator, count, compiler_event_kind_name(kind));
        separator = ", ";
    }
    if (summary->early)
        fprintf(out, "; %" PRIu64 " from before the recording", summary->early);
    putc('\n', out);
}

static void write_group(FILE *out, const struct event_group *group,
                        const struct events_style *style)
{
    const struct compiler_event *event = group->first;
    char *place = place_text(path_base_name(event->file), event->line);
    fprintf(out, "%13" PRIu64 "  %-13s", group->count, compiler_event_kind_name(event->kind));
    text_put(out, group->reason);
    if (*place && event->kind != JITSCOPE_COMPILED) {
        fputs(*group->reason ? ", at " : "at ", out);
        text_put(out, place);
    }
    if (group->duration)
        fprintf(out, " (%.3f ms)", (double)group->duration / 1e6);
    putc('\n', out);
    const char *source = event->kind == JITSCOPE_COMPILED ? "" : source_line(style, event);
    if (*source) {
        fprintf(out, "%28s| ", "");
        text_put_n(out, source, strnlen(source, SOURCE_WIDTH));
        fputs(strlen(source) > SOURCE_WIDTH ? "...\n" : "\n", out);
    }
    free(place);
}

static size_t count_rows(const struct event_summary *summary, unsigned kinds)
{
    size_t rows = 0;
    for (size_t i = 0; i < summary->groups.count; i++)
        rows += kinds >> summary->groups.items[i].first->kind & 1;
    return rows;
}

/* Finished compilations give way where they would crowd out the rest. */
static unsigned default_kinds(const struct event_summary *summary, size_t limit)
{
    const unsigned setbacks = ALL_KINDS & ~(1U << JITSCOPE_COMPILED);
    return limit && summary->groups.count > limit && count_rows(summary, setbacks) ? setbacks
                                                                                   : ALL_KINDS;
}

static void write_blocks(FILE *out, const struct event_summary *summary,
                         const struct events_style *style)
{
    unsigned kinds = style->kinds ? style->kinds : default_kinds(summary, style->limit);
    uint32_t owner = PROFILE_NONE;
    size_t rows = 0;
    write_totals(out, summary);
    write_findings(out, summary);
    for (size_t i = 0; i < summary->groups.count && (!style->limit || rows < style->limit); i++) {
        const struct event_group *group = &summary->groups.items[i];
        if (!(kinds >> group->first->kind & 1))
            continue;
        if (group->owner != owner) {
            owner = group->owner;
            char *name = function_text(&summary->functions.items[owner]);
            fprintf(out, "\n%5.1f%%  ", percent(summary, &summary->functions.items[owner]));
            text_put(out, name);
            putc('\n', out);
            free(name);
        }
        write_group(out, group, style);
        rows++;
    }
    size_t left = count_rows(summary, style->kinds ? style->kinds : ALL_KINDS) - rows;
    if (left)
        fprintf(out, "\n%zu more rows%s; --limit 0 shows all\n", left,
                style->kinds || kinds == ALL_KINDS ? "" : ", with the finished compilations");
}

/* ---- For programs ---- */

static void write_rows(FILE *out, const struct event_summary *summary,
                       const struct events_style *style)
{
    static const struct table_column columns[] = {{"count", 0},    {"kind", 0},   {"name", 0},
                                                  {"position", 0}, {"reason", 0}, {"samples", 0},
                                                  {"duration", 0}, {"source", 0}, {"finding", 0}};
    static const char *const faults[] = {NULL, "thrown away", "interpreted"};
    const size_t tsv_columns = 5;
    bool is_json = style->format == TABLE_JSON;
    struct table *table =
        table_begin(out, style->format, columns, is_json ? COUNT_OF(columns) : tsv_columns);
    for (size_t i = 0, rows = 0; i < summary->groups.count; i++) {
        const struct event_group *group = &summary->groups.items[i];
        const struct event_function *function = &summary->functions.items[group->owner];
        const struct compiler_event *event = group->first;
        if (style->kinds && !(style->kinds >> event->kind & 1))
            continue;
        if (style->limit && ++rows > style->limit)
            break;
        table_number(table, group->count);
        table_text(table, compiler_event_kind_name(event->kind));
        table_text(table, function->name);
        table_take_text(table, place_text(event->file, event->line));
        table_text(table, group->reason);
        if (!is_json)
            continue;
        table_number(table, function->samples);
        table_number_or_null(table, group->duration);
        table_text(table, source_line(style, event));
        table_text(table, faults[function->fault]);
    }
    table_end(table);
}

void events_write(FILE *out, const struct event_summary *summary, const struct events_style *style)
{
    if (style->format == TABLE_ALIGNED)
        write_blocks(out, summary, style);
    else
        write_rows(out, summary, style);
}
