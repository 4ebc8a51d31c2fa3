/* All that a stub says, and all that a debugger says to a shared one.
 *
 * Input: options; the size of a piece; the number of calls, and a letter for each; an actor's
 * script. With ONLY_PACKETS, all after the size is a stream for the packet decoder. */
#include "rsp/file.h"
#include "rsp/relay/relay.h"
#include "rsp/write.h"
#include "tests/fuzz/support/actor.h"

#include <stdlib.h>
#include <string.h>

enum { ONLY_PACKETS = 1, SERIAL = 2, MONITOR = 4, SYMBOLS = 8, NARROW = 16 };
enum { CALL_LIMIT = 32, ROUND_LIMIT = 1000, BREAKPOINT = 0x1000 };

struct session {
    struct actor actor;
    struct rsp_client *client;
    struct rsp_error error;
    struct rsp_stop stop;
    unsigned options;
    bool running;
    uint64_t address; /* of the next read */
};

static uint64_t decode_stream(struct span stream, size_t piece)
{
    struct rsp_decoder decoder = {0};
    uint64_t digest = 0;
    for (const uint8_t *next = stream.bytes, *end = next + stream.size; next < end;) {
        enum rsp_token token =
            rsp_decode(&decoder, &next, piece < (size_t)(end - next) ? next + piece : end);
        if (token != RSP_TOKEN_NONE)
            digest_add(&digest, &token, sizeof token);
        if (token != RSP_TOKEN_PACKET)
            continue;
        struct rsp_packet packet = rsp_decoded(&decoder);
        require(packet.text[packet.size] == '\0');
        digest_add(&digest, packet.text, packet.size);
        if (rsp_unescape(&packet))
            digest_add(&digest, packet.text, packet.size);
    }
    buffer_free(&decoder.body);
    return digest;
}

/* Fetches until `peek` has its answer. Each round must make progress, and the stub hangs up. */
#define settle(session, datum, peek)                                                            \
    for (int round = 0;                                                                         \
         ((datum) = (peek)) == RSP_MISSING && rsp_fetch((session)->client, &(session)->error);) \
    require(++round < ROUND_LIMIT)

static void read_registers(struct session *session)
{
    static const char *const names[] = {"pc rip eip", "sp rsp r1", "r0 rax", "psp msr cpsr"};
    enum rsp_datum datum;
    struct rsp_bytes value;
    size_t size;
    int64_t thread = session->stop.thread;
    settle(session, datum, rsp_peek_register_block_size(session->client, thread, &size));
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        settle(session, datum, rsp_peek_register(session->client, thread, names[i], &value));
        if (datum == RSP_PRESENT)
            touch(value.bytes, value.size);
    }
}

static void write_register(struct session *session)
{
    rsp_write_register(session->client, session->stop.thread, "sp rsp r1",
                       (struct rsp_bytes){(const uint8_t *)"abcd", 4}, &session->error);
}

static void read_memory(struct session *session)
{
    enum rsp_datum datum;
    uint8_t bytes[24];
    uint64_t address = session->address;
    session->address += 0xffc;
    settle(session, datum,
           rsp_peek_memory(session->client, address, bytes, sizeof bytes,
                           address & 8 ? RSP_ACCESS_STACK : RSP_ACCESS_DATA,
                           (struct rsp_fence){address - 64, address + 1024}));
    for (size_t i = 0; datum == RSP_PRESENT && i < sizeof bytes; i++)
        require(session->actor.may_have_lied || bytes[i] == actor_byte(address + i));
}

static void list_threads(struct session *session)
{
    enum rsp_datum datum;
    const struct rsp_thread *threads;
    size_t count;
    settle(session, datum, rsp_peek_threads(session->client, &threads, &count));
    if (datum == RSP_MISSING)
        return;
    require(datum == RSP_PRESENT && count > 0);
    for (size_t i = 0; i < count; i++)
        touch_text(threads[i].name);
    session->stop.thread = threads[count - 1].id;
}

static void list_objects(struct session *session)
{
    enum rsp_datum datum;
    const struct rsp_library *libraries;
    size_t count;
    settle(session, datum, rsp_peek_libraries(session->client, &libraries, &count));
    for (size_t i = 0; datum == RSP_PRESENT && i < count; i++)
        touch(libraries[i].path, strlen(libraries[i].path) + 1);
    struct rsp_bytes auxv;
    settle(session, datum, rsp_peek_auxv(session->client, &auxv));
    if (datum == RSP_PRESENT)
        touch(auxv.bytes, auxv.size);
    const char *path;
    settle(session, datum, rsp_peek_executable(session->client, &path));
    if (datum == RSP_PRESENT)
        touch_text(path);
}

static void read_file(struct session *session)
{
    struct rsp_file file = {0};
    bool exceeds = false;
    bool reads = rsp_file_open(session->client, "/lib", &file, &session->error) &&
                 file.state == RSP_FILE_OPEN &&
                 rsp_file_exceeds(session->client, &file, rsp_file_reach(session->client, &file, 4),
                                  &exceeds, &session->error);
    for (int i = 0; reads && !exceeds && file.state == RSP_FILE_OPEN && i < 4; i++)
        reads = rsp_file_read(session->client, &file, &session->error);
    rsp_file_close(session->client, &file, &session->error);
    touch(file.bytes, file.size);
    free(file.bytes);
}

static void try_breakpoint(struct session *session)
{
    if (rsp_insert_breakpoint(session->client, BREAKPOINT, 4, false, &session->error))
        rsp_remove_breakpoint(session->client, BREAKPOINT, &session->error);
}

static bool await_stop(struct session *session)
{
    bool stopped = false;
    return rsp_poll(session->client, 1, &stopped, &session->stop, &session->error) && stopped;
}

static void run_and_stop(struct session *session, bool step, int signal)
{
    if (!rsp_resume(session->client, step, session->stop.thread, signal, &session->error))
        return;
    session->running = !await_stop(session) &&
                       !(rsp_interrupt(session->client, &session->error) && await_stop(session));
}

static void run(struct session *session)
{
    run_and_stop(session, false, 0);
}

static void step(struct session *session)
{
    run_and_stop(session, true, RSP_SIGINT);
}

static bool is_halted(const struct session *session)
{
    return !session->running && session->stop.kind == RSP_STOPPED && !rsp_broken(session->client);
}

/* As server/target/debugger.c does, with reads of our own between the debugger's packets. */
static void share(struct session *session)
{
    struct rsp_client *client = session->client;
    struct rsp_peer peer = {.link = actor_debugger_link(&session->actor)};
    enum rsp_effect effect = RSP_EFFECT_NONE;
    if (!rsp_relay_begin(client, &peer, session->options & SYMBOLS, &session->error))
        return;
    for (enum rsp_call call; is_halted(session) && effect < RSP_EFFECT_DETACH &&
                             (call = rsp_peer_await(&peer, 1)) != RSP_CALL_GONE;) {
        if (call != RSP_CALL_PACKET) {
            read_memory(session);
            list_threads(session);
            continue;
        }
        rsp_relay_serve(client, &effect, &session->error);
        if (effect != RSP_EFFECT_RESUME)
            continue;
        run(session);
        rsp_relay_explain_trap(client);
        if (session->running)
            rsp_relay_report_failure(client);
        else if (!rsp_relay_awaits_file(client))
            rsp_relay_report(client);
    }
    rsp_relay_end(client, &session->error);
    if (effect >= RSP_EFFECT_DETACH)
        rsp_relay_part(&peer);
    rsp_peer_free(&peer);
}

static bool find_symbol(void *context, const char *name, uint64_t *address)
{
    *address = strlen(name);
    return *address % 2;
}

static bool open_session(struct session *session)
{
    struct rsp_opening opening = {
        .commands = (const char *const[]){"reset"},
        .command_count = (session->options & MONITOR) != 0,
        .find_symbol = session->options & SYMBOLS ? find_symbol : NULL,
    };
    if (!rsp_connect(session->client, &opening, &session->stop, &session->error)) {
        require(*session->error.message);
        return false;
    }
    touch_text(rsp_architecture(session->client));
    rsp_has_feature(session->client, "org.gnu.gdb.arm.m-profile");
    if (!rsp_describes_registers(session->client))
        require(rsp_assume_layout(session->client, "r0-r12:4 sp:4 lr:4 pc:4 -:100 cpsr:4"));
    rsp_set_address_size(session->client, session->options & NARROW ? 4 : 8);
    return true;
}

static void converse(struct session *session, struct span letters)
{
    /* From 'a' on. */
    static void (*const calls[])(struct session *) = {
        read_registers, write_register, read_memory, list_threads, list_objects,
        read_file,      try_breakpoint, run,         step,         share};
    if (!open_session(session))
        return;
    for (size_t i = 0; i < letters.size && is_halted(session); i++)
        calls[(uint8_t)(letters.bytes[i] - 'a') % COUNT_OF(calls)](session);
    bool must_return;
    if (is_halted(session))
        rsp_detach(session->client, session->stop.thread, session->stop.signal, &must_return,
                   &session->error);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    if (size < 3)
        return 0;
    if (bytes[0] & ONLY_PACKETS) {
        struct span stream = {bytes + 2, size - 2};
        require(decode_stream(stream, 1 + (size_t)bytes[1]) == decode_stream(stream, SIZE_MAX));
        return 0;
    }
    struct cursor input = cursor_over(bytes + 3, size - 3, false);
    struct span letters = take_copy(&input, bytes[2] % CALL_LIMIT, 0);
    struct session session = {.options = bytes[0], .address = 0xff8};
    actor_init(&session.actor, (struct span){input.bytes + input.offset, cursor_left(&input)},
               bytes[1]);
    struct rsp_link link = actor_stub_link(&session.actor, bytes[0] & SERIAL ? 115200 : 0);
    require(session.client = rsp_new(&link));
    converse(&session, letters);
    rsp_free(session.client);
    actor_free(&session.actor);
    free_copy(letters);
    return 0;
}
