/* Throws what nobody catches. */
#include <stdexcept>

#include "guest.h"

namespace parser
{

FRAME int check(int value)
{
    if (value > 0)
        throw std::runtime_error("too large"); /* at check */
    return value;
}

template <typename Number> struct Reader {
    FRAME Number read(Number value) const
    {
        return check(value) + 1; /* at read */
    }
};

} // namespace parser

FRAME int main(int argc, char **)
{
    return parser::Reader<int>().read(argc) + 1; /* at main */
}
