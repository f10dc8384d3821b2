#include "native/store.h"

#include <stdlib.h>
#include <string.h>
#include <zstd.h>

#include "base/message.h"
#include "base/number_map.h"
#include "base/path.h"

enum {
    MOST_NESTED = 256,       /* symbols that are passed over to find one that holds them */
    MOST_UNPACKED = 1 << 30, /* bytes in all bodies together */
    MAGIC_SIZE = sizeof BINARY_STORE_MAGIC - 1
};

struct body {
    struct kept_counts counts;
    const struct kept_segment *segments;
    const struct kept_symbol *symbols;
    const struct kept_range *ranges;
    const struct kept_position *positions;
    const uint8_t *code;
    const char *strings;
};

struct kept_binary {
    struct binary_store *store;
    struct kept_header header;
    char *path;
    const uint8_t *packed;
    size_t earlier; /* the one before with its path and inode, plus one */

    bool tried;
    void *unpacked;
    struct body body; /* empty if it is damaged */
    struct native_symbol *symbols;
};

struct binary_store {
    struct input *input;
    VEC(struct kept_binary) binaries;
    struct number_map newest; /* a hash of a path and an inode -> its last binary, plus one */
    size_t unpacked_bytes;
};

/* ---- The file ---- */

static uint64_t key_of(const char *path, uint64_t inode)
{
    return hash_bytes(inode, path, strlen(path));
}

/* Gives the size of the record at `offset`, or 0 if no whole one is there. */
static size_t add_binary(struct binary_store *store, size_t offset)
{
    const struct input *input = store->input;
    struct kept_binary kept = {.store = store};
    struct kept_header *header = &kept.header;
    if (input->size - offset < sizeof *header)
        return 0;
    memcpy(header, input->data + offset, sizeof *header);
    uint64_t size = sizeof *header + (uint64_t)header->path_size + header->packed_size;
    if (size > input->size - offset || header->build_id_size > KEPT_BUILD_ID_MAX)
        return 0;
    const uint8_t *path = input->data + offset + sizeof *header;
    kept.path = xstrndup((const char *)path, header->path_size);
    kept.packed = path + header->path_size;
    kept.earlier =
        number_map_set(&store->newest, key_of(kept.path, header->inode), store->binaries.count + 1);
    *vec_push(&store->binaries) = kept;
    return size;
}

struct binary_store *binary_store_read(struct input *input)
{
    struct binary_store *store = xcalloc(1, sizeof *store);
    store->input = input;
    size_t offset = 0;
    if (input->size >= MAGIC_SIZE && memcmp(input->data, BINARY_STORE_MAGIC, MAGIC_SIZE) == 0)
        for (size_t size = MAGIC_SIZE; size; size = add_binary(store, offset))
            offset += size;
    if (offset < input->size)
        message_warn("%s is cut off or damaged at offset %zu, or of a newer version; other "
                     "binaries are named only if they are still in place",
                     input->path, offset);
    return store;
}

struct binary_store *binary_store_open(const char *folder)
{
    char *path = xformat("%s/" BINARY_STORE_FILE, folder);
    struct input *input =
        path_is_file(path) ? input_open(path, "store of binaries", INPUT_OPTIONAL) : NULL;
    free(path);
    return input ? binary_store_read(input) : NULL;
}

void binary_store_close(struct binary_store *store)
{
    if (!store)
        return;
    for (size_t i = 0; i < store->binaries.count; i++) {
        free(store->binaries.items[i].path);
        free(store->binaries.items[i].unpacked);
        free(store->binaries.items[i].symbols);
    }
    free(store->binaries.items);
    number_map_free(&store->newest);
    input_close(store->input);
    free(store);
}

struct kept_binary *binary_store_find(struct binary_store *store, const char *path, uint64_t inode,
                                      uint64_t time)
{
    struct kept_binary *found = NULL;
    for (size_t at = store ? number_map_get(&store->newest, key_of(path, inode)) : 0; at;) {
        struct kept_binary *kept = &store->binaries.items[at - 1];
        if (kept->header.from <= time && time <= kept->header.until &&
            (!found || kept->header.from > found->header.from) && strcmp(kept->path, path) == 0)
            found = kept;
        at = kept->earlier;
    }
    return found;
}

/* ---- One binary's body ---- */

static bool find_parts(struct body *body, const uint8_t *bytes, uint64_t size)
{
    const struct kept_counts *counts = memcpy(&body->counts, bytes, sizeof body->counts);
    uint64_t symbols = sizeof *counts + (uint64_t)counts->segments * sizeof *body->segments;
    uint64_t ranges = symbols + (uint64_t)counts->symbols * sizeof *body->symbols;
    uint64_t positions = ranges + (uint64_t)counts->ranges * sizeof *body->ranges;
    uint64_t code = positions + (uint64_t)counts->positions * sizeof *body->positions;
    uint64_t strings = code + counts->code_bytes;
    if (strings + counts->string_bytes != size || counts->string_bytes == 0 || bytes[size - 1])
        return false;
    body->segments = (const void *)(bytes + sizeof *counts);
    body->symbols = (const void *)(bytes + symbols);
    body->ranges = (const void *)(bytes + ranges);
    body->positions = (const void *)(bytes + positions);
    body->code = bytes + code;
    body->strings = (const char *)bytes + strings;
    return true;
}

static bool is_consistent(const struct body *body)
{
    const struct kept_counts *counts = &body->counts;
    bool valid = true;
    for (uint32_t i = 0; i < counts->symbols; i++) {
        const struct kept_symbol *symbol = &body->symbols[i];
        valid &= symbol->name < counts->string_bytes && symbol->code <= counts->code_bytes &&
                 (!symbol->code || symbol->size <= counts->code_bytes - (symbol->code - 1)) &&
                 (i == 0 || symbol[-1].offset <= symbol->offset);
    }
    for (uint32_t i = 0; i < counts->ranges; i++)
        valid &= body->ranges[i].position <= counts->positions &&
                 (i == 0 || body->ranges[i - 1].offset <= body->ranges[i].offset);
    for (uint32_t i = 0; i < counts->positions; i++) {
        const struct kept_position *position = &body->positions[i];
        valid &= position->function < counts->string_bytes &&
                 position->file < counts->string_bytes && position->caller <= i;
    }
    return valid;
}

static bool unpack(struct kept_binary *kept)
{
    struct binary_store *store = kept->store;
    unsigned long long size = ZSTD_getFrameContentSize(kept->packed, kept->header.packed_size);
    if (size < sizeof(struct kept_counts) || size > KEPT_BODY_MAX || /* as are its errors */
        size > MOST_UNPACKED - store->unpacked_bytes)
        return false;
    store->unpacked_bytes += size;
    kept->unpacked = xmalloc(size);
    return ZSTD_decompress(kept->unpacked, size, kept->packed, kept->header.packed_size) == size &&
           find_parts(&kept->body, kept->unpacked, size) && is_consistent(&kept->body);
}

static const struct body *body_of(struct kept_binary *kept)
{
    static const struct body none;
    if (!kept)
        return &none;
    if (!kept->tried && !unpack(kept)) {
        kept->body = none;
        message_warn("%s: its part for %s is damaged; that file is named only if it is still in "
                     "place",
                     kept->store->input->path, kept->path);
    }
    kept->tried = true;
    return &kept->body;
}

const struct kept_header *kept_header(const struct kept_binary *kept)
{
    return &kept->header;
}

const struct kept_segment *kept_segments(struct kept_binary *kept, size_t *count)
{
    const struct body *body = body_of(kept);
    *count = body->counts.segments;
    return body->segments;
}

/* How many rows start at or before an offset, which is the first field of each. */
static size_t rows_up_to(const void *rows, size_t row_size, size_t count, uint64_t offset)
{
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (*(const uint64_t *)((const char *)rows + middle * row_size) <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* The innermost one. Of those that start together, the writer puts the largest first. */
static const struct kept_symbol *find_symbol(const struct body *body, uint64_t offset)
{
    size_t end = rows_up_to(body->symbols, sizeof *body->symbols, body->counts.symbols, offset);
    for (size_t i = end; i-- > 0 && end - i <= MOST_NESTED;)
        if (offset - body->symbols[i].offset < body->symbols[i].size)
            return &body->symbols[i];
    return NULL;
}

struct native_symbol *kept_symbol_at(struct kept_binary *kept, uint64_t offset)
{
    const struct body *body = body_of(kept);
    const struct kept_symbol *row = find_symbol(body, offset);
    if (!row)
        return NULL;
    if (!kept->symbols)
        kept->symbols = xcalloc(body->counts.symbols, sizeof *kept->symbols);
    struct native_symbol *symbol = &kept->symbols[row - body->symbols];
    if (!symbol->name)
        *symbol = (struct native_symbol){body->strings + row->name, row->offset, row->size, 0};
    return symbol;
}

size_t kept_lines_at(struct kept_binary *kept, uint64_t offset,
                     struct native_line lines[NATIVE_INLINE_MAX])
{
    const struct body *body = body_of(kept);
    size_t end = rows_up_to(body->ranges, sizeof *body->ranges, body->counts.ranges, offset);
    if (end == 0 || offset - body->ranges[end - 1].offset >= body->ranges[end - 1].size)
        return 0;
    size_t count = 0;
    for (uint32_t at = body->ranges[end - 1].position; at && count < NATIVE_INLINE_MAX;) {
        const struct kept_position *row = &body->positions[at - 1];
        lines[count++] = (struct native_line){row->function ? body->strings + row->function : NULL,
                                              row->file ? body->strings + row->file : NULL,
                                              row->line, row->column};
        at = row->caller;
    }
    return count;
}

bool kept_read(struct kept_binary *kept, uint64_t offset, void *bytes, size_t size)
{
    const struct body *body = body_of(kept);
    const struct kept_symbol *row = find_symbol(body, offset);
    if (!row || !row->code || size > row->size - (offset - row->offset))
        return false;
    memcpy(bytes, body->code + (row->code - 1) + (offset - row->offset), size);
    return true;
}
