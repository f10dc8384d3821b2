#include "format/etw_payload.h"

#include <string.h>

#include "base/hash.h"
#include "base/utf8.h"

#define PAYLOAD_COMPILED 2u /* the address range of a method's ordinary code */
#define PAYLOAD_CUT "[cut]"

/* The longest character, which is an escaped byte, and then the mark and the NUL. */
#define PAYLOAD_TEXT_MARGIN (2 * (4 + sizeof PAYLOAD_CUT))

static void payload_put(struct jscope_etw_payload *payload, const void *data, size_t size)
{
    memcpy(payload->data + payload->size, data, size);
    payload->size += (uint32_t)size;
}

static void payload_put_u16(struct jscope_etw_payload *payload, uint32_t value)
{
    payload_put(payload, &(uint16_t){(uint16_t)value}, sizeof(uint16_t));
}

static void payload_put_ascii(struct jscope_etw_payload *payload, const char *text)
{
    for (; *text; text++)
        payload_put_u16(payload, (unsigned char)*text);
}

static void payload_put_point(struct jscope_etw_payload *payload, uint32_t point)
{
    if (point > 0xffff) {
        payload_put_u16(payload, 0xd800 + ((point - 0x10000) >> 10));
        point = 0xdc00 + (point & 0x3ff);
    }
    payload_put_u16(payload, point);
}

/* Control characters and invalid bytes become \xNN. Only a payload's last text can be long. */
static void payload_put_text(struct jscope_etw_payload *payload, const char *text)
{
    static const char digits[] = "0123456789abcdef";
    for (size_t left = strlen(text), step; left > 0; text += step, left -= step) {
        if (payload->size + PAYLOAD_TEXT_MARGIN > sizeof payload->data) {
            payload_put_ascii(payload, PAYLOAD_CUT);
            return;
        }
        uint32_t point = 0;
        step = jscope_utf8_decode(text, left, &point);
        if (step && !jscope_utf8_is_control(point)) {
            payload_put_point(payload, point);
        } else {
            unsigned char byte = (unsigned char)*text;
            payload_put_ascii(payload,
                              (char[]){'\\', 'x', digits[byte >> 4], digits[byte & 15], 0});
            step = 1;
        }
    }
}

static void payload_put_string(struct jscope_etw_payload *payload, const char *text)
{
    payload_put_text(payload, text);
    payload_put_u16(payload, 0);
}

uint64_t jscope_etw_source_id(const struct jitscope_record *record)
{
    return *record->file ? jscope_hash(0, record->file, strlen(record->file)) | 1 : 0;
}

void jscope_etw_put_context(struct jscope_etw_payload *payload, uintptr_t context)
{
    payload->size = 0;
    payload_put(payload, &context, sizeof context);
}

void jscope_etw_put_source(struct jscope_etw_payload *payload, uintptr_t context,
                           const struct jitscope_record *record)
{
    const uint64_t id = jscope_etw_source_id(record);
    const uint32_t flags = 0;
    payload->size = 0;
    payload_put(payload, &id, sizeof id);
    payload_put(payload, &context, sizeof context);
    payload_put(payload, &flags, sizeof flags);
    payload_put_string(payload, record->file);
}

/* The name leaves out the position, which readers add from the source. */
void jscope_etw_put_method(struct jscope_etw_payload *payload, uintptr_t context,
                           const struct jitscope_record *record)
{
    const uintptr_t start = (uintptr_t)record->start;
    const uint64_t source = jscope_etw_source_id(record);
    const uint32_t id = (uint32_t)record->id;
    const uint16_t flags = 0, range = PAYLOAD_COMPILED;
    jscope_etw_put_context(payload, context);
    payload_put(payload, &start, sizeof start);
    payload_put(payload, &record->length, sizeof record->length);
    payload_put(payload, &id, sizeof id);
    payload_put(payload, &flags, sizeof flags);
    payload_put(payload, &range, sizeof range);
    payload_put(payload, &source, sizeof source);
    payload_put(payload, &record->line, sizeof record->line);
    payload_put(payload, &record->column, sizeof record->column);
    if (*record->tier) {
        payload_put_text(payload, record->tier);
        payload_put_ascii(payload, ": ");
    }
    payload_put_string(payload, record->name);
}

void jscope_etw_put_counter(struct jscope_etw_payload *payload, const char *scope,
                            const struct jitscope_reading *reading)
{
    static const char *const kinds[] = {"gauge", "total", "distribution"};
    const char *texts[] = {scope,         reading->name, reading->display_name,
                           reading->tier, reading->unit, kinds[reading->kind]};
    const int64_t values[] = {reading->value, reading->sum, reading->min, reading->max,
                              reading->p50,   reading->p90, reading->p99};
    payload->size = 0;
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++)
        payload_put_string(payload, texts[i]);
    payload_put(payload, &reading->scale, sizeof reading->scale);
    payload_put(payload, values, sizeof values);
}

/* Each of these begins with its own size in 16 bits. */
struct jitscope_part jscope_etw_counter_traits(void)
{
    static const struct {
        uint16_t size;
        char name[sizeof "jitscope"];
    } traits = {sizeof traits.size + sizeof traits.name, "jitscope"};
    return (struct jitscope_part){&traits, traits.size};
}

/* A byte of tags, the event's name, and for each field its name and a byte for its type. */
#define PAYLOAD_TEXT(name) name "\0\x01"
#define PAYLOAD_INT64(name) name "\0\x09"
#define PAYLOAD_DOUBLE(name) name "\0\x0c"
/* clang-format off */
#define PAYLOAD_SCHEMA \
    "\0" "Counter\0" \
    PAYLOAD_TEXT("Scope") PAYLOAD_TEXT("Name") PAYLOAD_TEXT("DisplayName") \
    PAYLOAD_TEXT("Tier") PAYLOAD_TEXT("Unit") PAYLOAD_TEXT("Kind") PAYLOAD_DOUBLE("Scale") \
    PAYLOAD_INT64("Value") PAYLOAD_INT64("Sum") PAYLOAD_INT64("Min") PAYLOAD_INT64("Max") \
    PAYLOAD_INT64("P50") PAYLOAD_INT64("P90") PAYLOAD_INT64("P99")
/* clang-format on */

struct jitscope_part jscope_etw_counter_schema(void)
{
    static const struct {
        uint16_t size;
        char fields[sizeof PAYLOAD_SCHEMA];
    } schema = {sizeof schema.size + sizeof schema.fields - 1, PAYLOAD_SCHEMA};
    return (struct jitscope_part){&schema, schema.size};
}
