/* How values are spelled in results. Makers give a new reference, or NULL when out of memory. */
#ifndef SERVER_BASE_JSON_H
#define SERVER_BASE_JSON_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

/* "0x…", since JavaScript's numbers lose 64-bit values. */
json_t *json_address(uint64_t value);

enum { ADDRESS_TEXT_SIZE = 18 };
/* The same as bare text, at the end of `room` and with no NUL. Gives its start. */
const char *spell_address(uint64_t value, char room[ADDRESS_TEXT_SIZE]);

/* Bytes as pairs of hex digits. */
json_t *json_hex(const uint8_t *bytes, size_t size);

/* Text from a target or a file: bytes that are not UTF-8 become U+FFFD. */
json_t *json_text(const char *text);

/* Takes over `value`. Either may be NULL from a failed maker, which gives false. */
bool json_put(json_t *object, const char *key, json_t *value);
bool json_push(json_t *array, json_t *value);

/* As json_put() of json_text(), but leaves the key out if `text` is NULL. */
bool json_put_text(json_t *object, const char *key, const char *text);

/* An object of one member. It takes over `value`, which may be NULL from a failed maker. */
json_t *json_wrap(const char *key, json_t *value);

/* Gives `value` if `complete`, and otherwise frees it and gives NULL. */
json_t *json_finish(json_t *value, bool complete);

/* A member's text, which is borrowed; NULL if it is missing or no string, or `object` is NULL. */
const char *json_text_at(const json_t *object, const char *key);
bool json_text_is(const json_t *object, const char *key, const char *expected);

/* Reads "0x…" in either case, or a decimal number, and nothing after it. */
bool parse_address(const char *text, uint64_t *value);

#endif
