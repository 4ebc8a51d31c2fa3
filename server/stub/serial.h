/* Serial ports, as stubs need them: raw, 8 bits, no parity, no flow control, and ours alone. */
#ifndef SERVER_STUB_SERIAL_H
#define SERVER_STUB_SERIAL_H

#include "server/base/error.h"

enum { DEFAULT_BAUD = 115200 };

/* Whether `path` is a character device, or is missing but named like a serial port. */
bool serial_is_device(const char *path);

/* Gives a descriptor that does not block, or -1. Only a terminal is ever written to. */
int serial_open(const char *path, unsigned baud, struct error *error);
void serial_close(int fd);

#endif
