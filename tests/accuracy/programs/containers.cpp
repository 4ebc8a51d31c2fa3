// Templates, virtual calls with thunks, and streams, in a PIE.
#include "program.h"

#include <algorithm>
#include <functional>
#include <map>
#include <memory>
#include <sstream>
#include <vector>

namespace
{

struct Named {
    virtual ~Named() = default;
    virtual std::string name() const = 0;
};

struct Sized {
    virtual ~Sized() = default;
    virtual int area() const = 0;
};

struct Square : Named, Sized {
    int side;
    explicit Square(int side) : side(side)
    {
    }
    APART std::string name() const override
    {
        return "square of side " + std::to_string(side);
    }
    APART int area() const override
    {
        return opaque(side) * side;
    }
};

struct Dot : virtual Sized {
    APART int area() const override
    {
        return opaque(0);
    }
};

using Shapes = std::vector<std::shared_ptr<Sized>>;

APART void each(const Shapes &shapes, const std::function<void(const Sized &)> &action)
{
    for (const auto &shape : shapes)
        action(*shape);
}

APART std::string summary(const std::map<std::string, int> &areas)
{
    std::ostringstream text;
    for (const auto &entry : areas)
        text << entry.first << '=' << std::hex << entry.second << ' ';
    return text.str();
}

} // namespace

void workload()
{
    Shapes shapes{std::make_shared<Dot>()};
    for (int side : {4, 2, 7})
        shapes.push_back(std::make_shared<Square>(opaque(side)));
    std::sort(shapes.begin(), shapes.end(),
              [](const auto &a, const auto &b) { return a->area() < b->area(); });
    std::map<std::string, int> areas;
    each(shapes, [&](const Sized &shape) {
        auto *named = dynamic_cast<const Named *>(&shape);
        areas[named ? named->name() : "unnamed"] += shape.area();
    });
    touch(summary(areas).c_str());
}
