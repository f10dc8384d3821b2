/* Reports, lookups and subscriptions from several threads at once. */
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support/check.h"
#include "support/world.h"

enum {
    SLOTS = 3000,
    SLOT_SIZE = 16,
    WRITERS = 2
};

static struct world world;
static atomic_bool stop;
static atomic_uint changes;
static pthread_t writers[WRITERS];

/* An entry's name is its slot. Every fiftieth slot is never touched again. */
static void add_slot(uint32_t slot)
{
    char name[16];
    snprintf(name, sizeof name, "%d", (int)slot);
    jitscope_add(world.scope, world_code + slot * SLOT_SIZE, SLOT_SIZE, name);
}

static void *churn(void *seed)
{
    uint64_t random = (uintptr_t)seed;
    while (!stop) {
        /* Whole runs come and go, so that nodes split, merge and vanish. */
        uint32_t first = world_random(&random, SLOTS / 50) * 50, adding = world_random(&random, 2);
        for (uint32_t i = 0; i < 60; i++, changes++) {
            uint32_t slot = first + 1 + world_random(&random, 49);
            if (adding)
                add_slot(slot);
            else
                jitscope_remove(world.scope, world_code + slot * SLOT_SIZE, 0);
        }
    }
    return NULL;
}

static void start_writers(void)
{
    stop = false;
    changes = 0;
    for (uint32_t slot = 0; slot < SLOTS; slot += 50)
        add_slot(slot);
    for (uintptr_t i = 0; i < WRITERS; i++)
        pthread_create(&writers[i], NULL, churn, (void *)i);
}

static void stop_writers(void)
{
    stop = true;
    for (int i = 0; i < WRITERS; i++)
        pthread_join(writers[i], NULL);
}

TEST(lookup_never_misses_code_that_stays_nor_gives_a_wrong_name)
{
    uint64_t random = 7;
    size_t faults = 0;
    start_writers();
    for (size_t i = 0; i < 200000 || changes < 200000; i++) {
        uint32_t slot = world_random(&random, SLOTS);
        slot -= i % 2 ? slot % 50 : 0;
        const char *name = world_name_at(&world, world_code + slot * SLOT_SIZE + 9);
        faults += *name ? strtoul(name, NULL, 10) != slot : slot % 50 == 0;
    }
    stop_writers();
    assert_int_equal(faults, 0);
}

struct mirror {
    bool live[SLOTS];
    bool subscribed;
    size_t faults;
};

static void follow(void *context, const struct jitscope_event *event)
{
    struct mirror *mirror = context;
    mirror->faults += !mirror->subscribed;
    if (event->type == JITSCOPE_EVENT_RESET) {
        memset(mirror->live, 0, sizeof mirror->live);
        return;
    }
    bool *live = &mirror->live[strtoul(event->record->name, NULL, 10)];
    mirror->faults += *live == (event->type == JITSCOPE_EVENT_ADD);
    *live = event->type == JITSCOPE_EVENT_ADD;
}

TEST(a_late_subscriber_sees_no_gap_and_no_duplicate)
{
    static struct mirror mirror;
    struct jitscope_subscriber subscriber = {
        sizeof subscriber, JITSCOPE_REPLAY_LIVE, 0, 0, follow, &mirror};
    int errors = 0;
    start_writers();
    for (int round = 0; round < 50; round++) {
        jitscope_unsubscribe(world.scope, follow, &mirror);
        mirror.subscribed = false;
        sched_yield();
        mirror.subscribed = true;
        errors |= jitscope_subscribe(world.scope, &subscriber);
        for (unsigned start = changes; changes < start + 200;)
            sched_yield();
    }
    stop_writers();
    assert_true(errors == 0 && mirror.faults == 0);
    for (uint32_t slot = 0; slot < SLOTS; slot++)
        assert_int_equal(mirror.live[slot],
                         *world_name_at(&world, world_code + slot * SLOT_SIZE) != 0);
}

static atomic_bool is_stuck, was_released;

static void get_stuck(void *context, const struct jitscope_event *event)
{
    (void)context;
    (void)event;
    is_stuck = true;
    while (!stop)
        sched_yield();
    was_released = true;
}

static void *report_once(void *unused)
{
    add_slot(1);
    return unused;
}

TEST(lookups_and_counters_go_on_while_a_report_is_suspended)
{
    struct jitscope_subscriber subscriber = {.size = sizeof subscriber, .callback = get_stuck};
    struct jitscope_counter_opts opts = {.size = sizeof opts, .name = "ticks"};
    struct jitscope_counter *ticks = NULL;
    pthread_t thread;
    add_slot(0);
    stop = false;
    assert_int_equal(jitscope_counter_new(world.scope, &opts, &ticks), 0);
    assert_int_equal(jitscope_subscribe(world.scope, &subscriber), 0);
    pthread_create(&thread, NULL, report_once, NULL);
    while (!is_stuck)
        sched_yield();
    jitscope_counter_add(ticks, 1);
    assert_string_equal(world_name_at(&world, world_code), "0");

    stop = true;
    assert_int_equal(world_close(&world), 0);
    assert_true(was_released); /* closing waited for the report */
    pthread_join(thread, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORLD_TEST(lookup_never_misses_code_that_stays_nor_gives_a_wrong_name),
        WORLD_TEST(a_late_subscriber_sees_no_gap_and_no_duplicate),
        WORLD_TEST(lookups_and_counters_go_on_while_a_report_is_suspended),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
