PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# Processes for the tests. Most of their time goes on waiting for Kafka, so two cores can carry 3.
JOBS ?= 3

.PHONY: demo stack test lint

demo: $(VENV)/.installed
	$(BIN)/streamclust demo

stack: $(VENV)/.installed
	@$(BIN)/python deploy/stack.py $(if $(PORTS),--ports $(PORTS))

test: $(VENV)/.installed-dev
	$(BIN)/pytest --numprocesses $(JOBS) --dist loadfile --no-loadscope-reorder

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports --no-cache

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	@echo "Installing streamclust in $(VENV), which takes a minute or two."
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -e .
	touch $@

$(VENV)/.installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt -e '.[dev]'
	touch $@
