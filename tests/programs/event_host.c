/* Reports one event of each kind and a storm, for each line of its input, and then says "ok".
 * With an argument it keeps detail, as a host that is to be attached to does. */
#include <stdio.h>
#include <sys/prctl.h>
#include <time.h>

#include "jitscope.h"

static const unsigned char code[64];

static void report(struct jitscope *scope, uint32_t kind, const char *name, const char *reason,
                   uint32_t line, int times)
{
    struct jitscope_compiler_event event = {.size = sizeof event,
                                            .kind = kind,
                                            .address = name ? 0 : (uintptr_t)code,
                                            .duration = kind == JITSCOPE_COMPILED ? 1500000 : 0,
                                            .name = name,
                                            .reason = reason,
                                            .file = "job.x",
                                            .line = line};
    for (int i = 0; i < times; i++)
        jitscope_add_event(scope, &event);
}

int main(int argc, char **argv)
{
    static const char source[] = "fn flaky(a) {\n    return a + 1\n}\n";
    (void)argv;
    struct jitscope_opts opts = {.size = sizeof opts, .detail = argc > 1 ? JITSCOPE_DETAIL_SRC : 0};
    struct jitscope_code flaky = {.size = sizeof flaky,
                                  .start = (uintptr_t)code,
                                  .length = sizeof code,
                                  .name = "flaky",
                                  .tier = "Opt",
                                  .file = "job.x",
                                  .line = 1};
    struct jitscope *scope;
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    jitscope_open(&opts, &scope);
    jitscope_add_source(scope, "job.x", source, sizeof source - 1);
    jitscope_add_code(scope, &flaky);
    while (puts("ok") >= 0 && fflush(stdout) == 0 && getchar() == '\n') {
        report(scope, JITSCOPE_COMPILED, NULL, NULL, 1, 25);
        report(scope, JITSCOPE_DEOPTIMIZED, NULL, "not an integer", 2, 24);
        report(scope, JITSCOPE_INVALIDATED, NULL, "a global changed", 1, 1);
        report(scope, JITSCOPE_BAILED_OUT, NULL, "overflow", 2, 100000);
        report(scope, JITSCOPE_COMPILE_FAILED, "=odd\x1b[2J", "tab\there", 9, 1);
        jitscope_flush(scope);
        for (clock_t start = clock(); clock() - start < CLOCKS_PER_SEC / 10;) /* for samples */
            for (volatile int i = 0; i < 10000; i++)
                continue;
    }
    return jitscope_close(scope);
}
