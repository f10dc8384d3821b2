/* The reader of a recording's counters.tsv. What it keeps must be fit to draw. */
#include <assert.h>
#include <math.h>

#include "jitfiles/tracks.h"

static void check_track(struct tracks *tracks, const struct track *track)
{
    assert(tracks_find(tracks, track) == track);
    assert(track->points.count > 0);
    for (size_t i = 0; i < track_step_count(track); i++) {
        assert(!isnan(track_step(track, i).value));
        assert(i == 0 || track_step(track, i - 1).time < track_step(track, i).time);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct input *input = input_from_memory(TRACKS_FILE, data, size);
    struct tracks tracks = {0};
    tracks_read_input(&tracks, input);
    for (size_t i = 0; i < tracks.all.count; i++)
        check_track(&tracks, &tracks.all.items[i]);
    tracks_free(&tracks);
    input_close(input);
    return 0;
}
