/* The allocator, sorting and searching with callbacks, and string functions. */
#define _GNU_SOURCE
#include "program.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

static const char sentence[] = "pack my box with five dozen liquor jugs and then rest";

static int by_text(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

static int by_folded_text(const void *left, const void *right)
{
    int order = strcasecmp(left, right);
    return order ? order : (int)(strlen(left) - strlen(right));
}

static void count_node(const void *node, VISIT visit, int depth)
{
    if (visit == leaf || visit == postorder)
        keep((long)strlen(*(char *const *)node) + depth);
}

APART static size_t split(char **words, size_t limit)
{
    char copy[sizeof sentence], *rest;
    size_t count = 0;
    memcpy(copy, sentence, sizeof copy);
    for (char *word = strtok_r(copy, " ", &rest); word && count < limit;
         word = strtok_r(NULL, " ", &rest))
        words[count++] = strdup(word);
    return count;
}

APART static void churn(void)
{
    void *blocks[10];
    for (size_t i = 0; i < COUNT(blocks); i++) {
        blocks[i] = i & 1 ? calloc(i, 300) : malloc(40 + i * 500);
        keep((long)blocks[i]);
    }
    for (size_t i = 0; i < COUNT(blocks); i += 2)
        free(blocks[i]);
    for (size_t i = 1; i < COUNT(blocks); i += 2) {
        void *grown = realloc(blocks[i], 2000 + i * 700);
        keep((long)grown);
        free(grown);
    }
    void *aligned = aligned_alloc(256, 1024), *mapped = malloc(1 << 20);
    keep((long)aligned + (long)mapped);
    free(aligned);
    free(mapped);
}

APART static void edit(const char *word)
{
    char line[160] = "";
    strncat(strcpy(line, sentence), word, 20);
    memmove(line + opaque(3), line, strlen(line) + 1);
    keep(strstr(line, word) - line + (strrchr(line, 'o') - line));
    keep((long)strcspn(line, "zq") + (long)strspn(line, "pack") +
         memcmp(line, sentence, opaque(9)));
    keep(memmem(line, sizeof line, "liquor", 6) != NULL);
}

void workload(void)
{
    char *words[12];
    void *tree = NULL;
    size_t count = split(words, COUNT(words));
    qsort(words, count, sizeof *words, by_text);
    keep(bsearch(&words[3], words, count, sizeof *words, by_text) != NULL);
    for (size_t i = 0; i < count; i++)
        tsearch(words[i], &tree, by_folded_text);
    twalk(tree, count_node);
    edit(words[2]);
    churn();
    tdestroy(tree, free);
}
