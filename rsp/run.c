#include "rsp/run.h"

#include "rsp/session.h"
#include "rsp/text.h"

#include <stdio.h>
#include <string.h>

enum { COMMAND_SIZE = 64 };

static bool take_passing(struct rsp_client *client, const struct rsp_request *request,
                         struct rsp_packet reply, struct rsp_error *error)
{
    (void)request, (void)reply, (void)error; /* a refusal only means more stops */
    client->run.passes_signals = !(client->run.stepping && client->quirks->passes_in_steps);
    return true;
}

void rsp_plan_passing_signals(struct rsp_client *client, struct rsp_batch *batch)
{
    bool must_hear = client->run.stepping && client->quirks->passes_in_steps;
    if (must_hear && client->run.passes_signals)
        rsp_batch_add(batch, take_passing, NULL, "QPassSignals:");
    if (must_hear || client->run.passes_signals || !rsp_supports(client, "QPassSignals+"))
        return;
    char list[3 * RSP_LAST_SIGNAL + 1];
    size_t size = 0;
    /* The stub's own way to stop the target has to work. gdbserver would pass on even the SIGSTOP
     * that it has attached with. */
    int interrupt =
        client->quirks->has_own_signals || client->nonstop.is_used ? RSP_SIGSTOP : RSP_SIGINT;
    for (int signal = 1; signal <= RSP_LAST_SIGNAL; signal++)
        if (signal != interrupt && (client->run.passes_crashes || !rsp_signal_is_crash(signal)) &&
            rsp_signal_name(signal) && rsp_signal_for_stub(client, signal))
            size += (size_t)snprintf(list + size, sizeof list - size, ";%x",
                                     rsp_signal_for_stub(client, signal));
    if (size + sizeof "$QPassSignals#00" <= client->packet_size)
        rsp_batch_add(batch, take_passing, NULL, "QPassSignals:%s", list + 1);
}

static bool learn_vcont(struct rsp_client *client, struct rsp_error *error)
{
    if (client->quirks->has_vcont)
        client->run.vcont = RSP_VCONT_PRESENT;
    if (client->run.vcont != RSP_VCONT_UNKNOWN)
        return true;
    struct rsp_packet reply;
    if (!rsp_ask(client, "vCont?", &reply, error))
        return false;
    bool complete = true;
    for (const char *action = "cCsS"; *action; action++)
        complete = complete && rsp_lists(reply.text, action, 1);
    client->run.vcont = complete ? RSP_VCONT_PRESENT : RSP_VCONT_ABSENT;
    return true;
}

static bool choose_command(struct rsp_client *client, int signal, char command[COMMAND_SIZE],
                           struct rsp_error *error)
{
    const struct rsp_run *run = &client->run;
    char action[4] = {run->stepping ? 's' : 'c'};
    if (signal)
        snprintf(action, sizeof action, "%c%02x", run->stepping ? 'S' : 'C',
                 rsp_signal_for_stub(client, signal));
    /* qemu-user gives the signal to whichever thread reads the command, and refuses one that names
     * a thread that has slipped away meanwhile. */
    bool aims_signal = signal && !client->quirks->threads_share_link;
    bool names_thread = (run->stepping || aims_signal) && !client->threads.has_none;
    if (names_thread && !learn_vcont(client, error))
        return false;
    struct rsp_thread_text thread = rsp_spell_thread(client, run->thread);
    if (names_thread && run->vcont == RSP_VCONT_PRESENT) {
        snprintf(command, COMMAND_SIZE, "vCont;%s:%s%s", action, thread.text,
                 run->stepping && !client->quirks->steps_need_default ? "" : ";c");
        return true;
    }
    /* Hc stays in force, so it has to be undone for the next run of all threads. */
    if (names_thread || run->is_confined) {
        struct rsp_packet reply;
        snprintf(command, COMMAND_SIZE, "Hc%s", run->stepping ? thread.text : "0");
        if (!rsp_ask(client, command, &reply, error))
            return false;
        if (rsp_is_error(reply) && run->stepping)
            return rsp_fail_reply(error, command, reply);
        client->run.is_confined = run->stepping;
    }
    snprintf(command, COMMAND_SIZE, "%s%s", client->quirks->needs_vcont ? "vCont;" : "", action);
    return true;
}

/* lldb-server tells of one thread's stop, and drops the signals of others unless we name them. */
static bool add_signals_of_others(struct rsp_client *client, const char **command,
                                  struct rsp_error *error)
{
    const struct buffer *actions = &client->threads.signal_actions;
    if (!client->quirks->has_stop_info || client->run.stepping)
        return true;
    if (!rsp_threads_read(client, NULL, error))
        return false;
    if (actions->size == 0)
        return true;
    const char *own = strchr(*command, ';');
    size_t size = sizeof "vCont;c" + actions->size + strlen(*command);
    char *whole = arena_array(&client->this_stop, 1, size);
    if (!whole)
        return rsp_fail_no_memory(error);
    snprintf(whole, size, "vCont%s%s", (const char *)actions->data, own ? own : ";c");
    *command = whole;
    return true;
}

/* Other threads would pass the breakpoints that a vfork has lifted, so if possible they wait. */
static bool see_to_children(struct rsp_client *client, struct rsp_error *error)
{
    int64_t vforker;
    if (!rsp_children_release(client, &vforker, error))
        return false;
    return !vforker || !client->nonstop.is_used || !rsp_may_have_breakpoints(client) ||
           (rsp_nonstop_run_alone(client, vforker, error) &&
            rsp_children_release(client, &vforker, error));
}

/* From 8.1 on, QEMU reports no stop of a run that an answer began. So the answer asks it to stay
 * halted, as after Ctrl-C, and a resume of its own has to follow. */
static bool answers_apart(const struct rsp_client *client, const char *command)
{
    return client->pause.is_reticent && *command == 'F' && !strstr(command, ",C");
}

static bool answer_and_halt(struct rsp_client *client, const char *answer, struct rsp_packet *stop,
                            struct rsp_error *error)
{
    char text[COMMAND_SIZE];
    struct rsp_request request = {.text = text, .expects_stop = true};
    snprintf(text, sizeof text, "%.48s%s,C", answer, strchr(answer, ',') ? "" : ",0");
    arena_free(&client->last_reply);
    rsp_exchange_note_stop(&client->exchange);
    bool answered =
        rsp_exchange_run(&client->exchange, &request, 1, &client->last_reply, error) == RSP_DONE;
    *stop = request.reply;
    return answered && (rsp_is_stop(*stop) || rsp_fail_reply(error, text, *stop));
}

static bool prepare_run(struct rsp_client *client, int signal, char own[COMMAND_SIZE],
                        const char **command, struct rsp_error *error)
{
    if (client->relay.active || client->relay.awaits_file)
        return rsp_relay_prepare_run(client, command, error);
    *command = own;
    return rsp_run_batch(client, rsp_plan_passing_signals, error) &&
           choose_command(client, signal, own, error) &&
           add_signals_of_others(client, command, error);
}

static void note_run(struct rsp_client *client)
{
    const double patience = 5;
    struct rsp_run *run = &client->run;
    bool is_first = client->quirks->has_stop_info && !run->has_run;
    run->attach_sigstop = rsp_deadline_in(&client->exchange.wire, is_first ? patience : -1, 0);
    run->has_run |= !run->stepping;
    run->running = true;
}

/* The command travels alone: whatever followed it would be lost, or would pause qemu-system. */
bool rsp_resume(struct rsp_client *client, bool step, int64_t thread, int signal,
                struct rsp_error *error)
{
    char own[COMMAND_SIZE];
    const char *command;
    if (!rsp_check_stopped(client, error) || !rsp_end_physical_reads(client, error) ||
        !rsp_remove_doubted_points(client, error) || !rsp_nonstop_take_over(client, error))
        return false;
    client->run.stepping = step;
    client->run.thread = thread;
    if (!see_to_children(client, error) || !rsp_crowd_prepare_run(client, error))
        return false;
    bool prepared = prepare_run(client, signal, own, &command, error);
    struct rsp_packet stop;
    if (prepared && answers_apart(client, command))
        prepared = answer_and_halt(client, command, &stop, error) &&
                   prepare_run(client, signal, own, &command, error);
    if (!prepared ||
        !(client->nonstop.is_used ? rsp_nonstop_launch(client, command, error)
                                  : rsp_exchange_launch(&client->exchange, command, error)))
        return false;
    rsp_forget_stop(client);
    note_run(client);
    client->run.interrupted = client->pause.was_found = client->pause.has_fingerprint = false;
    return true;
}

bool rsp_interrupt(struct rsp_client *client, struct rsp_error *error)
{
    if (client->quirks->traits.ignores_interrupt)
        return rsp_fail(error, RSP_UNSUPPORTED, "%s ignores interrupts",
                        client->quirks->traits.name);
    if (!client->run.running || client->run.interrupted)
        return true;
    client->run.interrupted = true;
    return client->nonstop.is_used || rsp_wire_send_break(&client->exchange.wire, error);
}

void rsp_assume_stopped(struct rsp_client *client)
{
    client->run.running = false;
    client->exchange.out_of_step = true;
}

static bool poll_stopped(struct rsp_client *client, double seconds, bool *stopped,
                         struct rsp_stop *stop, struct rsp_error *error)
{
    char *exit_reply = client->exchange.stray_exit;
    if (!rsp_exchange_idle(&client->exchange, seconds, error))
        return false;
    if (!exit_reply[0])
        return true;
    *stopped = rsp_take_stop(client, (struct rsp_packet){exit_reply, strlen(exit_reply)}, error);
    *stop = client->run.stop;
    exit_reply[0] = '\0';
    return *stopped;
}

static bool take_stop(struct rsp_client *client, struct rsp_packet reply, struct rsp_error *error)
{
    struct rsp_run *run = &client->run;
    rsp_exchange_note_stop(&client->exchange);
    bool is_for_child = rsp_tells_of_child(reply.text);
    if (!rsp_take_stop(client, reply, error) || !rsp_children_note(client, reply.text, error))
        return false;
    if (!rsp_crowd_take_stop(client, error))
        return false;
    run->may_owe_sigstop |= client->quirks->has_stop_info &&
                            (is_for_child || !run->interrupted || run->stop.signal != RSP_SIGSTOP);
    bool is_of_attach = run->stop.signal == RSP_SIGSTOP && !run->interrupted &&
                        rsp_time_left(&client->exchange.wire, &run->attach_sigstop) > 0;
    run->is_errand = (is_for_child || is_of_attach) && !run->interrupted;
    if (is_for_child || is_of_attach)
        run->stop.signal = 0;
    /* The names come with each thread's own stop, which may be a fork too. */
    return run->stop.kind != RSP_STOPPED || !rsp_children_are_watched(client) ||
           rsp_threads_read(client, NULL, error);
}

/* lldb-server sends this error in place of the stop of a thread that has ended meanwhile. */
static bool is_nameless_stop(const struct rsp_client *client, struct rsp_packet packet)
{
    return client->quirks->has_stop_info && strcmp(packet.text, "E33") == 0;
}

static bool take_nameless_stop(struct rsp_client *client, struct rsp_error *error)
{
    struct rsp_run *run = &client->run;
    char reply[] = "T00";
    if (!rsp_take_stop(client, (struct rsp_packet){reply, strlen(reply)}, error))
        return false;
    run->is_nameless = run->may_owe_sigstop = true;
    run->is_errand = !run->interrupted;
    return rsp_ask_current_thread(client, &run->stop.thread, error) &&
           rsp_threads_read(client, NULL, error);
}

/* An interrupt that met the request was not heard, and this halt stands in for it. */
static bool refuse_file(struct rsp_client *client, struct rsp_error *error)
{
    struct rsp_run *run = &client->run;
    struct rsp_packet stop;
    if (!answers_apart(client, RSP_NO_SUCH_FILE))
        return rsp_wire_send(&client->exchange.wire, RSP_NO_SUCH_FILE, error);
    if (!answer_and_halt(client, RSP_NO_SUCH_FILE, &stop, error))
        return false;
    if (run->interrupted)
        return take_stop(client, stop, error);
    run->running = false;
    run->is_errand = true;
    return true;
}

static bool take_packet(struct rsp_client *client, struct rsp_packet packet,
                        struct rsp_error *error)
{
    struct rsp_run *run = &client->run;
    if (rsp_is_stop(packet))
        return take_stop(client, packet, error);
    if (is_nameless_stop(client, packet))
        return take_nameless_stop(client, error);
    if (packet.text[0] == 'F') /* semihosting */
        return rsp_relay_pass_file_request(client, packet) || refuse_file(client, error);
    if (rsp_crowd_excuses_packet(client) || rsp_is_ok(packet))
        return true;
    /* Anything else but a refusal leaves us unable to tell whether the target runs. */
    client->exchange.wire.broken = packet.size > 0 && !rsp_is_error(packet);
    run->running = false;
    return rsp_fail_reply(error, run->stepping ? "step" : "continue", packet);
}

static bool await_stop(struct rsp_client *client, double seconds, struct rsp_error *error)
{
    struct rsp_wire *wire = &client->exchange.wire;
    struct rsp_deadline deadline = rsp_deadline_in(wire, seconds, seconds);
    deadline.awaits_packet = client->run.interrupted;
    while (client->run.running) {
        struct rsp_packet packet;
        enum rsp_outcome outcome = rsp_wire_receive(wire, &deadline, &packet, error);
        if (outcome == RSP_QUIET || outcome == RSP_FAILED)
            return outcome == RSP_QUIET;
        if (outcome == RSP_GARBLED && wire->link.baud) { /* a console may share the line */
            wire->resends = 0;
            continue;
        }
        if (outcome == RSP_GARBLED) {
            wire->broken = true; /* nothing can tell us now whether the target runs */
            return rsp_fail(error, RSP_PROTOCOL, "a damaged packet came while the target ran");
        }
        if (!take_packet(client, packet, error))
            return false;
    }
    return true;
}

/* A program that forks all the time must not keep the caller, so one errand is run past the time.
 */
static bool await_news(struct rsp_client *client, double seconds, struct rsp_error *error)
{
    struct rsp_run *run = &client->run;
    struct rsp_deadline deadline = rsp_deadline_in(&client->exchange.wire, seconds, seconds);
    do {
        run->is_errand = false;
        if (!(client->nonstop.is_used ? rsp_nonstop_await : await_stop)(client, seconds, error) ||
            (run->is_errand && !rsp_resume(client, run->stepping, run->thread, 0, error)))
            return false;
        seconds = rsp_time_left(&client->exchange.wire, &deadline);
    } while (run->is_errand && seconds > 0);
    return true;
}

bool rsp_poll(struct rsp_client *client, double seconds, bool *stopped, struct rsp_stop *stop,
              struct rsp_error *error)
{
    *stopped = false;
    if (!client->run.running)
        return poll_stopped(client, seconds, stopped, stop, error);
    if (!await_news(client, seconds, error))
        return false;
    rsp_crowd_nudge(client);
    if (client->run.running)
        return true;
    if (client->run.stop.kind != RSP_STOPPED) /* its children outlive it */
        rsp_children_release(client, &(int64_t){0}, &(struct rsp_error){0});
    *stopped = rsp_complete_stop(client, stop, error);
    return *stopped;
}
