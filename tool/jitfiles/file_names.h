/* How dumps, maps and their folders are named. Results that are `char *` are the caller's to free,
 * and a function that gives a pid gives 0 for any other kind of name. */
#ifndef TOOL_JITFILES_FILE_NAMES_H
#define TOOL_JITFILES_FILE_NAMES_H

#include <stdbool.h>
#include <stdint.h>

/* Beside a dump of our library. It holds a second dump of the same name, with the newest records.
 */
#define STAGING_FOLDER "staging"

/* In a recording's folder for as long as `record` runs, and afterwards if it did not end well. */
#define SCRATCH_FOLDER ".jitscope-scratch"

enum jit_file {
    JIT_FILE_DUMP,      /* jit-PID.dump */
    JIT_FILE_MAP,       /* perf-PID.map */
    JIT_FILE_IMAGE_MAP, /* perfinfo-PID.map */
    JIT_FILE_LISTING,   /* ir-PID.txt */
    JIT_FILE_KINDS
};

char *jit_file_name(enum jit_file kind, uint32_t pid);
char *jit_file_path(const char *folder, enum jit_file kind, uint32_t pid);

/* The pid in a path that ends in exactly such a name. */
uint32_t jit_file_pid(enum jit_file kind, const char *path);

/* The pid in a dump's path. Some writers put a suffix after it, as in jit-PID-7.dump, and
 * JavaScriptCore's is jit-TID-PID-XXXXXX. */
uint32_t path_dump_pid(const char *path);

/* The pid in jitted-PID-INDEX.so, which `perf inject` writes beside a dump. */
uint32_t path_injected_pid(const char *path);

bool path_is_staging(const char *path);

/* The staging dump of a main dump; and the reverse, which is NULL for any other path. */
char *path_of_staging(const char *main_dump);
char *path_of_main_dump(const char *staging);

/* A dump's own folder is jitscope-PID-TAG. The library's tag is random, in hex; the tool's is
 * a serial number. */
char *dump_folder_name(uint32_t pid, unsigned serial);
uint32_t path_dump_folder_pid(const char *path);

#endif
