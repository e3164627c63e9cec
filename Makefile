PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip --quiet --disable-pip-version-check install
OLDEST := $(VENV)/oldest
OPTIONAL := moa or kafka or postgresql or spark or browser
KERNEL_TESTS := tests/streams/test_reading_properties.py \
	tests/auto tests/detectors tests/learners tests/metrics/test_estimates.py \
	$(addprefix tests/monitor/test_,invariants.py late_labels.py changing_columns.py)

.PHONY: demo test test-bounds test-optional test-minimum lint bench

demo: $(VENV)/.product
	$(BIN)/windshift demo

test: $(VENV)/.test
	$(BIN)/pytest -n auto --dist loadfile -m "not ($(OPTIONAL))"

test-bounds: $(VENV)/.test
	NUMBA_BOUNDSCHECK=1 $(BIN)/pytest -n auto --dist loadfile -m "not ($(OPTIONAL))" $(KERNEL_TESTS)

# Needs Java 17 or later, Chromium and PostgreSQL's server.
test-optional: $(VENV)/.peers
	$(PIP) --editable ".[kafka,spark,sql]"
	$(BIN)/pytest -n auto --dist loadfile -m "$(OPTIONAL)"

# At the oldest versions that pyproject.toml allows. Needs Java and PostgreSQL's server.
test-minimum: $(OLDEST)/.test
	NUMBA_CACHE_DIR=$(abspath $(OLDEST))/cache \
		$(OLDEST)/bin/pytest -n auto --dist loadfile -m "not (moa or browser)"

lint: $(VENV)/.test
	$(PIP) --group lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Needs Java and PostgreSQL's server. DATA names a folder of the real streams listed in docs/benchmarks.md.
bench: $(VENV)/.peers
	$(PIP) --editable ".[sql]"
	$(BIN)/python -m benchmarks $(if $(DATA),--data $(DATA)) $(ONLY)

$(VENV)/.product: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(PIP) "pip>=25.1"
	$(PIP) --editable .
	touch $@

$(VENV)/.test: $(VENV)/.product
	$(PIP) --group test
	touch $@

$(OLDEST)/.test: $(VENV)/.product
	$(PIP) uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(OLDEST)
	$(BIN)/uv pip compile --quiet --python $(OLDEST) pyproject.toml --all-extras --no-deps \
		--resolution lowest-direct > $(OLDEST)/versions.txt
	$(BIN)/uv pip install --quiet --python $(OLDEST) -r $(OLDEST)/versions.txt --editable ".[kafka]" --group test
	touch $@

# Only MOA's jar is wanted from capymoa.
$(VENV)/.peers: $(VENV)/.test
	$(PIP) --no-deps capymoa
	touch $@
