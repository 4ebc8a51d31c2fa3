#include "server/modules/residents.h"

#include "server/base/warnings.h"
#include "server/modules/match.h"
#include "unwind/elf/overlays.h"

#include <inttypes.h>
#include <stdlib.h>

/* Bytes on either side of an address that are compared: a few, and more if several overlays fit. */
enum { FIRST_REACH = 256, SECOND_REACH = 32 << 10 };

static bool covers(const struct target_module *whole, size_t index, uint64_t address)
{
    struct span code = image_info(whole->image)->overlays[index].code;
    return module_address_in_file(whole, whole->image, address) - code.address < code.size;
}

static size_t overlay_count(const struct target_module *whole)
{
    return image_info(whole->image)->overlay_count;
}

enum presence residents_peek(const struct target_module *whole, unsigned stop, uint64_t address,
                             const struct module **module)
{
    enum presence presence = PRESENT;
    *module = &whole->place;
    for (size_t i = 0; i < overlay_count(whole); i++) {
        if (!covers(whole, i, address))
            continue;
        const struct resident *resident = whole->residents ? &whole->residents[i] : NULL;
        if (!resident || !resident->is_judged || resident->stop != stop) {
            presence = MISSING;
        } else if (resident->is_present) {
            *module = &resident->module->place;
            return PRESENT;
        } else if (presence == PRESENT) {
            presence = ABSENT;
        }
    }
    return presence;
}

/* Those that are present so far stay so if none differs less from the target. */
static bool sift(struct target_module *whole, struct source *source, uint64_t address, size_t reach,
                 size_t *left, struct error *error)
{
    enum { WHOLE = 1 << 16 };
    size_t best = WHOLE / 2;
    for (size_t i = 0; i < overlay_count(whole); i++) {
        struct resident *resident = &whole->residents[i];
        if (!covers(whole, i, address) || !resident->is_present)
            continue;
        struct span code = image_info(whole->image)->overlays[i].code;
        size_t offset =
            (size_t)(module_address_in_file(whole, whole->image, address) - code.address);
        size_t end = code.size - offset > reach ? offset + reach : code.size;
        size_t differing = 0, words = 0;
        for (size_t start = offset > reach ? (offset - reach) / 4 * 4 : 0; start < end;
             start += PIECE_LIMIT) {
            struct piece piece = piece_of(
                whole->image, (struct span){code.bytes + start, end - start, code.address + start});
            size_t count;
            enum reading reading = match_piece(source, whole, whole->image, piece, &count, error);
            if (reading == READ_FAILED)
                return false;
            differing += reading == READ_OK && count != BLANK ? count : piece_words(piece);
            words += piece_words(piece);
        }
        resident->unlikeness = words ? WHOLE * differing / words : WHOLE;
        best = resident->unlikeness < best ? resident->unlikeness : best;
    }
    *left = 0;
    for (size_t i = 0; i < overlay_count(whole); i++) {
        if (covers(whole, i, address))
            *left += whole->residents[i].is_present &= whole->residents[i].unlikeness == best;
    }
    return true;
}

static bool open_overlay(struct target_module *whole, const struct arch *arch, size_t index)
{
    struct target_module *module = module_new(whole->target_path, whole->place.bias);
    struct image *image = module ? image_open_overlay(whole->image, index) : NULL;
    if (!image) {
        module_release(module);
        return false;
    }
    module_adopt(module, arch, image);
    module->is_identified = whole->is_identified;
    module->is_overlay = true;
    whole->residents[index].module = module;
    return true;
}

bool residents_find(struct target_module *whole, unsigned stop, struct source *source,
                    uint64_t address, struct error *error)
{
    if (!whole->residents &&
        !(whole->residents = calloc(overlay_count(whole), sizeof *whole->residents)))
        return error_no_memory(error);
    for (size_t i = 0; i < overlay_count(whole); i++) {
        if (covers(whole, i, address))
            whole->residents[i] = (struct resident){whole->residents[i].module, .is_present = true};
    }
    size_t left;
    if (!sift(whole, source, address, FIRST_REACH, &left, error) ||
        (left > 1 && !sift(whole, source, address, SECOND_REACH, &left, error)))
        return false;
    for (size_t i = 0; i < overlay_count(whole); i++) {
        struct resident *resident = &whole->residents[i];
        if (!covers(whole, i, address))
            continue;
        if (resident->is_present && !resident->module && !open_overlay(whole, source->arch, i))
            return error_no_memory(error);
        resident->is_judged = true;
        resident->stop = stop;
        if (resident->is_present && left > 1) {
            resident->module->is_doubted = true;
            warn(&resident->module->warnings, "ambiguous",
                 "%s has overlays at 0x%" PRIx64 " that cannot be told apart, so their names are "
                 "guesses",
                 whole->target_path, resident->module->place.start);
        }
    }
    return true;
}
