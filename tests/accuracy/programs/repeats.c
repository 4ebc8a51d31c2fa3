/* Functions that have much in common, for the machine outliner to move into shared routines:
 * stretches of leaves, of bodies, of prologues and of epilogues, with and without calls. */
#include "program.h"

static volatile int north, east, south, west;

#define TURN()                    \
    do {                          \
        north = east * 5 + south; \
        west = north ^ east;      \
        south = west + 9;         \
        east = south - north;     \
    } while (0)

#define FAMILY(name, seed)                                                                        \
    APART static int name##_leaf(int value)                                                       \
    {                                                                                             \
        TURN();                                                                                   \
        return value * (seed) + north;                                                            \
    }                                                                                             \
    APART static int name##_spilling(int value)                                                   \
    {                                                                                             \
        volatile int kept[4] = {value, north, east, south};                                       \
        TURN();                                                                                   \
        kept[west & 3] = (seed);                                                                  \
        return kept[0] + kept[1] + kept[2] + kept[3];                                             \
    }                                                                                             \
    APART static int name##_caller(int first, int second)                                         \
    {                                                                                             \
        TURN();                                                                                   \
        int result = name##_leaf(first + 2);                                                      \
        north = result - second;                                                                  \
        east = first;                                                                             \
        TURN();                                                                                   \
        return result ^ second ^ first;                                                           \
    }                                                                                             \
    APART static int name##_reporter(int value)                                                   \
    {                                                                                             \
        int sum = name##_spilling(value);                                                         \
        keep(north + east * 3);                                                                   \
        keep(south ^ west);                                                                       \
        sum += opaque(north - west);                                                              \
        touch(&sum);                                                                              \
        return sum + (seed);                                                                      \
    }                                                                                             \
    APART static void name##_forwarder(int value)                                                 \
    {                                                                                             \
        if (value == (seed))                                                                      \
            return;                                                                               \
        north = value + (seed);                                                                   \
        TURN();                                                                                   \
        keep(east + west);                                                                        \
    }                                                                                             \
    APART static void name(void)                                                                  \
    {                                                                                             \
        name##_forwarder(name##_caller(opaque(seed), opaque(1)) | name##_reporter(opaque(seed)) | \
                         64);                                                                     \
        keep(seed);                                                                               \
    }

FAMILY(red, 3)
FAMILY(green, 7)
FAMILY(blue, 11)
FAMILY(grey, 13)

void workload(void)
{
    red();
    green();
    blue();
    grey();
    keep(0);
}
