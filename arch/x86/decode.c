/* Lowers what Zydis decodes. Whatever has no exact form here is described by its operands. */
#include "arch/x86/x86.h"
#include "unwind/analysis/instruction.h"

#include <Zydis/Zydis.h>

enum { ACCUMULATOR = 0, ENCODED_SP = 4, ENCODED_BP = 5, LOW_REGISTERS = 8, OPCODE_POP = 0x58 };

struct lowering {
    const struct arch *arch;
    struct instruction *out;
    uint64_t next;     /* the address of the instruction after this one */
    uint8_t following; /* its first byte; 0 if the code ends */
    ZydisDecodedInstruction in;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

static uint8_t slot_of_number(const struct lowering *x, uint8_t number)
{
    static const uint8_t reordered[LOW_REGISTERS] = {0, 2, 1, 3, 7, 6, 4, 5};
    return x->arch->word_size == 8 && number < LOW_REGISTERS ? reordered[number] : number;
}

/* NO_SLOT unless `reg` is the whole of a general register. */
static uint8_t slot_of(const struct lowering *x, ZydisRegister reg)
{
    bool is_64 = x->arch->word_size == 8;
    ZydisRegister first = is_64 ? ZYDIS_REGISTER_RAX : ZYDIS_REGISTER_EAX;
    ZydisRegister last = is_64 ? ZYDIS_REGISTER_R15 : ZYDIS_REGISTER_EDI;
    return reg >= first && reg <= last ? slot_of_number(x, (uint8_t)(reg - first)) : NO_SLOT;
}

static uint8_t whole_slot(const struct lowering *x, const ZydisDecodedOperand *operand)
{
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER ? slot_of(x, operand->reg.value) : NO_SLOT;
}

static uint8_t enclosing_slot(const struct lowering *x, const ZydisDecodedOperand *operand)
{
    if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER)
        return NO_SLOT;
    return slot_of(x, ZydisRegisterGetLargestEnclosing(x->in.machine_mode, operand->reg.value));
}

static bool is_immediate(const ZydisDecodedOperand *operand)
{
    return operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
}

/* False unless it lies in memory at a sum of tracked registers. */
static bool read_operand(const struct lowering *x, const ZydisDecodedOperand *operand,
                         struct memory_operand *place)
{
    const ZydisDecodedOperandMem *memory = &operand->mem;
    if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY || memory->segment == ZYDIS_REGISTER_FS ||
        memory->segment == ZYDIS_REGISTER_GS)
        return false;
    unsigned size = operand->size / 8U;
    *place = (struct memory_operand){
        .stores = operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE,
        .a = slot_of(x, memory->base),
        .b = slot_of(x, memory->index),
        .shift = memory->scale > 1 ? (uint8_t)__builtin_ctz(memory->scale) : 0,
        .size = (uint8_t)(size < UINT8_MAX ? size : UINT8_MAX),
        .constant = memory->disp.value};
    if (memory->base == ZYDIS_REGISTER_RIP)
        place->constant = (int64_t)(x->next + (uint64_t)place->constant);
    return memory->base == ZYDIS_REGISTER_RIP ||
           !((memory->base && place->a == NO_SLOT) || (memory->index && place->b == NO_SLOT));
}

/* Emits an effect whose sum is a memory operand's address; false if no sum can say it. */
static bool emit_access(const struct lowering *x, enum effect_kind kind, uint8_t slot,
                        const ZydisDecodedOperand *operand)
{
    struct memory_operand place;
    if (!read_operand(x, operand, &place) || place.shift)
        return false;
    emit(x->out, (struct effect){(uint8_t)kind, slot, place.a, place.b,
                                 kind == EFFECT_ADD ? 0 : place.size, place.constant});
    return true;
}

/* Those of string instructions are hidden. So are those of a push, whose effects say more. */
static void emit_operands(const struct lowering *x)
{
    bool is_string = x->in.meta.category == ZYDIS_CATEGORY_STRINGOP;
    struct memory_operand place;
    for (size_t i = 0; i < (is_string ? x->in.operand_count : x->in.operand_count_visible); i++)
        if (read_operand(x, &x->operands[i], &place) && x->operands[i].actions &&
            x->operands[i].mem.type == ZYDIS_MEMOP_TYPE_MEM)
            emit_operand(x->out, place);
}

/* slot = a word-sized operand. */
static bool emit_read(const struct lowering *x, uint8_t slot, const ZydisDecodedOperand *operand)
{
    uint8_t source = whole_slot(x, operand);
    if (is_immediate(operand))
        emit_constant(x->out, slot, operand->imm.value.s);
    else if (source != NO_SLOT)
        emit_add(x->out, slot, source, 0);
    else
        return operand->size == x->arch->word_size * 8 &&
               emit_access(x, EFFECT_LOAD, slot, operand);
    return true;
}

static void clobber_registers(const struct lowering *x)
{
    for (size_t i = 0; i < x->in.operand_count; i++)
        if (x->operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
            emit_clobber(x->out, enclosing_slot(x, &x->operands[i]));
}

static void clobber_operands(const struct lowering *x)
{
    for (size_t i = 0; i < x->in.operand_count_visible; i++)
        if (x->operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
            emit_access(x, EFFECT_STORE, NO_SLOT, &x->operands[i]);
    clobber_registers(x);
}

static void push(const struct lowering *x, uint8_t slot, uint8_t size)
{
    emit_add(x->out, x->arch->sp, x->arch->sp, -size);
    emit_store(x->out, slot, x->arch->sp, 0, size);
}

static void pop(const struct lowering *x, uint8_t slot, uint8_t size)
{
    emit_load(x->out, slot, x->arch->sp, 0, size);
    if (slot != x->arch->sp)
        emit_add(x->out, x->arch->sp, x->arch->sp, size);
}

static void lower_push(const struct lowering *x, uint8_t size)
{
    uint8_t slot = whole_slot(x, x->operands);
    if (slot == NO_SLOT || slot == x->arch->sp)
        slot = emit_read(x, SCRATCH_SLOT, x->operands) ? SCRATCH_SLOT : NO_SLOT;
    push(x, slot, size);
}

static void lower_pop(const struct lowering *x, uint8_t size)
{
    uint8_t slot = whole_slot(x, x->operands);
    if (x->operands->type == ZYDIS_OPERAND_TYPE_MEMORY) {
        pop(x, SCRATCH_SLOT, size);
        emit_access(x, EFFECT_STORE, SCRATCH_SLOT, x->operands);
        return;
    }
    pop(x, slot, size);
    if (slot == NO_SLOT)
        emit_clobber(x->out, enclosing_slot(x, x->operands));
}

static bool lower_stack_operation(const struct lowering *x)
{
    uint8_t size = x->in.operand_width / 8, sp = x->arch->sp, bp = slot_of_number(x, ENCODED_BP);
    switch (x->in.mnemonic) {
    case ZYDIS_MNEMONIC_PUSH:
        lower_push(x, size);
        return true;
    case ZYDIS_MNEMONIC_POP:
        lower_pop(x, size);
        return true;
    case ZYDIS_MNEMONIC_PUSHFD:
    case ZYDIS_MNEMONIC_PUSHFQ:
        push(x, NO_SLOT, size);
        return true;
    case ZYDIS_MNEMONIC_POPFD:
    case ZYDIS_MNEMONIC_POPFQ:
        pop(x, NO_SLOT, size);
        return true;
    case ZYDIS_MNEMONIC_PUSHAD:
        for (int slot = 0; slot < LOW_REGISTERS; slot++)
            push(x, slot == ENCODED_SP ? NO_SLOT : (uint8_t)slot, size);
        return true;
    case ZYDIS_MNEMONIC_POPAD:
        for (uint8_t slot = LOW_REGISTERS; slot-- > 0;)
            pop(x, slot == ENCODED_SP ? NO_SLOT : slot, size);
        return true;
    case ZYDIS_MNEMONIC_ENTER: /* a nesting level copies that many frame pointers */
        push(x, bp, size);
        emit_add(x->out, bp, sp, 0);
        emit_add(x->out, sp, sp,
                 -(x->operands[0].imm.value.s + (x->operands[1].imm.value.s & 31) * size));
        return true;
    case ZYDIS_MNEMONIC_LEAVE:
        emit_add(x->out, sp, bp, 0);
        pop(x, bp, size);
        return true;
    default:
        return false;
    }
}

static bool lower_move(const struct lowering *x)
{
    const ZydisDecodedOperand *to = &x->operands[0], *from = &x->operands[1];
    uint8_t slot = enclosing_slot(x, to);
    if (slot == NO_SLOT)
        return emit_access(x, EFFECT_STORE, whole_slot(x, from), to);
    if (whole_slot(x, to) != NO_SLOT)
        return emit_read(x, slot, from);
    if (to->size != 32 || !is_immediate(from))
        return false;
    emit_constant(x->out, slot, (uint32_t)from->imm.value.u);
    return true;
}

static bool lower_exchange(const struct lowering *x)
{
    const ZydisDecodedOperand *first = &x->operands[0];
    uint8_t second = whole_slot(x, &x->operands[1]);
    if (second == NO_SLOT || !emit_read(x, SCRATCH_SLOT, first))
        return false;
    if (!emit_access(x, EFFECT_STORE, second, first))
        emit_add(x->out, whole_slot(x, first), second, 0);
    emit_add(x->out, second, SCRATCH_SLOT, 0);
    return true;
}

static bool lower_arithmetic(const struct lowering *x, enum effect_kind kind)
{
    const ZydisDecodedOperand *source = &x->operands[1];
    uint8_t slot = whole_slot(x, x->operands), other = whole_slot(x, source);
    if (!is_immediate(source)) {
        if (slot == NO_SLOT || other == NO_SLOT || (kind != EFFECT_ADD && kind != EFFECT_SUBTRACT))
            return false;
        emit_operation(x->out, kind, slot, slot, other, 0);
        return true;
    }
    int64_t value = source->imm.value.s;
    /* `orq $0,(%rsp)` probes the stack or orders memory, and leaves the word as it is. */
    if (x->operands->type == ZYDIS_OPERAND_TYPE_MEMORY)
        return value == 0 && kind != EFFECT_AND;
    if (kind == EFFECT_SHIFT)
        value &= x->in.operand_width - 1;
    if (kind == EFFECT_SUBTRACT)
        emit_add(x->out, slot, slot, -value);
    else
        emit_operation(x->out, kind, slot, slot, NO_SLOT, value);
    return slot != NO_SLOT;
}

static bool lower_computation(const struct lowering *x)
{
    uint8_t first = whole_slot(x, &x->operands[0]), second = whole_slot(x, &x->operands[1]);
    switch (x->in.mnemonic) {
    case ZYDIS_MNEMONIC_MOV:
        return lower_move(x);
    case ZYDIS_MNEMONIC_XCHG:
        return lower_exchange(x);
    case ZYDIS_MNEMONIC_LEA:
        return first != NO_SLOT && emit_access(x, EFFECT_ADD, first, &x->operands[1]);
    case ZYDIS_MNEMONIC_ADD:
        return lower_arithmetic(x, EFFECT_ADD);
    case ZYDIS_MNEMONIC_SUB:
        return lower_arithmetic(x, EFFECT_SUBTRACT);
    case ZYDIS_MNEMONIC_AND:
        return lower_arithmetic(x, EFFECT_AND);
    case ZYDIS_MNEMONIC_OR:
        return lower_arithmetic(x, EFFECT_OR);
    case ZYDIS_MNEMONIC_SHL:
        return lower_arithmetic(x, EFFECT_SHIFT);
    case ZYDIS_MNEMONIC_CMP:
        if (first != NO_SLOT && second != NO_SLOT &&
            (first == x->arch->sp || second == x->arch->sp))
            emit_operation(x->out, EFFECT_COMPARE, NO_SLOT, first, second, 0);
        return true;
    default:
        return false;
    }
}

/* `jmp *puts@GOTPCREL(%rip)` and i386's `jmp *puts@GOT(%ebx)`, as in a PLT. */
static bool reads_global_pointer(const struct lowering *x)
{
    const ZydisDecodedOperandMem *memory = &x->operands->mem;
    return x->operands->type == ZYDIS_OPERAND_TYPE_MEMORY && !memory->index &&
           (!memory->base || memory->base == ZYDIS_REGISTER_RIP ||
            (memory->base == ZYDIS_REGISTER_EBX && x->in.raw.disp.size == 32));
}

static void lower_indirect_branch(const struct lowering *x)
{
    emit_read(x, x->arch->pc, x->operands);
    if (x->in.mnemonic == ZYDIS_MNEMONIC_CALL)
        x->out->flow = FLOW_CALL_INDIRECT;
    else if (x->in.attributes & ZYDIS_ATTRIB_HAS_NOTRACK)
        x->out->flow = FLOW_SWITCH;
    else
        x->out->flow = reads_global_pointer(x) ? FLOW_TAIL_CALL : FLOW_INDIRECT;
}

static void lower_direct_branch(const struct lowering *x)
{
    bool is_call = x->in.mnemonic == ZYDIS_MNEMONIC_CALL;
    /* `call 1f; 1: pop` reads the pc. With no pop, the callee happens to come next. */
    if (is_call && x->operands->imm.value.s == 0 && (x->following & ~7) == OPCODE_POP) {
        emit_constant(x->out, SCRATCH_SLOT, (int64_t)x->next);
        push(x, SCRATCH_SLOT, x->arch->word_size);
        return;
    }
    x->out->flow = is_call ? FLOW_CALL : FLOW_JUMP;
    x->out->target = x->next + x->operands->imm.value.u;
    x->out->conditional = !is_call && x->in.mnemonic != ZYDIS_MNEMONIC_JMP;
    if (x->out->conditional)
        clobber_registers(x); /* loop, xbegin */
}

static void lower_return(const struct lowering *x)
{
    int64_t released = x->in.operand_width / 8;
    if (x->in.meta.branch_type == ZYDIS_BRANCH_TYPE_FAR)
        released *= 2;
    if (is_immediate(x->operands))
        released += x->operands->imm.value.s;
    emit_load(x->out, x->arch->pc, x->arch->sp, 0, x->arch->word_size);
    emit_add(x->out, x->arch->sp, x->arch->sp, released);
    x->out->flow = FLOW_RETURN;
}

static bool lower_flow(const struct lowering *x)
{
    if (is_immediate(x->operands) && x->operands->imm.is_relative) {
        lower_direct_branch(x);
        return true;
    }
    switch (x->in.mnemonic) {
    case ZYDIS_MNEMONIC_CALL:
    case ZYDIS_MNEMONIC_JMP:
        lower_indirect_branch(x);
        return true;
    case ZYDIS_MNEMONIC_RET:
        lower_return(x);
        return true;
    case ZYDIS_MNEMONIC_IRET:
    case ZYDIS_MNEMONIC_IRETD:
    case ZYDIS_MNEMONIC_IRETQ:
    case ZYDIS_MNEMONIC_SYSRET:
    case ZYDIS_MNEMONIC_SYSEXIT:
        x->out->flow = FLOW_TRAP_RETURN;
        return true;
    case ZYDIS_MNEMONIC_SYSCALL:
        clobber_registers(x);
        /* fall through */
    case ZYDIS_MNEMONIC_SYSENTER:
    case ZYDIS_MNEMONIC_INT:
        emit_clobber(x->out, ACCUMULATOR);
        return true;
    case ZYDIS_MNEMONIC_HLT: /* in a process, libc's way to crash */
        x->out->waits = true;
        x->out->flow = FLOW_STOP;
        return true;
    case ZYDIS_MNEMONIC_INT3: /* lld fills the gaps between functions with it */
        x->out->is_padding = true;
        /* fall through */
    case ZYDIS_MNEMONIC_UD0:
    case ZYDIS_MNEMONIC_UD1:
    case ZYDIS_MNEMONIC_UD2:
        x->out->flow = FLOW_STOP;
        return true;
    default:
        return false;
    }
}

/* Assemblers pad i386 code with `mov %esi,%esi` and `lea 0(%esi),%esi`. */
static bool is_idle_move(const struct instruction *instruction)
{
    const struct effect *effect = instruction->effects;
    return instruction->effect_count == 1 && effect->kind == EFFECT_ADD &&
           effect->slot == effect->a && effect->b == NO_SLOT && effect->constant == 0;
}

static void decode(const struct arch *arch, struct span code, uint8_t isa, uint8_t state,
                   struct instruction *instruction)
{
    (void)isa, (void)state;
    bool is_64 = arch->word_size == 8;
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, is_64 ? ZYDIS_MACHINE_MODE_LONG_64 : ZYDIS_MACHINE_MODE_LEGACY_32,
                     is_64 ? ZYDIS_STACK_WIDTH_64 : ZYDIS_STACK_WIDTH_32);
    struct lowering x = {.arch = arch, .out = instruction};
    /* Zeros would read as `add %al,(%rax)`, but are data or a gap. */
    if ((code.size >= 2 && !code.bytes[0] && !code.bytes[1]) ||
        ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, code.bytes, code.size, &x.in, x.operands))) {
        instruction->flow = FLOW_STOP;
        return;
    }
    instruction->size = x.in.length;
    x.next = code.address + x.in.length;
    x.following = code.size > x.in.length ? code.bytes[x.in.length] : 0;
    emit_operands(&x);
    if (!lower_flow(&x) && !lower_stack_operation(&x) && !lower_computation(&x))
        clobber_operands(&x);
    if (x.in.mnemonic == ZYDIS_MNEMONIC_NOP || is_idle_move(instruction)) {
        instruction->effect_count = instruction->operand_count = 0;
        instruction->is_padding = true;
    }
}

/* From `call *%rax` to one with two prefixes, an index and a long displacement. */
enum { CALLS_OF_2_TO_9_BYTES = 0x3fc };

const struct decoder x86_64_decoder = {.decode = decode,
                                       .alignment = 1,
                                       .call_sizes = CALLS_OF_2_TO_9_BYTES,
                                       .frame_pointers = SLOT_BIT(X64_RBP)};

const struct decoder i386_decoder = {.decode = decode,
                                     .alignment = 1,
                                     .call_sizes = CALLS_OF_2_TO_9_BYTES,
                                     .frame_pointers = SLOT_BIT(X86_EBP),
                                     .callee_may_pop = true};
