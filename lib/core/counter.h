/* Counters. Their memory lasts until the scope closes, so an update may safely race a release. */
#ifndef JSCOPE_CORE_COUNTER_H
#define JSCOPE_CORE_COUNTER_H

#include "core/scope.h"

void jscope_counters_free(struct jitscope *scope);

#endif
