/* Where `record --push` sends profiles, and under which labels. */
#ifndef TOOL_RECORD_PUSH_OPTIONS_H
#define TOOL_RECORD_PUSH_OPTIONS_H

#include <stdbool.h>

#include "base/memory.h"

#define PUSH_AUTH "JITSCOPE_PUSH_AUTH"
#define PUSH_AUTH_FILE "JITSCOPE_PUSH_AUTH_FILE"
#define PUSH_TENANT "JITSCOPE_PUSH_TENANT"

/* Zero pushes nothing. The texts are not copied. */
struct push_options {
    const char *url;
    VEC(const char *) labels; /* each is KEY=VALUE */
    const char *program;      /* names the service, unless a label does */
    bool is_wall;
};

/* These give what is wrong with the text, or NULL. */
const char *push_set_url(struct push_options *options, const char *url);
const char *push_add_label(struct push_options *options, const char *label);

/* Pyroscope's `SERVICE{KEY=VALUE,...}`. The caller frees it. */
char *push_series_name(const struct push_options *options);

#endif
