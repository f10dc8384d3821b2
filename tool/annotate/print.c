#include "annotate/print.h"

#include <inttypes.h>
#include <string.h>

#include "base/path.h"
#include "base/text.h"

#define BOLD "1"
#define DIM "2"
#define RED "31"
#define GREEN "32"
#define YELLOW "33"
#define MAGENTA "35"
#define CYAN "36"

#define SHARE_WIDTH 7
#define BYTES_WIDTH 20
#define TEXT_WIDTH 34 /* targets line up after it */
#define HOT_PERCENT 5

struct printer {
    FILE *out;
    struct annotation_style style;
    uint64_t total;
    bool has_calls;
    int address_width;
};

static void colour_on(const struct printer *printer, const char *colour)
{
    if (printer->style.colour)
        (void)fprintf(printer->out, "\033[%sm", colour);
}

static void colour_off(const struct printer *printer)
{
    colour_on(printer, "0");
}

static const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

static void print_origin(FILE *out, const struct profile *profile,
                         const struct annotation_target *target)
{
    const struct code *code = target->code;
    if (code && profile && code->loaded > 0 && target->process != PROFILE_NONE) {
        int64_t offset = profile->processes.items[target->process].clock_offset;
        int64_t since = (int64_t)(code->loaded - (uint64_t)offset - profile->start_time);
        if (since >= 0)
            (void)fprintf(out, ", loaded at %.3f s", (double)since / 1e9);
    }
    if (profile && target->image) {
        uint32_t function = profile->symbols.items[target->symbol].function;
        if (profile->functions.items[function].module) {
            (void)fputs(", from ", out);
            text_put(out, profile->functions.items[function].module);
        }
    }
    if (profile && profile->processes.count > 1 && target->process != PROFILE_NONE && target->size)
        (void)fprintf(out, ", in pid %" PRIu32, profile->processes.items[target->process].pid);
}

void annotation_print_heading(FILE *out, const struct profile *profile,
                              const struct annotation_target *target, struct annotation_style style)
{
    struct printer printer = {.out = out, .style = style};
    colour_on(&printer, BOLD);
    text_put(out, target->name);
    colour_off(&printer);
    if (target->size > 0) {
        (void)fprintf(out, "\n%" PRIu64 " byte%s at 0x%" PRIx64, target->size, plural(target->size),
                      target->address);
        print_origin(out, profile, target);
    }
    if (profile && target->total > 0) {
        double percent = 100.0 / (double)profile->samples.count;
        (void)fprintf(out,
                      "\n%" PRIu64 " sample%s (%.1f%% of all), %" PRIu64 " with callees (%.1f%%)",
                      target->self, plural(target->self), (double)target->self * percent,
                      target->total, (double)target->total * percent);
    }
    (void)fputc('\n', out);
}

static void print_share(const struct printer *printer, uint64_t samples)
{
    if (samples == 0) {
        (void)fprintf(printer->out, "%*s", SHARE_WIDTH, "");
        return;
    }
    double percent = 100.0 * (double)samples / (double)printer->total;
    colour_on(printer, percent >= HOT_PERCENT ? RED : GREEN);
    (void)fprintf(printer->out, "%*.1f%%", SHARE_WIDTH - 1, percent);
    colour_off(printer);
}

static void print_shares(const struct printer *printer, uint64_t self, uint64_t called)
{
    if (printer->total > 0)
        print_share(printer, self);
    if (printer->has_calls)
        print_share(printer, called);
    (void)fputs("  ", printer->out);
}

/* Indentation would only push the text to the right, and tabs would be escaped. */
static void print_code_text(FILE *out, const char *text)
{
    text += strspn(text, " \t");
    while (*text) {
        size_t length = strcspn(text, "\t");
        text_put_n(out, text, length);
        text += length;
        if (*text == '\t') {
            (void)fputc(' ', out);
            text++;
        }
    }
}

static void print_source(const struct printer *printer, const struct annotation_row *row)
{
    FILE *out = printer->out;
    print_shares(printer, row->self, row->called);
    (void)fprintf(out, "%*s", 2 * (int)row->depth, "");
    colour_on(printer, CYAN);
    if (row->inlined) {
        (void)fputs("inlined ", out);
        text_put(out, row->inlined);
        (void)fputs(row->line ? ", " : "", out);
    }
    if (row->file) {
        text_put(out, path_base_name(row->file));
        (void)fprintf(out, ":%" PRIu32, row->line);
    } else if (row->line) {
        (void)fprintf(out, "line %" PRIu32, row->line);
    } else if (!row->inlined) {
        (void)fputs("no line", out);
    }
    colour_off(printer);
    if (row->text[0]) {
        (void)fputs("  ", out);
        colour_on(printer, BOLD);
        print_code_text(out, row->text);
        colour_off(printer);
    }
}

static void print_ir(const struct printer *printer, const struct annotation_row *row)
{
    print_shares(printer, 0, 0);
    colour_on(printer, MAGENTA);
    (void)fputs("  ; ", printer->out);
    print_code_text(printer->out, row->text);
    colour_off(printer);
}

static void print_instruction(const struct printer *printer, const struct annotation_row *row,
                              uint64_t start)
{
    FILE *out = printer->out;
    print_shares(printer, row->self, row->called);
    colour_on(printer, DIM);
    (void)fprintf(out, "    %*" PRIx64, printer->address_width, row->address);
    if (printer->style.bytes && row->bytes) {
        (void)fputs("  ", out);
        for (uint32_t i = 0; i < row->size; i++)
            (void)fprintf(out, "%02x", row->bytes[i]);
        (void)fprintf(out, "%*s",
                      row->size < BYTES_WIDTH / 2 ? BYTES_WIDTH - 2 * (int)row->size : 0, "");
    }
    colour_off(printer);
    if (row->bytes) {
        char label[24] = "";
        if (row->is_jump_target)
            (void)snprintf(label, sizeof label, "+0x%" PRIx64 ":", row->address - start);
        colour_on(printer, YELLOW);
        (void)fprintf(out, " %8s ", label);
        colour_off(printer);
        (void)fprintf(out, "%-*s", row->target ? TEXT_WIDTH : 0, row->text);
    }
    if (row->target) {
        colour_on(printer, YELLOW);
        (void)fputs("  -> ", out);
        text_put(out, row->target);
        colour_off(printer);
    }
}

void annotation_print(FILE *out, const struct annotation_target *target,
                      const struct annotation *annotation, struct annotation_style style)
{
    struct printer printer = {.out = out, .style = style, .total = target->total};
    for (size_t i = 0; i < annotation->rows.count; i++) {
        const struct annotation_row *row = &annotation->rows.items[i];
        printer.has_calls |= row->called > 0;
        printer.address_width = snprintf(NULL, 0, "%" PRIx64, row->address);
    }
    if (annotation->problem)
        (void)fprintf(out, "No instructions: %s.\n", annotation->problem);
    if (annotation->patch_count > 0)
        (void)fprintf(out, "Patched %zu time%s, and shown as it was %s.\n", annotation->patch_count,
                      plural(annotation->patch_count),
                      target->total > 0 ? "for most of its samples" : "at the end");
    if (annotation->rows.count > 0)
        (void)fputc('\n', out);
    if (printer.total > 0) {
        colour_on(&printer, BOLD);
        (void)fputs(printer.has_calls ? "   self called" : "   self", out);
        colour_off(&printer);
        (void)fputc('\n', out);
    }
    for (size_t i = 0; i < annotation->rows.count; i++) {
        const struct annotation_row *row = &annotation->rows.items[i];
        if (target->is_interpreted && row->type == ANNOTATION_INSTRUCTION)
            continue;
        if (row->type == ANNOTATION_SOURCE)
            print_source(&printer, row);
        else if (row->type == ANNOTATION_IR)
            print_ir(&printer, row);
        else
            print_instruction(&printer, row, target->address);
        (void)fputc('\n', out);
    }
}

struct table *annotation_table_begin(FILE *out, enum table_format format)
{
    static const struct table_column columns[] = {
        {"self", 0}, {"called", 0},  {"address", 0}, {"instruction", 0}, {"target", 0}, {"file", 0},
        {"line", 0}, {"inlined", 0}, {"ir", 0},      {"start", 0},       {"name", 0},
    };
    return table_begin(out, format, columns, COUNT_OF(columns));
}

void annotation_table_add(struct table *table, const struct annotation_target *target,
                          const struct annotation *annotation)
{
    const char *ir = NULL;
    for (size_t i = 0; i < annotation->rows.count; i++) {
        const struct annotation_row *row = &annotation->rows.items[i];
        if (row->type == ANNOTATION_IR)
            ir = row->text;
        if (row->type != ANNOTATION_INSTRUCTION)
            continue;
        table_number(table, row->self);
        table_number(table, row->called);
        table_textf(table, "0x%" PRIx64, row->address);
        table_text(table, row->bytes ? row->text : NULL);
        table_text(table, row->target);
        table_text(table, row->file);
        table_number_or_null(table, row->line);
        table_text(table, row->inlined);
        table_text(table, ir);
        table_textf(table, "0x%" PRIx64, target->address);
        table_text(table, target->name);
    }
}
