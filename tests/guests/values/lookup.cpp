/* Globals whose names are hard to find, or easy to mistake. */
#include "lookup.h"

namespace shop
{

struct Left : virtual Stock {
    int left = 1;
};

struct Right : virtual Stock {
    int count = 99;
};

struct Both : Left, Right {
};

Both both;
Till *till;
std::string sign = "open";   // NOLINT: its symbol has an ABI tag
std::wstring wide = L"café"; // NOLINT: likewise

namespace
{
int hidden = 8;
}

} // namespace shop

static const int differs = 1, agrees = 5;
int *volatile nowhere;

int main(int argc, char **)
{
    shop::till = shop::open_till();
    shop::hidden += argc;
    *nowhere = shop::Price<short>::usual + (int)shop::Price<long>::usual + shop::Stock::limit +
               (int)shop::visitors + shop::aisles[argc] + differs + agrees;
    return shop::hidden;
}
