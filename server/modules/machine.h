/* The modules of a bare machine, which are the files that the user gave. */
#ifndef SERVER_MODULES_MACHINE_H
#define SERVER_MODULES_MACHINE_H

#include "server/modules/list.h"

bool machine_place(struct module_list *list, struct stub *stub, struct error *error);

#endif
