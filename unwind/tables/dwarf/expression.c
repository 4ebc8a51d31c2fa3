#include "unwind/tables/dwarf/expression.h"

#include "unwind/cursor.h"

#include <dwarf.h>

/* Both kinds of failure stick, so an operation may run to its end on zeros. */
struct machine {
    const struct expression_host *host;
    const uint64_t *cfa;
    struct cursor code; /* it fails if the expression is invalid */
    bool lacks;         /* a value; that ends with the piece at hand */
    struct operand_type generic;
    size_t depth;
    struct operand stack[EXPRESSION_STACK_LIMIT];
};

static bool is_running(const struct machine *machine)
{
    return !machine->lacks && !machine->code.failed;
}

static struct operand word(const struct machine *machine, uint64_t bits)
{
    return (struct operand){bits, machine->generic};
}

static struct operand invalid(struct machine *machine)
{
    machine->code.failed = true;
    return word(machine, 0);
}

static void push(struct machine *machine, struct operand operand)
{
    operand.bits = low_bytes(operand.bits, operand.type.size);
    if (machine->depth == EXPRESSION_STACK_LIMIT)
        invalid(machine);
    else
        machine->stack[machine->depth++] = operand;
}

static struct operand pop(struct machine *machine)
{
    return machine->depth ? machine->stack[--machine->depth] : invalid(machine);
}

static struct operand peek(struct machine *machine, size_t below_top)
{
    return below_top < machine->depth ? machine->stack[machine->depth - 1 - below_top]
                                      : invalid(machine);
}

static struct operand ask_as(struct machine *machine, enum need need, uint64_t subject,
                             struct operand_type type)
{
    const struct expression_host *host = machine->host;
    struct operand answer = {.type = type};
    if (!host->ask)
        return invalid(machine);
    if (is_running(machine) && host->ask(host->context, need, subject, &answer))
        return answer;
    machine->lacks = true;
    return word(machine, 0);
}

static struct operand ask(struct machine *machine, enum need need, uint64_t subject)
{
    return ask_as(machine, need, subject, machine->generic);
}

static struct operand_type read_type(struct machine *machine, struct cursor *code)
{
    uint64_t offset = cursor_uleb(code);
    return offset ? ask(machine, NEED_TYPE, offset).type : machine->generic;
}

static struct operand read_register(struct machine *machine, uint64_t column, bool has_offset)
{
    const struct expression_host *host = machine->host;
    uint64_t offset = has_offset ? (uint64_t)cursor_sleb(&machine->code) : 0;
    uint64_t value = 0;
    if (is_running(machine) && !host->read_register(host->context, column, &value))
        machine->lacks = true;
    return word(machine, value + offset);
}

/* The address space that the xderef operators name is dropped: a target has only one. */
static struct operand dereference(struct machine *machine, size_t size, struct operand_type type,
                                  bool has_space)
{
    const struct expression_host *host = machine->host;
    struct operand value = {.type = type};
    uint64_t address = pop(machine).bits;
    if (has_space)
        pop(machine);
    if (is_running(machine) && (size == 0 || size > type.size ||
                                !host->read_memory(host->context, address, size, &value.bits)))
        machine->lacks = true;
    return value;
}

/* Moves the top value down to be the last of `count`. */
static void rotate(struct machine *machine, size_t count)
{
    if (machine->depth < count) {
        invalid(machine);
        return;
    }
    struct operand *values = &machine->stack[machine->depth - count];
    struct operand top = values[count - 1];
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

static struct operand unary(struct machine *machine, uint8_t opcode)
{
    struct operand operand = pop(machine);
    machine->lacks |= !operand_unary(opcode, &operand);
    return operand;
}

static struct operand binary(struct machine *machine, uint8_t opcode, struct operand right)
{
    struct operand result;
    machine->lacks |= !operand_binary(opcode, pop(machine), right, machine->generic, &result);
    return result;
}

/* DW_OP_const1u to DW_OP_const8s: each size in turn, first unsigned and then signed. */
static uint64_t read_constant(struct machine *machine, uint8_t opcode)
{
    unsigned rank = opcode - (unsigned)DW_OP_const1u;
    size_t size = (size_t)1 << rank / 2;
    return rank % 2 ? (uint64_t)cursor_int(&machine->code, size)
                    : cursor_uint(&machine->code, size);
}

static bool is_thread_local(uint8_t opcode)
{
    return opcode == DW_OP_form_tls_address || opcode == DW_OP_GNU_push_tls_address;
}

/* Old compilers give a thread-local offset as if it were an address. */
static struct operand relocate(struct machine *machine, uint64_t address)
{
    struct cursor ahead = machine->code;
    if (!machine->host->ask)
        return word(machine, address + machine->host->bias);
    return is_thread_local(cursor_u8(&ahead)) ? word(machine, address)
                                              : ask(machine, NEED_ADDRESS, address);
}

static bool read_register_name(struct cursor *code, uint8_t opcode, uint64_t *column)
{
    *column = opcode == DW_OP_regx ? cursor_uleb(code) : opcode - (unsigned)DW_OP_reg0;
    return opcode == DW_OP_regx || (opcode >= DW_OP_reg0 && opcode <= DW_OP_reg31);
}

/* Compilers ask only for a register. */
static struct operand read_entry_value(struct machine *machine)
{
    struct cursor block = cursor_take(&machine->code, cursor_uleb(&machine->code));
    struct operand_type type = machine->generic;
    uint8_t opcode = cursor_u8(&block);
    uint64_t column;
    if (opcode == DW_OP_regval_type || opcode == DW_OP_GNU_regval_type) {
        column = cursor_uleb(&block);
        type = read_type(machine, &block);
    } else {
        machine->lacks |= !read_register_name(&block, opcode, &column);
    }
    machine->lacks |= block.failed || cursor_left(&block);
    return ask_as(machine, NEED_ENTRY_REGISTER, column, type);
}

static struct operand read_typed_constant(struct machine *machine)
{
    struct operand constant = {.type = read_type(machine, &machine->code)};
    struct cursor bytes = cursor_take(&machine->code, cursor_u8(&machine->code));
    machine->lacks |= cursor_left(&bytes) != constant.type.size;
    constant.bits = cursor_uint(&bytes, constant.type.size);
    return constant;
}

static struct operand convert(struct machine *machine, bool keeps_bits)
{
    struct operand operand = pop(machine);
    struct operand_type type = read_type(machine, &machine->code);
    machine->lacks |=
        keeps_bits ? operand.type.size != type.size : !operand_convert(&operand, type);
    operand.type = type;
    return operand;
}

/* The operators that call frame information may not use. */
static struct operand compute_for_variable(struct machine *machine, uint8_t opcode)
{
    struct cursor *code = &machine->code;
    uint64_t first;
    switch (opcode) {
    case DW_OP_fbreg:
        first = (uint64_t)cursor_sleb(code);
        return word(machine, ask(machine, NEED_FRAME_BASE, 0).bits + first);
    case DW_OP_addrx:
    case DW_OP_GNU_addr_index:
        return relocate(machine, ask(machine, NEED_TABLE_ENTRY, cursor_uleb(code)).bits);
    case DW_OP_constx:
    case DW_OP_GNU_const_index:
        return ask(machine, NEED_TABLE_ENTRY, cursor_uleb(code));
    case DW_OP_entry_value:
    case DW_OP_GNU_entry_value:
        return read_entry_value(machine);
    case DW_OP_GNU_parameter_ref:
        return ask(machine, NEED_ENTRY_PARAMETER, cursor_u32(code));
    case DW_OP_const_type:
    case DW_OP_GNU_const_type:
        return read_typed_constant(machine);
    case DW_OP_regval_type:
    case DW_OP_GNU_regval_type:
        first = cursor_uleb(code);
        return ask_as(machine, NEED_REGISTER, first, read_type(machine, code));
    case DW_OP_deref_type:
    case DW_OP_GNU_deref_type:
        first = cursor_u8(code);
        return dereference(machine, (size_t)first, read_type(machine, code), false);
    case DW_OP_convert:
    case DW_OP_GNU_convert:
        return convert(machine, false);
    case DW_OP_reinterpret:
    case DW_OP_GNU_reinterpret:
        return convert(machine, true);
    default:
        return is_thread_local(opcode) ? ask(machine, NEED_THREAD_LOCAL, pop(machine).bits)
                                       : invalid(machine);
    }
}

/* What an operator pushes, once it has taken its operands. */
static struct operand compute(struct machine *machine, uint8_t opcode)
{
    struct cursor *code = &machine->code;
    uint64_t column;
    if (opcode >= DW_OP_lit0 && opcode <= DW_OP_lit31)
        return word(machine, opcode - (unsigned)DW_OP_lit0);
    if (opcode >= DW_OP_const1u && opcode <= DW_OP_const8s)
        return word(machine, read_constant(machine, opcode));
    if (opcode >= DW_OP_breg0 && opcode <= DW_OP_breg31)
        return read_register(machine, opcode - (unsigned)DW_OP_breg0, true);
    /* Strictly a place and no value, but libgcc reads the register and tables rely on it. */
    if (read_register_name(code, opcode, &column))
        return read_register(machine, column, false);

    switch (opcode) {
    case DW_OP_addr:
        return relocate(machine, cursor_uint(code, machine->generic.size));
    case DW_OP_constu:
        return word(machine, cursor_uleb(code));
    case DW_OP_consts:
        return word(machine, (uint64_t)cursor_sleb(code));
    case DW_OP_bregx:
        return read_register(machine, cursor_uleb(code), true);
    case DW_OP_call_frame_cfa:
        return machine->cfa ? word(machine, *machine->cfa) : ask(machine, NEED_CFA, 0);
    case DW_OP_dup:
        return peek(machine, 0);
    case DW_OP_over:
        return peek(machine, 1);
    case DW_OP_pick:
        return peek(machine, cursor_u8(code));
    case DW_OP_deref:
    case DW_OP_xderef:
        return dereference(machine, machine->generic.size, machine->generic,
                           opcode == DW_OP_xderef);
    case DW_OP_deref_size:
    case DW_OP_xderef_size:
        return dereference(machine, cursor_u8(code), machine->generic, opcode == DW_OP_xderef_size);
    case DW_OP_abs:
    case DW_OP_neg:
    case DW_OP_not:
        return unary(machine, opcode);
    case DW_OP_plus_uconst:
        return binary(machine, DW_OP_plus,
                      (struct operand){cursor_uleb(code), peek(machine, 0).type});
    default:
        return opcode >= DW_OP_and && opcode <= DW_OP_ne ? binary(machine, opcode, pop(machine))
                                                         : compute_for_variable(machine, opcode);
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
        branch(machine, pop(machine).bits != 0);
        break;
    default:
        push(machine, compute(machine, opcode));
    }
}

/* The stack is too large to clear for every run. */
static void start(struct machine *machine, const struct expression_host *host, const uint8_t *code,
                  size_t size, const uint64_t *first)
{
    machine->host = host;
    machine->cfa = NULL;
    machine->code = cursor_over(code, size, host->big_endian);
    machine->lacks = false;
    machine->generic = (struct operand_type){OPERAND_GENERIC, host->word_size};
    machine->depth = 0;
    if (first)
        push(machine, word(machine, *first));
}

bool expression_evaluate(const struct expression_host *host, const uint8_t *code, size_t size,
                         const uint64_t *cfa, uint64_t *value)
{
    struct machine machine;
    start(&machine, host, code, size, cfa);
    machine.cfa = cfa;
    for (unsigned steps = 0; is_running(&machine) && cursor_left(&machine.code); steps++) {
        if (steps == EXPRESSION_STEP_LIMIT)
            return false;
        execute(&machine, cursor_u8(&machine.code));
    }
    *value = pop(&machine).bits;
    return is_running(&machine);
}

/* The operators that say what kind of piece this is. Gives false for any other. */
static bool describe_piece(struct machine *machine, uint8_t opcode, struct object_piece *piece)
{
    struct cursor *code = &machine->code;
    uint64_t column;
    if (read_register_name(code, opcode, &column)) {
        *piece = (struct object_piece){.kind = PIECE_REGISTER, .number = column};
    } else if (opcode == DW_OP_stack_value) {
        struct operand top = pop(machine);
        *piece =
            (struct object_piece){.kind = PIECE_NUMBER, .number = top.bits, .size = top.type.size};
    } else if (opcode == DW_OP_implicit_value) {
        *piece = (struct object_piece){.kind = PIECE_BYTES, .size = cursor_uleb(code)};
        piece->bytes = code->bytes + code->offset;
        cursor_skip(code, piece->size);
    } else if (opcode == DW_OP_implicit_pointer || opcode == DW_OP_GNU_implicit_pointer) {
        *piece = (struct object_piece){.kind = PIECE_POINTER,
                                       .number = cursor_uint(code, machine->host->offset_size)};
        piece->size = (uint64_t)cursor_sleb(code);
    } else if (opcode == DW_OP_GNU_uninit) {
        *piece = (struct object_piece){.kind = PIECE_ABSENT};
        machine->depth = 0;
    } else {
        return false;
    }
    return true;
}

static struct object_piece finish_piece(struct machine *machine, struct object_piece piece,
                                        uint64_t bit_count, uint64_t bit_offset)
{
    if (machine->lacks) {
        piece = (struct object_piece){.kind = PIECE_FAILED};
    } else if (piece.kind == PIECE_ABSENT && machine->depth) {
        struct operand top = pop(machine);
        piece =
            (struct object_piece){.kind = PIECE_MEMORY, .number = top.bits, .size = top.type.size};
    }
    piece.bit_count = bit_count;
    piece.bit_offset = bit_offset;
    machine->lacks = false;
    machine->depth = 0;
    return piece;
}

size_t expression_locate(const struct expression_host *host, const uint8_t *code, size_t size,
                         const uint64_t *first, struct object_piece pieces[OBJECT_PIECE_LIMIT])
{
    struct machine machine;
    struct object_piece piece = {0};
    size_t count = 0;
    bool is_open = true;
    start(&machine, host, code, size, first);
    for (unsigned steps = 0; cursor_left(&machine.code) && count < OBJECT_PIECE_LIMIT; steps++) {
        uint8_t opcode = cursor_u8(&machine.code);
        is_open = opcode != DW_OP_piece && opcode != DW_OP_bit_piece;
        if (steps == EXPRESSION_STEP_LIMIT)
            return 0;
        if (!is_open) {
            uint64_t length = cursor_uleb(&machine.code);
            uint64_t offset = opcode == DW_OP_piece ? 0 : cursor_uleb(&machine.code);
            if (length > UINT32_MAX || offset > UINT32_MAX)
                return 0;
            pieces[count++] =
                finish_piece(&machine, piece, opcode == DW_OP_piece ? 8 * length : length, offset);
            piece = (struct object_piece){0};
        } else if (piece.kind != PIECE_ABSENT && opcode != DW_OP_GNU_uninit) {
            return 0;
        } else if (!describe_piece(&machine, opcode, &piece)) {
            execute(&machine, opcode);
        }
    }
    if (machine.code.failed || (is_open && count > 0))
        return 0;
    if (is_open)
        pieces[count++] = finish_piece(&machine, piece, WHOLE_OBJECT, 0);
    return count;
}

bool expression_is_register(const uint8_t *code, size_t size, uint64_t *column)
{
    struct cursor cursor = cursor_over(code, size, false);
    return read_register_name(&cursor, cursor_u8(&cursor), column) && !cursor.failed &&
           !cursor_left(&cursor);
}

bool expression_is_entry_value(const uint8_t *code, size_t size, uint64_t *column)
{
    return size > 3 && (code[0] == DW_OP_entry_value || code[0] == DW_OP_GNU_entry_value) &&
           code[1] == size - 3 && expression_is_register(code + 2, size - 3, column) &&
           code[size - 1] == DW_OP_stack_value;
}

bool expression_mentions(const uint8_t *code, size_t size, uint8_t column)
{
    for (size_t i = 0; i + 1 < size; i++) {
        if (code[i] == DW_OP_bregx && code[i + 1] == column)
            return true;
    }
    return false;
}
