#include "sink/dump_file.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

enum {
    DUMP_HEADER = sizeof(struct jscope_jitdump_header),
    DUMP_RESTARTS_MAX = 8, /* in one write */
    DUMP_LARGE = 2 << 20,  /* from here on, a dump is written as the kernel likes it best */
    DUMP_AHEAD_MAX = 4 << 20,
    DUMP_CHUNK = 256 << 10,
    DUMP_PADDING_MAX = 4096,
    DUMP_NAME_MAX = 64 /* of what is added to a folder's path */
};

static JSCOPE_RARE int dump_create(struct jscope_file *file, const char *folder,
                                   const struct jscope_buf *header)
{
    char path[JSCOPE_PATH_MAX + DUMP_NAME_MAX];
    snprintf(path, sizeof path, "%s/jit-%" PRIu32 ".dump", folder, jscope_os_pid());
    int error = jscope_file_open(file, path, JSCOPE_FILE_NEW);
    if (error == 0)
        error = jscope_file_write(file, &(struct jitscope_part){header->data, header->size}, 1);
    return error;
}

/* Only for a file that never had a marker: perf inject fails if such a one is gone. */
static JSCOPE_RARE void dump_discard(struct jscope_file *file, const char *folder)
{
    bool exists = file->is_open;
    jscope_file_close(file);
    if (exists)
        jscope_os_remove(file->path);
    jscope_os_remove(folder);
    file->path[0] = '\0';
}

/* A path in the dump's folder, in JSCOPE_PATH_MAX bytes. */
static int dump_sibling(const struct jscope_dump_file *file, const char *name, char *path)
{
    int folder = (int)(strrchr(file->dump.path, '/') - file->dump.path);
    int length = snprintf(path, JSCOPE_PATH_MAX, "%.*s/%s", folder, file->dump.path, name);
    return length < JSCOPE_PATH_MAX ? 0 : -ENAMETOOLONG;
}

JSCOPE_RARE int jscope_dump_file_open(struct jscope_dump_file *file, struct jscope_output *output,
                                      const struct jscope_buf *header)
{
    char folder[JSCOPE_PATH_MAX];
    file->output = output;
    memcpy(&file->header, header->data, sizeof file->header);
    output->path = file->dump.path;
    int length = snprintf(folder, sizeof folder, "%s/jitscope-%" PRIu32 "-%08" PRIx32,
                          output->scope->dir, jscope_os_pid(), (uint32_t)jscope_os_random());
    int error = length < JSCOPE_PATH_MAX ? jscope_os_make_folder(folder) : -ENAMETOOLONG;
    if (error)
        return jscope_reason_file(&output->reason, error, "create a folder in", output->scope->dir);
    error = dump_create(&file->dump, folder, header);
    if (error) {
        dump_discard(&file->dump, folder);
        return jscope_reason_file(&output->reason, error, "create a dump in", folder);
    }
    error = jscope_file_map_marker(&file->dump, &file->marker);
    if (error) {
        char cause[128];
        jscope_os_error_text(error, cause, sizeof cause);
        jscope_log(&output->scope->log, error,
                   "perf will not find %s, since its marker cannot be mapped: %s; set JITSCOPE_DIR "
                   "to a folder that is not mounted noexec",
                   file->dump.path, cause);
    }
    return 0;
}

JSCOPE_RARE int jscope_dump_file_stage(struct jscope_dump_file *file,
                                       const struct jscope_buf *header)
{
    char folder[JSCOPE_PATH_MAX];
    int error = dump_sibling(file, "staging", folder);
    if (error == 0)
        error = jscope_os_make_folder(folder);
    if (error)
        return error;
    error = dump_create(&file->staging, folder, header);
    /* If the file shrank, our next store would raise SIGBUS. This stops everyone but root. */
    if (error == 0)
        error = jscope_os_set_writable(file->staging.path, false);
    if (error == 0)
        error = jscope_file_map_shared(&file->staging, JSCOPE_STAGING_SIZE, &file->stage);
    if (error == 0)
        error = jscope_file_map_marker(&file->staging, &file->staging_marker);
    if (error) {
        jscope_os_unmap(&file->stage);
        dump_discard(&file->staging, folder);
    }
    file->staged_end = DUMP_HEADER;
    file->staged_limit = file->stage.size;
    return error;
}

/* Someone has truncated the dump, as one does to free a disk. It may end in half a record. */
static JSCOPE_RARE int dump_restart(struct jscope_dump_file *file)
{
    struct jitscope_part header = {&file->header, sizeof file->header};
    int error = jscope_file_shrink(&file->dump, 0);
    file->was_emptied = true;
    file->expected_end = 0;
    return error ? error : jscope_file_write(&file->dump, &header, 1);
}

static int dump_append(struct jscope_dump_file *file, const struct jitscope_part *parts,
                       size_t count)
{
    int error = jscope_file_write(&file->dump, parts, count);
    for (int tries = 0; error == JSCOPE_FILE_RESIZED && tries < DUMP_RESTARTS_MAX; tries++) {
        error = dump_restart(file);
        if (error == 0)
            error = jscope_file_write(&file->dump, parts, count);
    }
    if (file->stage.memory && file->dump.size >= DUMP_LARGE && !file->is_capped)
        file->staged_limit = DUMP_HEADER + DUMP_CHUNK - (size_t)(file->dump.size % DUMP_CHUNK);
    return jscope_reason_file(&file->output->reason, error, "write", file->dump.path);
}

/* On ext4, finding space for each block as it comes is a third of the cost of a write. So a dump
 * that has grown large takes up to a quarter more ahead. */
static JSCOPE_RARE void dump_expect_more(struct jscope_dump_file *file)
{
    uint64_t size = file->dump.size, ahead = size / 4 < DUMP_AHEAD_MAX ? size / 4 : DUMP_AHEAD_MAX;
    if (size < DUMP_LARGE || size + file->staged_end <= file->expected_end)
        return;
    jscope_file_expect(&file->dump, ahead);
    file->expected_end = size + ahead;
}

/* A write of a whole, aligned chunk needs one large page of the kernel's cache, and others a dozen.
 * So padding fills what little is left of a chunk. It takes the time of the next record. */
static JSCOPE_RARE void dump_pad(struct jscope_dump_file *file, const void *next)
{
    size_t size = file->staged_limit - file->staged_end;
    if (!file->stage.memory || file->staged_limit == file->stage.size ||
        file->staged_end == DUMP_HEADER || size > DUMP_PADDING_MAX)
        return;
    struct jscope_jitdump_extension head = {{{JSCOPE_JITDUMP_DEBUG_INFO, (uint32_t)size, 0}, 0, 0},
                                            JSCOPE_EXTENSION_TAG,
                                            JSCOPE_EXTENSION_VERSION,
                                            JSCOPE_EXTENSION_PADDING};
    const size_t word = JSCOPE_DUMP_ID_AND_SIZE;
    memcpy(&head.debug.prefix.time, (const char *)next + word, sizeof head.debug.prefix.time);
    unsigned char *padding = (unsigned char *)file->stage.memory + file->staged_end;
    memset(padding, 0, size);
    memcpy(padding + word, (const char *)&head + word, sizeof head - word);
    jscope_dump_file_publish(file, &head, size);
}

/* Staging is reset only afterwards, since a kill often tears this write. */
static int dump_drain(struct jscope_dump_file *file)
{
    if (!file->stage.memory || file->staged_end == DUMP_HEADER)
        return 0;
    unsigned char *records = (unsigned char *)file->stage.memory + DUMP_HEADER;
    if (!file->is_capped)
        dump_expect_more(file);
    int error =
        dump_append(file, &(struct jitscope_part){records, file->staged_end - DUMP_HEADER}, 1);
    if (error == 0) {
        memset(records, 0, JSCOPE_DUMP_ID_AND_SIZE);
        atomic_signal_fence(memory_order_seq_cst);
        file->staged_end = DUMP_HEADER;
    }
    return error;
}

static bool dump_try(struct jscope_dump_file *file, const struct jitscope_part *parts, size_t count)
{
    uint64_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += parts[i].size;
    unsigned char *space = jscope_dump_file_space(file, size);
    if (!space)
        return false;
    for (size_t i = 0, skip = JSCOPE_DUMP_ID_AND_SIZE; i < count;
         space += parts[i++].size, skip = 0)
        memcpy(space + skip, (const char *)parts[i].data + skip, parts[i].size - skip);
    jscope_dump_file_publish(file, parts[0].data, (size_t)size);
    return true;
}

int jscope_dump_file_write(void *context, const struct jitscope_part *parts, size_t count)
{
    struct jscope_dump_file *file = context;
    if (dump_try(file, parts, count))
        return 0;
    dump_pad(file, parts[0].data);
    int error = dump_drain(file);
    return error || dump_try(file, parts, count) ? error : dump_append(file, parts, count);
}

int jscope_dump_file_open_listing(struct jscope_dump_file *file)
{
    char name[DUMP_NAME_MAX], path[JSCOPE_PATH_MAX];
    if (file->listing.is_open)
        return 0;
    snprintf(name, sizeof name, "ir-%" PRIu32 ".txt", jscope_os_pid());
    int error = dump_sibling(file, name, path);
    if (error == 0)
        error = jscope_file_open(&file->listing, path, JSCOPE_FILE_NEW);
    return jscope_reason_file(&file->output->reason, error, "create", path);
}

/* Records name IR by its line in the listing. So if someone has truncated that, empty lines take
 * the place of the lost ones. */
static int dump_restart_listing(struct jscope_dump_file *file, uint32_t lines)
{
    char blank[1024];
    memset(blank, '\n', sizeof blank);
    int error = jscope_file_shrink(&file->listing, 0);
    for (size_t left = lines, step; error == 0 && left > 0; left -= step) {
        step = left < sizeof blank ? left : sizeof blank;
        error = jscope_file_write(&file->listing, &(struct jitscope_part){blank, step}, 1);
    }
    return error;
}

int jscope_dump_file_list(struct jscope_dump_file *file, const struct jscope_buf *text,
                          uint32_t lines_before)
{
    struct jitscope_part part = {text->data, text->size};
    int error = text->error ? text->error : jscope_file_write(&file->listing, &part, 1);
    if (error == JSCOPE_FILE_RESIZED && (error = dump_restart_listing(file, lines_before)) == 0)
        error = jscope_file_write(&file->listing, &part, 1);
    return jscope_reason_file(&file->output->reason, error, "write", file->listing.path);
}

int jscope_dump_file_flush(struct jscope_dump_file *file)
{
    bool has_staged = file->stage.memory && file->staged_end > DUMP_HEADER;
    return has_staged ? dump_drain(file) : dump_append(file, NULL, 0); /* which checks its size */
}

/* Records that could not be drained stay in the staging file, where readers find them. */
JSCOPE_RARE void jscope_dump_file_end_staging(struct jscope_dump_file *file)
{
    if (!file->stage.memory)
        return;
    if (file->expected_end)
        jscope_file_expect(&file->dump, 0);
    file->staged_limit = 0;
    jscope_os_unmap(&file->stage);
    jscope_os_set_writable(file->staging.path, true);
    jscope_file_shrink(&file->staging, file->staged_end);
}

JSCOPE_RARE void jscope_dump_file_close(struct jscope_dump_file *file, enum jscope_ending ending)
{
    if (ending == JSCOPE_ENDING_FORKED)
        jscope_os_unmap(&file->stage);
    jscope_dump_file_end_staging(file);
    jscope_os_unmap(&file->marker);
    jscope_os_unmap(&file->staging_marker);
    jscope_file_close(&file->dump);
    jscope_file_close(&file->staging);
    jscope_file_close(&file->listing);
}
