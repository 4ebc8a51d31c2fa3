/* Prints its own return addresses, as libgcc's unwinder finds them, from inside a qsort callback,
 * and then faults there. That tells the truth about frames in a C library with no symbols. */
#include <stdio.h>
#include <stdlib.h>
#include <unwind.h>

#include "guest.h"

int *volatile nowhere;

static _Unwind_Reason_Code print_address(struct _Unwind_Context *context, void *unused)
{
    (void)unused;
    printf("return %#lx\n", (unsigned long)_Unwind_GetIP(context));
    return _URC_NO_REASON;
}

FRAME int compare(const void *left, const void *right)
{
    _Unwind_Backtrace(print_address, NULL);
    fflush(stdout);
    return *nowhere + *(const int *)left - *(const int *)right;
}

FRAME int main(void)
{
    int numbers[64] = {0};
    qsort(numbers, 64, sizeof numbers[0], compare);
    return numbers[0];
}
