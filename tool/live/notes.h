/* Finds the library's ELF notes in a file that a host has loaded. */
#ifndef TOOL_LIVE_NOTES_H
#define TOOL_LIVE_NOTES_H

#include "live/live.h"

/* Appends the address that each note points to. `base` is where the file's start is mapped. */
void live_find_notes(struct live_host *host, uint64_t base, live_addresses *anchors);

#endif
