/* Serves one page of OpenMetrics at /metrics, from a thread of its own. */
#ifndef TOOL_UI_METRICS_SERVER_H
#define TOOL_UI_METRICS_SERVER_H

#include <stdbool.h>
#include <stdio.h>

/* Writes the page. Calls never overlap. */
typedef void metrics_page_fn(void *context, FILE *out);

/* Whether it has the form PORT, HOST:PORT or [HOST]:PORT. */
bool metrics_address_is_valid(const char *address);

struct metrics_server;

/* Says where it listens; or says why it cannot, and gives NULL. With no host it is on loopback, and
 * with port 0 on any free port. */
struct metrics_server *metrics_server_start(const char *address, metrics_page_fn *page,
                                            void *context);
void metrics_server_stop(struct metrics_server *server);

#endif
