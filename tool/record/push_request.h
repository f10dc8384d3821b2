/* One request to Pyroscope's POST /ingest, through libcurl. */
#ifndef TOOL_RECORD_PUSH_REQUEST_H
#define TOOL_RECORD_PUSH_REQUEST_H

#include "record/push_options.h"
#include "record/push_profile.h"

enum {
    PUSH_REASON_SIZE = 512
};

enum push_result {
    PUSH_TAKEN,
    PUSH_TRY_AGAIN,
    PUSH_REFUSED
};

/* Loads libcurl, and checks the credentials. False after an error. */
bool push_request_prepare(const struct push_options *options);

/* Takes 30 seconds at most. Unless the profile is taken, it fills in the reason. */
enum push_result push_request_send(const struct push_options *options,
                                   const struct pushed_profile *profile,
                                   char reason[PUSH_REASON_SIZE]);

#endif
