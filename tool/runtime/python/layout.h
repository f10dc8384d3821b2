/* How CPython keeps its frames, and where each field is in each version.
 *
 * The exported `_PyRuntime` heads a list of interpreters, and each of those a list of thread
 * states. A thread state has its thread's `pthread_t`, and points to its innermost frame. A frame
 * points to its caller's frame, to a code object and into that object's bytecodes. The code object
 * has the name, the file and the table of lines. All of this is on the heap.
 *
 * Bytecodes are run by one C function, the evaluator. Up to 3.10 it is called once for each frame.
 * From 3.11 a call from Python to Python stays inside it, so one C frame serves a run of Python
 * frames. Each call of the evaluator then keeps a small structure in its C frame, whose address we
 * call the run's edge. In 3.11 that is a `_PyCFrame`: these form a list of their own, and a run's
 * outermost frame has a flag. From 3.12 it is a shim frame, linked in after the run.
 *
 * The offsets for 3.9 to 3.12 are those of CPython's headers on x86-64. From 3.13 `_PyRuntime`
 * starts with a table of offsets, whose own layout changes with each minor version. */
#ifndef TOOL_RUNTIME_PYTHON_LAYOUT_H
#define TOOL_RUNTIME_PYTHON_LAYOUT_H

#include <string.h>

#include "native/module.h"

enum {
    PYTHON_OLDEST = 9,
    PYTHON_NEWEST = 14,
    PYTHON_TABLE_WORDS = 96,
    PYTHON_OBJECT_BYTES = 256 /* holds every field that we use of a state, a frame or an object */
};

enum python_field {
    RUNTIME_INTERPRETERS,
    INTERPRETER_NEXT,
    INTERPRETER_THREADS,
    THREAD_NEXT,
    THREAD_ID,
    THREAD_FRAME, /* in 3.11 and 3.12, the innermost _PyCFrame */
    CFRAME_FRAME,
    CFRAME_CALLER,
    FRAME_CALLER,
    FRAME_CODE,
    FRAME_INSTRUCTION, /* an index up to 3.10, and then a pointer */
    FRAME_EDGE,        /* 3.11's flag, and then the owner, which tells a shim */
    FRAME_COPY,        /* free-threaded 3.14: which copy of the bytecodes this thread runs */
    OBJECT_TYPE,       /* a length follows it in code objects, strings and bytes */
    CODE_FILE,
    CODE_NAME, /* qualified from 3.11 */
    CODE_LINES,
    CODE_FIRST_LINE,
    CODE_BYTECODES,
    CODE_COPIES,
    CODE_VERSION, /* from 3.12: a serial number */
    BYTES_DATA,
    STRING_STATE,
    STRING_ASCII, /* where the characters of an ASCII string start */
    STRING_WIDE,  /* and those of any other */
    PYTHON_FIELDS
};

struct python_layout {
    int minor;
    uint64_t runtime, code_type; /* the addresses of _PyRuntime and PyCode_Type */
    uint32_t at[PYTHON_FIELDS];  /* 0 for a field that the version lacks */
    unsigned kind_shift;         /* of a string's character size, in its state */
};

struct python_span {
    uint64_t start, size;
};

static inline bool python_span_holds(struct python_span span, uint64_t address)
{
    return address - span.start < span.size;
}

/* The minor version of the CPython 3 in a file, PYTHON_OLDEST - 1 for any older one, or 0 if it
 * holds none. */
int python_version(struct module *module);

/* Fills in all but the addresses. `table` is the start of _PyRuntime. False if the version is
 * unknown, or its table makes no sense. */
bool python_layout_init(struct python_layout *layout, int minor,
                        const uint64_t table[PYTHON_TABLE_WORDS]);

/* A field of `size` bytes from a copy of its object. */
static inline uint64_t python_field(const struct python_layout *layout, const uint8_t *object,
                                    enum python_field field, size_t size)
{
    uint64_t value = 0;
    memcpy(&value, object + layout->at[field], size);
    return value;
}

/* How much of an object must be copied for the fields from `first` to `last`. */
size_t python_extent(const struct python_layout *layout, enum python_field first,
                     enum python_field last);

#endif
