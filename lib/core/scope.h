/* A scope, and what every part of the core does with one. */
#ifndef JSCOPE_CORE_SCOPE_H
#define JSCOPE_CORE_SCOPE_H

#include "core/output.h"
#include "os/os.h"
#include "registry/registry.h"

struct jitscope {
    _Atomic uint32_t wants; /* first, where the public header's inline test finds it */
    uint32_t generation;    /* of the process for which the outputs are open */
    struct jscope_mutex mutex;
    _Atomic uintptr_t owner; /* the thread that holds the mutex */
    atomic_uint waiters;     /* for it; closing waits until there are none */
    int saved_errno;         /* the owner's */
    int saved_cancel;        /* the owner's, while `defers_cancel` */
    bool defers_cancel;
    bool held_for_fork;
    bool exited; /* the flush at exit is done */

    struct jscope_heap heap;
    struct jscope_output *outputs;
    struct jscope_buf subscribers;      /* of struct jitscope_subscriber */
    struct jscope_describer *describer; /* scratch space for jitscope_add_code */

    uint32_t kept_detail; /* the host's option */
    uint32_t set_detail;  /* from JITSCOPE_DETAIL or jitscope_set_detail */
    char *dir;            /* where files go */
    char *log_path;
    bool log_to_stderr;
    atomic_uint complaints;
    void (*log)(void *context, int error, const char *message);
    void *log_context;
    const char *(*getenv)(void *context, const char *name);
    void *getenv_context;

    struct jitscope *next;
    struct jscope_opcodes *opcodes[JITSCOPE_MAX_TIERS + 1];
    struct jscope_pgo *pgo; /* NULL until first used */
    struct jscope_registry registry;
    struct jscope_live_scope live;
};

/* jscope_lock for a call that writes to the outputs: in a new child, it opens them again first. */
int jscope_lock_for_output(struct jitscope *scope);

/* NULL if the variable is unset or empty, or the program is set-id. */
const char *jscope_getenv(struct jitscope *scope, const char *name);

/* A copy of a path that keeps its meaning after chdir, for jscope_string_free; or NULL. */
char *jscope_path_new(struct jitscope *scope, const char *path);

/* The level that outputs get, and the wants that a level stands for. */
uint32_t jscope_output_detail(const struct jitscope *scope);
uint32_t jscope_detail_wants(uint32_t detail);
void jscope_update_wants(struct jitscope *scope);

/* Chooses where the log goes. */
int jscope_log_open(struct jitscope *scope);

/* Tells the log, with any control characters escaped, and returns `error`. Needs no lock. */
int jscope_log(struct jitscope *scope, int error, const char *format, ...) JSCOPE_PRINTF(3, 4);

/* The same for a mistake that the host may repeat without end; only the first few are told. */
int jscope_complain(struct jitscope *scope, int error, const char *format, ...) JSCOPE_PRINTF(3, 4);

/* Copies a public struct that starts with its size into ours, filling missing fields with zeros. */
int jscope_struct_read(void *ours, size_t size, const void *theirs);

/* False for a `size` that was never set. */
static inline bool jscope_struct_size_is_sane(uint32_t size)
{
    return size >= 8 && size <= 4096 && size % 4 == 0;
}

/* Copies ours to the caller's, as far as its size allows, and leaves that size alone. */
int jscope_struct_write(void *theirs, const void *ours, size_t size);

/* Under the lock: gives a reset and then the records that `what` names, and stops at an error. */
int jscope_replay(struct jitscope *scope, uint32_t what, jscope_change_fn *callback, void *context);

/* Under the lock: tells outputs and subscribers of a record. `old` is for a move, and `bytes` for
 * an add whose code is known to be readable. */
void jscope_notify(struct jitscope *scope, enum jitscope_event_type type,
                   const struct jscope_record *record, const struct jscope_record *old,
                   const void *bytes);

/* Ends a call that changed the registry, and unlocks. */
int jscope_commit(struct jitscope *scope, int result);

void jscope_counters_free(struct jitscope *scope);

/* The list of scopes, for fork, exit and outside readers. Call without the lock. */
int jscope_process_join(struct jitscope *scope);
void jscope_process_leave(struct jitscope *scope);

#endif
