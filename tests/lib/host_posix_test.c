/* What hosts do around a call: fork handlers, cancellation, small stacks, and unset sizes. */
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/mman.h>

#include "support/check.h"
#include "support/child.h"
#include "support/world.h"

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define IS_SANITIZED true
#else
#define IS_SANITIZED false
#endif

static struct world world;
static atomic_bool stop;
static pthread_mutex_t compiler = PTHREAD_MUTEX_INITIALIZER;
static sem_t entered, forked;

/* The host's handlers, which main registers before the library's own. */
static struct handlers {
    void (*before)(void), (*after)(void);
} older;

static void run_before(void)
{
    if (older.before)
        older.before();
}

static void run_after(void)
{
    if (older.after)
        older.after();
}

static void lock_compiler(void)
{
    pthread_mutex_lock(&compiler);
}

static void unlock_compiler(void)
{
    pthread_mutex_unlock(&compiler);
}

static void *compile(void *unused)
{
    for (; !stop; usleep(200)) {
        struct jitscope *other = NULL;
        lock_compiler();
        usleep(1000);
        CHILD_REQUIRE(jitscope_add(world.scope, world_code, 4, "fff") == 0);
        CHILD_REQUIRE(jitscope_open(NULL, &other) == 0 && jitscope_close(other) == 0);
        unlock_compiler();
    }
    return unused;
}

TEST(a_fork_handler_may_take_the_lock_under_which_code_is_reported)
{
    pthread_t thread;
    older = (struct handlers){lock_compiler, unlock_compiler};
    assert_int_equal(pthread_create(&thread, NULL, compile, NULL), 0);
    for (int i = 0; i < 30; i++) {
        pid_t child = fork();
        if (child == 0)
            _exit(jitscope_add(world.scope, world_code + 4, 4, "ggg") != 0);
        assert_int_equal(child_wait(child), 0);
    }
    stop = true;
    pthread_join(thread, NULL);
    older = (struct handlers){0};
}

static void report_from_handler(void)
{
    CHILD_REQUIRE(jitscope_add(world.scope, world_code, 4, "handled") == 0);
}

static size_t count_in_dump(pid_t pid, const char *name)
{
    struct dump dump;
    dump_read(&dump, dump_path_of(pid));
    size_t count = dump.is_invalid ? 0 : dump_count(&dump, name);
    dump_free(&dump);
    return count;
}

TEST(a_fork_handler_may_report)
{
    assert_int_equal(jitscope_output_open(world.scope, "jitdump"), 0);
    older = (struct handlers){report_from_handler, report_from_handler};
    pid_t child = fork();
    if (child == 0)
        _exit(jitscope_flush(world.scope));
    older = (struct handlers){0};
    assert_int_equal(child_wait(child), 0);
    assert_int_equal(count_in_dump(getpid(), "handled"), 2);
    assert_int_equal(count_in_dump(child, "handled"), 2); /* one is inherited */
}

static void wait_for_fork(void *context, const struct jitscope_event *event)
{
    (void)context, (void)event;
    sem_post(&entered);
    sem_wait(&forked);
}

static void *report_slowly(void *unused)
{
    CHILD_REQUIRE(jitscope_add(world.scope, world_code, 4, "slow") == 0);
    return unused;
}

static pthread_t reporter;

static void start_slow_report(void)
{
    CHILD_REQUIRE(pthread_create(&reporter, NULL, report_slowly, NULL) == 0);
    sem_wait(&entered);
}

static void fork_during_report(void (*before)(void))
{
    struct jitscope_subscriber slow = {.size = sizeof slow, .callback = wait_for_fork};
    assert_int_equal(jitscope_subscribe(world.scope, &slow), 0);
    older.before = before;
    if (!before)
        start_slow_report();
    pid_t child = fork();
    older.before = NULL;
    if (child == 0) {
        struct jitscope *other = NULL;
        CHILD_REQUIRE(jitscope_add(world.scope, world_code + 4, 4, "g") == -ENOTRECOVERABLE);
        CHILD_REQUIRE(jitscope_open(NULL, &other) == -ENOTRECOVERABLE);
        CHILD_REQUIRE(jitscope_close(world.scope) == -ENOTRECOVERABLE);
        CHILD_REQUIRE(world.messages == 1 && strstr(world.log, "in the middle of a call"));
        CHILD_REQUIRE(strcmp(world_name_at(&world, world_code), "slow") == 0);
        pid_t grandchild = fork();
        _exit(grandchild ? child_wait(grandchild) : 0);
    }
    sem_post(&forked);
    pthread_join(reporter, NULL);
    assert_int_equal(child_wait(child), 0);
    assert_int_equal(jitscope_flush(world.scope), 0);
}

TEST(a_child_that_inherits_half_a_call_refuses_calls)
{
    fork_during_report(start_slow_report);
}

TEST(fork_does_not_wait_for_ever_for_a_callback)
{
    if (IS_SANITIZED) /* it takes seconds, and the test above has run the same code */
        skip();
    fork_during_report(NULL);
}

static void *alloc_or_cancel(void *context, size_t size)
{
    (void)context;
    pthread_testcancel();
    return malloc(size);
}

static void free_or_cancel(void *context, void *memory, size_t size)
{
    (void)context, (void)size;
    pthread_testcancel();
    free(memory);
}

static void log_or_cancel(void *context, int error, const char *message)
{
    (void)context, (void)error, (void)message;
    pthread_testcancel();
}

static void follow_or_cancel(void *context, const struct jitscope_event *event)
{
    (void)context, (void)event;
    pthread_testcancel();
}

static void report_everything(struct jitscope *scope)
{
    struct jitscope_image image = {sizeof image, 0, (uintptr_t)world_code, 64, "app", "1"};
    struct jitscope_notes *notes = jitscope_notes_new(scope);
    struct jitscope_code code = world_function(0, 32, "described", notes);
    jitscope_notes_line(notes, 0, "a.js", 1, 1);
    jitscope_notes_ir(notes, 0, "add");
    jitscope_notes_prologue(notes, 0);
    jitscope_add_code(scope, &code);
    jitscope_notes_free(notes);
    jitscope_add(scope, world_code + 64, 300000, "larger than staging");
    jitscope_add(scope, world_code, 0, "empty, and so logged");
    jitscope_move(scope, world_code, world_code + 32, 32);
    jitscope_remove(scope, world_code + 64, 0);
    jitscope_add_image(scope, &image);
    jitscope_export_image(scope, &image);
    jitscope_export_file(scope, "profraw", "saved.profraw");
    jitscope_profiles_load(scope, "saved.profraw");
    jitscope_flush(scope);
}

static void *use_everything(void *is_done)
{
    struct jitscope_subscriber subscriber = {.size = sizeof subscriber,
                                             .callback = follow_or_cancel};
    struct jitscope_opts opts = {.size = sizeof opts,
                                 .outputs = "jitdump,perfmap,gdb,unwind,coverage,proftext,"
                                            "profraw:merge=yes",
                                 .dir = ".",
                                 .alloc = alloc_or_cancel,
                                 .free = free_or_cancel,
                                 .log = log_or_cancel};
    struct jitscope *scope = NULL;
    CHILD_REQUIRE(jitscope_open(&opts, &scope) == 0);
    jitscope_set_detail(scope, JITSCOPE_DETAIL_IR);
    report_everything(scope);
    jitscope_subscribe(scope, &subscriber);
    report_everything(scope);
    jitscope_close(scope);
    *(bool *)is_done = true;
    return NULL;
}

static void *use_everything_while_cancelled(void *is_done)
{
    pthread_cancel(pthread_self());
    use_everything(is_done);
    pthread_testcancel();
    return NULL;
}

TEST(no_call_is_a_cancellation_point)
{
    pthread_t thread;
    bool is_done = false;
    void *result = NULL;
    assert_int_equal(pthread_create(&thread, NULL, use_everything_while_cancelled, &is_done), 0);
    pthread_join(thread, &result);
    map_remove(getpid());
    assert_true(is_done);
    assert_ptr_equal(result, PTHREAD_CANCELED);
}

static void *do_nothing(void *unused)
{
    return unused;
}

static void *look_up(void *unused)
{
    static struct jitscope_frame frames[2];
    static struct jitscope_hit hit = {.size = sizeof hit, .frames = frames, .frame_capacity = 2};
    CHILD_REQUIRE(jitscope_lookup(world.scope, world_code + 500, &hit) == 0);
    return unused;
}

static void *read_guest(void *unused)
{
    static struct jitscope_frame frame;
    CHILD_REQUIRE(jitscope_guest_stack(world.scope, &frame, 1) == 1 && frame.name[0] == 'f');
    return unused;
}

/* The guest's one frame is its own function. */
static void *enter_guest(void *unused)
{
    static const void *frame[] = {NULL, frame};
    struct jitscope_guest guest = {.size = sizeof guest,
                                   .top = {.count = 1, .offsets = {sizeof *frame}},
                                   .next = {.count = 1},
                                   .function = {.count = 1, .offsets = {sizeof *frame}}};
    struct jitscope_guest_function function = {
        .size = sizeof function, .id = (uintptr_t)frame, .name = "f"};
    jitscope_guest_declare(world.scope, &guest);
    jitscope_guest_add(world.scope, &function);
    jitscope_guest_thread(world.scope, frame);
    return unused;
}

static size_t stack_depth_of(void *(*work)(void *))
{
    static _Alignas(4096) unsigned char stack[1 << 18];
    pthread_attr_t attributes;
    pthread_t thread;
    bool is_done;
    work(&is_done); /* so that the dynamic loader has done its part */
    memset(stack, 0xa5, sizeof stack);
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, stack, sizeof stack);
    assert_int_equal(pthread_create(&thread, &attributes, work, &is_done), 0);
    pthread_join(thread, NULL);
    size_t untouched = 0;
    while (stack[untouched] == 0xa5)
        untouched++;
    return sizeof stack - untouched;
}

TEST(calls_keep_to_the_stack_that_the_header_promises)
{
    if (IS_SANITIZED)
        skip();
    for (size_t i = 0; i < 100000; i++)
        jitscope_add(world.scope, world_code + i, 1, "f");
    size_t start = stack_depth_of(do_nothing);
    assert_in_range(stack_depth_of(look_up) - start, 0, 1024);
    stack_depth_of(enter_guest); /* the next thread has the same stack, and so the same pthread_t */
    assert_in_range(stack_depth_of(read_guest) - start, 0, 1024);
    assert_in_range(stack_depth_of(use_everything) - start, 4096, JITSCOPE_MAX_STACK);
    map_remove(getpid());
}

TEST(a_size_that_was_never_set_is_an_error)
{
    static const uint32_t sizes[] = {0, 7, 97, 400, 4000, 4096, 0xaaaaaaaa, UINT32_MAX};
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    char *pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_int_equal(mprotect(pages + page, page, PROT_NONE), 0);
    struct jitscope_code *codes = (struct jitscope_code *)(void *)(pages + page) - 2;
    struct jitscope_opts *opts = (struct jitscope_opts *)(void *)(pages + page) - 1;
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        struct jitscope *scope = NULL;
        codes[0] = codes[1] = world_function(0, 8, "f", NULL);
        codes[0].size = codes[1].size = sizes[i];
        assert_int_equal(jitscope_add_batch(world.scope, codes, 2), -EINVAL);
        assert_int_equal(jitscope_add_code(world.scope, &codes[1]), -EINVAL);
        *opts = (struct jitscope_opts){.size = sizes[i]};
        assert_int_equal(jitscope_open(opts, &scope), -EINVAL);
    }
    assert_string_equal(world_name_at(&world, world_code), "");

    /* The first item is believable, but the second would lie in the page that is not mapped. */
    codes[0] = world_function(0, 8, "f", NULL);
    memset(&codes[1], 0, sizeof *codes);
    codes[0].size = 2 * sizeof *codes;
    assert_int_equal(jitscope_add_batch(world.scope, codes, 2), -EINVAL);
    munmap(pages, 2 * page);

    struct jitscope_hit hit;
    memset(&hit, 0xaa, sizeof hit);
    assert_int_equal(jitscope_lookup(world.scope, world_code, &hit), -EINVAL);
}

TEST(a_batch_from_a_later_release_is_taken)
{
    struct {
        struct jitscope_code code;
        uint64_t unknown;
    } codes[] = {{world_function(0, 8, "f", NULL), 0}, {world_function(8, 8, "g", NULL), 0}};
    codes[0].code.size = codes[1].code.size = sizeof *codes;
    assert_int_equal(jitscope_add_batch(world.scope, &codes->code, 2), 0);
    assert_string_equal(world_name_at(&world, world_code + 8), "g");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORLD_TEST(a_fork_handler_may_take_the_lock_under_which_code_is_reported),
        WORLD_TEST(a_fork_handler_may_report),
        WORLD_TEST(a_child_that_inherits_half_a_call_refuses_calls),
        WORLD_TEST(fork_does_not_wait_for_ever_for_a_callback),
        cmocka_unit_test(no_call_is_a_cancellation_point),
        WORLD_TEST(calls_keep_to_the_stack_that_the_header_promises),
        WORLD_TEST(a_size_that_was_never_set_is_an_error),
        WORLD_TEST(a_batch_from_a_later_release_is_taken),
    };
    sem_init(&entered, 0, 0);
    sem_init(&forked, 0, 0);
    pthread_atfork(run_before, run_after, run_after);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
