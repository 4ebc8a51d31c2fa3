# make            build build/farstack; installs nothing
# make deps       install what that needs
# make install    install under PREFIX; see docs/installing.md for that, `dist` and `deb`
# make vsix       build the extension for VS Code
# make demo       crash two small programs under QEMU and show their stacks
# make test       run the tests, plain and under ASan and UBSan
# make bench      measure speed beside GDB and LLDB
# make lint       check format, warnings and layers; `make format` mends the format
#
# vsix, demo, test, bench, lint and format first install the packages that they lack.

VERSION := 0.1.0
BUILD ?= build
CFLAGS ?= -O2 -g
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)

BASE_FLAGS := -std=c11 -D_XOPEN_SOURCE=700 -D_DEFAULT_SOURCE -D_FILE_OFFSET_BITS=64 -I. -pthread \
	-DFARSTACK_VERSION='"$(VERSION)"'
WARNINGS := -Wall -Wextra -Wpedantic -Wconversion -Wshadow -Wformat=2 -Wvla -Wundef \
	-Wstrict-prototypes -Wmissing-prototypes -Wwrite-strings
# These are linked in where the system has them as archives: loading them takes a seventh of a short
# backtrace's time and memory. With `STATIC=` they stay shared, and get the system's updates.
STATIC ?= ev jansson expat dw elf lzma zstd z
archive = $(wildcard $(shell $(CC) -print-file-name=lib$(1).a 2> /dev/null))
library = $(or $(if $(filter $(1),$(STATIC)),$(call archive,$(1))),-l$(1))
LIBS = $(foreach name,ev jansson expat dw elf iberty isal lzma zstd z Zydis m,$(call library,$(name)))
LIBRARY_HEADERS := ev.h jansson.h expat.h elfutils/libdw.h libiberty/demangle.h lzma.h zstd.h \
	isa-l/igzip_lib.h Zydis/Zydis.h

LAYERS := rsp unwind arch server
SOURCES := $(sort $(shell find $(LAYERS) -name '*.c'))
MAIN := server/cli/main.c
OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(filter-out $(MAIN),$(SOURCES)))

# The hardening flags come before the user's, which therefore win. An instrumented build has none.
INSTRUMENTED := $(filter -fsanitize=% --coverage,$(CFLAGS))
ifndef INSTRUMENTED
# Fortification needs the optimiser, and some compilers have chosen a level already.
MACROS := $(shell $(CC) $(CPPFLAGS) $(CFLAGS) -dM -E -x c /dev/null 2> /dev/null)
FORTIFY := $(and $(filter __OPTIMIZE__,$(MACROS)),$(if $(filter _FORTIFY_SOURCE,$(MACROS)),,yes))
PIE := $(if $(filter -static -static-pie -no-pie -fno-pie -fno-PIE,$(CFLAGS) $(LDFLAGS)),,yes)
HARDENING := -fstack-protector-strong $(if $(PIE),-fPIE) $(if $(FORTIFY),-D_FORTIFY_SOURCE=2)
LINK_HARDENING := -Wl,-z,relro,-z,now,-z,noexecstack $(if $(PIE),-pie)
endif

COMPILE = $(CC) $(BASE_FLAGS) $(HARDENING) $(CPPFLAGS) $(CFLAGS)
# Each shared library that is loaded costs start-up time.
LINK = $(CC) $(LINK_HARDENING) $(CFLAGS) -pthread -Wl,--as-needed $(LDFLAGS)
# Appending keeps objects of the same name from different folders.
ARCHIVE = rm -f $@ && $(AR) qcs $@ $(filter %.o,$^)

INSTALL_PACKAGES := .ci/install-packages
# For $(MAKE): use every core, unless the user chose a number.
PARALLEL = --no-print-directory --output-sync=target $(if $(filter -j%,$(MAKEFLAGS)),,-j$(JOBS))

# $(call record,TEXT) touches the target only when TEXT is not what it was.
quote = '$(subst ','\'',$(1))'
record = mkdir -p $(@D); echo $(call quote,$(1)) | cmp -s - $@ || echo $(call quote,$(1)) > $@

# `make V=1` shows whole commands.
Q := $(if $(V),,@)
say = $(if $(V),,@printf '  %-5s %s\n' $(1) $(2))

.PHONY: all deps demo clean FORCE
.DELETE_ON_ERROR:

all: $(BUILD)/farstack

$(BUILD)/farstack: $(BUILD)/$(MAIN:.c=.o) $(BUILD)/libfarstack.a
	$(call say,LINK,$@)
	$(Q)$(LINK) -o $@ $^ $(LIBS)

# Every program has this, and so is linked again when its libraries change.
$(BUILD)/libfarstack.a: $(OBJECTS) $(BUILD)/inputs.txt
	$(Q)$(ARCHIVE)

$(BUILD)/%.o: %.c $(BUILD)/flags.txt | $(BUILD)/libraries.ok
	$(call say,CC,$<)
	@mkdir -p $(@D)
	$(Q)$(COMPILE) $(if $(filter tests/%,$<),-Wall,$(WARNINGS)) -MMD -MP -c -o $@ $<

# The assembler embeds these, unseen by the compiler's list of dependencies.
$(BUILD)/server/profile/flame.o: server/profile/flame.css server/profile/flame.js

$(BUILD)/flags.txt: FORCE
	@$(call record,$(COMPILE) $(WARNINGS) $(LINK))

$(BUILD)/inputs.txt: FORCE
	@$(call record,$(SOURCES) $(LIBS))

$(BUILD)/libraries.ok: $(BUILD)/flags.txt
	@$(COMPILE) $(addprefix -include ,$(LIBRARY_HEADERS)) -E -x c /dev/null > $@ || \
		{ echo 'The compiler or a library is missing: `make deps` installs them.' >&2; exit 1; }

deps:
	@$(INSTALL_PACKAGES) build

demo:
	@$(INSTALL_PACKAGES) build demo
	@$(MAKE) $(PARALLEL) all
	@tests/demo $(BUILD)

clean:
	rm -rf $(BUILD)

include tests/tests.mk tests/fuzz/fuzz.mk .ci/lint.mk .ci/package.mk

-include $(SOURCES:%.c=$(BUILD)/%.d)
