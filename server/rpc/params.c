#include "server/rpc/params.h"

#include "server/base/json.h"
#include "server/rpc/limits.h"
#include "unwind/arch.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { PATH_SIZE = 128 }; /* for a name such as "elf[2].bias" */

const char *plain_text(const json_t *value)
{
    const char *text = json_string_value(value);
    return text && strlen(text) == json_string_length(value) ? text : NULL;
}

static bool is_text(const json_t *value)
{
    return plain_text(value) && json_string_length(value) > 0;
}

/* Some encoders write 5 as 5.0, which serves as long as a double holds it exactly. */
static bool read_integer(const json_t *value, int64_t *integer)
{
    double real = json_real_value(value);
    bool whole = json_is_real(value) && fabs(real) <= 0x1p53 && real == floor(real);
    *integer = whole ? (int64_t)real : json_integer_value(value);
    return whole || json_is_integer(value);
}

static bool read_address(const json_t *value, uint64_t *address)
{
    const char *text = plain_text(value);
    if (text)
        return parse_address(text, address);
    int64_t integer;
    bool valid = read_integer(value, &integer) && integer >= 0;
    *address = (uint64_t)integer;
    return valid;
}

json_t *param_value(const json_t *params, const char *name)
{
    json_t *value = json_object_get(params, name);
    return json_is_null(value) ? NULL : value;
}

const char *param_text(const json_t *params, const char *name)
{
    return plain_text(param_value(params, name));
}

int64_t param_integer(const json_t *params, const char *name)
{
    int64_t integer;
    return read_integer(param_value(params, name), &integer) ? integer : 0;
}

uint64_t address_value(const json_t *value)
{
    uint64_t address;
    return read_address(value, &address) ? address : 0;
}

uint64_t param_address(const json_t *params, const char *name)
{
    return address_value(param_value(params, name));
}

bool param_flag(const json_t *params, const char *name)
{
    return param_value(params, name) == json_true();
}

static bool must_be(const char *path, const char *demand, struct error *error)
{
    return error_set(error, ERROR_INVALID_PARAMS, "parameter '%s' must be %s", path, demand);
}

static bool check_value(const struct param *param, json_t *value, const char *path,
                        struct error *error);

static bool check_integer(const struct param *param, const json_t *value, const char *path,
                          struct error *error)
{
    int64_t integer;
    if (!read_integer(value, &integer))
        return must_be(path, "an integer", error);
    if (integer < param->least)
        return error_set(error, ERROR_INVALID_PARAMS, "parameter '%s' must be at least %" PRId64,
                         path, param->least);
    if (param->most && integer > param->most)
        return error_set(error, ERROR_LIMIT,
                         "parameter '%s' is past its limit of %" PRId64 "; ask for less at a time",
                         path, param->most);
    return true;
}

static bool check_count(size_t count, const char *path, struct error *error)
{
    return count <= RPC_LIST_LIMIT ||
           error_set(error, ERROR_LIMIT, "parameter '%s' has more than %d items; give fewer", path,
                     RPC_LIST_LIMIT);
}

static bool check_map(const struct param *item, json_t *map, const char *path, struct error *error)
{
    if (!json_is_object(map))
        return must_be(path, "an object", error);
    if (!check_count(json_object_size(map), path, error))
        return false;
    for (void *at = json_object_iter(map); at; at = json_object_iter_next(map, at)) {
        const char *key = json_object_iter_key(at);
        if (!*key)
            return must_be(path, "an object with no empty key", error);
        char item_path[PATH_SIZE];
        snprintf(item_path, sizeof item_path, "%.64s.%.48s", path, key);
        if (!check_value(item, json_object_iter_value(at), item_path, error))
            return false;
    }
    return true;
}

static bool check_list(const struct param *item, const json_t *list, const char *path,
                       struct error *error)
{
    if (!json_is_array(list))
        return must_be(path, "a list", error);
    if (!check_count(json_array_size(list), path, error))
        return false;
    for (size_t i = 0; item && i < json_array_size(list); i++) {
        char item_path[PATH_SIZE];
        snprintf(item_path, sizeof item_path, "%.64s[%zu]", path, i);
        if (!check_value(item, json_array_get(list, i), item_path, error))
            return false;
    }
    return true;
}

static bool check_places(const json_t *value, const char *path, struct error *error)
{
    size_t count = json_is_array(value) ? json_array_size(value) : 1;
    for (size_t i = 0; i < count; i++) {
        const json_t *place = json_is_array(value) ? json_array_get(value, i) : value;
        uint64_t address;
        if (!is_text(place) && !read_address(place, &address))
            return must_be(path, "a function's name or an address, FILE:LINE, or a list of them",
                           error);
    }
    return check_count(count, path, error);
}

static bool check_fields(const struct param *table, const json_t *object, const char *prefix,
                         struct error *error)
{
    for (const struct param *param = table; param->name; param++) {
        char path[PATH_SIZE];
        snprintf(path, sizeof path, "%.64s%.32s", prefix, param->name);
        json_t *value = param_value(object, param->name);
        if (!value && param->required)
            return error_set(error, ERROR_INVALID_PARAMS, "parameter '%s' is missing: %s", path,
                             param->summary);
        if (value && !check_value(param, value, path, error))
            return false;
    }
    return true;
}

static bool refuse_name(const struct param *table, const char *prefix, const char *name,
                        struct error *error)
{
    char known[256] = "none";
    size_t used = 0;
    for (const struct param *param = table; param->name && used < sizeof known; param++)
        used += (size_t)snprintf(known + used, sizeof known - used, "%s%s", used ? ", " : "",
                                 param->name);
    return error_set(error, ERROR_INVALID_PARAMS, "unknown parameter '%s%.64s'; expected %s%s",
                     prefix, name, table->name && table[1].name ? "one of " : "", known);
}

static bool check_names(const struct param *table, json_t *object, const char *prefix,
                        struct error *error)
{
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
        const char *name = json_object_iter_key(at);
        const struct param *param = table;
        while (param->name && strcmp(param->name, name) != 0)
            param++;
        if (!param->name)
            return refuse_name(table, prefix, name, error);
    }
    return true;
}

bool param_first_suffices(const struct param *fields)
{
    const struct param *field = fields + 1;
    while (field->name && !field->required)
        field++;
    return !field->name;
}

static bool check_record(const struct param *fields, json_t *value, const char *path,
                         struct error *error)
{
    if (!json_is_object(value))
        return param_first_suffices(fields) ? check_value(&fields[0], value, path, error)
                                            : must_be(path, "an object", error);
    char prefix[PATH_SIZE];
    snprintf(prefix, sizeof prefix, "%.64s.", path);
    return check_names(fields, value, prefix, error) && check_fields(fields, value, prefix, error);
}

static bool check_value(const struct param *param, json_t *value, const char *path,
                        struct error *error)
{
    uint64_t address;
    switch (param->type) {
    case PARAM_BOOLEAN:
        return json_is_boolean(value) || must_be(path, "true or false", error);
    case PARAM_INTEGER:
        return check_integer(param, value, path, error);
    case PARAM_TEXT:
        if (param->choices)
            return (is_text(value) && word_list_has(param->choices, plain_text(value))) ||
                   error_set(error, ERROR_INVALID_PARAMS, "'%s' must be one of: %s", path,
                             param->choices);
        if (param->may_be_empty)
            return plain_text(value) || must_be(path, "a string with no NUL", error);
        return is_text(value) || must_be(path, "a string that is not empty and has no NUL", error);
    case PARAM_ADDRESS:
        return read_address(value, &address) ||
               must_be(path, "an address of up to 64 bits, such as \"0x4000\"", error);
    case PARAM_PLACE:
        return is_text(value) || read_address(value, &address) ||
               must_be(path, "a function's name or an address", error);
    case PARAM_PLACES:
        return check_places(value, path, error);
    case PARAM_ID:
        return json_is_string(value) || json_is_number(value) ||
               must_be(path, "a string or a number", error);
    case PARAM_LIST:
        return check_list(param->parts, value, path, error);
    case PARAM_MAP:
        return check_map(param->parts, value, path, error);
    case PARAM_RECORD:
        break;
    }
    return check_record(param->parts, value, path, error);
}

bool params_check(const struct param *table, json_t *params, struct error *error)
{
    return check_fields(table, params, "", error);
}

bool params_check_names(const struct param *table, json_t *params, struct error *error)
{
    return check_names(table, params, "", error);
}
