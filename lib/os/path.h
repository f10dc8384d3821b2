/* Paths that keep their meaning after chdir. Conventions are those of os.h. */
#ifndef JSCOPE_OS_PATH_H
#define JSCOPE_OS_PATH_H

#include "os/os.h"

/* Fills `folder`, of JSCOPE_PATH_MAX bytes, with what must come before `path` to make it absolute:
 * nothing, or the working folder and a separator. */
int jscope_os_path_prefix(const char *path, char *folder);

#endif
