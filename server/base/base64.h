/* Base64, with padding. */
#ifndef SERVER_BASE_BASE64_H
#define SERVER_BASE_BASE64_H

#include <jansson.h>
#include <stdint.h>

/* NULL when out of memory. */
json_t *json_base64(const uint8_t *bytes, size_t size);

/* The caller frees the bytes. NULL when out of memory, or if the text is no base64. */
uint8_t *base64_decode(const char *text, size_t *size);

#endif
