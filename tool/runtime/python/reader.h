/* Reads CPython 3.9 to 3.14 from outside. layout.h has an account of its frames. */
#ifndef TOOL_RUNTIME_PYTHON_READER_H
#define TOOL_RUNTIME_PYTHON_READER_H

#include "runtime/reader.h"

extern const struct runtime_reader python_reader;

#endif
