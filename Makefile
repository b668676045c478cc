PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/pip install --quiet --no-compile --disable-pip-version-check
IN_PARALLEL := --numprocesses auto --maxprocesses 4 --dist loadfile
RUNTIME := .venv/.runtime
DEV := .venv/.dev
NODE_MODULES := $(addsuffix /node_modules/.package-lock.json,tests/dashboards/grafana tests/web/axe)
# The tests start hundreds of processes. Without bytecode, each would compile every library anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: serve demo test test-all tools lab lint generated pins

serve: $(RUNTIME) ## Serve this machine's metrics on port 9737
	@echo "Starting the agent. Press Ctrl-C to stop it."
	@$(BIN)/throttlescope serve $(ARGS)

demo: $(RUNTIME) ## Replay a recording of a real node
	@echo "Starting the demo. Press Ctrl-C to stop it."
	@$(BIN)/throttlescope demo $(ARGS)

test: $(DEV) ## The quick tests, which need only Python
	$(BIN)/pytest $(IN_PARALLEL) $(ARGS)

test-all: $(DEV) tools ## Every test; a skip is a failure
	$(BIN)/pytest --all -m "not lab" $(IN_PARALLEL) $(ARGS)
	$(BIN)/pytest --all -m lab $(ARGS)

tools: lab $(NODE_MODULES) ## The lab, axe-core and Grafana's libraries

lab: ## The lab, Prometheus, VictoriaMetrics and Chromium (Debian 12, as root)
	lab/lab build

lint: $(DEV)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

generated: $(DEV) ## Write the schemas, the dashboards and the plain rules file anew (needs helm)
	$(BIN)/python -m exporter.api.schemas docs/schemas
	$(BIN)/python -m dashboards.generate
	eval "$$(lab/lab env)" && deploy/prometheus/render-rules --set 'agent.podLabels={team}' >deploy/prometheus/rules.yaml

pins: ## Pin the dependencies anew (needs uv)
	uv pip compile -q --universal --python-version 3.11 --no-header --no-annotate pyproject.toml -o requirements/runtime.txt
	uv pip compile -q --universal --python-version 3.11 --no-header --no-annotate pyproject.toml -o requirements/dev.txt \
		--extra dev -c requirements/runtime.txt

$(RUNTIME): pyproject.toml requirements/runtime.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "throttlescope needs Python 3.11 or newer: name one with make PYTHON=python3.11")'
	@echo "Installing throttlescope and its libraries in .venv. This happens once, and takes under a minute."
	@$(PYTHON) -m venv .venv
	@$(PIP) -r requirements/runtime.txt -e .
	@touch $@

$(DEV): $(RUNTIME) requirements/dev.txt
	@echo "Installing the development tools in .venv. This happens once, and takes about a minute."
	@$(PIP) -r requirements/dev.txt
	@touch $@

%/node_modules/.package-lock.json: %/package-lock.json
	npm ci --prefix $* --omit=dev --loglevel=error
