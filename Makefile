# Each target sets up all that it needs. To use your own tools:
#   make test PYTHON=python3.12 BAZEL=bazelisk CC=gcc
# Add CUDA=1 to build the GPU kernels too.
PYTHON ?= python3
BIN := .venv/bin
CONFIG = $(if $(CUDA),--config=cuda)
CXX_FILES = $(shell find tf_ops tools -name '*.c' -o -name '*.cc' -o -name '*.h')
BUILDIFIER = $(shell $(BIN)/python -c \
	'from tools import toolchain as t; print(t.provide(t.BUILDIFIER))')/bin/buildifier
PYTEST = $(BIN)/python -m pytest --numprocesses=auto --maxprocesses=4 --dist=worksteal --durations=10
INSTALL = $(BIN)/python -m pip install --quiet --constraint constraints.txt --requirement
BAZEL_FILES = BUILD WORKSPACE tf_ops third_party

.PHONY: build configure environment peers light-environment pins test test-all test-exhaustive sanitize sanitize-threads test-cuda test-wheel test-arm example bench docs lint format

build: configure
	$(BIN)/bazel build $(CONFIG) //:all
	$(BIN)/python -m tools.library

configure: environment
	$(BIN)/python configure.py $(if $(CUDA),--cuda)

environment: .venv/.installed

.venv/.installed: requirements-dev.txt constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) requirements-dev.txt
	$(BIN)/python -c 'import os, sysconfig; print(os.path.abspath("python"), \
		file=open(sysconfig.get_path("purelib") + "/tf_seqops.pth", "w"))'
	touch $@

peers: .venv/.peers

.venv/.peers: requirements-peers.txt .venv/.installed
	$(INSTALL) requirements-peers.txt
	touch $@

# All that the wheel without TensorFlow needs to be built.
light-environment: out/light-venv/.installed

out/light-venv/.installed: constraints.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --constraint constraints.txt hatchling py-rattler
	touch $@

# Writes constraints.txt again, for what the requirements now name.
pins: environment
	$(BIN)/python -m tools.pins

# The quick tests, which have every op on both paths.
test: build peers
	$(BIN)/bazel test $(CONFIG) //...
	$(PYTEST) -m 'not (slow or large or cuda_build)'

# Those, and then the slow ones.
test-all: test
	$(PYTEST) -m 'slow and not (exhaustive or large or cuda_build)'

# The further cases that tests/support/matrix.py sets aside.
test-exhaustive: build peers
	$(BIN)/bazel build $(CONFIG) //tf_ops/testing/emulator:libseqops_emulated.so
	$(PYTEST) -m exhaustive

sanitize: configure
	$(BIN)/bazel test --config=asan //tf_ops/...

sanitize-threads: configure
	$(BIN)/bazel test --config=tsan //tf_ops/...

# All that can be checked of the CUDA build without a GPU.
test-cuda:
	$(MAKE) build CUDA=1
	$(BIN)/python -m pytest --numprocesses=2 -m cuda_build tests/adapters/test_cuda_build.py

# Builds both wheels, and tests them in clean environments. CHECKS=--quick takes six of those, and
# builds a full library only for the TensorFlow in .venv.
test-wheel:
	rm -rf dist
	./build_pip_pkg.sh dist $(if $(filter --quick,$(CHECKS)),--tensorflow=installed)
	./build_pip_pkg.sh dist/light --without-tensorflow
	$(BIN)/python -m tools.check_wheel dist/light/*.whl $(filter --quick,$(CHECKS))
	$(BIN)/python -m tools.check_wheel dist/*.whl $(CHECKS)

# Builds the wheel for Arm, and tests it under qemu.
test-arm:
	rm -rf out/arm
	./build_pip_pkg.sh out/arm --machine=aarch64
	$(BIN)/python -m tools.check_wheel out/arm/*.whl --quick

example: build
	$(BIN)/python examples/read_digits.py

bench: build peers
	$(BIN)/python -m benchmarks

# Writes docs/api from the docstrings, and builds the site in out/site. Any warning is an error.
docs: environment
	$(BIN)/python -m tools.api_reference
	$(BIN)/sphinx-build --quiet --fresh-env --nitpicky --fail-on-warning docs out/site

lint: environment
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	@$(BIN)/clang-format --dry-run --Werror $(CXX_FILES)
	$(BUILDIFIER) -mode=check -r $(BAZEL_FILES)

format: environment
	$(BIN)/ruff check --fix-only --quiet .
	$(BIN)/ruff format .
	@$(BIN)/clang-format -i $(CXX_FILES)
	$(BUILDIFIER) -r $(BAZEL_FILES)
