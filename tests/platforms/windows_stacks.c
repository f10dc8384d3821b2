/* JITSCOPE=unwind against Windows's own unwinder. Generated functions are run one instruction at a
 * time, and at each the unwinder must give back the caller's registers. */
#include <errno.h>
#include <windows.h>

#include "support/check.h"
#include "support/world.h"

#define EMIT(bytes) emit(bytes, sizeof(bytes) - 1)
#define RSP JITSCOPE_X64_RSP
#define RBP JITSCOPE_X64_RBP
#define RBX JITSCOPE_X64_RBX
#define REG12 (JITSCOPE_X64_R8 + 4)
#define XMM6 (JITSCOPE_X64_XMM0 + 6)
#define TRAP_FLAG 0x100u

typedef void generated_fn(void (*callee)(void));

static struct world world;
static struct jitscope_notes *notes;
static unsigned char *code;
static size_t here;

static void emit(const char *bytes, size_t size)
{
    memcpy(code + here, bytes, size);
    here += size;
}

static void frame(uint32_t reg, int32_t distance)
{
    jitscope_notes_frame(notes, here, reg, distance);
}

static void saved(uint32_t reg, int32_t distance)
{
    jitscope_notes_saved(notes, here, reg, distance);
}

static void emit_return(void)
{
    jitscope_notes_return(notes, here, 1);
    EMIT("\xc3");
}

static int report(void)
{
    struct jitscope_code function = {.size = sizeof function,
                                     .start = (uintptr_t)code,
                                     .length = here,
                                     .name = "f",
                                     .notes = notes};
    return jitscope_add_code(world.scope, &function);
}

static void emit_pushes(void)
{
    EMIT("\x53"); /* push rbx */
    frame(RSP, 16);
    saved(RBX, -16);
    EMIT("\x41\x54"); /* push r12 */
    frame(RSP, 24);
    saved(REG12, -24);
    EMIT("\x48\x83\xec\x28"); /* sub rsp, 40 */
    frame(RSP, 64);
    EMIT("\x31\xdb\x45\x31\xe4\xeb\x08"); /* clear both; jump over the first epilogue */
    for (int epilogue = 0; epilogue < 2; epilogue++) {
        if (epilogue == 1) {
            frame(RSP, 64);
            EMIT("\xff\xd1\x90"); /* call rcx; nop */
        }
        EMIT("\x48\x83\xc4\x28"); /* add rsp, 40 */
        frame(RSP, 24);
        EMIT("\x41\x5c"); /* pop r12 */
        frame(RSP, 16);
        EMIT("\x5b"); /* pop rbx */
        emit_return();
    }
}

static void emit_frame_pointer(void)
{
    jitscope_notes_prologue(notes, here);
    EMIT("\x55\x48\x89\xe5\x53"); /* push rbp; mov rbp, rsp; push rbx */
    saved(RBX, -24);
    EMIT("\x48\x83\xec\x48\x0f\x29\x75\xe0"); /* sub rsp, 72; movaps [rbp - 32], xmm6 */
    saved(XMM6, -48);
    EMIT("\x31\xdb\x66\x0f\x76\xf6\xff\xd1");     /* spoil both; call rcx */
    EMIT("\x0f\x28\x75\xe0\x48\x8b\x5d\xf8\xc9"); /* load both; leave */
    emit_return();
}

static void emit_large_frame(void)
{
    EMIT("\x55"); /* push rbp */
    frame(RSP, 16);
    saved(RBP, -16);
    EMIT("\x48\x81\xec\x00\x08\x00\x00"); /* sub rsp, 2048 */
    frame(RSP, 2064);
    EMIT("\x48\x89\x5c\x24\x20"); /* mov [rsp + 32], rbx */
    saved(RBX, -2032);
    EMIT("\x48\x8d\x6c\x24\x30"); /* lea rbp, [rsp + 48] */
    frame(RBP, 2016);
    EMIT("\x31\xdb\x48\x83\xec\x20\xff\xd1"); /* clear rbx; sub rsp, 32; call rcx */
    EMIT("\x48\x8b\x5d\xf0");                 /* mov rbx, [rbp - 16] */
    EMIT("\x48\x8d\xa5\xd0\x07\x00\x00\x5d"); /* lea rsp, [rbp + 2000]; pop rbp */
    emit_return();
}

static bool unwind_once(CONTEXT *context)
{
    DWORD64 base, establisher;
    void *data;
    RUNTIME_FUNCTION *function = RtlLookupFunctionEntry(context->Rip, &base, NULL);
    if (function)
        RtlVirtualUnwind(0, base, context->Rip, function, context, &data, &establisher, NULL);
    return function != NULL;
}

static size_t steps, wrong_steps;

static LONG CALLBACK on_step(EXCEPTION_POINTERS *exception)
{
    static CONTEXT entry;
    static DWORD64 caller;
    CONTEXT *now = exception->ContextRecord, up = *now;
    if (exception->ExceptionRecord->ExceptionCode != EXCEPTION_SINGLE_STEP)
        return EXCEPTION_CONTINUE_SEARCH;
    if (now->Rip == (uintptr_t)code) {
        entry = *now;
        caller = *(DWORD64 *)now->Rsp;
    }
    if (now->Rip - (uintptr_t)code < here) {
        steps++;
        if (!unwind_once(&up) || up.Rip != caller || up.Rsp != entry.Rsp + 8 ||
            up.Rbx != entry.Rbx || up.Rbp != entry.Rbp || up.R12 != entry.R12 ||
            memcmp(&up.Xmm6, &entry.Xmm6, sizeof up.Xmm6) != 0) {
            fprintf(stderr, "wrong at offset %d\n", (int)(now->Rip - (uintptr_t)code));
            wrong_steps++;
        }
    }
    now->EFlags = now->Rip == caller ? now->EFlags & ~TRAP_FLAG : now->EFlags | TRAP_FLAG;
    return EXCEPTION_CONTINUE_EXECUTION;
}

static void do_nothing(void)
{
}

static void check_every_step(void (*generate)(void), size_t instructions)
{
    /* pushfq; or dword [rsp], TRAP_FLAG; popfq; and then a jump to the code */
    static const char start_stepping[] = "\x9c\x81\x0c\x24\x00\x01\x00\x00\x9d\xe9\xf2\xfb\xff\xff";
    generate();
    assert_int_equal(report(), 0);
    memcpy(code + 1024, start_stepping, sizeof start_stepping);
    void *handler = AddVectoredExceptionHandler(1, on_step);
    steps = wrong_steps = 0;
    ((generated_fn *)(code + 1024))(do_nothing);
    RemoveVectoredExceptionHandler(handler);
    assert_int_equal(steps, instructions);
    assert_int_equal(wrong_steps, 0);
}

TEST(pushes_and_two_epilogues)
{
    check_every_step(emit_pushes, 12);
}

TEST(saves_below_a_frame_pointer)
{
    check_every_step(emit_frame_pointer, 12);
}

TEST(a_frame_pointer_into_a_large_frame)
{
    check_every_step(emit_large_frame, 11);
}

static char walked[64];

/* One letter a frame, up to the thread's first: J for generated code, else C. */
static void walk(void)
{
    CONTEXT context;
    size_t count = 0;
    RtlCaptureContext(&context);
    do
        walked[count++] = *world_name_at(&world, (void *)context.Rip) ? 'J' : 'C';
    while (count < sizeof walked - 1 && unwind_once(&context) && context.Rip);
    walked[count] = '\0';
}

static const char *walk_from(void *function)
{
    ((generated_fn *)function)(walk);
    return walked;
}

TEST(a_walk_follows_moves_and_ends_with_the_code)
{
    DWORD64 base;
    emit_pushes();
    assert_int_equal(report(), 0);
    assert_memory_equal(walk_from(code), "CJCCCC", 6);

    unsigned char *far_away =
        VirtualAlloc((void *)0x7000000000, 4096, MEM_RESERVE | MEM_COMMIT, PAGE_EXECUTE_READWRITE);
    assert_int_equal(jitscope_move(world.scope, code, memcpy(far_away, code, here), here), 0);
    assert_memory_equal(walk_from(far_away), "CJCCCC", 6);
    assert_null(RtlLookupFunctionEntry((uintptr_t)code, &base, NULL));

    assert_int_equal(jitscope_output_close(world.scope, "unwind"), 0);
    assert_string_equal(walk_from(far_away), "CJ");
    assert_int_equal(jitscope_output_open(world.scope, "unwind"), 0);
    assert_memory_equal(walk_from(far_away), "CJCCCC", 6);
    jitscope_remove(world.scope, far_away, 0);
    assert_null(RtlLookupFunctionEntry((uintptr_t)far_away, &base, NULL));
}

/* The start of the table that holds a function, after checking its row. */
static DWORD64 table_of(const unsigned char *function)
{
    DWORD64 base = 0;
    const RUNTIME_FUNCTION *row = RtlLookupFunctionEntry((uintptr_t)function + 1, &base, NULL);
    return row && base + row->BeginAddress == (uintptr_t)function ? base : 0;
}

TEST(neighbours_share_tables_that_span_no_foreign_page)
{
    const size_t count = 4000, stride = 128, hole = 2000, hole_end = 2064;
    unsigned char *cache =
        VirtualAlloc(NULL, count * stride, MEM_RESERVE | MEM_COMMIT, PAGE_EXECUTE_READWRITE);
    emit_pushes();
    assert_in_range(here, 2, stride);
    struct jitscope_code function = {.size = sizeof function, .length = here, .notes = notes};
    for (size_t i = 0; i < count; i = i + 1 == hole ? hole_end : i + 1) {
        function.start = (uintptr_t)memcpy(cache + i * stride, code, here);
        assert_int_equal(jitscope_add_code(world.scope, &function), 0);
    }
    jitscope_remove(world.scope, cache + 100 * stride, 0);

    size_t tables = 0;
    DWORD64 previous = 0;
    for (size_t i = 0; i < count; i++) {
        DWORD64 table = table_of(cache + i * stride);
        assert_true((table == 0) == (i == 100 || (i >= hole && i < hole_end)));
        tables += table && table != previous;
        previous = table ? table : previous;
    }
    assert_in_range(tables, 2, count / 50);
    assert_true(table_of(cache + hole_end * stride) == (uintptr_t)cache + hole_end * stride);
    assert_memory_equal(walk_from(cache + 101 * stride), "CJCCCC", 6);
    assert_memory_equal(walk_from(cache + 3000 * stride), "CJCCCC", 6);
    VirtualFree(cache, 0, MEM_RELEASE);
}

TEST(the_variable_does_not_take_evicted_code_for_the_hosts)
{
    struct world other = {.env = {"JITSCOPE=unwind"}};
    emit_pushes();
    struct jitscope_code function = {
        .size = sizeof function, .start = (uintptr_t)code, .length = here, .notes = notes};
    assert_int_equal(world_open(&other), 0);
    assert_int_equal(jitscope_add_code(other.scope, &function), 0);
    assert_int_equal(jitscope_add_code(other.scope, &function), 0);
    assert_int_equal(world_status(&other, "unwind")->dropped, 0);
    assert_true(table_of(code) != 0);
    assert_int_equal(world_close(&other), 0);
}

TEST(a_frame_that_windows_cannot_express_is_refused_alone)
{
    DWORD64 base;
    here = 300;
    frame(RSP, 48);
    here = 400;
    assert_int_equal(report(), -EBADMSG);
    assert_non_null(strstr(world.log, "Windows cannot express the frame at offset 300"));
    assert_string_equal(world_name_at(&world, code), "f");
    assert_null(RtlLookupFunctionEntry((uintptr_t)code, &base, NULL));
    assert_int_equal(world_status(&world, "unwind")->error, 0);
}

TEST(code_with_no_free_pages_above_it_is_counted)
{
    code = VirtualAlloc((void *)0x6000000000, (size_t)5 << 30, MEM_RESERVE, PAGE_NOACCESS);
    assert_non_null(VirtualAlloc(code, 4096, MEM_COMMIT, PAGE_EXECUTE_READWRITE));
    emit_pushes();
    assert_int_equal(report(), 0);
    assert_int_equal(world_status(&world, "unwind")->dropped, 1);
    assert_non_null(strstr(world.log, "leave 64 KiB"));
}

TEST(the_variable_leaves_code_with_a_table_alone)
{
    struct world other = {.env = {"JITSCOPE=unwind"}};
    emit_pushes();
    assert_int_equal(report(), 0);
    struct jitscope_code function = {
        .size = sizeof function, .start = (uintptr_t)code, .length = here, .notes = notes};
    assert_int_equal(world_open(&other), 0);
    assert_int_equal(jitscope_add_code(other.scope, &function), 0);
    assert_int_equal(world_status(&other, "unwind")->dropped, 1);
    assert_int_equal(world_close(&other), 0);
}

TEST(any_allocation_may_fail)
{
    DWORD64 base;
    size_t nth = 0;
    struct world faulty;
    emit_pushes();
    do {
        struct jitscope_code function = {
            .size = sizeof function, .start = (uintptr_t)code, .length = here, .notes = notes};
        faulty = (struct world){.heap.fail_at = ++nth, .env = {"JITSCOPE=unwind"}};
        world_open(&faulty);
        jitscope_add_code(faulty.scope, &function);
        jitscope_move(faulty.scope, code, code + 512, here);
        assert_null(RtlLookupFunctionEntry((uintptr_t)code, &base, NULL));
        assert_true(faulty.heap.tripped ||
                    RtlLookupFunctionEntry((uintptr_t)code + 512, &base, NULL));
        assert_int_equal(world_close(&faulty), 0);
        assert_null(RtlLookupFunctionEntry((uintptr_t)code + 512, &base, NULL));
    } while (faulty.heap.tripped);
    assert_in_range(nth, 8, 500);
}

static int set_up(void **state)
{
    int error = world_set_up(state) || jitscope_output_open(world.scope, "unwind");
    code = VirtualAlloc(NULL, 4096, MEM_RESERVE | MEM_COMMIT, PAGE_EXECUTE_READWRITE);
    here = 0;
    notes = jitscope_notes_new(world.scope);
    return error;
}

static int tear_down(void **state)
{
    jitscope_notes_free(notes);
    VirtualFree(code, 0, MEM_RELEASE);
    return world_tear_down(state);
}

#define CASE(test) cmocka_unit_test_prestate_setup_teardown(test, set_up, tear_down, &world)

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(pushes_and_two_epilogues),
        CASE(saves_below_a_frame_pointer),
        CASE(a_frame_pointer_into_a_large_frame),
        CASE(a_walk_follows_moves_and_ends_with_the_code),
        CASE(neighbours_share_tables_that_span_no_foreign_page),
        CASE(the_variable_does_not_take_evicted_code_for_the_hosts),
        CASE(a_frame_that_windows_cannot_express_is_refused_alone),
        CASE(code_with_no_free_pages_above_it_is_counted),
        CASE(the_variable_leaves_code_with_a_table_alone),
        CASE(any_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
