/* Names the methods that samples meet, from the runtime's events.
 *
 * The runtime sends its events a tenth of a second late, and the rundown of what it already has may
 * take seconds. So a sample only notes where it was. A method is logged once both a sample and its
 * event have come, with the time of its load. An unload is logged with its own time too, so the
 * samples that were taken meanwhile in reused memory get the right names in the end. */
#ifndef TOOL_RUNTIME_DOTNET_METHODS_H
#define TOOL_RUNTIME_DOTNET_METHODS_H

#include "runtime/dotnet/events.h"
#include "runtime/dotnet/images.h"

struct methods;

struct methods *methods_new(struct images *images);
void methods_free(struct methods *methods);

/* The sample in hand has a frame at this address. True if a method is known there. */
bool methods_meet(struct methods *methods, uint64_t address);

/* Takes over the events up to a time, and leaves the others in the list. */
void methods_apply(struct methods *methods, event_list *events, uint64_t time);

/* Events were lost from this time on, so no dynamic method can be trusted to be there still. */
void methods_lose_track(struct methods *methods, uint64_t time);

#endif
