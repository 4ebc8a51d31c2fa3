/* Ways to leave a function: shrink-wrapping, several epilogues, tail calls, cold parts, and calls
 * that never return. */
#include "program.h"

struct node {
    struct node *left, *right;
    int key;
};

static struct node pool[24];
static int used;

NO_RETURN static void give_up(int code)
{
    keep(code);
    finish();
}

COLD static void complain(const char *what, int value)
{
    touch(what);
    keep(value);
}

APART static int wrapped(const int *cached, int key)
{
    if (cached)
        return *cached;
    if (key < 0)
        return -1;
    int first = opaque(key), second = opaque(first + 1);
    return first * second + opaque(key + second);
}

APART static int many_exits(int a, int b, int c)
{
    char note[40];
    if (a == 0)
        return b;
    note[0] = (char)opaque(a);
    if (a == 1)
        return opaque(b + c);
    touch(note);
    if (a == 2)
        return wrapped(NULL, c);
    for (int i = 0; i < b; i++) {
        if (opaque(i) == c)
            return i + a;
    }
    if (a > 100)
        give_up(a);
    return note[0] + b + c;
}

APART static int is_odd(unsigned n);

APART static int is_even(unsigned n)
{
    return n == 0 ? 1 : is_odd(n - 1);
}

APART static int is_odd(unsigned n)
{
    if (n == 0)
        return 0;
    keep(n);
    return is_even(n - 1);
}

APART static int through(int (*next)(int), int value)
{
    if (value & 1)
        return next(value);
    return next(opaque(value) + value);
}

APART static int ten(int a, int b, int c, int d, int e, int f, int g, int h, int i, int j)
{
    return opaque(a + j) + opaque(b * i) + opaque(c ^ h) + opaque(d - g) + (e | f) + a + b + c + d;
}

APART static int swap_ten(int a, int b, int c, int d, int e, int f, int g, int h, int i, int j)
{
    return ten(j, i, h, g, f, e, d, c, opaque(b), a);
}

APART static int rarely(int value, int limit)
{
    int sum = opaque(value);
    if (__builtin_expect(value > limit, 0)) {
        complain("large", value);
        sum += opaque(limit) * 3;
        complain("clipped", sum);
        if (sum == 12345)
            give_up(sum);
    }
    return sum + opaque(sum);
}

APART static struct node *insert(struct node *root, int key)
{
    if (!root) {
        if (used == COUNT(pool))
            give_up(key);
        pool[used].key = key;
        return &pool[used++];
    }
    if (key < root->key)
        root->left = insert(root->left, key);
    else if (key > root->key)
        root->right = insert(root->right, key);
    return root;
}

APART static int height(const struct node *root)
{
    if (!root)
        return 0;
    int left = height(root->left), right = height(root->right);
    return 1 + (left > right ? left : right);
}

APART static void visit(const struct node *root)
{
    if (!root)
        return;
    visit(root->left);
    keep(rarely(root->key, 20));
    visit(root->right);
}

/* Nothing follows the call in either: the return address belongs to the next function. */
NO_RETURN static void wind_down(int code)
{
    int saved[6] = {opaque(code), opaque(2)};
    touch(saved);
    keep(many_exits(3, 2, saved[1]));
    give_up(saved[0]);
}

APART static void check(int condition, int code)
{
    if (!condition)
        wind_down(code);
}

void workload(void)
{
    int cached = opaque(7);
    keep(wrapped(&cached, 1) + wrapped(NULL, opaque(-1)) + wrapped(NULL, opaque(4)));
    for (int i = 0; i < 5; i++)
        keep(many_exits(opaque(i), opaque(3), opaque(i - 1)));
    keep(is_even(opaque(5)) + is_odd(opaque(3)));
    keep(through(opaque(1) ? opaque : NULL, opaque(3)) + through(opaque, opaque(4)));
    keep(swap_ten(cached, opaque(2), opaque(3), 4, opaque(5), 6, 7, opaque(8), opaque(9), cached));
    struct node *root = NULL;
    for (int i = 0; i < 10; i++)
        root = insert(root, opaque((i * 13 + 9) & 31));
    keep(height(root));
    visit(root);
    check(opaque(1), opaque(1));
    check(opaque(0), opaque(2));
}
