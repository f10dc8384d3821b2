/* cmocka, with the headers that it expects to come first. */
#ifndef TESTS_SUPPORT_CHECK_H
#define TESTS_SUPPORT_CHECK_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#ifdef TESTS_WITHOUT_CMOCKA
#include "support/check_alone.h"
#else
#include <cmocka.h>
#endif

#define TEST(name) static void name(void **state __attribute__((unused)))

#endif
