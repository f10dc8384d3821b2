/* Tells when the JVM's metadata may have been freed, so that what was read of it can be kept until
 * then. */
#ifndef TOOL_RUNTIME_JVM_EPOCH_H
#define TOOL_RUNTIME_JVM_EPOCH_H

#include "runtime/jvm/layout.h"

/* Zero is the start. */
struct jvm_epoch {
    uint64_t number;
    uint64_t sample_time; /* of the sample in hand */
    uint64_t began_tick, checked_tick;
    uint64_t counter, searched_top;   /* the address of the JVM's count of unloaded classes */
    uint64_t unloaded, unloaded_time; /* its value, and when we first saw that */
    uint64_t checked_time;            /* when it was last read */
    bool has_ended;                   /* the process */
    bool is_unsettled;                /* samples from before that time may still come */
};

/* Is to be called for each sample, before anything cached is used. False if none of that can be
 * trusted, since the JVM unloads classes and ended before we could check. */
bool jvm_epoch_update(struct jvm_epoch *epoch, const struct jvm *jvm, uint64_t sample_time);

/* The time from which what has just been read holds. An earlier sample may be of a class that has
 * been unloaded since, and whose memory another has taken. */
uint64_t jvm_epoch_safe_time(struct jvm_epoch *epoch, const struct jvm *jvm);

#endif
