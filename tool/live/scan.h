/* Reads a scope's records of code, sources and images. A record lasts until the next call. */
#ifndef TOOL_LIVE_SCAN_H
#define TOOL_LIVE_SCAN_H

#include "live/scope.h"

/* The sound record at that address that was added at that time, or NULL. */
const struct jscope_record *live_read_record(struct live_scope *scope, uint64_t address,
                                             uint64_t added);

struct live_scan {
    /* Gets each record that had been added by `time`. `removed` is 0 if it was live then. */
    void (*visit)(struct live_scan *scan, const struct jscope_record *record, uint64_t address,
                  uint64_t removed);
    void *context;

    /* The moment that the scan describes; set before the first visit. */
    uint64_t changes, time;
    uint64_t missed; /* functions that were live then, but gone before the scan reached them */
};

/* Visits all records. False if the scope has closed. */
bool live_scan(struct live_scope *scope, struct live_scan *scan);

#endif
