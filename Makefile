# Each target sets up what it needs, from Python 3.11+ and make alone.

PYTHON ?= $(shell for python in python3 python3.13 python3.12 python3.11; do \
	$$python -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null \
	&& command -v $$python && break; done)
UV_VERSION := 0.14.0
UV := .uv/$(UV_VERSION)/bin/uv
BIN := .venv/bin
INSTALLED := .venv/.installed
EXPORT := $(UV) export --quiet --locked --no-dev --all-extras --no-emit-project --no-hashes --no-annotate

.PHONY: help setup demo up test test-packaging lint requirements

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "make %-16s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

setup: $(INSTALLED) ## Install the locked versions into .venv

demo: $(INSTALLED) ## Run the ads and mats DAGs through Airflow on simulated data
	@$(BIN)/python -m demo.run

up: $(INSTALLED) ## Serve Airflow's UI on loopback, with the demo's runs (PORT=8080)
	@$(BIN)/python -m demo.up $(PORT)

test: $(INSTALLED) ## Run the tests that need no network or system package
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile

test-packaging: $(INSTALLED) ## Install the wheel and the git URL elsewhere, and run a DAG from each
	UV=$(abspath $(UV)) $(BIN)/pytest -m packaging tests/packaging

lint: $(INSTALLED) ## Check style, types, import rules and requirements.txt
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	@$(EXPORT) | diff requirements.txt - || { echo "Run 'make requirements'." >&2; exit 1; }

requirements: $(UV) ## Update uv.lock and requirements.txt after a change to pyproject.toml
	$(UV) lock
	$(EXPORT) > requirements.txt

# Secrets for docker-compose.yaml. Each is in the form of a Fernet key, which suits them all.
.env:
	umask 077 && "$(PYTHON)" -c 'import base64, os, sys; [print(name + "=" + \
		base64.urlsafe_b64encode(os.urandom(32)).decode()) for name in sys.argv[1:]]' \
		FERNET_KEY API_SECRET JWT_SECRET POSTGRES_PASSWORD > $@

$(INSTALLED): pyproject.toml uv.lock | $(UV)
	$(UV) sync --frozen --inexact $(if $(wildcard $(BIN)/python),,--python "$(PYTHON)")
	@touch $@

$(UV):
	@test -n "$(PYTHON)" || { echo "Python 3.11 or newer is needed: make PYTHON=/path/to/python" >&2; exit 1; }
	"$(PYTHON)" -m venv .uv/$(UV_VERSION)
	.uv/$(UV_VERSION)/bin/pip install --quiet --disable-pip-version-check uv==$(UV_VERSION)
