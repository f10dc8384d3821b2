/* Reads node from outside. frames.h has an account of how V8 lays out its frames. */
#ifndef TOOL_RUNTIME_NODE_READER_H
#define TOOL_RUNTIME_NODE_READER_H

#include "runtime/reader.h"

extern const struct runtime_reader node_reader;

#endif
