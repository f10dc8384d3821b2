#include "runtime/guest/reader.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/message.h"
#include "linux/proc.h"
#include "perfdata/records.h"
#include "runtime/guest/merge.h"

enum {
    SEARCH_NANOSECONDS = 100000000,
    STOPS = 256,
    MOST_THREADS = 1 << 16
};

/* The guest stack that a machine stack last had at a stop. */
struct stop {
    uint64_t machine_stack;
    VEC(uint64_t) words;
};

struct guest {
    struct reader_process *process;
    live_addresses anchors, guests;
    uint64_t next_search;
    bool told_unreadable;
    struct guest_merger merger;

    /* For samples whose thread was not stopped. */
    struct stop stops[STOPS];
    struct guest_stack_reader *late;
    struct number_map threads; /* a tid -> its pthread_t */
    uint64_t late_words[RECORD_CAPTURE_MAX_WORDS];
};

struct capture {
    struct frame_capture calls; /* first, so that it leads back here */
    struct guest_stack_reader *reader;
};

/* ---- At the stop ---- */

static size_t read_at_stop(struct frame_capture *calls, pid_t pid, pid_t tid, uint64_t *words,
                           size_t capacity)
{
    struct memory memory = memory_of_process(pid);
    return guest_stack_read(((struct capture *)calls)->reader, &memory, frame_capture_thread(tid),
                            words, capacity);
}

static void free_capture(struct frame_capture *calls)
{
    guest_stack_reader_free(((struct capture *)calls)->reader);
    free(calls);
}

/* ---- Finding guests ---- */

void guest_find_anchors(pid_t pid, live_addresses *anchors)
{
    struct live_host *host = live_host_open(pid);
    if (!host)
        return;
    const live_addresses *found = host->anchors(host);
    anchors->count = 0;
    for (size_t i = 0; i < found->count; i++)
        *vec_push(anchors) = found->items[i];
    host->close(host);
}

static void learn_interpreters(struct guest *guest)
{
    struct reader_process *process = guest->process;
    for (size_t i = 0; i < guest->guests.count; i++) {
        struct jscope_live_guest live = {0};
        if (guest_read(&process->memory, guest->guests.items[i], &live)) {
            guest_interpreters_add(&guest->merger.interpreters, process, &live.declared);
        } else if (live.version - JSCOPE_GUEST_VERSION - 1 < UINT8_MAX && !guest->told_unreadable) {
            message_warn("process %d has a guest of layout version %" PRIu64 ", and this tool "
                         "reads version %u; use the tool of that library's release",
                         process->pid, live.version, JSCOPE_GUEST_VERSION);
            guest->told_unreadable = true;
        }
    }
    guest->next_search = clock_now() + SEARCH_NANOSECONDS;
}

void *guest_open(struct reader_process *process, const live_addresses *anchors)
{
    live_addresses guests = {0};
    guest_find_all(&process->memory, anchors, &guests);
    if (!guests.count)
        return NULL;
    struct guest *guest = xcalloc(1, sizeof *guest);
    guest->process = guest->merger.process = process;
    guest->merger.positions.log = process->log;
    guest->guests = guests;
    guest->late = guest_stack_reader_new(anchors);
    for (size_t i = 0; i < anchors->count; i++)
        *vec_push(&guest->anchors) = anchors->items[i];

    struct capture *capture = xmalloc(sizeof *capture);
    *capture = (struct capture){{read_at_stop, free_capture}, guest_stack_reader_new(anchors)};
    process->capture_frames(process, &capture->calls);
    learn_interpreters(guest);
    return guest;
}

static void tick(void *state)
{
    struct guest *guest = state;
    if (clock_now() < guest->next_search)
        return;
    guest_find_all(&guest->process->memory, &guest->anchors, &guest->guests);
    learn_interpreters(guest);
}

/* ---- Samples ---- */

static enum walk_step step(void *state, struct walk *walk)
{
    guest_merger_see(&((struct guest *)state)->merger, walk);
    return STEP_NOT_MINE;
}

/* Where in the interpreter an interrupt came says little about the guest. */
static uint64_t hash_machine_stack(const struct guest *guest, const struct walk *walk)
{
    size_t first =
        walk->count && guest_interpreters_hold(&guest->merger.interpreters, walk->frames->address);
    return hash_bytes((uint64_t)walk->tid, walk->frames + first,
                      (walk->count - first) * sizeof *walk->frames);
}

static const struct guest_stack *take_stop(struct guest *guest, const struct walk *walk)
{
    if (!walk->captured_count)
        return NULL;
    const struct guest_stack *stack = (const void *)walk->captured;
    uint64_t hash = hash_machine_stack(guest, walk);
    struct stop *stop = &guest->stops[hash % STOPS];
    stop->machine_stack = hash;
    vec_reserve(&stop->words, walk->captured_count);
    memcpy(stop->words.items, walk->captured, walk->captured_count * sizeof *walk->captured);
    if (guest->threads.items.count == MOST_THREADS)
        number_map_free(&guest->threads);
    number_map_set(&guest->threads, (uint64_t)walk->tid, stack->thread);
    return stack;
}

/* A sample in the kernel is not stopped, but its thread often is on its way back. Such stops are a
 * fair draw of the guest stacks that lead to that machine stack. */
static const struct guest_stack *recall_stop(const struct guest *guest, const struct walk *walk)
{
    uint64_t hash = hash_machine_stack(guest, walk);
    const struct stop *stop = &guest->stops[hash % STOPS];
    return stop->machine_stack == hash ? (const void *)stop->words.items : NULL;
}

/* After a fork, the host's table has the parent's tid, but the same pthread_t. */
static const struct guest_stack *read_blocked(struct guest *guest, pid_t tid)
{
    const uint64_t keys[] = {(uint64_t)proc_inner_pid(tid),
                             number_map_get(&guest->threads, (uint64_t)tid)};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (keys[i] && guest_stack_read(guest->late, &guest->process->memory, keys[i],
                                        guest->late_words, COUNT_OF(guest->late_words)))
            return (const void *)guest->late_words;
    return NULL;
}

static void finish(void *state, struct walk *walk)
{
    struct guest *guest = state;
    const struct guest_stack *stack = walk->captured  ? take_stop(guest, walk)
                                      : walk->blocked ? read_blocked(guest, walk->tid)
                                                      : recall_stop(guest, walk);
    guest_merge(&guest->merger, stack, walk->captured || walk->blocked, walk);
}

static void close_guest(void *state)
{
    struct guest *guest = state;
    for (size_t i = 0; i < STOPS; i++)
        free(guest->stops[i].words.items);
    guest_merger_free(&guest->merger);
    guest_stack_reader_free(guest->late);
    number_map_free(&guest->threads);
    free(guest->anchors.items);
    free(guest->guests.items);
    free(guest);
}

static const struct runtime_reader reader = {
    .names_only = true, .tick = tick, .step = step, .finish = finish, .close = close_guest};

const struct runtime guest_runtime = {.name = "guest", .reader = &reader};
