/* What lies ahead of a thread that is stopped, by its code alone. */
#ifndef SERVER_TARGET_PLANS_OUTLOOK_H
#define SERVER_TARGET_PLANS_OUTLOOK_H

#include "unwind/analysis/code.h"

enum { EXIT_LIMIT = 12 };

enum region { REGION_INSIDE, REGION_END, REGION_OUTSIDE };

/* The caller fills in the first three. */
struct outlook {
    struct frame frame;
    enum region (*region_of)(const void *context, uint64_t address); /* NULL for no exits */
    const void *context;

    /* The instruction at hand. */
    enum flow flow;
    struct code_address next;
    uint64_t target;
    /* It calls a routine that changes its return address, as for a switch's table. */
    bool calls_helper;
    bool follows_call;
    /* How the code leaves, if it does so soon and on no condition; otherwise FLOW_NEXT. */
    enum flow straight_to;

    /* Where the thread can first reach an end, a call, or an instruction that may leave. Each is a
     * true instruction, since none lies past a call. With none, it loops for ever. */
    bool has_exits; /* not if it stands at such an instruction, or there are too many */
    struct code_address exits[EXIT_LIMIT];
    size_t exit_count;
};

struct sequel {
    struct frame frame;
    bool is_data; /* the code before its pc loads what lies there */
};

/* For walks_inquire(), with an outlook and with a sequel. */
void outlook_survey(struct attempt *attempt, void *context);
void outlook_check_sequel(struct attempt *attempt, void *context);

#endif
