/* Folded stacks, as FlameGraph's flamegraph.pl reads them: `outer;inner COUNT` a line. The format
 * has no escapes, so a semicolon in a name becomes a colon. */
#include "export/export.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

static char *folded_name(const char *name)
{
    char *escaped = text_escape(*name ? name : "[unnamed]");
    for (char *at = escaped; (at = strchr(at, ';'));)
        *at = ':';
    return escaped;
}

void export_folded(FILE *out, const struct export_profile *input)
{
    const struct outline *outline = &input->outline;
    const struct profile *profile = outline->profile;
    uint64_t *counts = xcalloc(outline->nodes.count, sizeof *counts);
    for (size_t i = 0; i < profile->samples.count; i++)
        counts[outline->node_of_stack[profile->samples.items[i].stack]]++;
    char **names = xcalloc(outline->frames.count, sizeof *names);
    for (size_t i = 0; i < outline->frames.count; i++)
        names[i] = folded_name(outline_symbol(outline, i)->name);

    struct outline_path path = {0};
    for (uint32_t node = 0; node < outline->nodes.count; node++) {
        if (counts[node] == 0)
            continue;
        outline_trace(outline, node, &path);
        for (size_t i = path.frames.count; i-- > 0;) {
            fputs(names[path.frames.items[i]], out);
            putc(i > 0 ? ';' : ' ', out);
        }
        fprintf(out, "%" PRIu64 "\n", counts[node]);
    }

    free(path.frames.items);
    for (size_t i = 0; i < outline->frames.count; i++)
        free(names[i]);
    free(names);
    free(counts);
}
