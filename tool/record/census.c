#include "record/census.h"

#include <stdlib.h>
#include <string.h>

#include "base/number.h"
#include "base/number_map.h"
#include "jitfiles/file_names.h"
#include "linux/proc.h"
#include "model/mappings.h"

enum {
    SPARE_MAPPINGS = 256
};

struct thread {
    uint32_t tid;
    char name[16];
};

struct program {
    uint32_t pid;
    uint64_t serial, parent_serial; /* the second is 0 unless it is a fork with no exec since */
    uint64_t fork_time;
    char name[16]; /* of its first thread, which others may outlive */
    bool was_gone; /* at the last replay */
    VEC(struct thread) threads;
    VEC(struct record_mmap *) mappings; /* in order of arrival */
    size_t most_mappings;
    struct number_map markers; /* by hash */
};

struct census {
    VEC(struct program) programs; /* the oldest first */
    uint64_t serials, time;
    struct perf_event_header *kernel;
};

static void *copy_record(const struct perf_event_header *record)
{
    return memcpy(xmalloc(record->size), record, record->size);
}

/* ---- Mappings ---- */

static bool is_covered(const struct mapping_pool *pool, struct mappings space, struct mapping range)
{
    for (const struct mapping *found; range.start < range.end; range.start = found->end)
        if (!(found = mappings_find(pool, space, range.start)))
            return false;
    return true;
}

/* Anonymous memory does not hide a file, since a program may move its text to huge pages. */
static void drop_hidden_mappings(struct program *program)
{
    struct mapping_pool pool = {0};
    struct mappings later = {0}, later_files = {0};
    struct record_mmap **records = program->mappings.items;
    size_t count = program->mappings.count, first_kept = count;
    for (size_t i = count; i-- > 0;) {
        struct record_mmap *record = records[i];
        struct mapping range = {.start = record->mapping.address,
                                .end = record->mapping.address + record->mapping.length};
        bool is_file = !mapping_name_is_anonymous(record->path);
        if (is_covered(&pool, is_file ? later_files : later, range)) {
            free(record);
            continue;
        }
        mappings_add(&pool, &later, range);
        if (is_file)
            mappings_add(&pool, &later_files, range);
        records[--first_kept] = record;
    }
    program->mappings.count = count - first_kept;
    memmove(records, records + first_kept, program->mappings.count * sizeof(struct record_mmap *));
    program->most_mappings = 2 * program->mappings.count + SPARE_MAPPINGS;
    free(pool.nodes.items);
}

static bool note_mapping(struct program *program, const struct record_mmap *record)
{
    if (path_dump_pid(record->path)) {
        uint64_t hash = hash_bytes(record->mapping.inode, record->path, strlen(record->path));
        return record->header.misc & PERF_RECORD_MISC_MMAP_DATA ||
               !number_map_set(&program->markers, hash, 1);
    }
    *vec_push(&program->mappings) = copy_record(&record->header);
    if (program->mappings.count > program->most_mappings)
        drop_hidden_mappings(program);
    return true;
}

/* ---- Programs and threads ---- */

static struct program *find_program(const struct census *census, uint32_t pid)
{
    for (size_t i = census->programs.count; i-- > 0;)
        if (census->programs.items[i].pid == pid)
            return &census->programs.items[i];
    return NULL;
}

static void drop_program(struct census *census, struct program *program)
{
    for (size_t i = 0; i < program->mappings.count; i++)
        free(program->mappings.items[i]);
    free(program->mappings.items);
    free(program->threads.items);
    number_map_free(&program->markers);
    const struct program *end = census->programs.items + --census->programs.count;
    memmove(program, program + 1, (size_t)(end - program) * sizeof *program);
}

static struct program *start_program(struct census *census, uint32_t pid)
{
    struct program *program = find_program(census, pid);
    if (program)
        drop_program(census, program);
    program = vec_push(&census->programs);
    *program =
        (struct program){.pid = pid, .serial = ++census->serials, .most_mappings = SPARE_MAPPINGS};
    return program;
}

/* Records can be lost, so any of them may be a process's first. */
static struct program *program_of(struct census *census, uint32_t pid)
{
    struct program *program = find_program(census, pid);
    return program ? program : start_program(census, pid);
}

static struct thread *find_thread(const struct program *program, uint32_t tid)
{
    for (size_t i = program ? program->threads.count : 0; i-- > 0;)
        if (program->threads.items[i].tid == tid)
            return &program->threads.items[i];
    return NULL;
}

static void name_thread(struct program *program, uint32_t tid, const char *name)
{
    struct thread *thread = find_thread(program, tid);
    if (!thread)
        thread = vec_push(&program->threads);
    *thread = (struct thread){.tid = tid};
    memcpy(thread->name, name, strnlen(name, sizeof thread->name - 1));
    if (tid == program->pid)
        memcpy(program->name, thread->name, sizeof program->name);
}

static void note_fork(struct census *census, const struct record_task *birth)
{
    struct program *program = birth->pid == birth->parent_pid ? program_of(census, birth->pid)
                                                              : start_program(census, birth->pid);
    const struct program *parent = find_program(census, birth->parent_pid);
    const struct thread *found = find_thread(parent, birth->parent_tid);
    struct thread creator = found ? *found : (struct thread){0};
    name_thread(program, birth->tid, creator.name);
    if (!parent || parent == program)
        return;
    program->parent_serial = parent->serial;
    program->fork_time = birth->time;
    program->most_mappings = parent->most_mappings;
    for (size_t i = 0; i < parent->mappings.count; i++)
        *vec_push(&program->mappings) = copy_record(&parent->mappings.items[i]->header);
}

static void note_exit(struct census *census, const struct record_task *end)
{
    struct program *program = find_program(census, end->pid);
    struct thread *thread = find_thread(program, end->tid);
    if (thread)
        *thread = program->threads.items[--program->threads.count];
    if (program && !program->threads.count && (thread || end->tid == end->pid))
        drop_program(census, program);
}

bool census_note(struct census *census, const struct perf_event_header *record)
{
    const struct record_comm *comm = (const void *)record;
    const struct record_mmap *mapping = (const void *)record;
    if (record->type == PERF_RECORD_SAMPLE) {
        census->time = number_max(census->time, record_id_of(record).time);
    } else if (record->type == PERF_RECORD_MMAP2) {
        return note_mapping(program_of(census, mapping->pid), mapping);
    } else if (record->type == PERF_RECORD_COMM) {
        bool is_exec = record->misc & PERF_RECORD_MISC_COMM_EXEC;
        name_thread(is_exec ? start_program(census, comm->pid) : program_of(census, comm->pid),
                    comm->tid, comm->name);
    } else if (record->type == PERF_RECORD_FORK) {
        census->time = number_max(census->time, record_id_of(record).time);
        note_fork(census, (const void *)record);
    } else if (record->type == PERF_RECORD_EXIT) {
        note_exit(census, (const void *)record);
    } else if (record->type == PERF_RECORD_MMAP && !census->kernel) {
        census->kernel = copy_record(record);
    }
    return true;
}

/* ---- Replay ---- */

/* The record of an exit may have been lost. A whole period later, no sample can still be waiting.
 */
static void drop_ended(struct census *census)
{
    for (size_t i = census->programs.count; i-- > 0;) {
        struct program *program = &census->programs.items[i];
        if (program->was_gone)
            drop_program(census, program);
        else
            program->was_gone = proc_has_ended((pid_t)program->pid);
    }
}

static const struct program *parent_of(const struct census *census, const struct program *program)
{
    for (const struct program *other = census->programs.items; other < program; other++)
        if (other->serial == program->parent_serial)
            return other;
    return NULL;
}

static void describe(const struct program *program, struct record_id id,
                     const struct record_sink *sink)
{
    if (*program->name)
        emit_comm(sink, id, program->name, false);
    for (size_t i = 0; i < program->threads.count; i++) {
        const struct thread *thread = &program->threads.items[i];
        struct record_id own = {id.pid, thread->tid, id.time};
        if (thread->tid == id.pid)
            continue;
        emit_task(sink, PERF_RECORD_FORK, own, id.pid);
        if (*thread->name)
            emit_comm(sink, own, thread->name, false);
    }
    for (size_t i = 0; i < program->mappings.count; i++)
        emit_mmap(sink, id, &program->mappings.items[i]->mapping, program->mappings.items[i]->path);
}

void census_replay(struct census *census, const struct record_sink *sink,
                   void (*introduced)(void *context, struct record_id id))
{
    drop_ended(census);
    if (census->kernel)
        sink->take(sink->context, census->kernel);
    for (size_t i = 0; i < census->programs.count; i++) {
        const struct program *program = &census->programs.items[i];
        const struct program *parent = parent_of(census, program);
        struct record_id id = {program->pid, program->pid, parent ? census->time : 0};
        if (parent)
            emit_task(sink, PERF_RECORD_FORK,
                      (struct record_id){id.pid, id.pid, program->fork_time}, parent->pid);
        describe(program, id, sink);
        introduced(sink->context, id);
    }
}

struct census *census_new(void)
{
    return xcalloc(1, sizeof(struct census));
}

void census_free(struct census *census)
{
    if (!census)
        return;
    while (census->programs.count)
        drop_program(census, &census->programs.items[census->programs.count - 1]);
    free(census->programs.items);
    free(census->kernel);
    free(census);
}
