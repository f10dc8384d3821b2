/* While a recording is made, stores the sources that samples touch, and follows their source maps.
 */
#ifndef TOOL_SOURCE_KEEPER_H
#define TOOL_SOURCE_KEEPER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

struct keeper_options {
    int folder;              /* the recording's; -1 to store nothing */
    const char *folder_path; /* for messages */
    const char *source_path; /* more folders to search, separated by colons; or NULL */
    bool no_maps;
};

/* Who asks, and when. */
struct keeper_moment {
    pid_t pid;
    uint64_t time;
};

/* One text of a script, with its map. It lasts as long as the keeper. */
struct script;

/* Lines and columns count from 1, and are 0 if unknown. */
struct source_place {
    const char *file;
    uint32_t line, column;
};

struct source_keeper;

struct source_keeper *source_keeper_new(const struct keeper_options *options);

/* Frees it. False, after a warning, if the sources could not be written. */
bool source_keeper_finish(struct source_keeper *keeper);

/* Takes the text that a runtime runs under a name, which may not be what that file holds. Gives
 * NULL if too many are known already. */
struct script *source_keeper_script(struct source_keeper *keeper, struct keeper_moment moment,
                                    const char *name, const char *text, size_t length);
bool script_has_map(const struct script *script);

/* Gives a place as its author knows it, and stores that file's text. `script` is NULL for code that
 * was compiled from the file on disk. The result's file lasts as long as the given one. */
struct source_place source_keeper_place(struct source_keeper *keeper, struct keeper_moment moment,
                                        struct script *script, struct source_place place);

/* What the author called a function whose parameters start at `place`; or else `name`. */
const char *script_function_name(const struct script *script, const char *name,
                                 struct source_place place);

#endif
