/* A JIT without our library, which writes its own side files. Its arguments are steps:
 *   dump, tmp-dump, unmarked, map   open jit-PID.dump here, in /tmp, there with no marker, or a map
 *   add NAME                        make a function
 *   spin MS, thread MS, child MS    run the newest function for so much CPU time; 0 is for ever
 *   sleep MS                        do nothing for so long
 *   until-usr1                      run it until that signal comes
 *   ready, sleeper, crash           print the pid; start a thread that sleeps; raise SIGSEGV */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "format/jitdump_layout.h"

/* Counts its argument down, inside a frame. */
#if defined(__x86_64__)
static const uint8_t code[] = {0x55, 0x48, 0x89, 0xe5, 0x48, 0xff, 0xcf, 0x75, 0xfb, 0x5d, 0xc3};
#else
static const uint32_t code[] = {0xa9bf7bfd, 0x910003fd, 0xf1000400,
                                0x54ffffe1, 0xa8c17bfd, 0xd65f03c0};
#endif

static FILE *dump, *map;
static void (*newest)(long);
static volatile sig_atomic_t signalled;

static uint64_t now(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static FILE *create(const char *prefix, const char *suffix)
{
    char path[64];
    snprintf(path, sizeof path, "%s-%d.%s", prefix, getpid(), suffix);
    FILE *file = fopen(path, "w+");
    if (!file)
        abort();
    return file;
}

static void open_dump(const char *prefix, int marked)
{
    dump = create(prefix, "dump");
    struct jscope_jitdump_header header = {.magic = JSCOPE_JITDUMP_MAGIC,
                                           .version = JSCOPE_JITDUMP_VERSION,
                                           .size = sizeof header,
                                           .pid = (uint32_t)getpid()};
    fwrite(&header, sizeof header, 1, dump);
    fflush(dump);
    if (marked &&
        mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0) == MAP_FAILED)
        abort();
}

static void add(const char *name)
{
    char *page =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(page, code, sizeof code);
    __builtin___clear_cache(page, page + sizeof code);
    memcpy(&newest, &page, sizeof newest);
    uint64_t address = (uintptr_t)page;
    struct jscope_jitdump_load load = {
        .prefix = {JSCOPE_JITDUMP_LOAD, (uint32_t)(sizeof load + strlen(name) + 1 + sizeof code),
                   now(CLOCK_MONOTONIC)},
        .pid = (uint32_t)getpid(),
        .tid = (uint32_t)getpid(),
        .vma = address,
        .address = address,
        .length = sizeof code,
        .index = address,
    };
    if (dump) {
        fwrite(&load, sizeof load, 1, dump);
        fwrite(name, strlen(name) + 1, 1, dump);
        fwrite(code, sizeof code, 1, dump);
    }
    if (map)
        fprintf(map, "%lx %zx %s\n", (unsigned long)address, sizeof code, name);
    fflush(NULL);
}

__attribute__((noinline)) static void *spin(void *milliseconds)
{
    uint64_t length = strtoull(milliseconds, NULL, 10) * 1000000;
    uint64_t start = now(CLOCK_THREAD_CPUTIME_ID);
    while (newest && !signalled && (!length || now(CLOCK_THREAD_CPUTIME_ID) - start < length))
        newest(1000000);
    signalled = 0;
    return NULL;
}

static void *sleep_for_ever(void *unused)
{
    while (pause() < 0)
        continue;
    return unused;
}

static void note_signal(int number)
{
    signalled = number;
}

static int step_with_value(const char *step, char *value)
{
    pthread_t thread;
    if (strcmp(step, "add") == 0) {
        add(value);
    } else if (strcmp(step, "spin") == 0) {
        spin(value);
    } else if (strcmp(step, "sleep") == 0) {
        usleep((useconds_t)strtoul(value, NULL, 10) * 1000);
    } else if (strcmp(step, "thread") == 0) {
        pthread_create(&thread, NULL, spin, value);
        pthread_join(thread, NULL);
    } else if (strcmp(step, "child") == 0) {
        if (fork() == 0)
            _exit(spin(value) != NULL);
        wait(NULL);
    } else {
        return 0;
    }
    return 1;
}

static void plain_step(const char *step)
{
    pthread_t thread;
    if (strcmp(step, "dump") == 0)
        open_dump("jit", 1);
    else if (strcmp(step, "tmp-dump") == 0 || strcmp(step, "unmarked") == 0)
        open_dump("/tmp/jit", step[0] == 't');
    else if (strcmp(step, "map") == 0)
        map = create("/tmp/perf", "map");
    else if (strcmp(step, "until-usr1") == 0)
        spin("0");
    else if (strcmp(step, "sleeper") == 0)
        pthread_create(&thread, NULL, sleep_for_ever, NULL);
    else if (strcmp(step, "ready") == 0)
        dprintf(STDOUT_FILENO, "%d\n", getpid());
    else if (strcmp(step, "crash") == 0 && signal(SIGSEGV, SIG_DFL) != SIG_ERR)
        raise(SIGSEGV);
    else
        abort();
}

int main(int argc, char **argv)
{
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = note_signal}, NULL);
    for (int i = 1; i < argc; i++) {
        if (step_with_value(argv[i], argv[i + 1]))
            i++;
        else
            plain_step(argv[i]);
    }
    return 0;
}
