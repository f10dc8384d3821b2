"""Runs each cmocka suite, as built and under the sanitizers."""

import functools
import os

import pytest
from harness import BUILD, ROOT, run

SUITES = sorted(f"{path.parent.name}/{path.stem}" for path in ROOT.glob("tests/*/*_test.c"))


@pytest.mark.parametrize("suite", SUITES)
def test_suite(suite):
    assert "PASSED" in run(BUILD / "tests" / suite, timeout=300).stderr


@functools.cache
def sanitized_build(sanitizers):
    folder = BUILD / f"sanitize-{sanitizers.split(',')[0]}"
    quick = "-DCMAKE_BUILD_TYPE=None", "-DCMAKE_C_FLAGS=-O1 -g1"
    run("cmake", "-S", ROOT, "-B", folder, f"-DJITSCOPE_SANITIZE={sanitizers}",
        *(quick if "address" in sanitizers else ()))
    run("cmake", "--build", folder, "-j", os.cpu_count(), "--target", "tests", timeout=1800)
    return folder


# The grouping suite has one thread, and takes minutes under ThreadSanitizer.
@pytest.mark.wide
@pytest.mark.parametrize(
    "sanitizers, suite",
    [("address,undefined", suite) for suite in SUITES]
    + [("thread", suite) for suite in SUITES if suite != "lib/grouping_test"],
)
def test_suite_under_sanitizer(sanitizers, suite):
    program = sanitized_build(sanitizers) / "tests" / suite
    # Older sanitizer runtimes cannot place their shadow memory under wide address randomisation.
    assert "PASSED" in run("setarch", "-R", program, timeout=900).stderr
