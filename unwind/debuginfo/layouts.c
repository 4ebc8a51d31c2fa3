#include "unwind/debuginfo/layouts.h"

#include "unwind/debuginfo/members.h"

#include <stdlib.h>
#include <string.h>

enum { DIMENSION_LIMIT = 16 };

struct layouts {
    struct image *image;
    struct attempt attempt;
    struct catalog *catalog;
};

struct layouts *layouts_open(struct image *image)
{
    struct layouts *layouts = calloc(1, sizeof *layouts);
    if (layouts && (layouts->catalog = catalog_new(&layouts->attempt))) {
        layouts->image = image;
        return layouts;
    }
    free(layouts);
    return NULL;
}

void layouts_close(struct layouts *layouts)
{
    if (layouts)
        catalog_free(layouts->catalog);
    free(layouts);
}

static const struct type *find_root(struct layouts *layouts, const char *root)
{
    const struct type *type = catalog_type(layouts->catalog, layouts->image, root);
    if (type || layouts->attempt.missed)
        return type;
    const struct global *global =
        catalog_global(layouts->catalog, layouts->image, root, NULL, NULL);
    return global ? global->variable.type : NULL;
}

static bool try_to_find(struct layouts *layouts, const char *root, const char *path,
                        struct layout *layout)
{
    const struct type *type = find_root(layouts, root);
    uint64_t bit_offset = 0;
    while (type && *path) {
        struct member_path found;
        size_t length = strcspn(path, ".");
        if (!members_find(layouts->catalog, type, path, length, &found))
            return false;
        for (size_t i = 0; i < found.count; i++)
            bit_offset += found.steps[i]->bit_offset;
        type = found.steps[found.count - 1]->type;
        path += length + (path[length] == '.');
    }
    if (!type)
        return false;
    *layout = (struct layout){bit_offset / 8, 1, type->kind == TYPE_ARRAY ? type->count : 0};
    for (unsigned i = 0; type->kind == TYPE_ARRAY && i < DIMENSION_LIMIT; i++, type = type->target)
        layout->size *= type->count;
    layout->size *= catalog_definition(layouts->catalog, type)->size;
    return true;
}

bool layouts_find(struct layouts *layouts, const char *root, const char *path,
                  struct layout *layout)
{
    while (!layouts->attempt.starved) {
        layouts->attempt.missed = false;
        bool found = try_to_find(layouts, root, path, layout);
        if (!layouts->attempt.missed)
            return found;
        layouts->attempt.starved |= !catalog_answer(layouts->catalog);
    }
    return false;
}

bool layouts_starved(const struct layouts *layouts)
{
    return layouts->attempt.starved;
}
