/* One process's JIT code over time, merged from any number of dumps and maps.
 *
 * The newest load, move or unload that covers an address and is not later than the time decides.
 * If there is none, the last map line that covers the address does.
 *
 * Adding and finding may alternate. Loads, moves and unloads then cost in proportion to what was
 * added, but the first find after a new map line sorts all lines again. Not thread-safe. */
#ifndef TOOL_MODEL_CODE_H
#define TOOL_MODEL_CODE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "jitscope.h"
#include "model/names.h"

#define CODE_END_OF_TIME UINT64_MAX

#define CODE_FROM_MAP 0x1u       /* a line of a perf map, which has no time */
#define CODE_FROM_IMAGE 0x2u     /* a line of an image's offline map */
#define CODE_HAS_LINES 0x4u      /* it came with a line table, which may yet prove unusable */
#define CODE_HAS_NOTES 0x8u      /* it came with our detail record: tier, inlined calls, IR */
#define CODE_HAS_UNWINDING 0x10u /* it came with an unwinding record */
#define CODE_MOVED 0x20u         /* it was not loaded at this address, but moved there */

/* A frame with no machine code, such as an interpreted one, is recorded at a made-up address: one
 * that no process can have. Each line of a function is a piece of code there. */
#define CODE_MADE_UP_START (UINT64_C(1) << 62)
#define CODE_MADE_UP_LENGTH 2

/* The last made-up address is the innermost frame of a thread that was blocked. */
#define CODE_WAITING ((UINT64_C(1) << 63) - 1)

static inline bool code_address_is_made_up(uint64_t address)
{
    return address >> 62 == 1;
}

/* An .eh_frame whose relative pointers count as if it lay at `address`. */
struct code_unwinding {
    const uint8_t *eh_frame; /* NULL if there is none; untrusted and unaligned */
    size_t size;
    uint64_t address;
    const uint8_t *header; /* its .eh_frame_hdr, which counts as lying right after it */
    size_t header_size;
};

/* The parts of a piece of code that are costly to decode, and so are decoded on first use. */
struct code_detail {
    /* Source lines, inlined calls and IR, sorted and checked, with any bias removed. Query them
     * with format/detail.h. `strings` is never NULL. */
    struct jitscope_record record;
    const uint8_t *bytes; /* all of the code, or NULL */
    struct code_unwinding unwinding;
    bool defines_callees;       /* the row after each call is the position of its callee */
    const char *no_line_reason; /* why some addresses have no line, or NULL */
    void *memory;               /* freed with the detail */
};

struct code;

/* The file or process that code came from. A reader embeds this in its own state. */
struct code_origin {
    const char *path;
    uint32_t machine; /* an ELF machine, or 0 if unknown */
    /* Fills in what it knows. The record already has the code's range, name and position. */
    void (*decode)(struct code_origin *origin, const struct code *code, struct code_detail *detail);
    void (*close)(struct code_origin *origin);
    struct code_origin *next; /* in its table */
};

struct code {
    uint64_t start, length;
    uint64_t loaded;  /* 0 for a map line */
    const char *name; /* as the runtime wrote it */
    uint32_t flags;   /* CODE_* */
    uint32_t index;   /* for code_table_at; that of a map line changes when more is added */
    struct code_origin *origin; /* NULL for a map line */
    uint64_t place;             /* where the origin finds the detail; only it knows the meaning */
    struct code_detail *detail; /* private: use code_detail() */
};

enum code_event_type {
    CODE_LOAD,
    CODE_MOVE, /* arrival at a new address; the old range has its own CODE_UNLOAD */
    CODE_UNLOAD
};

struct code_event {
    uint64_t time, start, length;
    const struct code *code; /* NULL for an unload */
};

static inline enum code_event_type code_event_type(const struct code_event *event)
{
    return !event->code ? CODE_UNLOAD : event->code->flags & CODE_MOVED ? CODE_MOVE : CODE_LOAD;
}

struct code_hit {
    const struct code *code;  /* or NULL */
    const struct code *later; /* if no load covers the address yet, the first that will */
    bool unloaded;            /* there is no code because a dump says that it was unloaded */
    bool ambiguous;           /* only maps cover the address, and with more than one name */
    uint64_t from, until;     /* this address gives the same hit for from <= time <= until */
};

/* A file of code that was compiled ahead of time. */
struct code_image {
    const char *path, *signature;
    uint64_t base, length; /* each 0 if unknown */
    uint64_t loaded;       /* 0 if unknown */
};

/* Bytes that changed in code after it was loaded. */
struct code_patch {
    uint64_t time, start;
    const uint8_t *bytes;
    uint32_t length;
    uint32_t code; /* private: the index of its code */
};

struct code_table;

struct code_table *code_table_new(void);
void code_table_free(struct code_table *table);

/* ---- Filling. Texts are copied. A range that is empty or wraps round matches nothing. ---- */

/* The table closes the origin when it is freed. */
void code_table_adopt(struct code_table *table, struct code_origin *origin);

/* Reserves space for so many more loads, which saves copying as they come. */
void code_table_expect(struct code_table *table, size_t loads);

/* The caller may then set the result's flags, origin and place. */
struct code *code_table_load(struct code_table *table, uint64_t time, uint64_t start,
                             uint64_t length, const char *name, size_t name_length);

/* Unloads `old`, and gives its copy at `start`. */
struct code *code_table_move(struct code_table *table, uint64_t time, const struct code *old,
                             uint64_t start);
void code_table_unload(struct code_table *table, uint64_t time, uint64_t start, uint64_t length);

void code_table_patch(struct code_table *table, uint64_t time, uint64_t start, const void *bytes,
                      uint32_t length);

/* Lines that later ones hide entirely are forgotten, so this invalidates earlier hits on lines.
 * `flags` is CODE_FROM_MAP or CODE_FROM_IMAGE. */
void code_table_map_line(struct code_table *table, uint64_t start, uint64_t length,
                         const char *name, size_t name_length, uint32_t flags);

/* Forgets all that has no time, the map lines and the images of a perfinfo file, so that the maps
 * can be read again. */
void code_table_forget_maps(struct code_table *table);

void code_table_add_source(struct code_table *table, uint64_t time, const char *name,
                           const char *text, size_t length);
void code_table_add_image(struct code_table *table, const struct code_image *image);

/* ---- Asking. Results last as long as the table. ---- */

struct code_hit code_table_find(struct code_table *table, uint64_t address, uint64_t time);

/* All code: loads and moves in the order of their adding, then the map lines that still show. */
size_t code_table_count(struct code_table *table);
size_t code_table_load_count(const struct code_table *table); /* without the map lines */
const struct code *code_table_at(struct code_table *table, size_t index);

/* Loads, moves and unloads in order of time. */
const struct code_event *code_table_events(struct code_table *table, size_t *count);

/* Whether the code is one of this table's loads or moves. */
bool code_table_holds(const struct code_table *table, const struct code *code);

/* The patches that lie wholly in the code, in order of time. Valid until the next is added. */
const struct code_patch *code_table_patches(struct code_table *table, const struct code *code,
                                            size_t *count);

/* When the code's first byte was unloaded or replaced, or CODE_END_OF_TIME. */
uint64_t code_table_unloaded(struct code_table *table, const struct code *code);

/* The first of the list of adopted origins, or NULL. */
struct code_origin *code_table_origins(const struct code_table *table);

/* Visits, in address order, the disjoint ranges that have code at the end of time. With
 * `keep_unloaded`, unloads are ignored, so that each address has the last code that it held. */
typedef void code_range_fn(void *context, uint64_t start, uint64_t length, const struct code *code);
void code_table_flatten(struct code_table *table, bool keep_unloaded, code_range_fn *visit,
                        void *context);

/* The text that a source with no file had at a time, or else its first, followed by a NUL; or NULL.
 */
const char *code_table_source(struct code_table *table, const char *name, uint64_t time,
                              size_t *length);

const struct code_image *code_table_images(const struct code_table *table, size_t *count);

/* ---- One piece of code ---- */

/* Decoded at the first call. Never NULL. */
const struct code_detail *code_detail(const struct code *code);

/* A function that is active at an address, and the position in it. */
struct code_frame {
    const char *name; /* of an inlined callee; NULL for the code's own function */
    const char *file; /* "" if unknown */
    uint32_t line, column;
    const struct jitscope_call *definition; /* where the callee is defined, or NULL if not known */
};

/* Fills up to `capacity` > 0 frames, innermost first, and gives their number. The last is always
 * the code's own function, so with a capacity of 1 it has the line of the outermost call. */
size_t code_frames(const struct code *code, uint64_t address, struct code_frame *frames,
                   size_t capacity);

#endif
