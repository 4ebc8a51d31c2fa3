/* Long names of templates and generics, made fit to read. */
#ifndef SERVER_CLI_SHORTEN_H
#define SERVER_CLI_SHORTEN_H

enum { SHORT_NAME_SIZE = 1024 };

/* Gives `name` if that is short, or has no arguments to leave out. Otherwise it gives `room`, with
 * "<...>" for the most deeply nested ones, and for as many levels as it takes. */
const char *shorten_name(const char *name, char room[SHORT_NAME_SIZE]);

#endif
