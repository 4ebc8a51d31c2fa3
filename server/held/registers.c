/* A held emulator's registers, as its twin tells them. */
#include "server/held/internal.h"
#include "unwind/core_layout.h"

#include <string.h>

struct held_register {
    struct held_register *next;
    enum presence presence;
    struct span value;
    char names[];
};

/* NULL when out of memory. */
static struct held_register *wish_for(struct held *held, struct held_thread *thread,
                                      const char *names)
{
    struct held_register *found = thread->registers;
    while (found && strcmp(found->names, names) != 0)
        found = found->next;
    if (found)
        return found;
    size_t size = strlen(names) + 1;
    if (!(found = arena_array(&held->registers, 1, sizeof *found + size))) {
        held->lacks_memory = true;
        return NULL;
    }
    found->next = thread->registers;
    found->presence = MISSING;
    found->value = (struct span){0};
    memcpy(found->names, names, size);
    thread->has_wishes = true;
    return thread->registers = found;
}

/* Those that a core file holds come in one packet, and spare most walks a second turn. */
static void wish_for_general(struct held *held, struct held_thread *thread)
{
    const struct arch *arch = held->source.arch;
    for (const struct saved_run *run = arch->core->status; run->count; run++) {
        for (uint8_t i = 0; i < run->count; i++)
            wish_for(held, thread, arch_register_names(arch, (uint8_t)(run->slot + i)));
    }
    if (arch->windows)
        wish_for(held, thread, arch->windows->selector);
}

enum presence held_peek_register(struct source *source, int64_t id, const char *names,
                                 struct span *value)
{
    struct held *held = held_of(source);
    struct held_thread *thread = held_find_thread(held, id);
    if (!thread)
        return ABSENT;
    if (!thread->registers)
        wish_for_general(held, thread);
    const struct held_register *found = wish_for(held, thread, names);
    if (!found)
        return MISSING;
    *value = found->value;
    return found->presence;
}

static bool adopt(struct held *held, const struct held_thread *thread, struct error *error)
{
    if (held->adopted == thread)
        return true;
    bool adopted = twin_adopt(&held->twin, &held->memory, thread->cpu->object, error);
    held->adopted = adopted ? thread : NULL;
    return adopted;
}

static bool ask_twin(struct held *held, struct held_register *wish, struct error *error)
{
    struct source *twin = stub_source(held->twin.stub);
    struct span value;
    enum presence presence =
        twin->methods->peek_register(twin, twin->stopped_thread, wish->names, &value);
    if (presence == PRESENT) {
        void *copy = arena_array(&held->registers, 1, value.size);
        if (!copy)
            return error_no_memory(error);
        wish->value =
            (struct span){.bytes = memcpy(copy, value.bytes, value.size), .size = value.size};
    }
    wish->presence = presence;
    return true;
}

static bool serve(struct held *held, struct held_thread *thread, struct error *error)
{
    while (thread->has_wishes) {
        bool is_missing = false;
        if (!adopt(held, thread, error))
            return false;
        for (struct held_register *wish = thread->registers; wish; wish = wish->next) {
            if (wish->presence == MISSING && !ask_twin(held, wish, error))
                return false;
            is_missing |= wish->presence == MISSING;
        }
        if (is_missing && !source_fetch(stub_source(held->twin.stub), error))
            return false;
        thread->has_wishes = is_missing;
    }
    return true;
}

bool held_fetch(struct source *source, struct error *error)
{
    struct held *held = held_of(source);
    if (held->lacks_memory) {
        held->lacks_memory = false;
        return error_no_memory(error);
    }
    if (!stub_hold(held->twin.stub, error))
        return false;
    bool served = true;
    for (size_t i = 0; served && i < held->thread_count; i++)
        served = serve(held, &held->threads[i], error);
    stub_let_go(held->twin.stub);
    return served;
}

/* It lasts until the twin takes on another thread, which is enough to look through the windows. */
bool held_write_register(struct source *source, int64_t id, const char *names, struct span value,
                         struct error *error)
{
    struct held *held = held_of(source);
    struct held_thread *thread = held_find_thread(held, id);
    struct source *twin = stub_source(held->twin.stub);
    if (!thread)
        return source_check_thread(source, id, error);
    if (!stub_hold(held->twin.stub, error))
        return false;
    thread->registers = NULL;
    wish_for_general(held, thread);
    bool written = adopt(held, thread, error) &&
                   twin->methods->write_register(twin, twin->stopped_thread, names, value, error) &&
                   serve(held, thread, error);
    stub_let_go(held->twin.stub);
    return written;
}
