/* Encodes one entry of the registry: its label, and its share of the notes as a payload. The notes
 * have been checked and sorted. */
#ifndef JSCOPE_CORE_ENCODE_H
#define JSCOPE_CORE_ENCODE_H

#include "core/notes.h"
#include "core/scope.h"
#include "debuginfo/cfi_state.h"

/* What becomes one record. Valid only until the next entry is encoded. */
struct jscope_entry {
    uint64_t start;
    uint32_t length;
    uint32_t tier;
    const void *bytes; /* NULL unless they are known to be readable */
    const char *label;
    size_t label_length;
    bool label_is_cut;            /* the label's last bytes give way to a mark */
    struct jitscope_part payload; /* for its record; may be empty */
};

/* Gives an entry a plain name as its label. */
void jscope_entry_name(struct jscope_entry *entry, const char *name);

/* Writes the mark over the end of a label that was cut. */
void jscope_entry_mark_cut(char *label, size_t length);

/* The encoder's buffers. */
struct jscope_encoder {
    struct jscope_buf label, payload, strings;
    /* For a named range: its inlined rows, the calls that they need, and their new numbers. */
    struct jscope_buf inlined, needed, numbers;
    struct jscope_cfi_cache frames;
};

void jscope_encoder_init(struct jscope_encoder *encoder, const struct jscope_heap *heap);
void jscope_encoder_free(struct jscope_encoder *encoder);

/* One table of notes, sorted by offset. */
struct jscope_note_rows {
    const unsigned char *rows;
    uint32_t count;
    uint32_t next;  /* the first row that no entry has reached yet */
    bool is_strict; /* no two rows have the same offset */
};

#define JSCOPE_ENCODE_FILES 8

/* One jitscope_code, while its entries are encoded in address order. */
struct jscope_encoding {
    struct jitscope *scope;
    struct jscope_encoder *encoder;
    const struct jitscope_code *code;
    struct jscope_note_rows tables[JSCOPE_NOTES_TABLES];
    const char *texts; /* the strings of the notes */
    uint32_t tier;
    bool frames_refused;
    int error; /* the first one, which `reason` explains */
    struct jscope_reason *reason;
    /* File names that this entry has copied: their offsets in `texts`, and in its strings. */
    struct {
        uint32_t from, to;
    } files[JSCOPE_ENCODE_FILES];
};

static inline void jscope_encoding_fail(struct jscope_encoding *job, int error, const char *problem)
{
    if (job->error == 0)
        job->error = jscope_reason_set(job->reason, error, "%s", problem);
}

static inline const char *jscope_encoding_text(const struct jscope_encoding *job, uint32_t offset)
{
    return offset ? job->texts + offset : "";
}

/* Takes an entry that has only its name, and adds the label and the payload, if it needs them.
 * `is_range` says that the name is that of a named range, not of the whole code. */
void jscope_encode_entry(struct jscope_encoding *job, const struct jscope_cfi_range *range,
                         bool is_range, struct jscope_entry *entry);

#endif
