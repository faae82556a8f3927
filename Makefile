# Each target sets up what it needs, from Python 3.11+ and make alone.

PYTHON ?= $(shell for python in python3 python3.13 python3.12 python3.11; do \
	$$python -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null \
	&& command -v $$python && break; done)
UV_VERSION := 0.14.0
UV := .uv/$(UV_VERSION)/bin/uv
BIN := .venv/bin
INSTALLED := .venv/.installed
COMPILED := .venv/.compiled
ONE_THREAD := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1
EXTRAS := --extra celery --extra duckdb --extra mysql --extra postgres
# The cloud warehouses' drivers are large, so only their tests install them.
WAREHOUSES := .servers/warehouses
CHRONOS := .servers/chronos
# The benchmarks. `replay` and `shards` take long, and run only if asked for.
PARTS := daily scan commands mats causes pages serve
# Whole runs through Airflow, and whatever trains every model, would take `make test` past 5 minutes.
LONG := tests/released tests/orchestration/test_runs.py tests/golden tests/money \
	tests/scoring/test_combiner.py tests/training/test_pretrain.py \
	tests/planning/test_messages.py tests/planning/test_summary.py \
	$(addprefix tests/steps/test_,any_history.py catch_up.py delivery.py health.py pipeline.py train.py)
PYTEST := $(ONE_THREAD) $(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile
EXPORT := $(UV) export --quiet --locked --no-dev $(EXTRAS) --no-emit-project --no-hashes --no-annotate

.PHONY: help setup demo up compose test test-long test-browser test-services test-warehouses test-packaging lint bench pretrain requirements
.DELETE_ON_ERROR:

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "make %-16s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

setup: $(COMPILED) ## Install the locked versions into .venv, and compile the numeric code

demo: $(COMPILED) ## Run the ads and mats DAGs through Airflow on simulated data
	@$(BIN)/python -m demo.run

up: $(COMPILED) ## Serve Airflow's UI on loopback, with the demo's runs (PORT=8080)
	@$(BIN)/python -m demo.up $(PORT)

compose: .env ## Start the Celery deployment of docker-compose.yaml
	docker compose up --build --detach

test: $(COMPILED) ## Run the quick tests, which need no network or system package
	$(PYTEST) $(addprefix --ignore=,$(LONG))

test-long: $(COMPILED) ## Run the rest of those: whole runs, training, and released projects
	$(PYTEST) $(LONG)

test-browser: demo ## Run the demo, then drive a copy of it in Chromium
	$(ONE_THREAD) $(BIN)/pytest -m browser tests/browser

test-warehouses: $(COMPILED) $(WAREHOUSES)/.installed .servers/bigquery/.installed ## Test on BigQuery, Snowflake, ClickHouse and MySQL, or their emulators
	$(ONE_THREAD) $(WAREHOUSES)/bin/pytest -m 'warehouses$(if $(SLOW),, and not slow)' -n 2 --dist loadgroup tests/warehouses

test-services: test-warehouses ## Test on those, database servers and a Celery cluster (SLOW=1 adds more)
	$(ONE_THREAD) $(BIN)/pytest -m 'services$(if $(SLOW),, and not slow)' -n 2 --dist loadfile --no-loadscope-reorder tests

test-packaging: $(INSTALLED) ## Install the wheel and the git URL elsewhere, and run a DAG from each
	UV=$(abspath $(UV)) $(ONE_THREAD) $(BIN)/pytest -m packaging -n 2 tests/packaging

lint: $(INSTALLED) ## Check style, types, import rules and requirements.txt
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	@$(EXPORT) | diff requirements.txt - || { echo "Run 'make requirements'." >&2; exit 1; }

bench: $(COMPILED) $(if $(filter scan,$(PARTS)),$(CHRONOS)/.installed) ## Time every interface, beside peers (or PARTS="daily scan")
	$(UV) sync --quiet --frozen --inexact $(EXTRAS) --group bench
	@missed=0; for part in $(PARTS); do \
		$(BIN)/python -m benchmarks.$$part || missed=1; echo; done; exit $$missed

pretrain: $(COMPILED) ## Train the sequence detector's weights again, on simulated accounts
	$(BIN)/python -m mihari.training.pretrain

requirements: $(UV) ## Update uv.lock and requirements.txt after a change to pyproject.toml
	$(UV) lock
	$(EXPORT) > requirements.txt

# Secrets for docker-compose.yaml, made on first use. Airflow's key for connections has its own form.
.env:
	umask 077 && "$(PYTHON)" -c 'import base64, os, sys; \
		print("FERNET_KEY=" + base64.urlsafe_b64encode(os.urandom(32)).decode()); \
		[print(name + "=" + os.urandom(32).hex()) for name in sys.argv[1:]]' \
		API_SECRET JWT_SECRET POSTGRES_PASSWORD RESULTS_PASSWORD REDIS_PASSWORD S3_SECRET > $@

# Numba notices a change only in a kernel's own file, not in the functions that it calls.
$(COMPILED): $(INSTALLED) $(shell grep -rl --include='*.py' mihari.core.kernels include/mihari)
	find include/mihari -name '*.nb[ci]' -delete
	$(BIN)/python -m compileall -q include/mihari
	$(ONE_THREAD) $(BIN)/python -m mihari.cli.warm
	@touch $@

$(INSTALLED): pyproject.toml uv.lock | $(UV)
	$(UV) sync --frozen --inexact $(EXTRAS) $(if $(wildcard $(BIN)/python),,--python "$(PYTHON)")
	@touch $@

$(WAREHOUSES)/.installed: $(INSTALLED)
	UV_PROJECT_ENVIRONMENT=$(WAREHOUSES) UV_COMPILE_BYTECODE=false \
		$(UV) sync --quiet --frozen --all-extras --group warehouses --python $(BIN)/python
	@touch $@

# The emulator's pins clash with Airflow's.
.servers/bigquery/.installed: tests/warehouses/bigquery-emulator.txt | $(INSTALLED)
	$(UV) venv --quiet --clear --python $(BIN)/python $(@D)
	$(UV) pip install --quiet --no-config --python $(@D) --requirement $<
	@touch $@

$(CHRONOS)/.installed: benchmarks/chronos.txt
	"$(PYTHON)" -m venv $(@D)
	$(@D)/bin/pip install --quiet --no-compile --requirement $<
	@touch $@

$(UV):
	@test -n "$(PYTHON)" || { echo "Python 3.11 or newer is needed: make PYTHON=/path/to/python" >&2; exit 1; }
	"$(PYTHON)" -m venv .uv/$(UV_VERSION)
	.uv/$(UV_VERSION)/bin/pip install --quiet --disable-pip-version-check uv==$(UV_VERSION)
