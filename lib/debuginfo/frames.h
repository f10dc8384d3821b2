/* The layout of a record's `unwind` bytes: a header, and then frames in the order of their offsets.
 * A frame covers a run of code. Its rules follow it, and each changes one thing about the state
 * that holds at a function's entry.
 *
 * Nothing is aligned. Outside readers see these bytes, so any change needs a new
 * JSCOPE_FRAMES_VERSION. */
#ifndef JSCOPE_DEBUGINFO_FRAMES_H
#define JSCOPE_DEBUGINFO_FRAMES_H

#include <stdbool.h>

#include "jitscope.h"

#define JSCOPE_FRAMES_VERSION 1u
#define JSCOPE_MACHINE_X64 62u
#define JSCOPE_MACHINE_A64 183u

/* Registers have their DWARF numbers, and the general ones start at 0. */
struct jscope_cpu {
    uint16_t machine;
    uint8_t general_count;
    uint8_t first_vector, vector_count;
    uint8_t register_limit; /* the ABI numbers no register from here on */
    uint8_t stack_pointer, frame_pointer, return_address;
    uint8_t call_push;  /* bytes that a call puts on the stack */
    uint8_t also_known; /* one more register that an expression may read */
    bool saves_vectors; /* whether calls keep any, outside Windows */
};

/* NULL if that ELF machine is neither x86-64 nor AArch64. */
const struct jscope_cpu *jscope_cpu_find(uint32_t machine);

struct jscope_frames_header {
    uint16_t machine, version;
};

#define JSCOPE_FRAME_IS_SIGNAL 0x01u
#define JSCOPE_FRAME_KEY_B 0x02u                /* AArch64 return addresses are signed with it */
#define JSCOPE_FRAME_PERSONALITY_INDIRECT 0x04u /* the address is that of a pointer to it */
#define JSCOPE_FRAME_PERSONALITY_INSIDE 0x08u   /* it counts from the entry's start, and so moves */
#define JSCOPE_FRAME_LSDA_INSIDE 0x10u
#define JSCOPE_FRAME_HAS_PERSONALITY 0x20u
#define JSCOPE_FRAME_HAS_LSDA 0x40u

struct jscope_frame {
    uint32_t offset, length; /* within the entry */
    uint32_t flags;
    uint32_t rules_size;
    uint64_t personality, lsda;
};

/* Turns a frame's personality and LSDA into absolute addresses, for an entry at `start`. */
void jscope_frame_place(struct jscope_frame *frame, uint64_t start);

/* CFA is the frame address. Types up to JSCOPE_RULE_COMPUTED say where the caller's `reg` is. */
enum jscope_rule_type {
    JSCOPE_RULE_SAME,           /* still in `reg` */
    JSCOPE_RULE_LOST,           /* nowhere */
    JSCOPE_RULE_SAVED,          /* stored at CFA + value */
    JSCOPE_RULE_EQUALS,         /* equal to CFA + value */
    JSCOPE_RULE_MOVED,          /* in register `value` */
    JSCOPE_RULE_SAVED_AT,       /* stored at the expression's result */
    JSCOPE_RULE_COMPUTED,       /* equal to the expression's result */
    JSCOPE_RULE_CFA,            /* CFA is reg + value */
    JSCOPE_RULE_CFA_COMPUTED,   /* CFA is the expression's result */
    JSCOPE_RULE_ARGUMENTS,      /* `value` bytes of arguments are pushed */
    JSCOPE_RULE_TOGGLE_SIGNING, /* the return address has been signed, or authenticated */
    JSCOPE_RULE_TYPES
};

/* Stored up to `expression`, whose `size` bytes of DWARF come next. */
struct jscope_rule {
    uint32_t offset; /* from the frame's start; it holds from here on */
    int32_t value;   /* distances from the CFA are multiples of 4 */
    uint8_t type, reg;
    uint16_t size;
    const unsigned char *expression;
};

#define JSCOPE_RULE_SIZE 12u

struct jscope_frames {
    const struct jscope_cpu *cpu;
    const unsigned char *at, *rules_end, *end;
    uint64_t code_length;
    uint64_t frame_start, frame_end;
    uint32_t rule_offset;
};

/* Walks a record's frames, and the rules of the latest frame. Each gives false at the end, or where
 * the bytes are damaged; what comes out is always in order and inside the code. */
bool jscope_frames_open(struct jscope_frames *frames, const struct jitscope_record *record);
bool jscope_frames_next(struct jscope_frames *frames, struct jscope_frame *frame);
bool jscope_frames_next_rule(struct jscope_frames *frames, struct jscope_rule *rule);

#endif
