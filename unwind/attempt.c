#include "unwind/attempt.h"

#include "unwind/frame.h"

#include <string.h>

static bool is_present(struct attempt *attempt, enum presence presence)
{
    if (presence == MISSING)
        attempt->missed = true;
    return presence == PRESENT;
}

bool attempt_read(struct attempt *attempt, uint64_t address, void *bytes, size_t size,
                  enum memory_use use)
{
    const struct view *view = attempt->view;
    address = arch_wrap(attempt->arch, address);
    if (is_present(attempt, view->read(view->context, address, bytes, size, use)))
        return true;
    attempt->failure = FAILED_MEMORY;
    attempt->failed_address = address;
    return false;
}

/* Written out, so that compilers make one load of it: every frame reads a word. */
static uint64_t little_endian_word(const uint8_t b[8])
{
    return b[0] | (uint64_t)b[1] << 8 | (uint64_t)b[2] << 16 | (uint64_t)b[3] << 24 |
           (uint64_t)b[4] << 32 | (uint64_t)b[5] << 40 | (uint64_t)b[6] << 48 |
           (uint64_t)b[7] << 56;
}

bool attempt_load(struct attempt *attempt, uint64_t address, size_t size, uint64_t *value)
{
    uint8_t bytes[8] = {0};
    if (size > sizeof bytes || !attempt_read(attempt, address, bytes, size, MEMORY_STACK))
        return false;
    *value =
        attempt->arch->big_endian ? bytes_to_uint(bytes, size, true) : little_endian_word(bytes);
    return true;
}

bool attempt_read_code(struct attempt *attempt, uint64_t address, void *bytes, size_t size)
{
    const struct module *module = attempt_module(attempt, address);
    if (module) {
        struct span held = contents_bytes_at(module->contents,
                                             module_file_address(attempt->arch, module, address));
        if (held.size >= size) {
            memcpy(bytes, held.bytes, size);
            return true;
        }
    }
    return !attempt->missed && attempt_read(attempt, address, bytes, size, MEMORY_OTHER);
}

bool attempt_read_register(struct attempt *attempt, const char *names, size_t size, uint64_t *value)
{
    const struct view *view = attempt->view;
    return is_present(attempt, view->read_register(view->context, names, size, value));
}

const struct module *attempt_module(struct attempt *attempt, uint64_t address)
{
    const struct view *view = attempt->view;
    const struct module *module;
    address = arch_wrap(attempt->arch, address);
    return is_present(attempt, view->find_module(view->context, address, &module)) ? module : NULL;
}

bool attempt_has_code_at(struct attempt *attempt, uint64_t address)
{
    return module_has_code_at(attempt->arch, attempt_module(attempt, address), address);
}

enum lost_code attempt_lost_code(const struct attempt *attempt, const struct frame *frame)
{
    const struct view *view = attempt->view;
    return view->lost_code_at && !frame->module ? view->lost_code_at(view->context, frame->pc)
                                                : LOST_NOTHING;
}

const struct contents *attempt_contents(struct attempt *attempt, const struct module *module,
                                        unsigned parts)
{
    if (!module)
        return NULL;
    if (contents_ready(module->contents, parts))
        return module->contents;
    /* After a miss this part may only seem to be needed, and parts are costly. */
    if (!attempt->missed)
        attempt->view->want_parts(attempt->view->context, module, parts);
    attempt->missed = true;
    return NULL;
}

const struct symbol *attempt_symbol(struct attempt *attempt, const struct module *module,
                                    uint64_t address)
{
    const struct contents *contents = attempt_contents(attempt, module, PART_SYMBOLS);
    if (!contents)
        return NULL;
    return contents_symbol_at(contents, module_file_address(attempt->arch, module, address));
}

bool module_has_code_at(const struct arch *arch, const struct module *module, uint64_t address)
{
    if (!module)
        return false;
    const struct segment *segment =
        contents_segment_at(module->contents, module_file_address(arch, module, address));
    return segment && segment->executable;
}
