/* What the decoders of MIPS's three instruction sets share. */
#ifndef ARCH_MIPS_DECODE_H
#define ARCH_MIPS_DECODE_H

#include "arch/mips/mips.h"
#include "arch/table.h"
#include "unwind/analysis/instruction.h"

/* Each gives the instruction's size. The cursor fails if the code is cut short. */
uint8_t mips16_decode(struct cursor *code, uint64_t address, struct instruction *out);
uint8_t micromips_decode(struct cursor *code, uint64_t address, struct instruction *out);

/* A three-bit register field of the compressed sets. */
static inline uint8_t mips_short_slot_at(uint32_t word, unsigned low)
{
    uint8_t number = (uint8_t)bit_field(word, low + 2, low);
    return number < 2 ? MIPS_S0 + number : number;
}

static inline void mips_branch(struct instruction *out, uint64_t target, bool conditional,
                               bool has_slot)
{
    out->flow = FLOW_JUMP;
    out->target = target;
    out->conditional = conditional;
    out->delay = has_slot ? DELAY_ALWAYS : DELAY_NONE;
}

/* j, jal and their kin, which replace the low `bits` of their delay slot's address. */
static inline void mips_jump(struct instruction *out, uint64_t address, uint32_t low, unsigned bits,
                             bool links)
{
    mips_branch(out, (address + 4) >> bits << bits | low, false, true);
    out->flow = links ? FLOW_CALL : FLOW_JUMP;
}

/* `link` is NO_SLOT for a mere jump. */
static inline void mips_register_jump(struct instruction *out, uint8_t to, uint8_t link,
                                      bool has_slot)
{
    emit_add(out, MIPS_PC, to, 0);
    out->delay = has_slot ? DELAY_ALWAYS : DELAY_NONE;
    if (link != NO_SLOT) {
        out->flow = FLOW_CALL_INDIRECT;
        out->link = link;
    } else { /* the ABI has t9 hold the address of the function that is entered */
        out->flow = to == MIPS_RA ? FLOW_RETURN : to == MIPS_T9 ? FLOW_TAIL_CALL : FLOW_INDIRECT;
    }
}

/* With $zero it is a move. */
static inline void mips_or(struct instruction *out, uint8_t result, uint8_t a, uint8_t b)
{
    if (a == NO_SLOT || b == NO_SLOT)
        emit_add(out, result, a == NO_SLOT ? b : a, 0);
    else
        emit_clobber(out, result);
}

static inline void mips_transfer_word(struct instruction *out, bool stores, uint8_t slot,
                                      uint8_t base, int64_t offset)
{
    (stores ? emit_store : emit_load)(out, slot, base, offset, 4);
}

/* at, v0, v1, a3 and the temporaries. */
#define MIPS_SYSCALL_CLOBBERS (SLOT_RANGE(1, 3) | SLOT_RANGE(7, 15) | SLOT_RANGE(24, 25))

#endif
