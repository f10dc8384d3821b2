/* The images that .NET compiles ahead of time, and their maps, `STEM.ni.r2rmap`. */
#ifndef TOOL_RUNTIME_DOTNET_READY_TO_RUN_H
#define TOOL_RUNTIME_DOTNET_READY_TO_RUN_H

#include "jitfiles/offline.h"

extern const struct offline_format dotnet_images;

#endif
