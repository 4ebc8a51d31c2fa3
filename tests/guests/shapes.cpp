/* Faults below a virtual method, a template and an operator, all in a namespace. */
#include "guest.h"

namespace shapes
{

int *volatile nowhere;

struct Shape {
    virtual int area(int scale) const = 0;
};

struct Square : Shape {
    FRAME int area(int scale) const override
    {
        return *nowhere * scale; /* at area */
    }
};

template <typename Number> FRAME Number measure(const Shape &shape, Number scale)
{
    return shape.area(scale) + 1; /* at measure */
}

struct Ruler {
    FRAME int operator()(const Shape &shape) const
    {
        return measure<int>(shape, 2) + 1; /* at operator */
    }
};

} // namespace shapes

FRAME int main()
{
    shapes::Square square;
    return shapes::Ruler()(square) + 1; /* at main */
}
