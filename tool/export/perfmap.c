/* A perf map, `START SIZE NAME` a line. It is sorted and has no overlaps, because perf and other
 * readers each pick a different one of the lines that cover an address. */
#include "export/export.h"

#include <inttypes.h>

#include "base/text.h"

static void put_range(void *out, uint64_t start, uint64_t length, const struct code *code)
{
    fprintf(out, "%" PRIx64 " %" PRIx64 " ", start, length);
    text_put(out, *code->name ? code->name : "[unnamed]");
    putc('\n', out);
}

void export_perfmap(FILE *out, struct code_table *code, bool keep_unloaded)
{
    code_table_flatten(code, keep_unloaded, put_range, out);
}
