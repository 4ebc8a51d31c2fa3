#include "rsp/nonstop.h"

#include "rsp/backlog.h"
#include "rsp/session.h"
#include "rsp/text.h"

#include <stdio.h>
#include <string.h>

enum { COMMAND_SIZE = 64, TURNS_PER_BATCH = 16 };

/* The wait for a stop that is due at once. It may never come, as from a thread that has ended. */
static const double DUE_SECONDS = 0.5;

static const char NON_STOP[] = "QNonStop:1", ALL_STOP[] = "QNonStop:0";
/* Two OKs in a row would need a seal, and so a round trip of their own. */
static const char SPACER[] = "qAttached";

static void plan_after_spacer(struct rsp_batch *batch, const char *request)
{
    rsp_batch_add(batch, rsp_take_anything, NULL, "%s", SPACER);
    rsp_batch_add(batch, rsp_take_ok, NULL, "%s", request);
}

/* The mode outlasts a client that was killed during a run. */
void rsp_nonstop_plan_reset(struct rsp_client *client, struct rsp_batch *batch)
{
    client->nonstop.is_used = client->quirks->interrupts_group && rsp_supports(client, "QNonStop+");
    if (client->nonstop.is_used)
        plan_after_spacer(batch, ALL_STOP);
}

/* Names the signals that `D` is to deliver to the threads that have stopped for them. If a signal
 * came while the stub attached, its own SIGSTOP is among those, and would leave the process
 * stopped. */
static void plan_parting_signals(struct rsp_client *client, struct rsp_batch *batch)
{
    char list[3 * RSP_LAST_SIGNAL + 1];
    size_t size = 0;
    for (int signal = 1; signal <= RSP_LAST_SIGNAL; signal++)
        if (signal != RSP_SIGTRAP && signal != RSP_SIGSTOP &&
            signal != client->nonstop.withheld_signal)
            size += (size_t)snprintf(list + size, sizeof list - size, ";%x", (unsigned)signal);
    rsp_batch_add(batch, rsp_take_anything, NULL, "QProgramSignals:%s", list + 1);
}

bool rsp_withhold_at_detach(struct rsp_client *client, int signal, struct rsp_error *error)
{
    client->nonstop.withheld_signal = signal;
    return !client->nonstop.is_used || rsp_run_batch(client, plan_parting_signals, error);
}

void rsp_nonstop_plan_parting_signals(struct rsp_client *client, struct rsp_batch *batch)
{
    if (client->nonstop.is_used)
        plan_parting_signals(client, batch);
}

void rsp_nonstop_free(struct rsp_nonstop *nonstop)
{
    buffer_free(&nonstop->backlog);
    buffer_free(&nonstop->halt);
    buffer_free(&nonstop->auxv);
}

/* Gives 0 for an action of vCont that is not for a single thread. */
static int64_t thread_of_action(const struct rsp_client *client, const char *action)
{
    const char *id = action + strcspn(action, ":;");
    int64_t process = client->threads.process, thread;
    bool is_named = rsp_scan_prefix(&id, ":") && rsp_scan_thread(&id, &process, &thread);
    return is_named && thread > 0 ? thread : 0;
}

static bool is_step(const char *action)
{
    return *action != 'c' && *action != 'C';
}

/* The first thread that a command steps, or 0. */
static int64_t thread_of_step(const struct rsp_client *client, const char *command)
{
    const char *action;
    if (!rsp_scan_prefix(&command, "vCont;"))
        return is_step(command) ? client->run.stop.thread : 0;
    for (size_t size; rsp_scan_item(&command, ";", &action, &size);)
        if (is_step(action))
            return thread_of_action(client, action);
    return 0;
}

static bool take_auxv(struct rsp_client *client, const struct rsp_request *request,
                      struct rsp_packet reply, struct rsp_error *error)
{
    struct buffer *auxv = &client->nonstop.auxv;
    (void)request;
    if (reply.size < 2 || rsp_is_error(reply))
        return true;
    client->nonstop.is_new_program =
        auxv->size > 0 &&
        (auxv->size != reply.size || memcmp(auxv->data, reply.text, reply.size) != 0);
    auxv->size = 0;
    return buffer_add(auxv, reply.text, reply.size) || rsp_fail_no_memory(error);
}

static void plan_auxv(struct rsp_client *client, struct rsp_batch *batch)
{
    client->nonstop.is_new_program = false;
    rsp_batch_add(batch, take_auxv, NULL, "qXfer:auxv:read::0,400");
}

static void plan_start(struct rsp_client *client, struct rsp_batch *batch)
{
    struct rsp_nonstop *nonstop = &client->nonstop;
    if (nonstop->withheld_signal) { /* it was that of an earlier stop */
        nonstop->withheld_signal = 0;
        plan_parting_signals(client, batch);
    }
    if (!nonstop->has_run)
        plan_auxv(client, batch);
    plan_after_spacer(batch, NON_STOP);
    plan_after_spacer(batch, nonstop->command);
}

/* The stub ignores a resume for a thread that runs or has stopped unseen, so it may be repeated. */
static bool start(struct rsp_client *client, const char *command, struct rsp_error *error)
{
    client->nonstop.command = command;
    bool started = rsp_run_batch(client, plan_start, error);
    client->nonstop.command = NULL;
    client->nonstop.has_run |= started;
    return started;
}

/* A thread must not run on without the signal that it stopped for. The actions that remain are
 * carried out, since they may deliver one, and then only a step is waited for. */
static bool launch_around_backlog(struct rsp_client *client, const char *command,
                                  struct rsp_error *error)
{
    char own[COMMAND_SIZE];
    const char *actions = command, *action;
    if (!rsp_scan_prefix(&actions, "vCont;")) {
        snprintf(own, sizeof own, "%.3s:%s", command,
                 rsp_spell_thread(client, client->run.stop.thread).text);
        actions = *command == 'c' ? "c" : own;
    }
    struct buffer kept = {0};
    bool complete = true, drops = false, steps = false;
    for (size_t size; complete && rsp_scan_item(&actions, ";", &action, &size);) {
        int64_t thread = thread_of_action(client, action);
        if (!thread || rsp_backlog_has_thread(client, thread)) {
            drops = true;
            continue;
        }
        steps |= is_step(action);
        complete =
            rsp_add_text(&kept, kept.size ? ";" : "vCont;") && buffer_add(&kept, action, size);
    }
    client->nonstop.is_due = drops && !steps;
    bool launched =
        complete ? kept.size == 0 || start(client, kept.data, error) : rsp_fail_no_memory(error);
    buffer_free(&kept);
    return launched;
}

/* The stub notifies us of one stop, and queues the others behind it. After an exit it would end
 * as soon as the queue is empty. */
static bool take_notice(struct rsp_client *client, struct rsp_error *error)
{
    struct rsp_wire *wire = &client->exchange.wire;
    struct rsp_packet reply = {wire->notice.data, wire->notice.size};
    if (!wire->notified)
        return true;
    wire->notified = false;
    wire->notice.size = 0;
    client->nonstop.was_notified = true;
    client->nonstop.has_queue = reply.size == 0 || !rsp_is_exit(reply);
    return reply.size == 0 || rsp_backlog_add(client, reply, error);
}

static bool take_queued(struct rsp_client *client, const struct rsp_request *request,
                        struct rsp_packet reply, struct rsp_error *error)
{
    (void)request;
    client->nonstop.has_queue = !rsp_is_ok(reply) && !rsp_is_exit(reply);
    return rsp_is_ok(reply) || rsp_backlog_add(client, reply, error);
}

static void plan_queue(struct rsp_client *client, struct rsp_batch *batch)
{
    (void)client;
    struct rsp_request *request = rsp_batch_add(batch, take_queued, NULL, "vStopped");
    if (request)
        request->expects_stop = true;
}

static bool collect(struct rsp_client *client, struct rsp_error *error)
{
    /* On a serial line, a notification may have been lost without a trace. */
    client->nonstop.has_queue |= client->exchange.wire.link.baud && !client->nonstop.was_notified;
    bool going = take_notice(client, error);
    while (going && client->nonstop.has_queue)
        going = rsp_run_batch(client, plan_queue, error);
    return going;
}

static void plan_all_stop(struct rsp_client *client, struct rsp_batch *batch)
{
    plan_after_spacer(batch, ALL_STOP);
    if (!client->nonstop.has_queue)
        return;
    rsp_batch_add(batch, rsp_take_anything, NULL, "%s", SPACER);
    plan_queue(client, batch);
}

static bool enter_all_stop(struct rsp_client *client, struct rsp_error *error)
{
    return take_notice(client, error) && rsp_run_batch(client, plan_all_stop, error) &&
           collect(client, error);
}

/* The caller knows of the thread that `?` has named, and the stub's own signals are nobody's. */
static bool take_leftover(struct rsp_client *client, const struct rsp_request *request,
                          struct rsp_packet reply, struct rsp_error *error)
{
    client->nonstop.has_queue = !rsp_is_ok(reply);
    if (!rsp_is_stop(reply))
        return rsp_is_ok(reply) || rsp_fail_reply(error, request->text, reply);
    int64_t process = client->threads.process;
    struct rsp_stop stop = rsp_read_stop(client, reply.text);
    bool is_of_child = client->threads.process != process; /* whose fork is yet to be reported */
    client->threads.process = process;
    return stop.kind != RSP_STOPPED || is_of_child || stop.thread == client->run.stop.thread ||
           stop.signal == 0 || stop.signal == RSP_SIGTRAP || stop.signal == RSP_SIGSTOP ||
           rsp_backlog_has_thread(client, stop.thread) || rsp_backlog_add(client, reply, error);
}

static void plan_leftovers(struct rsp_client *client, struct rsp_batch *batch)
{
    bool is_first = !client->nonstop.has_queue;
    if (is_first)
        plan_after_spacer(batch, NON_STOP);
    for (int i = 0; i < (client->exchange.pipelines ? TURNS_PER_BATCH : 1); i++) {
        struct rsp_request *request =
            rsp_batch_add(batch, take_leftover, NULL, "%s", is_first && i == 0 ? "?" : "vStopped");
        if (request)
            request->expects_stop = true;
    }
}

bool rsp_nonstop_take_over(struct rsp_client *client, struct rsp_error *error)
{
    enum { BATCH_LIMIT = 1 << 15 };
    struct rsp_nonstop *nonstop = &client->nonstop;
    if (!nonstop->is_used || nonstop->has_taken_over ||
        (client->ledger.has_notes && !client->ledger.is_inherited))
        return true;
    bool going = rsp_run_batch(client, plan_leftovers, error);
    for (int i = 0; going && nonstop->has_queue && i < BATCH_LIMIT; i++)
        going = rsp_run_batch(client, plan_leftovers, error);
    nonstop->has_queue = false;
    nonstop->has_taken_over = going;
    return enter_all_stop(client, going ? error : &(struct rsp_error){0}) && going;
}

bool rsp_nonstop_hand_over(struct rsp_client *client, struct rsp_error *error)
{
    return !client->nonstop.has_run || rsp_ledger_sign(client, error);
}

static bool take_halt(struct rsp_client *client, const struct rsp_request *request,
                      struct rsp_packet reply, struct rsp_error *error)
{
    if (!rsp_is_stop(reply))
        return rsp_fail_reply(error, request->text, reply);
    client->nonstop.halt.size = 0;
    return rsp_add_text(&client->nonstop.halt, reply.text) || rsp_fail_no_memory(error);
}

/* `?` gives the stop of some thread, which the stub selects. */
static void plan_halt(struct rsp_client *client, struct rsp_batch *batch)
{
    struct rsp_request *request = rsp_batch_add(batch, take_halt, NULL, "?");
    if (request)
        request->expects_stop = request->is_laborious = true;
    plan_auxv(client, batch);
}

static bool halt_all(struct rsp_client *client, struct rsp_error *error)
{
    rsp_exchange_note_stop(&client->exchange);
    return rsp_run_batch(client, plan_halt, error);
}

/* `?` has selected the thread that it names, which as a rule is the same. */
static bool select_thread_of(struct rsp_client *client, const char *stop, struct rsp_error *error)
{
    const struct buffer *halt = &client->nonstop.halt;
    int64_t thread = rsp_read_stop(client, stop).thread;
    char request[COMMAND_SIZE];
    struct rsp_packet reply;
    snprintf(request, sizeof request, "Hg%s", rsp_spell_thread(client, thread).text);
    return (halt->size > 0 && rsp_read_stop(client, halt->data).thread == thread) ||
           rsp_ask(client, request, &reply, error);
}

bool rsp_nonstop_await_notice(struct rsp_client *client, struct rsp_deadline *deadline,
                              struct rsp_error *error)
{
    struct rsp_wire *wire = &client->exchange.wire;
    deadline->ends_at_notice = true;
    while (!wire->notified) {
        struct rsp_packet stray;
        enum rsp_outcome outcome = rsp_wire_receive(wire, deadline, &stray, error);
        if (outcome == RSP_FAILED || outcome == RSP_QUIET)
            return outcome == RSP_QUIET;
        client->exchange.out_of_step = true;
    }
    return true;
}

/* Halting ends a step that waits in a system call. If `?` did that, the stub would keep the trap
 * for a later run, where it would pass for the program's own. */
static bool settle_step(struct rsp_client *client, struct rsp_error *error)
{
    struct rsp_wire *wire = &client->exchange.wire;
    int64_t thread = client->nonstop.stepped_thread;
    if (!collect(client, error))
        return false;
    if (rsp_backlog_has_thread(client, thread))
        return true;
    char request[COMMAND_SIZE];
    struct rsp_packet reply;
    snprintf(request, sizeof request, "vCont;t:%s", rsp_spell_thread(client, thread).text);
    if (!rsp_ask(client, request, &reply, error))
        return false;
    struct rsp_deadline deadline = rsp_deadline_in(wire, DUE_SECONDS, DUE_SECONDS);
    for (bool waits = rsp_is_ok(reply); waits && !rsp_backlog_has_thread(client, thread);) {
        if (!rsp_nonstop_await_notice(client, &deadline, error))
            return false;
        waits = wire->notified;
        if (!collect(client, error))
            return false;
    }
    return true;
}

static bool run_to_due_stop(struct rsp_client *client, const char *command, struct rsp_error *error)
{
    if (!start(client, command, error))
        return false;
    struct rsp_deadline deadline =
        rsp_deadline_in(&client->exchange.wire, DUE_SECONDS, DUE_SECONDS);
    return rsp_nonstop_await_notice(client, &deadline, error) && enter_all_stop(client, error);
}

bool rsp_nonstop_run_alone(struct rsp_client *client, int64_t thread, struct rsp_error *error)
{
    char command[COMMAND_SIZE];
    snprintf(command, sizeof command, "vCont;c:%s", rsp_spell_thread(client, thread).text);
    bool has_run = run_to_due_stop(client, command, error);
    rsp_backlog_strike(client, NULL);
    return has_run;
}

/* The stub keeps an exec that meets `?` for the next run, and its SIGSTOP for the run after that,
 * or for the program if we detach. Both come ahead of any instruction. */
static bool bring_up_exec(struct rsp_client *client, struct rsp_error *error)
{
    client->nonstop.backlog.size = 0; /* those threads are gone */
    client->nonstop.owes_sigstop = true;
    for (int run = 0; run < 2; run++)
        if (!run_to_due_stop(client, "vCont;c", error))
            return false;
    return halt_all(client, error);
}

/* Leaves every thread halted, and the stops that are worth telling in the backlog. */
static bool gather_stops(struct rsp_client *client, struct rsp_error *error)
{
    struct rsp_nonstop *nonstop = &client->nonstop;
    char *last = NULL;
    nonstop->halt.size = 0;
    if ((nonstop->stepped_thread && !settle_step(client, error)) || !enter_all_stop(client, error))
        return false;
    enum rsp_urgency urgency = rsp_backlog_choose(client, &last);
    if (urgency < RSP_HELD_EXEC)
        return halt_all(client, error) &&
               (!nonstop->is_new_program || bring_up_exec(client, error));
    /* No other thread is left. */
    nonstop->backlog.size = strlen(last) + 1;
    memmove(nonstop->backlog.data, last, nonstop->backlog.size);
    if (urgency == RSP_HELD_EXIT)
        return true;
    /* The stub would read the vector through the thread that was last chosen, which may be gone. */
    if (!select_thread_of(client, nonstop->backlog.data, error) ||
        !rsp_run_batch(client, plan_auxv, error))
        return false;
    /* Without address randomisation, this exec may have met the last halt unseen. */
    nonstop->owes_sigstop |= !nonstop->is_new_program;
    return true;
}

static bool end_run(struct rsp_client *client, struct rsp_error *error)
{
    char *chosen = NULL;
    client->run.running = false;
    if (!gather_stops(client, error))
        return false;
    enum rsp_urgency urgency = rsp_backlog_choose(client, &chosen);
    if (chosen && urgency != RSP_HELD_EXIT && !select_thread_of(client, chosen, error))
        return false;
    /* A signal that meets the stub's attach in any thread leaves its SIGSTOP behind. */
    bool is_stubs = false;
    if (chosen && urgency != RSP_HELD_EXIT && rsp_read_stop(client, chosen).signal == RSP_SIGSTOP &&
        !rsp_is_stubs_signal(client, RSP_SIGSTOP, &is_stubs, error))
        return false;
    char *text = chosen ? chosen : client->nonstop.halt.data;
    struct rsp_packet reply = {text, strlen(text)};
    if (is_stubs || (!chosen && !rsp_is_exit(reply))) /* `?` repeats some earlier stop */
        rsp_change_signal(reply, client->run.interrupted ? RSP_SIGINT : 0);
    client->run.is_errand =
        client->nonstop.has_run_errand && urgency == RSP_HELD_NO_SIGNAL && !client->run.interrupted;
    bool taken = rsp_take_stop(client, reply, error);
    rsp_backlog_strike(client, chosen);
    return taken;
}

bool rsp_nonstop_launch(struct rsp_client *client, const char *command, struct rsp_error *error)
{
    struct rsp_nonstop *nonstop = &client->nonstop;
    nonstop->is_due = nonstop->has_run_errand = nonstop->was_notified = false;
    nonstop->stepped_thread = thread_of_step(client, command);
    if ((nonstop->backlog.size ? launch_around_backlog : start)(client, command, error))
        return true;
    /* The command may have got through, and the caller takes the target to be halted. */
    struct rsp_error ignored;
    if (enter_all_stop(client, &ignored))
        halt_all(client, &ignored);
    rsp_backlog_strike(client, NULL);
    rsp_forget_stop(client);
    return false;
}

static void plan_turns(struct rsp_client *client, struct rsp_batch *batch)
{
    (void)client;
    for (int i = 0; i < TURNS_PER_BATCH; i++) /* in two kinds, since equal replies need a seal */
        rsp_batch_add(batch, rsp_take_anything, NULL, "%s", i % 2 ? SPACER : "vCont?");
}

bool rsp_nonstop_draw_out(struct rsp_client *client, size_t threads, struct rsp_error *error)
{
    bool going = true;
    client->run.running = false; /* in this mode the stub takes requests all the same */
    for (size_t turns = 0; going && turns <= 2 * threads && !client->exchange.wire.notified;
         turns += TURNS_PER_BATCH)
        going = rsp_run_batch(client, plan_turns, error);
    client->run.running = true;
    return going;
}

bool rsp_nonstop_await(struct rsp_client *client, double seconds, struct rsp_error *error)
{
    struct rsp_wire *wire = &client->exchange.wire;
    struct rsp_deadline deadline = rsp_deadline_in(wire, seconds, seconds);
    if (client->run.interrupted || client->nonstop.is_due)
        return end_run(client, error);
    return rsp_nonstop_await_notice(client, &deadline, error) &&
           (!wire->notified || end_run(client, error));
}
