/* Exceptions to step over. */
#include "guest.h"

volatile int sink;

struct Guard {
    ~Guard()
    {
        sink = 1;
    }
};

FRAME void thrower(int value)
{
    if (value)
        throw value;
}

FRAME void contained()
{
    try {
        thrower(1);
    } catch (int) {
        sink = 2;
    }
}

FRAME void middle()
{
    Guard guard;
    contained(); /* at middle */
    thrower(2);  /* at middle.throw */
    sink = 3;
}

int main()
{
    try {
        middle();
    } catch (int value) { /* at main.catch */
        sink = value;     /* at main */
    }
    return 0;
}
