/* The folder of a recording in progress. Only the files that a recording is made of are ever
 * replaced, and the previous ones are kept until the new recording is known to be good. */
#ifndef TOOL_RECORD_FOLDER_H
#define TOOL_RECORD_FOLDER_H

#include <stdbool.h>
#include <stdint.h>

struct output_folder {
    int fd;
    char *path;    /* absolute */
    char *scratch; /* a folder inside, for the runtimes' use, which goes at the end */
    bool created;
};

/* Makes or takes over the folder, and locks it. Says why if it cannot. */
bool output_folder_open(struct output_folder *folder, const char *path);

/* Makes a new folder inside for one more dump of a process, and gives its absolute path, which the
 * caller frees. If it could not be made, creating the dump fails. */
char *output_folder_make_dump_folder(const struct output_folder *folder, uint32_t pid);

/* Keeps the new recording, or else brings the previous one back. */
void output_folder_close(struct output_folder *folder, bool keep);

#endif
