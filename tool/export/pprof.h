/* The pprof format, with the choices that a profile for a server needs. */
#ifndef TOOL_EXPORT_PPROF_H
#define TOOL_EXPORT_PPROF_H

#include "export/export.h"

/* Zero is what `export` writes. */
struct pprof_style {
    bool few_labels; /* no ids or thread names, since a server makes a series of each combination */
    bool is_wall;    /* the time is not only the CPU's */
};

struct pprof_size {
    size_t samples, unpacked_bytes;
};

struct pprof_size pprof_write(FILE *out, const struct export_profile *input,
                              struct pprof_style style);

#endif
