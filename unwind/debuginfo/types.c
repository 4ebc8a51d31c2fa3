/* Types, and the members of records and enums. */
#include "unwind/debuginfo/reader.h"

#include <dwarf.h>
#include <string.h>

enum { TYPE_DEPTH_LIMIT = 64, MEMBER_LIMIT = 1 << 16, BIT_FIELD_LIMIT = 128 };

static const struct type unknown_type = {.tag = ""};

bool find_type_of(struct reader *reader, Dwarf_Die *die, Dwarf_Die *type)
{
    Dwarf_Attribute attribute;
    Dwarf_Die owner;
    if (!reader_attribute(reader, die, DW_AT_type, &attribute, &owner) ||
        !debug_info_follow(reader->info, &owner, DW_AT_type, type))
        return false;
    if (debug_info_follow(reader->info, type, DW_AT_signature, &owner))
        *type = owner;
    return true;
}

static bool is_text(const char *name, uint64_t size)
{
    return size <= sizeof(uint32_t) && word_list_has("char wchar_t char16_t char32_t", name);
}

static void describe_base(struct type *type, Dwarf_Die *die)
{
    uint64_t encoding = 0;
    die_number(die, DW_AT_encoding, &encoding);
    type->is_signed = encoding == DW_ATE_signed || encoding == DW_ATE_signed_char;
    if (encoding == DW_ATE_float)
        type->kind = TYPE_FLOAT;
    else if (encoding == DW_ATE_complex_float)
        type->kind = TYPE_COMPLEX;
    else if (encoding == DW_ATE_boolean)
        type->kind = TYPE_BOOLEAN;
    else if (is_text(type->tag, type->size) ||
             (encoding == DW_ATE_UTF && type->size <= sizeof(uint32_t)))
        type->kind = TYPE_CHARACTER;
    else if (type->is_signed || encoding == DW_ATE_unsigned || encoding == DW_ATE_unsigned_char)
        type->kind = TYPE_INTEGER;
}

static void read_bound(struct reader *reader, Dwarf_Die *range, struct type *array)
{
    Dwarf_Attribute attribute;
    Dwarf_Die owner, variable;
    uint64_t first = 0;
    array->bound_is_last = !reader_has(reader, range, DW_AT_count);
    unsigned name = array->bound_is_last ? DW_AT_upper_bound : DW_AT_count;
    if (!reader_attribute(reader, range, name, &attribute, &owner))
        return;
    die_number(&owner, DW_AT_lower_bound, &first);
    if (die_number(&owner, name, &array->count)) {
        array->count += array->bound_is_last ? 1 - first : 0;
        array->count = low_bytes(array->count, image_info(reader->image)->word_size);
        array->has_count = true;
    } else if (debug_info_follow(reader->info, &owner, name, &variable)) {
        array->bound_variable = reader_entry(reader, &variable);
    } else {
        array->bound = read_recipe(reader, &owner, name, UINT64_MAX);
    }
}

/* An array of several dimensions becomes one of arrays. */
static void describe_array(struct reader *reader, struct type *array, Dwarf_Die *die)
{
    const struct type model = *array;
    Dwarf_Die range;
    unsigned dimension = 0;
    for (bool more = debug_info_first_child(reader->info, die, &range);
         more && dimension < TYPE_DEPTH_LIMIT; more = debug_info_next_child(reader->info, &range)) {
        if (dwarf_tag(&range) != DW_TAG_subrange_type)
            continue;
        if (dimension > 0) {
            struct type *inner = reader_copy(reader, &model, sizeof model);
            if (!inner)
                return;
            array->target = inner;
            array = inner;
        }
        array->dimension = dimension++;
        read_bound(reader, &range, array);
    }
}

static bool is_alias(int tag)
{
    return tag == DW_TAG_typedef || tag == DW_TAG_const_type || tag == DW_TAG_volatile_type ||
           tag == DW_TAG_restrict_type || tag == DW_TAG_atomic_type ||
           tag == DW_TAG_template_alias || tag == DW_TAG_immutable_type;
}

static void describe(struct reader *reader, struct type *type, Dwarf_Die *die)
{
    int tag = dwarf_tag(die);
    bool is_reference = tag == DW_TAG_reference_type || tag == DW_TAG_rvalue_reference_type;
    uint64_t encoding = 0;
    if (tag == DW_TAG_base_type) {
        describe_base(type, die);
    } else if (tag == DW_TAG_pointer_type || is_reference ||
               strcmp(type->tag, "decltype(nullptr)") == 0) {
        type->kind =
            is_reference || (type->is_rust && *type->tag == '&') ? TYPE_REFERENCE : TYPE_POINTER;
        type->size = image_info(reader->image)->word_size;
    } else if (tag == DW_TAG_enumeration_type) {
        type->kind = TYPE_ENUM;
        type->size = type->size ? type->size : type->target->size;
        type->is_signed = type->target->is_signed ||
                          (die_number(die, DW_AT_encoding, &encoding) && encoding == DW_ATE_signed);
    } else if (tag == DW_TAG_array_type) {
        type->kind = TYPE_ARRAY;
        type->size = 0;
        describe_array(reader, type, die);
    } else if (scopes_is_class(tag)) {
        type->kind = TYPE_RECORD;
        type->is_declaration = dwarf_hasattr(die, DW_AT_declaration);
    } else if (tag == DW_TAG_subroutine_type) {
        type->kind = TYPE_FUNCTION;
    }
}

/* Members are not read here, so a type that leads back to itself is damaged. */
static const void *answer_type(struct reader *reader, const struct question *question)
{
    (void)question;
    Dwarf_Die die = *reader->subject;
    struct type *type = reader_allocate(reader, sizeof *type);
    const struct entry *entry = reader_entry(reader, &die);
    const char *name = reader_text(reader, debug_info_name(reader->info, &die));
    int tag = dwarf_tag(&die);
    if (!type || !entry)
        return NULL;
    const struct type *target = read_type_of(reader, &die);
    if (is_alias(tag)) {
        *type = *target;
        type->entry = entry;
        type->is_volatile |= tag == DW_TAG_volatile_type;
        if (type->kind == TYPE_INTEGER && name && is_text(name, type->size))
            type->kind = TYPE_CHARACTER;
        return type;
    }
    *type = (struct type){.tag = name ? name : "",
                          .is_rust = die_language(&die) == DW_LANG_Rust,
                          .target = target,
                          .entry = entry,
                          .definition = entry};
    die_number(&die, DW_AT_byte_size, &type->size);
    describe(reader, type, &die);
    return type;
}

const struct type *read_type(struct reader *reader, Dwarf_Die *die)
{
    if (reader->depth == TYPE_DEPTH_LIMIT || !debug_info_step(reader->info))
        return &unknown_type;
    struct reader inner = *reader;
    inner.subject = die;
    inner.depth++;
    const struct type *type =
        reader_ask(&inner, (struct question){answer_type, .subjects = {die->addr}});
    return type ? type : &unknown_type;
}

const struct type *read_type_of(struct reader *reader, Dwarf_Die *die)
{
    Dwarf_Die type;
    return find_type_of(reader, die, &type) ? read_type(reader, &type) : &unknown_type;
}

static const void *answer_base_type(struct reader *reader, const struct question *question)
{
    const struct entry *owner = question->subjects[0];
    Dwarf_Die die = owner->die;
    uint64_t unit = dwarf_dieoffset(&die) - owner->offset_in_unit;
    if (!reader_entry_at(reader, owner, unit + question->numbers[0], &die))
        return NULL;
    return dwarf_tag(&die) == DW_TAG_formal_parameter ? read_type_of(reader, &die)
                                                      : read_type(reader, &die);
}

const struct type *catalog_base_type(struct catalog *catalog, const struct entry *owner,
                                     uint64_t offset)
{
    return catalog_ask(catalog, (struct question){answer_base_type, .image = owner->image,
                                                  .subjects = {owner}, .numbers = {offset}});
}

/* Before DWARF 4 an offset is an expression too, and a bit field counts from the most significant
 * bit of its storage. */
static void place_member(struct reader *reader, Dwarf_Die *die, struct member *member)
{
    uint64_t offset = 0, bits = 0, from_top, storage = member->type->size;
    if (!die_number(die, DW_AT_data_member_location, &offset))
        member->place = read_recipe(reader, die, DW_AT_data_member_location, UINT64_MAX);
    struct cursor code = cursor_over(member->place.code, member->place.size, false);
    if (cursor_u8(&code) == DW_OP_plus_uconst) {
        uint64_t constant = cursor_uleb(&code);
        offset = cursor_left(&code) ? 0 : constant;
        member->place.size = cursor_left(&code) ? member->place.size : 0;
    }
    member->bit_offset = 8 * offset;
    die_number(die, DW_AT_data_bit_offset, &member->bit_offset);
    die_number(die, DW_AT_bit_size, &bits);
    die_number(die, DW_AT_byte_size, &storage);
    member->bit_count = bits <= BIT_FIELD_LIMIT ? (unsigned)bits : 0;
    if (die_number(die, DW_AT_bit_offset, &from_top))
        member->bit_offset +=
            reader->info->view.big_endian ? from_top : 8 * storage - from_top - bits;
}

static struct member read_member(struct reader *reader, Dwarf_Die *die)
{
    struct member member = {.name = reader_text(reader, debug_info_name(reader->info, die)),
                            .type = read_type_of(reader, die),
                            .is_base = dwarf_tag(die) == DW_TAG_inheritance};
    member.has_value = die_number(die, DW_AT_const_value, &member.value);
    place_member(reader, die, &member);
    return member;
}

static bool read_discriminant_value(struct reader *reader, Dwarf_Die *variant,
                                    struct member *member)
{
    enum { HALF = sizeof member->value };
    Dwarf_Attribute attribute;
    Dwarf_Block block;
    bool big_endian = reader->info->view.big_endian;
    if (dwarf_formblock(dwarf_attr(variant, DW_AT_discr_value, &attribute), &block) != 0)
        return die_number(variant, DW_AT_discr_value, &member->value);
    if (block.length != 2 * (size_t)HALF)
        return false;
    member->value = bytes_to_uint(block.data + (big_endian ? HALF : 0), HALF, big_endian);
    member->value_high = bytes_to_uint(block.data + (big_endian ? 0 : HALF), HALF, big_endian);
    return true;
}

/* Each of Rust's variants has one member: a record as large as the whole. */
static void read_variants(struct reader *reader, Dwarf_Die *part, struct members *members,
                          struct array *items)
{
    struct debug_info *info = reader->info;
    Dwarf_Die variant, die;
    members->are_variants = true;
    if (debug_info_follow(info, part, DW_AT_discr, &die)) {
        struct member discriminant = read_member(reader, &die);
        members->discriminant = reader_copy(reader, &discriminant, sizeof discriminant);
    }
    for (bool more = debug_info_first_child(info, part, &variant);
         more && items->count < MEMBER_LIMIT; more = debug_info_next_child(info, &variant)) {
        if (dwarf_tag(&variant) != DW_TAG_variant || !debug_info_first_child(info, &variant, &die))
            continue;
        struct member member = read_member(reader, &die);
        member.has_value = read_discriminant_value(reader, &variant, &member);
        if (member.has_value || !dwarf_hasattr(&variant, DW_AT_discr_value))
            reader_push(reader, items, &member, sizeof member);
    }
}

/* A static member is a declaration. */
static bool is_shown(struct reader *reader, Dwarf_Die *die, int tag)
{
    const char *name = debug_info_name(reader->info, die);
    bool is_virtual_table = name && strncmp(name, "_vptr", strlen("_vptr")) == 0;
    return tag == DW_TAG_inheritance || tag == DW_TAG_enumerator ||
           (tag == DW_TAG_member && !dwarf_hasattr(die, DW_AT_declaration) && !is_virtual_table);
}

static const void *answer_members(struct reader *reader, const struct question *question)
{
    Dwarf_Die record = ((const struct entry *)question->subjects[0])->die, child;
    struct members members = {0};
    struct array items = {0};
    for (bool more = debug_info_first_child(reader->info, &record, &child);
         more && items.count < MEMBER_LIMIT && !members.are_variants;
         more = debug_info_next_child(reader->info, &child)) {
        int tag = dwarf_tag(&child);
        if (is_shown(reader, &child, tag)) {
            struct member member = read_member(reader, &child);
            reader_push(reader, &items, &member, sizeof member);
        } else if (tag == DW_TAG_variant_part && items.count == 0) {
            read_variants(reader, &child, &members, &items);
        } else if (tag == DW_TAG_template_type_parameter && !members.parameter) {
            members.parameter = read_type_of(reader, &child);
        }
    }
    members.items = items.items;
    members.count = items.count;
    return reader_copy(reader, &members, sizeof members);
}

const struct members *catalog_members(struct catalog *catalog, const struct type *type)
{
    const struct entry *entry = type->definition;
    return entry && !type->is_declaration
               ? catalog_ask(catalog, (struct question){answer_members, .image = entry->image,
                                                        .subjects = {entry}})
               : NULL;
}
