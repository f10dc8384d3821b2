/* The outside reader: the layout that it depends on, and hosts that change or are damaged. */
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>

#include "base/clock.h"
#include "base/hash.h"
#include "core/scope.h"
#include "live/live.h"
#include "support/check.h"
#include "support/child.h"
#include "support/world.h"

static struct world world;

#define ASSERT_AT(type, field, offset) assert_int_equal(offsetof(struct type, field), offset)

/* If one of these golden tests fails, released tools can no longer read the library: raise
 * JSCOPE_LIVE_VERSION, and change docs/attach.md. */
TEST(the_layout_of_code_is_that_of_version_1)
{
    assert_int_equal(JSCOPE_LIVE_VERSION, 1);
    assert_memory_equal(&(uint64_t){JSCOPE_LIVE_MAGIC}, "jitscope", 8);
    assert_int_equal(JSCOPE_LIVE_RING, 4096);
    assert_int_equal(sizeof(struct jscope_live_root), 24);
    ASSERT_AT(jscope_live_root, version, 8);
    ASSERT_AT(jscope_live_root, first_scope, 16);

    assert_int_equal(sizeof(struct jscope_live_scope), 3232);
    ASSERT_AT(jscope_live_scope, salt, 8);
    ASSERT_AT(jscope_live_scope, next_scope, 16);
    ASSERT_AT(jscope_live_scope, machine, 24);
    ASSERT_AT(jscope_live_scope, detail, 28);
    ASSERT_AT(jscope_live_scope, name, 32);
    ASSERT_AT(jscope_live_scope, slabs, 64);
    ASSERT_AT(jscope_live_scope, slab_count, 72);
    ASSERT_AT(jscope_live_scope, ring, 80);
    ASSERT_AT(jscope_live_scope, changes, 88);
    ASSERT_AT(jscope_live_scope, first_counter, 96);
    ASSERT_AT(jscope_live_scope, totals, 104);
    ASSERT_AT(jscope_live_scope, tier_count, 152);
    ASSERT_AT(jscope_live_scope, tiers, 160);
    ASSERT_AT(jscope_live_tier, functions, 32);
    ASSERT_AT(jscope_live_tier, bytes, 40);

    assert_int_equal(sizeof(struct jscope_live_slab), 40);
    ASSERT_AT(jscope_live_slab, slot_size, 8);
    ASSERT_AT(jscope_live_slab, capacity, 12);
    ASSERT_AT(jscope_live_slab, used, 16);
    assert_int_equal(sizeof(struct jscope_live_change), 16);
    ASSERT_AT(jscope_live_change, time, 8);

    assert_int_equal(sizeof(struct jscope_record), 48);
    ASSERT_AT(jscope_record, added, 8);
    ASSERT_AT(jscope_record, until, 16);
    ASSERT_AT(jscope_record, length, 24);
    ASSERT_AT(jscope_record, label_length, 28);
    ASSERT_AT(jscope_record, payload_size, 32);
    ASSERT_AT(jscope_record, type, 36);
    ASSERT_AT(jscope_record, tier, 38);
    ASSERT_AT(jscope_record, check, 40);
    assert_int_equal(sizeof(struct jscope_record_extra), 16);
    ASSERT_AT(jscope_record_extra, spare, 8);
    assert_int_equal(sizeof(struct jscope_detail), 56);
    assert_int_equal(jscope_record_size(8, 1), 72);
}

TEST(the_layout_of_counters_is_that_of_version_1)
{
    assert_int_equal(sizeof(struct jscope_live_counter), 216);
    ASSERT_AT(jscope_live_counter, polled, 8);
    ASSERT_AT(jscope_live_counter, next_counter, 16);
    ASSERT_AT(jscope_live_counter, histogram, 24);
    ASSERT_AT(jscope_live_counter, sequence, 32);
    ASSERT_AT(jscope_live_counter, check, 40);
    ASSERT_AT(jscope_live_counter, info, 48);
    ASSERT_AT(jscope_live_counter_info, display_name, 64);
    ASSERT_AT(jscope_live_counter_info, unit, 128);
    ASSERT_AT(jscope_live_counter_info, scale, 144);
    ASSERT_AT(jscope_live_counter_info, watch, 152);
    ASSERT_AT(jscope_live_counter_info, watch_size, 160);
    ASSERT_AT(jscope_live_counter_info, kind, 164);
    ASSERT_AT(jscope_live_counter_info, source, 166);
    assert_int_equal(sizeof(struct jscope_live_histogram), 16 + 488 * 8);
    ASSERT_AT(jscope_live_histogram, max, 8);
    assert_int_equal(jscope_live_bucket(15), 15);
    assert_int_equal(jscope_live_bucket(1000), 63);
    assert_int_equal(jscope_live_bucket(INT64_MAX), 487);
}

TEST(the_checksums_are_those_of_version_1)
{
    struct {
        struct jscope_record record;
        char label[48];
    } golden = {
        {.start = 0x1000, .added = 5, .length = 16, .label_length = 41, .type = 1, .tier = 2},
        "a label that takes all four of the lanes."};
    assert_int_equal(jscope_record_check(&golden.record, 0x2000, 3), 0xdfbf6054);
    assert_int_equal(jscope_hash(3, golden.label, 41), 0x8477b4472aeef7f5);
}

/* ---- Functions whose name says what else must be true of them ---- */

enum {
    SLOTS = 40000,
    STRIDE = 128,
    NAME_SIZE = 256
};

#define BASE UINT64_C(0x10000000)

/* Each slot has two places, between which its function moves. */
static const void *place(uint32_t slot, uint32_t side)
{
    return (const void *)(uintptr_t)(BASE + ((uint64_t)side * SLOTS + slot) * STRIDE);
}

static size_t describe(char name[NAME_SIZE], uint32_t slot, uint32_t serial)
{
    size_t used = (size_t)sprintf(name, "%u %u ", slot, serial), padding = serial % 150;
    memset(name + used, (int)('a' + serial % 26), padding);
    name[used + padding] = '\0';
    return 1 + serial % STRIDE;
}

static void add(uint32_t slot, uint32_t serial)
{
    char name[NAME_SIZE];
    size_t length = describe(name, slot, serial);
    jitscope_add(world.scope, place(slot, 0), length, name);
}

static void assert_right(uint64_t start, uint64_t length, const char *name)
{
    char expected[NAME_SIZE];
    uint32_t slot = (uint32_t)((start - BASE) / STRIDE % SLOTS);
    const char *space = strchr(name, ' ');
    assert_non_null(space);
    assert_int_equal(length, describe(expected, slot, (uint32_t)strtoul(space, NULL, 10)));
    assert_string_equal(name, expected);
    assert_int_equal(start % STRIDE, 0);
}

/* Gives the number of functions, all of them right. */
static size_t check_snapshot(struct live *live)
{
    struct code_table *table = code_table_new();
    bool *taken = calloc(2 * SLOTS, sizeof *taken);
    assert_true(live_read_code(live, table));
    size_t count = code_table_count(table);
    for (size_t i = 0; i < count; i++) {
        const struct code *code = code_table_at(table, i);
        assert_right(code->start, code->length, code->name);
        assert_false(taken[(code->start - BASE) / STRIDE]);
        taken[(code->start - BASE) / STRIDE] = true;
    }
    free(taken);
    code_table_free(table);
    return count;
}

struct mirror {
    uint64_t time;
    size_t adds, live;
    bool taken[2 * SLOTS];
};

static void check_event(void *context, const struct live_event *event)
{
    struct mirror *mirror = context;
    assert_true(event->time >= mirror->time);
    mirror->time = event->time;
    if (event->type == LIVE_CLOSE)
        return;
    bool is_add = event->type == LIVE_ADD, *taken = &mirror->taken[(event->start - BASE) / STRIDE];
    if (is_add)
        assert_right(event->start, event->length, jscope_record_label(event->record));
    assert_true(*taken != is_add);
    *taken = is_add;
    mirror->adds += is_add;
    mirror->live = is_add ? mirror->live + 1 : mirror->live - 1;
}

static void *churn(void *seed)
{
    uint64_t random = (uintptr_t)seed;
    for (;;) {
        uint32_t slot = world_random(&random, SLOTS), side = world_random(&random, 2);
        uint32_t choice = world_random(&random, 8);
        if (choice < 4)
            add(slot, world_random(&random, UINT32_MAX));
        else if (choice < 7)
            jitscope_move(world.scope, place(slot, side), place(slot, !side), 0);
        else
            jitscope_remove(world.scope, place(slot, side), 0);
    }
    return NULL;
}

TEST(a_million_entries_read_under_churn_hold_no_wrong_one)
{
    static struct mirror mirror;
    for (uint32_t slot = 0; slot < SLOTS; slot++)
        add(slot, slot);
    pid_t child = fork();
    if (child == 0) {
        pthread_t thread;
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        CHILD_REQUIRE(pthread_create(&thread, NULL, churn, (void *)1) == 0);
        churn((void *)2);
    }
    struct live *live = live_attach(child);
    assert_non_null(live);
    for (size_t read = 0; read < 1000000 || mirror.adds < 4 * SLOTS;) {
        read += check_snapshot(live);
        assert_true(live_follow(live, LIVE_THOROUGH, check_event, &mirror));
    }
    assert_false(live_had_trouble(live));
    kill(child, SIGKILL);
    assert_int_equal(child_wait(child), -SIGKILL);
    assert_false(live_follow(live, LIVE_THOROUGH, check_event, &mirror));
    assert_int_equal(mirror.live, 0);
    live_free(live);
}

static const char *name_at(struct code_table *table, uint32_t slot, uint64_t time)
{
    const struct code *code = code_table_find(table, (uintptr_t)place(slot, 0), time).code;
    return code ? code->name : "";
}

TEST(code_that_was_missed_has_no_name_rather_than_an_older_one)
{
    struct code_table *table = code_table_new();
    jitscope_add(world.scope, place(0, 0), 8, "first");
    jitscope_add(world.scope, place(1, 0), 8, "steady");
    struct live *live = live_attach(getpid());
    uint64_t early = clock_now();
    live_follow(live, LIVE_THOROUGH, live_fill_table, table);

    jitscope_add(world.scope, place(0, 0), 8, "missed");
    uint64_t middle = clock_now();
    jitscope_add(world.scope, place(0, 0), 8, "last");
    for (uint32_t i = 0; i < 20000; i++)
        add(2, i);
    jitscope_add(world.scope, place(3, 0), 8, "brief");
    uint64_t late = clock_now();
    jitscope_remove(world.scope, place(3, 0), 0);
    live_follow(live, LIVE_THOROUGH, live_fill_table, table);

    assert_string_equal(name_at(table, 0, early), "first");
    assert_string_equal(name_at(table, 0, middle), "");
    assert_string_equal(name_at(table, 0, late), "last");
    assert_string_equal(name_at(table, 1, middle), "steady");
    assert_string_equal(name_at(table, 3, late), "brief");
    assert_string_equal(name_at(table, 3, clock_now()), "");
    live_free(live);
    code_table_free(table);
}

TEST(a_record_larger_than_a_slab_is_read)
{
    static char name[JITSCOPE_MAX_NAME];
    struct code_table *table = code_table_new();
    memset(name, 'n', sizeof name - 1);
    jitscope_add(world.scope, place(0, 0), 8, name);
    struct live *live = live_attach(getpid());
    live_follow(live, LIVE_THOROUGH, live_fill_table, table);
    jitscope_add(world.scope, place(1, 0), 8, name);
    live_follow(live, LIVE_GENTLE, live_fill_table, table);
    assert_string_equal(name_at(table, 0, clock_now()), name);
    assert_string_equal(name_at(table, 1, clock_now()), name);
    live_free(live);
    code_table_free(table);
}

/* Tells whether the reader noticed. */
static bool survives_scribble(jscope_word *word, uint64_t value)
{
    uint64_t right = *word;
    struct readings readings = {0};
    struct mirror *mirror = calloc(1, sizeof *mirror);
    *word = value;
    struct live *live = live_new(live_host_open(getpid()));
    check_snapshot(live);
    live_follow(live, LIVE_THOROUGH, check_event, mirror);
    live_read_counters(live, &readings);
    *word = right;
    bool noticed = live_had_trouble(live);
    readings_free(&readings);
    live_free(live);
    free(mirror);
    return noticed;
}

TEST(scribbled_pointers_and_loops_are_told_of)
{
    struct jscope_live_scope *scope = &world.scope->live;
    struct jitscope_counter *counter;
    struct jitscope_counter_opts opts = {.size = sizeof opts, .name = "one"};
    assert_int_equal(jitscope_counter_new(world.scope, &opts, &counter), 0);
    for (uint32_t slot = 0; slot < 1000; slot++)
        add(slot, slot);
    struct jscope_live_counter *first = (void *)counter;
    struct jscope_live_slab *slab = (void *)(uintptr_t)scope->slabs;

    assert_false(survives_scribble(&scope->slab_count, scope->slab_count));
    assert_true(survives_scribble(&scope->slabs, 8));
    assert_true(survives_scribble(&scope->slab_count, 1));
    assert_true(survives_scribble(&scope->ring, 8));
    assert_true(survives_scribble(&scope->next_scope, (uintptr_t)scope));
    assert_true(survives_scribble(&scope->first_counter, 8));
    assert_true(survives_scribble(&first->next_counter, (uintptr_t)first));
    assert_true(survives_scribble(&slab[0].slots, slab[1].slots));
    survives_scribble(&scope->slab_count, UINT64_MAX);
    survives_scribble(&scope->tier_count, UINT64_MAX);
}

/* A count that is too large reads on past the table, where an older copy of it may lie. */
TEST(a_slab_that_is_listed_twice_gives_each_function_once)
{
    struct jscope_live_scope *scope = &world.scope->live;
    for (uint32_t slot = 0; slot < 1000; slot++)
        add(slot, slot);
    uint64_t table = scope->slabs, count = scope->slab_count;
    struct jscope_live_slab *twice = calloc(2 * count, sizeof *twice);
    memcpy(twice, (void *)(uintptr_t)table, count * sizeof *twice);
    memcpy(twice + count, twice, count * sizeof *twice);
    /* This copy starts at the second slot. */
    twice[count].slots += twice[count].slot_size;
    twice[count].used--;

    scope->slabs = (uintptr_t)twice;
    scope->slab_count = 2 * count;
    struct live *live = live_attach(getpid());
    size_t functions = check_snapshot(live);
    scope->slabs = table;
    scope->slab_count = count;
    assert_int_equal(functions, 1000);
    live_free(live);
    free(twice);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_layout_of_code_is_that_of_version_1),
        cmocka_unit_test(the_layout_of_counters_is_that_of_version_1),
        cmocka_unit_test(the_checksums_are_those_of_version_1),
        WORLD_TEST(a_million_entries_read_under_churn_hold_no_wrong_one),
        WORLD_TEST(code_that_was_missed_has_no_name_rather_than_an_older_one),
        WORLD_TEST(a_record_larger_than_a_slab_is_read),
        WORLD_TEST(scribbled_pointers_and_loops_are_told_of),
        WORLD_TEST(a_slab_that_is_listed_twice_gives_each_function_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
