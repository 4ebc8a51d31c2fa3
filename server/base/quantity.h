/* Durations and sizes as people write them. */
#ifndef SERVER_BASE_QUANTITY_H
#define SERVER_BASE_QUANTITY_H

#include <stdbool.h>
#include <stdint.h>

/* What a message asks for when parse_duration() fails. */
#define DURATION_FORMS "seconds, or a time such as 500ms, 5s or 2m, above 0 and at most 1000000 s"

/* Plain seconds, or parts with units: 1.5, 500ms, "2 min", 1m30s. */
bool parse_duration(const char *text, double *seconds);

/* A number as for parse_address(), with K, M or G for powers of 1024: 0x400, 0x2000_0000,
 * 64K, "2 MiB". */
bool parse_size(const char *text, uint64_t *bytes);

/* A whole number, perhaps with Hz or kHz. */
bool parse_rate(const char *text, uint64_t *hertz);

#endif
