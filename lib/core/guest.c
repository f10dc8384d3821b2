/* A VM's own call stack: its declaration, its threads and its functions. No other file calls this
 * one, so a host that has no guest need not link it. */
#include "format/guest.h"

#include <errno.h>

#include "base/map.h"
#include "base/sized.h"
#include "base/utf8.h"
#include "core/scope.h"

struct jscope_guest {
    struct jscope_live_guest live;
    struct jscope_map functions, threads;
    struct jscope_guest_record *removed[2]; /* await freeing, by the grace steps since */
};

static void guest_free_records(struct jitscope *scope, struct jscope_guest_record *record)
{
    while (record) {
        struct jscope_guest_record *next = (void *)(uintptr_t)record->link;
        jscope_free(&scope->heap, record, (size_t)jscope_guest_record_size(record));
        record = next;
    }
}

static void guest_free_function(void *scope, void *record)
{
    guest_free_records(scope, record);
}

static void guest_free(struct jitscope *scope)
{
    struct jscope_guest *guest = scope->guest;
    *(volatile uint64_t *)&guest->live.version = 0; /* a store before a free may be dropped */
    jscope_map_visit(&guest->functions, guest_free_function, scope);
    guest_free_records(scope, guest->removed[0]);
    guest_free_records(scope, guest->removed[1]);
    jscope_map_free(&guest->functions);
    jscope_map_free(&guest->threads);
    jscope_free(&scope->heap, guest, sizeof *guest);
}

/* Takes the scope's lock, and makes its guest if it has none. */
static int guest_lock(struct jitscope *scope)
{
    int error = jscope_lock(&scope->lock);
    if (error || scope->guest)
        return error;
    struct jscope_guest *guest = jscope_alloc_zeroed(&scope->heap, sizeof *guest);
    if (!guest)
        return jscope_unlock(&scope->lock, -ENOMEM);
    guest->live.version = JSCOPE_GUEST_VERSION;
    jscope_word_set(&guest->live.epoch, scope->live.salt);
    guest->functions.heap = guest->threads.heap = &scope->heap;
    guest->functions.shared = guest->threads.shared = true;
    scope->guest_free = guest_free;
    scope->guest = guest;
    return 0;
}

static int guest_put(struct jscope_map *map, struct jscope_live_table *table, uint64_t key,
                     void *value)
{
    size_t mask;
    int error = jscope_map_reserve(map);
    if (error)
        return error;
    jscope_word_set(&table->slots, (uintptr_t)jscope_map_slots(map, &mask));
    jscope_word_set(&table->mask, mask);
    jscope_map_put(map, key, value);
    return 0;
}

/* ---- The declaration and the threads ---- */

static int guest_declare(struct jitscope *scope, const struct jitscope_guest *theirs)
{
    struct jscope_live_guest *live = &scope->guest->live;
    if (jscope_word_get(&scope->annex.guest))
        return -EEXIST;
    int error = jscope_struct_read(&live->declared, sizeof live->declared, theirs);
    const char *fault =
        error ? "zero it, and set its size to its sizeof" : jscope_guest_fault(&live->declared);
    if (fault)
        return jscope_complain(&scope->log, error ? error : -EINVAL,
                               "a jitscope_guest is refused: %s", fault);
    live->check = jscope_hash(JSCOPE_GUEST_VERSION, &live->declared, sizeof live->declared);
    jscope_word_set(&scope->annex.guest, (uintptr_t)live);
    return 0;
}

int jitscope_guest_declare(struct jitscope *scope, const struct jitscope_guest *guest)
{
    if (!JITSCOPE_WITH_GUEST || !scope)
        return 0;
    int error = guest_lock(scope);
    return error ? error : jscope_unlock(&scope->lock, guest_declare(scope, guest));
}

int jitscope_guest_thread(struct jitscope *scope, const volatile void *root)
{
    if (!JITSCOPE_WITH_GUEST || !scope)
        return 0;
    int error = guest_lock(scope);
    if (error)
        return error;
    /* An outside reader knows the first of a thread that it has stopped, and else the second. */
    const uint64_t keys[] = {jscope_os_thread(), jscope_os_tid()};
    struct jscope_guest *guest = scope->guest;
    for (size_t i = 0; i < 2 && root && !error; i++)
        error = guest_put(&guest->threads, &guest->live.threads, keys[i], (void *)(uintptr_t)root);
    for (size_t i = 0; i < 2 && (!root || error); i++)
        jscope_map_remove(&guest->threads, keys[i]);
    return jscope_unlock(&scope->lock, error);
}

/* ---- Functions ---- */

static void guest_remove(struct jitscope *scope, uint64_t id)
{
    struct jscope_guest *guest = scope->guest;
    struct jscope_guest_record *record = jscope_map_get(&guest->functions, id);
    if (!record)
        return;
    jscope_map_remove(&guest->functions, id);
    jscope_word_add(&guest->live.epoch, 1);
    record->link = (uintptr_t)guest->removed[0];
    guest->removed[0] = record;
    for (int step = 0; step < 2 && jscope_grace_step(&scope->registry.grace); step++) {
        guest_free_records(scope, guest->removed[1]);
        guest->removed[1] = guest->removed[0];
        guest->removed[0] = NULL;
    }
}

static bool guest_lines_are_sorted(const struct jitscope_guest_function *function)
{
    for (uint32_t i = 1; function->lines && i < function->line_count; i++)
        if (function->lines[i].offset < function->lines[i - 1].offset)
            return false;
    return function->lines || !function->line_count;
}

static int guest_add(struct jitscope *scope, const struct jitscope_guest_function *function)
{
    const char *name = function->name ? function->name : "";
    const char *file = function->file ? function->file : "";
    size_t name_length = strlen(name), file_length = strlen(file);
    guest_remove(scope, function->id);
    if (name_length > JITSCOPE_MAX_NAME || file_length > JITSCOPE_MAX_NAME ||
        function->line_count > JITSCOPE_MAX_NOTES)
        return jscope_complain(&scope->log, -E2BIG,
                               "the guest function '%.200s' is not kept: its name or file is over "
                               "64 KiB, or it has over 4194304 rows",
                               name);
    if (!function->id || function->reserved || !guest_lines_are_sorted(function))
        return jscope_complain(&scope->log, -EINVAL,
                               "the guest function '%.200s' is not kept: it needs an id, rows that "
                               "are sorted by offset, and a `reserved` of 0",
                               name);
    struct jscope_guest_record head = {.id = function->id,
                                       .start = function->start,
                                       .length = function->length,
                                       .line = function->line,
                                       .column = function->column,
                                       .line_count = function->line_count,
                                       .name_size = (uint32_t)name_length + 1,
                                       .file_size = (uint32_t)file_length + 1};
    struct jscope_guest_record *record =
        jscope_alloc(&scope->heap, (size_t)jscope_guest_record_size(&head));
    if (!record)
        return -ENOMEM;
    *record = head;
    if (head.line_count)
        memcpy(record + 1, function->lines, head.line_count * sizeof *function->lines);
    memcpy((char *)jscope_guest_name(record), name, head.name_size);
    memcpy((char *)jscope_guest_file(record), file, head.file_size);
    record->check = jscope_guest_record_check(record);
    struct jscope_guest *guest = scope->guest;
    int error = guest_put(&guest->functions, &guest->live.functions, head.id, record);
    if (error)
        guest_free_records(scope, record);
    return error;
}

int jitscope_guest_add(struct jitscope *scope, const struct jitscope_guest_function *function)
{
    struct jitscope_guest_function ours;
    if (!JITSCOPE_WITH_GUEST || !scope)
        return 0;
    int error = guest_lock(scope);
    if (error)
        return error;
    error = jscope_struct_read(&ours, sizeof ours, function);
    if (error)
        jscope_complain(&scope->log, error,
                        "a jitscope_guest_function has a bad size; zero it, and set its size to "
                        "its sizeof");
    return jscope_unlock(&scope->lock, error ? error : guest_add(scope, &ours));
}

int jitscope_guest_remove(struct jitscope *scope, uint64_t id)
{
    if (!JITSCOPE_WITH_GUEST || !scope || !scope->guest)
        return 0;
    int error = jscope_lock(&scope->lock);
    if (error)
        return error;
    guest_remove(scope, id);
    return jscope_unlock(&scope->lock, 0);
}

/* ---- The stack ---- */

static bool guest_read_own(void *unused, uint64_t address, void *into, size_t size)
{
    (void)unused;
    return jscope_os_read_memory(into, address, size);
}

static void guest_name_frame(const struct jscope_guest *guest,
                             const struct jscope_guest_frame *found, struct jitscope_frame *frame)
{
    const struct jscope_guest_record *record = jscope_map_peek(&guest->functions, found->function);
    frame->line = frame->column = 0;
    frame->name[0] = frame->file[0] = '\0';
    if (!record || record->id != found->function)
        return;
    frame->line = jscope_guest_frame_line(&guest->live.declared, record, found);
    jscope_utf8_copy(frame->name, sizeof frame->name, jscope_guest_name(record));
    jscope_utf8_copy_end(frame->file, sizeof frame->file, jscope_guest_file(record));
}

int jitscope_guest_stack(struct jitscope *scope, struct jitscope_frame *frames, size_t capacity)
{
    if (!JITSCOPE_WITH_GUEST || !scope || !atomic_load(&scope->annex.guest))
        return -ENOENT;
    if (!frames && capacity)
        return -EINVAL;
    const struct jscope_guest *guest = scope->guest;
    void *root = jscope_map_peek(&guest->threads, jscope_os_thread());
    if (!root)
        return -ENOENT;
    int saved = errno, count = 0;
    unsigned side = jscope_grace_enter(&scope->registry.grace);
    struct jscope_guest_walk walk = {.guest = &guest->live.declared, .read = guest_read_own};
    struct jscope_guest_frame found;
    jscope_guest_walk_begin(&walk, (uintptr_t)root);
    while ((size_t)count < capacity && jscope_guest_walk_next(&walk, &found))
        guest_name_frame(guest, &found, &frames[count++]);
    jscope_grace_leave(&scope->registry.grace, side);
    errno = saved;
    return count;
}
