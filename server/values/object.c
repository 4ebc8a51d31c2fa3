#include "server/values/object.h"

#include "unwind/debuginfo/members.h"

#include <stdio.h>

enum { DIMENSION_LIMIT = 16, REFERENCE_LIMIT = 4 };

void object_fail(struct object *object, struct lack lack)
{
    struct location *location = &object->location;
    location->lack = lack;
    location->count = 1;
    location->pieces[0] = (struct object_piece){.kind = PIECE_FAILED, .bit_count = WHOLE_OBJECT};
}

static void set_type(struct object *object, const struct type *type, uint64_t bit_offset)
{
    object->type = type;
    object->bit_offset = bit_offset;
    object->bit_count = 0;
}

/* Only what lies in a register needs it, and nothing of a variable length does. */
static uint64_t fixed_size_of(const struct type *type)
{
    uint64_t count = 1;
    for (unsigned i = 0; type->kind == TYPE_ARRAY && i < DIMENSION_LIMIT; i++, type = type->target)
        count *= type->count;
    return count * type->size;
}

void object_of_variable(struct object *object, const struct site *site,
                        const struct variable *variable)
{
    set_type(object, variable->type, 0);
    location_of_variable(&object->location, site, variable, fixed_size_of(variable->type));
}

void object_in_memory(struct object *object, const struct site *site, const struct type *type,
                      uint64_t address)
{
    set_type(object, type, 0);
    location_in_memory(&object->location, site, address);
}

unsigned object_bit_count(const struct object *object)
{
    uint64_t size = object->type->size;
    return object->bit_count ? object->bit_count
                             : 8 * (unsigned)(size <= NUMBER_BITS ? size : NUMBER_BITS);
}

bool object_read(const struct object *object, struct number *number, struct lack *lack)
{
    unsigned bits = object_bit_count(object);
    return bits ? location_read(&object->location, object->bit_offset, bits,
                                object->type->kind == TYPE_FLOAT, number, lack)
                : lack_set(lack, LACK_INVALID);
}

bool object_is_lost(const struct object *object, struct lack *lack)
{
    const struct location *location = &object->location;
    enum object_piece_kind kind = location->pieces[0].kind;
    *lack = kind == PIECE_FAILED ? location->lack : (struct lack){.kind = LACK_OPTIMISED};
    return location->count == 1 && kind <= PIECE_FAILED;
}

bool object_address(const struct object *object, uint64_t *address)
{
    const struct location *location = &object->location;
    const struct object_piece *piece = location->pieces;
    *address =
        arch_wrap(location->site.scene->attempt->arch, piece->number + object->bit_offset / 8);
    return piece->kind == PIECE_MEMORY && piece->bit_count == WHOLE_OBJECT &&
           object->bit_offset % 8 == 0 && !object->bit_count;
}

const struct members *object_members(const struct object *object)
{
    struct catalog *catalog = object_catalog(object);
    return object->type->kind == TYPE_RECORD
               ? catalog_members(catalog, catalog_definition(catalog, object->type))
               : NULL;
}

void object_to_member(struct object *object, const struct member *member)
{
    struct site site = object->location.site;
    struct lack lack = {.kind = LACK_OPTIMISED};
    uint64_t record, address;
    bool is_in_memory = object_address(object, &record);
    set_type(object, member->type, object->bit_offset + member->bit_offset);
    object->bit_count = member->bit_count;
    /* LLVM passes one bit field off as the whole record. */
    if (member->bit_count && object->location.recipe.is_of_llvm &&
        object->location.pieces[0].kind == PIECE_NUMBER)
        object_fail(object, lack);
    if (member->place.size == 0)
        return;
    if (is_in_memory && recipe_compute(&site, &member->place, &record, &address, &lack))
        object_in_memory(object, &site, member->type, address);
    else
        object_fail(object, lack);
}

/* The pointer itself is gone, but not what it would lead to. */
static void follow_implicit(struct object *object, struct object_piece pointer)
{
    struct site site = object->location.site;
    const struct type *type = object->type->target;
    const struct variable *variable =
        site.scope ? catalog_variable(site.scene->catalog, object->location.recipe.owner,
                                      pointer.number, site.scope->address)
                   : NULL;
    if (variable)
        object_of_variable(object, &site, variable);
    if (!variable || pointer.size > UINT32_MAX)
        object_fail(object, (struct lack){.kind = LACK_OPTIMISED});
    set_type(object, type, 8 * (pointer.size & UINT32_MAX));
}

void object_to_target(struct object *object)
{
    struct site site = object->location.site;
    struct number address;
    struct lack lack;
    uint64_t offset = object->bit_offset;
    const struct object_piece *piece = location_piece_at(&object->location, &offset);
    if (piece && piece->kind == PIECE_POINTER && offset == 0) {
        follow_implicit(object, *piece);
        return;
    }
    bool is_known = object_read(object, &address, &lack);
    object_in_memory(object, &site, object->type->target, is_known ? address.low : 0);
    if (!is_known)
        object_fail(object, lack);
}

void object_to_referent(struct object *object)
{
    for (unsigned i = 0; i < REFERENCE_LIMIT && object->type->kind == TYPE_REFERENCE; i++)
        object_to_target(object);
}

bool object_to_named(struct object *object, const char *path, size_t length)
{
    for (const char *end = path + length; path < end;) {
        const char *dot = memchr(path, '.', (size_t)(end - path));
        size_t own = (size_t)((dot ? dot : end) - path);
        struct member_path found;
        char numbered[32];
        if (*path >= '0' && *path <= '9')
            snprintf(numbered, sizeof numbered, "__%.*s", (int)own, path);
        if (!(*path >= '0' && *path <= '9'
                  ? members_find(object_catalog(object), object->type, numbered, strlen(numbered),
                                 &found)
                  : members_find(object_catalog(object), object->type, path, own, &found)))
            return false;
        for (size_t i = 0; i < found.count; i++)
            object_to_member(object, found.steps[i]);
        path += own + (dot != NULL);
    }
    return true;
}

bool object_to_variant(struct object *object, struct lack *lack)
{
    const struct members *members = object_members(object);
    if (!members || !members->are_variants)
        return true;
    struct number tag = {0};
    uint64_t size = sizeof tag.low;
    if (members->discriminant) {
        struct object discriminant = *object;
        object_to_member(&discriminant, members->discriminant);
        size = discriminant.type->size < size ? discriminant.type->size : size;
        if (!object_read(&discriminant, &tag, lack))
            return false;
    }
    const struct member *chosen = NULL;
    for (size_t i = 0; i < members->count; i++) {
        const struct member *variant = &members->items[i];
        if (variant->has_value ? low_bytes(variant->value, (size_t)size) == tag.low &&
                                     variant->value_high == tag.high
                               : !chosen)
            chosen = variant;
    }
    if (!chosen)
        return lack_set(lack, LACK_NO_VARIANT);
    object_to_member(object, chosen);
    return true;
}

static bool read_bound(const struct site *site, const struct type *array, uint64_t *bound,
                       struct lack *lack)
{
    if (!array->bound_variable)
        return recipe_compute(site, &array->bound, NULL, bound, lack);
    const struct variable *variable =
        site->scope
            ? catalog_variable(site->scene->catalog, array->bound_variable, 0, site->scope->address)
            : NULL;
    struct object object;
    struct number number;
    if (!variable)
        return lack_set(lack, LACK_OPTIMISED);
    object_of_variable(&object, site, variable);
    bool is_known = object_read(&object, &number, lack);
    *bound = is_known ? number.low : 0;
    return is_known;
}

bool object_count_of(const struct object *object, const struct type *array, uint64_t *count,
                     struct lack *lack)
{
    const struct site *site = &object->location.site;
    *count = array->count;
    if (array->has_count)
        return true;
    bool is_known = read_bound(site, array, count, lack);
    *count = arch_wrap(site->scene->attempt->arch, *count + array->bound_is_last);
    return is_known;
}

bool object_size_of(const struct object *object, const struct type *type, uint64_t *size,
                    struct lack *lack)
{
    *size = 1;
    for (unsigned i = 0; type->kind == TYPE_ARRAY && i < DIMENSION_LIMIT; i++) {
        uint64_t count;
        if (!object_count_of(object, type, &count, lack))
            return false;
        *size *= count;
        type = type->target;
    }
    type = catalog_definition(object_catalog(object), type);
    *size *= type->size;
    return !type->is_declaration || lack_set(lack, LACK_UNDEFINED);
}
