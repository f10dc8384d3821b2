#include "model/tracks.h"

#include <stdlib.h>

const char *track_kind_name(enum track_kind kind)
{
    static const char *const names[TRACK_KINDS] = {"gauge", "total", "distribution"};
    return names[kind];
}

struct track *tracks_find(struct tracks *tracks, const struct track *like)
{
    const char *scope = intern(&tracks->strings, like->scope);
    const char *name = intern(&tracks->strings, like->name);
    uint64_t hash = hash_word(hash_word(like->pid, (uintptr_t)scope), (uintptr_t)name);
    struct index_probe probe = index_probe(&tracks->index, hash);
    for (uint32_t id = 0; index_next(&probe, &id);) {
        struct track *known = &tracks->all.items[id];
        if (known->pid == like->pid && known->kind == like->kind && known->scope == scope &&
            known->name == name)
            return known;
    }
    index_add(&tracks->index, hash, (uint32_t)tracks->all.count);
    struct track *track = vec_push(&tracks->all);
    *track = (struct track){
        .pid = like->pid,
        .kind = like->kind,
        .scope = scope,
        .name = name,
        .display_name = intern(&tracks->strings, like->display_name),
        .unit = intern(&tracks->strings, like->unit),
    };
    return track;
}

size_t track_step_count(const struct track *track)
{
    size_t points = track->points.count;
    return track->kind == TRACK_GAUGE || points == 0 ? points : points - 1;
}

struct track_point track_step(const struct track *track, size_t step)
{
    struct track_point point = track->points.items[step];
    if (track->kind == TRACK_GAUGE)
        return point;
    struct track_point next = track->points.items[step + 1];
    /* A total that fell has started again from zero. */
    double gain = next.value < point.value ? next.value : next.value - point.value;
    return (struct track_point){point.time, gain * 1e9 / (double)(next.time - point.time)};
}

void tracks_free(struct tracks *tracks)
{
    for (size_t i = 0; i < tracks->all.count; i++)
        free(tracks->all.items[i].points.items);
    free(tracks->all.items);
    interner_free(&tracks->strings);
    index_free(&tracks->index);
    *tracks = (struct tracks){0};
}
