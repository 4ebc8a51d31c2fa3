#include "server/base/warnings.h"

#include "server/base/json.h"
#include "server/base/log.h"

#include <stdarg.h>
#include <stdio.h>

enum { WARNING_LIMIT = 64 };

static void add(json_t *warnings, json_t *warning)
{
    bool wanted = json_array_size(warnings) < WARNING_LIMIT;
    for (size_t i = 0; wanted && i < json_array_size(warnings); i++)
        wanted = !json_equal(json_array_get(warnings, i), warning);
    json_push(warnings, json_finish(warning, wanted));
}

void warn(json_t *warnings, const char *kind, const char *format, ...)
{
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    json_t *warning = json_object();
    add(warnings, json_finish(warning, json_put_text(warning, "kind", kind) &&
                                           json_put_text(warning, "message", message)));
}

void warnings_append(json_t *warnings, const json_t *more)
{
    for (size_t i = 0; i < json_array_size(more); i++)
        add(warnings, json_deep_copy(json_array_get(more, i)));
}

void warnings_print(const json_t *warnings)
{
    for (size_t i = 0; i < json_array_size(warnings); i++) {
        const json_t *message = json_object_get(json_array_get(warnings, i), "message");
        if (json_is_string(message))
            report("warning: %s", json_string_value(message));
    }
}
