#include "server/source/excerpt.h"

#include "unwind/arch.h"
#include "unwind/array.h"

#include <stdlib.h>
#include <string.h>

static void *shelf_item(const struct shelf *shelf, size_t index, size_t size)
{
    size_t room = shelf->capacity - shelf->count;
    return shelf->items + (index < shelf->before_room ? index : index + room) * size;
}

static bool shelf_insert(struct shelf *shelf, size_t index, const void *item, size_t size)
{
    size_t before = shelf->count == shelf->capacity ? shelf->count : shelf->before_room;
    char *items = array_with_room(shelf->items, shelf->count, &shelf->capacity, size);
    if (!items)
        return false;
    char *shifted = items + (shelf->capacity - shelf->count) * size;
    if (index < before)
        memmove(shifted + index * size, items + index * size, (before - index) * size);
    else
        memmove(items + before * size, shifted + before * size, (index - before) * size);
    memcpy(items + index * size, item, size);
    *shelf = (struct shelf){items, shelf->count + 1, shelf->capacity, index + 1};
    return true;
}

const struct span *excerpt_piece(const struct excerpt *excerpt, size_t index)
{
    return shelf_item(&excerpt->pieces, index, sizeof(struct span));
}

const struct held_register *excerpt_register(const struct excerpt *excerpt, size_t index)
{
    return shelf_item(&excerpt->registers, index, sizeof(struct held_register));
}

void excerpt_free(struct excerpt *excerpt)
{
    arena_free(&excerpt->arena);
    free(excerpt->pieces.items);
    free(excerpt->registers.items);
    *excerpt = (struct excerpt){0};
}

static uint64_t start_of_piece(const void *excerpt, size_t index)
{
    return excerpt_piece(excerpt, index)->address;
}

static size_t pieces_starting_by(const struct excerpt *excerpt, uint64_t address)
{
    return count_starting_by(excerpt, excerpt->pieces.count, address, start_of_piece);
}

size_t excerpt_read(const struct excerpt *excerpt, uint64_t address, uint8_t *bytes, size_t size)
{
    size_t done = 0;
    for (size_t i = pieces_starting_by(excerpt, address);
         i > 0 && i <= excerpt->pieces.count && done < size; i++) {
        const struct span *piece = excerpt_piece(excerpt, i - 1);
        uint64_t offset = address + done - piece->address;
        if (offset >= piece->size)
            break;
        size_t part = piece->size - offset < size - done ? piece->size - offset : size - done;
        if (bytes)
            memcpy(bytes + done, piece->bytes + offset, part);
        done += part;
    }
    return done;
}

struct address_range excerpt_gap_at(const struct excerpt *excerpt, uint64_t address)
{
    size_t next = pieces_starting_by(excerpt, address);
    const struct span *last = next ? excerpt_piece(excerpt, next - 1) : NULL;
    return (struct address_range){last ? last->address + last->size : 0,
                                  next < excerpt->pieces.count ? start_of_piece(excerpt, next)
                                                               : UINT64_MAX};
}

static bool make_own(struct excerpt *excerpt, struct span *span)
{
    uint8_t *copy = arena_array(&excerpt->arena, span->size, 1);
    span->bytes = copy && span->size ? memcpy(copy, span->bytes, span->size) : copy;
    return copy != NULL;
}

static bool insert_piece(struct excerpt *excerpt, struct span piece)
{
    return make_own(excerpt, &piece) &&
           shelf_insert(&excerpt->pieces, pieces_starting_by(excerpt, piece.address), &piece,
                        sizeof piece);
}

bool excerpt_add_memory(struct excerpt *excerpt, struct span memory)
{
    if (memory.size > UINT64_MAX - memory.address)
        memory.size = UINT64_MAX - memory.address;
    for (size_t done = 0; done < memory.size;) {
        struct span rest = {memory.bytes + done, memory.size - done, memory.address + done};
        size_t held = excerpt_read(excerpt, rest.address, NULL, rest.size);
        if (held == 0) {
            uint64_t room = excerpt_gap_at(excerpt, rest.address).end - rest.address;
            held = rest.size = room < rest.size ? room : rest.size;
            if (!insert_piece(excerpt, rest))
                return false;
        }
        done += held;
    }
    return true;
}

bool excerpt_replace_memory(struct excerpt *excerpt, struct span memory)
{
    if (!excerpt_add_memory(excerpt, memory))
        return false;
    for (size_t i = 0; i < memory.size && memory.address + i < UINT64_MAX; i++) {
        const struct span *piece =
            excerpt_piece(excerpt, pieces_starting_by(excerpt, memory.address + i) - 1);
        ((uint8_t *)piece->bytes)[memory.address + i - piece->address] = memory.bytes[i];
    }
    return true;
}

/* Ids may be negative, and any order will do. */
static uint64_t thread_of_register(const void *excerpt, size_t index)
{
    return (uint64_t)excerpt_register(excerpt, index)->thread;
}

static size_t registers_up_to(const struct excerpt *excerpt, int64_t thread)
{
    return count_starting_by(excerpt, excerpt->registers.count, (uint64_t)thread,
                             thread_of_register);
}

static bool have_common_word(const char *words, const char *others)
{
    char word[64];
    while ((words = word_list_next(words, word, sizeof word))) {
        if (*word && word_list_has(others, word))
            return true;
    }
    return false;
}

enum presence excerpt_peek_register(const struct excerpt *excerpt, int64_t thread,
                                    const char *names, struct span *value)
{
    enum presence presence = ABSENT;
    for (size_t i = registers_up_to(excerpt, thread);
         i-- > 0 && excerpt_register(excerpt, i)->thread == thread;) {
        if (have_common_word(names, excerpt_register(excerpt, i)->names)) {
            *value = excerpt_register(excerpt, i)->value;
            presence = PRESENT;
        }
    }
    return presence;
}

bool excerpt_add_register(struct excerpt *excerpt, int64_t thread, const char *names,
                          struct span value)
{
    size_t index = registers_up_to(excerpt, thread);
    for (size_t i = index; i-- > 0 && excerpt_register(excerpt, i)->thread == thread;) {
        if (strcmp(excerpt_register(excerpt, i)->names, names) == 0)
            return true;
    }
    struct held_register held = {thread, arena_copy(&excerpt->arena, names, strlen(names)), value};
    return held.names && make_own(excerpt, &held.value) &&
           shelf_insert(&excerpt->registers, index, &held, sizeof held);
}
