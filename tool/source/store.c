#include "source/store.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zstd.h>

#include "base/input.h"
#include "base/message.h"
#include "base/number_map.h"
#include "base/path.h"

static const char magic[8] = {'J', 'S', 'C', 'P', 'S', 'R', 'C', '1'};

/* Then the name with its NUL, and then the text as one zstd frame. */
struct header {
    uint64_t time;
    uint64_t text; /* the offset of the record that has the text: its own, or an earlier one's */
    uint32_t name_size, packed_size;
};

/* ---- Writing ---- */

static void put(struct source_writer *writer, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size && !writer->error;) {
        ssize_t count = write(writer->fd, (const char *)bytes + done, size - done);
        if (count < 0 && errno != EINTR)
            writer->error = errno;
        done += count < 0 ? 0 : (size_t)count;
    }
    writer->size += size;
}

static uint64_t put_record(struct source_writer *writer, struct header header, const char *name,
                           const void *packed)
{
    if (writer->size == 0) {
        writer->fd = openat(writer->folder, SOURCE_STORE_FILE,
                            O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        writer->error = writer->fd < 0 ? errno : 0;
        put(writer, magic, sizeof magic);
    }
    header.text = header.text ? header.text : writer->size;
    header.name_size = (uint32_t)strlen(name) + 1;
    put(writer, &header, sizeof header);
    put(writer, name, header.name_size);
    put(writer, packed, header.packed_size);
    return writer->error ? 0 : header.text;
}

uint64_t source_writer_add(struct source_writer *writer, uint64_t time, const char *name,
                           const char *text, size_t length)
{
    const int fastest = 1; /* samples wait meanwhile */
    if (length > SOURCE_MAX_BYTES || writer->error)
        return 0;
    void *packed = xmalloc(ZSTD_compressBound(length));
    size_t size = ZSTD_compress(packed, ZSTD_compressBound(length), text, length, fastest);
    uint64_t number = 0;
    if (!ZSTD_isError(size))
        number = put_record(writer, (struct header){.time = time, .packed_size = (uint32_t)size},
                            name, packed);
    free(packed);
    return number;
}

void source_writer_repeat(struct source_writer *writer, uint64_t time, const char *name,
                          uint64_t text)
{
    put_record(writer, (struct header){.time = time, .text = text}, name, NULL);
}

int source_writer_close(struct source_writer *writer)
{
    if (writer->size > 0 && writer->fd >= 0 && close(writer->fd) < 0 && !writer->error)
        writer->error = errno;
    return writer->error;
}

/* ---- Reading ---- */

struct version {
    uint64_t time, text;
    uint64_t earlier; /* the name's version before, plus one */
};

struct source_store {
    struct input *input;
    VEC(struct version) versions;
    struct number_map newest; /* a name's hash -> its last version, plus one */
};

/* Gives the record's name, or NULL if no whole record is there. */
static const char *record_at(const struct input *input, uint64_t offset, struct header *header)
{
    if (offset > input->size || input->size - offset < sizeof *header)
        return NULL;
    memcpy(header, input->data + offset, sizeof *header);
    const char *name = (const char *)input->data + offset + sizeof *header;
    bool fits =
        (uint64_t)header->name_size + header->packed_size <= input->size - offset - sizeof *header;
    return fits && header->name_size > 0 && name[header->name_size - 1] == '\0' ? name : NULL;
}

struct source_store *source_store_open(const char *folder)
{
    char *path = xformat("%s/" SOURCE_STORE_FILE, folder);
    struct input *input =
        path_is_file(path) ? input_open(path, "store of sources", INPUT_OPTIONAL) : NULL;
    free(path);
    if (!input)
        return NULL;
    struct source_store *store = xcalloc(1, sizeof *store);
    store->input = input;
    size_t offset = input->size >= sizeof magic && memcmp(input->data, magic, sizeof magic) == 0
                        ? sizeof magic
                        : 0;
    struct header header;
    for (const char *name; offset && (name = record_at(input, offset, &header));) {
        uint64_t earlier = number_map_set(&store->newest, hash_bytes(0, name, strlen(name)),
                                          store->versions.count + 1);
        *vec_push(&store->versions) = (struct version){header.time, header.text, earlier};
        offset += sizeof header + header.name_size + header.packed_size;
    }
    if (offset < input->size)
        message_warn("%s is cut off or damaged at offset %zu, or of a newer version; other sources "
                     "are read as they are now",
                     input->path, offset);
    return store;
}

void source_store_close(struct source_store *store)
{
    if (!store)
        return;
    input_close(store->input);
    number_map_free(&store->newest);
    free(store->versions.items);
    free(store);
}

uint64_t source_store_find(const struct source_store *store, const char *name, uint64_t time)
{
    uint64_t text = 0;
    for (uint64_t at = number_map_get(&store->newest, hash_bytes(0, name, strlen(name))); at;) {
        const struct version *version = &store->versions.items[at - 1];
        text = version->text;
        at = version->time <= time ? 0 : version->earlier;
    }
    return text;
}

char *source_store_text(const struct source_store *store, uint64_t text)
{
    struct header header;
    const char *name = record_at(store->input, text, &header);
    if (!name)
        return NULL;
    const char *packed = name + header.name_size;
    unsigned long long length = ZSTD_getFrameContentSize(packed, header.packed_size);
    if (length > SOURCE_MAX_BYTES) /* as are its values for errors */
        return NULL;
    char *plain = xcalloc(length + 1, 1);
    if (ZSTD_decompress(plain, length, packed, header.packed_size) == length)
        return plain;
    free(plain);
    return NULL;
}
