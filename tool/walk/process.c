#include "walk/process.h"

#include <elf.h>
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/message.h"
#include "jitfiles/file_names.h"
#include "linux/cpu.h"
#include "linux/proc.h"
#include "model/mappings.h"
#include "native/mapped.h"
#include "runtime/guest/reader.h"
#include "walk/dump_file.h"
#include "walk/space.h"

/* A mapped file that may hold a runtime. */
struct candidate {
    const struct runtime *runtime; /* NULL for the main program, which may hold any */
    struct record_mapping mapping;
    char *path;
};

struct walked_process {
    struct reader_process for_readers; /* first, so that their calls lead back here */
    const struct walker_options *options;
    struct space *space;
    struct dump_file dump;
    uint64_t time;
    const struct runtime *runtime; /* by the names of its files */

    VEC(struct candidate) candidates;
    size_t tried; /* of those. Most forks exec at once, so theirs wait for a sample */
    bool has_program, gave_up;
    VEC(struct open_reader) readers;
    const struct runtime *opening, *capturer; /* whose reader is being opened, and stops threads */

    live_addresses anchors; /* of the library's copies, any of which may come to have a guest */
    bool has_new_files, sought_guest;
};

/* ---- What readers may ask ---- */

static const char *file_at(struct reader_process *asker, uint64_t address, uint64_t *offset)
{
    return space_file(((struct walked_process *)asker)->space, address, offset);
}

static bool is_in_own_dump(struct reader_process *asker, uint64_t address)
{
    struct walked_process *process = (struct walked_process *)asker;
    return space_code(process->space, address, process->time) != NULL;
}

static bool own_function(struct reader_process *asker, uint64_t address, const char **name)
{
    struct walked_process *process = (struct walked_process *)asker;
    const struct code *code = space_code(process->space, address, process->time);
    struct unwind_place place = {0};
    walked_process_locate(process, address, &place); /* which must be the first to decode it */
    const struct jitscope_record *record = code ? &code_detail(code)->record : NULL;
    *name = record ? record->name : NULL;
    return !record || record->kind == JITSCOPE_KIND_FUNCTION;
}

static void name_thread(struct reader_process *asker, pid_t tid, const char *name)
{
    const struct walked_process *process = (struct walked_process *)asker;
    struct record_id id = {(uint32_t)asker->pid, (uint32_t)tid, process->time};
    emit_comm(&process->options->next, id, name, false);
}

static void capture_frames(struct reader_process *asker, struct frame_capture *capture)
{
    struct walked_process *process = (struct walked_process *)asker;
    if (process->capturer && process->capturer != process->opening) {
        message_warn("process %d has both %s and %s frames, and only the former are read exactly",
                     asker->pid, process->capturer->name, process->opening->name);
        capture->free(capture);
        return;
    }
    process->capturer = process->opening;
    process->options->capture_frames(process->options->context, asker->pid, capture);
}

static void give_up(struct reader_process *asker, const char *reason)
{
    struct walked_process *process = (struct walked_process *)asker;
    if (!process->gave_up)
        message_warn("process %d: %s; for its functions' names, start it under `jitscope record "
                     "--switches`",
                     asker->pid, reason);
    process->gave_up = true;
}

static void write_log(void *context, const void *bytes, size_t size)
{
    struct walked_process *process = context;
    dump_file_open(&process->dump, process->time);
    dump_file_write(&process->dump, bytes, size);
}

/* ---- Readers ---- */

static bool is_open(const struct walked_process *process, const struct runtime *runtime)
{
    for (size_t i = 0; i < process->readers.count; i++)
        if (process->readers.items[i].runtime == runtime)
            return true;
    return false;
}

static struct module *open_module(pid_t pid, const struct candidate *candidate)
{
    const struct record_mapping *mapping = &candidate->mapping;
    int fd = mapped_open(pid, candidate->path, mapping->inode);
    return fd < 0 ? NULL : module_open(fd, candidate->path, mapping->address, mapping->offset);
}

/* Says so if a runtime that is there by its file's name cannot be read at all. */
static bool may_read(struct walked_process *process, const struct candidate *candidate,
                     const struct module *module, bool is_named)
{
    const struct memory *memory = &process->for_readers.memory;
    uint8_t byte;
    char *reason = NULL;
    if (!module)
        reason = xformat("cannot open %s, which only root can once it has been replaced or "
                         "deleted",
                         candidate->path);
    else if (module_machine(module) != EM_X86_64)
        reason = xstrdup("runtimes can be read from outside only on x86-64");
    else if (!memory_read(memory, candidate->mapping.address, &byte, 1) && errno == EPERM)
        reason = xstrdup("its memory may not be read: that needs its own user and "
                         "kernel.yama.ptrace_scope at 0, or else CAP_SYS_PTRACE");
    bool readable = !reason;
    if (reason && is_named && !proc_has_ended(memory->pid))
        give_up(&process->for_readers, reason);
    free(reason);
    return readable;
}

static void try_candidate(struct walked_process *process, const struct candidate *candidate)
{
    const struct runtime *named = runtime_recognise(candidate->path);
    struct module *module = NULL;
    for (size_t i = 0; i < runtime_count; i++) {
        const struct runtime *runtime = runtimes[i];
        if (!runtime->reader || is_open(process, runtime) ||
            (candidate->runtime && candidate->runtime != runtime))
            continue;
        if (runtime->reader->names_only && named && named != runtime) /* we know it better */
            continue;
        if (!module)
            module = open_module(process->for_readers.pid, candidate);
        if (!may_read(process, candidate, module, runtime_is_read(named)))
            break;
        process->opening = runtime;
        void *state = runtime->reader->open(&process->for_readers, module);
        if (state) {
            *vec_push(&process->readers) = (struct open_reader){runtime, module, state};
            module = NULL;
        }
    }
    module_close(module);
}

const struct open_reader *walked_process_readers(struct walked_process *process, size_t *count)
{
    while (process->tried < process->candidates.count)
        try_candidate(process, &process->candidates.items[process->tried++]);
    *count = process->readers.count;
    return process->readers.items;
}

void walked_process_seek_guest(struct walked_process *process)
{
    if (process->sought_guest || process->options->no_readers || cpu_machine != EM_X86_64 ||
        is_open(process, &guest_runtime))
        return;
    if (process->has_new_files)
        guest_find_anchors(process->for_readers.pid, &process->anchors);
    process->has_new_files = false;
    process->sought_guest = true;
    process->opening = &guest_runtime;
    void *state = guest_open(&process->for_readers, &process->anchors);
    if (state)
        *vec_push(&process->readers) = (struct open_reader){&guest_runtime, NULL, state};
}

const struct runtime *walked_process_capturer(const struct walked_process *process)
{
    return process->capturer;
}

static void add_candidate(struct walked_process *process, struct candidate candidate)
{
    candidate.path = xstrdup(candidate.path);
    *vec_push(&process->candidates) = candidate;
}

/* The program is mapped first, and lies lowest in a list of mappings. */
static void consider_file(struct walked_process *process, const struct record_mmap *record)
{
    const struct runtime *runtime = runtime_recognise(record->path);
    bool is_program = !process->has_program;
    process->has_program = process->has_new_files = true;
    process->runtime = runtime_prefer(process->runtime, runtime);
    if (process->options->no_readers || !(is_program || (runtime && runtime->reader)))
        return;
    add_candidate(process, (struct candidate){is_program ? NULL : runtime, record->mapping,
                                              (char *)record->path});
    size_t count;
    walked_process_readers(process, &count);
}

/* ---- The process ---- */

struct walked_process *walked_process_new(pid_t pid, const struct walked_process *parent,
                                          uint64_t time, const struct walker_options *options,
                                          struct native_set *natives)
{
    struct walked_process *process = xmalloc(sizeof *process);
    *process = (struct walked_process){
        .for_readers = {.pid = pid,
                        .launched = options->launched,
                        .events_folder = options->events_folder,
                        .memory = memory_of_process(pid),
                        .file_at = file_at,
                        .is_in_own_dump = is_in_own_dump,
                        .own_function = own_function,
                        .name_thread = name_thread,
                        .capture_frames = capture_frames,
                        .give_up = give_up},
        .options = options,
        .space = space_new(pid, parent ? parent->space : NULL, time, natives),
        .dump = {.options = options, .pid = pid},
    };
    process->for_readers.log = code_log_new(&process->for_readers.memory, write_log, process);
    code_log_keep_sources(process->for_readers.log, options->sources);
    if (parent) {
        process->runtime = parent->runtime;
        process->has_program = parent->has_program;
        process->gave_up = parent->gave_up;
        process->capturer = parent->capturer;
        process->has_new_files = parent->has_new_files;
        for (size_t i = 0; i < parent->anchors.count; i++)
            *vec_push(&process->anchors) = parent->anchors.items[i];
        for (size_t i = 0; i < parent->candidates.count; i++)
            add_candidate(process, parent->candidates.items[i]);
    }
    return process;
}

bool walked_process_free(struct walked_process *process)
{
    for (size_t i = 0; i < process->readers.count; i++) {
        const struct open_reader *reader = &process->readers.items[i];
        reader->runtime->reader->close(reader->state);
        module_close(reader->module);
    }
    for (size_t i = 0; i < process->candidates.count; i++)
        free(process->candidates.items[i].path);
    code_log_free(process->for_readers.log);
    bool whole = dump_file_close(&process->dump);
    space_free(process->space);
    free(process->candidates.items);
    free(process->readers.items);
    free(process->anchors.items);
    free(process);
    return whole;
}

pid_t walked_process_pid(const struct walked_process *process)
{
    return process->for_readers.pid;
}

void walked_process_set_time(struct walked_process *process, uint64_t time)
{
    process->time = time;
    code_log_set_time(process->for_readers.log, time);
}

bool walked_process_map(struct walked_process *process, const struct record_mmap *record)
{
    bool is_new = space_map(process->space, record);
    if (record->path[0] == '/' && !mapping_name_is_anonymous(record->path) &&
        !path_dump_pid(record->path))
        consider_file(process, record);
    return is_new;
}

bool walked_process_tick(struct walked_process *process)
{
    space_expire(process->space);
    process->sought_guest = false;
    for (size_t i = 0; i < process->readers.count; i++) {
        const struct open_reader *reader = &process->readers.items[i];
        if (reader->runtime->reader->tick)
            reader->runtime->reader->tick(reader->state);
    }
    code_log_flush(process->for_readers.log);
    return space_shed(process->space, process->time);
}

void walked_process_announce(struct walked_process *process)
{
    if (!code_log_is_empty(process->for_readers.log))
        dump_file_open(&process->dump, process->time);
}

enum walk_owner walked_process_owner(const struct walked_process *process, uint64_t address)
{
    return space_owner(process->space, address);
}

/* Those of code that the process's own dump describes. */
static void keep_sources(const struct walked_process *process, const struct code *code)
{
    const struct jitscope_record *record = &code_detail(code)->record;
    struct keeper_moment now = {process->for_readers.pid, code->loaded};
    for (uint32_t i = 0; i < record->line_count; i++)
        if (i == 0 || record->lines[i].file != record->lines[i - 1].file)
            source_keeper_place(
                process->options->sources, now, NULL,
                (struct source_place){.file = record->strings + record->lines[i].file});
}

void walked_process_locate(void *context, uint64_t address, struct unwind_place *place)
{
    struct walked_process *process = context;
    const struct code *new_code = space_locate(process->space, address, process->time, place);
    if (new_code)
        keep_sources(process, new_code);
}

bool walked_process_has_tables(const struct walked_process *process)
{
    return space_has_tables(process->space);
}

bool walked_process_is_stack_root(struct walked_process *process, uint64_t address)
{
    const char *root = process->runtime ? process->runtime->stack_root : NULL;
    const struct code *code = root ? space_code(process->space, address, process->time) : NULL;
    return code && strstr(code->name, root);
}
