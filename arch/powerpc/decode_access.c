/* Loads and stores. */
#include "arch/powerpc/decode.h"

void ppc_access(const struct lowering *p, struct access access, bool updates, bool is_indexed,
                int64_t offset)
{
    uint8_t slot = access.is_float ? float_slot(p->rt) : p->rt;
    struct effect effect = {access.stores ? EFFECT_STORE : EFFECT_LOAD,
                            access.converts ? NO_SLOT : slot,
                            p->base,
                            is_indexed ? p->rb : NO_SLOT,
                            access.size,
                            offset};
    if (updates) {
        emit_stop_if(p->out, p->ra == 0);
        emit_operation(p->out, EFFECT_ADD, SCRATCH_SLOT, p->ra, effect.b, offset);
        effect.a = SCRATCH_SLOT;
        effect.b = NO_SLOT;
        effect.constant = 0;
    }
    emit(p->out, effect);
    if (updates)
        emit_add(p->out, p->ra, SCRATCH_SLOT, 0);
    if (access.converts && !access.stores)
        emit_clobber(p->out, slot);
}

/* `form` is the opcode less 32, or the row of an indexed form. The odd ones update. */
void ppc_plain_access(const struct lowering *p, unsigned form, bool is_indexed)
{
    static const struct access accesses[] = {
        {.size = 4},                                                     /* lwz */
        {.size = 1, .converts = true},                                   /* lbz */
        {.size = 4, .stores = true},                                     /* stw */
        {.size = 1, .stores = true, .converts = true},                   /* stb */
        {.size = 2, .converts = true},                                   /* lhz */
        {.size = 2, .converts = true},                                   /* lha */
        {.size = 2, .stores = true, .converts = true},                   /* sth */
        {0},                                                             /* lmw, stmw */
        {.size = 4, .is_float = true, .converts = true},                 /* lfs */
        {.size = 8, .is_float = true},                                   /* lfd */
        {.size = 4, .stores = true, .is_float = true, .converts = true}, /* stfs */
        {.size = 8, .stores = true, .is_float = true},                   /* stfd */
    };
    ppc_access(p, accesses[form / 2], form & 1, is_indexed, is_indexed ? 0 : p->immediate);
}

void ppc_multiple(const struct lowering *p, bool stores)
{
    for (unsigned slot = p->rt; slot < PPC_PC; slot++)
        (stores ? emit_store : emit_load)(p->out, (uint8_t)slot, p->base,
                                          p->immediate + 4 * (int64_t)(slot - p->rt), 4);
    emit_stop_if(p->out, !stores && p->ra >= p->rt);
}

/* ld, ldu, lwa; std, stdu, stq. */
void ppc_doubleword_access(const struct lowering *p, bool stores)
{
    unsigned form = p->word & 3;
    if (form < 2)
        ppc_access(p, (struct access){.size = 8, .stores = stores}, form == 1, false,
                   p->immediate - form);
    else if (!stores)
        ppc_access(p, (struct access){.size = 4, .converts = true}, false, false,
                   p->immediate - form);
    emit_stop_if(p->out, form == 3);
}

/* Power10's loads, stores and additions with 34-bit displacements. */
void ppc_prefixed(struct lowering *p)
{
    enum { TYPE_8LS = 0, TYPE_MLS = 2 };
    uint32_t suffix = p->following;
    unsigned type = bit_field(p->word, 25, 24), opcode = suffix >> 26;
    uint64_t offset = (uint64_t)bit_field(p->word, 17, 0) << 16 | (uint16_t)suffix;
    bool is_relative = bit_field(p->word, 20, 20);
    p->immediate = (int64_t)((uint64_t)sign_extend(offset, 34) + (is_relative ? p->address : 0));
    p->rt = (uint8_t)bit_field(suffix, 25, 21);
    p->ra = (uint8_t)bit_field(suffix, 20, 16);
    p->base = p->ra ? p->ra : NO_SLOT;
    p->out->size = 8;
    if (type == TYPE_MLS && opcode == 14) { /* paddi */
        emit_add(p->out, p->rt, p->base, p->immediate);
    } else if (type == TYPE_MLS && opcode >= 32 && opcode <= 54 && opcode != 46 && !(opcode & 1)) {
        ppc_plain_access(p, opcode - 32, false);
    } else if (type == TYPE_8LS && (opcode == 57 || opcode == 61)) { /* pld, pstd */
        ppc_access(p, (struct access){.size = 8, .stores = opcode == 61}, false, false,
                   p->immediate);
    } else if (type == TYPE_8LS && (opcode == 41 || opcode == 56)) { /* plwa, plq */
        emit_clobber(p->out, p->rt);
        emit_clobber(p->out, p->rt | (opcode == 56));
    } else if (type == TYPE_MLS || (type == TYPE_8LS && opcode < 41)) {
        p->out->size = 4;
        p->out->flow = FLOW_STOP;
    }
}
