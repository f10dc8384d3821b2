/* The parts of a scope that tools read from outside the running process; docs/attach.md says how.
 * The layout is the same on 32-bit and 64-bit hosts. Any change to it needs a new
 * JSCOPE_LIVE_VERSION. */
#ifndef JSCOPE_FORMAT_LIVE_H
#define JSCOPE_FORMAT_LIVE_H

#include <stdatomic.h>
#include <stdbool.h>

#include "format/detail.h"
#include "os/compiler.h"

#define JSCOPE_LIVE_NOTE_NAME "jitscope"
#define JSCOPE_LIVE_NOTE_TYPE 1u
#define JSCOPE_LIVE_MAGIC 0x65706f637374696au /* "jitscope" */
#define JSCOPE_LIVE_VERSION 1u
#define JSCOPE_LIVE_RING 4096u
#define JSCOPE_LIVE_BUCKETS 488u

/* Only the holder of the scope's lock writes these, so updating one needs no atomic add. */
typedef _Atomic uint64_t jscope_word JSCOPE_ALIGNED_8;

static inline uint64_t jscope_word_get(const jscope_word *word)
{
    return atomic_load_explicit((jscope_word *)word, memory_order_relaxed);
}

static inline void jscope_word_set(jscope_word *word, uint64_t value)
{
    atomic_store_explicit(word, value, memory_order_release);
}

static inline void jscope_word_add(jscope_word *word, uint64_t amount)
{
    jscope_word_set(word, jscope_word_get(word) + amount);
}

struct jscope_live_root {
    uint64_t magic;
    uint64_t version;
    jscope_word first_scope;
};

enum jscope_record_type {
    JSCOPE_RECORD_CODE = 1,
    JSCOPE_RECORD_SOURCE,
    JSCOPE_RECORD_IMAGE
};

/* One record, in a slot that never moves. Then come its label with a NUL, zeros up to a multiple of
 * 8, its payload, and zeros again:
 *
 *   type     label                      payload
 *   code     the name for perf          nothing, or a jscope_record_extra and a jscope_detail
 *   source   its name                   its text and a NUL; `start` is a hash, and `length` 1
 *   image    its path                   its signature and a NUL
 */
struct jscope_record {
    uint64_t start;
    uint64_t added; /* a time, unique in the scope, so also the slot's sequence number */
    /* Equal to `added` while the record is live, and then the time of its removal. A read that is
     * torn by the slot's reuse can therefore make a record seem dead, but never live. */
    jscope_word until;
    uint32_t length;
    uint32_t label_length;
    uint32_t payload_size;
    uint16_t type;          /* an enum jscope_record_type */
    uint16_t tier;          /* an index into the scope's tiers */
    _Atomic uint32_t check; /* jscope_record_check, or 0 while the slot holds no record */
    uint32_t link;          /* the library's own */
};

struct jscope_record_extra {
    uint64_t bytes; /* a second view of the code, or 0 */
    uint32_t spare;
    uint32_t reserved;
};

static inline uint64_t jscope_record_size(uint64_t label_length, uint64_t payload_size)
{
    return sizeof(struct jscope_record) + (label_length + 8) / 8 * 8 + (payload_size + 7) / 8 * 8;
}

static inline char *jscope_record_label(const struct jscope_record *record)
{
    return (char *)(record + 1);
}

static inline void *jscope_record_payload(const struct jscope_record *record)
{
    return (char *)record + jscope_record_size(record->label_length, 0);
}

/* The detail of a code record, or NULL. */
static inline const struct jscope_detail *jscope_record_detail(const struct jscope_record *record)
{
    const struct jscope_record_extra *extra = jscope_record_payload(record);
    return record->payload_size ? (const void *)(extra + 1) : NULL;
}

/* A checksum of the record's fields that never change. `address` is where the host has the record.
 * The result is never 0. */
uint32_t jscope_record_check(const struct jscope_record *record, uint64_t address, uint64_t salt);

/* Each fills a public struct, whose pointers lead into the record. Signal-safe. */
void jscope_record_view(const struct jscope_record *record, struct jitscope_record *view);
void jscope_record_view_source(const struct jscope_record *record, struct jitscope_source *source);
void jscope_record_view_image(const struct jscope_record *record, struct jitscope_image *image);

/* An array of `capacity` slots of `slot_size` bytes. The first `used` have been written. */
struct jscope_live_slab {
    jscope_word slots; /* 0 if this row is not in use */
    uint32_t slot_size;
    uint32_t capacity;
    _Atomic uint32_t used;
    uint32_t own[5]; /* the library's own */
};

/* The record at this address was added or removed at this time. */
struct jscope_live_change {
    jscope_word record;
    jscope_word time;
};

struct jscope_live_tier {
    char name[JITSCOPE_MAX_TIER_NAME + 1];
    jscope_word functions;
    jscope_word bytes;
};

enum jscope_live_total {
    JSCOPE_LIVE_ADDS,
    JSCOPE_LIVE_MOVES,
    JSCOPE_LIVE_REMOVALS,
    JSCOPE_LIVE_MEMORY,
    JSCOPE_LIVE_DROPPED,
    JSCOPE_LIVE_FAILED,
    JSCOPE_LIVE_TOTALS
};

struct jscope_live_scope {
    jscope_word magic; /* 0 once the scope has closed */
    uint64_t salt;     /* of its checksums; also tells it from a later scope at this address */
    jscope_word next_scope;
    uint32_t machine;        /* the ELF number of the CPU */
    _Atomic uint32_t detail; /* an enum jitscope_detail */
    char name[32];
    jscope_word slabs; /* an array of jscope_live_slab, which may move as it grows */
    jscope_word slab_count;
    jscope_word ring;    /* an array of JSCOPE_LIVE_RING jscope_live_change */
    jscope_word changes; /* so far; change n is at ring[n % JSCOPE_LIVE_RING] */
    jscope_word first_counter;
    _Alignas(8) jscope_word totals[JSCOPE_LIVE_TOTALS];
    jscope_word tier_count;
    struct jscope_live_tier tiers[JITSCOPE_MAX_TIERS + 1]; /* the first is for code with no tier */
};

/* Follows a jscope_live_scope in memory, from release 1.1 on. In an older host anything may lie
 * there, or nothing, so a reader checks `mark`. Each other word is 0, or the address of a part. */
struct jscope_live_annex {
    _Alignas(8) uint64_t mark; /* jscope_live_annex_mark of the scope's salt */
    jscope_word guest;         /* a jscope_live_guest */
    jscope_word events;
    jscope_word patches;
    jscope_word spare[4];
};

static inline uint64_t jscope_live_annex_mark(uint64_t salt)
{
    return salt ^ JSCOPE_LIVE_MAGIC;
}

enum jscope_counter_source {
    JSCOPE_COUNTER_UPDATED,
    JSCOPE_COUNTER_WATCHED,
    JSCOPE_COUNTER_POLLED
};

struct jscope_live_counter_info {
    char name[64];
    char display_name[64];
    char unit[16];
    double scale;
    uint64_t watch;
    uint32_t watch_size;
    uint16_t kind;   /* an enum jitscope_counter_kind */
    uint16_t source; /* an enum jscope_counter_source */
};

/* Counters form a list that only grows until the scope closes. */
struct jscope_live_counter {
    _Alignas(8) _Atomic int64_t value; /* for a distribution, the sum */
    jscope_word polled;
    jscope_word next_counter;
    jscope_word histogram; /* a jscope_live_histogram, for a distribution */
    jscope_word sequence;  /* odd while the counter is in use */
    uint64_t check;        /* jscope_hash of `info`, seeded with the scope's salt */
    struct jscope_live_counter_info info;
};

struct jscope_live_histogram {
    _Alignas(8) _Atomic int64_t min, max;
    _Alignas(8) jscope_word buckets[JSCOPE_LIVE_BUCKETS];
};

/* The bucket of a value below 2^63: one each up to 15, and then eight for each power of two. */
uint32_t jscope_live_bucket(uint64_t value);

/* Fills a reading that points into `counter`. `value` stands for the counter's own, since the
 * caller reads a watched variable; `histogram` is NULL unless it is a distribution. */
void jscope_live_reading(const struct jscope_live_counter *counter, int64_t value,
                         const struct jscope_live_histogram *histogram,
                         struct jitscope_reading *reading);

/* Calls `callback` with a reading of each built-in counter. */
void jscope_live_built_in(const struct jscope_live_scope *scope, jitscope_reading_fn *callback,
                          void *context);

#endif
