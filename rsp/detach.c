/* Leaving a stub, so that its target runs on or stays halted and is otherwise as we found it. */
#include "rsp/backlog.h"
#include "rsp/file.h"
#include "rsp/session.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LAST_RUN_LIMIT = 16, LAST_FLOODS = 2, COMMAND_SIZE = 48 };

/* How long a program gets to die of its signal before we take it to have survived. */
static const double FATE_SECONDS = 0.5, HALT_SECONDS = 5;
/* How long lldb-server gets to take in its pending SIGSTOPs, before we have it send new ones. */
static const double SIGSTOP_SECONDS = 0.01;
/* How long a thread that has met a breakpoint gets to reach qemu-user's stub. */
static const double STRAGGLER_SECONDS = 0.05;

static bool is_halted(const struct rsp_run *run)
{
    return !run->running && run->stop.kind == RSP_STOPPED;
}

/* A second `D` would crash qemu-system. Where the first or its reply went astray, the machine may
 * still be halted, or be halted again by our acks. */
static bool ask_to_detach(struct rsp_client *client, const char *command, struct rsp_packet *reply,
                          struct rsp_error *error)
{
    struct rsp_exchange *exchange = &client->exchange;
    if (!client->quirks->detach_is_final)
        return rsp_ask(client, command, reply, error);
    struct rsp_request request = {.text = command};
    uint64_t stray_stops = exchange->stray_stops;
    bool answered = rsp_exchange_run(exchange, &request, 1, &client->last_reply, error) == RSP_DONE;
    if (!answered || exchange->stray_stops != stray_stops)
        rsp_wire_send_last_resume(&exchange->wire);
    *reply = request.reply;
    return answered;
}

static bool send_detach(struct rsp_client *client, struct rsp_error *error)
{
    /* The form of its ids tells whether the stub wants a process: qemu-system keeps to what an
     * earlier client agreed on. */
    char command[COMMAND_SIZE] = "D";
    if (client->threads.process)
        snprintf(command, sizeof command, "D;%" PRIx64, (uint64_t)client->threads.process);
    struct rsp_packet reply;
    if (!ask_to_detach(client, command, &reply, error))
        return false;
    if (reply.size == 0)
        return rsp_resume(client, false, 0, 0, error);
    rsp_forget_stop(client);
    return rsp_is_ok(reply) || rsp_fail_reply(error, command, reply);
}

static bool leave_machine(struct rsp_client *client, struct rsp_error *error)
{
    if (!rsp_end_physical_reads(client, error))
        return false;
    if (client->quirks->detach_is_final && client->exchange.wire.link.baud)
        return rsp_resume(client, false, 0, 0, error); /* a serial line never connects anew */
    if (client->quirks->stays_halted) {
        if (!rsp_resume(client, false, 0, 0, error))
            return false;
        client->run.running = false; /* this stub takes requests all the same */
    }
    return rsp_clusters_detach(client, error) && send_detach(client, error);
}

/* What a process has yet to get, or to show, before it can be left. */
struct parting {
    int64_t thread;
    int signal;
    bool may_hide_child; /* gdbserver keeps back a fork that meets a halt, breakpoints and all */
    bool owes_trap;      /* of a step of ours */
    bool hangs_up;       /* rather than send `D` */
};

/* gdbserver's `D` passes on the signal of each thread's last stop, but for SIGTRAP. */
static bool needs_run(struct rsp_client *client, const struct parting *parting)
{
    const struct rsp_stop *stop = &client->run.stop;
    if (parting->may_hide_child || client->run.may_owe_sigstop ||
        client->threads.signal_actions.size > 0 || rsp_backlog_has_trap(client))
        return true;
    if (parting->hangs_up)
        return parting->signal || client->nonstop.backlog.size > 0;
    if (!parting->signal)
        return false;
    return !client->quirks->detach_delivers || parting->thread != stop->thread ||
           parting->signal != stop->signal || parting->signal == RSP_SIGTRAP;
}

/* A program that survives its signal has to be halted again to be left. qemu-user cannot do that,
 * but a step into the handler ends by itself. */
static bool run_briefly(struct rsp_client *client, struct parting *parting, struct rsp_error *error)
{
    struct rsp_run *run = &client->run;
    bool stopped;
    struct rsp_stop stop;
    bool steps = client->quirks->traits.ignores_interrupt && client->exchange.stray_stops == 0 &&
                 !parting->owes_trap;
    double seconds = (rsp_signal_is_crash(parting->signal) && !run->passes_crashes) || steps
                         ? FATE_SECONDS
                     : run->may_owe_sigstop ? SIGSTOP_SECONDS
                                            : 0;
    run->may_owe_sigstop = false;
    size_t threads = 0;
    if ((parting->may_hide_child && !rsp_threads_read(client, &threads, error)) ||
        !rsp_resume(client, steps, parting->thread, parting->signal, error) ||
        (threads && !client->nonstop.is_due && !rsp_nonstop_draw_out(client, threads, error)) ||
        !rsp_poll(client, seconds, &stopped, &stop, error))
        return false;
    bool halts_harmlessly = client->nonstop.is_used || client->quirks->has_own_signals;
    if (!stopped && halts_harmlessly &&
        !(rsp_interrupt(client, error) && rsp_poll(client, HALT_SECONDS, &stopped, &stop, error)))
        return false;
    int interrupt = client->quirks->has_own_signals ? RSP_SIGSTOP : RSP_SIGINT;
    /* Another thread's stop may overtake the end of a step. */
    parting->owes_trap |= steps && (run->running || run->stop.thread != parting->thread);
    bool ends_step =
        (steps || parting->owes_trap) && !run->running && run->stop.signal == RSP_SIGTRAP;
    parting->owes_trap &= !ends_step;
    bool is_ours = ends_step || run->stop.may_be_late || run->stop.is_rewound ||
                   (run->interrupted && run->stop.signal == interrupt);
    parting->thread = run->stop.thread;
    parting->signal = is_ours ? 0 : run->stop.signal;
    parting->may_hide_child &= client->nonstop.was_notified || client->nonstop.is_due;
    return true;
}

/* qemu-user's threads all read the one socket. Those that see it closed go on unharmed, but one
 * that waits for an ack, or comes too late, keeps its SIGTRAP. */
static bool await_stragglers(struct rsp_client *client, bool owes_trap, struct rsp_error *error)
{
    struct rsp_exchange *exchange = &client->exchange;
    size_t count = 0;
    if ((client->run.has_had_points || owes_trap) && !rsp_threads_read(client, &count, error))
        return false;
    for (bool goes_on = count > 1; goes_on && !exchange->stray_exit[0];) {
        unsigned stray_stops = exchange->stray_stops;
        if (!rsp_exchange_idle(exchange, STRAGGLER_SECONDS, error))
            return false;
        for (int i = 0; i < LAST_FLOODS && exchange->stray_stops > 0; i++)
            rsp_wire_flood(&exchange->wire);
        if (!rsp_exchange_idle(exchange, 0, error))
            return false;
        goes_on = exchange->stray_stops != stray_stops;
    }
    return true;
}

/* Only the list of threads tells of their stops, and of their children. With those let go, the
 * stub need report no more. */
static bool settle_lldb_server(struct rsp_client *client, struct rsp_error *error)
{
    return !client->quirks->has_stop_info ||
           (rsp_threads_read(client, NULL, error) &&
            rsp_children_release(client, &(int64_t){0}, error) && rsp_make_offer(client, 0, error));
}

static bool has_lost_leader(struct rsp_client *client, bool *lost, struct rsp_error *error)
{
    char request[COMMAND_SIZE];
    struct rsp_packet reply;
    int64_t leader = client->threads.process;
    *lost = false;
    if (!client->quirks->loses_leader || !leader || client->run.stop.thread == leader ||
        rsp_threads_lists(&client->threads, leader))
        return true;
    snprintf(request, sizeof request, "T%s", rsp_spell_thread(client, leader).text);
    if (!rsp_ask(client, request, &reply, error))
        return false;
    *lost = rsp_is_error(reply);
    return true;
}

/* Otherwise gdbserver ends when we hang up, and kills a program that it has started. */
static bool outlasts_hang_up(struct rsp_client *client, bool *outlasts, struct rsp_error *error)
{
    struct rsp_file words = {0};
    bool read = rsp_file_read_own(client, "/proc/self/cmdline", &words, error);
    /* Without notes, even a new connection would ask for forks. */
    *outlasts = words.size > 0 && client->ledger.has_notes && !client->exchange.wire.link.baud;
    for (size_t at = 0; at < words.size; at += strlen((char *)words.bytes + at) + 1) {
        const char *word = (char *)words.bytes + at;
        if (strcmp(word, "--once") == 0 || strcmp(word, "stdio") == 0 || strcmp(word, "-") == 0)
            *outlasts = false;
    }
    free(words.bytes);
    return read;
}

/* With no client, gdbserver passes on every signal, but would hold a child for ever. Only a new
 * connection turns its reports of forks off. */
static bool leave_to_gdbserver(struct rsp_client *client, bool *must_return,
                               struct rsp_error *error)
{
    *must_return = rsp_children_are_watched(client);
    return *must_return ? rsp_ledger_close(client, error) : rsp_resume(client, false, 0, 0, error);
}

static bool leave_process(struct rsp_client *client, struct parting *parting, bool *must_return,
                          struct rsp_error *error)
{
    const struct rsp_run *run = &client->run;
    bool is_leaderless;
    client->run.may_owe_sigstop |= client->quirks->has_stop_info && !run->has_run;
    /* A handler may well raise another signal, so this repeats. */
    for (int runs = 0;; runs++) {
        if (!settle_lldb_server(client, error) || !has_lost_leader(client, &is_leaderless, error) ||
            (is_leaderless && !outlasts_hang_up(client, &parting->hangs_up, error)))
            return false;
        if (runs == LAST_RUN_LIMIT || !needs_run(client, parting))
            break;
        if (runs == 1) { /* or a program that handles many would never be at rest */
            client->run.passes_crashes = true;
            client->run.passes_signals = false;
        }
        if (!run_briefly(client, parting, error))
            return false;
        if (!is_halted(run))
            return true;
    }
    if (!rsp_children_release(client, &(int64_t){0}, error))
        return false;
    if (parting->hangs_up)
        return leave_to_gdbserver(client, must_return, error);
    /* After `D` it goes on reporting signals, and dies of SIGPIPE or loses one. */
    if (client->quirks->leaves_by_hang_up && !client->exchange.wire.link.baud)
        return await_stragglers(client, parting->owes_trap, error);
    /* A debugger's call ends with a fault that is not the program's. */
    if (!parting->signal && run->stop.signal == RSP_SIGSEGV &&
        !rsp_withhold_at_detach(client, RSP_SIGSEGV, error))
        return false;
    /* gdbserver was about to end, and crashes only after it has let the living threads go. */
    return send_detach(client, error) || (is_leaderless && error->kind == RSP_DISCONNECTED);
}

bool rsp_detach(struct rsp_client *client, int64_t thread, int signal, bool *must_return,
                struct rsp_error *error)
{
    struct parting parting = {.thread = thread,
                              .signal = signal,
                              .may_hide_child =
                                  client->nonstop.is_used && client->ledger.text.size > 0};
    *must_return = false;
    if (!rsp_check_stopped(client, error))
        return false;
    if (!is_halted(&client->run))
        return true;
    rsp_remove_doubted_points(client, &(struct rsp_error){0}); /* or it is left with a warning */
    return client->quirks->traits.is_process ? leave_process(client, &parting, must_return, error)
                                             : leave_machine(client, error);
}

bool rsp_leave_halted(struct rsp_client *client, struct rsp_error *error)
{
    rsp_remove_doubted_points(client, &(struct rsp_error){0});
    if (!rsp_end_physical_reads(client, error) ||
        !rsp_children_release(client, &(int64_t){0}, error) ||
        !rsp_nonstop_hand_over(client, error))
        return false;
    return !client->quirks->ends_at_hang_up || send_detach(client, error);
}
