/* The jitdump reader, with lint's checks. If the input holds a second header, what follows is read
 * as the staging file of what comes before. Also the walks with which `record` translates pids and
 * carries live code into the next period. */
#include "code_table.h"
#include "jitfiles/jitdump_live.h"
#include "model/finding.h"
#include "record/dump.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const uint8_t *second = size > 4 ? memmem(data + 4, size - 4, data, 4) : NULL;
    size_t main_size = second ? (size_t)(second - data) : size;
    struct input *dump = input_from_memory("jit-1.dump", data, main_size);
    struct input *staging =
        second ? input_from_memory("staging/jit-1.dump", second, size - main_size) : NULL;

    struct code_table *table = code_table_new();
    struct findings findings = {0};
    const struct jitdump_options options = {.split_name = name_split, .findings = &findings};
    jitdump_read_pair(table, dump, staging, &options, NULL);
    exercise_table(table);
    for (struct code_origin *origin = code_table_origins(table); origin; origin = origin->next) {
        dump_bytes live = {0};
        dump_put_live((struct dump *)origin, table, 0, &live);
        free(live.items);
    }
    findings_free(&findings);
    code_table_free(table);

    char *copy = memcpy(xmalloc(size), data, size);
    dump_replace_pids(copy, size, 1);
    free(copy);
    return 0;
}
