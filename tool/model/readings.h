/* The counters of running processes at one moment. Texts are untrusted. */
#ifndef TOOL_MODEL_READINGS_H
#define TOOL_MODEL_READINGS_H

#include <stdbool.h>

#include "jitscope.h"
#include "model/tracks.h"

#define READING_SCOPE_SIZE 48

/* Identifies a counter. Each text is padded with zeros. */
struct reading_key {
    uint32_t pid;
    enum track_kind kind;
    char scope[READING_SCOPE_SIZE];
    char name[64];
    char tier[JITSCOPE_MAX_TIER_NAME + 1];
};

/* The integers are as in struct jitscope_reading, and not scaled. */
struct reading {
    struct reading_key key;
    char display_name[64];
    char unit[16];
    bool built_in, polled;
    uint64_t time; /* CLOCK_MONOTONIC */
    double scale;
    double age;  /* seconds since a polled counter's callback ran; NaN if it never has */
    double rate; /* growth a second of a total, or of a distribution's count; or NaN */
    int64_t value, sum, min, max, p50, p90, p99;
};

/* Zero is empty. */
struct readings {
    VEC(struct reading) all;
    struct index index;
};

/* Does nothing if there is one with that key already. */
void readings_add(struct readings *readings, const struct reading *reading);
const struct reading *readings_find(const struct readings *readings, const struct reading_key *key);

void readings_set_rates(struct readings *readings, const struct readings *earlier);

/* A gauge's or total's value in its unit, or a distribution's count. */
double reading_value(const struct reading *reading);

/* The display name with the tier. The caller frees it. */
char *reading_title(const struct reading *reading);

/* Whether it is the built-in counter of a tier that has no code, which is not worth showing. */
bool reading_is_idle_tier(const struct reading *reading);

/* Leaves them empty and usable. */
void readings_free(struct readings *readings);

#endif
