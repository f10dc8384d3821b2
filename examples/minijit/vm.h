/* The state of a running program, and the parts of the JIT that share it. */
#ifndef MINIJIT_VM_H
#define MINIJIT_VM_H

#include <jitscope.h>

#include "cpu.h"
#include "program.h"

enum {
    HOT_COUNT = 1024
}; /* runs of a block that make it hot; a power of two */

enum tier {
    TIER_BASELINE,  /* counts blocks, and keeps every value in its frame */
    TIER_OPTIMISED, /* inlines, uses registers, and has no frame pointer */
    TIER_AOT,       /* inlines, and holds no address, so that it can be saved */
    TIER_COUNT
};

/* The ways from generated code into C. */
enum stub {
    STUB_RESOLVE,
    STUB_HOT,
    STUB_PRINT,
    STUB_RECORD,
    STUB_DIVISION_BY_ZERO,
    STUB_STACK_OVERFLOW,
    STUB_COUNT
};

/* From a function's number to its code, or NULL. Unused leaves share one that is empty. */
enum {
    LEAF_SIZE = 16
};
struct address_table {
    uint8_t **leaves[MAX_FUNCTIONS / LEAF_SIZE];
    int64_t total_bytes, leaf_bytes;
};

struct cache {
    uint8_t *memory, *top;
    size_t mapped;
    size_t limit, used;        /* bytes of code, without spare space */
    struct cached_code *codes; /* by address, and so by age */
    size_t count;
};

struct function_state {
    bool compiled_before, queued, optimised;
    struct jitscope_profile *profile;
    uint64_t *counters; /* by block: generated code increments these */
    uint64_t *counts;   /* by block, earlier runs included, as of profile_read_counts */
};

struct vm;
typedef int64_t enter_fn(struct vm *vm, const uint8_t *code);

struct vm {
    /* Generated code uses the first four. */
    struct address_table table;
    uint8_t *stubs[STUB_COUNT];
    uintptr_t stack_limit;
    uint8_t **stub_frame; /* the stack pointer of the latest stub, or NULL outside generated code */

    enter_fn *enter;
    struct jitscope *scope;
    struct cache cache;
    bool never_optimise, always_optimise;
    bool exact; /* optimised code counts too, because the profile will be written */
    int queue[MAX_FUNCTIONS];
    int64_t queue_length;
    struct jitscope_counter *runs, *compile_time;
    struct {
        unsigned compiled, optimised, inlined, evicted, moved;
    } stats;
    struct program program;
    struct function_state states[MAX_FUNCTIONS];
};

/* inline.c: a function's IR as one tier compiles it. The caller frees `code`. */
struct body {
    struct instruction *code;
    int length, slots, labels;
};
struct body expand_function(struct vm *vm, int function, enum tier tier,
                            struct jitscope_notes *notes);

/* codegen.c: machine code that runs at any address. The caller frees `as`. */
struct compiled {
    struct assembler as;
    int function;
    int32_t frame_size;
    struct jitscope_code description; /* all but its address */
};
void report_opcodes(struct jitscope *scope);
struct compiled compile_function(struct vm *vm, int function, enum tier tier);

/* table.c */
void table_start(struct address_table *table);
void table_stop(struct address_table *table);
uint8_t *table_get(const struct address_table *table, int function);
void table_set(struct address_table *table, int function, uint8_t *code);

/* cache.c: cache_add makes the code its function's entry. */
uint8_t *map_code_memory(size_t size);
void copy_code(uint8_t *to, const uint8_t *from, size_t size);
void cache_start(struct cache *cache, size_t limit);
void cache_stop(struct cache *cache);
void cache_add(struct vm *vm, const struct compiled *compiled);

/* runtime.c */
void runtime_start(struct vm *vm);
void run_main(struct vm *vm);

/* profile.c: profile_targets gives the number of frequent targets that it found. */
enum {
    MAX_TARGETS = 2
};
void profile_start(struct vm *vm);
void profile_stop(struct vm *vm);
void profile_read_counts(struct vm *vm, int function);
struct jitscope_site *profile_site(const struct vm *vm, const struct instruction *ins);
int profile_targets(const struct vm *vm, const struct instruction *call, int targets[MAX_TARGETS]);

/* counters.c */
void publish_counters(struct vm *vm);

/* image.c */
void image_write(struct vm *vm, const char *path);
void image_load(struct vm *vm, const char *path);

#endif
