/* A stub that answers from a script, behind an rsp_link with a clock of its own. */
#ifndef TESTS_UNIT_SUPPORT_SCRIPTED_STUB_H
#define TESTS_UNIT_SUPPORT_SCRIPTED_STUB_H

#include "rsp/state.h"

/* What real stubs answer to qSupported, cut down. */
#define QEMU_SYSTEM "PacketSize=1000;qXfer:features:read+;vContSupported+;multiprocess+"
#define QEMU_USER QEMU_SYSTEM ";qXfer:auxv:read+"
#define GDBSERVER                                                                         \
    "PacketSize=47ff;QPassSignals+;QProgramSignals+;QStartupWithShell+;QStartNoAckMode+;" \
    "qXfer:features:read+;qXfer:auxv:read+;qXfer:threads:read+;qXfer:exec-file:read+;"    \
    "qXfer:libraries-svr4:read+;multiprocess+"

struct scripted_stub {
    struct rsp_client *client;
    struct rsp_error error;
    struct rsp_stop stop;
    size_t piece;                /* the most bytes that arrive at a time; 0 for any number */
    uint64_t ram_start, ram_end; /* `m` works here, and gives stub_byte() */
    const char *(*answer)(const char *request); /* optional; NULL leaves it to the rules */
    double clock;
};

extern struct scripted_stub stub;

/* cmocka fixtures. */
int stub_set_up(void **state);
int stub_tear_down(void **state);
#define STUB_TEST(test) cmocka_unit_test_setup_teardown(test, stub_set_up, stub_tear_down)

/* Answers requests that begin with `prefix`: once, in the order given, or else always, by the
 * newest rule. "-" and "\x03" are requests too. Others get an empty reply.
 *
 * A reply is a packet's body, unless it begins with '!': the rest is then sent as it is, with no
 * ack, but "{body}" is framed, '@' lets three seconds pass, and '~' hangs up. */
void stub_once(const char *prefix, const char *reply);
void stub_always(const char *prefix, const char *reply);
/* Sends, unasked, what would follow a '!'. */
void stub_say(const char *text);

/* Connects to a stub that is stopped in thread p1.1 and has the 16-bit registers r0, sp and pc,
 * unless rules say otherwise. */
bool stub_try_connect(const char *features);
void stub_connect(const char *features);

/* The requests since stub_connect() or the last call: '|' parts writes, and ' ' packets in one. */
const char *stub_heard(void);

uint8_t stub_byte(uint64_t address);

/* Fetches until `peek` has its answer, and checks that it is `expected`. */
#define assert_fetched(peek, expected)                          \
    do {                                                        \
        enum rsp_datum datum;                                   \
        for (int round = 0; (datum = (peek)) == RSP_MISSING;) { \
            assert_true(rsp_fetch(stub.client, &stub.error));   \
            assert_true(++round < 1000);                        \
        }                                                       \
        assert_int_equal(datum, expected);                      \
    } while (0)

#define assert_fails(call, failure, words)                  \
    do {                                                    \
        assert_false(call);                                 \
        assert_int_equal(stub.error.kind, failure);         \
        assert_non_null(strstr(stub.error.message, words)); \
    } while (0)

/* Reads up to 8 KiB and compares them with stub_byte(). */
void assert_memory_reads(uint64_t address, size_t size, enum rsp_access access);
/* `hex` is NULL for a register that is unavailable. */
void assert_register(int64_t thread, const char *names, const char *hex);

#endif
