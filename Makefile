PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
PYTEST = $(BIN)/pytest -n 4 --dist loadfile --no-loadscope-reorder
PORT ?= 8000

.PHONY: run test test-outside lint bench requirements

run: $(VENV)/installed
	$(BIN)/studio start --demo --port $(PORT)

test: TESTS = not outside
test-outside: TESTS = outside
test test-outside: $(VENV)/installed-dev
	@command -v chromium >/dev/null || $(BIN)/playwright install chromium || echo "No Chromium: browser tests will be skipped."
	@! command -v npm >/dev/null || $(MAKE) --no-print-directory tests/outside/node_modules
	$(PYTEST) -m "$(TESTS)" $(ARGS)
ifdef TEST_DATABASE_URL
	TEST_BACKEND=production $(PYTEST) -m "$(TESTS)" $(ARGS)
else
	@echo "To also test on PostgreSQL and Redis, set TEST_DATABASE_URL and TEST_REDIS_URL."
endif

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	STUDIO_HOME=$(VENV)/lint-home $(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/installed
	$(BIN)/studio bench $(ARGS)

# After changing the dependencies in pyproject.toml. Needs uv.
requirements:
	uv pip compile -q --universal --python-version 3.11 --no-annotate --custom-compile-command "make requirements" pyproject.toml -o requirements.txt
	uv pip compile -q --universal --python-version 3.11 --no-annotate --custom-compile-command "make requirements" pyproject.toml --extra dev -c requirements.txt -o requirements-dev.txt

$(VENV)/installed: requirements.txt pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet -r requirements.txt -e .
	touch $@

$(VENV)/installed-dev: requirements-dev.txt $(VENV)/installed
	$(BIN)/python -m pip install --quiet -r requirements-dev.txt
	touch $@

tests/outside/node_modules: tests/outside/package-lock.json
	cd tests/outside && npm ci --no-audit --no-fund --ignore-scripts
	touch $@
