/* A PIE that takes text apart with the shared C library, and ends inside exit. */
#define _GNU_SOURCE
#include "../program.h"

#include <argz.h>
#include <errno.h>
#include <libgen.h>
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void release(int status, void *memory)
{
    keep(status + fputs(memory, stdout));
    free(memory);
}

APART static int is_source(const regex_t *pattern, const char *path)
{
    if (!*path)
        return 0;
    return regexec(pattern, basename(strdupa(path)), 0, NULL, 0) == 0;
}

APART static char *extend(char *list, const char *word)
{
    char *longer;
    if (asprintf(&longer, "%s%*s;", list, 12, word) < 0)
        abort();
    free(list);
    return longer;
}

void workload(void)
{
    char *paths, *list = strndup(strerror(ENOENT), 7);
    size_t size;
    regex_t pattern;
    regcomp(&pattern, "\\.[ch]$", REG_NOSUB);
    argz_create_sep("lib/a.c:README:include/b.h", ':', &paths, &size);
    for (char *path = NULL; (path = argz_next(paths, size, path));) {
        if (is_source(&pattern, path))
            list = extend(list, strsep(&(char *){strdupa(path)}, "/"));
    }
    regfree(&pattern);
    free(paths);
    on_exit(release, list);
    finish();
}
