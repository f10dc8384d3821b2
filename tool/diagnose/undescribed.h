/* Tells of stacks that look whole, but went through JIT code with nothing to unwind it by. */
#ifndef TOOL_DIAGNOSE_UNDESCRIBED_H
#define TOOL_DIAGNOSE_UNDESCRIBED_H

#include "diagnose/diagnosis.h"

void explain_undescribed_frames(const struct diagnosis *diagnosis);

#endif
