/* draw_profile: prints the flame graph for the result of `profile` on standard input. */
#include "server/profile/formats.h"

#include <stdlib.h>

int main(void)
{
    struct profile profile;
    struct error error = {.message = "the input is no JSON, or memory ran out"};
    json_t *result = json_loadf(stdin, 0, NULL);
    size_t size = 0;
    char *text = profile_init(&profile) && result && profile_merge(&profile, result, &error)
                     ? profile_render(&profile, "draw_profile", write_flame_graph, &size)
                     : NULL;
    int status = text && fwrite(text, 1, size, stdout) == size ? 0 : 1;
    if (status != 0)
        fprintf(stderr, "%s\n", error.message);
    free(text);
    profile_free(&profile);
    json_decref(result);
    return status;
}
