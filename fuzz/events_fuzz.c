/* The parsers of V8's and HotSpot's logs. What they log must be a dump of well-formed events.
 * The input is also read as the ring of events in a host's memory. */
#include <assert.h>
#include <stdlib.h>

#include "base/memory.h"
#include "jitfiles/jitdump.h"
#include "live/events.h"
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

/* A host's memory is a scope and its annex, and then the ring, which starts with the input. */
static struct {
    struct jscope_live_scope scope;
    struct jscope_live_annex annex;
    struct jscope_event_ring ring;
} image;

static bool read_image(struct live_host *host, uint64_t address, void *into, size_t size)
{
    (void)host;
    if (address > sizeof image || size > sizeof image - address)
        return false;
    memcpy(into, (const char *)&image + address, size);
    return true;
}

static void check_stored(void *context, const struct live_event *event)
{
    (void)context;
    assert(event->stored->size <= JSCOPE_EVENT_MAX_SIZE && event->stored->count > 0);
}

static void follow_ring(const uint8_t *data, size_t size)
{
    memset(&image, 0, sizeof image);
    memcpy(&image.ring, data, size < sizeof image.ring ? size : sizeof image.ring);
    image.scope.magic = JSCOPE_LIVE_MAGIC;
    image.annex.mark = jscope_live_annex_mark(0);
    image.annex.events = sizeof image - sizeof image.ring;
    struct live_scope scope = {.host = &(struct live_host){.read = read_image}};
    live_events_follow(&(struct live_events){0}, &scope, check_stored, NULL);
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
    follow_ring(data, size);
    return 0;
}
