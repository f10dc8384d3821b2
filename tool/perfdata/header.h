/* What a perf.data says about itself: its events and features. A file has them in sections, and a
 * pipe in records. */
#ifndef TOOL_PERFDATA_HEADER_H
#define TOOL_PERFDATA_HEADER_H

#include "base/number_map.h"
#include "perfdata/cursor.h"
#include "perfdata/failure.h"
#include "perfdata/reader.h"

/* Zero is empty. */
struct perfdata_header {
    struct perfdata_info info;
    struct interner strings;
    struct number_map ids; /* a sample id -> its event, plus one */
};

void header_free(struct perfdata_header *header);

/* The text that ends at a NUL or with the cursor. It lasts as long as the header. */
const char *header_text(struct perfdata_header *header, struct cursor cursor);

/* The number of the event that has this sample id. */
uint32_t header_event_of(const struct perfdata_header *header, uint64_t id);

bool header_take_event(struct perfdata_header *header, struct cursor attr, struct cursor ids,
                       struct perfdata_failure *failure);
void header_take_feature(struct perfdata_header *header, uint64_t feature, struct cursor data);

/* Takes any record that describes the recording as a whole, and ignores all others. */
void header_take_record(struct perfdata_header *header, struct perfdata_record record,
                        struct perfdata_failure *failure);

#endif
