/* A JIT that writes its own jitdump, as other runtimes do, for three x86-64 functions of 16 bytes
 * that lie back to back: main -> jit_a -> jit_b -> jit_c -> leaf.
 *
 * Usage: packed_jit tables|bare|frame-pointers|signal|deep|thread|library
 * The last reports them to the library instead. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "format/jitdump_layout.h"
#include "jitscope.h"

#define SIZE 16
#define OWN_FRAME __attribute__((noinline))

struct function {
    const char *name;
    uint8_t code[SIZE];
    uint8_t rules[15]; /* DWARF call frame instructions */
};

/* clang-format off */
static const struct function frameless[] = {
    /* push rbp; xor ebp, ebp; call next; pop rbp; ret */
    {"jit_a", {0x55, 0x31, 0xED, 0xE8, 8, 0, 0, 0, 0x5D, 0xC3},
     {0x41, 0x0E, 16, 0x86, 2, 0x48, 0x0E, 8}},
    /* sub rsp, 24; call next; add rsp, 24; ret */
    {"jit_b", {0x48, 0x83, 0xEC, 24, 0xE8, 7, 0, 0, 0, 0x48, 0x83, 0xC4, 24, 0xC3},
     {0x44, 0x0E, 32, 0x49, 0x0E, 8}},
    /* sub rsp, 40; call rdi; add rsp, 40; ret */
    {"jit_c", {0x48, 0x83, 0xEC, 40, 0xFF, 0xD7, 0x48, 0x83, 0xC4, 40, 0xC3},
     {0x44, 0x0E, 48, 0x46, 0x0E, 8}},
};

/* push rbp; mov rbp, rsp; call; pop rbp; ret */
static const struct function framed[] = {
    {"jit_a", {0x55, 0x48, 0x89, 0xE5, 0xE8, 7, 0, 0, 0, 0x5D, 0xC3}, {0}},
    {"jit_b", {0x55, 0x48, 0x89, 0xE5, 0xE8, 7, 0, 0, 0, 0x5D, 0xC3}, {0}},
    {"jit_c", {0x55, 0x48, 0x89, 0xE5, 0xFF, 0xD7, 0x5D, 0xC3}, {0}},
};
/* clang-format on */

static FILE *dump;
static void (*jit_a)(void (*callback)(void));
static volatile unsigned counter;

static void check(int succeeded, const char *what)
{
    if (!succeeded) {
        perror(what);
        exit(1);
    }
}

static void put(const void *bytes, size_t size)
{
    check(fwrite(bytes, size, 1, dump) == 1, "write");
}

static uint64_t now(clockid_t clock)
{
    struct timespec time;
    check(clock_gettime(clock, &time) == 0, "clock");
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static struct jscope_jitdump_prefix prefix(uint32_t id, size_t size)
{
    return (struct jscope_jitdump_prefix){id, (uint32_t)size, now(CLOCK_MONOTONIC)};
}

static void put_tables(const struct function *function)
{
    struct tables {
        uint32_t cie_size, cie_id;
        uint8_t cie[16];
        int32_t fde_size, to_cie, to_code, code_size;
        uint8_t augmentation_size, rules[sizeof function->rules];
        int32_t terminator, header[5];
    } tables = {
        .cie_size = 20,
        .cie = {1, 'z', 'R', 0, 1, 0x78, 16, 1, 0x1B, 0x0C, 7, 8, 0x90, 1},
        .fde_size = 28,
        .to_cie = 28,
        .to_code = -(SIZE + 32),
        .code_size = SIZE,
        .header = {0x3B031B01, -64, 1, -(SIZE + 60), -36},
    };
    memcpy(tables.rules, function->rules, sizeof tables.rules);
    struct jscope_jitdump_unwinding sizes = {sizeof tables, sizeof tables.header, sizeof tables};
    struct jscope_jitdump_prefix head =
        prefix(JSCOPE_JITDUMP_UNWINDING_INFO, sizeof head + sizeof sizes + sizeof tables);
    put(&head, sizeof head);
    put(&sizes, sizeof sizes);
    put(&tables, sizeof tables);
}

static uint8_t *emit(const struct function *functions)
{
    uint8_t *code =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    check(code != MAP_FAILED, "code");
    for (size_t i = 0; i < 3; i++)
        memcpy(code + i * SIZE, functions[i].code, SIZE);
    memcpy(&jit_a, &code, sizeof jit_a);
    return code;
}

static void compile_with_library(void)
{
    static const struct {
        uint8_t entered, left, size;
    } frames[] = {{1, 9, 16}, {4, 13, 32}, {4, 10, 48}};
    struct jitscope *scope;
    uint8_t *code = emit(frameless);
    check(jitscope_open(NULL, &scope) == 0, "open");
    for (size_t i = 0; i < 3; i++) {
        struct jitscope_notes *notes = jitscope_notes_new(scope);
        jitscope_notes_frame(notes, frames[i].entered, JITSCOPE_X64_RSP, frames[i].size);
        if (i == 0)
            jitscope_notes_saved(notes, frames[i].entered, JITSCOPE_X64_RBP, -16);
        jitscope_notes_return(notes, frames[i].left, 1);
        struct jitscope_code function = {.size = sizeof function,
                                         .start = (uintptr_t)(code + i * SIZE),
                                         .length = SIZE,
                                         .name = frameless[i].name,
                                         .notes = notes};
        check(jitscope_add_code(scope, &function) == 0, "add");
        jitscope_notes_free(notes);
    }
    check(jitscope_close(scope) == 0, "close");
}

static void compile(const struct function *functions, int with_tables)
{
    char path[64];
    uint32_t pid = (uint32_t)getpid();
    (void)snprintf(path, sizeof path, "jit-%u.dump", pid);
    dump = fopen(path, "w+");
    check(dump != NULL, path);
    check(mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0) != MAP_FAILED,
          "marker");
    struct jscope_jitdump_header header = {JSCOPE_JITDUMP_MAGIC, 1, sizeof header, 62, .pid = pid};
    put(&header, sizeof header);

    uint8_t *code = emit(functions);
    for (size_t i = 0; i < 3; i++) {
        const struct function *function = &functions[i];
        uint64_t address = (uintptr_t)(code + i * SIZE);
        if (with_tables)
            put_tables(function);
        size_t name_size = strlen(function->name) + 1;
        struct jscope_jitdump_load load = {
            prefix(JSCOPE_JITDUMP_LOAD, sizeof load + name_size + SIZE),
            pid,
            pid,
            address,
            address,
            SIZE,
            i};
        put(&load, sizeof load);
        put(function->name, name_size);
        put(function->code, SIZE);
    }
    check(fclose(dump) == 0, "close");
}

OWN_FRAME static void leaf(void)
{
    uint64_t end = now(CLOCK_THREAD_CPUTIME_ID) + 200000000;
    while (now(CLOCK_THREAD_CPUTIME_ID) < end) {
        for (unsigned i = 0; i < 1000000; i++)
            counter++;
    }
}

/* The counts after the calls below keep them from becoming jumps. */
OWN_FRAME static void handler(int number)
{
    leaf();
    counter += (unsigned)number;
}

OWN_FRAME static void interrupted(void)
{
    check(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler}, NULL) == 0, "sigaction");
    check(raise(SIGUSR1) == 0, "raise");
    counter++;
}

OWN_FRAME static void deep(void)
{
    volatile char room[40000]; /* more than a default copy of the stack, and less than the most */
    /* The kernel's copy would end at a page that was never touched. */
    for (size_t i = 0; i < sizeof room; i += 1024)
        room[i] = 0;
    leaf();
    counter += (unsigned)room[0];
}

OWN_FRAME static void *worker(void *unused)
{
    jit_a(leaf);
    counter++;
    return unused;
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "tables";
    int has_frames = strcmp(mode, "frame-pointers") == 0;
    if (strcmp(mode, "library") == 0)
        compile_with_library();
    else
        compile(has_frames ? framed : frameless, !has_frames && strcmp(mode, "bare") != 0);
    if (strcmp(mode, "thread") == 0) {
        pthread_t thread;
        check(pthread_create(&thread, NULL, worker, NULL) == 0 && pthread_join(thread, NULL) == 0,
              "thread");
    } else if (strcmp(mode, "signal") == 0) {
        jit_a(interrupted);
    } else {
        jit_a(strcmp(mode, "deep") == 0 ? deep : leaf);
    }
    return 0;
}
