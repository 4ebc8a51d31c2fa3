/* Values, in the text of a backtrace. Each takes NULL, and then prints nothing. */
#ifndef SERVER_CLI_TEXT_VALUES_H
#define SERVER_CLI_TEXT_VALUES_H

#include "server/values/value.h"

#include <stdio.h>

/* After the function's name. */
void values_print_arguments(FILE *stream, const struct frame_values *values);
/* A line for each. */
void values_print_locals(FILE *stream, const struct frame_values *values);
/* After the last stack. */
void values_print_expressions(FILE *stream, const struct value_list *list);

#endif
