# `make run` builds commsim into .venv and runs the main job; `make test` runs the tests.

PYTHON ?= python3
TARGET ?= moe-small
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --no-build-isolation --editable
ENGINE := find engine -name '*.cpp' -o -name '*.h'

.PHONY: run install install-all test test-slow test-sanitized lint format reference docs clean

run: .venv/with-commsim
	$(BIN)/commsim run $(TARGET) $(ARGS)

install: .venv/with-commsim

install-all: | .venv/with-engine
	$(INSTALL) '.[test,lint,docs]'
	touch .venv/with-commsim .venv/with-test .venv/with-lint .venv/with-docs

test: .venv/with-test
	$(BIN)/python -m pytest -n $$(($$(nproc) + 1)) --dist worksteal $(ARGS)

test-slow: .venv/with-test
	$(BIN)/python -m pytest -m slow $(ARGS)

test-sanitized: .venv/with-test
	tools/test_sanitized.sh $(ARGS)

lint: .venv/with-test .venv/with-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(ENGINE) | xargs $(BIN)/clang-format --dry-run --Werror
	ls -S build/engine/*.cpp | grep -v nanobind | \
		xargs -n 1 -P "$$(nproc)" sh -c '$(BIN)/clang-tidy --quiet "$$0" -- @build/engine/flags'

format: .venv/with-lint
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .
	$(ENGINE) | xargs $(BIN)/clang-format -i

reference: .venv/with-test
	$(BIN)/python -m tools.reference

docs: .venv/with-docs
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build --strict

clean:
	rm -rf .venv build dist *.egg-info commsim/*.so .mypy_cache .pytest_cache .ruff_cache .import_linter_cache .hypothesis

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("commsim needs Python 3.11 or later; name one, as in: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/with-build-tools: pyproject.toml | $(BIN)/pip
	$(BIN)/python -c 'import tomllib; print(*tomllib.load(open("$<", "rb"))["build-system"]["requires"], sep="\n")' > $@.txt
	$(BIN)/pip install --quiet --requirement $@.txt
	touch $@

# Not through pip, which would bury a compiler's message. Each install then finds the objects ready.
# With PYTHONDONTWRITEBYTECODE set, every job would compile the Python anew.
.venv/with-engine: .venv/with-build-tools setup.py $(shell $(ENGINE))
	@echo "compiling engine/, which takes about a minute the first time"
	@$(BIN)/python setup.py --quiet build_ext --inplace
	$(BIN)/python -m compileall -q commsim ranks
	touch $@

.venv/with-commsim: pyproject.toml | .venv/with-engine
	$(INSTALL) .
	touch $@

.venv/with-test .venv/with-lint .venv/with-docs: .venv/with-%: pyproject.toml | .venv/with-engine
	$(INSTALL) '.[$*]'
	touch $@
