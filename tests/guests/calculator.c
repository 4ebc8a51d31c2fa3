/* Makes up sums, parses and evaluates them, and sorts the results: a program with something to show
 * in a flame graph. It gives 0 if the results come out in order. */
#include <stdio.h>
#include <stdlib.h>

#include "guest.h"

enum { ROUNDS = 150, SUMS = 200, DEPTH = 3, TEXT_SIZE = 512 };

struct node {
    char operation; /* 0 for a number */
    unsigned value;
    struct node *left, *right;
};

static unsigned seed = 1;

INLINE unsigned next_random(void)
{
    seed = seed * 1103515245 + 12345;
    return seed >> 16;
}

FRAME char *write_sum(char *text, int depth)
{
    if (depth == 0 || next_random() % 4 == 0)
        return text + sprintf(text, "%u", next_random() % 1000);
    *text++ = '(';
    text = write_sum(text, depth - 1);
    *text++ = "+-*"[next_random() % 3];
    text = write_sum(text, depth - 1);
    *text++ = ')';
    return text;
}

INLINE struct node *new_node(void)
{
    struct node *node = calloc(1, sizeof *node);
    if (!node)
        abort();
    return node;
}

FRAME struct node *parse(char **text)
{
    struct node *node = new_node();
    if (**text != '(') {
        node->value = strtoul(*text, text, 10);
        return node;
    }
    ++*text;
    node->left = parse(text);
    node->operation = *(*text)++;
    node->right = parse(text);
    ++*text;
    return node;
}

FRAME unsigned evaluate(const struct node *node)
{
    if (!node->operation)
        return node->value;
    unsigned left = evaluate(node->left), right = evaluate(node->right);
    if (node->operation == '*')
        return left * right;
    return node->operation == '+' ? left + right : left - right;
}

FRAME void free_tree(struct node *node)
{
    if (node->operation) {
        free_tree(node->left);
        free_tree(node->right);
    }
    free(node);
}

FRAME unsigned calculate(char *text)
{
    struct node *tree = parse(&text);
    unsigned result = evaluate(tree);
    free_tree(tree);
    return result;
}

INLINE unsigned crc_of_byte(unsigned crc)
{
    for (volatile int bit = 0; bit < 8; bit++)
        crc = crc >> 1 ^ (crc & 1 ? 0xedb88320 : 0);
    return crc;
}

FRAME unsigned checksum(const char *text)
{
    unsigned crc = ~0U;
    while (*text)
        crc = crc_of_byte(crc ^ (unsigned char)*text++);
    return crc;
}

FRAME int compare(const void *left, const void *right)
{
    unsigned a = *(const unsigned *)left, b = *(const unsigned *)right;
    return (a > b) - (a < b);
}

FRAME int run_round(void)
{
    unsigned results[SUMS];
    for (int i = 0; i < SUMS; i++) {
        char text[TEXT_SIZE];
        *write_sum(text, DEPTH) = '\0';
        results[i] = calculate(text) ^ checksum(text);
    }
    qsort(results, SUMS, sizeof *results, compare);
    return results[0] > results[SUMS - 1];
}

int main(int argc, char **argv)
{
    int failures = 0;
    for (long rounds = argc > 1 ? strtol(argv[1], NULL, 10) : ROUNDS; rounds > 0; rounds--)
        failures += run_round();
    return failures;
}
