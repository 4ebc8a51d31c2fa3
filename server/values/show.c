#include "server/values/show.h"

#include "server/source/source.h"
#include "unwind/elf/spelling.h"

#include <inttypes.h>

enum { PART_BUDGET = 4096, STRING_PIECE = 64 };

const struct show_limits show_in_full = {
    .depth = 8, .elements = 200, .string = LONGEST_STRING, .length = 8000};

struct writer {
    struct line *line;
    const struct show_limits *limits;
    const struct source *source;
    unsigned depth, budget;
    size_t known, lacking; /* the scalars that have been shown, and those that have not */
    struct lack lack;      /* of the first of the latter */
};

static void add_reason(const struct writer *writer, struct lack lack)
{
    static const char *const reasons[] = {
        [LACK_OPTIMISED] = "optimised out",
        [LACK_OVERWRITTEN] = "optimised out: a call has overwritten its register",
        [LACK_REGISTER] = "its register is not available",
        [LACK_NO_FRAME] = "the function is building its frame or taking it down",
        [LACK_THREAD_LOCAL] = "its thread-local storage cannot be found",
        [LACK_INVALID] = "its debug information is damaged, or of an unknown form",
        [LACK_UNDEFINED] = "its type is declared, but not defined",
        [LACK_ODD_TYPE] = "its type is of a kind that cannot be shown",
        [LACK_NO_VARIANT] = "it holds none of its variants",
    };
    const char *refusal = lack.kind == LACK_MEMORY
                              ? source_refusal(writer->source, lack.address, 1, MEMORY_POINTED)
                              : NULL;
    if (lack.kind != LACK_MEMORY)
        line_put(writer->line, reasons[lack.kind]);
    else if (refusal)
        line_add(writer->line, "0x%" PRIx64 " %s", lack.address, refusal);
    else
        line_add(writer->line, "cannot read memory at 0x%" PRIx64, lack.address);
}

static void add_lack(struct writer *writer, struct lack lack)
{
    if (writer->lacking++ == 0)
        writer->lack = lack;
    line_put(writer->line, "<");
    add_reason(writer, lack);
    line_put(writer->line, ">");
}

static struct attempt *attempt_of(const struct object *object)
{
    return object->location.site.scene->attempt;
}

struct string {
    uint32_t units[LONGEST_STRING];
    size_t count;
    bool is_whole;
};

/* Aligned pieces cannot run off a page, and so a string costs few reads. */
static size_t read_piece(const struct sequence *text, uint32_t *units, size_t first, size_t most)
{
    const struct site *site = &text->first.location.site;
    uint8_t bytes[STRING_PIECE];
    struct lack lack;
    uint64_t address;
    if (text->stride != 1 || !object_address(&text->first, &address))
        return 0;
    size_t count = STRING_PIECE - (address + first) % STRING_PIECE;
    count = count < most ? count : most;
    if (!site_read(site, address + first, bytes, count, &lack))
        return 0;
    for (size_t i = 0; i < count; i++)
        units[i] = bytes[i];
    return count;
}

/* False if not even its beginning can be read. */
static bool read_string(const struct writer *writer, const struct sequence *text, bool ends_at_zero,
                        struct string *string, struct lack *lack)
{
    size_t most = writer->limits->string;
    most = !text->is_open && text->count < most ? (size_t)text->count : most;
    string->is_whole = false;
    for (string->count = 0; string->count < most;) {
        uint32_t *units = string->units + string->count;
        size_t count = read_piece(text, units, string->count, most - string->count);
        struct object element;
        struct number unit;
        if (count == 0) {
            sequence_element(text, string->count, &element);
            if (!object_read(&element, &unit, lack))
                return string->count > 0;
            units[count++] = (uint32_t)unit.low;
        }
        for (size_t i = 0; i < count; i++, string->count++) {
            if (ends_at_zero && units[i] == 0)
                return string->is_whole = true;
        }
    }
    string->is_whole = !text->is_open && string->count == text->count;
    return true;
}

static void add_string(const struct writer *writer, const struct sequence *text,
                       const struct string *string)
{
    line_add_quoted(writer->line, '"', string->units, string->count, (size_t)text->stride);
    line_put(writer->line, string->is_whole ? "" : "...");
}

static bool is_printable(const struct string *string)
{
    for (size_t i = 0; i < string->count; i++) {
        if (string->units[i] < ' ' ? string->units[i] != '\n' : string->units[i] > '~')
            return false;
    }
    return string->count > 0;
}

/* Other bytes than `char` may be data, or on a machine the registers of a device. */
static bool add_pointed_text(const struct writer *writer, const struct object *pointer,
                             uint64_t address)
{
    const struct type *target = pointer->type->target;
    bool is_text = target->kind == TYPE_CHARACTER;
    bool may_be_text = target->kind == TYPE_INTEGER && target->size == 1;
    bool is_safe = scene_is_process_at(pointer->location.site.scene, address) ||
                   (is_text && !target->is_volatile);
    struct sequence text;
    struct string string;
    struct lack lack;
    if (!(is_text || may_be_text) || !is_safe || target->is_rust ||
        !sequence_from(pointer, &text, &lack) ||
        !read_string(writer, &text, true, &string, &lack) || (!is_text && !is_printable(&string)))
        return false;
    line_put(writer->line, " ");
    add_string(writer, &text, &string);
    return true;
}

static void add_symbol(const struct writer *writer, const struct object *pointer, uint64_t address)
{
    struct scene *scene = pointer->location.site.scene;
    struct attempt *attempt = scene->attempt;
    bool is_code = pointer->type->target->kind == TYPE_FUNCTION;
    const struct module *own = pointer->location.site.module;
    bool is_own = own && address - own->start < own->end - own->start;
    /* It is not worth opening the library that lies nearest to a stack. */
    if (attempt->missed || (attempt->view->is_process && address < 4096) ||
        (!is_code && !is_own && scene_is_near_stack(scene, address)))
        return;
    const struct module *module = attempt_module(attempt, address);
    struct image *image = module ? scene->home_of(scene->context, module).image : NULL;
    if (!image)
        return;
    uint64_t in_file = module_file_address(attempt->arch, module, address);
    const struct symbol *symbol = catalog_data_symbol_at(scene->catalog, image, in_file);
    if (!symbol && (symbol = attempt_symbol(attempt, module, address)))
        in_file = arch_code_address(attempt->arch, in_file).address;
    if (!symbol)
        return;
    struct spelling name;
    spell_symbol(&name, symbol->name);
    line_add(writer->line, " <%.200s", name.text);
    if (in_file > symbol->address)
        line_add(writer->line, "+%" PRIu64, in_file - symbol->address);
    line_put(writer->line, ">");
}

static void add_character(const struct writer *writer, const struct object *object,
                          struct number number)
{
    const struct type *type = object->type;
    uint32_t unit = (uint32_t)number.low;
    if (!type->is_rust) {
        line_add_integer(writer->line, number, object_bit_count(object), type->is_signed);
        line_put(writer->line, " ");
    }
    line_add_quoted(writer->line, '\'', &unit, 1, (size_t)type->size);
}

static bool add_scalar(const struct writer *writer, const struct object *object, struct lack *lack)
{
    const struct type *type = object->type;
    unsigned bits = object_bit_count(object);
    struct number number;
    if (!object_read(object, &number, lack))
        return false;
    if (type->kind == TYPE_FLOAT)
        return line_add_float(writer->line, attempt_of(object)->arch, type, number) ||
               lack_set(lack, LACK_ODD_TYPE);
    if (type->kind == TYPE_BOOLEAN && number.low <= 1) {
        line_put(writer->line, number.low ? "true" : "false");
    } else if (type->kind == TYPE_CHARACTER && !object->bit_count) {
        add_character(writer, object, number);
    } else if (type->kind == TYPE_ENUM) {
        line_add_enum(writer->line, catalog_members(object_catalog(object), type), number, bits,
                      type->is_signed);
    } else if (type->kind == TYPE_POINTER || type->kind == TYPE_REFERENCE) {
        line_add(writer->line, "0x%" PRIx64, number.low);
        if (number.low && !add_pointed_text(writer, object, number.low))
            add_symbol(writer, object, number.low);
    } else {
        line_add_integer(writer->line, number, bits, type->is_signed);
    }
    return true;
}

static void add_object(struct writer *writer, const struct object *given);

/* False, with a mark in place of the rest, if no more is to be shown. */
static bool begin_part(struct writer *writer, size_t index, size_t most)
{
    const struct show_limits *limits = writer->limits;
    bool fits = index < most && writer->budget > 0 && writer->depth <= limits->depth &&
                writer->line->length < limits->length;
    writer->budget -= fits;
    writer->known += writer->depth > limits->depth;
    line_put(writer->line, index ? ", " : "");
    line_put(writer->line, fits ? "" : "...");
    return fits;
}

static bool add_sequence(struct writer *writer, const struct object *object,
                         const struct sequence *sequence, struct lack *lack)
{
    struct string string;
    struct object element;
    uint64_t address;
    if (sequence->is_text) {
        if (!read_string(writer, sequence, object->type->kind == TYPE_ARRAY, &string, lack))
            return false;
        add_string(writer, sequence, &string);
        writer->known++;
    } else if (sequence->is_open && object_address(object, &address)) {
        line_add(writer->line, "0x%" PRIx64, address);
        writer->known++;
    } else {
        line_put(writer->line, object->type->is_rust ? "[" : "{");
        for (size_t i = 0; i < sequence->count && begin_part(writer, i, writer->limits->elements);
             i++) {
            sequence_element(sequence, i, &element);
            add_object(writer, &element);
        }
        line_put(writer->line, object->type->is_rust ? "]" : "}");
    }
    return true;
}

static void add_members(struct writer *writer, const struct object *record,
                        const struct members *members, const char *mark)
{
    for (size_t i = 0, shown = 0; i < members->count; i++) {
        const struct member *member = &members->items[i];
        struct object part = *record;
        object_to_member(&part, member);
        struct line *line = writer->line;
        size_t start = line->length;
        if (!begin_part(writer, shown, SIZE_MAX))
            return;
        if (member->is_base)
            line_add(line, "<%.100s>%s", member->type->tag, mark ? mark : "");
        else if (member->name && mark)
            line_add(line, "%.100s%s", member->name, mark);
        size_t heading = line->length;
        add_object(writer, &part);
        if (member->is_base && strcmp(line->text + heading, "{}") == 0)
            line_cut(line, start);
        else
            shown++;
    }
}

/* As its Debug trait would. */
static void add_rust_record(struct writer *writer, const struct object *record,
                            const struct members *members)
{
    const char *tag = record->type->tag, *first = members->count ? members->items->name : NULL;
    bool is_tuple = *tag == '(' || (first && strcmp(first, "__0") == 0);
    line_add(writer->line, "%.*s", (int)strcspn(tag, "<("), tag);
    if (!first && !is_tuple) {
        writer->known += record->type->size > 0;
        return;
    }
    line_put(writer->line, is_tuple ? "(" : " {");
    add_members(writer, record, members, is_tuple ? NULL : ": ");
    line_put(writer->line, is_tuple ? ")" : "}");
}

static bool add_record(struct writer *writer, const struct object *object, struct lack *lack)
{
    struct object record = *object;
    if (!object_to_variant(&record, lack))
        return false;
    writer->known += record.type != object->type && record.type->size > 0 &&
                     object_members(object)->discriminant;
    const struct members *members = object_members(&record);
    if (!members)
        return lack_set(lack, LACK_UNDEFINED);
    if (record.type->is_rust) {
        add_rust_record(writer, &record, members);
        return true;
    }
    line_put(writer->line, "{");
    add_members(writer, &record, members, " = ");
    line_put(writer->line, "}");
    return true;
}

static bool add_complex(const struct writer *writer, const struct object *object, struct lack *lack)
{
    struct type half = *object->type;
    struct object part = *object;
    half.kind = TYPE_FLOAT;
    half.size /= 2;
    part.type = &half;
    size_t start = writer->line->length;
    bool is_known = add_scalar(writer, &part, lack);
    line_put(writer->line, " + ");
    part.bit_offset += 8 * half.size;
    is_known = is_known && add_scalar(writer, &part, lack);
    line_put(writer->line, "i");
    if (!is_known)
        line_cut(writer->line, start);
    return is_known;
}

static bool add_known(struct writer *writer, const struct object *object, struct lack *lack)
{
    const struct type *type = object->type;
    struct sequence sequence;
    if (object_is_lost(object, lack))
        return false;
    enum sequence_state state = sequence_of(object, &sequence, lack);
    if (state != SEQUENCE_NONE || type->kind == TYPE_RECORD) {
        writer->depth++;
        bool is_known = state == SEQUENCE_NONE ? add_record(writer, object, lack)
                                               : state == SEQUENCE_FOUND &&
                                                     add_sequence(writer, object, &sequence, lack);
        writer->depth--;
        return is_known;
    }
    if (type->is_rust && type->size == 0 && type->kind != TYPE_FUNCTION) {
        line_add(writer->line, "%.100s", type->tag);
        return true;
    }
    if (type->kind == TYPE_UNKNOWN || type->kind == TYPE_FUNCTION)
        return lack_set(lack, LACK_ODD_TYPE);
    bool is_known = (type->kind == TYPE_COMPLEX ? add_complex : add_scalar)(writer, object, lack);
    writer->known += is_known;
    return is_known;
}

/* A record of which nothing is known is shown as one gap, and not as many. */
static void add_object(struct writer *writer, const struct object *given)
{
    struct object object = *given;
    struct lack lack;
    size_t start = writer->line->length, known = writer->known, lacking = writer->lacking;
    struct lack earlier = writer->lack;
    if (object.type->kind == TYPE_REFERENCE && object.type->target->kind != TYPE_FUNCTION)
        object_to_referent(&object);
    writer->lacking = 0;
    bool is_known = add_known(writer, &object, &lack);
    if (!is_known || (writer->known == known && writer->lacking > 0)) {
        line_cut(writer->line, start);
        add_lack(writer, is_known ? writer->lack : lack);
    }
    writer->lack = lacking ? earlier : writer->lack;
    writer->lacking += lacking;
}

bool show_object(struct line *line, const struct object *object, const struct show_limits *limits,
                 const struct source *source)
{
    struct writer writer = {line, limits, source, .budget = PART_BUDGET};
    line_cut(line, 0);
    add_object(&writer, object);
    if (writer.known > 0 || writer.lacking == 0)
        return true;
    line_cut(line, 0);
    add_reason(&writer, writer.lack);
    return false;
}
