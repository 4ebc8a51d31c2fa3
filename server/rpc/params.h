/* Parameters, described as data: one description checks them and documents them. */
#ifndef SERVER_RPC_PARAMS_H
#define SERVER_RPC_PARAMS_H

#include "server/base/error.h"

#include <jansson.h>
#include <stdint.h>

enum param_type {
    PARAM_BOOLEAN,
    PARAM_INTEGER, /* from `least` to `most` */
    PARAM_TEXT,    /* not empty, unless `may_be_empty` */
    PARAM_ADDRESS, /* "0x…", or an integer */
    PARAM_PLACE,   /* a name or an address */
    PARAM_PLACES,  /* one of those, or a list */
    PARAM_ID,      /* a string or a number */
    PARAM_LIST,    /* of what `parts` describes, or of anything */
    PARAM_MAP,     /* an object with any keys, whose values `parts` describes */
    PARAM_RECORD,  /* an object of the fields in `parts`, or the first alone if that suffices */
};

/* A table of them ends with one that has no name. */
struct param {
    const char *name;
    enum param_type type;
    const char *summary;
    bool required, may_be_empty;
    int64_t least, most; /* a `most` of 0 sets no limit */
    const struct param *parts;
    const char *choices; /* of a text, with spaces between; NULL for any */
};

/* Checks the values of an object, which may be NULL. A null counts as left out. */
bool params_check(const struct param *table, json_t *params, struct error *error);

/* Refuses names that are not in the table, at the top level; params_check() ignores those. */
bool params_check_names(const struct param *table, json_t *params, struct error *error);

/* These read what has been checked, and give NULL, 0 or false for what was left out. */
json_t *param_value(const json_t *params, const char *name);
const char *param_text(const json_t *params, const char *name);
int64_t param_integer(const json_t *params, const char *name);
uint64_t param_address(const json_t *params, const char *name);
bool param_flag(const json_t *params, const char *name);

/* Whether a record of these fields may be given as its first one. */
bool param_first_suffices(const struct param *fields);

/* Reads what has been checked as PARAM_ADDRESS. */
uint64_t address_value(const json_t *value);

/* NULL unless `value` is a string that C can hold, which is one without a NUL. */
const char *plain_text(const json_t *value);

#endif
