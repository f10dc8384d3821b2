/* The cost of a compiler event: with nobody listening, against reading the clock; and in a storm
 * with a jitdump open, against a line of a log that is flushed. Times are the best of rounds in
 * which ours and the baseline take turns. */
#include "bench.h"
#include "jitscope.h"

enum {
    ROUNDS = 9,
    CALLS = 100000
};

static const struct jitscope_compiler_event event = {.size = sizeof event,
                                                     .kind = JITSCOPE_BAILED_OUT,
                                                     .name = "some_function",
                                                     .reason = "not an integer",
                                                     .file = "app.js",
                                                     .line = 12};
static struct jitscope *scope;
static FILE *log_file;

static void report(void)
{
    jitscope_add_event(scope, &event);
}

static void read_clock(void)
{
    clock_now();
}

static void log_line(void)
{
    fprintf(log_file, "%s,%s:%u,%s\n", event.name, event.file, event.line, event.reason);
    fflush(log_file);
}

static double time_of(void (*call)(void))
{
    double start = bench_now_ns();
    for (int i = 0; i < CALLS; i++)
        call();
    return (bench_now_ns() - start) / (double)CALLS;
}

static void compare(const char *name, void (*baseline)(void), const char *relation, double target)
{
    double ours[ROUNDS], theirs[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        ours[round] = time_of(report);
        theirs[round] = time_of(baseline);
    }
    bench_row(name, bench_best(ours, ROUNDS), bench_best(theirs, ROUNDS), "ns", relation, target);
}

int main(void)
{
    log_file = tmpfile();
    if (!log_file ||
        jitscope_open(&(struct jitscope_opts){.size = sizeof(struct jitscope_opts), .dir = "."},
                      &scope) != 0)
        return 1;
    compare("an event that nobody wants, against reading the clock", read_clock, "<=", 0.2);
    if (jitscope_output_open(scope, "jitdump") != 0)
        return 1;
    compare("an event in a storm, against fprintf and fflush", log_line, ">=", 3);
    return jitscope_close(scope) != 0;
}
