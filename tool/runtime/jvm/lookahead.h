/* Finds the caller of x86-64 code that has no unwinding tables, by following its instructions from
 * the pc on, with symbolic values, until it leaves or its frame is in a known state. */
#ifndef TOOL_RUNTIME_JVM_LOOKAHEAD_H
#define TOOL_RUNTIME_JVM_LOOKAHEAD_H

#include "base/range_map.h"
#include "runtime/reader.h"

enum {
    LOOKAHEAD_LOADS = 2,
    LOOKAHEAD_STORES = 32
};

/* A value in terms of the start: a register plus the first offset and then, for each load, the
 * word at that address plus the next offset. */
struct term {
    uint16_t base; /* an enum walk_register, or higher if the value is unknown */
    uint16_t loads;
    uint32_t offsets[LOOKAHEAD_LOADS + 1]; /* in two's complement */
};

enum lookahead_end {
    AHEAD_LOST,          /* a limit was reached, or the path leads nowhere */
    AHEAD_RETURN,        /* before `ret` */
    AHEAD_JUMP_OUT,      /* before a direct jump out of the code */
    AHEAD_JUMP_REGISTER, /* before a jump to `target` */
    AHEAD_JUMP_MEMORY,
    AHEAD_ENTER /* after `mov rbp, rsp` */
};

struct lookahead_limits {
    struct range code;
    unsigned quiet;      /* it stops once this many instructions in a row have left sp alone, */
    uint64_t quiet_from; /* counting only those from this address on */
    bool stop_at_call, stop_at_enter;
};

/* The state at the end. */
struct lookahead {
    enum lookahead_end end;
    struct term registers[WALK_PC], target;
    struct {
        struct term address, value;
    } stores[LOOKAHEAD_STORES]; /* a ring of the latest */
    size_t store_count;
};

void lookahead_run(const struct memory *memory, uint64_t pc, const struct lookahead_limits *limits,
                   struct lookahead *state);

/* The word that is at an address in that state. */
struct term lookahead_load(const struct lookahead *state, struct term address);

struct term term_register(enum walk_register which);
struct term term_load(struct term address);
struct term term_add(struct term term, uint64_t offset);
bool term_equal(struct term one, struct term other);

/* Its value for the walk's frame. Only the stack can be loaded from. */
bool term_evaluate(struct term term, struct walk *walk, uint64_t *value);

#endif
