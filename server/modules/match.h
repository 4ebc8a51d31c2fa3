/* Tells whether a file is the one that a target runs. */
#ifndef SERVER_MODULES_MATCH_H
#define SERVER_MODULES_MATCH_H

#include "server/modules/module.h"
#include "server/stub.h"

/* Whether the image is for this processor, word size and byte order. */
bool image_suits(const struct image *image, const struct arch *arch);

/* Compares `image`, at the module's bias, with the halted target. False if the link fails. */
bool match_image(struct stub *stub, const struct target_module *module, struct image *image,
                 enum match *match, struct error *error);

/* The words around `address` in the target, which are compared with a file's code. */
enum { WINDOW_SIZE = 128 };
struct window {
    uint64_t address;
    uint8_t bytes[WINDOW_SIZE];
};

/* READ_ABSENT also for memory that is blank, and so tells nothing. */
enum reading window_read(struct stub *stub, uint64_t address, struct window *window,
                         struct error *error);

/* Whether the window holds `code`, apart from what relocation by `bias` and up to `patches` changed
 * words account for. `code` has WINDOW_SIZE bytes. */
bool window_holds(const struct window *window, const uint8_t *code, uint64_t bias, bool big_endian,
                  unsigned patches);

#endif
