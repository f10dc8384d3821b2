#include "runtime/dotnet/events.h"

#include <stdlib.h>

#include "base/number.h"

enum {
    LIVE_METHOD_DETAILS = 72,
    LIVE_METHOD_LOAD = 143,
    LIVE_METHOD_UNLOAD = 144,
    LIVE_MODULE_LOAD = 152,
    LIVE_MODULE_UNLOAD = 153,
    LIVE_PRECOMPILED_METHOD = 159,
    LIVE_IL_MAP = 190,
    RUNDOWN_METHOD = 144,
    RUNDOWN_IL_MAP = 150,
    RUNDOWN_MODULE = 154
};

enum {
    METHOD_IS_DYNAMIC = 0x01,
    METHOD_IS_COMPILED = 0x08,
    METHOD_IS_HELPER = 0x10,
    METHOD_TIER_SHIFT = 7,
    CUT_MAP_COUNT = 7000, /* the runtime cuts a map here */
    MOST_INTERLEAVED = 1024
};

static const char *const tiers[8] = {
    "Unknown",        "MinOptJitted",      "Optimized",        "QuickJitted",
    "OptimizedTier1", "OptimizedTier1OSR", "InstrumentedTier", "InstrumentedTierOptimized"};

void event_free(void *item)
{
    struct event *event = item;
    free(event->type);
    free(event->name);
    free(event->signature);
    free(event->map.items);
    free(event);
}

static struct event *new_event(enum event_kind kind, const struct nettrace_event *raw)
{
    struct event *event = xmalloc(sizeof *event);
    *event = (struct event){.kind = kind, .time = raw->time, .thread = raw->thread};
    return event;
}

static void keep_if(bool is_sound, struct event_decoder *decoder, struct event *event)
{
    if (is_sound)
        *vec_push(&decoder->events) = event;
    else
        event_free(event);
}

static void take_names(struct event *event, struct bytes *in)
{
    event->type = nettrace_text(in);
    event->name = nettrace_text(in);
    event->signature = nettrace_text(in);
}

static void decode_module(struct event_decoder *decoder, const struct nettrace_event *raw,
                          enum event_kind kind)
{
    struct bytes in = raw->payload;
    struct event *event = new_event(kind, raw);
    event->module_id = bytes_u64(&in);
    bytes_take(&in, 16);
    event->name = nettrace_text(&in);
    free(nettrace_text(&in));
    struct bytes id = bytes_part(in, 2, GUID_SIZE);
    if (!id.failed)
        memcpy(event->pdb_id, id.data, GUID_SIZE);
    if (raw->provider == PROVIDER_RUNDOWN)
        event->time = 0;
    keep_if(!id.failed, decoder, event);
}

static void decode_method(struct event_decoder *decoder, const struct nettrace_event *raw,
                          enum event_kind kind)
{
    struct bytes in = raw->payload;
    struct event *event = new_event(kind, raw);
    event->method_id = bytes_u64(&in);
    event->module_id = bytes_u64(&in);
    event->code.start = bytes_u64(&in);
    uint32_t size = bytes_u32(&in);
    event->code.end = event->code.start + size;
    event->token = bytes_u32(&in);
    uint32_t flags = bytes_u32(&in);
    take_names(event, &in);
    event->is_dynamic = flags & METHOD_IS_DYNAMIC;
    event->is_precompiled = !(flags & METHOD_IS_COMPILED);
    event->tier = event->is_precompiled ? PRECOMPILED_TIER : tiers[flags >> METHOD_TIER_SHIFT & 7];
    if (raw->provider == PROVIDER_RUNDOWN) {
        /* A dynamic method may have replaced another just before. The runtime's stubs stay. */
        if (!event->is_dynamic || strncmp(event->name, "IL_STUB_", 8) == 0)
            event->time = 0;
        if (decoder->next.method_id == event->method_id)
            event->map = decoder->next.map;
        else
            free(decoder->next.map.items);
        decoder->next.map = (il_map){0};
    } else {
        event->awaits_map =
            kind == EVENT_METHOD_LOAD && !event->is_dynamic && !event->is_precompiled;
    }
    keep_if(!in.failed && !(flags & METHOD_IS_HELPER) && event->code.start < event->code.end &&
                size <= LONGEST_METHOD,
            decoder, event);
}

static void decode_details(struct event_decoder *decoder, struct bytes in)
{
    decoder->next.method_id = bytes_u64(&in);
    bytes_u64(&in);
    decoder->next.token = bytes_u32(&in);
    bytes_u32(&in);
    decoder->next.module_id = bytes_u64(&in); /* for a generic method, maybe its arguments' */
}

static void decode_precompiled(struct event_decoder *decoder, const struct nettrace_event *raw)
{
    struct bytes in = raw->payload;
    struct event *event = new_event(EVENT_METHOD_LOAD, raw);
    event->method_id = bytes_u64(&in);
    take_names(event, &in);
    event->code.start = event->code.end = bytes_u64(&in);
    event->is_precompiled = true;
    event->tier = PRECOMPILED_TIER;
    if (decoder->next.method_id == event->method_id) {
        event->token = decoder->next.token;
        event->module_id = decoder->next.module_id;
    }
    keep_if(event->code.start != 0, decoder, event); /* 0 if the image has no code for it */
}

/* A live map follows its method's event, on the same thread. */
static il_map *place_for_live_map(struct event_decoder *decoder, uint64_t thread,
                                  uint64_t method_id)
{
    const event_list *events = &decoder->events;
    for (size_t back = 1; back <= events->count && back <= MOST_INTERLEAVED; back++) {
        struct event *event = events->items[events->count - back];
        if (event->thread != thread)
            continue;
        event->awaits_map = false;
        return event->method_id == method_id && !event->is_dynamic ? &event->map : NULL;
    }
    return NULL;
}

static void decode_map(struct event_decoder *decoder, const struct nettrace_event *raw)
{
    struct bytes in = raw->payload;
    uint64_t method_id = bytes_u64(&in);
    bytes_take(&in, 9);
    uint16_t count = bytes_u16(&in);
    struct bytes il = bytes_take(&in, 4U * count), native = bytes_take(&in, 4U * count);
    il_map *map = raw->provider == PROVIDER_RUNDOWN
                      ? &decoder->next.map
                      : place_for_live_map(decoder, raw->thread, method_id);
    if (!map || in.failed || count == 0)
        return;
    decoder->next.method_id = method_id;
    /* Part of a map would stretch its entries over those that are missing. */
    bool is_part = count >= CUT_MAP_COUNT || map->count;
    free(map->items);
    *map = (il_map){.count = is_part ? 1 : count};
    map->items = xcalloc(map->capacity = map->count, sizeof *map->items);
    for (size_t i = 0; i < map->count; i++)
        map->items[i] =
            (struct il_entry){bytes_u32(&native), is_part ? -1 : (int32_t)bytes_u32(&il)};
}

void event_decode(void *decoder, const struct nettrace_event *raw)
{
    bool is_live = raw->provider == PROVIDER_RUNTIME;
    if (raw->id == (is_live ? LIVE_METHOD_LOAD : RUNDOWN_METHOD))
        decode_method(decoder, raw, EVENT_METHOD_LOAD);
    else if (raw->id == (is_live ? LIVE_IL_MAP : RUNDOWN_IL_MAP))
        decode_map(decoder, raw);
    else if (raw->id == (is_live ? LIVE_MODULE_LOAD : RUNDOWN_MODULE))
        decode_module(decoder, raw, EVENT_MODULE_LOAD);
    else if (is_live && raw->id == LIVE_METHOD_UNLOAD)
        decode_method(decoder, raw, EVENT_METHOD_UNLOAD);
    else if (is_live && raw->id == LIVE_MODULE_UNLOAD)
        decode_module(decoder, raw, EVENT_MODULE_UNLOAD);
    else if (is_live && raw->id == LIVE_METHOD_DETAILS)
        decode_details(decoder, raw->payload);
    else if (is_live && raw->id == LIVE_PRECOMPILED_METHOD)
        decode_precompiled(decoder, raw);
}

uint64_t event_decoder_whole_until(const struct event_decoder *decoder)
{
    uint64_t until = UINT64_MAX;
    for (size_t i = 0; i < decoder->events.count; i++)
        if (decoder->events.items[i]->awaits_map)
            until = number_min(until, decoder->events.items[i]->time - 1);
    return until;
}

void event_decoder_free(struct event_decoder *decoder)
{
    for (size_t i = 0; i < decoder->events.count; i++)
        event_free(decoder->events.items[i]);
    free(decoder->events.items);
    free(decoder->next.map.items);
}
