#include "perfdata/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/message.h"
#include "jitscope.h"
#include "native/build_ids.h"

static const char signature[16] = "jitscope record";

enum {
    BUFFER_BYTES = 256 << 10,
    ATTR_BYTES = PERF_ATTR_SIZE_VER5
};

enum feature {
    FEATURE_BUILD_IDS = 2,
    FEATURE_HOST = 3,
    FEATURE_KERNEL = 4,
    FEATURE_VERSION = 5,
    FEATURE_ARCHITECTURE = 6,
    FEATURE_CPU_COUNT = 7,
    FEATURE_COMMAND = 11,
    FEATURE_EVENTS = 12,
    FEATURE_SAMPLE_TIMES = 21,
    FEATURE_CLOCK_RESOLUTION = 23,
    FEATURE_WALL_CLOCK = 29
};

static const enum feature features[] = {
    FEATURE_BUILD_IDS,        FEATURE_HOST,         FEATURE_KERNEL,
    FEATURE_VERSION,          FEATURE_ARCHITECTURE, FEATURE_CPU_COUNT,
    FEATURE_COMMAND,          FEATURE_EVENTS,       FEATURE_SAMPLE_TIMES,
    FEATURE_CLOCK_RESOLUTION, FEATURE_WALL_CLOCK};

struct section {
    uint64_t offset, size;
};

/* All that comes before the records. */
struct file_start {
    char magic[8];
    uint64_t header_size, attr_entry_size;
    struct section attrs, data, unused;
    uint64_t feature_bits[4];
    char signature[sizeof signature]; /* in a gap between sections, which readers never look at */
    uint64_t event_id;
    char attr[ATTR_BYTES];
    struct section event_ids;
};

struct perf_file {
    int fd, error;
    struct file_start start;
    const char *event_name;
    char *const *command;
    struct build_ids ids;
    char *id_bytes;
    size_t id_size;
    struct perf_file_totals written, buffered;
    uint64_t data_size, first_time, last_time;
    size_t used;
    char buffer[BUFFER_BYTES];
};

static int write_at(int fd, const void *bytes, size_t size, uint64_t offset)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = pwrite(fd, (const char *)bytes + done, size - done, (off_t)(offset + done));
        if (count < 0 && errno != EINTR)
            return errno;
        done += count < 0 ? 0 : (size_t)count;
    }
    return 0;
}

static FILE *open_memory(char **bytes, size_t *size)
{
    FILE *out = open_memstream(bytes, size);
    if (!out)
        exit(message_fail("out of memory"));
    return out;
}

struct perf_file *perf_file_create(int folder)
{
    struct file_start start = {
        .magic = {'P', 'E', 'R', 'F', 'I', 'L', 'E', '2'},
        .header_size = offsetof(struct file_start, signature),
        .attr_entry_size = ATTR_BYTES + sizeof(struct section),
        .attrs = {offsetof(struct file_start, attr), ATTR_BYTES + sizeof(struct section)},
        .data = {sizeof start, 0},
        .event_ids = {offsetof(struct file_start, event_id), sizeof start.event_id},
    };
    memcpy(start.signature, signature, sizeof signature);
    int fd = openat(folder, PERF_FILE_NAME, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return NULL;
    int error = write_at(fd, &start, sizeof start, 0);
    if (error) {
        close(fd);
        unlinkat(folder, PERF_FILE_NAME, 0);
        errno = error;
        return NULL;
    }
    struct perf_file *file = xcalloc(1, sizeof *file);
    file->fd = fd;
    file->start = start;
    file->ids.out = open_memory(&file->id_bytes, &file->id_size);
    return file;
}

void perf_file_describe(struct perf_file *file, const struct perf_event_attr *attr,
                        const char *event_name, char *const *command)
{
    memcpy(file->start.attr, attr, ATTR_BYTES);
    file->event_name = event_name;
    file->command = command;
    file->error = write_at(file->fd, &file->start, sizeof file->start, 0);
}

int perf_file_flush(struct perf_file *file)
{
    if (!file->error && file->used)
        file->error =
            write_at(file->fd, file->buffer, file->used, sizeof file->start + file->data_size);
    if (!file->error && file->used) {
        file->data_size += file->used;
        file->start.data.size = file->data_size;
        file->error = write_at(file->fd, &file->start, sizeof file->start, 0);
        if (!file->error)
            file->written = file->buffered;
    }
    file->used = 0;
    return file->error;
}

static void take_record(void *context, const struct perf_event_header *record)
{
    struct perf_file *file = context;
    if (file->used + record->size > sizeof file->buffer)
        perf_file_flush(file);
    memcpy(file->buffer + file->used, record, record->size);
    file->used += record->size;
    if (record->type == PERF_RECORD_SAMPLE) {
        uint64_t time = record_id_of(record).time;
        if (!file->buffered.samples++ || time < file->first_time)
            file->first_time = time;
        if (time > file->last_time)
            file->last_time = time;
    } else if (record->type == PERF_RECORD_LOST) {
        file->buffered.lost += ((const struct record_lost *)record)->count;
    } else {
        build_ids_see(&file->ids, record);
    }
}

struct record_sink perf_file_sink(struct perf_file *file)
{
    return (struct record_sink){take_record, file};
}

static void put_u32(FILE *out, uint32_t value)
{
    fwrite(&value, sizeof value, 1, out);
}

static void put_u64(FILE *out, uint64_t value)
{
    fwrite(&value, sizeof value, 1, out);
}

static void put_string(FILE *out, const char *text)
{
    static const char zeros[8];
    size_t length = strlen(text), padding = 8 - length % 8;
    put_u32(out, (uint32_t)(length + padding));
    fwrite(text, 1, length, out);
    fwrite(zeros, 1, padding, out);
}

static void put_command(FILE *out, char *const *command)
{
    uint32_t count = 0;
    while (command[count])
        count++;
    put_u32(out, count + 1);
    put_string(out, "jitscope");
    for (uint32_t i = 0; i < count; i++)
        put_string(out, command[i]);
}

static void put_events(FILE *out, const struct perf_file *file)
{
    put_u32(out, 1);
    put_u32(out, ATTR_BYTES);
    fwrite(file->start.attr, ATTR_BYTES, 1, out);
    put_u32(out, 1);
    put_string(out, file->event_name);
    put_u64(out, file->start.event_id);
}

static void put_wall_clock(FILE *out)
{
    struct timespec wall;
    clock_gettime(CLOCK_REALTIME, &wall);
    put_u32(out, 1); /* the layout's version */
    put_u32(out, CLOCK_MONOTONIC);
    put_u64(out, (uint64_t)wall.tv_sec * 1000000000 + (uint64_t)wall.tv_nsec);
    put_u64(out, clock_now());
}

static void put_feature(FILE *out, const struct perf_file *file, enum feature feature)
{
    struct utsname machine;
    uname(&machine);
    char version[48];
    switch (feature) {
    case FEATURE_BUILD_IDS:
        fwrite(file->id_bytes, 1, file->id_size, out);
        break;
    case FEATURE_HOST:
        put_string(out, machine.nodename);
        break;
    case FEATURE_KERNEL:
        put_string(out, machine.release);
        break;
    case FEATURE_VERSION:
        snprintf(version, sizeof version, "jitscope %d.%d.%d", JITSCOPE_VERSION_MAJOR,
                 JITSCOPE_VERSION_MINOR, JITSCOPE_VERSION_PATCH);
        put_string(out, version);
        break;
    case FEATURE_ARCHITECTURE:
        put_string(out, machine.machine);
        break;
    case FEATURE_CPU_COUNT:
        put_u32(out, (uint32_t)sysconf(_SC_NPROCESSORS_CONF));
        put_u32(out, (uint32_t)sysconf(_SC_NPROCESSORS_ONLN));
        break;
    case FEATURE_COMMAND:
        put_command(out, file->command);
        break;
    case FEATURE_EVENTS:
        put_events(out, file);
        break;
    case FEATURE_SAMPLE_TIMES:
        put_u64(out, file->first_time);
        put_u64(out, file->last_time);
        break;
    case FEATURE_CLOCK_RESOLUTION:
        put_u64(out, 1);
        break;
    case FEATURE_WALL_CLOCK:
        put_wall_clock(out);
        break;
    }
}

/* After the records come a section entry for each feature, and then their contents. */
static int write_features(struct perf_file *file)
{
    struct section table[COUNT_OF(features)];
    uint64_t table_offset = sizeof file->start + file->data_size, bits = 0;
    char *bytes = NULL;
    size_t size = 0;
    FILE *out = open_memory(&bytes, &size);
    for (size_t i = 0; i < COUNT_OF(features); i++) {
        size_t before = size;
        put_feature(out, file, features[i]);
        fflush(out);
        table[i] = (struct section){table_offset + sizeof table + before, size - before};
        bits |= UINT64_C(1) << features[i];
    }
    fclose(out);
    int error = write_at(file->fd, table, sizeof table, table_offset);
    if (!error)
        error = write_at(file->fd, bytes, size, table_offset + sizeof table);
    free(bytes);
    if (error)
        return error;
    file->start.feature_bits[0] = bits;
    return write_at(file->fd, &file->start, sizeof file->start, 0);
}

int perf_file_close(struct perf_file *file, struct perf_file_totals *totals)
{
    struct record_sink sink = perf_file_sink(file);
    emit_round(&sink); /* perf takes a file with no records for one that was never finished */
    fclose(file->ids.out);
    int error = perf_file_flush(file);
    if (!error && file->command)
        error = write_features(file);
    if (close(file->fd) < 0 && !error)
        error = errno;
    *totals = file->written;
    build_ids_free(&file->ids);
    free(file->id_bytes);
    free(file);
    return error;
}

bool perf_file_is_in(const struct perf_file *file, const char *folder)
{
    char *path = xformat("%s/" PERF_FILE_NAME, folder);
    struct stat named, held;
    bool gone = stat(path, &named) != 0
                    ? errno == ENOENT || errno == ENOTDIR
                    : fstat(file->fd, &held) == 0 &&
                          (named.st_dev != held.st_dev || named.st_ino != held.st_ino);
    free(path);
    return !gone;
}

int perf_file_move_to(struct perf_file *file, int folder)
{
    int fd = openat(folder, PERF_FILE_NAME, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return errno;
    ssize_t sent = 1;
    for (off_t done = 0; sent > 0;)
        sent = sendfile(fd, file->fd, &done, 1 << 30);
    int error = sent < 0 ? errno : 0;
    close(file->fd);
    file->fd = fd;
    return error;
}

/* A record that is cut off ends the list, as it ends the recording. */
static int read_pids(FILE *in, uint64_t size, struct number_map *pids)
{
    struct perf_event_header header;
    uint32_t pid = 0;
    char rest[UINT16_MAX];
    for (uint64_t at = 0;
         at < size && fread(&header, sizeof header, 1, in) == 1 && header.size >= sizeof header;
         at += header.size) {
        size_t length = header.size - sizeof header;
        if (fread(rest, 1, length, in) != length)
            break;
        uint32_t type = header.type;
        memcpy(&pid, rest, sizeof pid);
        if (length >= sizeof pid && (type == PERF_RECORD_MMAP2 || type == PERF_RECORD_COMM ||
                                     type == PERF_RECORD_FORK || type == PERF_RECORD_EXIT))
            number_map_set(pids, pid, 1);
    }
    return ferror(in) ? errno : 0;
}

int perf_file_read_ours(int folder, const char *path, struct number_map *pids)
{
    int fd = openat(folder, path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    FILE *in = fd < 0 ? NULL : fdopen(fd, "r");
    if (!in)
        return errno;
    struct file_start start;
    int error = 0;
    if (fread(&start, sizeof start, 1, in) != 1)
        error = ferror(in) ? errno : EINVAL;
    else if (memcmp(start.signature, signature, sizeof signature) != 0)
        error = EINVAL;
    else if (pids)
        error = read_pids(in, start.data.size, pids);
    fclose(in);
    return error;
}
