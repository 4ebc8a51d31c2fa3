/* Reads from a halted target as values of its processor, and waits for them where asked to. */
#ifndef SERVER_STUB_H
#define SERVER_STUB_H

#include "rsp/state.h"
#include "server/error.h"
#include "server/memory_policy.h"
#include "unwind/arch.h"
#include "unwind/view.h"

struct stub {
    struct rsp_client *rsp;
    const struct arch *arch; /* NULL until it is known */
    bool arch_is_inferred;   /* from the stub alone, with no file and no option */
    const char *name;        /* the endpoint, for messages */
    unsigned baud;           /* of a serial line, for messages; otherwise 0 */
    struct memory_policy policy;
};

/* What a read that waits comes to. Only READ_FAILED sets the error. */
enum reading { READ_OK, READ_ABSENT, READ_FAILED };

/* Puts a failure of the protocol client in the user's terms. Gives false. */
bool stub_fail(const struct stub *stub, const struct rsp_error *failure, struct error *error);

/* Serves the wishes of all peeks so far. A task that was cancelled fails here. */
bool stub_fetch(struct stub *stub, struct error *error);

/* Why this is not to be read, as the end of a sentence that begins with the address; or NULL. */
const char *stub_refusal(const struct stub *stub, uint64_t address, size_t size,
                         enum memory_use use);

/* Every read of memory passes here. What the policy refuses is absent. It does not wait. */
enum presence stub_peek_memory(struct stub *stub, uint64_t address, void *bytes, size_t size,
                               enum memory_use use);

/* The order that a thread runs in, where the processor can change it. It does not wait. */
enum presence stub_peek_byte_order(struct stub *stub, int64_t thread, bool *big_endian);

/* Lets exactly these bytes join the next fetch, if they are few. Both ends must be places that a
 * walk has read, so that no other page is touched. It does not wait. */
void stub_anticipate_stack(struct stub *stub, struct address_range range);

/* The low `size` bytes of a register. It does not wait. */
enum presence stub_peek_register(struct stub *stub, int64_t thread, const char *names, size_t size,
                                 uint64_t *value);

enum reading stub_read_for(struct stub *stub, uint64_t address, void *bytes, size_t size,
                           enum memory_use use, struct error *error);
/* For MEMORY_OTHER. */
enum reading stub_read(struct stub *stub, uint64_t address, void *bytes, size_t size,
                       struct error *error);
enum reading stub_read_words(struct stub *stub, uint64_t address, uint64_t *words, size_t count,
                             struct error *error);
/* A string that does not end within `capacity` is absent. */
enum reading stub_read_string(struct stub *stub, uint64_t address, char *text, size_t capacity,
                              struct error *error);
enum reading stub_read_named_register(struct stub *stub, int64_t thread, const char *names,
                                      size_t size, uint64_t *value, struct error *error);
enum reading stub_read_register(struct stub *stub, int64_t thread, uint8_t slot, uint64_t *value,
                                struct error *error);
/* The value of one entry of the auxiliary vector. */
enum reading stub_read_auxv(struct stub *stub, uint64_t type, uint64_t *value, struct error *error);

bool stub_read_threads(struct stub *stub, const struct rsp_thread **threads, size_t *count,
                       struct error *error);

/* `in_user_mode` is false where the processor or the stub cannot tell. */
bool stub_is_in_user_mode(struct stub *stub, int64_t thread, bool *in_user_mode,
                          struct error *error);
/* A processor in user mode may not see the kernel, so have memory read through another. */
bool stub_choose_reader(struct stub *stub, struct error *error);
/* One try of that, for a caller that knows the threads. */
bool stub_offer_reader(struct stub *stub, int64_t thread, bool *chosen, struct error *error);

#endif
