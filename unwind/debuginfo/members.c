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

static bool search_record(struct search *search, const struct type *record, size_t depth);

static bool search_member(struct search *search, const struct member *member, size_t depth)
{
    search->path->steps[depth] = member;
    search->path->count = depth + 1;
    return is_wanted(search, member) ||
           (!member->name && search_record(search, member->type, depth + 1));
}

/* The class that declares what a path through a base leads to. NULL if that is the base itself. */
static const struct type *owner_of(const struct member_path *path, size_t depth)
{
    for (size_t i = path->count - 1; i-- > depth;) {
        if (path->steps[i]->is_base)
            return path->steps[i]->type;
    }
    return NULL;
}

static bool is_virtual(const struct member_path *path, size_t depth)
{
    while (depth < path->count && !path->steps[depth]->place.size)
        depth++;
    return depth < path->count;
}

/* A class's member hides that of its virtual base, also where another way leads to that base. */
static void prefer_derived(struct search *search, const struct member *base, size_t depth)
{
    struct member_path earlier = *search->path, way = {0};
    const struct type *hidden = owner_of(&earlier, depth), *owner;
    if (hidden && is_virtual(&earlier, depth) && search_member(search, base, depth) &&
        (owner = owner_of(search->path, depth))) {
        struct search ancestry = {search->catalog, hidden->tag, strlen(hidden->tag), search->budget,
                                  &way};
        bool hides = search_record(&ancestry, owner, depth + 1);
        search->budget = ancestry.budget;
        if (hides)
            return;
    }
    *search->path = earlier;
}

static bool search_record(struct search *search, const struct type *record, size_t depth)
{
    const struct members *members =
        record->kind == TYPE_RECORD && depth < MEMBER_PATH_LIMIT
            ? catalog_members(search->catalog, catalog_definition(search->catalog, record))
            : NULL;
    bool found = false;
    for (int in_bases = 0; members && !members->are_variants && !found && in_bases < 2;
         in_bases++) {
        for (size_t i = 0; i < members->count && search->budget && (in_bases || !found); i++) {
            const struct member *member = &members->items[i];
            search->budget--;
            if (member->is_base == in_bases && found)
                prefer_derived(search, member, depth);
            else if (member->is_base == in_bases)
                found = search_member(search, member, depth);
        }
    }
    return found;
}

bool members_find(struct catalog *catalog, const struct type *record, const char *name,
                  size_t length, struct member_path *path)
{
    return search_record(&(struct search){catalog, name, length, SEARCH_BUDGET, path}, record, 0);
}
