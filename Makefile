PYTHON ?= python3
BIN := .venv/bin
ENSEMBLE := $(BIN)/ensemble
DEMO := runs/demo

# pip would compile every module of every package on one core, which is most of its time. Python
# compiles those that are used instead, and must be let keep them.
INSTALL := $(BIN)/pip install --quiet --no-compile
unexport PYTHONDONTWRITEBYTECODE
# The version that the tests were run with: flair would take any.
TORCH := torch==2.13.0

.PHONY: install demo test test-transformers-5 test-lowest lint check-wheel

install: .venv/installed

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(INSTALL) $(TORCH) --editable '.[all,dev]'
	-$(BIN)/python -m compileall -qq -j0 -x '/tests?/' .venv/lib
	touch .venv/installed-for-demo $@

.venv/installed-for-demo: pyproject.toml | $(BIN)/pip
	$(INSTALL) $(TORCH) --editable '.[neural]'
	touch $@

demo: .venv/installed-for-demo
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

# Flair holds .venv to transformers 4, so version 5 lies in a folder that goes ahead on the path.
# It gets the same numpy as .venv, since numba takes only some.
.venv/transformers-5: .venv/installed
	rm -rf $@
	$(INSTALL) --no-warn-conflicts --target $@ 'transformers>=5,<6' $$($(BIN)/pip freeze | grep ^numpy==)

test-transformers-5: .venv/transformers-5
	PYTHONPATH=$< $(BIN)/python -c 'import transformers; assert transformers.__version__[0] == "5"'
	PYTHONPATH=$< OMP_NUM_THREADS=1 $(BIN)/pytest tests/taggers --ignore tests/taggers/test_devices.py \
		-k '(transformer or pretrained or pipeline) and not flair'

test-lowest:
	.ci/test-lowest $(PYTHON)

check-wheel:
	.ci/check-wheel $(PYTHON)
