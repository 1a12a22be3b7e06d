# make demo      build and run the example on the embedded device
# make test      install what the tests need, then run them
# make releases  test GCC 14 and Clang 17 and 18, unpacked from Debian 13; needs Debian
# make gcc-16    test the host passes under conda-forge's GCC 16; needs micromamba
# make gpu-test  run programs on this machine's own GPU, whose target is GPU=nvptx:sm_80 or another
# make gpu-kit   pack them in build/gpu-kit.tar.gz, for a machine that has only a driver
# make check     ruff, mypy and the import contract
# make bench     time omppd against its peers

# A worker such as distccd runs omppd as another user, so the system's Python is preferred to one in a home folder.
PYTHON ?= $(firstword $(foreach python,/usr/bin/python3 python3,\
    $(shell $(python) -c 'import sys, ensurepip; sys.version_info >= (3, 11) and print(sys.executable)' 2>/dev/null)) python3)
VENV := .venv
BIN := $(VENV)/bin
# The default editable install adds an import hook, which would slow every call.
EDITABLE := --config-settings editable_mode=compat --editable

.PHONY: demo test releases gcc-16 gpu-test gpu-kit check bench packages clean

demo: $(VENV)/installed
	@mkdir -p build
	$(BIN)/omppdcc -fopenmp --omppd-targets=nvptx@cpu,amdgcn@cpu examples/threads.c -o build/threads
	build/threads

test: packages $(VENV)/installed-for-tests
	$(BIN)/pytest -n auto

releases: build/trixie/unpacked $(VENV)/installed-for-tests
	OMPPD_TEST_RELEASES="gcc-14 clang-17 clang-18" \
	  sh tests/releases/enter.sh build/trixie $(BIN)/pytest -n auto tests/releases/each_release.py

build/trixie/unpacked: tests/releases/unpack.sh | packages
	rm -rf $(@D)
	sh $< trixie $(@D) "g++-14 gcc-14-offload-nvptx gcc-14-offload-amdgcn libc-bin" \
	  $(foreach n,17 18,"clang-$n clang-tools-$n lld-$n libomp-$n-dev")
	@touch $@

gcc-16: build/gcc-16/installed $(VENV)/installed-for-tests
	$(BIN)/pytest tests/gcc16/host_passes.py

build/gcc-16/installed:
	rm -rf $(@D)
	micromamba create --quiet --yes --prefix "$(CURDIR)/$(@D)" --override-channels --channel conda-forge gxx_impl_linux-64=16
	@touch $@

GPU ?= nvptx:sm_80

gpu-test: gpu-kit
	build/gpu-kit/run.sh

gpu-kit: $(VENV)/installed
	PYTHONPATH=tests $(BIN)/python tests/gpu_kit.py build/gpu-kit $(GPU)
	tar -C build -czf build/gpu-kit.tar.gz gpu-kit

check: $(VENV)/installed-for-tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: packages $(VENV)/installed-for-tests
	$(BIN)/python benchmarks/run.py

packages:
	@sh tests/install-packages.sh

$(BIN)/python:
	$(PYTHON) -m venv $(VENV) || { rm -rf $(VENV); echo "omppd needs Python 3.11 or later with venv (apt install python3-venv)"; exit 1; }

$(VENV)/installed: pyproject.toml $(wildcard bin/*) | $(BIN)/python
	$(BIN)/pip install --quiet $(EDITABLE) .
	@touch $@

$(VENV)/installed-for-tests: pyproject.toml $(wildcard bin/*) | $(BIN)/python
	$(BIN)/pip install --quiet $(EDITABLE) '.[test,check]'
	@touch $@ $(VENV)/installed

clean:
	rm -rf $(VENV) build *.egg-info
