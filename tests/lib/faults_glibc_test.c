/* Fails the Nth allocation and the Nth system call, for every N, with every output on. The linker
 * sends the library's calls to the wrappers here; their names are glibc's. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "support/check.h"
#include "support/child.h"
#include "support/world.h"

enum fault {
    FAIL_ONCE,
    FAIL_FOR_GOOD,
    INTERRUPT,
    SHORT_TRANSFER,
    DISK_FILLS
};

static struct {
    enum fault fault;
    size_t nth, calls;
    bool tripped;
} plan;

static bool strikes(bool can_be_interrupted)
{
    bool applies = plan.fault <= FAIL_FOR_GOOD || (plan.fault == INTERRUPT && can_be_interrupted);
    if (plan.nth == 0 || !applies)
        return false;
    bool hit = ++plan.calls == plan.nth || (plan.fault == FAIL_FOR_GOOD && plan.tripped);
    plan.tripped |= hit;
    if (hit)
        errno = plan.fault == INTERRUPT ? EINTR : EIO;
    return hit;
}

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define WRAP(type, name, can_be_interrupted, parameters, arguments)                                \
    type __real_##name parameters;                                                                 \
    type __wrap_##name parameters                                                                  \
    {                                                                                              \
        return strikes(can_be_interrupted) ? (type)-1 : __real_##name arguments;                   \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

WRAP(int, open64, true, (const char *path, int flags, int mode), (path, flags, mode))
WRAP(int, mkdir, false, (const char *path, mode_t mode), (path, mode))
WRAP(int, chmod, false, (const char *path, mode_t mode), (path, mode))
WRAP(int, rename, false, (const char *from, const char *to), (from, to))
WRAP(int, fstatfs64, false, (int fd, void *status), (fd, status))
WRAP(int, ftruncate64, true, (int fd, off64_t size), (fd, size))
WRAP(int, fallocate64, true, (int fd, int mode, off64_t at, off64_t size), (fd, mode, at, size))
WRAP(int, fcntl64, false, (int fd, int command, int value), (fd, command, value))
WRAP(int, flock, true, (int fd, int operation), (fd, operation))
WRAP(int, lstat64, true, (const char *path, void *status), (path, status))
WRAP(void *, mmap64, false, (void *at, size_t size, int prot, int flags, int fd, off64_t offset),
     (at, size, prot, flags, fd, offset))
WRAP(int, fstat64, false, (int fd, void *status), (fd, status))

int __real_close(int fd);
ssize_t __real_pread64(int fd, void *data, size_t size, off64_t at);
ssize_t __real_writev(int fd, const struct iovec *parts, int count);
void *__real_dlsym(void *library, const char *name);

/* Linux frees the descriptor even if it fails. */
int __wrap_close(int fd)
{
    int result = __real_close(fd);
    return strikes(true) ? -1 : result;
}

static bool falls_short(void)
{
    bool hit = plan.fault >= SHORT_TRANSFER && ++plan.calls == plan.nth;
    plan.tripped |= hit;
    return hit;
}

ssize_t __wrap_pread64(int fd, void *data, size_t size, off64_t at)
{
    if (plan.fault == SHORT_TRANSFER && falls_short())
        size = (size + 1) / 2;
    return strikes(true) ? -1 : __real_pread64(fd, data, size, at);
}

/* Half of all the bytes, which may end in any of the parts. */
static ssize_t write_half(int fd, const struct iovec *parts, int count)
{
    size_t half = 1, done = 0;
    for (int i = 0; i < count; i++)
        half += parts[i].iov_len;
    half /= 2;
    for (; done < half; parts++) {
        size_t size = parts->iov_len < half - done ? parts->iov_len : half - done;
        assert_int_equal(write(fd, parts->iov_base, size), size);
        done += size;
    }
    return (ssize_t)done;
}

ssize_t __wrap_writev(int fd, const struct iovec *parts, int count)
{
    if (plan.fault == DISK_FILLS && plan.tripped && plan.nth) {
        errno = ENOSPC;
        return -1;
    }
    if (falls_short())
        return write_half(fd, parts, count);
    return strikes(true) ? -1 : __real_writev(fd, parts, count);
}

/* Stands in for both functions of VTune's collector. */
static unsigned accept_event(void)
{
    return 1;
}

void *__wrap_dlsym(void *library, const char *name)
{
    bool is_collector = strcmp(name, "Initialize") == 0 || strcmp(name, "NotifyEvent") == 0;
    return is_collector ? (void *)(uintptr_t)accept_event : __real_dlsym(library, name);
}

static struct world world;
static size_t acknowledged;

static void count_add(int result)
{
    acknowledged += result == 0 || result == -ENOBUFS;
    assert_true(result == 0 || result == -ENOBUFS || result == -ENOMEM);
}

static void add_described(size_t offset)
{
    struct jitscope_notes *notes = jitscope_notes_new(world.scope);
    struct jitscope_code code = world_function(offset, 32, "described", notes);
    code.tier = "Opt";
    code.file = "a.js";
    jitscope_notes_line(notes, 8, NULL, 2, 1);
    jitscope_notes_line(notes, 0, "b.js", 1, 1);
    jitscope_notes_inlined(notes, 8, jitscope_notes_call(notes, 0, "inner", NULL, 1, 1));
    jitscope_notes_op(notes, 0, 0, "r1");
    jitscope_notes_prologue(notes, 0);
    jitscope_notes_return(notes, 28, 4);
    code.spare = jitscope_spare(world.scope, &code);
    count_add(jitscope_add_code(world.scope, &code));
    jitscope_notes_free(notes);
}

static void count_and_profile(void)
{
    static const struct jitscope_region region = {0, 1, 0, 2, 0};
    struct jitscope_counter_opts times = {
        .size = sizeof times, .name = "t", .kind = JITSCOPE_COUNTER_DISTRIBUTION};
    struct jitscope_profile_opts opts = {.size = sizeof opts,
                                         .name = "f",
                                         .counter_count = 1,
                                         .call_sites = 1,
                                         .file = "a.js",
                                         .regions = &region,
                                         .region_count = 1};
    struct jitscope_profile *profile = NULL;
    jitscope_counter_new(world.scope, &times, NULL);
    jitscope_counters_poll(world.scope, NULL, NULL);
    jitscope_profile_get(world.scope, &opts, &profile);
    jitscope_profile_bind(profile, world_code);
    jitscope_site_record(jitscope_profile_site(profile, JITSCOPE_SITE_CALL, 0),
                         (uintptr_t)world_code);
    jitscope_export_file(world.scope, "profraw", "saved.profraw");
    jitscope_profiles_load(world.scope, "saved.profraw");
}

static void ignore_event(void *context, const struct jitscope_event *event)
{
    (void)context;
    (void)event;
}

static void work(void)
{
    static const char *const opcodes[] = {"Add"};
    struct jitscope_image image = {sizeof image, 0, (uintptr_t)world_code, 64, "app", "1"};
    struct jitscope_subscriber subscriber = {.size = sizeof subscriber, .callback = ignore_event};
    jitscope_subscribe(world.scope, &subscriber);
    jitscope_add_opcodes(world.scope, "Opt", opcodes, 1);
    jitscope_add_source(world.scope, "a.js", "f()", 3);
    jitscope_add_image(world.scope, &image);
    add_described(0);
    add_described(1024);
    count_add(jitscope_add(world.scope, world_code + 2048, 8, "plain"));
    count_and_profile();
    jitscope_flush(world.scope);
    jitscope_move(world.scope, world_code, world_code + 4096, 32);
    jitscope_remove(world.scope, world_code + 1024, 0);
    count_add(jitscope_add(world.scope, world_code + 8192, 300000, "large"));
    jitscope_export_image(world.scope, &image);
}

static size_t count_files(const char *folder, const char *suffix)
{
    size_t count = 0;
    DIR *listing = opendir(folder);
    for (struct dirent *entry; (entry = readdir(listing));)
        count += strstr(entry->d_name, suffix) != NULL;
    closedir(listing);
    return count;
}

static const char *const snapshots[] = {"out.profraw", "out.proftext", "out.o"};

/* The last fault-free run's. */
static struct {
    char *bytes;
    size_t size;
} whole[sizeof snapshots / sizeof *snapshots];

/* A snapshot is whole or absent. Short of memory it may hold fewer counts, and still loads. */
static void check_snapshots(bool may_be_absent)
{
    for (size_t i = 0; i < sizeof snapshots / sizeof *snapshots; i++) {
        size_t size = 0;
        char *bytes = dump_slurp(snapshots[i], &size);
        assert_true(bytes || may_be_absent);
        if (bytes && strstr(snapshots[i], "prof")) {
            struct world reader = {0};
            assert_int_equal(world_open(&reader), 0);
            assert_int_equal(jitscope_profiles_load(reader.scope, snapshots[i]), 0);
            assert_int_equal(world_close(&reader), 0);
        }
        if (bytes && plan.tripped) {
            assert_int_equal(size, whole[i].size);
            assert_memory_equal(bytes, whole[i].bytes, size);
        }
        free(plan.tripped ? bytes : whole[i].bytes);
        if (!plan.tripped) {
            whole[i].bytes = bytes;
            whole[i].size = size;
        }
        unlink(snapshots[i]);
    }
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

/* There are thousands of runs, and each makes a folder for its dump. */
static void remove_dumps(void)
{
    char folder[512];
    while (*dump_path_of(getpid())) {
        snprintf(folder, sizeof folder, "%s", dump_path_of(getpid()));
        *strchr(folder, '/') = '\0';
        assert_int_equal(nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS), 0);
    }
}

/* Checks one run, and gives the number of outputs that it lost. */
static size_t run(const char *outputs)
{
    static const char *const names[] = {"jitdump", "perfmap", "gdb",      "unwind",
                                        "vtune",   "profraw", "proftext", "coverage"};
    char path[4096];
    size_t lost = 0;
    world.env[0] = outputs;
    world.env[1] = "JITSCOPE_DETAIL=ir-ops";
    world.env[2] = "INTEL_JIT_PROFILER64=libc.so.6";
    world.env[3] = "INTEL_JIT_PROFILER32=libc.so.6";
    acknowledged = 0;
    errno = EDOM;
    int error = world_open(&world);
    assert_true(error == 0 || error == -ENOMEM);
    work();
    assert_int_equal(errno, EDOM);
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        lost += strstr(outputs, names[i]) && world_status(&world, names[i])->error != 0;
    assert_true(lost == 0 || world.messages > 0 || !world.scope);
    bool map_worked = world_status(&world, "perfmap")->error == 0;
    bool dump_worked = world_status(&world, "jitdump")->error == 0;
    memcpy(path, world_status(&world, "jitdump")->path, sizeof path);
    assert_int_equal(world_close(&world), 0);
    plan.nth = 0;

    struct dump dump;
    dump_read(&dump, path);
    assert_false(*path && (dump.is_torn || dump.is_invalid));
    assert_true(!dump_worked || dump.load_count >= acknowledged);
    dump_free(&dump);
    remove_dumps();
    const char *map = map_take_names(getpid());
    assert_null(strstr(map, "TORN"));
    assert_true(!map_worked || world.heap.tripped || world.messages || strstr(map, "large\n"));
    assert_int_equal(count_files(".", ".tmp"), 0);
    check_snapshots(world.messages > 0 || error);
    return error == 0 ? lost : 0;
}

#if UINTPTR_MAX > UINT32_MAX
#define UNWIND "unwind,"
#else
#define UNWIND ""
#endif

#define OTHERS "gdb," UNWIND "vtune,proftext:path=out.proftext,coverage:path=out.o"

static const char *const settings[] = {
    "JITSCOPE=jitdump,perfmap,profraw:path=out.profraw," OTHERS,
    "JITSCOPE=jitdump:mode=direct,perfmap:buffer=64,profraw:merge=yes:path=out.profraw," OTHERS};

TEST(any_allocation_may_fail)
{
    for (int for_good = 0; for_good < 2; for_good++) {
        size_t nth = 0;
        do {
            world = (struct world){.heap = {.fail_at = ++nth, .fail_later = for_good}};
            size_t lost = run(settings[for_good]);
            assert_true(for_good || lost <= 1);
        } while (world.heap.tripped);
        assert_in_range(nth, 50, 5000);
        assert_int_equal(world.messages, 0);
    }
}

static void fail_each_call(enum fault fault, size_t lost_most)
{
    for (size_t i = 0; i < sizeof settings / sizeof *settings; i++) {
        size_t nth = 0;
        world = (struct world){0};
        plan.tripped = false;
        assert_int_equal(run(settings[i]), 0);
        do {
            size_t descriptors = count_files("/proc/self/fd", "");
            world = (struct world){0};
            plan.fault = fault;
            plan.nth = ++nth;
            plan.calls = 0;
            plan.tripped = false;
            assert_in_range(run(settings[i]), 0, lost_most);
            assert_true(lost_most > 0 || world.messages == 0);
            /* If even fstat fails, a descriptor cannot be known to be ours, and is not closed. */
            assert_true(fault <= FAIL_FOR_GOOD || count_files("/proc/self/fd", "") == descriptors);
            for (int fd = 3; fd < 32; fd++)
                close(fd);
        } while (plan.tripped);
        assert_in_range(nth, 10, 5000);
    }
}

TEST(any_system_call_may_fail)
{
    fail_each_call(FAIL_ONCE, 1);
    fail_each_call(FAIL_FOR_GOOD, SIZE_MAX);
}

TEST(interruptions_and_short_transfers_lose_nothing)
{
    fail_each_call(INTERRUPT, 0);
    fail_each_call(SHORT_TRANSFER, 0);
}

TEST(the_disk_may_fill_in_the_middle_of_any_write)
{
    fail_each_call(DISK_FILLS, SIZE_MAX);
}

TEST(a_marker_that_cannot_be_mapped_is_reported)
{
    bool reported = false;
    for (size_t nth = 1; nth < 10 && !reported; nth++) {
        world = (struct world){.env = {"JITSCOPE=jitdump"}};
        plan.fault = FAIL_ONCE;
        plan.nth = nth;
        plan.calls = 0;
        assert_int_equal(world_open(&world), 0);
        reported = strstr(world.log, "its marker cannot be mapped") != NULL;
        assert_int_equal(world_close(&world), 0);
    }
    assert_true(reported);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_allocation_may_fail),
        cmocka_unit_test(any_system_call_may_fail),
        cmocka_unit_test(interruptions_and_short_transfers_lose_nothing),
        cmocka_unit_test(the_disk_may_fill_in_the_middle_of_any_write),
        cmocka_unit_test(a_marker_that_cannot_be_mapped_is_reported),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
