/* Keeps the live methods, because later events refer to them by id: more pieces, inlined calls in
 * any order, and unloads. A piece that gains a call is reported again. */
#include "collector.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_INLINED = 256, /* in one piece, since each costs a report of the whole */
    MAX_WAITING = 256
};

struct method {
    uintptr_t sender;
    uint32_t id;
    struct region *pieces;
};

static void *methods_by_id, *pieces_by_address;
static struct region *waiting; /* inlined calls that came before their callers, newest first */

static int compare_ids(const void *left, const void *right)
{
    const struct method *a = left, *b = right;
    if (a->sender != b->sender)
        return a->sender < b->sender ? -1 : 1;
    return (a->id > b->id) - (a->id < b->id);
}

/* Ranges that overlap are equal. */
static int compare_ranges(const void *left, const void *right)
{
    const struct region *a = left, *b = right;
    return (a->start >= b->start + b->length) - (b->start >= a->start + a->length);
}

static struct method *find_method(const struct region *region)
{
    struct method key = {.sender = region->sender, .id = region->id};
    struct method **found = tfind(&key, &methods_by_id, compare_ids);
    return found ? *found : NULL;
}

static struct region *find_piece(const struct region *range)
{
    struct region **found = tfind(range, &pieces_by_address, compare_ranges);
    return found ? *found : NULL;
}

static bool is_sound(const struct region *event)
{
    return event->start && event->length && event->length <= UINTPTR_MAX - event->start;
}

/* One allocation holds the region, its lines and the texts of `named`. */
static struct region *copy_region(const struct region *event, const struct region *named)
{
    const char *name = named->name ? named->name : "unnamed";
    const char *file = named->file ? named->file : "";
    bool has_lines = event->lines && event->line_count <= JITSCOPE_MAX_NOTES;
    size_t lines_size = has_lines ? event->line_count * sizeof *event->lines : 0;
    struct region *copy = malloc(sizeof *copy + lines_size + strlen(name) + strlen(file) + 2);
    if (!copy)
        return NULL;
    *copy = *event;
    copy->line_count = has_lines ? event->line_count : 0;
    copy->lines = has_lines ? memcpy(copy + 1, event->lines, lines_size) : NULL;
    char *texts = (char *)(copy + 1) + lines_size;
    copy->name = texts;
    texts = stpcpy(texts, name) + 1;
    copy->file = memcpy(texts, file, strlen(file) + 1);
    return copy;
}

static void free_regions(struct region *list)
{
    while (list) {
        struct region *next = list->next;
        free(list);
        list = next;
    }
}

static void drop_method(struct jitscope *scope, struct method *method)
{
    for (struct region *piece = method->pieces; piece; piece = piece->next) {
        jitscope_remove(scope, (const void *)piece->start, piece->length);
        tdelete(piece, &pieces_by_address, compare_ranges);
        free_regions(piece->inlined);
    }
    free_regions(method->pieces);
    tdelete(method, &methods_by_id, compare_ids);
    free(method);
}

static struct method *find_or_add_method(const struct region *region)
{
    struct method *method = find_method(region);
    if (method)
        return method;
    method = malloc(sizeof *method);
    if (!method)
        return NULL;
    *method = (struct method){.sender = region->sender, .id = region->id};
    if (tsearch(method, &methods_by_id, compare_ids))
        return method;
    free(method);
    return NULL;
}

/* Joins a call to the piece if its caller is innermost there, and holds all of it. */
static bool adopt(struct region *piece, struct region *call)
{
    struct region *caller = piece_innermost(piece, call->start);
    if (caller->sender != call->sender || caller->id != call->parent ||
        call->start < caller->start || call->start + call->length > caller->start + caller->length)
        return false;
    struct region **end = &piece->inlined;
    for (unsigned count = 1; *end; end = &(*end)->next)
        if (++count > MAX_INLINED)
            return false;
    call->caller = caller;
    call->next = NULL;
    *end = call;
    return true;
}

static bool adopt_waiting(struct region *piece)
{
    bool adopted = false;
    for (struct region **link = &waiting; *link;) {
        struct region *rest = (*link)->next;
        if (adopt(piece, *link)) {
            adopted = true;
            *link = rest;
            link = &waiting; /* it may be the caller of one that was passed over */
        } else {
            link = &(*link)->next;
        }
    }
    return adopted;
}

bool methods_load(struct jitscope *scope, const struct region *event)
{
    if (!is_sound(event))
        return false;
    /* A load ends every method that it overlaps. */
    for (const struct region *old; (old = find_piece(event));)
        drop_method(scope, find_method(old));
    struct method *method = find_or_add_method(event);
    if (!method)
        return false;
    struct region *piece = copy_region(event, method->pieces ? method->pieces : event);
    if (!piece || !tsearch(piece, &pieces_by_address, compare_ranges)) {
        free(piece);
        return false;
    }
    piece->next = method->pieces;
    method->pieces = piece;
    adopt_waiting(piece);
    piece_report(scope, piece);
    return true;
}

static void forget_oldest_waiting(void)
{
    struct region **link = &waiting;
    for (unsigned count = 0; *link && count < MAX_WAITING; count++)
        link = &(*link)->next;
    free_regions(*link);
    *link = NULL;
}

bool methods_inline(struct jitscope *scope, const struct region *event)
{
    struct region *call = is_sound(event) ? copy_region(event, event) : NULL;
    if (!call)
        return false;
    call->next = waiting;
    waiting = call;
    struct region *piece = find_piece(call);
    if (piece && adopt_waiting(piece))
        piece_report(scope, piece);
    forget_oldest_waiting();
    return true;
}

bool methods_update(struct jitscope *scope, const void *address)
{
    struct region range = {.start = (uintptr_t)address, .length = 1};
    struct region *piece = is_sound(&range) ? find_piece(&range) : NULL;
    if (piece)
        piece_report(scope, piece);
    return piece != NULL;
}

bool methods_unload(struct jitscope *scope, const struct region *event)
{
    struct method *method = find_method(event);
    if (method)
        drop_method(scope, method);
    return method != NULL;
}
