/* The program of `make demo`: it sorts three planets, but has only two. */
#include <stdio.h>
#include <stdlib.h>

struct planet {
    const char *name;
    int moons;
};

static int by_moons(const void *left, const void *right)
{
    const struct planet *const *first = left;
    const struct planet *const *second = right;
    return (*first)->moons - (*second)->moons;
}

static void print_ranking(struct planet **planets, size_t count)
{
    qsort(planets, count, sizeof(void *), by_moons);
    for (size_t i = 0; i < count; i++)
        puts(planets[i]->name);
}

int main(void)
{
    struct planet earth = {"Earth", 1};
    struct planet mars = {"Mars", 2};
    struct planet *planets[3] = {&earth, &mars};

    print_ranking(planets, 3);
    return 0;
}
