/* The list of all scopes in this copy of the library. Fork needs it to keep them consistent, exit
 * to flush them, and outside readers to find them. */
#ifndef JSCOPE_CORE_PROCESS_H
#define JSCOPE_CORE_PROCESS_H

#include "core/scope.h"

/* Call these without the scope's lock. */
int jscope_process_join(struct jitscope *scope);
void jscope_process_leave(struct jitscope *scope);

#endif
