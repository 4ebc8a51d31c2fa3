#include "tests/unit/support/instruction_text.h"

#include "tests/unit/support/assembler.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char text[4096];

__attribute__((format(printf, 1, 2))) static void append(const char *format, ...)
{
    size_t used = strlen(text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + used, sizeof text - used, format, arguments);
    va_end(arguments);
}

static void begin_part(const char *words)
{
    append("%s%s", *text && strcmp(text, "if: ") != 0 ? "; " : "", words);
}

static const char *name_of(const struct arch *arch, uint8_t slot)
{
    if (slot < arch->register_count)
        return arch->registers[slot].name;
    return slot == SCRATCH_SLOT ? "tmp" : slot == NO_SLOT ? "0" : "untracked";
}

static void append_constant(const char *plus, int64_t constant)
{
    uint64_t magnitude = constant < 0 ? -(uint64_t)constant : (uint64_t)constant;
    append(magnitude > UINT16_MAX ? "%s%#" PRIx64 : "%s%" PRIu64, constant < 0 ? "-" : plus,
           magnitude);
}

static void append_sum(const struct arch *arch, const struct effect *effect)
{
    const char *plus = "";
    if (effect->a != NO_SLOT) {
        append("%s", name_of(arch, effect->a));
        plus = "+";
    }
    if (effect->b != NO_SLOT) {
        append("%s%s", effect->kind == EFFECT_SUBTRACT ? "-" : plus, name_of(arch, effect->b));
        plus = "+";
    }
    if (effect->constant || !*plus)
        append_constant(plus, effect->constant);
}

static void append_effect(const struct arch *arch, const struct effect *effect)
{
    static const char *const operators[] = {
        [EFFECT_AND] = "&", [EFFECT_OR] = "|", [EFFECT_SHIFT] = "<<"};
    const char *slot = name_of(arch, effect->slot);
    begin_part("");
    switch ((enum effect_kind)effect->kind) {
    case EFFECT_ADD:
    case EFFECT_SUBTRACT:
        append("%s=", slot);
        append_sum(arch, effect);
        break;
    case EFFECT_AND:
    case EFFECT_OR:
    case EFFECT_SHIFT:
        append("%s=%s%s", slot, name_of(arch, effect->a), operators[effect->kind]);
        append_constant("", effect->constant);
        break;
    case EFFECT_MULTIPLY:
        append("%s=%s*%s", slot, name_of(arch, effect->a), name_of(arch, effect->b));
        break;
    case EFFECT_LOAD:
        append("%s=[", slot);
        append_sum(arch, effect);
        append("]:%u", effect->size);
        break;
    case EFFECT_STORE:
        append("[");
        append_sum(arch, effect);
        append("]:%u=%s", effect->size, effect->slot == NO_SLOT ? "?" : slot);
        break;
    case EFFECT_COMPARE:
        append("compare %s,%s", name_of(arch, effect->a), name_of(arch, effect->b));
    }
}

static void append_clobbers(const struct arch *arch, uint64_t clobbers)
{
    if (clobbers)
        begin_part("clobber ");
    for (unsigned slot = 0; slot < SLOT_LIMIT; slot++)
        if (clobbers & SLOT_BIT(slot))
            append("%s%s", name_of(arch, (uint8_t)slot), clobbers >> slot > 1 ? "," : "");
}

static void append_flow(const struct instruction *instruction)
{
    static const char *const names[] = {
        [FLOW_JUMP] = "jump",
        [FLOW_CALL] = "call",
        [FLOW_CALL_INDIRECT] = "call indirect",
        [FLOW_RETURN] = "return",
        [FLOW_TAIL_CALL] = "tail call",
        [FLOW_SWITCH] = "switch",
        [FLOW_INDIRECT] = "indirect",
        [FLOW_TRAP_RETURN] = "trap return",
        [FLOW_STOP] = "stop",
    };
    if (instruction->flow != FLOW_NEXT)
        begin_part(names[instruction->flow]);
    if (instruction->target)
        append(" %#" PRIx64, instruction->target);
}

static void append_number(const char *format, unsigned number)
{
    begin_part("");
    append(format, number);
}

const char *instruction_text(const struct arch *arch, uint8_t isa,
                             const struct instruction *instruction)
{
    *text = 0;
    append("%s", instruction->conditional ? "if: " : "");
    size_t empty = strlen(text);
    for (size_t i = 0; i < instruction->effect_count; i++)
        append_effect(arch, &instruction->effects[i]);
    append_clobbers(arch, instruction->clobbers);
    append_flow(instruction);
    if (instruction->is_padding)
        begin_part("padding");
    if (strlen(text) == empty)
        append("nothing");
    if (instruction->link != arch->link) {
        begin_part("link ");
        append("%s", name_of(arch, instruction->link));
    }
    if (instruction->target_isa != isa)
        append_number("isa %u", instruction->target_isa);
    if (instruction->delay != DELAY_NONE)
        begin_part(instruction->delay == DELAY_ALWAYS ? "delay" : "delay if taken");
    if (instruction->next_state)
        append_number("state %#x", instruction->next_state);
    return text;
}

const char *decoded_text(const struct arch *arch, uint8_t isa, uint8_t state, const char *hex)
{
    struct section code = section_for(arch, DECODED_ADDRESS);
    for (char *end; *hex; hex = end + strspn(end, " ")) {
        uint64_t number = strtoull(hex, &end, 16);
        if (end == hex)
            return "bad hex";
        emit_uint(&code, number, (size_t)(end - hex) / 2);
    }
    struct instruction instruction;
    instruction_decode(arch, section_span(&code), isa, state, &instruction);
    instruction_text(arch, isa != 0, &instruction);
    if (instruction.size != code.size)
        append_number("size %u", instruction.size);
    return text;
}
