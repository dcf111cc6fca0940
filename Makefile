PYTHON ?= python3
BIN := .venv/bin
# Only from the command line, since some systems have NAME in the environment.
CONFIG ?= examples/$(if $(filter command%,$(origin NAME)),$(NAME),demo)/treering.yaml
WEBSITE = $(filter $(abspath examples/website/treering.yaml),$(abspath $(CONFIG)))
CHAOS = $(BIN)/python -m tests.chaos $(if $(SEED),--seed $(SEED))

.PHONY: help setup demo run example test test-slow test-operations test-integrations test-floors manual chaos chaos-short chaos-safeguards lint format protos stubs lock bench bench-large clean

help: ## List these targets
	@awk -F':.*## ' '/^[a-z-]+:.*## / {printf "  make %-18s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

setup: .venv/installed ## Create .venv, and install PostgreSQL if it is missing
	@scripts/install-postgres
	@# Where PYTHONDONTWRITEBYTECODE is set, each process would otherwise compile these anew.
	@$(BIN)/python -m compileall -q treering command_service projection_worker

.venv/installed: pyproject.toml requirements.lock
	@$(PYTHON) -c 'import sys; sys.exit("Treering needs Python 3.11 or later; name it with PYTHON=." if sys.version_info < (3, 11) else 0)'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --requirement requirements.lock --editable .
	@touch $@

demo: setup ## Load a small site, edit a page, and show the hook and the flush that follow
	@$(BIN)/python examples/demo/run.py

run: setup ## Run both services until interrupted (NAME= an example, or CONFIG= a treering.yaml)
	@exec $(if $(WEBSITE),$(BIN)/python examples/website/serve.py,$(BIN)/treering dev --config $(CONFIG))

example: setup ## Run and check an example (NAME= a folder in examples/)
	@test -f "examples/$(NAME)/run.py" || { echo "NAME must be one of:" $$(ls examples) >&2; exit 2; }
	@$(BIN)/python examples/$(NAME)/run.py

test: setup ## Run the tests, on a private PostgreSQL
	$(BIN)/pytest --quiet --numprocesses 3 --dist loadfile -m "not slow"

test-slow: setup ## Run the tests that take over a second or two, such as long random histories
	$(BIN)/pytest --quiet --numprocesses 3 -m slow

test-operations: setup ## Test replicas, PgBouncer, restoring, TLS and alerts, on real processes
	@scripts/install-pgbouncer
	@scripts/install-promtool
	$(BIN)/pytest --quiet --numprocesses 2 --dist loadfile tests/operations

test-integrations: setup ## Run the tests against a real Varnish, a browser and a webhook library
	@scripts/install-chromium
	@scripts/install-varnish
	$(BIN)/pytest --quiet tests/integrations

test-floors: setup ## Run a sample of the tests on the oldest supported gRPC and protobuf
	scripts/check-floors

manual: .venv/installed ## Build the manual as a site in build/manual; a broken link fails it
	scripts/build-manual

chaos: setup ## Inject 300 faults, and check the promises (SEED=, FAULTS=, ONLY= a family)
	$(CHAOS) --faults $(or $(FAULTS),300) $(addprefix --only ,$(ONLY))

chaos-safeguards: setup ## Remove one safeguard after another, and expect a check to fail each time
	$(CHAOS) --without all

chaos-short: SEED ?= 1
chaos-short: setup ## One fault of each family in each layout, and one safeguard removed
	$(CHAOS) --faults 16 --without request-ids

lint: .venv/installed ## Check style, types, layers, protos and generated code
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy deploy/apply.py
	for example in examples/*/; do $(BIN)/mypy --exclude /test_ $$example || exit; done
	$(BIN)/lint-imports
	scripts/generate-stubs --check
	$(BIN)/buf lint protos
	@rm -rf build/generated && mkdir -p build/generated && scripts/generate-protos build/generated
	diff --recursive --brief --exclude __pycache__ build/generated/treering/v1 treering/v1

format: .venv/installed ## Format the code
	$(BIN)/ruff check --fix --select I .
	$(BIN)/ruff format .

protos: .venv/installed ## Generate treering/v1 from protos/
	scripts/generate-protos

stubs: .venv/installed ## Generate the types of AsyncClient from Client
	scripts/generate-stubs

lock: ## Pin the dependencies of pyproject.toml in requirements.lock
	$(BIN)/uv pip compile --quiet --system-certs --universal --python-version 3.11 --extra dev \
		--no-header --no-annotate pyproject.toml --output-file requirements.lock

bench: setup ## Measure, and write build/bench.json (ONLY= part of a benchmark's name, ROUNDS=)
	$(BIN)/python -m tests.benchmarks $(ONLY)

bench-large: setup ## The same on a million nodes and 100,000 rows; writes build/bench-large.json
	$(BIN)/python -m tests.benchmarks --large $(ONLY)

include deploy/deploy.mk

clean: ## Remove .venv and build output; data in .treering stays
	rm -rf .venv build dist .*_cache .hypothesis
