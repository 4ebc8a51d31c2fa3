#include "server/cli/save.h"

#include "server/base/base64.h"
#include "server/base/json.h"
#include "server/cli/output.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* A link stays, and the file that it leads to is replaced. */
static struct output output_for_snapshot(const struct options *options, char real[PATH_MAX])
{
    bool exists = options->save && realpath(options->save, real);
    return (struct output){.path = exists ? real : options->save, .is_snapshot = true};
}

static bool is_same_file(const char *one, const char *other)
{
    struct stat first, second;
    return stat(one, &first) == 0 && stat(other, &second) == 0 && S_ISREG(first.st_mode) &&
           first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

bool save_check(const struct options *options, struct error *error)
{
    char real[PATH_MAX];
    struct output output = output_for_snapshot(options, real);
    if (options->save && strcmp(options->save, "-") == 0)
        return error_set(error, ERROR_INVALID_PARAMS,
                         "a snapshot cannot go to standard output; give --save a file");
    if (options->save && options->operands.count > 0 &&
        is_same_file(options->save, options->operands.words[0]))
        return error_set(error, ERROR_BAD_FILE,
                         "the snapshot would destroy %s, which it is taken from; give --save "
                         "another file",
                         options->save);
    if (options->save && options->output &&
        (strcmp(options->save, options->output) == 0 ||
         is_same_file(options->save, options->output)))
        return error_set(error, ERROR_INVALID_PARAMS,
                         "--save and -o both name %s; give each a file of its own", options->save);
    return output_check(&output, error);
}

static bool save(const struct options *options, const uint8_t *bytes, size_t size,
                 struct error *error)
{
    char real[PATH_MAX];
    struct output output = output_for_snapshot(options, real);
    return bytes ? output_write(&output, (const char *)bytes, size, error)
                 : error_set(error, ERROR_BAD_FILE, "there is no snapshot, so %s is not written",
                             options->save);
}

bool save_stacks(const struct options *options, const struct stacks *stacks, struct error *error)
{
    return !options->save || stacks->stop.state == TARGET_EXITED ||
           save(options, stacks->snapshot, stacks->snapshot_size, error);
}

bool save_result(const struct options *options, json_t *result, struct error *error)
{
    if (!options->save || json_object_get(result, "exitCode"))
        return true;
    const char *text = json_text_at(result, "snapshot");
    size_t size = 0;
    uint8_t *bytes = text ? base64_decode(text, &size) : NULL;
    json_object_del(result, "snapshot");
    bool saved = save(options, bytes, size, error);
    free(bytes);
    return saved;
}
