"""Runs each cmocka suite, as built and under the sanitizers."""

import os

import pytest
from harness import BUILD, ROOT, run

SUITES = sorted(f"{path.parent.name}/{path.stem}" for path in ROOT.glob("tests/*/*_test.c"))


@pytest.mark.parametrize("suite", SUITES)
def test_suite(suite):
    assert "PASSED" in run(BUILD / "tests" / suite, timeout=300).stderr


@pytest.fixture(scope="module", params=["address,undefined", "thread"])
def sanitized(request):
    folder = BUILD / f"sanitize-{request.param.split(',')[0]}"
    run("cmake", "-S", ROOT, "-B", folder, f"-DJITSCOPE_SANITIZE={request.param}")
    run("cmake", "--build", folder, "-j", os.cpu_count(), "--target", "tests", timeout=1200)
    return folder


@pytest.mark.wide
@pytest.mark.parametrize("suite", SUITES)
def test_suite_under_sanitizer(sanitized, suite):
    # Older sanitizer runtimes cannot place their shadow memory under wide address randomisation.
    assert "PASSED" in run("setarch", "-R", sanitized / "tests" / suite, timeout=900).stderr
