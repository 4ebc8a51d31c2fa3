/* Functions with identical code, for a linker or a compiler to fold. The argument tells by which
 * way the program crashes. */
#include "../guest.h"

#ifndef LINKAGE
#define LINKAGE
#endif
#define APART __attribute__((noinline))

int fetch(const int *place);
int count_figs(const int *place);

volatile int total;

FRAME int fetch(const int *place)
{
    total = *place; /* at fetch */
    return total;
}

APART LINKAGE int count_dates(const int *place)
{
    return fetch(place) + 7; /* at count_dates */
}

APART LINKAGE int count_limes(const int *place)
{
    return fetch(place) + 7; /* at count_limes */
}

/* These two are identical once their callees are. */
APART LINKAGE int weigh_dates(const int *place)
{
    return count_dates(place) * 3; /* at weigh_dates */
}

APART LINKAGE int weigh_limes(const int *place)
{
    return count_limes(place) * 3; /* at weigh_limes */
}

APART int pass_on(const int *place)
{
    total = 1;
    return count_limes(place); /* at pass_on */
}

APART int original(const int *place)
{
    return fetch(place) + 9; /* at original */
}

int nickname(const int *place) __attribute__((alias("original")));
int (*volatile chosen[])(const int *) = {count_limes, nickname};
const int *volatile nowhere;

FRAME int main(int count, char **arguments)
{
    static const int sound = 1;
#define PLACE(letter) (arguments[1][0] == (letter) ? nowhere : &sound)
    const int *volatile places[] = {PLACE('d'), PLACE('l'), PLACE('f'), PLACE('D'),
                                    PLACE('L'), PLACE('t'), PLACE('p'), PLACE('n')};
    total += count_dates(places[0]);
    total += count_limes(places[1]);
    total += count_figs(places[2]);
    total += weigh_dates(places[3]);
    total += weigh_limes(places[4]);
    total += pass_on(places[5]);
    total += chosen[0](places[6]);
    total += chosen[1](places[7]);
    return count;
}
