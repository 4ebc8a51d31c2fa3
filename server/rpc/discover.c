#include "server/rpc/discover.h"

#include "server/base/json.h"
#include "server/rpc/limits.h"

#include <string.h>

static json_t *typed(const char *type)
{
    return json_pack("{ss}", "type", type);
}

/* These take over their values, any of which may be NULL from a failed maker. */

static json_t *with(json_t *object, const char *key, json_t *value)
{
    return json_finish(object, json_put(object, key, value));
}

static json_t *and_then(json_t *list, json_t *item)
{
    return json_finish(list, json_push(list, item));
}

static json_t *either(json_t *one, json_t *other)
{
    return json_wrap("anyOf", and_then(and_then(json_array(), one), other));
}

static json_t *with_property(json_t *record, const char *name, const char *summary, bool required,
                             json_t *schema)
{
    return json_finish(record, json_put(json_object_get(record, "properties"), name,
                                        with(schema, "description", json_string(summary))) &&
                                   (!required || json_push(json_object_get(record, "required"),
                                                           json_string(name))));
}

static json_t *empty_record(void)
{
    return json_pack("{ss s{} s[]}", "type", "object", "properties", "required");
}

static json_t *matching(const char *pattern)
{
    return with(typed("string"), "pattern", json_string(pattern));
}

static json_t *param_schema(const struct param *param);

static json_t *integer_schema(const struct param *param)
{
    json_t *schema = typed("integer");
    if (param->least > INT64_MIN)
        schema = with(schema, "minimum", json_integer(param->least));
    return param->most ? with(schema, "maximum", json_integer(param->most)) : schema;
}

static json_t *param_record(const struct param *fields)
{
    json_t *record = with(empty_record(), "additionalProperties", json_false());
    for (const struct param *field = fields; field->name; field++)
        record = with_property(record, field->name, field->summary, field->required,
                               param_schema(field));
    return param_first_suffices(fields) ? either(param_schema(fields), record) : record;
}

static json_t *choice_of(const char *words)
{
    json_t *list = json_array();
    for (size_t size; *words; words += size + (words[size] == ' ')) {
        size = strcspn(words, " ");
        list = and_then(list, json_stringn(words, size));
    }
    return with(typed("string"), "enum", list);
}

static json_t *place_schema(void)
{
    return either(typed("string"), integer_schema(&(struct param){.type = PARAM_INTEGER}));
}

static json_t *param_schema(const struct param *param)
{
    static const struct param natural = {.type = PARAM_INTEGER};
    switch (param->type) {
    case PARAM_BOOLEAN:
        return typed("boolean");
    case PARAM_INTEGER:
        return integer_schema(param);
    case PARAM_TEXT:
        if (param->choices)
            return choice_of(param->choices);
        return with(typed("string"), "minLength", json_integer(!param->may_be_empty));
    case PARAM_ADDRESS:
        return either(matching("^(0[xX][0-9a-fA-F]+|[0-9]+)$"), integer_schema(&natural));
    case PARAM_PLACE:
        return place_schema();
    case PARAM_PLACES:
        return either(place_schema(), with(typed("array"), "items", place_schema()));
    case PARAM_ID:
        return either(typed("string"), typed("number"));
    case PARAM_LIST:
        return with(with(typed("array"), "items", param_schema(param->parts)), "maxItems",
                    json_integer(RPC_LIST_LIMIT));
    case PARAM_MAP:
        return with(typed("object"), "additionalProperties", param_schema(param->parts));
    case PARAM_RECORD:
        break;
    }
    return param_record(param->parts);
}

static json_t *field_schema(const struct field *field);

/* It leaves room for fields that a later version adds. */
static json_t *field_record(const struct field *fields)
{
    json_t *record = empty_record();
    for (const struct field *field = fields; field->name; field++)
        record = with_property(record, field->name, field->summary, !field->optional,
                               field_schema(field));
    return record;
}

static json_t *field_schema(const struct field *field)
{
    switch (field->type) {
    case FIELD_BOOLEAN:
        return typed("boolean");
    case FIELD_INTEGER:
        return typed("integer");
    case FIELD_NUMBER:
        return typed("number");
    case FIELD_TEXT:
        return field->choices ? choice_of(field->choices) : typed("string");
    case FIELD_ADDRESS:
        return matching("^0x[0-9a-f]+$");
    case FIELD_BYTES:
        return matching("^[0-9a-f]*$");
    case FIELD_LIST:
        return with(typed("array"), "items", field_schema(field->parts));
    case FIELD_MAP:
        return with(typed("object"), "additionalProperties", field_schema(field->parts));
    case FIELD_RECORD:
        break;
    }
    return field->parts ? field_record(field->parts) : typed("object");
}

static json_t *descriptor(const char *name, const char *summary, bool required, json_t *schema)
{
    return with(json_pack("{ss ss sb}", "name", name, "summary", summary, "required", required),
                "schema", schema);
}

static json_t *entry(const char *name, const char *summary, json_t *params)
{
    return with(
        json_pack("{ss ss ss}", "name", name, "summary", summary, "paramStructure", "by-name"),
        "params", params);
}

static json_t *describe_method(const struct rpc_method *method)
{
    json_t *params = json_array();
    for (int required = 1; required >= 0; required--) { /* OpenRPC wants these first */
        for (const struct param *param = method->params; param->name; param++) {
            if (param->required == required)
                params = and_then(params, descriptor(param->name, param->summary, param->required,
                                                     param_schema(param)));
        }
    }
    return with(entry(method->name, method->summary, params), "result",
                with(json_pack("{ss}", "name", "result"), "schema", field_record(method->result)));
}

static json_t *describe_notification(void)
{
    json_t *params = json_array();
    for (const struct field *field = stop_result; field->name; field++)
        params = and_then(
            params, descriptor(field->name, field->summary, !field->optional, field_schema(field)));
    return entry("stateChanged", "A target's state has changed", params);
}

static json_t *error_schema(void)
{
    json_t *kinds = json_array();
    for (enum error_kind kind = ERROR_INTERNAL; kind <= ERROR_CANCELLED; kind++)
        kinds = and_then(kinds, json_string(error_kind_name(kind)));
    json_t *data = with_property(empty_record(), "kind", "a stable name for programs to test", true,
                                 with(typed("string"), "enum", kinds));
    json_t *error =
        with_property(empty_record(), "code", "JSON-RPC's code", true, typed("integer"));
    error = with_property(error, "message", "the cause and the remedy", true, typed("string"));
    return with_property(error, "data", "the details", true, data);
}

json_t *discover_document(const struct rpc_method *methods)
{
    json_t *list = json_array();
    for (const struct rpc_method *method = methods; method->name; method++)
        list = and_then(list, describe_method(method));
    json_t *document = json_pack("{ss s{ss ss}}", "openrpc", "1.2.6", "info", "title", "farstack",
                                 "version", FARSTACK_VERSION);
    document = with(document, "methods", list);
    document = with(document, "x-notifications", and_then(json_array(), describe_notification()));
    return with(document, "components", json_wrap("schemas", json_wrap("error", error_schema())));
}
