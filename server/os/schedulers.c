#include "server/os/tasks.h"

const struct scheduler *const schedulers[] = {
    NULL,
};
