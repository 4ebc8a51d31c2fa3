/* The modules of one target. Each is found and opened only when an address asks for it. A function
 * that takes an error may wait, and needs the target to be halted. */
#ifndef SERVER_MODULES_LIST_H
#define SERVER_MODULES_LIST_H

#include "server/modules/files.h"

/* Zero is empty. */
struct module_list {
    struct files files;
    struct target_module **modules;
    size_t count, capacity;
    struct target_module *program, *interpreter; /* among them; may be NULL */
    bool placed;         /* the program and the user's other files have their places */
    bool current;        /* the list is that of this stop */
    bool knows_loader;   /* the interpreter and the vDSO have been looked for */
    bool started;        /* the libraries that the program was linked with are loaded */
    bool follows_exec;   /* so the user's program may be an earlier one */
    unsigned searches;   /* for a machine's files that had been found already */
    unsigned generation; /* changes when a module goes away */
};

void modules_free(struct module_list *list);

/* The target has run, so libraries may have come and gone. */
void modules_forget_stop(struct module_list *list);

/* Undoes that, for a caller that would rather be out of date than ask the stub. */
void modules_presume_unchanged(struct module_list *list);

/* The process has called exec. No walk may be left that refers to a module. */
void modules_forget_program(struct module_list *list);

/* Lets what the first look-up will need join the next fetch. It does not wait. */
void modules_anticipate(struct module_list *list, struct stub *stub);

/* It does not wait. After MISSING, call modules_resolve() and ask again. */
enum presence modules_peek(const struct module_list *list, uint64_t address,
                           const struct module **module);
bool modules_resolve(struct module_list *list, struct stub *stub, uint64_t address,
                     struct error *error);

/* Opens the program and the user's other files, and no library. */
bool modules_place(struct module_list *list, struct stub *stub, struct error *error);
bool modules_open_all(struct module_list *list, struct stub *stub, struct error *error);

/* For those who fill the list. It takes over `module`, which may be NULL from a failed maker. */
bool modules_add(struct module_list *list, struct target_module *module, struct error *error);
void modules_remove(struct module_list *list, size_t index);

#endif
