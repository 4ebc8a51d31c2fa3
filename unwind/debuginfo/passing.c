/* What calls pass, by their own account: the source of a parameter's value at a function's entry.
 */
#include "unwind/debuginfo/reader.h"
#include "unwind/debuginfo/tail_calls.h"
#include "unwind/tables/dwarf/expression.h"

#include <dwarf.h>

enum { PASSED_LIMIT = 64 };

uint64_t catalog_parameter_key(const struct entry *owner, uint64_t offset)
{
    return (uintptr_t)owner->die.addr - owner->offset_in_unit + offset;
}

static struct recipe read_either(struct reader *reader, Dwarf_Die *die, unsigned standard,
                                 unsigned gnu)
{
    return read_recipe(reader, die, dwarf_hasattr(die, standard) ? standard : gnu, UINT64_MAX);
}

static bool read_passed(struct reader *reader, Dwarf_Die *die, struct passed_value *passed)
{
    struct recipe place = read_recipe(reader, die, DW_AT_location, UINT64_MAX);
    Dwarf_Die parameter;
    passed->value = read_either(reader, die, DW_AT_call_value, DW_AT_GNU_call_site_value);
    passed->value.outlasts_call = !passed->value.is_of_llvm;
    passed->is_in_register = expression_is_register(place.code, place.size, &passed->key);
    if (passed->is_in_register)
        return true;
    if (!debug_info_follow(reader->info, die, DW_AT_call_parameter, &parameter) &&
        !debug_info_follow(reader->info, die, DW_AT_abstract_origin, &parameter))
        return false;
    passed->key = (uintptr_t)parameter.addr;
    return true;
}

struct call {
    struct passing passing;
    struct recipe target;
};

enum call_kind { CALL_RETURNING, JUMP_BEFORE, JUMP_AT };

static const void *answer_call(struct reader *reader, const struct question *question)
{
    uint64_t pc = question->numbers[0], kind = question->numbers[1], end;
    Dwarf_Die site, child;
    if (kind == CALL_RETURNING ? !call_sites_find_call(reader->state, pc, NULL, &site, &end)
                               : !call_sites_find_jump(reader->state, pc, kind == JUMP_AT, &site))
        return NULL;
    struct array values = {0};
    for (bool more = debug_info_first_child(reader->info, &site, &child);
         more && values.count < PASSED_LIMIT; more = debug_info_next_child(reader->info, &child)) {
        struct passed_value passed;
        if (read_passed(reader, &child, &passed))
            reader_push(reader, &values, &passed, sizeof passed);
    }
    struct call call = {
        .passing = {reader->image, pc - (kind != JUMP_AT), values.items, values.count},
        .target = read_either(reader, &site, DW_AT_call_target, DW_AT_GNU_call_site_target)};
    return reader_copy(reader, &call, sizeof call);
}

static const struct call *read_call(struct reader *reader, struct image *image, uint64_t pc,
                                    enum call_kind kind)
{
    return reader_enter(reader,
                        &(struct question){answer_call, .image = image, .numbers = {pc, kind}});
}

static const void *answer_way(struct reader *reader, const struct question *question)
{
    struct code_place caller = {reader->image, question->numbers[0], NULL};
    struct code_place callee = {(struct image *)question->subjects[0], question->numbers[1], NULL};
    struct tail_calls jumps;
    bool may_return_to_itself;
    const struct call *first = read_call(reader, caller.image, caller.address, CALL_RETURNING);
    if (!first)
        return NULL;
    if (!tail_calls_find(caller, callee, &jumps) ||
        !tail_calls_may_circle(callee, caller.image, &may_return_to_itself)) {
        reader_starve(reader);
        return NULL;
    }
    struct passing *calls = reader_allocate(reader, (jumps.count + 1) * sizeof *calls);
    if (!calls || may_return_to_itself || (!jumps.arrive && !first->target.size))
        return NULL;
    calls[0] = first->passing;
    for (size_t i = 0; i < jumps.count; i++) {
        const struct tail_call *jump = &jumps.calls[i];
        const struct call *call = read_call(reader, jump->jump.image, jump->jump.address,
                                            jump->exact ? JUMP_AT : JUMP_BEFORE);
        if (!call)
            return NULL;
        calls[i + 1] = call->passing;
    }
    struct way way = {calls, jumps.count + 1, jumps.arrive ? (struct recipe){0} : first->target};
    return reader_copy(reader, &way, sizeof way);
}

const struct way *catalog_way(struct catalog *catalog, struct image *caller,
                              uint64_t return_address, struct image *callee, uint64_t entry)
{
    return catalog_ask(catalog,
                       (struct question){answer_way, .takes_locks = true, .image = caller,
                                         .subjects = {callee}, .numbers = {return_address, entry}});
}
