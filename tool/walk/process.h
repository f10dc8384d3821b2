/* One program in one process, as the walker knows it: what lies at each address, the readers of its
 * runtimes, and the log of the code that they find. An exec starts another. */
#ifndef TOOL_WALK_PROCESS_H
#define TOOL_WALK_PROCESS_H

#include "perfdata/records.h"
#include "runtime/reader.h"
#include "runtime/runtime.h"
#include "unwind/unwind.h"
#include "walk/walker.h"

struct open_reader {
    const struct runtime *runtime;
    struct module *module;
    void *state;
};

struct walked_process;

/* `options` and `natives` must outlive it. `parent` is the process that it is a fork of, or NULL.
 */
struct walked_process *walked_process_new(pid_t pid, const struct walked_process *parent,
                                          uint64_t time, const struct walker_options *options,
                                          struct native_set *natives);

/* False, after a warning, if its log could not be written whole. */
bool walked_process_free(struct walked_process *process);

pid_t walked_process_pid(const struct walked_process *process);

/* What it sends on and logs from now on has this time. */
void walked_process_set_time(struct walked_process *process, uint64_t time);

/* False if the record only repeats what is known. */
bool walked_process_map(struct walked_process *process, const struct record_mmap *record);

/* Call every few milliseconds. Writes the log. True if unwinding tables were freed. */
bool walked_process_tick(struct walked_process *process);

/* Call before sending on a sample, so that the log's marker precedes it. */
void walked_process_announce(struct walked_process *process);

const struct open_reader *walked_process_readers(struct walked_process *process, size_t *count);

/* Opens a reader once a host of the library has declared a guest. It looks once for each tick. */
void walked_process_seek_guest(struct walked_process *process);

/* The runtime whose reader has its threads stopped, or NULL. */
const struct runtime *walked_process_capturer(const struct walked_process *process);

enum walk_owner walked_process_owner(const struct walked_process *process, uint64_t address);

/* An unwind_locate_fn, whose context is the process. */
void walked_process_locate(void *context, uint64_t address, struct unwind_place *place);

/* Whether that has read any of its dumps. */
bool walked_process_has_tables(const struct walked_process *process);

/* Whether an address is in the generated code at which its runtime's own stacks begin. */
bool walked_process_is_stack_root(struct walked_process *process, uint64_t address);

#endif
