PYTHON ?= python3
BIN := .venv/bin
ENSEMBLE := $(BIN)/ensemble
DEMO := runs/demo

.PHONY: install demo test lint check-wheel

install: .venv/installed

# torch goes first, at the version that the tests were run with: flair would take any.
.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet torch==2.13.0
	$(BIN)/pip install --quiet --editable '.[all,dev]'
	touch $@

demo: install
	$(ENSEMBLE) init $(DEMO)
	$(ENSEMBLE) train-all -c $(DEMO)/ensemble.toml
	$(ENSEMBLE) project -c $(DEMO)/ensemble.toml --k 3
	$(ENSEMBLE) search-combos -c $(DEMO)/ensemble.toml --top 5
	$(ENSEMBLE) extract -c $(DEMO)/ensemble.toml $(DEMO)/data/new-text.txt

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

test: lint
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadgroup

check-wheel: install
	.ci/check-wheel $(BIN)/python
