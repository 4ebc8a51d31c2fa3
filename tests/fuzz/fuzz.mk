# The fuzzers, built with libFuzzer for `make fuzz`, and with support/mutate.c for `make test`.

FUZZERS ?= $(basename $(notdir $(wildcard tests/fuzz/*.c)))
FUZZ_SECONDS ?= 600
FUZZ_BUILD := BUILD=$(BUILD)/fuzz CC=clang CFLAGS='-O1 -g $(SANITIZERS) -fsanitize=fuzzer-no-link' \
	LIBFUZZER=1

FUZZ_PROGRAMS := $(FUZZERS:%=$(BUILD)/tests/fuzz/%)
FUZZ_SUPPORT := $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/fuzz/support/*.c))

ifdef LIBFUZZER
FUZZ_SUPPORT := $(filter-out %/mutate.o,$(FUZZ_SUPPORT))
$(FUZZ_PROGRAMS): private LINK += -fsanitize=fuzzer
$(BUILD)/tests/fuzz/unwind.o: private CPPFLAGS += -DFUZZ_STEP_SECONDS=1
# Tracing the fakes would cost time, and teach libFuzzer nothing about the product.
$(FUZZ_SUPPORT): private COMPILE += -fno-sanitize=fuzzer-no-link
# The analyser compares mostly its own counters, and following that would take much of its time.
$(BUILD)/unwind/analysis/%.o: private COMPILE += -fno-sanitize-coverage=trace-cmp
endif

.PHONY: fuzz fuzz-programs

fuzz: build/kernels/armhf/image $(FREERTOS)
	@$(INSTALL_PACKAGES) build demo test fuzz
	@$(MAKE) $(PARALLEL) all
	@$(MAKE) $(PARALLEL) $(FUZZ_BUILD) fuzz-programs
	@FARSTACK=$(BUILD)/farstack PYTHONPATH=tests $(PYTHON) -m fuzz $(BUILD)/fuzz $(FUZZ_SECONDS) \
		$(FUZZERS)

fuzz-programs test-programs test-integration: $(FUZZ_PROGRAMS)

$(FUZZ_PROGRAMS): %: %.o $(FUZZ_SUPPORT) $(BUILD)/libfarstack.a
	$(call say,LINK,$@)
	$(Q)$(LINK) -o $@ $^ $(LIBS)

-include $(FUZZ_PROGRAMS:=.d) $(FUZZ_SUPPORT:.o=.d)
