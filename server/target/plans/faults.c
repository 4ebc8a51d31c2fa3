#include "server/target/plans/faults.h"

#include "server/target/internal.h"
#include "server/target/plans/outlook.h"

/* Code that no file shows may move the vectors. That happens soon after a start as a rule, so each
 * look comes twice as late as the last, and a night costs the machine twenty brief halts. */
static const double FIRST_PAUSE = 0.1;

enum { PROCESSOR_LIMIT = 8, LOOP_SIZE = 64, VISITS_PER_SURVEY = 256 };

struct inquiry {
    const struct module *module;
    struct fault_entries *entries;
    uint64_t pc;
    bool answer;
    bool has_better_stop;
    struct code_address better_stop;
};

static void ask_for_entries(struct attempt *attempt, void *context)
{
    struct inquiry *inquiry = context;
    struct fault_entries found = *inquiry->entries;
    if (inquiry->module)
        attempt->arch->faults->foresee(attempt, inquiry->module, &found);
    else
        attempt->arch->faults->list(attempt, &found);
    if (!attempt->missed)
        *inquiry->entries = found;
}

static void ask_if_fault(struct attempt *attempt, void *context)
{
    struct inquiry *inquiry = context;
    const struct fault_model *model = attempt->arch->faults;
    inquiry->answer = model->is_fault(attempt, inquiry->pc);
    inquiry->has_better_stop = inquiry->answer && model->find_better_stop &&
                               model->find_better_stop(attempt, inquiry->pc, &inquiry->better_stop);
}

static void ask_if_handling(struct attempt *attempt, void *context)
{
    struct inquiry *inquiry = context;
    inquiry->answer = attempt->arch->faults->is_handling(attempt);
}

static bool list_present(struct target *target, struct fault_entries *entries, struct error *error)
{
    const struct source_thread *threads;
    size_t count;
    if (!source_read_threads(target->source, &threads, &count, error))
        return false;
    int64_t ids[PROCESSOR_LIMIT] = {target->source->stopped_thread};
    size_t id_count = 1;
    for (size_t i = 0; i < count && id_count < PROCESSOR_LIMIT; i++) {
        if (threads[i].id != ids[0])
            ids[id_count++] = threads[i].id;
    }
    for (size_t i = 0; i < id_count; i++) {
        if (!walks_inquire(&target->walks, ids[i], ask_for_entries,
                           &(struct inquiry){.entries = entries}, error))
            return false;
    }
    return true;
}

static bool foresee(struct target *target, struct fault_entries *entries, struct error *error)
{
    const struct arch *arch = target->source->arch;
    struct module_list *list = &target->modules;
    if (!modules_open_all(list, target->source, error))
        return false;
    if (target->faults.foreseen == list->generation + 1)
        return true;
    target->faults.foreseen = list->generation + 1;
    for (size_t i = 0; i < list->count; i++) {
        const struct module *module = &list->modules[i]->place;
        if (!list->modules[i]->image)
            continue;
        if (!walks_inquire(&target->walks, target->source->stopped_thread, ask_for_entries,
                           &(struct inquiry){.module = module, .entries = entries}, error))
            return false;
        uint64_t start = image_info(list->modules[i]->image)->header_entry + module->bias;
        fault_entries_add(entries, ENTRY_RESET, arch_code_address(arch, arch_wrap(arch, start)));
    }
    return true;
}

/* After a reset the machine will come back to the vectors that it had, sooner than we can look. */
static bool survey(struct target *target, struct error *error)
{
    struct fault_watch *watch = &target->faults;
    struct fault_entries fresh = {0};
    if (!list_present(target, &fresh, error) ||
        (!fresh.is_paged && !foresee(target, &fresh, error)))
        return false;
    for (size_t i = 0; i < watch->entries.count; i++)
        fault_entries_add(&fresh, watch->entries.list[i].kind, watch->entries.list[i].at);
    watch->entries = fresh;
    return true;
}

static bool is_armed(const struct fault_watch *watch, const struct fault_entry *entry)
{
    bool awaits_reset = watch->is_told && watch->handler_loops;
    if (entry->kind == ENTRY_RESET)
        return awaits_reset && !watch->entries.is_paged;
    return !watch->entries.is_paged && !(awaits_reset && entry->at.address == watch->told_at);
}

static const struct fault_entry *armed_at(const struct fault_watch *watch, uint64_t address)
{
    for (size_t i = 0; i < watch->entries.count; i++) {
        const struct fault_entry *entry = &watch->entries.list[i];
        if (entry->at.address == address && is_armed(watch, entry))
            return entry;
    }
    return NULL;
}

/* On a board the first few get what breakpoints there are, so they are all set afresh. */
static bool arm(struct target *target, struct error *error)
{
    const struct fault_watch *watch = &target->faults;
    size_t set = 0;
    breakpoints_keep(target->stub, PLAN_FAULTS, NULL, NULL);
    for (size_t i = 0; i < watch->entries.count; i++) {
        const struct fault_entry *entry = &watch->entries.list[i];
        const struct module *module;
        if (!is_armed(watch, entry))
            continue;
        if (modules_peek(&target->modules, entry->at.address, &module) != PRESENT)
            module = NULL;
        if (breakpoints_add(target->stub, PLAN_FAULTS,
                            point_at(target->source->arch, module, entry->at), URGENCY_SPARE,
                            error)) {
            set++;
            continue;
        }
        if (!set)
            warn(&target->source->lasting_warnings, "faults",
                 "a fault may be missed, since its handler could not get a breakpoint: %s",
                 error->message);
        return !stub_is_broken(target->stub);
    }
    return true;
}

static bool decide(void *context, const struct event *event, struct decision *decision,
                   struct error *error);

static void end(void *context, bool is_in_order)
{
    struct target *target = context;
    (void)is_in_order;
    target->faults.is_for_run = target->faults.is_caught = false;
}

/* A stub that shows no vectors has nothing to look at, and may not even be able to halt. */
static void follow(struct target *target, double pause)
{
    struct fault_watch *watch = &target->faults;
    bool looks_again = watch->entries.shows_vectors && !watch->entries.is_paged;
    watch->pause = pause;
    plan_follow(target->stub, PLAN_FAULTS,
                (struct plan){decide, end, target, looks_again ? task_now() + pause : 0});
}

/* `is_untold` says that a handler runs whose start we have missed. */
static bool review_handler(struct target *target, bool *is_untold, struct error *error)
{
    struct source *source = target->source;
    struct fault_watch *watch = &target->faults;
    struct inquiry inquiry = {0};
    if (source->arch->faults->is_handling) {
        if (!walks_inquire(&target->walks, source->stopped_thread, ask_if_handling, &inquiry,
                           error))
            return false;
    } else if (watch->is_told) {
        if (source_read_register(source, source->stopped_thread, source->arch->pc, &inquiry.pc,
                                 error) == READ_FAILED)
            return false;
        inquiry.answer = inquiry.pc - watch->told_at < LOOP_SIZE;
    }
    *is_untold = inquiry.answer && !watch->is_told;
    watch->is_told &= inquiry.answer;
    return true;
}

static enum region region_of(const void *start, uint64_t address)
{
    return address == *(const uint64_t *)start ? REGION_END : REGION_INSIDE;
}

/* `entry` may be NULL. */
static bool tell(struct target *target, const struct fault_entry *entry, struct decision *decision,
                 struct error *error)
{
    struct fault_watch *watch = &target->faults;
    struct outlook outlook = {.region_of = region_of, .context = &watch->told_at};
    decision->reason = STOP_FAULT;
    watch->is_told = true;
    watch->handler_loops = false;
    if (!entry)
        return true;
    watch->told_at = entry->at.address;
    outlook.frame = (struct frame){.pc = entry->at.address, .isa = entry->at.isa, .exact = true};
    if (modules_peek(&target->modules, outlook.frame.pc, &outlook.frame.module) != PRESENT)
        outlook.frame.module = NULL;
    if (!walks_inquire(&target->walks, target->source->stopped_thread, outlook_survey, &outlook,
                       error))
        return false;
    for (size_t i = 0; i < outlook.exit_count; i++)
        watch->handler_loops |= outlook.exits[i].address == watch->told_at;
    return true;
}

/* For a handler that is under way: its start must not pass for a second fault if it loops there. */
static bool tell_late(struct target *target, struct decision *decision, struct error *error)
{
    const struct fault_entries *entries = &target->faults.entries;
    for (size_t i = 0; i < entries->count; i++) {
        struct inquiry inquiry = {.pc = entries->list[i].at.address};
        if (entries->list[i].kind == ENTRY_HANDLER &&
            !walks_inquire(&target->walks, target->source->stopped_thread, ask_if_fault, &inquiry,
                           error))
            return false;
        if (inquiry.answer)
            return tell(target, &entries->list[i], decision, error);
    }
    return tell(target, NULL, decision, error);
}

/* Nothing else is watched meanwhile, so the next event is the fault's. */
static bool await_better_stop(struct target *target, struct code_address at, struct error *error)
{
    breakpoints_keep(target->stub, PLAN_FAULTS, NULL, NULL);
    target->faults.is_caught = breakpoints_add(
        target->stub, PLAN_FAULTS, point_at(target->source->arch, NULL, at), URGENCY_SPARE, error);
    return target->faults.is_caught;
}

static bool take_handler(struct target *target, struct fault_entry entry, struct decision *decision,
                         struct error *error)
{
    struct inquiry inquiry = {.pc = entry.at.address};
    /* A system that has come up since the last look may keep its firmware's handler busy. */
    unsigned visits = ++target->faults.visits;
    if (!walks_inquire(&target->walks, target->source->stopped_thread, ask_if_fault, &inquiry,
                       error) ||
        ((inquiry.answer || visits % VISITS_PER_SURVEY == 0) && !survey(target, error)))
        return false;
    if (!inquiry.answer || target->faults.entries.is_paged)
        return !(inquiry.answer || visits % VISITS_PER_SURVEY == 0) || arm(target, error);
    return (inquiry.has_better_stop && await_better_stop(target, inquiry.better_stop, error)) ||
           tell(target, &entry, decision, error);
}

static bool decide(void *context, const struct event *event, struct decision *decision,
                   struct error *error)
{
    struct target *target = context;
    struct fault_watch *watch = &target->faults;
    const struct fault_entry *entry =
        event->kind == EVENT_BREAKPOINT ? armed_at(watch, event->pc) : NULL;
    bool is_untold = false;
    if (watch->is_caught)
        return event->kind != EVENT_BREAKPOINT || tell(target, NULL, decision, error);
    if (entry && entry->kind == ENTRY_HANDLER)
        return take_handler(target, *entry, decision, error);
    if (entry)
        watch->is_told = false;
    if ((!entry && !review_handler(target, &is_untold, error)) || !survey(target, error))
        return false;
    if (is_untold)
        return tell_late(target, decision, error);
    follow(target, entry ? FIRST_PAUSE : 2 * watch->pause);
    return arm(target, error);
}

bool target_can_stop_at_faults(const struct target *target)
{
    return target->stub && !target->source->traits.is_process && target->source->arch->faults;
}

bool faults_plan(struct target *target, bool wanted, struct error *error)
{
    struct fault_watch *watch = &target->faults;
    bool is_untold;
    if (!(wanted || watch->is_lasting) || !target_can_stop_at_faults(target))
        return true;
    if (!review_handler(target, &is_untold, error) || !survey(target, error))
        return false;
    watch->is_for_run |= wanted;
    watch->is_caught = false;
    follow(target, FIRST_PAUSE);
    return arm(target, error);
}

bool target_stop_at_faults(struct target *target, bool stops, struct error *error)
{
    struct fault_watch *watch = &target->faults;
    if (!target_can_stop_at_faults(target) || watch->is_lasting == stops)
        return true;
    if (!target_hold(target, error))
        return false;
    watch->is_lasting = stops;
    bool set = true;
    if (target->source->stop.state == TARGET_RUNNING && !watch->is_for_run &&
        target_check_unshared(target, error)) {
        breakpoints_keep(target->stub, PLAN_FAULTS, NULL, NULL);
        plan_follow(target->stub, PLAN_FAULTS, (struct plan){0});
        set = faults_plan(target, false, error);
    }
    target_let_go(target);
    return set;
}

bool target_claim_fault(struct target *target, bool *has_faulted, struct error *error)
{
    *has_faulted = false;
    if (!target_can_stop_at_faults(target))
        return true;
    if (!target_hold(target, error))
        return false;
    bool claimed = review_handler(target, has_faulted, error) &&
                   (!*has_faulted ||
                    (survey(target, error) && tell_late(target, &(struct decision){0}, error)));
    target_let_go(target);
    return claimed;
}
