/* usage: vtune_host OUTPUT
 * Opens that output, reports 250 functions on each of four threads and one with inlined calls,
 * which it moves and removes, and prints the status. The addresses are made up. */
#include <pthread.h>
#include <stdio.h>

#include "jitscope.h"

static struct jitscope *scope;

static void add(uint64_t start, const char *name, struct jitscope_notes *notes)
{
    struct jitscope_code code = {.size = sizeof code,
                                 .flags = JITSCOPE_CODE_UNTRUSTED,
                                 .start = start,
                                 .length = 64,
                                 .name = name,
                                 .notes = notes};
    jitscope_add_code(scope, &code);
}

static void *report_many(void *argument)
{
    uint32_t first = (uint32_t)(uintptr_t)argument * 250;
    struct jitscope_notes *notes = jitscope_notes_new(scope);
    for (uint32_t number = first; number < first + 250; number++) {
        char name[32];
        snprintf(name, sizeof name, "f%u", (unsigned)number);
        jitscope_notes_reset(notes);
        jitscope_notes_line(notes, 0, "many.js", number + 1, 0);
        jitscope_notes_line(notes, 10, "many.js", number + 2, 0);
        add(0x100000 + number * 64, name, notes);
    }
    jitscope_notes_free(notes);
    return NULL;
}

static void place(struct jitscope_notes *notes, size_t offset, uint32_t call, const char *file,
                  uint32_t line)
{
    jitscope_notes_inlined(notes, offset, call);
    jitscope_notes_line(notes, offset, file, line, 0);
}

static void report_nested(void)
{
    struct jitscope_notes *notes = jitscope_notes_new(scope);
    uint32_t middle = jitscope_notes_call(notes, 0, "middle", "outer.js", 2, 0);
    uint32_t inner = jitscope_notes_call(notes, middle, "inner", "middle.js", 21, 0);
    place(notes, 4, 0, "outer.js", 1);
    place(notes, 8, middle, "middle.js", 20);
    place(notes, 16, inner, "inner.js", 30);
    place(notes, 20, inner, "inner.js", 31);
    place(notes, 24, 0, "outer.js", 3);
    place(notes, 32, inner, "inner.js", 32);
    place(notes, 40, 0, "macro.js", 9);
    place(notes, 48, 0, "outer.js", 4);
    add(0x1000, "outer", notes);
    jitscope_notes_free(notes);
    jitscope_move(scope, (void *)0x1000, (void *)0x2000, 64);
    jitscope_remove(scope, (void *)0x2000, 0);
}

static void print_message(void *context, int error, const char *message)
{
    (void)context, (void)error;
    fprintf(stderr, "%s\n", message);
}

int main(int count, char **arguments)
{
    struct jitscope_opts opts = {.size = sizeof opts, .log = print_message};
    struct jitscope_status status = {.size = sizeof status};
    pthread_t threads[4];
    if (count != 2 || jitscope_open(&opts, &scope) != 0)
        return 2;
    add(0x500, "early", NULL);
    jitscope_output_open(scope, arguments[1]);
    for (uintptr_t i = 0; i < 4; i++)
        if (pthread_create(&threads[i], NULL, report_many, (void *)i) != 0)
            return 1;
    for (size_t i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
    report_nested();
    jitscope_output_status(scope, arguments[1], &status);
    printf("error=%d dropped=%u path=%s\n", status.error, (unsigned)status.dropped, status.path);
    jitscope_close(scope);
    return 0;
}
