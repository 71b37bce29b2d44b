# Each target sets up what it needs in VENV, with PYTHON: make test PYTHON=python3.12 VENV=.venv-3.12
PYTHON ?= python3
VENV ?= .venv
RUN = "$(VENV)/bin/python" -m
PYTEST = $(RUN) pytest -n 2 --dist loadfile

.PHONY: demo test test-pymc test-slow lint docs benchmark

demo: $(VENV)/.installed
	$(RUN) bayesreg demo

test: $(VENV)/.installed-test
	$(PYTEST)

test-pymc: $(VENV)/.installed-test
	$(RUN) pytest -n 2 -m pymc

test-slow: $(VENV)/.installed-test
	$(PYTEST) -m slow $(TESTS)

lint: $(VENV)/.installed-lint
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy

# It runs each notebook that has changed since build/ was made. Open site/index.html to read the result.
docs: $(VENV)/.installed-docs
	$(RUN) sphinx --fail-on-warning --doctree-dir build/doctrees --quiet docs site

# docs/performance.md says how to add the peers that pip cannot install here.
benchmark: $(VENV)/.installed-benchmark
	$(RUN) tests.benchmarks $(FLAGS)

$(VENV)/.created:
	@"$(PYTHON)" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null || { \
		echo "bayesreg needs Python 3.11 or later, but $(PYTHON) is $$("$(PYTHON)" -V 2>/dev/null || echo 'missing or too old')." >&2; \
		echo "Name another, as in: make $(MAKECMDGOALS) PYTHON=python3.12" >&2; exit 1; }
	"$(PYTHON)" -m venv "$(VENV)"
	@touch "$@"

$(VENV)/.installed: pyproject.toml $(VENV)/.created
	$(RUN) pip install --disable-pip-version-check --editable .
	@touch "$@"

# The stem names an extra in pyproject.toml.
$(VENV)/.installed-%: pyproject.toml $(VENV)/.created
	$(RUN) pip install --disable-pip-version-check --editable ".[$*]"
	@touch "$@"
