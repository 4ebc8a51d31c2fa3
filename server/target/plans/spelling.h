/* Places, as people write them for GDB or copy them from a stack or a compiler's message. */
#ifndef SERVER_TARGET_PLANS_SPELLING_H
#define SERVER_TARGET_PLANS_SPELLING_H

#include <stdbool.h>
#include <stdint.h>

/* With neither name, it is an address. */
struct place_parts {
    const char *file, *function; /* either may be NULL; a file without a function has a line */
    unsigned line;
    uint64_t address; /* or the offset from the function's start */
    bool is_exact;    /* the function's own address is meant, and not its body */
    const char *flaw; /* NULL, or what follows the text in a refusal */
};

/* Cuts `text` up, and the parts borrow from it. What is nothing else is a function's name. */
struct place_parts place_parse(char *text);

#endif
