/* The modules of one target. Each is found and opened only when an address asks for it. A function
 * that takes an error may wait, and needs the target to be halted. */
#ifndef SERVER_MODULES_LIST_H
#define SERVER_MODULES_LIST_H

#include "server/modules/files.h"

enum { UNEXPLAINED_COUNT = 61 };

struct module_list;

/* What depends on the target's operating system. The first three are needed. */
struct operating_system {
    /* Brings the list up to date, opening as little as it can. */
    bool (*refresh)(struct module_list *list, struct source *source, struct error *error);
    /* Finds the file of a module that is closed. */
    bool (*open)(struct module_list *list, struct source *source, struct target_module *module,
                 struct error *error);
    /* As modules_explain(). */
    bool (*explain)(struct module_list *list, struct source *source, uint64_t address,
                    struct error *error);

    /* As the functions below that have these names. */
    bool (*note_start)(struct source *source, struct error *error);
    void (*anticipate)(const struct module_list *list, struct source *source);
    bool (*place)(struct module_list *list, struct source *source, struct error *error);
    /* Adds the modules that are too costly for a refresh. */
    bool (*complete)(struct module_list *list, struct source *source, struct error *error);
    /* Removes a module of generated code, unless it is still announced unchanged. */
    bool (*confirm_generated)(struct module_list *list, struct source *source,
                              struct target_module *module, struct error *error);
};

/* Its owner fills in the first, and zeroes the rest. */
struct module_list {
    const struct operating_system *(*system_of)(const struct source *source);
    struct files files;
    struct target_module **modules;
    size_t count, capacity;
    struct target_module *program, *interpreter; /* among them; may be NULL */
    bool placed;        /* the program and the user's other files have their places */
    bool current;       /* the list is that of this stop */
    bool knows_loader;  /* the interpreter and the vDSO have been looked for */
    bool started;       /* the libraries that the program was linked with are loaded */
    bool follows_exec;  /* so the user's program may be an earlier one */
    bool lists_nothing; /* the dynamic linker names no library */
    bool has_sought_record;
    uint64_t debug_record; /* where a symbol says that the list of libraries is, or 0 */
    unsigned matched_in_stop;
    unsigned opened_for_jit; /* libraries with no file on this host */
    unsigned searches;       /* for a machine's files that had been found already */
    unsigned generation; /* changes when an address that was looked up may have another module */
    unsigned stop;       /* changes when the target runs */
    /* Of a kernel that has been found in a machine's memory; otherwise NULL. */
    const struct kernel_code *kernel;
    void *kernel_state;
    void (*free_kernel)(void *state);
    unsigned kernel_sought_at; /* a stop, counted from 1 */
    unsigned failed_recognitions;
    struct unexplained {
        uint64_t stretch; /* its number, counted from 1 */
        unsigned stop;
    } unexplained[UNEXPLAINED_COUNT];
};

void modules_free(struct module_list *list);

/* The target has run, so libraries may have come and gone. */
void modules_forget_stop(struct module_list *list);

/* Somebody has written to the target, and may have loaded another build. It includes the above. */
void modules_doubt(struct module_list *list);

/* Undoes modules_forget_stop(), for a caller that would rather be out of date than ask. */
void modules_presume_unchanged(struct module_list *list);

/* The process has called exec. No walk may be left that refers to a module. */
void modules_forget_program(struct module_list *list);

/* For a target that has just been attached. */
bool modules_note_start(const struct module_list *list, struct source *source, struct error *error);

/* Lets what the first look-up will need join the next fetch. It does not wait. */
void modules_anticipate(struct module_list *list, struct source *source);

/* It does not wait. After MISSING, call modules_resolve() and ask again. */
enum presence modules_peek(const struct module_list *list, uint64_t address,
                           const struct module **module);
bool modules_resolve(struct module_list *list, struct source *source, uint64_t address,
                     struct error *error);

/* For a frame in no module: looks for one in the ways that cost too much for every address. A find
 * changes the generation. */
bool modules_explain(struct module_list *list, struct source *source, uint64_t address,
                     struct error *error);

/* Puts a module in this one's place, and finds its file afresh. If `suspect` is not NULL, that file
 * must have the target's code at that address. */
bool modules_replace(struct module_list *list, struct source *source, struct target_module *module,
                     const uint64_t *suspect, struct error *error);

/* Opens the program and the user's other files, and no library. */
bool modules_place(struct module_list *list, struct source *source, struct error *error);
bool modules_open_all(struct module_list *list, struct source *source, struct error *error);

/* For the read policy, whose `images` is the list. */
bool modules_next_segment(const void *context, const struct arch *arch,
                          struct known_segment *known);

/* For those who fill the list. It takes over `module`, which may be NULL from a failed maker. */
bool modules_add(struct module_list *list, struct target_module *module, struct error *error);
size_t modules_index_of(const struct module_list *list, const struct target_module *module);
/* Takes over `fresh`, and releases `old`. */
void modules_exchange(struct module_list *list, struct target_module *old,
                      struct target_module *fresh);
void modules_remove(struct module_list *list, size_t index);

#endif
