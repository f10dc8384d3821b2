/* Providers of Event Tracing for Windows. Elsewhere none can be registered. */
#ifndef JSCOPE_OS_ETW_H
#define JSCOPE_OS_ETW_H

#include "os/os.h"

/* These three have the layouts of GUID, EVENT_DESCRIPTOR and EVENT_DATA_DESCRIPTOR. */
struct jscope_etw_guid {
    uint32_t first;
    uint16_t second, third;
    uint8_t rest[8];
};

struct jscope_etw_event {
    uint16_t id;
    uint8_t version, channel, level, opcode;
    uint16_t task;
    uint64_t keywords;
};

struct jscope_etw_data {
    uint64_t address;
    uint32_t size;
    uint32_t type; /* 0 for payload */
};

/* Fill in the first fields, and keep it in place while it is registered. */
struct jscope_etw_provider {
    /* Called when a trace enables the provider or asks for its state: on any thread, and perhaps
     * inside jscope_etw_register. May be NULL. */
    void (*on_request)(void *context);
    void *context;
    const void *traits; /* of a provider whose events describe themselves, else NULL */
    uint32_t traits_size;

    uint64_t handle; /* 0 unless it is registered */
};

int jscope_etw_register(struct jscope_etw_provider *provider, const struct jscope_etw_guid *guid);

/* Waits for calls of `on_request` that are under way. Does nothing if it is not registered. */
void jscope_etw_unregister(struct jscope_etw_provider *provider);

/* Whether any trace takes the event. Makes no system call. */
bool jscope_etw_is_wanted(const struct jscope_etw_provider *provider,
                          const struct jscope_etw_event *event);

/* False if a trace lost the event, as it does while its buffers are full. */
bool jscope_etw_write(const struct jscope_etw_provider *provider,
                      const struct jscope_etw_event *event, struct jscope_etw_data *data,
                      uint32_t count);

#endif
