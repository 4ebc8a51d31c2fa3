#include "arch/arm/modes.h"

#include "arch/arm/decode.h"
#include "unwind/array.h"

#include <stdio.h>

enum { FIRST_BANKED = ARM_MODE + 1 };

static const char *const bank_names[] = {"usr", "fiq", "irq", "svc", "abt", "und"};

/* -1 for what is no mode. */
static int bank_of(uint64_t status)
{
    static const uint8_t numbers[MODE_MASK + 1] = {
        [MODE_USER] = 1, [MODE_SYSTEM] = 1, [MODE_FIQ] = 2,      [MODE_IRQ] = 3,
        [MODE_SVC] = 4,  [MODE_ABORT] = 5,  [MODE_UNDEFINED] = 6};
    return numbers[status & MODE_MASK] - 1;
}

const char *arm_bank_name(uint64_t status)
{
    return bank_of(status) < 0 ? NULL : bank_names[bank_of(status)];
}

static uint8_t slot_in_bank(uint64_t mode, enum banked banked)
{
    return (uint8_t)(FIRST_BANKED + bank_of(mode) * BANKED_COUNT + (int)banked);
}

uint8_t arm_banked_slot(uint64_t current, uint64_t mode, enum banked banked)
{
    return bank_of(current) == bank_of(mode) && banked != BANKED_SPSR ? (uint8_t)(ARM_SP + banked)
                                                                      : slot_in_bank(mode, banked);
}

bool arm_read_banked(struct attempt *attempt, uint8_t slot, uint64_t *value)
{
    static const char *const names[] = {"sp", "lr", "spsr"};
    unsigned index = (unsigned)slot - FIRST_BANKED;
    char name[16];
    if (index >= COUNT_OF(bank_names) * BANKED_COUNT)
        return false;
    snprintf(name, sizeof name, "%s_%s", names[index % BANKED_COUNT],
             bank_names[index / BANKED_COUNT]);
    return attempt_read_register(attempt, name, 4, value);
}

static uint64_t slots_of_bank(uint64_t mode)
{
    return SLOT_BIT(slot_in_bank(mode, BANKED_SP)) | SLOT_BIT(slot_in_bank(mode, BANKED_LR));
}

void arm_enter_mode(struct state *state, uint64_t mode)
{
    state->registers[ARM_MODE] = sum_of_number(mode);
    state_forget(state, slots_of_bank(mode));
}

static void change_mode(uint64_t current, uint64_t status, struct instruction *instruction)
{
    instruction->clobbers = 0;
    if (bank_of(status) < 0)
        return;
    for (enum banked banked = BANKED_SP; banked <= BANKED_LR; banked++) {
        emit_add(instruction, slot_in_bank(current, banked), (uint8_t)(ARM_SP + banked), 0);
        emit_add(instruction, (uint8_t)(ARM_SP + banked), slot_in_bank(status, banked), 0);
    }
    emit_constant(instruction, ARM_MODE, (int64_t)(status & MODE_MASK));
    instruction->clobbers = slots_of_bank(status);
}

/* `srs` stores on the stack of the mode that it names. */
static void store_return_state(uint64_t current, uint64_t mode, struct instruction *instruction)
{
    for (size_t i = 0; bank_of(mode) >= 0 && i < instruction->effect_count; i++) {
        struct effect *effect = &instruction->effects[i];
        effect->a = arm_banked_slot(current, mode, BANKED_SP);
        if (effect->slot == ARM_SP)
            effect->slot = effect->a;
        else if (effect->slot == NO_SLOT)
            effect->slot = slot_in_bank(current, BANKED_SPSR);
    }
}

/* `ldm` and `stm` with a ^ and without the pc. */
static void transfer_user_registers(uint64_t current, uint32_t word,
                                    struct instruction *instruction)
{
    bool is_before = bit_at(word, 24), is_upward = bit_at(word, 23);
    int offset = 4 * __builtin_popcount(bit_field(word, ARM_IP, 0)) + 4 * (is_before == is_upward);
    if (!is_upward)
        offset -= 4 * __builtin_popcount(bit_field(word, ARM_PC, 0));
    for (enum banked banked = BANKED_SP; banked <= BANKED_LR; banked++) {
        if (!bit_at(word, ARM_SP + banked))
            continue;
        emit(instruction, (struct effect){bit_at(word, 20) ? EFFECT_LOAD : EFFECT_STORE,
                                          arm_banked_slot(current, MODE_USER, banked),
                                          arm_register_at(word, 16), NO_SLOT, 4, offset});
        offset += 4;
    }
}

/* Of the live status only the mode is followed. A value that is not known masks interrupts. */
static void write_status(const struct state *state, bool is_saved, uint8_t source,
                         uint64_t immediate, struct instruction *instruction)
{
    uint64_t current = state->registers[ARM_MODE].addend;
    if (is_saved)
        emit_add(instruction, slot_in_bank(current, BANKED_SPSR), source, (int64_t)immediate);
    else if (source == NO_SLOT || state_number(state, source, &immediate))
        change_mode(current, immediate, instruction);
}

static void read_status(uint64_t current, bool is_saved, uint8_t to,
                        struct instruction *instruction)
{
    instruction->clobbers = 0;
    emit_add(instruction, to, is_saved ? slot_in_bank(current, BANKED_SPSR) : ARM_MODE, 0);
}

static void amend_arm(const struct state *state, uint32_t word, struct instruction *instruction)
{
    uint64_t current = state->registers[ARM_MODE].addend;
    if ((word & 0xfff20020) == 0xf1020000) /* cps */
        change_mode(current, word, instruction);
    else if ((word & 0xfe5fffe0) == 0xf84d0500) /* srs */
        store_return_state(current, word, instruction);
    else if (word >> 28 == 15)
        return;
    else if ((word & 0x0fbf0fff) == 0x010f0000) /* mrs */
        read_status(current, bit_at(word, 22), arm_register_at(word, 12), instruction);
    else if ((word & 0x0fb1fff0) == 0x0121f000) /* msr, with the control field */
        write_status(state, bit_at(word, 22), arm_register_at(word, 0), 0, instruction);
    else if ((word & 0x0fb1ff00) == 0x0321f000) /* the same, of a constant */
        write_status(state, bit_at(word, 22), NO_SLOT, bit_field(word, 7, 0), instruction);
    else if ((word & 0x0e600000) == 0x08400000 && instruction->flow == FLOW_NEXT)
        transfer_user_registers(current, word, instruction);
}

static void amend_thumb(const struct state *state, uint32_t word, struct instruction *instruction)
{
    uint64_t current = state->registers[ARM_MODE].addend;
    if ((word & 0xfffff900) == 0xf3af8100) /* cps */
        change_mode(current, word, instruction);
    else if ((word & 0xffdfffe0) == 0xe80dc000 || (word & 0xffdfffe0) == 0xe98dc000) /* srs */
        store_return_state(current, word, instruction);
    else if ((word & 0xffeff0ff) == 0xf3ef8000) /* mrs */
        read_status(current, bit_at(word, 20), arm_register_at(word, 8), instruction);
    else if ((word & 0xffe0f1ff) == 0xf3808100) /* msr, with the control field */
        write_status(state, bit_at(word, 20), arm_register_at(word, 16), 0, instruction);
}

static bool loads_status(const struct instruction *instruction)
{
    for (size_t i = 0; i < instruction->effect_count; i++) {
        if (instruction->effects[i].slot == ARM_CPSR)
            return true;
    }
    return false;
}

/* Code for cores without `cps` also changes modes so. */
static void restore_status(const struct state *state, struct instruction *instruction)
{
    uint64_t current = state->registers[ARM_MODE].addend, status;
    read_status(current, true, ARM_CPSR, instruction);
    if (state_number(state, slot_in_bank(current, BANKED_SPSR), &status))
        change_mode(current, status, instruction);
}

void arm_amend(const struct state *state, uint32_t word, uint8_t isa,
               struct instruction *instruction)
{
    if (instruction->flow == FLOW_TRAP_RETURN && !loads_status(instruction))
        restore_status(state, instruction);
    else if (isa == ARM_ISA_ARM)
        amend_arm(state, word, instruction);
    else
        amend_thumb(state, word, instruction);
}
