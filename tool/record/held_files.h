/* The files that recorded processes have mapped, held open with the places that samples hit. It
 * decides how much of each a recording can afford to keep. */
#ifndef TOOL_RECORD_HELD_FILES_H
#define TOOL_RECORD_HELD_FILES_H

#include "native/excerpt.h"
#include "perfdata/records.h"
#include "source/keeper.h"

struct held_files;
struct held_file;

struct held_files *held_files_new(const char *source_path);
void held_files_free(struct held_files *files);

/* Each take and each share needs a release, which is given the time of the newest record. */
struct held_file *held_files_take(struct held_files *files, const struct record_mmap *record);
void held_file_share(struct held_file *file);
void held_file_release(struct held_file *file, uint64_t time);

void held_files_count_sample(struct held_files *files, uint64_t time);

/* `is_own` unless the place is a caller's. */
void held_file_hit(struct held_files *files, struct held_file *file, pid_t pid, uint64_t offset,
                   bool is_own);
void held_files_hit_kernel(struct held_files *files, uint64_t address);

/* See binary_keeper_cut. */
excerpt_bytes held_files_cut(struct held_files *files, struct source_keeper *sources);

#endif
