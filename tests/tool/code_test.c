/* The code table's rules, by example and against a model that searches every record. */
#include "support/check.h"

#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "model/code.h"

static struct code *load(struct code_table *table, uint64_t time, uint64_t start, uint64_t length,
                         const char *name)
{
    return code_table_load(table, time, start, length, name, strlen(name));
}

static void map_line(struct code_table *table, uint64_t start, uint64_t length, const char *name)
{
    code_table_map_line(table, start, length, name, strlen(name), CODE_FROM_MAP);
}

static const char *name_at(struct code_table *table, uint64_t address, uint64_t time)
{
    const struct code *code = code_table_find(table, address, time).code;
    return code ? code->name : "";
}

TEST(the_newest_load_that_is_not_later_wins)
{
    struct code_table *table = code_table_new();
    load(table, 20, 0x1040, 0x20, "new");
    const struct code *old = load(table, 10, 0x1000, 0x100, "old");
    assert_string_equal(name_at(table, 0x1050, 9), "");
    assert_ptr_equal(code_table_find(table, 0x1050, 9).later, old);
    assert_string_equal(name_at(table, 0x1050, 19), "old");
    assert_string_equal(name_at(table, 0x1050, 20), "new");
    assert_string_equal(name_at(table, 0x1060, 20), "old");
    assert_string_equal(name_at(table, 0x1100, 20), "");
    code_table_free(table);
}

TEST(a_map_fills_gaps_but_not_unloaded_ranges)
{
    struct code_table *table = code_table_new();
    map_line(table, 0x1000, 0x100, "mapped");
    const struct code *code = load(table, 10, 0x1000, 0x10, "f");
    const struct code *moved = code_table_move(table, 20, code, 0x2000);
    assert_string_equal(name_at(table, 0x1000, 5), "mapped");
    assert_string_equal(name_at(table, 0x1000, 15), "f");
    assert_string_equal(name_at(table, 0x1010, 15), "mapped");
    assert_true(code_table_find(table, 0x1000, 20).unloaded);
    assert_string_equal(name_at(table, 0x1000, 20), "");
    assert_string_equal(name_at(table, 0x200f, 20), "f");
    assert_int_equal(code_table_unloaded(table, code), 20);
    assert_int_equal(code_table_unloaded(table, moved), CODE_END_OF_TIME);
    code_table_free(table);
}

TEST(empty_and_wrapping_ranges_match_nothing)
{
    struct code_table *table = code_table_new();
    load(table, 1, 0x1000, 0, "empty");
    assert_string_equal(name_at(table, 0x1000, 2), "");
    load(table, 1, UINT64_MAX - 1, 0x100, "wraps");
    map_line(table, UINT64_MAX - 1, 0x100, "wraps");
    assert_string_equal(name_at(table, UINT64_MAX - 1, 2), "");
    assert_string_equal(name_at(table, 0x10, 2), "");
    code_table_free(table);
}

TEST(hidden_map_lines_are_forgotten)
{
    struct code_table *table = code_table_new();
    char name[32];
    for (unsigned i = 0; i < 100000; i++) {
        snprintf(name, sizeof name, "f%u", i);
        map_line(table, 0x1000 + i % 100 * 64, 64, i % 100 ? name : "same");
    }
    assert_int_equal(code_table_count(table), 100);
    assert_string_equal(name_at(table, 0x1040, 0), "f99901");
    assert_true(code_table_find(table, 0x1040, 0).ambiguous);
    assert_false(code_table_find(table, 0x1000, 0).ambiguous);
    code_table_free(table);
}

TEST(the_newest_source_of_a_name_is_kept)
{
    struct code_table *table = code_table_new();
    size_t length = 0;
    code_table_add_source(table, 10, "eval", "old", 3);
    code_table_add_source(table, 20, "eval", "newer!", 5);
    assert_string_equal(code_table_source(table, "eval", 5, NULL), "old");
    assert_string_equal(code_table_source(table, "eval", 19, NULL), "old");
    assert_string_equal(code_table_source(table, "eval", 20, &length), "newer");
    assert_int_equal(length, 5);
    assert_null(code_table_source(table, "other", 0, &length));
    code_table_free(table);
}

/* ---- Against a model ---- */

enum {
    SPACE = 200,
    TIMES = 30
};

enum record_type {
    LOAD,
    UNLOAD,
    LINE
};

struct record {
    enum record_type type;
    uint64_t time, start, length;
    char name[8];
};

struct answer {
    const char *name;
    bool ambiguous;
};

static uint64_t draw(uint64_t *seed, uint64_t bound)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (*seed >> 33) % bound;
}

static struct answer model(const struct record *records, size_t count, uint64_t address,
                           uint64_t time)
{
    const struct record *newest = NULL;
    struct answer from_map = {"", false};
    for (const struct record *record = records; record < records + count; record++) {
        if (address - record->start >= record->length)
            continue;
        if (record->type == LINE) {
            from_map.ambiguous |= *from_map.name && strcmp(from_map.name, record->name) != 0;
            from_map.name = record->name;
        } else if (record->time <= time && (!newest || record->time >= newest->time)) {
            newest = record;
        }
    }
    return newest ? (struct answer){newest->type == LOAD ? newest->name : "", false} : from_map;
}

static void add_random(struct code_table *table, struct record *record, uint64_t *seed)
{
    record->type = (enum record_type)draw(seed, 3);
    record->time = draw(seed, TIMES);
    record->start = draw(seed, SPACE);
    record->length = draw(seed, draw(seed, 4) ? 12 : SPACE);
    snprintf(record->name, sizeof record->name, "%u",
             (unsigned)draw(seed, record->type == LINE ? 3 : 1000));
    if (record->type == LOAD)
        load(table, record->time, record->start, record->length, record->name);
    else if (record->type == UNLOAD)
        code_table_unload(table, record->time, record->start, record->length);
    else
        map_line(table, record->start, record->length, record->name);
}

static void paint(void *context, uint64_t start, uint64_t length, const struct code *code)
{
    const char **names = context;
    for (uint64_t address = start; address < start + length; address++) {
        assert_null(names[address]);
        names[address] = code->name;
    }
}

static void compare(struct code_table *table, const struct record *records, size_t count,
                    uint64_t time)
{
    const char *flat[2 * SPACE] = {0};
    code_table_flatten(table, false, paint, flat);
    for (uint64_t address = 0; address < COUNT_OF(flat); address++) {
        struct answer expected = model(records, count, address, time);
        struct code_hit hit = code_table_find(table, address, time);
        assert_string_equal(hit.code ? hit.code->name : "", expected.name);
        assert_int_equal(hit.ambiguous, expected.ambiguous);
        assert_string_equal(model(records, count, address, hit.from).name, expected.name);
        assert_string_equal(model(records, count, address, hit.until).name, expected.name);
        assert_string_equal(flat[address] ? flat[address] : "",
                            model(records, count, address, CODE_END_OF_TIME).name);
    }
}

TEST(random_histories_agree_with_the_model)
{
    for (uint64_t round = 0; round < 30; round++) {
        uint64_t seed = round;
        struct record records[120];
        struct code_table *table = code_table_new();
        for (size_t count = 1; count <= COUNT_OF(records); count++) {
            add_random(table, &records[count - 1], &seed);
            if (draw(&seed, 8) == 0)
                compare(table, records, count, draw(&seed, TIMES));
        }
        code_table_free(table);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_newest_load_that_is_not_later_wins),
        cmocka_unit_test(a_map_fills_gaps_but_not_unloaded_ranges),
        cmocka_unit_test(empty_and_wrapping_ranges_match_nothing),
        cmocka_unit_test(hidden_map_lines_are_forgotten),
        cmocka_unit_test(the_newest_source_of_a_name_is_kept),
        cmocka_unit_test(random_histories_agree_with_the_model),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
