/* JITSCOPE=unwind: tells the process's own unwinders about frames.
 *
 * Each function has an .eh_frame of its own that never moves, since a thread may be reading it
 * while others are added. Merging only changes the lists that point to them.
 *
 * A table of ours hides any other that covers the same code, and in libgcc 12 even the rest of that
 * table. So if only the environment asked for this output, it looks for tables of the host's, and
 * stands down when it finds one. */
#include <errno.h>

#include "debuginfo/eh_write.h"
#include "debuginfo/frames.h"
#include "os/unwinder.h"
#include "sink/grouping.h"
#include "sink/sinks.h"

#define UNWIND_GROUP_CAPACITY 512u

/* libgcc up to version 12 reads a list's storage just after it has dropped its lock, and nothing
 * shows when that is over. So the storage is freed only after this long, and after this many later
 * lists have gone too. */
#define UNWIND_LINGER_NS 2000000000u
#define UNWIND_LINGER_COUNT 64u

/* A search makes libgcc sort our tables, so after this many reports only code on another page gets
 * one. */
#define UNWIND_EARLY_SEARCHES 256u
#define UNWIND_PAGE 4096u

struct unwind_function {
    struct jscope_group_node node;
    uint32_t fde_count;
    uint64_t memory[]; /* the unwinders' storage, a spare word, and the .eh_frame */
};

struct unwind_storage {
    struct unwind_storage *next;
    uint64_t retired;
    uint64_t memory[];
};

struct unwind_list {
    struct unwind_storage *storage;
    const void *sections[];
};

struct unwind_state {
    struct jscope_grouping grouping; /* first, so that its calls can find the rest */
    struct jscope_unwinders unwinders;
    struct jscope_buf encoded;
    struct unwind_storage *oldest_retired, *newest_retired;
    size_t retired_count;
    uint64_t reports;
    uint64_t last_searched; /* the start of the code for which the last search found nothing */
    bool stands_down, has_warned;
};

/* libgcc takes a list for empty if its first four bytes are zero, so keep off such an address. */
static unsigned char *unwind_section(const struct unwind_state *state,
                                     struct jscope_group_node *node)
{
    unsigned char *memory = (unsigned char *)((struct unwind_function *)node)->memory;
    unsigned char *section = memory + state->unwinders.section_storage;
    return (uint32_t)(uintptr_t)section ? section : section + sizeof(uint64_t);
}

static void unwind_each_fde(const struct unwind_state *state, struct jscope_group_node *node,
                            void (*tell)(const void *fde))
{
    const unsigned char *fde = NULL;
    for (uint32_t i = 0; tell && i < ((struct unwind_function *)node)->fde_count; i++) {
        fde = jscope_eh_next_fde(unwind_section(state, node), fde);
        tell(fde);
    }
}

static void unwind_add_function(struct jscope_grouping *grouping, struct jscope_group_node *node)
{
    const struct unwind_state *state = (struct unwind_state *)grouping;
    jscope_unwinders_add_section(&state->unwinders, unwind_section(state, node),
                                 ((struct unwind_function *)node)->memory);
    unwind_each_fde(state, node, state->unwinders.add_fde);
}

static void unwind_remove_function(struct jscope_grouping *grouping, struct jscope_group_node *node)
{
    const struct unwind_state *state = (struct unwind_state *)grouping;
    jscope_unwinders_remove_section(&state->unwinders, unwind_section(state, node));
    unwind_each_fde(state, node, state->unwinders.remove_fde);
}

static size_t unwind_storage_size(const struct unwind_state *state)
{
    return sizeof(struct unwind_storage) + state->unwinders.list_storage;
}

static size_t unwind_list_size(const struct jscope_group *group)
{
    return sizeof(struct unwind_list) + (group->count + 1) * sizeof(const void *);
}

static void unwind_discard(struct jscope_grouping *grouping, struct jscope_group *group)
{
    struct unwind_list *list = group->object;
    jscope_free(grouping->heap, list->storage,
                unwind_storage_size((struct unwind_state *)grouping));
    jscope_free(grouping->heap, list, unwind_list_size(group));
}

static int unwind_build(struct jscope_grouping *grouping, struct jscope_group *group)
{
    const struct unwind_state *state = (struct unwind_state *)grouping;
    struct unwind_list *list = jscope_alloc(grouping->heap, unwind_list_size(group));
    if (!list)
        return -ENOMEM;
    group->object = list;
    list->storage = jscope_alloc(grouping->heap, unwind_storage_size(state));
    if (!list->storage) {
        unwind_discard(grouping, group);
        return -ENOMEM;
    }
    for (size_t i = 0; i < group->count; i++)
        list->sections[i] = unwind_section(state, group->items[i].node);
    list->sections[group->count] = NULL;
    return 0;
}

static void unwind_publish(struct jscope_grouping *grouping, struct jscope_group *group)
{
    struct unwind_list *list = group->object;
    jscope_unwinders_add_list(&((struct unwind_state *)grouping)->unwinders, list->sections,
                              list->storage->memory);
}

static void unwind_free_oldest_retired(struct unwind_state *state)
{
    struct unwind_storage *storage = state->oldest_retired;
    state->oldest_retired = storage->next;
    state->retired_count--;
    jscope_free(state->grouping.heap, storage, unwind_storage_size(state));
}

static void unwind_withdraw(struct jscope_grouping *grouping, struct jscope_group *group)
{
    struct unwind_state *state = (struct unwind_state *)grouping;
    struct unwind_list *list = group->object;
    if (!jscope_unwinders_remove_list(&state->unwinders, list->sections))
        return;
    struct unwind_storage *storage = list->storage;
    list->storage = NULL;
    storage->next = NULL;
    storage->retired = jscope_os_now();
    *(state->oldest_retired ? &state->newest_retired->next : &state->oldest_retired) = storage;
    state->newest_retired = storage;
    state->retired_count++;
    while (state->retired_count > UNWIND_LINGER_COUNT &&
           storage->retired - state->oldest_retired->retired > UNWIND_LINGER_NS)
        unwind_free_oldest_retired(state);
}

static const struct jscope_grouping_kind unwind_kind = {
    .capacity = UNWIND_GROUP_CAPACITY,
    .avoids_holes = true,
    .build = unwind_build,
    .publish = unwind_publish,
    .withdraw = unwind_withdraw,
    .discard = unwind_discard,
    .add_function = unwind_add_function,
    .remove_function = unwind_remove_function,
};

static enum jscope_other_fde unwind_other_at(const struct unwind_state *state, uint64_t address)
{
    const struct jscope_group_node *ours = jscope_grouping_node_at(&state->grouping, address);
    return jscope_unwinders_find_other(&state->unwinders, address, ours, ours ? ours->size : 0);
}

/* A host may register its table only after it has reported the code. So this also looks at the
 * code before, and just below all of ours, where we cannot be hiding a table. */
static enum jscope_other_fde unwind_search(struct unwind_state *state, uint64_t start)
{
    jscope_mutex_lock(jscope_os_global(JSCOPE_GLOBAL_SINKS));
    uint64_t lowest = jscope_grouping_lowest(&state->grouping);
    enum jscope_other_fde other = unwind_other_at(state, start);
    if (lowest && (unwind_other_at(state, state->last_searched) == JSCOPE_FDE_REGISTERED ||
                   unwind_other_at(state, lowest - 1) == JSCOPE_FDE_REGISTERED))
        other = JSCOPE_FDE_REGISTERED;
    jscope_mutex_unlock(jscope_os_global(JSCOPE_GLOBAL_SINKS));
    if (other == JSCOPE_FDE_NONE)
        state->last_searched = start;
    return other;
}

/* Standing down loses nothing while the host's tables cover the code that ours would have. */
static void unwind_warn_if_uncovered(struct jscope_output *output, uint64_t address)
{
    struct unwind_state *state = output->state;
    if (state->has_warned ||
        jscope_unwinders_find_other(&state->unwinders, address, NULL, 0) != JSCOPE_FDE_NONE)
        return;
    state->has_warned = true;
    jscope_log(&output->scope->log, -EEXIST,
               "unwind stands down, since our frames would hide those that this program registers "
               "itself; exceptions pass only through code that it has registered");
}

static void unwind_stand_down(struct jscope_output *output)
{
    struct unwind_state *state = output->state;
    jscope_mutex_lock(jscope_os_global(JSCOPE_GLOBAL_SINKS));
    uint64_t lowest = jscope_grouping_lowest(&state->grouping);
    jscope_mutex_unlock(jscope_os_global(JSCOPE_GLOBAL_SINKS));
    state->stands_down = true;
    jscope_grouping_withdraw_all(&state->grouping);
    if (lowest) {
        unwind_warn_if_uncovered(output, lowest);
        unwind_warn_if_uncovered(output, state->last_searched);
    }
}

/* Whether the unwinders are better off without our table for this code. */
static bool unwind_leaves_to_host(struct jscope_output *output,
                                  const struct jitscope_record *record)
{
    struct unwind_state *state = output->state;
    if (!output->is_from_environment)
        return false;
    bool is_due = state->reports++ < UNWIND_EARLY_SEARCHES ||
                  record->start / UNWIND_PAGE != state->last_searched / UNWIND_PAGE;
    enum jscope_other_fde other =
        is_due && !state->stands_down ? unwind_search(state, record->start) : JSCOPE_FDE_NONE;
    if (other == JSCOPE_FDE_REGISTERED)
        unwind_stand_down(output);
    if (state->stands_down && record->unwind_size)
        unwind_warn_if_uncovered(output, record->start);
    if (state->stands_down || (other == JSCOPE_FDE_OF_FILE && record->unwind_size))
        jscope_output_drop(output);
    return state->stands_down || other == JSCOPE_FDE_OF_FILE;
}

static int unwind_add(struct jscope_grouping *grouping, const struct jitscope_record *record)
{
    struct unwind_state *state = (struct unwind_state *)grouping;
    if (record->unwind_size == 0)
        return 0;
    jscope_grouping_trim(&state->encoded);
    uint32_t fde_count = jscope_eh_write(&state->encoded, record, JSCOPE_EH_UNWINDER);
    jscope_buf_put_u32(&state->encoded, 0);
    if (state->encoded.error)
        return state->encoded.error;

    size_t size = sizeof(struct unwind_function) + state->unwinders.section_storage +
                  sizeof(uint64_t) + state->encoded.size;
    struct unwind_function *function =
        jscope_grouping_add(grouping, record->start, record->length, fde_count, size);
    if (!function)
        return -ENOMEM;
    function->fde_count = fde_count;
    memcpy(unwind_section(state, &function->node), state->encoded.data, state->encoded.size);
    return 0;
}

static int unwind_remove(struct unwind_state *state, const struct jitscope_record *record)
{
    if (record->unwind_size == 0 || state->stands_down)
        return 0;
    return jscope_grouping_remove(&state->grouping, record->start, record->length);
}

static int unwind_change(struct jscope_output *output, const struct jscope_change *change)
{
    const struct jitscope_event *event = &change->event;
    int error = 0;
    if (event->type == JITSCOPE_EVENT_REMOVE || event->type == JITSCOPE_EVENT_MOVE)
        error = unwind_remove(output->state, event->old ? event->old : event->record);
    if (error == 0 && (event->type == JITSCOPE_EVENT_ADD || event->type == JITSCOPE_EVENT_MOVE) &&
        !unwind_leaves_to_host(output, event->record))
        error = unwind_add(output->state, event->record);
    return error;
}

static int unwind_commit(struct jscope_output *output)
{
    return jscope_grouping_commit(output->state);
}

static int unwind_open(struct jscope_output *output, struct jscope_span options)
{
    struct unwind_state *state = output->state;
    int error = jscope_options_parse(options, NULL, 0, &output->reason);
    if (error)
        return error;
    if (!jscope_cpu_find(jscope_os_elf_machine()))
        return jscope_reason_set(&output->reason, -ENOTSUP, "it needs x86-64 or AArch64");
    if (jscope_unwinders_open(&state->unwinders) != 0)
        return jscope_reason_set(&output->reason, -ENOTSUP,
                                 "the process has neither libgcc's unwinder nor LLVM's; link one");
    state->encoded.heap = &output->scope->heap;
    jscope_grouping_open(&state->grouping, &unwind_kind, &output->scope->heap);
    return 0;
}

static void unwind_close(struct jscope_output *output, enum jscope_ending ending)
{
    struct unwind_state *state = output->state;
    (void)ending;
    jscope_grouping_close(&state->grouping);
    while (state->oldest_retired)
        unwind_free_oldest_retired(state);
    jscope_buf_free(&state->encoded);
    jscope_unwinders_close(&state->unwinders);
}

const struct jscope_sink jscope_sink_unwind = {
    .name = "unwind",
    .state_size = sizeof(struct unwind_state),
    .needs = JITSCOPE_FRAMES,
    .host_may_depend = true,
    .open = unwind_open,
    .change = unwind_change,
    .commit = unwind_commit,
    .close = unwind_close,
};
