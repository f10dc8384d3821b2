/* Says what an address of a process held at some time: JIT code, part of a file, or neither. Times
 * are on the clock of the process's code. */
#ifndef TOOL_RESOLVE_LOCATOR_H
#define TOOL_RESOLVE_LOCATOR_H

#include "model/mappings.h"
#include "native/native.h"
#include "resolve/processes.h"
#include "resolve/source.h"

/* Why a frame has no name, or a doubtful one. */
enum cause {
    CAUSE_NONE,
    CAUSE_AMBIGUOUS,  /* a map gives the address several names */
    CAUSE_UNREPORTED, /* no dump or map ever covers it */
    CAUSE_TOO_EARLY,  /* a dump covers it only later */
    CAUSE_UNLOADED,
    CAUSE_UNMAPPED,
    CAUSE_NATIVE, /* its file has no symbol for it */
    CAUSE_KERNEL,
    CAUSE_GUEST /* it is in a virtual machine */
};

struct location {
    const struct code *code; /* or NULL */
    uint32_t file;           /* or MAPPING_ANONYMOUS */
    uint64_t offset;         /* in the file */
    enum cause cause;
    struct validity validity;
};

struct locator;

/* Keeps the pointers. */
struct locator *locator_new(const struct recording_source *source,
                            const struct processes *processes);
void locator_free(struct locator *locator);

/* Applies a mapping or a fork, after processes_follow has seen it. */
void locator_apply(struct locator *locator, const struct queued_change *queued);

/* Code that is known in another way than from side files. It wins over theirs. The table is NULL
 * unless `make` has been true. */
struct code_table *locator_given_code(struct locator *locator, uint32_t process, bool make);

/* A number that is never 0, belongs to this process alone, and changes whenever one of its
 * addresses may resolve differently. */
uint64_t locator_generation(struct locator *locator, uint32_t process);

/* Call it when the process's code has changed. */
void locator_invalidate(struct locator *locator, uint32_t process);

/* A sample's time, on the clock of the process's code. */
uint64_t locator_code_time(const struct locator *locator, uint32_t process, uint64_t time);

struct location locator_find(struct locator *locator, uint32_t process, uint64_t address,
                             uint64_t time);

/* Of a location's file. */
const char *locator_path(const struct locator *locator, uint32_t file);
struct native_image *locator_image(struct locator *locator, uint32_t file);

struct native_image *locator_kernel(struct locator *locator);

#endif
