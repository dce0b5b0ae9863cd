PYTHON ?= python3
BIN := .venv/bin
# Each child process would compile the package again, if bytecode were not kept.
tests = PYTHONDONTWRITEBYTECODE= OMP_NUM_THREADS=1 $(1)/pytest --numprocesses=2 --dist=worksteal

.PHONY: demo test lowest lint docs bench install

demo: install
	$(BIN)/femwalk demo

test: install
	@sh .ci/system-packages browser $(BIN)/python
	$(call tests,$(BIN))

# The tests on the lowest version of each dependency that pyproject.toml allows.
lowest: install
	$(PYTHON) -m venv .lowest
	.lowest/bin/pip install --quiet uv
	.lowest/bin/uv pip install --quiet --python .lowest/bin/python --resolution lowest-direct \
		--compile-bytecode --all-extras --requirements pyproject.toml --editable .
	$(call tests,.lowest/bin)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .docs/installed
	rm -rf out/manual
	.docs/bin/sphinx-build --quiet --fail-on-warning --fresh-env --conf-dir docs \
		--doctree-dir .docs/doctrees . out/manual
	@echo "Open out/manual/index.html"

# The site needs the packages of the extra `docs`, but not femwalk.
.docs/installed: pyproject.toml
	@sh .ci/system-packages python $(PYTHON)
	$(PYTHON) -m venv .docs
	.docs/bin/python -c "import sys, tomllib; \
		print(*tomllib.load(sys.stdin.buffer)['project']['optional-dependencies']['docs'], sep='\n')" \
		<pyproject.toml >.docs/requirements.txt
	.docs/bin/pip install --quiet uv
	.docs/bin/uv pip install --quiet --python .docs/bin/python --requirements .docs/requirements.txt
	touch $@

# These also run on public files, with `make bench DATA=FOLDER`.
READERS := accuracy answers commands density fits learning

bench: install .bench/installed
	@sh .ci/system-packages browser $(BIN)/python
	@for script in $(basename $(notdir $(wildcard benchmarks/*.py))); do \
		case " $(READERS) " in *" $$script "*) set -- $(if $(DATA),"$(DATA)");; *) set --;; esac; \
		echo "== $$script, at $$(date +%H:%M)"; \
		$(BIN)/python -u benchmarks/$$script.py "$$@" || failed="$$failed $$script"; \
	done; test -z "$$failed" || { echo "failed:$$failed"; exit 1; }

# The peers have environments of their own; datafold needs an older NumPy than the rest.
.bench/installed: benchmarks/contest/peers.txt benchmarks/contest/datafold.txt benchmarks/contest/tables.txt
	$(BIN)/pip install --quiet --no-deps --upgrade --target .bench/tables --requirement benchmarks/contest/tables.txt
	$(PYTHON) -m venv .bench/peers .bench/datafold
	.bench/peers/bin/pip install --quiet --requirement benchmarks/contest/peers.txt
	.bench/datafold/bin/pip install --quiet --requirement benchmarks/contest/datafold.txt
	.bench/datafold/bin/pip install --quiet --no-deps "datafold>=2.0.2,<2.1"
	touch $@

install: .venv/installed
	@sh .ci/system-packages libraries $(BIN)/python

.venv/installed: pyproject.toml
	@sh .ci/system-packages python $(PYTHON)
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@
