/* The outputs `gdb` and `unwind` through the public calls, with this file as the debugger. */
#include <dlfcn.h>
#include <elf.h>
#include <errno.h>
#include <pthread.h>

#include "debuginfo/eh_write.h"
#include "debuginfo/frames.h"
#include "os/debugger.h"
#include "os/os.h"
#include "programs/toy_code.h"
#include "support/check.h"
#include "support/heap.h"

struct {
    uint32_t version, action;
    struct jscope_debugger_entry *changed, *first;
} __jit_debug_descriptor = {.version = 1};

static long known_objects;
static unsigned char *arena;
static char logged[1024];

void __jit_debug_register_code(void)
{
    TOY_CHECK(memcmp(__jit_debug_descriptor.changed->image, ELFMAG, SELFMAG) == 0);
    known_objects += __jit_debug_descriptor.action == 1 ? 1 : -1;
}

/* How often the images in the list hold a string. */
static size_t count_text(const char *text)
{
    size_t count = 0;
    for (struct jscope_debugger_entry *e = __jit_debug_descriptor.first; e; e = e->next) {
        const char *at = e->image, *end = at + e->size;
        for (; (at = memmem(at, (size_t)(end - at), text, strlen(text) + 1)); at++)
            count++;
    }
    return count;
}

static void remember_message(void *context, int error, const char *message)
{
    (void)context, (void)error;
    snprintf(logged, sizeof logged, "%s", message);
}

static struct jitscope *open_scope(struct heap *heap, const char *outputs)
{
    struct jitscope_opts opts = {.size = sizeof opts, .outputs = outputs, .log = remember_message};
    struct jitscope *scope = NULL;
    if (heap)
        heap_install(heap, &opts);
    jitscope_open(&opts, &scope);
    return scope;
}

static void close_scope(struct jitscope *scope, struct jitscope_notes *notes)
{
    jitscope_notes_free(notes);
    jitscope_close(scope);
    assert_null(__jit_debug_descriptor.first);
    assert_int_equal(known_objects, 0);
}

static int add(struct jitscope *scope, struct jitscope_notes *notes, size_t slot)
{
    struct jitscope_code code = toy_bare(notes, arena + slot * TOY_SLOT, "TRACE_1", 10, 1);
    return jitscope_add_code(scope, &code);
}

struct worker {
    pthread_t thread;
    struct jitscope *scope;
    size_t slot;
};

static void *add_and_remove(void *context)
{
    const struct worker *worker = context;
    struct jitscope_notes *notes = jitscope_notes_new(worker->scope);
    for (int i = 0; i < 10000; i++) {
        TOY_CHECK(add(worker->scope, notes, worker->slot) == 0);
        TOY_CHECK(jitscope_remove(worker->scope, arena + worker->slot * TOY_SLOT, 0) == 0);
    }
    jitscope_notes_free(notes);
    return NULL;
}

TEST(eight_threads_in_four_scopes_leave_an_empty_list)
{
    struct worker workers[8];
    for (size_t i = 0; i < 8; i++) {
        workers[i].scope = i < 4 ? open_scope(NULL, "gdb,unwind") : workers[i - 4].scope;
        workers[i].slot = i;
        assert_int_equal(pthread_create(&workers[i].thread, NULL, add_and_remove, &workers[i]), 0);
    }
    for (size_t i = 0; i < 8; i++)
        assert_int_equal(pthread_join(workers[i].thread, NULL), 0);
    assert_null(__jit_debug_descriptor.first);
    for (size_t i = 0; i < 4; i++)
        close_scope(workers[i].scope, NULL);
}

TEST(any_allocation_may_fail)
{
    for (size_t nth = 2;; nth++) {
        struct heap heap = {.fail_at = nth / 2, .fail_later = nth % 2};
        struct jitscope *scope = open_scope(&heap, "gdb,unwind");
        struct jitscope *other = open_scope(&heap, "gdb,unwind");
        struct jitscope_notes *notes = jitscope_notes_new(scope);
        for (size_t slot = 0; slot < 40; slot += 2)
            add(scope, notes, slot);
        add(other, NULL, 5);
        jitscope_move(scope, arena, arena + 9 * TOY_SLOT, 4 * TOY_SLOT);
        jitscope_remove(scope, arena + 20 * TOY_SLOT, 4 * TOY_SLOT);
        jitscope_close(other);
        close_scope(scope, notes);
        assert_int_equal(heap.live_bytes, 0);
        if (!heap.tripped)
            break;
    }
}

TEST(memory_is_flat_under_churn)
{
    struct heap heap = {0};
    struct jitscope *scope = open_scope(&heap, "gdb,unwind");
    struct jitscope_notes *notes = jitscope_notes_new(scope);
    size_t early = 0;
    for (size_t i = 0; i < 30000; i++) {
        assert_int_equal(add(scope, notes, i), 0);
        if (i >= 100)
            assert_int_equal(jitscope_remove(scope, arena + (i - 100) * TOY_SLOT, 0), 0);
        early = i == 10000 ? heap.live_bytes : early;
    }
    assert_in_range(heap.live_bytes, 1, early + 65536);
    assert_int_equal(count_text("TRACE_1"), 2 * 100); /* a symbol and a DWARF name each */
    close_scope(scope, notes);
}

TEST(a_late_output_gets_the_live_code_as_one_object)
{
    struct jitscope *scope = open_scope(NULL, NULL);
    for (size_t slot = 0; slot < 1000; slot++)
        assert_int_equal(add(scope, NULL, slot), 0);
    assert_int_equal(jitscope_output_open(scope, "gdb:fold=no"), -EINVAL);
    assert_int_equal(jitscope_output_open(scope, "unwind:fold=no"), -EINVAL);
    assert_int_equal(jitscope_output_open(scope, "gdb"), 0);
    assert_int_equal(known_objects, 1);
    assert_int_equal(count_text("TRACE_1"), 1000);
    close_scope(scope, NULL);
}

TEST(code_with_malformed_frames_keeps_its_name)
{
    if (sizeof(void *) < 8) /* no frames are known there */
        skip();
    struct jitscope *scope = open_scope(NULL, "gdb,unwind");
    struct jitscope_notes *notes = jitscope_notes_new(scope);
    struct jitscope_code code = toy_framed(notes, arena, "bad notes");
    jitscope_notes_saved(notes, 4, 200, -16);
    assert_int_equal(jitscope_add_code(scope, &code), -EBADMSG);
    assert_non_null(strstr(logged, "the frame note at offset 4"));

    code = toy_framed(NULL, arena + TOY_SLOT, "bad table");
    code.eh_frame = "not a table";
    code.eh_frame_size = 12;
    assert_int_equal(jitscope_add_code(scope, &code), -EBADMSG);
    assert_non_null(strstr(logged, "byte 0 of its .eh_frame"));
    assert_int_equal(count_text("bad notes") + count_text("bad table"), 2);
    assert_int_equal(count_text("zR"), 0);
    close_scope(scope, notes);
}

TEST(inlined_calls_are_cut_at_a_depth_that_debuggers_bear)
{
    struct jitscope *scope = open_scope(NULL, "gdb");
    struct jitscope_notes *notes = jitscope_notes_new(scope);
    struct jitscope_code code = toy_framed(notes, arena, "deep");
    uint32_t call = 0;
    for (uint32_t depth = 0; depth < 200; depth++)
        call = jitscope_notes_call(notes, call, "callee", "deep.toy", depth + 1, 0);
    jitscope_notes_inlined(notes, 4, call);
    assert_int_equal(jitscope_add_code(scope, &code), 0);
    assert_int_equal(count_text("callee"), 128);
    close_scope(scope, notes);
}

/* Work that grew with the square of this would outlast the time limit of the suite. */
#define MANY 400000u
#define MANY_START 0x10000000u
#define MANY_LENGTH 8u

static const struct jscope_heap plain_heap;

static int32_t distance_of(uint64_t address)
{
    return 16 + (int32_t)((address - MANY_START) / MANY_LENGTH) * 16;
}

struct frames_seen {
    size_t count;
    struct jscope_buf table; /* all of them, as an .eh_frame */
};

/* Each entry's last rule must be its own. */
static void see_frames(void *context, const struct jitscope_event *event)
{
    struct frames_seen *seen = context;
    struct jscope_frames frames;
    struct jscope_frame frame;
    struct jscope_rule rule = {0};
    if (event->type != JITSCOPE_EVENT_ADD || !jscope_frames_open(&frames, event->record))
        return;
    assert_true(jscope_frames_next(&frames, &frame));
    while (jscope_frames_next_rule(&frames, &rule))
        continue;
    assert_int_equal(rule.value, distance_of(event->record->start + event->record->length - 1));
    seen->count++;
    jscope_eh_write(&seen->table, event->record, JSCOPE_EH_UNWINDER);
}

/* Reports the codes to a scope of their own. */
static struct frames_seen report_many(struct jitscope_code *codes, size_t count, bool has_ranges)
{
    struct frames_seen seen = {.table.heap = &plain_heap};
    struct jitscope *scope = open_scope(NULL, NULL);
    struct jitscope_subscriber subscriber = {sizeof subscriber, 0,    JITSCOPE_FRAMES, 0,
                                             see_frames,        &seen};
    assert_int_equal(jitscope_subscribe(scope, &subscriber), 0);
    struct jitscope_notes *notes = jitscope_notes_new(scope);
    const struct jscope_cpu *cpu = jscope_cpu_find(jscope_os_elf_machine());
    for (size_t at = 0; count == 1 && at < codes->length; at += MANY_LENGTH) {
        if (has_ranges)
            jitscope_notes_range(notes, at, "range");
        jitscope_notes_frame(notes, at + 4, cpu->stack_pointer, distance_of(MANY_START + at));
    }
    codes->notes = notes;
    assert_int_equal(jitscope_add_batch(scope, codes, count), 0);
    close_scope(scope, notes);
    return seen;
}

static struct jitscope_code code_with_table(size_t index, size_t count,
                                            const struct jscope_buf *table)
{
    return (struct jitscope_code){.size = sizeof(struct jitscope_code),
                                  .flags = JITSCOPE_CODE_UNTRUSTED,
                                  .start = MANY_START + index * MANY_LENGTH,
                                  .length = count * MANY_LENGTH,
                                  .eh_frame = table ? table->data : NULL,
                                  .eh_frame_size = table ? (uint32_t)table->size : 0};
}

static void assert_same_frames(struct frames_seen seen, const struct frames_seen *expected)
{
    assert_int_equal(seen.count, MANY);
    assert_int_equal(seen.table.size, expected->table.size);
    assert_int_equal(memcmp(seen.table.data, expected->table.data, seen.table.size), 0);
    jscope_buf_free(&seen.table);
}

TEST(many_ranges_and_large_modules_take_one_pass)
{
    if (sizeof(void *) < 8)
        skip();
    struct jitscope_code code = code_with_table(0, MANY, NULL);
    struct frames_seen one_fde = report_many(&code, 1, false), module = report_many(&code, 1, true);
    assert_int_equal(one_fde.count, 1);
    assert_int_equal(module.count, MANY);

    code = code_with_table(0, MANY, &one_fde.table);
    assert_same_frames(report_many(&code, 1, true), &module);
    code = code_with_table(0, MANY, &module.table);
    assert_same_frames(report_many(&code, 1, true), &module);
    struct jitscope_code *functions = calloc(MANY, sizeof *functions);
    for (size_t i = 0; i < MANY; i++)
        functions[i] = code_with_table(i, 1, &module.table);
    assert_same_frames(report_many(functions, MANY, false), &module);
    free(functions);
    jscope_buf_free(&one_fde.table);
    jscope_buf_free(&module.table);
}

static const char *ask_for_unwind(void *context, const char *name)
{
    (void)context;
    return strcmp(name, "JITSCOPE") == 0 ? "unwind" : NULL;
}

static uint64_t dropped_by_unwind(struct jitscope *scope)
{
    struct jitscope_status status = {.size = sizeof status};
    assert_int_equal(jitscope_output_status(scope, "unwind", &status), 0);
    return status.dropped;
}

TEST(the_variable_yields_to_the_hosts_tables_until_the_host_asks_too)
{
    void *libgcc = sizeof(void *) < 8 ? NULL : dlopen("libgcc_s.so.1", RTLD_NOW);
    if (!libgcc)
        skip();
    void (*register_frame)(void *) = (void (*)(void *))(uintptr_t)dlsym(libgcc, "__register_frame");
    void (*deregister_frame)(void *) =
        (void (*)(void *))(uintptr_t)dlsym(libgcc, "__deregister_frame");
    struct jitscope_opts opts = {
        .size = sizeof opts, .getenv = ask_for_unwind, .log = remember_message};
    struct jitscope *scope = NULL;
    assert_int_equal(jitscope_open(&opts, &scope), 0);
    struct jitscope_notes *notes = jitscope_notes_new(scope);
    struct jitscope_code code = toy_framed(notes, arena, "in the program's own file");
    code.start = (uintptr_t)count_text;
    assert_int_equal(jitscope_add_code(scope, &code), 0);
    assert_int_equal(add(scope, notes, 0) | add(scope, notes, 1), 0);
    assert_int_equal(dropped_by_unwind(scope), 1);

    code = code_with_table(0, 1, NULL);
    struct frames_seen hosts = report_many(&code, 1, false);
    jscope_buf_put_u32(&hosts.table, 0);
    register_frame(hosts.table.data);
    code = code_with_table(0, 1, NULL);
    assert_int_equal(jitscope_add_code(scope, &code), 0);
    assert_non_null(strstr(logged, "unwind stands down"));
    assert_int_equal(add(scope, notes, 1), 0);
    assert_int_equal(dropped_by_unwind(scope), 3);
    deregister_frame(hosts.table.data);
    jscope_buf_free(&hosts.table);

    assert_int_equal(jitscope_output_open(scope, "unwind"), 0);
    assert_int_equal(add(scope, notes, 2), 0);
    assert_int_equal(dropped_by_unwind(scope), 0);
    close_scope(scope, notes);
}

TEST(a_table_may_change_between_calls)
{
    if (sizeof(void *) < 8)
        skip();
    struct jitscope_code code = code_with_table(0, 1, NULL);
    struct frames_seen seen = report_many(&code, 1, false);
    struct jitscope *scope = open_scope(NULL, "gdb");
    uint64_t *start = (void *)(uintptr_t)(jscope_eh_next_fde(seen.table.data, NULL) + 8);
    for (size_t i = 0; i < 4; i++) {
        code = code_with_table(i, 1, &seen.table);
        *start = code.start;
        if (i % 2)
            assert_int_equal(jitscope_add_code(scope, &code), 0);
        else
            assert_int_not_equal(jitscope_spare(scope, &code), 0);
    }
    close_scope(scope, NULL);
    jscope_buf_free(&seen.table);
}

int main(void)
{
    arena = toy_map(30000 * TOY_SLOT);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(eight_threads_in_four_scopes_leave_an_empty_list),
        cmocka_unit_test(any_allocation_may_fail),
        cmocka_unit_test(memory_is_flat_under_churn),
        cmocka_unit_test(a_late_output_gets_the_live_code_as_one_object),
        cmocka_unit_test(code_with_malformed_frames_keeps_its_name),
        cmocka_unit_test(inlined_calls_are_cut_at_a_depth_that_debuggers_bear),
        cmocka_unit_test(many_ranges_and_large_modules_take_one_pass),
        cmocka_unit_test(the_variable_yields_to_the_hosts_tables_until_the_host_asks_too),
        cmocka_unit_test(a_table_may_change_between_calls),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
