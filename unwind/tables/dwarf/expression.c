#include "unwind/tables/dwarf/expression.h"

#include "unwind/cursor.h"

#include <dwarf.h>

/* A failure sticks, so an operation may run to its end on zeros. */
struct machine {
    const struct expression_host *host;
    const uint64_t *cfa;
    struct cursor code;
    bool failed;
    size_t depth;
    uint64_t stack[EXPRESSION_STACK_LIMIT];
};

static bool is_running(const struct machine *machine)
{
    return !machine->failed && !machine->code.failed;
}

static uint64_t invalid(struct machine *machine)
{
    machine->failed = true;
    return 0;
}

static void push(struct machine *machine, uint64_t value)
{
    if (machine->depth == EXPRESSION_STACK_LIMIT)
        invalid(machine);
    else
        machine->stack[machine->depth++] = low_bytes(value, machine->host->word_size);
}

static uint64_t pop(struct machine *machine)
{
    return machine->depth ? machine->stack[--machine->depth] : invalid(machine);
}

static uint64_t peek(struct machine *machine, size_t below_top)
{
    return below_top < machine->depth ? machine->stack[machine->depth - 1 - below_top]
                                      : invalid(machine);
}

static int64_t as_signed(const struct machine *machine, uint64_t value)
{
    return sign_extend(value, machine->host->word_size * 8U);
}

static uint64_t read_register(struct machine *machine, uint64_t column, bool has_offset)
{
    const struct expression_host *host = machine->host;
    uint64_t offset = has_offset ? (uint64_t)cursor_sleb(&machine->code) : 0;
    uint64_t value = 0;
    if (is_running(machine) && !host->read_register(host->context, column, &value))
        machine->failed = true;
    return value + offset;
}

/* The address space that the xderef operators name is dropped: a target has only one. */
static uint64_t dereference(struct machine *machine, size_t size, bool has_space)
{
    const struct expression_host *host = machine->host;
    uint64_t address = pop(machine), value = 0;
    if (has_space)
        pop(machine);
    if (size == 0 || size > host->word_size)
        return invalid(machine);
    if (is_running(machine) && !host->read_memory(host->context, address, size, &value))
        machine->failed = true;
    return value;
}

/* Moves the top value down to be the last of `count`. */
static void rotate(struct machine *machine, size_t count)
{
    if (machine->depth < count) {
        invalid(machine);
        return;
    }
    uint64_t *values = &machine->stack[machine->depth - count];
    uint64_t top = values[count - 1];
    for (size_t i = count - 1; i > 0; i--)
        values[i] = values[i - 1];
    values[0] = top;
}

static void branch(struct machine *machine, bool taken)
{
    int64_t distance = cursor_int(&machine->code, 2);
    if (taken)
        cursor_seek(&machine->code, machine->code.offset + (uint64_t)distance);
}

static uint64_t divide(struct machine *machine, int64_t dividend, int64_t divisor)
{
    if (divisor == 0)
        return invalid(machine);
    return divisor == -1 ? -(uint64_t)dividend : (uint64_t)(dividend / divisor);
}

static uint64_t shift_right(uint64_t value, uint64_t count)
{
    return count < 64 ? value >> count : 0;
}

static uint64_t binary(struct machine *machine, uint8_t opcode)
{
    uint64_t right = pop(machine), left = pop(machine);
    int64_t signed_left = as_signed(machine, left), signed_right = as_signed(machine, right);
    switch (opcode) {
    case DW_OP_and:
        return left & right;
    case DW_OP_or:
        return left | right;
    case DW_OP_xor:
        return left ^ right;
    case DW_OP_plus:
        return left + right;
    case DW_OP_minus:
        return left - right;
    case DW_OP_mul:
        return left * right;
    case DW_OP_div:
        return divide(machine, signed_left, signed_right);
    case DW_OP_mod:
        return right ? left % right : invalid(machine);
    case DW_OP_shl:
        return right < 64 ? left << right : 0;
    case DW_OP_shr:
        return shift_right(left, right);
    case DW_OP_shra:
        return signed_left < 0 ? ~shift_right(~(uint64_t)signed_left, right)
                               : shift_right(left, right);
    case DW_OP_eq:
        return left == right;
    case DW_OP_ne:
        return left != right;
    case DW_OP_lt:
        return signed_left < signed_right;
    case DW_OP_le:
        return signed_left <= signed_right;
    case DW_OP_gt:
        return signed_left > signed_right;
    case DW_OP_ge:
        return signed_left >= signed_right;
    default:
        return invalid(machine);
    }
}

/* DW_OP_const1u to DW_OP_const8s: each size in turn, first unsigned and then signed. */
static uint64_t read_constant(struct machine *machine, uint8_t opcode)
{
    unsigned rank = opcode - (unsigned)DW_OP_const1u;
    size_t size = (size_t)1 << rank / 2;
    return rank % 2 ? (uint64_t)cursor_int(&machine->code, size)
                    : cursor_uint(&machine->code, size);
}

/* What an operator pushes, once it has taken its operands. */
static uint64_t compute(struct machine *machine, uint8_t opcode)
{
    const struct expression_host *host = machine->host;
    struct cursor *code = &machine->code;
    if (opcode >= DW_OP_lit0 && opcode <= DW_OP_lit31)
        return opcode - (unsigned)DW_OP_lit0;
    if (opcode >= DW_OP_const1u && opcode <= DW_OP_const8s)
        return read_constant(machine, opcode);
    if (opcode >= DW_OP_breg0 && opcode <= DW_OP_breg31)
        return read_register(machine, opcode - (unsigned)DW_OP_breg0, true);
    /* Strictly a place and no value, but libgcc reads the register and tables rely on it. */
    if (opcode >= DW_OP_reg0 && opcode <= DW_OP_reg31)
        return read_register(machine, opcode - (unsigned)DW_OP_reg0, false);

    switch (opcode) {
    case DW_OP_addr:
        return cursor_uint(code, host->word_size) + host->bias;
    case DW_OP_constu:
        return cursor_uleb(code);
    case DW_OP_consts:
        return (uint64_t)cursor_sleb(code);
    case DW_OP_regx:
    case DW_OP_bregx:
        return read_register(machine, cursor_uleb(code), opcode == DW_OP_bregx);
    case DW_OP_call_frame_cfa:
        return machine->cfa ? *machine->cfa : invalid(machine);
    case DW_OP_dup:
        return peek(machine, 0);
    case DW_OP_over:
        return peek(machine, 1);
    case DW_OP_pick:
        return peek(machine, cursor_u8(code));
    case DW_OP_deref:
    case DW_OP_xderef:
        return dereference(machine, host->word_size, opcode == DW_OP_xderef);
    case DW_OP_deref_size:
    case DW_OP_xderef_size:
        return dereference(machine, cursor_u8(code), opcode == DW_OP_xderef_size);
    case DW_OP_abs:
        return as_signed(machine, peek(machine, 0)) < 0 ? -pop(machine) : pop(machine);
    case DW_OP_neg:
        return -pop(machine);
    case DW_OP_not:
        return ~pop(machine);
    case DW_OP_plus_uconst:
        return pop(machine) + cursor_uleb(code);
    default:
        return binary(machine, opcode);
    }
}

static void execute(struct machine *machine, uint8_t opcode)
{
    switch (opcode) {
    case DW_OP_nop:
        break;
    case DW_OP_drop:
        pop(machine);
        break;
    case DW_OP_swap:
        rotate(machine, 2);
        break;
    case DW_OP_rot:
        rotate(machine, 3);
        break;
    case DW_OP_skip:
        branch(machine, true);
        break;
    case DW_OP_bra:
        branch(machine, pop(machine) != 0);
        break;
    default:
        push(machine, compute(machine, opcode));
    }
}

bool expression_evaluate(const struct expression_host *host, const uint8_t *code, size_t size,
                         const uint64_t *cfa, uint64_t *value)
{
    struct machine machine = {
        .host = host, .cfa = cfa, .code = cursor_over(code, size, host->big_endian)};
    if (cfa)
        push(&machine, *cfa);
    for (unsigned steps = 0; is_running(&machine) && cursor_left(&machine.code); steps++) {
        if (steps == EXPRESSION_STEP_LIMIT)
            return false;
        execute(&machine, cursor_u8(&machine.code));
    }
    *value = pop(&machine);
    return is_running(&machine);
}

bool expression_mentions(const uint8_t *code, size_t size, uint8_t column)
{
    for (size_t i = 0; i + 1 < size; i++) {
        if (code[i] == DW_OP_bregx && code[i + 1] == column)
            return true;
    }
    return false;
}
