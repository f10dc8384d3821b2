#include "jitfiles/tracks_writer.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/message.h"
#include "base/text.h"

#define GONE_NS UINT64_C(5000000000) /* a counter that is not read for so long has ended */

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
static bool deserves_track(const struct reading *reading)
{
    return reading->built_in ? reading->value != 0 : !reading->polled || !isnan(reading->age);
}

static void add_reading(struct track_file *file, const struct reading *reading)
{
    const struct reading *known = readings_find(&file->latest, &reading->key);
    if (!(known || deserves_track(reading)) || !make_file(file))
        return;
    if (!known) {
        readings_add(&file->latest, reading);
        *vec_push(&file->unwritten) = false;
        write_reading(file->out, reading);
        return;
    }
    size_t index = (size_t)(known - file->latest.all.items);
    bool is_same = known->value == reading->value && known->scale == reading->scale;
    if (!is_same && file->unwritten.items[index])
        write_reading(file->out, known);
    if (!is_same)
        write_reading(file->out, reading);
    file->latest.all.items[index] = *reading;
    file->unwritten.items[index] = is_same;
}

/* Ends the tracks of counters that were last read before a time. */
static void end_tracks(struct track_file *file, uint64_t before)
{
    struct readings kept = {0};
    for (size_t i = 0; i < file->latest.all.count; i++) {
        const struct reading *reading = &file->latest.all.items[i];
        if (reading->time >= before) {
            file->unwritten.items[kept.all.count] = file->unwritten.items[i];
            readings_add(&kept, reading);
        } else if (file->unwritten.items[i] && !file->failed) {
            write_reading(file->out, reading);
        }
    }
    readings_free(&file->latest);
    file->latest = kept;
    file->unwritten.count = kept.all.count;
}

void track_file_add(struct track_file *file, const struct readings *readings)
{
    for (size_t i = 0; i < readings->all.count; i++)
        add_reading(file, &readings->all.items[i]);
    uint64_t now = readings->all.count ? readings->all.items[0].time : 0;
    if (now > file->next_sweep) { /* or those of ended processes would pile up */
        end_tracks(file, now > GONE_NS ? now - GONE_NS : 0);
        file->next_sweep = now + GONE_NS;
    }
    if (file->out && fflush(file->out) != 0)
        fail(file);
}

bool track_file_close(struct track_file *file)
{
    end_tracks(file, UINT64_MAX);
    if (file->out && fclose(file->out) != 0)
        fail(file);
    readings_free(&file->latest);
    free(file->unwritten.items);
    return !file->failed;
}
