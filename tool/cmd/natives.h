/* Lets the annotation builder read native files. */
#ifndef TOOL_CMD_NATIVES_H
#define TOOL_CMD_NATIVES_H

#include "annotate/annotation.h"

extern const struct annotation_natives annotation_natives;

#endif
