/* Finds values by name, and fills them in. Nothing here waits: a result counts only if the scene's
 * attempt has missed nothing, and is otherwise to be asked for again. */
#ifndef SERVER_VALUES_INQUIRY_H
#define SERVER_VALUES_INQUIRY_H

#include "server/modules/list.h"
#include "server/values/path.h"
#include "server/values/show.h"
#include "server/values/value.h"

enum { RECENT_TEXT_COUNT = 1024 };

/* Its owner fills in the first part, and the scene's. */
struct inquiry {
    struct scene scene;
    const struct source *source;
    const struct module_list *modules;
    struct arena *arena; /* for the texts of values */
    bool has_all_modules;

    bool wants_all_modules; /* which is one more way to miss */
    size_t size;            /* of the texts so far */
    struct type pointer;    /* that the last `&` has made */
    struct line line;
    const char *recent_texts[RECENT_TEXT_COUNT];
};

/* As arena_text(), but names, types and many values repeat from frame to frame, and are shared. */
const char *inquiry_keep(struct inquiry *inquiry, const char *text);

/* A function's variables at one place; with no `level`, only globals are seen. */
struct standpoint {
    struct site site;
    const struct variables *level;
    bool guess;
};

/* For a scene whose context is the inquiry. */
struct home inquiry_home_of(void *context, const struct module *place);

/* Whether a list of this function's arguments or locals has it. One that another hides is in none.
 */
bool inquiry_lists(const struct variables *level, size_t index, bool wants_arguments);

void inquiry_locate(struct inquiry *inquiry, const struct site *site,
                    const struct variable *variable, struct object *object);

/* Fails for a name that is not known, or a step that does not fit its type. `guess` is set if the
 * variable's file may be another than the target's. */
bool inquiry_evaluate(struct inquiry *inquiry, const struct standpoint *standpoint,
                      const struct value_path *path, struct object *object, bool *guess,
                      struct error *error);

/* Gives the value its type, and its text or the reason for none; but not after a miss. */
void inquiry_show(struct inquiry *inquiry, const struct object *object,
                  const struct show_limits *limits, struct shown_value *value);

/* In tree.c. Answers a request from where it stands. Items that are there already stay. */
bool inquiry_list(struct inquiry *inquiry, const struct standpoint *standpoint,
                  const struct value_request *request, struct value_list *list,
                  struct error *error);

#endif
