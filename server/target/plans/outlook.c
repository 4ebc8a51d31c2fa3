#include "server/target/plans/outlook.h"

enum { STRAIGHT_LIMIT = 24, VISIT_LIMIT = 1024 };

struct visit {
    struct code_address at;
    uint8_t state;
};

struct survey {
    struct code code;
    struct outlook *outlook;
    struct visit visits[VISIT_LIMIT];
    size_t count;
};

static enum flow run_straight(struct code *code, struct visit visit, uint64_t *written)
{
    struct operation operation;
    *written = 0;
    for (unsigned i = 0; i < STRAIGHT_LIMIT; i++) {
        code_decode(code, visit.at, visit.state, &operation);
        *written |= instruction_writes(&operation.main);
        if (operation.main.flow != FLOW_NEXT)
            return operation.main.conditional || operation.main.flow == FLOW_STOP
                       ? FLOW_NEXT
                       : operation.main.flow;
        visit.at.address += operation.size;
        visit.state = operation.main.next_state;
    }
    return FLOW_NEXT;
}

static bool is_helper(struct code *code, const struct instruction *call)
{
    uint64_t written;
    if (call->flow != FLOW_CALL || call->link == NO_SLOT || !code_is_in_file(code, call->target))
        return false;
    enum flow flow =
        run_straight(code, (struct visit){{call->target, call->target_isa}, 0}, &written);
    return flow != FLOW_NEXT && flow != FLOW_JUMP && !flow_is_call(flow) &&
           written & SLOT_BIT(call->link);
}

static void add_exit(struct outlook *outlook, struct code_address at)
{
    for (size_t i = 0; i < outlook->exit_count; i++) {
        if (outlook->exits[i].address == at.address)
            return;
    }
    if (outlook->exit_count < EXIT_LIMIT)
        outlook->exits[outlook->exit_count++] = at;
    else
        outlook->has_exits = false;
}

/* A breakpoint among conditional instructions may be skipped with them, so it waits for their end.
 */
static void reach(struct survey *survey, struct visit visit)
{
    struct outlook *outlook = survey->outlook;
    if (!visit.state && outlook->region_of(outlook->context, visit.at.address) != REGION_INSIDE) {
        add_exit(outlook, visit.at);
        return;
    }
    for (size_t i = 0; i < survey->count; i++) {
        if (survey->visits[i].at.address == visit.at.address)
            return;
    }
    if (survey->count < VISIT_LIMIT)
        survey->visits[survey->count++] = visit;
    else
        add_exit(outlook, visit.at);
}

static bool stays_inside(const struct outlook *outlook, const struct instruction *instruction)
{
    return instruction->flow == FLOW_NEXT ||
           (instruction->flow == FLOW_JUMP &&
            outlook->region_of(outlook->context, instruction->target) != REGION_OUTSIDE);
}

static void find_exits(struct survey *survey)
{
    struct outlook *outlook = survey->outlook;
    outlook->has_exits = true;
    for (size_t i = 0; i < survey->count && outlook->has_exits; i++) {
        struct visit visit = survey->visits[i];
        struct operation operation;
        code_decode(&survey->code, visit.at, visit.state, &operation);
        const struct instruction *main = &operation.main;
        bool is_plain = stays_inside(outlook, main);
        if (!is_plain && i == 0)
            outlook->has_exits = false;
        else if (!is_plain)
            add_exit(outlook, visit.at);
        else if (main->flow == FLOW_JUMP)
            reach(survey, (struct visit){{main->target, main->target_isa}, 0});
        if (main->flow == FLOW_NEXT || (main->conditional && (is_plain || visit.state)))
            reach(survey, (struct visit){{visit.at.address + operation.size, visit.at.isa},
                                         main->next_state});
    }
}

static uint8_t state_at_stop(struct attempt *attempt)
{
    const struct arch *arch = attempt->arch;
    const struct conditions *conditions = arch->decoder->conditions;
    uint64_t status;
    return conditions && attempt_read_register(attempt, arch_register_names(arch, conditions->slot),
                                               arch_register_size(arch, conditions->slot), &status)
               ? conditions->state(status)
               : 0;
}

void outlook_survey(struct attempt *attempt, void *context)
{
    struct outlook *outlook = context;
    struct visit here = {{outlook->frame.pc, outlook->frame.isa}, state_at_stop(attempt)};
    struct survey survey = {code_around(attempt, &outlook->frame), outlook, {here}, 1};
    struct operation operation;
    uint64_t written;
    outlook->follows_call = code_call_before(&survey.code, here.at, &operation);
    code_decode(&survey.code, here.at, here.state, &operation);
    outlook->flow = operation.main.flow;
    outlook->next = (struct code_address){here.at.address + operation.size, here.at.isa};
    outlook->target = operation.main.target;
    outlook->calls_helper = is_helper(&survey.code, &operation.main);
    outlook->straight_to = run_straight(&survey.code, here, &written);
    outlook->has_exits = false;
    outlook->exit_count = 0;
    if (outlook->region_of)
        find_exits(&survey);
}

void outlook_check_sequel(struct attempt *attempt, void *context)
{
    enum { REACH = 4096 };
    struct sequel *sequel = context;
    struct code code = code_around(attempt, &sequel->frame);
    struct code_address at = {.isa = sequel->frame.isa};
    uint64_t end = sequel->frame.pc;
    struct operation operation;
    sequel->is_data = false;
    if (!code_is_in_file(&code, end) || !code_symbol(&code, end - 1, &at.address))
        return;
    for (at.address = end - at.address > REACH ? end - REACH : at.address; at.address < end;
         at.address += operation.size) {
        code_decode(&code, at, 0, &operation);
        for (uint8_t i = 0; i < operation.main.effect_count; i++) {
            const struct effect *load = &operation.main.effects[i];
            sequel->is_data |= load->kind == EFFECT_LOAD && load->a == NO_SLOT &&
                               load->b == NO_SLOT &&
                               arch_wrap(attempt->arch, (uint64_t)load->constant) == end;
        }
    }
}
