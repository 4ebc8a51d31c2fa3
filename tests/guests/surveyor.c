/* Something to set breakpoints in, step through and look at. It ends with a crash. */
#include <stdio.h>

#include "guest.h"

struct point {
    int x, y;
};

struct plot {
    const char *name;
    struct point corner;
    struct plot *next;
};

enum { SQUARE_COUNT = 2500 };

int squares[SQUARE_COUNT];
volatile int surveyed;

INLINE void count_one(void)
{
    surveyed++; /* at count_one */
}

FRAME int area(const struct plot *plot, int scale)
{
    int size = plot->corner.x * plot->corner.y; /* at area */
    for (int scale = 0; scale < 1; scale++)     /* at area.loop */
        size += scale;                          /* at area.inner */
    return size * scale;                        /* at area.return */
}

FRAME int main(void)
{
    struct plot meadow = {"meadow", {3, 4}, &meadow};
    for (int i = 0; i < SQUARE_COUNT; i++)
        squares[i] = i * i;
    /* at main.comment */
    int total = area(&meadow, 10); /* at main.first */
    count_one();                   /* at main.once */
    printf("%d\n", total);         /* at main.print */
    count_one();                   /* at main.twice */
    return area(NULL, total) + 1;  /* at main.crash */
}
