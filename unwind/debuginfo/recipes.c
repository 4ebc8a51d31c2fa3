/* The expressions that attributes hold, alone or in lists. libdw would give them parsed, and has no
 * way to the lists of a split unit that it has not opened itself. */
#include "unwind/debuginfo/reader.h"
#include "unwind/debuginfo/side_files.h"

#include <dwarf.h>
#include <string.h>

enum { EXPRESSION_SIZE_LIMIT = 1 << 16, LONGEST_BOUNDS = 64, CONSTANT_SIZE = 16 };

/* What reading a unit's lists and addresses takes. */
struct unit_form {
    const struct dwarf_view *view;
    bool is_split;
    Dwarf_Die root;
    Dwarf_Half version;
    uint8_t address_size, offset_size;
    uint64_t base_address;
};

static bool find_form(struct debug_info *info, Dwarf_Die *die, struct unit_form *form)
{
    *form = (struct unit_form){.view = &info->view};
    if (dwarf_cu_info(die->cu, &form->version, NULL, &form->root, NULL, NULL, &form->address_size,
                      &form->offset_size) != 0)
        return false;
    const struct side_view *side = side_view_of(info, die);
    if (side) {
        form->view = &side->view;
        form->is_split = true;
        form->base_address = side->base_address;
    } else if (dwarf_lowpc(&form->root, &form->base_address) != 0) {
        form->base_address = 0;
    }
    return form->address_size == 4 || form->address_size == 8;
}

static uint64_t section_offset(const struct unit_form *form, const Dwarf_Attribute *attribute)
{
    struct cursor value = dwarf_view_value(form->view, attribute);
    uint64_t offset = cursor_uint(&value, form->offset_size);
    return value.failed ? UINT64_MAX : offset;
}

static uint64_t base_of(struct unit_form *form, unsigned name, uint64_t otherwise)
{
    Dwarf_Attribute attribute;
    return dwarf_attr(&form->root, name, &attribute) ? section_offset(form, &attribute) : otherwise;
}

static bool read_table_entry(struct unit_form *form, uint64_t index, uint64_t *address)
{
    uint64_t base = base_of(form, DW_AT_addr_base, base_of(form, DW_AT_GNU_addr_base, 0));
    struct cursor table = dwarf_view_at(form->view, DEBUG_ADDR, base + index * form->address_size);
    *address = cursor_uint(&table, form->address_size);
    return !table.failed;
}

static const void *answer_table_entry(struct reader *reader, const struct question *question)
{
    Dwarf_Die die = ((const struct entry *)question->subjects[0])->die;
    struct unit_form form;
    uint64_t address;
    return find_form(reader->info, &die, &form) &&
                   read_table_entry(&form, question->numbers[0], &address)
               ? reader_copy(reader, &address, sizeof address)
               : NULL;
}

const uint64_t *catalog_table_entry(struct catalog *catalog, const struct entry *owner,
                                    uint64_t index)
{
    return catalog_ask(catalog, (struct question){answer_table_entry, .image = owner->image,
                                                  .subjects = {owner}, .numbers = {index}});
}

struct list {
    struct unit_form *form;
    struct cursor bytes;
    uint64_t base, start, end;
};

enum step { STEP_END, STEP_BASE, STEP_RANGE, STEP_DEFAULT };

static uint64_t indexed(struct list *list)
{
    uint64_t address;
    list->bytes.failed |= !read_table_entry(list->form, cursor_uleb(&list->bytes), &address);
    return address;
}

static uint64_t plain(struct list *list)
{
    return cursor_uint(&list->bytes, list->form->address_size);
}

static enum step read_old_bounds(struct list *list)
{
    uint64_t first = plain(list), second = plain(list);
    if (first == low_bytes(UINT64_MAX, list->form->address_size)) {
        list->base = second;
        return STEP_BASE;
    }
    list->start = list->base + first;
    list->end = list->base + second;
    return first || second ? STEP_RANGE : STEP_END;
}

/* The split units of DWARF 4 have the first three kinds, with a length of fixed size. */
static enum step read_bounds(struct list *list)
{
    struct cursor *bytes = &list->bytes;
    uint8_t kind = cursor_u8(bytes);
    switch (kind) {
    case DW_LLE_base_addressx:
    case DW_LLE_base_address:
        list->base = kind == DW_LLE_base_address ? plain(list) : indexed(list);
        return STEP_BASE;
    case DW_LLE_startx_endx:
    case DW_LLE_start_end:
        list->start = kind == DW_LLE_start_end ? plain(list) : indexed(list);
        list->end = kind == DW_LLE_start_end ? plain(list) : indexed(list);
        return STEP_RANGE;
    case DW_LLE_startx_length:
    case DW_LLE_start_length:
        list->start = kind == DW_LLE_start_length ? plain(list) : indexed(list);
        list->end =
            list->start + (list->form->version < 5 ? cursor_u32(bytes) : cursor_uleb(bytes));
        return STEP_RANGE;
    case DW_LLE_offset_pair:
        list->start = list->base + cursor_uleb(bytes);
        list->end = list->base + cursor_uleb(bytes);
        return STEP_RANGE;
    default:
        return kind == DW_LLE_default_location ? STEP_DEFAULT : STEP_END;
    }
}

static void fill(struct debug_info *info, const struct unit_form *form, enum debug_section section,
                 uint64_t offset, uint64_t size)
{
    if (!form->is_split && offset < info->sections[section].whole.size)
        debug_info_allocated(info,
                             section_fill_range(&info->sections[section], offset, offset + size));
}

static uint64_t list_offset(struct debug_info *info, struct unit_form *form,
                            const Dwarf_Attribute *attribute)
{
    if (attribute->form != DW_FORM_loclistx)
        return section_offset(form, attribute);
    struct cursor value = dwarf_view_value(form->view, attribute);
    uint64_t base = base_of(form, DW_AT_loclists_base, form->offset_size == 8 ? 20 : 12);
    uint64_t at = base + cursor_uleb(&value) * form->offset_size;
    fill(info, form, DEBUG_LOCLISTS, at, form->offset_size);
    struct cursor table = dwarf_view_at(form->view, DEBUG_LOCLISTS, at);
    uint64_t offset = base + cursor_uint(&table, form->offset_size);
    return table.failed ? UINT64_MAX : offset;
}

static struct cursor search_list(struct debug_info *info, struct unit_form *form, uint64_t offset,
                                 uint64_t address, struct address_range *range)
{
    bool is_old = form->version < 5;
    enum debug_section section = is_old ? DEBUG_LOC : DEBUG_LOCLISTS;
    struct list list = {form, dwarf_view_at(form->view, section, offset),
                        .base = form->base_address};
    struct cursor otherwise = {0};
    for (enum step step = STEP_BASE; step != STEP_END && debug_info_step(info);) {
        fill(info, form, section, list.bytes.offset, LONGEST_BOUNDS);
        step = (is_old && !form->is_split ? read_old_bounds : read_bounds)(&list);
        if (step < STEP_RANGE)
            continue;
        struct cursor code =
            cursor_take(&list.bytes, is_old ? cursor_u16(&list.bytes) : cursor_uleb(&list.bytes));
        if (step == STEP_RANGE && (address < list.start || address >= list.end))
            continue;
        fill(info, form, section, code.offset, cursor_left(&code));
        if (step == STEP_RANGE) {
            *range = (struct address_range){list.start, list.end};
            return code;
        }
        otherwise = code;
    }
    return list.bytes.failed ? list.bytes : otherwise;
}

static bool is_of_llvm(struct debug_info *info, struct unit_form *form)
{
    Dwarf_Attribute attribute;
    const char *producer =
        debug_info_text(info, dwarf_attr(&form->root, DW_AT_producer, &attribute));
    return !producer || strncmp(producer, "GNU ", 4) != 0;
}

/* `code` is the catalog's already, or NULL. */
static struct recipe recipe_of(struct reader *reader, Dwarf_Die *die, const uint8_t *code,
                               size_t size, bool is_single)
{
    struct unit_form form;
    const struct entry *owner = code && size ? reader_entry(reader, die) : NULL;
    if (!owner || !find_form(reader->info, die, &form))
        return (struct recipe){0};
    return (struct recipe){.code = code,
                           .size = size,
                           .owner = owner,
                           .offset_size = form.version < 3 ? form.address_size : form.offset_size,
                           .is_single = is_single,
                           .is_of_llvm = is_of_llvm(reader->info, &form),
                           .has_own_abi = dwarf_srclang(&form.root) == DW_LANG_Go};
}

static bool is_list(const Dwarf_Attribute *attribute, const struct unit_form *form)
{
    return attribute->form == DW_FORM_sec_offset || attribute->form == DW_FORM_loclistx ||
           (form->version < 4 &&
            attribute->form == (form->offset_size == 8 ? DW_FORM_data8 : DW_FORM_data4));
}

struct recipe read_recipe(struct reader *reader, Dwarf_Die *die, unsigned name, uint64_t address)
{
    Dwarf_Attribute attribute;
    Dwarf_Block block;
    struct unit_form form;
    struct cursor code = {0};
    struct address_range range = {0};
    if (!dwarf_attr(die, name, &attribute) || !find_form(reader->info, die, &form))
        return (struct recipe){0};
    bool is_single = !is_list(&attribute, &form);
    if (!is_single)
        code = search_list(reader->info, &form, list_offset(reader->info, &form, &attribute),
                           address, &range);
    else if (dwarf_formblock(&attribute, &block) == 0)
        code = cursor_over(block.data, block.length, false);
    size_t size = cursor_left(&code);
    if (size == 0 || size > EXPRESSION_SIZE_LIMIT)
        return (struct recipe){0};
    struct recipe recipe = recipe_of(
        reader, die, reader_copy(reader, code.bytes + code.offset, size), size, is_single);
    recipe.start = range.start;
    recipe.end = range.end;
    return recipe;
}

/* Its length is a number of three bytes, whatever it needs. */
static struct recipe make_implicit(struct reader *reader, Dwarf_Die *die, const void *bytes,
                                   size_t size)
{
    const uint8_t head[] = {DW_OP_implicit_value, (uint8_t)(size | 0x80),
                            (uint8_t)(size >> 7 | 0x80), (uint8_t)(size >> 14)};
    uint8_t *code =
        size < EXPRESSION_SIZE_LIMIT ? reader_allocate(reader, sizeof head + size) : NULL;
    if (code)
        memcpy((uint8_t *)memcpy(code, head, sizeof head) + sizeof head, bytes, size);
    return recipe_of(reader, die, code, sizeof head + size, true);
}

struct recipe read_constant(struct reader *reader, Dwarf_Die *die, const struct type *type)
{
    Dwarf_Attribute attribute;
    Dwarf_Block block;
    uint64_t number;
    if (!dwarf_attr(die, DW_AT_const_value, &attribute))
        return (struct recipe){0};
    if (dwarf_formblock(&attribute, &block) == 0)
        return make_implicit(reader, die, block.data, block.length);
    const char *text = type->kind == TYPE_ARRAY ? debug_info_text(reader->info, &attribute) : NULL;
    if (text)
        return make_implicit(reader, die, text, strlen(text) + 1);
    size_t size = (size_t)type->size;
    if (type->size > (type->kind == TYPE_INTEGER ? CONSTANT_SIZE : sizeof number) ||
        !die_number(die, DW_AT_const_value, &number))
        return (struct recipe){0};
    uint8_t bytes[CONSTANT_SIZE];
    bool big_endian = reader->info->view.big_endian;
    size_t low = size < sizeof number ? size : sizeof number;
    bool has_sign = attribute.form == DW_FORM_sdata || attribute.form == DW_FORM_implicit_const;
    memset(bytes, has_sign && (int64_t)number < 0 ? 0xff : 0, sizeof bytes);
    uint_to_bytes(bytes + (big_endian ? size - low : 0), low, big_endian, number);
    return make_implicit(reader, die, bytes, size);
}

struct recipe make_thread_local(struct reader *reader, Dwarf_Die *die, uint64_t offset)
{
    uint8_t code[1 + sizeof offset + 1] = {DW_OP_const8u};
    uint_to_bytes(code + 1, sizeof offset, reader->info->view.big_endian, offset);
    code[sizeof code - 1] = DW_OP_form_tls_address;
    return recipe_of(reader, die, reader_copy(reader, code, sizeof code), sizeof code, true);
}
