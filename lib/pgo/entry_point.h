/* Maps the address that a call goes to, to the function that it enters.
 *
 * A call site counts entry points, not addresses. An entry point belongs to one function until the
 * scope closes, and its address follows the code. So no site has to be updated when code moves or
 * an address is reused. A function reuses its dead entry points, so recompiling it takes no more
 * memory. */
#ifndef JSCOPE_PGO_ENTRY_POINT_H
#define JSCOPE_PGO_ENTRY_POINT_H

#include "base/map.h"
#include "jitscope.h"

#define JSCOPE_ENTRY_DEAD UINT64_C(0x9b5e3c1fd2a74681) /* no machine has this address */

struct jscope_entry_point {
    _Alignas(8) _Atomic uint64_t address;
    struct jitscope_profile *profile;
    struct jscope_entry_list *list;
    uint64_t code;                       /* the id of the record in which it lies */
    uint64_t order;                      /* of its binding */
    struct jscope_entry_point *next;     /* in the same code, or among the dead of its list */
    struct jscope_entry_point *previous; /* in the same code */
    struct jscope_entry_point *sibling;  /* in the same list */
};

/* The entry points of one function. */
struct jscope_entry_list {
    struct jscope_entry_point *all, *dead;
};

/* The live entry points of a scope. */
struct jscope_entry_points {
    struct jscope_map by_address;
    struct jscope_map by_code; /* the first in each record */
    uint64_t bindings;
};

/* Takes no lock. NULL if the address is bound to nothing. */
const struct jscope_entry_point *jscope_entry_points_peek(const struct jscope_entry_points *entries,
                                                          uint64_t address);

/* The rest runs under the scope's lock. */
void jscope_entry_points_init(struct jscope_entry_points *entries, const struct jscope_heap *heap);
void jscope_entry_points_free(struct jscope_entry_points *entries);
int jscope_entry_points_bind(struct jscope_entry_points *entries, struct jitscope_profile *profile,
                             struct jscope_entry_list *list, uint64_t code, uint64_t address);
void jscope_entry_points_move(struct jscope_entry_points *entries,
                              const struct jitscope_record *from, const struct jitscope_record *to);
void jscope_entry_points_remove(struct jscope_entry_points *entries, uint64_t code);

/* The address of the live entry that was bound last, or 0. */
uint64_t jscope_entry_list_latest(const struct jscope_entry_list *list);
void jscope_entry_list_free(struct jscope_entry_list *list, const struct jscope_heap *heap);

#endif
