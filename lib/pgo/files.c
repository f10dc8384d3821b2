#include "pgo/files.h"

#include <errno.h>
#include <stdio.h>

#include "base/whole_file.h"
#include "os/lock.h"
#include "pgo/counts.h"
#include "pgo/profraw.h"
#include "pgo/proftext.h"

#define PGO_FILE_LIMIT (UINT64_C(1) << 30) /* bytes; a file is read whole */

struct pgo_file_contents {
    struct jscope_counts counts;
    uint32_t version;
};

static int pgo_file_explain(struct jscope_reason *reason, int error)
{
    return error == -ENOMEM ? jscope_reason_set(reason, error, "out of memory") : error;
}

static int pgo_file_encode(void *context, struct jscope_writer *writer)
{
    const struct pgo_file_contents *contents = context;
    if (contents->version == JSCOPE_PGO_TEXT)
        return jscope_proftext_write(&contents->counts, writer);
    return jscope_profraw_write(&contents->counts, contents->version, writer);
}

int jscope_pgo_write(struct jitscope *scope, uint32_t version, bool loaded,
                     struct jscope_writer *writer, struct jscope_reason *reason)
{
    struct jscope_pgo *pgo = jscope_pgo_of(scope);
    if (!pgo)
        return pgo_file_explain(reason, -ENOMEM);
    struct pgo_file_contents contents = {jscope_pgo_counts(pgo), version};
    struct jscope_count_table sum;
    jscope_count_table_init(&sum, &scope->heap);
    int error = 0;
    if (loaded) {
        struct jscope_counts earlier = jscope_count_table_counts(&pgo->loaded);
        error = jscope_count_table_add(&sum, &contents.counts, NULL, NULL);
        if (error == 0)
            error = jscope_count_table_add(&sum, &earlier, NULL, NULL);
        contents.counts = jscope_count_table_counts(&sum);
    }
    if (error == 0)
        error = pgo_file_encode(&contents, writer);
    jscope_count_table_free(&sum);
    return pgo_file_explain(reason, error);
}

static const struct jscope_covmap *pgo_file_covmap(const struct jscope_shape *shape)
{
    return jscope_profile_of(shape)->covmap;
}

int jscope_pgo_write_coverage(struct jitscope *scope, struct jscope_writer *writer,
                              struct jscope_reason *reason)
{
    struct jscope_pgo *pgo = jscope_pgo_of(scope);
    if (!pgo)
        return pgo_file_explain(reason, -ENOMEM);
    const struct jscope_name *hidden = NULL;
    int error = jscope_covmap_write(&pgo->symtab, pgo_file_covmap, writer, &hidden);
    if (hidden)
        jscope_complain(&scope->log, -EEXIST,
                        "coverage shows only the latest function named '%.100s'; give each its own "
                        "name, such as FILE:NAME",
                        hidden->text);
    return pgo_file_explain(reason, error);
}

static int pgo_file_slurp(const char *path, struct jscope_buf *bytes)
{
    struct jscope_file file = {0};
    uint64_t size = 0;
    int error = jscope_file_open(&file, path, JSCOPE_FILE_READ);
    if (error)
        return error;
    error = jscope_file_size(&file, &size);
    if (error == 0 && size > PGO_FILE_LIMIT)
        error = -E2BIG;
    if (error == 0 && size > 0) {
        void *space = jscope_buf_extend(bytes, (size_t)size);
        error = space ? jscope_file_read(&file, 0, space, (size_t)size) : -ENOMEM;
    }
    jscope_file_close(&file);
    return error;
}

/* Leaves the table partly filled after an error. A file to merge into may be absent or empty. */
static int pgo_file_read(struct jscope_count_table *table, const char *path, bool to_merge,
                         struct jscope_reason *reason)
{
    struct jscope_buf bytes = {.heap = table->symtab.heap};
    int error = pgo_file_slurp(path, &bytes);
    if (to_merge && (error == -ENOENT || (error == 0 && bytes.size == 0)))
        error = 0;
    else if (error == -E2BIG)
        jscope_reason_set(reason, error, "it is larger than 1 GiB");
    else if (error == -EPERM)
        jscope_reason_set(reason, error, "it is not a regular file that this user may read");
    else if (error)
        jscope_os_error_text(error, reason->text, sizeof reason->text);
    else if (jscope_profraw_is(bytes.data, bytes.size))
        error = jscope_profraw_read(table, bytes.data, bytes.size, reason);
    else
        error = jscope_proftext_read(table, bytes.data, bytes.size, reason);
    jscope_buf_free(&bytes);
    return error;
}

static int pgo_file_load(struct jitscope *scope, const char *path, struct jscope_reason *reason)
{
    struct jscope_pgo *pgo = jscope_pgo_of(scope);
    if (!pgo)
        return -ENOMEM;
    struct jscope_count_table file;
    jscope_count_table_init(&file, &scope->heap);
    int error = pgo_file_read(&file, path, false, reason);
    for (size_t i = 0; error == 0 && i < file.symtab.count; i++) {
        const struct jscope_shape *theirs = file.symtab.shapes[i];
        const struct jscope_shape *ours = jscope_symtab_find(&pgo->symtab, theirs);
        const struct jscope_shape *loaded = jscope_symtab_find(&pgo->loaded.symtab, theirs);
        const struct jscope_shape *known = ours ? ours : loaded;
        if (known && !jscope_shape_fits(known, theirs))
            error = jscope_shape_mismatch(theirs, known, reason);
    }
    if (error == 0 && !pgo->loaded.symtab.names) {
        jscope_count_table_free(&pgo->loaded);
        pgo->loaded = file;
        return 0;
    }
    struct jscope_counts counts = jscope_count_table_counts(&file);
    if (error == 0)
        error = jscope_count_table_add(&pgo->loaded, &counts, NULL, reason);
    jscope_count_table_free(&file);
    return error;
}

int jitscope_profiles_load(struct jitscope *scope, const char *path)
{
    if (!JITSCOPE_WITH_PGO || !scope)
        return -ENOENT;
    int error = path ? jscope_lock(&scope->lock) : -EINVAL;
    if (error)
        return error;
    struct jscope_reason reason;
    error = pgo_file_explain(&reason, pgo_file_load(scope, path, &reason));
    if (error && error != -ENOENT)
        jscope_log(&scope->log, error, "cannot load the profile %.300s: %s", path, reason.text);
    return jscope_unlock(&scope->lock, error);
}

static struct jscope_merged *pgo_file_merged(struct jitscope *scope, const char *path)
{
    struct jscope_pgo *pgo = jscope_pgo_of(scope);
    if (!pgo)
        return NULL;
    struct jscope_merged *merged = pgo->merged;
    while (merged && strcmp(merged->path, path) != 0)
        merged = merged->next;
    if (!merged) {
        char *copy = jscope_string_new(&scope->heap, path, strlen(path));
        merged = copy ? jscope_alloc(&scope->heap, sizeof *merged) : NULL;
        if (!merged) {
            jscope_string_free(&scope->heap, copy);
            return NULL;
        }
        *merged = (struct jscope_merged){.next = pgo->merged, .path = copy};
        jscope_count_table_init(&merged->table, &scope->heap);
        pgo->merged = merged;
    }
    if (merged->restarts != pgo->restarts)
        jscope_count_table_free(&merged->table);
    merged->restarts = pgo->restarts;
    return merged;
}

/* Under the file's lock. The rename keeps the file whole for readers, which take no lock. */
static int pgo_file_update(struct jitscope *scope, uint32_t version,
                           const struct jscope_merged *merged, const struct jscope_count_table *now,
                           struct jscope_reason *reason)
{
    struct jscope_count_table file;
    struct jscope_reason cause;
    struct jscope_counts counts = jscope_count_table_counts(now);
    jscope_count_table_init(&file, &scope->heap);
    int error = pgo_file_read(&file, merged->path, true, &cause);
    if (error == 0)
        error = jscope_count_table_add(&file, &counts, &merged->table, &cause);
    if (error == 0) {
        struct pgo_file_contents contents = {jscope_count_table_counts(&file), version};
        error =
            jscope_write_atomically(&scope->heap, merged->path, pgo_file_encode, &contents, reason);
    } else if (error != -ENOMEM) {
        jscope_reason_set(reason, error, "cannot merge into %.300s: %s; move that file away",
                          merged->path, cause.text);
    }
    jscope_count_table_free(&file);
    return error;
}

static int pgo_file_lock(struct jscope_file_lock *lock, char *lock_path, const char *path,
                         struct jscope_reason *reason)
{
    bool fits = snprintf(lock_path, JSCOPE_PATH_MAX, "%s.lock", path) < JSCOPE_PATH_MAX;
    int error = fits ? jscope_file_lock(lock, lock_path) : -ENAMETOOLONG;
    if (error == -ETIMEDOUT)
        return jscope_reason_set(reason, error, "another process has held %.500s for %u seconds",
                                 lock_path, JSCOPE_LOCK_PATIENCE);
    return jscope_reason_file(reason, error, "lock", lock_path);
}

int jscope_pgo_merge(struct jitscope *scope, uint32_t version, const char *path,
                     struct jscope_reason *reason)
{
    struct jscope_merged *merged = pgo_file_merged(scope, path);
    if (!merged)
        return pgo_file_explain(reason, -ENOMEM);

    /* Threads go on counting, so what is added and what is remembered must be one copy. */
    struct jscope_counts counts = jscope_pgo_counts(scope->pgo);
    struct jscope_count_table now;
    struct jscope_file_lock lock;
    char lock_path[JSCOPE_PATH_MAX];
    jscope_count_table_init(&now, &scope->heap);
    int error = jscope_count_table_add(&now, &counts, NULL, NULL);
    if (error == 0)
        error = pgo_file_lock(&lock, lock_path, path, reason);
    if (error == 0) {
        error = pgo_file_update(scope, version, merged, &now, reason);
        jscope_file_unlock(&lock);
    }
    jscope_count_table_free(error ? &now : &merged->table);
    if (error == 0)
        merged->table = now;
    return pgo_file_explain(reason, error);
}
