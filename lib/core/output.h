/* A scope's open outputs: starting and stopping them, and passing changes on to their sinks. */
#ifndef JSCOPE_CORE_OUTPUT_H
#define JSCOPE_CORE_OUTPUT_H

#include "core/sink.h"

/* jscope_lock for a call that writes to the outputs: in a new child, it reopens them first. */
int jscope_lock_for_output(struct jitscope *scope);

/* The rest needs the scope's lock. */
int jscope_output_add(struct jitscope *scope, const struct jscope_sink *sink,
                      struct jscope_span options, bool is_from_environment);
void jscope_outputs_change(struct jitscope *scope, const struct jscope_change *change);
void jscope_outputs_patch(struct jitscope *scope, const struct jscope_patch *patch);
void jscope_outputs_commit(struct jitscope *scope);

/* These give the first error of any output. `last` is as for a sink's `flush`. */
int jscope_outputs_flush(struct jitscope *scope, bool last);
int jscope_outputs_close(struct jitscope *scope);

/* In a child: replaces the outputs that write to the parent's files. */
void jscope_outputs_reopen(struct jitscope *scope);

#endif
