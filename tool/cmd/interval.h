/* Waiting, for commands that repeat until they are interrupted and then end in good order. */
#ifndef TOOL_CMD_INTERVAL_H
#define TOOL_CMD_INTERVAL_H

#include <stdbool.h>
#include <stdint.h>

/* From now on SIGINT, SIGTERM and SIGHUP wait for interval_wait_until, in threads started later
 * too. */
void interval_begin(void);

/* Sleeps until that time of clock_now. False if one of those signals came. */
bool interval_wait_until(uint64_t time);

#endif
