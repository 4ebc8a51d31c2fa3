/* The small notations inside packets. All text ends in a NUL, which no scan passes. */
#ifndef RSP_TEXT_H
#define RSP_TEXT_H

#include "unwind/arena.h"
#include "unwind/buffer.h"

/* -1 if it is none. */
int rsp_hex_digit(int character);

/* Decodes `size` bytes from twice as many digits. False at anything that is no digit. */
bool rsp_decode_hex(const char *text, uint8_t *bytes, size_t size);

/* `prefix`, and then `text` in hex. NULL when out of memory. */
char *rsp_spell_hex(struct arena *arena, const char *prefix, const char *text);
/* False when out of memory. */
bool rsp_add_text(struct buffer *buffer, const char *text);

/* Each scan steps over what it reads, or gives false. */
bool rsp_scan_prefix(const char **text, const char *prefix);
bool rsp_scan_hex(const char **text, uint64_t *value);
/* "TID" or "pPID.TID". `*process` is set only by the second form. */
bool rsp_scan_thread(const char **text, int64_t *process, int64_t *thread);
/* The next item of a list, after any separators. */
bool rsp_scan_item(const char **text, const char *separators, const char **item, size_t *size);

/* Whether a list with semicolons, such as the reply to qSupported, holds this item. */
bool rsp_lists(const char *list, const char *item, size_t size);

#endif
