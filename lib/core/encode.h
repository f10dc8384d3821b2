/* What describe.c, which checks the notes and splits the code, shares with describe_range.c, which
 * encodes each range. */
#ifndef JSCOPE_CORE_ENCODE_H
#define JSCOPE_CORE_ENCODE_H

#include "core/describe.h"
#include "core/notes.h"
#include "debuginfo/cfi_state.h"

enum {
    ENCODE_FILE_CACHE = 8
};

/* Kept between reports, so that they need not allocate. */
struct jscope_describer {
    struct jscope_buf sorted[JSCOPE_NOTES_CALLS], label, payload, strings;
    /* For a range: its inlined rows, the calls that they need, and each call's number there. */
    struct jscope_buf inlined, needed, numbers;
    struct jscope_cfi_cache frames;
};

struct describe_table {
    const unsigned char *rows;
    uint32_t count;
    uint32_t next;  /* the first row that no entry has reached yet */
    bool is_strict; /* no two rows have one offset */
};

struct describe_job {
    struct jitscope *scope;
    struct jscope_describer *space;
    const struct jitscope_code *code;
    struct describe_table tables[JSCOPE_NOTES_TABLES];
    const char *texts; /* of the notes */
    uint32_t tier;
    bool frames_refused;
    int error;
    struct jscope_reason *reason;
    struct {
        uint32_t from, to;
    } cache[ENCODE_FILE_CACHE]; /* files that the entry's strings hold already */
};

static inline void describe_fail(struct describe_job *job, int error, const char *problem)
{
    if (job->error == 0)
        job->error = jscope_reason_set(job->reason, error, "%s", problem);
}

static inline uint32_t describe_offset(const void *rows, size_t size, size_t index)
{
    return *(const uint32_t *)(const void *)((const char *)rows + index * size);
}

static inline bool describe_is_before(const void *a, const void *b)
{
    return *(const uint32_t *)a < *(const uint32_t *)b;
}

static inline const char *describe_text(const struct describe_job *job, uint32_t offset)
{
    return offset ? job->texts + offset : "";
}

void jscope_entry_label(struct jscope_entry *entry, const char *label, size_t length);

/* Gives an entry that has only its name a label and a payload, if there is anything for them. */
void jscope_describe_range(struct describe_job *job, const struct jscope_cfi_range *range,
                           bool is_range, struct jscope_entry *entry);

#endif
