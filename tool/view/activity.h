/* Says whose work a frame or a thread does: the program's, or that of some part of its runtime. */
#ifndef TOOL_VIEW_ACTIVITY_H
#define TOOL_VIEW_ACTIVITY_H

#include "model/profile.h"

enum frame_owner {
    OWNER_PROGRAM,
    OWNER_INTERPRETER,
    OWNER_RUNTIME, /* its builtins, stubs and native code */
    OWNER_GC,
    OWNER_COMPILER,
    OWNER_SYSTEM,  /* the C and C++ libraries, which work for whoever calls them */
    OWNER_LIBRARY, /* any other native code */
    OWNER_KERNEL,
    OWNER_WAITING,
    OWNER_CUT, /* the mark at the root of a stack that is not whole */
    OWNER_UNKNOWN
};

/* An enum frame_owner for each of the profile's frames. The caller frees them. */
uint8_t *activity_frame_owners(const struct profile *profile);

/* Whether a function of the program is neither of its runtime's library nor of a package. */
bool activity_is_users_own(const struct profile *profile, uint32_t frame);

/* ACTIVITY_GC or ACTIVITY_COMPILER for a thread that does nothing else, or else ACTIVITY_PROGRAM.
 */
enum activity activity_of_thread(const struct profile *profile,
                                 const struct profile_thread *thread);

#endif
