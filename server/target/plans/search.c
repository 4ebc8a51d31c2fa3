#include "server/target/plans/search.h"

#include "server/base/source_map.h"
#include "unwind/debuginfo/by_line.h"
#include "unwind/debuginfo/inlined.h"
#include "unwind/debuginfo/source_path.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

/* False if it is too long to be a path. */
static bool tidy(const char *path, char tidied[MAPPED_PATH_SIZE])
{
    if (strlen(path) + 2 > MAPPED_PATH_SIZE)
        return false;
    source_path_append(tidied, 0, path);
    source_path_collapse(tidied, NULL);
    return true;
}

/* Whether `end` is relative, and names the last folders of `path` and its file. */
static bool is_end_of(const char *path, const char *end)
{
    while (strncmp(end, "../", 3) == 0)
        end += 3;
    size_t length = strlen(path), wanted = strlen(end);
    return *end != '/' && length >= wanted && strcmp(path + length - wanted, end) == 0 &&
           (length == wanted || path[length - wanted - 1] == '/');
}

static bool is_same_path(const char *recorded, const char *asked)
{
    char one[MAPPED_PATH_SIZE], other[MAPPED_PATH_SIZE];
    struct stat first, second;
    if (!tidy(recorded, one) || !tidy(asked, other))
        return false;
    return (source_path_is_windows(one) ? strcasecmp : strcmp)(one, other) == 0 ||
           is_end_of(one, other) || is_end_of(other, one) ||
           (stat(recorded, &first) == 0 && stat(asked, &second) == 0 &&
            first.st_dev == second.st_dev && first.st_ino == second.st_ino);
}

static bool is_meant(void *context, const char *path)
{
    struct place_search *search = context;
    char mapped[MAPPED_PATH_SIZE];
    const char *local = source_map_apply(search->source_map, path, mapped);
    if (is_same_path(local, search->parts->file) ||
        (local != path && is_same_path(path, search->parts->file)))
        return true;
    if (!search->finding->namesake &&
        strcmp(source_base_name(path), source_base_name(search->parts->file)) == 0)
        search->finding->namesake = strdup(local);
    return false;
}

static bool add_statement(struct finding *finding, const struct statement *statement)
{
    const struct symbol *symbol =
        contents_symbol_at(image_contents(finding->image), statement->address);
    struct file_site site = {.at = {statement->address, symbol ? symbol->isa : 0}};
    site.at.address &= ~(uint64_t)site.at.isa; /* the rows of compressed code may be odd */
    if (statement->scope != NO_SCOPE)
        site.view = view_of_statement(statement);
    return array_push(&finding->sites, &site, sizeof site);
}

static bool find_line(struct place_search *search)
{
    struct finding *finding = search->finding;
    struct line_search lines = {.base_name = source_base_name(search->parts->file),
                                .is_meant = is_meant,
                                .context = search,
                                .line = search->parts->line};
    bool done = image_find_line(finding->image, search->arch, &lines, SITE_LIMIT);
    const struct statement *statements = lines.statements.items;
    for (size_t i = 0; done && i < lines.statements.count; i++) {
        done = add_statement(finding, &statements[i]);
        if (!finding->line || statements[i].position.line < finding->line)
            finding->line = statements[i].position.line;
    }
    finding->has_file = lines.has_file;
    finding->is_included = lines.is_included;
    free(lines.statements.items);
    return done;
}

/* `level` counts the calls that are inlined there from the innermost, and may be too high. */
static bool check_file(struct place_search *search, uint64_t address, size_t level, bool *is_there)
{
    struct names names;
    if (!names_find(search->finding->image, address, &names))
        return false;
    const char *file = names.places[level < names.place_count ? level : names.place_count - 1].file;
    *is_there = file && is_meant(search, file);
    names_free(&names);
    return true;
}

static bool add_function(struct place_search *search, const struct symbol *symbol)
{
    const struct place_parts *parts = search->parts;
    struct finding *finding = search->finding;
    struct file_site site = {
        .at = {symbol->address + (parts->address ? parts->address : symbol->local_entry),
               symbol->isa}};
    struct outline outline = {0};
    bool done = !search->skips_prologue || parts->is_exact ||
                outline_find(finding->image, search->arch, symbol->address, &outline);
    if (outline_exists(&outline) && outline.entry == symbol->address) {
        const struct statement *first = outline_first_of_body(&outline);
        site.at.address = outline.body;
        site.view = first ? view_of_statement(first) : site.view;
        finding->line = finding->sites.count ? finding->line : site.view.line;
    }
    outline_free(&outline);
    return done && array_push(&finding->sites, &site, sizeof site);
}

static bool add_inlined(struct place_search *search, const struct symbol *copies, size_t count)
{
    struct finding *finding = search->finding;
    struct array calls = {0};
    bool done = image_find_inlined(finding->image, search->arch, search->parts->function, copies,
                                   count, SITE_LIMIT, &calls);
    const struct statement *statements = calls.items;
    for (size_t i = 0; done && i < calls.count; i++) {
        bool is_there = true;
        done = (!search->parts->file ||
                check_file(search, statements[i].address, statements[i].hidden_calls, &is_there)) &&
               (!is_there || add_statement(finding, &statements[i]));
    }
    free(calls.items);
    return done;
}

/* In a program at a fixed address, a linker may move the symbol to the stub that calls go through.
 */
static bool find_resolvers(struct place_search *search)
{
    struct finding *finding = search->finding;
    const char *name = search->parts->function;
    finding->is_imported = image_imports(finding->image, name);
    finding->resolver_count =
        image_find_resolvers(finding->image, name, finding->resolvers, RESOLVER_LIMIT);
    if (finding->resolver_count != 1 || image_info(finding->image)->movable)
        return true;
    place_search_add_slots(search);
    finding->resolver_count = finding->slot_count > 0;
    return finding->resolver_count || add_function(search, finding->resolvers);
}

static bool find_functions(struct place_search *search)
{
    struct symbol found[OVERLOAD_LIMIT + 1];
    if (!image_prepare(search->finding->image, PART_SYMBOLS)) /* which is not a wrong name */
        return false;
    size_t count = image_find_functions(search->finding->image, search->parts->function, found,
                                        COUNT_OF(found));
    search->finding->has_too_many_functions = count > OVERLOAD_LIMIT;
    if (!search->parts->address && !search->parts->file && !find_resolvers(search))
        return false;
    if (!search->parts->is_exact && count <= OVERLOAD_LIMIT && !add_inlined(search, found, count))
        return false;
    for (size_t i = 0; i < count; i++) {
        /* An offset that was copied from another build would put a trap amid other code. */
        bool is_there = !search->parts->address || search->parts->address < found[i].size;
        if ((is_there && search->parts->file &&
             !check_file(search, found[i].address, SIZE_MAX, &is_there)) ||
            (is_there && !add_function(search, &found[i])))
            return false;
    }
    return true;
}

void place_search_run(void *argument)
{
    struct place_search *search = argument;
    search->is_done = search->parts->function ? find_functions(search) : find_line(search);
}

void place_search_add_slots(void *argument)
{
    const struct place_search *search = argument;
    struct finding *finding = search->finding;
    finding->slot_count =
        image_find_slots(finding->image, search->parts->function, finding->resolvers,
                         finding->resolver_count, finding->slots, FUNCTION_SLOT_LIMIT);
    finding->has_slots = true;
}

/* Each module that binds the function asks its resolver again. */
void place_search_add_choice(void *argument)
{
    struct place_search *search = argument;
    struct array *sites = &search->finding->sites;
    const struct symbol *symbol =
        contents_symbol_at(image_contents(search->finding->image), search->choice.address);
    search->is_done = add_function(
        search, symbol && symbol->address == search->choice.address ? symbol : &search->choice);
    const struct file_site *all = sites->items;
    for (size_t i = 0; search->is_done && i + 1 < sites->count; i++)
        sites->count -= all[i].at.address == all[sites->count - 1].at.address;
}
