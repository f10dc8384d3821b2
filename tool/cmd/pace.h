/* Waiting, for commands that repeat until they are interrupted and then end in good order. */
#ifndef TOOL_CMD_PACE_H
#define TOOL_CMD_PACE_H

#include <stdbool.h>
#include <stdint.h>

/* From now on SIGINT, SIGTERM and SIGHUP wait for pace_until, in threads started later too. */
void pace_begin(void);

/* Sleeps until that time of clock_now. False if one of those signals came. */
bool pace_until(uint64_t time);

#endif
