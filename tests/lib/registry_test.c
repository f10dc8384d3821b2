/* Adding, moving, removing and looking up, and the memory that it takes. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support/check.h"
#include "support/world.h"

static struct world world;
static unsigned char *const code = world_code;

static void add(size_t offset, size_t length, const char *name)
{
    assert_int_equal(jitscope_add(world.scope, code + offset, length, name), 0);
}

#define assert_name(offset, name) assert_string_equal(world_name_at(&world, code + (offset)), name)

TEST(a_null_scope_ignores_every_call)
{
    struct jitscope_hit hit = {.size = sizeof hit};
    assert_int_equal(jitscope_add(NULL, code, 1, "f"), 0);
    assert_int_equal(jitscope_move(NULL, code, code + 1, 1), 0);
    assert_int_equal(jitscope_remove(NULL, code, 1), 0);
    assert_int_equal(jitscope_add_code(NULL, NULL), 0);
    assert_int_equal(jitscope_lookup(NULL, code, &hit), -ENOENT);
    assert_int_equal(jitscope_wants(NULL), 0);
    assert_int_equal((jitscope_wants)(NULL), 0);
    assert_null(jitscope_notes_new(NULL));
    assert_int_equal(jitscope_output_open(NULL, "jitdump"), 0);
    assert_int_equal(jitscope_export_image(NULL, NULL), -ENOENT);
    assert_int_equal(jitscope_export_file(NULL, "perfmap", "map"), -ENOENT);
    assert_int_equal(jitscope_flush(NULL), 0);
    assert_int_equal(jitscope_close(NULL), 0);
    assert_int_equal(jitscope_version() / 10000, JITSCOPE_VERSION_MAJOR);
}

TEST(structs_may_grow_but_not_with_unknown_values)
{
    struct {
        struct jitscope_opts opts;
        uint64_t future;
    } newer = {{.size = sizeof newer}, 1};
    struct jitscope *scope = world.scope;
    assert_int_equal(jitscope_open(&newer.opts, &scope), -E2BIG);
    assert_null(scope);
    newer.future = 0;
    assert_int_equal(jitscope_open(&newer.opts, &scope), 0);
    assert_int_equal(jitscope_close(scope), 0);
    newer.opts.size = 0;
    assert_int_equal(jitscope_open(&newer.opts, &scope), -EINVAL);
}

TEST(lookup_covers_exactly_the_code)
{
    struct jitscope_hit hit = {.size = sizeof hit};
    add(16, 16, "f");
    assert_name(15, "");
    assert_name(16, "f");
    assert_name(32, "");
    assert_int_equal(jitscope_lookup(world.scope, code + 31, &hit), 0);
    assert_true(hit.start == (uintptr_t)(code + 16) && hit.length == 16);
    assert_true(hit.flags == 0 && hit.depth == 1 && hit.line == 0);
    assert_int_equal(jitscope_lookup(world.scope, (void *)UINTPTR_MAX, &hit), -ENOENT);
    hit.size = 0;
    assert_int_equal(jitscope_lookup(world.scope, code + 16, &hit), -EINVAL);
}

TEST(new_code_evicts_all_that_it_overlaps)
{
    add(0, 16, "a");
    add(16, 16, "b");
    add(32, 16, "c");
    add(48, 16, "d");
    add(31, 2, "new");
    assert_name(15, "a");
    assert_name(16, "");
    assert_name(32, "new");
    assert_name(40, "");
    assert_name(48, "d");
}

TEST(remove_takes_what_it_touches)
{
    add(0, 16, "a");
    add(16, 16, "b");
    add(32, 16, "c");
    assert_int_equal(jitscope_remove(world.scope, code + 15, 2), 0);
    assert_name(0, "");
    assert_name(31, "");
    assert_name(32, "c");
    assert_int_equal(jitscope_remove(world.scope, code + 40, 0), 0);
    assert_name(32, "");
    add(100, 1, "d");
    assert_int_equal(jitscope_remove(world.scope, code, SIZE_MAX), 0);
    assert_name(100, "");
}

TEST(a_move_may_overlap_its_source)
{
    add(100, 10, "a");
    add(110, 10, "b");
    add(120, 10, "straddles");
    add(90, 8, "overwritten");
    assert_int_equal(jitscope_move(world.scope, code + 100, code + 95, 25), 0);
    assert_name(90, "");
    assert_name(95, "a");
    assert_name(114, "b");
    assert_name(115, "");
    assert_name(120, "straddles");
    assert_int_equal(jitscope_move(world.scope, code + 95, code + 101, 20), 0);
    assert_name(101, "a");
    assert_name(120, "b");
    assert_name(125, "");
    assert_int_equal(jitscope_move(world.scope, code + 111, code + 500, 0), 0);
    assert_name(509, "b");
    assert_name(111, "");
}

TEST(impossible_ranges_are_refused_and_explained)
{
    errno = EDOM;
    assert_int_equal(jitscope_add(world.scope, code, 0, "empty"), -EINVAL);
    assert_int_equal(errno, EDOM);
    assert_non_null(strstr(world.log, "'empty' is not reported"));
    struct jitscope_code wraps = world_function(0, 16, "wraps", NULL);
    wraps.start = UINT64_MAX - 14;
    assert_int_equal(jitscope_add_code(world.scope, &wraps), -EINVAL);
    wraps.start--;
    assert_int_equal(jitscope_add_code(world.scope, &wraps), 0);
    wraps.start = 0;
    wraps.length = (uint64_t)JITSCOPE_MAX_LENGTH + 1;
    assert_int_equal(jitscope_add_code(world.scope, &wraps), -EINVAL);
    for (int i = 0; i < 1000; i++)
        jitscope_add(world.scope, code, 0, "empty");
    assert_in_range(world.messages, 3, 21);
}

static void keep_name(void *context, const struct jitscope_event *event)
{
    if (event->record)
        memcpy(context, event->record->name, strlen(event->record->name) + 1);
}

TEST(long_names_are_cut_and_marked)
{
    static char name[JITSCOPE_MAX_NAME + 3], kept[sizeof name];
    struct jitscope_hit hit = {.size = sizeof hit};
    for (size_t i = 0; i < JITSCOPE_MAX_NAME; i += 2)
        memcpy(name + i, "\xc3\xa9", 3);
    add(0, 1, name);
    jitscope_replay(world.scope, JITSCOPE_REPLAY_LIVE, keep_name, kept);
    assert_string_equal(kept, name);
    assert_int_equal(jitscope_lookup(world.scope, code, &hit), 0);
    assert_int_equal(hit.flags, JITSCOPE_HIT_NAME_CUT);
    assert_int_equal(strlen(hit.name), 254);

    name[JITSCOPE_MAX_NAME] = 'x';
    add(0, 1, name);
    jitscope_replay(world.scope, JITSCOPE_REPLAY_LIVE, keep_name, kept);
    assert_string_equal(kept + JITSCOPE_MAX_NAME - 8, "\xc3\xa9[cut]");
    struct jitscope_code described = world_function(0, 1, name, NULL);
    described.tier = "Tier";
    assert_int_equal(jitscope_add_code(world.scope, &described), 0);
    jitscope_replay(world.scope, JITSCOPE_REPLAY_LIVE, keep_name, kept);
    assert_string_equal(kept + JITSCOPE_MAX_NAME - 8, "\xc3\xa9[cut]");
    add(0, 1, NULL);
    assert_name(0, "(anonymous)");
}

enum {
    MANY = 60000,
    ORDERS = 5
};

/* Rising, falling, scattered, in two runs, and closing in from both ends. */
static size_t nth_in_order(size_t order, size_t i)
{
    const size_t places[ORDERS] = {i, MANY - 1 - i, i * 7919 % MANY, i % 2 * (MANY / 2) + i / 2,
                                   i % 2 ? MANY - 1 - i / 2 : i / 2};
    return places[order % ORDERS];
}

TEST(memory_follows_the_live_code_in_any_order)
{
    const size_t fixed = 1 << 20;
    char name[16];
    for (size_t order = 0; order < ORDERS; order++) {
        for (size_t i = 0; i < MANY; i++) {
            snprintf(name, sizeof name, "%07u", (unsigned)nth_in_order(order, i));
            add(nth_in_order(order, i) * 2, 1, name);
        }
        size_t each = order + 1 < ORDERS ? 96 : 112; /* closing in leaves the index half full */
        assert_in_range(world.heap.live_bytes, 0, MANY * (each + 7) + fixed);
        for (size_t i = 0; i < MANY; i++) {
            size_t victim = nth_in_order(order + 2, i);
            snprintf(name, sizeof name, "%07u", (unsigned)victim);
            assert_name(victim * 2, name);
            jitscope_remove(world.scope, code + victim * 2, 0);
            assert_name(victim * 2, "");
        }
    }
    for (size_t i = 0; i < 10 * MANY; i++)
        add(i % 100, 1, "replaced again");
    assert_in_range(world.heap.live_bytes, 0, fixed);
}

TEST(a_huge_range_costs_no_more_than_a_small_one)
{
    struct jitscope_code huge = {.size = sizeof huge, .start = 1, .length = 1, .name = "huge"};
    assert_int_equal(jitscope_add_code(world.scope, &huge), 0);
    size_t before = world.heap.live_bytes;
    huge.length = JITSCOPE_MAX_LENGTH;
    assert_int_equal(jitscope_add_code(world.scope, &huge), 0);
    assert_string_equal(world_name_at(&world, (void *)(uintptr_t)0xffffffffu), "huge");
    assert_int_equal(world.heap.live_bytes, before);
}

TEST(removal_needs_no_memory_and_a_failed_add_leaves_no_stale_name)
{
    static char big[40000];
    memset(big, 'x', sizeof big - 1);
    for (size_t i = 0; i < 5000; i++)
        add(i, 1, "small");
    add(6000, 1, big);
    world.heap.fail_at = world.heap.calls + 1;
    world.heap.fail_later = true;
    assert_int_equal(jitscope_add(world.scope, code, 1, big), -ENOMEM);
    assert_name(0, "");
    assert_int_equal(jitscope_move(world.scope, code + 6000, code + 1, 1), -ENOMEM);
    assert_name(1, "");
    assert_name(6000, "");
    assert_int_equal(jitscope_remove(world.scope, code, 4999), 0);
    assert_name(4998, "");
    assert_name(4999, "small");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORLD_TEST(a_null_scope_ignores_every_call),
        WORLD_TEST(structs_may_grow_but_not_with_unknown_values),
        WORLD_TEST(lookup_covers_exactly_the_code),
        WORLD_TEST(new_code_evicts_all_that_it_overlaps),
        WORLD_TEST(remove_takes_what_it_touches),
        WORLD_TEST(a_move_may_overlap_its_source),
        WORLD_TEST(impossible_ranges_are_refused_and_explained),
        WORLD_TEST(long_names_are_cut_and_marked),
        WORLD_TEST(memory_follows_the_live_code_in_any_order),
        WORLD_TEST(a_huge_range_costs_no_more_than_a_small_one),
        WORLD_TEST(removal_needs_no_memory_and_a_failed_add_leaves_no_stale_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
