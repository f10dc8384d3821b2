/* The folder of a recording in progress. Only the files that a recording is made of are ever
 * replaced, and the previous ones are kept until the new recording is known to be whole. */
#ifndef TOOL_RECORD_FOLDER_H
#define TOOL_RECORD_FOLDER_H

#include <stdbool.h>
#include <stdint.h>

#include "base/number_map.h"

struct output_folder {
    int fd;
    char *path;    /* absolute */
    char *scratch; /* a folder for the runtimes' use, whose path needs no quotes; it goes at the end
                    */
    const char *aside;       /* the folder inside that the recording which was here has moved to */
    struct number_map *pids; /* the processes that got a dump folder */
    bool created;
};

enum recording_outcome {
    RECORDING_NOT_STARTED, /* the previous one comes back */
    RECORDING_INCOMPLETE,  /* both stay, and the user is told where the previous one is */
    RECORDING_WHOLE
};

/* Makes or takes over the folder, and locks it. Says why if it cannot. */
bool output_folder_open(struct output_folder *folder, const char *path);

/* Makes a new folder inside for one more dump of a process, and gives its absolute path, which the
 * caller frees. If it could not be made, creating the dump fails. */
char *output_folder_make_dump_folder(const struct output_folder *folder, uint32_t pid);

/* Makes the folder again after something has removed it. `fd` keeps its number. Sets errno. */
bool output_folder_remake(struct output_folder *folder);

void output_folder_close(struct output_folder *folder, enum recording_outcome outcome);

/* Removes a recording of ours, and its folder unless that holds more. False if it is not ours, or
 * is being written or read. */
bool output_folder_remove(const char *path);

/* A folder that is to hold one recording for each period. Only `fd`, `path` and `scratch` are of
 * use. It is locked as above. */
bool output_folder_open_parent(struct output_folder *folder, const char *path);
void output_folder_close_parent(struct output_folder *folder);

#endif
