#include "jitfiles/tracks_writer.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <string.h>

#include "base/message.h"
#include "ui/counters.h"

static void fail(struct track_file *file)
{
    if (!file->failed)
        message_warn("cannot write %s/" TRACKS_FILE ": %s; the counters end there",
                     file->folder_path, strerror(errno));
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
            counters_write_track(file->out, &readings->all.items[i]);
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
