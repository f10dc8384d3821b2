/* Both readers of profiles. Whatever they accept must come back the same through every writer. */
#include <stdlib.h>

#include "pgo/profraw.h"
#include "pgo/proftext.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const struct jscope_heap heap;

static int append(void *buf, const struct jitscope_part *parts, size_t count)
{
    for (size_t i = 0; i < count; i++)
        jscope_buf_put(buf, parts[i].data, parts[i].size);
    return 0;
}

static int decode(struct jscope_count_table *table, const void *data, size_t size)
{
    struct jscope_reason reason = {""};
    jscope_count_table_init(table, &heap);
    int error = jscope_profraw_is(data, size) ? jscope_profraw_read(table, data, size, &reason)
                                              : jscope_proftext_read(table, data, size, &reason);
    if (error && !reason.text[0])
        abort();
    return error;
}

/* Version 0 is text. */
static struct jscope_buf encode(const struct jscope_count_table *table, uint32_t version)
{
    struct jscope_buf bytes = {.heap = &heap};
    struct jscope_counts counts = jscope_count_table_counts(table);
    struct jscope_writer writer;
    jscope_writer_open(&writer, &heap, append, &bytes, 0);
    if (version ? jscope_profraw_write(&counts, version, &writer)
                : jscope_proftext_write(&counts, &writer))
        abort();
    return bytes;
}

static void round_trip(struct jscope_count_table *table, uint32_t version, bool exact)
{
    struct jscope_buf first = encode(table, version);
    jscope_count_table_free(table);
    if (decode(table, first.data, first.size) != 0)
        abort();
    struct jscope_buf second = encode(table, version);
    if (exact && (first.size != second.size || memcmp(first.data, second.data, first.size) != 0))
        abort();
    jscope_buf_free(&first);
    jscope_buf_free(&second);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct jscope_count_table table, sum;
    jscope_count_table_init(&sum, &heap);
    if (decode(&table, data, size) == 0) {
        struct jscope_counts counts = jscope_count_table_counts(&table);
        for (int i = 0; i < 2; i++)
            if (jscope_count_table_add(&sum, &counts, NULL, NULL) != 0)
                abort();
        uint32_t version = JSCOPE_PROFRAW_OLDEST + size % 4;
        round_trip(&sum, 0, true);
        round_trip(&sum, version, false); /* a raw file cannot name a callee that it lacks */
        round_trip(&sum, version, true);
    }
    jscope_count_table_free(&table);
    jscope_count_table_free(&sum);
    return 0;
}
