/* JITSCOPE=gdb: tells GDB and LLDB about code, as one ELF file in memory for each group.
 *
 * The two want replacements in opposite orders. GDB looks up its breakpoints whenever a file is
 * added, and gives up on those that it cannot find, so no live function may be missing then. LLDB,
 * when a file is removed, forgets any other that starts at the same address. So one new file is
 * told only after the old ones have gone. Any others are told before that, and once more
 * afterwards.
 *
 * GDB also leaves its breakpoints in the code of a removed file until another is added. By then new
 * code may lie there, into which it would write the old bytes. So a blank file comes and goes after
 * any removal that no addition follows. */
#include <errno.h>

#include "debuginfo/elf_image.h"
#include "debuginfo/function.h"
#include "os/debugger.h"
#include "sink/grouping.h"
#include "sink/sinks.h"

/* A change inside a group has it written again, and read again by a debugger. */
#define GDB_GROUP_CAPACITY 128u
#define GDB_BYTES_PER_WEIGHT 1024u

struct gdb_function {
    struct jscope_group_node node;
    uint64_t fragment[]; /* a struct jscope_fragment */
};

struct gdb_object {
    struct jscope_debugger_entry entry;
    struct gdb_object *next_fresh;
    uint64_t start, end;
    bool is_fresh; /* published in this round */
    bool is_told;
    uint64_t image[];
};

struct gdb_state {
    struct jscope_grouping grouping; /* first, so that its calls can find the rest */
    struct jscope_buf encoded;       /* scratch space under the scope's lock */
    struct jscope_buf fragments;     /* scratch space under the grouping's */
    struct gdb_object *fresh, *blank;
    uint64_t withdrawn_start, withdrawn_end; /* around all that this round has withdrawn */
};

static struct gdb_object *gdb_new_object(const struct jscope_heap *heap,
                                         const struct jscope_fragment *const *fragments,
                                         size_t count)
{
    struct jscope_elf_plan plan;
    struct gdb_object *object = NULL;
    if (jscope_elf_plan(&plan, heap, fragments, count) == 0)
        object = jscope_alloc(heap, sizeof *object + plan.size);
    if (object) {
        *object = (struct gdb_object){.entry = {.image = object->image, .size = plan.size}};
        jscope_elf_write(object->image, &plan, jscope_os_elf_machine());
    }
    jscope_elf_plan_free(&plan);
    return object;
}

static void gdb_free_object(const struct jscope_heap *heap, struct gdb_object *object)
{
    if (object)
        jscope_free(heap, object, sizeof *object + (size_t)object->entry.size);
}

static int gdb_build(struct jscope_grouping *grouping, struct jscope_group *group)
{
    struct gdb_state *state = (struct gdb_state *)grouping;
    jscope_grouping_trim(&state->fragments);
    const struct jscope_fragment **fragments =
        jscope_buf_extend(&state->fragments, group->count * sizeof *fragments);
    if (!fragments)
        return -ENOMEM;
    for (size_t i = 0; i < group->count; i++)
        fragments[i] = (const void *)((struct gdb_function *)group->items[i].node)->fragment;

    struct gdb_object *object = gdb_new_object(grouping->heap, fragments, group->count);
    if (!object)
        return -ENOMEM;
    object->start = group->start;
    object->end = group->end;
    group->object = object;
    return 0;
}

static void gdb_publish(struct jscope_grouping *grouping, struct jscope_group *group)
{
    struct gdb_state *state = (struct gdb_state *)grouping;
    struct gdb_object *object = group->object;
    jscope_debugger_link(&object->entry);
    object->is_fresh = true;
    object->next_fresh = state->fresh;
    state->fresh = object;
}

static void gdb_tell(struct gdb_object *object, bool is_added)
{
    if (object->is_told != is_added)
        jscope_debugger_tell(&object->entry, is_added);
    object->is_told = is_added;
}

static bool gdb_overlaps_withdrawn(const struct gdb_state *state, const struct gdb_object *object)
{
    return object->start < state->withdrawn_end && state->withdrawn_start < object->end;
}

/* Tells all new objects but one that replaces an old one, and puts that first in the list. */
static void gdb_tell_all_but_one(struct gdb_state *state)
{
    struct gdb_object *held = NULL;
    for (struct gdb_object **link = &state->fresh; *link;) {
        if (!held && gdb_overlaps_withdrawn(state, *link)) {
            held = *link;
            *link = held->next_fresh;
        } else {
            gdb_tell(*link, true);
            link = &(*link)->next_fresh;
        }
    }
    if (held) {
        held->next_fresh = state->fresh;
        state->fresh = held;
    }
}

static void gdb_withdraw(struct jscope_grouping *grouping, struct jscope_group *group)
{
    struct gdb_state *state = (struct gdb_state *)grouping;
    struct gdb_object *object = group->object;
    if (object->is_fresh) {
        struct gdb_object **link = &state->fresh;
        while (*link != object)
            link = &(*link)->next_fresh;
        *link = object->next_fresh;
    }
    bool is_first = state->withdrawn_end == 0;
    if (is_first || object->start < state->withdrawn_start)
        state->withdrawn_start = object->start;
    if (object->end > state->withdrawn_end)
        state->withdrawn_end = object->end;
    if (is_first)
        gdb_tell_all_but_one(state);
    jscope_debugger_unlink(&object->entry);
    gdb_tell(object, false);
}

static void gdb_flash_blank(struct gdb_object *blank)
{
    jscope_debugger_link(&blank->entry);
    gdb_tell(blank, true);
    jscope_debugger_unlink(&blank->entry);
    gdb_tell(blank, false);
}

static void gdb_finish(struct jscope_grouping *grouping)
{
    struct gdb_state *state = (struct gdb_state *)grouping;
    bool ends_with_removal = state->withdrawn_end != 0;
    for (struct gdb_object *object = state->fresh; object; object = object->next_fresh) {
        if (gdb_overlaps_withdrawn(state, object))
            gdb_tell(object, false);
        if (!object->is_told)
            ends_with_removal = false;
        gdb_tell(object, true);
        object->is_fresh = false;
    }
    if (ends_with_removal)
        gdb_flash_blank(state->blank);
    state->fresh = NULL;
    state->withdrawn_end = 0;
}

static void gdb_discard(struct jscope_grouping *grouping, struct jscope_group *group)
{
    gdb_free_object(grouping->heap, group->object);
}

static const struct jscope_grouping_kind gdb_kind = {
    .capacity = GDB_GROUP_CAPACITY,
    .build = gdb_build,
    .publish = gdb_publish,
    .withdraw = gdb_withdraw,
    .discard = gdb_discard,
    .finish = gdb_finish,
};

static int gdb_add(struct gdb_state *state, const struct jitscope_record *record)
{
    jscope_grouping_trim(&state->encoded);
    jscope_function_encode(&state->encoded, record);
    if (state->encoded.error)
        return state->encoded.error;
    size_t size = state->encoded.size;
    uint32_t weight = (uint32_t)(1 + size / GDB_BYTES_PER_WEIGHT);
    struct gdb_function *function = jscope_grouping_add(
        &state->grouping, record->start, record->length, weight, sizeof *function + size);
    if (!function)
        return -ENOMEM;
    memcpy(function->fragment, state->encoded.data, size);
    return 0;
}

static int gdb_change(struct jscope_output *output, const struct jscope_change *change)
{
    const struct jitscope_event *event = &change->event;
    struct gdb_state *state = output->state;
    int error = 0;
    if (event->type == JITSCOPE_EVENT_REMOVE || event->type == JITSCOPE_EVENT_MOVE) {
        const struct jitscope_record *gone = event->old ? event->old : event->record;
        error = jscope_grouping_remove(&state->grouping, gone->start, gone->length);
    }
    if (error == 0 && (event->type == JITSCOPE_EVENT_ADD || event->type == JITSCOPE_EVENT_MOVE))
        error = gdb_add(state, event->record);
    return error;
}

static int gdb_commit(struct jscope_output *output)
{
    return jscope_grouping_commit(output->state);
}

static int gdb_open(struct jscope_output *output, struct jscope_span options)
{
    struct gdb_state *state = output->state;
    int error = jscope_options_parse(options, NULL, 0, &output->reason);
    if (error)
        return error;
    if (!jscope_debugger_is_built_in())
        return jscope_reason_set(&output->reason, -ENOTSUP,
                                 "this build lacks the symbols that debuggers look for, as it is "
                                 "for Windows or has JITSCOPE_NO_GDB_SYMBOLS defined");
    state->blank = gdb_new_object(&output->scope->heap, NULL, 0);
    if (!state->blank)
        return -ENOMEM;
    state->encoded.heap = state->fragments.heap = &output->scope->heap;
    jscope_grouping_open(&state->grouping, &gdb_kind, &output->scope->heap);
    return 0;
}

static void gdb_close(struct jscope_output *output, enum jscope_ending ending)
{
    struct gdb_state *state = output->state;
    (void)ending;
    jscope_grouping_close(&state->grouping);
    gdb_free_object(&output->scope->heap, state->blank);
    jscope_buf_free(&state->encoded);
    jscope_buf_free(&state->fragments);
}

const struct jscope_sink jscope_sink_gdb = {
    .name = "gdb",
    .state_size = sizeof(struct gdb_state),
    .uses = JITSCOPE_LINES | JITSCOPE_FRAMES,
    .open = gdb_open,
    .change = gdb_change,
    .commit = gdb_commit,
    .close = gdb_close,
};
