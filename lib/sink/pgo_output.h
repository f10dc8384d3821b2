/* What the outputs profraw, proftext and coverage share. Each writes its whole file at every flush,
 * and holds nothing open in between. */
#ifndef JSCOPE_SINK_PGO_OUTPUT_H
#define JSCOPE_SINK_PGO_OUTPUT_H

#include "core/sink.h"
#include "pgo/files.h"

struct jscope_pgo_output {
    char folder[JSCOPE_PATH_MAX]; /* goes before the pattern; a % in it is not special */
    char pattern[JSCOPE_PATH_MAX];
    char path[JSCOPE_PATH_MAX];
    uint64_t version, merge, loaded;
};

/* Chooses the file's path: `pattern`, or if that is empty a default name in the scope's folder. */
int jscope_pgo_output_place(struct jscope_output *output, struct jscope_span pattern,
                            const char *extension);

/* Brings the path up to date, since a child has another pid. */
int jscope_pgo_output_name(struct jscope_output *output);

void jscope_pgo_output_close(struct jscope_output *output, enum jscope_ending ending);

/* For profraw and proftext. `version` is the default, or JSCOPE_PGO_TEXT. */
int jscope_pgo_output_open(struct jscope_output *output, struct jscope_span options,
                           uint32_t version);
int jscope_pgo_output_flush(struct jscope_output *output, bool last);
int jscope_pgo_output_snapshot(struct jitscope *scope, struct jscope_span options, uint32_t version,
                               struct jscope_writer *writer, struct jscope_reason *reason);

#endif
