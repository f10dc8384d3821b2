/* The lines of a text file, whatever its encoding and line ends. NULs between lines are skipped. */
#ifndef TOOL_BASE_LINES_H
#define TOOL_BASE_LINES_H

#include <iconv.h>

#include "base/input.h"
#include "base/memory.h"

enum lines_encoding {
    LINES_BYTES,
    LINES_UTF16_LITTLE,
    LINES_UTF16_BIG
};

struct lines {
    /* The current line, without its end. The text is not NUL-ended, but a NUL comes after it. */
    const char *text;
    size_t length, offset;
    uint64_t number;
    bool ended; /* by a line break, and not by the end of the file */
    bool carriage_return;

    /* The file so far. */
    const struct input *input;
    enum lines_encoding encoding;
    bool marked; /* with a byte-order mark */
    size_t skipped_zeros, first_zero;

    size_t next;
    char separator;
    iconv_t decoder; /* NULL unless the file is in UTF-16 */
    VEC(char) converted;
};

void lines_begin(struct lines *lines, const struct input *input);
bool lines_next(struct lines *lines);
void lines_end(struct lines *lines);

#endif
