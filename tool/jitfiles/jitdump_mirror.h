/* Copies a dump that is still being written into one file after another. Each file starts with the
 * code that was live at the end of the one before, so it stands alone and holds no old history. */
#ifndef TOOL_JITFILES_JITDUMP_MIRROR_H
#define TOOL_JITFILES_JITDUMP_MIRROR_H

struct jitdump_mirror;

/* `source` must stay open until it is freed. */
struct jitdump_mirror *jitdump_mirror_new(int source);
void jitdump_mirror_free(struct jitdump_mirror *mirror);

/* Goes on in a new file, which replaces what is at `path`. */
void jitdump_mirror_start(struct jitdump_mirror *mirror, const char *path);

/* Appends the whole records that the source has gained. Gives 0, or the errno of this file's first
 * failure. */
int jitdump_mirror_update(struct jitdump_mirror *mirror);

/* Gives the source's disk space back, as far as it has been copied. Others can then no longer read
 * that part. */
void jitdump_mirror_release(const struct jitdump_mirror *mirror);

#endif
