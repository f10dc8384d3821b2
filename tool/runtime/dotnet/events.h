/* The runtime's events about code, decoded and kept until they are due. Their fields are in
 * dotnet/runtime's src/coreclr/vm/ClrEtwAll.man. */
#ifndef TOOL_RUNTIME_DOTNET_EVENTS_H
#define TOOL_RUNTIME_DOTNET_EVENTS_H

#include "base/range_map.h"
#include "runtime/dotnet/assembly.h"
#include "runtime/dotnet/il_map.h"
#include "runtime/dotnet/nettrace.h"

/* Modules, compiled methods, their IL maps, and precompiled methods with their tokens. */
#define EVENT_KEYWORDS UINT64_C(0x6000020018)

#define PRECOMPILED_TIER "PreJIT"

/* In the order in which those of one time are applied. */
enum event_kind {
    EVENT_MODULE_LOAD,
    EVENT_METHOD_LOAD,
    EVENT_METHOD_UNLOAD,
    EVENT_MODULE_UNLOAD
};

struct event {
    struct range code; /* empty if only its start is known */
    enum event_kind kind;
    uint64_t time; /* 0 for what was there from the start */
    uint64_t thread, method_id, module_id;

    char *type, *name, *signature; /* a module's name is its path */
    uint32_t token;
    const char *tier;
    bool is_precompiled, is_dynamic, awaits_map;
    il_map map;
    uint8_t pdb_id[GUID_SIZE];
};

typedef VEC(struct event *) event_list;

/* Reads one session's stream. Zero is empty. */
struct event_decoder {
    event_list events;
    struct {
        uint64_t method_id, module_id;
        uint32_t token;
        il_map map;
    } next; /* what came ahead of a method's own event */
};

/* The `take` of a nettrace, whose context is a decoder. */
void event_decode(void *decoder, const struct nettrace_event *raw);
/* The runtime may end a burst between a method's event and its map. Gives the time up to which no
 * event waits for one. */
uint64_t event_decoder_whole_until(const struct event_decoder *decoder);
void event_decoder_free(struct event_decoder *decoder);

void event_free(void *event);

#endif
