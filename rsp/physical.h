/* qemu-system can take addresses as physical ones. That mode outlives a connection and would fool
 * the next client, so it is on only from one of our reads to the next. */
#ifndef RSP_PHYSICAL_H
#define RSP_PHYSICAL_H

#include "rsp/batch.h"
#include "rsp/habits.h"

enum rsp_addressing { RSP_VIRTUAL, RSP_PHYSICAL, RSP_EITHER };

struct rsp_physical {
    enum rsp_addressing mode;     /* the stub's */
    enum rsp_addressing debugger; /* what a sharing debugger has chosen */
    bool was_left_on;
    bool wants_ram, knows_ram;
    struct buffer ram; /* of struct rsp_fence */
    struct rsp_habits habits;
};

/* Whether RAM holds all of it. A read elsewhere would reach a device, or give zeros. */
enum rsp_datum rsp_physical_peek_ram(struct rsp_client *client, struct rsp_fence wanted,
                                     struct rsp_fence *ram);
bool rsp_physical_fetch(struct rsp_client *client, struct rsp_error *error);

/* Asks how the stub was left. */
void rsp_physical_plan_opening(struct rsp_client *client, struct rsp_batch *batch);
/* `planned` is the mode that the batch has come to so far. */
void rsp_physical_plan(struct rsp_client *client, struct rsp_batch *batch, enum rsp_addressing mode,
                       enum rsp_addressing *planned);
bool rsp_physical_set(struct rsp_client *client, enum rsp_addressing mode, struct rsp_error *error);

/* A debugger's own choice, which holds for its packets alone. */
bool rsp_relay_choose_addressing(struct rsp_client *client, struct rsp_packet request,
                                 struct rsp_error *error);

#endif
