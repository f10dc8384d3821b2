/* Writing, loading and merging profiles. LLVM's own tools judge the files in test_profiles.py. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "os/os.h"
#include "pgo/md5.h"
#include "support/check.h"
#include "support/heap.h"
#include "support/profiles.h"

static const char *const formats[] = {"profraw:version=8",  "profraw:version=9",
                                      "profraw:version=10", "profraw:version=11",
                                      "proftext",           NULL};
static char said[1024];

struct bytes {
    char data[4096];
    size_t size;
};

static void keep_message(void *context, int error, const char *message)
{
    (void)context, (void)error;
    snprintf(said, sizeof said, "%s", message);
}

static struct jitscope *open_scope(struct heap *heap)
{
    struct jitscope_opts opts = {.size = sizeof opts, .log = keep_message};
    struct jitscope *scope;
    if (heap)
        heap_install(heap, &opts);
    jitscope_open(&opts, &scope);
    return scope;
}

static struct jitscope *open_sample(void)
{
    struct jitscope *scope = open_scope(NULL);
    assert_int_equal(profiles_run_sample(scope), 0);
    return scope;
}

static struct bytes export(struct jitscope *scope, const char *format)
{
    struct bytes bytes = {0};
    assert_int_equal(
        jitscope_export_memory(scope, format, bytes.data, sizeof bytes.data - 1, &bytes.size), 0);
    return bytes;
}

static void assert_same_text(struct jitscope *warm, struct jitscope *other)
{
    struct bytes found = export(warm, "proftext:loaded=yes"), expected = export(other, "proftext");
    assert_string_equal(found.data, expected.data);
}

static int load(struct jitscope *scope, const void *data, size_t size)
{
    unlink("profile"); /* some file systems flush a file that is rewritten */
    FILE *file = fopen("profile", "wb");
    assert_int_equal(fwrite(data, 1, size, file), size);
    assert_int_equal(fclose(file), 0);
    said[0] = '\0';
    return jitscope_profiles_load(scope, "profile");
}

/* How many runs of the sample the scope knows of, by every kind of count. */
static uint64_t runs_in(struct jitscope *scope)
{
    struct jitscope_profile *profile = profiles_get(scope, "main");
    struct jitscope_value calls[3], value;
    uint64_t counts[2], total;
    jitscope_profile_read(profile, counts, 2);
    jitscope_site_read(jitscope_profile_site(profile, JITSCOPE_SITE_CALL, 0), calls, 3, &total);
    jitscope_site_read(jitscope_profile_site(profile, JITSCOPE_SITE_VALUE, 0), &value, 1, NULL);
    uint64_t runs = counts[0] / 3;
    assert_int_equal(counts[1], 7 * runs);
    assert_int_equal(total, 12 * runs);
    assert_int_equal(calls[0].count, 7 * runs);
    assert_int_equal(value.count, 5 * runs);
    if (runs) {
        assert_string_equal(calls[0].name, "foo");
        assert_string_equal(calls[1].name, "bar");
        assert_null(calls[2].name);
        assert_int_equal(value.value, 8);
    }
    return runs;
}

static uint64_t runs_in_file(const char *path)
{
    struct jitscope *scope = open_scope(NULL);
    assert_int_equal(jitscope_profiles_load(scope, path), 0);
    uint64_t runs = runs_in(scope);
    jitscope_close(scope);
    return runs;
}

TEST(names_hash_as_rfc_1321_says)
{
    const char *digits = "1234567890123456789012345678901234567890123456789012345678901234567890"
                         "1234567890";
    const char *letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";
    assert_int_equal(jscope_md5_ref("", 0), 0x04b2008fd98c1dd4);
    assert_int_equal(jscope_md5_ref("main", 4), 0xdb956436e78dd5fa);
    assert_int_equal(jscope_md5_ref(letters, 62), 0xf5d977d298ab74d1);
    assert_int_equal(jscope_md5_ref(digits, 80), 0x55c9e32ba2f4ed57);
}

TEST(a_warm_start_sees_the_earlier_run)
{
    for (const char *const *format = formats; *format; format++) {
        struct jitscope *first = open_sample(), *second = open_scope(NULL);
        struct bytes bytes = export(first, *format);
        assert_int_equal(load(second, bytes.data, bytes.size), 0);
        assert_same_text(second, first);
        assert_int_equal(runs_in(second), 1);
        assert_int_equal(profiles_run_sample(second), 0);
        assert_int_equal(runs_in(second), 2);
        assert_int_equal(jitscope_export_file(second, *format, "profile"), 0);
        assert_int_equal(runs_in_file("profile"), 1);
        assert_int_equal(jitscope_export_file(second, "profraw:loaded=yes", "profile"), 0);
        assert_int_equal(jitscope_profiles_load(second, "profile"), 0);
        assert_int_equal(runs_in(second), 4);
        jitscope_profiles_reset(second);
        assert_int_equal(runs_in(second), 0);
        jitscope_close(first);
        jitscope_close(second);
    }
}

TEST(raw_profiles_may_follow_one_another)
{
    struct jitscope *scope = open_sample();
    struct bytes both = export(scope, "profraw:version=8"), second = export(scope, "profraw");
    memcpy(both.data + both.size + 16, second.data, second.size);
    assert_int_equal(load(scope, both.data, both.size + 16 + second.size + 8), 0);
    assert_int_equal(runs_in(scope), 3);
    jitscope_close(scope);
}

TEST(any_name_comes_back)
{
    static const char *const names[] = {"#a",
                                        ":a",
                                        "12",
                                        "$a",
                                        "a\1b",
                                        "a\nb",
                                        "a\\x0ab",
                                        "\xff",
                                        " ",
                                        "a:1",
                                        "** External Symbol **",
                                        "\\x"};
    for (size_t i = 0; i < 2 * sizeof names / sizeof *names; i++) {
        struct jitscope *first = open_scope(NULL), *second = open_scope(NULL);
        struct jitscope_profile *callee = profiles_compile(first, names[i / 2], 0);
        profiles_record(callee, JITSCOPE_SITE_CALL, (uintptr_t)profiles_code(0), 2);
        struct bytes bytes = export(first, i % 2 ? "proftext" : "profraw");
        assert_int_equal(load(second, bytes.data, bytes.size), 0);
        struct jitscope_value value;
        callee = profiles_get(second, names[i / 2]);
        jitscope_site_read(jitscope_profile_site(callee, JITSCOPE_SITE_CALL, 0), &value, 1, NULL);
        assert_int_equal(value.count, 2);
        assert_ptr_equal(value.profile, callee);
        assert_string_equal(value.name, names[i / 2]);
        jitscope_close(first);
        jitscope_close(second);
    }
}

static int append(void *context, const struct jitscope_part *parts, size_t count)
{
    struct bytes *bytes = context;
    for (size_t i = 0; i < count; i++) {
        if (parts[i].size > sizeof bytes->data - bytes->size)
            return -EPIPE;
        memcpy(bytes->data + bytes->size, parts[i].data, parts[i].size);
        bytes->size += parts[i].size;
    }
    return 0;
}

static void check_writers(struct jitscope *scope, const char *format)
{
    struct bytes expected = export(scope, format);
    for (size_t buffer_size = 0; buffer_size < 2000; buffer_size += 1 + buffer_size / 4) {
        struct bytes bytes = {0};
        assert_int_equal(jitscope_export(scope, format, append, &bytes, buffer_size), 0);
        assert_int_equal(bytes.size, expected.size);
        assert_memory_equal(bytes.data, expected.data, expected.size);
        bytes.size = sizeof bytes.data - 10;
        assert_int_equal(jitscope_export(scope, format, append, &bytes, buffer_size), -EPIPE);
    }
    size_t needed;
    assert_int_equal(
        jitscope_export_memory(scope, format, expected.data, expected.size - 1, &needed), -ENOSPC);
    assert_int_equal(needed, expected.size);
}

TEST(every_writer_gets_the_same_bytes_and_its_failure_costs_no_count)
{
    struct jitscope *scope = open_sample();
    for (const char *const *format = formats; *format; format++)
        check_writers(scope, *format);
    check_writers(scope, "coverage");
    assert_int_equal(runs_in(scope), 1);
    jitscope_close(scope);
}

TEST(a_function_at_the_limit_of_sites_comes_back)
{
    struct jitscope_profile_opts opts = {.size = sizeof opts,
                                         .name = "f",
                                         .counter_count = 100000,
                                         .call_sites = JITSCOPE_MAX_SITES,
                                         .value_sites = 3,
                                         .site_values = 1};
    static uint64_t counts[100000];
    for (const char *const *format = formats + 3; *format; format++) {
        struct jitscope *scope = open_scope(NULL);
        struct jitscope_profile *profile;
        assert_int_equal(jitscope_profile_get(scope, &opts, &profile), 0);
        struct jitscope_site *site = jitscope_profile_site(profile, JITSCOPE_SITE_VALUE, 2);
        jitscope_site_record(site, 5);
        for (uint64_t i = 0; i < opts.counter_count; i++)
            jitscope_profile_counters(profile)[i] = i;
        assert_int_equal(jitscope_export_file(scope, *format, "profile"), 0);
        for (int i = 0; i < 2; i++)
            assert_int_equal(jitscope_profiles_load(scope, "profile"), 0);
        struct jitscope_value value;
        jitscope_site_read(site, &value, 1, NULL);
        assert_int_equal(value.count, 3);
        jitscope_profile_read(profile, counts, opts.counter_count);
        for (uint64_t i = 0; i < opts.counter_count; i++)
            assert_int_equal(counts[i], 3 * i);
        jitscope_close(scope);
    }
}

TEST(mistaken_options_are_refused)
{
    static const char *const mistakes[] = {"profraw:version=7", "profraw:version=12",
                                           "proftext:version=8", "profraw:merge=yes:loaded=yes",
                                           "coverage:merge=yes"};
    struct jitscope *scope = open_scope(NULL);
    for (size_t i = 0; i < sizeof mistakes / sizeof *mistakes; i++)
        assert_int_equal(jitscope_output_open(scope, mistakes[i]), -EINVAL);
    assert_int_equal(jitscope_export_file(scope, "profraw:merge=yes", "profile"), -EINVAL);
    jitscope_close(scope);
}

TEST(a_cut_raw_file_is_refused_whole)
{
    struct jitscope *scope = open_sample();
    struct bytes bytes = export(scope, "profraw");
    for (size_t size = 0; size < bytes.size; size++) {
        assert_int_equal(load(scope, bytes.data, size), -EBADMSG);
        assert_non_null(strstr(said, size ? "profile: it is damaged at byte" : "it is empty"));
    }
    assert_int_equal(runs_in(scope), 1);
    jitscope_close(scope);
}

TEST(no_changed_byte_does_harm)
{
    struct jitscope *sample = open_sample();
    for (const char *const *format = formats + 3; *format; format++) {
        struct bytes bytes = export(sample, *format);
        for (size_t at = 0; at < bytes.size; at++) {
            struct jitscope *scope = open_scope(NULL);
            bytes.data[at] ^= 0x11;
            int error = load(scope, bytes.data, bytes.size);
            bytes.data[at] ^= 0x11;
            assert_true(error == 0 || (said[0] && runs_in(scope) == 0));
            jitscope_close(scope);
        }
    }
    jitscope_close(sample);
}

TEST(refusals_give_their_reason)
{
    static const struct {
        const char *text;
        int error;
        const char *reason;
    } cases[] = {
        {"f\n1\n2\n5\n", -EBADMSG, "line 4: a count is missing"},
        {"f\n1\n1\n5", -EBADMSG, "line 4: the line is cut short"},
        {"f\nx\n", -EBADMSG, "line 2: a function's hash"},
        {"f\n1\n1\n18446744073709551616\n", -EBADMSG, "line 4"},
        {"f\n1\n1\n5\n1\n1\n1\n1\nx:2\n", -EBADMSG, "line 9: a value and its count"},
        {":ir\n", -ENOTSUP, "another kind of instrumentation"},
        {"\xfflprofi\x81________", -ENOTSUP, "indexed"},
        {"f\n1\n1\n5\nf\n1\n2\n5\n5\n", -EEXIST, "'f' of hash 0x1"},
        {"main\n0x1\n1\n5\n", -EEXIST,
         "1, 0 and 0 counters, call sites and value sites, but also 2, 1 and 1"},
    };
    struct jitscope *scope = open_sample();
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        assert_int_equal(load(scope, cases[i].text, strlen(cases[i].text)), cases[i].error);
        assert_non_null(strstr(said, cases[i].reason));
    }
    struct bytes bytes = export(scope, "profraw");
    memcpy(bytes.data + 8, &(uint64_t){12}, 8);
    assert_int_equal(load(scope, bytes.data, bytes.size), -ENOTSUP);
    assert_non_null(strstr(said, "version 12"));
    assert_int_equal(truncate("profile", (1 << 30) + 1), 0);
    assert_int_equal(jitscope_profiles_load(scope, "profile"), -E2BIG);
    assert_int_equal(jitscope_profiles_load(scope, "absent"), -ENOENT);
    assert_int_equal(runs_in(scope), 1);
    jitscope_close(scope);
}

TEST(loaded_counts_of_another_layout_are_ignored)
{
    struct jitscope *scope = open_scope(NULL);
    assert_int_equal(load(scope, "main\n1\n1\n9\n", 11), 0);
    assert_int_equal(runs_in(scope), 0);
    assert_non_null(strstr(said, "ignoring loaded counts"));
    assert_same_text(scope, scope);
    jitscope_close(scope);
}

TEST(each_merge_adds_only_what_is_new)
{
    const char *output = "profraw:merge=yes:path=profile";
    struct jitscope *scope = open_sample();
    assert_int_equal(jitscope_export_file(scope, "proftext", "profile"), 0);
    assert_int_equal(jitscope_profiles_load(scope, "profile"), 0);
    assert_int_equal(jitscope_output_open(scope, output), 0);
    for (uint64_t runs = 2; runs < 5; runs++) {
        assert_int_equal(jitscope_flush(scope), 0);
        assert_int_equal(jitscope_flush(scope), 0);
        assert_int_equal(runs_in_file("profile"), runs);
        if (runs == 3)
            jitscope_profiles_reset(scope);
        profiles_run_sample(scope);
    }
    assert_int_equal(jitscope_output_close(scope, "profraw"), 0);
    assert_int_equal(jitscope_output_open(scope, output), 0);
    assert_int_equal(jitscope_close(scope), 0);
    assert_int_equal(runs_in_file("profile"), 5);
}

/* Every step either happens or leaves no trace. */
static void use_everything(struct heap *heap)
{
    static const struct jitscope_region regions[] = {{0, 2, 0, 2, 0}, {0, 1, 0, 3, 0}};
    struct jitscope *scope = open_scope(heap);
    if (!scope || profiles_run_sample(scope) != 0) {
        jitscope_close(scope);
        return;
    }
    uint64_t own = 0, runs = 1, saved = 1;
    struct jitscope_profile_opts opts = {.size = sizeof opts,
                                         .name = "#f",
                                         .counter_count = 1,
                                         .counters = &own,
                                         .file = "f.x",
                                         .regions = regions,
                                         .region_count = 2};
    struct jitscope_profile *profile;
    int error = jitscope_profile_get(scope, &opts, &profile);
    assert_int_equal(error, profile ? 0 : -ENOMEM);
    for (int i = 0; i < 2; i++)
        runs += jitscope_profiles_load(scope, "profile") == 0;
    jitscope_export(scope, "coverage", append, &(struct bytes){0}, 64);
    jitscope_export(scope, "profraw:loaded=yes", append, &(struct bytes){0}, 64);
    if (jitscope_output_open(scope, "proftext:merge=yes:path=profile") == 0)
        saved += jitscope_flush(scope) == 0;
    assert_int_equal(runs_in_file("profile"), saved);
    heap->fail_at = 0;
    heap->fail_later = false;
    assert_int_equal(runs_in(scope), runs);
    jitscope_close(scope);
}

static void fail_each_allocation(struct jitscope *sample, const char *format, bool fail_later)
{
    for (size_t nth = 1;; nth++) {
        struct heap heap = {.fail_at = nth, .fail_later = fail_later};
        unlink("profile");
        assert_int_equal(jitscope_export_file(sample, format, "profile"), 0);
        use_everything(&heap);
        assert_int_equal(heap.live_bytes, 0);
        if (!heap.tripped)
            break;
    }
}

TEST(any_allocation_may_fail)
{
    struct jitscope *sample = open_sample();
    fail_each_allocation(sample, "profraw", false);
    fail_each_allocation(sample, "proftext", false);
    fail_each_allocation(sample, "profraw", true);
    jitscope_close(sample);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_hash_as_rfc_1321_says),
        cmocka_unit_test(a_warm_start_sees_the_earlier_run),
        cmocka_unit_test(raw_profiles_may_follow_one_another),
        cmocka_unit_test(any_name_comes_back),
        cmocka_unit_test(every_writer_gets_the_same_bytes_and_its_failure_costs_no_count),
        cmocka_unit_test(a_function_at_the_limit_of_sites_comes_back),
        cmocka_unit_test(mistaken_options_are_refused),
        cmocka_unit_test(a_cut_raw_file_is_refused_whole),
        cmocka_unit_test(no_changed_byte_does_harm),
        cmocka_unit_test(refusals_give_their_reason),
        cmocka_unit_test(loaded_counts_of_another_layout_are_ignored),
        cmocka_unit_test(each_merge_adds_only_what_is_new),
        cmocka_unit_test(any_allocation_may_fail),
    };
    char folder[32];
    snprintf(folder, sizeof folder, "profiles-%u", (unsigned)jscope_os_random());
    if (jscope_os_make_folder(folder) != 0 || chdir(folder) != 0)
        return 1;
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    unlink("profile");
    /* Anything else in the folder is litter of the library's. */
    return chdir("..") != 0 || rmdir(folder) != 0 || failures;
}
