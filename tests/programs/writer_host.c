/* usage: writer_host [quiet|foreign|fork|bare-fork|wait|_exit]
 * Small hosts that use the library as JITSCOPE says. Each prints its pid first. */
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>

#include "format/jitdump_layout.h"
#include "support/child.h"
#include "support/world.h"

enum {
    FUNCTIONS = 1000,
    SIZE = 16
};

static struct jitscope *scope;

static void report(size_t slot, const char *name)
{
    CHILD_REQUIRE(jitscope_add(scope, world_code + slot * SIZE, SIZE, name) == 0);
}

static void report_at_exit(void)
{
    report(1, "from atexit");
}

__attribute__((constructor)) static void start_early(void)
{
    if (getenv("REPORT_AT_EDGES"))
        atexit(report_at_exit);
    CHILD_REQUIRE(jitscope_open(NULL, &scope) == 0);
    if (getenv("REPORT_AT_EDGES"))
        report(0, "from a constructor");
}

/* The two calls of getppid frame the reports in a trace. */
static void report_quietly(void)
{
    getppid();
    for (size_t i = 0; i < 50000; i++) {
        report(i, "quiet");
        jitscope_move(scope, world_code + i * SIZE, world_code + i * SIZE + 1, SIZE);
        jitscope_remove(scope, world_code + i / 2 * SIZE, 0);
    }
    getppid();
}

static unsigned char *spinners;

static void map_spinners(void)
{
    spinners = mmap(NULL, 2 * FUNCTIONS * SIZE, PROT_READ | PROT_WRITE | PROT_EXEC,
                    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static void spin(size_t slot)
{
    ((void (*)(long))(uintptr_t)(spinners + slot * SIZE))(200000000);
}

/* Counts down its argument. */
static unsigned char *emit_spinner(size_t slot)
{
    static const unsigned char code[] = {0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3};
    return memcpy(spinners + slot * SIZE, code, sizeof code);
}

/* Another JIT, which knows nothing of jitscope, and counts its code from 1. */
static void *write_as_a_stranger(void *unused)
{
    char path[64];
    uint32_t pid = (uint32_t)getpid();
    struct jscope_jitdump_header header = {
        JSCOPE_JITDUMP_MAGIC, 1, sizeof header, 62, 0, pid, 0, 0};
    snprintf(path, sizeof path, "jit-%" PRIu32 ".dump", pid);
    int map = open(map_path_of(getpid()), O_WRONLY | O_APPEND | O_CREAT, 0600);
    FILE *dump = fopen(path, "w+");
    CHILD_REQUIRE(dump && fwrite(&header, sizeof header, 1, dump) == 1 && fflush(dump) == 0);
    CHILD_REQUIRE(mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0) !=
                  MAP_FAILED);
    for (size_t i = 0; i < FUNCTIONS; i++) {
        char name[sizeof "theirs_0000"];
        struct timespec now;
        unsigned char *code = emit_spinner(FUNCTIONS + i);
        snprintf(name, sizeof name, "theirs_%04zu", i);
        clock_gettime(CLOCK_MONOTONIC, &now);
        struct jscope_jitdump_load load = {.pid = pid, .tid = pid, .length = SIZE, .index = i + 1};
        load.prefix.size = sizeof load + sizeof name + SIZE;
        load.prefix.time = (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
        load.vma = load.address = (uintptr_t)code;
        fwrite(&load, sizeof load, 1, dump);
        fwrite(name, sizeof name, 1, dump);
        fwrite(code, SIZE, 1, dump);
        dprintf(map, "%" PRIx64 " %x %s\n", load.address, SIZE, name);
    }
    fclose(dump);
    return unused;
}

static void report_beside_a_stranger(void)
{
    pthread_t stranger;
    map_spinners();
    pthread_create(&stranger, NULL, write_as_a_stranger, NULL);
    for (size_t i = 0; i < FUNCTIONS; i++) {
        char name[16];
        snprintf(name, sizeof name, "ours_%04zu", i);
        CHILD_REQUIRE(jitscope_add(scope, emit_spinner(i), SIZE, name) == 0);
    }
    pthread_join(stranger, NULL);
    spin(0);
    spin(FUNCTIONS);
}

static void run_in_a_child(void)
{
    map_spinners();
    CHILD_REQUIRE(jitscope_add(scope, emit_spinner(0), SIZE, "inherited") == 0);
    pid_t child = fork();
    if (child == 0) {
        CHILD_REQUIRE(jitscope_add(scope, emit_spinner(1), SIZE, "own") == 0);
        spin(0);
        spin(1);
        _exit(0);
    }
    CHILD_REQUIRE(child_wait(child) == 0);
    printf("%d\n", (int)child);
}

/* The raw system call runs no fork handlers. */
static void report_after_a_bare_fork(void)
{
    report(0, "parent's");
    pid_t child = (pid_t)syscall(SYS_clone, (long)SIGCHLD, 0L, 0L, 0L, 0L);
    if (child == 0) {
        report(1, "child's");
        _exit(0);
    }
    CHILD_REQUIRE(child_wait(child) == 0);
    printf("%d\n", (int)child);
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    if (strcmp(mode, "wait") == 0)
        report(0, "a\nb\r\t;\"\x1b[31m\xff");
    printf("%d\n", (int)getpid());
    fflush(stdout);
    if (strcmp(mode, "quiet") == 0) {
        report_quietly();
    } else if (strcmp(mode, "foreign") == 0) {
        report_beside_a_stranger();
    } else if (strcmp(mode, "fork") == 0) {
        run_in_a_child();
    } else if (strcmp(mode, "bare-fork") == 0) {
        report_after_a_bare_fork();
    } else if (strcmp(mode, "wait") == 0) {
        pause();
    } else if (strcmp(mode, "_exit") == 0) {
        report(2, "before _exit");
        _exit(0);
    }
    return 0;
}
