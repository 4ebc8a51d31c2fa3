/* A recursive-descent parser that builds a tree, and an evaluator for it. */
#include "../program.h"

#include <stdarg.h>

struct term {
    char operation;
    int value;
    const struct term *operands[3];
};

struct parser {
    const char *at;
    struct term terms[48];
    int used;
};

NO_RETURN static void reject(const struct parser *parser)
{
    touch(parser->at);
    finish();
}

APART static struct term *make(struct parser *parser, char operation, int count, ...)
{
    if (parser->used == COUNT(parser->terms))
        reject(parser);
    struct term *term = &parser->terms[parser->used++];
    va_list operands;
    va_start(operands, count);
    term->operation = operation;
    for (int i = 0; i < count; i++)
        term->operands[i] = va_arg(operands, const struct term *);
    va_end(operands);
    return term;
}

APART static int precedence(char operation)
{
    switch (operation) {
    case '|':
        return 1;
    case '^':
        return 2;
    case '&':
        return 3;
    case '<':
    case '>':
    case '=':
        return 4;
    case '+':
    case '-':
        return 5;
    case '*':
        return 6;
    default:
        return 0;
    }
}

static const struct term *conditional(struct parser *parser);

static void expect(struct parser *parser, char wanted)
{
    if (*parser->at++ != wanted)
        reject(parser);
}

APART static const struct term *primary(struct parser *parser)
{
    char next = *parser->at++;
    if (next == '~' || next == '!')
        return make(parser, next, 1, primary(parser));
    if (next == '(') {
        const struct term *inside = conditional(parser);
        expect(parser, ')');
        return inside;
    }
    if (next < '0' || next > '9')
        reject(parser);
    struct term *number = make(parser, '#', 0);
    for (number->value = next - '0'; *parser->at >= '0' && *parser->at <= '9'; parser->at++)
        number->value = number->value * 10 + *parser->at - '0';
    return number;
}

APART static const struct term *binary(struct parser *parser, int least)
{
    const struct term *left = primary(parser);
    for (int level; (level = precedence(*parser->at)) >= least;) {
        char operation = *parser->at++;
        left = make(parser, operation, 2, left, binary(parser, level + 1));
    }
    return left;
}

static const struct term *conditional(struct parser *parser)
{
    const struct term *test = binary(parser, 1);
    if (*parser->at != '?')
        return test;
    parser->at++;
    const struct term *yes = conditional(parser);
    expect(parser, ':');
    return make(parser, '?', 3, test, yes, conditional(parser));
}

APART static int evaluate(const struct term *term)
{
#define OPERAND(index) evaluate(term->operands[index])
    switch (term->operation) {
    case '#':
        return term->value;
    case '!':
        return !OPERAND(0);
    case '~':
        return ~OPERAND(0);
    case '?':
        return OPERAND(0) ? OPERAND(1) : OPERAND(2);
    case '+':
        return OPERAND(0) + OPERAND(1);
    case '-':
        return OPERAND(0) - OPERAND(1);
    case '*':
        return OPERAND(0) * OPERAND(1);
    case '&':
        return OPERAND(0) & OPERAND(1);
    case '<':
        return OPERAND(0) < OPERAND(1);
    case '>':
        return OPERAND(0) > OPERAND(1);
    case '=':
        return opaque(OPERAND(0) == OPERAND(1));
    case '^':
        return OPERAND(0) ^ OPERAND(1);
    default:
        return OPERAND(0) | OPERAND(1);
    }
}

APART static int calculate(const char *text)
{
    struct parser parser;
    parser.at = text;
    parser.used = 0;
    return evaluate(conditional(&parser));
}

void workload(void)
{
    keep(calculate("12+3*(40-5)&~6|1^9"));
    keep(calculate("1<2?(3>4?5:!6=0):7"));
    keep(calculate("(1+"));
}
