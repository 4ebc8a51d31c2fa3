#include "unwind/user_mode.h"

static bool is_in_user_mode(struct attempt *attempt, const struct position *position)
{
    const struct register_test *test = &attempt->arch->user_mode;
    if (!test->name)
        return false;
    uint8_t slot = arch_slot_of_name(attempt->arch, test->name);
    uint64_t status;
    bool known = slot != NO_SLOT ? registers_get(attempt, &position->registers, slot, &status)
                                 : position->registers.in_thread & SLOT_BIT(attempt->arch->sp) &&
                                       attempt_read_register(attempt, test->name, 4, &status);
    return known && (status & test->mask) == test->value;
}

/* After a wild jump in an image that runs in user mode, the link still points into it. */
static bool came_from_image(struct attempt *attempt, const struct position *position)
{
    uint64_t link;
    return registers_get(attempt, &position->registers, attempt->arch->link, &link) &&
           attempt_module(attempt, link);
}

bool frame_is_in_user_space(struct attempt *attempt, const struct position *position)
{
    const struct frame *frame = &position->frame;
    if (attempt->view->kernel)
        return frame->exact && is_in_user_mode(attempt, position);
    return !attempt->view->is_process && frame->exact && !frame->module &&
           is_in_user_mode(attempt, position) && !came_from_image(attempt, position);
}

bool ends_in_user_space(struct attempt *attempt, const struct position *position,
                        struct ending *end)
{
    const struct frame *frame = &position->frame;
    if (!frame_is_in_user_space(attempt, position))
        return false;
    ending_set(end, END_NO_UNWIND_INFO, "%s user space, which the given files do not cover",
               frame->method == METHOD_REGISTERS ? "the CPU is in" : "the kernel was entered from");
    return end->is_at_user_space = true;
}
