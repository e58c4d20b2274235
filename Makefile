PYTHON ?= python3
BIN := .venv/bin
IN_PARALLEL := --numprocesses=auto --dist=worksteal
MAIN_FLOWS = $(BIN)/pytest -m cluster @tests/shipping/main_flows.txt $(ARGS)

# Tests start hundreds of Python processes, and each would compile the source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: bench soak baseline setup demo test test-fast upgrade-test compat-test images-test install-test screenshots lint generate lock

setup: .venv/.ready

.venv/.ready: pyproject.toml requirements.lock
	test -x $(BIN)/uv || { $(PYTHON) -m venv .venv && $(BIN)/python -m pip install --quiet uv; }
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python -r requirements.lock -e .
	touch $@

demo: setup
	$(BIN)/helmspoke demo $(ARGS)

test: setup
ifdef ARGS
	$(BIN)/pytest --durations=25 $(ARGS)
else
# Tests on clusters leave a core idle, so the others run beside them, and print afterwards.
# Last come those that can share a sandbox at the same time.
	@log=$$(mktemp); \
	scripts/give-way.sh 6 $(BIN)/pytest --durations=10 -m "not cluster" >$$log 2>&1 & beside=$$!; \
	$(BIN)/pytest --durations=25 -m "cluster and not concurrent"; status=$$?; \
	wait $$beside || status=$$?; \
	cat $$log; rm $$log; \
	$(BIN)/pytest --durations=10 -m concurrent --concurrent -n 3 --dist=worksteal && exit $$status
endif

test-fast: setup
	$(BIN)/pytest -m "not cluster and not slow" $(IN_PARALLEL) $(ARGS)

upgrade-test: setup
	$(BIN)/pytest tests/upgrade/check_surface.py tests/upgrade/check_upgrade.py $(ARGS)

compat-test: setup
	HELMSPOKE_KUBERNETES_VERSION=1.29.4 HELMSPOKE_HELM_VERSION=4.1.1 $(MAIN_FLOWS)
	HELMSPOKE_KUBERNETES_VERSION=1.32.3 $(MAIN_FLOWS)

images-test: setup
	scripts/build-images.sh
	$(BIN)/pytest tests/shipping/check_images.py $(ARGS)

install-test:
	PYTHON=$(PYTHON) scripts/check-install.sh

screenshots: setup
	$(BIN)/python -m scripts.screenshots $(ARGS)

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/deptry proto core hub agent sandbox cli
	$(BIN)/deptry tests scripts benchmarks --exclude '^$$' --ignore DEP002,DEP004
	$(BIN)/buf lint proto
	$(BIN)/buf breaking proto --against proto/baseline.binpb
	$(BIN)/python scripts/generate.py --check

bench: setup
	$(BIN)/python -m benchmarks $(ARGS)

soak: setup
	$(BIN)/python -m tests.faults.soak $(ARGS)

# After a change to the protocol has been released, so that it is protected too.
baseline: setup
	$(BIN)/buf build proto --exclude-source-info --output proto/baseline.binpb

generate: setup
	$(BIN)/python scripts/generate.py

lock:
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		--extra sandbox --group dev pyproject.toml -o requirements.lock
