PYTHON ?= python3

BIN := .venv/bin
PIP := $(BIN)/pip --disable-pip-version-check
DEPENDENCIES := .venv/.dependencies
EXTENSION := .venv/.extension
TEST_PROGRAMS := tests/clients/rust tests/fuzz/smith
# Where the tests build those.
CLIENTS_TARGET = $(shell $(BIN)/python -c 'from cannery_emulator.paths import *; print(cache_dir())')/test-clients
CANISTER_CRATES := tests/canisters/rust tests/canisters/observed examples/bugs examples/python-calls-rust \
	examples/auction examples/jobs templates/job/flow
RUST_SOURCES := $(shell find native \( -name target -o -name guest \) -prune -o -type f -print)

export PATH := $(CURDIR)/$(BIN):$(PATH)
# cargo sees what maturin sets, so that the two do not rebuild each other's work.
export PYO3_PYTHON := $(CURDIR)/$(BIN)/python
export PYO3_BUILD_EXTENSION_MODULE := 1
# The tests start Python thousands of times, and each would compile the sources again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install demo test lint bench wheel

install: $(EXTENSION)

demo: install
	@set -eu; folder=$$(mktemp -d); export CANNERY_CONFIG_DIR="$$folder/config" CANNERY_PORT=0; \
	trap 'set +ex; (cd "$$folder/hello" && cannery stop); rm -rf "$$folder"' EXIT; \
	trap 'exit 130' HUP INT TERM; \
	cd "$$folder"; set -x; \
	cannery init hello; cd hello; \
	cannery deploy; \
	cannery call hello insert '("a", 1)'; \
	cannery call hello lookup '("a")'

test: install
	cd native && cargo test --workspace --locked
	$(BIN)/pytest --numprocesses auto --dist loadfile

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo
	$(BIN)/python -m mypy.stubtest cannery_emulator._native
	cd native && cargo fmt --check
	cd native && cargo clippy --workspace --all-targets --locked -- -D warnings
	set -e; for crate in $(TEST_PROGRAMS); do \
		(cd $$crate; cargo fmt --check; cargo clippy --locked --target-dir "$(CLIENTS_TARGET)" -- -D warnings); \
	done
	@set -eu; folder=$$(mktemp -d); trap 'rm -rf "$$folder"' EXIT; \
	export CARGO_TARGET_DIR=$${CARGO_TARGET_DIR:-$(CURDIR)/native/target}; \
	for template in rust web job; do (cd "$$folder" && cannery init "$$template-template" --template $$template); done; \
	for lesson in $(notdir $(wildcard course/[0-9]*)); do \
		cannery workshop begin $$lesson "$$folder/$$lesson" --language rust; \
		cannery workshop begin $$lesson "$$folder/$$lesson-solution" --language rust --solution; \
	done; \
	for crate in $(CANISTER_CRATES) "$$folder"/*; do \
		(set -x; cd "$$crate"; cargo fmt --all --check; cargo clippy --quiet --workspace --locked -- -D warnings); \
	done

bench: install
	$(BIN)/pytest tests/benchmarks --benchmark-columns=median,iqr,rounds

# Through pip, because a bare `maturin build` skips the backend that adds sdk/, templates/ and course/.
wheel: $(DEPENDENCIES)
	runtime=$$(PYTHONPATH=sdk:emulator $(BIN)/python -m cannery.compiler) && \
	CANNERY_WHEEL_RUNTIME="$$runtime" MATURIN_PEP517_ARGS="--compatibility pypi" \
	$(PIP) wheel --no-build-isolation --no-deps --wheel-dir dist .

$(BIN)/python:
	$(PYTHON) -m venv .venv

$(DEPENDENCIES): constraints.txt | $(BIN)/python
	$(PIP) install --quiet --requirement constraints.txt
	touch $@

$(EXTENSION): $(DEPENDENCIES) pyproject.toml packaging/cannery_build.py $(RUST_SOURCES)
	@echo "Building the emulator. The first build takes 10 to 20 minutes on two cores."
	$(PIP) install --quiet --no-build-isolation --constraint constraints.txt --editable '.[dev]'
	touch $@
