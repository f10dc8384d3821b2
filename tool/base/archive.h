/* A folder as one .tar.zst or .tar.gz file. Each call says why when it fails. */
#ifndef TOOL_BASE_ARCHIVE_H
#define TOOL_BASE_ARCHIVE_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#define ARCHIVE_MAX_BYTES (UINT64_C(16) << 30) /* of its files together */

enum {
    ARCHIVE_MAX_ENTRIES = 100000,
    ARCHIVE_MAX_DEPTH = 32
};

/* Whether the name ends in .tar.zst or .tar.gz. */
bool archive_is_named(const char *path);

/* Whether there is a regular file that starts as one of these does. It says nothing. */
bool archive_recognise(const char *path);

/* Whether libarchive, which these need, is there. */
bool archive_is_supported(void);

/* Writes the files below `folder` to `out`, inside one folder that is named after `path`. Names
 * that start with a dot are left out. */
bool archive_pack(const char *folder, FILE *out, const char *path);

/* Unpacks files and folders into an empty folder, and refuses all else. */
bool archive_unpack(const char *path, int folder, uint64_t most_bytes);

#endif
