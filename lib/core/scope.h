/* A scope is the sum of its parts. The comment on each field names the file that looks after it;
 * scope.c puts them together and takes them apart. */
#ifndef JSCOPE_CORE_SCOPE_H
#define JSCOPE_CORE_SCOPE_H

#include "base/buf.h"
#include "core/lock.h"
#include "core/pieces.h"
#include "format/live_patches.h"
#include "registry/registry.h"

struct jitscope {
    _Atomic uint32_t wants; /* wants.c; first, where the public header's inline test finds it */
    uint32_t generation;    /* output.c: of the process for which the outputs are open */
    struct jscope_lock lock;

    /* These never change after opening. */
    struct jscope_heap heap;
    struct jscope_env env;
    char *dir; /* where files go */

    struct jscope_output *outputs;      /* output.c */
    struct jscope_buf subscribers;      /* event.c: of struct jitscope_subscriber */
    struct jscope_describer *describer; /* describe.c */
    struct jscope_pieces pieces;        /* pieces.c */
    uint32_t kept_detail;               /* wants.c: the level in the host's options */
    uint32_t set_detail;    /* wants.c: from JITSCOPE_DETAIL or jitscope_set_detail, or 0 */
    struct jitscope *next;  /* process.c */
    bool exited;            /* process.c: the flush at exit is done */
    struct jscope_pgo *pgo; /* pgo/state.c: NULL until it is first used */
    const struct jscope_pgo_hooks *pgo_hooks;
    atomic_bool wants_events;          /* wants.c */
    struct jscope_event_hooks *events; /* compiler_event.c: NULL until the first event */
    struct jscope_opcodes *opcodes[JITSCOPE_MAX_TIERS + 1]; /* tier.c */
    struct jscope_live_patches *patches;                    /* code.c: NULL until the first */
    struct jscope_guest *_Atomic guest; /* guest.c: NULL until it is first used */
    void (*guest_free)(struct jitscope *scope);

    struct jscope_log log;
    struct jscope_registry registry;
    struct jscope_live_scope live; /* what outside readers see */
    struct jscope_live_annex annex;
};

#endif
