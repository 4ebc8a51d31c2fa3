/* Jumps through registers: jump tables, computed goto, and tables of functions. */
#include "program.h"

enum { PUSH, ADD, MULTIPLY, DUPLICATE, SWAP, DROP, LOOP, SHOW, NEST, HALT };

static const unsigned char inner[] = {PUSH, 2, PUSH, 5, MULTIPLY, SHOW, HALT};
static const unsigned char outer[] = {PUSH,     3,    DUPLICATE, DUPLICATE, ADD, PUSH, 7,    SWAP,
                                      MULTIPLY, SHOW, DROP,      LOOP,      2,   NEST, SHOW, HALT};

APART static int switched(const unsigned char *code)
{
    int stack[16] = {0}, top = 1;
    for (int at = 0;;) {
        switch (code[at++]) {
        case PUSH:
            stack[++top] = code[at++];
            break;
        case ADD:
            top--, stack[top] += stack[top + 1];
            break;
        case MULTIPLY:
            top--, stack[top] *= stack[top + 1];
            break;
        case DUPLICATE:
            top++, stack[top] = stack[top - 1];
            break;
        case SWAP:
            stack[0] = stack[top], stack[top] = stack[top - 1], stack[top - 1] = stack[0];
            break;
        case DROP:
            top--;
            break;
        case LOOP:
            at = --stack[top] > 0 ? code[at] : at + 1;
            break;
        case SHOW:
            keep(stack[top]);
            break;
        case NEST:
            stack[++top] = switched(inner);
            break;
        case HALT:
            return stack[top];
        default:
            finish();
        }
    }
}

APART static int threaded(const unsigned char *code)
{
    static const void *const labels[] = {&&push, &&add,  &&multiply, &&duplicate, &&swap,
                                         &&drop, &&loop, &&show,     &&nest,      &&halt};
    int stack[16] = {0}, top = 1, at = 0;
#define NEXT goto *labels[code[at++]]
    NEXT;
push:
    stack[++top] = code[at++];
    NEXT;
add:
    top--, stack[top] += stack[top + 1];
    NEXT;
multiply:
    top--, stack[top] *= stack[top + 1];
    NEXT;
duplicate:
    top++, stack[top] = stack[top - 1];
    NEXT;
swap:
    stack[0] = stack[top], stack[top] = stack[top - 1], stack[top - 1] = stack[0];
    NEXT;
drop:
    top--;
    NEXT;
loop:
    at = --stack[top] > 0 ? code[at] : at + 1;
    NEXT;
show:
    keep(stack[top]);
    NEXT;
nest:
    stack[++top] = threaded(inner);
    NEXT;
halt:
    return stack[top];
}

/* A jump table in a leaf looks much like a tail call. */
APART static int leaf_table(int operation, int a, int b)
{
    switch (operation) {
    case 0:
        return a + b;
    case 1:
        return a - b;
    case 2:
        return a * b;
    case 3:
        return a << (b & 7);
    case 4:
        return a > b ? a : b;
    case 5:
        return a ^ ~b;
    case 7:
        return -a;
    default:
        return 0;
    }
}

/* Some cases need a frame, some make a tail call, and some do neither. */
APART static int mixed_table(int operation, int value)
{
    switch (operation) {
    case 0:
        return value;
    case 1:
        return opaque(value);
    case 2:
        return opaque(value) + opaque(value + 1);
    case 3:
        return leaf_table(value, value, 2);
    case 4: {
        char scratch[200];
        scratch[0] = (char)value;
        touch(scratch);
        return scratch[0];
    }
    case 5:
        keep(value); /* fall through */
    case 6:
        return leaf_table(2, opaque(value), value);
    default:
        return -1;
    }
}

static int twice(int value)
{
    return value * 2;
}

static int again(int value)
{
    return mixed_table(value & 3, value) + 1;
}

static int (*handlers[])(int) = {twice, again, opaque};

APART static int handle(unsigned which, int value)
{
    return which < COUNT(handlers) ? handlers[which](value) : 0;
}

void workload(void)
{
    touch(handlers);
    keep(switched(outer) + threaded(outer));
    for (int i = 0; i < opaque(9); i++)
        keep(leaf_table(i, i + 5, opaque(3)) + mixed_table(i, opaque(i)) + handle(i & 3, i));
}
