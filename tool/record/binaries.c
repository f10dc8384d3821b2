#include "record/binaries.h"

#include <stdlib.h>
#include <string.h>

#include "jitfiles/file_names.h"
#include "linux/proc.h"
#include "model/code.h"
#include "model/mappings.h"
#include "record/held_files.h"

enum {
    RECENT_CALLERS = 4096,
    SWEEP_EXITS = 16
};

struct file_range {
    uint64_t start, end, offset;
    struct held_file *file;
};

/* Anonymous memory is not followed. Where it replaces a file, a few more names are kept. */
struct process {
    uint32_t pid;
    uint64_t generation; /* its own, and changed with its ranges */
    bool exiting, ended;
    VEC(struct file_range) ranges; /* the newest last */
};

struct binary_keeper {
    struct record_sink next;
    struct held_files *files;
    VEC(struct process) processes;
    struct number_map places; /* a pid -> its process, plus one */
    uint64_t generations, time;
    size_t exits; /* since the last sweep */
    /* Most callers repeat, and one sight of each is enough. */
    struct {
        uint64_t address, generation;
    } recent[RECENT_CALLERS];
};

/* ---- Processes ---- */

static struct process *find_process(const struct binary_keeper *keeper, uint32_t pid)
{
    uint64_t place = number_map_get(&keeper->places, pid);
    return place ? &keeper->processes.items[place - 1] : NULL;
}

static struct process *process_of(struct binary_keeper *keeper, uint32_t pid)
{
    struct process *process = find_process(keeper, pid);
    if (process)
        return process;
    process = vec_push(&keeper->processes);
    *process = (struct process){.pid = pid, .generation = ++keeper->generations};
    number_map_set(&keeper->places, pid, keeper->processes.count);
    return process;
}

static void drop_ranges(struct binary_keeper *keeper, struct process *process, uint64_t start,
                        uint64_t end)
{
    size_t kept = 0;
    for (size_t i = 0; i < process->ranges.count; i++) {
        struct file_range range = process->ranges.items[i];
        if (start <= range.start && range.end <= end)
            held_file_release(range.file, keeper->time);
        else
            process->ranges.items[kept++] = range;
    }
    process->ranges.count = kept;
    process->generation = ++keeper->generations;
}

static struct process *start_process(struct binary_keeper *keeper, uint32_t pid)
{
    struct process *process = process_of(keeper, pid);
    drop_ranges(keeper, process, 0, UINT64_MAX);
    process->exiting = process->ended = false;
    return process;
}

static void follow_fork(struct binary_keeper *keeper, const struct record_task *task)
{
    struct process *child = start_process(keeper, task->pid);
    const struct process *parent = find_process(keeper, task->parent_pid);
    for (size_t i = 0; parent && i < parent->ranges.count; i++) {
        *vec_push(&child->ranges) = parent->ranges.items[i];
        held_file_share(parent->ranges.items[i].file);
    }
}

static void follow_mapping(struct binary_keeper *keeper, const struct record_mmap *record)
{
    const struct record_mapping *mapping = &record->mapping;
    bool is_file = record->path[0] == '/' && mapping->inode &&
                   !mapping_name_is_anonymous(record->path) && !path_dump_pid(record->path);
    if (!is_file && (strcmp(record->path, "[vdso]") != 0 || mapping->address <= UINT32_MAX))
        return;
    struct file_range range = {mapping->address, mapping->address + mapping->length,
                               mapping->offset, held_files_take(keeper->files, record)};
    struct process *process = process_of(keeper, record->pid);
    drop_ranges(keeper, process, range.start, range.end);
    *vec_push(&process->ranges) = range;
}

/* Threads may outlive the first, and a process's last samples come a little after its end. So it
 * goes at the second sweep that finds it ended. */
static void sweep(struct binary_keeper *keeper)
{
    size_t kept = 0;
    keeper->exits = 0;
    number_map_free(&keeper->places);
    for (size_t i = 0; i < keeper->processes.count; i++) {
        struct process process = keeper->processes.items[i];
        if (process.ended) {
            drop_ranges(keeper, &process, 0, UINT64_MAX);
            free(process.ranges.items);
        } else {
            process.ended = process.exiting && proc_has_ended((pid_t)process.pid);
            keeper->processes.items[kept++] = process;
            number_map_set(&keeper->places, process.pid, kept);
        }
    }
    keeper->processes.count = kept;
}

/* ---- Samples ---- */

static void hit(struct binary_keeper *keeper, const struct process *process, uint64_t context,
                uint64_t address, bool is_own)
{
    if (code_address_is_made_up(address))
        return;
    size_t slot = hash_word(process->generation, address) % RECENT_CALLERS;
    if (!is_own && keeper->recent[slot].address == address &&
        keeper->recent[slot].generation == process->generation)
        return;
    keeper->recent[slot].address = address;
    keeper->recent[slot].generation = process->generation;
    if (context == PERF_CONTEXT_KERNEL)
        held_files_hit_kernel(keeper->files, address);
    for (size_t i = process->ranges.count; context == PERF_CONTEXT_USER && i-- > 0;) {
        const struct file_range *range = &process->ranges.items[i];
        if (address >= range->start && address < range->end) {
            held_file_hit(keeper->files, range->file, (pid_t)process->pid,
                          address - range->start + range->offset, is_own);
            break;
        }
    }
}

/* The addresses are those that resolve/stacks.c looks up. */
static void follow_sample(struct binary_keeper *keeper, const struct record_sample *sample)
{
    const struct process *process = process_of(keeper, sample->id.pid);
    bool is_user = (sample->header.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_USER;
    uint64_t context = is_user ? PERF_CONTEXT_USER : PERF_CONTEXT_KERNEL;
    bool interrupted = false;
    held_files_count_sample(keeper->files, sample->id.time);
    hit(keeper, process, context, sample->ip, is_user);
    for (size_t i = 0; i < sample->depth; i++) {
        uint64_t word = sample->chain[i];
        if (word >= PERF_CONTEXT_MAX)
            context = word;
        else
            hit(keeper, process, context, word - !interrupted,
                interrupted && !is_user && context == PERF_CONTEXT_USER);
        interrupted = word >= PERF_CONTEXT_MAX;
    }
}

static void take_record(void *context, const struct perf_event_header *record)
{
    struct binary_keeper *keeper = context;
    const struct record_task *task = (const struct record_task *)record;
    if (record->type < RECORD_FINISHED_ROUND && record_id_of(record).time > keeper->time)
        keeper->time = record_id_of(record).time;
    if (record->type == PERF_RECORD_SAMPLE) {
        follow_sample(keeper, (const struct record_sample *)record);
    } else if (record->type == PERF_RECORD_MMAP2 && !(record->misc & PERF_RECORD_MISC_MMAP_DATA)) {
        follow_mapping(keeper, (const struct record_mmap *)record);
    } else if (record->type == PERF_RECORD_COMM && record->misc & PERF_RECORD_MISC_COMM_EXEC) {
        start_process(keeper, ((const struct record_comm *)record)->pid);
    } else if (record->type == PERF_RECORD_FORK && task->pid != task->parent_pid) {
        follow_fork(keeper, task);
    } else if (record->type == PERF_RECORD_EXIT && task->pid == task->tid) {
        process_of(keeper, task->pid)->exiting = true;
        keeper->exits++;
    } else if (record->type == RECORD_FINISHED_ROUND && keeper->exits >= SWEEP_EXITS) {
        sweep(keeper);
    }
    keeper->next.take(keeper->next.context, record);
}

struct binary_keeper *binary_keeper_new(const char *source_path, struct record_sink next)
{
    struct binary_keeper *keeper = xcalloc(1, sizeof *keeper);
    keeper->next = next;
    keeper->files = held_files_new(source_path);
    return keeper;
}

struct record_sink binary_keeper_sink(struct binary_keeper *keeper)
{
    return (struct record_sink){take_record, keeper};
}

excerpt_bytes binary_keeper_cut(struct binary_keeper *keeper, struct source_keeper *sources)
{
    for (size_t i = 0; i < keeper->processes.count; i++)
        keeper->processes.items[i].exiting = true; /* the record of that may have been lost */
    sweep(keeper);
    memset(keeper->recent, 0, sizeof keeper->recent);
    return held_files_cut(keeper->files, sources);
}

void binary_keeper_free(struct binary_keeper *keeper)
{
    for (size_t i = 0; i < keeper->processes.count; i++)
        free(keeper->processes.items[i].ranges.items);
    free(keeper->processes.items);
    number_map_free(&keeper->places);
    held_files_free(keeper->files);
    free(keeper);
}
