/* Reads this very program, its libraries, and damaged copies of it. */
#include "support/check.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/memory.h"
#include "native/cfi.h"

/* Symbols that a compiler would not make: nested, sizeless and mangled ones, and a gap. */
__asm__(".text\n"
        ".globl sample_outer, sample_sizeless, __sample_alias\n"
        "sample_outer: __sample_alias: .skip 16\n"
        "sample_inner: .skip 16\n"
        ".size sample_inner, 16\n"
        ".skip 20000\n"
        ".size sample_outer, 20032\n"
        ".size __sample_alias, 20032\n"
        ".skip 16\n"
        "sample_sizeless: .skip 32\n"
        "_ZN2vm3runIlEEvT_: .skip 16\n"
        ".size _ZN2vm3runIlEEvT_, 16\n");
extern const char sample_outer[], sample_sizeless[];

struct mapping {
    char path[4096];
    uint64_t offset; /* of the address that was asked for */
};

static struct mapping mapping_of(uintptr_t address)
{
    struct mapping found = {0};
    char line[sizeof found.path];
    FILE *maps = fopen("/proc/self/maps", "r");
    assert_non_null(maps);
    while (fgets(line, sizeof line, maps)) {
        uint64_t start, end, offset;
        if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %*s %" SCNx64 " %*s %*s %4095[^\n]", &start, &end,
                   &offset, found.path) == 4 &&
            address - start < end - start) {
            found.offset = address - start + offset;
            break;
        }
    }
    assert_int_equal(fclose(maps), 0);
    return found;
}

static struct native_image *open_path(struct native_set *set, const char *path)
{
    return native_image(set, &(struct native_file){.path = path});
}

static const char *name_in(struct native_image *image, uint64_t offset)
{
    struct native_symbol *symbol = native_symbol_at(image, offset);
    return symbol ? symbol->name : "";
}

static const char *name_at(struct native_set *set, const void *address)
{
    struct mapping mapping = mapping_of((uintptr_t)address);
    return name_in(open_path(set, mapping.path), mapping.offset);
}

static void assert_refused(struct native_image *image, uint64_t offset, const char *reason)
{
    struct native_line lines[NATIVE_INLINE_MAX];
    char byte;
    assert_null(native_symbol_at(image, offset));
    assert_int_equal(native_lines_at(image, offset, lines), 0);
    assert_false(native_read(image, offset, &byte, 1));
    assert_non_null(strstr(native_problem(image), reason));
}

TEST(the_innermost_covering_symbol_names_an_address)
{
    struct native_set *set = native_set_new(NULL);
    assert_string_equal(name_at(set, sample_outer), "sample_outer");
    assert_string_equal(name_at(set, sample_outer + 16), "sample_inner");
    assert_string_equal(name_at(set, sample_outer + 31), "sample_inner");
    assert_string_equal(name_at(set, sample_outer + 32), "sample_outer");
    assert_string_equal(name_at(set, sample_outer + 20031), "sample_outer");
    assert_string_equal(name_at(set, sample_outer + 20032), "");
    assert_string_equal(name_at(set, sample_sizeless + 31), "sample_sizeless");
    assert_string_equal(name_at(set, sample_sizeless + 32), "void vm::run<long>(long)");

    struct mapping own = mapping_of((uintptr_t)sample_sizeless);
    struct native_symbol *symbol = native_symbol_at(open_path(set, own.path), own.offset + 1);
    assert_ptr_equal(symbol, native_symbol_at(open_path(set, own.path), own.offset + 2));
    assert_int_equal(symbol->offset, own.offset);
    assert_int_equal(symbol->size, 32);
    native_set_free(set);
}

TEST(library_functions_have_their_public_names)
{
    struct native_set *set = native_set_new(NULL);
    void *libc = dlopen("libc.so.6", RTLD_NOW);
    assert_non_null(libc);
    assert_string_equal(name_at(set, dlsym(libc, "malloc")), "malloc");
    assert_string_equal(name_at(set, dlsym(libc, "write")), "write");
    assert_int_equal(dlclose(libc), 0);
    native_set_free(set);
}

TEST(the_vdso_is_named_only_for_this_kernel)
{
    struct utsname system;
    assert_int_equal(uname(&system), 0);
    struct native_set *here =
        native_set_new(&(struct native_origin){.kernel_release = system.release});
    struct native_set *there = native_set_new(&(struct native_origin){.kernel_release = "2.6.32"});
    bool found = false;
    for (uint64_t offset = 0; offset < 16384 && !found; offset++)
        found = strstr(name_in(open_path(here, "[vdso]"), offset), "clock_gettime") != NULL;
    assert_true(found);
    assert_refused(open_path(there, "[vdso]"), 0x1000, "another kernel");
    native_set_free(there);
    native_set_free(here);
}

static uint64_t kernel_address(const char *wanted)
{
    char line[1024], name[sizeof line];
    uint64_t address, found = 0;
    FILE *list = fopen("/proc/kallsyms", "r");
    while (list && !found && fgets(line, sizeof line, list)) {
        if (sscanf(line, "%" SCNx64 " %*c %1023s", &address, name) == 2 &&
            strcmp(name, wanted) == 0)
            found = address;
    }
    if (list)
        assert_int_equal(fclose(list), 0);
    return found;
}

TEST(the_kernel_is_named_only_if_it_is_the_recorded_one)
{
    struct utsname system;
    assert_int_equal(uname(&system), 0);
    uint64_t text = kernel_address("_stext"), function = kernel_address("do_exit");
    struct native_set *set =
        native_set_new(&(struct native_origin){.kernel_release = system.release});
    struct native_image *same = native_kernel(set, NULL, "_stext", text ? text : 1);
    if (text == 0) {
        assert_refused(same, function, "kallsyms");
    } else {
        assert_string_equal(name_in(same, function + 8), "do_exit");
        assert_int_equal(native_symbol_at(same, function + 8)->offset, function);
        assert_string_equal(name_in(same, 0x1000), "");
        assert_refused(native_kernel(set, NULL, "_stext", text + 0x200000), function, "restart");
    }
    struct native_file other = {.build_id = {1, 2, 3}, .build_id_size = 20};
    assert_refused(native_kernel(set, &other, "_stext", text), function, "another kernel");
    native_set_free(set);
}

static void expect_kernel_name(const char *name, uint64_t address)
{
    struct utsname system;
    assert_int_equal(uname(&system), 0);
    struct native_origin origin = {.kernel_release = system.release, .finished = INT64_MAX};
    struct native_set *set = native_set_new(&origin);
    assert_string_equal(name_in(native_kernel(set, NULL, NULL, 0), address), name);
    native_set_free(set);
}

TEST(the_kernel_needs_no_anchor_until_it_restarts)
{
    uint64_t function = kernel_address("do_exit");
    expect_kernel_name(function ? "do_exit" : "", function);
}

TEST(another_file_at_the_path_gives_a_reason_and_no_names)
{
    struct mapping own = mapping_of((uintptr_t)sample_outer);
    struct stat status;
    assert_int_equal(stat(own.path, &status), 0);
    struct native_set *set = native_set_new(NULL);
    struct native_file file = {.path = own.path, .inode = status.st_ino};
    assert_string_equal(name_in(native_image(set, &file), own.offset), "sample_outer");
    file.inode++;
    assert_refused(native_image(set, &file), own.offset, "replaced");
    file = (struct native_file){.path = own.path, .build_id = {1}, .build_id_size = 20};
    assert_refused(native_image(set, &file), own.offset, "build id");
    assert_refused(open_path(set, "no/such/file"), own.offset, "missing");
    assert_refused(open_path(set, "."), own.offset, "not an ELF file");
    native_set_free(set);

    set = native_set_new(&(struct native_origin){.finished = status.st_mtime - 1});
    assert_refused(open_path(set, own.path), own.offset, "changed");
    native_set_free(set);
}

static uint8_t *read_own_file(const char *path, size_t *size)
{
    struct stat status;
    assert_int_equal(stat(path, &status), 0);
    *size = (size_t)status.st_size;
    uint8_t *bytes = xmalloc(*size);
    int descriptor = open(path, O_RDONLY);
    assert_int_equal(read(descriptor, bytes, *size), *size);
    assert_int_equal(close(descriptor), 0);
    return bytes;
}

/* Asks for everything, and tells whether there was a name. */
static bool exercise(struct native_image *image, uint64_t offset)
{
    struct native_line lines[NATIVE_INLINE_MAX];
    (void)native_lines_at(image, offset, lines);
    free(native_frame_at(image, offset));
    for (uint64_t other = 0; other < offset; other += 509)
        (void)native_symbol_at(image, other);
    assert_non_null(native_problem(image));
    return native_symbol_at(image, offset) != NULL;
}

void __lsan_disable(void) __attribute__((weak));
void __lsan_enable(void) __attribute__((weak));

/* libelf 0.188 leaks the buffers of some damaged sections. */
static bool exercise_allowing_leaks(struct native_image *image, uint64_t offset)
{
    if (__lsan_disable)
        __lsan_disable();
    bool named = exercise(image, offset);
    if (__lsan_enable)
        __lsan_enable();
    return named;
}

TEST(a_damaged_or_shrinking_file_is_survived)
{
    struct mapping own = mapping_of((uintptr_t)&exercise);
    size_t size;
    uint8_t *bytes = read_own_file(own.path, &size);
    char path[] = "native_test_XXXXXX";
    int copy = mkstemp(path);
    unsigned seed = 1, named = 0;
    for (unsigned round = 0; round < 200; round++) {
        assert_int_equal(pwrite(copy, bytes, size, 0), size);
        /* Headers and the symbol table are at the two ends. */
        for (unsigned i = 0; round % 4 != 0 && i < 24; i++) {
            size_t reach = i % 3 == 0 ? size : 3000, at = (size_t)rand_r(&seed) % reach;
            uint8_t junk = (uint8_t)rand_r(&seed);
            assert_int_equal(pwrite(copy, &junk, 1, (off_t)(i % 8 ? size - 1 - at : at)), 1);
        }
        struct native_set *set = native_set_new(NULL);
        struct native_image *image = open_path(set, path);
        if (round % 4 == 0) {
            assert_int_not_equal(native_machine(image), 0);
            assert_int_equal(ftruncate(copy, rand_r(&seed) % (off_t)size), 0);
        }
        named += exercise_allowing_leaks(image, own.offset);
        native_set_free(set);
    }
    assert_in_range(named, 1, 199);
    assert_int_equal(close(copy), 0);
    assert_int_equal(unlink(path), 0);
    free(bytes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_innermost_covering_symbol_names_an_address),
        cmocka_unit_test(library_functions_have_their_public_names),
        cmocka_unit_test(the_vdso_is_named_only_for_this_kernel),
        cmocka_unit_test(the_kernel_is_named_only_if_it_is_the_recorded_one),
        cmocka_unit_test(the_kernel_needs_no_anchor_until_it_restarts),
        cmocka_unit_test(another_file_at_the_path_gives_a_reason_and_no_names),
        cmocka_unit_test(a_damaged_or_shrinking_file_is_survived),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
