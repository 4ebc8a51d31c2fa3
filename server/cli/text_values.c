#include "server/cli/text_values.h"

#include "server/base/escape.h"

static void print_value(FILE *stream, const struct shown_value *value, const char *mark)
{
    put_escaped(stream, value->name ? value->name : "");
    fputs(mark, stream);
    fputs(value->text ? "" : "<", stream);
    put_escaped(stream, value->text ? value->text : value->unavailable ? value->unavailable : "");
    fputs(value->text ? "" : ">", stream);
}

void values_print_arguments(FILE *stream, const struct frame_values *values)
{
    const struct value_list *list = values ? values->arguments : NULL;
    if (!list)
        return;
    fputs(" (", stream);
    for (size_t i = 0; i < list->count; i++) {
        fputs(i ? ", " : "", stream);
        print_value(stream, &list->items[i], "=");
    }
    fputc(')', stream);
}

void values_print_locals(FILE *stream, const struct frame_values *values)
{
    const struct value_list *list = values ? values->locals : NULL;
    for (size_t i = 0; list && i < list->count; i++) {
        fputs("        ", stream);
        print_value(stream, &list->items[i], " = ");
        fputc('\n', stream);
    }
}

void values_print_expressions(FILE *stream, const struct value_list *list)
{
    for (size_t i = 0; list && i < list->count; i++) {
        fputs(i ? "" : "\n", stream);
        print_value(stream, &list->items[i], " = ");
        fputs(list->items[i].guess ? " (guess)\n" : "\n", stream);
    }
}
