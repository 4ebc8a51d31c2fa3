/* A stub and a debugger that say what the input tells them to, on a clock of their own.
 *
 * The script is records, each ended by 0xff: the start of a request, a tab, and the reply. Records
 * that fit a request are used in turn, and the last of them for ever. A reply is a packet's body,
 * or '!' and raw bytes, or '=' and a document for qXfer. The debugger's packets have the request
 * ">". Without a record, memory holds actor_byte() and anything else gets an empty reply. */
#ifndef TESTS_FUZZ_SUPPORT_ACTOR_H
#define TESTS_FUZZ_SUPPORT_ACTOR_H

#include "rsp/client.h"
#include "rsp/packet.h"
#include "tests/fuzz/support/fuzz.h"

enum { RECORD_LIMIT = 128 };

struct actor {
    struct record {
        struct span request, reply;
        bool used;
    } records[RECORD_LIMIT];
    size_t record_count;
    size_t piece;       /* the most bytes that arrive at a time; 0 for any number */
    bool may_have_lied; /* about memory */

    double clock;
    unsigned requests;
    bool no_ack;
    struct rsp_decoder decoder;
    struct outbox {
        struct buffer bytes;
        size_t taken;
    } from_stub, from_debugger;
};

/* Borrows the script. */
void actor_init(struct actor *actor, struct span script, size_t piece);
void actor_free(struct actor *actor);

struct rsp_link actor_stub_link(struct actor *actor, unsigned baud);
struct rsp_link actor_debugger_link(struct actor *actor);

uint8_t actor_byte(uint64_t address);

#endif
