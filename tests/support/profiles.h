/* A small program whose profile is known, and what the tests of profiles share. */
#ifndef TESTS_SUPPORT_PROFILES_H
#define TESTS_SUPPORT_PROFILES_H

#include "jitscope.h"

/* Made-up code, which no output of these tests reads. */
static inline const void *profiles_code(uintptr_t number)
{
    return (const void *)(0x100000 + number * 0x100);
}

/* Gets a profile of hash 1 with two counters and one site of each kind, or NULL. */
struct jitscope_profile *profiles_get(struct jitscope *scope, const char *name);

/* Also reports code of that number, and binds it. */
struct jitscope_profile *profiles_compile(struct jitscope *scope, const char *name,
                                          uintptr_t number);

void profiles_record(struct jitscope_profile *profile, enum jitscope_site_kind kind, uint64_t value,
                     unsigned times);

/* Adds one run of this to the scope, and gives the first error:
 *
 *   main    counts 3 and 7; calls foo 7 times, bar 3 and native code 2; sees 8 five times, 4096
 * twice foo     counts 7 and 0; moves after its first 4 calls bar     counts 3 and 0; takes the
 * address that foo left
 */
int profiles_run_sample(struct jitscope *scope);

#endif
