#include <errno.h>
#include <pthread.h>

#include "platforms/etw_controller.h"
#include "support/check.h"
#include "support/world.h"

#define F_STARTS "SourceDCStart a.js\nMethodDCStart 1000+16 Opt: f @a.js:3:7\n"
#define START_RUNDOWN(code) "DCStartInit\nContextDCStart\n" code "DCStartComplete\n"

static struct world world;

static void add(uint64_t start, const char *name, const char *file)
{
    struct jitscope_code code = {.size = sizeof code,
                                 .start = start,
                                 .length = 16,
                                 .name = name,
                                 .tier = file ? "Opt" : NULL,
                                 .file = file,
                                 .line = 3,
                                 .column = 7};
    assert_int_equal(jitscope_add_code(world.scope, &code), 0);
}

static void open_and_listen(void)
{
    assert_int_equal(jitscope_output_open(world.scope, "etw"), 0);
    control(ENABLE, 3);
    assert_string_equal(heard(), START_RUNDOWN(""));
}

static void *enable(void *unused)
{
    control(ENABLE, 2);
    return unused;
}

static void enable_here(void)
{
    enable(NULL);
}

static void enable_on_another_thread(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, enable, NULL);
    pthread_join(thread, NULL);
}

TEST(loads_moves_and_unloads_follow_their_source)
{
    open_and_listen();
    add(0x1000, "f", "a.js");
    add(0x2000, "g", "a.js");
    add(0x2008, "stub", NULL);
    jitscope_move(world.scope, (void *)0x1000, (void *)0x3000, 16);
    jitscope_remove(world.scope, (void *)0x2008, 0);
    assert_string_equal(heard(), "SourceLoad a.js\n"
                                 "MethodLoad 1000+16 Opt: f @a.js:3:7\n"
                                 "MethodLoad 2000+16 Opt: g @a.js:3:7\n"
                                 "MethodUnload 2000+16 Opt: g @a.js:3:7\n"
                                 "MethodLoad 2008+16 stub\n"
                                 "MethodUnload 1000+16 Opt: f @a.js:3:7\n"
                                 "MethodLoad 3000+16 Opt: f @a.js:3:7\n"
                                 "MethodUnload 2008+16 stub\n");
}

TEST(nothing_is_spent_until_a_late_trace_gets_a_rundown)
{
    assert_int_equal(jitscope_output_open(world.scope, "etw"), 0);
    add(0x1000, "f", "a.js");
    add(0x2000, "dead", "b.js");
    jitscope_remove(world.scope, (void *)0x2000, 0);
    jitscope_counters_poll(world.scope, NULL, NULL);
    assert_int_equal(etw.writes, 0);
    assert_int_equal(jitscope_wants(world.scope), 0);

    enable_on_another_thread();
    assert_string_equal(heard(), START_RUNDOWN(F_STARTS));
    control(ENABLE, 1);
    assert_string_equal(heard(), START_RUNDOWN(F_STARTS));
    control(CAPTURE_STATE, 3);
    assert_string_equal(heard(), START_RUNDOWN(F_STARTS));
    control(CAPTURE_STATE, 4);
    assert_string_equal(heard(), "DCEndInit\nContextDCEnd\nSourceDCEnd a.js\n"
                                 "MethodDCEnd 1000+16 Opt: f @a.js:3:7\nDCEndComplete\n");
    control(DISABLE, 1); /* another trace stays */
    control(7, 1);
    add(0x2000, "g", "a.js");
    assert_string_equal(heard(), "SourceLoad a.js\nMethodLoad 2000+16 Opt: g @a.js:3:7\n");
}

TEST(a_request_may_come_during_registration_or_close)
{
    void (*const ways[])(void) = {enable_here, enable_on_another_thread};
    add(0x1000, "f", "a.js");
    for (size_t i = 0; i < 2; i++) {
        etw.while_registering = etw.while_unregistering = ways[i];
        assert_int_equal(jitscope_output_open(world.scope, "etw"), 0);
        assert_string_equal(heard(), START_RUNDOWN(F_STARTS));
        assert_int_equal(jitscope_output_close(world.scope, "etw"), 0);
        assert_string_equal(heard(), "");
    }
}

static void enable_at_an_event(void *context, const struct jitscope_event *event)
{
    (void)context, (void)event;
    enable_here();
}

TEST(a_request_from_under_the_lock_is_served_afterwards)
{
    struct jitscope_subscriber subscriber = {.size = sizeof subscriber,
                                             .callback = enable_at_an_event};
    jitscope_output_open(world.scope, "etw");
    jitscope_subscribe(world.scope, &subscriber);
    add(0x1000, "f", "a.js");
    assert_string_equal(heard(), START_RUNDOWN(F_STARTS));
}

static atomic_bool stopping;

static void *keep_asking(void *unused)
{
    while (!stopping) {
        control(CAPTURE_STATE, 7);
        SwitchToThread();
    }
    return unused;
}

TEST(requests_race_with_reports_and_closing)
{
    pthread_t threads[2];
    for (size_t i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, keep_asking, NULL);
    etw.keywords[JSCRIPT] = 7;
    for (int round = 0; round < 100; round++) {
        REQUIRE(jitscope_output_open(world.scope, "etw") == 0);
        for (uint64_t i = 1; i < 20; i++)
            add(i * 8, "f", "a.js");
        SwitchToThread();
        REQUIRE(world_close(&world) == 0 && world_open(&world) == 0);
    }
    stopping = true;
    for (size_t i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    assert_true(etw.writes >= 100 * 19);
}

TEST(names_become_utf16_and_are_cut_between_characters)
{
    static char name[65001];
    open_and_listen();
    add(0x1000, "caf\xc3\xa9 \xf0\x9f\x98\x80 \xff\xed\xa0\x80\n\xc3", NULL);
    assert_string_equal(heard(), "MethodLoad 1000+16 caf\xc3\xa9 \xf0\x9f\x98\x80 "
                                 "\\xff\\xed\\xa0\\x80\\x0a\\xc3\n");
    const char *fillings[] = {"aaaa", "\xff\xff\xff\xff", "\xf0\x9f\x98\x80"};
    for (size_t i = 0; i < 3; i++) {
        for (size_t at = 0; at < sizeof name - 1; at += 4)
            memcpy(name + at, fillings[i], 4);
        add(0x2000 + i * 16, name, NULL);
        const char *line = heard();
        assert_true(strlen(line) > 29000);
        assert_string_equal(line + strlen(line) - 6, "[cut]\n");
    }
}

TEST(a_failed_write_is_counted_and_is_not_final)
{
    open_and_listen();
    etw.failures_to_come = 2;
    add(0x1000, "lost", "a.js");
    add(0x2000, "g", "a.js");
    assert_string_equal(heard(), "SourceLoad a.js\nMethodLoad 2000+16 Opt: g @a.js:3:7\n");
    assert_int_equal(world_status(&world, "etw")->error, 0);
    assert_int_equal(world_status(&world, "etw")->dropped, 2);
}

TEST(a_refused_registration_leaves_nothing_behind)
{
    etw.refuses_counters = true;
    assert_int_equal(jitscope_output_open(world.scope, "etw"), -ENOMEM);
    assert_false(etw.is_registered[JSCRIPT]);
}

TEST(a_poll_sends_counters_that_describe_themselves)
{
    struct jitscope_counter *counter;
    struct jitscope_counter_opts opts = {
        .size = sizeof opts, .scale = 0.5, .name = "heap", .display_name = "Heap", .unit = "bytes"};
    jitscope_counter_new(world.scope, &opts, &counter);
    jitscope_counter_set(counter, -42);
    jitscope_output_open(world.scope, "etw");
    etw.keywords[COUNTERS] = 1;
    jitscope_counters_poll(world.scope, NULL, NULL);
    assert_non_null(strstr(heard(), "\njitscope/Counter Scope=test Name=heap DisplayName=Heap "
                                    "Tier= Unit=bytes Kind=gauge Scale=0.5 Value=-42 "
                                    "Sum=0 Min=0 Max=0 P50=0 P90=0 P99=0\n"));
}

TEST(any_allocation_may_fail)
{
    size_t nth = 0;
    do {
        struct jitscope_code code = world_function(0, 16, "f", NULL);
        code.file = "a.js";
        assert_int_equal(world_close(&world), 0);
        memset(&etw, 0, sizeof etw);
        world = (struct world){.heap.fail_at = ++nth};
        if (world_open(&world) != 0 || jitscope_output_open(world.scope, "etw") != 0)
            continue;
        control(ENABLE, 3);
        jitscope_add_code(world.scope, &code);
        jitscope_move(world.scope, world_code, world_code + 16, 16);
        if (etw.is_registered[JSCRIPT])
            control(ENABLE, 2);
        jitscope_counters_poll(world.scope, NULL, NULL);
    } while (world.heap.tripped);
    assert_in_range(nth, 8, 500);
    assert_non_null(strstr(heard(), "MethodDCStart"));
}

static int set_up(void **state)
{
    memset(&etw, 0, sizeof etw);
    return world_set_up(state);
}

static int tear_down(void **state)
{
    return world_tear_down(state) || etw.is_registered[JSCRIPT] || etw.is_registered[COUNTERS];
}

#define CASE(test) cmocka_unit_test_prestate_setup_teardown(test, set_up, tear_down, &world)

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(loads_moves_and_unloads_follow_their_source),
        CASE(nothing_is_spent_until_a_late_trace_gets_a_rundown),
        CASE(a_request_may_come_during_registration_or_close),
        CASE(a_request_from_under_the_lock_is_served_afterwards),
        CASE(requests_race_with_reports_and_closing),
        CASE(names_become_utf16_and_are_cut_between_characters),
        CASE(a_failed_write_is_counted_and_is_not_final),
        CASE(a_refused_registration_leaves_nothing_behind),
        CASE(a_poll_sends_counters_that_describe_themselves),
        CASE(any_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
