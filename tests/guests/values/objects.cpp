/* C++'s kinds of values. It faults in Square::area(). */
#include "../guest.h"

#include <string>
#include <vector>

int count = 1;

namespace geometry
{
int count = 2;
enum class Unit : unsigned char { Metre, Foot = 200 };

struct Empty {
};

struct Named {
    const char *name = "square";
    static int made;
};
int Named::made = 3;

struct Shape : virtual Named {
    virtual ~Shape() = default;
    int corners = 4;
};

class Square : public Shape, Empty
{
    int side = 12;
    Unit unit = Unit::Foot;

  public:
    FRAME int area(const int &scale, int *result) const
    {
        *(volatile int *)result = side * side * scale * count; // NOLINT: it is to crash
        return corners + (int)unit;
    }
};
} // namespace geometry

namespace storage
{
struct Shelf {
    std::vector<int> sizes{10, 20, 30};
    std::string label{"a label that is too long to lie inside"};
} shelf;
} // namespace storage

int main()
{
    geometry::Square square;
    geometry::Shape &shape = square;
    int scale = 5;
    return square.area(scale, nullptr) + shape.corners;
}
