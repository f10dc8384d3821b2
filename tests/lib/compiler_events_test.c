/* Compiler events: who gets them, and how a storm is thinned. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/storm.h"
#include "support/check.h"
#include "support/dump.h"
#include "support/world.h"

#ifndef _WIN32
#include "support/child.h"
#endif

#define MILLISECOND UINT64_C(1000000)

static struct world world;

static int report(uint32_t kind, uint64_t address, const char *name, const char *reason)
{
    struct jitscope_compiler_event event = {
        .size = sizeof event, .kind = kind, .address = address, .name = name, .reason = reason};
    return jitscope_add_event(world.scope, &event);
}

/* ---- Subscribers ---- */

struct listener {
    size_t calls;
    char last[256];
};

static void listen_to(void *context, const struct jitscope_event *event)
{
    struct listener *listener = context;
    const struct jitscope_compiler_event *own = event->compiler;
    listener->calls++;
    if (event->type == JITSCOPE_EVENT_COMPILER)
        snprintf(listener->last, sizeof listener->last, "%u %s/%s %s:%u:%u %s%s", own->kind,
                 own->tier, own->name, own->file, own->line, own->column, own->reason,
                 event->record ? " in code" : "");
}

static void subscribe(struct listener *listener, uint32_t wants)
{
    struct jitscope_subscriber subscriber = {sizeof subscriber, 0, wants, 0, listen_to, listener};
    assert_int_equal(jitscope_subscribe(world.scope, &subscriber), 0);
}

static void only_subscribers_that_ask_get_events(void **state)
{
    (void)state;
    struct listener old = {0}, asking = {0};
    subscribe(&old, JITSCOPE_LINES);
    size_t allocations = world.heap.calls;
    assert_int_equal(report(JITSCOPE_DEOPTIMIZED, 0, "f", "unheard"), 0);
    assert_int_equal(world.heap.calls, allocations);

    subscribe(&asking, JITSCOPE_EVENTS);
    assert_int_equal(jitscope_wants(world.scope), JITSCOPE_LINES);
    for (int i = 0; i < 1000; i++)
        assert_int_equal(report(JITSCOPE_BAILED_OUT, 0, "f", NULL), 0);
    assert_int_equal(asking.calls, 1000);
    assert_string_equal(asking.last, "3 /f :0:0 ");
    assert_int_equal(old.calls, 0);
    jitscope_unsubscribe(world.scope, listen_to, &old);
    jitscope_unsubscribe(world.scope, listen_to, &asking);
}

static void the_code_at_the_address_fills_in_the_rest(void **state)
{
    (void)state;
    struct listener listener = {0};
    subscribe(&listener, JITSCOPE_EVENTS | JITSCOPE_LINES);
    struct jitscope_notes *notes = jitscope_notes_new(world.scope);
    jitscope_notes_line(notes, 8, "inlined.x", 7, 3);
    struct jitscope_code code = world_function(0, 32, "f", notes);
    code.tier = "Opt";
    code.file = "own.x";
    assert_int_equal(jitscope_add_code(world.scope, &code), 0);
    jitscope_notes_free(notes);

    report(JITSCOPE_DEOPTIMIZED, code.start + 9, NULL, "why");
    assert_string_equal(listener.last, "2 Opt/f inlined.x:7:3 why in code");
    report(JITSCOPE_DEOPTIMIZED, code.start + 32, NULL, "why");
    assert_string_equal(listener.last, "2 / :0:0 why");
    struct jitscope_compiler_event event = {
        .size = sizeof event, .address = code.start + 9, .name = "g", .line = 5};
    jitscope_add_event(world.scope, &event);
    assert_string_equal(listener.last, "0 Opt/g own.x:5:0  in code");
    jitscope_unsubscribe(world.scope, listen_to, &listener);
}

static void bad_events_are_refused(void **state)
{
    (void)state;
    struct jitscope_compiler_event unsized = {0};
    jitscope_set_detail(world.scope, JITSCOPE_DETAIL_SRC);
    assert_int_equal(jitscope_add_event(NULL, &unsized), 0);
    assert_int_equal(jitscope_add_event(world.scope, NULL), -EINVAL);
    assert_int_equal(jitscope_add_event(world.scope, &unsized), -EINVAL);
    assert_int_equal(report(JITSCOPE_INVALIDATED + 1, 0, "f", NULL), -EINVAL);
}

static void lack_of_memory_is_an_error_and_no_leak(void **state)
{
    (void)state;
    for (size_t nth = 1; nth <= 4; nth++) {
        world = (struct world){.detail = JITSCOPE_DETAIL_SRC};
        assert_int_equal(world_open(&world), 0);
        world.heap.fail_at = world.heap.calls + nth;
        int failures = 0;
        for (int i = 0; i < 40; i++)
            failures += report(JITSCOPE_DEOPTIMIZED, 0, "f", "why") == -ENOMEM;
        assert_true(nth > 2 ? failures <= 1 : failures == 1);
        assert_int_equal(world_close(&world), 0);
    }
}

/* ---- The jitdump, which Windows lacks ---- */

struct tally {
    uint64_t records, count;
    size_t longest_reason;
};

#ifndef _WIN32
/* Follows docs/events.md. The dump must have been flushed. */
static struct tally tally_dump(const char *path)
{
    struct tally tally = {0};
    size_t size = 0;
    char *bytes = dump_slurp(path, &size);
    uint32_t words[10];
    for (size_t at = 40; bytes && at + sizeof words <= size; at += words[1]) {
        uint64_t count;
        memcpy(words, bytes + at, sizeof words);
        if (words[0] != 2 || words[8] != 0x5043534A || words[9] != (7U << 16 | 1))
            continue;
        memcpy(&count, bytes + at + 40 + 24, sizeof count);
        const char *text = bytes + at + 40 + 64;
        for (int i = 0; i < 4; i++)
            text += strlen(text) + 1;
        tally.records++;
        tally.count += count;
        if (strlen(text) > tally.longest_reason)
            tally.longest_reason = strlen(text);
    }
    free(bytes);
    return tally;
}

static void a_dump_counts_a_storm_and_cuts_long_texts(void **state)
{
    (void)state;
    static char reason[3000], path[4096];
    memset(reason, 'x', sizeof reason - 1);
    assert_int_equal(jitscope_output_open(world.scope, "jitdump"), 0);
    snprintf(path, sizeof path, "%s", world_status(&world, "jitdump")->path);
    for (int i = 0; i < 20000; i++)
        report(JITSCOPE_BAILED_OUT, 0, "f", reason);
    assert_int_equal(jitscope_flush(world.scope), 0);
    struct tally tally = tally_dump(path);
    assert_int_equal(tally.count, 20000);
    assert_true(tally.records < 2000);
    assert_int_equal(tally.longest_reason, 1023);

    report(JITSCOPE_BAILED_OUT, 0, "f", reason);
    assert_int_equal(jitscope_output_close(world.scope, "jitdump"), 0);
    assert_int_equal(tally_dump(path).count, 20001);
}

static void a_child_does_not_count_its_parents_events(void **state)
{
    (void)state;
    assert_int_equal(jitscope_output_open(world.scope, "jitdump"), 0);
    for (int i = 0; i < 21; i++)
        report(JITSCOPE_BAILED_OUT, 0, "f", "why");
    pid_t child = fork();
    if (child == 0) {
        report(JITSCOPE_BAILED_OUT, 0, "f", "why");
        CHILD_REQUIRE(jitscope_flush(world.scope) == 0);
        CHILD_REQUIRE(tally_dump(world_status(&world, "jitdump")->path).count == 1);
        _exit(0);
    }
    assert_int_equal(child_wait(child), 0);
    jitscope_flush(world.scope);
    assert_int_equal(tally_dump(world_status(&world, "jitdump")->path).count, 21);
}
#endif

/* ---- Thinning, on a made-up clock ---- */

static const struct jscope_heap plain_heap = {0};
static struct jscope_storm storm;
static struct jscope_event_ring ring;
static struct tally stored;

static void store(void *context, const struct jscope_stored_event *event)
{
    (void)context;
    const char *texts[JSCOPE_EVENT_TEXTS];
    const char *bytes = (const char *)(event + 1);
    assert_true(jscope_event_texts(bytes, event->size - sizeof *event, texts));
    assert_false(jscope_event_texts(bytes, 3, texts));
    assert_int_equal(event->duration, 5 * event->count);
    stored.records++;
    stored.count += event->count;
    jscope_event_ring_put(&ring, event);
}

static void start_storm(void)
{
    jscope_storm_forget(&storm);
    storm = (struct jscope_storm){.heap = &plain_heap, .store = store};
    stored = (struct tally){0};
}

static void take(uint64_t time, uint32_t line)
{
    const char *const texts[JSCOPE_EVENT_TEXTS] = {"f"};
    struct jscope_buf event = {.heap = &plain_heap};
    jscope_event_put(
        &event,
        &(struct jscope_stored_event){
            .time = 5000 * MILLISECOND + time, .count = 1, .duration = 5, .line = line},
        texts);
    jscope_storm_take(&storm, (const void *)event.data);
    jscope_buf_free(&event);
}

static void equal_events_are_stored_ten_times_a_second(void **state)
{
    (void)state;
    start_storm();
    for (uint64_t i = 1; i <= 100000; i++) { /* two storms, for ten seconds */
        take(i * MILLISECOND / 10, i % 2);
        assert_true(i > 32 ? stored.count * 2 > i : stored.count == i);
    }
    jscope_storm_drain(&storm);
    assert_int_equal(stored.count, 100000);
    assert_true(stored.records <= 2 * (16 + 12 + 101));

    take(12000 * MILLISECOND, 0); /* after a pause, at once again */
    assert_int_equal(stored.count, 100001);
}

static void different_events_have_a_budget_and_the_ring_stays_whole(void **state)
{
    (void)state;
    start_storm();
    for (uint32_t i = 0; i < 50000; i++)
        take(i, i);
    jscope_storm_drain(&storm);
    assert_int_equal(stored.count, 50000);
    assert_int_equal(stored.records, 4096 + 1);

    struct jscope_stored_event event = {0};
    uint64_t position = ring.oldest;
    assert_true(position > 0 && ring.written - position <= JSCOPE_EVENT_RING_BYTES);
    for (; position < ring.written; position += event.size)
        jscope_event_ring_get(&ring, position, &event, sizeof event);
    assert_int_equal(position, ring.written);
    assert_int_equal(event.count, 50000 - 4096);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORLD_TEST(only_subscribers_that_ask_get_events),
        WORLD_TEST(the_code_at_the_address_fills_in_the_rest),
        WORLD_TEST(bad_events_are_refused),
#ifndef _WIN32
        WORLD_TEST(a_dump_counts_a_storm_and_cuts_long_texts),
        WORLD_TEST(a_child_does_not_count_its_parents_events),
#endif
        cmocka_unit_test(lack_of_memory_is_an_error_and_no_leak),
        cmocka_unit_test(equal_events_are_stored_ten_times_a_second),
        cmocka_unit_test(different_events_have_a_budget_and_the_ring_stays_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
