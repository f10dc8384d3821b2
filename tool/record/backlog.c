#include "record/backlog.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

enum {
    POLL_MS = 2,
    MOST_WORDS = (128 << 20) / 8 /* past this the kernel drops samples, and counts them */
};

static void take_record(void *context, const struct perf_event_header *record)
{
    struct backlog *backlog = context;
    if (!backlog->is_holding) {
        backlog->next.take(backlog->next.context, record);
        return;
    }
    size_t words = record->size / sizeof(uint64_t);
    vec_reserve(&backlog->records, words);
    memcpy(backlog->records.items + backlog->records.count, record, record->size);
    backlog->records.count += words;
}

struct record_sink backlog_sink(struct backlog *backlog)
{
    return (struct record_sink){take_record, backlog};
}

static void *keep_polling(void *context)
{
    struct backlog *backlog = context;
    while (!atomic_load(&backlog->must_stop) && backlog->records.count < MOST_WORDS &&
           sampler_poll(backlog->sampler, POLL_MS))
        continue;
    return NULL;
}

void backlog_hold(struct backlog *backlog, struct sampler *sampler)
{
    sigset_t all, usual;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &usual);
    backlog->sampler = sampler;
    backlog->is_holding = true;
    atomic_store(&backlog->must_stop, false);
    if (pthread_create(&backlog->thread, NULL, keep_polling, backlog) != 0)
        backlog->is_holding = false; /* then the kernel counts what is lost */
    pthread_sigmask(SIG_SETMASK, &usual, NULL);
}

void backlog_release(struct backlog *backlog)
{
    if (!backlog->is_holding)
        return;
    atomic_store(&backlog->must_stop, true);
    pthread_join(backlog->thread, NULL);
    backlog->is_holding = false;
    for (size_t i = 0; i < backlog->captures.count; i++)
        sampler_capture_frames(backlog->sampler, backlog->captures.items[i].pid,
                               backlog->captures.items[i].capture);
    for (size_t at = 0; at < backlog->records.count;) {
        const struct perf_event_header *record = (const void *)(backlog->records.items + at);
        take_record(backlog, record);
        at += record->size / sizeof(uint64_t);
    }
    free(backlog->captures.items);
    free(backlog->records.items);
    *backlog = (struct backlog){.next = backlog->next};
}

void backlog_capture_frames(struct backlog *backlog, struct sampler *sampler, pid_t pid,
                            struct frame_capture *capture)
{
    if (backlog->is_holding)
        *vec_push(&backlog->captures) = (struct held_capture){pid, capture};
    else
        sampler_capture_frames(sampler, pid, capture);
}
