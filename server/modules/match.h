/* Tells whether a file is the one that a target runs. */
#ifndef SERVER_MODULES_MATCH_H
#define SERVER_MODULES_MATCH_H

#include "server/modules/module.h"
#include "server/stub.h"

/* Whether the image is for this processor, word size and byte order. */
bool image_suits(const struct image *image, const struct arch *arch);

/* Compares `image`, at the module's bias, with the halted target. False if the link fails. */
bool match_image(struct stub *stub, const struct target_module *module, const struct image *image,
                 enum match *match, struct error *error);

#endif
