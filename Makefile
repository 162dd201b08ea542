PYTHON ?= python3
BIN := .venv/bin
# All but gpu, whose CUDA libraries are gigabytes.
PINNED_EXTRAS := train jax text airflow kubeflow mlflow http sql s3 demo

.PHONY: install demo test test-unit test-slow lint pins

install: .venv/installed

.venv/installed: requirements.txt pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet "$$(grep '^uv==' requirements.txt)"
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode -r requirements.txt -e .
	$(BIN)/python -m labelmill.validate
	touch $@

demo: install
	$(BIN)/labelmill demo

# KServe's client cannot be installed beside Airflow.
.venv/kserve/installed: tests/kserve/requirements.txt | .venv/installed
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv/kserve
	$(BIN)/uv pip install --quiet --python .venv/kserve/bin/python -r tests/kserve/requirements.txt
	touch $@

# Users' labelling functions are tested with the real Snorkel. They need none of its dependencies that we lack.
.venv/snorkel/installed: Makefile | .venv/installed
	$(BIN)/uv pip install --quiet --python $(BIN)/python --no-deps --target .venv/snorkel snorkel==0.10.0
	touch $@

test: install .venv/kserve/installed .venv/snorkel/installed
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

test-unit: install .venv/snorkel/installed
	$(BIN)/pytest tests/unit

# The programs that the slow tests start, from conda-forge.
.venv/tools/installed: Makefile | .venv/installed
	micromamba create --quiet --yes --prefix $(CURDIR)/.venv/tools --override-channels --channel conda-forge \
		docker-compose etcd kubernetes-server minio-server
	touch $@

test-slow: install .venv/tools/installed
	PATH="$$PATH:$(CURDIR)/.venv/tools/bin" LABELMILL_NEED_TOOLS=1 $(BIN)/pytest -m slow

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Rewrites requirements.txt from pyproject.toml, keeping every pin that still fits.
pins:
	$(BIN)/uv pip compile --quiet pyproject.toml $(addprefix --extra ,$(PINNED_EXTRAS)) --group dev --universal \
		--python-version 3.11 --no-header --no-annotate --output-file requirements.txt
