PYTHON ?= python3
BIN := .venv/bin
EXAMPLES := approval_agent collatz expense_claim log_report

# Without cached bytecode, each of the tests' many child processes would compile the compiler again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-all lint examples bench

demo: .venv/.has-graphgen
	$(BIN)/graphgen compile examples/collatz.py -o build/collatz.py
	$(BIN)/python build/collatz.py

test: .venv/.has-tests
	$(BIN)/pytest -n auto -m "not slow"

test-all: .venv/.has-tests .venv-oracle2/.has-oracle
	$(BIN)/pytest -n auto

lint: .venv/.has-tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

examples: .venv/.has-tests
	rm -f examples/compiled/*.py
	for name in $(EXAMPLES); do $(BIN)/graphgen compile examples/$$name.py -o examples/compiled/$$name.py || exit; done

bench: .venv/.has-tests .venv-oracle2/.has-oracle
	$(BIN)/python benchmarks/run.py --late --second-python .venv-oracle2/bin/python

.venv/.has-graphgen: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet -e ".[serve,postgres]"
	touch $@

.venv/.has-tests: .venv/.has-graphgen tests/requirements.txt
	$(BIN)/python -m pip install --quiet -r tests/requirements.txt
	touch $@

.venv-oracle2/.has-oracle: pyproject.toml tests/requirements-oracle2.txt
	test -x .venv-oracle2/bin/python || $(PYTHON) -m venv .venv-oracle2
	.venv-oracle2/bin/python -m pip install --quiet -e . pytest -r tests/requirements-oracle2.txt
	touch $@
