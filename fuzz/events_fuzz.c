/* The parsers of V8's and HotSpot's logs. What they log must be a dump of well-formed events. */
#include <assert.h>
#include <stdlib.h>

#include "base/memory.h"
#include "jitfiles/jitdump.h"
#include "runtime/jvm/events.h"
#include "runtime/node/events.h"

typedef VEC(uint8_t) bytes;

static void keep_bytes(void *context, const void *data, size_t size)
{
    bytes *dump = context;
    vec_reserve(dump, size);
    memcpy(dump->items + dump->count, data, size);
    dump->count += size;
}

static void parse(const struct event_log_format *format, void *context, const uint8_t *data,
                  size_t size)
{
    char *text = xstrndup((const char *)data, size);
    void *parser = format->open(context, 1);
    for (char *rest = text; rest;) {
        char *line = xstrdup(strsep(&rest, "\n")); /* so that a read past its end is caught */
        format->take_line(parser, line);
        free(line);
    }
    format->close(parser);
    free(text);
}

static void check_event(void *context, const struct compiler_event *event)
{
    (void)context;
    assert(event->count == 1 && strlen(event->reason) < 1024);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    bytes dump = {0};
    struct memory memory = {0};
    struct code_log *log = code_log_new(&memory, keep_bytes, &dump);
    parse(&v8_event_log, log, data, size);
    parse(&jvm_event_log, &(struct jvm_event_source){.log = log}, data, size);
    code_log_free(log);
    if (dump.count > 0) {
        struct code_table *table = code_table_new();
        struct jitdump_summary summary = {0};
        bool is_read =
            jitdump_read_input(table, input_from_memory("dump", dump.items, dump.count),
                               &(struct jitdump_options){.take_event = check_event}, &summary);
        assert(is_read && !summary.damaged && !summary.cut_off);
        code_table_free(table);
    }
    free(dump.items);
    return 0;
}
