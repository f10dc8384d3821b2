/* The small parts that everything else leans on: UTF-8, messages, and checking a detail block. */
#include <errno.h>
#include <string.h>

#include "base/reason.h"
#include "base/utf8.h"
#include "format/detail.h"
#include "support/check.h"
#include "support/world.h"

TEST(only_well_formed_utf8_is_decoded)
{
    static const char *const malformed[] = {"\x80",         "\xc0\x80",     "\xe2\x82",
                                            "\xe2\x28\xa1", "\xed\xa0\x80", "\xf4\x90\x80\x80"};
    uint32_t point = 0;
    for (size_t i = 0; i < sizeof malformed / sizeof *malformed; i++)
        assert_int_equal(jscope_utf8_decode(malformed[i], strlen(malformed[i]), &point), 0);
    assert_true(jscope_utf8_decode("a", 1, &point) == 1 && point == 'a');
    assert_true(jscope_utf8_decode("\xf0\x9f\x98\x80", 4, &point) == 4 && point == 0x1f600);
    assert_int_equal(jscope_utf8_printable("\xc2\x9b", 2), 0); /* a one-character escape */
    assert_int_equal(jscope_utf8_cut("a\xf0\x9f\x98\x80", 4), 1);
    assert_int_equal(jscope_utf8_cut("\x80\x80\x80\x80\x80\x80", 5), 5);
}

TEST(a_files_error_comes_with_its_remedy)
{
    struct jscope_reason reason;
    assert_int_equal(jscope_reason_file(&reason, -EACCES, "open", "a"), -EACCES);
    assert_non_null(strstr(reason.text, "cannot open a: Permission denied; check the permissions"));
    jscope_reason_file(&reason, -EMFILE, "open", "a");
    assert_non_null(strstr(reason.text, "ulimit -n"));
}

struct block {
    struct jscope_detail header;
    struct jitscope_line lines[2];
    struct jitscope_call call;
    struct jitscope_inlined inlined;
    struct jitscope_ir ir;
    char strings[4];
};

static const struct block sound = {.header = {sizeof sound, .name = 1, .line_count = 2,
                                              .call_count = 1, .inlined_count = 1, .ir_count = 1,
                                              .strings_size = 4},
                                   .lines = {{0, 1, 10, 0}, {8, 1, 20, 0}},
                                   .inlined = {4, 1},
                                   .ir = {2, 0, 1},
                                   .strings = "\0ab"};

#define assert_damage_is_seen(field, value)                                                        \
    block = sound;                                                                                 \
    block.field = (value);                                                                         \
    assert_false(jscope_detail_valid(&block.header, sizeof block, 16))

TEST(a_detail_is_valid_only_if_every_reference_is)
{
    struct block block = sound;
    struct jitscope_record record;
    assert_true(jscope_detail_valid(&block.header, sizeof block, 16));
    jscope_detail_view(&block.header, &record);
    assert_null(jscope_detail_ir_at(&record, 1));
    assert_string_equal(record.strings + jscope_detail_ir_at(&record, 2)->text, "ab");
    assert_false(jscope_detail_valid(&block.header, sizeof block - 1, 16));
    assert_false(jscope_detail_valid(&block.header, sizeof block, 8));
    assert_damage_is_seen(header.line_count, 0x10000002);
    assert_damage_is_seen(header.tier, 4);
    assert_damage_is_seen(lines[0].offset, 9);
    assert_damage_is_seen(lines[1].file, 4);
    assert_damage_is_seen(call.parent, 1);
    assert_damage_is_seen(inlined.call, 2);
    assert_damage_is_seen(ir.text, 4);
    assert_damage_is_seen(strings[3], 'c');
}

static void find_memory(void *bytes, const struct jitscope_reading *reading)
{
    if (strcmp(reading->name, "jitscope_memory") == 0)
        *(int64_t *)bytes = reading->value;
}

TEST(without_an_allocator_of_the_hosts_a_large_registry_grows_and_shrinks)
{
    struct world world = {0};
    int64_t full = 0, emptied = 0;
    assert_int_equal(jitscope_open(NULL, &world.scope), 0);
    for (size_t i = 0; i < 200000; i++)
        assert_int_equal(jitscope_add(world.scope, world_code + i, 1, "7 bytes"), 0);
    assert_string_equal(world_name_at(&world, world_code + 199999), "7 bytes");
    jitscope_counters_poll(world.scope, find_memory, &full);
    jitscope_remove(world.scope, world_code, 200000);
    jitscope_counters_poll(world.scope, find_memory, &emptied);
    assert_in_range(full, 200000 * 64, 200000 * (96 + 7));
    assert_in_range(emptied, 0, full / 2);
    assert_int_equal(jitscope_close(world.scope), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_well_formed_utf8_is_decoded),
        cmocka_unit_test(a_files_error_comes_with_its_remedy),
        cmocka_unit_test(a_detail_is_valid_only_if_every_reference_is),
        cmocka_unit_test(without_an_allocator_of_the_hosts_a_large_registry_grows_and_shrinks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
