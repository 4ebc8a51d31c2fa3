#include "server/values/inquiry.h"

#include "server/base/utf8.h"
#include "unwind/hash.h"

#include <inttypes.h>
#include <stdio.h>

const char *inquiry_keep(struct inquiry *inquiry, const char *text)
{
    const char **recent = &inquiry->recent_texts[hash_text(0, text) % RECENT_TEXT_COUNT];
    if (!*recent || !text || strcmp(*recent, text) != 0)
        *recent = arena_text(inquiry->arena, text);
    return *recent;
}

/* A mirror has only the code, which refers to the data of the file's first place. */
struct home inquiry_home_of(void *context, const struct module *place)
{
    const struct module_list *list = ((const struct inquiry *)context)->modules;
    const struct target_module *module = module_of(place);
    if (!module)
        return (struct home){0};
    struct home home = {module->image, module->is_mirror ? 0 : place->bias,
                        module == list->program};
    for (size_t i = 0; module->is_mirror && i < list->count; i++) {
        if (list->modules[i]->image == module->image && !list->modules[i]->is_mirror)
            home.bias = list->modules[i]->place.bias;
    }
    return home;
}

bool inquiry_lists(const struct variables *level, size_t index, bool wants_arguments)
{
    const struct variable *variable = &level->items[index];
    if (!variable->name || variable->is_argument != wants_arguments)
        return false;
    for (size_t i = index + 1; !wants_arguments && i < level->count; i++) {
        if (level->items[i].name && strcmp(level->items[i].name, variable->name) == 0)
            return false;
    }
    return true;
}

/* The modules in the order in which a name is looked for: the frame's, the program, and only then
 * the others, which may have to be opened. NULL past the last, and for a miss. */
static const struct target_module *next_module(struct inquiry *inquiry, const struct module *own,
                                               size_t *position)
{
    const struct module_list *list = inquiry->modules;
    struct attempt *attempt = inquiry->scene.attempt;
    while (!attempt->missed && *position < list->count + 2) {
        size_t index = (*position)++;
        const struct target_module *module = index == 0   ? module_of(own)
                                             : index == 1 ? list->program
                                                          : list->modules[index - 2];
        if (index >= 2 && !inquiry->has_all_modules)
            break;
        bool is_repeated =
            (index > 0 && module == module_of(own)) || (index > 1 && module == list->program);
        if (module && module->image && !is_repeated)
            return module;
    }
    if (!attempt->missed && !inquiry->has_all_modules)
        attempt->missed = inquiry->wants_all_modules = true;
    return NULL;
}

static bool find_symbol(struct inquiry *inquiry, const struct target_module *module,
                        const char *name, bool exported, uint64_t *address)
{
    const uint64_t *found =
        module ? catalog_symbol(inquiry->scene.catalog, module->image, name, exported) : NULL;
    if (found)
        *address = *found + inquiry_home_of(inquiry, &module->place).bias;
    return found != NULL;
}

/* A program that uses a library's variable gets its own copy, and the library then uses that. */
static bool find_definition(struct inquiry *inquiry, const struct site *site,
                            const struct variable *variable, uint64_t *address)
{
    const struct target_module *own = module_of(site->module), *program = inquiry->modules->program;
    if (!variable->symbol)
        return false;
    if (variable->location.size)
        return own != program && inquiry->source->traits.is_process &&
               find_symbol(inquiry, own, variable->symbol, true, address) &&
               find_symbol(inquiry, program, variable->symbol, true, address);
    const struct target_module *module;
    for (size_t position = 0; (module = next_module(inquiry, NULL, &position));) {
        if (find_symbol(inquiry, module, variable->symbol, false, address))
            return true;
    }
    return false;
}

void inquiry_locate(struct inquiry *inquiry, const struct site *site,
                    const struct variable *variable, struct object *object)
{
    uint64_t address;
    if (find_definition(inquiry, site, variable, &address))
        object_in_memory(object, site, variable->type, address);
    else
        object_of_variable(object, site, variable);
}

static const struct variable *find_local(const struct variables *level, const char *name)
{
    for (size_t i = level ? level->count : 0; i-- > 0;) {
        if (level->items[i].name && strcmp(level->items[i].name, name) == 0)
            return &level->items[i];
    }
    return NULL;
}

static bool find_in_frame(struct inquiry *inquiry, const struct standpoint *standpoint,
                          const char *name, struct object *object)
{
    const struct variable *variable = find_local(standpoint->level, name);
    const struct variable *self = find_local(standpoint->level, "this");
    if (variable || self)
        inquiry_locate(inquiry, &standpoint->site, variable ? variable : self, object);
    if (variable || !self || self->type->kind != TYPE_POINTER || !self->is_artificial)
        return variable != NULL;
    object_to_target(object);
    return object_to_named(object, name, strlen(name));
}

/* A declaration serves only if no module has the definition. */
static const struct global *find_global(struct inquiry *inquiry,
                                        const struct standpoint *standpoint, const char *name,
                                        struct site *site)
{
    const struct site *own = &standpoint->site;
    const struct global *best = NULL;
    const struct target_module *module;
    uint64_t address;
    for (size_t position = 0; (module = next_module(inquiry, own->module, &position));) {
        bool is_own = own->scope && standpoint->level && module == module_of(own->module);
        const struct global *global = catalog_global(inquiry->scene.catalog, module->image, name,
                                                     is_own ? own->scope->unit : NULL,
                                                     is_own ? standpoint->level->function : NULL);
        if (!global || (best && (global->variable.is_declaration || !global->variable.symbol)))
            continue;
        best = global;
        *site = (struct site){.scene = &inquiry->scene, .module = &module->place};
        if (!global->variable.is_declaration)
            break;
        /* Then it is not worth opening the libraries, unless the declaration is incomplete. */
        if (global->variable.symbol && global->variable.type->kind != TYPE_ARRAY &&
            find_symbol(inquiry, module, global->variable.symbol, false, &address))
            break;
    }
    return best;
}

static bool find_root(struct inquiry *inquiry, const struct standpoint *standpoint,
                      const struct value_path *path, struct object *object, bool *guess,
                      struct error *error)
{
    const struct path_step *step = path->steps;
    char name[EXPRESSION_LENGTH_LIMIT + 1];
    snprintf(name, sizeof name, "%.*s", (int)step->length, path->text + step->at);
    *guess = standpoint->guess;
    if (find_in_frame(inquiry, standpoint, name, object))
        return true;
    struct site site;
    const struct global *global = find_global(inquiry, standpoint, name, &site);
    if (!global)
        return path_fail(
            path, step->at, ERROR_NO_SYMBOL, error,
            "there is no %s '%.100s'; check its spelling, and that its file was built with -g",
            standpoint->level ? "variable" : "global variable", name);
    if (global->is_ambiguous)
        return path_fail(path, step->at, ERROR_NO_SYMBOL, error,
                         "several variables are called '%.100s'; qualify it, or evaluate it in a "
                         "frame of its own file",
                         name);
    *guess = module_of(site.module)->is_doubted;
    inquiry_locate(inquiry, &site, &global->variable, object);
    return true;
}

/* It is in the inquiry's line. */
static const char *spell_type(struct inquiry *inquiry, const struct type *type)
{
    bool is_made = type == &inquiry->pointer;
    const char *name = catalog_type_name(inquiry->scene.catalog, is_made ? type->target : type);
    line_cut(&inquiry->line, 0);
    if (!name)
        return NULL;
    bool is_array = is_made && type->target->kind == TYPE_ARRAY && !type->is_rust;
    int before = (int)strcspn(name, is_array ? "[" : "");
    const char *mark = !is_made                            ? ""
                       : name[before]                      ? "(*)"
                       : before && name[before - 1] == '*' ? "*"
                                                           : " *";
    line_add(&inquiry->line, "%.*s%s%s", before, name, mark, name + before);
    return inquiry->line.text;
}

struct stepper {
    struct inquiry *inquiry;
    const struct value_path *path;
    const struct path_step *step;
    struct error *error;
};

static bool refuse(const struct stepper *stepper, const struct object *object, const char *what)
{
    const char *type = spell_type(stepper->inquiry, object->type);
    const struct path_step *step = stepper->step;
    return path_fail(stepper->path, step->at, ERROR_INVALID_PARAMS, stepper->error,
                     "'%.150s' %s%.*s", type ? type : "void", what, (int)step->length,
                     stepper->path->text + step->at);
}

/* `.` and `->` mean the same, since only one of them can fit. */
static bool take_member(const struct stepper *stepper, struct object *object)
{
    const struct path_step *step = stepper->step;
    struct lack lack;
    if (object->type->kind == TYPE_POINTER)
        object_to_target(object);
    if (object->type->kind == TYPE_RECORD && !object_members(object))
        return refuse(stepper, object, "is declared but not defined, so there is no member ");
    if (!object_to_variant(object, &lack))
        return refuse(stepper, object, "has a variant that cannot be told, so there is no member ");
    return object_to_named(object, stepper->path->text + step->at, step->length) ||
           refuse(stepper, object, "has no member ");
}

/* An array of one at the end of a record is an old way to leave its length open. */
static bool take_element(const struct stepper *stepper, struct object *object)
{
    const struct type *type = object->type;
    int64_t index = stepper->step->index;
    struct sequence sequence;
    struct lack lack;
    enum sequence_state state = sequence_of(object, &sequence, &lack);
    if (type->kind == TYPE_POINTER && type->target->kind != TYPE_FUNCTION && type->target->entry)
        state = sequence_from(object, &sequence, &lack) || index == 0 ? SEQUENCE_FOUND
                                                                      : SEQUENCE_LACKING;
    if (state == SEQUENCE_NONE)
        return refuse(stepper, object,
                      type->kind == TYPE_POINTER ? "leads to nothing that can be shown"
                                                 : "is no array and no pointer");
    if (state == SEQUENCE_LACKING) {
        object_fail(object, lack);
        object->type = type->kind == TYPE_RECORD ? type : type->target;
        return true;
    }
    bool is_open =
        sequence.is_open || (type->kind == TYPE_ARRAY && sequence.count == 1 && !type->is_rust);
    if (!is_open && (uint64_t)index >= sequence.count)
        return path_fail(stepper->path, stepper->step->at, ERROR_INVALID_PARAMS, stepper->error,
                         "there is no element %" PRId64 ", since there are %" PRIu64, index,
                         sequence.count);
    sequence_element(&sequence, (uint64_t)index, object);
    return true;
}

static bool take_address(const struct stepper *stepper, struct object *object)
{
    struct inquiry *inquiry = stepper->inquiry;
    struct location *location = &object->location;
    uint64_t address;
    bool is_in_memory = object_address(object, &address);
    if (!is_in_memory && !object_is_lost(object, &(struct lack){0}))
        return refuse(stepper, object, "is not in memory here, so it has no address");
    if (object->type == &inquiry->pointer)
        return refuse(stepper, object, "is itself an address");
    inquiry->pointer = (struct type){.kind = TYPE_POINTER,
                                     .size = inquiry->scene.attempt->arch->word_size,
                                     .tag = "",
                                     .is_rust = object->type->is_rust,
                                     .target = object->type};
    object->type = &inquiry->pointer;
    object->bit_offset = object->bit_count = 0;
    location->size = object->type->size;
    if (is_in_memory)
        location->pieces[0] = (struct object_piece){PIECE_NUMBER, WHOLE_OBJECT, .number = address,
                                                    .size = location->size};
    return true;
}

bool inquiry_evaluate(struct inquiry *inquiry, const struct standpoint *standpoint,
                      const struct value_path *path, struct object *object, bool *guess,
                      struct error *error)
{
    bool fits = find_root(inquiry, standpoint, path, object, guess, error);
    for (size_t i = 1; fits && i < path->count; i++) {
        const struct stepper stepper = {inquiry, path, &path->steps[i], error};
        bool is_rust_reference = object->type->kind == TYPE_REFERENCE && object->type->is_rust;
        object_to_referent(object);
        if (stepper.step->kind == PATH_MEMBER)
            fits = take_member(&stepper, object);
        else if (stepper.step->kind == PATH_ADDRESS)
            fits = take_address(&stepper, object);
        else if (stepper.step->kind == PATH_INDEX || !is_rust_reference)
            fits = take_element(&stepper, object);
    }
    return fits;
}

void inquiry_show(struct inquiry *inquiry, const struct object *object,
                  const struct show_limits *limits, struct shown_value *value)
{
    const struct attempt *attempt = inquiry->scene.attempt;
    spell_type(inquiry, object->type);
    bool is_known = show_object(&inquiry->line, object, limits, inquiry->source);
    if (attempt->missed)
        return;
    value->unavailable = NULL;
    *(is_known ? &value->text : &value->unavailable) = inquiry_keep(inquiry, inquiry->line.text);
    inquiry->size += inquiry->line.length;
    value->type = inquiry_keep(inquiry, spell_type(inquiry, object->type));
    inquiry->size += inquiry->line.length + sizeof *value;
}
