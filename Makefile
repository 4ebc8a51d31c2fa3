VERSION := 0.1.0
BUILD ?= build
CFLAGS ?= -O2 -g

BASE_FLAGS := -std=c11 -D_XOPEN_SOURCE=700 -D_DEFAULT_SOURCE -D_FILE_OFFSET_BITS=64 -I. -pthread \
	-DFARSTACK_VERSION='"$(VERSION)"'
WARNINGS := -Wall -Wextra -Wpedantic -Wconversion -Wshadow -Wformat=2 -Wvla -Wundef \
	-Wstrict-prototypes -Wmissing-prototypes -Wwrite-strings
LIBS := -lev -ljansson -lexpat -ldw -lelf -liberty -lm

SOURCES := $(sort $(shell find rsp unwind arch server -name '*.c'))
MAIN := server/cli/main.c
OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(filter-out $(MAIN),$(SOURCES)))
UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/test_*.c))
UNIT_SUPPORT := $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/unit/support/*.c))
TEST_TOOLS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/tools/*.c))
C_FILES := $(shell find rsp unwind arch server tests -name '*.[ch]')

.PHONY: all test lint format clean
.SECONDARY:
all: $(BUILD)/farstack

$(BUILD)/farstack: $(BUILD)/$(MAIN:.c=.o) $(BUILD)/libfarstack.a
	$(CC) $(CFLAGS) $(LDFLAGS) -pthread -o $@ $^ $(LIBS)

$(BUILD)/libfarstack.a: $(OBJECTS)
	rm -f $@ && $(AR) rcs $@ $^

$(BUILD)/libsupport.a: $(UNIT_SUPPORT)
	rm -f $@ && $(AR) rcs $@ $^

$(UNIT_TESTS) $(TEST_TOOLS): %: %.o $(BUILD)/libsupport.a $(BUILD)/libfarstack.a
	$(CC) $(CFLAGS) $(LDFLAGS) -pthread -o $@ $^ -lcmocka $(LIBS)

$(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(BASE_FLAGS) $(if $(filter tests/%,$<),-Wall,$(WARNINGS)) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

test: $(UNIT_TESTS)
	@set -e; for test in $^; do $$test; done

lint:
	clang-format --dry-run --Werror $(C_FILES)
	clang-tidy --quiet $(SOURCES) -- $(BASE_FLAGS)
	gcc $(BASE_FLAGS) $(WARNINGS) -Werror -fsyntax-only $(SOURCES)
	clang $(BASE_FLAGS) $(WARNINGS) -Werror -fsyntax-only $(SOURCES)
	shellcheck .ci/run

format:
	clang-format -i $(C_FILES)

clean:
	rm -rf $(BUILD)

-include $(shell find $(BUILD) -name '*.d' 2>/dev/null)
