/* The folder is not in the recording, since a runtime may outlive that, and V8 aborts if it cannot
 * open the file for its traces. For the same reason any user may append to that file. */
#include "record/event_options.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/message.h"
#include "base/path.h"
#include "base/text.h"
#include "linux/proc.h"
#include "runtime/launch.h"
#include "runtime/reader.h"
#include "runtime/runtime.h"

#define UNREAD "/unread"

static bool write_file(const char *path, const char *text, mode_t mode)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    bool written = fd >= 0 && dprintf(fd, "%s", text) >= 0 && fchmod(fd, mode) == 0;
    return fd >= 0 && close(fd) == 0 && written;
}

static bool make_folders(struct event_options *events)
{
    char folder[] = "/tmp/jitscope-events-XXXXXX";
    if (!mkdtemp(folder))
        return false;
    events->folder = xstrdup(folder);
    events->logs = xformat("%s/logs", folder);
    char *unread = xformat("%s" UNREAD, folder);
    bool made =
        chmod(folder, 0711) == 0 && mkdir(events->logs, 0700) == 0 && write_file(unread, "", 0622);
    free(unread);
    return made;
}

static char *expand(const struct event_options *events, const char *option)
{
    const char *field = strchr(option, '{');
    if (!field)
        return xstrdup(option);
    bool is_logs = strncmp(field, "{logs}", strlen("{logs}")) == 0;
    return xformat("%.*s%s%s%s", (int)(field - option), option,
                   is_logs ? events->logs : events->folder, is_logs ? "" : UNREAD,
                   strchr(field, '}') + 1);
}

/* Our options would take over a log that the user has asked for. */
static bool has_conflict(const struct runtime *runtime, char *const *command)
{
    for (char *const *word = command + 1; *word; word++) {
        for (const char *const *start = runtime->events->conflicts; *start; start++) {
            size_t length = strlen(*start);
            /* --profile is not --prof. */
            if (strncmp(*word, *start, length) != 0 || islower((unsigned char)(*word)[length]))
                continue;
            message_warn("%s is not asked for its events, since %s needs the same log",
                         runtime->name, *word);
            return true;
        }
    }
    return false;
}

/* A runtime that its reader does not know may not know the options either. */
static bool takes_options(const struct runtime *runtime, const char *program)
{
    return program && runtime->events && runtime == runtime_recognise(program) &&
           (!runtime->reader->knows || runtime->reader->knows(program));
}

/* For wrappers and scripts: puts a script of the runtime's name first on PATH. */
static void wrap(const struct event_options *events, const struct runtime *runtime)
{
    char *program = launch_find_program(runtime->events->program);
    char *bin = xformat("%s/%s", events->folder, runtime->events->program);
    char *path = xformat("%s/%s", bin, runtime->events->program);
    if (takes_options(runtime, program) && mkdir(bin, 0700) == 0) {
        char *quoted = text_quote_for_shell(program),
             *script = xformat("#!/bin/sh\nexec %s", quoted);
        for (const char *const *option = runtime->events->options;; option++) {
            char *word = *option ? expand(events, *option) : xstrdup("\"$@\"\n");
            char *longer = xformat("%s %s", script, word);
            free(word);
            free(script);
            script = longer;
            if (!*option)
                break;
        }
        char *search = xformat("%s:%s", bin, getenv("PATH"));
        if (write_file(path, script, 0700))
            setenv("PATH", search, 1);
        free(search);
        free(script);
        free(quoted);
    }
    free(path);
    free(bin);
    free(program);
}

char **event_options_apply(struct event_options *events, char *const *command)
{
    char *program = launch_find_program(command[0]);
    *vec_push(&events->command) = xstrdup(command[0]);
    for (size_t i = 0; i < runtime_count; i++) {
        const struct runtime *runtime = runtimes[i];
        bool is_command = takes_options(runtime, program);
        if (!is_command && !(runtime->events && runtime->events->may_wrap))
            continue;
        if (has_conflict(runtime, command))
            continue;
        if (!is_command)
            wrap(events, runtime);
        for (const char *const *option = runtime->events->options; is_command && *option; option++)
            *vec_push(&events->command) = expand(events, *option);
    }
    while (*++command)
        *vec_push(&events->command) = xstrdup(*command);
    *vec_push(&events->command) = NULL;
    free(program);
    return events->command.items;
}

/* A log's name ends in "PID-" and a word. */
static pid_t running_writer(const struct event_options *events)
{
    char *pattern = xformat("%s/*", events->logs);
    glob_t logs = {0};
    pid_t running = 0;
    glob(pattern, GLOB_NOSORT, NULL, &logs);
    for (size_t i = 0; i < logs.gl_pathc && !running; i++) {
        const char *digits = strrchr(logs.gl_pathv[i], '-');
        while (digits[-1] >= '0' && digits[-1] <= '9')
            digits--;
        pid_t pid = (pid_t)strtol(digits, NULL, 10);
        running = pid > 0 && !proc_has_ended(pid) ? pid : 0;
    }
    globfree(&logs);
    free(pattern);
    return running;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    remove(path);
    return 0;
}

void event_options_finish(struct event_options *events)
{
    pid_t running = events->folder ? running_writer(events) : 0;
    if (running)
        message_note("process %d still logs its events in %s; remove that once it has ended",
                     running, events->folder);
    else if (events->folder)
        nftw(events->folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
    for (size_t i = 0; i < events->command.count; i++)
        free(events->command.items[i]);
    free(events->command.items);
    free(events->logs);
    free(events->folder);
}

bool event_options_open(struct event_options *events)
{
    if (make_folders(events))
        return true;
    message_fail("cannot make a folder in /tmp for the runtimes' logs of events: %s; record "
                 "without --events",
                 message_cause(errno));
    event_options_finish(events);
    return false;
}
