# Each target makes its virtual environment, and rebuilds augpad in it when the sources change.
PYTHON ?= python3
BUILT_FROM := pyproject.toml CMakeLists.txt $(wildcard augpad/csrc/*.* augpad/csrc/*/*)
SCRIPTS := $(if $(filter Windows_NT,$(OS)),Scripts,bin)
BIN := .venv/$(SCRIPTS)
SANITIZED := $(CURDIR)/build/sanitized
RELEASED := build/released
# torch's idle threads would spin, and take the other processes' cores.
IN_PARALLEL = OMP_WAIT_POLICY=passive $(BIN)/python -m pytest -n auto --maxprocesses 4 --dist worksteal
# A free-threaded Python. Unless you name your own, micromamba fetches one from conda-forge.
PYTHON_T ?= build/python-t/bin/python

.PHONY: demo test lint docs bench cliffs sanitize races free-threaded fuzz fuzz-jpeg colours sizes sweep scene \
	million annotations soak traces oldest packages recipes other-builds gpu sanitize-gpu fuzz-gpu core arm clean

# make demo INPUT=photo.jpg, or a CIFAR-10 folder
demo: .venv-demo/installed
	.venv-demo/$(SCRIPTS)/python examples/demo.py $(if $(INPUT),"$(INPUT)")

test: .venv/installed
	$(IN_PARALLEL) $(ARGS)

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/clang-format --dry-run --Werror $$(find augpad/csrc -type f) tests/*.cpp

# make docs DO=serve shows the site at http://127.0.0.1:8000, where its search works too.
docs: .venv/installed
	NO_MKDOCS_2_WARNING=1 $(BIN)/python -m mkdocs $(or $(DO),build)

# Every row with its target. It rewrites the figures of docs/performance.md and of the README.
bench: .venv/installed $(RELEASED)/installed
	$(BIN)/python -m pip install -q --group bench
	$(BIN)/python benchmarks/run.py --write $(ARGS)

# Speed over other sizes, dtypes and steps, which the manual does not list.
cliffs: .venv/installed
	for name in sweep scaling foreign colour_steps listing gil; do \
		$(BIN)/python benchmarks/$$name.py || exit 1; done

# The released commit, in an environment that takes all its other packages from .venv.
$(RELEASED)/installed: SITE = -c "import sysconfig; print(sysconfig.get_path('purelib'))"
$(RELEASED)/installed: | .venv/installed
	$(BIN)/python -m venv --clear $(RELEASED)
	git archive --prefix=source/ 5fae66b | tar -xC $(RELEASED)
	$(RELEASED)/bin/python -m pip install -q --no-deps $(RELEASED)/source
	$(BIN)/python $(SITE) >"$$($(RELEASED)/bin/python $(SITE))/shared.pth"
	touch $@

fuzz: .venv/installed
	$(BIN)/python tests/fuzz.py $(or $(CASES),1000000)

# Coverage-guided, for half of the time at each of two instruction sets. Needs clang with libFuzzer,
# on x86. What it has found stays in the corpus for the next run.
FUZZED := build/fuzz-jpeg
fuzz-jpeg: $(FUZZED)/fuzzer .venv/installed
	$(BIN)/python tests/jpeg_files.py $(FUZZED)/corpus
	for level in avx2 baseline; do AUGPAD_SIMD=$$level $< $(FUZZED)/corpus -max_len=8192 -timeout=10 \
		-max_total_time=$$(($(or $(SECONDS_IN_ALL),3600) / 2)) -artifact_prefix=$(FUZZED)/ || exit 1; done

$(FUZZED)/fuzzer: CLANG = clang++ -std=c++17 -O2 -g -Iaugpad/csrc -DAUGPAD_X86 -mssse3 \
	-DAUGPAD_FOR_BASELINE=baseline -DAUGPAD_FOR_AVX2=avx2 -DAUGPAD_FOR_AVX512=avx2 \
	-fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all
$(FUZZED)/fuzzer: tests/fuzz_jpeg.cpp $(BUILT_FROM)
	mkdir -p $(@D)
	for name in entropy jpeg gather; do $(CLANG) -DAUGPAD_LEVEL=avx2 -mavx2 -mf16c -mbmi2 \
		-c augpad/csrc/loops/$${name}_loops.cpp -o $(@D)/$$name.o || exit 1; done
	$(CLANG) $< $(@D)/*.o augpad/csrc/dispatch.cpp augpad/csrc/jpeg/*.cpp \
		$(foreach name,entropy jpeg gather,augpad/csrc/loops/$(name)_loops.cpp) -o $@

# Tests, compute-sanitizer, times and a short training run, on an NVIDIA GPU. The logs go to out/gpu.
gpu: .venv/installed
	$(BIN)/python benchmarks/gpu_report.py $(ARGS)

# The host build of the GPU's kernels, under both sanitizers. Needs GCC on Linux.
# ONLY chooses among the tests, as pytest's -k does.
sanitize-gpu: .venv/installed
	AUGPAD_SANITIZE_KERNELS=1 ASAN_OPTIONS=detect_leaks=0:detect_stack_use_after_return=0 \
	LD_PRELOAD="$$(g++ -print-file-name=libasan.so) $$(g++ -print-file-name=libstdc++.so)" \
	$(IN_PARALLEL) --capture=sys $(foreach name,conformance pad fuzz,tests/gpu/test_gpu_$(name).py) \
		-k "simulated and $(or $(ONLY),test)"

fuzz-gpu: .venv/installed
	$(BIN)/python tests/gpu_fuzz.py $(or $(CASES),5000)

million: .venv/installed
	$(BIN)/python tests/large_pack.py

annotations: .venv/installed
	$(BIN)/python benchmarks/annotations.py

soak: .venv/installed
	$(BIN)/python tests/soak.py $(or $(SECONDS_IN_ALL),1800)

sizes: .venv/installed
	$(BIN)/python tests/many_sizes.py

sweep: .venv/installed
	$(BIN)/python tests/foreign_sweep.py $(or $(SEEDS),1)

colours: .venv/installed
	$(BIN)/python tests/all_colours.py

scene: .venv/installed
	$(BIN)/python tests/large_scene.py $(SIDE)

traces: .venv/installed
	$(IN_PARALLEL) tests/all_traces.py $(ARGS)

# With every dependency at its declared lower bound.
oldest: BIN = .venv-oldest/$(SCRIPTS)
oldest: .venv-oldest/installed
	$(IN_PARALLEL) $(or $(TESTS),tests/core tests/libraries) $(ARGS)

# With another interpreter or compiler: make core PYTHON=python3.13 CXX=clang++
core: BIN = $(WHERE)/$(SCRIPTS)
core: WHERE = build/core-$(shell $(PYTHON) -c "import sys; print(sys.implementation.cache_tag)")
core:
	$(PYTHON) -m venv --clear $(WHERE)
	AUGPAD_REQUIRE_KERNELS=1 $(BIN)/python -m pip install -q pytest pytest-xdist pillow xxhash -e .
	$(IN_PARALLEL) tests/core tests/libraries/test_jpeg.py -k "not portable" $(ARGS)

arm: .venv/installed
	.ci/arm $(addprefix $(CURDIR)/tests/,libraries/test_jpeg.py \
		$(foreach name,fuzz levels colour resizing turning pad,core/test_$(name).py))

recipes: .venv/installed
	$(BIN)/python -m pip install -q --group recipes
	$(BIN)/python -m pytest tests/test_docs.py -k recipe_for_ray

packages: .venv/installed
	.ci/packages

other-builds: $(SANITIZED)/installed build/races/installed build/free-threaded/installed

# Python itself is not instrumented, so the runtime is preloaded, with the C++ library whose
# exceptions it hooks. Needs GCC on Linux. A level that the processor lacks is left out.
# TESTS names other tests than all of tests/core.
sanitize: $(SANITIZED)/installed
	$(MAKE) -j3 --output-sync sanitize-baseline $$(grep -qw avx2 /proc/cpuinfo && echo sanitize-avx2) \
		$$(grep -qw avx512vbmi /proc/cpuinfo && echo sanitize-avx512)

sanitize-%:
	AUGPAD_SIMD=$* PYTHONMALLOC=malloc ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 \
	LD_PRELOAD="$$(g++ -print-file-name=libasan.so) $$(g++ -print-file-name=libstdc++.so)" \
	$(SANITIZED)/bin/pytest --capture=sys -p no:cacheprovider --basetemp=$(SANITIZED)/$* \
		$(or $(TESTS),tests/core) -k "not portable"

$(SANITIZED)/installed: $(BUILT_FROM) $(shell find augpad -name '*.py')
	$(PYTHON) -m venv $(SANITIZED)
	AUGPAD_REQUIRE_KERNELS=1 CXX=g++ $(SANITIZED)/bin/pip install -q pytest pillow xxhash . -C cmake.define.AUGPAD_SANITIZE=ON -C install.strip=false
	touch $@

# ThreadSanitizer cannot see the locks that replace the GIL, so it runs with the GIL on. The pool
# and the kernels work outside the GIL in either case. Needs GCC on Linux.
races: build/races/installed
	PYTHON_GIL=1 TSAN_OPTIONS=halt_on_error=1 AUGPAD_SIMD=baseline OPENBLAS_NUM_THREADS=1 \
	LD_PRELOAD=$$(g++ -print-file-name=libtsan.so) \
	build/races/bin/pytest --capture=sys -p no:cacheprovider tests/core/test_threads.py $(ARGS)

free-threaded: BIN = build/free-threaded/bin
free-threaded: build/free-threaded/installed
	$(IN_PARALLEL) -p no:cacheprovider tests/core $(ARGS)

build/races/installed: OPTIONS = -C cmake.define.AUGPAD_SANITIZE_THREADS=ON -C install.strip=false
# These tests are not of speed, and full optimisation takes longer than it saves them.
build/free-threaded/installed: OPTIONS = -C cmake.build-type=None -C cmake.define.CMAKE_CXX_FLAGS=-O1
build/races/installed build/free-threaded/installed: $(BUILT_FROM) | $(PYTHON_T)
	$(PYTHON_T) -m venv $(@D)
	AUGPAD_REQUIRE_KERNELS=1 CXX=g++ $(@D)/bin/pip install -q pytest pytest-xdist -e . $(OPTIONS)
	touch $@

build/python-t/bin/python:
	micromamba create -qy -p $(CURDIR)/build/python-t -c conda-forge python-freethreading=3.14

.venv/installed .venv-oldest/installed: export AUGPAD_REQUIRE_KERNELS = 1
test oldest .venv/installed .venv-oldest/installed: export AUGPAD_ALL_LEVELS = 1
.venv-demo/installed: GROUP = demo
.venv-oldest/installed: GROUP = oldest
.venv-oldest/installed: BUILD_WITH = --build-constraint build/oldest.txt
.venv-oldest/installed: build/oldest.txt
.venv/installed: GROUP = dev
.venv-demo/installed .venv-oldest/installed .venv/installed: $(BUILT_FROM)
	@echo "Installing the group '$(GROUP)' of pyproject.toml into $(@D) ..."
	@$(PYTHON) -m venv $(@D)
	@$(@D)/$(SCRIPTS)/python -m pip install -q --disable-pip-version-check "pip>=25.3"
	@$(@D)/$(SCRIPTS)/python -m pip install -q --disable-pip-version-check --group $(GROUP)
	@echo "Compiling augpad's C++ kernels, which takes about a minute on two cores ..."
	@$(@D)/$(SCRIPTS)/python -m pip install -q --disable-pip-version-check $(BUILD_WITH) -e .
	@touch $@

# The build's requirements, each pinned at its lower bound.
build/oldest.txt: pyproject.toml
	mkdir -p $(@D)
	grep '^requires = ' $< | grep -o '[a-z-]*>=[0-9.]*' | sed 's/>=/==/' >$@

clean:
	rm -rf .venv .venv-demo .venv-oldest build dist out
