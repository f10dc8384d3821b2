/* Gauges, totals, distributions, polled counters and the built-in ones. */
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "support/check.h"
#include "support/world.h"

static struct world world;

static struct jitscope_counter *make(struct jitscope_counter_opts opts, int expected)
{
    struct jitscope_counter *counter = NULL;
    opts.size = sizeof opts;
    assert_int_equal(jitscope_counter_new(world.scope, &opts, &counter), expected);
    return counter;
}

#define MAKE(...) make((struct jitscope_counter_opts){__VA_ARGS__}, 0)
#define REFUSE(error, ...) assert_null(make((struct jitscope_counter_opts){__VA_ARGS__}, error))

static struct jitscope_reading read_counter(struct jitscope_counter *counter)
{
    struct jitscope_reading reading = {.size = sizeof reading};
    assert_int_equal(jitscope_counter_read(counter, &reading), 0);
    return reading;
}

TEST(a_gauge_is_signed_and_64_bits_wide)
{
    struct jitscope_counter *table =
        MAKE(.name = "table", .unit = "bytes", .display_name = "Table");
    jitscope_counter_set(table, (int64_t)1 << 40);
    jitscope_counter_add(table, -1);
    struct jitscope_reading reading = read_counter(table);
    assert_true(reading.value == ((int64_t)1 << 40) - 1 && reading.scale == 1);
    assert_string_equal(reading.display_name, "Table");
    assert_string_equal(reading.unit, "bytes");
}

TEST(a_distribution_gives_quantiles_within_7_percent)
{
    struct jitscope_counter *times = MAKE(.name = "t", .kind = JITSCOPE_COUNTER_DISTRIBUTION);
    assert_true(read_counter(times).min == 0 && read_counter(times).value == 0);
    for (int64_t i = 1; i <= 1000; i++)
        jitscope_counter_observe(times, i * 1000);
    struct jitscope_reading reading = read_counter(times);
    assert_true(reading.value == 1000 && reading.sum == 500500000);
    assert_true(reading.min == 1000 && reading.max == 1000000);
    assert_in_range(reading.p50, 465000, 535000);
    assert_in_range(reading.p90, 837000, 963000);
    assert_in_range(reading.p99, 921000, 1000000);
    jitscope_counter_observe(times, -5);
    jitscope_counter_observe(times, INT64_MAX);
    assert_true(read_counter(times).min == 0 && read_counter(times).max == INT64_MAX);
}

static int64_t count_polls(void *polls)
{
    return ++*(int *)polls;
}

TEST(polled_counters_run_only_when_read)
{
    int32_t narrow = -3;
    _Alignas(8) int64_t wide = (int64_t)1 << 33;
    int polls = 0;
    struct jitscope_counter *polled = MAKE(.name = "p", .poll = count_polls, .context = &polls);
    assert_true(read_counter(MAKE(.name = "n", .watch = &narrow, .watch_size = 4)).value == -3);
    assert_true(read_counter(MAKE(.name = "w", .watch = &wide, .watch_size = 8)).value == wide);
    assert_int_equal(polls, 0);
    assert_int_equal(jitscope_counters_poll(world.scope, NULL, NULL), 0);
    struct jitscope_reading reading = read_counter(polled);
    assert_true(reading.value == 2 && reading.polled > 0);
    jitscope_counter_release(polled);
    jitscope_counters_poll(world.scope, NULL, NULL);
    assert_int_equal(polls, 2);
}

static void *update(void *counter)
{
    for (int i = 0; i < 100000; i++) {
        jitscope_counter_add(counter, 1);
        jitscope_counter_observe(counter, 1);
    }
    return NULL;
}

TEST(updates_are_atomic_and_may_race_a_release)
{
    struct jitscope_counter *total = MAKE(.name = "total", .kind = JITSCOPE_COUNTER_TOTAL);
    struct jitscope_reading reading = {.size = sizeof reading};
    pthread_t thread;
    pthread_create(&thread, NULL, update, total);
    update(total);
    pthread_join(thread, NULL);
    assert_int_equal(read_counter(total).value, 200000);

    pthread_create(&thread, NULL, update, total);
    assert_int_equal(jitscope_counter_release(total), 0);
    assert_int_equal(jitscope_counter_release(total), 0);
    assert_int_equal(jitscope_counter_read(total, &reading), -ENOENT);
    pthread_join(thread, NULL);
    assert_ptr_equal(MAKE(.name = "total", .kind = JITSCOPE_COUNTER_TOTAL), total);
    assert_int_equal(read_counter(total).value, 0);
    update(NULL);
    assert_int_equal(jitscope_counter_release(NULL), 0);
}

TEST(bad_counters_are_refused)
{
    char name[16] = "";
    REFUSE(-EINVAL, .name = "has space");
    REFUSE(-EINVAL, .name = "9lives");
    REFUSE(-EINVAL, .name = "jitscope_adds");
    REFUSE(-EINVAL, .name = "a", .scale = -1);
    REFUSE(-EINVAL, .name = "a", .watch = name, .watch_size = 2);
    REFUSE(-EINVAL, .name = "a", .kind = JITSCOPE_COUNTER_DISTRIBUTION, .poll = count_polls);
    assert_int_equal(world.messages, 6);
    for (int i = 0; i < (int)JITSCOPE_MAX_COUNTERS; i++) {
        snprintf(name, sizeof name, "c%d", i);
        MAKE(.name = name);
    }
    REFUSE(-EEXIST, .name = "c7");
    REFUSE(-ENOSPC, .name = "extra");
}

static void list(void *text, const struct jitscope_reading *reading)
{
    if (reading->value != 0 && strcmp(reading->name, "jitscope_memory") != 0)
        sprintf((char *)text + strlen(text), "%s/%s=%d ", reading->name + strlen("jitscope_"),
                reading->tier, (int)reading->value);
}

TEST(every_scope_counts_its_own_work)
{
    char text[512] = "";
    struct jitscope_code code = world_function(0, 32, "g", NULL);
    code.tier = "Opt";
    jitscope_add(world.scope, world_code, 8, "evicted");
    jitscope_add_code(world.scope, &code);
    jitscope_move(world.scope, world_code, world_code + 64, 32);
    jitscope_output_open(world.scope, "jitdump:mode=mistyped");
    jitscope_add(world.scope, world_code, 4, "f");
    assert_int_equal(jitscope_counters_poll(world.scope, list, text), 0);
    assert_string_equal(text, "functions/=1 functions/Opt=1 code/=4 code/Opt=32 adds/=3 moves/=1 "
                              "removals/=1 dropped/=1 failed_outputs/=1 ");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORLD_TEST(a_gauge_is_signed_and_64_bits_wide),
        WORLD_TEST(a_distribution_gives_quantiles_within_7_percent),
        WORLD_TEST(polled_counters_run_only_when_read),
        WORLD_TEST(updates_are_atomic_and_may_race_a_release),
        WORLD_TEST(bad_counters_are_refused),
        WORLD_TEST(every_scope_counts_its_own_work),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
