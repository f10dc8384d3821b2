/* The part of cmocka that the library's suites use, for targets that have no build of it. */
#ifndef TESTS_SUPPORT_CHECK_ALONE_H
#define TESTS_SUPPORT_CHECK_ALONE_H

#include <setjmp.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

struct CMUnitTest {
    const char *name;
    void (*run)(void **state);
    int (*set_up)(void **state);
    int (*tear_down)(void **state);
    void *state;
};

enum check_outcome {
    CHECK_PASSED,
    CHECK_FAILED,
    CHECK_SKIPPED
};

static jmp_buf check_exit;

static inline void check_that(bool holds, const char *text, int line)
{
    if (!holds) {
        fprintf(stderr, "line %d: this does not hold: %s\n", line, text);
        longjmp(check_exit, CHECK_FAILED);
    }
}

static inline bool check_range(uintmax_t value, uintmax_t least, uintmax_t most)
{
    if (value < least || value > most)
        fprintf(stderr, "%jd is not from %jd to %jd\n", value, least, most);
    return value >= least && value <= most;
}

static inline bool check_numbers(uintmax_t a, uintmax_t b)
{
    return check_range(a, b, b);
}

static inline bool check_strings(const char *a, const char *b)
{
    if (strcmp(a, b) != 0)
        fprintf(stderr, "\"%s\" is not \"%s\"\n", a, b);
    return strcmp(a, b) == 0;
}

#define assert_true(condition) check_that(condition, #condition, __LINE__)
#define assert_false(condition) assert_true(!(condition))
#define assert_null(pointer) assert_true((pointer) == NULL)
#define assert_non_null(pointer) assert_true((pointer) != NULL)
#define assert_ptr_equal(a, b) assert_true((const void *)(a) == (const void *)(b))
#define assert_ptr_not_equal(a, b) assert_true((const void *)(a) != (const void *)(b))
#define assert_int_equal(a, b)                                                                     \
    check_that(check_numbers((uintmax_t)(a), (uintmax_t)(b)), #a " == " #b, __LINE__)
#define assert_int_not_equal(a, b) assert_true((uintmax_t)(a) != (uintmax_t)(b))
#define assert_in_range(value, least, most)                                                        \
    assert_true(check_range((uintmax_t)(value), (uintmax_t)(least), (uintmax_t)(most)))
#define assert_string_equal(a, b) assert_true(check_strings(a, b))
#define assert_string_not_equal(a, b) assert_true(strcmp(a, b) != 0)
#define assert_memory_equal(a, b, size) assert_true(memcmp(a, b, size) == 0)
#define fail_msg(...) (fprintf(stderr, __VA_ARGS__), assert_true(false))
#define skip() longjmp(check_exit, CHECK_SKIPPED)

#define cmocka_unit_test_prestate_setup_teardown(test, set_up, tear_down, state)                   \
    {                                                                                              \
#test, test, set_up, tear_down, state                                                      \
    }
#define cmocka_unit_test_setup_teardown(test, set_up, tear_down)                                   \
    cmocka_unit_test_prestate_setup_teardown(test, set_up, tear_down, NULL)
#define cmocka_unit_test_teardown(test, tear_down)                                                 \
    cmocka_unit_test_setup_teardown(test, NULL, tear_down)
#define cmocka_unit_test(test) cmocka_unit_test_setup_teardown(test, NULL, NULL)

static inline bool check_run(const struct CMUnitTest *test, void **state)
{
    switch (setjmp(check_exit)) {
    case CHECK_FAILED:
        return false;
    case CHECK_SKIPPED:
        return true;
    default:
        test->run(state);
        return true;
    }
}

static inline int check_run_all(const struct CMUnitTest *tests, size_t count)
{
    int failures = 0;
    for (const struct CMUnitTest *test = tests; test < tests + count; test++) {
        void *state = test->state;
        bool passed = (!test->set_up || test->set_up(&state) == 0) && check_run(test, &state);
        passed &= !test->tear_down || test->tear_down(&state) == 0;
        fprintf(stderr, "%s: %s\n", test->name, passed ? "ok" : "FAILED");
        failures += !passed;
    }
    if (failures == 0)
        fprintf(stderr, "PASSED\n");
    return failures;
}

/* No suite has a set-up for its whole group. */
#define cmocka_run_group_tests(tests, set_up, tear_down)                                           \
    check_run_all(tests, sizeof(tests) / sizeof *(tests))

#endif
