/* Files that change while they are read. */
#include "support/check.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "format/jitdump_layout.h"
#include "jitfiles/jitdump.h"
#include "jitfiles/perfmap.h"

enum {
    COUNT = 100000 /* of entries, which makes a file large enough to be mapped */
};

struct scratch {
    FILE *file;
    char path[32];
};

static struct scratch scratch_new(void)
{
    struct scratch scratch = {tmpfile(), ""};
    assert_non_null(scratch.file);
    snprintf(scratch.path, sizeof scratch.path, "/proc/self/fd/%d", fileno(scratch.file));
    return scratch;
}

static struct input *open_scratch(const struct scratch *scratch)
{
    assert_int_equal(fflush(scratch->file), 0);
    struct input *input = input_open(scratch->path, "file", 0);
    assert_non_null(input);
    return input;
}

static void write_dump(FILE *file)
{
    const struct jscope_jitdump_header header = {
        JSCOPE_JITDUMP_MAGIC, 1, sizeof header, 62, 0, 1, 0, 0};
    fwrite(&header, sizeof header, 1, file);
    for (uint64_t i = 1; i <= COUNT; i++) {
        const struct jscope_jitdump_load load = {
            {JSCOPE_JITDUMP_LOAD, sizeof load + 8, i}, 1, 1, i * 16, i * 16, 4, i};
        fwrite(&load, sizeof load, 1, file);
        fwrite("fun\0code", 8, 1, file);
    }
}

static void count_entry(void *count, const struct perfmap_entry *entry)
{
    *(size_t *)count += entry->name_length == 4;
}

TEST(a_map_that_shrinks_keeps_its_start)
{
    struct scratch scratch = scratch_new();
    for (unsigned i = 0; i < 1 << 16; i++)
        fprintf(scratch.file, "%07x 10 name\n", i * 16);
    struct input *input = open_scratch(&scratch);
    assert_int_equal(ftruncate(fileno(scratch.file), 1600), 0);
    size_t count = 0;
    perfmap_scan(input, NULL, count_entry, &count);
    assert_int_equal(count, 100);
    assert_true(input_shrank(input));
    input_close(input);
    fclose(scratch.file);
}

TEST(a_dump_that_shrinks_keeps_its_start)
{
    struct scratch scratch = scratch_new();
    write_dump(scratch.file);
    struct input *input = open_scratch(&scratch);
    assert_int_equal(ftruncate(fileno(scratch.file), 40 + 100 * 64), 0);
    struct code_table *table = code_table_new();
    assert_true(jitdump_read_input(table, input, NULL, NULL));
    assert_in_range(code_table_count(table), 100, COUNT - 1);
    assert_string_equal(code_table_find(table, 1600, CODE_END_OF_TIME).code->name, "fun");
    code_table_free(table);
    fclose(scratch.file);
}

TEST(a_dump_that_vanishes_after_reading_keeps_its_names)
{
    struct scratch scratch = scratch_new();
    write_dump(scratch.file);
    struct code_table *table = code_table_new();
    assert_true(jitdump_read_input(table, open_scratch(&scratch), NULL, NULL));
    assert_memory_equal(code_detail(code_table_at(table, 0))->bytes, "code", 4);
    assert_int_equal(ftruncate(fileno(scratch.file), 0), 0);
    const struct code *code = code_table_at(table, COUNT / 2);
    assert_string_equal(code->name, "fun");
    assert_null(code_detail(code)->bytes);
    code_table_free(table);
    fclose(scratch.file);
}

TEST(a_nul_follows_a_file_that_grows)
{
    struct scratch scratch = scratch_new();
    fprintf(scratch.file, "%1000001s", "");
    struct input *input = open_scratch(&scratch);
    fputs("more", scratch.file);
    fflush(scratch.file);
    assert_int_equal(strlen((const char *)input->data), 1000001);
    input_close(input);
    fclose(scratch.file);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_map_that_shrinks_keeps_its_start),
        cmocka_unit_test(a_dump_that_shrinks_keeps_its_start),
        cmocka_unit_test(a_dump_that_vanishes_after_reading_keeps_its_names),
        cmocka_unit_test(a_nul_follows_a_file_that_grows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
