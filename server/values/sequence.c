#include "server/values/object.h"
#include "unwind/array.h"

/* A record that stands for the elements which it points to. */
static const struct container {
    const char *tag;     /* the beginning of it, with a $ for its end */
    const char *pointer; /* the member that is, or holds, the pointer to the first */
    const char *count, *end;
    bool is_text;
    bool is_untyped; /* the pointer is to bytes, and the element is the template's parameter */
} containers[] = {
    {"&str$", "data_ptr", "length", .is_text = true},
    {"&mut str$", "data_ptr", "length", .is_text = true},
    {"alloc::boxed::Box<str,", "data_ptr", "length", .is_text = true},
    {"&[", "data_ptr", .count = "length"},
    {"&mut [", "data_ptr", .count = "length"},
    {"alloc::boxed::Box<[", "data_ptr", .count = "length"},
    {"String$", "vec.buf", "vec.len", .is_text = true, .is_untyped = true},
    {"Vec<", "buf", "len", .is_untyped = true},
    {"basic_string<char", "_M_dataplus._M_p", "_M_string_length", .is_text = true},
    {"basic_string<wchar_t,", "_M_dataplus._M_p", "_M_string_length", .is_text = true},
    {"basic_string_view<char", "_M_str", "_M_len", .is_text = true},
    {"vector<", "_M_impl._M_start", .end = "_M_impl._M_finish"},
};

static const struct container *container_of(const struct type *type)
{
    for (size_t i = 0; type->kind == TYPE_RECORD && i < COUNT_OF(containers); i++) {
        const char *tag = containers[i].tag;
        size_t length = strcspn(tag, "$");
        if (strncmp(type->tag, tag, length) == 0 && (!tag[length] || !type->tag[length]))
            return &containers[i];
    }
    return NULL;
}

static bool find_part(const struct object *whole, const char *path, struct object *part)
{
    *part = *whole;
    return object_to_named(part, path, strlen(path));
}

/* Rust wraps it in several records, which change from release to release. */
static bool unwrap_pointer(struct object *object, unsigned depth)
{
    enum { DEPTH_LIMIT = 6, WIDTH_LIMIT = 3 };
    const struct members *members = depth < DEPTH_LIMIT ? object_members(object) : NULL;
    for (size_t i = 0; members && i < members->count && i < WIDTH_LIMIT; i++) {
        struct object inner = *object;
        object_to_member(&inner, &members->items[i]);
        if (unwrap_pointer(&inner, depth + 1)) {
            *object = inner;
            return true;
        }
    }
    return object->type->kind == TYPE_POINTER;
}

bool sequence_from(const struct object *pointer, struct sequence *sequence, struct lack *lack)
{
    *sequence = (struct sequence){.first = *pointer, .is_open = true};
    object_to_target(&sequence->first);
    return object_size_of(pointer, sequence->first.type, &sequence->stride, lack);
}

static enum sequence_state open_container(const struct object *object, const struct container *form,
                                          struct sequence *sequence, struct lack *lack)
{
    struct object pointer, extent;
    struct number start = {0}, number;
    if (!find_part(object, form->pointer, &pointer) ||
        !(form->is_untyped ? unwrap_pointer(&pointer, 0) : pointer.type->kind == TYPE_POINTER) ||
        !find_part(object, form->count ? form->count : form->end, &extent))
        return SEQUENCE_NONE;
    struct type typed = *pointer.type;
    const struct members *members = object_members(object);
    if (form->is_untyped && !form->is_text && !(members && (typed.target = members->parameter)))
        return SEQUENCE_NONE;
    pointer.type = &typed;
    if (!sequence_from(&pointer, sequence, lack) || !object_read(&extent, &number, lack) ||
        (form->end && !object_read(&pointer, &start, lack)))
        return SEQUENCE_LACKING;
    if (form->end && (number.low < start.low || sequence->stride == 0))
        return SEQUENCE_NONE;
    sequence->count = form->end ? (number.low - start.low) / sequence->stride : number.low;
    sequence->is_open = false;
    sequence->is_text = form->is_text;
    return SEQUENCE_FOUND;
}

enum sequence_state sequence_of(const struct object *object, struct sequence *sequence,
                                struct lack *lack)
{
    const struct type *type = object->type;
    const struct container *form = container_of(type);
    if (type->kind != TYPE_ARRAY)
        return form ? open_container(object, form, sequence, lack) : SEQUENCE_NONE;
    *sequence =
        (struct sequence){.first = *object,
                          .is_open = type->has_count ? type->count == 0 && !type->is_rust
                                                     : !type->bound_variable && !type->bound.size,
                          .is_text = type->target->kind == TYPE_CHARACTER && !type->is_rust};
    sequence->first.type = type->target;
    return object_size_of(object, type->target, &sequence->stride, lack) &&
                   (sequence->is_open || object_count_of(object, type, &sequence->count, lack))
               ? SEQUENCE_FOUND
               : SEQUENCE_LACKING;
}

void sequence_element(const struct sequence *sequence, uint64_t index, struct object *element)
{
    uint64_t address;
    if (object_address(&sequence->first, &address)) {
        object_in_memory(element, &sequence->first.location.site, sequence->first.type,
                         address + index * sequence->stride);
        return;
    }
    *element = sequence->first;
    element->bit_offset += 8 * index * sequence->stride;
}
