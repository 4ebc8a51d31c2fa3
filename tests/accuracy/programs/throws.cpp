// C++ exceptions: landing pads, destructors on the way, rethrowing, and the runtime's own unwinder.
#include "program.h"

#include <memory>
#include <stdexcept>
#include <string>

namespace
{

struct Guard {
    int id;
    APART ~Guard()
    {
        keep(opaque(id));
    }
};

struct Refusal {
    int code;
};

APART int validate(int value)
{
    if (value < 0)
        throw Refusal{value};
    if (value > 99)
        throw std::out_of_range("too large: " + std::to_string(value));
    return value;
}

APART int guarded(int value)
{
    Guard first{1};
    auto held = std::make_unique<int>(opaque(value));
    touch(held.get());
    Guard second{validate(1)};
    return validate(*held) + second.id;
}

APART int translate(int value)
{
    try {
        return guarded(value);
    } catch (const Refusal &refusal) {
        if (refusal.code == -1)
            return opaque(0);
        throw;
    }
}

APART int attempt(int value)
{
    char scratch[opaque(24)];
    scratch[0] = 0;
    touch(scratch);
    try {
        return translate(value) + 1;
    } catch (const std::exception &error) {
        touch(error.what());
        return -1;
    } catch (...) {
        return scratch[0];
    }
}

} // namespace

void workload()
{
    for (int value : {5, -1, -2, 100})
        keep(attempt(opaque(value)));
}
