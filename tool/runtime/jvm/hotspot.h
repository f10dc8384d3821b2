/* Reads HotSpot from outside. frames.c tells how it lays out its frames. */
#ifndef TOOL_RUNTIME_JVM_HOTSPOT_H
#define TOOL_RUNTIME_JVM_HOTSPOT_H

#include "runtime/jvm/layout.h"
#include "runtime/reader.h"

extern const struct runtime_reader hotspot_reader;

/* The reader's `open`, once the symbols have been looked up. */
void *hotspot_open(struct reader_process *process, const struct jvm_symbols *symbols);

#endif
