/* What we were started with, and a program that we start should have too. */
#ifndef SERVER_LAUNCH_INHERITANCE_H
#define SERVER_LAUNCH_INHERITANCE_H

/* Call it first of all, since the event loop takes over SIGCHLD. */
void inheritance_note(char **argv);

/* Closes our own copies of the descriptors that we inherited, but for standard error. Whoever waits
 * for the program to close one then does not wait for us. */
void inheritance_let_go(void);

/* The rest is for after fork(), with all signals blocked. */

/* Takes our handlers away. What we were told to ignore stays ignored, but for SIGCHLD. */
void inheritance_drop_handlers(void);
/* The last step before exec: SIGCHLD's action, and the mask. */
void inheritance_restore_signals(void);

/* Changes what ps shows, and what tools that signal by name match. The arguments are gone then. */
void inheritance_rename(const char *name);

#endif
