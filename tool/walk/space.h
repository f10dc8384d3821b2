/* What lies at each executable address of a running process: a file, or generated code, which its
 * own jitdumps may describe. */
#ifndef TOOL_WALK_SPACE_H
#define TOOL_WALK_SPACE_H

#include "model/code.h"
#include "perfdata/records.h"
#include "runtime/reader.h"
#include "unwind/unwind.h"

struct space;

/* `parent` is the space that it is a fork of, or NULL. `natives` must outlive it. */
struct space *space_new(pid_t pid, const struct space *parent, uint64_t time,
                        struct native_set *natives);
void space_free(struct space *space);

/* False if the record only repeats what is known. */
bool space_map(struct space *space, const struct record_mmap *record);

/* The next address that is looked up in generated code first reads what the dumps have gained. */
void space_expire(struct space *space);

/* Forgets code that died before a time, once that is most of what is held. True if it did: all code
 * and unwinding tables that it gave before are then gone. */
bool space_shed(struct space *space, uint64_t time);

enum walk_owner space_owner(const struct space *space, uint64_t address);
const char *space_file(const struct space *space, uint64_t address, uint64_t *offset);

/* Gives the code there if this is the first time that it is located, and else NULL. */
const struct code *space_locate(struct space *space, uint64_t address, uint64_t time,
                                struct unwind_place *place);

/* What the process's dumps say of an address, or NULL. */
const struct code *space_code(struct space *space, uint64_t address, uint64_t time);

/* Whether any dump has been read. */
bool space_has_tables(const struct space *space);

/* The path by which we can open a file that the process has mapped. The caller frees it. */
char *space_reach(pid_t pid, const struct record_mmap *record);

#endif
