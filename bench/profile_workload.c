/* Run by profile_bench.py. Ours and the baseline take turns, and each figure is a minimum.
 *
 * call N, value N   One site gets N values in random order, through a function pointer, as from
 *                   generated code. The baseline is __llvm_profile_instrument_target. Both keep
 *                   their default number of values, and neither counts atomically.
 * write             100,000 functions with 8 counters each, and a call site in every fourth, go to
 *                   a new .profraw. The baseline is one write of the same bytes to a new file, plus
 *                   the MD5 of every name. The library hashes a name when its profile is made, so
 *                   ours is charged that same time too. */
#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "bench.h"
#include "jitscope.h"
#include "pgo/md5.h"

#define ROUNDS 25
#define VALUES 4096u
#define REPEATS 10u
#define FUNCTIONS 100000u

__attribute__((weak)) void __llvm_profile_instrument_target(uint64_t value, void *data,
                                                            uint32_t site);
__attribute__((weak)) void *__llvm_profile_begin_data(void);

static char names[FUNCTIONS][48];

static void must(int condition)
{
    if (!condition) {
        fputs("profile_workload: a call failed\n", stderr);
        exit(1);
    }
}

static void keep_least(double *least, double start)
{
    double time = bench_now_ns() - start;
    *least = time < *least ? time : *least;
}

static uintptr_t address_of(uint32_t function)
{
    return 0x10000000 + function * (uintptr_t)0x140;
}

static struct jitscope_profile *compile(struct jitscope *scope, uint32_t number)
{
    snprintf(names[number], sizeof *names, "app/module%u/Class%u.method", number / 100, number);
    struct jitscope_profile_opts opts = {.size = sizeof opts,
                                         .name = names[number],
                                         .hash = number,
                                         .counter_count = 8,
                                         .call_sites = number % 4 == 0,
                                         .value_sites = number == 0};
    struct jitscope_profile *profile;
    const void *code = (const void *)address_of(number);
    must(jitscope_profile_get(scope, &opts, &profile) == 0);
    must(jitscope_add(scope, code, 0x140, opts.name) == 0);
    must(jitscope_profile_bind(profile, code) == 0);
    return profile;
}

static void time_recording(struct jitscope *scope, enum jitscope_site_kind kind, uint32_t distinct)
{
    must(__llvm_profile_instrument_target && __llvm_profile_begin_data && distinct > 0);
    void (*volatile ours)(struct jitscope_site *, uint64_t) = jitscope_site_record;
    void (*volatile theirs)(uint64_t, void *, uint32_t) = __llvm_profile_instrument_target;
    void *data = __llvm_profile_begin_data();
    struct jitscope_site *site = jitscope_profile_site(compile(scope, 0), kind, 0);
    for (uint32_t i = 1; i < 1000; i++)
        compile(scope, i);
    static uint64_t values[VALUES];
    for (uint32_t i = 0; i < VALUES; i++)
        values[i] = address_of((uint32_t)random() % distinct);

    double our_time = HUGE_VAL, their_time = HUGE_VAL;
    for (int round = 0; round < 20 * ROUNDS; round++) {
        double start = bench_now_ns();
        for (uint32_t i = 0; i < REPEATS * VALUES; i++)
            ours(site, values[i % VALUES]);
        keep_least(&our_time, start);
        start = bench_now_ns();
        for (uint32_t i = 0; i < REPEATS * VALUES; i++)
            theirs(values[i % VALUES], data, 0);
        keep_least(&their_time, start);
    }
    char title[80];
    snprintf(title, sizeof title, "Record a %s, 1 of %u, against Clang's runtime",
             kind == JITSCOPE_SITE_CALL ? "call target" : "value", distinct);
    bench_row(title, our_time / (REPEATS * VALUES), their_time / (REPEATS * VALUES), "ns", ">=", 1);
}

static void time_writing(struct jitscope *scope)
{
    for (uint32_t i = 0; i < FUNCTIONS; i++) {
        struct jitscope_profile *profile = compile(scope, i);
        jitscope_profile_counters(profile)[i % 8] = i;
        for (uint32_t j = 1; j <= 2; j++)
            jitscope_site_record(jitscope_profile_site(profile, JITSCOPE_SITE_CALL, 0),
                                 address_of(i / j));
    }
    size_t size;
    jitscope_export_memory(scope, "profraw", NULL, 0, &size);
    void *bytes = malloc(size);
    must(bytes && jitscope_export_memory(scope, "profraw", bytes, size, &size) == 0);

    double ours = HUGE_VAL, plain = HUGE_VAL, hashing = HUGE_VAL;
    for (int round = 0; round < ROUNDS; round++) {
        double start = bench_now_ns();
        must(jitscope_export_file(scope, "profraw", "ours") == 0);
        keep_least(&ours, start);
        unlink("ours");

        start = bench_now_ns();
        int file = open("plain", O_WRONLY | O_CREAT | O_EXCL, 0600);
        must(write(file, bytes, size) == (ssize_t)size && close(file) == 0);
        keep_least(&plain, start);
        unlink("plain");

        start = bench_now_ns();
        for (uint32_t i = 0; i < FUNCTIONS; i++)
            must(jscope_md5_ref(names[i], strlen(names[i])) != 0);
        keep_least(&hashing, start);
    }
    bench_row("Write 100,000 functions, against a plain write and their hashing",
              (ours + hashing) / 1e6, (plain + hashing) / 1e6, "ms", "<=", 2);
    free(bytes);
}

int main(int count, char **words)
{
    struct jitscope *scope;
    must(jitscope_open(NULL, &scope) == 0);
    if (count == 3)
        time_recording(scope,
                       strcmp(words[1], "call") == 0 ? JITSCOPE_SITE_CALL : JITSCOPE_SITE_VALUE,
                       (uint32_t)strtoul(words[2], NULL, 10) % 1000);
    else
        time_writing(scope);
    return jitscope_close(scope) != 0;
}
