/* The parsers of expressions and of places. Input: the text. */
#include "server/values/path.h"
#include "server/target/plans/spelling.h"
#include "tests/fuzz/support/fuzz.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    char *text = calloc(size + 1, 1);
    require(text);
    if (size)
        memcpy(text, bytes, size);
    struct value_path path;
    struct error error;
    size_t length = strlen(text);
    if (path_parse(&path, text, &error)) {
        require(path.count > 0 && path.count <= PATH_STEP_LIMIT);
        for (size_t i = 0; i < path.count; i++) {
            const struct path_step *step = &path.steps[i];
            require((step->kind == PATH_NAME) == (i == 0));
            require(step->at < length && step->length <= length - step->at);
            require((step->length > 0) == (step->kind <= PATH_MEMBER));
        }
    } else {
        require(error.kind == ERROR_INVALID_PARAMS && strstr(error.message, "', column "));
    }
    struct place_parts place = place_parse(text);
    require(!place.line || place.file);
    touch_text(place.file);
    touch_text(place.function);
    free(text);
    return 0;
}
