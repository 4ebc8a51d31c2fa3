#include "lookup.h"

static const int differs = 2, agrees = 5;

namespace shop
{

long visitors = 40;
int aisles[] = {3, 4};

Till::~Till() = default;

Till *open_till()
{
    visitors += differs + agrees;
    return new Till;
}

} // namespace shop
