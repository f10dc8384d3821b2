/* What outside readers see of a scope's guest (docs/guest.md), and the walk along a declared stack,
 * which the library and the tool share. Any change to the layout needs a new JSCOPE_GUEST_VERSION.
 */
#ifndef JSCOPE_FORMAT_GUEST_H
#define JSCOPE_FORMAT_GUEST_H

#include "format/live.h"

#define JSCOPE_GUEST_VERSION 1u

/* A hash table, as jscope_map_slots describes it. One that was outgrown stays readable. */
struct jscope_live_table {
    jscope_word slots, mask;
};

struct jscope_live_guest {
    uint64_t version;  /* 0 once the scope has closed */
    jscope_word epoch; /* starts at random, and changes whenever a function is removed */
    struct jscope_live_table functions; /* an id -> its jscope_guest_record */
    struct jscope_live_table threads;   /* a thread's pthread_t, and also its id -> its root */
    uint64_t check;                     /* jscope_hash of `declared`, seeded with the version */
    struct jitscope_guest declared;
};

/* One function. Then come its rows, its name and its file, the last two each with a NUL. */
struct jscope_guest_record {
    uint64_t link;  /* the library's own */
    uint64_t check; /* jscope_guest_record_check */
    uint64_t id, start;
    uint32_t length, line, column;
    uint32_t line_count, name_size, file_size;
};

static inline const struct jitscope_guest_line *
jscope_guest_lines(const struct jscope_guest_record *record)
{
    return (const void *)(record + 1);
}

static inline const char *jscope_guest_name(const struct jscope_guest_record *record)
{
    return (const char *)(jscope_guest_lines(record) + record->line_count);
}

static inline const char *jscope_guest_file(const struct jscope_guest_record *record)
{
    return jscope_guest_name(record) + record->name_size;
}

uint64_t jscope_guest_record_size(const struct jscope_guest_record *record);

/* A hash of all that follows `check`. */
uint64_t jscope_guest_record_check(const struct jscope_guest_record *record);

/* The line at a position, or 0. */
uint32_t jscope_guest_line_at(const struct jscope_guest_record *record, uint64_t position);

/* What is wrong with a declaration, or NULL. Only a sound one may be walked. */
const char *jscope_guest_fault(const struct jitscope_guest *guest);

bool jscope_path_is_given(const struct jitscope_path *path);

struct jscope_guest_frame {
    uint64_t function, position;
    bool has_position; /* false also if it may be out of date */
    bool is_running;   /* it is the innermost, and is not in a call */
    bool is_compiled;
    bool starts_run; /* the frames before it are run by another call of the interpreter */
};

/* The line of a frame of that function, or 0. */
uint32_t jscope_guest_frame_line(const struct jitscope_guest *guest,
                                 const struct jscope_guest_record *record,
                                 const struct jscope_guest_frame *frame);

/* Zero it, and set the first three fields. */
struct jscope_guest_walk {
    const struct jitscope_guest *guest;
    bool (*read)(void *context, uint64_t address, void *into, size_t size);
    void *context;

    bool is_broken; /* the walk ended early */

    uint64_t stack, frame, end;
    uint64_t landmark; /* an earlier frame, to notice a cycle */
    uint32_t steps;
    bool has_callee, after_entry;
};

void jscope_guest_walk_begin(struct jscope_guest_walk *walk, uint64_t root);

/* Gives the next frame outwards, or false. Signal-safe if `read` is. */
bool jscope_guest_walk_next(struct jscope_guest_walk *walk, struct jscope_guest_frame *frame);

#endif
