/* Live figures for `jitscope top -p PID` and `jitscope counters -p PID`. */
#include "vm.h"

/* The variable is read from outside, so keeping it up to date costs nothing extra. */
static void watch(struct vm *vm, const char *name, const char *display_name, const char *unit,
                  const int64_t *variable)
{
    struct jitscope_counter_opts opts = {
        .size = sizeof opts,
        .kind = JITSCOPE_COUNTER_GAUGE,
        .name = name,
        .display_name = display_name,
        .unit = unit,
        .watch = variable,
        .watch_size = sizeof *variable,
    };
    jitscope_counter_new(vm->scope, &opts, NULL);
}

void publish_counters(struct vm *vm)
{
    watch(vm, "recompilation_queue_length", "Recompilation queue length", "", &vm->queue_length);
    watch(vm, "address_table_bytes", "Address table, in all", "bytes", &vm->table.total_bytes);
    watch(vm, "address_table_leaf_bytes", "Address table, in leaves", "bytes",
          &vm->table.leaf_bytes);

    struct jitscope_counter_opts runs = {
        .size = sizeof runs,
        .kind = JITSCOPE_COUNTER_TOTAL,
        .name = "runs",
        .display_name = "Runs of the program",
    };
    jitscope_counter_new(vm->scope, &runs, &vm->runs);

    struct jitscope_counter_opts compile_time = {
        .size = sizeof compile_time,
        .kind = JITSCOPE_COUNTER_DISTRIBUTION,
        .name = "compile_time",
        .display_name = "Compile time",
        .unit = "seconds",
        .scale = 1e-9,
    };
    jitscope_counter_new(vm->scope, &compile_time, &vm->compile_time);
}
