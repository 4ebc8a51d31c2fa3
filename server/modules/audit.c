#include "server/modules/audit.h"

#include "server/base/warnings.h"
#include "server/modules/match.h"
#include "unwind/array.h"

#include <inttypes.h>
#include <string.h>

/* Two wrong files could take each other's place for ever. */
enum { REPLACEMENT_LIMIT = 3 };

static uint64_t start_at(const void *starts, size_t index)
{
    return ((const uint64_t *)starts)[index];
}

/* Leaves `piece` empty if there is nothing new to compare. `index` is its place among the others.
 */
static bool find_piece(const struct source *source, struct target_module *module, uint64_t address,
                       struct piece *piece, size_t *index, struct error *error)
{
    if (!match_piece_at(source, module, module->image, address, piece, error))
        return false;
    const struct audited *done = &module->audited;
    *index = count_starting_by(done->starts, done->count, piece->code.address, start_at);
    if (*index > 0 && done->starts[*index - 1] == piece->code.address)
        piece->code.size = 0;
    return true;
}

bool audit_anticipate(struct source *source, struct target_module *module, uint64_t address,
                      struct error *error)
{
    struct piece piece;
    size_t index;
    uint8_t bytes[PIECE_LIMIT];
    if (!find_piece(source, module, address, &piece, &index, error))
        return false;
    if (piece.code.size)
        source_peek_memory(source, arch_wrap(source->arch, piece.code.address + module->place.bias),
                           bytes, piece.code.size, MEMORY_OTHER);
    return true;
}

static bool note(struct audited *done, size_t index, uint64_t start)
{
    uint64_t *starts = array_with_room(done->starts, done->count, &done->capacity, sizeof *starts);
    if (!starts)
        return false;
    memmove(starts + index + 1, starts + index, (done->count++ - index) * sizeof *starts);
    starts[index] = start;
    done->starts = starts;
    return true;
}

static void doubt(struct target_module *module, uint64_t address)
{
    if (!module->is_doubted)
        warn(&module->warnings, "mismatch",
             "%s is not what the target holds near 0x%" PRIx64 ", so its names are guesses; give "
             "the file from the same build, unless that code has been overwritten",
             image_info(module->image)->path, address);
    module->is_doubted = true;
    module->match = MATCH_DIFFERENT;
    /* A board may have been given the right firmware by the next stop. */
    module->permanent &= !module->given;
}

bool audit_code(struct module_list *list, struct source *source, struct target_module *module,
                uint64_t address, struct error *error)
{
    struct piece piece;
    size_t index, count;
    if (!find_piece(source, module, address, &piece, &index, error))
        return false;
    enum reading reading = match_piece(source, module, module->image, piece, &count, error);
    if (reading != READ_OK)
        return reading == READ_ABSENT;
    bool is_other = match_is_other_code(piece, count);
    if (is_other && !module->is_overlay && module->replacements < REPLACEMENT_LIMIT)
        return modules_replace(list, source, module, &address, error);
    if (is_other || count == BLANK || (count > 0 && piece.is_function))
        doubt(module, address);
    return note(&module->audited, index, piece.code.address) || error_no_memory(error);
}
