/* Runs each object file of its arguments as generated code, and then the last one again when it is
 * announced no more. That code calls `builtin`. */
#include "../guest.h"
#include "announcer.h"

volatile int count;

FRAME int builtin(void)
{
    return count++;
}

FRAME int interpret(routine *code)
{
    return code(builtin) + 1;
}

FRAME int main(int argument_count, char **arguments)
{
    routine *code = announce(arguments[1]);
    for (int i = 2; interpret(code) && i < argument_count; i++)
        code = announce(arguments[i]);
    retract();
    return interpret(code) + 1;
}
