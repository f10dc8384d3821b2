/* A JIT for x86-64 whose code is not one plain function at a time.
 *
 * Usage: patching_jit patch|forever|pieces|block|gate */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#include "jitscope.h"

typedef void entry_fn(long count, const void *callee);

static struct jitscope *scope;
static struct jitscope_notes *notes;
static unsigned char *memory;

static void check(int error)
{
    if (error) {
        (void)fprintf(stderr, "patching_jit: error %d\n", error);
        exit(1);
    }
}

static struct jitscope_code place(size_t offset, const char *bytes, size_t length, const char *name)
{
    memcpy(memory + offset, bytes, length);
    return (struct jitscope_code){.size = sizeof(struct jitscope_code),
                                  .start = (uintptr_t)(memory + offset),
                                  .length = length,
                                  .name = name};
}

#define PLACE(offset, bytes, name) place(offset, bytes, sizeof(bytes) - 1, name)
#define SPIN "\x48\xff\xcf\x75\xfb\xc3" /* dec rdi; jnz back; ret */

static void run(size_t offset, long count, size_t callee)
{
    ((entry_fn *)(uintptr_t)(memory + offset))(count, memory + callee);
}

static void run_for(int milliseconds, size_t offset, size_t callee)
{
    for (clock_t end = clock() + milliseconds * (CLOCKS_PER_SEC / 1000); clock() < end;)
        run(offset, 1000000, callee);
}

static void add_spinner(size_t offset, const char *name)
{
    struct jitscope_code code = PLACE(offset, SPIN, name);
    jitscope_notes_reset(notes);
    jitscope_notes_return(notes, 0, code.length);
    code.notes = notes;
    check(jitscope_add_code(scope, &code));
}

static void call_from_cache(size_t callee)
{
    int32_t distance = (int32_t)callee - 9;
    memcpy(memory + 5, &distance, sizeof distance);
    check(jitscope_patch(scope, memory + 5, sizeof distance));
}

/* `site` calls `miss`, then `hit` for three times as long, and then `late`. */
static void patch(int rounds)
{
    add_spinner(64, "miss");
    add_spinner(128, "hit");
    add_spinner(192, "late");
    struct jitscope_code code = PLACE(0, "\x55\x48\x89\xe5\xe8\x37\0\0\0\x5d\xc3", "site");
    jitscope_notes_reset(notes);
    jitscope_notes_line(notes, 0, "a.src", 7, 0);
    jitscope_notes_line(notes, 4, "a.src", 8, 0);
    jitscope_notes_prologue(notes, 0);
    jitscope_notes_return(notes, 10, 1);
    code.notes = notes;
    check(jitscope_add_code(scope, &code));
    (void)puts("ready");
    (void)fflush(stdout);
    for (int round = 0; round != rounds; round++) {
        if (round > 0)
            call_from_cache(64);
        run_for(100, 0, 0);
        call_from_cache(128);
        run_for(300, 0, 0);
        call_from_cache(192);
        run_for(100, 0, 0);
    }
}

/* Two functions of one name, each with a cold part. */
static void pieces(void)
{
    const char *const files[] = {"a.src", "b.src"};
    for (size_t i = 0; i < 2; i++) {
        struct jitscope_code hot = PLACE(i * 64, SPIN, "f"),
                             cold = PLACE(1024 + i * 64, SPIN, NULL);
        hot.tier = "Optimised";
        hot.file = files[i];
        hot.line = 3;
        cold.part_of = hot.start;
        jitscope_notes_reset(notes);
        jitscope_notes_line(notes, 0, NULL, 9, 0);
        cold.notes = notes;
        check(jitscope_add_code(scope, &hot));
        check(jitscope_add_code(scope, &cold));
        run_for(50, i * 64, 0);
        run_for(50, 1024 + i * 64, 0);
    }
}

/* A gate makes a frame and jumps to a body, which has no prologue and returns for both. The body's
 * frames come from notes, or from one FDE for a whole block of bodies. */
static void gate(int has_table)
{
    /* push rbp; mov rbp, rsp; sub rsp, 32; mov [rsp], rsi; jmp rsi */
    struct jitscope_code code =
        PLACE(0, "\x55\x48\x89\xe5\x48\x83\xec\x20\x48\x89\x34\x24\xff\xe6", "gate");
    jitscope_notes_prologue(notes, 0);
    code.notes = notes;
    check(jitscope_add_code(scope, &code));

    /* A CIE, and an FDE that says: the frame address is rbp + 16, and rbp is saved below it. */
    unsigned char table[52] = "\x0c\0\0\0\0\0\0\0\1\0\1\x78\x10\x90\1\0"
                              "\x1c\0\0\0\x14\0\0\0"
                              "0123456789abcdef\x0c\6\x10\x86\2";
    const uint64_t block[] = {(uintptr_t)(memory + 64), 4000};
    memcpy(table + 24, block, sizeof block);
    code = PLACE(128, "\x48\xff\xcf\x75\xfb\xc9\xc3", "body"); /* dec rdi; jnz back; leave; ret */
    jitscope_notes_reset(notes);
    jitscope_notes_frame(notes, 0, JITSCOPE_X64_RBP, 16);
    jitscope_notes_saved(notes, 0, JITSCOPE_X64_RBP, -16);
    jitscope_notes_return(notes, 6, 1);
    code.notes = has_table ? NULL : notes;
    code.eh_frame = has_table ? table : NULL;
    code.eh_frame_size = sizeof table;
    check(jitscope_add_code(scope, &code));
    run_for(100, 0, 128);
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    memory =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    check(memory == MAP_FAILED);
    struct jitscope_opts opts = {.size = sizeof opts, .detail = JITSCOPE_DETAIL_SRC};
    check(jitscope_open(&opts, &scope));
    notes = jitscope_notes_new(scope);
    if (strcmp(mode, "patch") == 0 || strcmp(mode, "forever") == 0)
        patch(*mode == 'p' ? 1 : 1000);
    else if (strcmp(mode, "pieces") == 0)
        pieces();
    else
        gate(strcmp(mode, "block") == 0);
    jitscope_notes_free(notes);
    return jitscope_close(scope) != 0;
}
