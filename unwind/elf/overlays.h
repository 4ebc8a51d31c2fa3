/* Sections of code that take turns at one address. The image of such a file leaves them out, and
 * each has an image of its own, with its code, symbols and lines. Unwind tables cannot tell whose
 * their entries are, so these have none. */
#ifndef UNWIND_ELF_OVERLAYS_H
#define UNWIND_ELF_OVERLAYS_H

#include "unwind/elf/image.h"

struct symbol_entry;

/* `index` counts the `overlays` of image_info(). NULL when out of memory. */
struct image *image_open_overlay(struct image *whole, size_t index);

/* For the files of this folder. */

/* Finds the overlays, and takes them out of the image's code. False when out of memory. */
bool overlays_separate(struct image *image);

/* Whether a symbol is another image's of the same file. */
bool overlays_hide(const struct image *image, const struct symbol_entry *entry);

#endif
