PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
PYTEST := $(BIN)/pytest --numprocesses 3 --dist loadfile
# For tests that may take longer than the three minutes after which one counts as hung.
PATIENT := $(BIN)/pytest -o faulthandler_timeout=1200
SLOW := tests/release tests/company $(wildcard tests/console/test_browser*.py) \
	tests/importers/test_published_documents.py tests/slack tests/model/test_guards.py \
	tests/faults tests/acceptance/test_corpus.py tests/database/test_plans.py \
	tests/mcp/test_sessions.py tests/mcp/test_drift.py tests/mcp/test_questions.py

.PHONY: install demo run lint lock compiled bench faults fuzz model
.PHONY: test test-peers test-release test-pgbouncer test-cluster test-image test-faults
.PHONY: test-first-release

install: $(INSTALLED)

demo: $(INSTALLED)
	@exec $(BIN)/tiergate demo $(ARGS)

run: $(INSTALLED)
	@exec $(BIN)/tiergate serve $(ARGS)

test: compiled
	$(PYTEST) --ignore tests/peers $(addprefix --ignore ,$(SLOW)) $(ARGS)

# These would take `make test` past five minutes. CI runs them all.
test-peers: compiled
	$(PYTEST) tests/peers $(ARGS)

test-release: compiled
	$(PYTEST) $(SLOW) $(ARGS)

test-pgbouncer: compiled
	$(PYTEST) --pgbouncer tests/acceptance $(ARGS)

test-cluster: $(INSTALLED)
	$(BIN)/pytest -m cluster tests/helm $(ARGS)

test-image: $(INSTALLED)
	$(PATIENT) tests/image/built_image.py $(ARGS)

test-first-release: compiled
	$(PATIENT) tests/compatibility/first_release.py $(ARGS)

test-faults: compiled
	$(PATIENT) --numprocesses 3 tests/faults/harness/short_runs.py $(ARGS)

faults: compiled
	@exec $(BIN)/python -m tests.faults.harness $(ARGS)

fuzz: $(INSTALLED)
	$(BIN)/uv pip install --quiet --python $(BIN)/python atheris==3.0.0
	$(BIN)/python -m tests.fuzz $(ARGS)

model: $(INSTALLED)
	$(BIN)/python -m tests.model $(ARGS)

bench: compiled
	.ci/install-bench
	$(BIN)/python -m tests.bench.speed $(ARGS)

# The tests start many processes, which may have been told not to keep their own bytecode.
compiled: $(INSTALLED)
	@$(BIN)/python -m compileall -q gateway policies tool_registry tiergate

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
