#include "model/summary.h"

#include <stdlib.h>
#include <string.h>

#include "base/number_map.h"
#include "model/code.h"

const char *const summary_by_names[BY_COUNT] = {"function", "symbol", "line", "tier",
                                                "process",  "thread", "file", "activity"};

enum {
    FEW_ROWS = 64,
    /* A minor row has less than one part in so many: of all time, and of the greatest row's. */
    MINOR_IN_ALL = 100,
    MINOR_IN_GREATEST = 10,
    ALL_MINOR_IN_ALL = 10 /* minor rows that together have more than this are the story */
};

struct builder {
    struct profile *profile;
    struct summary *summary;
    struct index index; /* rows by name and kind */
};

static const struct profile_event *only_event(const struct profile *profile)
{
    const struct profile_sample *samples = profile->samples.items;
    for (size_t i = 1; profile->events.count > 1 && i < profile->samples.count; i++)
        if (samples[i].event != samples[0].event)
            return NULL;
    return profile->samples.count ? &profile->events.items[samples[0].event] : NULL;
}

/* ---- Rows ---- */

static uint32_t row_named(struct builder *builder, struct summary_row row)
{
    struct summary *summary = builder->summary;
    uint64_t hash = hash_word(row.kind, (uintptr_t)row.name);
    struct index_probe probe = index_probe(&builder->index, hash);
    uint32_t id = 0;
    while (index_next(&probe, &id))
        if (summary->rows.items[id].name == row.name && summary->rows.items[id].kind == row.kind)
            return id;
    id = (uint32_t)summary->rows.count;
    *vec_push(&summary->rows) = row;
    index_add(&builder->index, hash, id);
    return id;
}

/* Code with no file is in its module, or else stands for itself. */
static const char *file_of(const struct profile_frame *frame,
                           const struct profile_function *function)
{
    const char *file = function->file ? function->file : function->module;
    return file ? file : frame->file ? frame->file : function->name;
}

static uint32_t row_of_frame(struct builder *builder, const struct profile_frame *frame)
{
    struct profile *profile = builder->profile;
    struct summary *summary = builder->summary;
    const struct profile_symbol *symbol = &profile->symbols.items[frame->symbol];
    struct summary_row row = {.name = symbol->name,
                              .kind = symbol->kind,
                              .function = &profile->functions.items[symbol->function],
                              .tier = profile->tiers.items[symbol->tier]};
    uint32_t id = symbol->function;
    if (summary->by == BY_FUNCTION) {
        row.name = row.function->name;
        if (!summary->rows.items[id].name)
            summary->rows.items[id] = row;
        if (frame->code && !frame->inlined && frame->code->flags & CODE_HAS_LINES)
            summary->rows.items[id].code = frame->code;
    } else {
        if (summary->by == BY_TIER)
            row = (struct summary_row){.name = row.tier, .kind = row.kind, .tier = row.tier};
        else if (summary->by == BY_FILE)
            row = (struct summary_row){
                .name = file_of(frame, row.function), .kind = row.kind, .tier = row.tier};
        else if (summary->by == BY_LINE && frame->file)
            row.name = intern_take(&profile->strings, xformat("%s:%u", frame->file, frame->line));
        id = row_named(builder, row);
    }
    if (summary->rows.items[id].tier != row.tier)
        summary->rows.items[id].tier = NULL;
    return id;
}

static uint32_t *rows_of_frames(struct builder *builder)
{
    const struct profile *profile = builder->profile;
    struct summary *summary = builder->summary;
    if (summary->by == BY_FUNCTION) {
        vec_reserve(&summary->rows, profile->functions.count);
        summary->rows.count = profile->functions.count;
        memset(summary->rows.items, 0, summary->rows.count * sizeof *summary->rows.items);
    }
    uint32_t *rows = xreallocarray(NULL, profile->frames.count, sizeof *rows);
    for (size_t i = 0; i < profile->frames.count; i++)
        rows[i] = row_of_frame(builder, &profile->frames.items[i]);
    return rows;
}

/* ---- The call tree ---- */

struct node {
    struct amount amount; /* its own at first, and then with its callees' */
    uint32_t first_callee, next_sibling;
};

/* The row that a stack's innermost frame, or the call that led to it, counts for. */
static uint32_t row_of_stack(const struct profile *profile, const struct summary_options *options,
                             const uint32_t *frame_rows, uint32_t id)
{
    struct profile_stack stack = profile->stacks.items[id];
    if (options->focus == FOCUS_NONE)
        return frame_rows[stack.frame];
    if (stack.caller == PROFILE_NONE)
        return PROFILE_NONE;
    uint32_t callee = stack.frame, caller = profile->stacks.items[stack.caller].frame;
    bool callers = options->focus == FOCUS_CALLERS;
    if (!options->marked[profile->frames.items[callers ? callee : caller].symbol])
        return PROFILE_NONE;
    return frame_rows[callers ? caller : callee];
}

/* Walks the tree, and counts a node only if its row is not already on the path to it. */
static void add_totals(const struct profile *profile, struct summary *summary,
                       const struct node *nodes, const uint32_t *stack_rows, uint32_t first_root)
{
    uint32_t *active = xcalloc(summary->rows.count, sizeof *active);
    for (uint32_t id = first_root; id != PROFILE_NONE;) {
        uint32_t row = stack_rows[id];
        if (row != PROFILE_NONE && active[row]++ == 0)
            amount_add(&summary->rows.items[row].total, nodes[id].amount);
        uint32_t next = nodes[id].first_callee;
        for (; next == PROFILE_NONE && id != PROFILE_NONE; id = profile->stacks.items[id].caller) {
            if (stack_rows[id] != PROFILE_NONE)
                active[stack_rows[id]]--;
            next = nodes[id].next_sibling;
        }
        id = next;
    }
    free(active);
}

/* A closure, or a function in minified code, shares its line with others. */
static void name_lines(const struct profile *profile, struct summary *summary,
                       const struct node *nodes, const uint32_t *stack_rows)
{
    struct number_map weights = {0}; /* by row and function */
    uint64_t *greatest = xcalloc(summary->rows.count, sizeof *greatest);
    for (uint32_t id = 0; id < profile->stacks.count; id++) {
        uint32_t row = stack_rows[id], function = profile_stack_symbol(profile, id)->function;
        if (!nodes[id].amount.samples || row == PROFILE_NONE)
            continue;
        uint64_t key = (uint64_t)row << 32 | function;
        uint64_t weight = number_map_get(&weights, key) + nodes[id].amount.weight;
        number_map_set(&weights, key, weight);
        if (weight > greatest[row]) {
            greatest[row] = weight;
            summary->rows.items[row].function = &profile->functions.items[function];
        }
    }
    free(greatest);
    number_map_free(&weights);
}

static void summarise_stacks(struct builder *builder, const struct summary_options *options)
{
    const struct profile *profile = builder->profile;
    struct summary *summary = builder->summary;
    uint32_t count = (uint32_t)profile->stacks.count, first_root = PROFILE_NONE;
    uint32_t *frame_rows = rows_of_frames(builder);
    uint32_t *stack_rows = xreallocarray(NULL, count, sizeof *stack_rows);
    struct node *nodes = xreallocarray(NULL, count, sizeof *nodes);
    for (uint32_t id = 0; id < count; id++)
        nodes[id] = (struct node){.first_callee = PROFILE_NONE};
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct profile_sample *sample = &profile->samples.items[i];
        amount_add(&nodes[sample->stack].amount, summary_amount(summary, sample));
    }
    for (uint32_t id = 0; id < count; id++) {
        stack_rows[id] = row_of_stack(profile, options, frame_rows, id);
        if (!nodes[id].amount.samples)
            continue;
        amount_add(&summary->kinds[profile_stack_symbol(profile, id)->kind], nodes[id].amount);
        if (stack_rows[id] != PROFILE_NONE)
            amount_add(&summary->rows.items[stack_rows[id]].self, nodes[id].amount);
    }
    if (summary->by == BY_LINE && options->focus != FOCUS_CALLERS)
        name_lines(profile, summary, nodes, stack_rows);
    for (uint32_t id = count; id-- > 0;) {
        uint32_t caller = profile->stacks.items[id].caller;
        uint32_t *first = caller == PROFILE_NONE ? &first_root : &nodes[caller].first_callee;
        if (caller != PROFILE_NONE)
            amount_add(&nodes[caller].amount, nodes[id].amount);
        nodes[id].next_sibling = *first;
        *first = id;
    }
    add_totals(profile, summary, nodes, stack_rows, first_root);
    free(nodes);
    free(stack_rows);
    free(frame_rows);
}

/* ---- Processes, threads and activities ---- */

static uint32_t row_of_thread(struct builder *builder, const struct profile_thread *thread)
{
    struct profile *profile = builder->profile;
    const struct profile_process *process = &profile->processes.items[thread->process];
    struct summary_row row = {.pid = process->pid};
    if (builder->summary->by == BY_THREAD) {
        row.tid = thread->tid;
        row.name =
            intern_take(&profile->strings, xformat("%s (%u/%u)", thread->name, row.pid, row.tid));
    } else {
        row.name = intern_take(&profile->strings, xformat("%s (%u)", process->name, row.pid));
    }
    return row_named(builder, row);
}

static void summarise_samples(struct builder *builder)
{
    const struct profile *profile = builder->profile;
    struct summary *summary = builder->summary;
    bool by_activity = summary->by == BY_ACTIVITY;
    size_t count = by_activity ? ACTIVITIES : profile->threads.count;
    uint32_t *rows = xcalloc(count, sizeof *rows);
    for (size_t i = 0; i < count; i++)
        rows[i] = by_activity ? row_named(builder, (struct summary_row){.name = activity_names[i]})
                              : row_of_thread(builder, &profile->threads.items[i]);
    uint64_t(*weights)[FRAME_KINDS] = xcalloc(summary->rows.count, sizeof *weights);
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct profile_sample *sample = &profile->samples.items[i];
        struct amount amount = summary_amount(summary, sample);
        enum frame_kind kind = profile_stack_symbol(profile, sample->stack)->kind;
        uint32_t id = rows[by_activity ? sample->activity : sample->thread];
        struct summary_row *row = &summary->rows.items[id];
        amount_add(&summary->kinds[kind], amount);
        amount_add(&row->self, amount);
        row->total = row->self;
        weights[id][kind] += amount.weight;
        if (weights[id][kind] > weights[id][row->kind])
            row->kind = kind;
    }
    free(weights);
    free(rows);
}

/* ---- Order ---- */

/* Rows are large and many, so their keys are sorted instead. */
struct rank {
    uint64_t first, second;
    const struct summary_row *row;
};

static int compare_ranks(const void *left, const void *right)
{
    const struct rank *a = left, *b = right;
    if (a->first != b->first)
        return a->first > b->first ? -1 : 1;
    if (a->second != b->second)
        return a->second > b->second ? -1 : 1;
    int order = strcmp(a->row->name, b->row->name);
    return order ? order : (a->row > b->row) - (a->row < b->row);
}

/* Moves the first `limit` ranks to the front, in order. For a few this beats sorting them all. */
static void sort_first(struct rank *ranks, size_t count, size_t limit)
{
    size_t sorted = limit <= FEW_ROWS ? limit : count;
    qsort(ranks, sorted, sizeof *ranks, compare_ranks);
    for (size_t i = sorted; i < count; i++) {
        struct rank rank = ranks[i];
        size_t at = sorted - 1;
        if (compare_ranks(&rank, &ranks[at]) > 0)
            continue;
        ranks[i] = ranks[at];
        for (; at > 0 && compare_ranks(&rank, &ranks[at - 1]) < 0; at--)
            ranks[at] = ranks[at - 1];
        ranks[at] = rank;
    }
}

bool summary_is_minor(const struct summary *summary, enum frame_kind kind, uint64_t weight,
                      uint64_t greatest)
{
    bool of_code = summary->by == BY_FUNCTION || summary->by == BY_SYMBOL || summary->by == BY_LINE;
    return of_code && (kind == FRAME_NATIVE || kind == FRAME_KERNEL) &&
           weight < summary->all.weight / MINOR_IN_ALL && weight < greatest / MINOR_IN_GREATEST;
}

/* Gives the number of rows that have samples. */
static size_t rank_rows(struct summary *summary, bool by_total, struct rank *ranks)
{
    size_t count = 0;
    for (size_t i = 0; i < summary->rows.count; i++) {
        const struct summary_row *row = &summary->rows.items[i];
        uint64_t self = row->self.weight, total = row->total.weight;
        if (row->total.samples)
            ranks[count++] = (struct rank){by_total ? total : self, by_total ? self : total, row};
        if (row->kind == FRAME_JIT && row->total.samples > summary->most_jit_total)
            summary->most_jit_total = row->total.samples;
    }
    return count;
}

static void omit(struct summary *summary, const struct summary_row *row)
{
    summary->omitted++;
    amount_add(&summary->omitted_self, row->self);
}

static size_t omit_minor(struct summary *summary, struct rank *ranks, size_t count)
{
    uint64_t greatest = 0;
    for (size_t i = 0; i < count; i++)
        greatest = ranks[i].first > greatest ? ranks[i].first : greatest;
    uint64_t minor = 0;
    for (size_t i = 0; i < count; i++)
        if (summary_is_minor(summary, ranks[i].row->kind, ranks[i].first, greatest))
            minor += ranks[i].first;
    if (minor > summary->all.weight / ALL_MINOR_IN_ALL)
        return count;
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (summary_is_minor(summary, ranks[i].row->kind, ranks[i].first, greatest))
            omit(summary, ranks[i].row);
        else
            ranks[kept++] = ranks[i];
    }
    return kept;
}

static void choose_rows(struct summary *summary, const struct summary_options *options)
{
    struct rank *ranks = xreallocarray(NULL, summary->rows.count, sizeof *ranks);
    size_t count = rank_rows(summary, options->by_total || options->focus != FOCUS_NONE, ranks);
    if (options->brief)
        count = omit_minor(summary, ranks, count);
    size_t kept = options->limit && options->limit < count ? options->limit : count;
    sort_first(ranks, count, kept);
    struct summary_row *sorted = xreallocarray(NULL, kept, sizeof *sorted);
    for (size_t i = 0; i < kept; i++)
        sorted[i] = *ranks[i].row;
    for (size_t i = kept; i < count; i++)
        omit(summary, ranks[i].row);
    free(ranks);
    free(summary->rows.items);
    summary->rows.items = sorted;
    summary->rows.count = summary->rows.capacity = kept;
}

struct summary summary_make(struct profile *profile, const struct summary_options *options)
{
    struct summary summary = {.profile = profile, .by = options->by, .event = only_event(profile)};
    struct builder builder = {.profile = profile, .summary = &summary};
    vec_reserve(&summary.rows, 1);
    if (options->by == BY_PROCESS || options->by == BY_THREAD || options->by == BY_ACTIVITY)
        summarise_samples(&builder);
    else
        summarise_stacks(&builder, options);
    index_free(&builder.index);
    for (size_t kind = 0; kind < FRAME_KINDS; kind++)
        amount_add(&summary.all, summary.kinds[kind]);
    choose_rows(&summary, options);
    return summary;
}

void summary_free(struct summary *summary)
{
    free(summary->rows.items);
    *summary = (struct summary){0};
}

char *summary_full_name(const struct summary *summary, const struct summary_row *row)
{
    const struct profile_function *function = row->function;
    if (summary->by != BY_FUNCTION || !function->file)
        return xstrdup(row->name);
    struct name_parts parts = profile_function_parts(function);
    return name_merged(&parts);
}
