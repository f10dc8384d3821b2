/* Subscribers, replays, the history, sources, images and snapshots. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support/check.h"
#include "support/dump.h"
#include "support/world.h"

static struct world world;

static void *at(uintptr_t address)
{
    return (void *)address;
}

enum {
    STORY_SIZE = 1024
};

static void narrate(void *story, const struct jitscope_event *event)
{
    char *end = (char *)story + strlen(story);
    size_t room = STORY_SIZE - strlen(story);
    if (event->old)
        snprintf(end, room, "move %s %d>%d;", event->record->name, (int)event->old->start,
                 (int)event->record->start);
    else if (event->record)
        snprintf(end, room, "%s %s;", event->type == JITSCOPE_EVENT_ADD ? "add" : "remove",
                 event->record->name);
    else if (event->source)
        snprintf(end, room, "source %s=%s;", event->source->name, event->source->text);
    else if (event->image)
        snprintf(end, room, "image %s;", event->image->signature);
    else
        snprintf(end, room, "reset;");
}

static int subscribe(char *story, uint32_t replay, uint32_t wants)
{
    struct jitscope_subscriber subscriber = {sizeof subscriber, replay, wants, 0, narrate, story};
    return jitscope_subscribe(world.scope, &subscriber);
}

static int add_image(uint64_t base, const char *path, const char *signature)
{
    struct jitscope_image image = {sizeof image, 0, base, 100, path, signature};
    return jitscope_add_image(world.scope, &image);
}

TEST(subscribers_hear_every_change_and_a_late_one_the_state)
{
    char early[STORY_SIZE] = "", late[STORY_SIZE] = "";
    assert_int_equal(subscribe(early, 0, JITSCOPE_LINES), 0);
    assert_int_equal(subscribe(early, 0, 0), -EEXIST);
    assert_int_equal(jitscope_wants(world.scope), JITSCOPE_LINES);
    jitscope_add(world.scope, at(100), 10, "a");
    jitscope_add(world.scope, at(105), 10, "b");
    jitscope_add(world.scope, at(50), 10, "c");
    jitscope_move(world.scope, at(105), at(20), 10);
    jitscope_add_source(world.scope, "eval", "old", 3);
    jitscope_add_source(world.scope, "eval", "12345678 and no more", 8);
    jitscope_add_source(world.scope, "gone", "x", 1);
    jitscope_add_source(world.scope, "gone", NULL, 0);
    assert_int_equal(add_image(1000, "app.bin", "one"), 0);
    assert_int_equal(add_image(1099, "app.bin", "two"), 0);
    assert_int_equal(subscribe(late, JITSCOPE_REPLAY_LIVE, 0), 0);
    assert_int_equal(jitscope_unsubscribe(world.scope, narrate, early), 0);
    assert_int_equal(jitscope_unsubscribe(world.scope, narrate, early), -ENOENT);
    assert_int_equal(jitscope_wants(world.scope), 0);
    jitscope_remove(world.scope, at(50), 0);
    assert_string_equal(early, "add a;remove a;add b;add c;move b 105>20;source eval=old;"
                               "source eval=12345678;source gone=x;image one;image two;");
    assert_string_equal(late, "reset;source eval=12345678;image two;add b;add c;remove c;");
}

static void reenter(void *calls, const struct jitscope_event *event)
{
    (void)event;
    ++*(int *)calls;
    assert_int_equal(jitscope_add(world.scope, at(1), 1, "nested"), -EDEADLK);
    assert_int_equal(jitscope_remove(world.scope, at(1), 1), -EDEADLK);
    assert_int_equal(jitscope_unsubscribe(world.scope, reenter, calls), -EDEADLK);
    assert_int_equal(jitscope_flush(world.scope), -EDEADLK);
    assert_int_equal(jitscope_close(world.scope), -EDEADLK);
    assert_string_equal(world_name_at(&world, at(9)), "f");
}

TEST(a_callback_may_look_up_but_not_report)
{
    int calls = 0;
    struct jitscope_subscriber subscriber = {sizeof subscriber, 0, 0, 0, reenter, &calls};
    assert_int_equal(jitscope_subscribe(world.scope, &subscriber), 0);
    assert_int_equal(jitscope_add(world.scope, at(9), 1, "f"), 0);
    assert_int_equal(calls, 1);
}

static void count_dead(void *count, const struct jitscope_event *event)
{
    if (event->type == JITSCOPE_EVENT_REMOVE) {
        assert_true(event->record->added < event->record->removed);
        assert_true(event->time == event->record->removed);
        ++*(size_t *)count;
    }
}

static size_t dead_after_replacing(size_t budget, size_t times)
{
    size_t count = 0;
    assert_int_equal(jitscope_set_history(world.scope, budget), 0);
    while (times-- > 0)
        jitscope_add(world.scope, at(10), 1, "7 bytes");
    assert_int_equal(jitscope_replay(world.scope, JITSCOPE_REPLAY_DEAD, count_dead, &count), 0);
    return count;
}

TEST(the_history_keeps_dead_code_within_its_budget)
{
    const size_t record = 56; /* a cell with a short name */
    char story[STORY_SIZE] = "";
    jitscope_add(world.scope, at(10), 1, "before");
    jitscope_add(world.scope, at(10), 1, "old");
    jitscope_set_history(world.scope, 4096);
    jitscope_add(world.scope, at(10), 1, "new");
    jitscope_replay(world.scope, JITSCOPE_REPLAY_LIVE | JITSCOPE_REPLAY_DEAD, narrate, story);
    assert_string_equal(story, "reset;add old;remove old;add new;");
    assert_int_equal(dead_after_replacing(10 * record, 100), 10);
    assert_int_equal(dead_after_replacing(20000 * record, 50000), 20000);
    assert_int_equal(dead_after_replacing(20000 * record, 0), 0);
    assert_int_equal(dead_after_replacing(0, 100), 0);
}

static const char map[] = "64 a f  \nc8 1 a\\x0ab\\x1b\\xff;\"\xc3\xa9 and a long tail\\x09\n";

static void add_two(void)
{
    jitscope_add(world.scope, at(200), 1, "a\nb\x1b\xff;\"\xc3\xa9 and a long tail\t");
    jitscope_add(world.scope, at(100), 10, "f");
}

struct collector {
    char text[256];
    size_t calls, fail_at;
};

static int collect(void *context, const struct jitscope_part *parts, size_t count)
{
    struct collector *collector = context;
    for (size_t i = 0; i < count; i++)
        memcpy(collector->text + strlen(collector->text), parts[i].data, parts[i].size);
    return ++collector->calls == collector->fail_at ? -EPIPE : 0;
}

TEST(a_snapshot_is_the_same_at_any_buffer_size)
{
    add_two();
    for (size_t size = 0; size <= sizeof map; size++) {
        struct collector collector = {0};
        assert_int_equal(jitscope_export(world.scope, "perfmap", collect, &collector, size), 0);
        assert_string_equal(collector.text, map);
        assert_int_equal(collector.calls, size >= strlen(map) ? 1 : 2);
    }
    struct collector failing = {.fail_at = 1};
    assert_int_equal(jitscope_export(world.scope, "perfmap", collect, &failing, 0), -EPIPE);
    assert_int_equal(failing.calls, 1);
    assert_int_equal(jitscope_export(world.scope, "gdb", collect, &failing, 0), -EINVAL);
    assert_int_equal(jitscope_export(world.scope, "jitdump:a=1", collect, &failing, 0), -EINVAL);
}

TEST(a_snapshot_to_memory_says_the_size_and_stays_inside)
{
    char memory[sizeof map] = "";
    size_t needed = 0;
    add_two();
    assert_int_equal(jitscope_export_memory(world.scope, "perfmap", NULL, 0, &needed), -ENOSPC);
    assert_int_equal(needed, strlen(map));
    assert_int_equal(jitscope_export_memory(world.scope, "perfmap", memory, needed - 1, NULL),
                     -ENOSPC);
    assert_int_equal(memory[needed - 1], 0);
    assert_int_equal(jitscope_export_memory(world.scope, "perfmap", memory, needed, &needed), 0);
    assert_string_equal(memory, map);
}

TEST(a_snapshot_reads_code_that_may_be_gone)
{
    struct dump dump;
    struct jitscope_code two_views = {.size = sizeof two_views, .start = 500, .length = 4};
    two_views.bytes = memcpy(world_code, "live", 5);
    jitscope_add(world.scope, at(100), 4, "unmapped");
    jitscope_add_code(world.scope, &two_views);
    jitscope_add(world.scope, world_code, 4, "mapped");
    assert_int_equal(jitscope_export_file(world.scope, "jitdump", "100%%.dump"), 0);
    dump_read(&dump, "100%.dump");
    assert_true(dump.load_count == 3 && !dump.is_torn && !dump.is_invalid);
    assert_memory_equal(dump.loads[0].code, "\0\0\0\0", 4);
    assert_memory_equal(dump.loads[1].code, "live", 4);
    assert_memory_equal(dump.loads[2].code, "live", 4);
    dump_free(&dump);
    assert_int_equal(jitscope_export_file(world.scope, "jitdump", "%q"), -EINVAL);
    assert_int_equal(jitscope_export_file(world.scope, "jitdump", "absent/%h-%p"), -ENOENT);
    assert_non_null(strstr(world.log, "cannot create absent/"));
}

TEST(an_offline_map_is_relative_and_named_after_its_image)
{
    struct jitscope_image image = {sizeof image, 0, 100, 100, "app.v2.bin", "{A-1}"};
    jitscope_add(world.scope, at(90), 10, "below");
    jitscope_add(world.scope, at(116), 32, "inside");
    jitscope_add(world.scope, at(200), 10, "above");
    assert_int_equal(jitscope_export_image(world.scope, &image), 0);
    char *text = dump_slurp("app.v2.ni.{A-1}.map", NULL);
    assert_string_equal(text, "10 20 inside\n");
    free(text);
    image.path = "absent/app";
    assert_int_equal(jitscope_export_image(world.scope, &image), -ENOENT);
    assert_int_equal(add_image(0, "app", "../escape"), -EINVAL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORLD_TEST(subscribers_hear_every_change_and_a_late_one_the_state),
        WORLD_TEST(a_callback_may_look_up_but_not_report),
        WORLD_TEST(the_history_keeps_dead_code_within_its_budget),
        WORLD_TEST(a_snapshot_is_the_same_at_any_buffer_size),
        WORLD_TEST(a_snapshot_to_memory_says_the_size_and_stays_inside),
        WORLD_TEST(a_snapshot_reads_code_that_may_be_gone),
        WORLD_TEST(an_offline_map_is_relative_and_named_after_its_image),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
