/* The program's view: stacks of the functions of the user's language.
 *
 * Builtins, stubs, the interpreter, the C library and the kernel count as their caller's own time.
 * A call into another native library keeps one frame. Collection and compilation become the frames
 * [gc] and [compiler], and what the runtime does outside any function becomes [runtime]. */
#ifndef TOOL_VIEW_PROGRAM_H
#define TOOL_VIEW_PROGRAM_H

#include "model/profile.h"

enum program_scope {
    PROGRAM_NOWHERE,
    PROGRAM_WHERE_READ, /* elsewhere a builtin may hide the function that called it */
    PROGRAM_EVERYWHERE  /* in each process that has generated code */
};

/* Sets every sample's activity, and gives the samples in scope the program's stacks. The stacks
 * that they had stay in the profile. */
void program_view(struct profile *profile, enum program_scope scope);

/* Gives the samples' frames one symbol for each function, named as in "fib (/srv/a.js:3:5)". */
void program_merge_tiers(struct profile *profile);

#endif
