/* The operating systems that a target may run. */
#ifndef SERVER_OS_SYSTEMS_H
#define SERVER_OS_SYSTEMS_H

#include "server/modules/list.h"

/* Its program, dynamic linker, vDSO, libraries and generated code. */
extern const struct operating_system process_system;
/* The files that the user gave, where the target really has them. */
extern const struct operating_system machine_system;

/* Never NULL. It does not wait. */
const struct operating_system *system_of(const struct source *source);

#endif
