#include "server/cli/commands.h"

#include "server/dap/adapter.h"

int command_dap(const struct options *options)
{
    if (options->operands.count > 0) {
        report("'dap' takes no operands; the editor's attach or launch request names the target");
        return STATUS_USAGE;
    }
    struct attach_options defaults = options_for_attach(options);
    struct error error;
    return dap_serve(&defaults, &error) ? STATUS_DONE : command_failed(&error);
}
