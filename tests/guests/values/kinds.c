/* A value of each kind, as a global, an argument and a local. It faults in string_at(). */
#include "../guest.h"

#include <complex.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <unistd.h>

enum colour { RED, GREEN, BLUE = -3 };
enum access { READ = 1, WRITE = 2, EXECUTE = 4 };

struct point {
    int x, y;
};

struct bits {
    unsigned low : 3;
    int negative : 5;
    bool flag : 1;
    enum access access : 4;
    uint64_t wide : 40;
};

struct node {
    struct node *next;
    short key;
    union {
        uint8_t octet;
        bool truth;
    };
};

struct hidden;

struct {
    int8_t tiny;
    uint16_t port;
    int64_t least;
    uint64_t most;
    char letter;
    bool yes;
} integers = {-128, 65535, INT64_MIN, UINT64_MAX, 'q', true};
struct {
    float third;
    double tenth, hundred, huge;
    long double precise;
    double complex wave;
} floats = {1.0F / 3, 0.1, 100, 1e300, -2.5L, 1.5 + 2 * I};
enum colour colours[] = {GREEN, BLUE, (enum colour)7};
struct bits bits = {5, -7, true, READ | EXECUTE, 0x123456789a};
struct node ring = {&ring, -2, {1}};
struct point grid[2][2] = {{{1, 2}, {3, 4}}, {{5, 6}, {7, 8}}};
struct point *corner = &grid[1][1];
char label[16] = "tab\there";
const char *hostile = "\033[2J\"\n\xff caf\xc3\xa9 \xe2\x80\xa8";
const wchar_t *wide = L"\u00e9t\u00e9";
char endless[5000] = {[0 ... 4999] = 'x'};
int huge[1 << 20];
struct hidden *opaque = (struct hidden *)&ring;
struct node *nothing;
struct node *wild = (struct node *)0x10000;
__thread int own = 41;
static volatile int secret = 617;

FRAME int string_at(const char *ptr, double scale)
{
    return (int)(*(const volatile char *)ptr * scale);
}

int (*handler)(const char *, double) = string_at;

INLINE int measure(const char *text, int extra)
{
    return string_at(text, 2.5) + extra;
}

FRAME int sum_row(int count, const char *name, struct point origin, float ratio)
{
    static int calls;
    volatile int row[count];
    volatile struct point moved = {origin.x + 1, origin.y + 1};
    volatile int level = 1;
    for (int i = 0; i < count; i++)
        row[i] = i * i;
    calls += secret;
    {
        volatile int level = 2;
        row[0] = measure((const char *)nothing + count * 4, level);
    }
    return row[0] + moved.x + level + calls + *name + origin.x + origin.y + (int)ratio + count;
}

int main(void)
{
    own++;
    huge[1] = 1;
    optind = 9;
    return sum_row(4, "row", (struct point){-1, 7}, 0.75F) + 1;
}
