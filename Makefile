# A short front for CMake. Targets that need packages install them first, through scripts/setup.
PREFIX ?= /usr/local
JOBS ?= $(shell nproc 2>/dev/null || echo 2)
# Debian installs pytest for its own Python, which may not be the first on PATH.
PYTHON ?= $(firstword $(wildcard /usr/bin/python3) python3)
BUILD = cmake --build build -j $(JOBS)
MAKEFLAGS += --no-print-directory

.PHONY: all configure demo test test-all bench lint clean

all: configure
	@$(BUILD)

# Always run, so that adapters whose headers were installed since are found.
configure:
	@cmake -S . -B build --log-level=WARNING -DCMAKE_INSTALL_PREFIX=$(PREFIX) $(CMAKE_FLAGS) >/dev/null

demo:
	@scripts/setup build
	@$(MAKE) all
	build/jitscope record -o build/demo.out -- build/examples/minijit examples/minijit/demo.mini
	build/jitscope report build/demo.out

test:
	@scripts/setup build test
	@$(MAKE) all
	@$(BUILD) --target tests
	@$(PYTHON) -B -m pytest -m 'not wide'

test-all:
	@scripts/setup build test wide
	@$(MAKE) all
	@$(BUILD) --target tests
	@$(PYTHON) -B -m pytest $(PYTEST_FLAGS)

bench:
	@scripts/setup build test bench
	@$(MAKE) all
	@$(BUILD) --target benchmarks
	@$(PYTHON) -B bench/run.py $(ONLY)

lint:
	@scripts/setup build test wide lint
	@$(MAKE) all
	@scripts/lint

clean:
	rm -rf build
