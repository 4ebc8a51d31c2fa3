/* The operations of ARM and Thumb as effects, whichever way they were encoded. */
#include "arch/arm/decode.h"

static bool fetch(struct span code, size_t offset, size_t size, bool big_endian, uint32_t *value)
{
    if (offset + size > code.size)
        return false;
    *value = (uint32_t)bytes_to_uint(code.bytes + offset, size, big_endian);
    return true;
}

bool arm_fetch(const struct arm_decoding *decoding, size_t offset, size_t size, uint32_t *value)
{
    return fetch(decoding->code, offset, size, arch_code_is_big_endian(decoding->arch), value);
}

bool arm_fetch_data(const struct arm_decoding *decoding, size_t offset, size_t size,
                    uint32_t *value)
{
    return fetch(decoding->code, offset, size, decoding->arch->big_endian, value);
}

bool arm_require(struct arm_decoding *decoding, bool is_valid)
{
    if (!is_valid)
        decoding->out->flow = FLOW_STOP;
    return is_valid;
}

void arm_clobber(struct arm_decoding *decoding, uint8_t number)
{
    if (arm_require(decoding, number != ARM_PC))
        emit_clobber(decoding->out, number);
}

struct arm_operand arm_register(const struct arm_decoding *decoding, uint8_t number)
{
    return number == ARM_PC
               ? (struct arm_operand){.known = true, .slot = NO_SLOT, .constant = decoding->pc}
               : (struct arm_operand){.known = true, .slot = number};
}

struct arm_operand arm_shifted(struct arm_decoding *decoding, uint8_t number, unsigned type,
                               unsigned count)
{
    if (type == 0 && count == 0)
        return arm_register(decoding, number);
    if (type > SHIFT_RIGHT_SIGNED || number == ARM_PC)
        return (struct arm_operand){.known = false};
    if (type == SHIFT_LEFT)
        emit_operation(decoding->out, EFFECT_SHIFT, SCRATCH_SLOT, number, NO_SLOT, count);
    return (struct arm_operand){.known = type == SHIFT_LEFT,
                                .slot = SCRATCH_SLOT,
                                .shifted = number,
                                .shift = (uint8_t)type,
                                .shift_count = (uint8_t)(count ? count : 32)};
}

static void tell_detail(struct instruction *out, enum detail_operation operation, uint8_t rd,
                        uint8_t rn, struct arm_operand operand)
{
    if (rn == ARM_PC || !(operand.known || operand.shift_count))
        return;
    emit_detail(out, operation, rd, rn, operand.shift_count ? operand.shifted : operand.slot,
                operand.constant);
    out->detail.shift = operand.shift;
    out->detail.shift_count = operand.shift_count;
}

static void add(struct instruction *out, uint8_t rd, struct arm_operand a, struct arm_operand b)
{
    if (a.slot == NO_SLOT)
        emit_add(out, rd, b.slot, a.constant + b.constant);
    else
        emit_operation(out, EFFECT_ADD, rd, a.slot, b.slot, a.constant + b.constant);
}

static void subtract(struct instruction *out, uint8_t rd, struct arm_operand a,
                     struct arm_operand b)
{
    emit_operation(out, b.slot == NO_SLOT ? EFFECT_ADD : EFFECT_SUBTRACT, rd, a.slot, b.slot,
                   a.constant - b.constant);
}

/* False if effects cannot express the operation. */
static bool compute(struct instruction *out, enum arm_operation operation, uint8_t rd,
                    struct arm_operand a, struct arm_operand b)
{
    bool is_mask = a.slot != NO_SLOT && b.slot == NO_SLOT;
    if (operation == ARM_ADD)
        add(out, rd, a, b);
    else if (operation == ARM_SUB)
        subtract(out, rd, a, b);
    else if (operation == ARM_RSB)
        subtract(out, rd, b, a);
    else if (operation == ARM_MOV)
        emit_add(out, rd, b.slot, b.constant);
    else if (operation == ARM_MVN)
        subtract(out, rd, arm_immediate(UINT32_MAX), b);
    else if (is_mask && (operation == ARM_AND || operation == ARM_BIC))
        emit_operation(out, EFFECT_AND, rd, a.slot, NO_SLOT,
                       operation == ARM_AND ? b.constant : ~b.constant);
    else if (is_mask && operation == ARM_ORR)
        emit_operation(out, EFFECT_OR, rd, a.slot, NO_SLOT, b.constant);
    else
        return false;
    return true;
}

void arm_operate(struct arm_decoding *decoding, enum arm_operation operation, uint8_t rd,
                 uint8_t rn, struct arm_operand operand)
{
    static const uint8_t details[ARM_ORN + 1] = {
        [ARM_AND] = DETAIL_AND, [ARM_EOR] = DETAIL_XOR,      [ARM_SUB] = DETAIL_SUBTRACT,
        [ARM_ADD] = DETAIL_ADD, [ARM_TST] = DETAIL_AND,      [ARM_TEQ] = DETAIL_XOR,
        [ARM_CMN] = DETAIL_ADD, [ARM_CMP] = DETAIL_SUBTRACT, [ARM_ORR] = DETAIL_OR,
        [ARM_MOV] = DETAIL_OR,  [ARM_BIC] = DETAIL_AND_NOT};
    struct instruction *out = decoding->out;
    bool is_test = operation >= ARM_TST && operation <= ARM_CMN;
    out->detail.sets_flags |= is_test;
    tell_detail(out, details[operation], is_test ? NO_SLOT : rd,
                operation == ARM_MOV ? NO_SLOT : rn, operand);
    if (is_test) {
        if (operation == ARM_CMP && operand.known && rn != ARM_PC && operand.slot != NO_SLOT &&
            (rn == ARM_SP || operand.slot == ARM_SP))
            emit_operation(out, EFFECT_COMPARE, NO_SLOT, rn, operand.slot, 0);
    } else if (!operand.known ||
               !compute(out, operation, rd, arm_register(decoding, rn), operand)) {
        arm_clobber(decoding, rd);
    } else if (rd == ARM_PC) {
        out->flow = operation == ARM_MOV && operand.slot == ARM_LR ? FLOW_RETURN : FLOW_INDIRECT;
    }
}

void arm_move_top(struct arm_decoding *decoding, uint8_t rd, uint32_t half)
{
    arm_operate(decoding, ARM_AND, rd, rd, arm_immediate(0xffff));
    arm_operate(decoding, ARM_ORR, rd, rd, arm_immediate(half << 16));
}

void arm_insert_bits(struct arm_decoding *decoding, uint8_t rd, uint8_t rn, unsigned high,
                     unsigned low)
{
    if (!arm_require(decoding, high >= low))
        return;
    if (rn == ARM_PC) /* bfc, with which clang aligns a frame */
        arm_operate(decoding, ARM_BIC, rd, rd,
                    arm_immediate(bit_field(UINT32_MAX, high, low) << low));
    else
        arm_clobber(decoding, rd);
}

void arm_change_state(struct arm_decoding *decoding, bool changes_mode)
{
    if (changes_mode)
        decoding->out->clobbers |= SLOT_BIT(ARM_SP) | SLOT_BIT(ARM_LR);
}

void arm_branch(struct arm_decoding *decoding, enum flow flow, uint32_t base, int64_t offset)
{
    decoding->out->flow = (uint8_t)flow;
    decoding->out->target = (uint32_t)(base + offset);
}

void arm_branch_to_register(struct arm_decoding *decoding, uint8_t rm, bool links)
{
    if (rm == ARM_PC) { /* how a veneer leaves Thumb state */
        arm_branch(decoding, links ? FLOW_STOP : FLOW_JUMP, decoding->literal_base, 0);
        decoding->out->target_isa = ARM_ISA_ARM;
        return;
    }
    arm_operate(decoding, ARM_MOV, ARM_PC, 0, arm_register(decoding, rm));
    if (links)
        decoding->out->flow = FLOW_CALL_INDIRECT;
}

void arm_find_jump_table(struct arm_decoding *decoding, bool holds_offsets)
{
    enum { REACH = 1 << 16 }; /* a word that leads further is taken for something else */
    uint32_t address = (uint32_t)decoding->code.address, entry;
    uint32_t table = (address + decoding->out->size + 3) & ~3u;
    if (!arm_fetch_data(decoding, table - address, 4, &entry))
        return;
    int64_t offset = sign_extend(holds_offsets ? entry : entry - table, 32);
    bool is_thumb = decoding->out->target_isa == ARM_ISA_THUMB;
    if (offset > -REACH && offset < REACH && (is_thumb ? offset & 1 : !(offset & 3)))
        arm_branch(decoding, FLOW_SWITCH, table, offset - is_thumb);
}

/* Moves one register at `address`, which is the sum of an effect's `a`, `b` and `constant`. */
static void move(struct arm_decoding *decoding, bool loads, uint8_t number, struct effect address)
{
    bool is_word = address.size == 4;
    if (loads && !is_word)
        arm_clobber(decoding, number);
    address.kind = loads ? EFFECT_LOAD : EFFECT_STORE;
    address.slot = is_word && (loads || number != ARM_PC) ? number : NO_SLOT;
    emit(decoding->out, address);
}

static void move_one_or_two(struct arm_decoding *decoding, bool loads, uint8_t rt, uint8_t rt2,
                            struct effect address)
{
    if (rt2 != NO_SLOT && loads && (rt == address.a || rt == address.b)) {
        emit_operation(decoding->out, EFFECT_ADD, SCRATCH_SLOT, address.a, address.b, 0);
        address.a = SCRATCH_SLOT;
        address.b = NO_SLOT;
    }
    move(decoding, loads, rt, address);
    address.constant += 4;
    if (rt2 != NO_SLOT)
        move(decoding, loads, rt2, address);
}

void arm_transfer(struct arm_decoding *decoding, bool loads, uint8_t size, uint8_t rt, uint8_t rt2,
                  struct arm_addressing addressing, struct arm_operand offset)
{
    struct instruction *out = decoding->out;
    uint8_t base = addressing.base;
    bool moves_base = addressing.write_back || !addressing.before;
    if (!arm_require(decoding, !(moves_base && base == ARM_PC) &&
                                   !(rt2 != NO_SLOT && (rt == ARM_PC || rt2 == ARM_PC))))
        return;
    struct effect address = {.a = base, .b = NO_SLOT, .size = size};
    if (base == ARM_PC) {
        address.a = NO_SLOT;
        address.constant = decoding->literal_base;
    }
    if (loads && rt == ARM_PC)
        out->flow = base == ARM_SP ? FLOW_RETURN : FLOW_INDIRECT;

    if (loads && size < 4 && !moves_base && addressing.upward) {
        tell_detail(out, decoding->loads_signed ? DETAIL_LOAD_SIGNED : DETAIL_LOAD, rt, base,
                    offset);
        out->detail.size = size;
    }
    if (moves_base) {
        if (!addressing.before)
            move_one_or_two(decoding, loads, rt, rt2, address);
        arm_operate(decoding, addressing.upward ? ARM_ADD : ARM_SUB, base, base, offset);
        if (!addressing.before)
            return;
    } else if (addressing.upward || offset.slot == NO_SLOT) {
        address.b = offset.slot;
        address.constant += addressing.upward ? offset.constant : -offset.constant;
    } else {
        offset.known = false;
    }
    if (offset.known) {
        move_one_or_two(decoding, loads, rt, rt2, address);
    } else if (loads) {
        arm_clobber(decoding, rt);
        arm_clobber(decoding, rt2);
    }
}

void arm_transfer_list(struct arm_decoding *decoding, bool loads, uint32_t list,
                       struct arm_addressing addressing)
{
    struct instruction *out = decoding->out;
    uint8_t base = addressing.base;
    if (!arm_require(decoding, list != 0 && base != ARM_PC))
        return;
    int64_t size = 4 * __builtin_popcount(list);
    struct effect address = {.a = base, .b = NO_SLOT, .size = 4};
    address.constant =
        (addressing.upward ? 0 : -size) + (addressing.before == addressing.upward) * 4;
    if (loads && bit_at(list, base)) {
        emit_add(out, SCRATCH_SLOT, base, 0);
        address.a = SCRATCH_SLOT;
        addressing.write_back = false;
    }
    for (unsigned number = 0; number <= ARM_PC; number++) {
        if (bit_at(list, number)) {
            move(decoding, loads, (uint8_t)number, address);
            address.constant += 4;
        }
    }
    if (addressing.write_back)
        emit_add(out, base, base, addressing.upward ? size : -size);
    if (loads && bit_at(list, ARM_PC)) /* an APCS frame is left by `ldmdb fp, {fp, sp, pc}` */
        out->flow = base == ARM_SP || base == ARM_R11 ? FLOW_RETURN : FLOW_INDIRECT;
}

void arm_transfer_return_state(struct arm_decoding *decoding, bool loads,
                               struct arm_addressing addressing)
{
    struct instruction *out = decoding->out;
    uint8_t base = addressing.base;
    if (!arm_require(decoding, loads ? base != ARM_PC : base == ARM_SP))
        return;
    int64_t offset = (addressing.upward ? 0 : -8) + (addressing.before == addressing.upward) * 4;
    if (loads) {
        emit_load(out, ARM_PC, base, offset, 4);
        emit_load(out, ARM_CPSR, base, offset + 4, 4);
        out->flow = FLOW_TRAP_RETURN;
    } else {
        emit_store(out, ARM_LR, base, offset, 4);
        emit_store(out, NO_SLOT, base, offset + 4, 4);
    }
    if (addressing.write_back)
        emit_add(out, base, base, addressing.upward ? 8 : -8);
}

static void decode(const struct arch *arch, struct span code, uint8_t isa, uint8_t state,
                   struct instruction *instruction)
{
    uint32_t pc = (uint32_t)code.address + (isa == ARM_ISA_THUMB ? 4 : 8);
    struct arm_decoding decoding = {instruction, arch, code, pc, pc & ~3u, false};
    if (isa == ARM_ISA_THUMB)
        arm_decode_thumb(&decoding, state);
    else if (arm_require(&decoding, code.address % 4 == 0))
        arm_decode_arm(&decoding);
    if (instruction->flow == FLOW_STOP)
        instruction->conditional = false;
}

/* The M profile has no ARM state, whatever a code pointer's lowest bit says. */
static void decode_thumb_only(const struct arch *arch, struct span code, uint8_t isa, uint8_t state,
                              struct instruction *out)
{
    (void)isa;
    out->target_isa = ARM_ISA_THUMB;
    decode(arch, code, ARM_ISA_THUMB, state, out);
}

static uint8_t it_state(uint64_t status)
{
    return (uint8_t)((status >> 8 & 0xfc) | (status >> 25 & 3));
}

/* The odd conditions are the opposites of the even ones. */
static bool condition_holds(uint8_t condition, uint64_t status)
{
    bool n = status >> 31 & 1, z = status >> 30 & 1, c = status >> 29 & 1, v = status >> 28 & 1;
    const bool even[] = {z, c, n, v, c && !z, n == v, n == v && !z, true};
    return even[condition >> 1 & 7] != (condition & 1);
}

static const struct conditions conditions = {ARM_CPSR, it_state, condition_holds};

#define DECODER                                                                        \
    .alignment = 2, .conditions = &conditions, .call_sizes = 1 << 2 | 1 << 4 | 1 << 8, \
    .frame_pointers = SLOT_BIT(ARM_R7) | SLOT_BIT(ARM_R11)

const struct decoder arm_decoder = {DECODER, .decode = decode};
const struct decoder thumb_decoder = {DECODER, .decode = decode_thumb_only};
