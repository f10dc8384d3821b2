/* A profiler inside the process: a timer interrupts generated code, and the signal handler asks
 * jitscope_lookup where it was. */
#include <jitscope.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>

/* `loop` counts its argument down to 0. */
#ifdef __aarch64__
static const uint32_t loop[] = {0xf1000400, 0x54ffffe1, 0xd65f03c0};
#define PC(context) ((context)->uc_mcontext.pc)
#else
static const uint8_t loop[] = {0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3};
#define PC(context) ((context)->uc_mcontext.gregs[REG_RIP])
#endif

enum {
    SAMPLES = 200
};

typedef void loop_fn(long count);

static struct jitscope *scope;
static struct jitscope_hit samples[SAMPLES];
static atomic_int sample_count;

/* A hit is a copy, so it stays good after the code has moved or gone. */
static void take_sample(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    if (sample_count == SAMPLES)
        return;
    struct jitscope_hit hit = {.size = sizeof hit};
    if (jitscope_lookup(scope, (const void *)PC((ucontext_t *)context), &hit) == 0)
        samples[sample_count++] = hit;
}

static loop_fn *compile(const char *name)
{
    char *code = mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANON, -1, 0);
    __builtin___clear_cache(memcpy(code, loop, sizeof loop), code + sizeof loop);
    jitscope_add(scope, code, sizeof loop, name);
    return (loop_fn *)code;
}

static void print_share(const char *name)
{
    int count = 0;
    for (int i = 0; i < SAMPLES; i++)
        count += strcmp(samples[i].name, name) == 0;
    printf("%3d%% %s\n", 100 * count / SAMPLES, name);
}

int main(void)
{
    if (jitscope_open(NULL, &scope) < 0)
        return 1;
    loop_fn *heavy = compile("heavy");
    loop_fn *light = compile("light");

    struct sigaction action = {.sa_sigaction = take_sample, .sa_flags = SA_SIGINFO | SA_RESTART};
    sigaction(SIGPROF, &action, NULL);
    struct itimerval timer = {.it_interval.tv_usec = 1000, .it_value.tv_usec = 1000};
    setitimer(ITIMER_PROF, &timer, NULL);
    while (sample_count < SAMPLES) {
        heavy(30000);
        light(10000);
    }
    signal(SIGPROF, SIG_IGN); /* no lookup may start after the scope is closed */

    print_share("heavy");
    print_share("light");
    return jitscope_close(scope);
}
