/* Code as JITs make it: patched, in pieces, and many functions to a buffer. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "core/scope.h"
#include "support/check.h"
#include "support/world.h"

static struct world world;
static unsigned char *const code = world_code;

#define assert_name(offset, name) assert_string_equal(world_name_at(&world, code + (offset)), name)

static struct jitscope_hit hit_at(size_t offset)
{
    struct jitscope_hit hit = {.size = sizeof hit};
    assert_int_equal(jitscope_lookup(world.scope, code + offset, &hit), 0);
    return hit;
}

static void add_function(size_t offset, const char *file)
{
    struct jitscope_code function = world_function(offset, 16, "f", NULL);
    function.tier = "Baseline";
    function.kind = JITSCOPE_KIND_WASM;
    function.file = file;
    function.line = 7;
    assert_int_equal(jitscope_add_code(world.scope, &function), 0);
}

static int add_piece(size_t offset, size_t part_of)
{
    struct jitscope_code piece = world_function(offset, 16, "alone", NULL);
    piece.part_of = (uintptr_t)(code + part_of);
    return jitscope_add_code(world.scope, &piece);
}

static void assert_patch(uint64_t number, uint64_t offset, uint64_t length)
{
    const struct jscope_live_patches *patches = (void *)(uintptr_t)world.scope->annex.patches;
    assert_int_equal(patches->count > number, 1);
    assert_int_equal(patches->ring[number].range, length << 32 | offset);
}

TEST(a_patch_is_clipped_to_each_entry_and_changes_none)
{
    add_function(16, "a.src");
    add_function(48, "b.src");
    assert_int_equal(jitscope_patch(NULL, code, 1), 0);
    assert_int_equal(jitscope_patch(world.scope, code + 16, 0), 0);
    world.heap.fail_at = world.heap.calls + 1;
    assert_int_equal(jitscope_patch(world.scope, code + 16, 1), -ENOMEM);
    assert_int_equal(jitscope_patch(world.scope, code + 32, 16), 0);
    assert_int_equal(jitscope_patch(world.scope, code + 30, 21), 0);
    assert_int_equal(jitscope_patch(world.scope, code + 50, SIZE_MAX), 0);
    assert_patch(0, 0, 3);
    assert_patch(1, 14, 2);
    assert_patch(2, 2, 14);
    assert_int_equal(world.scope->patches->count, 3);
    assert_string_equal(hit_at(30).file, "a.src");
    assert_string_equal(hit_at(50).file, "b.src");
}

#ifndef _WIN32
TEST(patches_count_towards_the_cap_of_a_jitdump)
{
    assert_int_equal(jitscope_output_open(world.scope, "jitdump:max=1000"), 0);
    assert_int_equal(jitscope_add(world.scope, code, 400, "f"), 0);
    assert_int_equal(jitscope_patch(world.scope, code, 400), 0);
    assert_int_equal(world_status(&world, "jitdump")->dropped, 0);
    assert_int_equal(jitscope_patch(world.scope, code, 400), 0);
    assert_int_equal(world_status(&world, "jitdump")->dropped, 1);
}
#endif

TEST(pieces_have_their_functions_identity_and_go_with_it)
{
    add_function(0, "a.src");
    add_function(16, "b.src");
    assert_int_equal(add_piece(100, 5), 0);
    assert_int_equal(add_piece(200, 16), 0);
    assert_int_equal(add_piece(300, 115), 0);
    assert_int_equal(add_piece(400, 0), 0);
    struct jitscope_hit hit = hit_at(300);
    assert_string_equal(hit.name, "f");
    assert_string_equal(hit.tier, "Baseline");
    assert_string_equal(hit.file, "a.src");
    assert_int_equal(hit.kind, JITSCOPE_KIND_WASM);

    assert_int_equal(jitscope_remove(world.scope, code + 100, 0), 0);
    assert_name(0, "f");
    assert_name(300, "f");
    assert_int_equal(jitscope_move(world.scope, code, code + 1000, 0), 0);
    assert_int_equal(jitscope_move(world.scope, code + 400, code + 2000, 0), 0);
    assert_int_equal(jitscope_add(world.scope, code + 1015, 1, "evicts"), 0);
    assert_name(300, "");
    assert_name(2000, "");
    assert_string_equal(hit_at(200).file, "b.src");
}

TEST(a_piece_without_its_function_stands_alone)
{
    assert_int_equal(add_piece(100, 1), -ENOENT);
    assert_name(100, "alone");
    assert_non_null(strstr(world.log, "report the function first"));
    add_function(0, "a.src");
    assert_int_equal(add_piece(8, 0), 0);
    assert_name(0, "");
    assert_name(23, "f");
}

TEST(a_piece_keeps_its_name_when_memory_is_short)
{
    for (size_t nth = 1, at = 0; nth < 8; nth++, at += 32) {
        world.heap.fail_at = 0;
        add_function(at, "a.src");
        world.heap.fail_at = world.heap.calls + nth;
        int error = add_piece(at + 16, at);
        assert_true(error == 0 || error == -ENOBUFS);
        assert_true(nth > 1 || error != 0);
        assert_name(at + 16, "f");
        assert_int_equal(jitscope_remove(world.scope, code + at, 0), 0);
        assert_name(at + 16, error ? "f" : "");
    }
}

static int add_from_buffer(size_t offset, const struct jitscope_notes *notes)
{
    struct jitscope_code function = world_function(offset, 16, "f", notes);
    function.notes_address = (uintptr_t)(code + 1000);
    return jitscope_add_code(world.scope, &function);
}

/* Windows has no such output. */
static void open_dump(void)
{
#ifndef _WIN32
    assert_int_equal(jitscope_output_open(world.scope, "jitdump"), 0);
#endif
}

TEST(functions_of_one_buffer_take_only_their_own_notes)
{
    assert_int_equal(jitscope_set_detail(world.scope, JITSCOPE_DETAIL_SRC), 0);
    open_dump();
    struct jitscope_notes *notes = jitscope_notes_new(world.scope);
    jitscope_notes_line(notes, 20, "b.src", 20, 0);
    jitscope_notes_line(notes, 32, "c.src", 30, 0);
    jitscope_notes_line(notes, 0, "a.src", 10, 0);
    jitscope_notes_inlined(notes, 4, jitscope_notes_call(notes, 0, "g", "a.src", 11, 0));
    jitscope_notes_inlined(notes, 24, jitscope_notes_call(notes, 0, "h", "b.src", 21, 0));
    jitscope_notes_prologue(notes, 0);
    jitscope_notes_prologue(notes, 16);
    for (size_t offset = 1000; offset < 1064; offset += 16)
        assert_int_equal(add_from_buffer(offset, notes), 0);
    assert_true(hit_at(1015).line == 10 && hit_at(1015).depth == 2);
    assert_true(hit_at(1019).line == 0 && hit_at(1019).depth == 1);
    assert_true(hit_at(1024).line == 20 && hit_at(1024).depth == 2);
    assert_string_equal(hit_at(1032).file, "c.src");
    assert_int_equal(hit_at(1048).line, 0);

    jitscope_notes_line(notes, 28, "b.src", 22, 0); /* falls below what was sorted meanwhile */
    world.heap.fail_at = world.heap.calls + 1;
    assert_int_equal(add_from_buffer(1016, notes), -ENOBUFS);
    assert_int_equal(add_from_buffer(1016, notes), 0);
    assert_int_equal(hit_at(1028).line, 22);
    assert_int_equal(add_from_buffer(999, notes), -EBADMSG);
    assert_name(999, "f");
    jitscope_notes_free(notes);
}

TEST(a_line_table_has_its_file_whole_at_any_length)
{
    static char dump[4096];
    char file[80] = "";
    assert_int_equal(jitscope_set_detail(world.scope, JITSCOPE_DETAIL_SRC), 0);
    open_dump();
    struct jitscope_notes *notes = jitscope_notes_new(world.scope);
    struct jitscope_code function = world_function(0, 16, "f", notes);
    for (size_t length = 1, size; length < sizeof file; length++) {
        file[length - 1] = (char)('!' + length);
        jitscope_notes_reset(notes);
        jitscope_notes_line(notes, 0, file, 1, 0);
        assert_int_equal(jitscope_add_code(world.scope, &function), 0);
        assert_int_equal(jitscope_export_memory(world.scope, "jitdump", dump, sizeof dump, &size),
                         0);
        const size_t header = 40, table = 32, entry = 16;
        assert_string_equal(dump + header + table + entry, file);
        assert_string_equal(dump + header + table + 2 * entry + length + 1, file);
    }
    jitscope_notes_free(notes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORLD_TEST(a_patch_is_clipped_to_each_entry_and_changes_none),
#ifndef _WIN32
        WORLD_TEST(patches_count_towards_the_cap_of_a_jitdump),
#endif
        WORLD_TEST(pieces_have_their_functions_identity_and_go_with_it),
        WORLD_TEST(a_piece_without_its_function_stands_alone),
        WORLD_TEST(a_piece_keeps_its_name_when_memory_is_short),
        WORLD_TEST(functions_of_one_buffer_take_only_their_own_notes),
        WORLD_TEST(a_line_table_has_its_file_whole_at_any_length),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
