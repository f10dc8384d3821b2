/* What jitscope knows about each runtime: how to recognise it, what `record` sets in the
 * environment, and what to tell a user whose profile lacks names or stacks. */
#ifndef TOOL_RUNTIME_RUNTIME_H
#define TOOL_RUNTIME_RUNTIME_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

struct name_style;     /* runtime/names.h */
struct offline_format; /* jitfiles/offline.h */
struct runtime_reader; /* runtime/reader.h */

/* How a value joins one that the user has set. */
enum runtime_merge {
    RUNTIME_DEFAULT, /* the user's stays as it is */
    RUNTIME_OPTIONS, /* goes first, so that the user's options override it */
    RUNTIME_OUTPUT   /* joins a comma-separated list that does not name it yet */
};

enum runtime_when {
    RUNTIME_ALWAYS,
    RUNTIME_WITH_ADAPTER,
    RUNTIME_WITHOUT_ADAPTER,
    RUNTIME_WITH_DWARF
};

/* Tells whether the installed version knows a switch, without the cost of running it. The switch
 * is left out if the file exists and fails the check. */
struct runtime_proof {
    const char *program; /* the command itself if it has this name, or else found on PATH */
    const char *file;    /* a glob, relative to the folder that the program really is in */
    const char *text;    /* must occur in the file */
    int least;           /* if not 0, a number at least as large must follow the text */
    bool required;       /* the switch is also left out if there is no such file */
};

/* Every process of the command gets every runtime's settings, since a wrapper may start any of
 * them. So none may stop a runtime that is too old to know it, or make it print to standard output.
 */
struct runtime_setting {
    const char *variable;
    const char *value; /* may hold one of {adapter}, {recording} and {scratch} */
    enum runtime_merge merge;
    enum runtime_when when;
    const char *unless; /* left out if the command line or the environment holds this text */
    struct runtime_proof proof;
    const char *notice; /* a side effect that the user is warned of, or NULL */
    bool (*only_if)(char *const *command);
    /* In place of `merge`: gives the variable's new value for the caller to free, or NULL to leave
     * it. `theirs` may be NULL. */
    char *(*join)(const char *ours, const char *theirs, const char *scratch);
};

/* For a runtime that can load our adapter while it runs. */
struct runtime_agent {
    bool (*is_needed)(pid_t pid);
    /* Says what it did, or why it could not. The process must be free to run meanwhile. */
    void (*load)(pid_t pid);
};

/* For a runtime whose switches make it write more than the user wants left behind. */
struct runtime_cleanup {
    /* Removes a process's logs from the folder of its dump. If there were any, the process was of
     * this runtime, and its map goes too... */
    bool (*remove_logs)(int folder, pid_t inner_pid);
    const char *map_switch; /* ...unless the user gave this switch */
};

/* For a runtime that logs its compiler's events only if its command line says so. Each list ends
 * with NULL. */
struct runtime_event_options {
    const char *program;
    /* Each may hold {logs}, the folder for logs, or {unread}, a file that nobody reads. A log's
     * name must end in "PID-" and a word. */
    const char *const *options;
    const char *const *conflicts; /* the starts of the user's options that rule ours out */
    bool may_wrap;                /* a script of its name may go first on PATH */
};

enum {
    RUNTIME_MAX_FILES = 6,
    RUNTIME_MAX_SETTINGS = 6
};

/* How to tell a runtime's own work apart. Each is NULL, or a list of beginnings that ends with
 * NULL. */
struct runtime_insides {
    const char *const *files; /* its libraries, besides those by which it is recognised */
    const char *const *compiler_files;
    const char *const *gc_functions, *const *compiler_functions; /* native ones, demangled */
    const char *const *gc_threads, *const *compiler_threads;
    const char *const *library_sources; /* the files of its own language's standard library */
    const char *package_folder;         /* not a list: it is in the path of what a user installs */
};

#define RUNTIME_LIST(...) ((const char *const[]){__VA_ARGS__, NULL})

struct runtime {
    const char *name;
    const char *files[RUNTIME_MAX_FILES]; /* globs for its programs' and libraries' base names */
    const char *adapter;                  /* relative to the adapters' folder, or NULL */
    const char *dwarf_program;            /* a glob: commands that default to DWARF stacks */
    struct runtime_setting settings[RUNTIME_MAX_SETTINGS];
    /* Why its settings would do harm here, and so are left out; or NULL. */
    const char *(*obstacle)(void);
    bool (*refuses_adapter)(char *const *command);
    const struct runtime_agent *agent;
    const struct runtime_cleanup *cleanup;
    const struct runtime_event_options *events; /* or NULL; it needs a reader */
    const struct runtime_reader *reader;        /* NULL if it cannot be read from outside */
    const struct name_style *names;             /* NULL if its names have no parts */
    const struct offline_format *images;   /* of the code that it compiles ahead of time, or NULL */
    const struct runtime_insides *insides; /* or NULL */
    const char *stack_root; /* in the name of the code at which its own stacks begin, or NULL */
    /* Remedies, each a clause with no capital and no full stop. Never NULL. */
    const char *unnamed_remedy; /* for JIT code with no name; advice on `record` may follow it */
    const char *stack_remedy;   /* for stacks that stop early */
    const char *late_note;      /* a sentence on code that it reports only after it ran, or NULL */
};

/* Those that are more specific come first: Julia, for one, also maps LLVM. */
extern const struct runtime *const runtimes[];
extern const size_t runtime_count;

/* The runtime that a mapped file's path or a process's name gives away, or NULL. */
const struct runtime *runtime_recognise(const char *path);

/* Whether `record` reads its frames from outside, and so needs none of its switches. */
bool runtime_is_read(const struct runtime *runtime);

/* The more specific of two runtimes that match one process. Either may be NULL. */
const struct runtime *runtime_prefer(const struct runtime *one, const struct runtime *other);

/* The format of the image at that path, if it is a runtime's own; or NULL. */
const struct offline_format *runtime_image_format(const char *path);

/* The row of our own library, whose remedies also suit a JIT that is not recognised. */
const struct runtime *runtime_library(void);

#endif
