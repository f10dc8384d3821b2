/* Merging, against a model of libgcc 12, which searches only the table with the highest start at or
 * below an address, and of those the oldest. */
#include <stdlib.h>

#include "sink/grouping.h"
#include "support/check.h"
#include "support/world.h"

#define SLOTS 100000u
#define BASE 0x100000u

static const struct jscope_heap heap;
static struct jscope_grouping groupings[2];
static uint64_t dice;
static struct jscope_group *tables[2000];
static size_t table_count, most_tables, work, publications;
static uint64_t stride;
static size_t watched;              /* the slots to look up after every step */
static unsigned char owners[SLOTS]; /* 1 more than the grouping's index; 0 if empty or changing */

static bool is_found(uint64_t address)
{
    const struct jscope_group *best = NULL;
    for (size_t i = 0; i < table_count; i++)
        if (tables[i]->start <= address && (!best || tables[i]->start > best->start))
            best = tables[i];
    for (size_t i = 0; best && i < best->count; i++)
        if (best->items[i].start == address)
            return true;
    return false;
}

static void look_up_watched(void)
{
    for (size_t slot = 0; slot < watched; slot++)
        assert_true(!owners[slot] || is_found(BASE + slot * stride));
}

static int build(struct jscope_grouping *grouping, struct jscope_group *group)
{
    (void)grouping;
    work += group->count;
    return 0;
}

static void publish(struct jscope_grouping *grouping, struct jscope_group *group)
{
    (void)grouping;
    assert_true(table_count < sizeof tables / sizeof *tables);
    tables[table_count++] = group;
    most_tables = table_count > most_tables ? table_count : most_tables;
    publications++;
    look_up_watched();
}

static void withdraw(struct jscope_grouping *grouping, struct jscope_group *group)
{
    (void)grouping;
    size_t at = table_count - 1;
    while (tables[at] != group)
        at--;
    memmove(tables + at, tables + at + 1, (--table_count - at) * sizeof *tables);
    look_up_watched();
}

static void discard(struct jscope_grouping *grouping, struct jscope_group *group)
{
    (void)grouping, (void)group;
}

static struct jscope_grouping_kind kind = {.avoids_holes = true,
                                           .build = build,
                                           .publish = publish,
                                           .withdraw = withdraw,
                                           .discard = discard};

static void begin(uint32_t capacity, uint64_t slot_size, size_t slots_to_watch)
{
    kind.capacity = capacity;
    stride = slot_size;
    watched = slots_to_watch;
    most_tables = work = publications = 0;
    jscope_grouping_open(&groupings[0], &kind, &heap);
    jscope_grouping_open(&groupings[1], &kind, &heap);
}

static void end(void)
{
    memset(owners, 0, sizeof owners);
    jscope_grouping_close(&groupings[0]);
    jscope_grouping_close(&groupings[1]);
    assert_int_equal(table_count, 0);
}

static void add(size_t grouping, size_t slot)
{
    assert_non_null(jscope_grouping_add(&groupings[grouping], BASE + slot * stride, 16, 1,
                                        sizeof(struct jscope_group_node)));
}

/* Adds and removes a few functions in one commit, perhaps the same one again and again. */
static void change_some(size_t grouping, size_t count)
{
    bool is_new[256] = {false};
    for (size_t i = 0; i < count; i++) {
        size_t slot = world_random(&dice, (uint32_t)watched);
        if (owners[slot] && owners[slot] != grouping + 1)
            continue;
        if (owners[slot] || is_new[slot])
            assert_int_equal(jscope_grouping_remove(&groupings[grouping], BASE + slot * stride, 16),
                             0);
        owners[slot] = 0;
        is_new[slot] = world_random(&dice, 4) != 0;
        if (is_new[slot])
            add(grouping, slot);
    }
    assert_int_equal(jscope_grouping_commit(&groupings[grouping]), 0);
    size_t live = 0;
    for (size_t slot = 0; slot < watched; slot++) {
        owners[slot] = is_new[slot] ? (unsigned char)(grouping + 1) : owners[slot];
        assert_int_equal(is_found(BASE + slot * stride), owners[slot] != 0);
        live += owners[slot] != 0;
    }
    assert_int_equal(groupings[0].node_count + groupings[1].node_count, live);
}

TEST(live_code_is_found_at_every_moment)
{
    for (unsigned seed = 0; seed < 6; seed++) {
        dice = seed;
        begin(40, seed % 3 ? 16 : 1024, 200);
        for (int step = 0; step < 400; step++)
            change_some(seed % 2 && step % 16 == 15, step % 10 ? 1 : 30);
        end();
    }
}

TEST(live_code_is_found_while_full_groups_merge_and_split)
{
    begin(2, 16, 200);
    for (size_t slot = 0; slot < watched; slot++) {
        add(0, slot);
        assert_int_equal(jscope_grouping_commit(&groupings[0]), 0);
        owners[slot] = 1;
    }
    assert_in_range(table_count, 1, 40);
    for (int step = 0; step < 50; step++)
        change_some(step % 8 == 7, 1);
    end();
}

TEST(groups_stay_few_and_work_stays_linear)
{
    const uint64_t steps[] = {1, SLOTS - 1, 61803}; /* up, down and scattered */
    const size_t most[] = {64, 64, SLOTS / 64, 320};
    for (size_t i = 0; i < 4; i++) {
        begin(512, i < 3 ? 16 : 65536, 0);
        for (size_t n = 0; n < SLOTS; n++) {
            add(0, (size_t)(n * steps[i % 3] % SLOTS));
            assert_int_equal(jscope_grouping_commit(&groupings[0]), 0);
        }
        assert_in_range(most_tables, 1, most[i]);
        assert_in_range(work, SLOTS, (i == 2 ? 512 : 20) * SLOTS);
        end();
    }
}

/* Each old function that goes splits the large group that growth has made of its neighbours. */
TEST(merging_full_groups_is_paid_for_by_additions)
{
    begin(8, 16, 0);
    for (size_t slot = 0; slot < SLOTS / 20; slot++) {
        add(0, slot);
        assert_int_equal(jscope_grouping_commit(&groupings[0]), 0);
        if (slot % 2 == 0)
            assert_int_equal(jscope_grouping_remove(&groupings[0], BASE + slot / 2 * stride, 16),
                             0);
        assert_int_equal(jscope_grouping_commit(&groupings[0]), 0);
    }
    assert_in_range(work, SLOTS / 20, SLOTS / 2);
    end();
}

TEST(a_batch_is_published_whole_and_split_by_its_first_change)
{
    begin(512, 16, 0);
    for (size_t slot = 5000; slot-- > 0;)
        add(0, slot);
    assert_int_equal(jscope_grouping_commit(&groupings[0]), 0);
    assert_int_equal(publications, 1);
    assert_int_equal(jscope_grouping_remove(&groupings[0], BASE, 16), 0);
    assert_int_equal(jscope_grouping_commit(&groupings[0]), 0);
    assert_int_equal(table_count, 10);
    end();
}

TEST(few_groups_leave_whole_pages_to_others)
{
    begin(512, 8192, 0);
    for (size_t slot = 0; slot < 200; slot++)
        add(0, slot);
    assert_int_equal(jscope_grouping_commit(&groupings[0]), 0);
    assert_int_equal(table_count, 200);
    end();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(live_code_is_found_at_every_moment),
        cmocka_unit_test(live_code_is_found_while_full_groups_merge_and_split),
        cmocka_unit_test(groups_stay_few_and_work_stays_linear),
        cmocka_unit_test(merging_full_groups_is_paid_for_by_additions),
        cmocka_unit_test(a_batch_is_published_whole_and_split_by_its_first_change),
        cmocka_unit_test(few_groups_leave_whole_pages_to_others),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
