/* The registry's memory, as the growth of the resident set; lookups at random among a million
 * ranges; and the cost of notes that nobody wants and of counter updates. Times are the best of
 * rounds in which ours and the baseline take turns. No output is on, so the code's addresses are
 * made up. */
#include <pthread.h>
#include <search.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "bench.h"
#include "jitscope.h"

enum {
    FUNCTIONS = 200000,
    RANGES = 1000000,
    CODE_SIZE = 256,
    NAME_LENGTH = 48,
    ROUNDS = 9
};
enum {
    LOOKUPS = 300000,
    CALLS = 5000000
};

static struct jitscope *scope;

static uint32_t random_below(uint32_t bound)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)((state >> 32) * bound >> 32);
}

static const char *address_of(size_t slot)
{
    return (const char *)(0x10000 + slot * CODE_SIZE);
}

static const char *name_of(size_t slot)
{
    static char name[NAME_LENGTH + 1];
    snprintf(name, sizeof name, "Optimised: some_function_%011u (app.js:12)", (uint32_t)slot);
    return name;
}

static void add(size_t slot)
{
    if (jitscope_add(scope, address_of(slot), CODE_SIZE, name_of(slot)) != 0)
        abort();
}

static void reopen(void)
{
    if (jitscope_close(scope) != 0 || jitscope_open(NULL, &scope) != 0)
        abort();
}

static double resident_bytes(void)
{
    char text[256] = "";
    FILE *file = fopen("/proc/self/statm", "r");
    if (!file || !fgets(text, sizeof text, file))
        abort();
    fclose(file);
    return strtod(strchr(text, ' '), NULL) * (double)getpagesize();
}

static double resident_before;

static double bytes_each(void)
{
    return (resident_bytes() - resident_before) / (double)FUNCTIONS - (double)NAME_LENGTH;
}

/* Each function has 16 places to be in, so that replacing it leaves holes all over the index. */
static void replace_at_random(uint8_t *places, size_t count)
{
    while (count-- > 0) {
        size_t function = random_below(FUNCTIONS);
        jitscope_remove(scope, address_of(function * 16 + places[function]), 0);
        places[function] = (uint8_t)random_below(16);
        add(function * 16 + places[function]);
    }
}

static void measure_memory(void)
{
    static uint8_t places[FUNCTIONS];
    explicit_bzero(places, sizeof places);
    name_of(0);
    resident_bytes();
    resident_before = resident_bytes();
    reopen();
    for (size_t i = 0; i < FUNCTIONS; i++)
        add(i * 16);
    bench_row("registry memory a function, less its name", bytes_each(), 96, "bytes", "<=", 1);
    replace_at_random(places, 2000000);
    double settled = bytes_each();
    replace_at_random(places, 3000000);
    bench_row("the same after 5 million random replacements", bytes_each(), 96, "bytes", "<=", 1);
    bench_row("that, against after 2 million", bytes_each(), settled, "bytes", "<=", 1.02);
}

static void compare(const char *name, void (*ours)(void), void (*baseline)(void), double count,
                    const char *relation, double target)
{
    double mine[ROUNDS], theirs[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        double start = bench_now_ns();
        ours();
        double middle = bench_now_ns();
        baseline();
        mine[round] = (middle - start) / count;
        theirs[round] = (bench_now_ns() - middle) / count;
    }
    bench_row(name, bench_best(mine, ROUNDS), bench_best(theirs, ROUNDS), "ns", relation, target);
}

struct range {
    const char *start, *end;
    char name[NAME_LENGTH + 1];
};

static void *tree;

static int compare_ranges(const void *a, const void *b)
{
    const struct range *left = a, *right = b;
    return left->end <= right->start ? -1 : left->start >= right->end;
}

static void look_up_ours(void)
{
    for (int i = 0; i < LOOKUPS; i++) {
        struct jitscope_hit hit = {.size = sizeof hit};
        if (jitscope_lookup(scope, address_of(random_below(RANGES)) + 9, &hit) != 0)
            abort();
    }
}

static void look_up_in_tree(void)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static struct range hit;
    for (int i = 0; i < LOOKUPS; i++) {
        hit.start = address_of(random_below(RANGES)) + 9;
        hit.end = hit.start + 1;
        pthread_mutex_lock(&mutex);
        hit = **(struct range **)tfind(&hit, &tree, compare_ranges);
        pthread_mutex_unlock(&mutex);
    }
}

static void measure_lookup(void)
{
    reopen();
    for (size_t i = 0; i < RANGES; i++)
        add(i);
    for (size_t i = 0; i < RANGES; i++) {
        struct range *range = malloc(sizeof *range);
        *range = (struct range){.start = address_of(i), .end = address_of(i + 1)};
        memcpy(range->name, name_of(i), sizeof range->name);
        tsearch(range, &tree, compare_ranges);
    }
    compare("lookup among a million ranges, against tfind", look_up_ours, look_up_in_tree, LOOKUPS,
            ">=", 6);
}

/* Volatile, so that the compiler tests them anew for every note. */
static struct jitscope_notes *volatile notes;
static struct jitscope_counter *volatile counter;

static void take_notes(void)
{
    for (uint32_t i = 0; i < CALLS; i++)
        jitscope_notes_line(notes, i, "app.js", i, 1);
}

static void read_clock(void)
{
    struct timespec now;
    for (int i = 0; i < CALLS; i++)
        clock_gettime(CLOCK_MONOTONIC, &now);
}

static void update_counter(void)
{
    for (int i = 0; i < CALLS; i++)
        jitscope_counter_add(counter, 1);
}

static void add_atomically(void)
{
    static _Atomic int64_t total;
    for (int i = 0; i < CALLS; i++)
        atomic_fetch_add_explicit(&total, 1, memory_order_relaxed);
}

static void measure_small_calls(void)
{
    struct jitscope_counter_opts opts = {.size = sizeof opts, .name = "calls"};
    struct jitscope_counter *made = NULL;
    reopen();
    compare("a note with no scope, against reading the clock", take_notes, read_clock, CALLS,
            "<=", 0.1);
    notes = jitscope_notes_new(scope);
    compare("a note that nobody wants, against the same", take_notes, read_clock, CALLS, "<=", 0.1);
    jitscope_notes_free(notes);
    if (jitscope_counter_new(scope, &opts, &made) != 0)
        abort();
    counter = made;
    compare("a counter update, against an atomic add", update_counter, add_atomically, CALLS,
            "<=", 1.5);
}

int main(void)
{
    unsetenv("JITSCOPE");
    unsetenv("JITSCOPE_DETAIL");
    measure_memory();
    measure_lookup();
    measure_small_calls();
    return jitscope_close(scope);
}
