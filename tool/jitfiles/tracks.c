#include "jitfiles/tracks.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/message.h"
#include "base/path.h"

enum column {
    TIME,
    PID,
    SCOPE,
    NAME,
    KIND,
    UNIT,
    SCALE,
    VALUE,
    DISPLAY_NAME,
    COLUMNS
};

enum {
    MAX_LINE = 65536
};

/* Turns each \xNN back into its byte. A NUL stays as it was written. */
static const char *unescape(char *text)
{
    char *out = text;
    for (const char *at = text; *at; at++) {
        bool escape = at[0] == '\\' && at[1] == 'x' && isxdigit((unsigned char)at[2]) &&
                      isxdigit((unsigned char)at[3]);
        long byte = escape ? strtol((char[]){at[2], at[3], '\0'}, NULL, 16) : 0;
        *out++ = (char)(byte ? byte : *at);
        at += byte ? 3 : 0;
    }
    *out = '\0';
    return text;
}

static bool parse_whole(const char *text, uint64_t most, uint64_t *number)
{
    char *end = NULL;
    errno = 0;
    *number = strtoull(text, &end, 10);
    return isdigit((unsigned char)text[0]) && *end == '\0' && errno == 0 && *number <= most;
}

static bool parse_real(const char *text, double *number)
{
    char *end = NULL;
    *number = strtod(text, &end);
    return end != text && *end == '\0';
}

/* Gives what is wrong with the line, or NULL. */
static const char *add_reading(struct tracks *tracks, char *line)
{
    char *fields[COLUMNS];
    for (size_t i = 0; i < COLUMNS; i++) {
        fields[i] = strsep(&line, "\t");
        if (!fields[i])
            return "it has too few columns";
    }
    uint64_t time = 0, pid = 0;
    double scale = 0, value = 0;
    if (!parse_whole(fields[TIME], UINT64_MAX, &time) ||
        !parse_whole(fields[PID], UINT32_MAX, &pid))
        return "its time or pid is not a whole number";
    if (!parse_real(fields[SCALE], &scale) || !parse_real(fields[VALUE], &value) ||
        !isfinite(value * scale))
        return "its scale or value is not a finite number";

    struct track like = {
        .pid = (uint32_t)pid,
        .scope = unescape(fields[SCOPE]),
        .name = unescape(fields[NAME]),
        .display_name = unescape(fields[DISPLAY_NAME]),
        .unit = unescape(fields[UNIT]),
    };
    while (strcmp(fields[KIND], track_kind_name(like.kind)) != 0)
        if (++like.kind == TRACK_KINDS)
            return "its kind is not gauge, total or distribution";

    struct track *track = tracks_find(tracks, &like);
    if (track->points.count > 0 && time <= track->points.items[track->points.count - 1].time)
        return "it is not later than the counter's previous reading";
    *vec_push(&track->points) = (struct track_point){time, value * scale};
    return NULL;
}

/* Copies the line at *at into `line` and moves past it. Gives what is wrong with it, or NULL. */
static const char *take_line(const struct input *input, size_t *at, char line[MAX_LINE])
{
    const uint8_t *start = input->data + *at;
    const uint8_t *end = memchr(start, '\n', input->size - *at);
    size_t length = end ? (size_t)(end - start) : input->size - *at;
    *at += length + 1;
    if (!end)
        return "it is cut off";
    if (length >= MAX_LINE)
        return "it is 64 KiB or longer";
    if (length > 0 && start[length - 1] == '\r')
        length--;
    memcpy(line, start, length);
    line[length] = '\0';
    return NULL;
}

static bool is_header(const char *line)
{
    size_t length = strlen(TRACKS_HEADER);
    return strncmp(line, TRACKS_HEADER, length) == 0 && (!line[length] || line[length] == '\t');
}

void tracks_read_input(struct tracks *tracks, const struct input *input)
{
    char line[MAX_LINE] = "";
    size_t at = 0, skipped = 0, first_number = 0;
    const char *first_problem = NULL;
    if (take_line(input, &at, line) || !is_header(line)) {
        message_warn("%s:1: this is not the header of a file of counters, so none are shown; "
                     "docs/export.md gives the format",
                     input->path);
        return;
    }
    for (size_t number = 2; at < input->size; number++) {
        const char *problem = take_line(input, &at, line);
        if (!problem && line[0])
            problem = add_reading(tracks, line);
        if (problem && skipped++ == 0) {
            first_problem = problem;
            first_number = number;
        }
    }
    if (skipped > 0)
        message_warn("%s:%zu: skipped this line, because %s (%zu skipped in all); the other "
                     "readings are shown",
                     input->path, first_number, first_problem, skipped);
}

void tracks_read_beside(struct tracks *tracks, const char *perf_data)
{
    char *path = path_beside(perf_data, TRACKS_FILE);
    struct input *input = NULL;
    if (access(path, F_OK) == 0)
        input = input_open(path, "file of counters", INPUT_OPTIONAL | INPUT_MAY_BE_EMPTY);
    if (input && input->size > 0)
        tracks_read_input(tracks, input);
    input_close(input);
    free(path);
}
