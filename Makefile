PYTHON ?= python3
WORKERS ?= 2
BIN := .venv/bin
PYTEST := -m pytest -n $(WORKERS) --dist loadfile

.PHONY: install demo test test-slow test-newest test-oldest lint

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev,grids,server]'
	touch $@

# The reason applies only when a changed model meets the demo's already opened test period.
demo: install
	$(BIN)/windexp study site=champaign reuse_reason="the demo was repeated after a change"

test: install
	$(BIN)/python $(PYTEST)

test-slow: install
	$(BIN)/python $(PYTEST) -m slow -rs

# The two ends of pyproject.toml's ranges, as in `make test-newest PYTHON=python3.15`.
test-newest:
	$(PYTHON) -m venv --clear .venv/newest
	.venv/newest/bin/python -m pip install --quiet --editable '.[dev,grids]'
	.venv/newest/bin/python $(PYTEST)

test-oldest:
	$(PYTHON) -m venv --clear .venv/oldest
	sed -nE 's/^ +"([a-z0-9-]+)>=([0-9.]+).*/\1==\2/p' pyproject.toml > .venv/oldest/constraints.txt
	.venv/oldest/bin/python -m pip install --quiet --constraint .venv/oldest/constraints.txt --editable '.[dev,grids]'
	.venv/oldest/bin/python $(PYTEST)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
