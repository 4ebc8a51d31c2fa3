#include "unwind/debuginfo/call_sites.h"

#include "unwind/debuginfo/definitions.h"
#include "unwind/elf/private.h"
#include "unwind/elf/symbols.h"

#include <dwarf.h>
#include <stdlib.h>
#include <string.h>

static bool find_function(struct names_state *state, uint64_t address, Dwarf_Die *function)
{
    const struct unit *unit = units_find(&state->units, &state->info, address);
    return unit && scopes_find_function(&state->info, &unit->functions, address, function);
}

static uint64_t first_address(struct debug_info *info, Dwarf_Die *function)
{
    struct range_walk walk = {0};
    return debug_info_next_range(info, function, &walk) &&
                   debug_info_is_live(info, walk.start, walk.end)
               ? walk.start
               : NO_FUNCTION;
}

static uint64_t entry_of(struct names_state *state, uint64_t address)
{
    Dwarf_Die function;
    if (!state->info.image->whole && find_function(state, address, &function))
        return first_address(&state->info, &function);
    const struct symbol *symbol = contents_symbol_at(&state->info.image->contents, address);
    return symbol ? symbol->address : NO_FUNCTION;
}

struct entry_query {
    uint64_t address;
    const char *name;
    uint64_t *entry;
};

static void answer_entry(struct names_state *state, void *context)
{
    const struct entry_query *query = context;
    *query->entry = entry_of(state, query->address);
}

bool call_sites_entry(struct image *image, uint64_t address, uint64_t *entry)
{
    *entry = NO_FUNCTION;
    return names_state_run(image, answer_entry, &(struct entry_query){address, NULL, entry});
}

/* As the linker would choose. A hidden function has become local by now, so locals count too. */
enum claim { CLAIM_NONE, CLAIM_LOCAL, CLAIM_GLOBAL, CLAIM_SAME_UNIT };

static enum claim claim_of(struct names_state *state, const struct symbol_entry *entry,
                           uint64_t address, uint64_t user)
{
    if (entry->binding != STB_LOCAL)
        return entry->old_version ? CLAIM_NONE : CLAIM_GLOBAL;
    if (user == NO_FUNCTION)
        return CLAIM_NONE;
    const struct unit *unit = units_find(&state->units, &state->info, user);
    return unit && unit == units_find(&state->units, &state->info, address) ? CLAIM_SAME_UNIT
                                                                            : CLAIM_LOCAL;
}

static void answer_name(struct names_state *state, void *context)
{
    const struct entry_query *query = context;
    struct image *image = state->info.image;
    struct symbol_walk walk;
    if (!debug_info_allocated(&state->info, symbols_start(&walk, image)))
        return;
    walk.prefix = query->name;
    enum claim best = CLAIM_NONE;
    uint64_t address = NO_FUNCTION;
    struct symbol symbol;
    for (struct symbol_entry entry; symbols_next(&walk, &entry);) {
        if (entry.type != STT_FUNC || !symbol_is_named(entry.name, query->name) ||
            !symbols_describe(image, &entry, &symbol))
            continue;
        enum claim claim = claim_of(state, &entry, symbol.address, query->address);
        if (claim > best) {
            best = claim;
            address = symbol.address;
        } else if (claim == best && symbol.address != address) {
            address = NO_FUNCTION;
        }
    }
    if (address != NO_FUNCTION)
        *query->entry = entry_of(state, address);
}

bool call_sites_resolve(struct image *image, const char *name, uint64_t user, uint64_t *entry)
{
    *entry = NO_FUNCTION;
    return names_state_run(image, answer_name, &(struct entry_query){user, name, entry});
}

static bool has_flag(Dwarf_Die *entry, unsigned standard, unsigned gnu)
{
    Dwarf_Attribute attribute;
    bool set;
    return (dwarf_attr(entry, standard, &attribute) || dwarf_attr(entry, gnu, &attribute)) &&
           dwarf_formflag(&attribute, &set) == 0 && set;
}

static bool is_tail_call(Dwarf_Die *site)
{
    return has_flag(site, DW_AT_call_tail_call, DW_AT_GNU_tail_call);
}

/* gcc always gives the address after the instruction; for a tail call, clang gives its own. */
static bool read_pc(const struct debug_info *info, Dwarf_Die *entry, struct call_site *site)
{
    Dwarf_Attribute attribute;
    site->exact = !dwarf_attr(entry, DW_AT_call_return_pc, &attribute) &&
                  !dwarf_attr(entry, DW_AT_low_pc, &attribute);
    if ((site->exact && !dwarf_attr(entry, DW_AT_call_pc, &attribute)) ||
        dwarf_formaddr(&attribute, &site->pc) != 0)
        return false;
    site->pc &= ~(uint64_t)info->image->abi->isa_mask;
    return true;
}

static struct call_site read_site(struct debug_info *info, Dwarf_Die *entry)
{
    struct call_site site = {.callee = NO_FUNCTION};
    Dwarf_Die origin;
    if (!read_pc(info, entry, &site) ||
        (!debug_info_follow(info, entry, DW_AT_call_origin, &origin) &&
         !debug_info_follow(info, entry, DW_AT_abstract_origin, &origin)) ||
        dwarf_tag(&origin) != DW_TAG_subprogram)
        return site;
    site.callee = first_address(info, &origin);
    const char *name = scopes_symbol_name(info, &origin);
    if (name) {
        site.callee_name = strdup(name);
        debug_info_allocated(info, site.callee_name);
    }
    return site;
}

struct site_walk {
    struct debug_info *info;
    bool (*visit)(struct debug_info *info, Dwarf_Die *site, void *context); /* false to stop */
    void *context;
};

/* False if it was stopped, or could not see all. */
static bool walk_sites(const struct site_walk *walk, Dwarf_Die *parent, unsigned depth)
{
    Dwarf_Die child;
    if (depth == SCOPE_DEPTH_LIMIT)
        return false;
    for (bool more = debug_info_first_child(walk->info, parent, &child); more;
         more = debug_info_next_child(walk->info, &child)) {
        int tag = dwarf_tag(&child);
        if ((tag == DW_TAG_call_site || tag == DW_TAG_GNU_call_site) &&
            !walk->visit(walk->info, &child, walk->context))
            return false;
        if ((tag == DW_TAG_inlined_subroutine || scopes_is_block(tag)) &&
            !walk_sites(walk, &child, depth + 1))
            return false;
    }
    return debug_info_step(walk->info);
}

/* Where the instruction after a call is there to restore a register, gcc counts it as part of the
 * call. It is then no call itself, and so the two cannot be confused. */
static bool follows_restore(const struct image *image, uint64_t site_pc, uint64_t pc)
{
    struct span code = contents_bytes_at(&image->contents, pc);
    struct cursor cursor = cursor_over(code.bytes, code.size, image->file.big_endian);
    uint32_t instruction = cursor_u32(&cursor);
    const uint32_t *restores = image->abi->after_call;
    return site_pc == pc + 4 && instruction &&
           (instruction == restores[0] || instruction == restores[1]);
}

static bool returns_to(const struct image *image, uint64_t site_pc, uint64_t pc)
{
    /* Where gcc fills a delay slot, it gives that slot's address. */
    return site_pc == pc || site_pc + image->abi->delay_slot == pc ||
           follows_restore(image, site_pc, pc);
}

struct site_search {
    struct recent_call *call;
    size_t passed; /* other calls */
};

static bool note_if_returning(struct debug_info *info, Dwarf_Die *entry, void *context)
{
    struct site_search *search = context;
    struct recent_call *call = search->call;
    struct call_site site;
    call->site = *entry;
    call->found = read_pc(info, entry, &site) && !site.exact &&
                  returns_to(info->image, site.pc, call->pc) && !is_tail_call(entry);
    search->passed += !call->found;
    return !call->found;
}

static bool note_if_counterpart(struct debug_info *info, Dwarf_Die *entry, void *context)
{
    (void)info;
    struct site_search *search = context;
    if (search->passed-- > 0)
        return true;
    search->call->site = *entry;
    search->call->is_of_twin = false;
    return false;
}

/* A displaced function has lost the addresses of its calls, but has them in its twin's order. */
static void find_call(struct names_state *state, struct recent_call *call)
{
    struct site_search search = {.call = call};
    struct site_walk walk = {&state->info, note_if_returning, &search};
    struct definitions functions;
    definitions_find(state, call->pc - 1, &functions);
    const struct definition *own = definitions_choose(&functions, call->twin);
    const struct definition *placed = own && own->kind == DEFINITION_PLACED ? own : functions.items;
    Dwarf_Die function;
    if (functions.count && placed->kind == DEFINITION_PLACED)
        function = placed->entry;
    else if (functions.count || !find_function(state, call->pc - 1, &function))
        return;
    walk_sites(&walk, &function, 0);
    call->is_of_twin = functions.count && placed != own;
    if (!call->found || !own || own->kind != DEFINITION_DISPLACED)
        return;
    function = own->entry;
    walk.visit = note_if_counterpart;
    walk_sites(&walk, &function, 0);
}

struct return_query {
    const char *twin;
    struct call_site *site;
};

static struct recent_call *recall_call(struct names_state *state, uint64_t pc, const char *twin)
{
    struct recent_call *recent = &state->recent_calls[pc % state->recent_count];
    if (recent->pc != pc || recent->twin != twin) {
        *recent = (struct recent_call){.pc = pc, .twin = twin};
        find_call(state, recent);
    }
    return recent;
}

bool call_sites_find_call(struct names_state *state, uint64_t pc, const char *twin, Dwarf_Die *site,
                          uint64_t *end)
{
    const struct recent_call *recent = recall_call(state, pc, twin);
    struct call_site call;
    *site = recent->site;
    if (!recent->found || !read_pc(&state->info, site, &call))
        return false;
    *end = call.pc;
    return true;
}

struct jump_search {
    struct call_site wanted;
    Dwarf_Die *site;
    bool found;
};

static bool note_if_jump(struct debug_info *info, Dwarf_Die *entry, void *context)
{
    struct jump_search *search = context;
    struct call_site site;
    *search->site = *entry;
    search->found = is_tail_call(entry) && read_pc(info, entry, &site) &&
                    site.pc == search->wanted.pc && site.exact == search->wanted.exact;
    return !search->found;
}

bool call_sites_find_jump(struct names_state *state, uint64_t pc, bool exact, Dwarf_Die *site)
{
    struct jump_search search = {{.pc = pc, .exact = exact}, site, false};
    Dwarf_Die function;
    if (find_function(state, pc - !exact, &function))
        walk_sites(&(struct site_walk){&state->info, note_if_jump, &search}, &function, 0);
    return search.found;
}

static void answer_return(struct names_state *state, void *context)
{
    const struct return_query *query = context;
    struct call_site *site = query->site;
    struct recent_call *recent = recall_call(state, site->pc, query->twin);
    if (!recent->found)
        return;
    *site = read_site(&state->info, &recent->site);
    site->pc = recent->pc;
    site->is_of_twin = recent->is_of_twin;
}

bool call_sites_returning_to(struct image *image, uint64_t pc, const char *twin,
                             struct call_site *site)
{
    *site = (struct call_site){.pc = pc, .callee = NO_FUNCTION};
    return names_state_run(image, answer_return, &(struct return_query){twin, site});
}

static bool add_if_tail_call(struct debug_info *info, Dwarf_Die *entry, void *context)
{
    if (!is_tail_call(entry))
        return true;
    struct call_site site = read_site(info, entry);
    if (debug_info_allocated(info, array_push(context, &site, sizeof site)))
        return true;
    free(site.callee_name);
    return false;
}

struct tail_query {
    uint64_t entry;
    struct array *sites;
    bool complete;
};

static void answer_tail_calls(struct names_state *state, void *context)
{
    struct tail_query *query = context;
    Dwarf_Die function;
    query->complete =
        !state->info.image->whole && find_function(state, query->entry, &function) &&
        walk_sites(&(struct site_walk){&state->info, add_if_tail_call, query->sites}, &function,
                   0) &&
        (has_flag(&function, DW_AT_call_all_calls, DW_AT_GNU_all_call_sites) ||
         has_flag(&function, DW_AT_call_all_tail_calls, DW_AT_GNU_all_tail_call_sites));
}

bool call_sites_of_tail_calls(struct image *image, uint64_t entry, struct array *sites,
                              bool *complete)
{
    struct tail_query query = {entry, sites, false};
    bool done = names_state_run(image, answer_tail_calls, &query);
    *complete = query.complete;
    return done;
}

void call_sites_free(struct array *sites)
{
    for (size_t i = 0; i < sites->count; i++)
        free(((struct call_site *)sites->items)[i].callee_name);
    free(sites->items);
}
