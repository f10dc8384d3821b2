/* Takes from an image what its samples need, as one record of binaries.bin. */
#ifndef TOOL_NATIVE_EXCERPT_H
#define TOOL_NATIVE_EXCERPT_H

#include "base/number_map.h"
#include "native/native.h"
#include "native/store_layout.h"

typedef VEC(uint8_t) excerpt_bytes;

struct excerpt_request {
    struct native_image *image;
    struct kept_header header;     /* with all that the image cannot tell */
    const struct number_map *hits; /* a sampled offset -> its own samples, plus one */
    uint64_t hot;                  /* the samples from which a function's code is kept */
    bool wants_lines;              /* if it has any, all its sampled code is kept too */
    uint64_t *code_bytes;          /* how much code may still be kept */
    uint64_t deadline;             /* for lines, on clock_thread_time */
    void (*use_source)(void *context, const char *file); /* is told of each file with a line */
    void *context;
};

/* Appends the record. It uses the `user` field of the image's symbols. */
void excerpt_write(const struct excerpt_request *request, excerpt_bytes *out);

/* Writes the file into a folder, unless there are no records. Gives 0 or an errno. */
int excerpts_save(int folder, const excerpt_bytes *records);

#endif
