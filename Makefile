# A short front for CMake. Targets that need packages install them first, through scripts/setup.
PREFIX ?= /usr/local
JOBS ?= $(shell nproc 2>/dev/null || echo 2)
# Debian installs pytest for its own Python, which may not be the first on PATH.
PYTHON ?= $(firstword $(wildcard /usr/bin/python3) python3)
# The tests of one file share builds, so they stay in one worker.
PYTEST = $(PYTHON) -B -m pytest -n $(JOBS) --dist loadfile
BUILD = cmake --build build -j $(JOBS)
MAKEFLAGS += --no-print-directory

.PHONY: all configure demo test test-all bench lint coverage install dist abi clean

all: configure
	@$(BUILD)

# Always run, so that adapters whose headers were installed since are found.
configure:
	@cmake -S . -B build --log-level=WARNING -DCMAKE_INSTALL_PREFIX=$(PREFIX) $(CMAKE_FLAGS) >/dev/null

demo:
	@scripts/setup build
	@$(MAKE) all
	build/jitscope record -o build/demo.out --call-graph dwarf -- build/examples/minijit examples/minijit/demo.mini
	build/jitscope report build/demo.out --limit 12

test:
	@scripts/setup build test
	@$(MAKE) all
	@$(BUILD) --target tests
	@$(PYTEST) -m 'not wide'

test-all:
	@scripts/setup build test dist wide
	@$(MAKE) all
	@$(BUILD) --target tests
	@$(PYTEST) $(PYTEST_FLAGS)

bench:
	@scripts/setup build test bench
	@$(MAKE) all
	@$(BUILD) --target benchmarks test_programs_workloads
	@$(PYTHON) -B bench/run.py $(ONLY)

lint:
	@scripts/setup build test dist wide lint
	@$(MAKE) all
	@scripts/lint

coverage:
	@scripts/setup build test wide lint
	@scripts/coverage

install: all
	@cmake --install build --prefix $(PREFIX)
	@echo "If programs cannot find libjitscope.so in $(PREFIX), run ldconfig or set LD_LIBRARY_PATH."

dist:
	@scripts/setup build dist
	@$(MAKE) all
	@scripts/dist

# Takes the shared library as it is now for the baseline that later changes must not break.
abi: all
	scripts/abi build/libjitscope.so >packaging/libjitscope.abi

clean:
	rm -rf build
