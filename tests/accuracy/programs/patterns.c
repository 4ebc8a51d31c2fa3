/* Regular expressions and wildcards: deep stacks of large library functions. */
#include "program.h"

#include <fnmatch.h>
#include <regex.h>

APART static int search(const char *pattern, const char *text, int flags)
{
    regex_t compiled;
    regmatch_t groups[3];
    int status = regcomp(&compiled, pattern, REG_EXTENDED | flags);
    if (status) {
        char message[80];
        return (int)regerror(status, &compiled, message, sizeof message);
    }
    status = regexec(&compiled, text, COUNT(groups), groups, 0);
    regfree(&compiled);
    return status ? -1 : (int)groups[1].rm_eo;
}

void workload(void)
{
    keep(search("^(a|bc)+[0-9]{2}$", "abc42", 0));
    keep(search("(x.)\\1", "-XyxY", REG_ICASE));
    keep(search("a(b", "", 0));
    keep(fnmatch("*/[a-f]?*.[[:alpha:]]", "src/demo.c", FNM_PATHNAME));
}
