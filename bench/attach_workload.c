/* A host for attach_bench.py. It reports 100,000 functions, and then for each line of input does a
 * fixed amount of work and prints the milliseconds that it took. The work is arithmetic, with a
 * counter update every few hundred nanoseconds and a recompilation every 64 updates. */
#include <sys/prctl.h>

#include "bench.h"
#include "jitscope.h"

enum {
    FUNCTIONS = 100000,
    CODE_BYTES = 256,
    STEPS = 400000,
    STEPS_A_COMPILATION = 64
};

static unsigned char code[FUNCTIONS][CODE_BYTES];

static void compile(struct jitscope *scope, size_t index)
{
    char name[64];
    snprintf(name, sizeof name, "Optimised: function_%06zu (app/module.js:12:3)", index);
    jitscope_add(scope, code[index], CODE_BYTES, name);
}

static void work(struct jitscope *scope, struct jitscope_counter *steps)
{
    static volatile uint64_t state = 1;
    uint64_t value = state;
    for (int step = 0; step < STEPS; step++) {
        for (int i = 0; i < 256; i++)
            value = (value ^ value >> 29) * 0x9e3779b97f4a7c15u;
        jitscope_counter_add(steps, 1);
        if (step % STEPS_A_COMPILATION == 0)
            compile(scope, value % FUNCTIONS);
    }
    state = value;
}

int main(void)
{
    struct jitscope *scope;
    struct jitscope_counter *steps;
    struct jitscope_counter_opts opts = {
        .size = sizeof opts, .kind = JITSCOPE_COUNTER_TOTAL, .name = "steps"};
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    if (jitscope_open(NULL, &scope) != 0 || jitscope_counter_new(scope, &opts, &steps) != 0)
        return 1;
    for (size_t i = 0; i < FUNCTIONS; i++)
        compile(scope, i);
    if (jitscope_export_file(scope, "jitdump", "jit-%p.dump") != 0)
        return 1;
    puts("ready");
    fflush(stdout);
    for (char line[16]; fgets(line, sizeof line, stdin);) {
        double start = bench_now_ns();
        work(scope, steps);
        printf("%.3f\n", (bench_now_ns() - start) / 1e6);
        fflush(stdout);
    }
    return jitscope_close(scope) != 0;
}
