/* A lock by which processes take turns at a shared file. Results are as in os.h. */
#ifndef JSCOPE_OS_LOCK_H
#define JSCOPE_OS_LOCK_H

#include "os/os.h"

#define JSCOPE_LOCK_PATIENCE 30u /* seconds */

struct jscope_file_lock {
    intptr_t handle;
    const char *path;
};

/* Waits for the lock that `path` stands for, which a process also lets go of by dying. The file
 * exists only while it is held, and `path` must last as long. Gives -ETIMEDOUT after
 * JSCOPE_LOCK_PATIENCE, since its holder may have been stopped. */
int jscope_file_lock(struct jscope_file_lock *lock, const char *path);
void jscope_file_unlock(struct jscope_file_lock *lock);

#endif
