/* Unwinds stacks that are laid out by hand, so both CPUs are covered on any machine. */
#include "support/check.h"

#include <dwarf.h>
#include <elf.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "unwind/unwind.h"

#define CODE 0x10000 /* function n is at CODE + n * FUNCTION_SIZE */
#define FUNCTION_SIZE 16
#define FUNCTIONS 4
#define STACK 0x7000000
#define AT(function, offset) (CODE + (function)*FUNCTION_SIZE + (offset))

enum {
    X86_FP = 6,
    X86_SP,
    X86_PC,
    ARM_FP = 29,
    ARM_LINK,
    ARM_SP,
    ARM_PC
}; /* perf's numbers */

struct world {
    uint16_t machine;
    struct {
        uint8_t tables[128];
        size_t tables_size;
        const char *bytes;
    } functions[FUNCTIONS];
    uint64_t registers[33], stack[2048];
    size_t stack_words;
    struct unwind_stack result;
};

static uint8_t *put(uint8_t *at, const void *bytes, size_t size)
{
    return (uint8_t *)memcpy(at, bytes, size) + size;
}

static uint8_t *put_word(uint8_t *at, int32_t word)
{
    return put(at, &word, sizeof word);
}

/* One CIE with the rules at a function's entry, and one FDE with the given instructions. */
static void set_tables(struct world *world, size_t function, const uint8_t *rules, size_t size)
{
    static const uint8_t x86[16] = {
        1, 'z', 'R', 0, 1, 0x78, 16, 1, 0x1B, DW_CFA_def_cfa, 7, 8, DW_CFA_offset + 16, 1};
    static const uint8_t arm[16] = {1, 'z', 'R', 0, 1, 0x78, 30, 1, 0x1B, DW_CFA_def_cfa, 31, 0};
    uint8_t *start = world->functions[function].tables;
    uint8_t *at =
        put(put_word(put_word(start, 20), 0), world->machine == EM_X86_64 ? x86 : arm, 16);
    at = put_word(put_word(at, 13 + (int32_t)size), 28);
    at = put_word(put_word(at, -(FUNCTION_SIZE + 32)), FUNCTION_SIZE);
    at = put_word(put(at + 1, rules, size), 0);
    world->functions[function].tables_size = (size_t)(at - start);
}

#define SET_TABLES(world, function, ...)                                                           \
    set_tables(world, function, (const uint8_t[]){__VA_ARGS__},                                    \
               sizeof((const uint8_t[]){__VA_ARGS__}))

static void locate(void *context, uint64_t address, struct unwind_place *place)
{
    struct world *world = context;
    uint64_t number = (address - CODE) / FUNCTION_SIZE;
    if (number >= FUNCTIONS)
        return;
    size_t size = world->functions[number].tables_size;
    *place = (struct unwind_place){.kind = UNWIND_JIT,
                                   .start = AT(number, 0),
                                   .size = FUNCTION_SIZE,
                                   .bytes = (const uint8_t *)world->functions[number].bytes,
                                   .tables = size ? world->functions[number].tables : NULL,
                                   .tables_size = size};
}

/* The second time, the rules come from the cache. */
static void run(struct world *world)
{
    struct unwind_sample sample = {.machine = world->machine,
                                   .abi = 2,
                                   .register_mask = (UINT64_C(1) << 33) - 1,
                                   .registers = world->registers,
                                   .stack = world->stack,
                                   .stack_size = 8 * world->stack_words};
    struct unwinder *unwinder = unwinder_new();
    unwind(unwinder, &sample, locate, world, &world->result);
    size_t count = world->result.count;
    unwind(unwinder, &sample, locate, world, &world->result);
    assert_int_equal(world->result.count, count);
    unwinder_free(unwinder);
}

#define EXPECT(world, reason, ...)                                                                 \
    do {                                                                                           \
        const uint64_t expected[] = {__VA_ARGS__};                                                 \
        run(world);                                                                                \
        assert_int_equal((world)->result.count, COUNT_OF(expected));                               \
        assert_memory_equal((world)->result.addresses, expected, sizeof expected);                 \
        assert_int_equal((world)->result.end, reason);                                             \
    } while (0)

static struct world x86_world(uint64_t pc)
{
    return (struct world){
        .machine = EM_X86_64, .registers = {[X86_SP] = STACK, [X86_PC] = pc}, .stack_words = 16};
}

TEST(packed_functions_each_use_their_own_tables)
{
    struct world world = x86_world(AT(0, 5));
    SET_TABLES(&world, 0, DW_CFA_advance_loc + 4, DW_CFA_def_cfa_offset, 24);
    SET_TABLES(&world, 1, DW_CFA_advance_loc + 1, DW_CFA_def_cfa_offset, 16);
    SET_TABLES(&world, 2, DW_CFA_nop);
    world.stack[2] = AT(1, 16); /* a call that ends a function returns into the next */
    world.stack[4] = AT(2, 5);
    EXPECT(&world, UNWIND_WHOLE, AT(0, 5), AT(1, 15), AT(2, 4));

    world.stack_words = 4;
    EXPECT(&world, UNWIND_STACK_CUT, AT(0, 5), AT(1, 15));
    world.stack_words = 16;
    world.stack[4] = 0x1234;
    EXPECT(&world, UNWIND_BAD_RULES, AT(0, 5), AT(1, 15));
    world.functions[1].tables_size = 0;
    EXPECT(&world, UNWIND_JIT_NO_RULES, AT(0, 5), AT(1, 15));
}

TEST(tables_that_count_from_another_address_are_put_right)
{
    for (int32_t skew = -20; skew <= 20; skew += 20) {
        struct world world = x86_world(AT(0, 5));
        SET_TABLES(&world, 0, DW_CFA_advance_loc + 4, DW_CFA_def_cfa_offset, 24);
        SET_TABLES(&world, 1, DW_CFA_nop);
        (void)put_word(world.functions[0].tables + 32, skew - (FUNCTION_SIZE + 32));
        world.stack[2] = AT(1, 8);
        EXPECT(&world, UNWIND_WHOLE, AT(0, 5), AT(1, 7));
    }
}

TEST(a_frame_pointer_is_right_at_every_instruction)
{
    static const struct {
        uint64_t offset, pushed;
        bool has_frame;
    } steps[] = {{0, 0, false}, {1, 1, false}, {4, 1, true}, {5, 1, true}, {6, 0, false}};
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        struct world world = x86_world(AT(0, steps[i].offset));
        world.functions[0].bytes =
            "\x55\x48\x89\xE5\x90\x5D\xC3........"; /* push, mov, nop, pop, ret */
        SET_TABLES(&world, 2, DW_CFA_nop);
        uint64_t callers_frame = STACK + 8 * 6;
        world.stack[0] = callers_frame;
        world.stack[steps[i].pushed] = AT(1, 8);
        world.stack[7] = AT(2, 8);
        world.registers[X86_FP] = steps[i].has_frame ? STACK : callers_frame;
        EXPECT(&world, UNWIND_WHOLE, AT(0, steps[i].offset), AT(1, 7), AT(2, 7));
    }
}

TEST(expressions_and_popped_registers_are_followed)
{
    struct world world = x86_world(AT(0, 5));
    /* rbp has been popped, though the tables still give its slot. */
    SET_TABLES(&world, 0, DW_CFA_offset + 6, 2);
    /* A realigned frame: the CFA is in memory, at rbp - 8. */
    SET_TABLES(&world, 1, DW_CFA_def_cfa_expression, 3, DW_OP_breg6, 0x78, DW_OP_deref);
    SET_TABLES(&world, 2, DW_CFA_nop);
    world.registers[X86_FP] = STACK + 8 * 4;
    world.stack[0] = AT(1, 8);
    world.stack[3] = STACK + 8 * 10;
    world.stack[9] = AT(2, 8);
    EXPECT(&world, UNWIND_WHOLE, AT(0, 5), AT(1, 7), AT(2, 7));
}

TEST(aarch64_goes_from_the_link_register_through_tables_and_frame_records)
{
    struct world world = {.machine = EM_AARCH64, .stack_words = 16};
    world.registers[ARM_PC] = AT(0, 4);
    world.registers[ARM_SP] = STACK;
    world.registers[ARM_LINK] = AT(1, 8);
    SET_TABLES(&world, 0, DW_CFA_nop);
    SET_TABLES(&world, 1, DW_CFA_def_cfa_offset, 32, DW_CFA_offset + 29, 4, DW_CFA_offset + 30, 3);
    world.stack[0] = STACK + 32;
    world.stack[1] = AT(2, 12) | UINT64_C(0x2A) << 48;        /* signed */
    world.functions[2].bytes = "\xFD\x7B\xBD\xA9..........."; /* stp x29, x30, [sp, #-48]! */
    world.stack[5] = AT(3, 8);
    SET_TABLES(&world, 3, DW_CFA_def_cfa_offset, 16, DW_CFA_offset + 30, 1);
    world.stack[7] = world.stack[9] = 0x1234; /* where a wrong frame size would look */
    EXPECT(&world, UNWIND_WHOLE, AT(0, 4), AT(1, 7), AT(2, 11), AT(3, 7));

    world.functions[0].tables_size = 0;
    world.functions[0].bytes = "\x1F\x20\x03\xD5\x1F\x20\x03\xD5......."; /* a leaf: nop, nop */
    EXPECT(&world, UNWIND_WHOLE, AT(0, 4), AT(1, 7), AT(2, 11), AT(3, 7));
}

TEST(endless_stacks_end)
{
    struct world world = x86_world(AT(0, 5));
    SET_TABLES(&world, 0, DW_CFA_nop);
    world.stack_words = COUNT_OF(world.stack);
    for (size_t i = 0; i < world.stack_words; i++)
        world.stack[i] = AT(0, 5);
    run(&world);
    assert_int_equal(world.result.count, UNWIND_DEPTH_MAX);
    assert_int_equal(world.result.end, UNWIND_TOO_DEEP);

    world.functions[0].tables_size = 0;
    world.registers[X86_FP] = world.stack[0] = STACK; /* a frame that is its own caller */
    EXPECT(&world, UNWIND_JIT_NO_RULES, AT(0, 5), AT(0, 4));
    world.machine = EM_RISCV;
    run(&world);
    assert_int_equal(world.result.count, 0);
    assert_int_equal(world.result.end, UNWIND_NO_REGISTERS);
}

TEST(damaged_tables_still_give_the_sampled_frame)
{
    unsigned seed = 1;
    for (unsigned round = 0; round < 5000; round++) {
        struct world world = x86_world(AT(0, 5));
        SET_TABLES(&world, 0, DW_CFA_remember_state, DW_CFA_def_cfa_expression, 4, DW_OP_breg7, 8,
                   DW_OP_lit8, DW_OP_plus, DW_CFA_offset + 6, 2);
        world.stack[1] = AT(0, 5);
        for (unsigned i = 0; i <= round % 3; i++)
            world.functions[0].tables[(size_t)rand_r(&seed) % world.functions[0].tables_size] =
                (uint8_t)rand_r(&seed);
        run(&world);
        assert_true(world.result.count > 0);
        assert_int_equal(world.result.addresses[0], AT(0, 5));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(packed_functions_each_use_their_own_tables),
        cmocka_unit_test(tables_that_count_from_another_address_are_put_right),
        cmocka_unit_test(a_frame_pointer_is_right_at_every_instruction),
        cmocka_unit_test(expressions_and_popped_registers_are_followed),
        cmocka_unit_test(aarch64_goes_from_the_link_register_through_tables_and_frame_records),
        cmocka_unit_test(endless_stacks_end),
        cmocka_unit_test(damaged_tables_still_give_the_sampled_frame),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
