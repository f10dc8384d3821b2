#include "walk/walker.h"

#include <stdlib.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "base/number.h"
#include "base/number_map.h"
#include "linux/cpu.h"
#include "linux/proc.h"
#include "model/code.h"
#include "walk/stack.h"
#include "walk/waits.h"

/* A runtime must be met soon after it is loaded, and a brief process read before it ends. At other
 * times waking up is most of the recorder's cost. */
#define YOUTH_NANOSECONDS 200000000

enum {
    YOUTH_POLL_MS = 4,
    POLL_MS = 20,
    MOST_KERNEL_WORDS = 256,
    MOST_CHAIN_WORDS = MOST_KERNEL_WORDS + 2 + WALK_MAX_FRAMES + UNWIND_END_COUNT
};

struct entry {
    struct walked_process *process;
    bool exiting; /* its first thread has exited, which others may outlive */
    bool ended;
};

struct walker {
    struct walker_options options;
    struct native_set *natives;
    struct unwinder *unwinder;
    struct waits *waits; /* NULL without `wait_period` */
    VEC(struct entry) entries;
    struct number_map places; /* a pid -> its entry, plus one */
    uint64_t time;            /* of the newest record */
    uint64_t youth_end;
    bool failed;

    VEC(uint64_t) captured; /* for the next sample of `captured_tid` */
    uint32_t captured_tid;
    struct walk walk;
    uint64_t output[sizeof(struct record_sample) / 8 + MOST_CHAIN_WORDS];
};

/* ---- Processes ---- */

static struct entry *find_entry(const struct walker *walker, uint32_t pid)
{
    uint64_t place = number_map_get(&walker->places, pid);
    return place ? &walker->entries.items[place - 1] : NULL;
}

/* The unwinder keeps rules by the address of their tables. */
static void forget_rules(struct walker *walker)
{
    unwinder_free(walker->unwinder);
    walker->unwinder = unwinder_new();
}

static void end_process(struct walker *walker, struct walked_process *process)
{
    if (walked_process_has_tables(process))
        forget_rules(walker);
    walker->failed |= !walked_process_free(process);
}

static struct walked_process *start_process(struct walker *walker, uint32_t pid,
                                            const struct walked_process *parent)
{
    struct walked_process *process =
        walked_process_new((pid_t)pid, parent, walker->time, &walker->options, walker->natives);
    struct entry *entry = find_entry(walker, pid);
    if (entry) {
        end_process(walker, entry->process);
    } else {
        entry = vec_push(&walker->entries);
        number_map_set(&walker->places, pid, walker->entries.count);
    }
    *entry = (struct entry){.process = process};
    walker->youth_end = clock_now() + YOUTH_NANOSECONDS;
    return process;
}

static struct walked_process *process_of(struct walker *walker, uint32_t pid)
{
    const struct entry *entry = find_entry(walker, pid);
    struct walked_process *process = entry ? entry->process : start_process(walker, pid, NULL);
    walked_process_set_time(process, walker->time);
    return process;
}

static void drop_ended(struct walker *walker)
{
    size_t kept = 0;
    number_map_free(&walker->places);
    for (size_t i = 0; i < walker->entries.count; i++) {
        struct entry entry = walker->entries.items[i];
        if (entry.ended) {
            end_process(walker, entry.process);
        } else {
            walker->entries.items[kept++] = entry;
            number_map_set(&walker->places, (uint64_t)walked_process_pid(entry.process), kept);
        }
    }
    walker->entries.count = kept;
}

/* ---- Samples ---- */

/* Gives the number of the chain's words that are the kernel's own. */
static size_t split_sample(const struct record_sample *record, struct stack_sample *sample)
{
    size_t kernel_words = 0;
    while (kernel_words < record->depth && record->chain[kernel_words] != PERF_CONTEXT_USER)
        kernel_words++;
    *sample = (struct stack_sample){.tid = (pid_t)record->id.tid};
    if (kernel_words < record->depth) {
        sample->chain = record->chain + kernel_words + 1;
        sample->chain_count = record->depth - kernel_words - 1;
    }
    const uint64_t *words = record->chain + record->depth;
    struct unwind_sample *machine = &sample->machine;
    *machine = (struct unwind_sample){cpu_machine, words[0], cpu_sample_mask, words + 1, NULL, 0};
    if (machine->abi != PERF_SAMPLE_REGS_ABI_NONE) {
        words += 1 + __builtin_popcountll(cpu_sample_mask);
        uint64_t capacity = words[0];
        machine->stack = words + 1;
        machine->stack_size = capacity ? number_min(words[1 + capacity / 8], capacity) : 0;
    }
    return number_min(kernel_words, MOST_KERNEL_WORDS);
}

static uint64_t *put_frames(uint64_t *words, const struct walk *walk, enum unwind_end end,
                            bool blocked)
{
    *words++ = (uint64_t)PERF_CONTEXT_USER;
    if (blocked)
        *words++ = CODE_WAITING;
    for (size_t i = 0; i < walk->count; i++)
        *words++ = walk->frames[i].address + (i > 0 || blocked);
    /* How the walk ended, in words that other readers pass over. See docs/formats.md. */
    for (size_t i = 0; i <= end; i++)
        *words++ = (uint64_t)PERF_CONTEXT_USER;
    return words;
}

/* The result lasts until the next call. */
static struct record_sample *walk_sample(struct walker *walker, const struct record_sample *record,
                                         bool blocked)
{
    struct walked_process *process = process_of(walker, record->id.pid);
    struct stack_sample sample;
    size_t kernel_words = split_sample(record, &sample);
    sample.blocked = blocked;
    if (walker->captured_tid == record->id.tid) {
        sample.captured = walker->captured.items;
        sample.captured_count = walker->captured.count;
    }
    walker->captured_tid = 0;
    walker->walk.time = record->id.time;
    enum unwind_end end = stack_walk(process, walker->unwinder, &sample, &walker->walk);

    struct record_sample *output = (struct record_sample *)walker->output;
    *output = *record;
    uint64_t *words = mempcpy(output->chain, record->chain, kernel_words * sizeof *words);
    if (walker->walk.count) {
        words = put_frames(words, &walker->walk, end, blocked);
        if ((record->header.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_USER)
            output->ip = blocked ? CODE_WAITING : walker->walk.frames[0].address;
    }
    output->depth = (uint64_t)(words - output->chain);
    output->header.size = (uint16_t)((char *)words - (char *)output);
    walked_process_announce(process);
    return output;
}

static void send_sample(void *context, struct record_sample *sample)
{
    const struct walker *walker = context;
    /* Never before the code that names it. */
    sample->id.time = number_max(sample->id.time, walker->time);
    walker->options.next.take(walker->options.next.context, &sample->header);
}

static struct walked_wait walk_blocked(void *context, const struct record_sample *record)
{
    struct walker *walker = context;
    struct walked_wait wait = {.sample = walk_sample(walker, record, true)};
    struct walked_process *process = process_of(walker, record->id.pid);
    size_t readers;
    walked_process_readers(process, &readers);
    wait.whole = walker->walk.count && walker->walk.whole;
    wait.has_runtime = readers > 0;
    for (size_t i = 0; i < walker->walk.count; i++) {
        uint64_t address = walker->walk.frames[i].address;
        wait.has_program_frames |= code_address_is_made_up(address) ||
                                   walked_process_owner(process, address) == WALK_ANONYMOUS;
    }
    return wait;
}

static void take_capture(struct walker *walker, const struct record_capture *record)
{
    walker->captured.count = 0;
    vec_reserve(&walker->captured, record->count + 1);
    memcpy(walker->captured.items, record->words, record->count * sizeof *record->words);
    walker->captured.count = record->count;
    walker->captured_tid = record->id.tid;
}

/* ---- Records ---- */

/* False if the record need not be sent on. */
static bool take_change(struct walker *walker, const struct perf_event_header *record)
{
    const struct record_task *task = (const struct record_task *)record;
    if (record->type == PERF_RECORD_MMAP2) {
        const struct record_mmap *mapping = (const struct record_mmap *)record;
        return !(record->misc & PERF_RECORD_MISC_MMAP_DATA) &&
               walked_process_map(process_of(walker, mapping->pid), mapping);
    }
    if (record->type == PERF_RECORD_COMM && record->misc & PERF_RECORD_MISC_COMM_EXEC) {
        start_process(walker, ((const struct record_comm *)record)->pid, NULL);
    } else if (record->type == PERF_RECORD_FORK && task->pid != task->parent_pid) {
        const struct entry *parent = find_entry(walker, task->parent_pid);
        start_process(walker, task->pid, parent ? parent->process : NULL);
    } else if (record->type == PERF_RECORD_EXIT && task->pid == task->tid) {
        struct entry *entry = find_entry(walker, task->pid);
        if (entry)
            entry->exiting = true;
    }
    return true;
}

static void take_record(void *context, const struct perf_event_header *record)
{
    struct walker *walker = context;
    if (record->type == RECORD_CAPTURE) {
        take_capture(walker, (const struct record_capture *)record);
        return;
    }
    if (walker->waits) /* first, so that a wait that an exec ends has the old program's names */
        waits_note(walker->waits, record);
    if (record->type < RECORD_FINISHED_ROUND)
        walker->time = number_max(walker->time, record_id_of(record).time);
    if (record->type == PERF_RECORD_SAMPLE)
        send_sample(walker, walk_sample(walker, (const struct record_sample *)record, false));
    else if (take_change(walker, record))
        walker->options.next.take(walker->options.next.context, record);
}

struct walker *walker_new(const struct walker_options *options)
{
    struct utsname system = {0};
    uname(&system);
    struct walker *walker = xcalloc(1, sizeof *walker);
    walker->options = *options;
    walker->youth_end = clock_now() + YOUTH_NANOSECONDS;
    walker->natives = native_set_new(&(struct native_origin){.kernel_release = system.release});
    walker->unwinder = unwinder_new();
    if (options->wait_period)
        walker->waits = waits_new(
            &(struct waits_owner){{take_record, walker}, walk_blocked, send_sample, walker},
            options->wait_period);
    return walker;
}

struct record_sink walker_sink(struct walker *walker)
{
    return (struct record_sink){take_record, walker};
}

void walker_follow_dump(struct walker *walker, const struct record_mmap *marker)
{
    walked_process_map(process_of(walker, marker->pid), marker);
}

struct perf_event_attr walker_attr(const struct perf_event_attr *sampled)
{
    struct perf_event_attr attr = *sampled;
    attr.sample_type = RECORD_SAMPLE_TYPE;
    attr.sample_regs_user = attr.sample_stack_user = 0;
    attr.exclude_callchain_user = attr.mmap_data = 0;
    return attr;
}

int walker_poll_ms(const struct walker *walker)
{
    return clock_now() < walker->youth_end ? YOUTH_POLL_MS
           : walker->waits                 ? WAITS_POLL_MS
                                           : POLL_MS;
}

void walker_tick(struct walker *walker)
{
    if (walker->waits)
        waits_tick(walker->waits);
    /* A process is kept for one more poll after its end, which brings its last samples. */
    bool any_ended = false;
    for (size_t i = 0; i < walker->entries.count; i++)
        any_ended |= walker->entries.items[i].ended;
    if (any_ended)
        drop_ended(walker);
    for (size_t i = 0; i < walker->entries.count; i++) {
        struct entry *entry = &walker->entries.items[i];
        entry->ended = entry->exiting && proc_has_ended(walked_process_pid(entry->process));
        walked_process_set_time(entry->process, walker->time + 1);
        if (walked_process_tick(entry->process))
            forget_rules(walker);
    }
    walker->time++; /* what a reader removed just now was still there at the last sample */
}

bool walker_finish(struct walker *walker)
{
    if (walker->waits)
        waits_finish(walker->waits);
    for (size_t i = 0; i < walker->entries.count; i++)
        walker->entries.items[i].ended = true;
    drop_ended(walker);
    bool whole = !walker->failed;
    unwinder_free(walker->unwinder);
    native_set_free(walker->natives);
    free(walker->entries.items);
    free(walker->captured.items);
    free(walker);
    return whole;
}
