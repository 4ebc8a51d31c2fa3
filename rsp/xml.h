/* The XML documents that stubs serve, read element by element. */
#ifndef RSP_XML_H
#define RSP_XML_H

#include "rsp/client.h"

/* Each callback gives false to end the reading, having set the error. */
struct rsp_xml_reader {
    const char *title; /* for messages, as in "thread list" */
    /* `attributes` holds names and values in turn, and then NULL. */
    bool (*open)(void *context, const char *element, const char **attributes,
                 struct rsp_error *error);
    /* Optional. `text` is the start of what the element held after its last child, trimmed. */
    bool (*close)(void *context, const char *element, const char *text, struct rsp_error *error);
};

bool rsp_xml_read(const struct rsp_xml_reader *reader, void *context, const char *text, size_t size,
                  struct rsp_error *error);

/* NULL if there is none. */
const char *rsp_xml_attribute(const char **attributes, const char *name);
/* Decimal, or hex after "0x". False, with `*value` untouched, if it is absent or no number. */
bool rsp_xml_number(const char **attributes, const char *name, uint64_t *value);

#endif
