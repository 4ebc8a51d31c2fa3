#include "unwind/elf/names.h"

#include "unwind/elf/private.h"
#include "unwind/elf/spelling.h"

#include <stdlib.h>
#include <string.h>

void names_state_free(struct names_state *state)
{
    free(state);
}

bool names_find(struct image *image, uint64_t address, struct names *names)
{
    *names = (struct names){0};
    if (!image_prepare(image, PART_SYMBOLS) || !(names->places = calloc(1, sizeof *names->places)))
        return false;
    names->place_count = 1;
    names->symbol = image_intact(image) ? contents_symbol_at(&image->contents, address) : NULL;
    if (!names->symbol)
        return true;
    struct spelling spelling;
    spell_symbol(&spelling, names->symbol->name);
    names->places->function = strdup(spelling.text);
    if (names->places->function)
        return true;
    names_free(names);
    return false;
}

void names_free(struct names *names)
{
    for (size_t i = 0; i < names->place_count; i++) {
        free(names->places[i].function);
        free(names->places[i].file);
    }
    free(names->places);
    *names = (struct names){0};
}
