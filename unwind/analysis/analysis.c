#include "unwind/analysis/analysis.h"

#include "unwind/analysis/callers.h"
#include "unwind/analysis/paths.h"
#include "unwind/analysis/routine.h"
#include "unwind/analysis/starts.h"
#include "unwind/scan.h"
#include "unwind/tables/tables.h"

enum { SCAN_WORDS = 1024, NEAR = 32 << 10, TRIED_LIMIT = 24, SECONDING_LIMIT = 3 };

/* Where a row comes from. These know nothing of each other. */
enum witness { WITNESS_TABLE, WITNESS_WAY_IN, WITNESS_WAY_OUT, WITNESS_COUNT };

/* One frame's analysis. Rows are put to the judge one after another, and the best is kept. */
struct inquiry {
    struct attempt *attempt;
    const struct position *callee;
    struct code code;
    struct paths paths;

    struct ruling best;
    struct position *caller;
    bool is_feeble; /* a guess whose call leads only perhaps to this function */
    bool is_over;
    bool has_failed; /* a believable row has */

    /* The first believable row of each witness whose address was rejected. */
    struct rejection {
        bool exists;
        uint64_t pc, sp;
    } rejected[WITNESS_COUNT];
    struct row rejected_way_in;
    bool ways_in_differ;

    struct {
        uint64_t address;
        enum reach reach;
    } tried[TRIED_LIMIT]; /* the entries that calls have led to */
    size_t tried_count;
};

/* What a row gives for the stack at hand. */
struct outcome {
    struct position caller;
    struct ruling ruling;
    bool has_call;
    struct operation call;
};

static bool is_over(const struct inquiry *inquiry)
{
    return inquiry->is_over || inquiry->attempt->missed;
}

/* Whether the code is clear, and the fault lies with the stack or the function. */
static bool is_hopeless(const struct inquiry *inquiry)
{
    return inquiry->best.verdict == VERDICT_REFUTED && inquiry->best.basis == BASIS_SURE;
}

static bool is_lost(const struct inquiry *inquiry)
{
    return inquiry->best.objection == OBJECTION_LOST_RETURN;
}

static void keep(struct inquiry *inquiry, const struct outcome *outcome)
{
    struct ruling ruling = outcome->ruling, best = inquiry->best;
    bool is_better = ruling.verdict == VERDICT_REFUTED && best.verdict == VERDICT_REFUTED
                         ? ruling.basis > best.basis && !is_lost(inquiry)
                         : ruling.verdict > best.verdict ||
                               (ruling.verdict == best.verdict && inquiry->is_feeble);
    /* In a frame that was called, a sure row leaves nothing to guess at. */
    if (!is_better ||
        (ruling.verdict == VERDICT_GUESS && is_hopeless(inquiry) && !inquiry->callee->frame.exact))
        return;
    inquiry->best = ruling;
    inquiry->is_feeble = false;
    inquiry->is_over = ruling.verdict >= VERDICT_CONFIRMED;
    *inquiry->caller = outcome->caller;
}

static bool put(struct inquiry *inquiry, const struct row *row, enum basis basis,
                struct outcome *outcome)
{
    struct attempt *attempt = inquiry->attempt;
    outcome->ruling =
        judge_row(attempt, inquiry->callee, row, METHOD_ANALYSIS, basis, &outcome->caller);
    bool has_caller = ruling_gives_caller(outcome->ruling) && !attempt->missed;
    outcome->has_call =
        has_caller && analysis_call_before(attempt, &outcome->caller.frame, &outcome->call);
    return has_caller;
}

/* No other row is looked for, since one that fits a damaged stack by chance would hide that. */
static void conclude(struct inquiry *inquiry, const struct row *row)
{
    struct outcome outcome;
    put(inquiry, row, BASIS_SURE, &outcome);
    inquiry->best = outcome.ruling;
    *inquiry->caller = outcome.caller;
    inquiry->is_over = true;
}

/* A row on which two witnesses agree is as good as sure. */
static void note_refutation(struct inquiry *inquiry, const struct row *row, enum witness witness,
                            const struct outcome *outcome)
{
    const struct frame *caller = &outcome->caller.frame;
    struct ruling ruling = outcome->ruling;
    bool is_rejected = ruling_rejects_address(ruling);
    if (ruling.basis >= BASIS_LIKELY && (is_rejected || ruling.objection == OBJECTION_UNREADABLE)) {
        inquiry->has_failed = true;
        keep(inquiry, outcome);
    }
    for (enum witness other = 0; is_rejected && other < WITNESS_COUNT; other++) {
        if (other != witness && inquiry->rejected[other].exists &&
            inquiry->rejected[other].pc == caller->pc &&
            inquiry->rejected[other].sp == caller->sp) {
            conclude(inquiry, row);
            return;
        }
    }
    if (!is_rejected || ruling.basis < BASIS_LIKELY)
        return;
    if (inquiry->rejected[witness].exists) {
        inquiry->ways_in_differ |=
            witness == WITNESS_WAY_IN && inquiry->rejected[witness].sp != caller->sp;
        return;
    }
    inquiry->rejected[witness] = (struct rejection){true, caller->pc, caller->sp};
    if (witness == WITNESS_WAY_IN)
        row_copy(&inquiry->rejected_way_in, row);
}

static bool try_row(struct inquiry *inquiry, const struct row *row, enum witness witness,
                    enum basis basis, struct outcome *outcome)
{
    if (is_over(inquiry))
        return false;
    if (put(inquiry, row, basis, outcome))
        return true;
    if (outcome->ruling.verdict == VERDICT_OUTERMOST)
        keep(inquiry, outcome);
    else if (!inquiry->attempt->missed)
        note_refutation(inquiry, row, witness, outcome);
    return false;
}

static void take_row(struct inquiry *inquiry, const struct row *row, enum witness witness,
                     enum basis basis)
{
    struct outcome outcome;
    if (try_row(inquiry, row, witness, basis, &outcome))
        keep(inquiry, &outcome);
}

static bool calls(const struct outcome *outcome, uint64_t address)
{
    return outcome->has_call && outcome->call.main.flow == FLOW_CALL &&
           outcome->call.main.target == address;
}

/* A direct call's target is a true entry, even if that call is long over. */
static enum reach try_called_entry(struct inquiry *inquiry, const struct instruction *call)
{
    for (size_t i = 0; i < inquiry->tried_count; i++) {
        if (inquiry->tried[i].address == call->target)
            return inquiry->tried[i].reach;
    }
    if (inquiry->tried_count == TRIED_LIMIT || !code_contains(&inquiry->code, call->target))
        return REACH_PERHAPS;
    struct entry entry = entry_of_call(call);
    struct row row;
    struct outcome outcome;
    enum reach reach = paths_from_entry(&inquiry->paths, &entry, &row);
    inquiry->tried[inquiry->tried_count].address = call->target;
    inquiry->tried[inquiry->tried_count++].reach = reach;
    enum basis basis = reach >= REACH_BY_CALLS ? BASIS_LIKELY : BASIS_WEAK;
    if (reach < REACH_ASSUMED || !try_row(inquiry, &row, WITNESS_WAY_IN, basis, &outcome))
        return reach;
    /* A leaf would share the frame of the function before it, but one that has made a call cannot.
     */
    bool leads_back = calls(&outcome, call->target);
    if (reach == REACH_DIRECTLY ||
        (leads_back && (reach > REACH_ASSUMED || !inquiry->callee->frame.exact)))
        take_row(inquiry, &row, WITNESS_WAY_IN, BASIS_LIKELY);
    else if (leads_back || reach == REACH_BY_CALLS)
        take_row(inquiry, &row, WITNESS_WAY_IN, BASIS_WEAK);
    return reach;
}

/* For a row that may rest on a path that does not exist. The call before its return address may
 * lead to a better one. */
static void weigh_row(struct inquiry *inquiry, const struct row *row, enum witness witness,
                      enum basis basis)
{
    struct outcome outcome;
    if (!try_row(inquiry, row, witness, basis, &outcome))
        return;
    bool is_direct = outcome.has_call && outcome.call.main.flow == FLOW_CALL;
    bool is_ours = outcome.caller.frame.module == inquiry->callee->frame.module;
    enum reach reach = REACH_PERHAPS;
    uint64_t start;
    if (code_symbol(&inquiry->code, frame_lookup_address(&inquiry->callee->frame), &start) &&
        calls(&outcome, start) && !row_has_own_link(inquiry->attempt->arch, row))
        reach = REACH_BY_CALLS;
    else if (is_direct && is_ours)
        reach = try_called_entry(inquiry, &outcome.call.main);
    bool is_feeble = basis == BASIS_WEAK && is_direct && reach == REACH_PERHAPS;
    if (is_over(inquiry) || reach == REACH_NEVER ||
        (is_feeble && inquiry->best.verdict == VERDICT_GUESS))
        return;
    keep(inquiry, &outcome);
    inquiry->is_feeble |= is_feeble;
}

/* Asked before any other row gets its turn, since one may fit a damaged stack by chance. */
static void seek_second_witness(struct inquiry *inquiry)
{
    struct prologue_search search = prologues_before(&inquiry->code, &inquiry->callee->frame);
    struct entry entry;
    struct row row;
    struct outcome outcome;
    for (unsigned i = 0;
         i < SECONDING_LIMIT && !is_over(inquiry) && prologues_next(&search, &entry); i++) {
        if (paths_from_entry(&inquiry->paths, &entry, &row) >= REACH_ASSUMED)
            try_row(inquiry, &row, WITNESS_WAY_IN, BASIS_WEAK, &outcome);
    }
}

/* A routine with a link of its own, an out-of-line prologue as a rule, leaves more on the stack
 * than it found. So its way out tells its caller, but not the caller's stack pointer. */
static void try_exits(struct inquiry *inquiry, enum exit_kind worst)
{
    struct row row;
    enum exit_kind kind;
    while (!is_over(inquiry) &&
           (kind = paths_next_exit(&inquiry->paths, worst, &row)) != EXIT_NONE) {
        bool was_rejected = inquiry->rejected[WITNESS_WAY_OUT].exists;
        if (row_has_own_link(inquiry->attempt->arch, &row))
            weigh_row(inquiry, &row, WITNESS_WAY_OUT, BASIS_WEAK);
        else if (kind == EXIT_DIRECT)
            take_row(inquiry, &row, WITNESS_WAY_OUT, BASIS_SURE);
        else
            weigh_row(inquiry, &row, WITNESS_WAY_OUT,
                      kind == EXIT_BY_CALLS ? BASIS_LIKELY : BASIS_WEAK);
        if (!was_rejected && inquiry->rejected[WITNESS_WAY_OUT].exists)
            seek_second_witness(inquiry);
    }
}

/* This outweighs a guess, which can then only be a frame further up. */
static void note_loss(struct inquiry *inquiry, uint64_t start)
{
    inquiry->best = (struct ruling){
        .basis = BASIS_LIKELY, .objection = OBJECTION_LOST_RETURN, .subject = start};
}

/* Where calls push, a false path may leave arguments on the stack, but not past an epilogue. Gives
 * true if `row` is a weaker one, to be tried after the ways out. */
static bool try_symbol(struct inquiry *inquiry, enum effort effort, struct row *row)
{
    const struct arch *arch = inquiry->attempt->arch;
    uint64_t start;
    if (is_over(inquiry))
        return false;
    enum reach reach = paths_from_symbol(&inquiry->paths, &start, row);
    if (reach == REACH_DIRECTLY ||
        (reach == REACH_BY_CALLS &&
         (effort > EFFORT_CERTAIN || arch->link != NO_SLOT || row_is_at_entry(arch, row))))
        take_row(inquiry, row, WITNESS_WAY_IN, BASIS_SURE);
    if (reach == REACH_LOST && inquiry->best.verdict == VERDICT_REFUTED && !is_hopeless(inquiry))
        note_loss(inquiry, start);
    return reach == REACH_ASSUMED || reach == REACH_DOUBTFUL;
}

static enum reach try_entry(struct inquiry *inquiry, const struct entry *entry)
{
    struct row row;
    enum reach reach = paths_from_entry(&inquiry->paths, entry, &row);
    if (reach >= REACH_ASSUMED)
        weigh_row(inquiry, &row, WITNESS_WAY_IN,
                  reach >= REACH_BY_CALLS ? BASIS_LIKELY : BASIS_WEAK);
    return reach;
}

static void try_prologues(struct inquiry *inquiry)
{
    const struct frame *frame = &inquiry->callee->frame;
    struct entry entry = {.at.isa = frame->isa, .link = inquiry->attempt->arch->link};
    if (!is_over(inquiry) && tables_function_start(inquiry->attempt, frame, &entry.at.address))
        try_entry(inquiry, &entry);
    struct prologue_search search = prologues_before(&inquiry->code, frame);
    /* What lies before a prologue that leads here is another function, which only runs into ours.
     */
    while (!is_over(inquiry) && prologues_next(&search, &entry) &&
           (try_entry(inquiry, &entry) != REACH_LOST || search.pending_count > 0))
        continue;
}

static void try_return_address(struct inquiry *inquiry, uint64_t word, bool near)
{
    const struct arch *arch = inquiry->attempt->arch;
    if (arch->strip_return) /* to ask it of every word would open every library */
        word &= UINT64_MAX >> 16, word |= inquiry->callee->frame.pc & ~(UINT64_MAX >> 16);
    struct code_address at = arch_code_address(arch, word + arch->return_offset);
    struct operation call;
    if (code_contains(&inquiry->code, at.address - 1) &&
        code_call_before(&inquiry->code, at, &call) && call.main.flow == FLOW_CALL &&
        (inquiry->callee->frame.pc - call.main.target < NEAR) == near)
        try_called_entry(inquiry, &call.main);
}

static void try_link(struct inquiry *inquiry, bool near)
{
    uint64_t word;
    if (!is_over(inquiry) && inquiry->callee->frame.exact &&
        registers_get(inquiry->attempt, &inquiry->callee->registers, inquiry->attempt->arch->link,
                      &word))
        try_return_address(inquiry, word, near);
}

/* Return addresses on the stack, stale ones too, lead to entries. A far one may own a cold part. */
static void try_stack(struct inquiry *inquiry, bool near)
{
    struct attempt *attempt = inquiry->attempt;
    const struct arch *arch = attempt->arch;
    const struct frame *frame = &inquiry->callee->frame;
    uint64_t word;
    uint64_t bottom = frame->sp + (uint64_t)(arch->cfa_bias % 2 ? arch->cfa_bias : 0);
    for (size_t i = 0; frame->has_sp && i < SCAN_WORDS && !is_over(inquiry) &&
                       scan_word(attempt, bottom, i, &word);
         i++)
        try_return_address(inquiry, word, near);
}

/* Whether the stack goes on from a caller that is only supposed. */
static bool leads_on(struct attempt *attempt, const struct position *supposed)
{
    struct position next;
    struct ruling ruling = analysis_step(attempt, supposed, EFFORT_STARTS, NULL, &next);
    return ruling.verdict == VERDICT_CONFIRMED || ruling.objection == OBJECTION_LOST_RETURN;
}

/* With the return address lost, the call is known if only one of them fits the stack. */
static void try_callers(struct inquiry *inquiry)
{
    const struct arch *arch = inquiry->attempt->arch;
    const struct frame *frame = &inquiry->callee->frame;
    struct callers callers;
    struct row row;
    /* Where a call pushes its return address, that cannot be lost. */
    if (is_over(inquiry) || arch->link == NO_SLOT || !callers_find(&inquiry->code, frame, &callers))
        return;
    enum reach reach = paths_from_entry(&inquiry->paths, &callers.entry, &row);
    if (reach >= REACH_BY_CALLS && !is_lost(inquiry))
        weigh_row(inquiry, &row, WITNESS_WAY_IN, BASIS_LIKELY);
    if (reach != REACH_LOST)
        return;
    note_loss(inquiry, callers.entry.at.address);
    struct outcome outcome, only;
    size_t fitting = 0;
    for (size_t i = 0; callers.count <= CALLER_LIMIT && i < callers.count && fitting < 2; i++) {
        uint64_t back = (callers.returns[i].address | callers.returns[i].isa) - arch->return_offset;
        row_set(&row, (struct rule){.kind = RULE_REGISTER_PLUS,
                                    .slot = row.return_slot,
                                    .base = arch->pc,
                                    .offset = (int64_t)(back - frame->pc)});
        if (put(inquiry, &row, BASIS_WEAK, &outcome) &&
            (callers.count == 1 || leads_on(inquiry->attempt, &outcome.caller)) && fitting++ == 0)
            only = outcome;
    }
    if (fitting == 1)
        keep(inquiry, &only);
}

static void try_starts(struct inquiry *inquiry)
{
    try_link(inquiry, true);
    try_exits(inquiry, EXIT_JUMP);
    try_stack(inquiry, true);
    try_prologues(inquiry);
    try_link(inquiry, false);
    try_stack(inquiry, false);
}

/* A function that never returns has no way out to bear out its way in. Where calls push, room for
 * their arguments passes for a prologue, so the nearest way in is no better than the others. */
static void trust_way_in(struct inquiry *inquiry)
{
    if (inquiry->ways_in_differ && inquiry->attempt->arch->link == NO_SLOT)
        return;
    if (!is_over(inquiry) && !is_lost(inquiry) && inquiry->rejected[WITNESS_WAY_IN].exists &&
        inquiry->best.verdict == VERDICT_REFUTED && !is_hopeless(inquiry) &&
        routine_leaving(inquiry->attempt, &inquiry->callee->frame) >= LEAVES_ELSEWHERE)
        conclude(inquiry, &inquiry->rejected_way_in);
}

static void begin(struct inquiry *inquiry, struct attempt *attempt, const struct position *callee,
                  const struct frame *refuted, struct position *caller)
{
    inquiry->attempt = attempt;
    inquiry->callee = callee;
    inquiry->code = code_around(attempt, &callee->frame);
    paths_init(&inquiry->paths, attempt, callee);
    inquiry->best = (struct ruling){0};
    inquiry->caller = caller;
    inquiry->is_feeble = inquiry->is_over = inquiry->has_failed = inquiry->ways_in_differ = false;
    inquiry->tried_count = 0;
    for (size_t i = 0; i < WITNESS_COUNT; i++)
        inquiry->rejected[i].exists = false;
    if (refuted)
        inquiry->rejected[WITNESS_TABLE] = (struct rejection){true, refuted->pc, refuted->sp};
}

/* From the surest: a way out past no call, the way in from a symbol, ways out past calls, ways in
 * from supposed starts, and last the calls that a sweep finds. Jump tables are never read. */
struct ruling analysis_step(struct attempt *attempt, const struct position *callee,
                            enum effort effort, const struct frame *refuted,
                            struct position *caller)
{
    struct inquiry inquiry;
    struct row weaker;
    begin(&inquiry, attempt, callee, refuted, caller);
    if (callee->frame.exact)
        try_exits(&inquiry, EXIT_DIRECT);
    bool has_weaker = try_symbol(&inquiry, effort, &weaker);
    if (effort >= EFFORT_SOUND) {
        try_exits(&inquiry, EXIT_BY_CALLS);
        if (has_weaker)
            weigh_row(&inquiry, &weaker, WITNESS_WAY_IN, BASIS_LIKELY);
    }
    if (effort >= EFFORT_STARTS && !is_over(&inquiry) && !is_hopeless(&inquiry) &&
        !is_lost(&inquiry))
        try_starts(&inquiry);
    if (effort == EFFORT_ALL && !is_hopeless(&inquiry)) {
        try_callers(&inquiry);
        trust_way_in(&inquiry);
    }
    paths_free(&inquiry.paths);
    /* A guess may have stepped over what was rejected. */
    if (inquiry.best.verdict == VERDICT_GUESS && inquiry.has_failed)
        caller->is_beyond_gap = true;
    return inquiry.best;
}
