#ifndef ANNOUNCER_H
#define ANNOUNCER_H

typedef int routine(int (*callback)(void));

/* Each call uses the same memory again. */
routine *announce(const char *path);
void retract(void);

#endif
