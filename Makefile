PYTHON_VERSION := $(shell cat .python-version)
PYTHON ?= python$(PYTHON_VERSION)
CORPUS ?= ../shared/corpus
BIN := .venv/bin
INSTALLER ?= $(BIN)/pip install --quiet --no-compile
STUBS ?= .
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --dist loadfile --no-loadscope-reorder
# Modules are compiled on first use. If that is not kept, every process takes seconds longer to start.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install serve test test-all lint lock stubs train report scorecard evidence bench

install: .venv/with-dev

# One environment. Each of these extras includes the next: dev, test, bridge.
.venv/with-%: pyproject.toml requirements.lock
	$(PYTHON) -m venv .venv
	$(INSTALLER) --constraint requirements.lock --editable '.[$*]'
	touch $@ .venv/with-bridge $(if $(filter dev,$*),.venv/with-test)

serve: .venv/with-bridge
	$(BIN)/langid-server run

# The quick suite mostly waits for other processes, so it has more workers than cores.
test: .venv/with-test
	$(BIN)/langid prepare --model fast
	$(PYTEST) --numprocesses 3 tests/integration tests/unit

# pytest already uses every core, so each process pool has one worker, and loads the model once.
# A server's referrals have a low priority, so on a busy machine they need a longer timeout.
test-all: test install
	$(BIN)/langid prepare
	LOKY_MAX_CPU_COUNT=1 LANGID_VOTE_SECONDS=120 LANGID_TEST_CORPUS=$(CORPUS) \
		$(PYTEST) --numprocesses 2 tests/model tests/accuracy tests/system

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

# Keeps the versions that still fit. UPGRADE=--upgrade takes the newest.
lock:
	$(BIN)/uv pip compile pyproject.toml --all-extras --universal --python-version $(PYTHON_VERSION) --quiet \
		--no-annotate --custom-compile-command 'make lock' $(UPGRADE) -o requirements.lock

stubs: install
	$(BIN)/python -m grpc_tools.protoc --proto_path=proto --python_out=$(STUBS) \
		--pyi_out=$(STUBS) --grpc_python_out=$(STUBS) langid/v1/langid.proto

# Both shipped models, since they share a network. The package keeps one copy of each file.
train: install
	for name in default fast; do rm -rf runs/$$name && \
		$(BIN)/langid train $$name --corpus $(CORPUS) --out runs/$$name || exit; done
	rm -r langid/models/default langid/models/fast
	cp -r runs/default runs/fast langid/models/
	cd langid/models && for name in default default/held-out fast fast/held-out; do \
		find $$name -maxdepth 1 -type f -exec sha256sum {} +; done | awk 'seen[$$1]++ {print $$2}' | xargs rm

report: install
	$(BIN)/langid-eval report $(CORPUS)/languages.csv $(CORPUS)/accents.csv \
		--line g711 --cross-fit --out reports/default

scorecard: install
	$(BIN)/python -m experiments scorecard $(CORPUS)
	$(BIN)/python -m experiments dialogues $(CORPUS)

evidence: install
	$(BIN)/python -m experiments evidence $(CORPUS) --out reports/evidence

bench: install
	$(BIN)/python -m benchmarks.comparison $(addprefix $(CORPUS)/,languages.csv wild.csv accents.csv)
