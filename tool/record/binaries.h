/* Sits before perf.data, and notes which parts of which files the samples are in. Each file is
 * opened as soon as it is mapped, so it can still be read after it is replaced or deleted, or its
 * container has gone. */
#ifndef TOOL_RECORD_BINARIES_H
#define TOOL_RECORD_BINARIES_H

#include "native/excerpt.h"
#include "perfdata/records.h"
#include "source/keeper.h"

struct binary_keeper;

/* For `source_path`, see keeper_options. */
struct binary_keeper *binary_keeper_new(const char *source_path, struct record_sink next);
void binary_keeper_free(struct binary_keeper *keeper);

/* Takes records in order of time. */
struct record_sink binary_keeper_sink(struct binary_keeper *keeper);

/* Gives what the samples since the last call need, for excerpts_save. The text of their sources
 * goes to `sources`, unless that is NULL. */
excerpt_bytes binary_keeper_cut(struct binary_keeper *keeper, struct source_keeper *sources);

#endif
