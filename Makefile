PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: install demo run test test-pgbouncer test-cluster lint lock

install: $(INSTALLED)

demo: $(INSTALLED)
	@exec $(BIN)/tiergate demo $(ARGS)

run: $(INSTALLED)
	@exec $(BIN)/tiergate serve $(ARGS)

test: $(INSTALLED)
	$(BIN)/pytest --numprocesses 2 --dist loadfile $(ARGS)

# Too slow for `make test`. CI runs both.
test-pgbouncer: $(INSTALLED)
	$(BIN)/pytest --numprocesses 2 --dist loadfile --pgbouncer tests/acceptance $(ARGS)

test-cluster: $(INSTALLED)
	$(BIN)/pytest -m cluster tests/helm $(ARGS)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Pins the newest versions that pyproject.toml allows. uv.lock names a registry, so it is not kept.
lock: | $(BIN)/uv
	$(BIN)/uv export --quiet --upgrade --no-emit-project --no-hashes --no-header -o requirements.lock

$(INSTALLED): pyproject.toml requirements.lock | $(BIN)/uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --no-deps \
		--requirements requirements.lock --editable .
	@touch $@

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Tiergate needs Python 3.11 or newer. Name one: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check uv
