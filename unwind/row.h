/* The one form of unwind rules. Every decoder turns an address into a row, and only the evaluator
 * touches registers and the stack. Registers are slots: indexes into the architecture's table. */
#ifndef UNWIND_ROW_H
#define UNWIND_ROW_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

enum { SLOT_LIMIT = 64, NO_SLOT = 0xff };

#define SLOT_BIT(slot) (UINT64_C(1) << (slot))

static inline uint64_t slot_bit_if_any(uint8_t slot)
{
    return slot < SLOT_LIMIT ? SLOT_BIT(slot) : 0;
}

enum rule_kind {
    RULE_UNDEFINED,
    RULE_SAME,
    RULE_CFA_PLUS,      /* CFA + offset */
    RULE_AT_CFA,        /* [CFA + offset] */
    RULE_REGISTER_PLUS, /* base + offset */
    RULE_AT_REGISTER,   /* [base + offset] */
    RULE_EXPRESSION,    /* the value of a DWARF expression */
    RULE_AT_EXPRESSION, /* the word at that value */
};

struct rule {
    uint8_t kind;
    uint8_t slot; /* the caller's register that this rule gives */
    uint8_t base; /* one of the callee's registers */
    uint32_t expression_size;
    union {
        int64_t offset;
        const uint8_t *expression; /* borrowed from the table */
    };
};

/* A register without a rule keeps its value if the ABI preserves it or if it is `return_slot`,
 * and is otherwise unknown. Without a rule, the caller's SP is the CFA less `arch->cfa_bias`. */
struct row {
    struct rule cfa;     /* RULE_REGISTER_PLUS, RULE_AT_REGISTER or RULE_EXPRESSION */
    int64_t cfa_addend;  /* added to that */
    uint8_t return_slot; /* an explicit RULE_UNDEFINED for it marks the outermost frame */
    bool interrupted;    /* the caller was stopped by a signal, so its pc is exact */
    bool partial;        /* the source does not tell of other registers, so they become unknown */
    uint8_t rule_count;
    struct rule rules[SLOT_LIMIT]; /* at most one for each slot, in any order */
};

/* Empties `row`, with CFA = `cfa_base` + `cfa_offset`. */
void row_init(struct row *row, uint8_t cfa_base, int64_t cfa_offset, uint8_t return_slot);

/* Adds or replaces the rule for `rule.slot`. NO_SLOT, a register that we do not track, is ignored.
 */
void row_set(struct row *row, struct rule rule);
void row_unset(struct row *row, uint8_t slot);
const struct rule *row_find(const struct row *row, uint8_t slot);

static inline bool row_leaves_link_in_place(const struct row *row)
{
    const struct rule *back = row_find(row, row->return_slot);
    return !back || back->kind == RULE_SAME;
}

static inline bool row_is_outermost(const struct row *row)
{
    const struct rule *back = row_find(row, row->return_slot);
    return back && back->kind == RULE_UNDEFINED;
}

/* The bytes of `row` that are in use; a copy of so many is a valid row for reading. */
static inline size_t row_size(const struct row *row)
{
    return offsetof(struct row, rules) + row->rule_count * sizeof(struct rule);
}

static inline void row_copy(struct row *to, const struct row *from)
{
    memcpy(to, from, row_size(from));
}

/* What a table says of an address. */
enum lookup { LOOKUP_FOUND, LOOKUP_NONE, LOOKUP_DAMAGED };

/* Filled on LOOKUP_DAMAGED. The strings are static. */
struct damage {
    const char *section; /* ".eh_frame" */
    uint64_t offset;     /* in that section */
    const char *problem; /* "unknown CFA instruction" */
};

#endif
