/* Takes over the terminal for a full-screen view, and gives it back however the view ends. Until
 * then messages are held back, and the view shows the latest. */
#ifndef TOOL_UI_SCREEN_H
#define TOOL_UI_SCREEN_H

#include <stdbool.h>
#include <stddef.h>

struct screen_size {
    size_t rows, columns;
};

enum screen_event {
    SCREEN_NOTHING,
    SCREEN_REDRAW,  /* after a resize, or a suspension */
    SCREEN_SUSPEND, /* the user typed Ctrl-Z */
    SCREEN_QUIT
};

/* Catches the signals that would end us. Takes over the terminal, and gives true, only if
 * `full_screen` is set and standard output is one that can do it. */
bool screen_open(bool full_screen);
void screen_close(void);

/* Deals with keys and signals, without waiting. */
enum screen_event screen_poll(void);

/* Gives the terminal back, stops us until SIGCONT, and takes it again. */
void screen_suspend(void);

/* A frame is printed to standard output between these two. */
struct screen_size screen_begin_frame(void);
void screen_end_frame(void);

/* In the background, stops now rather than in screen_open, when a process may be waiting for us. */
void screen_wait_for_foreground(void);

#endif
