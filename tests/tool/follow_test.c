/* Following a dump while it is written, by hand and by the library. */
#include "support/check.h"

#include <ftw.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "format/jitdump_layout.h"
#include "jitfiles/jitdump.h"

struct load {
    struct jscope_jitdump_load fields;
    char name[8];
    uint8_t code[16];
};

static const struct jscope_jitdump_header header = {
    .magic = JSCOPE_JITDUMP_MAGIC, .version = 1, .size = sizeof header, .machine = 62};

static struct load load_of(uint8_t number)
{
    struct load load = {.fields = {.prefix = {JSCOPE_JITDUMP_LOAD, sizeof load, number},
                                   .address = 0x1000U * number,
                                   .length = sizeof load.code,
                                   .index = number}};
    snprintf(load.name, sizeof load.name, "load%03u", number);
    memset(load.code, number, sizeof load.code);
    return load;
}

static void put(int fd, const void *bytes, size_t size)
{
    assert_int_equal(write(fd, bytes, size), size);
}

static void put_load(int fd, uint8_t number)
{
    struct load load = load_of(number);
    put(fd, &load, sizeof load);
}

static void expect_loads(struct code_table *table, uint8_t count)
{
    assert_int_equal(code_table_load_count(table), count);
    for (uint8_t number = 1; number <= count; number++) {
        struct load load = load_of(number);
        const struct code *code = code_table_find(table, load.fields.address, 1000).code;
        assert_non_null(code);
        assert_string_equal(code->name, load.name);
        assert_memory_equal(code_detail(code)->bytes, load.code, sizeof load.code);
    }
}

TEST(a_record_is_taken_once_it_is_whole)
{
    char path[] = "follow-XXXXXX";
    int fd = mkstemp(path);
    struct code_table *table = code_table_new();
    struct jitdump_follower *follower = jitdump_follow(table, path);
    assert_ptr_equal(jitdump_follow(table, path), follower);
    assert_false(jitdump_poll(follower, NULL, NULL));
    put(fd, &header, sizeof header);
    for (uint8_t number = 1; number <= 3; number++) {
        struct load load = load_of(number);
        for (size_t i = 0; i < sizeof load; i++) {
            assert_false(jitdump_poll(follower, NULL, NULL));
            put(fd, (char *)&load + i, 1);
        }
        assert_true(jitdump_poll(follower, NULL, NULL));
        expect_loads(table, number);
    }
    struct jitdump_summary summary;
    put(fd, "junk between two records", 24);
    put_load(fd, 4);
    assert_true(jitdump_poll(follower, NULL, &summary));
    assert_true(summary.damaged);
    expect_loads(table, 4);
    code_table_free(table);
    close(fd);
    unlink(path);
}

TEST(reading_goes_on_after_a_truncation)
{
    enum {
        HOLE,
        NO_HEADER,
        NEW_HEADER,
        WAYS
    };
    for (int way = 0; way < 2 * WAYS; way++) {
        char path[] = "follow-XXXXXX";
        int fd = mkstemp(path);
        struct code_table *table = code_table_new();
        struct jitdump_follower *follower = jitdump_follow(table, path);
        put(fd, &header, sizeof header);
        for (uint8_t number = 1; number <= 200; number++) {
            if (number == 81) {
                assert_true(jitdump_poll(follower, NULL, NULL));
                assert_int_equal(ftruncate(fd, 0), 0);
                if (way >= WAYS) /* else the file has outgrown its old size by the next poll */
                    assert_false(jitdump_poll(follower, NULL, NULL));
                if (way % WAYS != HOLE)
                    lseek(fd, 0, SEEK_SET);
                if (way % WAYS == NEW_HEADER)
                    put(fd, &header, sizeof header);
            }
            put_load(fd, number);
        }
        struct jitdump_summary summary;
        assert_true(jitdump_poll(follower, NULL, &summary));
        assert_false(summary.damaged);
        expect_loads(table, 200);
        code_table_free(table);
        close(fd);
        unlink(path);
    }
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status;
    (void)type;
    (void)place;
    return remove(path);
}

TEST(staged_records_are_seen_at_once_and_only_once)
{
    enum {
        FUNCTIONS = 6000
    };
    static const uint8_t code[FUNCTIONS][64];
    char folder[] = "follow-XXXXXX";
    assert_non_null(mkdtemp(folder));
    setenv("JITSCOPE", "jitdump", 1);
    setenv("JITSCOPE_DIR", folder, 1);
    struct jitscope *scope = NULL;
    assert_int_equal(jitscope_open(NULL, &scope), 0);
    assert_int_equal(jitscope_add(scope, code[0], sizeof *code, "first"), 0);

    char pattern[64];
    glob_t files;
    snprintf(pattern, sizeof pattern, "%s/*/jit-*.dump", folder);
    assert_int_equal(glob(pattern, 0, NULL, &files), 0);
    struct code_table *table = code_table_new();
    struct jitdump_follower *follower = jitdump_follow(table, files.gl_pathv[0]);
    for (size_t i = 1; i < FUNCTIONS; i++) {
        assert_int_equal(jitscope_add(scope, code[i], sizeof *code, "next"), 0);
        if (i % 97 == 0) {
            assert_true(jitdump_poll(follower, NULL, NULL));
            assert_int_equal(code_table_load_count(table), i + 1);
            assert_non_null(code_table_find(table, (uintptr_t)code[i], CODE_END_OF_TIME).code);
        }
    }
    assert_int_equal(jitscope_remove(scope, code[5], 0), 0);
    jitdump_poll(follower, NULL, NULL);
    assert_int_equal(jitscope_close(scope), 0);
    struct jitdump_summary summary;
    jitdump_poll(follower, NULL, &summary);
    assert_int_equal(summary.loads, FUNCTIONS);
    assert_int_equal(summary.unloads, 1);
    code_table_free(table);
    globfree(&files);
    assert_int_equal(nftw(folder, remove_entry, 8, FTW_DEPTH), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_record_is_taken_once_it_is_whole),
        cmocka_unit_test(reading_goes_on_after_a_truncation),
        cmocka_unit_test(staged_records_are_seen_at_once_and_only_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
