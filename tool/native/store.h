/* Reads what a recording kept of its binaries. Places are offsets, as in native.h. */
#ifndef TOOL_NATIVE_STORE_H
#define TOOL_NATIVE_STORE_H

#include "base/input.h"
#include "native/native.h"
#include "native/store_layout.h"

struct binary_store;

/* NULL if the folder has none. A damaged one is used up to the damage, with a warning. */
struct binary_store *binary_store_open(const char *folder);
struct binary_store *binary_store_read(struct input *input); /* takes it over */
void binary_store_close(struct binary_store *store);         /* takes NULL too */

/* What was kept of the file that a mapping had at its time, or NULL. It lasts as long as the store,
 * which may be NULL. */
struct kept_binary *binary_store_find(struct binary_store *store, const char *path, uint64_t inode,
                                      uint64_t time);

const struct kept_header *kept_header(const struct kept_binary *kept);
const struct kept_segment *kept_segments(struct kept_binary *kept, size_t *count);

/* Like their namesakes in native.h. `kept` may be NULL. */
struct native_symbol *kept_symbol_at(struct kept_binary *kept, uint64_t offset);
size_t kept_lines_at(struct kept_binary *kept, uint64_t offset,
                     struct native_line lines[NATIVE_INLINE_MAX]);
bool kept_read(struct kept_binary *kept, uint64_t offset, void *bytes, size_t size);

#endif
