PYTHON ?= python3
BIN := .venv/bin
NEW_GIT ?= .cache/git/bin/git
REF_TESTS := tests/lane/worktree/test_damage.py tests/landing/test_obstacles.py tests/landing/test_repositories.py
GIT_TESTS := tests/git/test_additions.py tests/git/test_merge.py tests/git/test_objects.py \
	tests/git/test_settings.py tests/lane/gates/test_commit_hooks.py tests/lane/worktree

# Without bytecode, each process of pytest would compile every test again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: bench demo reference test lint test-agents test-browser test-samples test-runners test-cluster test-new-git test-forges

demo: .venv/installed
	$(BIN)/lanes demo

reference: .venv/installed
	$(BIN)/python scripts/make_reference.py

test: .venv/dev
	$(BIN)/pytest -q -n 3 --dist worksteal

lint: .venv/dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

# The real claude, codex, pi, gemini and opencode, against a mock API, sealed off from the network. Needs npm.
test-agents: .venv/dev
	scripts/install-agents
	$(BIN)/pytest -q -n 2 -m real_agents

# Drains the public board files in $LANES_SAMPLE_BOARDS; skips without them.
test-samples: .venv/dev
	$(BIN)/pytest -q -n 2 -m samples

# The real jest and vitest from npm, and go, cargo, cargo-nextest, uv, pnpm and yarn if they are on PATH.
test-runners: .venv/dev
	npm install --silent --no-audit --no-fund --prefix .venv/runners jest@30 vitest@4
	$(BIN)/pytest -q -n 2 -m runners

# The tests of git's behaviour, on the newest git, and on its reftable format. Needs micromamba, or NEW_GIT.
test-new-git: export LANES_TEST_GIT = $(abspath $(NEW_GIT))
test-new-git: export PATH := $(dir $(abspath $(NEW_GIT))):$(PATH)
test-new-git: .venv/dev $(NEW_GIT)
	$(BIN)/pytest -q -n 2 $(GIT_TESTS)
	LANES_TEST_REF_FORMAT=reftable $(BIN)/pytest -q -n 2 $(REF_TESTS)

.cache/git/bin/git:
	scripts/install-git

# A real Gitea, and a fake GitHub that is held to GitHub's description of its API. Needs micromamba and npm.
test-forges: .venv/dev
	scripts/install-forges
	$(BIN)/pytest -q -n 2 -m forges

# Needs chromium on PATH.
test-browser: .venv/dev
	$(BIN)/pytest -q -m browser

# A Ray cluster in network namespaces with no route out.
test-cluster: .venv/dev
	$(BIN)/pytest -q -m cluster

# About 45 minutes, on a quiet machine. A missed target is still written down.
bench: .venv/dev
	-$(BIN)/python -m benchmarks.checked
	-$(BIN)/python -m benchmarks.targets
	-$(BIN)/python -m benchmarks.merge_queue
	-$(BIN)/python -m benchmarks.nights
	-$(BIN)/python -m benchmarks.thousand
	-$(BIN)/python -m benchmarks.large_files
	$(BIN)/python -m benchmarks.figures

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q -e .
	touch $@

.venv/dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q --no-compile -e '.[dev]'
	touch $@ .venv/installed
