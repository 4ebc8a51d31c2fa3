#include "server/source/excerpt.h"

#include "unwind/arch.h"
#include "unwind/array.h"

#include <stdlib.h>
#include <string.h>

void excerpt_free(struct excerpt *excerpt)
{
    for (size_t i = 0; i < excerpt->piece_count; i++)
        free((void *)excerpt->pieces[i].bytes);
    for (size_t i = 0; i < excerpt->register_count; i++) {
        free(excerpt->registers[i].names);
        free((void *)excerpt->registers[i].value.bytes);
    }
    free(excerpt->pieces);
    free(excerpt->registers);
    *excerpt = (struct excerpt){0};
}

static uint64_t start_of_piece(const void *pieces, size_t index)
{
    return ((const struct span *)pieces)[index].address;
}

static size_t pieces_starting_by(const struct excerpt *excerpt, uint64_t address)
{
    return count_starting_by(excerpt->pieces, excerpt->piece_count, address, start_of_piece);
}

size_t excerpt_read(const struct excerpt *excerpt, uint64_t address, uint8_t *bytes, size_t size)
{
    size_t done = 0;
    for (size_t i = pieces_starting_by(excerpt, address);
         i > 0 && i <= excerpt->piece_count && done < size; i++) {
        const struct span *piece = &excerpt->pieces[i - 1];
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
    const struct span *pieces = excerpt->pieces;
    size_t next = pieces_starting_by(excerpt, address);
    return (struct address_range){next ? pieces[next - 1].address + pieces[next - 1].size : 0,
                                  next < excerpt->piece_count ? pieces[next].address : UINT64_MAX};
}

static bool make_own(struct span *span)
{
    uint8_t *copy = malloc(span->size + 1);
    span->bytes = copy && span->size ? memcpy(copy, span->bytes, span->size) : copy;
    return copy != NULL;
}

static bool insert_piece(struct excerpt *excerpt, struct span piece)
{
    size_t index = pieces_starting_by(excerpt, piece.address);
    struct span *pieces = array_with_room(excerpt->pieces, excerpt->piece_count,
                                          &excerpt->piece_capacity, sizeof *pieces);
    if (!pieces)
        return false;
    excerpt->pieces = pieces;
    if (!make_own(&piece))
        return false;
    memmove(pieces + index + 1, pieces + index, (excerpt->piece_count++ - index) * sizeof *pieces);
    pieces[index] = piece;
    return true;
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
        struct span *piece = &excerpt->pieces[pieces_starting_by(excerpt, memory.address + i) - 1];
        ((uint8_t *)piece->bytes)[memory.address + i - piece->address] = memory.bytes[i];
    }
    return true;
}

/* Ids may be negative, and any order will do. */
static uint64_t thread_of_register(const void *registers, size_t index)
{
    return (uint64_t)((const struct held_register *)registers)[index].thread;
}

static size_t registers_up_to(const struct excerpt *excerpt, int64_t thread)
{
    return count_starting_by(excerpt->registers, excerpt->register_count, (uint64_t)thread,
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
         i-- > 0 && excerpt->registers[i].thread == thread;) {
        if (have_common_word(names, excerpt->registers[i].names)) {
            *value = excerpt->registers[i].value;
            presence = PRESENT;
        }
    }
    return presence;
}

bool excerpt_add_register(struct excerpt *excerpt, int64_t thread, const char *names,
                          struct span value)
{
    size_t index = registers_up_to(excerpt, thread);
    for (size_t i = index; i-- > 0 && excerpt->registers[i].thread == thread;) {
        if (strcmp(excerpt->registers[i].names, names) == 0)
            return true;
    }
    struct held_register *registers =
        array_with_room(excerpt->registers, excerpt->register_count, &excerpt->register_capacity,
                        sizeof *registers);
    if (!registers)
        return false;
    excerpt->registers = registers;
    char *copy = strdup(names);
    if (!copy || !make_own(&value)) {
        free(copy);
        return false;
    }
    memmove(registers + index + 1, registers + index,
            (excerpt->register_count++ - index) * sizeof *registers);
    registers[index] = (struct held_register){thread, copy, value};
    return true;
}
