/* The files of one jitdump: the dump, its staging file and its IR listing, in a folder of their
 * own. docs/formats.md says why staging loses nothing when the process is killed. */
#ifndef JSCOPE_SINK_DUMP_FILE_H
#define JSCOPE_SINK_DUMP_FILE_H

#include "core/sink.h"
#include "format/jitdump_layout.h"
#include "os/os.h"

#define JSCOPE_STAGING_SIZE (260u * 1024)
#define JSCOPE_DUMP_ID_AND_SIZE 8u /* the bytes with which every record starts */

struct jscope_dump_file {
    struct jscope_output *output;
    struct jscope_mapping stage; /* empty in direct mode */
    size_t staged_end;
    size_t staged_limit;   /* at which to drain; 0 without staging */
    uint64_t expected_end; /* of the disk space that the dump has taken ahead, or 0 */
    bool is_capped;        /* set by the sink; the dump then takes no space that it does not need */
    struct jscope_jitdump_header header;
    bool was_emptied; /* by someone else; the sink clears this once it has written the live code */
    struct jscope_mapping marker, staging_marker;
    struct jscope_file dump, staging, listing;
};

/* Each explains its errors in the output's reason. */
int jscope_dump_file_open(struct jscope_dump_file *file, struct jscope_output *output,
                          const struct jscope_buf *header);

/* Starts staging. After an error, which it does not explain, the file is still fit for use. */
int jscope_dump_file_stage(struct jscope_dump_file *file, const struct jscope_buf *header);

/* A jitscope_write_fn. The parts are whole records, and become visible together. */
int jscope_dump_file_write(void *file, const struct jitscope_part *parts, size_t count);

/* The fast path of that: space in the staging file, or NULL if the records do not fit. The caller
 * fills all but the first record's id and size, and gives those to jscope_dump_file_publish. */
static inline unsigned char *jscope_dump_file_space(const struct jscope_dump_file *file,
                                                    uint64_t size)
{
    /* What is left must have space for a record of padding. */
    if (file->staged_end + size + sizeof(struct jscope_jitdump_extension) > file->staged_limit)
        return NULL;
    return (unsigned char *)file->stage.memory + file->staged_end;
}

/* Readers stop at the zero size that is at the start of the space, until this overwrites it. */
static inline void jscope_dump_file_publish(struct jscope_dump_file *file, const void *id_and_size,
                                            size_t size)
{
    unsigned char *first = (unsigned char *)file->stage.memory + file->staged_end;
    memset(first + size, 0, JSCOPE_DUMP_ID_AND_SIZE);
    JSCOPE_STORE_FENCE();
    memcpy(first, id_and_size, JSCOPE_DUMP_ID_AND_SIZE);
    file->staged_end += size;
}

int jscope_dump_file_open_listing(struct jscope_dump_file *file);
int jscope_dump_file_list(struct jscope_dump_file *file, const struct jscope_buf *text,
                          uint32_t lines_before);

int jscope_dump_file_flush(struct jscope_dump_file *file);

/* Later records are written directly. */
void jscope_dump_file_end_staging(struct jscope_dump_file *file);
void jscope_dump_file_close(struct jscope_dump_file *file, enum jscope_ending ending);

#endif
