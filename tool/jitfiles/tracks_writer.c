#include "jitfiles/tracks_writer.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/message.h"
#include "base/text.h"

static void fail(struct track_file *file)
{
    if (!file->failed)
        message_warn("cannot write %s/" TRACKS_FILE ": %s; the counters end there",
                     file->folder_path, message_cause(errno));
    file->failed = true;
}

static bool make_file(struct track_file *file)
{
    if (!file->out && !file->failed) {
        int fd = openat(file->folder, TRACKS_FILE, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        file->out = fd < 0 ? NULL : fdopen(fd, "w");
        if (file->out)
            fputs(TRACKS_HEADER "\n", file->out);
        else
            fail(file);
    }
    return !file->failed;
}

static void write_line(FILE *out, const struct reading *reading, const char *suffix)
{
    const struct reading_key *key = &reading->key;
    char *title = reading_title(reading);
    fprintf(out, "%" PRIu64 "\t%" PRIu32 "\t", reading->time, key->pid);
    text_put_cell(out, key->scope);
    putc('\t', out);
    text_put_cell(out, key->name);
    if (*key->tier) {
        putc(':', out);
        text_put(out, key->tier);
    }
    fprintf(out, "%s\t%s\t", suffix, track_kind_name(key->kind));
    text_put_cell(out, key->kind == TRACK_DISTRIBUTION ? "" : reading->unit);
    fprintf(out, "\t%.15g\t%" PRId64 "\t", key->kind == TRACK_DISTRIBUTION ? 1 : reading->scale,
            reading->value);
    text_put_cell(out, title);
    putc('\n', out);
    free(title);
}

/* A distribution's line has its count, so its sum follows as a total. */
static void write_reading(FILE *out, const struct reading *reading)
{
    write_line(out, reading, "");
    if (reading->key.kind != TRACK_DISTRIBUTION)
        return;
    struct reading sum = *reading;
    sum.key.kind = TRACK_TOTAL;
    sum.value = reading->sum;
    write_line(out, &sum, ":sum");
}

/* A built-in counter gets a track once it has left 0. */
static bool deserves_track(struct track_file *file, const struct reading *reading)
{
    if (!reading->built_in)
        return !reading->polled || !isnan(reading->age);
    if (reading->value != 0)
        readings_add(&file->started, reading);
    return readings_find(&file->started, &reading->key) != NULL;
}

void track_file_add(struct track_file *file, const struct readings *readings)
{
    for (size_t i = 0; i < readings->all.count; i++)
        if (deserves_track(file, &readings->all.items[i]) && make_file(file))
            write_reading(file->out, &readings->all.items[i]);
    if (file->out && fflush(file->out) != 0)
        fail(file);
}

bool track_file_close(struct track_file *file)
{
    if (file->out && fclose(file->out) != 0)
        fail(file);
    readings_free(&file->started);
    return !file->failed;
}
