/* Tells why samples have no name or no line, or a doubtful name, and what to do about it. */
#ifndef TOOL_DIAGNOSE_NAMES_H
#define TOOL_DIAGNOSE_NAMES_H

#include "diagnose/diagnosis.h"

void explain_names(const struct diagnosis *diagnosis);

#endif
