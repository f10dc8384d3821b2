/* The outside reader of compiler events, on this process's own scope. */
#include <string.h>
#include <unistd.h>

#include "core/scope.h"
#include "format/compiler_event.h"
#include "live/live.h"
#include "support/check.h"
#include "support/world.h"

static struct world world;

struct seen {
    uint32_t count, last_line;
};

static void report(uint32_t first_line, uint32_t last_line)
{
    jitscope_set_detail(world.scope, JITSCOPE_DETAIL_SRC);
    for (uint32_t line = first_line; line <= last_line; line++) {
        struct jitscope_compiler_event event = {.size = sizeof event, .name = "f", .line = line};
        assert_int_equal(jitscope_add_event(world.scope, &event), 0);
    }
}

static void note_event(void *context, const struct live_event *event)
{
    struct seen *seen = context;
    assert_int_equal(event->type, LIVE_COMPILER_EVENT);
    assert_true(seen->count == 0 || event->stored->line == seen->last_line + 1);
    *seen = (struct seen){seen->count + 1, event->stored->line};
}

static struct seen follow(struct live *live)
{
    struct seen seen = {0};
    live_follow(live, LIVE_THOROUGH, note_event, &seen);
    return seen;
}

/* Released tools depend on these, which docs/events.md gives. */
TEST(the_layout_is_that_of_version_1)
{
    assert_int_equal(sizeof(struct jscope_stored_event), 64);
    assert_int_equal(offsetof(struct jscope_stored_event, count), 24);
    assert_int_equal(offsetof(struct jscope_stored_event, kind), 40);
    assert_int_equal(sizeof(struct jscope_event_ring), 16 + 131072);
}

TEST(each_event_comes_once_and_after_a_flood_the_newest)
{
    report(1, 10);
    struct live *live = live_attach(getpid());
    assert_int_equal(follow(live).count, 10);
    assert_int_equal(follow(live).count, 0);
    report(11, 1500);
    assert_int_equal(follow(live).count, 1490);
    report(1501, 4000);
    struct seen seen = follow(live);
    assert_int_equal(seen.count, JSCOPE_EVENT_RING_BYTES / 72);
    assert_int_equal(seen.last_line, 4000);
    assert_false(live_had_trouble(live));
    live_free(live);
}

TEST(a_damaged_ring_ends_the_reading)
{
    report(1, 3);
    struct jscope_event_ring *ring = (void *)(uintptr_t)world.scope->annex.events;
    memset(ring->bytes + 72, 0xff, 4);
    struct live *live = live_attach(getpid());
    assert_int_equal(follow(live).count, 1);
    assert_true(live_had_trouble(live));
    live_free(live);
}

TEST(a_host_with_no_annex_has_no_events)
{
    report(1, 3);
    world.scope->annex.mark++;
    struct live *live = live_attach(getpid());
    assert_int_equal(follow(live).count, 0);
    assert_false(live_had_trouble(live));
    live_free(live);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_layout_is_that_of_version_1),
        WORLD_TEST(each_event_comes_once_and_after_a_flood_the_newest),
        WORLD_TEST(a_damaged_ring_ends_the_reading),
        WORLD_TEST(a_host_with_no_annex_has_no_events),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
