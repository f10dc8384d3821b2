/* The payloads of ETW events: packed fields, and text in UTF-16.
 *
 * Those about code follow the manifest of Windows's Microsoft-JScript provider, since PerfView, WPA
 * and samply know it. A counter describes itself in the TraceLogging way, and needs no manifest. */
#ifndef JSCOPE_FORMAT_ETW_PAYLOAD_H
#define JSCOPE_FORMAT_ETW_PAYLOAD_H

#include "jitscope.h"

/* An event must stay under 64 KiB, with its header and any stack that Windows adds. */
#define JSCOPE_ETW_PAYLOAD_MAX 60000u

struct jscope_etw_payload {
    uint32_t size;
    unsigned char data[JSCOPE_ETW_PAYLOAD_MAX];
};

/* The same for every record of one file; 0 if the record has none. */
uint64_t jscope_etw_source_id(const struct jitscope_record *record);

/* Each replaces the payload. Readers match a method with its source by `context` and source id. */
void jscope_etw_put_context(struct jscope_etw_payload *payload, uintptr_t context);
void jscope_etw_put_source(struct jscope_etw_payload *payload, uintptr_t context,
                           const struct jitscope_record *record);
void jscope_etw_put_method(struct jscope_etw_payload *payload, uintptr_t context,
                           const struct jitscope_record *record);
void jscope_etw_put_counter(struct jscope_etw_payload *payload, const char *scope,
                            const struct jitscope_reading *reading);

/* The provider's name, and the names and types of a counter's fields. */
struct jitscope_part jscope_etw_counter_traits(void);
struct jitscope_part jscope_etw_counter_schema(void);

#endif
