/* A recording that came as one file, in a temporary folder. */
#ifndef TOOL_RESOLVE_UNPACKED_H
#define TOOL_RESOLVE_UNPACKED_H

/* Gives the folder with its perf.data, which the caller frees; or NULL, after an error message. The
 * folder is removed when the tool ends, even by a signal. */
char *unpacked_recording(const char *archive);

#endif
