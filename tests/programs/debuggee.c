/* usage: debuggee SCENE [return | wait | spin] [FILLERS]
 * Runs generated code for a debugger or a profiler. The second word says what the C function at
 * the end of each chain does, and the number how many idle functions surround those of a scene. */
#include <execinfo.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#include "toy_code.h"

static struct jitscope *scope;
static struct jitscope_notes *notes;
static unsigned char *arena, *unused;
static char action; /* the first letter of its name */
static size_t fillers;

__attribute__((noinline)) void leaf(const struct toy_link *rest)
{
    (void)rest;
    if (action == 'w') {
        prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
        TOY_CHECK(write(STDOUT_FILENO, "ready\n", 6) == 6);
        (void)getchar();
    }
    if (action == 's')
        for (clock_t end = clock() + CLOCKS_PER_SEC / 5; clock() < end;)
            for (volatile int i = 0; i < 100000; i++)
                continue;
}

static const struct toy_link to_leaf = {leaf};

static unsigned char *take(size_t size)
{
    unused += size;
    return unused - size;
}

static void add_fillers(void)
{
    for (size_t i = 0; i < fillers; i++) {
        char name[32];
        snprintf(name, sizeof name, "filler_%td", unused - arena);
        toy_add(scope, toy_bare(notes, take(TOY_SLOT), name, 50, i % 2 == 0));
    }
}

/* Leaves the room that perf needs. */
static struct toy_link add_spaced(struct jitscope_code code)
{
    code.spare = jitscope_spare(scope, &code);
    take((code.spare + TOY_SLOT - 1) / TOY_SLOT * TOY_SLOT);
    return toy_add(scope, code);
}

static void chain(void)
{
    add_fillers();
    const struct toy_link links[] = {
        add_spaced(toy_bare(notes, take(TOY_SLOT), "jit_a", 10, 0)),
        add_spaced(toy_bare(notes, take(TOY_SLOT), "jit_b", 20, 1)),
        add_spaced(toy_framed(notes, take(TOY_SLOT), "jit_c")),
        to_leaf,
    };
    add_fillers();
    toy_run(links);
}

static void packed(void)
{
    struct toy_link links[] = {to_leaf, to_leaf, to_leaf, to_leaf};
    const char *const names[] = {"jit_a", "jit_b", "jit_c"};
    for (size_t i = 0; i < 3; i++) {
        struct jitscope_code code = toy_framed(notes, take(0), names[i]);
        take(code.length);
        links[i] = toy_add(scope, code);
    }
    toy_run(links);
}

static void call_one(const void *code)
{
    const struct toy_link links[] = {toy_link_to(code), to_leaf};
    toy_run(links);
}

/* A function is moved, and another takes its old place. Then it runs once more, removed. */
static void lifetime(void)
{
    add_fillers();
    unsigned char *first = take(TOY_SLOT);
    toy_add(scope, toy_bare(notes, first, "jit_old", 10, 0));
    add_fillers();
    call_one(first);

    unsigned char *second = take(TOY_SLOT);
    toy_bare(NULL, second, "", 10, 0);
    TOY_CHECK(jitscope_move(scope, first, second, 0) == 0);
    call_one(second);

    toy_add(scope, toy_bare(notes, first, "jit_new", 20, 0));
    call_one(first);
    TOY_CHECK(jitscope_remove(scope, second, 0) == 0);
    call_one(second);
}

/* Other code takes the place of a function that has moved, and then of one that was removed. A
 * debugger that lifted its breakpoint late would write an old byte into the new code. */
static void overwrite(void)
{
    add_fillers();
    unsigned char *places[] = {take(TOY_SLOT), take(TOY_SLOT)}, *expected = take(TOY_SLOT);
    toy_add(scope, toy_bare(notes, places[0], "jit_old", 10, 0));
    toy_bare(NULL, places[1], "", 10, 0);
    for (size_t i = 0; i < 2; i++) {
        call_one(places[i]);
        TOY_CHECK((i == 0 ? jitscope_move(scope, places[0], places[1], 0)
                          : jitscope_remove(scope, places[1], 0)) == 0);
        toy_add(scope, toy_framed(notes, places[i], "jit_new"));
        TOY_CHECK(memcmp(places[i], expected, toy_framed(NULL, expected, "").length) == 0);
    }
    puts("intact");
}

/* A function is thrown away and compiled again, with other code added in between. */
static void recompile(void)
{
    add_fillers();
    for (int round = 0; round < 3; round++) {
        unsigned char *code = take(TOY_SLOT);
        toy_add(scope, toy_bare(notes, code, "jit_again", 10, 0));
        add_fillers();
        call_one(code);
        TOY_CHECK(jitscope_remove(scope, code, 0) == 0);
        add_fillers();
    }
}

/* Five batches of FILLERS functions, a page and more apart. */
static void batches(void)
{
    struct jitscope_code *codes = calloc(fillers + 1, sizeof *codes);
    for (int batch = 0; batch < 5; batch++) {
        for (size_t i = 0; i < fillers; i++) {
            take(i % 100 ? 0 : 8192);
            codes[i] = toy_bare(notes, take(TOY_SLOT), "jit_batched", 10, 1);
        }
        TOY_CHECK(jitscope_add_batch(scope, codes, fillers) == 0);
    }
    free(codes);
    call_one(unused - TOY_SLOT);
}

static void names(void)
{
    const struct toy_link links[] = {
        toy_add(scope, toy_bare(notes, take(TOY_SLOT), "Point::norm", 10, 0)),
        toy_add(scope, toy_bare(notes, take(TOY_SLOT), "java.util.Map.get", 20, 0)),
        toy_add(scope, toy_bare(notes, take(TOY_SLOT), "red\033[31m\n", 30, 0)),
        to_leaf,
    };
    toy_run(links);
}

/* Twelve functions from three files in turn, every other one with a call inlined from one of four
 * more. Before each lies a function with no source. */
static void files(void)
{
    struct toy_link links[25], *link = links;
    for (unsigned i = 0; i < 12; i++) {
        char name[16], file[16], inlined_file[16];
        snprintf(name, sizeof name, "jit_%u", i);
        snprintf(file, sizeof file, "own%u.toy", i % 3);
        snprintf(inlined_file, sizeof inlined_file, "lib%u.toy", i / 8 + i % 4);
        *link++ = toy_add(scope, toy_framed(notes, take(TOY_SLOT), "jit_plain"));
        struct jitscope_code code = toy_framed(notes, take(TOY_SLOT), name);
        jitscope_notes_line(notes, 0, file, 10 + i, 1);
        if (i % 2 == 0) {
            jitscope_notes_inlined(notes, 4,
                                   jitscope_notes_call(notes, 0, "inner", file, 30 + i, 1));
            jitscope_notes_line(notes, 4, inlined_file, 50 + i, 1);
        }
        *link++ = toy_add(scope, code);
    }
    *link = to_leaf;
    toy_run(links);
}

static void print_backtrace(const struct toy_link *rest)
{
    (void)rest;
    void *addresses[32];
    for (int i = 0, count = backtrace(addresses, 32); i < count; i++) {
        struct jitscope_hit hit = {.size = sizeof hit};
        puts(jitscope_lookup(scope, addresses[i], &hit) == 0 ? hit.name : "native");
    }
}

static void own_backtrace(void)
{
    const struct toy_link links[] = {
        toy_add(scope, toy_bare(notes, take(TOY_SLOT), "jit_a", 10, 0)),
        toy_add(scope, toy_framed(notes, take(TOY_SLOT), "jit_b")),
        {print_backtrace},
    };
    toy_run(links);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*play)(void);
    } scenes[] = {{"chain", chain},         {"packed", packed},       {"lifetime", lifetime},
                  {"batches", batches},     {"recompile", recompile}, {"names", names},
                  {"overwrite", overwrite}, {"files", files},         {"backtrace", own_backtrace}};
    if (argc > 2)
        action = argv[2][0];
    fillers = argc > 3 ? strtoul(argv[3], NULL, 10) : 0;
    TOY_CHECK(argc > 1 && jitscope_open(NULL, &scope) == 0);
    notes = jitscope_notes_new(scope);
    arena = unused = toy_map((size_t)64 << 20);
    for (size_t i = 0; i < sizeof scenes / sizeof *scenes; i++)
        if (strcmp(argv[1], scenes[i].name) == 0)
            scenes[i].play();
    jitscope_notes_free(notes);
    return jitscope_close(scope) != 0 || unused == arena;
}
