PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt
INTO_LOWEST := $(BIN)/uv pip install --quiet --python .venv/lowest

.PHONY: run test lint lowest bench soak

run: .venv/.run
	$(BIN)/tutorlog serve examples/records $(ARGS)

test: .venv/.test $(if $(shell command -v npm),tests/node/node_modules)
	$(BIN)/python -m pytest -n auto --dist loadfile

lint: .venv/.lint .venv/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pyright --pythonpath $(BIN)/python
	$(BIN)/lint-imports

# Every dependency at the lowest version that pyproject.toml allows, in an environment of its own.
lowest: .venv/.lint
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv/lowest
	$(INTO_LOWEST) --resolution lowest-direct -r pyproject.toml
	$(INTO_LOWEST) --no-deps -e .
	$(INTO_LOWEST) $$(grep -E '^(httpx|hypothesis|pytest)==' constraints.txt)
	.venv/lowest/bin/python -m pytest tests/test_serving.py

bench: .venv/.bench
	$(BIN)/python -m benchmarks $(ARGS)

soak: .venv/.soak .venv/.test
	PYTHONPATH=tests $(BIN)/python -m soak $(ARGS)

tests/node/node_modules: tests/node/package.json
	cd tests/node && npm install --ignore-scripts --no-audit --no-fund --loglevel=error
	@touch $@

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.run: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) -e .
	@touch $@

# One stamp for each extra.
.venv/.%: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) -e '.[$*]'
	@touch $@
