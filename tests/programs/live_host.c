/* A host for tests that read it from outside. It obeys lines of "VERB NUMBER TEXT" on standard
 * input, and answers each with a line once it has been carried out. */
#include <dlfcn.h>
#include <poll.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "jitscope.h"

#define BASE 0x10000000u /* of code that never runs, and so need not exist */
#define STRIDE 64u

#if defined(__aarch64__)
static const uint32_t loop[] = {0x52a00200, 0x71000400, 0x54ffffe1, 0xd65f03c0};
#define LOOP_START 4
#else
static const unsigned char loop[] = {0xb9, 0, 0, 0x10, 0, 0xff, 0xc9, 0x75, 0xfc, 0xc3};
#define LOOP_START 5
#endif

/* The word that the library's note points to. It is hidden inside a shared library. */
extern volatile uint64_t jscope_anchor __attribute__((weak));

static struct jitscope *scope;
static struct jitscope_counter *total;
static unsigned char *runnable;
static int32_t watched = -5;

static const void *slot(long number)
{
    return (const void *)(uintptr_t)(BASE + (unsigned long)number * STRIDE);
}

static void open_scope(long detail, const char *name)
{
    struct jitscope_opts opts = {.size = sizeof opts, .name = name, .detail = (uint32_t)detail};
    if (jitscope_open(&opts, &scope) != 0)
        abort();
}

static void close_scope(long number, const char *text)
{
    (void)number, (void)text;
    jitscope_close(scope);
    scope = NULL;
}

static void add(long number, const char *name)
{
    struct jitscope_code code = {.size = sizeof code,
                                 .flags = JITSCOPE_CODE_UNTRUSTED,
                                 .start = (uintptr_t)slot(number),
                                 .length = 16,
                                 .name = name};
    jitscope_add_code(scope, &code);
}

static void remove_slot(long number, const char *text)
{
    (void)text;
    jitscope_remove(scope, slot(number), 0);
}

static void move(long from, const char *to)
{
    jitscope_move(scope, slot(from), slot(strtol(to, NULL, 10)), 0);
}

static void fill(long count, const char *stem)
{
    for (long i = 0; i < count; i++) {
        char name[300];
        snprintf(name, sizeof name, "%.256s%ld", stem, i);
        add(i, name);
    }
}

/* Each replaces the one before at the same address. */
static void compile(const char *name)
{
    struct jitscope_notes *notes = jitscope_notes_new(scope);
    jitscope_notes_line(notes, 0, "eval-1", 1, 1);
    jitscope_notes_line(notes, LOOP_START, "eval-1", 2, 1);
    jitscope_notes_ir(notes, LOOP_START, "CountDown");
    const char source[] = "let n = many\nwhile (--n) {}\n";
    jitscope_add_source(scope, "eval-1", source, strlen(source));
    struct jitscope_code code = {.size = sizeof code,
                                 .start = (uintptr_t)runnable,
                                 .length = sizeof loop,
                                 .name = name,
                                 .notes = notes};
    jitscope_add_code(scope, &code);
    jitscope_notes_free(notes);
}

static void run_once(void)
{
    void (*function)(void);
    memcpy(&function, &runnable, sizeof function);
    function();
    jitscope_counter_add(total, 1);
}

static void spin(long milliseconds, const char *name)
{
    compile(name);
    for (clock_t end = clock() + milliseconds * (CLOCKS_PER_SEC / 1000); clock() < end;)
        run_once();
}

/* Answers first, and then runs until the next line comes. */
static void keep_spinning(long number, const char *name)
{
    (void)number;
    compile(name);
    puts("ok");
    while (poll(&(struct pollfd){.events = POLLIN}, 1, 0) == 0)
        run_once();
}

static void spin_in_child(long number, const char *name)
{
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
        keep_spinning(number, name);
        _exit(0);
    }
    waitpid(child, NULL, 0);
}

static int64_t poll_answer(void *context)
{
    (void)context;
    return 42;
}

static struct jitscope_counter *counter(struct jitscope_counter_opts opts)
{
    struct jitscope_counter *made = NULL;
    opts.size = sizeof opts;
    if (jitscope_counter_new(scope, &opts, &made) != 0)
        abort();
    return made;
}

static void make_counters(long number, const char *display_name)
{
    typedef struct jitscope_counter_opts opts;
    jitscope_counter_set(counter((opts){.name = "queue", .display_name = display_name}), number);
    counter((opts){.name = "balance", .watch = &watched, .watch_size = sizeof watched});
    counter((opts){.name = "answer", .poll = poll_answer});
    total = counter((opts){.name = "loops", .kind = JITSCOPE_COUNTER_TOTAL});
    jitscope_counter_add(total, INT64_C(9007199254740993));
    struct jitscope_counter *pauses = counter((opts){.name = "gc.pause",
                                                     .kind = JITSCOPE_COUNTER_DISTRIBUTION,
                                                     .unit = "seconds",
                                                     .scale = 1e-3});
    for (int i = 1; i <= 10; i++)
        jitscope_counter_observe(pauses, i);
    jitscope_counter_release(counter((opts){.name = "released"}));
}

/* The text is "NAME UNIT". */
static void make_counter(long kind, const char *text)
{
    char name[64] = "", unit[16] = "";
    sscanf(text, "%63s %15s", name, unit);
    struct jitscope_counter_opts opts = {.name = name, .unit = unit, .kind = (uint32_t)kind};
    jitscope_counter_add(counter(opts), -1);
}

static void poll_counters(long number, const char *text)
{
    (void)number, (void)text;
    jitscope_counters_poll(scope, NULL, NULL);
}

static void load_copy(long number, const char *path)
{
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    void *symbols[] = {dlsym(library, "jitscope_open"), dlsym(library, "jitscope_add")};
    int (*open_copy)(const struct jitscope_opts *, struct jitscope **);
    int (*add_to_copy)(struct jitscope *, const void *, size_t, const char *);
    struct jitscope *other;
    memcpy(&open_copy, &symbols[0], sizeof open_copy);
    memcpy(&add_to_copy, &symbols[1], sizeof add_to_copy);
    if (!library || open_copy(NULL, &other) != 0 || add_to_copy(other, slot(number), 16, path) != 0)
        abort();
}

static void scribble_on(void *name, const struct jitscope_event *event)
{
    if (event->record && strcmp(event->record->label, name) == 0)
        *(char *)event->record->label = '?';
}

static void scribble(long number, const char *name)
{
    (void)number;
    jitscope_replay(scope, JITSCOPE_REPLAY_LIVE, scribble_on, (void *)name);
}

/* Overwrites a word of the root: its magic, its version or its first scope. */
static void set_root(long word, const char *value)
{
    ((uint64_t *)(uintptr_t)jscope_anchor)[word] = strtoull(value, NULL, 0);
}

static void hide(long number, const char *text)
{
    (void)number, (void)text;
    prctl(PR_SET_DUMPABLE, 0);
}

static void *serve(void *unused);

static void end_first_thread(long number, const char *text)
{
    (void)number, (void)text;
    pthread_t thread;
    pthread_create(&thread, NULL, serve, NULL);
    pthread_exit(NULL);
}

static const struct {
    const char *name;
    void (*run)(long number, const char *text);
    bool answers;
} verbs[] = {
    {"open", open_scope, false},
    {"close", close_scope, false},
    {"add", add, false},
    {"remove", remove_slot, false},
    {"move", move, false},
    {"fill", fill, false},
    {"spin", spin, false},
    {"loop", keep_spinning, true},
    {"fork", spin_in_child, true},
    {"counters", make_counters, false},
    {"counter", make_counter, false},
    {"poll", poll_counters, false},
    {"load", load_copy, false},
    {"scribble", scribble, false},
    {"root", set_root, false},
    {"hide", hide, false},
    {"leave", end_first_thread, true},
};

static void *serve(void *unused)
{
    (void)unused;
    puts("ok");
    for (char line[1024]; fgets(line, sizeof line, stdin);) {
        line[strcspn(line, "\n")] = '\0';
        char *rest = line;
        const char *verb = strsep(&rest, " ");
        long number = rest ? strtol(rest, &rest, 10) : 0;
        size_t i = 0;
        while (i < sizeof verbs / sizeof *verbs && strcmp(verbs[i].name, verb) != 0)
            i++;
        if (i < sizeof verbs / sizeof *verbs)
            verbs[i].run(number, rest && *rest ? rest + 1 : "");
        if (i == sizeof verbs / sizeof *verbs || !verbs[i].answers)
            puts("ok");
    }
    exit(0);
}

int main(void)
{
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY); /* the tool is not our parent */
    setvbuf(stdin, NULL, _IONBF, 0);
    setvbuf(stdout, NULL, _IONBF, 0);
    runnable =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(runnable, loop, sizeof loop);
    __builtin___clear_cache((char *)runnable, (char *)runnable + sizeof loop);
    serve(NULL);
}
