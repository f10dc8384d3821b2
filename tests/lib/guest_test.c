/* Guest stacks, as the host itself reads them. */
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "base/map.h"
#include "format/guest.h"
#include "support/check.h"
#include "support/world.h"

#define AT(type, field) ((int32_t)offsetof(struct type, field))
#define LOAD(type, field)                                                                          \
    {                                                                                              \
        .count = 1, .offsets = { AT(type, field) }                                                 \
    }
#define FLAG(bit)                                                                                  \
    {                                                                                              \
        .count = 1, .width = 2, .mask = (bit), .offsets = { AT(frame, flags) }                     \
    }

enum {
    NATIVE = 1,
    COMPILED = 2,
    DEPTH = 4
};

struct closure {
    uint64_t header;
    const char *function;
};

struct frame {
    struct frame *caller;
    struct closure *closure;
    const char *pc;
    uint16_t flags;
    uint8_t index;
};

struct stack {
    struct frame *top, *base;
    struct stack *resumer;
    uint32_t count;
    struct frame frames[DEPTH];
};

static struct world world;
static const char bytecode[DEPTH][16];
static struct closure closures[DEPTH];
static struct stack stack, other, *running;

static struct jitscope_guest list_guest(void)
{
    return (struct jitscope_guest){
        .size = sizeof(struct jitscope_guest),
        .stack = {.count = 1},
        .top = LOAD(stack, top),
        .resumer = LOAD(stack, resumer),
        .next = LOAD(frame, caller),
        .function = {.count = 2, .offsets = {AT(frame, closure), AT(closure, function)}},
        .position = {.count = 1, .offsets = {AT(frame, pc), -1}},
        .native = FLAG(NATIVE),
        .compiled = FLAG(COMPILED)};
}

static struct jitscope_guest array_guest(void)
{
    struct jitscope_guest guest = list_guest();
    guest.next = (struct jitscope_path){.offsets = {-(int32_t)sizeof(struct frame)}};
    guest.end = (struct jitscope_path){
        .count = 1, .offsets = {AT(stack, base), -(int32_t)sizeof(struct frame)}};
    return guest;
}

/* Function n is named by the nth letter, and has line 10n + 1 and then 10n + 2. */
static struct jitscope_guest_function function_of(uint32_t n)
{
    static const char *const names[] = {"a", "b", "c", "d"};
    static struct jitscope_guest_line lines[2];
    lines[0] = (struct jitscope_guest_line){0, 10 * n + 1};
    lines[1] = (struct jitscope_guest_line){4, 10 * n + 2};
    return (struct jitscope_guest_function){.size = sizeof(struct jitscope_guest_function),
                                            .id = (uintptr_t)bytecode[n],
                                            .start = (uintptr_t)bytecode[n],
                                            .length = 8,
                                            .name = names[n],
                                            .file = "x.toy",
                                            .lines = lines,
                                            .line_count = 2};
}

static void fill(struct stack *to, uint32_t count)
{
    *to = (struct stack){.top = &to->frames[count - 1], .base = to->frames, .count = count};
    for (uint32_t i = 0; i < count; i++) {
        closures[i].function = bytecode[i];
        to->frames[i] = (struct frame){i ? &to->frames[i - 1] : NULL, &closures[i],
                                       bytecode[i] + 4 + i % 2, 0, (uint8_t)(4 * (i % 2))};
    }
}

static int start(struct jitscope_guest guest)
{
    int error = jitscope_guest_declare(world.scope, &guest);
    for (uint32_t i = 0; i < DEPTH && !error; i++) {
        struct jitscope_guest_function function = function_of(i);
        error = jitscope_guest_add(world.scope, &function);
    }
    fill(&stack, DEPTH);
    running = &stack;
    return error ? error : jitscope_guest_thread(world.scope, &running);
}

static const char *frames(void)
{
    static char text[256];
    struct jitscope_frame found[16];
    int count = jitscope_guest_stack(world.scope, found, 16), length = 0;
    text[0] = '\0';
    for (int i = 0; i < count; i++)
        length += snprintf(text + length, sizeof text - (size_t)length, "%s%s:%u", i ? " " : "",
                           found[i].name, (unsigned)found[i].line);
    return count < 0 ? "none" : text;
}

TEST(a_list_gives_names_files_and_lines)
{
    struct jitscope_frame found[2];
    assert_string_equal(frames(), "none");
    assert_int_equal(start(list_guest()), 0);
    assert_string_equal(frames(), "d:32 c:21 b:12 a:1");
    assert_int_equal(jitscope_guest_stack(world.scope, found, 2), 2);
    assert_string_equal(found[1].file, "x.toy");
    assert_int_equal(jitscope_guest_stack(world.scope, NULL, 2), -EINVAL);

    stack.frames[3].pc = bytecode[3] + 9;
    stack.frames[2].flags = NATIVE;
    stack.frames[1].pc = bytecode[1];
    assert_string_equal(frames(), "d:0 b:11 a:1");
}

TEST(an_array_ends_at_its_base)
{
    assert_int_equal(start(array_guest()), 0);
    assert_string_equal(frames(), "d:32 c:21 b:12 a:1");
    stack.base = &stack.frames[2];
    assert_string_equal(frames(), "d:32 c:21");
    stack.top = stack.frames; /* below the base */
    assert_string_equal(frames(), "");
    stack.top = (struct frame *)&stack.frames[3].closure;
    assert_string_equal(frames(), "");
}

TEST(the_top_may_be_a_count_and_a_position_an_index)
{
    struct jitscope_guest guest = array_guest();
    guest.top = (struct jitscope_path){.count = 1, .width = 4, .offsets = {AT(stack, count)}};
    guest.position = (struct jitscope_path){.count = 1, .width = 1, .offsets = {AT(frame, index)}};
    assert_int_equal(start(guest), 0);
    struct jitscope_guest_function function = function_of(1);
    function.start = 0;
    assert_int_equal(jitscope_guest_add(world.scope, &function), 0);
    stack.count = 2;
    assert_string_equal(frames(), "b:12 a:0");
    stack.count = 0;
    assert_string_equal(frames(), "");
}

TEST(a_coroutine_goes_on_into_its_resumer)
{
    assert_int_equal(start(list_guest()), 0);
    fill(&other, 2);
    running = &other;
    assert_string_equal(frames(), "b:12 a:1");
    other.resumer = &stack;
    assert_string_equal(frames(), "b:12 a:1 d:32 c:21 b:12 a:1");
    running = NULL;
    assert_string_equal(frames(), "");
}

TEST(a_position_that_may_be_stale_gives_no_line)
{
    struct jitscope_guest guest = list_guest();
    guest.flags = JITSCOPE_GUEST_LAZY;
    assert_int_equal(start(guest), 0);
    assert_string_equal(frames(), "d:0 c:21 b:12 a:1");
    stack.frames[3].flags = NATIVE;
    assert_string_equal(frames(), "c:21 b:12 a:1");
}

TEST(a_broken_chain_ends_the_walk)
{
    assert_int_equal(start(list_guest()), 0);
    errno = EDOM;
    stack.frames[3].closure = NULL; /* half built */
    assert_string_equal(frames(), "c:21 b:12 a:1");
    stack.frames[1].closure = (struct closure *)8;
    assert_string_equal(frames(), "c:21");
    fill(&stack, DEPTH);
    stack.frames[2].caller = (struct frame *)8;
    assert_string_equal(frames(), "d:32 c:21");
    stack.frames[2].caller = &stack.frames[2];
    assert_string_equal(frames(), "d:32 c:21");
    stack.top = NULL;
    stack.resumer = &stack;
    assert_string_equal(frames(), "");
    running = (struct stack *)8;
    assert_string_equal(frames(), "");
    assert_int_equal(errno, EDOM);
}

static bool read_directly(void *unused, uint64_t address, void *into, size_t size)
{
    (void)unused;
    return address > 4096 && memcpy(into, (const void *)(uintptr_t)address, size);
}

TEST(the_first_frame_and_each_caller_of_native_code_start_a_run)
{
    struct jitscope_guest guest = list_guest();
    struct jscope_guest_walk walk = {.guest = &guest, .read = read_directly};
    struct jscope_guest_frame frame;
    assert_int_equal(start(guest), 0);
    stack.frames[3].closure = NULL;
    stack.frames[1].flags = NATIVE;
    jscope_guest_walk_begin(&walk, (uintptr_t)&running);
    for (int i = 0; i < 2; i++)
        assert_true(jscope_guest_walk_next(&walk, &frame) && frame.starts_run);
    assert_true(!jscope_guest_walk_next(&walk, &frame) && !walk.is_broken);
}

static void *read_on_another_thread(void *text)
{
    struct stack *own = &other;
    fill(own, 1);
    bool had_none = strcmp(frames(), "none") == 0;
    jitscope_guest_thread(world.scope, &own);
    snprintf(text, 32, "%.31s", had_none ? frames() : "another's");
    jitscope_guest_thread(world.scope, NULL);
    return NULL;
}

TEST(each_thread_has_its_own_root)
{
    char text[32];
    pthread_t thread;
    assert_int_equal(start(list_guest()), 0);
    assert_int_equal(pthread_create(&thread, NULL, read_on_another_thread, text), 0);
    assert_int_equal(pthread_join(thread, NULL), 0);
    assert_string_equal(text, "a:1");
    assert_string_equal(frames(), "d:32 c:21 b:12 a:1");
    assert_int_equal(jitscope_guest_thread(world.scope, NULL), 0);
    assert_string_equal(frames(), "none");
}

TEST(functions_are_replaced_and_removed_without_growth)
{
    assert_int_equal(jitscope_guest_remove(world.scope, 1), 0);
    assert_int_equal(start(list_guest()), 0);
    size_t before = world.heap.live_bytes;
    struct jitscope_guest_function function = function_of(2);
    function.name = "e";
    for (int i = 0; i < 1000; i++)
        assert_int_equal(jitscope_guest_add(world.scope, &function), 0);
    assert_int_equal(world.heap.live_bytes, before);
    assert_int_equal(jitscope_guest_remove(world.scope, (uintptr_t)bytecode[1]), 0);
    assert_string_equal(frames(), "d:32 e:21 :0 a:1");
}

static void *replace_functions(void *done)
{
    struct jitscope_guest_function function = function_of(2);
    for (uint64_t i = 1; i <= 20000; i++) {
        function.id = i % 2 ? (uintptr_t)bytecode[2] : i % 1000 + 1; /* so that the table grows */
        jitscope_guest_add(world.scope, &function);
    }
    *(atomic_bool *)done = true;
    return NULL;
}

TEST(a_stack_may_be_read_while_its_functions_are_replaced)
{
    atomic_bool done = false;
    pthread_t thread;
    size_t wrong = 0;
    assert_int_equal(start(list_guest()), 0);
    assert_int_equal(pthread_create(&thread, NULL, replace_functions, (void *)&done), 0);
    while (!done) {
        const char *text = frames();
        wrong += strcmp(text, "d:32 c:21 b:12 a:1") != 0 && strcmp(text, "d:32 :0 b:12 a:1") != 0;
    }
    assert_int_equal(pthread_join(thread, NULL), 0);
    assert_int_equal(wrong, 0);
}

static void refuse_guest(struct jitscope_guest guest, const char *message)
{
    assert_int_equal(jitscope_guest_declare(world.scope, &guest), -EINVAL);
    assert_non_null(strstr(world.log, message));
}

TEST(a_bad_declaration_is_refused_with_its_fault)
{
    struct jitscope_guest guest = list_guest();
    guest.entry.offsets[1] = 8;
    refuse_guest(guest, "does not match its offsets");
    guest = list_guest();
    guest.top.width = 3;
    refuse_guest(guest, "bad width");
    guest.top.width = 4;
    refuse_guest(guest, "only an array's");
    guest.function = (struct jitscope_path){0};
    refuse_guest(guest, "each need a load");
    guest.flags = 2;
    refuse_guest(guest, "unknown flag");
    guest = array_guest();
    guest.end = (struct jitscope_path){0};
    refuse_guest(guest, "needs an `end`");
    guest.size = 0;
    refuse_guest(guest, "its sizeof");
    assert_int_equal(start(list_guest()), 0);
    assert_int_equal(start(array_guest()), -EEXIST);
}

TEST(a_bad_function_is_refused_and_the_old_one_is_gone)
{
    static const struct jitscope_guest_line backwards[] = {{4, 1}, {0, 2}};
    assert_int_equal(start(list_guest()), 0);
    struct jitscope_guest_function function = function_of(0);
    function.lines = backwards;
    assert_int_equal(jitscope_guest_add(world.scope, &function), -EINVAL);
    function = function_of(1);
    function.line_count = JITSCOPE_MAX_NOTES + 1;
    assert_int_equal(jitscope_guest_add(world.scope, &function), -E2BIG);
    assert_int_equal(jitscope_guest_add(world.scope, NULL), -EINVAL);
    assert_string_equal(frames(), "d:32 c:21 :0 :0");
}

TEST(a_null_scope_ignores_every_call)
{
    assert_int_equal(jitscope_guest_declare(NULL, NULL), 0);
    assert_int_equal(jitscope_guest_thread(NULL, NULL), 0);
    assert_int_equal(jitscope_guest_add(NULL, NULL), 0);
    assert_int_equal(jitscope_guest_remove(NULL, 1), 0);
    assert_int_equal(jitscope_guest_stack(NULL, NULL, 0), -ENOENT);
}

TEST(any_allocation_may_fail)
{
    for (size_t nth = 1;; nth++) {
        world = (struct world){0};
        assert_int_equal(world_open(&world), 0);
        world.heap.fail_at = world.heap.calls + nth;
        int error = start(list_guest());
        assert_int_equal(error, world.heap.tripped ? -ENOMEM : 0);
        assert_string_equal(frames(), error ? "none" : "d:32 c:21 b:12 a:1");
        assert_int_equal(world_close(&world), 0);
        if (!error)
            break;
    }
}

TEST(the_layout_is_that_of_version_1)
{
    assert_int_equal(JSCOPE_GUEST_VERSION, 1);
    assert_int_equal(sizeof(struct jitscope_path), 40);
    assert_int_equal(offsetof(struct jitscope_guest, compiled), 384);
    assert_int_equal(offsetof(struct jscope_live_guest, declared), 56);
    assert_int_equal(sizeof(struct jscope_live_guest), 480);
    assert_int_equal(sizeof(struct jscope_guest_record), 56);
    assert_int_equal(offsetof(struct jscope_live_annex, guest), 8);
    assert_true(jscope_map_hash(0x123456789abcdef0) == 0x1b2b9f809df);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORLD_TEST(a_list_gives_names_files_and_lines),
        WORLD_TEST(an_array_ends_at_its_base),
        WORLD_TEST(the_top_may_be_a_count_and_a_position_an_index),
        WORLD_TEST(a_coroutine_goes_on_into_its_resumer),
        WORLD_TEST(a_position_that_may_be_stale_gives_no_line),
        WORLD_TEST(a_broken_chain_ends_the_walk),
        WORLD_TEST(the_first_frame_and_each_caller_of_native_code_start_a_run),
        WORLD_TEST(each_thread_has_its_own_root),
        WORLD_TEST(functions_are_replaced_and_removed_without_growth),
        WORLD_TEST(a_stack_may_be_read_while_its_functions_are_replaced),
        WORLD_TEST(a_bad_declaration_is_refused_with_its_fault),
        WORLD_TEST(a_bad_function_is_refused_and_the_old_one_is_gone),
        cmocka_unit_test(a_null_scope_ignores_every_call),
        cmocka_unit_test(any_allocation_may_fail),
        cmocka_unit_test(the_layout_is_that_of_version_1),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
