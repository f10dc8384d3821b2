/* Finds the guests that a host of the library has declared, and reads their tables. */
#ifndef TOOL_RUNTIME_GUEST_HOST_H
#define TOOL_RUNTIME_GUEST_HOST_H

#include "format/guest.h"
#include "linux/memory.h"
#include "live/live.h"

/* Replaces `guests` with the address of each, given those of the library's anchors. */
void guest_find_all(const struct memory *memory, const live_addresses *anchors,
                    live_addresses *guests);

/* False unless a sound one of our version is there. */
bool guest_read(const struct memory *memory, uint64_t address, struct jscope_live_guest *guest);

/* The value of a key, or 0. */
uint64_t guest_table_get(const struct memory *memory, const struct jscope_live_table *table,
                         uint64_t key);

#endif
