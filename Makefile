PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
# Every command that a test starts would otherwise compile its imports afresh.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install demo test lint benchmark constraints

install: $(INSTALLED)

# uv installs in a fraction of pip's time. Without bytecode, Prefect takes twice as long to import.
$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed: make PYTHON=python3.11 ...")'
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --constraint constraints.txt --editable '.[bedrock,dask,networks,vertex,dev]'
	$(BIN)/python -m compileall -q delphi_cli delphi_core flows scalable_delphi tasks
	touch $@

demo: $(INSTALLED)
	$(BIN)/delphi run data/delphi_data/examples/cybench/study.yaml --adopt

test: $(INSTALLED)
	$(BIN)/pytest --numprocesses 2 --dist worksteal --quiet

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: $(INSTALLED)
	$(BIN)/python -m benchmarks.scale

# Pins every dependency, for every platform and Python. To upgrade, delete constraints.txt first.
constraints:
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --all-extras --no-header --no-annotate --output-file constraints.txt pyproject.toml
