#include "server/os/systems.h"

const struct operating_system *system_of(const struct source *source)
{
    return source->traits.is_process ? &process_system : &machine_system;
}
