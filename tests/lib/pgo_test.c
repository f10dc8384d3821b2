/* Counters and sites in the process. */
#include <errno.h>
#include <pthread.h>
#include <string.h>
#ifndef _WIN32
#include <sys/wait.h>
#include <unistd.h>
#endif

#include "support/check.h"
#include "support/heap.h"
#include "support/profiles.h"

static struct jitscope *scope;
static struct heap heap;

static int set_up(void **state)
{
    (void)state;
    struct jitscope_opts opts = {.size = sizeof opts};
    heap_install(&heap, &opts);
    return jitscope_open(&opts, &scope);
}

static int tear_down(void **state)
{
    (void)state;
    return jitscope_close(scope) != 0 || heap.live_bytes != 0;
}

static struct jitscope_value row_of(struct jitscope_profile *profile, enum jitscope_site_kind kind,
                                    size_t row)
{
    struct jitscope_value values[10];
    assert_int_equal(jitscope_site_read(jitscope_profile_site(profile, kind, 0), values, 10, NULL),
                     0);
    return values[row];
}

static uint64_t count_of(struct jitscope_profile *profile, size_t index)
{
    uint64_t counts[3];
    assert_int_equal(jitscope_profile_read(profile, counts, 3), 0);
    return counts[index];
}

static void call(struct jitscope_profile *caller, const void *entry, unsigned times)
{
    profiles_record(caller, JITSCOPE_SITE_CALL, (uintptr_t)entry, times);
}

static void assert_callee(struct jitscope_profile *caller, size_t row, const char *name,
                          uint64_t count, const void *entry)
{
    struct jitscope_value value = row_of(caller, JITSCOPE_SITE_CALL, row);
    assert_string_equal(value.name ? value.name : "", name);
    assert_int_equal(value.count, count);
    assert_int_equal(value.value, (uintptr_t)entry);
}

TEST(a_null_scope_is_harmless)
{
    struct jitscope_profile *profile = profiles_get(NULL, "f");
    assert_null(profile);
    assert_null(jitscope_profile_counters(profile));
    assert_null(jitscope_profile_site(profile, JITSCOPE_SITE_CALL, 0));
    jitscope_site_record(NULL, 1);
    assert_int_equal(jitscope_profile_bind(profile, profiles_code(0)), 0);
    assert_int_equal(jitscope_profile_retire(profile, NULL), 0);
    assert_int_equal(count_of(profile, 0), 0);
    assert_int_equal(row_of(profile, JITSCOPE_SITE_VALUE, 0).count, 0);
    assert_int_equal(jitscope_profiles_reset(NULL), 0);
    assert_int_equal(jitscope_profiles_load(NULL, "x"), -ENOENT);
}

TEST(counts_outlive_code_and_add_up)
{
    for (uintptr_t round = 0; round < 3; round++) {
        jitscope_profile_counters(profiles_compile(scope, "f", round))[1] += 5;
        jitscope_remove(scope, profiles_code(round), 0);
    }
    assert_int_equal(count_of(profiles_get(scope, "f"), 1), 15);
    assert_int_equal(count_of(profiles_get(scope, "f"), 2), 0);

    struct jitscope_profile_opts opts = {
        .size = sizeof opts, .name = "f", .hash = 1, .counter_count = 3};
    struct jitscope_profile *other;
    assert_int_equal(jitscope_profile_get(scope, &opts, &other), -EEXIST);
    assert_null(other);
    opts.hash = 2;
    assert_int_equal(jitscope_profile_get(scope, &opts, &other), 0);
    assert_int_equal(count_of(other, 1), 0);
}

TEST(the_arrays_of_the_jit_count_until_retired)
{
    uint64_t first[2] = {1, 10}, second[2] = {2, 20};
    struct jitscope_profile_opts opts = {.size = sizeof opts, .name = "f", .counter_count = 2};
    struct jitscope_profile *profile = NULL;
    uint64_t *arrays[] = {first, second, first};
    for (size_t i = 0; i < 3; i++) {
        opts.counters = arrays[i];
        assert_int_equal(jitscope_profile_get(scope, &opts, &profile), 0);
    }
    jitscope_profile_counters(profile)[1] = 100;
    assert_int_equal(count_of(profile, 1), 130);
    assert_int_equal(jitscope_profile_retire(profile, first), 0);
    assert_int_equal(jitscope_profile_retire(profile, first), -ENOENT);
    first[1] = 999;
    second[1]++;
    assert_int_equal(count_of(profile, 1), 131);

    assert_int_equal(jitscope_profiles_reset(scope), 0);
    assert_int_equal(count_of(profile, 1), 0);
    assert_int_equal(first[1], 999);
    assert_int_equal(second[1], 0);
}

TEST(bad_requests_are_refused)
{
    static const struct jitscope_region regions[] = {{1, 1, 1, 1, 2}, {0, 0, 1, 1, 2},
                                                     {0, 2, 1, 1, 2}, {0, 1, 5, 1, 2},
                                                     {0, 1, 0, 1, 2}, {0, 1, 1, 1, 1u << 31}};
    static char long_name[JITSCOPE_MAX_NAME + 2];
    memset(long_name, 'x', JITSCOPE_MAX_NAME + 1);
    struct jitscope_profile_opts cases[] = {
        {.counter_count = 1},
        {.name = "", .counter_count = 1},
        {.name = long_name, .counter_count = 1},
        {.name = "f"},
        {.name = "f", .counter_count = JITSCOPE_MAX_PROFILE_COUNTERS + 1},
        {.name = "f", .counter_count = 1, .call_sites = JITSCOPE_MAX_SITES + 1},
        {.name = "f", .counter_count = 1, .site_values = JITSCOPE_MAX_SITE_VALUES + 1},
        {.name = "f", .counter_count = 1, .region_count = 1},
    };
    struct jitscope_profile *profile;
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        cases[i].size = sizeof *cases;
        assert_int_equal(jitscope_profile_get(scope, &cases[i], &profile), -EINVAL);
    }
    struct jitscope_profile_opts opts = {
        .size = sizeof opts, .name = "f", .counter_count = 1, .file = "f.x", .region_count = 1};
    for (size_t i = 0; i < sizeof regions / sizeof *regions; i++) {
        opts.regions = &regions[i];
        assert_int_equal(jitscope_profile_get(scope, &opts, &profile), -EINVAL);
    }
    opts.flags = 2;
    assert_int_equal(jitscope_profile_get(scope, &opts, &profile), -EINVAL);
    profile = profiles_get(scope, "f");
    assert_int_equal(jitscope_profile_bind(profile, profiles_code(0)), -ENOENT);
    assert_null(jitscope_profile_site(profile, JITSCOPE_SITE_VALUE, 1));
}

TEST(values_are_exact_while_they_fit)
{
    struct jitscope_profile *profile = profiles_get(scope, "f");
    for (unsigned i = 0; i < 8; i++)
        profiles_record(profile, JITSCOPE_SITE_VALUE, (uint64_t)i - 1, i + 1);
    for (unsigned i = 0; i < 8; i++) {
        assert_int_equal(row_of(profile, JITSCOPE_SITE_VALUE, 7 - i).value, (uint64_t)i - 1);
        assert_int_equal(row_of(profile, JITSCOPE_SITE_VALUE, 7 - i).count, i + 1);
    }
    assert_int_equal(row_of(profile, JITSCOPE_SITE_VALUE, 8).count, 0);
    jitscope_profiles_reset(scope);
    assert_int_equal(row_of(profile, JITSCOPE_SITE_VALUE, 0).count, 0);
}

TEST(a_frequent_value_is_kept_though_it_comes_late_and_among_noise)
{
    struct jitscope_profile *profile = profiles_get(scope, "f");
    size_t calls = heap.calls;
    for (unsigned i = 0; i < 8; i++)
        profiles_record(profile, JITSCOPE_SITE_VALUE, 100 + i, 100);
    for (unsigned i = 0; i < 30000; i++)
        profiles_record(profile, JITSCOPE_SITE_VALUE, i % 3 ? 1000 + i : 42, 1);
    assert_int_equal(heap.calls, calls);
    struct jitscope_value top[2];
    uint64_t total;
    jitscope_site_read(jitscope_profile_site(profile, JITSCOPE_SITE_VALUE, 0), top, 2, &total);
    assert_int_equal(total, 30800);
    assert_int_equal(top[0].value, 42);
    assert_in_range(top[0].count, 10000 - total / 8, 10000);
    assert_int_equal(top[1].count, 1);
}

TEST(callees_keep_their_names_through_moves_and_reuse)
{
    assert_int_equal(profiles_run_sample(scope), 0);
    struct jitscope_profile *caller = profiles_get(scope, "main");
    assert_callee(caller, 0, "foo", 7, profiles_code(2));
    assert_callee(caller, 1, "bar", 3, profiles_code(1));
    assert_callee(caller, 2, "", 2, NULL);
    assert_ptr_equal(row_of(caller, JITSCOPE_SITE_CALL, 0).profile, profiles_get(scope, "foo"));

    /* The two slide up by one, so that bar lands where foo was. */
    assert_int_equal(jitscope_move(scope, profiles_code(1), profiles_code(2), 0x200), 0);
    call(caller, profiles_code(2), 1);
    call(caller, profiles_code(3), 10);
    assert_callee(caller, 0, "foo", 17, profiles_code(3));
    assert_callee(caller, 1, "bar", 4, profiles_code(2));

    jitscope_add(scope, profiles_code(3), 16, "evicts foo, and is bound to nothing");
    call(caller, profiles_code(3), 20);
    assert_callee(caller, 0, "", 22, NULL);
    assert_callee(caller, 1, "foo", 17, NULL);
}

TEST(entries_may_be_many_and_inside_code)
{
    struct jitscope_profile *caller = profiles_get(scope, "main");
    struct jitscope_profile *f = profiles_compile(scope, "f", 1), *g = profiles_get(scope, "g");
    const char *code = profiles_code(1);
    for (int i = 16; i <= 48; i += 16)
        assert_int_equal(jitscope_profile_bind(f, code + i), 0);
    assert_int_equal(jitscope_profile_bind(f, code + 16), 0);
    assert_int_equal(jitscope_profile_bind(g, code + 32), 0);
    assert_int_equal(jitscope_move(scope, code, code + 16, 0), 0);
    for (int i = 0; i <= 64; i += 16)
        call(caller, code + i, i == 48 ? 2 : 1);
    assert_callee(caller, 0, "f", 3, code + 32);
    assert_callee(caller, 1, "g", 2, code + 48);
    assert_callee(caller, 2, "", 1, NULL);
}

TEST(recompilations_do_not_crowd_a_site)
{
    struct jitscope_profile *caller = profiles_get(scope, "main");
    for (uintptr_t i = 0; i < 1000; i++) {
        profiles_compile(scope, "f", i);
        call(caller, profiles_code(i), 1);
        jitscope_remove(scope, profiles_code(i), 0);
    }
    assert_callee(caller, 0, "f", 1000, NULL);
}

#ifndef _WIN32
TEST(a_child_reads_what_it_inherited_and_writes_only_its_own)
{
    assert_int_equal(profiles_run_sample(scope), 0);
    struct jitscope_profile *profile = profiles_get(scope, "main");
    pid_t child = fork();
    if (child == 0) {
        char text[2048] = "";
        size_t size;
        profiles_record(profile, JITSCOPE_SITE_VALUE, 8, 1);
        jitscope_export_memory(scope, "proftext", text, sizeof text - 1, &size);
        bool reads_all =
            count_of(profile, 1) == 7 && row_of(profile, JITSCOPE_SITE_VALUE, 0).count == 6;
        bool writes_own =
            strstr(text, "\n8:1\n") && !strstr(text, "foo:") && !strstr(text, "\n7\n");
        _exit(reads_all && writes_own ? 0 : 1);
    }
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}
#endif

static int reenter(void *profile, const struct jitscope_part *parts, size_t count)
{
    (void)parts, (void)count;
    assert_null(profiles_get(scope, "g"));
    assert_int_equal(jitscope_profile_bind(profile, NULL), -EDEADLK);
    assert_int_equal(jitscope_profile_retire(profile, NULL), -EDEADLK);
    assert_int_equal(jitscope_profile_read(profile, NULL, 0), -EDEADLK);
    assert_int_equal(
        jitscope_site_read(jitscope_profile_site(profile, JITSCOPE_SITE_CALL, 0), NULL, 0, NULL),
        -EDEADLK);
    assert_int_equal(jitscope_profiles_load(scope, "x"), -EDEADLK);
    return jitscope_profiles_reset(scope);
}

TEST(a_writer_cannot_change_profiles_under_way)
{
    assert_int_equal(jitscope_export(scope, "profraw", reenter, profiles_get(scope, "f"), 0),
                     -EDEADLK);
}

#define THREADS 4
#define RECORDS 40000u

static void *hammer(void *profile)
{
    for (unsigned i = 0; i < RECORDS; i++) {
        profiles_record(profile, JITSCOPE_SITE_VALUE, i % 8, 1);
        call(profile, profiles_code(i % 2 ? 0 : 1 + i % 40), 1);
    }
    return NULL;
}

/* Threads record while other code comes and goes, and files are written. */
static struct jitscope_profile *race(const char *name, uint32_t flags)
{
    struct jitscope_profile_opts opts = {.size = sizeof opts,
                                         .flags = flags,
                                         .name = name,
                                         .counter_count = 1,
                                         .call_sites = 1,
                                         .value_sites = 1};
    struct jitscope_profile *profile;
    assert_int_equal(jitscope_profile_get(scope, &opts, &profile), 0);
    profiles_compile(scope, "steady", 0);
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, hammer, profile), 0);
    for (uintptr_t i = 0; i < 2000; i++) {
        size_t size;
        profiles_compile(scope, (const char[]){(char)('A' + i % 50), 0}, 1 + i % 200);
        jitscope_move(scope, profiles_code(1 + i % 77), profiles_code(1 + i % 131), 0);
        if (i % 100 == 0)
            assert_int_equal(jitscope_export_memory(scope, "profraw", NULL, 0, &size), -ENOSPC);
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    return profile;
}

TEST(atomic_sites_lose_nothing_to_races)
{
    struct jitscope_profile *profile = race("atomic", JITSCOPE_PROFILE_ATOMIC);
    for (size_t i = 0; i < 8; i++)
        assert_int_equal(row_of(profile, JITSCOPE_SITE_VALUE, i).count, THREADS * RECORDS / 8);
    uint64_t total;
    jitscope_site_read(jitscope_profile_site(profile, JITSCOPE_SITE_CALL, 0), NULL, 0, &total);
    assert_int_equal(total, THREADS * RECORDS);
}

TEST(plain_sites_survive_races)
{
    struct jitscope_profile *profile = race("plain", 0);
    for (size_t i = 0; i < 8; i++) {
        assert_in_range(row_of(profile, JITSCOPE_SITE_VALUE, i).count, 1, THREADS * RECORDS / 8);
        assert_in_range(row_of(profile, JITSCOPE_SITE_VALUE, i).value, 0, 7);
    }
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(a_null_scope_is_harmless),
        CASE(counts_outlive_code_and_add_up),
        CASE(the_arrays_of_the_jit_count_until_retired),
        CASE(bad_requests_are_refused),
        CASE(values_are_exact_while_they_fit),
        CASE(a_frequent_value_is_kept_though_it_comes_late_and_among_noise),
        CASE(callees_keep_their_names_through_moves_and_reuse),
        CASE(entries_may_be_many_and_inside_code),
        CASE(recompilations_do_not_crowd_a_site),
#ifndef _WIN32
        CASE(a_child_reads_what_it_inherited_and_writes_only_its_own),
#endif
        CASE(a_writer_cannot_change_profiles_under_way),
        CASE(atomic_sites_lose_nothing_to_races),
        CASE(plain_sites_survive_races),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
