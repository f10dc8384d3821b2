#include "support/dump.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

char *dump_slurp(const char *path, size_t *size)
{
    FILE *file = fopen(path, "rb");
    if (!file)
        return NULL;
    fseek(file, 0, SEEK_END);
    size_t room = (size_t)ftell(file);
    char *bytes = calloc(room + 1, 1);
    rewind(file);
    room = fread(bytes, 1, room, file);
    fclose(file);
    if (size)
        *size = room;
    return bytes;
}

const char *dump_path_of(long pid)
{
    static char path[512];
    char prefix[32];
    size_t length = (size_t)snprintf(prefix, sizeof prefix, "jitscope-%ld-", pid);
    DIR *folder = opendir(".");
    path[0] = '\0';
    for (struct dirent *entry; folder && !path[0] && (entry = readdir(folder));)
        if (strncmp(entry->d_name, prefix, length) == 0)
            snprintf(path, sizeof path, "%s/jit-%ld.dump", entry->d_name, pid);
    if (folder)
        closedir(folder);
    return path;
}

static uint64_t number(const char *at, size_t size)
{
    uint64_t value = 0; /* every CPU that the tests run on is little-endian */
    memcpy(&value, at, size);
    return value;
}

struct reader {
    struct dump *dump;
    struct dump_load pending;
    uint64_t time;
};

static void *grown(void *items, size_t count, size_t size)
{
    bool is_full = (count & (count - 1)) == 0;
    void *moved = is_full ? realloc(items, (count ? 2 * count : 1) * size) : items;
    if (!moved)
        abort();
    return moved;
}

static void read_load(struct reader *reader, const char *record, size_t size)
{
    struct dump *dump = reader->dump;
    struct dump_load load = reader->pending;
    reader->pending = (struct dump_load){0};
    load.pid = (uint32_t)number(record + 16, 4);
    load.start = number(record + 32, 8);
    load.length = number(record + 40, 8);
    load.index = number(record + 48, 8);
    load.name = record + 56;
    load.code = (const unsigned char *)load.name + strlen(load.name) + 1;
    load.unloads_before = dump->unload_count;
    if (load.length == 0 || 56 + strlen(load.name) + 1 + load.length != size)
        dump->is_invalid = true;
    dump->loads = grown(dump->loads, dump->load_count, sizeof load);
    dump->loads[dump->load_count++] = load;
}

static void read_record(struct reader *reader, const char *record, size_t size)
{
    struct dump *dump = reader->dump;
    uint64_t id = number(record, 4);
    bool is_extension = id == 2 && size >= 40 && number(record + 24, 8) == 0;
    if (id == 0 && size > 56) {
        read_load(reader, record, size);
    } else if (is_extension && number(record + 38, 2) == 2) {
        dump->unloads = grown(dump->unloads, dump->unload_count, sizeof *dump->unloads);
        dump->unloads[dump->unload_count][0] = number(record + 16, 8);
        dump->unloads[dump->unload_count++][1] = number(record + 40, 8);
    } else if (is_extension) {
        dump->is_invalid |= memcmp(record + 32, "JSCP\1", 6) != 0;
    } else if (id == 2) {
        reader->pending.line_entries = number(record + 24, 8);
    } else {
        reader->pending.has_unwinding = true;
        dump->is_invalid |= id != 4;
    }
}

static void read_file(struct reader *reader, const char *path, bool is_staging)
{
    struct dump *dump = reader->dump;
    size_t size = 0;
    const char *bytes = dump->files[is_staging] = dump_slurp(path, &size);
    uint64_t drained_until = is_staging ? reader->time : 0;
    uint64_t last_index = dump->load_count ? dump->loads[dump->load_count - 1].index : 0;
    dump->bytes += size;
    if (!bytes || size < 40 || memcmp(bytes, "DTiJ\1\0\0\0\x28\0\0", 12) != 0) {
        dump->is_invalid |= !is_staging;
        return;
    }
    dump->is_invalid |= number(bytes + 16, 4) != 0 || number(bytes + 32, 8) != 0; /* pad, flags */
    for (size_t at = 40, length; at < size; at += length) {
        length = size - at < 16 ? SIZE_MAX : (size_t)number(bytes + at + 4, 4);
        if (length < 16 || length > size - at) {
            dump->is_torn |= length != 0 || !is_staging;
            return;
        }
        uint64_t time = number(bytes + at + 8, 8);
        bool is_load = number(bytes + at, 4) == 0;
        if (is_staging &&
            (is_load ? number(bytes + at + 48, 8) <= last_index : time < drained_until))
            continue; /* it is in both files */
        dump->is_invalid |= time < reader->time;
        reader->time = time;
        read_record(reader, bytes + at, length);
    }
}

void dump_read(struct dump *dump, const char *path)
{
    struct reader reader = {.dump = dump};
    const char *name = strrchr(path, '/');
    char staging[4200];
    *dump = (struct dump){0};
    read_file(&reader, path, false);
    if (!name)
        return;
    snprintf(staging, sizeof staging, "%.*s/staging%s", (int)(name - path), path, name);
    read_file(&reader, staging, true);
}

static bool touches(const struct dump_load *load, uint64_t start, uint64_t length)
{
    return start < load->start + load->length && load->start < start + length;
}

void dump_find_live(struct dump *dump)
{
    for (size_t i = 0; i < dump->load_count; i++) {
        struct dump_load *load = &dump->loads[i];
        load->is_live = true;
        for (size_t j = load->unloads_before; j < dump->unload_count && load->is_live; j++)
            load->is_live = !touches(load, dump->unloads[j][0], dump->unloads[j][1]);
        for (size_t j = i + 1; j < dump->load_count && load->is_live; j++)
            load->is_live = !touches(load, dump->loads[j].start, dump->loads[j].length);
    }
}

size_t dump_count(const struct dump *dump, const char *name)
{
    size_t count = 0;
    for (size_t i = 0; i < dump->load_count; i++)
        count += strcmp(dump->loads[i].name, name) == 0;
    return count;
}

void dump_free(struct dump *dump)
{
    free(dump->loads);
    free(dump->unloads);
    free(dump->files[0]);
    free(dump->files[1]);
}
