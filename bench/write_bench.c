/* The cost of reporting code, registry included: 200,000 functions of 256 bytes with 48-byte names.
 *
 * The baselines write the same records as runtimes do today, with a mutex and stdio. Each round
 * runs in a new process, from opening to the last flush, and files go to the current folder. Ours
 * and the baseline take turns, and a figure is the best of 15 rounds. */
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench.h"
#include "format/jitdump_layout.h"
#include "jitscope.h"

enum {
    FUNCTIONS = 200000,
    CODE_SIZE = 256,
    NAMES = 64,
    NAME_SIZE = 49,
    LINES = 16,
    ROUNDS = 15
};

static const char source_file[] = "src/app/module.js";
static unsigned char *code;
static char names[NAMES][NAME_SIZE];
static struct jitscope *scope;
static FILE *file;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

/* A JIT reports code and a name that it has just written, so both are in the cache. Here each
 * function has its own address, but the addresses are views of one small piece of memory. */
static void map_code(void)
{
    const size_t piece = 128 * 1024, size = (size_t)FUNCTIONS * CODE_SIZE + piece;
    int memory = memfd_create("code", 0);
    code = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (ftruncate(memory, (off_t)piece) != 0)
        abort();
    for (size_t at = 0; at + piece <= size; at += piece)
        if (mmap(code + at, piece, PROT_READ, MAP_SHARED | MAP_FIXED | MAP_POPULATE, memory, 0) ==
            MAP_FAILED)
            abort();
    for (int i = 0; i < NAMES; i++)
        snprintf(names[i], NAME_SIZE, "Optimised: some_function_name_%06d (app.js:12)", i);
}

static unsigned char *emit(size_t index)
{
    return code + index * CODE_SIZE;
}

static void stdio_lines(uint64_t address, uint64_t time)
{
    size_t size = sizeof(struct jscope_jitdump_debug) +
                  LINES * (sizeof(struct jscope_jitdump_entry) + sizeof source_file);
    struct jscope_jitdump_debug debug = {
        {JSCOPE_JITDUMP_DEBUG_INFO, (uint32_t)size, time}, address, LINES};
    fwrite(&debug, sizeof debug, 1, file);
    for (uint32_t i = 0; i < LINES; i++) {
        struct jscope_jitdump_entry entry = {address + i * 16, i + 1, 1};
        fwrite(&entry, sizeof entry, 1, file);
        fwrite(source_file, sizeof source_file, 1, file);
    }
}

static void stdio_load(size_t index, bool with_lines, bool flush)
{
    static _Thread_local uint32_t tid;
    static uint32_t pid;
    const unsigned char *bytes = emit(index);
    size_t name_size = strlen(names[index % NAMES]) + 1;
    tid = tid ? tid : (uint32_t)syscall(SYS_gettid);
    pthread_mutex_lock(&mutex);
    pid = pid ? pid : (uint32_t)getpid();
    struct jscope_jitdump_load load = {.prefix = {.time = clock_now()}, .pid = pid, .tid = tid};
    load.prefix.size = (uint32_t)(sizeof load + name_size + CODE_SIZE);
    load.vma = load.address = (uintptr_t)bytes;
    load.length = CODE_SIZE;
    load.index = index;
    if (with_lines)
        stdio_lines(load.address, load.prefix.time);
    fwrite(&load, sizeof load, 1, file);
    fwrite(names[index % NAMES], name_size, 1, file);
    fwrite(bytes, CODE_SIZE, 1, file);
    if (flush)
        fflush(file);
    pthread_mutex_unlock(&mutex);
}

static void stdio_buffered(size_t index)
{
    stdio_load(index, false, false);
}

static void stdio_flushed(size_t index)
{
    stdio_load(index, false, true);
}

static void stdio_with_lines(size_t index)
{
    stdio_load(index, true, false);
}

static void stdio_map(size_t index)
{
    fprintf(file, "%" PRIxPTR " %x %s\n", (uintptr_t)emit(index), CODE_SIZE, names[index % NAMES]);
    fflush(file);
}

static void ours(size_t index)
{
    if (jitscope_add(scope, emit(index), CODE_SIZE, names[index % NAMES]) != 0)
        abort();
}

static void ours_with_lines(size_t index)
{
    static struct jitscope_notes *notes;
    notes = notes ? notes : jitscope_notes_new(scope);
    jitscope_notes_reset(notes);
    for (uint32_t i = 0; i < LINES; i++)
        jitscope_notes_line(notes, i * 16, source_file, i + 1, 1);
    struct jitscope_code function = {.size = sizeof function,
                                     .start = (uintptr_t)emit(index),
                                     .length = CODE_SIZE,
                                     .name = names[index % NAMES],
                                     .notes = notes};
    if (jitscope_add_code(scope, &function) != 0)
        abort();
}

struct side {
    void (*report)(size_t index);
    const char *outputs; /* NULL for a baseline */
};

struct share {
    void (*report)(size_t index);
    size_t first, end;
};

static void *report_share(void *argument)
{
    const struct share *share = argument;
    for (size_t i = share->first; i < share->end; i++)
        share->report(i);
    return NULL;
}

static void *do_nothing(void *argument)
{
    return argument;
}

static double time_side(struct side side, size_t threads)
{
    /* glibc skips its locks until a process has had a second thread, as every real VM has. */
    pthread_t other;
    pthread_create(&other, NULL, do_nothing, NULL);
    pthread_join(other, NULL);
    map_code();

    struct share shares[] = {{side.report, 0, FUNCTIONS / threads},
                             {side.report, FUNCTIONS / threads, FUNCTIONS}};
    struct jitscope_opts opts = {.size = sizeof opts, .outputs = side.outputs, .dir = "round"};
    double start = bench_now_ns();
    if (side.outputs ? jitscope_open(&opts, &scope) != 0 : !(file = fopen("round/out", "w")))
        abort();
    if (threads > 1)
        pthread_create(&other, NULL, report_share, &shares[1]);
    report_share(&shares[0]);
    if (threads > 1)
        pthread_join(other, NULL);
    if (side.outputs ? jitscope_flush(scope) != 0 : fflush(file) != 0)
        abort();
    return (bench_now_ns() - start) / (double)FUNCTIONS;
}

static double run_round(struct side side, size_t threads)
{
    double *result = mmap(NULL, 8, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    int status = system("mkdir round");
    pid_t child = fork();
    if (child == 0) {
        *result = time_side(side, threads);
        _exit(0);
    }
    char cleanup[64];
    snprintf(cleanup, sizeof cleanup, "rm -rf round /tmp/perf-%d.map", child);
    if (status != 0 || waitpid(child, &status, 0) != child || status != 0 || system(cleanup) != 0)
        exit(1);
    double figure = *result;
    munmap(result, 8);
    return figure;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        struct side ours, baseline;
        size_t threads;
        double target;
    } cases[] = {
        {"add with jitdump, against fwrite and fflush",
         {ours, "jitdump"},
         {stdio_flushed, NULL},
         1,
         7},
        {"add with jitdump, against fwrite", {ours, "jitdump"}, {stdio_buffered, NULL}, 1, 1.5},
        {"the same on 2 threads", {ours, "jitdump"}, {stdio_buffered, NULL}, 2, 1.5},
        {"add with no output, against fwrite", {ours, ""}, {stdio_buffered, NULL}, 1, 3},
        {"buffered perf map, against fprintf and fflush",
         {ours, "perfmap:buffer=65536"},
         {stdio_map, NULL},
         1,
         4},
        {"a function with 16 lines, against fwrite",
         {ours_with_lines, "jitdump"},
         {stdio_with_lines, NULL},
         1,
         2.5},
    };
    unsetenv("JITSCOPE");
    unsetenv("JITSCOPE_DIR");
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        double mine[ROUNDS], theirs[ROUNDS];
        if (argc > 1 && !strstr(cases[i].name, argv[1]))
            continue;
        for (int round = 0; round < ROUNDS; round++) {
            mine[round] = run_round(cases[i].ours, cases[i].threads);
            theirs[round] = run_round(cases[i].baseline, cases[i].threads);
        }
        bench_row(cases[i].name, bench_best(mine, ROUNDS), bench_best(theirs, ROUNDS), "ns",
                  ">=", cases[i].target);
    }
    return 0;
}
