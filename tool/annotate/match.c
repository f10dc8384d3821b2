#include "annotate/match.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/message.h"
#include "base/number.h"
#include "base/text.h"
#include "runtime/names.h"

#define LISTED_MAX 20

/* The ways in which a user may know a piece of code. */
struct identity {
    const char *symbol, *function, *tier;
    struct name_parts parts;
};

void matches_begin(struct matches *matches, const char *text, const char *tier)
{
    *matches = (struct matches){.text = text, .tier = tier, .quality = QUALITY_NONE};
}

/* As "run" is in "void App.Main::run(int)" and in "vm::run<long>(long)". */
static bool is_last_word(const char *function, const char *text)
{
    size_t length = strlen(text), before_parameters = strcspn(function + (*function != '\0'), "(");
    for (const char *at = function; (at = strstr(at, text)) && at <= function + before_parameters;
         at++) {
        bool starts = at == function || !(isalnum((unsigned char)at[-1]) || at[-1] == '_');
        if (starts && strchr("(<[/ ", at[length]))
            return true;
    }
    return false;
}

static bool holds_address(const struct annotation_target *target, const char *text)
{
    char *end;
    if (strncmp(text, "0x", 2) != 0)
        return false;
    uint64_t address = strtoull(text, &end, 16);
    return *end == '\0' && address - target->address < target->size;
}

static enum match_quality rate(const struct identity *identity, const char *text)
{
    if (strcmp(identity->symbol, text) == 0 || strcmp(identity->function, text) == 0 ||
        name_matches_place(&identity->parts, text))
        return QUALITY_EXACT;
    if (is_last_word(identity->function, text))
        return QUALITY_LAST_WORD;
    if (strstr(identity->function, text))
        return QUALITY_PART;
    return strcasestr(identity->symbol, text) ? QUALITY_ANY_CASE : QUALITY_NONE;
}

/* Gives the new candidate for the caller to complete, or NULL if the code is not a best match. */
static struct candidate *consider(struct matches *matches, const struct identity *identity,
                                  const struct annotation_target *target, bool inlined)
{
    enum match_quality quality = rate(identity, matches->text);
    if (!inlined && holds_address(target, matches->text))
        quality = QUALITY_EXACT;
    if (quality == QUALITY_NONE || quality > matches->quality ||
        (matches->tier && strcasecmp(matches->tier, identity->tier) != 0))
        return NULL;
    if (quality < matches->quality)
        matches->candidates.count = 0;
    matches->quality = quality;

    struct name_span file = identity->parts.file;
    char *function = file.length ? xformat("%s %.*s:%" PRIu32, identity->function, (int)file.length,
                                           file.text, identity->parts.line)
                                 : xstrdup(identity->function);
    struct candidate *candidate = vec_push(&matches->candidates);
    *candidate = (struct candidate){target, intern(&matches->functions, function), inlined};
    free(function);
    return candidate;
}

void matches_search_profile(struct matches *matches, const struct profile *profile,
                            const struct annotator *annotator)
{
    for (uint32_t id = 0; id < profile->frames.count; id++) {
        const struct annotation_target *target = annotator_target_of(annotator, id);
        if (!target)
            continue;
        const struct profile_frame *frame = &profile->frames.items[id];
        const struct profile_symbol *symbol = &profile->symbols.items[frame->symbol];
        const struct profile_function *function = &profile->functions.items[symbol->function];
        const char *tier = profile->tiers.items[profile->symbols.items[target->symbol].tier];
        struct identity identity = {symbol->name, function->name, tier,
                                    profile_function_parts(function)};
        (void)consider(matches, &identity, target, frame->inlined);
    }
}

static void consider_code(struct matches *matches, struct code_table *table,
                          const struct code *code)
{
    struct name_parts parts;
    code_parts(code, &parts);
    char *function = xstrndup(parts.function.text, parts.function.length);
    char *tier = xstrndup(parts.tier.text, parts.tier.length);
    struct identity identity = {code->name, function, tier, parts};
    struct annotation_target target = annotation_target_for(table, code);
    struct candidate *candidate = consider(matches, &identity, &target, false);
    if (candidate) {
        struct annotation_target *kept = xmalloc(sizeof *kept);
        *kept = target;
        candidate->target = *vec_push(&matches->unsampled) = kept;
    }
    free(tier);
    free(function);
}

void matches_search_table(struct matches *matches, struct code_table *table)
{
    size_t count = code_table_count(table);
    bool *sampled = xcalloc(count, sizeof *sampled);
    for (size_t i = 0; i < matches->candidates.count; i++) {
        const struct code *code = matches->candidates.items[i].target->code;
        if (code && code->index < count && code_table_at(table, code->index) == code)
            sampled[code->index] = true;
    }
    for (size_t i = 0; i < count; i++) {
        const struct code *code = code_table_at(table, i);
        if (!sampled[i] && code->origin && !code_address_is_made_up(code->start))
            consider_code(matches, table, code);
    }
    free(sampled);
}

static int compare_candidates(const void *left_item, const void *right_item)
{
    const struct candidate *first = left_item, *second = right_item;
    const struct annotation_target *left = first->target, *right = second->target;
    int order = number_compare(right->self, left->self);
    order = order ? order : number_compare(right->total, left->total);
    order = order ? order : number_compare(right->time, left->time);
    order = order ? order : number_compare(left->address, right->address);
    order = order ? order : number_compare((uintptr_t)left, (uintptr_t)right);
    order = order ? order : first->inlined - second->inlined;
    return order ? order : strcmp(first->function, second->function);
}

/* Each frame of a piece of code made a candidate. */
static void sort_and_merge(struct matches *matches)
{
    struct candidate *items = matches->candidates.items;
    size_t kept = 0;
    qsort(items, matches->candidates.count, sizeof *items, compare_candidates);
    for (size_t i = 0; i < matches->candidates.count; i++) {
        const struct candidate *last = kept > 0 ? &items[kept - 1] : NULL;
        if (!last || last->target != items[i].target ||
            (last->function != items[i].function && last->inlined == items[i].inlined))
            items[kept++] = items[i];
    }
    matches->candidates.count = kept;
}

static void list_functions(struct matches *matches, const char *where)
{
    struct interner listed = {0};
    (void)message_fail("%s has several functions that match `%s`; give one's whole name or its "
                       "address:",
                       where, matches->text);
    (void)fprintf(stderr, "%9s  %-18s  %s\n", "samples", "address", "function");
    for (size_t i = 0; i < matches->candidates.count; i++) {
        const struct candidate *candidate = &matches->candidates.items[i];
        size_t before = listed.texts.count;
        (void)intern(&listed, candidate->function);
        if (listed.texts.count == before || before >= LISTED_MAX)
            continue;
        (void)fprintf(stderr, "%9" PRIu64 "  0x%-16" PRIx64 "  ", candidate->target->self,
                      candidate->target->address);
        text_put(stderr, candidate->function);
        (void)fputc('\n', stderr);
    }
    if (listed.texts.count > LISTED_MAX)
        (void)fprintf(stderr, "and %zu more\n", listed.texts.count - LISTED_MAX);
    interner_free(&listed);
}

/* An inlined callee may come without the position of its definition. */
static bool same_function(const struct candidate *left, const struct candidate *right)
{
    if (left->function == right->function || !(left->inlined || right->inlined))
        return left->function == right->function;
    size_t left_length = strlen(left->function), right_length = strlen(right->function);
    size_t shorter = left_length < right_length ? left_length : right_length;
    const char *longer = left_length < right_length ? right->function : left->function;
    return strncmp(left->function, right->function, shorter) == 0 && longer[shorter] == ' ';
}

bool matches_choose(struct matches *matches, const char *where)
{
    if (matches->candidates.count == 0) {
        (void)message_fail("%s has no JIT code or sampled function that matches `%s`%s; `jitscope "
                           "report` and `jitscope list` show the names",
                           where, matches->text, matches->tier ? " in that tier" : "");
        return false;
    }
    sort_and_merge(matches);
    struct candidate *items = matches->candidates.items, best = items[0];
    /* All the code that was ever at an address is meant. */
    if (holds_address(best.target, matches->text))
        return true;
    for (size_t i = 1; i < matches->candidates.count; i++) {
        /* Functions with no samples do not compete with one that has some. */
        bool competes = items[i].target->total > 0 || best.target->total == 0;
        if (competes && !same_function(&best, &items[i])) {
            list_functions(matches, where);
            return false;
        }
    }
    size_t kept = 0;
    for (size_t i = 0; i < matches->candidates.count; i++) {
        if (same_function(&best, &items[i]))
            items[kept++] = items[i];
    }
    matches->candidates.count = kept;
    return true;
}

void matches_free(struct matches *matches)
{
    for (size_t i = 0; i < matches->unsampled.count; i++)
        free(matches->unsampled.items[i]);
    free(matches->unsampled.items);
    free(matches->candidates.items);
    interner_free(&matches->functions);
}
