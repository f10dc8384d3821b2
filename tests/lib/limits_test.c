/* Input past each of the header's limits is refused before memory goes to it. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support/check.h"
#include "support/world.h"

#define MIB ((size_t)1 << 20)

static struct world world;
static char long_text[16 * JITSCOPE_MAX_NAME];

static void assert_peak_below(size_t bytes)
{
    assert_in_range(world.heap.peak_bytes, 0, bytes);
}

static struct jitscope_notes *new_notes(void)
{
    jitscope_set_detail(world.scope, JITSCOPE_DETAIL_IR);
    return jitscope_notes_new(world.scope);
}

static int add_and_free(struct jitscope_notes *notes)
{
    struct jitscope_code code = world_function(0, sizeof world_code, "f", notes);
    int result = jitscope_add_code(world.scope, &code);
    jitscope_notes_free(notes);
    assert_string_equal(world_name_at(&world, world_code), "f");
    return result;
}

/* Were any of these read or copied, the test would crash. */
TEST(sizes_past_a_limit_are_refused_unread)
{
    static const struct jitscope_region region = {0, 1, 0, 2, 0};
    static const char *const opcode = "Add";
    struct jitscope_code code = world_function(0, 1, "f", NULL);
    struct jitscope_image image = {sizeof image, 0, 1, UINT64_C(1) << 32, "app", "1"};
    struct jitscope_profile_opts cases[] = {
        {.counter_count = UINT32_MAX},
        {.counter_count = 1, .call_sites = UINT32_MAX},
        {.counter_count = 1, .value_sites = JITSCOPE_MAX_SITES + 1},
        {.counter_count = 1, .value_sites = 1, .site_values = UINT32_MAX},
        {.counter_count = 1, .region_count = JITSCOPE_MAX_PROFILE_COUNTERS + 1},
    };
    struct jitscope_profile *profile = NULL;
    size_t calls = world.heap.calls;
    jitscope_set_detail(world.scope, JITSCOPE_DETAIL_IR);
    code.length = (uint64_t)JITSCOPE_MAX_LENGTH + 1;
    assert_int_equal(jitscope_add_code(world.scope, &code), -EINVAL);
    assert_int_equal(jitscope_add_image(world.scope, &image), -EINVAL);
    assert_int_equal(jitscope_add_source(world.scope, "s", "", JITSCOPE_MAX_TEXT + 1), -E2BIG);
    assert_int_equal(jitscope_add_source(world.scope, "s", "", SIZE_MAX), -E2BIG);
    assert_int_equal(jitscope_add_source(world.scope, long_text, "", 0), -E2BIG);
    assert_int_equal(jitscope_add_opcodes(world.scope, "T", &opcode, SIZE_MAX), -E2BIG);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        cases[i].size = sizeof *cases;
        cases[i].name = cases[i].file = "f";
        cases[i].regions = &region;
        assert_int_equal(jitscope_profile_get(world.scope, &cases[i], &profile), -EINVAL);
    }
    assert_int_equal(world.heap.calls, calls);
    assert_int_equal(world.messages, 11); /* each says why */
}

TEST(opcodes_with_too_much_text_are_refused)
{
    static const char *names[100000];
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        names[i] = long_text;
    assert_int_equal(jitscope_add_opcodes(world.scope, "T", names, 100000), -E2BIG);
    assert_peak_below(MIB);
}

TEST(long_texts_cost_no_more_than_the_limit)
{
    struct jitscope_notes *notes = new_notes();
    struct jitscope_code code = world_function(0, 8, long_text, notes);
    code.file = long_text;
    jitscope_notes_inlined(notes, 0, jitscope_notes_call(notes, 0, long_text, NULL, 1, 1));
    assert_int_equal(jitscope_add_code(world.scope, &code), 0);
    jitscope_notes_free(notes);
    assert_in_range(world.heap.live_bytes, 0, sizeof long_text + MIB);
}

TEST(notes_up_to_the_limit_are_kept)
{
    struct jitscope_hit hit = {.size = sizeof hit};
    struct jitscope_notes *notes = new_notes();
    for (uint32_t i = 0; i < JITSCOPE_MAX_NOTES; i++)
        jitscope_notes_line(notes, i / 4, NULL, i + 1, 0);
    assert_int_equal(add_and_free(notes), 0);
    assert_int_equal(jitscope_lookup(world.scope, world_code + sizeof world_code - 1, &hit), 0);
    assert_int_equal(hit.line, JITSCOPE_MAX_NOTES);
}

TEST(notes_past_the_limit_take_no_more_memory)
{
    struct jitscope_notes *notes = new_notes();
    for (uint32_t i = 0; i < 3 * JITSCOPE_MAX_NOTES; i++)
        jitscope_notes_range(notes, 0, NULL);
    assert_int_equal(add_and_free(notes), -ENOBUFS);
    assert_peak_below(2 * JITSCOPE_MAX_NOTES * sizeof(struct jitscope_line));
}

TEST(text_past_the_limit_takes_no_more_memory)
{
    struct jitscope_notes *notes = new_notes();
    for (uint32_t i = 0; i < JITSCOPE_MAX_NOTES; i++) /* 4 TiB in all */
        jitscope_notes_ir(notes, i / 4, long_text);
    assert_int_equal(add_and_free(notes), -ENOBUFS);
    assert_peak_below(3 * JITSCOPE_MAX_TEXT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORLD_TEST(sizes_past_a_limit_are_refused_unread),
        WORLD_TEST(opcodes_with_too_much_text_are_refused),
        WORLD_TEST(long_texts_cost_no_more_than_the_limit),
        WORLD_TEST(notes_up_to_the_limit_are_kept),
        WORLD_TEST(notes_past_the_limit_take_no_more_memory),
        WORLD_TEST(text_past_the_limit_takes_no_more_memory),
    };
    memset(long_text, 'x', sizeof long_text - 1);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
