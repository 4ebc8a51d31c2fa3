#include "unwind/hidden_stack.h"

#include "unwind/analysis/callers.h"
#include "unwind/analysis/paths.h"
#include "unwind/follow.h"
#include "unwind/judge.h"
#include "unwind/ram.h"
#include "unwind/tables/tables.h"

enum { JUDGED_LIMIT = 4096, DEPTH_LIMIT = 48, LEAST_DEPTH = 2 };

struct hunt {
    struct attempt *attempt;
    const struct position *callee;
    struct position *best;
    unsigned best_depth, second_depth, judged;
};

/* The innermost frame that has a return address on the stack: the callee, or one of its callers. */
struct holder {
    struct position position;
    struct row row;
    bool is_caller;
};

static bool find_row(struct attempt *attempt, const struct position *position, struct row *row)
{
    enum method method;
    uint64_t start;
    struct paths paths;
    if (tables_find_row(attempt, &position->frame, row, &method))
        return true;
    paths_init(&paths, attempt, position);
    bool found = paths_from_symbol(&paths, &start, row) >= REACH_BY_CALLS ||
                 paths_next_exit(&paths, EXIT_BY_CALLS, row) != EXIT_NONE;
    paths_free(&paths);
    return found;
}

static void try_holder(struct hunt *hunt, const struct holder *holder)
{
    struct position next;
    if (hunt->judged++ >= JUDGED_LIMIT ||
        !ruling_gives_caller(judge_row(hunt->attempt, &holder->position, &holder->row, METHOD_SCAN,
                                       BASIS_SEARCH, &next)))
        return;
    struct backing backing = boundary_find_backing(hunt->attempt, &next, DEPTH_LIMIT);
    unsigned depth = backing.is_complete ? DEPTH_LIMIT : backing.callers;
    if (depth > hunt->best_depth) {
        hunt->second_depth = hunt->best_depth;
        hunt->best_depth = depth;
        *hunt->best = holder->is_caller ? holder->position : next;
    } else if (depth > hunt->second_depth) {
        hunt->second_depth = depth;
    }
}

/* `distance` is that of the return address from the holder's stack pointer. */
static void search_blocks(struct hunt *hunt, struct holder *holder, uint64_t distance,
                          struct ram_walk *walk)
{
    struct attempt *attempt = hunt->attempt;
    const struct arch *arch = attempt->arch;
    struct frame *frame = &holder->position.frame;
    uint8_t bytes[RAM_BLOCK];
    while (ram_next_block(attempt, walk)) {
        size_t size = (size_t)(walk->block.end - walk->block.start);
        if (!attempt_read(attempt, walk->block.start, bytes, size, MEMORY_STACK))
            continue;
        for (size_t at = -walk->block.start % arch->word_size;
             at + arch->word_size <= size && !attempt->missed; at += arch->word_size) {
            uint64_t word = bytes_to_uint(bytes + at, arch->word_size, arch->big_endian);
            if (word == 0 || !module_has_code_at(arch, frame->module, word))
                continue;
            frame->sp = arch_wrap(arch, walk->block.start + at - distance);
            frame->has_sp = true;
            registers_set(&holder->position.registers, arch->sp, frame->sp);
            try_holder(hunt, holder);
        }
    }
}

static void search(struct hunt *hunt, struct holder *holder)
{
    struct attempt *attempt = hunt->attempt;
    const struct arch *arch = attempt->arch;
    const struct row *row = &holder->row;
    const struct rule *back = row_find(row, row->return_slot);
    if (holder->position.frame.has_sp || row->cfa.base != arch->sp) {
        try_holder(hunt, holder);
    } else if (row->cfa.kind == RULE_REGISTER_PLUS && back && back->kind == RULE_AT_CFA) {
        uint64_t distance = (uint64_t)(row->cfa.offset + row->cfa_addend + back->offset), own_sp;
        struct ram_walk walk = {0};
        search_blocks(hunt, holder, distance, &walk);
        if (hunt->best_depth == DEPTH_LIMIT || attempt->missed ||
            !attempt_read_register(attempt, arch->registers[arch->sp].name, arch->word_size,
                                   &own_sp))
            return;
        ram_add_gap(attempt, own_sp, &walk);
        search_blocks(hunt, holder, distance, &walk);
    }
}

/* The callee's return address is in the hidden link, so each call of it is tried. */
static void search_from_call(struct hunt *hunt, const struct row *row, struct code_address site)
{
    struct attempt *attempt = hunt->attempt;
    const struct arch *arch = attempt->arch;
    struct position linked = *hunt->callee;
    struct holder holder = {.is_caller = true};
    registers_set(&linked.registers, arch->link, site.address | site.isa);
    if (!follow_row(attempt, &linked, row, METHOD_SCAN, &holder.position)) {
        uint64_t kept = arch->preserved;
        for (size_t i = 0; i < row->rule_count; i++)
            kept &= ~SLOT_BIT(row->rules[i].slot);
        holder.position = (struct position){
            .frame = {.pc = site.address, .module = linked.frame.module, .isa = site.isa},
            .registers = linked.registers};
        holder.position.frame.method = METHOD_SCAN;
        registers_keep(&holder.position.registers, kept);
        registers_set(&holder.position.registers, arch->pc, site.address);
    }
    if (find_row(attempt, &holder.position, &holder.row))
        search(hunt, &holder);
}

bool hidden_stack_find_caller(struct attempt *attempt, const struct position *callee,
                              struct position *caller)
{
    struct hunt hunt = {.attempt = attempt, .callee = callee, .best = caller};
    struct holder holder = {.position = *callee};
    struct code code = code_around(attempt, &callee->frame);
    struct callers callers;
    if (!frame_in_known_code(attempt, &callee->frame) || !find_row(attempt, callee, &holder.row))
        return false;
    const struct rule *back = row_find(&holder.row, holder.row.return_slot);
    if (back && back->kind != RULE_SAME) {
        search(&hunt, &holder);
    } else if (callers_find(&code, &callee->frame, &callers) && callers.count <= CALLER_LIMIT) {
        for (size_t i = 0; i < callers.count && !attempt->missed; i++)
            search_from_call(&hunt, &holder.row, callers.returns[i]);
    }
    if (hunt.best_depth < LEAST_DEPTH || hunt.best_depth == hunt.second_depth ||
        hunt.judged > JUDGED_LIMIT)
        return false;
    judge_mark(callee, VERDICT_GUESS, caller);
    return true;
}
