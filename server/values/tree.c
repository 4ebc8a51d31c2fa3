/* Values as a tree, which is listed a part at a time. */
#include "server/base/utf8.h"
#include "server/values/inquiry.h"

#include <inttypes.h>
#include <stdio.h>

static const struct show_limits brief = {.depth = 2, .elements = 16, .string = 200, .length = 200};

enum { NAME_SIZE = 128 };
enum { CHILD_LIMIT = INT32_MAX }; /* an editor counts in 31 bits */

struct node {
    struct object object;
    bool guess;
    const char *name;
    char own_name[NAME_SIZE];
    char expression[EXPRESSION_LENGTH_LIMIT + 1]; /* "" if none leads here */
    bool is_transparent; /* an anonymous member, whose own are named as if they were its parent's */
    bool is_pointed;     /* the expression is that of a pointer to it */
};

/* What a value's children come from. */
struct family {
    struct object parent;
    bool is_pointed;
    const struct members *members;
    bool has_elements;
    struct sequence sequence;
    size_t count;
};

static void find_family(const struct object *object, struct family *family)
{
    struct object *parent = &family->parent;
    struct number address;
    struct lack lack;
    *family = (struct family){.parent = *object};
    object_to_referent(parent);
    if (parent->type->kind == TYPE_POINTER) {
        enum type_kind kind = parent->type->target->kind;
        if (kind == TYPE_UNKNOWN || kind == TYPE_FUNCTION ||
            (object_read(parent, &address, &lack) && address.low == 0))
            return;
        object_to_target(parent);
        family->is_pointed = true;
    }
    if (object_is_lost(parent, &lack))
        return;
    enum sequence_state state = sequence_of(parent, &family->sequence, &lack);
    family->has_elements = state == SEQUENCE_FOUND;
    if (family->has_elements && (parent->type->kind == TYPE_ARRAY || !family->sequence.is_text))
        family->count =
            family->sequence.count < CHILD_LIMIT ? (size_t)family->sequence.count : CHILD_LIMIT;
    else if (state == SEQUENCE_NONE && parent->type->kind != TYPE_RECORD)
        family->count = family->is_pointed;
    else if (state == SEQUENCE_NONE && object_to_variant(parent, &lack) &&
             (family->members = object_members(parent)))
        family->count = family->members->count;
}

/* A prefix binds less tightly than what is added. */
static void extend_expression(struct node *node, const char *before, const char *after)
{
    char text[sizeof node->expression];
    bool needs_brackets = *after && strchr("*&", node->expression[0]);
    int length = snprintf(text, sizeof text, needs_brackets ? "%s(%s)%s" : "%s%s%s", before,
                          node->expression, after);
    snprintf(node->expression, sizeof text, "%s",
             node->expression[0] && (size_t)length < sizeof text ? text : "");
}

static void go_to_member(struct node *node, const struct member *member, bool is_pointed)
{
    const char *name = member->name;
    char step[NAME_SIZE];
    if (name && node->object.type->is_rust && strncmp(name, "__", 2) == 0)
        name += 2;
    object_to_member(&node->object, member);
    node->is_transparent = !name;
    node->is_pointed = !name && is_pointed;
    node->name = name ? name : member->is_base ? member->type->tag : "<anonymous>";
    if (name &&
        (size_t)snprintf(step, sizeof step, "%s%s", is_pointed ? "->" : ".", name) < sizeof step)
        extend_expression(node, "", step);
    else if (name)
        node->expression[0] = '\0';
}

static void go_to_child(struct node *node, const struct family *family, size_t index)
{
    bool is_pointed = family->is_pointed || node->is_pointed;
    node->object = family->parent;
    node->is_transparent = node->is_pointed = false;
    node->name = node->own_name;
    if (family->members) {
        go_to_member(node, &family->members->items[index], is_pointed);
        return;
    }
    if (is_pointed)
        extend_expression(node, "*", "");
    snprintf(node->own_name, sizeof node->own_name, "*");
    if (family->has_elements) {
        sequence_element(&family->sequence, index, &node->object);
        snprintf(node->own_name, sizeof node->own_name, "[%zu]", index);
        extend_expression(node, "", node->own_name);
    }
}

struct listing {
    struct inquiry *inquiry;
    const struct standpoint *standpoint;
    const struct value_request *request;
    const struct variables *variables; /* those of the root; may be NULL */
    struct error *error;
};

static bool is_root(const struct listing *listing, size_t index)
{
    enum value_root root = listing->request->root;
    return root == ROOT_STATICS || inquiry_lists(listing->variables, index, root == ROOT_ARGUMENTS);
}

static size_t count_roots(const struct listing *listing)
{
    size_t count = listing->request->root == ROOT_EXPRESSION;
    for (size_t i = 0; listing->variables && i < listing->variables->count; i++)
        count += is_root(listing, i);
    return count;
}

/* `position` goes through the variables, and `index` of the roots from there on are passed over. */
static bool find_root(const struct listing *listing, size_t *position, size_t index,
                      struct node *node)
{
    const struct standpoint *standpoint = listing->standpoint;
    struct value_path path;
    node->is_transparent = node->is_pointed = false;
    node->guess = standpoint->guess;
    if (listing->variables) {
        while (!is_root(listing, *position) || index-- > 0)
            ++*position;
        const struct variable *variable = &listing->variables->items[(*position)++];
        node->name = variable->name ? variable->name : "";
        inquiry_locate(listing->inquiry, &standpoint->site, variable, &node->object);
    } else {
        node->name = listing->request->expression;
        if (!path_parse(&path, node->name, listing->error) ||
            !inquiry_evaluate(listing->inquiry, standpoint, &path, &node->object, &node->guess,
                              listing->error))
            return false;
    }
    struct error ignored;
    snprintf(node->expression, sizeof node->expression, "%s",
             path_parse(&path, node->name, &ignored) ? node->name : "");
    return true;
}

static void show_node(const struct listing *listing, const struct node *node,
                      struct shown_value *value)
{
    struct inquiry *inquiry = listing->inquiry;
    const struct value_request *request = listing->request;
    struct family family;
    struct number pointer;
    struct lack lack;
    find_family(&node->object, &family);
    value->child_count = request->depth < VALUE_PATH_LIMIT ? (uint32_t)family.count : 0;
    value->has_elements = family.has_elements;
    value->guess = node->guess;
    value->has_address = object_address(&node->object, &value->address);
    if (node->object.type->kind == TYPE_POINTER || node->object.type->kind == TYPE_REFERENCE) {
        value->has_address = object_read(&node->object, &pointer, &lack);
        value->address = pointer.low;
    }
    bool is_alone = request->root == ROOT_EXPRESSION && request->depth == 0;
    inquiry_show(inquiry, &node->object, is_alone ? &show_in_full : &brief, value);
    if (inquiry->scene.attempt->missed)
        return;
    value->name = arena_text(inquiry->arena, node->name);
    if (node->expression[0] && !node->is_transparent)
        value->expression = arena_text(inquiry->arena, node->expression);
}

static bool follow_path(const struct listing *listing, struct node *node, struct family *family)
{
    const struct value_request *request = listing->request;
    family->count = count_roots(listing);
    for (size_t i = 0; i < request->depth; i++) {
        size_t position = 0;
        if (request->path[i] >= family->count)
            return error_set(listing->error, ERROR_INVALID_PARAMS,
                             "the value has no such child now");
        if (i > 0)
            go_to_child(node, family, request->path[i]);
        else if (!find_root(listing, &position, request->path[i], node))
            return false;
        find_family(&node->object, family);
    }
    return true;
}

static bool begin_list(const struct listing *listing, size_t all, struct value_list *list)
{
    const struct value_request *request = listing->request;
    size_t most =
        request->count && request->count < VALUE_PAGE_LIMIT ? request->count : VALUE_PAGE_LIMIT;
    size_t left = request->start < all ? all - request->start : 0;
    if (!list->items) {
        list->count = left < most ? left : most;
        list->items = arena_array(listing->inquiry->arena, list->count + 1, sizeof *list->items);
    }
    return list->items || error_no_memory(listing->error);
}

bool inquiry_list(struct inquiry *inquiry, const struct standpoint *standpoint,
                  const struct value_request *request, struct value_list *list, struct error *error)
{
    struct attempt *attempt = inquiry->scene.attempt;
    const struct scope *scope = standpoint->site.scope;
    struct listing listing = {inquiry, standpoint, request, .error = error};
    if (request->root != ROOT_EXPRESSION)
        listing.variables = request->root == ROOT_STATICS && scope
                                ? catalog_statics(inquiry->scene.catalog, scope->unit)
                                : standpoint->level;
    struct node parent, node;
    struct family family;
    if (!follow_path(&listing, &parent, &family) || attempt->missed ||
        !begin_list(&listing, family.count, list))
        return false;
    bool has_missed = false, fits = true;
    for (size_t i = 0, position = 0; fits && i < list->count; i++) {
        struct shown_value *value = (struct shown_value *)&list->items[i];
        attempt->missed = false;
        if (request->depth > 0) {
            node = parent;
            go_to_child(&node, &family, request->start + i);
        } else {
            fits = find_root(&listing, &position, i ? 0 : request->start, &node);
        }
        if (fits && !value->name)
            show_node(&listing, &node, value);
        has_missed |= attempt->missed;
    }
    attempt->missed = has_missed;
    return fits;
}
