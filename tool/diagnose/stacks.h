/* Tells why stacks stop before their outermost frame, which makes total times too low. */
#ifndef TOOL_DIAGNOSE_STACKS_H
#define TOOL_DIAGNOSE_STACKS_H

#include "diagnose/diagnosis.h"

void explain_stacks(const struct diagnosis *diagnosis);

#endif
