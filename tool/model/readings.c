#include "model/readings.h"

#include <stdlib.h>
#include <string.h>

const struct reading *readings_find(const struct readings *readings, const struct reading_key *key)
{
    struct index_probe probe = index_probe(&readings->index, hash_bytes(0, key, sizeof *key));
    for (uint32_t id; index_next(&probe, &id);)
        if (memcmp(&readings->all.items[id].key, key, sizeof *key) == 0)
            return &readings->all.items[id];
    return NULL;
}

void readings_add(struct readings *readings, const struct reading *reading)
{
    if (readings_find(readings, &reading->key))
        return;
    index_add(&readings->index, hash_bytes(0, &reading->key, sizeof reading->key),
              (uint32_t)readings->all.count);
    *vec_push(&readings->all) = *reading;
}

void readings_set_rates(struct readings *readings, const struct readings *earlier)
{
    for (size_t i = 0; i < readings->all.count; i++) {
        struct reading *reading = &readings->all.items[i];
        const struct reading *before = readings_find(earlier, &reading->key);
        if (reading->key.kind == TRACK_GAUGE || !before || before->time >= reading->time)
            continue;
        /* A fall means that the counter was released and made again. */
        double gain = reading->value < before->value
                          ? (double)reading->value
                          : (double)((uint64_t)reading->value - (uint64_t)before->value);
        double scale = reading->key.kind == TRACK_TOTAL ? reading->scale : 1;
        reading->rate = gain * scale * 1e9 / (double)(reading->time - before->time);
    }
}

double reading_value(const struct reading *reading)
{
    return (double)reading->value * (reading->key.kind == TRACK_DISTRIBUTION ? 1 : reading->scale);
}

char *reading_title(const struct reading *reading)
{
    const char *name = *reading->display_name ? reading->display_name : reading->key.name;
    return *reading->key.tier ? xformat("%s (%s)", name, reading->key.tier) : xstrdup(name);
}

bool reading_is_idle_tier(const struct reading *reading)
{
    return reading->built_in && reading->key.kind == TRACK_GAUGE && reading->value == 0;
}

void readings_free(struct readings *readings)
{
    free(readings->all.items);
    index_free(&readings->index);
    *readings = (struct readings){0};
}
