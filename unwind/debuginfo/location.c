/* Runs recipes in a frame. */
#include "unwind/debuginfo/location.h"

struct evaluation {
    const struct site *site;
    const struct recipe *recipe;
    struct lack lack; /* the first */
    bool has_lack;
    bool is_frame_base;
    bool uses_frame;
    bool uses_cfa_alone;
    bool uses_sp; /* or whatever else the frame base is */
    bool reads_memory;
};

static bool fail(struct evaluation *evaluation, struct lack lack)
{
    if (!evaluation->has_lack)
        evaluation->lack = lack;
    evaluation->has_lack = true;
    return false;
}

static bool fail_as(struct evaluation *evaluation, unsigned kind)
{
    return fail(evaluation, (struct lack){.kind = kind});
}

static bool read_as(struct evaluation *evaluation, uint64_t column, struct operand *value)
{
    struct location location = {.site = *evaluation->site,
                                .recipe = *evaluation->recipe,
                                .size = value->type.size,
                                .count = 1};
    location.pieces[0] = (struct object_piece){PIECE_REGISTER, WHOLE_OBJECT, .number = column};
    struct number number;
    struct lack lack;
    if (!location_read(&location, 0, 8U * value->type.size, value->type.kind == OPERAND_FLOAT,
                       &number, &lack))
        return fail(evaluation, lack);
    value->bits = number.low;
    return true;
}

/* gcc's lists follow every change of these. */
static bool addresses_frame(const struct evaluation *evaluation, uint8_t slot)
{
    const struct arch *arch = evaluation->site->scene->attempt->arch;
    const struct recipe *recipe = evaluation->recipe;
    uint64_t slots = SLOT_BIT(arch->sp) | arch->decoder->frame_pointers;
    if (recipe->is_single)
        slots |= arch->preserved;
    return (recipe->is_single || recipe->is_of_llvm) && slots & slot_bit_if_any(slot);
}

/* Where gcc has not followed a variable, it names the register that it once had. */
static bool is_untracked(const struct site *site, const struct recipe *recipe, uint8_t slot)
{
    return recipe->is_single && !recipe->is_of_llvm && slot != NO_SLOT && site->scope &&
           !site->has_left && site->index < site->scene->count &&
           site->scene->frames[site->index].exact &&
           !(site->scene->attempt->arch->preserved & SLOT_BIT(slot));
}

static bool is_frame_base(const struct site *site, uint64_t column)
{
    uint64_t base;
    return site->scope &&
           expression_is_register(site->scope->frame_base.code, site->scope->frame_base.size,
                                  &base) &&
           base == column;
}

static bool read_register(void *context, uint64_t column, uint64_t *bits)
{
    struct evaluation *evaluation = context;
    const struct arch *arch = evaluation->site->scene->attempt->arch;
    struct operand value = {.type = {OPERAND_GENERIC, arch->word_size}};
    unsigned index;
    const struct register_bank *bank = bank_of_column(arch, column, &index);
    uint8_t slot = arch_slot_of_dwarf(arch, column);
    /* Nothing tells whether such a register holds a float that it has widened. */
    if (bank && bank->float_form != FLOAT_LOW)
        return fail_as(evaluation, LACK_OPTIMISED);
    if (!read_as(evaluation, column, &value))
        return false;
    *bits = value.bits;
    evaluation->uses_frame |= slot == arch->sp;
    evaluation->uses_sp |= slot == arch->sp || is_frame_base(evaluation->site, column);
    if (!addresses_frame(evaluation, slot))
        return !is_untracked(evaluation->site, evaluation->recipe, slot) ||
               !(site_may_have_written(evaluation->site, slot) ||
                 site_may_yet_write(evaluation->site, slot)) ||
               fail_as(evaluation, LACK_OPTIMISED);
    evaluation->uses_frame = true;
    evaluation->uses_cfa_alone = false;
    return site_is_settled(evaluation->site, slot) || fail_as(evaluation, LACK_NO_FRAME);
}

static bool read_memory(void *context, uint64_t address, size_t size, uint64_t *value)
{
    struct evaluation *evaluation = context;
    const struct site *site = evaluation->site;
    uint8_t bytes[sizeof *value];
    struct lack lack;
    evaluation->reads_memory = true;
    if (evaluation->uses_frame && !site_keeps_stack_at(site, address))
        return fail_as(evaluation, LACK_NO_FRAME);
    if (!site_read(site, address, bytes, size, &lack))
        return fail(evaluation, lack);
    *value = bytes_to_uint(bytes, size, site->scene->attempt->arch->big_endian);
    return true;
}

static size_t run(struct evaluation *evaluation, const uint64_t *first,
                  struct object_piece *pieces);

static bool find_frame_base(struct evaluation *evaluation, uint64_t *base)
{
    const struct site *site = evaluation->site;
    struct object_piece pieces[OBJECT_PIECE_LIMIT];
    if (!site->scope || evaluation->is_frame_base)
        return fail_as(evaluation, LACK_INVALID);
    const struct recipe *recipe = evaluation->recipe;
    if (!recipe->is_of_llvm && (!recipe->is_single || recipe->outlasts_call) &&
        site_pushes_arguments(site))
        return fail_as(evaluation, LACK_OPTIMISED);
    struct evaluation inner = {.site = site,
                               .recipe = &site->scope->frame_base,
                               .is_frame_base = true,
                               .uses_cfa_alone = true};
    bool found = run(&inner, NULL, pieces) == 1;
    *base = pieces[0].number;
    found = found && (pieces[0].kind == PIECE_REGISTER ? read_register(&inner, *base, base)
                                                       : pieces[0].kind == PIECE_MEMORY);
    evaluation->uses_frame = evaluation->uses_sp = true;
    evaluation->uses_cfa_alone &= inner.uses_cfa_alone;
    return found || fail(evaluation, inner.lack);
}

static bool find_type(struct evaluation *evaluation, uint64_t offset, struct operand_type *found)
{
    const struct type *type =
        catalog_base_type(evaluation->site->scene->catalog, evaluation->recipe->owner, offset);
    if (!type || type->size == 0 || type->size > sizeof(uint64_t))
        return false;
    found->size = (uint8_t)type->size;
    found->kind = type->kind == TYPE_FLOAT ? OPERAND_FLOAT
                  : type->is_signed        ? OPERAND_SIGNED
                                           : OPERAND_UNSIGNED;
    return type->kind == TYPE_FLOAT ? type->size == sizeof(float) || type->size == sizeof(double)
                                    : type->kind >= TYPE_INTEGER && type->kind <= TYPE_CHARACTER;
}

/* A parameter that no generic word can stand for comes typed, though the operation does not say. */
static bool find_parameter(struct evaluation *evaluation, uint64_t offset, struct operand *answer)
{
    const struct site *site = evaluation->site;
    const struct entry *owner = evaluation->recipe->owner;
    const struct type *type = catalog_base_type(site->scene->catalog, owner, offset);
    if (!type || ((type->kind == TYPE_FLOAT || type->size > answer->type.size) &&
                  !find_type(evaluation, offset, &answer->type)))
        return false;
    if (answer->type.kind == OPERAND_SIGNED)
        answer->type.kind = OPERAND_UNSIGNED;
    return site_find_entry_value(site, false, catalog_parameter_key(owner, offset), answer);
}

/* A linker gives what it has discarded the address 0, or the highest. */
static bool relocate(const struct site *site, uint64_t address, uint64_t *relocated)
{
    const struct scene *scene = site->scene;
    *relocated = address + scene->home_of(scene->context, site->module).bias;
    return address != 0 && address != arch_wrap(scene->attempt->arch, UINT64_MAX);
}

/* Such a frame is built, so what is missing is the register that it hangs on. */
static bool is_at_call(const struct site *site)
{
    return !site->has_left && site->index < site->scene->count &&
           !site->scene->frames[site->index].exact;
}

static bool ask(void *context, enum need need, uint64_t subject, struct operand *answer)
{
    struct evaluation *evaluation = context;
    const struct site *site = evaluation->site;
    const struct entry *owner = evaluation->recipe->owner;
    const uint64_t *entry;
    bool found = false;
    switch (need) {
    case NEED_FRAME_BASE:
        return find_frame_base(evaluation, &answer->bits);
    case NEED_CFA:
        evaluation->uses_frame = true;
        return site_find_cfa(site, &answer->bits) ||
               fail_as(evaluation, is_at_call(site) ? LACK_REGISTER : LACK_NO_FRAME);
    case NEED_THREAD_LOCAL:
        return site_find_thread_local(site, subject, &answer->bits) ||
               fail_as(evaluation, LACK_THREAD_LOCAL);
    case NEED_REGISTER:
        return read_as(evaluation, subject, answer);
    case NEED_ADDRESS:
        found = relocate(site, subject, &answer->bits);
        break;
    case NEED_TABLE_ENTRY:
        found = (entry = catalog_table_entry(site->scene->catalog, owner, subject)) != NULL;
        answer->bits = found ? *entry : 0;
        break;
    case NEED_TYPE:
        found = find_type(evaluation, subject, &answer->type);
        break;
    case NEED_ENTRY_REGISTER:
        found = site_find_entry_value(site, true, subject, answer);
        break;
    case NEED_ENTRY_PARAMETER:
        found = find_parameter(evaluation, subject, answer);
        break;
    }
    return found || fail_as(evaluation, LACK_OPTIMISED);
}

/* Gives at least one piece. */
static size_t run(struct evaluation *evaluation, const uint64_t *first, struct object_piece *pieces)
{
    const struct arch *arch = evaluation->site->scene->attempt->arch;
    const struct recipe *recipe = evaluation->recipe;
    const struct expression_host host = {.context = evaluation,
                                         .read_register = read_register,
                                         .read_memory = read_memory,
                                         .word_size = arch->word_size,
                                         .big_endian = arch->big_endian,
                                         .ask = ask,
                                         .offset_size = recipe->offset_size};
    size_t count = expression_locate(&host, recipe->code, recipe->size, first, pieces);
    if (count > 0)
        return count;
    fail_as(evaluation, LACK_INVALID);
    pieces[0] = (struct object_piece){PIECE_FAILED, WHOLE_OBJECT, .number = 0};
    return 1;
}

static bool compute(struct evaluation *evaluation, const uint64_t *first, struct operand *value)
{
    struct object_piece pieces[OBJECT_PIECE_LIMIT];
    if (run(evaluation, first, pieces) != 1)
        return false;
    if (pieces[0].kind == PIECE_REGISTER)
        return read_as(evaluation, pieces[0].number, value);
    value->bits = low_bytes(pieces[0].number, value->type.size);
    /* The bits of a float mean nothing at another size. */
    return (pieces[0].kind == PIECE_MEMORY || pieces[0].kind == PIECE_NUMBER) &&
           (value->type.kind == OPERAND_FLOAT ? pieces[0].size == value->type.size
                                              : pieces[0].size >= value->type.size);
}

bool recipe_compute(const struct site *site, const struct recipe *recipe, const uint64_t *first,
                    uint64_t *number, struct lack *lack)
{
    struct evaluation evaluation = {.site = site, .recipe = recipe};
    struct operand value = {.type = {OPERAND_GENERIC, site->scene->attempt->arch->word_size}};
    bool found = compute(&evaluation, first, &value);
    if (found && evaluation.uses_frame && site_end_of_prologue(site))
        found = fail_as(&evaluation, LACK_NO_FRAME);
    *number = value.bits;
    *lack = evaluation.lack;
    return found;
}

bool recipe_compute_as(const struct site *site, const struct recipe *recipe, struct operand *value)
{
    return compute(&(struct evaluation){.site = site, .recipe = recipe}, NULL, value);
}

static void set_piece(struct location *location, enum object_piece_kind kind, uint64_t number)
{
    location->count = 1;
    location->pieces[0] = (struct object_piece){kind, WHOLE_OBJECT, .number = number};
}

void location_in_memory(struct location *location, const struct site *site, uint64_t address)
{
    location->site = *site;
    location->recipe = (struct recipe){0};
    location->size = 0;
    set_piece(location, PIECE_MEMORY, address);
}

/* An argument is not at its one location before the function or its caller has put it there. */
static void check_arrival(struct location *location, const struct variable *variable,
                          bool uses_cfa_alone)
{
    const struct site *site = &location->site;
    const struct argument_registers *abi = &site->scene->attempt->arch->values->arguments;
    const struct object_piece *home = &location->pieces[0];
    uint64_t body = site_end_of_prologue(site), cfa, column;
    bool has_home = variable->is_argument && location->count == 1 && home->kind == PIECE_MEMORY &&
                    site_find_cfa(site, &cfa);
    if (has_home && home->number >= cfa && (uses_cfa_alone || !body) &&
        !abi->have_homes_in_caller && !site_has_foreign_abi(site))
        return;
    enum home_state state =
        has_home ? site_state_of_home(site, home->number, location->size, body) : HOME_UNKNOWN;
    if (state == HOME_FILLED || (state == HOME_UNKNOWN && !body))
        return;
    bool is_passed = site_find_argument(site, variable, &column);
    set_piece(location, is_passed ? PIECE_REGISTER : PIECE_FAILED, is_passed ? column : 0);
    lack_set(&location->lack, LACK_NO_FRAME);
}

static bool is_in_saved_register(const struct location *location)
{
    const struct arch *arch = location->site.scene->attempt->arch;
    const struct object_piece *piece = &location->pieces[0];
    return piece->kind == PIECE_REGISTER &&
           arch->preserved & slot_bit_if_any(bank_slot_of_column(arch, piece->number));
}

/* LLVM leaves an argument in its register until a call is over, and only then turns to its entry
 * value; which it does only for one that is never changed. */
static const struct recipe *choose_recipe(const struct site *site, const struct variable *variable)
{
    const struct recipe *now = &variable->location, *later = &variable->later_location;
    struct register_value value;
    struct lack lack;
    uint64_t column, entry_column;
    return now->is_of_llvm && expression_is_register(now->code, now->size, &column) &&
                   expression_is_entry_value(later->code, later->size, &entry_column) &&
                   column == entry_column && !site_read_register(site, column, now, &value, &lack)
               ? later
               : now;
}

/* Leaves out a piece that cannot be what the compiler says. */
static void check_piece(const struct evaluation *evaluation, const struct variable *variable,
                        struct location *location, struct object_piece *piece)
{
    const struct site *site = evaluation->site;
    enum type_kind kind = variable->type->kind;
    if (piece->kind == PIECE_MEMORY && evaluation->uses_frame &&
        !site_keeps_stack_at(site, piece->number)) {
        piece->kind = PIECE_FAILED;
        lack_set(&location->lack, LACK_NO_FRAME);
    }
    /* LLVM forgets to load a value that it has spilled, and computes with the slot's address. */
    if (piece->kind == PIECE_NUMBER && evaluation->recipe->is_of_llvm && evaluation->uses_sp &&
        !evaluation->reads_memory && kind != TYPE_POINTER && kind != TYPE_REFERENCE)
        piece->kind = PIECE_ABSENT;
    const struct arch *arch = site->scene->attempt->arch;
    uint8_t slot = arch_slot_of_dwarf(arch, piece->number);
    if (piece->kind == PIECE_REGISTER && !variable->is_argument &&
        is_untracked(site, evaluation->recipe, slot) && site_may_yet_write(site, slot))
        piece->kind = PIECE_ABSENT;
    if (piece > location->pieces && kind != TYPE_RECORD && piece->kind == PIECE_REGISTER &&
        piece[-1].kind == PIECE_REGISTER && piece->number == piece[-1].number + 1 &&
        site_has_split_pair(site, evaluation->recipe, arch_slot_of_dwarf(arch, piece[-1].number),
                            slot))
        piece->kind = PIECE_ABSENT;
}

void location_of_variable(struct location *location, const struct site *site,
                          const struct variable *variable, uint64_t size)
{
    struct evaluation evaluation = {
        .site = site, .recipe = choose_recipe(site, variable), .uses_cfa_alone = true};
    location->site = *site;
    location->recipe = *evaluation.recipe;
    location->size = size;
    location->count = run(&evaluation, NULL, location->pieces);
    location->lack = evaluation.lack;
    for (size_t i = 0; i < location->count; i++)
        check_piece(&evaluation, variable, location, &location->pieces[i]);
    if (evaluation.recipe->is_single && site->scope && !site->has_left &&
        (evaluation.uses_frame || is_in_saved_register(location)))
        check_arrival(location, variable, evaluation.uses_cfa_alone);
}
