#include "inlines.h"

int helper(int value)
{
    return value > 5 ? innermost(value) : value;
}
