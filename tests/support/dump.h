/* Reads back what the library wrote, strictly, and with none of the library's or the tool's code.
 */
#ifndef TESTS_SUPPORT_DUMP_H
#define TESTS_SUPPORT_DUMP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct dump_load {
    uint64_t start, length, index;
    uint32_t pid;
    uint64_t line_entries;
    bool has_unwinding; /* in the record that perf reads */
    bool is_live;       /* no later load or unload touches it; set by dump_find_live */
    size_t unloads_before;
    const char *name;
    const unsigned char *code;
};

struct dump {
    struct dump_load *loads; /* of the dump and its staging file, each once */
    size_t load_count;
    uint64_t (*unloads)[2];
    size_t unload_count;
    size_t bytes;    /* the size of both files */
    bool is_torn;    /* a file ends in half a record */
    bool is_invalid; /* anything else is wrong */
    char *files[2];
};

/* A whole file with a NUL after it, for the caller to free; NULL if it cannot be read. */
char *dump_slurp(const char *path, size_t *size);

/* Gives the first file in the current folder that is a dump of that process, or "". */
const char *dump_path_of(long pid);

void dump_read(struct dump *dump, const char *path);
void dump_find_live(struct dump *dump);
size_t dump_count(const struct dump *dump, const char *name);
void dump_free(struct dump *dump);

#endif
