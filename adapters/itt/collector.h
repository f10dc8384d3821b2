/* What the parts of the collector share. */
#ifndef ADAPTERS_ITT_COLLECTOR_H
#define ADAPTERS_ITT_COLLECTOR_H

#include <stdbool.h>

#include <jitscope.h>

#include "api.h"

/* Code as one event describes it: a piece of a method, or a call that was inlined into one. */
struct region {
    uintptr_t sender; /* each module of the host counts its ids by itself */
    uint32_t id, parent;
    uintptr_t start;
    uint32_t length, line_count;
    const char *name, *file;
    const struct itt_line *lines;

    struct region *inlined; /* of a piece: its calls at any depth, each after its caller */
    struct region *next;    /* in that list, among a method's pieces, or among the waiting calls */
    struct region *caller;  /* of an inlined call */
    uint32_t call;          /* its number in the notes being made */
};

/* The region of a piece that is innermost at an address. */
struct region *piece_innermost(struct region *piece, uintptr_t address);
void piece_report(struct jitscope *scope, struct region *piece);

/* The live methods. These need the collector's lock, and give false if they drop the event. */
bool methods_load(struct jitscope *scope, const struct region *event);
bool methods_inline(struct jitscope *scope, const struct region *event);
bool methods_update(struct jitscope *scope, const void *address);
bool methods_unload(struct jitscope *scope, const struct region *event);

#endif
