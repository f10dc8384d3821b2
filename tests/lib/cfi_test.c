/* Frame notes and ready-made tables, for both CPUs. Results are compared as text, in which a frame
 * is [offset+length] and a rule is offset:type/register/value. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "debuginfo/cfi_state.h"
#include "debuginfo/eh_write.h"
#include "support/check.h"

#define X64 JSCOPE_MACHINE_X64
#define A64 JSCOPE_MACHINE_A64
#define CODE 0x10000u
#define COUNT(array) (sizeof(array) / sizeof *(array))
#define BYTES(text) text, sizeof(text) - 1

static const struct jscope_heap heap;
static const struct jscope_cfi_range whole = {CODE, 32, 0, 32};
static struct jscope_buf unwind = {.heap = &heap}, table = {.heap = &heap};
static struct jscope_reason reason;

static struct jitscope_record record_at(uint64_t start)
{
    return (struct jitscope_record){
        .start = start, .length = 32, .unwind = unwind.data, .unwind_size = (uint32_t)unwind.size};
}

static const char *result(int error)
{
    static const char *const types[] = {"same",     "lost", "saved",         "equals",
                                        "moved",    "at",   "computed",      "cfa",
                                        "cfa-expr", "args", "toggle-signing"};
    static char text[1024];
    if (error) {
        assert_int_equal(error, -EBADMSG);
        assert_int_equal(unwind.size, 0);
        return reason.text;
    }
    struct jitscope_record record = record_at(CODE);
    struct jscope_frames frames;
    struct jscope_frame frame;
    struct jscope_rule rule;
    char *end = text;
    *end = '\0';
    jscope_frames_open(&frames, &record);
    while (jscope_frames_next(&frames, &frame)) {
        end += sprintf(end, "[%u+%u]", frame.offset, frame.length);
        while (jscope_frames_next_rule(&frames, &rule))
            end +=
                sprintf(end, " %u:%s/%u/%d", rule.offset, types[rule.type], rule.reg, rule.value);
    }
    return text;
}

/* Converts the code before the range first, as the library would. */
static const char *convert(uint32_t machine, struct jscope_cfi_source source,
                           struct jscope_cfi_range range)
{
    const struct jscope_cpu *cpu = jscope_cpu_find(machine);
    struct jscope_cfi_range before = {range.code_start, range.code_length, 0, range.offset};
    struct jscope_cfi_cache cache;
    jscope_cfi_cache_init(&cache, &heap);
    if (before.length)
        assert_int_equal(jscope_cfi_convert(&unwind, cpu, &cache, &source, &before, &reason), 0);
    jscope_buf_clear(&unwind);
    int error = jscope_cfi_convert(&unwind, cpu, &cache, &source, &range, &reason);
    jscope_cfi_cache_free(&cache);
    return result(error);
}

static const char *from_notes(uint32_t machine, struct jscope_cfi_range range,
                              const struct jscope_frame_note *notes, size_t count)
{
    return convert(machine, (struct jscope_cfi_source){.notes = notes, .note_count = count}, range);
}

/* Reads a copy of exactly that size, so that a sanitizer sees any read beyond it. */
static const char *from_table_at(struct jscope_cfi_range range, size_t size, uint64_t address)
{
    void *copy = memcpy(malloc(size ? size : 1), table.data, size);
    struct jscope_cfi_source source = {.eh_frame = copy,
                                       .eh_frame_size = size,
                                       .eh_frame_shift = address ? address - (uintptr_t)copy : 0};
    const char *text = convert(X64, source, range);
    free(copy);
    return text;
}

static const char *from_table(struct jscope_cfi_range range, size_t size)
{
    return from_table_at(range, size, 0);
}

static void assert_says(const char *text, const char *part)
{
    if (!strstr(text, part))
        fail_msg("\"%s\" lacks \"%s\"", text, part);
}

static void start_table(const char *cie, size_t size)
{
    jscope_buf_clear(&table);
    jscope_buf_put_u32(&table, (uint32_t)size + 4);
    jscope_buf_put_u32(&table, 0);
    jscope_buf_put(&table, cie, size);
}

#define PLAIN_CIE BYTES("\1\0\1\x78\x10\x0c\7\x08\x90\1")

static void put_fde(uint64_t start, uint64_t length, const char *program, size_t size)
{
    jscope_buf_put_u32(&table, (uint32_t)size + 20);
    jscope_buf_put_u32(&table, (uint32_t)table.size);
    jscope_buf_put_u64(&table, start);
    jscope_buf_put_u64(&table, length);
    jscope_buf_put(&table, program, size);
}

TEST(the_usual_prologue_and_a_return)
{
    const struct jscope_frame_note notes[] = {{0, JSCOPE_FRAME_PROLOGUE, 0, 0},
                                              {12, JSCOPE_FRAME_RETURN, 4, 0}};
    assert_string_equal(from_notes(X64, whole, notes, 2),
                        "[0+32] 1:cfa/7/16 1:saved/6/-16 4:cfa/6/16 12:cfa/7/8 12:same/6/0 "
                        "16:cfa/6/16 16:saved/6/-16");
    assert_string_equal(from_notes(A64, whole, notes, 2),
                        "[0+32] 4:cfa/31/16 4:saved/29/-16 4:saved/30/-8 8:cfa/29/16 12:cfa/31/0 "
                        "12:same/29/0 12:same/30/0 16:cfa/29/16 16:saved/29/-16 16:saved/30/-8");
}

TEST(returns_in_a_row_resume_the_state_before_them)
{
    const struct jscope_frame_note notes[] = {{4, JSCOPE_FRAME_ADDRESS, 7, 48},
                                              {8, JSCOPE_FRAME_ADDRESS, 7, 8},
                                              {8, JSCOPE_FRAME_RETURN, 1, 0},
                                              {9, JSCOPE_FRAME_RETURN, 5, 0}};
    assert_string_equal(from_notes(X64, whole, notes, 4),
                        "[0+32] 4:cfa/7/48 8:cfa/7/8 14:cfa/7/48");
}

TEST(a_range_starts_with_the_state_that_holds_there)
{
    const struct jscope_frame_note notes[] = {{0, JSCOPE_FRAME_PROLOGUE, 0, 0},
                                              {10, JSCOPE_FRAME_SAVED, 3, -24},
                                              {20, JSCOPE_FRAME_SAVED, 3, 0}};
    assert_string_equal(from_notes(X64, (struct jscope_cfi_range){CODE, 32, 8, 8}, notes, 3),
                        "[0+8] 0:cfa/6/16 0:saved/6/-16 2:saved/3/-24");
}

TEST(malformed_notes_are_refused)
{
    const struct jscope_frame_note notes[] = {
        {4, JSCOPE_FRAME_ADDRESS, 16, 8},  {4, JSCOPE_FRAME_ADDRESS, 7, 0},
        {4, JSCOPE_FRAME_SAVED, 33, -16},  {4, JSCOPE_FRAME_SAVED, 16, -16},
        {4, JSCOPE_FRAME_SAVED, 7, -16},   {4, JSCOPE_FRAME_SAVED, 3, 16},
        {4, JSCOPE_FRAME_SAVED, 3, -20},   {4, JSCOPE_FRAME_SAVED, 3, -8},
        {30, JSCOPE_FRAME_PROLOGUE, 0, 0}, {30, JSCOPE_FRAME_RETURN, 3, 0},
        {30, JSCOPE_FRAME_RETURN, 0, 0},   {4, 99, 0, 0},
    };
    for (size_t i = 0; i < COUNT(notes); i++)
        assert_says(from_notes(X64, whole, &notes[i], 1), "the frame note at offset");
}

static const char every_instruction[] =
    "\x41\x0e\x10\x86\x02"                  /* 1: rsp + 16, and rbp is saved */
    "\x02\x01\x0a\x0d\x06\x11\x03\x7f"      /* 2: remember; rbp + 16; rbx is at +8 */
    "\x03\x01\x00\x0b\x2e\x20\x09\x0c\x00"  /* 3: recall; 32 bytes of arguments; r12 is in rax */
    "\x04\x01\0\0\0\xc6\x12\x06\x02"        /* 4: restore rbp; rbp - 16 */
    "\x01\x05\0\1\0\0\0\0\0"                /* 5, as an address: */
    "\x14\x0d\x01\x07\x0e\x05\x31\x01"      /* r13 equals -8; r14 is lost; the flags are saved */
    "\x41\x0f\x03\x76\x78\x06"              /* 6: an expression for the frame address */
    "\x10\x03\x02\x76\x70\x16\x0f\x01\x31"; /* and for rbx and r15 */

TEST(a_table_is_read_and_written_back)
{
    const char *expected = "[0+32] 1:cfa/7/16 1:saved/6/-16 2:cfa/6/16 2:saved/3/8 3:cfa/7/16 "
                           "3:same/3/0 3:moved/12/0 3:args/0/32 4:cfa/6/-16 4:same/6/0 "
                           "5:equals/13/-8 5:lost/14/0 6:cfa-expr/0/0 6:at/3/0 6:computed/15/0";
    start_table(PLAIN_CIE);
    put_fde(CODE, 32, BYTES(every_instruction));
    assert_string_equal(from_table(whole, table.size), expected);

    struct jitscope_record record = record_at(CODE);
    jscope_buf_clear(&table);
    assert_int_equal(jscope_eh_write(&table, &record, JSCOPE_EH_UNWINDER), 1);
    assert_string_equal(from_table(whole, table.size), expected);
    for (size_t size = 0; size < table.size; size++)
        assert_says(from_table(whole, size), ".eh_frame");
}

TEST(a_range_of_a_table_starts_with_every_kind_of_rule)
{
    start_table(PLAIN_CIE);
    put_fde(CODE, 32, BYTES(every_instruction));
    assert_string_equal(from_table((struct jscope_cfi_range){CODE, 32, 4, 8}, table.size),
                        "[0+8] 0:cfa/6/-16 0:moved/12/0 0:args/0/32 1:equals/13/-8 1:lost/14/0 "
                        "2:cfa-expr/0/0 2:at/3/0 2:computed/15/0");
}

TEST(a_copy_is_read_as_at_the_address_that_it_was_made_for)
{
    start_table(PLAIN_CIE);
    put_fde(CODE, 32, BYTES("\x41\x0e\x10"));
    from_table(whole, table.size);
    struct jitscope_record record = record_at(CODE);
    jscope_buf_clear(&table);
    jscope_eh_write(&table, &record, JSCOPE_EH_PERF); /* as if it lay right after the code */
    assert_says(from_table(whole, table.size), "no FDE for this code");
    assert_string_equal(from_table_at(whole, table.size, (uint64_t)CODE + 32), "[0+32] 1:cfa/7/16");
}

TEST(only_the_codes_own_fdes_are_taken_from_a_module)
{
    start_table(PLAIN_CIE);
    put_fde(CODE + 32, 16, BYTES("\x3f"));
    put_fde(CODE + 16, 16, BYTES("\x41\x0e\x20"));
    put_fde(CODE - 16, 16, BYTES(""));
    put_fde(CODE, 8, BYTES("\x42\x0e\x10"));
    assert_string_equal(from_table(whole, table.size), "[0+8] 2:cfa/7/16[16+16] 1:cfa/7/32");
    struct jscope_cfi_range between = {CODE, 32, 8, 8}, elsewhere = {CODE + 64, 32, 0, 32};
    assert_string_equal(from_table(between, table.size), "");
    assert_says(from_table(elsewhere, table.size), "no FDE for this code");
    assert_string_equal(from_table((struct jscope_cfi_range){CODE, 30, 0, 30}, table.size),
                        "[0+8] 2:cfa/7/16[16+14] 1:cfa/7/32");
    put_fde(CODE + 4, 8, BYTES(""));
    assert_says(from_table(whole, table.size), "overlaps");
    table.size -= 24;
    put_fde(CODE - 32, 33, BYTES("")); /* not the nearest below the code */
    assert_says(from_table(whole, table.size), "overlaps");
}

TEST(the_fde_of_a_whole_block_is_clipped_to_each_function)
{
    start_table(PLAIN_CIE);
    /* rsp + 16 from byte 4 on, rsp + 32 from 20, rsp + 8 from 40, and a fault at 60 */
    put_fde(CODE - 16, 1u << 20, BYTES("\x44\x0e\x10\x50\x0e\x20\x54\x0e\x08\x54\x3f"));
    assert_string_equal(from_table((struct jscope_cfi_range){CODE - 24, 16, 0, 16}, table.size),
                        "[8+8] 4:cfa/7/16");
    assert_string_equal(from_table(whole, table.size), "[0+32] 0:cfa/7/16 4:cfa/7/32 24:cfa/7/8");
    assert_string_equal(from_table((struct jscope_cfi_range){CODE, 32, 8, 24}, table.size),
                        "[0+24] 0:cfa/7/32 16:cfa/7/8");
    assert_says(from_table((struct jscope_cfi_range){CODE + 64, 32, 0, 32}, table.size), "unknown");
}

struct fault {
    const char *bytes;
    size_t size;
    const char *words;
};

TEST(malformed_programs_are_refused)
{
    const struct fault faults[] = {
        {BYTES("\x3f"), "unknown instruction"},
        {BYTES("\x2d"), "unknown instruction"},
        {BYTES("\x61"), "outside its code"},
        {BYTES("\x0b"), "did not remember"},
        {BYTES("\x0a\x0a\x0a\x0a\x0a\x0a\x0a"), "more than 6"},
        {BYTES("\x0c\x20\x08"), "not a general one"},
        {BYTES("\x05\x7f\x01"), "this CPU lacks"},
        {BYTES("\x09\x11\x00"), "vector register"},
        {BYTES("\x08\x10"), "return address"},
        {BYTES("\x0e\x80"), "cut short"},
        {BYTES("\x0e\x80\x80\x80\x80\x10"), "2 GiB"},
        {BYTES("\x0e\x80\x80\x80\x80\x80\x80\x80\x80\x80\x80\x80"), "64 bits"},
        {BYTES("\x0f\x01\x30\x0e\x08"), "half of a frame address"},
        {BYTES("\x0f\x00"), "is empty"},
        {BYTES("\x0f\x80\x02"), "255 bytes"},
        {BYTES("\x0f\x01\x06"), "over or dry"},
        {BYTES("\x0f\x02\x30\x13"), "no result"},
        {BYTES("\x0f\x03\x2f\xfd\xff"), "branches"},
        {BYTES("\x0f\x03\x30\x94\x03"), "impossible operand"},
        {BYTES("\x0f\x03\x30\x15\x01"), "impossible operand"},
        {BYTES("\x0f\x03\x92\x40\x00"), "impossible operand"},
    };
    for (size_t i = 0; i < COUNT(faults); i++) {
        start_table(PLAIN_CIE);
        put_fde(CODE, 32, faults[i].bytes, faults[i].size);
        assert_says(from_table(whole, table.size), faults[i].words);
    }
}

TEST(malformed_cies_are_refused)
{
    const struct fault faults[] = {
        {BYTES("\2\0\1\x78\x10"), "version"},
        {BYTES("\1eh\0\1\x78\x10"), "augmentation"},
        {BYTES("\1zX\0\1\x78\x10\0"), "augmentation"},
        {BYTES("\1\0\0\x78\x10"), "alignment"},
        {BYTES("\1\0\4\x78\x1e"), "another CPU"},
        {BYTES("\1zR\0\1\x78\x10\1\x3b"), "neither absolute"},
        {BYTES("\1zR\0\1\x78\x10\1\x80"), "indirect"},
        {BYTES("\1\0\1\x78\x10\x90\1"), "define the frame address"},
        {BYTES("\1\0\1\x7f\x10\x90\1"), "multiple of 4"},
    };
    for (size_t i = 0; i < COUNT(faults); i++) {
        start_table(faults[i].bytes, faults[i].size);
        put_fde(CODE, 32, BYTES(""));
        assert_says(from_table(whole, table.size), faults[i].words);
    }
}

TEST(an_lsda_inside_the_code_moves_with_it)
{
    start_table(BYTES("\1zPLS\0\1\x78\x10\6\x83\x78\x56\x34\x12\3\x0c\7\x08\x90\1"));
    put_fde(CODE, 24, BYTES("\4\x18\0\1\0"));
    assert_says(from_table((struct jscope_cfi_range){CODE, 32, 0, 8}, table.size), "RANGES_AS_IR");
    assert_says(from_table((struct jscope_cfi_range){CODE + 8, 32, 0, 32}, table.size), "LSDA");
    struct jscope_frame frame; /* in a range that does not hold the LSDA */
    assert_string_equal(from_table((struct jscope_cfi_range){CODE, 32, 0, 24}, table.size),
                        "[0+24]");
    memcpy(&frame, unwind.data + sizeof(struct jscope_frames_header), sizeof frame);
    assert_int_equal(frame.lsda, CODE + 24);
    assert_string_equal(from_table(whole, table.size), "[0+24]");

    struct jitscope_record moved = record_at(0x50000);
    jscope_buf_clear(&table);
    jscope_eh_write(&table, &moved, JSCOPE_EH_UNWINDER);
    assert_memory_equal(table.data + 9, "zPLRS\0\1\x7c\x10\x0b\x80\x78\x56\x34\x12\0\0\0\0", 19);
    assert_memory_equal(jscope_eh_next_fde(table.data, NULL) + 24, "\x08\x18\0\5\0\0\0\0\0", 9);
}

static int32_t field(size_t at)
{
    int32_t value;
    memcpy(&value, table.data + at, sizeof value);
    return value;
}

TEST(the_jitdump_header_finds_each_fde)
{
    start_table(PLAIN_CIE);
    put_fde(CODE, 8, BYTES(""));
    put_fde(CODE + 16, 16, BYTES(""));
    from_table(whole, table.size);
    struct jitscope_record record = record_at(CODE);
    record.length = 35; /* perf takes the table to be at 40 */
    jscope_buf_clear(&table);
    assert_int_equal(jscope_cfi_put_jitdump(&table, &record), 28);

    size_t header = table.size - 28;
    assert_memory_equal(table.data + header, "\1\x1b\3\x3b", 4);
    assert_int_equal((int32_t)header + 4 + field(header + 4), 0);
    assert_int_equal(field(header + 8), 2);
    for (size_t i = 0; i < 2; i++) {
        int32_t fde = (int32_t)header + field(header + 16 + 8 * i);
        assert_int_equal(40 + (int32_t)header + field(header + 12 + 8 * i), 16 * i);
        assert_int_equal(40 + fde + 8 + field((size_t)fde + 8), 16 * i);
    }
}

TEST(damaged_unwind_bytes_do_no_harm)
{
    start_table(PLAIN_CIE);
    put_fde(CODE, 32, BYTES(every_instruction));
    from_table(whole, table.size);
    for (size_t bit = 0; bit < 8 * unwind.size; bit++) {
        struct jitscope_record record = record_at(CODE);
        unwind.data[bit / 8] ^= (unsigned char)(1u << bit % 8);
        jscope_buf_clear(&table);
        assert_in_range(jscope_cfi_put_jitdump(&table, &record), 12, 20);
        unwind.data[bit / 8] ^= (unsigned char)(1u << bit % 8);
    }
}

TEST(only_debuggers_hear_of_saved_xmm_registers)
{
    const struct jscope_frame_note note = {4, JSCOPE_FRAME_SAVED, JITSCOPE_X64_XMM0 + 6, -32};
    for (int reader = JSCOPE_EH_DEBUGGER; reader <= JSCOPE_EH_UNWINDER; reader++) {
        from_notes(X64, whole, &note, 1);
        struct jitscope_record record = record_at(CODE);
        jscope_buf_clear(&table);
        jscope_eh_write(&table, &record, (enum jscope_eh_reader)reader);
        assert_string_equal(from_table(whole, table.size),
                            reader == JSCOPE_EH_DEBUGGER ? "[0+32] 4:saved/23/-32" : "[0+32]");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_usual_prologue_and_a_return),
        cmocka_unit_test(returns_in_a_row_resume_the_state_before_them),
        cmocka_unit_test(a_range_starts_with_the_state_that_holds_there),
        cmocka_unit_test(malformed_notes_are_refused),
        cmocka_unit_test(a_table_is_read_and_written_back),
        cmocka_unit_test(a_range_of_a_table_starts_with_every_kind_of_rule),
        cmocka_unit_test(a_copy_is_read_as_at_the_address_that_it_was_made_for),
        cmocka_unit_test(only_the_codes_own_fdes_are_taken_from_a_module),
        cmocka_unit_test(the_fde_of_a_whole_block_is_clipped_to_each_function),
        cmocka_unit_test(malformed_programs_are_refused),
        cmocka_unit_test(malformed_cies_are_refused),
        cmocka_unit_test(an_lsda_inside_the_code_moves_with_it),
        cmocka_unit_test(the_jitdump_header_finds_each_fde),
        cmocka_unit_test(damaged_unwind_bytes_do_no_harm),
        cmocka_unit_test(only_debuggers_hear_of_saved_xmm_registers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
