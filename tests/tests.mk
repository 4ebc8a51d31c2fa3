# The tests. docs/testing.md describes the targets.

# Debian's own Python is the one that sees Debian's pytest.
PYTHON ?= $(firstword $(wildcard /usr/bin/python3) python3)
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
SANITIZED := BUILD=$(BUILD)/sanitized CFLAGS='-O1 -g $(SANITIZERS)'
COVERAGE := $(BUILD)/coverage
COVERAGE_FLAGS := -O0 --coverage -fprofile-update=atomic
COVERAGE_TESTS ?= test-plain

UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/test_*.c))
UNIT_SUPPORT := $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/unit/support/*.c))
TEST_TOOLS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/tools/*.c))
BENCH_PROGRAMS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/bench/*.c))
# farstack with an allocator that fails on demand.
STARVED := $(BUILD)/tests/faults/farstack

.PHONY: test test-plain test-sanitized test-unit test-integration test-programs accuracy
.PHONY: accuracy-values soak test-threads
.PHONY: coverage test-packages bench test-editor test-kernels

# One copy serves every build.
NODE_LIBRARIES := build/node/installed
CODE_SERVER := build/code-server/bin/code-server
FREERTOS := build/freertos
KERNEL_NAMES := armhf-11 armhf-lpae powerpc \
	$(foreach name,armhf arm64 ppc64el amd64,$(name) $(name)-13 $(name)-sid)
KERNEL_FILES := $(KERNEL_NAMES:%=build/kernels/%/image) \
	build/kernels/arm64/vmlinux build/kernels/ppc64el/vmlinux

test:
	@$(INSTALL_PACKAGES) build demo test
	@$(MAKE) --no-print-directory test-plain
	@$(MAKE) --no-print-directory test-sanitized

test-plain:
	@$(MAKE) $(PARALLEL) test-programs test-unit
	@$(MAKE) --no-print-directory test-integration

test-sanitized:
	@$(MAKE) --no-print-directory $(SANITIZED) test-plain

test-programs: $(BUILD)/farstack $(UNIT_TESTS) $(TEST_TOOLS) $(STARVED)

test-unit: $(UNIT_TESTS:=.run)

test-integration: $(NODE_LIBRARIES) $(FREERTOS) build/kernels/armhf/image \
		 $(BUILD)/farstack $(TEST_TOOLS) $(STARVED)
	FARSTACK=$(BUILD)/farstack $(PYTHON) -m pytest tests -q -n $(JOBS) $(PYTEST_FLAGS) \
		$(if $(INSTRUMENTED),--ignore=tests/integration/test_install.py)

test-packages:
	@$(INSTALL_PACKAGES) build demo test deb
	@$(MAKE) $(PARALLEL) all
	FARSTACK=$(BUILD)/farstack $(PYTHON) -m pytest tests/packages/routes.py -q $(PYTEST_FLAGS)

# The figures are shown also if a test failed.
coverage:
	@$(INSTALL_PACKAGES) build demo test coverage
	@mkdir -p $(COVERAGE) && find $(COVERAGE) -name '*.gcda' -delete
	@$(MAKE) --no-print-directory BUILD=$(COVERAGE) CFLAGS='$(COVERAGE_FLAGS)' $(COVERAGE_TESTS); \
		tested=$$?; .ci/report-coverage $(COVERAGE) 90 rsp unwind arch && exit $$tested

accuracy:
	@$(INSTALL_PACKAGES) build demo test accuracy
	@$(MAKE) $(PARALLEL) all
	@FARSTACK=$(BUILD)/farstack PYTHON=$(PYTHON) tests/accuracy/run --jobs $(JOBS) $(ACCURACY_FLAGS)

accuracy-values:
	@$(INSTALL_PACKAGES) build demo test
	@$(MAKE) $(PARALLEL) all
	@FARSTACK=$(BUILD)/farstack PYTHONPATH=tests $(PYTHON) -m variables --jobs $(JOBS) $(VALUES_FLAGS)

bench:
	@$(INSTALL_PACKAGES) build demo test
	@$(MAKE) $(PARALLEL) all $(BENCH_PROGRAMS) $(TEST_TOOLS)
	@FARSTACK=$(BUILD)/farstack PYTHONPATH=tests $(PYTHON) -m bench $(BENCH_FLAGS)

soak:
	@$(INSTALL_PACKAGES) build demo test
	@$(MAKE) $(PARALLEL) all
	FARSTACK=$(BUILD)/farstack $(PYTHON) -m pytest tests/soak/soak.py -q -s

# What keeps several workers busy at once, under ThreadSanitizer.
test-threads:
	@$(INSTALL_PACKAGES) build demo test
	@$(MAKE) $(PARALLEL) BUILD=$(BUILD)/threads CFLAGS='-O0 -g -fsanitize=thread' all \
		$(BUILD)/threads/tests/unit/test_tasks.run
	FARSTACK=$(BUILD)/threads/farstack $(PYTHON) -m pytest -q \
		tests/integration/test_workers.py tests/integration/test_rpc_overlap.py

test-editor: $(CODE_SERVER)
	@$(INSTALL_PACKAGES) build demo test editor
	@$(MAKE) $(PARALLEL) all vsix
	FARSTACK=$(BUILD)/farstack $(PYTHON) -m pytest tests/editor/emacs.py tests/editor/vscode.py \
		-q $(PYTEST_FLAGS)

# VS Code for a browser. Debian has none.
$(CODE_SERVER):
	@command -v micromamba > /dev/null || { echo 'micromamba is missing: install it, or put' \
		'a code-server of your own at $@.' >&2; exit 1; }
	micromamba create --quiet --yes --prefix $(CURDIR)/build/code-server \
		--override-channels --channel conda-forge code-server

test-kernels:
	@$(INSTALL_PACKAGES) build demo test kernels
	@$(MAKE) $(PARALLEL) all $(BUILD)/tests/tools/dump_layout
	@$(MAKE) --no-print-directory --keep-going $(KERNEL_FILES)
	FARSTACK=$(BUILD)/farstack $(PYTHON) -m pytest -q -n $(JOBS) $(PYTEST_FLAGS) \
		tests/kernels/tasks.py tests/kernels/linux.py

# A folder is named by Debian's architecture, and then by what is special about its kernel.
flavour_armhf := armmp
flavour_arm64 := arm64
flavour_ppc64el := powerpc64le
flavour_amd64 := amd64
release_11 := bullseye
release_13 := trixie
release_sid := sid
fetch_kernel = tests/kernels/fetch $(@D) $(or $(release_$2),bookworm) $1 \
	$(flavour_$1)$(if $(filter lpae,$2),-lpae)
fetch_stem = $(call fetch_kernel,$(word 1,$(subst -, ,$*)),$(word 2,$(subst -, ,$*)))

build/kernels/%/image:
	$(fetch_stem)

build/kernels/%/vmlinux:
	$(fetch_stem) debug

build/kernels/powerpc/image: tests/kernels/powerpc.config
	JOBS=$(JOBS) tests/kernels/build-powerpc $(@D)

$(FREERTOS):
	$(call say,FETCH,$@)
	$(Q)tests/fetch-freertos $@

$(NODE_LIBRARIES): tests/node/package.json tests/node/package-lock.json
	$(call say,NPM,$(@D))
	@mkdir -p $(@D) && cp $^ $(@D)
	$(Q)cd $(@D) && npm ci --ignore-scripts --no-audit --no-fund --loglevel=error
	@touch $@

$(UNIT_TESTS:=.run): %.run: % FORCE
	@timeout 300 $< > $<.log 2>&1 || { cat $<.log; echo '$< failed' >&2; exit 1; }
	@printf '  %-5s %s: %s tests\n' PASS $< "$$(grep -c '^\[ *OK \]' $<.log)"

$(UNIT_TESTS) $(TEST_TOOLS) $(BENCH_PROGRAMS): %: %.o $(BUILD)/libsupport.a $(BUILD)/libfarstack.a
	$(call say,LINK,$@)
	$(Q)$(LINK) -o $@ $^ -lcmocka $(LIBS)

# The allocator tells libdw's calls by their file, and its unwinder, a rival, needs more libraries.
$(STARVED) $(BENCH_PROGRAMS): private STATIC :=
$(STARVED): $(BUILD)/$(MAIN:.c=.o) $(BUILD)/tests/faults/allocator.o $(BUILD)/libfarstack.a
	$(call say,LINK,$@)
	$(Q)$(LINK) -o $@ $^ $(LIBS)

$(BUILD)/libsupport.a: $(UNIT_SUPPORT) | $(BUILD)/flags.txt
	$(Q)$(ARCHIVE)

-include $(UNIT_TESTS:=.d) $(TEST_TOOLS:=.d) $(BENCH_PROGRAMS:=.d) $(UNIT_SUPPORT:.o=.d)
