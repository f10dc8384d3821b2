/* Lines, inlined calls, IR, ranges, tiers and the levels of detail. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "support/check.h"
#include "support/world.h"

static struct world world;
static struct jitscope_notes *notes;

static int set_up(void **state)
{
    (void)state;
    world = (struct world){.detail = JITSCOPE_DETAIL_IR_OPS};
    int error = world_open(&world);
    notes = jitscope_notes_new(world.scope);
    return error;
}

static int tear_down(void **state)
{
    (void)state;
    jitscope_notes_free(notes);
    return world_close(&world) == 0 ? 0 : -1;
}

static char summary[4096];

#define SAY(...) snprintf(summary + strlen(summary), sizeof summary - strlen(summary), __VA_ARGS__)

static void summarise(void *context, const struct jitscope_event *event)
{
    const struct jitscope_record *record = event->record;
    (void)context;
    if (!record)
        return;
    SAY("[%d+%d %s", (int)(record->start - (uintptr_t)world_code), (int)record->length,
        record->label);
    for (uint32_t i = 0; i < record->line_count; i++) {
        const struct jitscope_line *row = &record->lines[i];
        SAY(" %d=%s:%d", (int)row->offset, record->strings + row->file, (int)row->line);
    }
    for (uint32_t i = 0; i < record->ir_count; i++)
        SAY(" %d='%s'", (int)record->ir[i].offset, record->strings + record->ir[i].text);
    SAY("]");
}

static void assert_records(const char *expected)
{
    summary[0] = '\0';
    assert_int_equal(jitscope_replay(world.scope, JITSCOPE_REPLAY_LIVE, summarise, NULL), 0);
    assert_string_equal(summary, expected);
}

static int add(size_t length, const char *tier, uint32_t flags)
{
    struct jitscope_code code = world_function(0, length, "f", notes);
    code.tier = tier;
    code.flags = flags;
    int result = jitscope_add_code(world.scope, &code);
    jitscope_notes_reset(notes);
    return result;
}

TEST(labels_carry_the_parts_that_are_given)
{
    struct jitscope_code codes[4];
    struct jitscope_hit hit = {.size = sizeof hit};
    for (uint32_t i = 0; i < 4; i++) {
        codes[i] = world_function(i, 1, "f", NULL);
        codes[i].tier = i % 2 ? "Ion" : NULL;
        codes[i].file = i > 0 ? "a.js" : NULL;
        codes[i].line = i > 1 ? 3 : 0;
        codes[i].column = i > 2 ? 7 : 0;
        codes[i].kind = i;
    }
    assert_int_equal(jitscope_add_batch(world.scope, codes, 4), 0);
    assert_records("[0+1 f][1+1 Ion: f (a.js)][2+1 f (a.js:3)][3+1 Ion: f (a.js:3:7)]");
    assert_int_equal(jitscope_lookup(world.scope, world_code + 3, &hit), 0);
    assert_string_equal(hit.name, "f");
    assert_string_equal(hit.tier, "Ion");
    assert_int_equal(hit.kind, JITSCOPE_KIND_TRAMPOLINE);
    codes[0].kind = 99;
    assert_int_equal(jitscope_add_batch(world.scope, codes, 2), -EINVAL);
}

TEST(notes_are_put_in_order_and_kept_inside_the_code)
{
    char file[] = "a";
    jitscope_notes_line(notes, 8, file, 30, 0);
    file[0] = 'b';
    jitscope_notes_line(notes, 0, file, 10, 0);
    jitscope_notes_line(notes, 16, file, 99, 0);
    jitscope_notes_line(notes, 4, "c", 20, 0);
    jitscope_notes_line(notes, 4, "a", 21, 0);
    assert_int_equal(add(16, NULL, 0), 0);
    assert_records("[0+16 f 0=b:10 4=a:21 8=a:30]");

    jitscope_notes_line(notes, 17, "a", 2, 0);
    jitscope_notes_line(notes, 0, "a", 1, 0);
    assert_int_equal(add(16, NULL, 0), -EBADMSG);
    assert_records("[0+16 f 0=a:1]");
    assert_non_null(strstr(world.log, "offset 17 lies past its 16 bytes"));

    jitscope_notes_inlined(notes, 0, 1);
    assert_int_equal(add(16, NULL, 0), -EBADMSG);
    assert_records("[0+16 f]");
}

TEST(lookup_gives_inlined_callers_to_any_depth)
{
    struct jitscope_frame frames[3];
    struct jitscope_hit hit = {.size = sizeof hit, .frames = frames, .frame_capacity = 3};
    uint32_t middle = jitscope_notes_call(notes, 0, "middle", "outer.js", 5, 2);
    uint32_t inner = jitscope_notes_call(notes, middle, "inner", "middle.js", 8, 3), deep = inner;
    for (int i = 0; i < 1000; i++)
        deep = jitscope_notes_call(notes, deep, "deep", "deep.js", 1, 1);
    jitscope_notes_inlined(notes, 16, inner);
    jitscope_notes_line(notes, 16, "inner.js", 12, 4);
    jitscope_notes_inlined(notes, 32, 0);
    jitscope_notes_inlined(notes, 40, deep);
    assert_int_equal(add(48, NULL, 0), 0);
    assert_int_equal(jitscope_move(world.scope, world_code, world_code + 100, 48), 0);

    assert_int_equal(jitscope_lookup(world.scope, world_code + 131, &hit), 0);
    assert_true(hit.depth == 3 && hit.line == 12 && hit.column == 4);
    assert_string_equal(hit.file, "inner.js");
    summary[0] = '\0';
    for (int i = 0; i < 3; i++)
        SAY("%s@%s:%d;", frames[i].name, frames[i].file, (int)frames[i].line);
    assert_string_equal(summary, "inner@inner.js:12;middle@middle.js:8;f@outer.js:5;");
    jitscope_lookup(world.scope, world_code + 132, &hit);
    assert_int_equal(hit.depth, 1);
    jitscope_lookup(world.scope, world_code + 140, &hit);
    assert_int_equal(hit.depth, 1003);
}

TEST(a_long_path_keeps_its_end)
{
    char path[400];
    struct jitscope_hit hit = {.size = sizeof hit};
    snprintf(path, sizeof path, "%0390d/a.js", 0);
    jitscope_notes_line(notes, 0, path, 1, 1);
    assert_int_equal(add(1, NULL, 0), 0);
    jitscope_lookup(world.scope, world_code, &hit);
    assert_int_equal(hit.flags, JITSCOPE_HIT_TEXT_CUT);
    assert_string_equal(hit.file + strlen(hit.file) - 6, "0/a.js");
}

static void note_everything(void)
{
    jitscope_notes_reset(notes);
    jitscope_notes_line(notes, 0, "a", 1, 0);
    jitscope_notes_op(notes, 0, 1, "r1, r2");
    jitscope_notes_ir(notes, 1, "spill");
    jitscope_notes_op(notes, 2, 7, NULL);
}

TEST(each_level_keeps_more_and_may_change_at_run_time)
{
    static const char *const opcodes[] = {NULL, "Add"};
    static const char *const expected[] = {"[0+4 T: f]", "[0+4 T: f 0=a:1]",
                                           "[0+4 T: f 0=a:1 0='Add' 1='spill' 2='op7']",
                                           "[0+4 T: f 0=a:1 0='Add r1, r2' 1='spill' 2='op7']"};
    assert_int_equal(jitscope_add_opcodes(world.scope, "T", opcodes, 1), 0);
    assert_int_equal(jitscope_add_opcodes(world.scope, "T", opcodes, 2), 0);
    for (enum jitscope_detail level = JITSCOPE_DETAIL_FUNC; level <= JITSCOPE_DETAIL_IR_OPS;
         level++) {
        assert_int_equal(jitscope_set_detail(world.scope, level), 0);
        assert_int_equal((jitscope_wants(world.scope) & JITSCOPE_IR) != 0,
                         level >= JITSCOPE_DETAIL_IR);
        note_everything();
        assert_int_equal(add(4, "T", 0), 0);
        assert_records(expected[level - JITSCOPE_DETAIL_FUNC]);
    }
}

TEST(the_environment_sets_the_level)
{
    struct world plain = {0}, set = {.env = {"JITSCOPE_DETAIL= IR "}},
                 mistyped = {.env = {"JITSCOPE_DETAIL=lines"}};
    assert_int_equal(world_open(&plain) | world_open(&set) | world_open(&mistyped), 0);
    assert_int_equal(jitscope_wants(plain.scope), 0);
    assert_int_equal(jitscope_wants(set.scope), JITSCOPE_LINES | JITSCOPE_FRAMES | JITSCOPE_IR);
    assert_string_equal(
        mistyped.log, "JITSCOPE_DETAIL cannot be 'lines'; it takes one of func, src, ir, ir-ops\n");
    assert_int_equal(world_close(&plain) + world_close(&set) + world_close(&mistyped), 0);
}

static void note_handlers(void)
{
    jitscope_notes_range(notes, 8, "op_mul");
    jitscope_notes_range(notes, 4, "op_add");
    jitscope_notes_range(notes, 12, NULL);
    jitscope_notes_line(notes, 2, "a", 1, 0);
    jitscope_notes_line(notes, 8, "a", 2, 0);
    jitscope_notes_line(notes, 9, "a", 3, 0);
}

TEST(ranges_split_a_blob_or_become_its_ir)
{
    note_handlers();
    assert_int_equal(add(16, "I", 0), 0);
    assert_records("[0+4 I: f 2=a:1][4+4 I: op_add 0=a:1][8+4 I: op_mul 0=a:2 1=a:3]"
                   "[12+4 I: f 0=a:3]");
    note_handlers();
    assert_int_equal(add(16, "I", JITSCOPE_CODE_RANGES_AS_IR), 0);
    assert_records("[0+16 I: f 2=a:1 8=a:2 9=a:3 4='op_add' 8='op_mul' 12='']");
}

static void count_calls(void *total, const struct jitscope_event *event)
{
    if (event->record)
        *(size_t *)total += event->record->call_count;
}

TEST(a_range_keeps_only_the_inlined_calls_that_it_needs)
{
    const uint32_t ranges = 2000;
    struct jitscope_frame frames[3];
    struct jitscope_hit hit = {.size = sizeof hit, .frames = frames, .frame_capacity = 3};
    size_t calls = 0;
    for (uint32_t i = 0; i < ranges; i++)
        jitscope_notes_call(notes, 0, "middle", "a.js", i + 1, 0);
    for (uint32_t i = 0; i < ranges; i++) {
        jitscope_notes_range(notes, i * 2, "handler");
        jitscope_notes_inlined(notes, i * 2, 0);
        jitscope_notes_inlined(notes, i * 2 + 1,
                               jitscope_notes_call(notes, ranges - i, "inner", "b.js", i + 1, 0));
    }
    assert_int_equal(add(ranges * 2, NULL, 0), 0);
    jitscope_replay(world.scope, JITSCOPE_REPLAY_LIVE, count_calls, &calls);
    assert_int_equal(calls, ranges * 2);
    assert_int_equal(jitscope_lookup(world.scope, world_code + 21, &hit), 0);
    summary[0] = '\0';
    for (uint32_t i = 0; i < hit.depth; i++)
        SAY("%s@%s:%d;", frames[i].name, frames[i].file, (int)frames[i].line);
    assert_string_equal(summary, "inner@:0;middle@b.js:11;handler@a.js:1990;");
    assert_int_equal(jitscope_lookup(world.scope, world_code + 22, &hit), 0);
    assert_int_equal(hit.depth, 1);
}

TEST(without_memory_for_notes_the_name_remains)
{
    world.heap.fail_at = world.heap.calls + 1;
    note_everything();
    assert_int_equal(add(4, NULL, 0), -ENOBUFS);
    assert_records("[0+4 f]");
    note_everything();
    assert_int_equal(add(4, NULL, 0), 0);
}

TEST(without_memory_for_the_calls_of_a_range_it_names_no_wrong_one)
{
    struct jitscope_hit hit = {.size = sizeof hit};
    for (unsigned nth = 1;; nth++) {
        jitscope_notes_call(notes, 0, "unused", NULL, 1, 0);
        jitscope_notes_range(notes, 2, "handler");
        uint32_t outer = jitscope_notes_call(notes, 0, "outer", NULL, 2, 0);
        jitscope_notes_inlined(notes, 3, jitscope_notes_call(notes, outer, "inner", NULL, 3, 0));
        world.heap.fail_at = world.heap.calls + nth;
        int error = add(4, NULL, 0);
        bool tripped = world.heap.calls >= world.heap.fail_at;
        world.heap.fail_at = 0;
        if (jitscope_lookup(world.scope, world_code + 3, &hit) == 0)
            assert_true(hit.depth == 3 || (error && hit.depth == 1));
        if (!tripped) {
            assert_true(error == 0 && nth > 5);
            return;
        }
        assert_int_equal(tear_down(NULL) | set_up(NULL), 0);
    }
}

TEST(past_a_limit_the_name_remains)
{
    static char text[JITSCOPE_MAX_NAME + 100];
    char tier[40];
    memset(text, 'x', sizeof text - 1);
    for (uint32_t i = 0; i <= JITSCOPE_MAX_NOTES; i++)
        jitscope_notes_inlined(notes, 0, 0);
    assert_int_equal(add(4, NULL, 0), -ENOBUFS);
    for (int i = 0; i < 100000; i++)
        jitscope_notes_ir(notes, 0, text);
    assert_int_equal(add(4, NULL, 0), -ENOBUFS);
    assert_non_null(strstr(world.log, "JITSCOPE_MAX_NOTES"));
    assert_non_null(strstr(world.log, "JITSCOPE_MAX_TEXT"));
    assert_int_equal(add(4, "a tier whose name is far too long", 0), -ENOBUFS);
    for (uint32_t i = 0; i <= JITSCOPE_MAX_TIERS; i++) {
        snprintf(tier, sizeof tier, "T%d", (int)i);
        assert_int_equal(add(4, tier, 0), i < JITSCOPE_MAX_TIERS ? 0 : -ENOBUFS);
    }
    assert_records("[0+4 f]");
    assert_int_equal(jitscope_add_opcodes(world.scope, "one more", NULL, 0), -ENOBUFS);
    assert_int_equal(jitscope_add_source(world.scope, "s", text, JITSCOPE_MAX_TEXT + 1), -E2BIG);
}

#define CASE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(labels_carry_the_parts_that_are_given),
        CASE(notes_are_put_in_order_and_kept_inside_the_code),
        CASE(lookup_gives_inlined_callers_to_any_depth),
        CASE(a_long_path_keeps_its_end),
        CASE(each_level_keeps_more_and_may_change_at_run_time),
        CASE(the_environment_sets_the_level),
        CASE(ranges_split_a_blob_or_become_its_ir),
        CASE(a_range_keeps_only_the_inlined_calls_that_it_needs),
        CASE(without_memory_for_notes_the_name_remains),
        CASE(without_memory_for_the_calls_of_a_range_it_names_no_wrong_one),
        CASE(past_a_limit_the_name_remains),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
