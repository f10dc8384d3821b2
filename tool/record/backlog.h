/* Between two periods we are too busy to poll, and the kernel's buffers last only milliseconds. A
 * thread polls meanwhile, and keeps the records in memory. */
#ifndef TOOL_RECORD_BACKLOG_H
#define TOOL_RECORD_BACKLOG_H

#include <pthread.h>
#include <stdatomic.h>

#include "sample/sampler.h"

struct held_capture {
    pid_t pid;
    struct frame_capture *capture;
};

/* Set `next`, and zero the rest. */
struct backlog {
    struct record_sink next;
    struct sampler *sampler;
    bool is_holding;
    atomic_bool must_stop;
    pthread_t thread;
    VEC(uint64_t) records;
    VEC(struct held_capture) captures;
};

/* For the sampler. It passes records on, unless they are being held. */
struct record_sink backlog_sink(struct backlog *backlog);

/* Between these two calls the sampler is the thread's. The second passes on what has come. */
void backlog_hold(struct backlog *backlog, struct sampler *sampler);
void backlog_release(struct backlog *backlog);

/* In place of sampler_capture_frames, which has to wait while records are held. */
void backlog_capture_frames(struct backlog *backlog, struct sampler *sampler, pid_t pid,
                            struct frame_capture *capture);

#endif
