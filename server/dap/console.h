/* The standard streams of a launched program. What it writes goes to the editor's console. */
#ifndef SERVER_DAP_CONSOLE_H
#define SERVER_DAP_CONSOLE_H

#include "server/dap/peer.h"
#include "server/loop/task.h"

struct console_stream {
    struct console *console;
    const char *category;
    int fd;
    struct task *reader; /* NULL once it has ended */
    char unfinished[4];  /* the start of a character whose rest is still to come */
    size_t unfinished_size;
};

/* Zero is a closed one. */
struct console {
    struct peer *peer;
    struct console_stream streams[2];
    struct wait_queue reader_ended;
};

/* Gives the program's three descriptors, which the caller closes once it has handed them on. */
bool console_open(struct console *console, struct peer *peer, int streams[3], struct error *error);

/* Passes on what has been written so far, so that it precedes the news of a stop. */
void console_catch_up(struct console *console);

/* Call it from a task. Passes on the rest first. */
void console_close(struct console *console);

#endif
