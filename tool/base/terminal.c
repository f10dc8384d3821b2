#include "base/terminal.h"

#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/clock.h"

enum {
    USUAL_WIDTH = 80,
    QUIET_MS = 300,
    REDRAW_MS = 100
};

static bool takes_escapes(FILE *out)
{
    const char *term = getenv("TERM");
    return isatty(fileno(out)) && !(term && strcmp(term, "dumb") == 0);
}

bool terminal_has_colour(FILE *out)
{
    const char *no_colour = getenv("NO_COLOR");
    return takes_escapes(out) && !(no_colour && *no_colour);
}

size_t terminal_width(FILE *out)
{
    struct winsize size;
    if (ioctl(fileno(out), TIOCGWINSZ, &size) != 0)
        return 0;
    return size.ws_col ? size.ws_col : USUAL_WIDTH;
}

static struct {
    uint64_t next_ms; /* 0 before the work starts */
    bool shown;
} progress;

void terminal_progress(const char *what, uint64_t done, uint64_t total)
{
    uint64_t now_ms = clock_now() / 1000000;
    if (progress.next_ms == 0)
        progress.next_ms = now_ms + QUIET_MS;
    if (now_ms < progress.next_ms)
        return;
    progress.next_ms = now_ms + REDRAW_MS;
    if (!takes_escapes(stderr))
        return;
    if (total)
        fprintf(stderr, "\r%s: %.0f%%\033[K", what, 100 * (double)done / (double)total);
    else
        fprintf(stderr, "\r%s: %.0f MiB\033[K", what, (double)done / (1 << 20));
    progress.shown = true;
}

void terminal_progress_end(void)
{
    if (progress.shown)
        fputs("\r\033[K", stderr);
    progress.shown = false;
    progress.next_ms = 0;
}
