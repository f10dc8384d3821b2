/* The extension record that holds a compiler event. */
#include "format/compiler_event.h"
#include "jitfiles/jitdump_file.h"

#define FIELD(name) (body + offsetof(struct jscope_stored_event, name))

bool dump_parse_event(const struct dump *dump, const struct dump_record *record,
                      struct compiler_event *event)
{
    const size_t fields = sizeof(struct jscope_stored_event);
    const size_t before = sizeof(struct jscope_jitdump_extension) + fields;
    size_t body = record->offset + before - fields;
    const char *texts[JSCOPE_EVENT_TEXTS];
    if (record->size < before || record->size - before > JSCOPE_EVENT_MAX_SIZE ||
        !jscope_event_texts((const char *)dump->input->data + body + fields, record->size - before,
                            texts))
        return false;
    uint32_t kind = dump_u32(dump, FIELD(kind));
    *event = (struct compiler_event){.time = dump_u64(dump, FIELD(time)),
                                     .count = dump_u64(dump, FIELD(count)),
                                     .duration = dump_u64(dump, FIELD(duration)),
                                     .address = dump_u64(dump, FIELD(address)),
                                     .kind = (enum jitscope_compiler_event_kind)kind,
                                     .tid = dump_u32(dump, FIELD(tid)),
                                     .name = texts[JSCOPE_EVENT_NAME],
                                     .tier = texts[JSCOPE_EVENT_TIER],
                                     .reason = texts[JSCOPE_EVENT_REASON],
                                     .file = texts[JSCOPE_EVENT_FILE],
                                     .line = dump_u32(dump, FIELD(line)),
                                     .column = dump_u32(dump, FIELD(column)),
                                     .function_file = texts[JSCOPE_EVENT_FUNCTION_FILE],
                                     .function_line = dump_u32(dump, FIELD(function_line)),
                                     .function_column = dump_u32(dump, FIELD(function_column))};
    return kind < COMPILER_EVENT_KINDS && event->count > 0;
}
