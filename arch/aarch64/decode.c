/* A64, by the classes of the Architecture Reference Manual's chapter C4: here the branches, system
 * instructions and vector operations. */
#include "arch/aarch64/decode.h"

#include "unwind/array.h"

/* Tells a `br` that its register was just made from a jump table's entry. */
enum { STATE_AFTER_TABLE_SUM = 1 };

static void branch(struct instruction *out, enum flow flow, uint64_t address, int64_t words)
{
    out->flow = (uint8_t)flow;
    out->target = address + (uint64_t)(4 * words);
}

/* br, blr, ret and eret, with and without authentication */
static bool decode_branch_to_register(struct instruction *out, uint32_t word, uint8_t state)
{
    enum { BR, BLR, RET, ERET = 4, BRAA = 8, BLRAA };
    bool authenticates = bit_at(word, 11);
    unsigned operation = bit_field(word, 24, 21);
    if (operation == BR || operation == BRAA)
        out->flow = state == STATE_AFTER_TABLE_SUM ? FLOW_SWITCH : FLOW_INDIRECT;
    else if (operation == BLR || operation == BLRAA)
        out->flow = FLOW_CALL_INDIRECT;
    else if (operation == RET)
        out->flow = FLOW_RETURN;
    else
        out->flow = operation == ERET ? FLOW_TRAP_RETURN : FLOW_STOP;
    if (operation != ERET)
        emit_add(out, A64_PC, operation == RET && authenticates ? A64_LR : a64_register(word, 5),
                 0);
    return bit_field(word, 20, 12) == 0x1f0 &&
           (authenticates || (operation < BRAA && (word & 0x41f) == 0));
}

/* The levels share a slot, as a handler uses only its own. */
static uint8_t system_register(uint32_t word)
{
    enum { LEVEL_BITS = 7 << 11, LEVELS = 1 << 0 | 1 << 4 | 1 << 6 };
    static const uint16_t at_el1[] = {0xc201, 0xc200, 0xc290, 0xc300}; /* ELR, SPSR, ESR, FAR */
    uint32_t number = bit_field(word, 20, 5);
    for (size_t i = 0; i < COUNT_OF(at_el1); i++) {
        if ((number & ~(uint32_t)LEVEL_BITS) == at_el1[i] && bit_at(LEVELS, number >> 11 & 7))
            return (uint8_t)(A64_ELR + i);
    }
    return number == 0xc208 ? A64_SP_EL0 : NO_SLOT;
}

static bool decode_system(struct instruction *out, uint32_t word)
{
    if (bit_at(word, 24)) { /* the hints, which include bti and paciasp, write nothing */
        out->is_padding = word == 0xd503201f; /* nop */
        uint8_t system = system_register(word), general = a64_register(word, 0);
        if (system != NO_SLOT) /* mrs, msr */
            emit_add(out, bit_at(word, 21) ? general : system, bit_at(word, 21) ? system : general,
                     0);
        else if (bit_at(word, 21)) /* mrs, sysl */
            emit_clobber(out, general);
        if ((word & 0xfffff0ff) == 0xd50040bf) /* msr spsel */
            emit_clobber(out, A64_SP);
        return bit_field(word, 23, 22) == 0;
    }
    emit_clobber(out, 0);
    return ((word & 0xffe0001c) == 0xd4000000 && word & 3) || /* svc, hvc, smc */
           word == 0xd45e0000 ||                              /* hlt #0xf000, for semihosting */
           word == 0xd43e0000;                                /* brk #0xf000, a debugger's trap */
}

static bool decode_control(struct instruction *out, uint32_t word, uint64_t address, uint8_t state)
{
    if ((word & 0x7c000000) == 0x14000000) { /* b, bl */
        branch(out, bit_at(word, 31) ? FLOW_CALL : FLOW_JUMP, address, sign_extend(word, 26));
    } else if ((word & 0x7c000000) == 0x34000000) { /* cbz, cbnz; tbz, tbnz */
        branch(out, FLOW_JUMP, address, sign_extend(word >> 5, bit_at(word, 25) ? 14 : 19));
        out->conditional = true;
    } else if (word >> 24 == 0x54) { /* b.eq and the like */
        branch(out, FLOW_JUMP, address, sign_extend(word >> 5, 19));
        out->conditional = bit_field(word, 3, 0) < 14;
    } else if (word >> 25 == 0xd4 >> 1) {
        return decode_system(out, word);
    } else {
        return word >> 25 == 0xd6 >> 1 && decode_branch_to_register(out, word, state);
    }
    return true;
}

static bool decode_vector(struct instruction *out, uint32_t word)
{
    enum { FROM_GENERAL = 1 << 2 | 1 << 3 | 1 << 7 }; /* scvtf, ucvtf, fmov */
    bool converts = (word & 0x7f20fc00) == 0x1e200000 || (word & 0x7f200000) == 0x1e000000;
    if ((converts && !bit_at(FROM_GENERAL, bit_field(word, 18, 16))) ||
        (word & 0xbfe0ec00) == 0x0e002c00) /* smov, umov */
        emit_clobber(out, a64_register(word, 0));
    else if ((word & 0xff203c00) != 0x1e202000 && (word & 0xff200c00) != 0x1e200400) /* fcmp */
        emit_clobber(out, a64_vector(word, 0));
    return !bit_at(word, 31) || converts || word >> 24 == 0xce; /* sha512h and the like */
}

/* vg counts a vector's doublewords, so a vector has `8 * vg` bytes and a predicate `vg`. */
static void add_lengths(struct instruction *out, uint8_t slot, uint8_t base, int64_t times_vg)
{
    emit_constant(out, SCRATCH_SLOT, times_vg);
    emit_operation(out, EFFECT_MULTIPLY, SCRATCH_SLOT, SCRATCH_SLOT, A64_VG, 0);
    emit_operation(out, EFFECT_ADD, slot, base, SCRATCH_SLOT, 0);
}

static bool decode_length(struct instruction *out, uint32_t word)
{
    int64_t count = sign_extend(word >> 5, 6);
    uint8_t rd = a64_register(word, 0);
    if ((word & 0xffa0f800) == 0x04205000) { /* addvl, addpl */
        add_lengths(out, a64_register_or_sp(word, 0), a64_register_or_sp(word, 16),
                    bit_at(word, 22) ? count : 8 * count);
    } else if ((word & 0xfffff800) == 0x04bf5000) { /* rdvl */
        add_lengths(out, rd, NO_SLOT, 8 * count);
    } else if ((word & 0xff20fbe0) == 0x0420e3e0) { /* cntb, incb and decb, of all elements */
        count = (bit_field(word, 19, 16) + 1) * (8u >> bit_field(word, 23, 22));
        add_lengths(out, rd, bit_at(word, 20) ? rd : NO_SLOT, bit_at(word, 10) ? -count : count);
    } else {
        return false;
    }
    return true;
}

static void decode_scalable(struct instruction *out, uint32_t word)
{
    static const struct {
        uint32_t mask, value;
    } writers[] = {
        {0xfffff000, 0x04bf5000}, /* rdsvl */
        {0xff20e000, 0x0420e000}, /* cntb, incb, sqincb */
        {0xff3fc000, 0x25208000}, /* cntp */
        {0xff38f800, 0x25288800}, /* incp, sqincp */
        {0xff2ee000, 0x0520a000}, /* lasta, clasta */
    };
    if (decode_length(out, word))
        return;
    if ((word & 0xffa0f000) == 0x04205000) { /* addsvl, addspl */
        emit_clobber(out, a64_register_or_sp(word, 0));
        return;
    }
    for (size_t i = 0; i < COUNT_OF(writers); i++) {
        if ((word & writers[i].mask) == writers[i].value) {
            emit_clobber(out, a64_register(word, 0));
            return;
        }
    }
    bool stores = word >> 29 == 7;
    bool writes_predicate = word >> 25 == 0x24 >> 1 || (word & 0xffc0e010) == 0x85800000;
    if (!stores && !writes_predicate)
        emit_clobber(out, a64_vector(word, 0));
}

static bool decode_word(const struct arch *arch, struct instruction *out, uint32_t word,
                        uint64_t address, uint8_t state)
{
    unsigned group = bit_field(word, 28, 25);
    if ((group & 0xe) == 0x8)
        return a64_decode_immediate(out, word, address);
    if ((group & 0xe) == 0xa)
        return decode_control(out, word, address, state);
    if ((group & 0x5) == 0x4)
        return a64_decode_memory(out, word, address, arch->big_endian);
    if ((group & 0x7) == 0x5)
        return a64_decode_register(out, word);
    if ((group & 0x7) == 0x7)
        return decode_vector(out, word);
    if (group == 2)
        decode_scalable(out, word);
    return group == 2 || (group == 0 && bit_at(word, 31)); /* the matrix extension */
}

/* Instructions are little-endian whatever the data is. */
static uint32_t word_at(struct span code, size_t offset)
{
    return offset + 4 <= code.size ? (uint32_t)bytes_to_uint(code.bytes + offset, 4, false) : 0;
}

static void decode(const struct arch *arch, struct span code, uint8_t isa, uint8_t state,
                   struct instruction *instruction)
{
    (void)isa;
    uint32_t word = word_at(code, 0); /* 0 is udf */
    if (!decode_word(arch, instruction, word, code.address, state))
        instruction->flow = FLOW_STOP;
    /* add xd, xn, xm; br xd. A veneer has the same form, in x16 or x17. */
    uint32_t rd = bit_field(word, 4, 0);
    if (word >> 24 == 0x8b && rd != 16 && rd != 17 && word_at(code, 4) == (0xd61f0000 | rd << 5))
        instruction->next_state = STATE_AFTER_TABLE_SUM;
}

const struct decoder aarch64_decoder = {
    .decode = decode,
    .alignment = 4,
    .call_sizes = 1 << 4,
    .frame_pointers = SLOT_BIT(A64_FP),
    .fixed_registers = SLOT_BIT(A64_VG),
};
