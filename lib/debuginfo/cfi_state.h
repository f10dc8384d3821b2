/* The steps of converting CFI. Frame notes and .eh_frame programs are both run as instructions that
 * change a jscope_cfi_state, and a writer stores each change as a rule. So no unwinder ever sees
 * the host's own bytes, apart from expressions that have been checked. */
#ifndef JSCOPE_DEBUGINFO_CFI_STATE_H
#define JSCOPE_DEBUGINFO_CFI_STATE_H

#include "debuginfo/cfi.h"
#include "debuginfo/frames.h"

#define JSCOPE_CFI_SLOTS 64
#define JSCOPE_CFI_MAX_SIZE (64u << 20) /* of one entry's `unwind` bytes */

struct jscope_cfi_state {
    struct jscope_rule cfa; /* of type JSCOPE_RULE_SAME while it is undefined */
    int32_t arguments;
    bool is_signed;
    uint64_t used; /* the slots that hold a rule; the other registers are unchanged */
    struct jscope_rule slots[JSCOPE_CFI_SLOTS];
};

/* The slot of a register that unwinders restore, or -1. */
int jscope_cfi_slot(const struct jscope_cpu *cpu, uint64_t reg);

void jscope_cfi_state_clear(struct jscope_cfi_state *state);
void jscope_cfi_state_enter(struct jscope_cfi_state *state, const struct jscope_cpu *cpu);
void jscope_cfi_state_copy(struct jscope_cfi_state *to, const struct jscope_cfi_state *from);
void jscope_cfi_state_set(struct jscope_cfi_state *state, int slot, struct jscope_rule rule);

/* Writes one range's `unwind` bytes. Offsets are those of the whole code. */
struct jscope_cfi_writer {
    struct jscope_buf *out;
    const struct jscope_cpu *cpu;
    const struct jscope_cfi_range *range;
    size_t first_at, frame_at;
    uint64_t from, to; /* the part of the current frame that lies in the range */
    struct jscope_frame frame;
    struct jscope_cfi_state written;
};

void jscope_cfi_writer_open(struct jscope_cfi_writer *writer, struct jscope_buf *out,
                            const struct jscope_cpu *cpu, const struct jscope_cfi_range *range);

/* Starts a frame, which must overlap the range. Its handlers are absolute. */
void jscope_cfi_frame_begin(struct jscope_cfi_writer *writer, const struct jscope_frame *frame);

/* Says that `state` holds from `from` up to `to`. */
void jscope_cfi_frame_row(struct jscope_cfi_writer *writer, const struct jscope_cfi_state *state,
                          uint64_t from, uint64_t to);
void jscope_cfi_frame_end(struct jscope_cfi_writer *writer);

/* Gives `error`, or an error of its own. After either, all that it wrote has been removed again. */
int jscope_cfi_writer_close(struct jscope_cfi_writer *writer, int error,
                            struct jscope_reason *reason);

/* The FDEs of the latest table, which the functions of a module share. */
struct jscope_eh_index {
    const void *eh_frame; /* NULL if there is none */
    size_t size;
    uint64_t shift;
    struct jscope_buf fdes;
    const char *fault;
    const unsigned char *faulty_record;
};

/* Each of these reads one kind of input, into a writer whose range is the whole code. */
int jscope_cfi_read_notes(struct jscope_cfi_writer *writer, const struct jscope_frame_note *notes,
                          size_t count, struct jscope_reason *reason);
int jscope_cfi_read_eh_frame(struct jscope_cfi_writer *writer, struct jscope_eh_index *index,
                             const struct jscope_cfi_source *source, struct jscope_reason *reason);

/* Cuts the `unwind` bytes of the whole code into those of its named ranges, and remembers where the
 * last range ended. */
struct jscope_cfi_slicer {
    struct jscope_buf whole;
    struct jscope_frames frames;
    struct jscope_frame frame;
    struct jscope_rule rule; /* the next one to apply to `state` */
    bool has_frame, has_rule;
    uint64_t at; /* from where `state` holds */
    struct jscope_cfi_state state;
};

void jscope_cfi_slicer_start(struct jscope_cfi_slicer *slicer, uint64_t code_length);
int jscope_cfi_slice(struct jscope_cfi_slicer *slicer, struct jscope_cfi_writer *writer,
                     struct jscope_reason *reason);

struct jscope_cfi_cache {
    struct jscope_eh_index index;
    struct jscope_cfi_slicer slicer;
};

void jscope_cfi_cache_init(struct jscope_cfi_cache *cache, const struct jscope_heap *heap);

/* It can be used again afterwards. */
void jscope_cfi_cache_free(struct jscope_cfi_cache *cache);

/* jscope_cfi_put for any CPU, without the limits of Windows. */
int jscope_cfi_convert(struct jscope_buf *out, const struct jscope_cpu *cpu,
                       struct jscope_cfi_cache *cache, const struct jscope_cfi_source *source,
                       const struct jscope_cfi_range *range, struct jscope_reason *reason);

#endif
