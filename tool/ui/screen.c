#include "ui/screen.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <termios.h>
#include <unistd.h>

#include "base/memory.h"

/* The second screen, with no cursor and no wrapping of long lines. */
#define ENTER "\033[?1049h\033[?25l\033[?7l"
#define LEAVE "\033[m\033[?7h\033[?25h\033[?1049l"
#define CLEAR "\033[H\033[J"

enum {
    USUAL_ROWS = 24,
    USUAL_COLUMNS = 80
};

static struct {
    bool taken, has_keys;
    struct termios modes;
    int messages, errors; /* the file that holds messages back, and the real standard error */
} screen = {.messages = -1, .errors = -1};

static volatile sig_atomic_t must_quit, must_redraw, must_suspend;

static void note_signal(int number)
{
    if (number == SIGWINCH || number == SIGCONT)
        must_redraw = 1;
    else if (number == SIGTSTP)
        must_suspend = 1;
    else
        must_quit = 1;
}

static void catch_signal(int number)
{
    struct sigaction action = {.sa_handler = note_signal, .sa_flags = SA_RESTART};
    sigaction(number, &action, NULL);
}

static void enter(void)
{
    screen.has_keys = tcgetattr(STDIN_FILENO, &screen.modes) == 0;
    if (screen.has_keys) {
        struct termios modes = screen.modes;
        modes.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
        modes.c_cc[VMIN] = modes.c_cc[VTIME] = 0;
        tcsetattr(STDIN_FILENO, TCSANOW, &modes);
    }
    fputs(ENTER, stdout);
    fflush(stdout);
}

static void leave(void)
{
    fputs(LEAVE, stdout);
    fflush(stdout);
    if (screen.has_keys)
        tcsetattr(STDIN_FILENO, TCSANOW, &screen.modes);
}

static void hold_messages(void)
{
    if (!isatty(STDERR_FILENO))
        return;
    screen.messages = memfd_create("messages", MFD_CLOEXEC);
    screen.errors = dup(STDERR_FILENO);
    if (screen.messages >= 0 && screen.errors >= 0)
        dup2(screen.messages, STDERR_FILENO);
}

static void release_messages(void)
{
    char text[4096];
    if (screen.messages < 0 || screen.errors < 0)
        return;
    dup2(screen.errors, STDERR_FILENO);
    lseek(screen.messages, 0, SEEK_SET);
    for (ssize_t size; (size = read(screen.messages, text, sizeof text)) > 0;)
        fwrite(text, 1, (size_t)size, stderr);
    close(screen.messages);
    close(screen.errors);
}

void screen_wait_for_foreground(void)
{
    tcdrain(STDOUT_FILENO); /* raises SIGTTOU in the background, and fails if it is no terminal */
}

bool screen_open(bool full_screen)
{
    static const int endings[] = {SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGPIPE};
    static char frame[1 << 16]; /* a frame that is written at once does not flicker */
    const char *term = getenv("TERM");
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        catch_signal(endings[i]);
    catch_signal(SIGTSTP);
    screen.taken = full_screen && isatty(STDOUT_FILENO) && term && strcmp(term, "dumb") != 0;
    if (!screen.taken)
        return false;
    catch_signal(SIGWINCH);
    catch_signal(SIGCONT);
    setvbuf(stdout, frame, _IOFBF, sizeof frame);
    atexit(screen_close);
    hold_messages();
    enter();
    return true;
}

void screen_close(void)
{
    if (!screen.taken)
        return;
    screen.taken = false;
    leave();
    release_messages();
}

static void take_keys(void)
{
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
    char keys[64];
    if (!screen.taken || !screen.has_keys || poll(&input, 1, 0) <= 0)
        return;
    ssize_t count = read(STDIN_FILENO, keys, sizeof keys);
    for (ssize_t i = 0; i < count; i++) {
        if (keys[i] == 'q' || keys[i] == 'Q')
            must_quit = 1;
        else if (keys[i] == '\f')
            must_redraw = 1;
    }
}

enum screen_event screen_poll(void)
{
    take_keys();
    if (must_quit)
        return SCREEN_QUIT;
    if (must_suspend)
        return SCREEN_SUSPEND;
    if (!must_redraw)
        return SCREEN_NOTHING;
    must_redraw = 0;
    return SCREEN_REDRAW;
}

void screen_suspend(void)
{
    must_suspend = 0;
    if (screen.taken)
        leave();
    signal(SIGTSTP, SIG_DFL);
    raise(SIGTSTP);
    catch_signal(SIGTSTP);
    if (screen.taken)
        enter();
    must_redraw = screen.taken;
}

static struct screen_size measure(void)
{
    struct winsize size;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0 || !size.ws_row || !size.ws_col)
        return (struct screen_size){USUAL_ROWS, USUAL_COLUMNS};
    return (struct screen_size){size.ws_row, size.ws_col};
}

struct screen_size screen_begin_frame(void)
{
    struct screen_size size = measure();
    fputs(CLEAR, stdout);
    size.rows--; /* the last is for messages */
    return size;
}

void screen_end_frame(void)
{
    char text[1024];
    off_t end = screen.messages < 0 ? 0 : lseek(screen.messages, 0, SEEK_CUR);
    off_t start = end >= (off_t)sizeof text ? end - (off_t)sizeof text + 1 : 0;
    ssize_t size = end > 0 ? pread(screen.messages, text, (size_t)(end - start), start) : 0;
    text[size > 0 ? size - 1 : 0] = '\0';
    const char *last = strrchr(text, '\n');
    struct screen_size whole = measure();
    printf("\033[%zuH\033[K%.*s", whole.rows, (int)whole.columns,
           last    ? last + 1
           : *text ? text
                   : "q quits");
    fflush(stdout);
}
