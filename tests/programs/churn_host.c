/* usage: churn_host MILLISECONDS [FUNCTIONS_A_TURN [TURN_MS]]
 * A host that compiles `keeper` once, and then replaces other code for so much CPU time, or with 0
 * for ever. Each turn runs `keeper`, and then new code called `made_NUMBER` from one of a few
 * slots. It prints its pid once `keeper` exists. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#include "jitscope.h"

/* Counts its argument down, inside a frame. */
#if defined(__x86_64__)
static const uint8_t loop[] = {0x55, 0x48, 0x89, 0xe5, 0x48, 0xff, 0xcf, 0x75, 0xfb, 0x5d, 0xc3};
#else
static const uint32_t loop[] = {0xa9bf7bfd, 0x910003fd, 0xf1000400,
                                0x54ffffe1, 0xa8c17bfd, 0xd65f03c0};
#endif

enum {
    SLOTS = 16,
    SLOT_BYTES = 1024,
    COUNT = 2000000
};

typedef void function(long);

static function *compile(struct jitscope *scope, char *place, const char *name)
{
    memcpy(place, loop, sizeof loop);
    __builtin___clear_cache(place, place + sizeof loop);
    if (jitscope_add(scope, place, SLOT_BYTES, name) != 0)
        abort();
    return (function *)(uintptr_t)place;
}

int main(int argc, char **argv)
{
    long limit = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
    long each_turn = argc > 2 ? strtol(argv[2], NULL, 10) : 1;
    long turn_ns = argc > 3 ? strtol(argv[3], NULL, 10) * 1000000 : 0;
    struct jitscope *scope = NULL;
    char *code = mmap(NULL, (size_t)(SLOTS + 1) * SLOT_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (code == MAP_FAILED || jitscope_open(NULL, &scope) != 0)
        return 1;
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    function *keeper = compile(scope, code + (size_t)SLOTS * SLOT_BYTES, "keeper"), *made = keeper;
    printf("%d\n", getpid());
    fflush(stdout);
    struct timespec due;
    clock_gettime(CLOCK_MONOTONIC, &due);
    for (long number = 0; !limit || clock() / (CLOCKS_PER_SEC / 1000) < limit;) {
        keeper(COUNT);
        for (long i = 0; i < each_turn; i++, number++) {
            char name[32];
            snprintf(name, sizeof name, "made_%ld", number);
            made = compile(scope, code + number % SLOTS * SLOT_BYTES, name);
        }
        made(COUNT);
        /* Its pace is the same on a busy machine. */
        due.tv_sec += (due.tv_nsec + turn_ns) / 1000000000;
        due.tv_nsec = (due.tv_nsec + turn_ns) % 1000000000;
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
    }
    return jitscope_close(scope) != 0;
}
