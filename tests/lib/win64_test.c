/* Windows's UNWIND_INFO, byte for byte. tests/platforms/windows_stacks.c has it read for real. */
#include <stdio.h>
#include <string.h>

#include "debuginfo/cfi_state.h"
#include "debuginfo/win64.h"
#include "support/check.h"

#define FRAME(offset, reg, distance)                                                               \
    {                                                                                              \
        offset, JSCOPE_FRAME_ADDRESS, JITSCOPE_X64_##reg, distance                                 \
    }
#define SAVED(offset, reg, distance)                                                               \
    {                                                                                              \
        offset, JSCOPE_FRAME_SAVED, JITSCOPE_X64_##reg, distance                                   \
    }
#define PROLOGUE(offset)                                                                           \
    {                                                                                              \
        offset, JSCOPE_FRAME_PROLOGUE, 0, 0                                                        \
    }
#define RETURN(offset)                                                                             \
    {                                                                                              \
        offset, JSCOPE_FRAME_RETURN, 1, 0                                                          \
    }
#define NOTES(...) ((struct jscope_frame_note[]){__VA_ARGS__})
#define ENCODE(...) encode(NOTES(__VA_ARGS__), sizeof NOTES(__VA_ARGS__) / sizeof *NOTES({0}))

/* The bytes in hex, or why there are none. */
static const char *encode(const struct jscope_frame_note *notes, size_t count)
{
    static const struct jscope_heap heap;
    static const struct jscope_cfi_range range = {0x1000, 1000, 0, 1000};
    static struct jscope_reason text;
    struct jscope_buf unwind = {.heap = &heap};
    struct jscope_cfi_writer writer;
    jscope_cfi_writer_open(&writer, &unwind, jscope_cpu_find(JSCOPE_MACHINE_X64), &range);
    assert_int_equal(jscope_cfi_read_notes(&writer, notes, count, &text), 0);

    struct jitscope_record record = {
        .length = range.length, .unwind = unwind.data, .unwind_size = (uint32_t)unwind.size};
    struct jscope_frames frames;
    struct jscope_frame frame;
    struct jscope_win64_info info;
    assert_true(jscope_frames_open(&frames, &record) && jscope_frames_next(&frames, &frame));
    if (jscope_win64_encode(&info, &frames, &frame, &text) == 0)
        for (size_t i = 0; i < info.size && 2 * i + 2 < sizeof text.text; i++)
            snprintf(text.text + 2 * i, 3, "%02x", info.bytes[i]);
    jscope_buf_free(&unwind);
    return text.text;
}

TEST(each_size_of_allocation)
{
    assert_string_equal(ENCODE(FRAME(4, RSP, 48)), "0104010004420000");
    assert_string_equal(ENCODE(FRAME(7, RSP, 144)), "0107020007011100");
    assert_string_equal(ENCODE(FRAME(7, RSP, 0x80008)), "010703000711000008000000");
}

TEST(pushes_saves_and_a_frame_pointer)
{
    assert_string_equal(ENCODE(PROLOGUE(0), RETURN(20), RETURN(999)), "0104020504030150");
    assert_string_equal(ENCODE(PROLOGUE(0), SAVED(5, RSI, -24)), "010505150564010004030412"
                                                                 "01500000");
    assert_string_equal(ENCODE(FRAME(4, RSP, 48), SAVED(9, XMM0, -32)), "010903000908010004420000");
    assert_string_equal(ENCODE(FRAME(4, RSP, 48), SAVED(9, XMM0, -40)), "010904000909080000000442");
}

#define assert_refused(text, words) assert_non_null(strstr(text, words))

TEST(what_windows_cannot_express)
{
    assert_refused(ENCODE(PROLOGUE(253)), "offset 257: the frame still grows");
    assert_refused(ENCODE(FRAME(4, RSP, 48), FRAME(9, RSP, 56), FRAME(20, RSP, 48), RETURN(90)),
                   "offset 20: the frame changes");
    assert_refused(ENCODE(FRAME(4, RSP, 48), FRAME(20, RSP, 8)), "offset 20: the frame changes");
    assert_refused(ENCODE(PROLOGUE(0), RETURN(9), PROLOGUE(10)), "the frame changes");
    assert_refused(ENCODE(SAVED(4, RBX, -16)), "below the stack pointer");
    assert_refused(ENCODE(PROLOGUE(0), SAVED(9, RBX, -264)), "240 bytes");
    assert_refused(ENCODE(FRAME(3, RAX, 8)), "cannot hold a frame");
    assert_refused(ENCODE(FRAME(3, RSP, 12)), "multiple of 8");
}

TEST(the_longest_prologue_is_refused)
{
    struct jscope_frame_note notes[256 + 16];
    size_t count = 0;
    for (uint32_t i = 0; i < 256; i++)
        notes[count++] = (struct jscope_frame_note)FRAME(i, RSP, 1024 * ((int32_t)i + 1));
    for (uint32_t i = 0; i < 16; i++)
        notes[count++] = (struct jscope_frame_note)SAVED(255, XMM0 + i, -32 - 16 * (int32_t)i);
    assert_refused(encode(notes, count), "too many steps");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_size_of_allocation),
        cmocka_unit_test(pushes_saves_and_a_frame_pointer),
        cmocka_unit_test(what_windows_cannot_express),
        cmocka_unit_test(the_longest_prologue_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
