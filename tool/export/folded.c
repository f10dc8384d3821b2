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
    const struct call_tree *tree = &input->tree;
    const struct profile *profile = tree->profile;
    uint64_t *counts = xcalloc(tree->nodes.count, sizeof *counts);
    for (size_t i = 0; i < profile->samples.count; i++)
        counts[tree->node_of_stack[profile->samples.items[i].stack]]++;
    char **names = xcalloc(tree->frames.count, sizeof *names);
    for (size_t i = 0; i < tree->frames.count; i++)
        names[i] = folded_name(call_tree_symbol(tree, i)->name);

    struct call_tree_path path = {0};
    for (uint32_t node = 0; node < tree->nodes.count; node++) {
        if (counts[node] == 0)
            continue;
        call_tree_trace(tree, node, &path);
        for (size_t i = path.frames.count; i-- > 0;) {
            fputs(names[path.frames.items[i]], out);
            putc(i > 0 ? ';' : ' ', out);
        }
        fprintf(out, "%" PRIu64 "\n", counts[node]);
    }

    free(path.frames.items);
    for (size_t i = 0; i < tree->frames.count; i++)
        free(names[i]);
    free(names);
    free(counts);
}
