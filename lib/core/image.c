/* Images of code that was compiled ahead of time, and their offline maps. */
#include <errno.h>
#include <stdio.h>

#include "base/sized.h"
#include "base/whole_file.h"
#include "core/event.h"
#include "core/output.h"
#include "format/perfmap.h"

enum {
    IMAGE_SIGNATURE_MAX = 128
};

/* The signature becomes part of a file name, so it must not be able to leave the folder. */
static bool image_signature_is_valid(const char *signature)
{
    size_t length = strspn(signature, "0123456789abcdefghijklmnopqrstuvwxyz"
                                      "ABCDEFGHIJKLMNOPQRSTUVWXYZ{}-_");
    return length > 0 && length <= IMAGE_SIGNATURE_MAX && signature[length] == '\0';
}

/* Takes the lock if the image is sound. */
static int image_begin(struct jitscope *scope, struct jitscope_image *image, const void *theirs)
{
    int error = jscope_lock_for_output(scope);
    if (error)
        return error;
    error = jscope_struct_read(image, sizeof *image, theirs);
    if (error == 0 && image->reserved == 0 && image->path && *image->path &&
        strlen(image->path) < JSCOPE_PATH_MAX && image->signature &&
        image_signature_is_valid(image->signature) && image->length - 1 < JITSCOPE_MAX_LENGTH &&
        image->base + (image->length - 1) >= image->base)
        return 0;
    error = error ? error : -EINVAL;
    jscope_complain(&scope->log, error,
                    "an image needs its size field, a path, a length below 4 GiB, and a signature "
                    "of 1 to 128 letters, digits and any of {}-_");
    jscope_unlock(&scope->lock, 0);
    return error;
}

int jitscope_add_image(struct jitscope *scope, const struct jitscope_image *image)
{
    struct jitscope_image ours;
    if (!JITSCOPE_WITH_IMAGES || !scope)
        return 0;
    int error = image_begin(scope, &ours, image);
    if (error)
        return error;
    struct jscope_registry *registry = &scope->registry;
    struct jscope_record *record;
    jscope_registry_read_clock(registry);
    while ((record = jscope_registry_touching(&registry->images, ours.base,
                                              ours.base + (ours.length - 1))))
        jscope_registry_retire(registry, record);
    size_t signature_size = strlen(ours.signature) + 1;
    record = jscope_registry_reserve(registry, JSCOPE_RECORD_IMAGE, ours.path, strlen(ours.path),
                                     signature_size);
    if (!record)
        return jscope_commit(scope, -ENOMEM);
    record->start = ours.base;
    record->length = (uint32_t)ours.length;
    memcpy(jscope_record_payload(record), ours.signature, signature_size);
    jscope_registry_publish(registry, record);
    jscope_notify(scope, JITSCOPE_EVENT_IMAGE, record, NULL, NULL);
    return jscope_commit(scope, 0);
}

struct image_map {
    struct jitscope *scope;
    struct jitscope_image image;
};

static int image_write_map(void *context, struct jscope_writer *writer)
{
    const struct image_map *map = context;
    const struct jscope_index *index = &map->scope->registry.code;
    struct jscope_buf line = {.heap = &map->scope->heap};
    for (uint64_t offset = 0; offset < map->image.length && !writer->error;) {
        const struct jscope_record *record = jscope_index_ceiling(index, map->image.base + offset);
        if (!record || record->start - map->image.base >= map->image.length)
            break;
        offset = record->start - map->image.base;
        jscope_perfmap_put_line(&line, offset, record->length, jscope_record_label(record),
                                record->label_length);
        jscope_writer_put_buf(writer, &line);
        offset += record->length;
    }
    jscope_buf_free(&line);
    return writer->error;
}

/* The length of a path without its file's last extension. */
static int image_stem_length(const char *path)
{
    size_t length = strlen(path), dot = length;
    while (dot > 0 && !strchr("./\\", path[dot - 1]))
        dot--;
    bool has_extension = dot > 1 && path[dot - 1] == '.' && !strchr("/\\", path[dot - 2]);
    return (int)(has_extension ? dot - 1 : length);
}

int jitscope_export_image(struct jitscope *scope, const struct jitscope_image *image)
{
    struct image_map map = {.scope = scope};
    struct jscope_reason reason = {"out of memory"};
    char path[JSCOPE_PATH_MAX + IMAGE_SIGNATURE_MAX + sizeof ".ni..map"];
    if (!JITSCOPE_WITH_IMAGES || !scope)
        return -ENOENT;
    int error = image_begin(scope, &map.image, image);
    if (error)
        return error;
    snprintf(path, sizeof path, "%.*s.ni.%s.map", image_stem_length(map.image.path), map.image.path,
             map.image.signature);
    error = jscope_write_atomically(&scope->heap, path, image_write_map, &map, &reason);
    if (error)
        jscope_log(&scope->log, error, "no offline map: %s", reason.text);
    return jscope_unlock(&scope->lock, error);
}
