/* The readers of perf maps, image logs, offline maps and the PE files beside those. */
#include "code_table.h"
#include "jitfiles/offline.h"
#include "jitfiles/perfinfo.h"
#include "jitfiles/perfmap.h"
#include "model/finding.h"
#include "runtime/dotnet/ready_to_run.h"

static void add_line(void *table, const struct perfmap_entry *entry)
{
    code_table_map_line(table, entry->start, entry->length, entry->name, entry->name_length,
                        CODE_FROM_MAP);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct input *input = input_from_memory("perf-1.map", data, size);
    struct code_table *table = code_table_new();
    struct findings findings = {0};
    digest = perfmap_recognise(input);
    perfmap_scan(input, NULL, add_line, table);
    perfmap_check(input, &findings);
    perfinfo_read_input(table, input);

    uint64_t base = 0x7000;
    dotnet_images.address_of(input, 0x200, &base);
    dotnet_images.is_map_of(input, input, "a.dll");
    const struct code_image image = {"a.dll", "", base, 0, size % 2};
    offline_map_add(table, &image, input);

    exercise_table(table);
    findings_free(&findings);
    code_table_free(table);
    input_close(input);
    return 0;
}
