#include "unwind/debuginfo/members.h"

#include <string.h>

enum { SEARCH_BUDGET = 1 << 18 };

struct search {
    struct catalog *catalog;
    const char *name;
    size_t length, budget;
    struct member_path *path;
};

static bool is_wanted(const struct search *search, const struct member *member)
{
    const char *name = member->is_base ? member->type->tag : member->name;
    return name && strncmp(name, search->name, search->length) == 0 && !name[search->length];
}

static bool search_record(struct search *search, const struct type *record, size_t depth)
{
    const struct members *members =
        record->kind == TYPE_RECORD && depth < MEMBER_PATH_LIMIT
            ? catalog_members(search->catalog, catalog_definition(search->catalog, record))
            : NULL;
    for (int in_bases = 0; members && !members->are_variants && in_bases < 2; in_bases++) {
        for (size_t i = 0; i < members->count && search->budget; i++) {
            const struct member *member = search->path->steps[depth] = &members->items[i];
            search->path->count = depth + 1;
            search->budget--;
            if (member->is_base == in_bases &&
                (is_wanted(search, member) ||
                 (!member->name && search_record(search, member->type, depth + 1))))
                return true;
        }
    }
    return false;
}

bool members_find(struct catalog *catalog, const struct type *record, const char *name,
                  size_t length, struct member_path *path)
{
    return search_record(&(struct search){catalog, name, length, SEARCH_BUDGET, path}, record, 0);
}
