/* What outlasts a long recording's history: a dump's live code, and a counter's runs. */
#include "support/check.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "format/jitdump.h"
#include "format/jitdump_layout.h"
#include "jitfiles/jitdump_follow.h"
#include "jitfiles/jitdump_mirror.h"
#include "jitfiles/tracks.h"
#include "jitfiles/tracks_writer.h"

#define SECOND UINT64_C(1000000000)

enum {
    LENGTH = 1024,
    KEEPER = 0x100000,
    MOVED = 0x200000,
    SLOT = 0x300000
};

static void put(int fd, const void *bytes, size_t size)
{
    assert_int_equal(write(fd, bytes, size), size);
}

/* Its name and index are its number. */
static void put_load(int fd, uint64_t time, uint64_t address, unsigned number)
{
    struct {
        struct jscope_jitdump_load fields;
        char name[8];
        uint8_t code[LENGTH];
    } load = {.fields = {.prefix = {JSCOPE_JITDUMP_LOAD, sizeof load, time},
                         .vma = address,
                         .address = address,
                         .length = LENGTH,
                         .index = number}};
    snprintf(load.name, sizeof load.name, "%07u", number % 10000000);
    put(fd, &load, sizeof load);
}

/* Code 1 stays where it is, code 2 is moved, and code 3 is unloaded. */
static int begin_dump(char *path)
{
    static const struct jscope_heap heap = {0};
    int fd = mkstemp(path);
    struct jscope_buf header = {.heap = &heap}, unload = {.heap = &heap};
    jscope_jitdump_put_header(&header, 62, 7, 0);
    put(fd, header.data, header.size);
    for (unsigned number = 1; number <= 3; number++)
        put_load(fd, number, KEEPER + (number - 1) * LENGTH, number);
    const uint64_t move[] = {
        JSCOPE_JITDUMP_MOVE | UINT64_C(64) << 32, 4, 0, MOVED, KEEPER + LENGTH, MOVED, LENGTH, 2};
    put(fd, move, sizeof move);
    jscope_jitdump_put_unload(&unload, 5, KEEPER + 2 * LENGTH, LENGTH);
    put(fd, unload.data, unload.size);
    jscope_buf_free(&header);
    jscope_buf_free(&unload);
    return fd;
}

/* Ten loads a second replace one another. */
static void churn(int fd, unsigned from, unsigned until)
{
    for (unsigned number = from; number < until; number++)
        put_load(fd, number * SECOND / 10, SLOT, number);
}

static long number_at(struct code_table *table, uint64_t address, uint64_t time)
{
    const struct code *code = code_table_find(table, address, time).code;
    return code ? strtol(code->name, NULL, 10) : 0;
}

static void expect_live_code(struct code_table *table, unsigned newest)
{
    uint64_t now = newest * SECOND / 10;
    assert_int_equal(number_at(table, KEEPER, now), 1);
    assert_int_equal(number_at(table, MOVED, now), 2);
    assert_int_equal(number_at(table, KEEPER + LENGTH, now), 0);
    assert_int_equal(number_at(table, KEEPER + 2 * LENGTH, now), 0);
    assert_int_equal(number_at(table, SLOT, now), newest);
    assert_int_equal(number_at(table, SLOT, now - SECOND / 2), newest - 5); /* a late sample */
}

TEST(a_follower_forgets_only_dead_code)
{
    char path[] = "carry-XXXXXX";
    int fd = begin_dump(path);
    struct code_table *table = code_table_new();
    struct jitdump_follower *followers[] = {NULL, jitdump_follow(table, path)};
    for (unsigned done = 100; done < 10000; done += 100) {
        churn(fd, done, done + 100);
        jitdump_shed(&table, followers, 2, (done - 1) * SECOND / 10);
        jitdump_poll(followers[1], NULL, NULL);
        expect_live_code(table, done + 99);
        assert_in_range(code_table_load_count(table), 1, 2500);
    }
    assert_null(followers[0]);
    code_table_free(table);
    close(fd);
    unlink(path);
}

TEST(each_mirror_stands_alone)
{
    char path[] = "carry-XXXXXX", copy[32];
    int fd = begin_dump(path);
    struct jitdump_mirror *mirror = jitdump_mirror_new(fd);
    snprintf(copy, sizeof copy, "%s.copy", path);
    for (unsigned done = 100; done < 6000; done += 2000) {
        jitdump_mirror_start(mirror, copy);
        churn(fd, done, done + 2000);
        put(fd, &(struct jscope_jitdump_prefix){JSCOPE_JITDUMP_DEBUG_INFO, 32, 0}, 16);
        assert_int_equal(jitdump_mirror_update(mirror), 0);
        jitdump_mirror_release(mirror);
        put(fd, (uint64_t[2]){0}, 16); /* the rest of that record */

        struct code_table *table = code_table_new();
        struct jitdump_summary summary;
        assert_true(jitdump_read(table, copy, NULL, &summary));
        assert_false(summary.cut_off || summary.damaged);
        assert_in_range(summary.loads, 2000, 2020);
        expect_live_code(table, done + 1999);
        code_table_free(table);
    }
    jitdump_mirror_start(mirror, "absent/copy");
    assert_int_not_equal(jitdump_mirror_update(mirror), 0);
    jitdump_mirror_free(mirror);
    close(fd);
    unlink(copy);
    unlink(path);
}

static void read_counter(struct track_file *file, uint32_t pid, uint64_t seconds, int64_t value)
{
    struct readings readings = {0};
    readings_add(&readings, &(struct reading){.key = {.pid = pid, .kind = TRACK_TOTAL, .name = "a"},
                                              .time = seconds * SECOND,
                                              .scale = 1,
                                              .value = value});
    track_file_add(file, &readings);
    readings_free(&readings);
}

TEST(equal_readings_are_written_as_their_first_and_last)
{
    char folder[] = "carry-XXXXXX", path[64];
    assert_non_null(mkdtemp(folder));
    struct track_file file = {.folder = open(folder, O_RDONLY), .folder_path = folder};
    for (uint64_t second = 1; second <= 100; second++) {
        read_counter(&file, 1, second, second <= 50 ? 0 : second == 51 ? 5 : 7);
        if (second <= 20)
            read_counter(&file, 2, second, 3);
    }
    assert_int_equal(file.latest.all.count, 1);
    assert_true(track_file_close(&file));

    struct tracks tracks = {0};
    snprintf(path, sizeof path, "%s/" TRACKS_FILE, folder);
    tracks_read_beside(&tracks, path);
    static const uint64_t seconds[] = {1, 50, 51, 52, 100};
    static const int rates[] = {0, 5, 2, 0};
    const struct track *first = &tracks.all.items[0], *second = &tracks.all.items[1];
    assert_int_equal(first->points.count, COUNT_OF(seconds));
    for (size_t i = 0; i < COUNT_OF(seconds); i++)
        assert_int_equal(first->points.items[i].time, seconds[i] * SECOND);
    for (size_t i = 0; i < COUNT_OF(rates); i++)
        assert_int_equal((int)track_step(first, i).value, rates[i]);
    assert_int_equal(second->points.count, 2);
    assert_int_equal(second->points.items[1].time, 20 * SECOND);
    tracks_free(&tracks);
    close(file.folder);
    unlink(path);
    rmdir(folder);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_follower_forgets_only_dead_code),
        cmocka_unit_test(each_mirror_stands_alone),
        cmocka_unit_test(equal_readings_are_written_as_their_first_and_last),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
