#include "unwind/evaluate.h"

#include "unwind/tables/dwarf/expression.h"

struct evaluation {
    struct attempt *attempt;
    const struct registers *callee;
    uint64_t bias;
    uint64_t cfa;
};

static bool read_column(void *context, uint64_t column, uint64_t *value)
{
    struct evaluation *evaluation = context;
    uint8_t slot = arch_slot_of_dwarf(evaluation->attempt->arch, column);
    return registers_get(evaluation->attempt, evaluation->callee, slot, value);
}

static bool read_memory(void *context, uint64_t address, size_t size, uint64_t *value)
{
    struct evaluation *evaluation = context;
    return attempt_load(evaluation->attempt, address, size, value);
}

static bool run_expression(struct evaluation *evaluation, const struct rule *rule,
                           const uint64_t *cfa, uint64_t *value)
{
    const struct arch *arch = evaluation->attempt->arch;
    struct expression_host host = {.context = evaluation,
                                   .read_register = read_column,
                                   .read_memory = read_memory,
                                   .bias = evaluation->bias,
                                   .word_size = arch->word_size,
                                   .big_endian = arch->big_endian};
    return expression_evaluate(&host, rule->expression, rule->expression_size, cfa, value);
}

static bool register_plus(struct evaluation *evaluation, const struct rule *rule, uint64_t *value)
{
    if (!registers_get(evaluation->attempt, evaluation->callee, rule->base, value))
        return false;
    *value += (uint64_t)rule->offset;
    return true;
}

static bool find_cfa(struct evaluation *evaluation, const struct row *row)
{
    struct attempt *attempt = evaluation->attempt;
    uint64_t value = 0;
    bool found = false;
    if (row->cfa.kind == RULE_REGISTER_PLUS)
        found = register_plus(evaluation, &row->cfa, &value);
    else if (row->cfa.kind == RULE_AT_REGISTER)
        found = register_plus(evaluation, &row->cfa, &value) &&
                attempt_load(attempt, value, attempt->arch->word_size, &value);
    else if (row->cfa.kind == RULE_EXPRESSION)
        found = run_expression(evaluation, &row->cfa, NULL, &value);
    evaluation->cfa = arch_wrap(attempt->arch, value + (uint64_t)row->cfa_addend);
    return found;
}

bool row_find_cfa(struct attempt *attempt, const struct row *row, uint64_t bias,
                  const struct registers *callee, uint64_t *cfa)
{
    struct evaluation evaluation = {.attempt = attempt, .callee = callee, .bias = bias};
    bool found = find_cfa(&evaluation, row);
    *cfa = evaluation.cfa;
    return found;
}

/* The value that the rule computes, or for the RULE_AT kinds, the address. */
static bool compute(struct evaluation *evaluation, const struct rule *rule, uint64_t *value)
{
    switch ((enum rule_kind)rule->kind) {
    case RULE_CFA_PLUS:
        *value = evaluation->cfa + (uint64_t)rule->offset;
        return true;
    case RULE_REGISTER_PLUS:
    case RULE_AT_REGISTER:
        return register_plus(evaluation, rule, value);
    case RULE_EXPRESSION:
    case RULE_AT_EXPRESSION:
        return run_expression(evaluation, rule, &evaluation->cfa, value);
    default:
        return false;
    }
}

/* A deferred register is read at the size of the slot that it ends up in. */
static bool is_plain_move(const struct arch *arch, const struct rule *rule)
{
    return rule->kind == RULE_REGISTER_PLUS && rule->offset == 0 &&
           rule->base < arch->register_count &&
           arch_register_size(arch, rule->base) == arch_register_size(arch, rule->slot);
}

/* False, with the register unknown, if the rule cannot be computed. */
static bool apply(struct evaluation *evaluation, const struct rule *rule, struct registers *caller)
{
    const struct arch *arch = evaluation->attempt->arch;
    uint64_t value;
    if (rule->kind == RULE_AT_CFA) { /* nearly all are */
        registers_set_saved(caller, rule->slot,
                            arch_wrap(arch, evaluation->cfa + (uint64_t)rule->offset));
        return true;
    }
    if (rule->kind == RULE_SAME || is_plain_move(arch, rule)) {
        registers_copy(caller, rule->slot, evaluation->callee,
                       rule->kind == RULE_SAME ? rule->slot : rule->base);
        return true;
    }
    if (!compute(evaluation, rule, &value)) {
        registers_keep(caller, ~SLOT_BIT(rule->slot));
        return false;
    }
    if (rule->kind == RULE_AT_REGISTER || rule->kind == RULE_AT_EXPRESSION)
        registers_set_saved(caller, rule->slot, arch_wrap(arch, value));
    else
        registers_set(caller, rule->slot, arch_wrap(arch, value));
    return true;
}

bool row_evaluate(struct attempt *attempt, const struct row *row, uint64_t bias,
                  const struct registers *callee, struct registers *caller,
                  uint64_t *return_address)
{
    const struct arch *arch = attempt->arch;
    struct evaluation evaluation = {.attempt = attempt, .callee = callee, .bias = bias};
    attempt->failure = FAILED_NOTHING;
    if (row->return_slot >= arch->register_count || !find_cfa(&evaluation, row))
        return false;

    /* Millicode that returns through another register leaves the link register to its caller. */
    uint64_t link = slot_bit_if_any(arch->link);
    uint64_t kept = row->partial ? arch->ambient : arch->preserved | link;
    kept = (kept | SLOT_BIT(row->return_slot)) & ~SLOT_BIT(arch->pc);
    caller->known = callee->known & kept;
    caller->in_memory = callee->in_memory & kept;
    caller->in_thread = callee->in_thread & kept;
    for (uint64_t slots = caller->known | caller->in_memory | caller->in_thread; slots;
         slots &= slots - 1)
        caller->values[__builtin_ctzll(slots)] = callee->values[__builtin_ctzll(slots)];
    registers_set(caller, arch->sp, arch_wrap(arch, evaluation.cfa - (uint64_t)arch->cfa_bias));
    for (size_t i = 0; i < row->rule_count; i++) {
        const struct rule *rule = &row->rules[i];
        attempt->failure = FAILED_NOTHING; /* another register's failure is not the cause */
        if (!apply(&evaluation, rule, caller) && rule->slot == row->return_slot)
            return false;
    }

    if (!registers_get(attempt, caller, row->return_slot, return_address))
        return false;
    /* The call overwrote it. To trust it further up would make the walk go round in a circle. */
    if (!row->interrupted)
        registers_keep(caller, arch->preserved | ~SLOT_BIT(row->return_slot));
    return true;
}
