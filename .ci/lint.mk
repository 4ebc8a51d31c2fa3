# The linters. A C file that has passed is checked again only when it or what it includes changes.

LINT := $(BUILD)/lint
C_FILES := $(sort $(shell find $(LAYERS) tests -name '*.[ch]' -o -name '*.cpp'))
GUEST_FILES := $(filter tests/guests/%,$(filter-out %.h,$(C_FILES)))
TEST_FILES := $(filter-out $(GUEST_FILES),$(filter tests/%.c,$(C_FILES)))
SHELL_SCRIPTS = $(shell grep -rIlE '^.!.*(/| )(ba)?sh$$' .ci tests) server/cli/completion.bash

SOURCE_STAMPS := $(SOURCES:%=$(LINT)/%.ok)
TEST_STAMPS := $(TEST_FILES:%=$(LINT)/%.ok)
GUEST_STAMPS := $(GUEST_FILES:%=$(LINT)/%.ok)
LINT_STAMPS := $(SOURCE_STAMPS) $(TEST_STAMPS) $(GUEST_STAMPS)

.PHONY: lint format lint-format lint-scripts lint-layers lint-c

lint:
	@$(INSTALL_PACKAGES) build lint
	@$(MAKE) $(PARALLEL) --keep-going lint-format lint-scripts lint-layers lint-c

format:
	@$(INSTALL_PACKAGES) format
	@clang-format -i $(C_FILES)

lint-format:
	$(call say,LINT,format)
	$(Q)clang-format --dry-run --Werror $(C_FILES)

lint-scripts:
	$(call say,LINT,scripts)
	$(Q)flake8 .ci tests
	$(Q)shellcheck $(SHELL_SCRIPTS)

lint-layers:
	$(call say,LINT,layers)
	$(Q)$(PYTHON) .ci/check_layers.py $(filter-out tests/%,$(C_FILES))

lint-c: $(LINT_STAMPS)

$(SOURCE_STAMPS): LINT_FLAGS = $(BASE_FLAGS) $(WARNINGS)
$(TEST_STAMPS): LINT_FLAGS = $(BASE_FLAGS) -Wall
$(GUEST_STAMPS): LINT_FLAGS = -Wall
RTOS_STAMPS := $(filter $(LINT)/tests/guests/rtos/%,$(GUEST_STAMPS))
$(RTOS_STAMPS): LINT_FLAGS += -isystem $(FREERTOS)/include -Itests/guests/rtos \
	-Itests/guests/rtos/ports -DWILD_PLACE=4096 -DPOLLED_TICKS
$(RTOS_STAMPS): | $(FREERTOS)

# clang-tidy spends nearly all its time on the paths through long functions, most of all in tests.
# This is the number of states that it explores in each; its own default is 225000.
$(SOURCE_STAMPS): ANALYSIS_BUDGET ?= 50000
$(TEST_STAMPS) $(GUEST_STAMPS): ANALYSIS_BUDGET ?= 5000
TIDY_FLAGS = $(LINT_FLAGS) -Xclang -analyzer-config -Xclang max-nodes=$(ANALYSIS_BUDGET)

# gcc finds some faults only while it optimises, so it compiles in earnest.
$(LINT_STAMPS): $(LINT)/%.ok: % $(shell find .clang-tidy tests -name .clang-tidy) $(BUILD)/flags.txt
	$(call say,LINT,$<)
	@mkdir -p $(@D)
	$(Q)gcc $(LINT_FLAGS) -Werror -O2 -MMD -MP -MT $@ -MF $(@:.ok=.d) -S -o /dev/null $<
	$(Q)clang $(LINT_FLAGS) -Werror -fsyntax-only $<
	$(Q)clang-tidy --quiet $< -- $(TIDY_FLAGS) > $@.log 2>&1 || { cat $@.log; exit 1; }
	@mv $@.log $@

-include $(LINT_STAMPS:.ok=.d)
