/* Dies in a header of the C++ library. */
#include <vector>

#include "guest.h"

FRAME int main(int argc, char **)
{
    return std::vector<int>(1).at(static_cast<unsigned>(argc)); /* at main */
}
