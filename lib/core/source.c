/* The text of sources that have no file. */
#include <errno.h>

#include "base/hash.h"
#include "core/event.h"
#include "core/output.h"

static int source_replace(struct jitscope *scope, const char *name, const char *text, size_t length)
{
    struct jscope_registry *registry = &scope->registry;
    size_t name_length = strlen(name);
    if (name_length > JITSCOPE_MAX_NAME || (text && length > JITSCOPE_MAX_TEXT))
        return jscope_complain(&scope->log, -E2BIG,
                               "the source '%.200s' is not kept: its name is over 64 KiB, or its "
                               "text over 64 MiB",
                               name);
    /* The hash stands for the name. It is salted, so a collision cannot be arranged. */
    uint64_t key = jscope_hash(scope->live.salt, name, name_length);
    struct jscope_record *record = jscope_registry_touching(&registry->sources, key, key);
    jscope_registry_read_clock(registry);
    if (record)
        jscope_registry_retire(registry, record);
    if (!text || !(jitscope_wants(scope) & JITSCOPE_LINES))
        return 0;
    record = jscope_registry_reserve(registry, JSCOPE_RECORD_SOURCE, name, name_length, length + 1);
    if (!record)
        return -ENOMEM;
    record->start = key;
    record->length = 1;
    memcpy(jscope_record_payload(record), text, length); /* the padding after it gives the NUL */
    jscope_registry_publish(registry, record);
    jscope_notify(scope, JITSCOPE_EVENT_SOURCE, record, NULL, NULL);
    return 0;
}

int jitscope_add_source(struct jitscope *scope, const char *name, const char *text, size_t length)
{
    if (!JITSCOPE_WITH_NOTES || !scope)
        return 0;
    int error = name && *name ? jscope_lock_for_output(scope) : -EINVAL;
    return error ? error : jscope_commit(scope, source_replace(scope, name, text, length));
}
