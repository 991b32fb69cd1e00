# `make run` installs commsim into .venv and runs the main job; `make test` runs the tests.

PYTHON ?= python3
TARGET ?= moe-small
BIN := .venv/bin

.PHONY: run install test test-slow lint format reference docs clean

run: .venv/with-commsim
	$(BIN)/commsim run $(TARGET) $(ARGS)

install: .venv/with-commsim

test: .venv/with-test
	$(BIN)/python -m pytest -n auto $(ARGS)

test-slow: .venv/with-test
	$(BIN)/python -m pytest -m slow $(ARGS)

lint: .venv/with-test .venv/with-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: .venv/with-lint
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

reference: .venv/with-test
	$(BIN)/python -m tools.reference

docs: .venv/with-docs
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build --strict

clean:
	rm -rf .venv build dist *.egg-info .mypy_cache .pytest_cache .ruff_cache .import_linter_cache .hypothesis

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("commsim needs Python 3.11 or later; name one, as in: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/with-commsim: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/with-test .venv/with-lint .venv/with-docs: .venv/with-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@
